//! Sorts log files into sessions: the longest copy of each, with the logs of its sub-agents.

use super::{Heading, Writer};
use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde::Serialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 4 << 30;

#[derive(Debug)]
pub struct Session {
    pub file: PathBuf,
    pub heading: Heading,
    /// The logs of its sub-agents and of theirs, each with its id.
    pub(super) children: Vec<(String, PathBuf)>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Skipped {
    pub file: String,
    pub why: String,
}

impl Skipped {
    pub fn new(file: &Path, why: impl std::fmt::Display) -> Self {
        Self { file: file.display().to_string(), why: format!("{why:#}") }
    }
}

#[derive(Debug, Default)]
pub struct Index {
    pub sessions: Vec<Session>,
    /// How many files are further copies of a log.
    pub copies: usize,
    pub skipped: Vec<Skipped>,
}

struct Log {
    file: PathBuf,
    bytes: u64,
    heading: Heading,
}

impl Log {
    fn open(file: &Path) -> Result<Self> {
        let bytes = file.metadata()?.len();
        ensure!(bytes <= MOST_BYTES, "it is over the limit of 4 GiB");
        Ok(Self { file: file.into(), bytes, heading: Heading::of(file)? })
    }
}

/// The files below a folder that may be logs.
pub fn files_below(dir: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().flatten();
    entries.map(|entry| entry.into_path()).filter(|file| is_a_log(file)).collect()
}

fn is_a_log(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
        && file.is_file()
}

/// Where the sub-agents of one log may have theirs.
fn files_near(log: &Log) -> Vec<PathBuf> {
    let dir = log.file.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new("."));
    let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let beside = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let beside = beside.filter(|file| is_a_log(file));
    // Codex has a folder for each year, month and day, and its names start with the time.
    let is_dated = dir.ancestors().take(3).all(|it| name(it).parse::<u16>().is_ok());
    match (log.heading.writer, dir.ancestors().nth(3)) {
        (Writer::Claude, _) => {
            let below = files_below(&log.file.with_extension("").join("subagents"));
            beside.filter(|file| name(file).starts_with("agent-")).chain(below).collect()
        }
        (Writer::Codex, Some(top)) if is_dated => {
            files_below(top).into_iter().filter(|file| name(file) > name(&log.file)).collect()
        }
        (Writer::Codex, _) => beside.collect(),
        (Writer::Copilot, _) => Vec::new(),
    }
}

impl Index {
    /// Of these files, and of those below these folders.
    pub fn of_paths(paths: &[PathBuf]) -> Result<Self> {
        let (mut files, mut near) = (IndexSet::new(), IndexSet::new());
        for path in paths {
            ensure!(path.exists(), "there is no file or folder {}", path.display());
            if path.is_dir() {
                files.extend(files_below(path));
            } else {
                files.insert(path.clone());
                near.extend(Log::open(path).iter().flat_map(files_near));
            }
        }
        let near: Vec<PathBuf> = near.difference(&files).cloned().collect();
        let (mut logs, skipped) = open(&Vec::from_iter(files), |_| true);
        let named = logs.len();
        logs.extend(open(&near, |heading| heading.parent.is_some()).0);
        Ok(Self::of_logs(logs, named, skipped))
    }

    /// Of the wanted ones among these files. It keeps nothing of the others.
    pub fn of_files(files: &[PathBuf], is_wanted: impl Fn(&Heading) -> bool + Sync) -> Self {
        let (logs, skipped) = open(files, is_wanted);
        let named = logs.len();
        Self::of_logs(logs, named, skipped)
    }

    /// The one session of one file.
    pub fn session(file: &Path) -> Result<Session> {
        let mut index = Self::of_paths(&[file.into()])?;
        match (index.sessions.pop(), index.skipped.pop()) {
            (Some(session), _) => Ok(session),
            (None, skipped) => {
                bail!("{}: {}", file.display(), skipped.map(|it| it.why).unwrap_or_default())
            }
        }
    }

    /// The logs after the first `named` were only found nearby.
    fn of_logs(logs: Vec<Log>, named: usize, skipped: Vec<Skipped>) -> Self {
        let mut index = Self { skipped, ..Self::default() };
        let mut longest = IndexMap::<_, (bool, Log)>::new();
        for (position, log) in logs.into_iter().enumerate() {
            let key = (log.heading.writer, log.heading.id.clone());
            let known = longest.get(&key).map(|(_, known)| known.bytes);
            index.copies += usize::from(known.is_some() && position < named);
            if known < Some(log.bytes) {
                longest.insert(key, (position < named, log));
            }
        }
        let mut children = HashMap::<String, Vec<(bool, Log)>>::new();
        for (is_named, log) in longest.into_values() {
            match log.heading.parent.clone() {
                Some(parent) => children.entry(parent).or_default().push((is_named, log)),
                None => index.sessions.push(Session {
                    file: log.file,
                    heading: log.heading,
                    children: Vec::new(),
                }),
            }
        }
        for session in &mut index.sessions {
            let mut parents = vec![session.heading.id.clone()];
            while let Some(parent) = parents.pop() {
                for (_, child) in children.remove(&parent).unwrap_or_default() {
                    parents.push(child.heading.id.clone());
                    session.children.push((child.heading.id, child.file));
                }
            }
        }
        let orphans = children.into_values().flatten().filter(|(is_named, _)| *is_named);
        index.skipped.extend(
            orphans.map(|(_, log)| {
                Skipped::new(&log.file, "it is a sub-agent's log; give its parent's")
            }),
        );
        index
    }
}

fn open(
    files: &[PathBuf],
    is_wanted: impl Fn(&Heading) -> bool + Sync,
) -> (Vec<Log>, Vec<Skipped>) {
    let opened =
        files.par_iter().map(|file| Log::open(file).map_err(|error| Skipped::new(file, error)));
    let wanted = opened.filter(|log| log.as_ref().map_or(true, |log| is_wanted(&log.heading)));
    wanted
        .partition_map(|log| log.map_or_else(rayon::iter::Either::Right, rayon::iter::Either::Left))
}
