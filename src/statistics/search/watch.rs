//! Follows one check through a search: does it do as well with the candidate as with every part?

use super::hunt::Quarry;
use super::{
    Goal, MOST_SAMPLES_A_STEP, NEEDS_NOTHING, NEEDS_SOMETHING, SMALLEST_DROP, Search, Wishes,
};
use crate::model::outcome::{Checks, Outcome};
use crate::statistics::belief::Belief;
use crate::statistics::counts::{Count, Table};
use crate::statistics::rule_status::is_exercised;
use crate::statistics::{Role, TaskId};
use std::ops::Range;

/// Above these odds of a drop, a check's own rule is put back, which needs no proof.
const SUSPICION_OF_ITS_RULE: f64 = 3.0;
/// Above these odds, a check's samples of earlier candidates are set aside, and it starts afresh.
const SUSPICION: f64 = 2.0;
/// A check that has neither cleared nor dropped in this many samples gets its own rule back too.
const PATIENCE_WITHOUT_ITS_RULE: usize = 6;
/// No drop is claimed or ruled out on fewer samples of an arm.
const FEWEST_SAMPLES: usize = 2;
/// A check that dropped, and that no quote explains, needs this many samples to show that it is well again.
const FEWEST_TO_RECOVER: usize = 5;
/// While a cleared check passes at such a rate, a task that covers a section takes up to this many samples.
const NARROWLY_CLEARED: Range<f64> = 0.5..0.88;
const PATIENCE_WITH_A_COVER: usize = 14;

#[derive(Debug, Clone, Copy)]
pub(super) struct Watch {
    pub check: Checks,
    pub standing: Standing,
    /// The first of the task's candidates whose samples count. The check did badly with earlier ones.
    pub stage: usize,
    /// The part that a hunt last found for this check.
    pub leans_on: Option<usize>,
    /// How many hunts there have been for this check.
    pub hunts: usize,
    /// The stage before `stage` at which the check was last seen to have dropped.
    pub dropped_at: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Standing {
    WantsTheCandidate(usize),
    WantsEverything(usize),
    /// The check has not failed with the candidate.
    Spotless,
    /// It has failed at times, and a large drop has been ruled out.
    Cleared,
    /// Its own rule is out, and is to be put back.
    MissesItsRule,
    /// It does worse than with everything, and no quote says why.
    Dropped(Belief),
    /// The search has stopped asking, though a drop is neither ruled out nor likely.
    Noisy,
    /// It seemed to have dropped, and fresh samples showed that it had not.
    FalseAlarm,
    /// It has dropped, and a hunt did not find out why.
    Unresolved,
}

impl Watch {
    pub fn new(check: Checks) -> Self {
        Self {
            check,
            standing: Standing::Spotless,
            stage: 0,
            leans_on: None,
            hunts: 0,
            dropped_at: None,
        }
    }

    pub fn after_a_hunt(&mut self, quarry: Quarry, stage: usize) {
        match quarry {
            Quarry::Found(part, _) | Quarry::Suspected(part) => {
                let hunts = self.hunts + 1;
                *self = Self { stage, leans_on: Some(part), hunts, ..Self::new(self.check) };
            }
            Quarry::NoDrop => self.standing = Standing::FalseAlarm,
            Quarry::Escaped => self.standing = Standing::Unresolved,
        }
    }
}

impl Standing {
    pub fn add_wish(self, wishes: &mut Wishes) {
        match self {
            Self::WantsTheCandidate(count) => wishes.candidate = wishes.candidate.max(count),
            Self::WantsEverything(count) => wishes.whole = wishes.whole.max(count),
            _ => {}
        }
    }
}

/// One check's results so far. Base is the arm with every part, and head is the candidate.
struct Tally {
    table: Table,
    /// The samples behind each side of the table, with those in which the check did not apply.
    with_everything: usize,
    with_the_candidate: usize,
}

impl Search<'_> {
    /// The outcomes that say how a check does with the candidate. What passes with fewer parts is taken
    /// to pass with more, so the samples of earlier candidates count too.
    pub(super) fn with_the_candidate(
        &self,
        task: TaskId,
        watch: Watch,
    ) -> impl Iterator<Item = Outcome> + Clone {
        let arms = &self.candidates[task][watch.stage..];
        let samples = self.record.samples[task].iter();
        samples.filter(move |sample| arms.contains(&sample.arm)).map(|sample| sample.outcome)
    }

    pub(super) fn with_everything(&self, task: TaskId) -> impl Iterator<Item = Outcome> + Clone {
        let samples = self.record.samples[task].iter();
        samples.filter(|sample| sample.arm == self.whole).map(|sample| sample.outcome)
    }

    pub(super) fn count(
        &self,
        task: TaskId,
        check: Checks,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Count {
        outcomes.filter_map(|outcome| self.record.went_well(task, check, outcome)).collect()
    }

    fn tally(&self, task: TaskId, watch: Watch) -> Tally {
        let (base, head) = (self.with_everything(task), self.with_the_candidate(task, watch));
        Tally {
            with_everything: base.clone().count(),
            with_the_candidate: head.clone().count(),
            table: Table {
                base: self.count(task, watch.check, base),
                head: self.count(task, watch.check, head),
            },
        }
    }

    /// The watch as the samples so far leave it.
    pub(super) fn updated(&self, task: TaskId, watch: Watch) -> Watch {
        if matches!(watch.standing, Standing::FalseAlarm | Standing::Unresolved) {
            return watch;
        }
        let tally = self.tally(task, watch);
        let is_quoted = self.prunes_by_its_quote(task, watch.check);
        let seems_to_recover = watch.dropped_at.is_some() && tally.table.head.passed > 0;
        let fewest =
            if seems_to_recover && !is_quoted { FEWEST_TO_RECOVER } else { FEWEST_SAMPLES };
        if watch.stage > 0 && tally.with_the_candidate < fewest {
            let wanted = fewest - tally.with_the_candidate;
            return Watch { standing: Standing::WantsTheCandidate(wanted), ..watch };
        }
        if self.never_applies_with_the_candidate(task, watch)
            && tally.with_everything < FEWEST_SAMPLES
        {
            let wanted = FEWEST_SAMPLES - tally.with_everything;
            return Watch { standing: Standing::WantsEverything(wanted), ..watch };
        }
        if tally.table.head.failed() == 0 {
            return Watch { standing: Standing::Spotless, ..watch };
        }
        let belief = Belief::new(tally.table, SMALLEST_DROP);
        // The more checks a task has, the likelier one of them is to look bad by chance.
        let alarm = NEEDS_SOMETHING * ((self.watches[task].len() - 1).max(1) as f64).sqrt();
        let stays_cleared = matches!(watch.standing, Standing::Cleared) && belief.odds < alarm;
        let is_ruled_out =
            belief.odds < NEEDS_NOTHING && tally.table.head.scored as usize >= FEWEST_SAMPLES;

        let standing = if stays_cleared || is_ruled_out {
            Standing::Cleared
        } else if self.lacks_its_rule(task, watch.check) {
            weigh_without_its_rule(&tally, belief)
        } else if belief.odds > SUSPICION && watch.stage < self.stage(task) {
            // The parts that were put back since may be all that it lacked.
            let dropped_at = Some(self.last_sampled_stage(task));
            return self.updated(task, Watch { stage: self.stage(task), dropped_at, ..watch });
        } else if self.candidate(task) == self.whole {
            Standing::Cleared
        } else {
            let patience =
                if is_quoted { patience_with_its_rule(&tally) } else { MOST_SAMPLES_A_STEP };
            weigh(&tally, belief, alarm, patience)
        };
        Watch { standing, ..watch }
    }

    fn never_applies_with_the_candidate(&self, task: TaskId, watch: Watch) -> bool {
        let mut outcomes = self.with_the_candidate(task, watch).peekable();
        outcomes.peek().is_some() && outcomes.all(|it| it.inapplicable.overlaps(watch.check))
    }

    /// Whether a check's `when` was met in every sample with all the parts, and in none with the candidate.
    pub(super) fn has_lost_its_occasion(&self, task: TaskId, watch: Watch) -> bool {
        if !self.never_applies_with_the_candidate(task, watch) {
            return false;
        }
        let tally = self.tally(task, watch);
        tally.table.base.scored as usize >= tally.with_everything.max(FEWEST_SAMPLES)
    }

    /// Whether a prune's candidate lacks a part that this check quotes.
    fn lacks_its_rule(&self, task: TaskId, check: Checks) -> bool {
        let mut quoted = self.question.tasks[task].quoted_by(check);
        self.question.goal == Goal::Prune && quoted.any(|it| !self.is_in_the_candidate(task, it))
    }

    /// The latest of a task's earlier candidates that was sampled.
    fn last_sampled_stage(&self, task: TaskId) -> usize {
        let earlier = &self.candidates[task][..self.stage(task)];
        let was_sampled = |arm| self.record.samples[task].iter().any(|sample| sample.arm == arm);
        earlier.iter().copied().rposition(was_sampled).unwrap_or(0)
    }

    /// Whether a check that seems well has too few samples to speak for a section that its task covers.
    pub(super) fn is_in_doubt(&self, task: TaskId, watch: Watch) -> bool {
        let tally = self.tally(task, watch);
        let head = tally.table.head;
        let needs_more = match watch.standing {
            Standing::Spotless => head.scored > 0 && !is_exercised(head),
            Standing::Cleared => head.rate().is_some_and(|rate| NARROWLY_CLEARED.contains(&rate)),
            _ => false,
        };
        needs_more && tally.with_the_candidate < PATIENCE_WITH_A_COVER
    }

    /// Whether this is a prune, and the check quotes a rule.
    pub(super) fn prunes_by_its_quote(&self, task: TaskId, check: Checks) -> bool {
        let quotes_a_rule = self.question.tasks[task].quoted_by(check).next().is_some();
        quotes_a_rule && self.question.goal == Goal::Prune
    }
}

/// How many samples a check gets to show a drop, once its own rule is back. If it mostly passes now, that
/// rule has probably explained it. If not, it may lean on a rule that is still out.
fn patience_with_its_rule(tally: &Tally) -> usize {
    if tally.table.head.rate() >= Some(0.6) { 4 } else { 14 }
}

fn weigh_without_its_rule(tally: &Tally, belief: Belief) -> Standing {
    let is_suspect =
        belief.odds > SUSPICION_OF_ITS_RULE && tally.table.head.scored as usize >= FEWEST_SAMPLES;
    if is_suspect || tally.with_the_candidate >= PATIENCE_WITHOUT_ITS_RULE {
        Standing::MissesItsRule
    } else {
        Standing::WantsTheCandidate(1)
    }
}

/// The standing of a check that has failed with today's candidate, and has not been cleared.
fn weigh(tally: &Tally, belief: Belief, alarm: f64, patience: usize) -> Standing {
    let taken = tally.with_everything + tally.with_the_candidate;
    let seems_to_drop = belief.odds > NEEDS_SOMETHING;
    let has_seen_everything = tally.table.base.scored as usize >= FEWEST_SAMPLES;
    let is_out_of_samples = taken >= MOST_SAMPLES_A_STEP;
    if has_seen_everything && belief.odds > alarm || seems_to_drop && is_out_of_samples {
        Standing::Dropped(belief)
    } else if !seems_to_drop && taken >= patience {
        Standing::Noisy
    } else if seems_to_drop && !has_seen_everything {
        Standing::WantsEverything(FEWEST_SAMPLES.saturating_sub(tally.with_everything).max(1))
    } else if belief.telling == Role::Base {
        Standing::WantsEverything(1)
    } else {
        Standing::WantsTheCandidate(1)
    }
}
