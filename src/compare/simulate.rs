//! Drives the real policy with simulated outcomes: for `--dry-run`, and for calibration.

use super::fixed::Evidence;
use super::policy::{Plan, Policy};
use super::trials::{Direction, HEAD, TaskTrials};
use crate::score::Outcome;
use rayon::prelude::*;

pub struct Simulated {
    pub samples: usize,
    pub drops: Evidence,
    pub gains: Evidence,
}

/// `rates` holds each task's true pass rate in base and in head.
pub fn simulate(
    plan: Plan,
    empty: &[TaskTrials],
    rates: &[[f64; 2]],
    repeats: u64,
) -> Vec<Simulated> {
    let once = |seed| {
        let (mut random, mut trials) = (fastrand::Rng::with_seed(seed), empty.to_vec());
        let (mut policy, mut samples) = (Policy::new(plan, &trials), 0);
        while let wanted @ [_, ..] = &policy.wanted(&trials).concat()[..] {
            for slot in wanted {
                let task = &mut trials[slot.task];
                let passes = random.f64() < rates[slot.task][usize::from(slot.arm == HEAD)];
                task.set(
                    slot.arm,
                    slot.round,
                    Outcome { failed: if passes { 0 } else { task.compared }, undecided: 0 },
                );
            }
            samples += wanted.len();
        }
        let [drops, gains] = Direction::BOTH.map(|direction| policy.evidence(&trials, direction));
        Simulated { samples, drops, gains }
    };
    let mut seeds = fastrand::Rng::with_seed(1);
    (0..repeats).map(|_| seeds.u64(..)).collect::<Vec<_>>().into_par_iter().map(once).collect()
}

/// The share of simulated runs for which something holds.
pub fn share(runs: &[Simulated], holds: impl Fn(&Simulated) -> bool) -> f64 {
    runs.iter().filter(|run| holds(run)).count() as f64 / runs.len() as f64
}

pub fn mean_samples(runs: &[Simulated]) -> f64 {
    runs.iter().map(|run| run.samples as f64).sum::<f64>() / runs.len() as f64
}
