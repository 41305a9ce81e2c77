//! Tells from access times that a program never opened some freshly written files, or listed some folders.

use std::fs::{self, File, FileTimes};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Longer than a tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(15);

pub struct Watch(Vec<(PathBuf, Option<SystemTime>)>);

fn accessed(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok().filter(|about| !about.is_symlink())?.accessed().ok()
}

fn read(path: &Path) -> bool {
    if path.is_dir() {
        return path.read_dir().map(Iterator::count).is_ok();
    }
    fs::read(path).is_ok()
}

impl Watch {
    pub fn new(paths: impl Iterator<Item = PathBuf>) -> Self {
        let mut watched = Vec::new();
        for path in paths {
            if path.is_dir() {
                // It has been listed already, and most systems note only the first time in a day.
                let long_ago = FileTimes::new().set_accessed(UNIX_EPOCH);
                let _ = File::open(&path).and_then(|folder| folder.set_times(long_ago));
            }
            let before = accessed(&path);
            watched.push((path, before));
        }
        if !watched.is_empty() {
            std::thread::sleep(TICK);
        }
        Self(watched)
    }

    /// An unchanged time is proof only if reading now does change it.
    pub fn proves_unread(self) -> bool {
        self.0.iter().all(|(path, before)| {
            before.is_some() && accessed(path) == *before && read(path) && accessed(path) != *before
        })
    }
}
