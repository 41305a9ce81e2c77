//! Routes that lead nowhere, documents that nothing leads to, and paths that are gone.

use super::paths::{self, Missing, Paths};
use super::router::{self, NAMED_KINDS, Router};
use super::{AuditRule, Finding, Severity, Snapshot};
use crate::git::FileKind;
use crate::instructions::document::{Block, Mention, Shape, Style};
use crate::instructions::{Extras, Loaded, is_prose, targets};
use crate::{path, text};
use anyhow::Result;
use std::collections::{BTreeMap, HashSet};

/// How far a file is from what a host loads, which sets how much is certain about it.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// A root file, a rule or a nested file: it speaks of this repository.
    Instructions,
    /// It may be meant for any repository.
    Skill,
    /// An ordinary document, of which only the routers are looked at.
    Routed,
}

struct Checker<'a> {
    head: &'a Snapshot,
    paths: Paths<'a>,
    /// The name of every skill, and of every prose document without its extension.
    names: HashSet<String>,
    findings: &'a mut Vec<Finding>,
}

pub fn check(head: &Snapshot, base: Option<&Snapshot>, findings: &mut Vec<Finding>) -> Result<()> {
    let prose = || head.view.tree.entries.keys().filter(|name| is_prose(name));
    let names = prose().map(|name| own_name(name)).collect();
    let mut checker = Checker { head, paths: Paths::new(head, base), names, findings };
    let entries = head.entries();
    let is_skill = |file: &Loaded| path::name(&file.path) == "SKILL.md";
    for file in entries.iter().filter(|file| is_prose(&file.path)) {
        checker.file(file, if is_skill(file) { Standing::Skill } else { Standing::Instructions });
    }
    let routed =
        router::routed_from(&head.view, entries.iter().copied().filter(|file| !is_skill(file)));
    let second_level = router::routed_from(&head.view, head.always());
    for file in
        second_level.iter().filter(|file| !entries.iter().any(|entry| entry.path == file.path))
    {
        checker.file(file, Standing::Routed);
    }
    checker.links()?;

    let routes = head.routes()?;
    let routers = || entries.iter().copied().chain(&routed);
    let spans = routers().flat_map(|file| {
        file.document.mentions().filter(move |mention| own_name(&file.path) != mention.text)
    });
    let mentioned: HashSet<String> =
        spans.map(|mention| mention.text.trim_start_matches(['/', '$']).to_lowercase()).collect();
    let loaded: HashSet<&str> = entries.iter().map(|file| &*file.path).collect();
    let mut folders: BTreeMap<&str, Vec<(&String, bool)>> = BTreeMap::new();
    for name in prose().filter(|name| {
        !["readme", "index"].contains(&&*own_name(name))
            && head.view.tree.kind(name) != Some(FileKind::Link)
    }) {
        let is_skill = path::name(name) == "SKILL.md";
        let folder = if is_skill { path::parent(path::parent(name)) } else { path::parent(name) };
        if is_skill || ["patterns", "checklists", "playbooks"].contains(&path::name(folder)) {
            let is_named = mentioned.contains(&own_name(name))
                || routed.iter().any(|file| file.path == *name)
                || mentioned.contains(&name.to_lowercase());
            folders
                .entry(folder)
                .or_default()
                .push((name, is_named || !is_skill && routes.contains_key(name)));
        }
    }
    for files in folders.values() {
        // A folder that the router does not cover at all is none of its business.
        let covered = files.iter().filter(|(_, is_routed)| *is_routed).count();
        for (name, _) in files
            .iter()
            .filter(|(_, is_routed)| !is_routed && covered > 0 && 3 * covered >= files.len())
        {
            let (severity, message) = match loaded.contains(name.as_str()) {
                true => (
                    Severity::Notice,
                    "the instructions name other skills but not this one, so only its description leads to it",
                ),
                false => (
                    Severity::Warning,
                    "nothing routes to it, so no agent is sent there; add a route, or delete it",
                ),
            };
            checker.findings.push(
                Finding::new(severity, AuditRule::UnroutedDocument, name, 1, message.into())
                    .about(name),
            );
        }
    }
    Ok(())
}

/// What a document is called: a skill's folder, or else the file's stem.
fn own_name(file: &str) -> String {
    let name = path::name(file);
    if name == "SKILL.md" {
        path::name(path::parent(file))
    } else {
        name.split('.').next().unwrap_or(name)
    }
    .to_lowercase()
}

impl Checker<'_> {
    fn file(&mut self, file: &Loaded, standing: Standing) {
        let routers = router::routers(file);
        for block in &file.document.blocks {
            let is_row = matches!(block.shape, Shape::Row { .. });
            let router = routers.iter().filter(|_| is_row).find(|router| {
                router.rows.binary_search_by_key(&block.line, |row| row.line).is_ok()
            });
            let router = router.filter(|router| {
                standing == Standing::Instructions || self.mostly_resolves(file, router)
            });
            if let Some(router) = router {
                self.row(file, block, router);
            }
            for mention in block.mentions.iter().filter(|mention| mention.style != Style::Fenced) {
                let in_router = router.is_some_and(|router| router.column == mention.cell);
                if in_router || standing != Standing::Routed {
                    self.mention(file, block, mention, in_router, standing);
                }
            }
        }
    }

    /// Outside the root instructions, a table of files that mostly do not exist is about other things.
    fn mostly_resolves(&self, file: &Loaded, router: &Router) -> bool {
        let resolves = |mention: &Mention| {
            self.names.contains(&mention.text)
                || !router::documents(&self.head.view, file, mention).is_empty()
        };
        2 * router.rows.iter().filter(|row| router.mentions(row).any(resolves)).count()
            >= router.rows.len()
    }

    fn row(&mut self, file: &Loaded, row: &Block, router: &Router) {
        let cell = row.cells.get(router.column).map_or("", |cell| cell.trim());
        let raw = file.document.text[row.range.clone()].trim_start_matches(['|', ' ']);
        let is_title =
            raw.starts_with(['*', '_']) && row.cells[1..].iter().all(|cell| cell.trim().is_empty());
        let is_blank = ["", "tbd", "todo", "?", "???"].contains(&&*cell.to_lowercase());
        if is_blank
            && !is_title
            && router.column > 0
            && !row.cells[0].trim().is_empty()
            && (router::sends_there(&router.header) || router.kind().is_some())
        {
            // Beside other columns a blank may be meant; in a table of two it leaves the row with no point.
            let severity = if row.cells.len() == 2 || !cell.is_empty() {
                Severity::Error
            } else {
                Severity::Warning
            };
            let message = format!(
                "the row \"{}\" has no target; name one, or delete the row",
                text::excerpt(&row.cells[0], 60)
            );
            self.findings.push(Finding::new(
                severity,
                AuditRule::BrokenRoute,
                &file.path,
                row.line,
                message,
            ));
        }
        let Some(kind) = router.kind() else { return };
        let names = || {
            router
                .mentions(row)
                .filter(|mention| mention.style == Style::Code && router::is_name(&mention.text))
        };
        let is_known = |mention: &Mention| self.names.contains(&mention.text);
        let is_local =
            2 * router.rows.iter().filter(|row| router.mentions(row).any(is_known)).count()
                >= router.rows.len();
        for mention in names().take(1).filter(|mention| {
            is_local && mention.offset == 0 && !self.names.contains(&mention.text)
        }) {
            // A section that speaks of installing may be listing what comes from elsewhere.
            let section = file.document.text[file.document.sections[row.section].range.clone()]
                .to_lowercase();
            let is_external =
                ["://", "plugin", "install"].iter().any(|word| section.contains(word));
            let (severity, rule) = if is_external {
                (Severity::Warning, AuditRule::MissingDocument)
            } else {
                (Severity::Error, AuditRule::BrokenRoute)
            };
            let message =
                format!("no {kind} is named `{}`{}", mention.text, self.nearest(&mention.text));
            self.findings.push(
                Finding::new(severity, rule, &file.path, mention.line, message)
                    .about(&mention.text),
            );
        }
    }

    fn nearest(&self, name: &str) -> String {
        let alike = self.names.iter().filter(|known| strsim::damerau_levenshtein(name, known) <= 2);
        alike.min().map(|known| format!("; did you mean `{known}`?")).unwrap_or_default()
    }

    fn mention(
        &mut self,
        file: &Loaded,
        block: &Block,
        mention: &Mention,
        in_router: bool,
        standing: Standing,
    ) {
        let is_code = mention.style == Style::Code;
        let hypothetical = || paths::is_hypothetical(file, block, mention);
        if is_code && standing == Standing::Instructions {
            self.by_name(file, block, mention);
            if let Some(why) = self.paths.lacks_script(&mention.text).filter(|_| !hypothetical()) {
                self.findings.push(
                    Finding::new(
                        Severity::Warning,
                        AuditRule::StalePath,
                        &file.path,
                        mention.line,
                        why,
                    )
                    .about(&mention.text),
                );
            }
        }
        let is_exact = matches!(mention.style, Style::Link | Style::Import);
        let words = targets(mention);
        // In a command, only the program is surely meant to exist.
        let is_command =
            is_code && mention.text.contains(' ') && !mention.text.contains(['→', '>']);
        let words = words
            .iter()
            .filter(|word| !is_command || mention.text.starts_with(*word) && !word.contains(' '));
        for written in words.filter(|word| {
            word.contains('/')
                || is_prose(word)
                || mention.style == Style::Link && word.contains('.')
        }) {
            let is_document = is_prose(written);
            if !is_document
                && (mention.style != Style::Link && !is_code || mention.text.starts_with('@'))
            {
                continue;
            }
            // A bare word such as Backlog.md may be a product's name.
            if mention.style == Style::Plain && !written.contains('/') && !in_router {
                continue;
            }
            let Some(missing) = self.paths.missing(file, written, is_exact) else { continue };
            let Missing { is_anchored, existed_at_base, .. } = missing;
            let is_directed = is_document
                && (is_anchored || existed_at_base)
                && paths::is_directive(block, mention);
            let is_own = written.starts_with("./") || written.starts_with("../") || is_anchored;
            let (severity, rule) = match standing {
                _ if in_router
                    && is_document
                    && (is_exact
                        || is_anchored
                        || existed_at_base
                        || standing == Standing::Instructions)
                    && !hypothetical() =>
                {
                    (Severity::Error, AuditRule::BrokenRoute)
                }
                Standing::Instructions
                    if is_exact
                        && is_document
                        && !written.starts_with('/')
                        && (is_own || !hypothetical()) =>
                {
                    (Severity::Error, AuditRule::BrokenRoute)
                }
                Standing::Instructions if is_directed && existed_at_base => {
                    (Severity::Error, AuditRule::BrokenRoute)
                }
                _ if hypothetical() => continue,
                Standing::Instructions if is_directed => (Severity::Error, AuditRule::BrokenRoute),
                Standing::Skill if mention.style == Style::Link && is_document && is_own => {
                    (Severity::Error, AuditRule::BrokenRoute)
                }
                Standing::Instructions
                    if is_document
                        && written.contains('/')
                        && paths::is_directive(block, mention) =>
                {
                    (Severity::Warning, AuditRule::BrokenRoute)
                }
                Standing::Instructions
                    if existed_at_base
                        || is_anchored
                            && (is_exact
                                || is_command
                                || written.contains('.')
                                || written.starts_with("bin/")) =>
                {
                    (Severity::Warning, AuditRule::StalePath)
                }
                _ if existed_at_base => (Severity::Warning, AuditRule::StalePath),
                _ => continue,
            };
            let fix = missing.moved_to.map_or("fix the path, or remove it".into(), |name| {
                format!("did it move to {name}?")
            });
            self.findings.push(
                Finding::new(
                    severity,
                    rule,
                    &file.path,
                    mention.line,
                    format!("{written} does not exist; {fix}"),
                )
                .about(written),
            );
        }
    }

    /// "Use the `deploy` skill." It may come from a plugin, so this is only a warning.
    fn by_name(&mut self, file: &Loaded, block: &Block, mention: &Mention) {
        let cell = &block.cells[mention.cell];
        let (before, after) = cell.split_at(cell.floor_char_boundary(mention.offset));
        let next = after
            .split('`')
            .nth(2)
            .and_then(|rest| rest.split_whitespace().next())
            .unwrap_or_default()
            .trim_end_matches(['.', ',', ';', ':']);
        let kind = NAMED_KINDS
            .into_iter()
            .find(|kind| next == *kind || before.trim_end().ends_with(&format!(" {kind}")));
        let is_route = ["use", "follow", "load", "read", "see", "invoke", "apply", "run"]
            .iter()
            .any(|verb| text::fold(before).split(' ').rev().take(3).any(|word| word == *verb));
        let is_dashed = |kind: &&str| {
            *kind != "pattern"
                || mention.text.contains('-')
                || self
                    .head
                    .view
                    .tree
                    .entries
                    .keys()
                    .any(|name| is_prose(name) && name.contains("patterns/"))
        };
        if let Some(kind) = kind
            .filter(|_| {
                is_route && router::is_name(&mention.text) && !self.names.contains(&mention.text)
            })
            .filter(is_dashed)
        {
            let message = format!(
                "no {kind} in this repository is named `{}`{}",
                mention.text,
                self.nearest(&mention.text)
            );
            self.findings.push(
                Finding::new(
                    Severity::Warning,
                    AuditRule::MissingDocument,
                    &file.path,
                    mention.line,
                    message,
                )
                .about(&mention.text),
            );
        }
    }

    /// Links among the instructions that dangle, loop or leave the repository. None is followed out.
    fn links(&mut self) -> Result<()> {
        let (view, extras) = (
            &self.head.view,
            Extras { hosts: self.head.hosts.clone(), globs: Vec::new(), ..Extras::default() },
        );
        let is_host_file = extras.host_files();
        let links = view
            .tree
            .entries
            .iter()
            .filter(|(name, entry)| entry.kind == FileKind::Link && is_host_file(name));
        let mut found: BTreeMap<(&str, AuditRule), Vec<Finding>> = BTreeMap::new();
        for (link, _) in links.filter(|(link, _)| view.tree.resolve(link).is_none()) {
            let written = view.tree.text(link)?;
            let target = path::join(path::parent(link), &written);
            let in_submodule = target
                .match_indices('/')
                .any(|(end, _)| view.tree.kind(&target[..end]) == Some(FileKind::Submodule));
            let finding = match path::is_inside(&target) {
                true if in_submodule || self.paths.is_ignored(&target) => continue,
                true => Finding::new(
                    Severity::Error,
                    AuditRule::BrokenLink,
                    link,
                    1,
                    format!("it links to {written}, which leads nowhere"),
                ),
                false => Finding::new(
                    Severity::Warning,
                    AuditRule::OutsideLink,
                    link,
                    1,
                    format!(
                        "it links to {written}, outside the repository, which other machines lack"
                    ),
                ),
            };
            found
                .entry((path::parent(link), finding.rule))
                .or_default()
                .push(finding.about(&written));
        }
        // Many in one folder have one cause.
        for mut alike in found.into_values() {
            if alike.len() > 3 {
                let others = alike.split_off(1).len();
                alike[0].message += &format!("; so do {others} more links in this folder");
            }
            self.findings.extend(alike);
        }
        Ok(())
    }
}
