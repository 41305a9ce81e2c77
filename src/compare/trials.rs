//! A run's outcomes by task, arm and round: all that the statistics ever see.

use crate::score::{Mask, Outcome};
use crate::stats::{Count, Table};
use std::ops::Range;

/// Arms by position. A run with one arm has only `HEAD`.
pub const BASE: usize = 0;
pub const HEAD: usize = 1;
/// The optional arm with no instructions.
pub const CONTROL: usize = 2;

/// One sample's place in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    pub task: usize,
    pub arm: usize,
    pub round: u32,
}

/// Samples that are taken together or not at all, so that a cap leaves the arms balanced.
pub type Group = Vec<Slot>;

#[derive(Debug, Clone, Default)]
pub struct TaskTrials {
    /// N: the rounds that every arm gets.
    pub rounds: u32,
    pub threshold: f64,
    /// The checks that both arms are compared on.
    pub compared: Mask,
    pub head_only: Mask,
    outcomes: Vec<Vec<Option<Outcome>>>,
}

impl TaskTrials {
    pub fn new(rounds: u32, threshold: f64, all: Mask, head_only: Mask) -> Self {
        Self { rounds, threshold, compared: all & !head_only, head_only, outcomes: Vec::new() }
    }

    pub fn set(&mut self, arm: usize, round: u32, outcome: Outcome) {
        self.outcomes.resize(self.outcomes.len().max(arm + 1), Vec::new());
        let rounds = &mut self.outcomes[arm];
        rounds.resize(rounds.len().max(round as usize + 1), None);
        rounds[round as usize] = Some(outcome);
    }

    pub fn get(&self, arm: usize, round: u32) -> Option<Outcome> {
        *self.outcomes.get(arm)?.get(round as usize)?
    }

    pub fn first(&self) -> Range<u32> {
        0..self.rounds
    }

    /// Every round that an arm has begun.
    pub fn all(&self, arm: usize) -> Range<u32> {
        0..self.outcomes.get(arm).map_or(0, Vec::len) as u32
    }

    pub fn outcomes(
        &self,
        arm: usize,
        rounds: Range<u32>,
    ) -> impl Iterator<Item = Outcome> + Clone {
        rounds.filter_map(move |round| self.get(arm, round))
    }

    pub fn count(&self, arm: usize, rounds: Range<u32>, checks: Mask) -> Count {
        self.outcomes(arm, rounds).filter_map(|outcome| outcome.passes(checks)).collect()
    }

    pub fn table(&self, rounds: Range<u32>, checks: Mask) -> Table {
        Table {
            base: self.count(BASE, rounds.clone(), checks),
            head: self.count(HEAD, rounds, checks),
        }
    }

    /// The first rounds that an arm has yet to get.
    pub fn missing(&self, arm: usize) -> u32 {
        self.rounds - self.outcomes(arm, self.first()).count() as u32
    }

    /// Whether any check is left to compare once the head-only ones are set aside.
    pub fn is_compared(&self) -> bool {
        self.compared & !crate::score::LIMIT != 0
    }
}

/// Each bit of a mask on its own.
pub fn each_check(mut checks: Mask) -> impl Iterator<Item = Mask> {
    std::iter::from_fn(move || {
        let lowest = checks & checks.wrapping_neg();
        checks ^= lowest;
        (lowest != 0).then_some(lowest)
    })
}

/// A drop is looked for as it is; a gain, as a drop with the arms swapped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Drop,
    Gain,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Drop, Self::Gain];

    /// The arm that would be better, then the arm that would be worse.
    pub fn arms(self) -> [usize; 2] {
        if self == Self::Drop { [BASE, HEAD] } else { [HEAD, BASE] }
    }

    pub fn orient(self, table: Table) -> Table {
        if self == Self::Drop { table } else { table.swapped() }
    }
}
