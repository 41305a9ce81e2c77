//! Logs each change to a file of the repository that git does not ignore.

use super::{Log, Record};
use crate::sample::witness::log::version;
use crate::support::git::Ignores;
use crate::support::path;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

pub struct Watcher {
    inotify: OwnedFd,
    repo: PathBuf,
    ignores: Ignores<'static>,
    /// The folder of each watch, from the repository's root.
    folders: HashMap<i32, String>,
    /// What each file held when it was last logged.
    versions: HashMap<String, String>,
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
    pub fn drain(&mut self, log: &mut Log) {
        for (name, event) in self.events() {
            if event.contains(ReadFlags::QUEUE_OVERFLOW) {
                log.write(&Record::LostWrites);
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
    }

    fn events(&self) -> Vec<(String, ReadFlags)> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut events = Vec::new();
        while let Ok(event) = reader.next() {
            match (self.folders.get(&event.wd()), event.file_name()) {
                (Some(folder), Some(name)) => {
                    events.push((path::join(folder, &name.to_string_lossy()), event.events()));
                }
                _ if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    events.push((String::new(), event.events()));
                }
                _ => {}
            }
        }
        events
    }

    fn log_file(&mut self, name: String, log: &mut Log) {
        if path::name(&name) == ".git" || self.ignores.root_or_cache(&name).is_some() {
            return;
        }
        let version = version(&self.repo.join(&name));
        if self.versions.insert(name.clone(), version.clone()).as_ref() != Some(&version) {
            let at = log.now();
            log.write(&Record::Wrote { path: name, version, at });
        }
    }
}
