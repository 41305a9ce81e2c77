//! What only a page has room for: the samples themselves, and the change line by line.

use super::{Comparison, SampleView, ScoredRun};
use crate::model::instructions::Arm;
use crate::statistics::{Role, Slot};
use crate::support::text;
use anyhow::Result;
use indexmap::IndexSet;
use rayon::prelude::*;
use similar::{ChangeTag, TextDiff};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

// These keep the page quick however large the run is.
const MOST_SAMPLES: usize = 1500;
const MOST_FILES: usize = 100;
const MOST_BYTES_DIFFED: u64 = 500_000;

pub struct Details {
    /// The most telling first.
    pub samples: Vec<SampleView>,
    pub samples_in_all: usize,
    /// Those that lost a rule come first.
    pub files: Vec<FileChange>,
    /// The changed files that there is no room for.
    pub other_files: Vec<String>,
}

pub struct FileChange {
    pub name: String,
    pub old_bytes: u64,
    pub new_bytes: u64,
    /// Every line of both versions.
    pub lines: Vec<DiffLine>,
}

pub struct DiffLine {
    pub change: LineChange,
    /// Counted from 1. Nothing for an added line.
    pub old_number: Option<usize>,
    /// The line's number in head. A removed line has none.
    pub new_number: Option<usize>,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LineChange {
    Kept,
    Removed,
    Added,
}

impl Details {
    pub fn of_comparison(comparison: &Comparison, run: &ScoredRun) -> Result<Self> {
        let failures = comparison.tasks.iter().filter_map(|task| task.failure.as_ref());
        let mut details = Self::of_samples(run, &failures.map(|it| it.sample).collect())?;
        let manifest = &run.run.manifest;
        let Some(base) = manifest.base() else { return Ok(details) };
        let mut rules: Vec<_> = comparison.rules.removed.rules.iter().collect();
        rules.sort_by_key(|it| it.status);
        let mut names: IndexSet<&String> =
            rules.iter().flat_map(|it| it.rule.places()).map(|place| &place.file).collect();
        names.extend(&comparison.instructions.changed);
        let mut bytes = 0;
        for name in names {
            if details.files.len() >= MOST_FILES || bytes > MOST_BYTES_DIFFED {
                details.other_files.push(name.clone());
                continue;
            }
            let file = FileChange::between(name, base, manifest.head());
            bytes += file.old_bytes + file.new_bytes;
            details.files.push(file);
        }
        Ok(details)
    }

    /// `cited` are the numbers of the samples that the report names.
    pub fn of_samples(run: &ScoredRun, cited: &HashSet<usize>) -> Result<Self> {
        let mut slots = by_importance(run, cited);
        slots.truncate(MOST_SAMPLES);
        Ok(Self {
            samples: slots.into_par_iter().map(|slot| run.view(slot)).collect::<Result<_>>()?,
            samples_in_all: run.samples.len(),
            files: Vec::new(),
            other_files: Vec::new(),
        })
    }
}

/// The cited ones, then one of each kind for each task and arm, then a second, and so on. At base a
/// pass comes first, to stand beside what went wrong at head.
fn by_importance(run: &ScoredRun, cited: &HashSet<usize>) -> Vec<Slot> {
    let mut seen = HashMap::new();
    let mut ranked = Vec::new();
    for (slot, sample) in &run.samples {
        let passed =
            sample.outcome.passes(run.plan.tasks[slot.task].checks_in(slot.role)) == Some(true);
        let alike_before = seen.entry((slot.task, slot.role, passed)).or_insert(0);
        let is_what_is_looked_for = (slot.role == Role::Base) == passed;
        let rank = (!cited.contains(&sample.line.number), *alike_before, !is_what_is_looked_for);
        ranked.push((rank, *slot));
        *alike_before += 1;
    }
    ranked.sort();
    ranked.into_iter().map(|(_, slot)| slot).collect()
}

impl FileChange {
    fn between(name: &str, base: &Arm, head: &Arm) -> Self {
        let [old, new] = [base, head].map(|arm| {
            arm.files.get(name).map(|file| text::lossy(&file.bytes)).unwrap_or_default()
        });
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*old, &*new);
        let lines = diff.iter_all_changes().map(|line| DiffLine {
            change: match line.tag() {
                ChangeTag::Equal => LineChange::Kept,
                ChangeTag::Delete => LineChange::Removed,
                ChangeTag::Insert => LineChange::Added,
            },
            old_number: line.old_index().map(|index| index + 1),
            new_number: line.new_index().map(|index| index + 1),
            text: line.value().trim_end().into(),
        });
        let [old_bytes, new_bytes] = [&old, &new].map(|text| text.len() as u64);
        Self { name: name.into(), old_bytes, new_bytes, lines: lines.collect() }
    }
}
