//! Finds this repository's sessions in the folders where the agents keep their logs.

use super::rooting::Repository;
use crate::sample::provider::agent::logs::{Heading, Index, files_below};
use crate::support::git::{self, Tree};
use crate::support::path::{self, is_within};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Claude Code cuts the name of a project's folder here, and adds a hash.
const LONGEST_NAME: usize = 200;

fn folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let own = std::env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
    own.or_else(|| Some(std::env::home_dir()?.join(in_home)))
}

/// Codex and Copilot keep all projects together, so each of their logs is opened for its first line.
pub fn index(files: &Tree) -> Index {
    let checkouts = Repository::new(Some(files)).checkouts;
    let origin = git::line(files.repo.git().args(["config", "remote.origin.url"])).ok();
    let is_ours = |heading: &Heading| {
        checkouts.iter().any(|root| is_within(&heading.cwd, root))
            || origin.is_some() && heading.remote == origin
    };
    let projects = claude_projects(files, &checkouts);
    let mut logs: Vec<PathBuf> = projects.iter().flat_map(|dir| files_below(dir)).collect();
    if let Some(codex) = folder("CODEX_HOME", ".codex") {
        logs.extend(
            ["sessions", "archived_sessions"]
                .iter()
                .flat_map(|name| files_below(&codex.join(name))),
        );
    }
    if let Some(copilot) = folder("COPILOT_HOME", ".copilot") {
        for entry in entries(&copilot.join("session-state")) {
            logs.extend(files_below(&if entry.is_dir() {
                entry.join("events.jsonl")
            } else {
                entry
            }));
        }
    }
    Index::of_files(&logs, is_ours)
}

fn entries(dir: &Path) -> BTreeSet<PathBuf> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Claude Code names a project's folder after the path in which it was started.
fn claude_projects(files: &Tree, checkouts: &BTreeSet<String>) -> Vec<PathBuf> {
    let encode = |place: &str| -> String {
        let is_kept = |unit: &u8| unit.is_ascii_alphanumeric();
        let units = place.encode_utf16().map(|unit| u8::try_from(unit).ok().filter(is_kept));
        units.map(|unit| unit.map_or('-', char::from)).take(LONGEST_NAME).collect()
    };
    let subfolders = files.folders();
    let is_ours = |name: &str| {
        let name = name.get(..LONGEST_NAME).unwrap_or(name);
        checkouts.iter().filter(|root| name.starts_with(&encode(root))).any(|root| {
            name.starts_with(&encode(&format!("{root}/.claude/worktrees/")))
                || subfolders.iter().any(|dir| name == encode(&path::join(root, dir)))
        })
    };
    let projects = folder("CLAUDE_CONFIG_DIR", ".claude").map(|dir| entries(&dir.join("projects")));
    let projects = projects.into_iter().flatten();
    projects.filter(|dir| is_ours(&dir.file_name().unwrap_or_default().to_string_lossy())).collect()
}
