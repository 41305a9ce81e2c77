//! `run.json`: what a run was asked to do, and with what. docs/runs.md describes the format.

use crate::instructions::{Arm, Revision, rules::Removed};
use crate::pack::{self, Task};
use crate::yaml::Source;
use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, HashMap};

/// Raise this, and add a migration with a test, when an old run would no longer read the same.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub prunecheck: String,
    pub started: jiff::Timestamp,
    pub kind: Kind,
    pub design: Design,
    /// The version of the sampling policy that chose the follow-up.
    pub policy: u32,
    pub seed: u64,
    pub shard: Option<Shard>,
    pub provider: ProviderRecord,
    pub judge: Option<ProviderRecord>,
    /// By the names that samples use: `base`, `head`, `none`.
    pub arms: IndexMap<String, Arm>,
    pub code: Revision,
    pub code_digest: String,
    pub held_fixed: Vec<String>,
    /// The rules that head has taken from base.
    pub removed: Vec<Removed>,
    /// The text of each pack file, so that the run opens whatever becomes of them.
    pub packs: BTreeMap<String, String>,
    pub tasks: Vec<StoredTask>,
    /// The most samples that follow-up may add.
    pub follow_up_cap: usize,
    /// Why sampling last ended before the design did.
    pub stopped: Option<String>,
    /// Whether that was one of the user's own caps.
    pub capped: bool,
    /// Whether there is nothing left to sample.
    pub finished: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Compare,
    Run,
    /// By section, or by bullet.
    Ablate {
        bullets: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Design {
    Fixed,
    FollowUp,
    Quick,
}

/// Shard `index` of `count`, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProviderRecord {
    pub name: String,
    /// Its configuration, with anything that could hold a secret as a hash.
    pub settings: Map<String, Value>,
    pub version: Option<String>,
    pub simulated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredTask {
    pub name: String,
    pub samples: u32,
}

impl Manifest {
    /// The tasks as they were when the run began.
    pub fn original_tasks(&self, today: &[Task]) -> Result<Vec<Task>> {
        // A pack's text is compared once, and not for each of its tasks.
        let packs = today.chunk_by(|a, b| a.source.name == b.source.name);
        let unchanged =
            packs.filter(|pack| self.packs.get(&pack[0].source.name) == Some(&pack[0].source.text));
        let mut all: HashMap<String, Task> =
            unchanged.flatten().map(|task| (task.name(), task.clone())).collect();
        if !self.tasks.iter().all(|stored| all.contains_key(&stored.name)) {
            for (name, text) in &self.packs {
                let tasks = pack::parse(Source { name: name.clone(), text: text.clone() })?;
                all.extend(tasks.into_iter().map(|task| (task.name(), task)));
            }
        }
        let stored = |stored: &StoredTask| {
            let task = all
                .remove(&stored.name)
                .with_context(|| format!("the run has lost the task {}", stored.name))?;
            Ok(Task { samples: stored.samples, ..task })
        };
        self.tasks.iter().map(stored).collect()
    }
}
