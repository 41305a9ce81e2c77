//! Follow-up against a threshold: for `run`, and for a comparison's head-only checks.

use super::{Design, Plan, Role, TaskTrials};
use crate::model::outcome::Checks;
use crate::model::pack::ThresholdOf;
use crate::statistics::counts::{Count, convolve, divergence};
use std::ops::Range;

/// The rates that a shortfall is weighed at, as shares of the threshold.
const SHORTFALLS: [f64; 6] = [0.0, 0.25, 0.5, 0.625, 0.75, 0.875];
/// A task that fell short in its first rounds needs this many more samples to meet its threshold.
const TO_RECOVER: u32 = 3;
/// A shortfall that is on its way to being proved gets this many times the usual samples.
const EXTENSION: u32 = 3;

/// Where a task stands against its threshold. A worse standing sorts later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It meets it so far, or nothing of it is held to one.
    NotShort,
    /// It falls short, and by no more than luck might explain.
    Short,
    Below,
}

/// Holds a run's tasks to their thresholds, and shares its alpha among all that must meet one.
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
        let bars: usize = plan.tasks.values().map(|task| plan.bars(task).len()).sum();
        let bars = bars.max(1) as f64;
        let patience = (27.0 + 14.0 * bars.ln()) as u32 + plan.extension.min(1_000_000) as u32;
        Self { plan, proof: (bars / plan.alpha).ln(), patience }
    }

    /// The most samples of head that a task with this many first rounds gets.
    pub fn most_rounds(&self, rounds: u32) -> u32 {
        EXTENSION * self.usual_rounds(rounds)
    }

    fn usual_rounds(&self, rounds: u32) -> u32 {
        rounds + self.patience.max(2 * rounds)
    }

    /// Where the task stands, going by head's samples from round `start` on. That is the first round
    /// unless an outage spoiled the task.
    pub fn standing(&self, task: &TaskTrials, start: u32) -> Standing {
        let bars = self.plan.bars(&task.plan).into_iter();
        bars.map(|bar| self.standing_of(task, bar, start)).max().unwrap_or(Standing::NotShort)
    }

    /// The checks that each miss the threshold by themselves.
    pub fn checks_below(&self, task: &TaskTrials, start: u32) -> Checks {
        let held = self.plan.held_to_threshold(&task.plan).each();
        let by_check = self.by_check(task);
        held.filter(|check| by_check.standing_of(task, *check, start) == Standing::Below).collect()
    }

    /// The test that names one of a task's checks. The checks share the task's part of alpha.
    fn by_check(&self, task: &TaskTrials) -> Self {
        let checks = self.plan.held_to_threshold(&task.plan).without(Checks::LIMIT).count();
        let for_each_bar = checks as f64 / self.plan.bars(&task.plan).len().max(1) as f64;
        Self { proof: self.proof + for_each_bar.max(1.0).ln(), ..*self }
    }

    /// Whether some check would be proved short if it were its task's only one, and is not yet.
    fn is_about_to_name_a_check(&self, task: &TaskTrials, taken: &Range<u32>) -> bool {
        let by_check = self.by_check(task);
        let threshold = task.plan.threshold;
        taken.end - taken.start < self.usual_rounds(task.plan.rounds)
            && self.plan.held_to_threshold(&task.plan).each().any(|check| {
                let count = count(task, check, taken.clone());
                self.proves(count, threshold) && !by_check.proves(count, threshold)
            })
    }

    fn standing_of(&self, task: &TaskTrials, bar: Checks, start: u32) -> Standing {
        let first_rounds = start..start + task.plan.rounds;
        let missing =
            task.plan.rounds - task.between(Role::Head, first_rounds.clone()).count() as u32;
        if start > 0 && missing > 0 {
            return Standing::Short;
        }
        let is_fixed = self.plan.design == Design::Fixed;
        let rounds = if is_fixed { first_rounds } else { start..u32::MAX };
        let at_best = count(task, bar, rounds) + Count::new(missing, missing);
        if at_best.meets(task.plan.threshold) != Some(false) {
            Standing::NotShort
        } else if is_fixed || self.proves(at_best, task.plan.threshold) {
            Standing::Below
        } else {
            Standing::Short
        }
    }

    /// Whether head should get another sample, once it has had those in `taken`.
    pub(super) fn wants_more(&self, task: &TaskTrials, taken: Range<u32>) -> bool {
        let (rounds, threshold) = (task.plan.rounds, task.plan.threshold);
        let samples = taken.end - taken.start;
        self.is_about_to_name_a_check(task, &taken)
            || self.plan.bars(&task.plan).into_iter().any(|bar| {
                let first = count(task, bar, taken.start..taken.start + rounds);
                let all = count(task, bar, taken.clone());
                let is_recovering = first.meets(threshold) == Some(false)
                    && samples < rounds + TO_RECOVER
                    && all.meets(threshold) == Some(true);
                samples < rounds || is_recovering || self.is_open(all, samples, rounds, threshold)
            })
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

/// Head's count on one set of checks. A check with a threshold of its own counts only where it applied.
fn count(task: &TaskTrials, bar: Checks, rounds: Range<u32>) -> Count {
    let outcomes = task.between(Role::Head, rounds);
    match task.plan.threshold_of {
        ThresholdOf::Task => outcomes.filter_map(|outcome| outcome.passes(bar)).collect(),
        ThresholdOf::EachCheck => outcomes.filter_map(|outcome| outcome.evidence(bar)).collect(),
    }
}
