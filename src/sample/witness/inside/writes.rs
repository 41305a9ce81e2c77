//! Logs each change to a file of the repository that git does not ignore.

use super::{Log, Record};
use crate::sample::witness::log::version;
use crate::support::git::Ignores;
use crate::support::path;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use std::collections::{BTreeMap, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

/// A file that stays open is looked at no more often than this, in microseconds, since it may be a log
/// that grows with every program.
const BETWEEN_LOOKS: u64 = 100_000;

/// Which of the files that have been written to, and not closed, are to be logged now. Until it is
/// closed, a file may hold half of what is being written.
#[derive(Clone, Copy, PartialEq)]
pub enum Unclosed {
    None,
    /// Those that have not been looked at lately.
    Due,
    All,
}

/// One piece of news from inotify.
pub struct Notice {
    pub watch: i32,
    /// The file's name, if the watch is on its folder.
    name: Option<String>,
    pub flags: ReadFlags,
}

/// Empties an inotify's queue.
pub fn events(inotify: &OwnedFd) -> Vec<Notice> {
    let mut buffer = [MaybeUninit::uninit(); 16 << 10];
    let mut reader = inotify::Reader::new(inotify, &mut buffer);
    let mut notices = Vec::new();
    while let Ok(event) = reader.next() {
        let name = event.file_name().map(|name| name.to_string_lossy().into_owned());
        notices.push(Notice { watch: event.wd(), name, flags: event.events() });
    }
    notices
}

pub struct Watcher {
    inotify: OwnedFd,
    repo: PathBuf,
    ignores: Ignores<'static>,
    /// The folder of each watch, from the repository's root.
    folders: HashMap<i32, String>,
    /// What each file held when it was last looked at, and the time of that look.
    versions: HashMap<String, (String, u64)>,
    /// The files that have been written to since they were last looked at, each with its latest write's time.
    unclosed: BTreeMap<String, u64>,
}

impl Watcher {
    /// Watches the current folder. Where that is not possible, it logs that the writes are lost.
    pub fn start(log: &mut Log) -> Option<Self> {
        let watcher = Self::of_current_folder();
        if watcher.is_none() {
            log.write(&Record::LostWrites);
        }
        watcher
    }

    fn of_current_folder() -> Option<Self> {
        let repo = std::env::current_dir().ok()?;
        let root = repo.clone();
        let read = move |name: &str| {
            std::fs::read_to_string(Some(root.join(name)).filter(|file| file.is_file())?).ok()
        };
        let mut watcher = Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            repo,
            ignores: Ignores::new(read),
            folders: HashMap::new(),
            versions: HashMap::new(),
            unclosed: BTreeMap::new(),
        };
        watcher.watch("").ok()?;
        Some(watcher)
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }

    /// Whether a file is the repository's own.
    pub fn watches(&mut self, file: &Path) -> bool {
        let name =
            file.strip_prefix(&self.repo).map(|name| path::join("", &name.to_string_lossy()));
        name.is_ok_and(|name| path::is_inside(&name) && self.ignores.root(&name).is_none())
    }

    /// Watches a folder and those below it, and gives the files in them.
    fn watch(&mut self, top: &str) -> Result<Vec<String>, Errno> {
        let events = WatchFlags::CLOSE_WRITE
            | WatchFlags::MODIFY
            | WatchFlags::CREATE
            | WatchFlags::DELETE
            | WatchFlags::MOVE
            | WatchFlags::ATTRIB
            | WatchFlags::ONLYDIR
            | WatchFlags::DONT_FOLLOW;
        let mut files = Vec::new();
        let mut queue = vec![top.to_owned()];
        while let Some(folder) = queue.pop() {
            if self.is_left_out(&folder) {
                continue;
            }
            match inotify::add_watch(&self.inotify, self.repo.join(&folder), events) {
                Ok(watch) => self.folders.insert(watch, folder.clone()),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => continue,
                Err(error) => return Err(error),
            };
            for entry in self.repo.join(&folder).read_dir().into_iter().flatten().flatten() {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                let name = path::join(&folder, &entry.file_name().to_string_lossy());
                if is_folder { queue.push(name) } else { files.push(name) }
            }
        }
        Ok(files)
    }

    fn is_left_out(&mut self, folder: &str) -> bool {
        if folder.is_empty() {
            return false;
        }
        let ignored = self.ignores.root_or_cache(&format!("{folder}/file"));
        path::name(folder) == ".git" || ignored.is_some_and(|root| root.len() <= folder.len())
    }

    /// Logs whatever has been written since the last call.
    pub fn drain(&mut self, log: &mut Log, unclosed: Unclosed) {
        for Notice { watch, name, flags: event } in events(&self.inotify) {
            if event.contains(ReadFlags::QUEUE_OVERFLOW) {
                log.write(&Record::LostWrites);
            }
            let Some((folder, name)) = self.folders.get(&watch).zip(name) else { continue };
            let name = path::join(folder, &name);
            if event.contains(ReadFlags::MODIFY) {
                self.unclosed.insert(name, log.now());
            } else if !event.contains(ReadFlags::ISDIR) {
                self.log_file(name, log);
            } else if event.contains(ReadFlags::MOVED_FROM) && !self.is_left_out(&name) {
                let at = log.now();
                log.write(&Record::MovedFolder { path: name, at });
            } else if event.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
                match self.watch(&name) {
                    Ok(files) => files.into_iter().for_each(|file| self.log_file(file, log)),
                    Err(_) => log.write(&Record::LostWrites),
                }
            }
        }
        if unclosed != Unclosed::None {
            self.log_unclosed(unclosed, log);
        }
    }

    fn log_unclosed(&mut self, which: Unclosed, log: &mut Log) {
        let now = log.now();
        let is_due = |name: &&String| {
            let last_look = self.versions.get(*name).map(|(_, at)| *at);
            which == Unclosed::All || last_look.is_none_or(|at| at + BETWEEN_LOOKS <= now)
        };
        let due: Vec<String> = self.unclosed.keys().filter(is_due).cloned().collect();
        due.into_iter().for_each(|name| self.log_file(name, log));
    }

    /// A write is logged with the time at which it was made, however much later its file is closed.
    fn log_file(&mut self, name: String, log: &mut Log) {
        let written_at = self.unclosed.remove(&name);
        if path::name(&name) == ".git" || self.ignores.root_or_cache(&name).is_some() {
            return;
        }
        let (version, now) = (version(&self.repo.join(&name)), log.now());
        let before = self.versions.insert(name.clone(), (version.clone(), now));
        if before.is_none_or(|(before, _)| before != version) {
            log.write(&Record::Wrote { path: name, version, at: written_at.unwrap_or(now) });
        }
    }
}
