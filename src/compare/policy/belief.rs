//! A rough Bayesian reading of one task's counts. It only steers: no claim rests on it.

use crate::stats::{Count, Table};
use std::sync::LazyLock;

const RATES: usize = 20;

/// The pass rates considered: 2.5%, 7.5% and so on.
fn rate(at: usize) -> f64 {
    (at as f64 + 0.5) / RATES as f64
}

/// How common each rate is taken to be: most tasks nearly always pass.
fn prior(at: usize) -> f64 {
    if at == RATES - 1 { 0.45 } else { 0.012 + 0.07 * rate(at).powi(3) }
}

#[derive(Debug, Clone, Copy)]
pub struct Belief {
    /// How much likelier the counts are after a drop than with no change.
    pub odds: f64,
    /// The expected rates of base and head if there was a drop; base's is the higher.
    pub dropped: [f64; 2],
    /// The expected rate if nothing changed.
    pub unchanged: f64,
}

/// The chance of a count at each rate, relative to the likeliest.
fn likelihood(count: Count) -> [f64; RATES] {
    static LOGS: LazyLock<[f64; RATES]> = LazyLock::new(|| std::array::from_fn(|at| rate(at).ln()));
    let log = |at: usize| {
        f64::from(count.passed) * LOGS[at] + f64::from(count.failed()) * LOGS[RATES - 1 - at]
    };
    let best = (0..RATES).map(log).fold(f64::MIN, f64::max);
    std::array::from_fn(|at| (log(at) - best).exp().max(1e-100))
}

impl Belief {
    /// Weighs "no change" against a drop of `smallest` or more.
    pub fn new(table: Table, smallest: f64) -> Self {
        let (base, head) = (likelihood(table.base), likelihood(table.head));
        let gap = ((smallest * RATES as f64).round() as usize).max(1);
        let (mut same, mut same_rate, mut same_prior) = (0.0, 0.0, 0.0);
        let (mut fell, mut fell_rates, mut fell_prior) = (0.0, [0.0; 2], 0.0);
        let (mut below, mut below_rate) = (0.0, 0.0);
        for at in 0..RATES {
            let weight = prior(at) * base[at];
            (same, same_rate, same_prior) = (
                same + weight * head[at],
                same_rate + weight * head[at] * rate(at),
                same_prior + prior(at),
            );
            if let Some(lower) = at.checked_sub(gap) {
                (below, below_rate) = (below + head[lower], below_rate + head[lower] * rate(lower));
                (fell, fell_prior) =
                    (fell + weight * below, fell_prior + prior(at) * (lower + 1) as f64);
                fell_rates = [
                    fell_rates[0] + weight * below * rate(at),
                    fell_rates[1] + weight * below_rate,
                ];
            }
        }
        Self {
            odds: (fell / fell_prior) / (same / same_prior),
            dropped: fell_rates.map(|sum| sum / fell),
            unchanged: same_rate / same,
        }
    }

    /// Which of the two arms would rule the drop out sooner, if there is none.
    pub fn more_telling(&self) -> usize {
        let p = self.unchanged;
        let [base, head] =
            self.dropped.map(|q| p * (p / q).ln() + (1.0 - p) * ((1.0 - p) / (1.0 - q)).ln());
        usize::from(head >= base)
    }

    /// What one fresh pair multiplies the evidence by. If head is no worse than base, its expected
    /// value is at most 1, whatever the rates are (Turner, Ly and Grünwald's e-value for two groups).
    pub fn bet(&self, passes: [bool; 2]) -> f64 {
        let middle = (self.dropped[0] + self.dropped[1]) / 2.0;
        let factor = |rate: f64, passed: bool| {
            if passed { rate / middle } else { (1.0 - rate) / (1.0 - middle) }
        };
        factor(self.dropped[0], passes[0]) * factor(self.dropped[1], passes[1])
    }
}
