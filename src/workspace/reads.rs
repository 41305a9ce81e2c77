//! Tells from access times that a program never opened some freshly written files.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Longer than a tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(15);

pub struct Watch(Vec<(PathBuf, Option<SystemTime>)>);

fn accessed(file: &Path) -> Option<SystemTime> {
    file.symlink_metadata().ok().filter(|about| about.is_file())?.accessed().ok()
}

impl Watch {
    pub fn new(files: impl Iterator<Item = PathBuf>) -> Self {
        let watch = Self(files.map(|file| (file.clone(), accessed(&file))).collect());
        std::thread::sleep(TICK);
        watch
    }

    /// An unchanged time is proof only if reading the file now does change it.
    pub fn proves_unread(self) -> bool {
        self.0.iter().all(|(file, before)| {
            before.is_some()
                && accessed(file) == *before
                && std::fs::read(file).is_ok()
                && accessed(file) != *before
        })
    }
}
