//! Goes through the instructions for routes that lead nowhere: rows, names, paths and commands.

use super::mentions::{Spot, Standing};
use super::paths::Paths;
use super::router::{self, NAMED_KINDS, Router, own_name};
use super::{AuditRule, Finding, Severity, Snapshot, links, scripts};
use crate::model::instructions::document::{Block, Mention, Style};
use crate::model::instructions::{Loaded, is_prose};
use crate::support::{path, text};
use anyhow::Result;
use std::collections::{HashMap, HashSet};

const NO_TARGET: [&str; 5] = ["", "tbd", "todo", "?", "???"];
const SENDS: [&str; 8] = ["use", "follow", "load", "read", "see", "invoke", "apply", "run"];

struct Checker<'a> {
    head: &'a Snapshot,
    paths: Paths<'a>,
    /// The name of every skill, and of every prose document without its extension.
    names: HashSet<String>,
    has_patterns: bool,
    findings: &'a mut Vec<Finding>,
}

pub fn check(head: &Snapshot, base: Option<&Snapshot>, findings: &mut Vec<Finding>) -> Result<()> {
    let prose: Vec<&String> = head.view.tree.entries.keys().filter(|name| is_prose(name)).collect();
    let mut checker = Checker {
        head,
        paths: Paths::new(head, base),
        names: prose.iter().map(|name| own_name(name)).collect(),
        has_patterns: prose.iter().any(|name| name.contains("patterns/")),
        findings,
    };
    let entries = head.entries();
    for file in entries.iter().filter(|file| is_prose(&file.path)) {
        let is_skill = path::name(&file.path) == "SKILL.md";
        checker.file(file, if is_skill { Standing::Skill } else { Standing::Instructions });
    }
    for file in router::routed_from(&head.view, head.always()) {
        if entries.iter().all(|entry| entry.path != file.path) {
            checker.file(&file, Standing::Routed);
        }
    }
    links::check(head, &mut checker.paths, checker.findings)
}

impl Checker<'_> {
    fn file(&mut self, file: &Loaded, standing: Standing) {
        // The column of the targets, by the line of each row.
        let mut columns = HashMap::new();
        for router in router::routers(file) {
            if standing == Standing::Instructions || self.mostly_resolves(file, &router) {
                self.findings
                    .extend(router.rows.iter().filter_map(|row| blank(file, row, &router)));
                self.names_in_rows(file, &router);
                columns.extend(router.rows.iter().map(|row| (row.line, router.column)));
            }
        }
        for block in &file.document.blocks {
            if standing == Standing::Instructions {
                scripts::check(file, block, &mut self.paths, self.findings);
            }
            for mention in block.mentions.iter().filter(|mention| mention.style != Style::Fenced) {
                if standing == Standing::Instructions {
                    self.findings.extend(self.name_in_prose(file, block, mention));
                }
                let in_router = columns.get(&block.line) == Some(&mention.cell);
                if in_router || standing != Standing::Routed {
                    let spot = Spot { file, block, mention, standing, in_router };
                    spot.check(&mut self.paths, self.findings);
                }
            }
        }
    }

    /// Outside the root instructions, a table of files that mostly do not exist is about other things.
    fn mostly_resolves(&self, file: &Loaded, router: &Router) -> bool {
        router.has_in_most_rows(|mention| {
            self.names.contains(&mention.text)
                || !router::documents(&self.head.view, file, mention).is_empty()
        })
    }

    /// For a router whose targets are names of skills or the like, most of which are here.
    fn names_in_rows(&mut self, file: &Loaded, router: &Router) {
        let Some(kind) = router.kind() else { return };
        if !router.has_in_most_rows(|mention| self.names.contains(&mention.text)) {
            return;
        }
        for row in &router.rows {
            let first = router.mentions(row).next().filter(|it| it.offset == 0);
            let Some(mention) = first.filter(|it| self.is_an_unknown_name(it)) else { continue };
            let name = &mention.text;
            let message = format!("no {kind} is named `{name}`{}", self.nearest(name));
            // A section that speaks of installing may be listing what comes from elsewhere.
            let section = &file.document.sections[row.section];
            let section = file.document.text[section.range.clone()].to_lowercase();
            let finding = if ["://", "plugin", "install"].iter().any(|word| section.contains(word))
            {
                Finding::warning(AuditRule::MissingDocument, &file.path, mention.line, message)
            } else {
                Finding::error(AuditRule::BrokenRoute, &file.path, mention.line, message)
            };
            self.findings.push(finding.about(name));
        }
    }

    /// "Use the `deploy` skill." It may come from a plugin, so this is only a warning.
    fn name_in_prose(&self, file: &Loaded, block: &Block, mention: &Mention) -> Option<Finding> {
        if !self.is_an_unknown_name(mention) {
            return None;
        }
        let name = &mention.text;
        let (before, rest) = block.sentence_at(mention);
        let last_words: Vec<String> =
            before.split_whitespace().rev().take(2).map(text::fold).collect();
        let after = rest.split('`').nth(2).unwrap_or_default();
        let next = after.split_whitespace().next().unwrap_or_default();
        let kind = NAMED_KINDS.into_iter().find(|kind| {
            next.trim_end_matches(['.', ',', ';', ':']) == *kind
                || last_words.first().is_some_and(|word| word == kind)
        })?;
        let is_a_route = last_words.iter().any(|word| SENDS.contains(&word.as_str()));
        // "The `builder` pattern" is usually one of design.
        let is_of_design = kind == "pattern" && !name.contains('-') && !self.has_patterns;
        if !is_a_route || is_of_design {
            return None;
        }
        let message =
            format!("no {kind} in this repository is named `{name}`{}", self.nearest(name));
        Some(
            Finding::warning(AuditRule::MissingDocument, &file.path, mention.line, message)
                .about(name),
        )
    }

    fn is_an_unknown_name(&self, mention: &Mention) -> bool {
        mention.style == Style::Code
            && router::is_name(&mention.text)
            && !self.names.contains(&mention.text)
    }

    fn nearest(&self, name: &str) -> String {
        let alike = self.names.iter().filter(|known| strsim::damerau_levenshtein(name, known) <= 2);
        alike.min().map(|known| format!("; did you mean `{known}`?")).unwrap_or_default()
    }
}

/// A router's row that names a task and no place to go.
fn blank(file: &Loaded, row: &Block, router: &Router) -> Option<Finding> {
    let cell = row.cells.get(router.column).map_or("", |cell| cell.trim());
    let subject = row.cells.first()?.trim();
    let raw = file.document.text[row.range.clone()].trim_start_matches(['|', ' ']);
    let is_a_title =
        raw.starts_with(['*', '_']) && row.cells[1..].iter().all(|cell| cell.trim().is_empty());
    let wants_a_target = router.column > 0
        && !subject.is_empty()
        && (router::sends_there(&router.header) || router.kind().is_some());
    if !wants_a_target || is_a_title || !NO_TARGET.contains(&cell.to_lowercase().as_str()) {
        return None;
    }
    // Beside other columns a blank may be meant; in a table of two it leaves the row with no point.
    let is_sure = row.cells.len() == 2 || !cell.is_empty();
    let severity = if is_sure { Severity::Error } else { Severity::Warning };
    let subject = text::excerpt(subject, 60);
    let message = format!("the row \"{subject}\" has no target; name one, or delete the row");
    Some(
        Finding::new(severity, AuditRule::BrokenRoute, &file.path, row.line, message)
            .about(&subject),
    )
}
