//! The runs that an eval folder holds.

use super::{MANIFEST, Run, runs_folder};
use crate::model::config::EvalFolder;
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::path::PathBuf;

pub struct Catalog {
    /// Oldest first, and without their instructions.
    pub runs: Vec<Run>,
    /// The folders that do not open, each with why.
    unreadable: Vec<(PathBuf, anyhow::Error)>,
}

/// How a run's folder begins.
pub(super) fn dated(started: jiff::Timestamp) -> String {
    started.strftime("%Y%m%d-%H%M%S").to_string()
}

impl Catalog {
    pub fn read(folder: &EvalFolder) -> Self {
        let entries = runs_folder(folder).read_dir().into_iter().flatten().flatten();
        let dirs: Vec<PathBuf> = entries
            .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
            .map(|entry| entry.path())
            .filter(|dir| dir.join(MANIFEST).exists())
            .collect();
        let opened: Vec<Result<Run>> = dirs.par_iter().map(|dir| Run::open(dir)).collect();
        let mut catalog = Self { runs: Vec::new(), unreadable: Vec::new() };
        for (dir, run) in dirs.into_iter().zip(opened) {
            match run {
                Ok(run) => catalog.runs.push(run),
                Err(error) => catalog.unreadable.push((dir, error)),
            }
        }
        catalog.runs.sort_by_key(|run| run.manifest.started);
        catalog
    }

    /// Why each run that does not open is left out.
    pub fn warnings(&self) -> Vec<String> {
        self.unreadable.iter().map(|(_, error)| format!("{error:#}; it is left out")).collect()
    }

    pub fn latest(self) -> Result<Run> {
        self.latest_such(|_| true)?
            .context("there are no stored runs; make one with `prunecheck compare`")
    }

    /// Fails if a run that does not open may be later, since another would quietly take its place.
    pub fn latest_such(self, is_wanted: impl Fn(&Run) -> bool) -> Result<Option<Run>> {
        let latest = self.runs.into_iter().rfind(is_wanted);
        let since = latest.as_ref().map(|run| dated(run.manifest.started)).unwrap_or_default();
        for (dir, error) in self.unreadable {
            let name = dir.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(|c: char| c.is_ascii_digit()) && *name >= *since {
                return Err(error);
            }
        }
        Ok(latest)
    }
}
