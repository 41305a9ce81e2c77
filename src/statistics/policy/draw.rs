//! The ways in which the policy asks for samples, and what a bet on each pays.

use crate::model::outcome::Checks;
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
        let is_open = self.slots.len() < MOST_TRIES && self.first_result(trials, checks).is_none();
        is_open.then_some(self.slots[0].role)
    }

    fn first_result(&self, trials: &Trials, checks: Checks) -> Option<bool> {
        self.slots.iter().find_map(|slot| trials.get(*slot)?.passes(checks))
    }

    /// What a bet on a change in these checks pays. Errors never make it pay more on average: a pair
    /// with one is void, and a flip with nothing else pays the least that it could have.
    pub fn pays(&self, trials: &Trials, checks: Checks, guess: Guess, direction: Direction) -> f64 {
        match self.way {
            Way::Look(_) => 1.0,
            Way::Flip(_) => {
                let role = self.slots[0].role;
                let hit = self.first_result(trials, checks).map(|passed| direction.is_hit(passed));
                guess.pays_on_a_flip(role, hit.unwrap_or(role == Role::Head))
            }
            Way::Pair => {
                let round = self.slots[0].round;
                let hits = PerArm::from_fn(|role| {
                    let passed = trials[self.task].get(role, round)?.passes(checks)?;
                    Some(direction.is_hit(passed))
                });
                match (hits.base, hits.head) {
                    (Some(base), Some(head)) => guess.pays_on_a_pair(PerArm { base, head }),
                    _ => 1.0,
                }
            }
        }
    }
}
