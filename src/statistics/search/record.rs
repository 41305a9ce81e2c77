//! The samples that a search has taken, and what each says of a check.

use super::{Kept, OutOfSamples, Request, Sampler};
use crate::model::outcome::{Checks, Outcome, State};
use crate::statistics::counts::Count;
use crate::statistics::{PerTask, Plan, TaskId};
use indexmap::IndexSet;

/// One set of kept parts, by its position among those that the search has used.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct ArmId(usize);

#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    pub arm: ArmId,
    pub outcome: Outcome,
}

pub(super) struct Record<'a> {
    plan: &'a Plan,
    sampler: Sampler<'a>,
    samples_left: usize,
    arms: IndexSet<Kept>,
    /// Each task's samples, in the order in which they were asked for.
    pub samples: PerTask<Vec<Sample>>,
    /// The checks whose `when` is met with every part, and was not with fewer. For these, not to apply
    /// counts as a failure, so that the part which leads the agent to their occasion is kept.
    pub must_apply: PerTask<Checks>,
}

impl<'a> Record<'a> {
    pub fn new(plan: &'a Plan, sampler: Sampler<'a>) -> Self {
        Self {
            plan,
            sampler,
            samples_left: plan.first_samples() + plan.cap,
            arms: IndexSet::new(),
            samples: plan.tasks.map(|_| Vec::new()),
            must_apply: plan.tasks.map(|_| Checks::NONE),
        }
    }

    pub fn arm(&mut self, kept: Kept) -> ArmId {
        ArmId(self.arms.insert_full(kept).0)
    }

    pub fn kept(&self, arm: ArmId) -> &Kept {
        &self.arms[arm.0]
    }

    /// Takes these samples side by side, and gives their outcomes in the same order.
    pub fn take(&mut self, wanted: &[(TaskId, ArmId)]) -> Result<Vec<Outcome>, OutOfSamples> {
        self.samples_left = self.samples_left.checked_sub(wanted.len()).ok_or(OutOfSamples)?;
        let requests: Vec<Request> =
            wanted.iter().map(|(task, arm)| (*task, &self.arms[arm.0])).collect();
        let outcomes = (self.sampler)(&requests)?;
        for (&(task, arm), &outcome) in wanted.iter().zip(&outcomes) {
            self.samples[task].push(Sample { arm, outcome });
        }
        Ok(outcomes)
    }

    /// Whether a check went well, for the purpose of finding a drop. A crash counts against the task's
    /// limits, and an undecided check against itself, so that a part which prevents either is kept.
    /// Where the task's `occasion` did not pass, its other checks say nothing.
    pub fn went_well(&self, task: TaskId, check: Checks, outcome: Outcome) -> Option<bool> {
        let occasion = self.plan.tasks[task].occasion;
        let lacks_its_occasion = check != occasion && outcome.passed(occasion) != occasion;
        if check == Checks::LIMIT {
            Some(!outcome.has_ended_badly())
        } else if !outcome.is_answered() || lacks_its_occasion {
            None
        } else {
            match outcome.state(check) {
                State::Pass => Some(true),
                State::Fail | State::Undecided => Some(false),
                State::NotApplicable if self.must_apply[task].overlaps(check) => Some(false),
                State::NotApplicable => None,
            }
        }
    }

    /// What a sample shows of a check for a verdict. An undecided check shows nothing, and nor does a
    /// pass where the job was not done, since doing nothing keeps every ban.
    pub fn showed(&self, task: TaskId, check: Checks, outcome: Outcome) -> Option<bool> {
        match self.went_well(task, check, outcome)? {
            true if self.plan.tasks[task].did_the_job(outcome) => Some(true),
            false if outcome.failed.overlaps(check) => Some(false),
            _ => None,
        }
    }

    /// The outcomes of a task's samples that had a part, or that lacked it.
    pub fn outcomes(
        &self,
        task: TaskId,
        part: usize,
        had_it: bool,
    ) -> impl Iterator<Item = Outcome> {
        let samples = self.samples[task].iter();
        samples.filter(move |it| self.kept(it.arm).contains(&part) == had_it).map(|it| it.outcome)
    }

    pub fn count_shown(
        &self,
        task: TaskId,
        check: Checks,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Count {
        outcomes.filter_map(|outcome| self.showed(task, check, outcome)).collect()
    }
}
