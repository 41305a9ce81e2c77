//! Drives the real policy and the real ruling with simulated outcomes: for `--dry-run`, and for
//! calibration.

use super::rule::rule_by;
use super::{PerArm, PerTask, Plan, Policy, Ruling, Status, Trials};
use crate::outcome::{Checks, Outcome};
use rayon::prelude::*;

/// Each task's true pass rates.
pub type Rates = PerTask<PerArm<f64>>;

pub struct Simulated {
    pub samples: usize,
    pub ruling: Ruling,
}

pub fn simulate(plan: &Plan, rates: &Rates, repeats: u64) -> Vec<Simulated> {
    let mut random = fastrand::Rng::with_seed(1);
    let seeds: Vec<u64> = (0..repeats).map(|_| random.u64(..)).collect();
    seeds.into_par_iter().map(|seed| simulate_once(plan, rates, seed)).collect()
}

fn simulate_once(plan: &Plan, rates: &Rates, seed: u64) -> Simulated {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut trials = Trials::new(plan);
    let mut policy = Policy::new(plan);
    let mut samples = 0;
    loop {
        let wanted = policy.wanted(&trials).concat();
        if wanted.is_empty() {
            return Simulated {
                samples,
                ruling: rule_by(policy, plan, &trials, &Status::Finished),
            };
        }
        samples += wanted.len();
        for slot in wanted {
            let passes = random.f64() < rates[slot.task][slot.role];
            let failed = if passes { Checks::NONE } else { plan.tasks[slot.task].compared };
            trials.set(slot, Outcome { failed, ..Outcome::default() });
        }
    }
}

/// The share of simulated runs for which something holds.
pub fn share(runs: &[Simulated], holds: impl Fn(&Ruling) -> bool) -> f64 {
    runs.iter().filter(|run| holds(&run.ruling)).count() as f64 / runs.len() as f64
}

pub fn mean_samples(runs: &[Simulated]) -> f64 {
    runs.iter().map(|run| run.samples as f64).sum::<f64>() / runs.len() as f64
}
