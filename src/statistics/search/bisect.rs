//! Finds one section that a task needs, and confirms it on fresh samples.

use super::{Kept, MOST_SAMPLES_A_STEP, OutOfSamples, SMALLEST_DROP, Search};
use crate::statistics::belief::Belief;
use crate::statistics::counts::{Count, Table};
use crate::statistics::{PerArm, Role, TaskId};

/// Bisection stops once one candidate is this likely.
const LOCATED: f64 = 0.85;
const TRIES: usize = 3;
/// Confirmation gives up below these odds of a drop.
const HOPELESS: f64 = 0.06;

/// The sections that a task might need, in the order of the instructions.
struct Candidates {
    proved: Kept,
    sections: Vec<usize>,
}

impl Candidates {
    /// What is proved, and the first `count` candidates.
    fn keeping(&self, count: usize) -> Kept {
        self.proved.iter().chain(&self.sections[..count]).copied().collect()
    }
}

impl Search<'_> {
    /// Looks for the shortest run of sections, from the top, that the task needs kept. Its last
    /// section is needed. So of two that cover for each other, the first is found, and stays.
    pub(super) fn locate(
        &mut self,
        task: TaskId,
        belief: Belief,
    ) -> Result<Option<usize>, OutOfSamples> {
        let proved = self.found.needed_sections();
        let candidates =
            Candidates { sections: self.all.difference(&proved).copied().collect(), proved };
        // With the needed section in base's place, and without it in head's.
        let rates = PerArm::from_fn(|role| belief.guess.0[role].clamp(0.12, 0.92));
        for _ in 0..TRIES {
            let best = self.likeliest(task, &candidates, rates)?;
            if self.confirm(
                task,
                &candidates.keeping(best + 1),
                &candidates.keeping(best),
                rates,
            )? {
                return Ok(Some(candidates.sections[best]));
            }
        }
        Ok(None)
    }

    /// Samples where the chances split in half, until one candidate stands out. Gives its place.
    fn likeliest(
        &mut self,
        task: TaskId,
        candidates: &Candidates,
        rates: PerArm<f64>,
    ) -> Result<usize, OutOfSamples> {
        let mut steps = 0;
        loop {
            let places = 0..candidates.sections.len();
            let counts: Vec<Count> =
                places.clone().map(|kept| self.count(task, &candidates.keeping(kept))).collect();
            let chances = posterior(&counts, rates);
            let best = places.max_by(|a, b| chances[*a].total_cmp(&chances[*b])).unwrap_or(0);
            if chances[best] >= LOCATED || steps == MOST_SAMPLES_A_STEP / 2 {
                return Ok(best);
            }
            self.sample(&[(task, &candidates.keeping(halfway(&chances)))])?;
            steps += 1;
        }
    }

    /// Fresh pairs that differ in one section. The k-th such test gets 5 / ((k + 4)(k + 5)) of alpha,
    /// and those shares sum to 1 however many there are.
    fn confirm(
        &mut self,
        task: TaskId,
        with: &Kept,
        without: &Kept,
        rates: PerArm<f64>,
    ) -> Result<bool, OutOfSamples> {
        self.confirmations += 1;
        let mut wealth =
            self.alpha * 5.0 / f64::from((self.confirmations + 4) * (self.confirmations + 5));
        // The bets start from what the search saw, as if from six pairs, and then learn.
        let seen = PerArm::from_fn(|role| Count::new((rates[role] * 6.0).round() as u32, 6));
        let mut fresh = Table::default();
        for _ in 0..MOST_SAMPLES_A_STEP {
            let [Some(base), Some(head)] = self.sample(&[(task, with), (task, without)])?[..]
            else {
                continue;
            };
            let so_far = Table { base: seen.base + fresh.base, head: seen.head + fresh.head };
            let guess = Belief::new(so_far, SMALLEST_DROP).guess;
            wealth *=
                guess.pays_on_a_flip(Role::Base, base) * guess.pays_on_a_flip(Role::Head, head);
            fresh.base.record(base);
            fresh.head.record(head);
            if wealth >= 1.0 || Belief::new(fresh, SMALLEST_DROP).odds < HOPELESS {
                break;
            }
        }
        Ok(wealth >= 1.0)
    }
}

/// How many candidates, from the top, hold nearest to half of the chances.
fn halfway(chances: &[f64]) -> usize {
    let mut above = 0.0;
    let mut best = (f64::INFINITY, 1);
    for (count, chance) in (1..chances.len()).zip(chances) {
        above += chance;
        let distance = (above - 0.5).abs();
        if distance < best.0 {
            best = (distance, count);
        }
    }
    best.1
}

/// The chance that each candidate is the last one needed, given the outcomes with none of them
/// kept, with one, and so on.
fn posterior(counts: &[Count], rates: PerArm<f64>) -> Vec<f64> {
    let mut logs = Vec::new();
    let mut sum = 0.0;
    for count in counts {
        sum += count.log_likelihood(rates.head) - count.log_likelihood(rates.base);
        logs.push(sum);
    }
    let best = logs.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = logs.iter().map(|log| (log - best).exp()).sum();
    logs.iter().map(|log| (log - best).exp() / total).collect()
}
