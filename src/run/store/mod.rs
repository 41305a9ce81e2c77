//! A run on disk: the source of truth, from which every report can be made again.
//!
//! `run.json` says what was asked and how it ended. `samples.jsonl` gets one line for each sample.

mod catalog;
mod files;
mod fingerprint;
mod manifest;
mod merge;
mod migrations;
mod part;
mod samples;

pub use catalog::Catalog;
pub use files::{write_new, write_whole};
pub use fingerprint::{Difference, FileHashes, Fingerprint, InstructionSet, hash_of_text};
pub use manifest::{Conclusion, FORMAT, Manifest, RunKind, Split, StoredTask, Untracked};
pub use migrations::TaskDependencies;
pub use part::{Extent, Guard, Part, Remark};
pub use samples::{Line, Sample, Writer};

use crate::model::config::EvalFolder;
use crate::support::path;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MANIFEST: &str = "run.json";
const LOG: &str = "run.log";
const INSTRUCTIONS: &str = "instructions";

#[derive(Debug, Clone)]
pub struct Run {
    pub dir: PathBuf,
    pub manifest: Manifest,
}

/// The folder that holds every run.
fn runs_folder(folder: &EvalFolder) -> PathBuf {
    folder.path("reports/runs")
}

/// A run's folder is named by when it started, and then by this.
fn run_folder(folder: &EvalFolder, started: jiff::Timestamp, suffix: &str) -> PathBuf {
    runs_folder(folder).join(format!("{}-{suffix}", catalog::dated(started)))
}

/// Makes the folder of runs if need be, and keeps it out of git.
pub fn prepare_runs_folder(runs: &Path) -> Result<()> {
    write_new(&runs.join(".gitignore"), "*\n").map(drop)
}

impl Run {
    pub fn create(folder: &EvalFolder, manifest: Manifest) -> Result<(Self, Writer)> {
        let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(4).collect();
        let dir = run_folder(folder, manifest.started, &suffix);
        Self::create_at(dir, manifest, |_, _| Ok(()))
    }

    /// The run appears whole or not at all.
    fn create_at(
        dir: PathBuf,
        manifest: Manifest,
        fill: impl FnOnce(&mut Manifest, &mut Writer) -> Result<()>,
    ) -> Result<(Self, Writer)> {
        let runs = dir.parent().context("a run lies in a folder")?;
        prepare_runs_folder(runs)?;
        let draft = tempfile::tempdir_in(runs)?;
        let mut run = Self { dir: draft.path().to_owned(), manifest };
        let mut writer = run.writer()?;
        fill(&mut run.manifest, &mut writer)?;
        run.save()?;
        fs::rename(draft.keep(), &dir)?;
        writer.moved_to(&dir);
        run.dir = dir;
        Ok((run, writer))
    }

    /// Writes the manifest, and any instruction file that is not stored yet.
    pub fn save(&self) -> Result<()> {
        let instructions = self.dir.join(INSTRUCTIONS);
        fs::create_dir_all(&instructions)?;
        for file in self.manifest.arms.values().flat_map(|arm| arm.files.values()) {
            if !instructions.join(&file.digest).exists() {
                write_whole(&instructions.join(&file.digest), &file.bytes)?;
            }
        }
        write_whole(&self.dir.join(MANIFEST), &serde_json::to_vec_pretty(&self.manifest)?)
    }

    /// Opens the manifest alone; the instruction files stay empty until `with_instructions`.
    fn open(dir: &Path) -> Result<Self> {
        let file = dir.join(MANIFEST);
        let text =
            fs::read(&file).with_context(|| format!("{} is no stored run", dir.display()))?;
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let manifest = match serde_json::from_slice(&text) {
            Ok(Versioned { format: 1 }) => migrations::from_format_1(&text),
            Ok(Versioned { format: 2 }) => migrations::from_format_2(&text),
            Ok(Versioned { format: FORMAT }) => serde_json::from_slice(&text).map_err(Into::into),
            Ok(Versioned { format }) => {
                bail!(
                    "{} has format {format}, from a newer prunecheck; upgrade to read it",
                    file.display()
                )
            }
            Err(error) => Err(error.into()),
        };
        let manifest = manifest
            .and_then(|manifest| manifest.check().map(|()| manifest))
            .with_context(|| format!("{} is damaged", file.display()))?;
        Ok(Self { dir: dir.canonicalize()?, manifest })
    }

    pub fn with_instructions(mut self) -> Result<Self> {
        let mut read: HashMap<String, Arc<[u8]>> = HashMap::new();
        for (name, file) in self.manifest.arms.values_mut().flat_map(|arm| &mut arm.files) {
            let stays_inside = path::is_inside(name) && path::join("", name) == *name;
            let is_digest = file.digest.bytes().all(|byte| byte.is_ascii_hexdigit());
            ensure!(stays_inside && is_digest, "{MANIFEST} is damaged at {name}");
            if !read.contains_key(&file.digest) {
                let bytes = fs::read(self.dir.join(INSTRUCTIONS).join(&file.digest))
                    .with_context(|| format!("{} has lost {name}", self.dir.display()))?;
                ensure!(
                    crate::support::text::digest(&bytes) == file.digest,
                    "{name} is damaged in {}",
                    self.dir.display()
                );
                read.insert(file.digest.clone(), bytes.into());
            }
            file.bytes = read[&file.digest].clone();
        }
        if self.manifest.is_half_migrated {
            migrations::finish(&mut self.manifest)?;
        }
        Ok(self)
    }

    /// A run by its path, its folder's name, or `latest`, with its instructions.
    pub fn find(folder: &EvalFolder, name: &str) -> Result<Self> {
        if name == "latest" {
            return Catalog::read(folder).latest()?.with_instructions();
        }
        let places = [PathBuf::from(name), folder.root.join(name), runs_folder(folder).join(name)];
        match places.iter().find(|dir| dir.join(MANIFEST).exists()) {
            Some(dir) => Self::open(dir)?.with_instructions(),
            None => bail!("`{name}` is no stored run; `prunecheck history` lists them"),
        }
    }

    /// From now on, this process logs into the run's folder.
    pub fn keep_the_log(&self) -> Result<()> {
        Ok(crate::support::log::keep_in(&self.dir.join(LOG))?)
    }

    /// The name of its folder, by which commands find it.
    pub fn folder_name(&self) -> String {
        self.dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Its path as reports show it.
    pub fn name(&self, folder: &EvalFolder) -> String {
        self.dir.strip_prefix(&folder.root).unwrap_or(&self.dir).display().to_string()
    }
}
