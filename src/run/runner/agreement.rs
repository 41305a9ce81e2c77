//! Measures a judge against the labels in the fixtures.

use super::Judging;
use crate::model::config::EvalFolder;
use crate::model::pack::{Fixture, Task, Turn};
use crate::model::transcript::Judgement;
use crate::statistics::counts::{Count, wilson};
use crate::support::text;
use anyhow::{Result, bail, ensure};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Agreement {
    pub judge: String,
    /// The labels to tune a rubric on.
    pub tuning: Share,
    /// The labels kept back, chosen by a hash of each fixture's path.
    pub held_out: Share,
    /// Of the tuning share only, so that the other stays unseen.
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Serialize)]
pub struct Share {
    pub agreed: u32,
    pub decided: u32,
    pub interval: [f64; 2],
    /// Labelled unmet, and passed.
    pub false_passes: u32,
    pub false_fails: u32,
    /// Replies with no single verdict.
    pub errors: u32,
}

#[derive(Debug, Serialize)]
pub struct Disagreement {
    pub fixture: String,
    pub label: bool,
    pub reason: String,
}

/// The fixtures that have a label for some rubric.
pub fn labelled<'a>(
    folder: &EvalFolder,
    all: &'a [Task],
    chosen: &[Task],
) -> Result<Vec<Fixture<'a>>> {
    let mut fixtures = Vec::new();
    for (file, task) in Fixture::find(folder, all)? {
        if chosen.iter().any(|other| other.name() == task.name()) {
            fixtures.push(Fixture::load(folder, &file, task)?);
        }
    }
    fixtures.retain(|fixture| !fixture.transcript.judged.is_empty());
    ensure!(
        !fixtures.is_empty(),
        "no fixture has a label; add `judged: {{ CHECK: true }}` to fixtures of a task with a `judge` check"
    );
    Ok(fixtures)
}

/// `held_out` is the share of the fixtures to report apart.
pub fn measure(judging: Judging, fixtures: &[Fixture], held_out: f64) -> Result<Agreement> {
    let mut agreement = Agreement {
        judge: judging.judge.provider.name.clone(),
        tuning: Share::default(),
        held_out: Share::default(),
        disagreements: Vec::new(),
    };
    for fixture in fixtures {
        let is_held_out =
            f64::from(text::short_hash(&fixture.source.name) >> 16) < held_out * 65536.0;
        for label in &fixture.transcript.judged {
            let judgement = match judging.grade(
                &label.rubric,
                fixture.task,
                &fixture.transcript,
                judged_events(fixture, label),
            )? {
                Ok(_) if judging.cancel.is_set() => bail!("it was interrupted"),
                Ok(judgement) => judgement,
                Err(fault) => bail!("the judge did not answer: {}", fault.message),
            };
            let is_met = label.met == Some(true);
            let share = if is_held_out { &mut agreement.held_out } else { &mut agreement.tuning };
            share.record(is_met, judgement.met);
            if !is_held_out && judgement.met != label.met {
                let fixture = fixture.source.name.clone();
                agreement.disagreements.push(Disagreement {
                    fixture,
                    label: is_met,
                    reason: judgement.reason,
                });
            }
        }
    }
    Ok(agreement)
}

/// The turn that a label's check names, or else the whole fixture.
fn judged_events(fixture: &Fixture, label: &Judgement) -> std::ops::Range<usize> {
    let check = fixture.task.all_checks().find(|check| check.rubric() == Some(&label.rubric));
    let turn = match check.and_then(|check| check.turn) {
        Some(Turn::Number(number)) => Some(number),
        Some(Turn::Last) => Some(fixture.task.situation.turns.len()),
        Some(Turn::Each) | None => None,
    };
    fixture.transcript.events_of(turn).unwrap_or(0..fixture.transcript.events.len())
}

impl Default for Share {
    fn default() -> Self {
        Self {
            agreed: 0,
            decided: 0,
            interval: [0.0, 1.0],
            false_passes: 0,
            false_fails: 0,
            errors: 0,
        }
    }
}

impl Share {
    fn record(&mut self, label: bool, verdict: Option<bool>) {
        match verdict {
            None => self.errors += 1,
            Some(met) if met == label => self.agreed += 1,
            Some(true) => self.false_passes += 1,
            Some(false) => self.false_fails += 1,
        }
        self.decided = self.agreed + self.false_passes + self.false_fails;
        self.interval = wilson(
            Count::new(self.agreed, self.decided).rate().unwrap_or(0.0),
            self.decided.into(),
        );
    }
}
