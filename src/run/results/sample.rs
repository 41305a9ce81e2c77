//! One sample read again whole, with what each check made of it.

use super::ScoredRun;
use crate::model::outcome::Checks;
use crate::run::store::Sample;
use crate::score::{Decision, Scorer};
use crate::statistics::{Role, Slot};
use crate::support::text;
use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct SampleView {
    pub number: usize,
    /// Nothing for an error.
    pub passed: Option<bool>,
    /// The checks that apply in its arm.
    pub checks: IndexMap<String, Decision>,
    /// The agent's own stream, where one was kept.
    pub raw: Option<String>,
    #[serde(flatten)]
    pub sample: Sample,
}

impl ScoredRun {
    pub fn view(&self, slot: Slot) -> Result<SampleView> {
        let scored = &self.samples[&slot];
        let (sample, decisions) = self.open(slot)?;
        let applying = self.plan.tasks[slot.task].checks_in(slot.role);
        let mut checks = IndexMap::new();
        for (position, (name, decision)) in
            self.tasks[slot.task].checks.keys().zip(decisions).enumerate()
        {
            if applying.overlaps(Checks::one(position)) {
                checks.insert(name.clone(), decision);
            }
        }
        Ok(SampleView {
            number: scored.line.number,
            passed: scored.outcome.passes(applying),
            checks,
            raw: self.run.raw_stream(scored.line),
            sample,
        })
    }

    /// A sample, with one decision for each of its task's checks; none if it is an error.
    pub fn open(&self, slot: Slot) -> Result<(Sample, Vec<Decision>)> {
        let scored = &self.samples[&slot];
        let sample = self.run.sample(scored.line)?;
        let facts = &self.run.manifest.arms[&slot.role].facts;
        let mut decisions = Scorer::of_redacted(&self.tasks[slot.task], &sample.transcript, facts)
            .score()
            .decisions;
        for (position, decision) in decisions.iter_mut().enumerate() {
            let state = scored.outcome.state(Checks::one(position));
            if self.edits[slot.task].is_unchanged(position) && decision.state != state {
                let why =
                    "so it was scored when it ran, which the stored transcript no longer shows";
                *decision = Decision { event: decision.event, ..Decision::sure(state, why) };
            }
        }
        Ok((sample, decisions))
    }

    /// The sample with this number, or the most telling one of this task or of the whole run: a
    /// failure at head, or else an error.
    pub fn pick(&self, name: Option<&str>) -> Result<Slot> {
        let named = self.samples.iter().filter(|(slot, sample)| {
            let task = &self.tasks[slot.task];
            name.is_none_or(|name| {
                name.parse() == Ok(sample.line.number) || task.id == name || task.name() == name
            })
        });
        let most_telling = named.min_by_key(|(slot, sample)| {
            (
                slot.role != Role::Head,
                sample.outcome.state(self.plan.tasks[slot.task].all()),
                sample.line.number,
            )
        });
        most_telling
            .map(|(slot, _)| *slot)
            .with_context(|| self.no_such_sample(name.unwrap_or_default()))
    }

    fn no_such_sample(&self, name: &str) -> String {
        let last = self.samples.values().map(|sample| sample.line.number).max().unwrap_or(0);
        let tasks = text::suggest(name, self.tasks.values().map(|task| task.id.as_str()));
        format!("the run has no sample `{name}`; give a number up to {last}, or a task ({tasks})")
    }
}
