//! The status of each rule that a run lists.

use super::ScoredRun;
use crate::model::instructions::rules::Fate;
use crate::model::outcome::Checks;
use crate::model::pack::{Packs, SkipReason, Task};
use crate::run::store::{Conclusion, Manifest};
use crate::score::Footprint;
use crate::score::coverage::{self, CheckName, Covered};
use crate::statistics::{
    PerTask, Plan, RuleRuling, RuleStatus, RuleTest, Ruling, TaskId, Trials, WhyUntested,
    status_of_rule,
};
use anyhow::Result;
use std::collections::HashMap;

/// All that is known of a run's samples, whether the run has just ended or was read from disk.
pub struct Sampled<'a> {
    pub manifest: &'a Manifest,
    pub tasks: &'a PerTask<Task>,
    pub plan: &'a Plan,
    pub trials: &'a Trials,
    pub footprints: &'a PerTask<Footprint>,
    /// The checks whose globs were written after the run, so that nothing shows whether they match a file.
    pub with_new_globs: PerTask<Checks>,
}

impl Sampled<'_> {
    /// One ruling for each of these rules.
    pub fn judge(&self, rules: &[Covered], ruling: &Ruling) -> Vec<RuleRuling> {
        let ids = self.tasks.ids_by_name();
        rules.iter().map(|covered| self.judge_one(covered, ruling, &ids)).collect()
    }

    fn judge_one(
        &self,
        covered: &Covered,
        ruling: &Ruling,
        ids: &HashMap<String, TaskId>,
    ) -> RuleRuling {
        let ran = covered.checks.iter().filter_map(|name| Some((*ids.get(&name.task)?, name)));
        let tests: Vec<RuleTest> = ran.map(|(task, name)| self.test(covered, task, name)).collect();
        let mut judged = status_of_rule(self.plan, self.trials, ruling, &tests);
        // A check of a task that the run left out is not cleared.
        let is_partly_left_out = tests.len() < covered.checks.len();
        let may_rest_on_a_dead_glob = tests.iter().any(|test| {
            let needs_action = self.plan.tasks[test.task].needs_action.head;
            self.with_new_globs[test.task].without(needs_action).overlaps(test.check)
        });
        if is_partly_left_out && tests.is_empty()
            || judged.status == RuleStatus::Held && (is_partly_left_out || may_rest_on_a_dead_glob)
        {
            judged = RuleRuling::untested(WhyUntested::LeftOpen);
        }
        if judged.status == RuleStatus::Untested
            && covered.skip.is_some_and(SkipReason::needs_no_test)
        {
            judged = RuleRuling::of(RuleStatus::Skipped);
        }
        judged
    }

    fn test(&self, covered: &Covered, id: TaskId, name: &CheckName) -> RuleTest {
        let task = &self.tasks[id];
        let check = task.check_named(&name.check);
        let (base, head) = (self.manifest.base(), self.manifest.head());
        RuleTest {
            task: id,
            check,
            is_loaded: self.footprints[id].has_met(&covered.rule, task, base, head),
            has_a_subject: self.manifest.has_a_subject(self.plan, id, task, &name.check),
        }
    }
}

impl ScoredRun {
    /// Ties the run's rules to today's checks and skips, if the packs have changed since it began.
    pub fn tie_rules_to(&mut self, today: &Packs) -> Result<()> {
        let manifest = &self.run.manifest;
        if today.tasks.is_empty() || today.digest() == manifest.packs_digest {
            return Ok(());
        }
        let left_out = today.tasks.iter().filter(|task| manifest.left_out.contains(&task.name()));
        let tasks = self.tasks.values().chain(left_out).cloned().collect();
        let packs = Packs { tasks, skips: today.skips.clone() };
        let rules = manifest.rules.iter().map(|covered| covered.rule.clone());
        let changed = rules.filter(|rule| rule.fate != Fate::Kept).collect();
        self.rules = coverage::cover(changed, &packs, || Ok(manifest.versions()))?;
        Ok(())
    }

    /// One ruling for each of the run's rules. They are the stored ones, unless an edit bears on them.
    pub fn rule_rulings(&self, ruling: &Ruling) -> Vec<RuleRuling> {
        let manifest = &self.run.manifest;
        if let Some(Conclusion::Ruling(stored)) = &manifest.conclusion
            && stored.rules.len() == self.rules.len()
            && self.rules == manifest.rules
            && self.has_its_own_checks()
        {
            return stored.rules.clone();
        }
        let sampled = Sampled {
            manifest,
            tasks: &self.tasks,
            plan: &self.plan,
            trials: &self.trials,
            footprints: &self.footprints,
            with_new_globs: self.edits.map(|edit| edit.with_new_globs),
        };
        sampled.judge(&self.rules, ruling)
    }
}
