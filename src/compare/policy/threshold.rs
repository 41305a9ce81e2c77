//! Follow-up against a threshold: for `run`, and for a comparison's head-only checks.

use crate::compare::trials::{HEAD, TaskTrials};
use crate::score::Mask;
use crate::stats::Count;
use statrs::function::beta::beta_reg;

/// A shortfall is clear once a task at its threshold would do so badly this seldom.
const CLEAR: f64 = 0.01;

/// The checks that are held to the threshold; none for most tasks of a comparison.
pub fn checks(task: &TaskTrials, compares: bool) -> Mask {
    if compares { task.head_only } else { task.compared }
}

pub fn most_rounds(rounds: u32) -> u32 {
    rounds + 27.max(2 * rounds)
}

fn is_open(count: Count, threshold: f64) -> bool {
    let chance = || beta_reg(count.failed().into(), f64::from(count.passed) + 1.0, 1.0 - threshold);
    count.meets(threshold) == Some(false) && chance() > CLEAR
}

pub fn wants_more(task: &TaskTrials, compares: bool, rounds: u32) -> bool {
    rounds < most_rounds(task.rounds)
        && is_open(task.count(HEAD, 0..rounds, checks(task, compares)), task.threshold)
}

/// The exact chance that a task with this true rate ends below its threshold.
fn chance_below(rate: f64, rounds: u32, threshold: f64, follows_up: bool) -> f64 {
    let (mut open, mut below) = (vec![1.0], 0.0);
    let last = if follows_up { most_rounds(rounds) } else { rounds };
    for scored in 1..=last {
        open = crate::stats::convolve(&open, &[1.0 - rate, rate], usize::MAX);
        for (passed, chance) in
            open.iter_mut().enumerate().filter(|(_, chance)| scored >= rounds && **chance > 1e-9)
        {
            let count = Count::new(passed as u32, scored);
            if scored == last || !is_open(count, threshold) {
                below += std::mem::take(chance) * f64::from(count.meets(threshold) == Some(false));
            }
        }
    }
    below
}

/// The true rates between which either answer comes more than one time in twenty.
pub fn zone(rounds: u32, threshold: f64, follows_up: bool) -> [f64; 2] {
    let rates: Vec<f64> = (0..=100).map(|percent| f64::from(percent) / 100.0).collect();
    let first = |chance: f64| {
        rates.partition_point(|rate| {
            chance_below(*rate, rounds.min(200), threshold, follows_up) > chance
        })
    };
    [rates[first(0.95).saturating_sub(1)], rates[first(0.05).min(100)]]
}
