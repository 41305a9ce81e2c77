//! A draft on disk, so that nothing which was paid for is lost.
//!
//! Its folder lies among the stored runs, and is laid out as an eval folder: `packs/`, `fixtures/`, a
//! `prunecheck.yaml` if the drafter chose a `setup`, and the samples of its trial under `reports/`.

use super::Commission;
use crate::model::config::{self, EvalFolder};
use crate::run::store;
use crate::support::{path, text};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const RUNS: &str = "reports/runs";
const PREFIX: &str = "draft-";
const STATE: &str = "draft.json";
const MOST_FILES: usize = 2000;

/// The text of each file of a draft, by its path in the eval folder.
pub type Files = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    /// How often the provider was started.
    pub runs: usize,
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The drafter has not started, or was cut off.
    Writing,
    /// The drafter has said that it is done.
    Written,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct State {
    pub commission: Commission,
    pub stage: Stage,
    /// All that has been spent but for the samples of `trial`, which its own run counts.
    pub spent: Spent,
    /// The name of the run that holds the trial's samples so far.
    pub trial: Option<String>,
}

pub struct SavedDraft {
    dir: PathBuf,
    /// The folder's path from the repository's root.
    pub name: String,
    pub state: State,
    pub files: Files,
    /// Whether the disk holds all of `files`.
    is_on_disk: bool,
}

impl std::ops::Add for Spent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let cost = self.cost.into_iter().chain(other.cost).reduce(|sum, cost| sum + cost);
        Self { runs: self.runs + other.runs, cost }
    }
}

impl SavedDraft {
    /// Makes the folder at once, so that a disk which has no room shows before anything is spent.
    pub fn create(folder: &EvalFolder, commission: Commission) -> Result<Self> {
        let runs = folder.path(RUNS);
        store::prepare_runs_folder(&runs)?;
        let prefix = format!("{PREFIX}{}-", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
        let dir = tempfile::Builder::new().prefix(&prefix).rand_bytes(4).tempdir_in(runs)?.keep();
        let state =
            State { commission, stage: Stage::Writing, spent: Spent::default(), trial: None };
        let draft = Self::at(folder, dir, state, Files::new());
        draft.save_state()?;
        Ok(draft)
    }

    /// A draft by its path, its folder's name, or `latest`.
    pub fn find(folder: &EvalFolder, name: &str) -> Result<Self> {
        let runs = folder.path(RUNS);
        let places: Vec<PathBuf> = if name == "latest" {
            runs.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
        } else {
            vec![name.into(), folder.root.join(name), runs.join(name)]
        };
        let dir = places.into_iter().filter(|dir| dir.join(STATE).exists()).max();
        let dir = dir.with_context(|| match name {
            "latest" => "there is no unfinished draft to resume".into(),
            _ => format!("`{name}` is no saved draft; they lie in {}", folder.name(RUNS)),
        })?;
        let dir = dir.canonicalize()?;
        let file = dir.join(STATE);
        let state = serde_json::from_slice(&std::fs::read(&file)?)
            .with_context(|| format!("{} is damaged", file.display()))?;
        let files = read_files(&dir)?;
        Ok(Self::at(folder, dir, state, files))
    }

    fn at(folder: &EvalFolder, dir: PathBuf, state: State, files: Files) -> Self {
        let name = dir.strip_prefix(&folder.root).unwrap_or(&dir).display().to_string();
        Self { dir, name, state, files, is_on_disk: true }
    }

    /// The draft's folder as an eval folder, in which its trial is stored.
    pub fn as_eval_folder(&self, folder: &EvalFolder) -> EvalFolder {
        EvalFolder { prefix: String::new(), ..folder.elsewhere(&self.dir) }
    }

    pub fn save_state(&self) -> Result<()> {
        store::write_whole(&self.dir.join(STATE), &serde_json::to_vec_pretty(&self.state)?)
    }

    /// Puts these files in the place of the draft's, and saves them with its state.
    pub fn save(&mut self, files: Files) -> Result<()> {
        let old = std::mem::replace(&mut self.files, files);
        self.is_on_disk = false;
        for (name, text) in &self.files {
            let file = self.dir.join(name);
            std::fs::create_dir_all(file.parent().unwrap_or(&self.dir))?;
            store::write_whole(&file, text.as_bytes())?;
        }
        for name in old.keys().filter(|name| !self.files.contains_key(*name)) {
            std::fs::remove_file(self.dir.join(name))?;
        }
        self.is_on_disk = true;
        self.save_state()
    }

    pub fn has_a_pack(&self) -> bool {
        self.files.keys().any(|name| name.starts_with("packs/"))
    }

    pub fn discard(&self) {
        // A folder that is left costs only its room.
        let _ = std::fs::remove_dir_all(&self.dir);
    }

    /// Tells the user how to go on with a draft that could not be finished. If the disk could not take
    /// the draft, this holds the draft itself.
    pub fn way_back(&self) -> String {
        if self.is_on_disk {
            return format!(
                "The draft is kept in {}, where you may edit it. To go on with it, run `prunecheck draft --resume`.",
                self.name
            );
        }
        let files = self.files.iter().map(|(name, text)| format!("==> {name} <==\n{text}"));
        format!(
            "The draft could not be saved, so here it is.\n\n{}",
            files.collect::<Vec<_>>().join("\n")
        )
    }
}

/// The packs, the fixtures and the configuration in a folder. No link is followed out of it.
pub(super) fn read_files(root: &Path) -> Result<Files> {
    let mut files = Files::new();
    let places = ["packs", "fixtures", config::FILE].map(|name| root.join(name));
    for place in places.iter().filter(|place| path::is_real(place)) {
        for entry in walkdir::WalkDir::new(place).into_iter().flatten() {
            let name = entry.path().strip_prefix(root)?.to_string_lossy().into_owned();
            if entry.file_type().is_file() && ["yaml", "yml"].contains(&&*path::extension(&name)) {
                files.insert(name.clone(), text::read(entry.path(), &name)?);
                ensure!(files.len() <= MOST_FILES, "the draft has more than {MOST_FILES} files");
            }
        }
    }
    Ok(files)
}
