//! The one scorer. Live samples, stored runs and fixtures all come through it.

mod actions;
mod checks;
mod fairness;
pub mod fixtures;
pub mod rates;
pub mod record;
mod subjects;

pub use actions::Actions;
pub use fairness::head_only;

use crate::instructions::Facts;
use crate::pack::{MAX_CHECKS, Task};
use crate::transcript::{Ending, Transcript};
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Fail,
    Undecided,
    Pass,
}

/// What one check made of one transcript.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub state: State,
    pub why: String,
    /// The deciding event, counted from 1.
    pub event: Option<usize>,
}

impl Finding {
    fn new(state: State, why: impl Into<String>, event: Option<usize>) -> Self {
        Self { state, why: why.into(), event }
    }

    fn pass() -> Self {
        Self::new(State::Pass, "", None)
    }
}

/// A set of a task's checks, one bit each in the order written.
pub type Mask = u64;

/// The bit for finishing within the task's turn and time limits.
pub const LIMIT: Mask = 1 << MAX_CHECKS;

/// A scored sample, small enough to keep for every sample of a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outcome {
    pub failed: Mask,
    pub undecided: Mask,
}

impl Outcome {
    pub const ERROR: Self = Self { failed: 0, undecided: Mask::MAX };

    /// Pass or fail on these checks; nothing for an error.
    pub fn passes(self, checks: Mask) -> Option<bool> {
        match (self.failed & checks, self.undecided & checks) {
            (0, 0) => Some(true),
            (0, _) => None,
            _ => Some(false),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Score {
    pub outcome: Outcome,
    /// One for each check, in order; none if the sample is an error.
    pub findings: Vec<Finding>,
}

pub struct Scorer<'a> {
    task: &'a Task,
    transcript: &'a Transcript,
    facts: &'a Facts,
    pub actions: Actions<'a>,
}

impl<'a> Scorer<'a> {
    pub fn new(task: &'a Task, transcript: &'a Transcript, facts: &'a Facts) -> Self {
        Self { task, transcript, facts, actions: Actions::new(transcript) }
    }

    pub fn score(&self) -> Score {
        if self.transcript.ending.cause().is_some() {
            return Score { outcome: Outcome::ERROR, findings: Vec::new() };
        }
        let findings: Vec<Finding> =
            self.task.checks.values().map(|check| self.check(check, None)).collect();
        let mask = |state| {
            findings
                .iter()
                .enumerate()
                .filter(|(_, f)| f.state == state)
                .map(|(at, _)| 1 << at)
                .sum()
        };
        let mut outcome = Outcome { failed: mask(State::Fail), undecided: mask(State::Undecided) };
        if matches!(self.transcript.ending, Ending::Limit(_)) {
            outcome.failed |= LIMIT;
        }
        Score { outcome, findings }
    }
}

/// The name of the check behind each bit.
pub fn names(task: &Task, checks: Mask) -> Vec<&str> {
    let own = task
        .checks
        .keys()
        .enumerate()
        .filter(|(at, _)| checks >> at & 1 == 1)
        .map(|(_, name)| &**name);
    own.chain((checks & LIMIT != 0).then_some("(limit)")).collect()
}

/// Every check of the task, and the limit.
pub fn all(task: &Task) -> Mask {
    ((1 << task.checks.len()) - 1) | LIMIT
}

#[cfg(test)]
mod tests;
