//! Which checks test each removed rule. A pack that tests none says nothing about the prune.

use crate::model::instructions::rules::Rulebook;
use crate::model::instructions::rules::{Fate, Removed, key};
use crate::model::outcome::Checks;
use crate::model::pack::{Action, Check, Task};
use crate::model::shell::Pattern;
use crate::statistics::TaskId;
use crate::support::path;
use indexmap::IndexSet;
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};

#[derive(Debug, Default, Serialize)]
pub struct Removals {
    pub moved: usize,
    pub reworded: usize,
    pub weakened: usize,
    pub deleted: usize,
    /// In a comparison: how many have each status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broke: Option<usize>,
    /// Outside one, those that no check quotes.
    pub untested: usize,
    pub rules: Vec<Covered>,
}

#[derive(Debug, Serialize)]
pub struct Covered {
    #[serde(flatten)]
    pub rule: Removed,
    /// The checks that quote it, each as `pack/task/check`, and their tasks.
    pub checks: Vec<String>,
    pub tasks: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<RuleStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_untested: Option<WhyUntested>,
    #[serde(skip)]
    testers: BTreeSet<(TaskId, Checks)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleStatus {
    Broke,
    Untested,
    Held,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WhyUntested {
    NoCheck,
    FailsAnyway,
    LeftOpen,
}

/// What a comparison showed of one check.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Showing {
    Dropped,
    /// It is neither cleared nor confirmed to have dropped.
    Open,
    Cleared,
    /// It mostly fails in both arms, so it tests nothing.
    Fails,
}

impl Covered {
    pub fn is_untested(&self) -> bool {
        self.why_untested.is_some()
    }
}

impl Removals {
    /// Whether writing more tasks would test more of them.
    pub fn lacks_checks(&self) -> bool {
        self.rules.iter().any(|rule| rule.checks.is_empty())
    }

    /// `base` holds the rules that a quote could be of, besides the removed ones.
    pub fn new(removed: Vec<Removed>, tasks: &[Task], mut base: Rulebook) -> Self {
        removed.iter().for_each(|rule| base.add(&rule.text));
        let finder = Finder::new(&removed, &base);
        let mut testers = vec![BTreeSet::new(); removed.len()];
        for (id, task) in tasks.iter().enumerate().filter(|_| !removed.is_empty()) {
            for (position, check) in task.checks.values().enumerate() {
                for rule in finder.tested_by(check) {
                    testers[rule].insert((TaskId(id), Checks::one(position)));
                }
            }
        }
        let rules: Vec<Covered> =
            removed.into_iter().zip(testers).map(|(rule, by)| covered(rule, by, tasks)).collect();
        let [moved, reworded, weakened, deleted] =
            [Fate::Moved, Fate::Reworded, Fate::Weakened, Fate::Deleted]
                .map(|fate| rules.iter().filter(|it| it.rule.fate == fate).count());
        let untested = rules.iter().filter(|it| it.is_untested()).count();
        Self { moved, reworded, weakened, deleted, held: None, broke: None, untested, rules }
    }

    /// Gives each rule its status, by what a comparison showed of its checks.
    pub fn judge(&mut self, showing: impl Fn(TaskId, Checks) -> Showing) {
        for rule in &mut self.rules {
            let shown: Vec<Showing> =
                rule.testers.iter().map(|(task, check)| showing(*task, *check)).collect();
            let has = |showing| shown.contains(&showing);
            let (status, why_untested) = if has(Showing::Dropped) {
                (RuleStatus::Broke, None)
            } else if has(Showing::Open) {
                (RuleStatus::Untested, Some(WhyUntested::LeftOpen))
            } else if has(Showing::Cleared) {
                (RuleStatus::Held, None)
            } else if has(Showing::Fails) {
                (RuleStatus::Untested, Some(WhyUntested::FailsAnyway))
            } else {
                (RuleStatus::Untested, Some(WhyUntested::NoCheck))
            };
            rule.status = Some(status);
            rule.why_untested = why_untested;
        }
        let [held, broke, untested] = [RuleStatus::Held, RuleStatus::Broke, RuleStatus::Untested]
            .map(|status| self.rules.iter().filter(|it| it.status == Some(status)).count());
        self.held = Some(held);
        self.broke = Some(broke);
        self.untested = untested;
    }
}

fn covered(rule: Removed, testers: BTreeSet<(TaskId, Checks)>, tasks: &[Task]) -> Covered {
    let mut checks = Vec::new();
    let mut names = IndexSet::new();
    for (TaskId(id), check) in &testers {
        let task = &tasks[*id];
        checks.push(format!("{}/{}", task.name(), task.check_names(*check).concat()));
        names.insert(task.name());
    }
    let why_untested = checks.is_empty().then_some(WhyUntested::NoCheck);
    Covered {
        rule,
        checks,
        tasks: names.into_iter().collect(),
        status: None,
        why_untested,
        testers,
    }
}

/// Finds removed rules, by their positions, from what a check says.
struct Finder<'a> {
    base: &'a Rulebook,
    by_key: HashMap<String, Vec<usize>>,
    /// The words that the rules now have, and the rules by those.
    heirs: Rulebook,
    by_heir: HashMap<String, Vec<usize>>,
    /// By each command, path or skill that they name.
    by_name: HashMap<String, Vec<usize>>,
    removed: &'a [Removed],
}

impl<'a> Finder<'a> {
    fn new(removed: &'a [Removed], base: &'a Rulebook) -> Self {
        let mut finder = Self {
            base,
            by_key: HashMap::new(),
            heirs: Rulebook::default(),
            by_heir: HashMap::new(),
            by_name: HashMap::new(),
            removed,
        };
        for (position, rule) in removed.iter().enumerate() {
            finder.by_key.entry(key(&rule.text)).or_default().push(position);
            if let Some(heir) = rule.nearest.as_ref().filter(|_| rule.fate == Fate::Reworded) {
                finder.heirs.add(&heir.text);
                finder.by_heir.entry(key(&heir.text)).or_default().push(position);
            }
            for name in names_in(rule) {
                finder.by_name.entry(name).or_default().push(position);
            }
        }
        finder
    }

    fn tested_by(&self, check: &Check) -> Vec<usize> {
        let mut rules = Vec::new();
        for part in check.with_branches() {
            rules.extend(part.quotes.0.iter().flat_map(|quote| self.quoted(quote)));
            let names = part.actions().iter().filter_map(|action| name_of(action, part.negated));
            rules.extend(names.filter_map(|name| self.by_name.get(&name)).flatten());
        }
        rules
    }

    /// A quote that fits several rules tests none of them. One of head's words counts for the single
    /// rule that was reworded so.
    fn quoted(&self, quote: &str) -> Vec<usize> {
        match (&self.base.matching(quote)[..], &self.heirs.matching(quote)[..]) {
            ([rule], _) => self.by_key.get(*rule).cloned().unwrap_or_default(),
            ([], [heir]) => {
                let rules = &self.by_heir[*heir];
                let texts: BTreeSet<&str> =
                    rules.iter().map(|it| &*self.removed[*it].text).collect();
                if texts.len() == 1 { rules.clone() } else { Vec::new() }
            }
            _ => Vec::new(),
        }
    }
}

/// A rule's documents and what it has in backticks. A script of many lines is not tested by one.
fn names_in(rule: &Removed) -> BTreeSet<String> {
    let is_a_script = rule.text.matches("` `").count() >= 2;
    let spans = rule.text.split('`').skip(1).step_by(2).filter(|_| !is_a_script);
    let mut names: BTreeSet<String> = rule.targets.iter().cloned().collect();
    for span in spans {
        names.extend(Pattern::new(span).map(|pattern| pattern.to_string()));
        names.insert(path::join("", span));
    }
    names
}

/// The document, command, path or skill that an action is about.
fn name_of(action: &Action, is_negated: bool) -> Option<String> {
    match action {
        Action::Ran(command) => Some(command.pattern.to_string()),
        Action::Read(glob) => Some(glob.as_str().into()),
        Action::Changed { glob, .. } if is_negated => Some(glob.as_str().into()),
        Action::Skill { name, .. } => Some(name.clone()),
        _ => None,
    }
}
