//! The temporary folder that holds a run's workspaces, and the clearing of those left by a kill.

use anyhow::{Context, Result};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const PREFIX: &str = "pc-scratch-";

pub struct Scratch {
    dir: PathBuf,
    /// Held for as long as this process lives: a folder that no one holds is abandoned.
    _lock: File,
}

impl Scratch {
    /// Hosts load instructions from the folders above them, so it lies outside checkout and home.
    pub fn create(checkout: &[PathBuf]) -> Result<Self> {
        let home = crate::sandbox::home();
        let avoided = checkout.iter().chain([&home]).filter_map(|dir| dir.canonicalize().ok());
        let avoided: Vec<PathBuf> = avoided.filter(|dir| dir.parent().is_some()).collect();
        let mut places = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        if cfg!(target_os = "macos") {
            // Its usual temporary folder is so deep that no socket's path would fit below it.
            places.swap(0, 1);
        }
        let mut places = places.iter().filter_map(|dir| dir.canonicalize().ok());
        let base = places.find(|dir| !avoided.iter().any(|other| dir.starts_with(other)));
        let base = base.context("set TMPDIR to a folder outside your checkout and your home")?;
        clear_abandoned(&base);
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
                return Ok(Self { dir, _lock: lock });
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
        let _ = remove(&self.dir);
    }
}

fn clear_abandoned(base: &Path) {
    let own = rustix::process::geteuid().as_raw();
    for entry in base.read_dir().into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|about| about.is_dir() && about.uid() == own);
        if let Some(_held) = is_ours
            .then(|| File::open(entry.path()).ok())
            .flatten()
            .filter(|dir| dir.try_lock().is_ok())
        {
            let _ = remove(&entry.path());
        }
    }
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
