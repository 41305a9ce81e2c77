//! What packs name in the instructions: quotes and headings that are not there, or not there just once.
//!
//! A pack may name what the instructions have, or ever had, since it tests both sides of a prune.

use super::packs::warning;
use super::{AuditRule, Finding, Snapshot, quotes};
use crate::model::config::EvalFolder;
use crate::model::instructions::document::Document;
use crate::model::instructions::rules::{Found, Rulebook, heading_key};
use crate::model::pack::{self, Packs, Skip, SkipTarget, Task};
use crate::support::text;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// `sides` are today's instructions, and then any others that the packs may be about.
pub(super) fn check(
    folder: &EvalFolder,
    packs: &Packs,
    sides: &[&Snapshot],
) -> Result<Vec<Finding>> {
    let mut search = Search::new(packs);
    if !search.is_left() {
        return Ok(Vec::new());
    }
    let extras = pack::extras(folder, &packs.tasks);
    let quotes = search.quotes.clone();
    let mut files = Vec::new();
    for side in sides {
        search.look_for_quotes(&quotes, &side.rulebook(&extras)?);
        let routes = side.view.routes(side.entries())?;
        files.extend(side.entries().iter().map(|file| file.path.clone()));
        for name in routes.into_keys().filter(|name| side.view.tree.kind(name).is_some()) {
            search.headings.remove(&heading_key(&name));
            search.look_for_headings(&*side.view.document(&name)?);
            files.push(name);
        }
    }
    let repo = &sides[0].view.tree.repo;
    if search.is_left() {
        quotes::search_history(repo, files.iter().map(String::as_str), |old| {
            search.look_back(old)
        })?;
    }
    // A shallow clone has forgotten what the instructions once said.
    if repo.is_shallow() {
        search.quotes.clear();
    }
    let of_tasks = packs.tasks.iter().flat_map(|task| search.findings_of_a_task(task));
    Ok(of_tasks
        .chain(packs.skips.iter().filter_map(|skip| search.finding_of_a_skip(skip)))
        .collect())
}

struct Search<'a> {
    /// The quotes, and the keys of the headings, that have not been found yet.
    quotes: BTreeSet<&'a str>,
    headings: BTreeSet<String>,
    /// Each quote that fits several rules, with those rules in words.
    ambiguous: BTreeMap<&'a str, String>,
}

impl<'a> Search<'a> {
    fn new(packs: &'a Packs) -> Self {
        let tasks = packs.tasks.iter();
        let mut search = Self {
            quotes: tasks.clone().flat_map(Task::all_quotes).collect(),
            headings: tasks.flat_map(|task| &task.covers).map(|it| heading_key(it)).collect(),
            ambiguous: BTreeMap::new(),
        };
        for skip in &packs.skips {
            match &skip.target {
                SkipTarget::Rule(quote) => search.quotes.insert(quote),
                SkipTarget::Heading(heading) => search.headings.insert(heading_key(heading)),
            };
        }
        search
    }

    fn is_left(&self) -> bool {
        !self.quotes.is_empty() || !self.headings.is_empty()
    }

    fn look_for_quotes(&mut self, quotes: &BTreeSet<&'a str>, book: &Rulebook) {
        for &quote in quotes {
            match book.quoted(quote) {
                Found::Nothing => continue,
                Found::One(_) => {}
                Found::Several(rules) => {
                    let named =
                        rules.iter().map(|it| format!("\"{}\"", text::excerpt(&it.text, 60)));
                    self.ambiguous.entry(quote).or_insert(text::list(named, 2));
                }
            }
            self.quotes.remove(quote);
        }
    }

    fn look_for_headings(&mut self, document: &Document) {
        for section in &document.sections {
            self.headings.remove(&heading_key(&section.heading));
        }
    }

    /// Looks in an earlier version of a document, and says whether anything is left to find.
    fn look_back(&mut self, document: Document) -> bool {
        self.look_for_headings(&document);
        if !self.quotes.is_empty() {
            let book = Rulebook::new(vec![("", Arc::new(document))], |_| true);
            self.look_for_quotes(&self.quotes.clone(), &book);
        }
        self.is_left()
    }

    /// What is wrong with a quote, if anything is.
    fn fault_of(&self, quote: &str) -> Option<(AuditRule, String)> {
        let shown = text::excerpt(quote, 60);
        if self.quotes.contains(quote) {
            let fix = "copy it word for word from one, and not from a heading";
            return Some((
                AuditRule::UnknownQuote,
                format!("\"{shown}\" is in no rule, now or in the past; {fix}"),
            ));
        }
        let rules = self.ambiguous.get(quote)?;
        let message = format!(
            "\"{shown}\" is in several rules, so it means none; quote more of one: {rules}"
        );
        Some((AuditRule::AmbiguousQuote, message))
    }

    fn findings_of_a_task(&self, task: &Task) -> Vec<Finding> {
        let mut findings = Vec::new();
        for heading in task.covers.iter().filter(|it| self.headings.contains(&heading_key(it))) {
            let message =
                format!("it covers \"{heading}\", and the instructions have no such section");
            findings.push(
                warning(AuditRule::UnknownSection, task, &["covers"], message).about(heading),
            );
        }
        for (name, check) in &task.checks {
            for quote in check.with_branches().into_iter().flat_map(|part| &part.quotes.0) {
                if let Some((rule, fault)) = self.fault_of(quote) {
                    let message = format!("in `{name}`, {fault}");
                    findings.push(warning(rule, task, &["checks", name], message).about(quote));
                }
            }
        }
        findings
    }

    fn finding_of_a_skip(&self, skip: &Skip) -> Option<Finding> {
        let (target, (rule, fault)) = match &skip.target {
            SkipTarget::Rule(quote) => (quote, self.fault_of(quote)?),
            SkipTarget::Heading(heading) if self.headings.contains(&heading_key(heading)) => {
                let fault = format!("the instructions have no section \"{heading}\"");
                (heading, (AuditRule::UnknownSection, fault))
            }
            SkipTarget::Heading(_) => return None,
        };
        let line = skip.source.line(&["skip", &skip.position.to_string()]);
        Some(
            Finding::warning(rule, &skip.source.name, line, format!("in `skip`, {fault}"))
                .about(target),
        )
    }
}
