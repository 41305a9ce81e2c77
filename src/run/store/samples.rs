//! `samples.jsonl`. Each sample is added as it finishes, so a kill can tear only the last line, and
//! that line is dropped.

use super::{Run, prepare_runs_folder, write_whole};
use crate::model::outcome::{Checks, Outcome};
use crate::model::transcript::Transcript;
use crate::statistics::Role;
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::fs::{self, File, OpenOptions};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

const SAMPLES: &str = "samples.jsonl";
/// How much of a run is in memory at once while it is read.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sample {
    /// "pack/id".
    pub task: String,
    pub arm: Role,
    /// Counts this task's samples in this arm, from 0. A replacement has the same round.
    pub round: u32,
    pub seed: u64,
    /// The checks that failed when it ran, before any secret was taken out of the transcript.
    pub failed: Checks,
    pub undecided: Checks,
    /// The checks that did not apply. Formats 1 and 2 did not record them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inapplicable: Option<Checks>,
    pub transcript: Transcript,
}

impl Sample {
    /// What the sample's checks came to when it ran.
    pub fn outcome(&self) -> Outcome {
        Outcome {
            failed: self.failed,
            undecided: self.undecided,
            inapplicable: self.inapplicable.unwrap_or_default(),
            acted: self.transcript.has_acted(),
        }
    }
}

/// Where a sample stands in its run.
#[derive(Debug, Clone, Copy)]
pub struct Line {
    /// From 1.
    pub number: usize,
    offset: u64,
}

/// The whole lines of a samples file, less blank ones.
struct Lines<R> {
    reader: R,
    count: usize,
    /// The bytes of the whole lines so far.
    length: u64,
}

impl<R: BufRead> Lines<R> {
    fn new(reader: R) -> Self {
        Self { reader, count: 0, length: 0 }
    }

    fn next(&mut self) -> Result<Option<(Line, Vec<u8>)>> {
        loop {
            let mut bytes = Vec::new();
            self.reader.read_until(b'\n', &mut bytes)?;
            if !bytes.ends_with(b"\n") {
                return Ok(None);
            }
            let offset = self.length;
            self.length += bytes.len() as u64;
            if !bytes.trim_ascii().is_empty() {
                self.count += 1;
                return Ok(Some((Line { number: self.count, offset }, bytes)));
            }
        }
    }

    fn next_batch(&mut self) -> Result<Vec<(Line, Vec<u8>)>> {
        let start = self.length;
        let mut batch = Vec::new();
        while self.length - start < BATCH_BYTES as u64 {
            let Some(line) = self.next()? else { break };
            batch.push(line);
        }
        Ok(batch)
    }
}

impl Run {
    fn lines(&self) -> Result<Lines<BufReader<File>>> {
        let file = File::open(self.dir.join(SAMPLES)).ok();
        let file =
            file.with_context(|| format!("{} has lost its {SAMPLES}", self.dir.display()))?;
        Ok(Lines::new(BufReader::with_capacity(1 << 18, file)))
    }

    /// Hands each sample to `digest` on all cores, and the results to `take` in order.
    pub fn read<T: Send>(
        &self,
        digest: impl Fn(Sample, Line) -> Result<T> + Sync,
        mut take: impl FnMut(T),
    ) -> Result<()> {
        let mut lines = self.lines()?;
        loop {
            let batch = lines.next_batch()?;
            if batch.is_empty() {
                ensure!(
                    lines.count >= self.manifest.fewest_samples(),
                    "{} has lost samples, so its verdict no longer stands on anything; start a new run",
                    self.dir.join(SAMPLES).display()
                );
                return Ok(());
            }
            let results: Vec<Result<T>> = batch
                .par_iter()
                .map(|(line, bytes)| digest(self.parse(*line, bytes)?, *line))
                .collect();
            for result in results {
                take(result?);
            }
        }
    }

    fn parse(&self, line: Line, bytes: &[u8]) -> Result<Sample> {
        serde_json::from_slice(bytes).with_context(|| {
            format!("line {} of {} is damaged", line.number, self.dir.join(SAMPLES).display())
        })
    }

    pub fn sample(&self, line: Line) -> Result<Sample> {
        let mut file = File::open(self.dir.join(SAMPLES))?;
        file.seek(SeekFrom::Start(line.offset))?;
        let (_, bytes) =
            Lines::new(BufReader::new(file)).next()?.context("the run has lost a sample")?;
        self.parse(line, &bytes)
    }

    /// Where in the run the agent's own stream for a sample is, if one was kept.
    pub fn raw_stream(&self, line: Line) -> Option<String> {
        Some(raw_name(line.number)).filter(|name| self.dir.join(name).exists())
    }

    pub(super) fn samples_bytes(&self) -> Result<u64> {
        Ok(self.dir.join(SAMPLES).metadata()?.len())
    }

    pub(super) fn copy_samples(&self, writer: &mut Writer) -> Result<()> {
        let mut lines = self.lines()?;
        while let Some((line, bytes)) = lines.next()? {
            let raw = fs::read_to_string(self.dir.join(raw_name(line.number))).unwrap_or_default();
            writer.append(str::from_utf8(&bytes)?.trim_end(), &raw)?;
        }
        Ok(())
    }

    pub fn writer(&self) -> Result<Writer> {
        let file =
            OpenOptions::new().create(true).append(true).read(true).open(self.dir.join(SAMPLES))?;
        ensure!(
            file.try_lock().is_ok(),
            "another prunecheck is adding to {}; wait for it to finish",
            self.dir.display()
        );
        let mut lines = Lines::new(BufReader::new(&file));
        while lines.next()?.is_some() {}
        let Lines { count, length, .. } = lines;
        file.set_len(length)?;
        Ok(Writer { dir: self.dir.clone(), file, length, count })
    }
}

fn raw_name(number: usize) -> String {
    format!("raw/{number}.jsonl")
}

/// The one process that may add to a run.
pub struct Writer {
    dir: PathBuf,
    file: File,
    length: u64,
    count: usize,
}

impl Writer {
    pub(super) fn moved_to(&mut self, dir: &Path) {
        self.dir = dir.to_owned();
    }

    /// How many samples the run holds.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Adds a sample, given as JSON, with the agent's own stream.
    pub fn append(&mut self, sample: &str, raw: &str) -> Result<()> {
        if let Err(error) = self.file.write_all(format!("{sample}\n").as_bytes()) {
            self.file.set_len(self.length)?;
            return Err(error)
                .with_context(|| format!("cannot store a sample in {}", self.dir.display()));
        }
        self.length += sample.len() as u64 + 1;
        self.count += 1;
        if !raw.is_empty() {
            fs::create_dir_all(self.dir.join("raw"))?;
            write_whole(&self.dir.join(raw_name(self.count)), raw.as_bytes())?;
        }
        Ok(())
    }

    /// Makes what is stored so far survive a power cut.
    pub fn make_durable(&self) -> Result<()> {
        Ok(self.file.sync_data()?)
    }

    /// Writes the samples out again if their file was removed meanwhile, as `git clean` would.
    pub fn restore_if_removed(&mut self) -> Result<()> {
        let samples = self.dir.join(SAMPLES);
        if samples.exists() {
            return Ok(());
        }
        prepare_runs_folder(self.dir.parent().context("a run lies in a folder")?)?;
        fs::create_dir_all(&self.dir)?;
        self.file.rewind()?;
        std::io::copy(&mut self.file, &mut File::create(samples)?)?;
        Ok(())
    }
}
