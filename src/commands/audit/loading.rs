//! Findings about what hosts load: too much, more than before, or less than was meant.

use super::{AuditRule, Finding, Severity, Snapshot};
use crate::model::config::Config;
use crate::model::instructions::{Host, Limit, Loaded, Loading, Problem};
use crate::support::path;
use crate::support::text::{self, thousands};
use std::collections::{BTreeMap, HashMap};

const LONG_ROOT_FILE: usize = 200;

pub fn check(config: &Config, head: &Snapshot, findings: &mut Vec<Finding>) {
    findings.extend(head.always().into_iter().filter_map(long_root_file));
    for (host, loading) in head.hosts.iter().zip(&head.loadings) {
        // Most hosts fall back on another's files, which is no sign that anyone uses them.
        let matters = |file: &str| config.uses_host(&host.name) || head.is_only_for(host, file);
        findings.extend(cutoffs(config, head, host, loading));
        if let Some(Limit::Characters(limit)) = host.limit {
            let files = loading.always.iter().filter(|file| matters(&file.seen));
            findings.extend(files.filter_map(|file| cut_in_the_middle(file, limit)));
        }
        for problem in &loading.problems {
            if !matches!(problem, Problem::Blocked { file, .. } if !matters(file)) {
                findings.push(describe(problem, host));
            }
        }
    }
}

fn long_root_file(file: &Loaded) -> Option<Finding> {
    let lines = file.document.text.lines().count();
    let is_a_root_file = file.imported_by.is_none() && !path::parent(&file.seen).contains('/');
    if !is_a_root_file || lines <= LONG_ROOT_FILE {
        return None;
    }
    let message = format!(
        "it has {lines} lines, all loaded for every task; keep a root file within {LONG_ROOT_FILE}"
    );
    Some(Finding::warning(AuditRule::LongRootFile, &file.path, LONG_ROOT_FILE + 1, message))
}

fn describe(problem: &Problem, host: &Host) -> Finding {
    let Host { name, import_depth, .. } = host;
    match problem {
        Problem::Cycle { file, line, target } => {
            let message = format!("importing {target} leads back here; remove one import");
            Finding::warning(AuditRule::ImportCycle, file, *line, message).about(target)
        }
        Problem::TooDeep { file, line, target } => {
            let message = format!(
                "{name} follows {import_depth} levels of imports, so it never loads {target}"
            );
            Finding::warning(AuditRule::ImportTooDeep, file, *line, message).about(target)
        }
        Problem::UnreadableSettings { file, why } => {
            let why = text::excerpt(why, 200);
            let message =
                format!("it cannot be read, so what {name} loads is given without it: {why}");
            Finding::warning(AuditRule::BrokenSettings, file, 1, message)
        }
        Problem::Blocked { file, line, words } => {
            let words = text::excerpt(words, 60);
            let message = format!(
                "{name} takes `{words}` for a prompt injection, and loads none of this file"
            );
            Finding::warning(AuditRule::BlockedFile, file, *line, message)
        }
    }
}

/// The files that some host always loads at head, and did not at base.
pub fn newly_loaded(head: &Snapshot, base: &Snapshot) -> Vec<Finding> {
    let mut by_file: BTreeMap<&str, (&Loaded, Vec<&str>)> = BTreeMap::new();
    for ((host, now), before) in head.hosts.iter().zip(&head.loadings).zip(&base.loadings) {
        let was_loaded = |file: &Loaded| {
            let is_blocked = |it: &Problem| matches!(it, Problem::Blocked { .. });
            before.always.iter().any(|old| old.path == file.path || old.seen == file.seen)
                || before.problems.iter().any(is_blocked)
        };
        for file in now.always.iter().filter(|file| !was_loaded(file)) {
            by_file.entry(&file.path).or_insert((file, Vec::new())).1.push(&host.name);
        }
    }
    let mut findings = Vec::new();
    for (name, (file, hosts)) in by_file {
        let (hosts, bytes) = (hosts.join(", "), thousands(file.bytes()));
        let message = format!("it is now always loaded by {hosts} ({bytes} bytes)");
        findings.push(Finding::warning(AuditRule::NewlyLoaded, name, 1, message));
    }
    findings
}

fn cut_in_the_middle(file: &Loaded, limit: usize) -> Option<Finding> {
    let length = file.text().chars().count();
    let message = format!(
        "it has {} characters; with a smaller model, Hermes keeps {} and drops its middle",
        thousands(length as u64),
        thousands(limit as u64)
    );
    (length > limit).then(|| Finding::notice(AuditRule::HermesCutoff, &file.path, 1, message))
}

/// Codex joins one file from each folder between the root and where it starts, and cuts the rest.
fn cutoffs(config: &Config, head: &Snapshot, host: &Host, loading: &Loading) -> Vec<Finding> {
    let Some(cap) = head.view.cap(host) else { return Vec::new() };
    let mut settings = host.keys.iter().flat_map(|key| key.files);
    let is_used =
        config.uses_host(&host.name) || settings.any(|file| head.view.tree.file(file).is_some());
    let severity = if is_used { Severity::Error } else { Severity::Warning };
    let mut by_folder: HashMap<&str, &Loaded> = HashMap::new();
    // No one starts an agent inside a skill.
    let nested = loading.conditional.iter().filter(|file| !file.seen.contains("/skills/"));
    for file in loading.always.iter().chain(nested) {
        by_folder.entry(path::parent(&file.seen)).or_insert(file);
    }

    let mut findings = Vec::new();
    for (folder, file) in &by_folder {
        let above = by_folder.iter().filter(|(outer, _)| {
            outer != &folder && (outer.is_empty() || path::is_within(folder, outer))
        });
        let used: u64 = above.map(|(_, file)| file.bytes()).sum();
        // Once a file above is cut, saying so again for each one below is noise.
        let Some(room) = cap.checked_sub(used).filter(|room| *room < file.bytes()) else {
            continue;
        };
        let bytes = head.view.tree.bytes(&file.path).unwrap_or_default();
        let first = bytes.iter().take(room as usize).filter(|byte| **byte == b'\n').count() + 1;
        let last = file.document.text.lines().count();
        let started =
            if folder.is_empty() { String::new() } else { format!(" when started in {folder}") };
        let message = format!(
            "Codex reads {} bytes of instructions{started}, so lines {first} to {last} are lost",
            thousands(cap)
        );
        let finding = Finding::new(severity, AuditRule::CodexCutoff, &file.path, first, message);
        findings.push(finding.over_by(file.bytes() - room));
    }
    findings
}
