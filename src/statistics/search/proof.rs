//! The test that a quoted rule must pass to be called needed, and the samples that its verdict wants.

use super::verdicts::FEWEST_TO_BE_IGNORED;
use super::{Contrast, Search, Wishes};
use crate::model::outcome::Checks;
use crate::statistics::counts::Count;
use crate::statistics::rule_status::{MOST_TO_EXERCISE, is_exercised};
use crate::statistics::{PerTask, TaskId};

/// The ways in which a check may depend on its rule: the weight of each, and the check's pass rate with
/// the rule and without it. The weights add up to 1.
const DEPENDENCES: [(f64, f64, f64); 3] = [(0.7, 0.95, 0.1), (0.15, 0.7, 0.05), (0.15, 0.95, 0.45)];
/// The tasks share this many samples, though each gets from 9 to 18. A rule that is not proved within its
/// task's share stays unclear, and is kept all the same.
const MOST_TO_PROVE_IN_ALL: usize = 72;
/// More samples are spent on a proof only where the rule seems to add this much to a pass rate.
const PROMISING_GAP: f64 = 0.6;

/// How much likelier the counts are if the check depends on the rule than at the single rate that fits
/// them best. No true rate fits better than that one, so by Ville's inequality a rule that does not help
/// ever gets to 20 in at most one run in 20, however the samples were shared out and whenever they stop.
pub(super) fn evidence_of_need(with: Count, without: Count) -> f64 {
    let pooled = with + without;
    match (with.rate(), without.rate(), pooled.rate()) {
        (Some(high), Some(low), Some(common)) if high > low => {
            let at_best = pooled.log_likelihood(common);
            let ratios = DEPENDENCES.map(|(weight, high, low)| {
                weight * (with.log_likelihood(high) + without.log_likelihood(low) - at_best).exp()
            });
            ratios.iter().sum()
        }
        _ => 0.0,
    }
}

impl Search<'_> {
    /// The counts of each check that quotes a part.
    pub(super) fn contrasts(&self, part: usize) -> Vec<Contrast> {
        self.quoting[part].iter().map(|&(task, check)| self.contrast(task, check, part)).collect()
    }

    /// A check's counts in all of its task's samples that had a part, and in those that lacked it.
    pub(super) fn contrast(&self, task: TaskId, check: Checks, part: usize) -> Contrast {
        let [with, without] = [true, false].map(|had_it| {
            self.record.count_shown(task, check, self.record.outcomes(task, part, had_it))
        });
        Contrast { task, checks: check, with, without }
    }

    /// The other part that a hunt found a check to lean on. Such a check cannot prove its own rule.
    pub(super) fn other_support(&self, contrast: &Contrast) -> Option<usize> {
        let mut watches = self.watches[contrast.task].iter();
        watches.find(|watch| watch.check == contrast.checks)?.leans_on
    }

    /// Whether these checks of one rule prove it needed. Their mean keeps the error rate of one test.
    pub(super) fn prove_a_need(&self, contrasts: &[Contrast]) -> bool {
        let own = contrasts.iter().filter(|it| self.other_support(it).is_none());
        let evidence: f64 = own.map(|it| evidence_of_need(it.with, it.without)).sum();
        !contrasts.is_empty() && evidence * self.plan.alpha >= contrasts.len() as f64
    }

    /// Asks for the few more samples that would show a quoted part to be needed, ignored or a habit.
    pub(super) fn add_wishes_for_a_verdict(&self, part: usize, wishes: &mut PerTask<Wishes>) {
        let contrasts = self.contrasts(part);
        if self.prove_a_need(&contrasts) {
            return;
        }
        let is_exercised_without = contrasts.iter().any(|it| is_exercised(it.without));
        for contrast in &contrasts {
            let Contrast { task, with, without, .. } = *contrast;
            let wishes = &mut wishes[task];
            let is_back = self.is_in_the_candidate(task, part);
            if is_back && self.is_near_a_proof(contrast) {
                let with_one_more = evidence_of_need(with + Count::new(1, 1), without);
                let without_one_more = evidence_of_need(with, without + Count::new(0, 1));
                if with_one_more >= without_one_more {
                    wishes.candidate = wishes.candidate.max(1);
                } else {
                    wishes.first_arm = 1;
                }
            } else if is_back
                && with.passed == 0
                && (1..FEWEST_TO_BE_IGNORED).contains(&with.scored)
            {
                wishes.candidate = wishes.candidate.max(1);
            } else if !is_exercised_without && self.is_near_a_cut(part, contrast) {
                if is_back {
                    wishes.first_arm = 1;
                } else {
                    wishes.candidate = wishes.candidate.max(1);
                }
            }
        }
    }

    fn is_near_a_proof(&self, contrast: &Contrast) -> bool {
        let most = (MOST_TO_PROVE_IN_ALL / self.plan.tasks.count()).clamp(9, 18);
        contrast.gain() >= Some(PROMISING_GAP)
            && self.other_support(contrast).is_none()
            && self.record.samples[contrast.task].len() < most
    }

    fn is_near_a_cut(&self, part: usize, contrast: &Contrast) -> bool {
        let Contrast { task, without, .. } = *contrast;
        let most = self.plan.tasks[task].rounds.max(3) + MOST_TO_EXERCISE;
        without.passed > without.failed()
            && !self.missed.contains(&part)
            && !self.suspected.contains_key(&part)
            && self.record.outcomes(task, part, false).count() < most as usize
    }
}
