//! A rough Bayesian reading of one task's counts. It only steers: no claim rests on it.

use super::{PerArm, Role};
use crate::stats::{Count, Table};
use std::sync::LazyLock;

const RATES: usize = 20;

/// The pass rates considered: 2.5%, 7.5% and so on.
fn rate(step: usize) -> f64 {
    (step as f64 + 0.5) / RATES as f64
}

/// How common each rate is taken to be: most tasks nearly always pass.
fn prior(step: usize) -> f64 {
    if step == RATES - 1 { 0.45 } else { 0.012 + 0.07 * rate(step).powi(3) }
}

/// The chance of a count at each rate, relative to the likeliest.
fn likelihood(count: Count) -> [f64; RATES] {
    static LOGS: LazyLock<[f64; RATES]> =
        LazyLock::new(|| std::array::from_fn(|step| rate(step).ln()));
    let logs: [f64; RATES] = std::array::from_fn(|step| {
        f64::from(count.passed) * LOGS[step] + f64::from(count.failed()) * LOGS[RATES - 1 - step]
    });
    let best = logs.into_iter().fold(f64::MIN, f64::max);
    logs.map(|log| (log - best).exp().max(1e-100))
}

#[derive(Debug, Clone, Copy)]
pub struct Belief {
    /// How much likelier the counts are after a drop than with no change.
    pub odds: f64,
    /// The expected rates if there was a drop; base's is the higher.
    pub dropped: PerArm<f64>,
    /// The expected rate if nothing changed.
    unchanged: f64,
}

/// Sums over the cases that make up one explanation of the counts.
#[derive(Default)]
struct Explanation {
    prior: f64,
    weight: f64,
    /// Each case's rates, times its weight.
    rates: PerArm<f64>,
}

impl Belief {
    /// Weighs "no change" against a drop of `smallest` or more.
    pub fn new(table: Table, smallest: f64) -> Self {
        let base = likelihood(table.base);
        let head = likelihood(table.head);
        let gap = ((smallest * RATES as f64).round() as usize).max(1);
        let mut same = Explanation::default();
        let mut fell = Explanation::default();
        // Over head's rates that lie at least `gap` below base's.
        let mut lower_weight = 0.0;
        let mut lower_rates = 0.0;
        for step in 0..RATES {
            let weight = prior(step) * base[step];
            same.prior += prior(step);
            same.weight += weight * head[step];
            same.rates.head += weight * head[step] * rate(step);
            let Some(lower) = step.checked_sub(gap) else { continue };
            lower_weight += head[lower];
            lower_rates += head[lower] * rate(lower);
            fell.prior += prior(step) * (lower + 1) as f64;
            fell.weight += weight * lower_weight;
            fell.rates.base += weight * lower_weight * rate(step);
            fell.rates.head += weight * lower_rates;
        }
        Self {
            odds: (fell.weight / fell.prior) / (same.weight / same.prior),
            dropped: PerArm::from_fn(|role| fell.rates[role] / fell.weight),
            unchanged: same.rates.head / same.weight,
        }
    }

    /// Which of the two arms would rule the drop out sooner, if there is none.
    pub fn more_telling(&self) -> Role {
        let same = self.unchanged;
        let divergence = PerArm::from_fn(|role| {
            let dropped = self.dropped[role];
            same * (same / dropped).ln() + (1.0 - same) * ((1.0 - same) / (1.0 - dropped)).ln()
        });
        if divergence.head >= divergence.base { Role::Head } else { Role::Base }
    }

    /// What one fresh pair multiplies the evidence by. If head is no worse than base, its expected
    /// value is at most 1, whatever the rates are (Turner, Ly and Grünwald's e-value for two groups).
    pub fn bet(&self, passes: PerArm<bool>) -> f64 {
        let middle = (self.dropped.base + self.dropped.head) / 2.0;
        let factors = PerArm::from_fn(|role| match passes[role] {
            true => self.dropped[role] / middle,
            false => (1.0 - self.dropped[role]) / (1.0 - middle),
        });
        factors.base * factors.head
    }
}
