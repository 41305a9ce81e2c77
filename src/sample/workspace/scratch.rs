//! The temporary folder that holds a run's workspaces, and the clearing of those left by a kill.

use crate::support::git::Tree;
use crate::support::process::{self, Cancel};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

/// The first argument that makes this program remove the abandoned folders in a place.
pub const SWEEP: &str = "--sweep";
const PREFIX: &str = "pc-scratch-";
/// On macOS a longer TMPDIR gives way to `/tmp`.
const LONGEST_BASE: usize = 32;
/// After a signal, the sweeper has this long before it is left to finish alone.
const PATIENCE: Duration = Duration::from_millis(300);
/// Removing the copies of a larger repository takes seconds, for which the user need not wait.
const MOST_FILES_WAITED_FOR: usize = 5000;

pub struct Scratch {
    dir: PathBuf,
    /// Held for as long as this process lives: a folder that no one holds is abandoned.
    lock: File,
    cancel: Cancel,
    is_large: bool,
}

impl Scratch {
    /// Hosts load instructions from the folders above them, so it lies outside checkout and home.
    pub fn create(code: &Tree, cancel: &Cancel) -> Result<Self> {
        let checkout = code.repo.folders();
        let home = crate::sample::sandbox::home();
        let avoided = checkout.iter().chain([&home]).filter_map(|dir| dir.canonicalize().ok());
        let avoided: Vec<PathBuf> = avoided.filter(|dir| dir.parent().is_some()).collect();
        let mut places = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        if cfg!(target_os = "macos") && places[0].as_os_str().len() > LONGEST_BASE {
            // Its usual temporary folder is so deep that no socket's path would fit below it.
            places.swap(0, 1);
        }
        let mut places = places.iter().filter_map(|dir| dir.canonicalize().ok());
        let base = places.find(|dir| !avoided.iter().any(|other| dir.starts_with(other)));
        let base = base.context("set TMPDIR to a folder outside your checkout and your home")?;
        let has_abandoned = abandoned(&base).count() > 0;
        if has_abandoned {
            wait_for(start_sweeper(&base)?, cancel)?;
        }
        loop {
            let mut builder = tempfile::Builder::new();
            let dir = builder
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(&base)?
                .keep();
            // Another run may take it for abandoned before it is locked.
            if let Some(lock) =
                File::open(&dir).ok().filter(|lock| lock.try_lock().is_ok() && dir.exists())
            {
                let is_large = code.entries.len() > MOST_FILES_WAITED_FOR;
                return Ok(Self { dir, lock, cancel: cancel.clone(), is_large });
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// A new folder whose name says nothing about what it holds.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(tempfile::Builder::new().prefix("").rand_bytes(10).tempdir_in(&self.dir)?.keep())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let base = self.dir.parent().unwrap_or(&self.dir);
        let _ = match self.lock.unlock().and_then(|()| start_sweeper(base)) {
            Ok(_) if self.is_large => Ok(()),
            Ok(sweeper) => wait_for(sweeper, &self.cancel),
            Err(_) => remove(&self.dir),
        };
    }
}

/// A process of its own, which can outlive the run.
fn start_sweeper(base: &Path) -> std::io::Result<Child> {
    let mut command = process::own_program()?;
    command.arg(SWEEP).arg(base).current_dir("/").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

fn wait_for(mut sweeper: Child, cancel: &Cancel) -> std::io::Result<()> {
    let started = Instant::now();
    while sweeper.try_wait()?.is_none() && !(cancel.is_set() && started.elapsed() > PATIENCE) {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// Removes this user's scratch folders in `base` that no run holds.
pub fn sweep(base: &Path) {
    for (dir, _lock) in abandoned(base) {
        let parts: Vec<_> = dir.read_dir().into_iter().flatten().flatten().collect();
        parts.par_iter().for_each(|part| _ = remove(&part.path()));
        let _ = remove(&dir);
    }
}

/// Each comes with its lock.
fn abandoned(base: &Path) -> impl Iterator<Item = (PathBuf, File)> {
    let own = rustix::process::geteuid().as_raw();
    let is_ours = move |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|about| about.is_dir() && about.uid() == own)
    };
    base.read_dir().into_iter().flatten().flatten().filter(is_ours).filter_map(|entry| {
        let lock = File::open(entry.path()).ok()?;
        lock.try_lock().ok()?;
        Some((entry.path(), lock))
    })
}

/// Removes a file or a tree, even one that an agent or Go's module cache made read-only.
pub fn remove(path: &Path) -> std::io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        path.read_dir()?.try_for_each(|entry| remove(&entry?.path()))?;
        fs::remove_dir(path)
    })
}
