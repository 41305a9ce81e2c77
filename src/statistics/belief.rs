//! A rough Bayesian reading of one set of counts. It only steers: no claim rests on it.
//!
//! Everything is worded as a drop. A gain is a drop in the rate of failure.

use super::slot::Direction;
use super::{PerArm, Role};
use crate::statistics::counts::{Count, Table, divergence};
use std::sync::LazyLock;

const RATES: usize = 20;
const TOP: usize = RATES - 1;
/// The weight of history against what is usual, in case the agent has changed since.
const TRUST: f64 = 0.85;
/// Larger counts are scaled down to this, which keeps their chances within a float's range.
const MOST_SAMPLES: u32 = 120;
/// A slip takes nothing from some tasks and twice its size from others, so that bets find those.
const SLIP_SHARES: [f64; 3] = [0.07, 0.86, 0.07];

/// A weight for each of the rates considered.
type Weights = [f64; RATES];

/// The rates considered: 2.5%, 7.5% and so on.
fn rate(step: usize) -> f64 {
    (step as f64 + 0.5) / RATES as f64
}

/// How common each pass rate is taken to be: most checks nearly always pass.
static USUAL: LazyLock<Weights> = LazyLock::new(|| {
    let shape: Weights = std::array::from_fn(|step| 0.12 + rate(step).powi(3));
    let below_the_top: f64 = shape[..TOP].iter().sum();
    std::array::from_fn(|step| if step == TOP { 0.6 } else { 0.4 * shape[step] / below_the_top })
});

fn likelihood(count: Count, rate: f64) -> f64 {
    let excess = count.scored.max(MOST_SAMPLES);
    let [passed, failed] = [count.passed, count.failed()].map(|n| n * MOST_SAMPLES / excess);
    rate.powi(passed as i32) * (1.0 - rate).powi(failed as i32)
}

/// Each arm's rate if head has dropped. Base's is the higher.
#[derive(Debug, Clone, Copy, Default)]
pub struct Guess(pub PerArm<f64>);

impl Guess {
    fn middle(self) -> f64 {
        (self.0.base + self.0.head) / 2.0
    }

    /// The share of all samples that do not fail, if the check applies in this share of them.
    pub fn diluted(self, applying: f64) -> Self {
        Self(PerArm::from_fn(|role| 1.0 - applying * (1.0 - self.0[role])))
    }

    /// What a bet pays on a sample whose arm a fair coin picked. Unless head is worse than base, its
    /// mean is at most 1 (Turner, Ly and Grünwald's e-value for two groups).
    pub fn pays_on_a_flip(self, role: Role, passed: bool) -> f64 {
        if passed {
            self.0[role] / self.middle()
        } else {
            (1.0 - self.0[role]) / (1.0 - self.middle())
        }
    }

    /// The same for one sample of each arm, taken in a random order.
    pub fn pays_on_a_pair(self, passed: PerArm<bool>) -> f64 {
        let PerArm { base, head } = self.0;
        let stake = (base - head) / (base + head - 2.0 * base * head);
        1.0 + stake * (f64::from(passed.base) - f64::from(passed.head))
    }

    /// What a flip adds to the logarithm of the winnings on average, if the guess is right.
    pub fn growth(self) -> f64 {
        (divergence(self.0.base, self.middle()) + divergence(self.0.head, self.middle())) / 2.0
    }
}

/// Whether one check, or one set of them, has dropped a long way.
#[derive(Debug, Clone, Copy)]
pub struct Belief {
    /// How much likelier the counts are after a drop than with no change.
    pub odds: f64,
    pub guess: Guess,
    /// The arm that would rule the drop out sooner, if there is none.
    pub telling: Role,
    /// How much one more sample of that arm is likely to settle.
    pub promise: f64,
}

/// Whether a task has lost a little, along with the rest of the pack.
#[derive(Debug, Clone, Copy)]
pub struct Slip {
    /// How much likelier the counts are after a slip than with no change.
    pub odds: f64,
    /// The same if every task of the pack nearly always passes, in both arms.
    pub steady: f64,
    /// The same if every task did so in base, and slipped.
    pub fallen: f64,
    pub guess: Guess,
}

/// Sums over the cases that make up one explanation of the counts.
#[derive(Default)]
struct Explanation {
    weight: f64,
    /// Each case's rates, times its weight.
    rates: PerArm<f64>,
}

impl Explanation {
    fn add(&mut self, weight: f64, base: f64, head: f64) {
        self.weight += weight;
        self.rates.base += weight * base;
        self.rates.head += weight * head;
    }

    fn guess(&self) -> Guess {
        Guess(PerArm::from_fn(|role| self.rates[role] / self.weight))
    }
}

/// A table of counts, set against each rate that base might have.
pub struct Reading {
    table: Table,
    /// How likely each rate is for base, given history and base's samples.
    base: Weights,
    /// The chance of head's samples at each rate.
    head: Weights,
    /// How common the top rate is.
    usual_top: f64,
    unchanged: Explanation,
}

impl Reading {
    /// `history` is what base did in earlier runs.
    pub fn new(table: Table, history: Count, direction: Direction) -> Self {
        let mut usual = *USUAL;
        if direction == Direction::Gain {
            usual.reverse();
        }
        let table = Table { base: direction.hits(table.base), head: direction.hits(table.head) };
        let history = direction.hits(history);

        let learnt: Weights =
            std::array::from_fn(|step| usual[step] * likelihood(history, rate(step)));
        let all_learnt: f64 = learnt.iter().sum();
        let base: Weights = std::array::from_fn(|step| {
            let expected = TRUST * learnt[step] / all_learnt + (1.0 - TRUST) * usual[step];
            expected * likelihood(table.base, rate(step))
        });
        let head: Weights = std::array::from_fn(|step| likelihood(table.head, rate(step)));
        let mut unchanged = Explanation::default();
        for step in 0..RATES {
            unchanged.add(base[step] * head[step], rate(step), rate(step));
        }
        Self { table, base, head, usual_top: usual[TOP], unchanged }
    }

    /// Weighs "no change" against a drop of `smallest` or more. Reliable checks and deep falls count
    /// for more.
    pub fn drop_of(&self, smallest: f64) -> Belief {
        let gap = ((smallest * RATES as f64).round() as usize).max(1);
        let mut dropped = Explanation::default();
        // Over head's rates that lie at least `gap` below base's.
        let mut lower = Explanation::default();
        let mut depths = 0.0;
        for step in gap..RATES {
            let low = step - gap;
            let depth = 1.0 - rate(low);
            depths += depth;
            lower.add(depth * self.head[low], 0.0, rate(low));
            let weight = self.base[step] * rate(step).powi(2) * lower.weight / depths;
            dropped.add(weight, rate(step), lower.guess().0.head);
        }
        let guess = dropped.guess();
        let same = self.unchanged.guess().0.base;
        let tells = PerArm::from_fn(|role| divergence(same, guess.0[role]));
        let telling = if tells.head >= tells.base { Role::Head } else { Role::Base };
        let samples = f64::from(self.table.base.scored + self.table.head.scored);
        Belief {
            odds: dropped.weight / self.unchanged.weight,
            guess,
            telling,
            promise: tells[telling].max(0.0).powf(0.8) / (1.0 + samples).powf(0.4),
        }
    }

    /// Weighs "no change" against a loss of about `size`.
    pub fn slip_of(&self, size: f64) -> Slip {
        let mut slipped = Explanation::default();
        for step in 0..RATES {
            for (times, share) in SLIP_SHARES.into_iter().enumerate() {
                let after = (rate(step) - times as f64 * size).max(0.01);
                let weight = share * self.base[step] * likelihood(self.table.head, after);
                slipped.add(weight, rate(step), after);
            }
        }
        let at_the_top = self.base[TOP] / self.usual_top / self.unchanged.weight;
        Slip {
            odds: slipped.weight / self.unchanged.weight,
            steady: at_the_top * self.head[TOP],
            fallen: at_the_top * likelihood(self.table.head, rate(TOP) - size),
            guess: slipped.guess(),
        }
    }
}

impl Belief {
    /// Weighs "no change" against a drop of `smallest` or more, with no history.
    pub fn new(table: Table, smallest: f64) -> Self {
        Reading::new(table, Count::default(), Direction::Drop).drop_of(smallest)
    }
}
