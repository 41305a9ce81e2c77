//! One task's samples as the policy steers by them: all that it has seen, less any outage.

use crate::model::outcome::{Checks, Outcome};
use crate::statistics::counts::{Count, Table};
use crate::statistics::{PerArm, Role, Slot};
use std::collections::BTreeMap;

/// A check that never gave a result in this many samples of an arm is not going to.
const NEVER_DECIDED: u32 = 3;
/// Nor is it worth more samples once its errors are this many more than twice its results.
const TOO_MANY_ERRORS: u32 = 8;

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// How often each outcome came.
    arms: PerArm<BTreeMap<Outcome, u32>>,
}

impl Tally {
    pub fn add(&mut self, slot: Slot, outcome: Outcome) {
        *self.arms[slot.role].entry(outcome).or_default() += 1;
    }

    pub fn remove(&mut self, slot: Slot, outcome: Outcome) {
        self.arms[slot.role].entry(outcome).and_modify(|times| *times -= 1);
    }

    pub fn attempts(&self, role: Role) -> u32 {
        self.arms[role].values().sum()
    }

    pub fn count(&self, role: Role, checks: Checks) -> Count {
        self.count_by(role, |outcome| outcome.passes(checks))
    }

    fn count_by(&self, role: Role, result: impl Fn(Outcome) -> Option<bool>) -> Count {
        let mut count = Count::default();
        for (&outcome, &times) in &self.arms[role] {
            if let Some(passed) = result(outcome) {
                count = count + Count::new(times * u32::from(passed), times);
            }
        }
        count
    }

    /// The counts over the samples in which some of these checks applied.
    pub fn applied(&self, checks: Checks) -> Table {
        let [base, head] = Role::COMPARED.map(|role| self.count_by(role, |it| it.evidence(checks)));
        Table { base, head }
    }

    pub fn table(&self, checks: Checks) -> Table {
        Table { base: self.count(Role::Base, checks), head: self.count(Role::Head, checks) }
    }

    /// Whether these checks are so often undecided in an arm that more samples would say little.
    pub fn is_spoiled(&self, checks: Checks) -> bool {
        Role::COMPARED.into_iter().any(|role| {
            let scored = self.count(role, checks).scored;
            let errors = self.attempts(role) - scored;
            scored == 0 && errors >= NEVER_DECIDED || errors >= TOO_MANY_ERRORS + 2 * scored
        })
    }

    /// Those of these checks that are worth judging as one. One that is mostly undecided, or that
    /// has never passed, would mask the others.
    pub fn together(&self, checks: Checks) -> Checks {
        let attempts = self.attempts(Role::Base) + self.attempts(Role::Head);
        let mut useful = Checks::NONE;
        for check in checks.each() {
            let Table { base, head } = self.table(check);
            let never_passes = base.scored >= 2 && base.passed + head.passed == 0;
            if !never_passes && 2 * (base.scored + head.scored) >= attempts {
                useful |= check;
            }
        }
        if useful.without(Checks::LIMIT).is_empty() { checks } else { useful }
    }

    /// Those of these checks that have failed in either arm.
    pub fn failing(&self, checks: Checks) -> Checks {
        let outcomes = self.arms.base.iter().chain(&self.arms.head);
        let failed = outcomes.filter(|(_, times)| **times > 0).map(|(outcome, _)| outcome.failed);
        failed.collect::<Checks>() & checks
    }
}
