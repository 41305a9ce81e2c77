//! What edits to the packs mean for a stored run.
//!
//! A check that is unchanged keeps the results that it had. The run keeps its ruling, except where
//! a new or edited check scores its samples differently.

use super::ScoredRun;
use crate::model::outcome::{Checks, Outcome, State};
use crate::model::pack::{Anchor, Check, Task, checks_with_new_globs};
use crate::run::store::{Conclusion, Sample};
use crate::score::Scorer;
use crate::statistics::{self, Change, Evidence, Plan, Ruling, TaskId};

/// Where one of today's checks comes from, with its place in the task as it was.
#[derive(Debug, Clone, Copy)]
enum Origin {
    Unchanged(Checks),
    /// It has the name of one that was there.
    Edited(Checks),
    New,
}

/// How one task differs from what it was when the run took its samples.
#[derive(Debug, Clone)]
pub struct TaskEdit {
    /// One for each of today's checks.
    origins: Vec<Origin>,
    /// The old checks that are no longer there.
    removed: Checks,
    /// Those of today's that give some sample another result than it had. A new check had a pass.
    rescored: Checks,
    /// Whether a removed check had failed or been undecided, or the task is now judged another way.
    is_reshaped: bool,
    /// Whether another check now says that the job was done.
    has_a_new_occasion: bool,
    /// Those of today's that name files which the run did not look for when it began.
    pub with_new_globs: Checks,
}

impl TaskEdit {
    pub fn between(was: &Task, now: &Task, old_plan: &Plan, new_plan: &Plan, id: TaskId) -> Self {
        let origins: Vec<Origin> =
            now.checks.iter().map(|(name, check)| origin(was, now, name, check)).collect();
        let still_there: Checks = origins.iter().map(|origin| origin.was()).collect();
        let removed = was.every_check().without(still_there | Checks::LIMIT);
        let mut edit = Self {
            origins,
            removed,
            rescored: Checks::NONE,
            is_reshaped: false,
            has_a_new_occasion: false,
            with_new_globs: checks_with_new_globs(was, now),
        };
        let old = &old_plan.tasks[id];
        let new = &new_plan.tasks[id];
        // A threshold steers follow-up only where it is judged.
        let has_a_new_threshold = (old.threshold, old.threshold_of)
            != (new.threshold, new.threshold_of)
            && !new_plan.held_to_threshold(new).is_empty();
        edit.is_reshaped = has_a_new_threshold || edit.carry(old.head_only) != new.head_only;
        edit.has_a_new_occasion = edit.carry(old.occasion) != new.occasion;
        edit
    }

    /// Old checks as today's, less those that are gone.
    pub fn carry(&self, old: Checks) -> Checks {
        let kept = self.origins.iter().enumerate().filter(|(_, origin)| origin.was().overlaps(old));
        kept.map(|(position, _)| Checks::one(position)).collect::<Checks>() | (old & Checks::LIMIT)
    }

    /// Whether the check at this position keeps its stored results.
    pub fn is_unchanged(&self, position: usize) -> bool {
        matches!(self.origins[position], Origin::Unchanged(_))
    }

    /// A sample's outcome on today's checks, given the one that it had.
    pub fn outcome(&self, task: &Task, scorer: &Scorer, sample: &Sample) -> Outcome {
        let stored = sample.outcome();
        let mut outcome = scorer.outcome_before_checks();
        if !outcome.is_answered() {
            return outcome;
        }
        for (position, check) in task.checks.values().enumerate() {
            let state = match self.origins[position] {
                Origin::Unchanged(was) => match stored.state(was) {
                    State::Pass if sample.inapplicable.is_none() => {
                        pass_of_an_old_sample(check, scorer)
                    }
                    state => state,
                },
                Origin::Edited(_) | Origin::New => scorer.decide(check, None).state,
            };
            outcome.record(Checks::one(position), state);
        }
        outcome
    }

    /// Takes in one sample's outcome as it was and as it is.
    pub fn note(&mut self, stored: Outcome, now: Outcome) {
        if !now.is_answered() {
            return;
        }
        self.is_reshaped |= stored.passes(self.removed) != Some(true);
        for (position, origin) in self.origins.iter().enumerate() {
            let check = Checks::one(position);
            let applies_elsewhere = matches!(origin, Origin::Edited(was) if stored.evidence(*was) != now.evidence(check));
            if stored.passes(origin.was()) != now.passes(check) || applies_elsewhere {
                self.rescored |= check;
            }
        }
    }

    fn has_effect(&self) -> bool {
        self.is_reshaped || !self.rescored.is_empty()
    }

    /// Whether every check that the run judged still has the results that it had.
    fn keeps_every_result(&self) -> bool {
        !self.is_reshaped
            && self
                .rescored
                .each()
                .all(|check| matches!(self.origins[check.position()], Origin::New))
    }

    fn carry_change(&self, change: Change) -> Change {
        match change {
            Change::Confirmed(checks) => Change::Confirmed(self.carry(checks)),
            other => other,
        }
    }
}

impl Origin {
    fn was(self) -> Checks {
        match self {
            Self::Unchanged(was) | Self::Edited(was) => was,
            Self::New => Checks::NONE,
        }
    }
}

/// Formats 1 and 2 stored a pass for a check that did not apply. Such a pass stands only if the
/// transcript shows that the check did.
fn pass_of_an_old_sample(check: &Check, scorer: &Scorer) -> State {
    let has_a_condition = check.with_branches().iter().any(|part| part.when.is_some());
    if has_a_condition && scorer.decide(check, None).state != State::Pass {
        State::NotApplicable
    } else {
        State::Pass
    }
}

/// A check that was only renamed or moved is unchanged.
fn origin(was: &Task, now: &Task, name: &str, check: &Check) -> Origin {
    let namesake = was.checks.get_index_of(name);
    let mut candidates = namesake.into_iter().chain(0..was.checks.len());
    match candidates.find(|position| means_the_same(was, &was.checks[*position], now, check)) {
        Some(position) => Origin::Unchanged(Checks::one(position)),
        None => namesake.map_or(Origin::New, |position| Origin::Edited(Checks::one(position))),
    }
}

/// A check's meaning takes in those that it is ordered by.
fn means_the_same(was: &Task, old: &Check, now: &Task, new: &Check) -> bool {
    old == new
        && new.with_inner().into_iter().flat_map(Check::anchors).all(|anchor| match anchor {
            Anchor::Check(name) => means_the_same(was, &was.checks[name], now, &now.checks[name]),
            _ => true,
        })
}

impl ScoredRun {
    /// Whether today's checks give any sample another outcome than it had.
    pub fn is_rescored(&self) -> bool {
        self.edits.values().any(TaskEdit::has_effect)
    }

    /// Whether the run did not pass when it ended, and passes now that its checks have been edited.
    pub fn passes_only_after_edits(&self) -> bool {
        let Some(Conclusion::Ruling(stored)) = &self.run.manifest.conclusion else { return false };
        !stored.verdict.passes() && self.ruling().verdict.passes()
    }

    /// Whether every check is as it was when the run took its samples.
    pub(super) fn has_its_own_checks(&self) -> bool {
        let is_unchanged = |edit: &TaskEdit| {
            edit.removed.is_empty()
                && !edit.has_a_new_occasion
                && (0..edit.origins.len()).all(|it| edit.is_unchanged(it))
        };
        !self.is_rescored() && self.edits.values().all(is_unchanged)
    }

    pub fn ruling(&self) -> Ruling {
        let status = &self.run.manifest.status;
        match &self.run.manifest.conclusion {
            Some(Conclusion::Ruling(stored)) if self.is_rescored() => {
                let kept = self.evidence_that_stands(self.in_todays_terms(stored));
                statistics::rule_after_edit(&self.plan, &self.trials, status, kept)
            }
            Some(Conclusion::Ruling(stored)) => self.in_todays_terms(stored),
            _ if self.plan.is_of_another_policy() => {
                statistics::rule_from_counts(&self.plan, &self.trials, status)
            }
            _ if self.is_rescored() => statistics::rule_after_edit(
                &self.plan,
                &self.trials,
                status,
                Evidence::pending(&self.plan),
            ),
            _ => statistics::rule(&self.plan, &self.trials, status),
        }
    }

    /// The same ruling, with its checks where they stand today.
    fn in_todays_terms(&self, stored: &Ruling) -> Ruling {
        let mut ruling = stored.clone();
        for (id, edit) in self.edits.with_ids() {
            ruling.tasks[id].regressed = edit.carry(stored.tasks[id].regressed);
            ruling.tasks[id].below = edit.carry(stored.tasks[id].below);
            ruling
                .evidence
                .cleared_checks
                .entry(id)
                .and_modify(|checks| *checks = edit.carry(*checks));
            ruling.evidence.drops.tasks[id] = edit.carry_change(stored.evidence.drops.tasks[id]);
            ruling.evidence.gains.tasks[id] = edit.carry_change(stored.evidence.gains.tasks[id]);
        }
        ruling
    }

    /// A drop that was confirmed or suspected stands for as long as the results behind it do. The rest
    /// of what an edit bears on is pending again.
    fn evidence_that_stands(&self, stored: Ruling) -> Evidence {
        let mut evidence = stored.evidence;
        for (id, edit) in self.edits.with_ids().filter(|(_, edit)| edit.has_effect()) {
            let drop = &mut evidence.drops.tasks[id];
            let still_regressed =
                stored.tasks[id].regressed.without(edit.rescored) & self.plan.tasks[id].compared;
            if !still_regressed.is_empty() {
                *drop = Change::Confirmed(still_regressed);
            } else if *drop == Change::Cleared || !edit.keeps_every_result() {
                *drop = Change::Pending;
            }
            evidence.gains.tasks[id] = Change::Pending;
        }
        if evidence.drops.pack == Change::Cleared
            || !self.edits.values().all(TaskEdit::keeps_every_result)
        {
            evidence.drops.pack = Change::Pending;
        }
        evidence.gains.pack = Change::Pending;
        evidence
    }
}
