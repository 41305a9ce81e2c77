//! Rules as results list them, each with its checks and its status. Serialized, they are their JSON.

use super::Covered;
use crate::model::instructions::rules::{Fate, Rule};
use crate::model::pack::SkipReason;
use crate::statistics::{RuleRuling, RuleStatus, WhyUntested};
use indexmap::IndexSet;
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct RuleLists {
    /// The rules that head no longer has in the place and the words that base had.
    pub removed: RuleList,
    pub added: RuleList,
    /// The other rules that some check tests.
    pub kept: RuleList,
}

#[derive(Debug, Default, Serialize)]
pub struct RuleList {
    /// Only the removed rules are counted by their fates.
    #[serde(flatten)]
    pub fates: Option<Fates>,
    /// Only a run can say how many held and broke.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broke: Option<usize>,
    pub skipped: usize,
    /// Outside a run, these are the rules that no check tests and no pack excuses.
    pub untested: usize,
    pub rules: Vec<ListedRule>,
}

#[derive(Debug, Serialize)]
pub struct Fates {
    pub moved: usize,
    pub reworded: usize,
    pub weakened: usize,
    pub deleted: usize,
}

#[derive(Debug, Serialize)]
pub struct ListedRule {
    #[serde(flatten)]
    pub rule: Rule,
    /// The checks that test it, each as `pack/task/check`, and their tasks.
    pub checks: Vec<String>,
    pub tasks: Vec<String>,
    /// The reason that a pack gives for not testing it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<SkipReason>,
    /// Outside a run, only a skipped rule has a status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<RuleStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_untested: Option<WhyUntested>,
}

impl ListedRule {
    fn new(
        covered: &Covered,
        status: Option<RuleStatus>,
        why_untested: Option<WhyUntested>,
    ) -> Self {
        let tasks: IndexSet<String> = covered.checks.iter().map(|it| it.task.clone()).collect();
        Self {
            rule: covered.rule.clone(),
            checks: covered.checks.iter().map(|it| format!("{}/{}", it.task, it.check)).collect(),
            tasks: tasks.into_iter().collect(),
            skip: covered.skip,
            status,
            why_untested,
        }
    }

    /// The rule as the packs alone leave it.
    pub fn before_any_run(covered: &Covered) -> Self {
        if !covered.checks.is_empty() {
            Self::new(covered, None, None)
        } else if covered.skip.is_some_and(SkipReason::needs_no_test) {
            Self::new(covered, Some(RuleStatus::Skipped), None)
        } else {
            Self::new(covered, None, Some(WhyUntested::NoCheck))
        }
    }

    pub fn is_untested(&self) -> bool {
        self.why_untested.is_some()
    }

    /// Whether no check tests it, and no pack says why.
    pub fn lacks_a_check(&self) -> bool {
        self.checks.is_empty() && self.skip.is_none()
    }
}

impl RuleLists {
    /// `rulings` has one entry for each rule. It is `None` outside a run.
    pub fn new(rules: &[Covered], rulings: Option<&[RuleRuling]>) -> Self {
        let mut lists = Self::default();
        for (position, covered) in rules.iter().enumerate() {
            let listed = match rulings.map(|all| all[position]) {
                Some(ruling) => ListedRule::new(covered, Some(ruling.status), ruling.why_untested),
                None => ListedRule::before_any_run(covered),
            };
            match covered.rule.fate {
                Fate::Added => lists.added.rules.push(listed),
                Fate::Kept => lists.kept.rules.push(listed),
                _ => lists.removed.rules.push(listed),
            }
        }
        for list in [&mut lists.removed, &mut lists.added, &mut lists.kept] {
            list.count_statuses(rulings.is_some());
        }
        let [moved, reworded, weakened, deleted] =
            [Fate::Moved, Fate::Reworded, Fate::Weakened, Fate::Deleted]
                .map(|fate| rules.iter().filter(|it| it.rule.fate == fate).count());
        lists.removed.fates = Some(Fates { moved, reworded, weakened, deleted });
        lists
    }

    /// The rules that the change removed or added.
    pub fn changed(&self) -> impl Iterator<Item = &ListedRule> + Clone {
        self.removed.rules.iter().chain(&self.added.rules)
    }

    pub fn all(&self) -> impl Iterator<Item = &ListedRule> {
        self.changed().chain(&self.kept.rules)
    }

    /// Whether writing more tasks would test more of the changed rules.
    pub fn lacks_checks(&self) -> bool {
        self.changed().any(ListedRule::lacks_a_check)
    }
}

impl RuleList {
    fn count_statuses(&mut self, is_of_a_run: bool) {
        let [held, broke, skipped] = [RuleStatus::Held, RuleStatus::Broke, RuleStatus::Skipped]
            .map(|status| self.rules.iter().filter(|it| it.status == Some(status)).count());
        self.held = is_of_a_run.then_some(held);
        self.broke = is_of_a_run.then_some(broke);
        self.skipped = skipped;
        self.untested = self.rules.iter().filter(|it| it.is_untested()).count();
    }
}
