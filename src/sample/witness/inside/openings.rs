//! Logs each opening of a file that some check forbids the agent to read.
//!
//! It has a queue of its own, so that a flood of openings loses no write.

use super::writes::events;
use super::{Log, Record};
use crate::support::path::Glob;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use std::collections::{BTreeSet, HashMap};
use std::os::fd::OwnedFd;

pub struct Openings {
    inotify: OwnedFd,
    /// The file of each watch, from the repository's root.
    files: HashMap<i32, String>,
}

impl Openings {
    /// Watches the matching files that the current folder has now.
    pub fn start(globs: Vec<Glob>, log: &mut Log) -> Option<Self> {
        if globs.is_empty() {
            return None;
        }
        let openings = Self::of(&globs);
        if openings.is_none() {
            log.write(&Record::LostOpenings);
        }
        openings
    }

    fn of(globs: &[Glob]) -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let mut files = HashMap::new();
        let entries = walkdir::WalkDir::new(".").into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry.ok()?;
            let name = entry.path().strip_prefix(".").ok()?.to_string_lossy();
            if entry.file_type().is_file() && globs.iter().any(|glob| glob.matches(&name)) {
                let watch = inotify::add_watch(&inotify, entry.path(), WatchFlags::OPEN).ok()?;
                files.insert(watch, name.into_owned());
            }
        }
        Some(Self { inotify, files })
    }

    /// Logs whatever has been opened since the last call.
    pub fn drain(&self, log: &mut Log) {
        let mut opened = BTreeSet::new();
        for event in events(&self.inotify) {
            if event.flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                log.write(&Record::LostOpenings);
            }
            opened.extend(
                self.files.get(&event.watch).filter(|_| event.flags.contains(ReadFlags::OPEN)),
            );
        }
        for path in opened {
            let at = log.now();
            log.write(&Record::Opened { path: path.clone(), at });
        }
    }
}
