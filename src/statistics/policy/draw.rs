//! The ways in which the policy asks for samples, and what a bet on each pays.

use crate::model::outcome::{Checks, Outcome};
use crate::statistics::belief::Guess;
use crate::statistics::slot::Direction;
use crate::statistics::{Group, PerArm, Role, TaskId, Trials};

/// The most samples that one flip takes in search of one that is no error.
const MOST_TRIES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Way {
    /// Base and head, in a random order.
    Pair,
    /// One sample, whose arm a fair coin picks. It is meant to decide these checks.
    Flip(Checks),
    /// One sample of a chosen arm. It can clear a task, and proves nothing.
    Look(Role),
}

#[derive(Debug, Clone)]
pub struct Draw {
    pub task: TaskId,
    pub way: Way,
    /// For a flip: its sample, and those that replace it.
    pub slots: Group,
}

impl Draw {
    /// The arm to sample again, if this is a flip that has given only errors.
    pub fn wants_another_try(&self, trials: &Trials) -> Option<Role> {
        let Way::Flip(checks) = self.way else { return None };
        let is_open = self.slots.len() < MOST_TRIES && self.first_decided(trials, checks).is_none();
        is_open.then_some(self.slots[0].role)
    }

    fn first_decided(&self, trials: &Trials, checks: Checks) -> Option<Outcome> {
        let mut outcomes = self.slots.iter().filter_map(|slot| trials.get(*slot));
        outcomes.find(|outcome| outcome.passes(checks).is_some())
    }

    /// What a bet on a change in these checks pays. Errors never make it pay more on average: a pair
    /// with one is void, and a flip with nothing else pays the least that it could have.
    pub fn pays(&self, trials: &Trials, checks: Checks, guess: Guess, direction: Direction) -> f64 {
        match self.way {
            Way::Look(_) => 1.0,
            Way::Flip(_) => {
                let role = self.slots[0].role;
                let hit =
                    self.first_decided(trials, checks).and_then(|it| is_hit(it, checks, direction));
                guess.pays_on_a_flip(role, hit.unwrap_or(role == Role::Head))
            }
            Way::Pair => {
                let round = self.slots[0].round;
                let hits = PerArm::from_fn(|role| {
                    is_hit(trials[self.task].get(role, round)?, checks, direction)
                });
                match (hits.base, hits.head) {
                    (Some(base), Some(head)) => guess.pays_on_a_pair(PerArm { base, head }),
                    _ => 1.0,
                }
            }
        }
    }
}

/// Whether a sample is of the kind that such a change makes rarer in head.
///
/// A drop means that head fails more often, so a sample in which the checks did not apply counts as
/// one that did not fail. Towards a gain such a sample counts as an error does, since a head that
/// merely avoids the occasion has gained nothing.
fn is_hit(outcome: Outcome, checks: Checks, direction: Direction) -> Option<bool> {
    match direction {
        Direction::Drop => outcome.passes(checks),
        Direction::Gain => outcome.evidence(checks).map(|passed| !passed),
    }
}
