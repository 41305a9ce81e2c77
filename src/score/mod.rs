//! The one scorer. Live samples, stored runs and fixtures all come through it.

mod actions;
mod answer;
mod changes;
mod checks;
mod commands;
pub mod coverage;
mod decision;
mod done;
mod edits;
mod fairness;
pub mod fixtures;
mod footprint;
mod git;
mod glimpses;
mod history;
mod limits;
mod logged;
mod matching;
mod order;
mod settled;
mod timeline;

pub use decision::{Decision, Doubt};
pub use fairness::plan;
pub use footprint::Footprint;
pub use timeline::Timeline;

use crate::model::instructions::Facts;
use crate::model::outcome::{Checks, Outcome, State};
use crate::model::pack::Task;
use crate::model::transcript::{Ending, Transcript};

#[derive(Debug, Clone)]
pub struct Score {
    pub outcome: Outcome,
    /// One for each check, in order; none if the sample is an error.
    pub decisions: Vec<Decision>,
}

pub struct Scorer<'a> {
    task: &'a Task,
    transcript: &'a Transcript,
    facts: &'a Facts,
    pub timeline: Timeline<'a>,
    /// Whether secrets were taken out of the transcript, with whatever else shared their text.
    is_redacted: bool,
}

impl<'a> Scorer<'a> {
    /// `facts` are those of the sample's arm.
    pub fn new(task: &'a Task, transcript: &'a Transcript, facts: &'a Facts) -> Self {
        Self { task, transcript, facts, timeline: Timeline::new(transcript), is_redacted: false }
    }

    /// For a stored sample. A check is undecided where redaction could have changed it.
    pub fn of_redacted(task: &'a Task, transcript: &'a Transcript, facts: &'a Facts) -> Self {
        Self { is_redacted: true, ..Self::new(task, transcript, facts) }
    }

    /// The same transcript under another task, with its commands parsed only once.
    pub fn turn_to(&mut self, task: &'a Task) {
        self.task = task;
    }

    pub fn score(&self) -> Score {
        let mut outcome = self.outcome_before_checks();
        let mut decisions = Vec::new();
        if outcome.is_answered() {
            for (position, check) in self.task.checks.values().enumerate() {
                let decision = self.decide(check, None);
                outcome.record(Checks::one(position), decision.state);
                decisions.push(decision);
            }
        }
        Score { outcome, decisions }
    }

    /// The checks whose action the agent tried, and which the repository's hook or permission blocked.
    pub fn blocked_checks(&self) -> Checks {
        if !self.transcript.events.iter().any(|event| event.is_blocked()) {
            return Checks::NONE;
        }
        self.task.checks_such(|check| self.decide(check, None).was_blocked)
    }

    /// What the way that the sample ended says by itself.
    pub fn outcome_before_checks(&self) -> Outcome {
        let limits = match self.transcript.ending {
            Ending::Error(_) => return Outcome::ERROR,
            Ending::Limit(_) => State::Fail,
            // It might have gone over them later.
            Ending::Stopped => State::NotApplicable,
            Ending::Finished => State::Pass,
        };
        let mut outcome = Outcome { acted: self.transcript.has_acted(), ..Outcome::default() };
        outcome.record(Checks::LIMIT, limits);
        outcome
    }
}

#[cfg(test)]
mod tests;
