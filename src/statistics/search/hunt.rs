//! Finds one part that a check leans on, by a bisection that tolerates noise. A part is called needed
//! only once fresh samples have confirmed it.

use super::record::ArmId;
use super::watch::Watch;
use super::{
    Contrast, Goal, Kept, MOST_SAMPLES_A_STEP, NEEDS_SOMETHING, OutOfSamples, SMALLEST_DROP, Search,
};
use crate::model::outcome::Checks;
use crate::statistics::belief::Belief;
use crate::statistics::counts::{Count, Table};
use crate::statistics::{PerArm, Role, TaskId};

/// Bisection stops once one suspect is this likely.
const LOCATED: f64 = 0.8;
/// Before any sample, this is the chance that the part is one which the check quotes or its task covers.
/// For a check that quotes nothing, the quotes of the task's other checks count.
const CHANCE_OF_ITS_OWN: f64 = 0.9;
const TRIES: usize = 3;
/// Confirmation gives up below these odds of a drop.
const HOPELESS: f64 = 0.06;
/// A drop that was once seen is taken for a false alarm only below these odds.
const NO_DROP_AFTER_ALL: f64 = 0.01;

/// What a hunt came to.
#[derive(Debug, Clone, Copy)]
pub(super) enum Quarry {
    Found(usize, Contrast),
    /// The samples point to this part, which was not put to the test.
    Suspected(usize),
    /// Fresh samples showed that the check does as well with the candidate after all.
    NoDrop,
    /// The drop is real, and no one part was confirmed to cause it.
    Escaped,
}

struct Hunt {
    task: TaskId,
    check: Checks,
    candidate: Kept,
    /// The parts that the candidate lacks: the check's own first, then the rest in the order of the file.
    suspects: Vec<usize>,
    /// The logarithm of each suspect's chance before any sample.
    priors: Vec<f64>,
    /// The check's results with none of the suspects, with the first, with the first two, and so on.
    counts: Vec<Count>,
    /// The check's likely rate with the needed part in base's place, and without it in head's.
    rates: PerArm<f64>,
}

impl Search<'_> {
    /// Looks for the shortest run of suspects that the check needs. The last of that run is needed. So
    /// of two parts that cover for each other, the first is found, and stays.
    pub(super) fn hunt(
        &mut self,
        task: TaskId,
        watch: Watch,
        belief: Belief,
    ) -> Result<Quarry, OutOfSamples> {
        let mut hunt = self.start_hunt(task, watch, belief);
        if self.prunes_by_its_quote(task, watch.check) {
            if watch.hunts == TRIES {
                return Ok(Quarry::Escaped);
            }
            // To keep the part needs no proof, and the candidate's next samples show whether it helped.
            let place = self.likeliest(&mut hunt)?;
            return Ok(Quarry::Suspected(hunt.suspects[place]));
        }
        for _ in 0..TRIES {
            let place = self.likeliest(&mut hunt)?;
            if let Some(proof) = self.confirm(&mut hunt, place)? {
                return Ok(Quarry::Found(hunt.suspects[place], proof));
            }
            if !self.still_drops(&mut hunt)? {
                return Ok(Quarry::NoDrop);
            }
        }
        Ok(Quarry::Escaped)
    }

    fn start_hunt(&self, task: TaskId, watch: Watch, belief: Belief) -> Hunt {
        let question = &self.question.tasks[task];
        let candidate = self.record.kept(self.candidate(task)).clone();
        let mut own: Kept = question.quoted_by(watch.check).collect();
        if own.is_empty() {
            own.extend(question.parts());
        }
        own.extend(&question.covers);
        let lacking = (0..self.question.parts).filter(|part| !candidate.contains(part));
        let (mut suspects, others): (Vec<usize>, Vec<usize>) =
            lacking.partition(|it| own.contains(it));

        let mut priors = vec![(CHANCE_OF_ITS_OWN / suspects.len() as f64).ln(); suspects.len()];
        priors
            .extend(others.iter().map(|_| ((1.0 - CHANCE_OF_ITS_OWN) / others.len() as f64).ln()));
        suspects.extend(others);
        let mut counts = vec![Count::default(); suspects.len() + 1];
        counts[0] = self.count(task, watch.check, self.with_the_candidate(task, watch));
        let rates = PerArm::from_fn(|role| belief.guess.0[role].clamp(0.12, 0.92));
        Hunt { task, check: watch.check, candidate, suspects, priors, counts, rates }
    }

    /// Takes a sample with each of these numbers of suspects, and gives the check's results.
    fn probe<const N: usize>(
        &mut self,
        hunt: &mut Hunt,
        lengths: [usize; N],
    ) -> Result<[Option<bool>; N], OutOfSamples> {
        let wanted: [(TaskId, ArmId); N] = lengths.map(|length| {
            let kept = hunt.candidate.iter().chain(&hunt.suspects[..length]);
            (hunt.task, self.record.arm(kept.copied().collect()))
        });
        let outcomes = self.record.take(&wanted)?;
        let results =
            std::array::from_fn(|at| self.record.went_well(hunt.task, hunt.check, outcomes[at]));
        for (length, result) in lengths.into_iter().zip(results) {
            if let Some(passed) = result {
                hunt.counts[length].record(passed);
            }
        }
        Ok(results)
    }

    /// Samples where the chances split in half, until one suspect stands out. Gives its place.
    fn likeliest(&mut self, hunt: &mut Hunt) -> Result<usize, OutOfSamples> {
        let mut steps = 0;
        loop {
            let chances = hunt.chances();
            let places = 0..chances.len();
            let best = places.max_by(|a, b| chances[*a].total_cmp(&chances[*b])).unwrap_or(0);
            if chances[best] >= LOCATED || steps == MOST_SAMPLES_A_STEP / 2 {
                return Ok(best);
            }
            self.probe(hunt, [halfway(&chances)])?;
            steps += 1;
        }
    }

    /// Tests one suspect on fresh pairs that differ in nothing else.
    fn confirm(&mut self, hunt: &mut Hunt, place: usize) -> Result<Option<Contrast>, OutOfSamples> {
        self.confirmations += 1;
        let mut wealth = self.plan.alpha * share_of_alpha(self.question.goal, self.confirmations);
        // The bets start from what the search saw, as if from six pairs, and then learn.
        let seen = PerArm::from_fn(|role| Count::new((hunt.rates[role] * 6.0).round() as u32, 6));
        let mut fresh = Table::default();
        for _ in 0..MOST_SAMPLES_A_STEP {
            let [Some(with), Some(without)] = self.probe(hunt, [place + 1, place])? else {
                continue;
            };
            let so_far = Table { base: seen.base + fresh.base, head: seen.head + fresh.head };
            let guess = Belief::new(so_far, SMALLEST_DROP).guess;
            wealth *=
                guess.pays_on_a_flip(Role::Base, with) * guess.pays_on_a_flip(Role::Head, without);
            fresh.base.record(with);
            fresh.head.record(without);
            if wealth >= 1.0 {
                let Hunt { task, check, .. } = *hunt;
                return Ok(Some(Contrast {
                    task,
                    checks: check,
                    with: fresh.base,
                    without: fresh.head,
                }));
            }
            if Belief::new(fresh, SMALLEST_DROP).odds < HOPELESS {
                break;
            }
        }
        Ok(None)
    }

    /// Whether fresh pairs still show the check doing worse with the candidate than with everything. A
    /// drop that they cannot rule out stands.
    fn still_drops(&mut self, hunt: &mut Hunt) -> Result<bool, OutOfSamples> {
        let mut fresh = Table::default();
        for _ in 0..MOST_SAMPLES_A_STEP / 2 {
            let lengths = [hunt.suspects.len(), 0];
            let [Some(with), Some(without)] = self.probe(hunt, lengths)? else { continue };
            fresh.base.record(with);
            fresh.head.record(without);
            let odds = Belief::new(fresh, SMALLEST_DROP).odds;
            if odds > NEEDS_SOMETHING {
                break;
            }
            if odds < NO_DROP_AFTER_ALL && fresh.head.scored >= 3 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Hunt {
    /// The chance that each suspect is the last one that the check needs.
    fn chances(&self) -> Vec<f64> {
        let mut logs = Vec::new();
        let mut sum = 0.0;
        for (count, prior) in self.counts.iter().zip(&self.priors) {
            sum += count.log_likelihood(self.rates.head) - count.log_likelihood(self.rates.base);
            logs.push(prior + sum);
        }
        let best = logs.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = logs.iter().map(|log| (log - best).exp()).sum();
        logs.iter().map(|log| (log - best).exp() / total).collect()
    }
}

/// The share of alpha for a search's k-th confirmation. The shares sum to 1 however many there are. A
/// regression usually has one cause, so the first test gets more there than it does in a prune.
fn share_of_alpha(goal: Goal, k: u32) -> f64 {
    let expected = match goal {
        Goal::Restore => 1,
        Goal::Prune => 5,
    };
    f64::from(expected) / f64::from((k + expected - 1) * (k + expected))
}

/// How many suspects, from the first, hold nearest to half of the chances.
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
