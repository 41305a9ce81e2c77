//! How much each host loads, and the findings that follow from size alone.

use super::{AuditRule, Finding, Severity, Snapshot};
use crate::config::EvalFolder;
use crate::instructions::{Host, Loaded, Loading, Problem, proxy_tokens};
use crate::{path, text};
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

const LONG_ROOT_FILE: usize = 200;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Measure {
    pub bytes: u64,
    /// Bytes / 4, rounded up. No tokenizer is run.
    pub proxy_tokens: u64,
    pub words: usize,
    pub lines: usize,
}

impl Measure {
    pub fn of(text: &str, bytes: u64) -> Self {
        Self {
            bytes,
            proxy_tokens: proxy_tokens(bytes),
            words: text.split_whitespace().count(),
            lines: text.lines().count(),
        }
    }

    fn total(files: &[FileSize]) -> Self {
        let bytes = files.iter().map(|file| file.size.bytes).sum();
        let [words, lines] = [|m: &Self| m.words, |m: &Self| m.lines]
            .map(|of| files.iter().map(|file| of(&file.size)).sum());
        Self { bytes, proxy_tokens: proxy_tokens(bytes), words, lines }
    }
}

#[derive(Debug, Serialize)]
pub struct HostSize {
    /// Of the files that are always loaded.
    #[serde(flatten)]
    pub size: Measure,
    pub files: Vec<FileSize>,
    /// Scoped rules and nested files.
    pub conditional: Conditional,
    pub skills: Listing,
}

#[derive(Debug, Serialize)]
pub struct FileSize {
    pub path: String,
    #[serde(flatten)]
    pub size: Measure,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_by: Option<String>,
    pub sections: Vec<SectionSize>,
}

#[derive(Debug, Serialize)]
pub struct SectionSize {
    pub heading: String,
    pub line: usize,
    #[serde(flatten)]
    pub size: Measure,
}

#[derive(Debug, Serialize)]
pub struct Conditional {
    pub bytes: u64,
    pub files: Vec<String>,
}

/// The names and descriptions that the model is shown.
#[derive(Debug, Serialize)]
pub struct Listing {
    pub count: usize,
    pub bytes: usize,
}

pub fn hosts(snapshot: &Snapshot) -> IndexMap<String, HostSize> {
    let file = |file: &Loaded| {
        let document = &file.document;
        let sections = document.sections.iter().map(|section| {
            let size =
                Measure::of(&document.text[section.range.clone()], section.range.len() as u64);
            SectionSize { heading: section.heading.clone(), line: section.line, size }
        });
        let size = Measure::of(&document.text, document.bytes);
        FileSize {
            path: file.path.clone(),
            size,
            imported_by: file.imported_by.clone(),
            sections: sections.collect(),
        }
    };
    let host = |host: &Host, loading: &Loading| {
        let files: Vec<FileSize> = loading.always.iter().map(file).collect();
        let listed = || loading.skills.iter().filter(|skill| skill.is_listed());
        let (bytes, paths) = (
            loading.conditional.iter().map(|file| file.document.bytes),
            loading.conditional.iter().map(|file| file.path.clone()),
        );
        HostSize {
            size: Measure::total(&files),
            files,
            conditional: Conditional { bytes: bytes.sum(), files: paths.collect() },
            skills: Listing {
                count: listed().count(),
                bytes: listed().map(|skill| skill.listed_bytes(host)).sum(),
            },
        }
    };
    snapshot
        .hosts
        .iter()
        .zip(&snapshot.loadings)
        .map(|(it, loading)| (it.name.clone(), host(it, loading)))
        .collect()
}

pub fn check(
    folder: &EvalFolder,
    head: &Snapshot,
    base: Option<&Snapshot>,
    findings: &mut Vec<Finding>,
) {
    for file in head.always().into_iter().filter(|file| {
        file.imported_by.is_none() && path::parent(&file.seen).matches('/').count() == 0
    }) {
        let lines = file.document.text.lines().count();
        if lines > LONG_ROOT_FILE {
            let message = format!(
                "it has {lines} lines, all loaded for every task; keep a root file within {LONG_ROOT_FILE}"
            );
            findings.push(Finding::new(
                Severity::Warning,
                AuditRule::LongRootFile,
                &file.path,
                LONG_ROOT_FILE + 1,
                message,
            ));
        }
    }
    let mut newly: BTreeMap<&str, (u64, Vec<&str>)> = BTreeMap::new();
    for (at, (host, loading)) in head.hosts.iter().zip(&head.loadings).enumerate() {
        let is_new = |file: &&Loaded| {
            base.is_some_and(|base| {
                base.loadings[at].always.iter().all(|old| old.path != file.path)
            })
        };
        for file in loading.always.iter().filter(is_new) {
            newly.entry(&file.path).or_insert((file.document.bytes, Vec::new())).1.push(&host.name);
        }
        findings.extend(cutoffs(folder, head, host, loading));
        findings.extend(loading.problems.iter().map(|problem| {
            match problem {
                Problem::Cycle { file, line, target } => Finding::new(
                    Severity::Warning,
                    AuditRule::ImportCycle,
                    file,
                    *line,
                    format!("importing {target} leads back here; remove one import"),
                )
                .about(target),
                Problem::TooDeep { file, line, target } => {
                    let message = format!(
                        "{} follows {} levels of imports, so it never loads {target}",
                        host.name, host.import_depth
                    );
                    Finding::new(Severity::Warning, AuditRule::ImportTooDeep, file, *line, message)
                        .about(target)
                }
            }
        }));
    }
    for (file, (bytes, hosts)) in newly {
        let message =
            format!("{} now always loads it ({} bytes)", hosts.join(", "), text::thousands(bytes));
        findings.push(Finding::new(Severity::Warning, AuditRule::NewlyLoaded, file, 1, message));
    }
    duplicates(head, findings);
}

/// Codex joins one file from each folder between the root and where it starts, and cuts the rest.
fn cutoffs(folder: &EvalFolder, head: &Snapshot, host: &Host, loading: &Loading) -> Vec<Finding> {
    let Some(cap) = head.view.cap(host) else { return Vec::new() };
    let has_settings =
        host.cap_setting.is_some_and(|(file, _)| head.view.tree.file(file).is_some());
    let is_used = has_settings || folder.config.uses_agent(&host.name);
    let severity = if is_used { Severity::Error } else { Severity::Warning };
    let mut by_folder: HashMap<&str, &Loaded> = HashMap::new();
    for file in loading.always.iter().chain(&loading.conditional) {
        by_folder.entry(path::parent(&file.seen)).or_insert(file);
    }
    let cut = |(dir, file): (&&str, &&Loaded)| {
        let above =
            std::iter::successors(Some(*dir), |dir| (!dir.is_empty()).then(|| path::parent(dir)))
                .skip(1);
        let used: u64 =
            above.filter_map(|dir| by_folder.get(dir)).map(|file| file.document.bytes).sum();
        // Once a file above is cut, saying so again for each one below is noise.
        let room = cap.checked_sub(used).filter(|room| *room < file.document.bytes)?;
        let bytes = head.view.tree.bytes(&file.path).ok()?;
        let (first, last) = (
            bytes[..room as usize].iter().filter(|byte| **byte == b'\n').count() + 1,
            file.document.text.lines().count(),
        );
        let started =
            if dir.is_empty() { String::new() } else { format!(" when started in {dir}") };
        let message = format!(
            "Codex reads {} bytes of instructions{started}, so lines {first} to {last} are lost",
            text::thousands(cap)
        );
        Some(Finding::new(severity, AuditRule::CodexCutoff, &file.path, first, message))
    };
    by_folder.iter().filter_map(cut).collect()
}

/// Requirements that stand twice among what one host always loads and what that routes to.
fn duplicates(head: &Snapshot, findings: &mut Vec<Finding>) {
    let mut reported = std::collections::HashSet::new();
    let mut done: Vec<Vec<&String>> = Vec::new();
    for loading in &head.loadings {
        let paths: Vec<&String> = loading.always.iter().map(|file| &file.path).collect();
        if done.contains(&paths) {
            continue;
        }
        let routed = super::router::routed_from(&head.view, &loading.always);
        let mut seen: HashMap<String, (&str, usize)> = HashMap::new();
        for (position, file) in loading.always.iter().chain(&routed).enumerate() {
            let rules = file
                .document
                .rules()
                .into_iter()
                .filter(|rule| rule.block.shape != crate::instructions::document::Shape::Code);
            for rule in rules.filter(|rule| rule.text.split_whitespace().count() >= 5) {
                match seen.get(&rule.key()) {
                    Some((other, line))
                        if reported.insert((file.path.clone(), rule.block.line)) =>
                    {
                        let message = format!(
                            "this also stands at {other}:{line}: {}",
                            text::excerpt(&rule.text, 80)
                        );
                        findings.push(
                            Finding::new(
                                Severity::Notice,
                                AuditRule::DuplicateRule,
                                &file.path,
                                rule.block.line,
                                message,
                            )
                            .about(other),
                        );
                    }
                    None if position < loading.always.len() => {
                        seen.insert(rule.key(), (&file.path, rule.block.line));
                    }
                    _ => {}
                }
            }
        }
        done.push(paths);
    }
}
