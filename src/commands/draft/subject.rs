//! The rules that a draft is to test, and the instructions that they stand in.

use crate::commands::audit::{Snapshot, router};
use crate::model::config::EvalFolder;
use crate::model::instructions::Ref;
use crate::model::instructions::rules::{self, Fate, Passage, Removed};
use crate::model::pack::{self, Task};
use crate::score::coverage::Removals;
use crate::support::git::Repo;
use crate::support::text;
use anyhow::{Result, ensure};
use indexmap::IndexSet;

/// One draft cannot do justice to more.
const MOST_RULES: usize = 1000;

pub struct Subject {
    pub head: Snapshot,
    pub base: Option<Snapshot>,
    /// Those that no check tests yet. The brief numbers them from 1.
    pub rules: Vec<Wanted>,
    pub already_tested: usize,
    pub most_tasks: usize,
}

#[derive(Clone)]
pub struct Wanted {
    pub rule: Removed,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// Base has it, and the rule's fate says what became of it.
    Removed,
    Added,
    /// There is no base.
    Standing,
}

impl Wanted {
    fn of_head(Passage { file, line, text }: Passage, origin: Origin) -> Self {
        let rule = Removed {
            file,
            line,
            headings: Vec::new(),
            intro: None,
            text,
            fate: Fate::Deleted,
            to: None,
            nearest: None,
            targets: Vec::new(),
        };
        Self { rule, origin }
    }

    /// Nothing where there is no change.
    pub fn fate(&self) -> Option<String> {
        match self.origin {
            Origin::Removed => Some(text::word(&self.rule.fate)),
            Origin::Added => Some("added".into()),
            Origin::Standing => None,
        }
    }
}

impl Subject {
    pub fn new(folder: &EvalFolder, base: Option<&str>, most_tasks: usize) -> Result<Self> {
        let repo = Repo::discover(&folder.root)?;
        let open = |name| Snapshot::open(&repo, folder, Ref::resolve(&repo, name)?);
        let tasks = pack::load(folder)?;
        let mut subject = Self {
            head: open(None)?,
            base: base.map(|name| open(Some(name))).transpose()?,
            rules: Vec::new(),
            already_tested: 0,
            most_tasks,
        };
        subject.rules = subject.all_rules(folder, &tasks)?;
        let which =
            base.map_or("there is no rule".into(), |it| format!("no rule has changed since {it}"));
        ensure!(!subject.rules.is_empty(), "{which}, so there is nothing to draft");

        let mut tested =
            subject.coverage(&tasks)?.rules.into_iter().map(|rule| !rule.is_untested());
        let all = subject.rules.len();
        subject.rules.retain(|_| tested.next() == Some(false));
        subject.already_tested = all - subject.rules.len();
        ensure!(
            !subject.rules.is_empty(),
            "some check already tests each of the rules, so there is nothing to draft"
        );
        ensure!(
            subject.rules.len() <= MOST_RULES,
            "there are {} rules to test, and the limit is {MOST_RULES}; draft for one change at a time, with --base",
            subject.rules.len()
        );
        Ok(subject)
    }

    fn all_rules(&self, folder: &EvalFolder, tasks: &[Task]) -> Result<Vec<Wanted>> {
        let Some(base) = &self.base else { return Ok(self.standing_rules()) };
        let globs = pack::extras(folder, tasks).globs;
        let changes = rules::changes(&base.side(&globs), &self.head.side(&globs))?;
        let removed =
            changes.removed.into_iter().map(|rule| Wanted { rule, origin: Origin::Removed });
        let added = changes.added.into_iter().map(|rule| Wanted::of_head(rule, Origin::Added));
        Ok(removed.chain(added).collect())
    }

    /// Those that are always loaded, and those of the documents that they route straight to.
    fn standing_rules(&self) -> Vec<Wanted> {
        let always = self.head.always();
        let routed = router::routed_from(&self.head.view, always.iter().copied());
        let mut wanted = Vec::new();
        for file in always.into_iter().chain(&routed) {
            for rule in file.document.rules() {
                let passage = Passage { file: file.path.clone(), line: rule.line, text: rule.text };
                wanted.push(Wanted::of_head(passage, Origin::Standing));
            }
        }
        wanted
    }

    /// The checks of these tasks that test each rule.
    pub fn coverage(&self, tasks: &[Task]) -> Result<Removals> {
        let rules = self.rules.iter().map(|wanted| wanted.rule.clone()).collect();
        self.base.as_ref().unwrap_or(&self.head).removals(rules, tasks)
    }

    /// Head first.
    pub fn sides(&self) -> Vec<&Snapshot> {
        [&self.head].into_iter().chain(&self.base).collect()
    }

    /// Those that the rules stand in, or went to.
    pub fn files(&self) -> IndexSet<&str> {
        let own = self.rules.iter().map(|wanted| &wanted.rule.file);
        let destinations =
            self.rules.iter().filter_map(|wanted| Some(&wanted.rule.to.as_ref()?.file));
        own.chain(destinations).map(String::as_str).collect()
    }
}
