//! Follow-up against a threshold: for `run`, and for a comparison's head-only checks.

use super::{Design, Plan, Role, Rounds, TaskTrials};
use crate::stats::{Count, convolve};
use statrs::function::beta::beta_reg;

/// A shortfall is clear once a task at its threshold would do so badly this seldom.
const CLEAR: f64 = 0.01;

/// Where a task stands against its threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    /// It meets it so far, or nothing of it is held to one.
    NotShort,
    /// It falls short, and more samples could still outweigh that.
    Short,
    Below,
}

pub fn standing(plan: &Plan, task: &TaskTrials) -> Standing {
    let rounds = Rounds::of(plan.design);
    let count = task.count(Role::Head, rounds, plan.held_to_threshold(&task.plan));
    let missing = task.missing(Role::Head);
    let at_best = count + Count::new(missing, missing);
    if at_best.meets(task.plan.threshold) != Some(false) {
        return Standing::NotShort;
    }
    let is_settled = plan.design == Design::Fixed
        || missing == 0 && !wants_more(plan, task, task.attempts(Role::Head, rounds));
    if is_settled { Standing::Below } else { Standing::Short }
}

/// Whether head, which has had `taken` samples, should get another.
pub(super) fn wants_more(plan: &Plan, task: &TaskTrials, taken: u32) -> bool {
    let count = task.count_between(Role::Head, 0..taken, plan.held_to_threshold(&task.plan));
    taken < most_rounds(task.plan.rounds) && is_open(count, task.plan.threshold)
}

fn most_rounds(rounds: u32) -> u32 {
    rounds + 27.max(2 * rounds)
}

/// Whether a count falls short, but by no more than a task at the threshold might.
fn is_open(count: Count, threshold: f64) -> bool {
    count.meets(threshold) == Some(false)
        && beta_reg(count.failed().into(), f64::from(count.passed) + 1.0, 1.0 - threshold) > CLEAR
}

/// The exact chance that a task with this true rate ends below its threshold.
fn chance_below(rate: f64, rounds: u32, threshold: f64, design: Design) -> f64 {
    let last = if design == Design::Fixed { rounds } else { most_rounds(rounds) };
    // The chance of each number of passes, among the runs that are still sampling.
    let mut sampling = vec![1.0];
    let mut below = 0.0;
    for scored in 1..=last {
        sampling = convolve(&sampling, &[1.0 - rate, rate], usize::MAX);
        if scored < rounds {
            continue;
        }
        for (passed, chance) in sampling.iter_mut().enumerate() {
            let count = Count::new(passed as u32, scored);
            if *chance <= 1e-9 || scored < last && is_open(count, threshold) {
                continue;
            }
            if count.meets(threshold) == Some(false) {
                below += *chance;
            }
            *chance = 0.0;
        }
    }
    below
}

/// The true rates between which either answer comes more than one time in twenty.
pub fn zone(rounds: u32, threshold: f64, design: Design) -> [f64; 2] {
    let rates: Vec<f64> = (0..=100).map(|percent| f64::from(percent) / 100.0).collect();
    let [low, high] = [0.95, 0.05].map(|chance| {
        rates.partition_point(|rate| {
            chance_below(*rate, rounds.min(200), threshold, design) > chance
        })
    });
    [rates[low.saturating_sub(1)], rates[high.min(100)]]
}
