//! The mark at the end of a saved summary, which says what the summary is evidence for.

use crate::model::instructions::Arm;
use crate::model::instructions::rules::{Fate, Rule};
use crate::model::pack::Task;
use crate::run::results::ScoredRun;
use crate::run::store::{FileHashes, InstructionSet, hash_of_text};
use crate::score::coverage::{Covered, Versions};
use crate::statistics::{RuleStatus, Verdict};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_yaml::Mapping;
use std::collections::{BTreeMap, BTreeSet};

pub(super) const FORMAT: u32 = 3;

#[derive(Debug, Serialize, Deserialize)]
pub struct Binding {
    pub(super) format: u32,
    pub(super) started: jiff::Timestamp,
    pub(super) verdict: Verdict,
    pub(super) simulated: bool,
    /// The name of the change that was compared. It is `None` for a run of one version.
    pub(super) change: Option<String>,
    /// Head's instruction files, for an audit that has no base.
    pub(super) head: FileHashes,
    /// Each task that ran, with a digest of how it was written.
    pub(super) tasks: BTreeMap<String, String>,
    /// A digest of the rules that those tasks test, in base and in head.
    pub(super) tested_rules: String,
    /// A digest of head's settings and hooks.
    pub(super) machinery: String,
    /// A digest of each changed rule that held.
    pub(super) held: BTreeSet<String>,
}

impl Binding {
    /// The run must have been scored with today's packs.
    pub fn new(run: &ScoredRun) -> Result<Self> {
        let manifest = &run.run.manifest;
        let ruling = run.ruling();
        let tasks = task_digests(run.tasks.as_slice())?;
        let mut held = BTreeSet::new();
        for (covered, judged) in run.rules.iter().zip(run.rule_rulings(&ruling)) {
            if covered.rule.fate != Fate::Kept && judged.status == RuleStatus::Held {
                held.insert(rule_digest(&covered.rule));
            }
        }
        Ok(Self {
            format: FORMAT,
            started: manifest.started,
            verdict: ruling.verdict,
            simulated: manifest.provider().simulated,
            change: manifest.base().and_then(|base| base.change_to(manifest.head())),
            head: InstructionSet::of(manifest.head()).files,
            tested_rules: tested_rules_digest(&run.rules, &tasks, manifest.base(), manifest.head()),
            machinery: machinery_digest(manifest.head()),
            tasks,
            held,
        })
    }

    /// A name for what it is about: its change, or else its one version of the instructions.
    pub fn subject(&self) -> String {
        match &self.change {
            Some(change) => format!("change-{}", short_digest(change)),
            None => format!("version-{}", short_digest(&self.head)),
        }
    }
}

fn short_digest(value: &impl Serialize) -> String {
    hash_of_text(json!(value).to_string().as_bytes())
}

pub(super) fn rule_digest(rule: &Rule) -> String {
    short_digest(&rule.key())
}

/// Each task's digest takes in its own keys and its pack's defaults. Comments, descriptions, skips and the
/// pack's other tasks make no difference to it.
pub(super) fn task_digests(tasks: &[Task]) -> Result<BTreeMap<String, String>> {
    let mut digests = BTreeMap::new();
    for pack in tasks.chunk_by(|a, b| a.source.name == b.source.name) {
        let mut defaults: Mapping = pack[0].source.parse()?;
        let written = defaults.shift_remove("tasks").unwrap_or_default();
        defaults.shift_remove("skip");
        defaults.shift_remove("description");
        for task in pack {
            let mut keys = written[task.position].as_mapping().cloned().unwrap_or_default();
            keys.shift_remove("description");
            let text = serde_yaml::to_string(&(&defaults, keys))?;
            digests.insert(task.name(), hash_of_text(text.as_bytes()));
        }
    }
    Ok(digests)
}

/// Changes whenever a rule that one of these tasks tests is reworded, moved, or gains or loses a copy.
pub(super) fn tested_rules_digest(
    rules: &[Covered],
    tasks: &BTreeMap<String, String>,
    base: Option<&Arm>,
    head: &Arm,
) -> String {
    let versions = Versions::of_arms(base, head);
    let sides = [versions.base.as_ref().zip(base), Some((&versions.head, head))];
    let mut tested = BTreeMap::new();
    for covered in rules.iter().filter(|it| it.checks.iter().any(|it| tasks.contains_key(&it.task)))
    {
        let key = covered.rule.key();
        let files = sides.map(|side| {
            let (book, arm) = side?;
            let places = book.get(&key)?.places();
            Some(
                places
                    .map(|it| (&it.file, arm.always_loaded.contains(&it.file)))
                    .collect::<Vec<_>>(),
            )
        });
        tested.insert(key, files);
    }
    short_digest(&tested)
}

pub(super) fn machinery_digest(arm: &Arm) -> String {
    let mut files = InstructionSet::of(arm).files;
    files.retain(|name, _| arm.is_machinery(name));
    short_digest(&files)
}
