//! Drives the real policy and the real ruling with simulated outcomes: for `--dry-run`, and for
//! calibration.

use super::verdicts::rule_by;
use super::{
    PerArm, PerTask, Plan, Policy, Role, Ruling, Slot, Status, TaskHistory, TaskId, Trials,
};
use crate::model::outcome::{Checks, Outcome};
use rayon::prelude::*;

/// A simulated outage starts among this many samples.
const LATEST_OUTAGE: usize = 80;

/// What is true of a simulated agent.
#[derive(Debug, Clone)]
pub struct World {
    /// For each task, the pass rates of its first checks, each by itself. The rest always pass.
    pub rates: PerTask<Vec<PerArm<f64>>>,
    /// Some checks that apply in only a share of the samples, each with its task and that share.
    pub seldom: Vec<(TaskId, Checks, f64)>,
    /// How many samples in a row fail every check.
    pub outage: usize,
    /// The share of samples that are errors.
    pub errors: PerArm<f64>,
    /// How many samples of base each task has had in earlier runs, beside those in the plan.
    pub history: usize,
}

pub struct Simulated {
    pub samples: usize,
    /// How many samples' time it takes, with four at once.
    pub steps: usize,
    pub ruling: Ruling,
    pub trials: Trials,
}

impl World {
    pub fn new(rates: PerTask<Vec<PerArm<f64>>>) -> Self {
        Self { rates, seldom: Vec::new(), outage: 0, errors: PerArm::default(), history: 0 }
    }

    /// Each repeat has its own seed, and is the same every time.
    pub fn simulate(&self, plan: &Plan, repeats: u64) -> Vec<Simulated> {
        self.simulate_from(1, plan, repeats)
    }

    /// The same with other luck for each `seed`.
    pub fn simulate_from(&self, seed: u64, plan: &Plan, repeats: u64) -> Vec<Simulated> {
        let mut random = fastrand::Rng::with_seed(seed);
        let seeds: Vec<u64> = (0..repeats).map(|_| random.u64(..)).collect();
        seeds.into_par_iter().map(|seed| self.simulate_once(plan.clone(), seed)).collect()
    }

    fn simulate_once(&self, mut plan: Plan, seed: u64) -> Simulated {
        let mut random = fastrand::Rng::with_seed(seed);
        plan.coins = random.u64(..);
        self.add_history(&mut plan, &mut random);
        let outage_start = random.usize(..LATEST_OUTAGE);

        let mut trials = Trials::new(&plan);
        let mut policy = Policy::new(&plan);
        let mut samples = 0;
        let mut steps = 0;
        loop {
            let wanted = policy.wanted(&trials).concat();
            if wanted.is_empty() {
                let ruling = rule_by(policy, &plan, &trials, &Status::Finished);
                return Simulated { samples, steps, ruling, trials };
            }
            steps += wanted.len().div_ceil(4);
            for slot in wanted {
                let is_out = (outage_start..outage_start + self.outage).contains(&samples);
                trials.set(slot, self.outcome(&plan, slot, is_out, &mut random));
                samples += 1;
            }
        }
    }

    fn add_history(&self, plan: &mut Plan, random: &mut fastrand::Rng) {
        plan.history.tasks.resize(plan.tasks.count(), TaskHistory::default());
        for task in plan.tasks.ids() {
            for _ in 0..self.history {
                let failed = self.failures(plan, task, Role::Base, random);
                plan.history.tasks[task.0].samples.push(failed);
            }
        }
    }

    fn outcome(
        &self,
        plan: &Plan,
        slot: Slot,
        is_out: bool,
        random: &mut fastrand::Rng,
    ) -> Outcome {
        if random.f64() < self.errors[slot.role] {
            return Outcome::ERROR;
        }
        let failed = match is_out {
            true => plan.tasks[slot.task].needs_action[slot.role],
            false => self.failures(plan, slot.task, slot.role, random),
        };
        let seldom = self.seldom.iter().filter(|(task, ..)| *task == slot.task);
        let inapplicable: Checks = seldom
            .filter(|(.., share)| random.f64() >= *share)
            .map(|(_, check, _)| *check)
            .collect();
        Outcome {
            failed: failed.without(inapplicable),
            undecided: Checks::NONE,
            inapplicable,
            acted: true,
        }
    }

    fn failures(
        &self,
        plan: &Plan,
        task: TaskId,
        role: Role,
        random: &mut fastrand::Rng,
    ) -> Checks {
        let checks = plan.tasks[task].compared.each().zip(&self.rates[task]);
        checks.filter(|(_, rates)| random.f64() >= rates[role]).map(|(check, _)| check).collect()
    }
}

/// The share of simulated runs for which something holds.
pub fn share(runs: &[Simulated], holds: impl Fn(&Ruling) -> bool) -> f64 {
    runs.iter().filter(|run| holds(&run.ruling)).count() as f64 / runs.len() as f64
}

pub fn mean_samples(runs: &[Simulated]) -> f64 {
    runs.iter().map(|run| run.samples as f64).sum::<f64>() / runs.len() as f64
}
