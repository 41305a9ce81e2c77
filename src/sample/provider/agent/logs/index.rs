//! Sorts log files into sessions: the longest copy of each, with the logs of its sub-agents.

use super::file::{self, is_named_as_a_log};
use super::forks::Ancestry;
use super::heading::Fork;
use super::resumed::Tail;
use super::{Heading, Writer};
use crate::sample::provider::agent::rollouts::Role;
use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 4 << 30;

#[derive(Debug)]
pub struct Session {
    pub file: PathBuf,
    pub heading: Heading,
    /// The logs of its sub-agents and of theirs, each with its id.
    pub(super) children: Vec<(String, PathBuf)>,
    pub(super) ancestry: Ancestry,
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
    /// How many logs are of an agent's own chores, such as the review of an approval.
    pub chores: usize,
    pub skipped: Vec<Skipped>,
}

struct Log {
    file: PathBuf,
    bytes: u64,
    heading: Heading,
    tail: Tail,
    /// The ids that its session had before it was resumed.
    earlier_ids: Vec<String>,
    /// False for one that was only found near a log that was asked for.
    is_asked_for: bool,
}

impl Log {
    fn open(file: &Path) -> Result<Self> {
        let bytes = file.metadata()?.len();
        ensure!(bytes <= MOST_BYTES, "it is over the limit of 4 GiB");
        let mut heading = Heading::of(file)?;
        let may_be_resumed = heading.writer == Writer::Claude && heading.role == Role::Session;
        let tail = if may_be_resumed { Tail::of(file, bytes)? } else { Tail::default() };
        let latest = tail.session.clone().filter(|id| *id != heading.id);
        let earlier_ids: Vec<String> =
            latest.map(|id| std::mem::replace(&mut heading.id, id)).into_iter().collect();
        heading.fork = heading.fork.or(earlier_ids.first().cloned().map(Fork::CopyOf));
        Ok(Self { file: file.into(), bytes, heading, tail, earlier_ids, is_asked_for: true })
    }

    /// What its copies share. A thread that Codex has wound back keeps its id in a new log, which
    /// is no copy of the old one.
    fn identity(&self) -> (Writer, String, Option<Fork>) {
        let start = self.heading.fork.clone().filter(|fork| matches!(fork, Fork::From(_)));
        (self.heading.writer, self.heading.id.clone(), start)
    }

    /// The size of its text. A copy that cannot be decompressed counts as the shortest.
    fn length(&self) -> u64 {
        if !file::is_compressed(&self.file) {
            return self.bytes;
        }
        let text = file::open(&self.file, 0);
        text.and_then(|mut text| std::io::copy(&mut text, &mut std::io::sink())).unwrap_or(0)
    }
}

/// The files below a folder that may be logs. A folder that cannot be listed is among them, so that
/// it is named as skipped.
pub fn files_below(dir: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(dir).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if is_a_log(entry.path()) => files.push(entry.into_path()),
            Err(error) if error.io_error().is_some_and(|it| it.kind() != ErrorKind::NotFound) => {
                files.extend(error.path().map(Path::to_owned))
            }
            _ => {}
        }
    }
    files
}

fn is_a_log(file: &Path) -> bool {
    is_named_as_a_log(file) && file.is_file()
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
        let (children, _) = open(&near, |heading| matches!(heading.role, Role::SubAgent(_)));
        logs.extend(children.into_iter().map(|log| Log { is_asked_for: false, ..log }));
        Ok(Self::of_logs(logs, skipped))
    }

    /// Of the wanted ones among these files. It keeps nothing of the others.
    pub fn of_files(files: &[PathBuf], is_wanted: impl Fn(&Heading) -> bool + Sync) -> Self {
        let (logs, skipped) = open(files, is_wanted);
        Self::of_logs(logs, skipped)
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

    fn of_logs(logs: Vec<Log>, mut skipped: Vec<Skipped>) -> Self {
        let asked_for = |logs: &[Log]| logs.iter().filter(|log| log.is_asked_for).count();
        let with_copies = asked_for(&logs);
        let logs = without_copies(logs);
        let copies = with_copies - asked_for(&logs);

        let own_ids: HashSet<String> = logs.iter().map(|log| log.heading.id.clone()).collect();
        let (mut mains, mut children) = (Vec::new(), HashMap::<String, Vec<Log>>::new());
        let mut chores = 0;
        for log in logs {
            match log.heading.role.clone() {
                Role::Session => mains.push(log),
                Role::SubAgent(parent) => children.entry(parent).or_default().push(log),
                Role::Chore => chores += 1,
            }
        }
        let mut sessions = Vec::new();
        for Log { file, heading, mut earlier_ids, .. } in mains {
            earlier_ids.retain(|id| !own_ids.contains(id));
            let mut parents = [earlier_ids, vec![heading.id.clone()]].concat();
            let mut session =
                Session { file, heading, children: Vec::new(), ancestry: Ancestry::None };
            while let Some(parent) = parents.pop() {
                for child in children.remove(&parent).unwrap_or_default() {
                    parents.push(child.heading.id.clone());
                    session.children.push((child.heading.id, child.file));
                }
            }
            sessions.push(session);
        }
        let orphans = children.into_values().flatten().filter(|log| log.is_asked_for);
        skipped.extend(
            orphans
                .map(|log| Skipped::new(&log.file, "it is a sub-agent's log; give its parent's")),
        );
        find_ancestors(&mut sessions);
        Self { sessions, copies, chores, skipped }
    }
}

/// Tells each fork which logs already count the history that it may have copied.
fn find_ancestors(sessions: &mut [Session]) {
    sessions.sort_by_key(|it| (it.heading.fork.is_some(), it.heading.started, it.file.clone()));
    let files: HashMap<String, PathBuf> =
        sessions.iter().rev().map(|it| (it.heading.id.clone(), it.file.clone())).collect();
    let mut families = HashMap::<String, Vec<PathBuf>>::new();
    for session in sessions {
        let heading = &session.heading;
        // Claude Code's forks need not name their origin, but they share its first message.
        let family = match (&heading.first_message, &heading.fork) {
            (Some(first_message), _) => first_message,
            (None, Some(Fork::CopyOf(origin))) => origin,
            (None, Some(Fork::From(_))) => {
                session.ancestry = Ancestry::GoesOn;
                continue;
            }
            (None, None) => continue,
        };
        // Where the origin's log is gone, the first of its forks counts the history.
        let elders = families.entry(family.clone()).or_default();
        let earlier = match files.get(family).filter(|origin| **origin != session.file) {
            Some(origin) => vec![origin.clone()],
            None => elders.clone(),
        };
        elders.push(session.file.clone());
        session.ancestry = Ancestry::MayCopy(earlier);
    }
}

/// A log is a copy if a longer one has its id, or resumes it.
fn without_copies(mut logs: Vec<Log>) -> Vec<Log> {
    let mut namesakes = HashMap::<_, usize>::new();
    for log in &logs {
        *namesakes.entry(log.identity()).or_default() += 1;
    }
    logs.sort_by_cached_key(|log| {
        std::cmp::Reverse(if namesakes[&log.identity()] > 1 { log.length() } else { log.bytes })
    });
    let mut identities = HashSet::new();
    logs.retain(|log| identities.insert(log.identity()));

    let mut kept: Vec<Log> = Vec::new();
    let mut by_start = HashMap::<String, Vec<usize>>::new();
    for log in logs {
        if let Some(start) = log.heading.first_message.clone() {
            let alike = by_start.entry(start).or_default();
            if let Some(longer) = alike.iter().find(|longer| log.tail.is_in(&kept[**longer].file)) {
                kept[*longer].earlier_ids.push(log.heading.id);
                continue;
            }
            alike.push(kept.len());
        }
        kept.push(log);
    }
    kept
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
