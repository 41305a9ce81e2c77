//! Follow-up against a threshold: for `run`, and for a comparison's head-only checks.

use super::{Design, Plan, Role, Rounds, TaskTrials};
use crate::statistics::counts::{Count, convolve, divergence};

/// The rates that a shortfall is weighed at, as shares of the threshold.
const SHORTFALLS: [f64; 6] = [0.0, 0.25, 0.5, 0.625, 0.75, 0.875];
/// A task that fell short in its first rounds needs this many more samples to meet its threshold.
const TO_RECOVER: u32 = 3;
/// A shortfall that is on its way to being proved gets this many times the usual samples.
const EXTENSION: u32 = 3;

/// Where a task stands against its threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    /// It meets it so far, or nothing of it is held to one.
    NotShort,
    /// It falls short, and by no more than luck might explain.
    Short,
    Below,
}

/// Holds a run's tasks to their thresholds, and shares its alpha among them.
pub struct Test<'a> {
    plan: &'a Plan,
    /// The logarithm of the evidence that proves a shortfall.
    proof: f64,
    /// The follow-up after which a task that is only just short is left undecided. It grows with the
    /// pack, so that luck seldom keeps any of its tasks short for so long.
    patience: u32,
}

impl<'a> Test<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let held = plan.tasks.values().filter(|task| !plan.held_to_threshold(task).is_empty());
        let tasks = held.count().max(1) as f64;
        Self { plan, proof: (tasks / plan.alpha).ln(), patience: (27.0 + 14.0 * tasks.ln()) as u32 }
    }

    /// The most samples of head that a task with this many first rounds gets.
    pub fn most_rounds(&self, rounds: u32) -> u32 {
        EXTENSION * self.usual_rounds(rounds)
    }

    fn usual_rounds(&self, rounds: u32) -> u32 {
        rounds + self.patience.max(2 * rounds)
    }

    pub fn standing(&self, task: &TaskTrials) -> Standing {
        let rounds = Rounds::of(self.plan.design);
        let count = task.count(Role::Head, rounds, self.plan.held_to_threshold(&task.plan));
        let missing = task.missing(Role::Head);
        let at_best = count + Count::new(missing, missing);
        if at_best.meets(task.plan.threshold) != Some(false) {
            Standing::NotShort
        } else if self.plan.design == Design::Fixed || self.proves(at_best, task.plan.threshold) {
            Standing::Below
        } else {
            Standing::Short
        }
    }

    /// Whether head, which has had `taken` samples, should get another.
    pub(super) fn wants_more(&self, task: &TaskTrials, taken: u32) -> bool {
        let checks = self.plan.held_to_threshold(&task.plan);
        let first = task.count(Role::Head, Rounds::First, checks);
        let count = task.count_between(Role::Head, 0..taken, checks);
        let is_recovering = first.meets(task.plan.threshold) == Some(false)
            && taken < task.plan.rounds + TO_RECOVER;
        self.is_open(count, taken, task.plan.rounds, task.plan.threshold)
            || is_recovering && count.meets(task.plan.threshold) == Some(true)
    }

    /// Whether a count falls short, without proving it, and is worth more samples.
    fn is_open(&self, count: Count, taken: u32, rounds: u32, threshold: f64) -> bool {
        let Some(rate) = count.rate().filter(|_| count.meets(threshold) == Some(false)) else {
            return false;
        };
        let most_rounds = self.most_rounds(rounds);
        let is_on_its_way = taken < most_rounds
            && divergence(rate, threshold) * f64::from(most_rounds) >= self.proof;
        (taken < self.usual_rounds(rounds) || is_on_its_way) && !self.proves(count, threshold)
    }

    /// If the true rate meets the threshold, the mean of these likelihood ratios is a supermartingale.
    /// So this ever holds with a chance of at most the task's share of alpha.
    fn proves(&self, count: Count, threshold: f64) -> bool {
        let ratio = |share: f64| {
            let on_a_failure = (1.0 - share * threshold) / (1.0 - threshold);
            let on_passes =
                if count.passed > 0 { f64::from(count.passed) * share.ln() } else { 0.0 };
            (on_passes + f64::from(count.failed()) * on_a_failure.ln()).exp()
        };
        let evidence = SHORTFALLS.map(ratio).iter().sum::<f64>() / SHORTFALLS.len() as f64;
        // No rate that meets a threshold of 1 ever fails.
        threshold >= 1.0 || evidence.ln() >= self.proof
    }

    /// The chance that a task with this true rate ends short of its threshold.
    fn chance_short(&self, rate: f64, rounds: u32, threshold: f64) -> f64 {
        let last =
            if self.plan.design == Design::Fixed { rounds } else { self.most_rounds(rounds) };
        // The chance of each number of passes, among the runs that are still sampling.
        let mut sampling = vec![1.0];
        let mut short = 0.0;
        for scored in 1..=last {
            sampling = convolve(&sampling, &[1.0 - rate, rate], usize::MAX);
            if scored < rounds {
                continue;
            }
            let is_recovering = scored > rounds && scored < rounds + TO_RECOVER;
            for (passed, chance) in sampling.iter_mut().enumerate().filter(|(_, it)| **it > 1e-7) {
                let count = Count::new(passed as u32, scored);
                let is_short = count.meets(threshold) == Some(false);
                let goes_on =
                    self.is_open(count, scored, rounds, threshold) || is_recovering && !is_short;
                if scored == last || !goes_on {
                    short += if is_short { *chance } else { 0.0 };
                    *chance = 0.0;
                }
            }
        }
        short
    }

    /// The true rates between which a task may meet its threshold or not, each more than one time in
    /// twenty.
    pub fn zone(&self, rounds: u32, threshold: f64) -> [f64; 2] {
        let rates: Vec<f64> = (0..=100).map(|percent| f64::from(percent) / 100.0).collect();
        let [low, high] = [0.95, 0.05].map(|chance| {
            rates.partition_point(|rate| {
                self.chance_short(*rate, rounds.min(100), threshold) > chance
            })
        });
        [rates[low.saturating_sub(1)], rates[high.min(100)]]
    }
}
