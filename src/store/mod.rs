//! A run on disk: the source of truth, from which everything else can be worked out again.
//!
//! `run.json` says what was asked. `samples.jsonl` gets one line for each sample as it finishes, so
//! a kill can tear only the last line, and that line is dropped.

mod manifest;
mod merge;

pub use manifest::{Design, FORMAT, Kind, Manifest, ProviderRecord, Shard, StoredTask};

use crate::config::EvalFolder;
use crate::transcript::Transcript;
use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MANIFEST: &str = "run.json";
const SAMPLES: &str = "samples.jsonl";
/// How much of a run is in memory at once while it is read.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sample {
    /// "pack/id".
    pub task: String,
    pub arm: String,
    /// Counts this task's samples in this arm, from 0. A replacement has the same round.
    pub round: u32,
    pub seed: u64,
    /// The checks that failed when it ran, by position in the task.
    pub failed: u64,
    pub undecided: u64,
    pub transcript: Transcript,
}

#[derive(Debug, Clone)]
pub struct Run {
    pub dir: PathBuf,
    pub manifest: Manifest,
}

/// The one process that may add to a run.
pub struct Writer {
    dir: PathBuf,
    file: File,
    length: u64,
    count: usize,
}

impl Run {
    pub fn folder(folder: &EvalFolder) -> PathBuf {
        folder.path("reports/runs")
    }

    pub fn create(folder: &EvalFolder, manifest: Manifest) -> Result<(Self, Writer)> {
        let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(4).collect();
        let dir = Self::folder(folder)
            .join(format!("{}-{suffix}", manifest.started.strftime("%Y%m%d-%H%M%S")));
        Self::create_at(folder, manifest, dir, |_| Ok(()))
    }

    /// The run appears whole or not at all.
    fn create_at(
        folder: &EvalFolder,
        manifest: Manifest,
        dir: PathBuf,
        fill: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<(Self, Writer)> {
        let runs = Self::folder(folder);
        write_new(&runs.join(".gitignore"), "*\n")?;
        let draft = tempfile::tempdir_in(&runs)?;
        let mut run = Self { dir: draft.path().to_owned(), manifest };
        run.save()?;
        let mut writer = run.writer()?;
        fill(&mut writer)?;
        fs::rename(draft.keep(), &dir)?;
        (run.dir, writer.dir) = (dir.clone(), dir);
        Ok((run, writer))
    }

    /// Writes the manifest, and any instruction file that is not stored yet.
    pub fn save(&self) -> Result<()> {
        let contents = self.dir.join("instructions");
        fs::create_dir_all(&contents)?;
        for file in self.manifest.arms.values().flat_map(|arm| arm.files.values()) {
            if !contents.join(&file.digest).exists() {
                write_whole(&contents.join(&file.digest), &file.bytes)?;
            }
        }
        write_whole(&self.dir.join(MANIFEST), &serde_json::to_vec_pretty(&self.manifest)?)
    }

    /// Opens the manifest alone; the instruction files stay empty until `with_instructions`.
    pub fn open(dir: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let shown = dir.join(MANIFEST).display().to_string();
        let text = fs::read(dir.join(MANIFEST))
            .with_context(|| format!("{} is no stored run", dir.display()))?;
        let Versioned { format } =
            serde_json::from_slice(&text).with_context(|| format!("{shown} is damaged"))?;
        ensure!(
            format <= FORMAT,
            "{shown} has format {format}, from a newer prunecheck; upgrade to read it"
        );
        let manifest =
            serde_json::from_slice(&text).with_context(|| format!("{shown} is damaged"))?;
        Ok(Self { dir: dir.canonicalize()?, manifest })
    }

    pub fn with_instructions(mut self) -> Result<Self> {
        let mut read: HashMap<String, Arc<[u8]>> = HashMap::new();
        for (name, file) in self.manifest.arms.values_mut().flat_map(|arm| &mut arm.files) {
            let stays_inside = crate::path::is_inside(name) && crate::path::join("", name) == *name;
            ensure!(
                stays_inside && file.digest.bytes().all(|byte| byte.is_ascii_hexdigit()),
                "{MANIFEST} is damaged at {name}"
            );
            if !read.contains_key(&file.digest) {
                let bytes = fs::read(self.dir.join("instructions").join(&file.digest));
                read.insert(
                    file.digest.clone(),
                    bytes
                        .with_context(|| format!("{} has lost {name}", self.dir.display()))?
                        .into(),
                );
            }
            file.bytes = read[&file.digest].clone();
        }
        Ok(self)
    }

    /// Every stored run, oldest first.
    pub fn list(folder: &EvalFolder) -> Result<Vec<Self>> {
        let entries = Self::folder(folder).read_dir().into_iter().flatten().flatten();
        let dirs = entries
            .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
            .map(|entry| entry.path());
        let dirs: Vec<PathBuf> = dirs.filter(|dir| dir.join(MANIFEST).exists()).collect();
        let is_dated = |dir: &&PathBuf| {
            dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with('2'))
        };
        let newest = dirs.iter().filter(is_dated).max();
        let mut runs = Vec::new();
        for (dir, run) in dirs.par_iter().map(|dir| (dir, Self::open(dir))).collect::<Vec<_>>() {
            match run {
                // Without the newest, `latest` would quietly mean another run.
                Err(error) if Some(dir) != newest => eprintln!(
                    "warning: {}",
                    crate::text::inert(&format!("{error:#}; it is left out"))
                ),
                run => runs.push(run?),
            }
        }
        runs.sort_by_key(|run| run.manifest.started);
        Ok(runs)
    }

    /// A run by its path, its folder's name, or `latest`.
    pub fn find(folder: &EvalFolder, name: &str) -> Result<Self> {
        if name == "latest" {
            return Self::list(folder)?
                .pop()
                .context("there are no stored runs; make one with `prunecheck compare`");
        }
        let places = [PathBuf::from(name), folder.root.join(name), Self::folder(folder).join(name)];
        match places.iter().find(|dir| dir.join(MANIFEST).exists()) {
            Some(dir) => Self::open(dir),
            None => bail!("`{name}` is no stored run; `prunecheck history` lists them"),
        }
    }

    /// Its path as reports show it.
    pub fn name(&self, folder: &EvalFolder) -> String {
        self.dir.strip_prefix(&folder.root).unwrap_or(&self.dir).display().to_string()
    }

    pub fn writer(&self) -> Result<Writer> {
        let file =
            OpenOptions::new().create(true).append(true).read(true).open(self.dir.join(SAMPLES))?;
        ensure!(
            file.try_lock().is_ok(),
            "another prunecheck is adding to {}; wait for it to finish",
            self.dir.display()
        );
        let (mut length, mut count) = (0, 0);
        let mut reader = BufReader::new(&file);
        while let Some(line) = next_line(&mut reader)? {
            (length, count) = (length + line.len() as u64, count + 1);
        }
        file.set_len(length)?;
        Ok(Writer { dir: self.dir.clone(), file, length, count })
    }

    /// Hands each sample, with its offset in the file, to `digest` on all cores, and the results to
    /// `take` in order.
    pub fn read<T: Send>(
        &self,
        digest: impl Fn(Sample, u64) -> T + Sync,
        mut take: impl FnMut(T),
    ) -> Result<()> {
        let Ok(file) = File::open(self.dir.join(SAMPLES)) else {
            bail!("{} has lost its {SAMPLES}", self.dir.display())
        };
        let mut reader = BufReader::with_capacity(1 << 18, file);
        let (mut offset, mut number) = (0, 0);
        loop {
            let (mut batch, start) = (Vec::new(), offset);
            while offset - start < BATCH_BYTES as u64 {
                let Some(line) = next_line(&mut reader)? else { break };
                number += 1;
                let next = offset + line.len() as u64;
                batch.push((line, std::mem::replace(&mut offset, next), number));
            }
            if batch.is_empty() {
                return Ok(());
            }
            let one = |(line, offset, number): &(Vec<u8>, u64, usize)| {
                let damaged =
                    || format!("line {number} of {} is damaged", self.dir.join(SAMPLES).display());
                anyhow::Ok(digest(serde_json::from_slice(line).with_context(damaged)?, *offset))
            };
            let results: Vec<_> = batch
                .par_iter()
                .filter(|(line, ..)| !line.trim_ascii().is_empty())
                .map(one)
                .collect();
            results.into_iter().try_for_each(|result| result.map(&mut take))?;
        }
    }

    pub fn sample_at(&self, offset: u64) -> Result<Sample> {
        let mut file = File::open(self.dir.join(SAMPLES))?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(serde_json::from_slice(&next_line(&mut BufReader::new(file))?.unwrap_or_default())?)
    }

    /// Where the agent's own stream for a sample is kept.
    pub fn raw_path(dir: &Path, number: usize) -> PathBuf {
        dir.join(format!("raw/{number}.jsonl"))
    }
}

/// Nothing at the end of the file, or for a last line that a kill tore.
fn next_line(reader: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(line.ends_with(b"\n").then_some(line))
}

/// Writes a file unless it exists, and says whether it did.
pub fn write_new(file: &Path, text: &str) -> Result<bool> {
    let write = || {
        fs::create_dir_all(file.parent().unwrap_or(file))?;
        File::create_new(file)?
            .write_all(text.as_bytes())
            .inspect_err(|_| drop(fs::remove_file(file)))
    };
    match write() {
        Err(_) if file.symlink_metadata().is_ok() => Ok(false),
        result => result.map(|()| true).with_context(|| format!("cannot write {}", file.display())),
    }
}

/// Replaces a file in one step.
pub fn write_whole(file: &Path, bytes: &[u8]) -> Result<()> {
    let draft = file.with_extension(format!("part{}", std::process::id()));
    let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, file));
    written
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", file.display()))
}

impl Writer {
    /// Gives the sample's offset. `durable` also carries it through a power cut.
    pub fn append(&mut self, line: &str, raw: &str, durable: bool) -> Result<u64> {
        if let Err(error) = self.file.write_all(format!("{line}\n").as_bytes()) {
            self.file.set_len(self.length)?;
            return Err(error)
                .with_context(|| format!("cannot store a sample in {}", self.dir.display()));
        }
        let offset = self.length;
        (self.length, self.count) = (offset + line.len() as u64 + 1, self.count + 1);
        if durable {
            self.file.sync_data()?;
        }
        if !raw.is_empty() {
            fs::create_dir_all(self.dir.join("raw"))?;
            write_whole(&Run::raw_path(&self.dir, self.count), raw.as_bytes())?;
        }
        Ok(offset)
    }
}
