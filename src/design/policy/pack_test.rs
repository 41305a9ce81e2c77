//! The exact test stratified by task, taken at several looks with alpha spent exactly.
//!
//! If the arms are alike then, given each block's total, head's passes follow a known law. The test
//! carries that law from look to look, and takes out the outcomes that it would have rejected.

use crate::design::slot::Direction;
use crate::design::{Change, PerArm, PerTask, TaskId, TaskTrials, Trials};
use crate::outcome::Checks;
use crate::stats::{Table, convolve};

/// The share of alpha that may have been spent by each look.
const SPENT_BY: [f64; 8] = [0.3, 0.5, 0.65, 0.77, 0.86, 0.92, 0.97, 1.0];

pub struct PackTest {
    pub direction: Direction,
    alpha: f64,
    spent: f64,
    looks: usize,
    /// The rounds of each task that have been looked at.
    seen: PerTask<u32>,
    /// The chance of each excess over the fewest passes possible, among paths not yet rejected.
    law: Vec<f64>,
    excess: usize,
    shortfalls: PerTask<Shortfall>,
    change: Change,
}

/// How far the worse arm's passes fall short of their mean.
#[derive(Clone, Copy, Default)]
struct Shortfall {
    passes: f64,
    variance: f64,
}

impl PackTest {
    /// Nothing unless the first rounds point this way.
    pub fn open(direction: Direction, alpha: f64, trials: &Trials) -> Option<Self> {
        let mut test = Self {
            direction,
            alpha,
            spent: 0.0,
            looks: 0,
            seen: trials.map(|_| 0),
            law: vec![1.0],
            excess: 0,
            shortfalls: trials.map(|_| Shortfall::default()),
            change: Change::Suspect,
        };
        test.look(trials, &trials.map(|task| PerArm::from_fn(|_| task.plan.rounds)));
        (test.change != Change::Cleared).then_some(test)
    }

    /// The rounds that a task gets between two looks.
    pub fn step(task: &TaskTrials) -> u32 {
        if task.plan.is_compared() { task.plan.rounds.div_ceil(3) } else { 0 }
    }

    pub fn change(&self) -> Change {
        self.change
    }

    /// Takes in any new rounds, and says whether more are wanted.
    pub fn look(&mut self, trials: &Trials, taken: &PerTask<PerArm<u32>>) -> bool {
        if trials.ids().all(|id| self.seen[id] == taken[id].head) {
            return self.change == Change::Suspect;
        }
        for (id, task) in trials.with_ids() {
            let block = self.seen[id]..taken[id].head;
            self.seen[id] = block.end;
            let counts =
                PerArm::from_fn(|role| task.count_between(role, block.clone(), task.plan.compared));
            self.add(id, self.direction.orient(Table { base: counts.base, head: counts.head }));
        }
        let rejected = self.reject_the_lowest();
        self.looks += 1;
        if self.excess < rejected {
            self.change = Change::Confirmed(Checks::NONE);
        } else if self.looks == SPENT_BY.len() || !self.is_promising() {
            self.change = Change::Cleared;
        }
        self.change == Change::Suspect
    }

    /// Spends what this look may on the lowest excesses, and says how many that covers.
    fn reject_the_lowest(&mut self) -> usize {
        let allowed = self.alpha * SPENT_BY[self.looks];
        let mut rejected = 0;
        for chance in &mut self.law {
            if self.spent + *chance > allowed {
                break;
            }
            self.spent += std::mem::take(chance);
            rejected += 1;
        }
        rejected
    }

    fn add(&mut self, task: TaskId, table: Table) {
        let (fewest, law) = table.law();
        let [mean, mean_square] = [1, 2].map(|power| {
            law.iter().enumerate().map(|(k, chance)| (k as f64).powi(power) * chance).sum::<f64>()
        });
        let excess = table.head.passed - fewest;
        self.shortfalls[task].passes += mean - f64::from(excess);
        self.shortfalls[task].variance += mean_square - mean.powi(2);
        self.excess += excess as usize;
        self.law = convolve(&self.law, &law, usize::MAX);
    }

    /// Whole rounds are dear, so they are bought only for a difference that is growing clearer and
    /// that no single task explains. Giving up early can only lower the error rate.
    fn is_promising(&self) -> bool {
        let passes: f64 = self.shortfalls.values().map(|own| own.passes).sum();
        let variance = self.shortfalls.values().fold(1e-9, |sum, own| sum + own.variance);
        let worst = self.shortfalls.values().max_by(|a, b| a.passes.total_cmp(&b.passes));
        let worst = worst.copied().unwrap_or_default();
        let wariness = if self.direction == Direction::Gain { 0.6 } else { 0.0 };
        let needed = 1.1 + 0.14 * (self.looks - 1) as f64 + wariness;
        let without_worst = (passes - worst.passes) / (variance - worst.variance).max(1e-9).sqrt();
        passes / variance.sqrt() >= needed && without_worst >= needed - 0.4
    }
}
