//! How each nudge fared: when it fired, whether it was followed, and what it did to the cache.

use crate::model::pack::Task;
use crate::model::transcript::{Nudging, Placement};
use crate::statistics::Role;
use crate::statistics::counts::{Count, mean};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct NudgeResult {
    pub name: String,
    pub arm: Role,
    pub place: Option<Placement>,
    /// `passed` is how often it fired, of `scored` chances.
    pub fired: Count,
    pub complied: Count,
    pub complied_unnudged: Count,
    /// Of the turns labelled as not wanting it, and of those labelled as wanting it.
    pub false_nudges: Count,
    pub misses: Count,
    pub judge_seconds: Option<f64>,
    /// The share of the next call's prompt that came from the cache.
    pub cache_reuse: Option<f64>,
    pub cache_reuse_unnudged: Option<f64>,
}

/// By nudge and arm.
#[derive(Default)]
pub struct NudgeCounts(BTreeMap<(String, Role), Sums>);

#[derive(Default)]
struct Sums {
    place: Option<Placement>,
    fired: Count,
    nudged: Answers,
    unnudged: Answers,
    false_nudges: Count,
    misses: Count,
    judge_seconds: Vec<f64>,
}

/// The answers on the turns where a nudge fired, or on those where it did not.
#[derive(Default)]
struct Answers {
    complied: Count,
    input_tokens: u64,
    cached_tokens: u64,
}

impl Answers {
    fn add(&mut self, nudging: &Nudging) {
        if let Some(complied) = nudging.complied {
            self.complied.record(complied);
        }
        if let (Some(input), Some(cached)) = (nudging.input, nudging.cached) {
            self.input_tokens += input;
            self.cached_tokens += cached;
        }
    }

    fn cache_reuse(&self) -> Option<f64> {
        (self.input_tokens > 0).then(|| self.cached_tokens as f64 / self.input_tokens as f64)
    }
}

impl NudgeCounts {
    pub fn add(&mut self, role: Role, task: &Task, nudgings: Vec<Nudging>) {
        for nudging in nudgings {
            let sums = self.0.entry((nudging.name.clone(), role)).or_default();
            sums.place = Some(nudging.place);
            sums.fired.record(nudging.fired);
            sums.judge_seconds.extend(nudging.judge_seconds);
            let answers = if nudging.fired { &mut sums.nudged } else { &mut sums.unnudged };
            answers.add(&nudging);
            match task.nudges.get(&nudging.name) {
                Some(wanted_on) if wanted_on.contains(&nudging.turn) => {
                    sums.misses.record(!nudging.fired)
                }
                Some(_) => sums.false_nudges.record(nudging.fired),
                None => {}
            }
        }
    }

    pub fn rows(&self) -> Vec<NudgeResult> {
        let rows = self.0.iter().map(|((name, arm), sums)| NudgeResult {
            name: name.clone(),
            arm: *arm,
            place: sums.place,
            fired: sums.fired,
            complied: sums.nudged.complied,
            complied_unnudged: sums.unnudged.complied,
            false_nudges: sums.false_nudges,
            misses: sums.misses,
            judge_seconds: mean(&sums.judge_seconds),
            cache_reuse: sums.nudged.cache_reuse(),
            cache_reuse_unnudged: sums.unnudged.cache_reuse(),
        });
        rows.collect()
    }
}
