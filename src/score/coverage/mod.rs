//! Which checks test each rule. A pack that tests none of the changed rules says nothing of the change.
//!
//! A check tests the rule that its `rule:` quotes. A `read` or `skill` check that wants a document also
//! tests the row or sentence that routes there. Nothing else ties a check to a rule.

mod affected;
mod listing;

pub use affected::affected_tasks;
pub use listing::{ListedRule, RuleList, RuleLists};

use crate::model::instructions::Arm;
use crate::model::instructions::rules::{
    self, Fate, Found, Rule, Rulebook, identity, names_section,
};
use crate::model::pack::{Check, Packs, SkipReason, SkipTarget, Task, Test};
use crate::statistics::RuleChanges;
use crate::support::text;
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A rule, with what the packs say of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Covered {
    #[serde(flatten)]
    pub rule: Rule,
    pub checks: Vec<CheckName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip: Option<SkipReason>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckName {
    /// The check's task, as `pack/id`.
    pub task: String,
    pub check: String,
}

/// The rules of each version that a pack may speak of.
pub struct Versions {
    pub base: Option<Rulebook>,
    pub head: Rulebook,
}

impl Versions {
    pub fn of_arms(base: Option<&Arm>, head: &Arm) -> Self {
        let (base, head) = rayon::join(|| base.map(Arm::rulebook), || head.rulebook());
        Self { base, head }
    }
}

/// Whether the packs say anything of any rule.
fn names_rules(packs: &Packs) -> bool {
    !packs.skips.is_empty() || packs.tasks.iter().any(Task::may_test_rules)
}

/// Ties the packs to these rules. Any other rule that a check tests is added at the end. `versions` is
/// called only if the packs name some rule.
pub fn cover(
    rules: Vec<Rule>,
    packs: &Packs,
    versions: impl FnOnce() -> Result<Versions>,
) -> Result<Vec<Covered>> {
    let covered = rules.into_iter().map(|rule| Covered { rule, checks: Vec::new(), skip: None });
    if !names_rules(packs) {
        return Ok(covered.collect());
    }
    let versions = versions()?;
    let mut coverage = Coverage::new(covered, &versions);
    let given = coverage.rules.len();
    for task in &packs.tasks {
        for (name, check) in &task.checks {
            for position in coverage.tested_by(check) {
                let name = CheckName { task: task.name(), check: name.clone() };
                coverage.rules[position].checks.push(name);
            }
        }
    }
    for skip in &packs.skips {
        for position in coverage.skipped_by(&skip.target) {
            coverage.rules[position].skip.get_or_insert(skip.why);
        }
    }
    let mut rules: Vec<Covered> = coverage.rules.into_values().collect();
    let others = rules.split_off(given);
    rules.extend(others.into_iter().filter(|it| !it.checks.is_empty()));
    Ok(rules)
}

/// For each of these tasks, its checks by what the change did to their rules.
pub fn changes_by_task(rules: &[Covered], tasks: &[Task]) -> Vec<RuleChanges> {
    let positions: HashMap<String, usize> = tasks.iter().map(Task::name).zip(0..).collect();
    let mut changes = vec![RuleChanges::default(); tasks.len()];
    for covered in rules {
        for name in &covered.checks {
            let Some(&position) = positions.get(&name.task) else { continue };
            let check = tasks[position].check_named(&name.check);
            let own = &mut changes[position];
            match covered.rule.fate {
                Fate::Deleted | Fate::Weakened | Fate::Moved => own.lost |= check,
                Fate::Reworded => {
                    own.lost |= check;
                    own.gained |= check;
                }
                Fate::Added => own.gained |= check,
                Fate::Kept => own.kept |= check,
            }
            own.kept = own.kept.without(own.changed());
        }
    }
    changes
}

struct Coverage<'a> {
    versions: &'a Versions,
    /// The rules so far, by their keys.
    rules: IndexMap<String, Covered>,
    /// The positions of the reworded rules, by the key of the words that head has for each.
    by_heir: HashMap<String, Vec<usize>>,
    /// The rules that each quote has been found to mean.
    quoted: HashMap<String, Vec<usize>>,
}

impl<'a> Coverage<'a> {
    fn new(covered: impl Iterator<Item = Covered>, versions: &'a Versions) -> Self {
        let mut rules = IndexMap::new();
        for rule in covered {
            rules.entry(rule.rule.key()).or_insert(rule);
        }
        let mut by_heir: HashMap<String, Vec<usize>> = HashMap::new();
        for (position, Covered { rule, .. }) in rules.values().enumerate() {
            if let (Fate::Reworded | Fate::Moved, Some(heir)) = (rule.fate, &rule.nearest) {
                by_heir.entry(identity(&heir.text)).or_default().push(position);
            }
        }
        Self { versions, rules, by_heir, quoted: HashMap::new() }
    }

    fn books(&self) -> impl Iterator<Item = &'a Rulebook> + use<'a> {
        self.versions.base.iter().chain([&self.versions.head])
    }

    /// The positions of the rules that a check tests.
    fn tested_by(&mut self, check: &Check) -> IndexSet<usize> {
        let mut tested = self.quoted_in(check);
        let wanted = check.wanted_documents();
        let is_a_choice = matches!(check.test, Test::Any(_));
        for book in self.books() {
            for document in &wanted {
                let Found::One(rule) = book.routing_to(*document) else { continue };
                // A check that any of several documents satisfies tests only a rule that offers them all.
                if !is_a_choice || wanted.iter().all(|other| book.routes_to(rule, *other)) {
                    let position = self.position_of(rule, |old| tested.contains(&old));
                    tested.insert(position);
                }
            }
        }
        tested
    }

    /// The rules that a check quotes. An `any` may pass by any branch, so a quote on a branch counts
    /// only if every branch has one for that rule.
    fn quoted_in(&mut self, check: &Check) -> IndexSet<usize> {
        let quotes = check.quotes.0.iter();
        let mut quoted: IndexSet<usize> = quotes.flat_map(|quote| self.quoted_by(quote)).collect();
        if let Test::Any(branches) = &check.test {
            let by_branch = branches.iter().map(|branch| self.quoted_in(branch));
            quoted.extend(by_branch.reduce(|all, next| &all & &next).unwrap_or_default());
        }
        quoted
    }

    /// A quote that fits several rules of either version tests none.
    fn quoted_by(&mut self, quote: &str) -> Vec<usize> {
        if let Some(known) = self.quoted.get(quote) {
            return known.clone();
        }
        let found: Vec<Found> = self.books().map(|book| book.quoted(quote)).collect();
        let mut positions = Vec::new();
        if !found.iter().any(|it| matches!(it, Found::Several(_))) {
            for found in found {
                let Found::One(rule) = found else { continue };
                let predecessor = self.predecessor(rule);
                let is_alike =
                    predecessor.is_some_and(|old| is_about(quote, &self.rules[old].rule));
                positions.push(self.position_of(rule, |old| is_alike || positions.contains(&old)));
            }
        }
        self.quoted.insert(quote.into(), positions.clone());
        positions
    }

    /// The one removed rule that seems to have become this new rule of head's.
    fn predecessor(&self, rule: &Rule) -> Option<usize> {
        let is_new = self.versions.base.as_ref()?.get(&rule.key()).is_none();
        match self.by_heir.get(&rule.key())?[..] {
            [old] if is_new => Some(old),
            _ => None,
        }
    }

    /// The position of a rule, which is added if it has none yet. That a rule was reworded is a guess,
    /// so its new words stand for the old ones only if `stands_for` agrees.
    fn position_of(&mut self, rule: &Rule, stands_for: impl Fn(usize) -> bool) -> usize {
        let key = rule.key();
        if let Some(position) = self.rules.get_index_of(&key) {
            return position;
        }
        if let Some(old) = self.predecessor(rule).filter(|old| stands_for(*old)) {
            return old;
        }
        let is_new = self.versions.base.as_ref().is_some_and(|base| base.get(&key).is_none());
        let mut rule = self.versions.head.get(&key).unwrap_or(rule).clone();
        rule.fate = if is_new { Fate::Added } else { Fate::Kept };
        self.rules.insert_full(key, Covered { rule, checks: Vec::new(), skip: None }).0
    }

    fn skipped_by(&mut self, target: &SkipTarget) -> Vec<usize> {
        match target {
            SkipTarget::Rule(quote) => self.quoted_by(quote),
            SkipTarget::Heading(heading) => {
                let is_under_it = |position: &usize| {
                    let rule = &self.rules[*position].rule;
                    rule.places().any(|place| names_section(heading, &place.file, &rule.headings))
                };
                (0..self.rules.len()).filter(is_under_it).collect()
            }
        }
    }
}

/// Whether an old rule has all of the words that carry a quote's meaning. One word is enough to make
/// another rule, as in "never edit vendor" and "never edit src", or "use Node 18" and "use Node 22".
fn is_about(quote: &str, old: &Rule) -> bool {
    let stems = text::stems(quote);
    let is_telling = |word: &&str| {
        word.contains(|c: char| c.is_ascii_digit()) || ["not", "before", "after"].contains(word)
    };
    let (own, olds) = (rules::key(quote), rules::key(&old.text));
    let mut telling = own.split(' ').filter(is_telling);
    !stems.is_empty()
        && stems.is_subset(&text::stems(&old.text))
        && telling.all(|word| {
            olds.split(' ').any(|other| other == word || word == "not" && other == "never")
        })
}
