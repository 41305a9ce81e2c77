//! The exact test stratified by task, taken at several looks with alpha spent exactly.
//!
//! If the arms are alike then, given each block's total, head's passes follow a known law. The test
//! carries that law from look to look, and takes out the outcomes that it would have rejected.

use crate::compare::fixed::Change;
use crate::compare::trials::{Direction, HEAD, TaskTrials};
use crate::stats::{Table, convolve};

/// The share of alpha that may have been spent by each look.
const SPENT_BY: [f64; 8] = [0.3, 0.5, 0.65, 0.77, 0.86, 0.92, 0.97, 1.0];

pub struct PackTest {
    pub direction: Direction,
    alpha: f64,
    spent: f64,
    looks: usize,
    /// The rounds of each task that have been looked at.
    seen: Vec<u32>,
    /// The chance of each excess over the fewest passes possible, among paths not yet rejected.
    law: Vec<f64>,
    excess: usize,
    /// For each task, how far the worse arm's passes fall short of their mean, and their variance.
    shortfalls: Vec<(f64, f64)>,
    change: Change,
}

impl PackTest {
    /// Nothing unless the first rounds point this way.
    pub fn open(direction: Direction, alpha: f64, trials: &[TaskTrials]) -> Option<Self> {
        let (seen, shortfalls) = (vec![0; trials.len()], vec![(0.0, 0.0); trials.len()]);
        let change = Change::Suspect(0);
        let mut test = Self {
            direction,
            alpha,
            spent: 0.0,
            looks: 0,
            seen,
            law: vec![1.0],
            excess: 0,
            shortfalls,
            change,
        };
        test.look(trials, &trials.iter().map(|task| [task.rounds; 2]).collect::<Vec<_>>());
        (test.change != Change::NotDetected).then_some(test)
    }

    /// The rounds that a task gets between two looks.
    pub fn step(task: &TaskTrials) -> u32 {
        if task.is_compared() { task.rounds.div_ceil(3) } else { 0 }
    }

    pub fn change(&self) -> Change {
        self.change
    }

    /// Takes in any new rounds, and says whether more are wanted.
    pub fn look(&mut self, trials: &[TaskTrials], next: &[[u32; 2]]) -> bool {
        if self.seen.iter().zip(next).all(|(seen, next)| *seen == next[HEAD]) {
            return self.change == Change::Suspect(0);
        }
        for (at, task) in trials.iter().enumerate() {
            let rounds = std::mem::replace(&mut self.seen[at], next[at][HEAD])..next[at][HEAD];
            self.add(at, self.direction.orient(task.table(rounds, task.compared)));
        }
        let allowed = self.alpha * SPENT_BY[self.looks];
        let mut rejected = 0;
        while let Some(chance) =
            self.law.get_mut(rejected).filter(|chance| self.spent + **chance <= allowed)
        {
            self.spent += std::mem::take(chance);
            rejected += 1;
        }
        self.looks += 1;
        if self.excess < rejected {
            self.change = Change::Confirmed(0);
        } else if self.looks == SPENT_BY.len() || !self.is_promising() {
            self.change = Change::NotDetected;
        }
        self.change == Change::Suspect(0)
    }

    fn add(&mut self, task: usize, table: Table) {
        let (fewest, law) = table.law();
        let moment = |power: i32| {
            law.iter().enumerate().map(|(k, chance)| (k as f64).powi(power) * chance).sum::<f64>()
        };
        let excess = table.head.passed - fewest;
        self.shortfalls[task].0 += moment(1) - f64::from(excess);
        self.shortfalls[task].1 += moment(2) - moment(1).powi(2);
        self.excess += excess as usize;
        self.law = convolve(&self.law, &law, usize::MAX);
    }

    /// Whole rounds are dear, so they are bought only for a difference that is growing clearer and
    /// that no single task explains. Giving up early can only lower the error rate.
    fn is_promising(&self) -> bool {
        let (shortfall, variance) =
            self.shortfalls.iter().fold((0.0, 1e-9), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        let worst =
            self.shortfalls.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(&(0.0, 0.0));
        let wariness = if self.direction == Direction::Gain { 0.6 } else { 0.0 };
        let needed = 1.1 + 0.14 * (self.looks - 1) as f64 + wariness;
        let rest = (shortfall - worst.0) / (variance - worst.1).max(1e-9).sqrt();
        shortfall / variance.sqrt() >= needed && rest >= needed - 0.4
    }
}
