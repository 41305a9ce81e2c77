//! The rules that a draft is to test, and the instructions that they stand in.

use crate::commands::audit::{self, Snapshot, router};
use crate::model::config::EvalFolder;
use crate::model::instructions::rules::{Rule, counted_once};
use crate::model::instructions::{Extras, Ref};
use crate::model::pack::{self, Packs, Task};
use crate::score::coverage::{self, ListedRule};
use crate::support::git::Repo;
use anyhow::{Result, ensure};
use indexmap::IndexSet;

/// One draft cannot do justice to more.
const MOST_RULES: usize = 1000;

pub struct Subject {
    pub head: Snapshot,
    pub base: Option<Snapshot>,
    extras: Extras,
    /// The rules that no check tests and no pack skips. The brief numbers them from 1.
    pub rules: Vec<Rule>,
    pub already_tested: usize,
    pub most_tasks: usize,
}

impl Subject {
    pub fn new(folder: &EvalFolder, base: Option<&str>, most_tasks: usize) -> Result<Self> {
        let repo = Repo::discover(&folder.root)?;
        let open = |name| Snapshot::open(&repo, folder, Ref::resolve(&repo, name)?);
        let packs = Packs::load(folder)?;
        let mut subject = Self {
            head: open(None)?,
            base: base.map(|name| open(Some(name))).transpose()?,
            extras: pack::extras(folder, &packs.tasks),
            rules: Vec::new(),
            already_tested: 0,
            most_tasks,
        };
        subject.rules = match &subject.base {
            Some(base) => audit::changed_rules(&subject.head, base, &subject.extras)?,
            None => subject.standing_rules(),
        };
        let which =
            base.map_or("there is no rule".into(), |it| format!("no rule has changed since {it}"));
        ensure!(!subject.rules.is_empty(), "{which}, so there is nothing to draft");

        let listed = subject.covered_by(&packs)?;
        subject.already_tested = listed.iter().filter(|rule| !rule.checks.is_empty()).count();
        subject.rules =
            listed.into_iter().filter(ListedRule::lacks_a_check).map(|it| it.rule).collect();
        ensure!(
            !subject.rules.is_empty(),
            "some check already tests each of the rules that no pack skips, so there is nothing to draft"
        );
        ensure!(
            subject.rules.len() <= MOST_RULES,
            "there are {} rules to test, and the limit is {MOST_RULES}; draft for one change at a time, with --base",
            subject.rules.len()
        );
        Ok(subject)
    }

    /// Those that are always loaded, and those of the documents that they route straight to.
    fn standing_rules(&self) -> Vec<Rule> {
        let always = self.head.always();
        let routed = router::routed_from(&self.head.view, always.iter().copied());
        let files = always.into_iter().chain(&routed);
        counted_once(files.flat_map(|file| Rule::all_in(&file.path, &file.document)))
    }

    /// Each of its rules, in order, with the checks of these tasks that test it.
    pub fn coverage(&self, tasks: &[Task]) -> Result<Vec<ListedRule>> {
        self.covered_by(&Packs::of_tasks(tasks))
    }

    fn covered_by(&self, packs: &Packs) -> Result<Vec<ListedRule>> {
        let versions = || self.head.versions(self.base.as_ref(), &self.extras);
        let covered = coverage::cover(self.rules.clone(), packs, versions)?;
        Ok(covered.iter().take(self.rules.len()).map(ListedRule::before_any_run).collect())
    }

    /// Head first.
    pub fn sides(&self) -> Vec<&Snapshot> {
        [&self.head].into_iter().chain(&self.base).collect()
    }

    /// Those that the rules stand in, or went to.
    pub fn files(&self) -> IndexSet<&str> {
        let own = self.rules.iter().map(|rule| &rule.place.file);
        let destinations = self.rules.iter().filter_map(|rule| Some(&rule.to.as_ref()?.file));
        own.chain(destinations).map(String::as_str).collect()
    }
}
