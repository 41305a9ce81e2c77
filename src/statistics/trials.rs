//! A run's outcomes by task, arm and round: all that the statistics ever see.

use super::{Design, PerTask, Plan, Role, Slot, TaskPlan};
use crate::model::outcome::{Checks, Outcome};
use crate::statistics::counts::{Count, Table};
use std::ops::Range;

pub type Trials = PerTask<TaskTrials>;

/// Which of a task's samples are counted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rounds {
    First,
    /// Follow-up too.
    All,
}

impl Rounds {
    /// The samples that a design's verdicts go by.
    pub fn of(design: Design) -> Self {
        if design == Design::Fixed { Self::First } else { Self::All }
    }
}

#[derive(Debug, Clone)]
pub struct TaskTrials {
    pub plan: TaskPlan,
    starts_with_base: bool,
    /// Each arm's outcomes by round. A round that is under way has none yet.
    arms: Vec<(Role, Vec<Option<Outcome>>)>,
}

impl Trials {
    /// A run before its first sample.
    pub fn new(plan: &Plan) -> Self {
        let starts_with_base = plan.starts_with_base();
        plan.tasks.map(|task| TaskTrials { plan: *task, starts_with_base, arms: Vec::new() })
    }

    pub fn get(&self, slot: Slot) -> Option<Outcome> {
        self[slot.task].get(slot.role, slot.round)
    }

    pub fn set(&mut self, slot: Slot, outcome: Outcome) {
        let arms = &mut self[slot.task].arms;
        let position = arms.iter().position(|(role, _)| *role == slot.role).unwrap_or(arms.len());
        if position == arms.len() {
            arms.push((slot.role, Vec::new()));
        }
        let outcomes = &mut arms[position].1;
        let round = slot.round as usize;
        if outcomes.len() <= round {
            outcomes.resize(round + 1, None);
        }
        outcomes[round] = Some(outcome);
    }

    pub fn has_all_first_rounds(&self) -> bool {
        self.values().all(TaskTrials::has_first_rounds)
    }
}

impl TaskTrials {
    fn arm(&self, wanted: Role) -> &[Option<Outcome>] {
        self.arms.iter().find(|(role, _)| *role == wanted).map_or(&[], |(_, outcomes)| outcomes)
    }

    pub fn get(&self, role: Role, round: u32) -> Option<Outcome> {
        *self.arm(role).get(round as usize)?
    }

    /// The outcomes of these rounds, less those that are missing.
    pub fn between(&self, role: Role, rounds: Range<u32>) -> impl Iterator<Item = Outcome> + Clone {
        self.arm(role)
            .iter()
            .take(rounds.end as usize)
            .skip(rounds.start as usize)
            .flatten()
            .copied()
    }

    pub fn outcomes(&self, role: Role, rounds: Rounds) -> impl Iterator<Item = Outcome> + Clone {
        self.between(role, 0..if rounds == Rounds::First { self.plan.rounds } else { u32::MAX })
    }

    /// How many samples an arm has had, errors included.
    pub fn attempts(&self, role: Role, rounds: Rounds) -> u32 {
        self.outcomes(role, rounds).count() as u32
    }

    pub fn count(&self, role: Role, rounds: Rounds, checks: Checks) -> Count {
        self.outcomes(role, rounds).filter_map(|outcome| outcome.passes(checks)).collect()
    }

    pub fn count_between(&self, role: Role, rounds: Range<u32>, checks: Checks) -> Count {
        self.between(role, rounds).filter_map(|outcome| outcome.passes(checks)).collect()
    }

    /// The count over the samples in which some of these checks applied.
    pub fn applied(&self, role: Role, rounds: Rounds, checks: Checks) -> Count {
        self.outcomes(role, rounds).filter_map(|outcome| outcome.evidence(checks)).collect()
    }

    /// Whether any sample crashed, or ran out of time or turns.
    pub fn has_ended_badly(&self) -> bool {
        self.in_every_arm().any(|outcome| outcome.has_ended_badly())
    }

    /// Whether a check applied in any sample.
    pub fn has_applied(&self, check: Checks) -> bool {
        self.in_every_arm().any(|outcome| outcome.evidence(check).is_some())
    }

    fn in_every_arm(&self) -> impl Iterator<Item = &Outcome> {
        self.arms.iter().flat_map(|(_, outcomes)| outcomes).flatten()
    }

    pub fn table(&self, rounds: Rounds, checks: Checks) -> Table {
        Table {
            base: self.count(Role::Base, rounds, checks),
            head: self.count(Role::Head, rounds, checks),
        }
    }

    /// The first rounds that an arm has yet to get.
    pub fn missing(&self, role: Role) -> u32 {
        if role == Role::Base && !self.starts_with_base {
            return 0;
        }
        self.plan.rounds - self.attempts(role, Rounds::First)
    }

    pub fn has_first_rounds(&self) -> bool {
        self.missing(Role::Base) == 0 && self.missing(Role::Head) == 0
    }
}
