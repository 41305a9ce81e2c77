//! Notices a full disk. What fails for want of room says nothing about the instructions.

use anyhow::{Result, ensure};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// With less than this free, a write may already have failed and been cleaned away.
const LEAST_FREE_BYTES: u64 = 32 << 20;
const LEAST_FREE_FILES: u64 = 100;
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

fn ensure_room(dir: &Path) -> Result<()> {
    let disk = rustix::fs::statvfs(dir)?;
    let has_bytes = disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize >= LEAST_FREE_BYTES;
    // Some file systems have no fixed number of files, and give it as zero.
    let has_files = disk.f_files == 0 || disk.f_favail >= LEAST_FREE_FILES;
    ensure!(
        has_bytes && has_files,
        "the disk that holds the workspaces is full; make room, or set TMPDIR to a folder on another"
    );
    Ok(())
}

/// Does the work, and fails if the disk was full at any moment of it.
pub fn with_room<T>(dir: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    ensure_room(dir)?;
    let (working, has_ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            while has_ended.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout) {
                ensure_room(dir)?;
            }
            ensure_room(dir)
        });
        let result = work();
        drop(working);
        watcher.join().expect("the watcher does not panic")?;
        result
    })
}
