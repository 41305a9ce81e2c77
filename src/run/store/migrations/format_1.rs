//! Turns a format 1 `run.json` into one of format 2. Its samples and instructions need no change.

use crate::model::instructions::Arm;
use crate::model::pack::Task;
use crate::run::store::manifest::tasks_named;
use crate::run::store::{RunKind, Split, StoredTask};
use crate::score;
use crate::statistics::{ALPHA, Design, Plan, Role, Shard, Status, Stop};
use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// The keys that format 2 changed or builds on.
#[derive(Deserialize)]
struct OldManifest {
    kind: OldKind,
    design: Design,
    policy: u32,
    seed: u64,
    shard: Option<Shard>,
    arms: IndexMap<Role, Arm>,
    packs: BTreeMap<String, String>,
    tasks: Vec<OldTask>,
    follow_up_cap: usize,
    stopped: Option<String>,
    capped: bool,
    finished: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum OldKind {
    Compare,
    Run,
    Ablate { bullets: bool },
}

#[derive(Deserialize)]
struct OldTask {
    name: String,
    samples: u32,
}

pub fn migrate(text: &[u8]) -> Result<Map<String, Value>> {
    let old: OldManifest = serde_json::from_slice(text)?;
    let tasks = old.tasks()?;
    let base = old.arms.get(&Role::Base).map(|arm| &arm.facts);
    let head = &old.arms.get(&Role::Head).context("it has no head arm")?.facts;
    let task_plans = tasks.iter().map(|task| score::plan(task, base, head)).collect();
    let plan = Plan {
        policy: old.policy,
        control: old.arms.contains_key(&Role::Control),
        shard: old.shard,
        cap: old.follow_up_cap,
        coins: old.seed,
        // Format 1 gave each direction the whole of alpha, half of it for the pack and half for the tasks.
        exact_level: Some(ALPHA / 2.0),
        goes_by_the_rate: true,
        ..Plan::new(old.design, base.is_some(), task_plans)
    };
    let mut manifest: Map<String, Value> = serde_json::from_slice(text)?;
    let changed = [
        ("kind", json!(old.kind())),
        ("status", json!(old.status())),
        ("plan", json!(plan)),
        ("tasks", json!(tasks.iter().map(StoredTask::of).collect::<Vec<_>>())),
        ("left_out", json!([])),
        ("set_aside", json!([])),
    ];
    manifest.extend(changed.map(|(key, value)| (key.into(), value)));
    Ok(manifest)
}

impl OldManifest {
    fn kind(&self) -> RunKind {
        match self.kind {
            OldKind::Compare => RunKind::Compare,
            OldKind::Run => RunKind::Run,
            OldKind::Ablate { bullets: true } => RunKind::Ablate(Split::Bullet),
            OldKind::Ablate { bullets: false } => RunKind::Ablate(Split::Section),
        }
    }

    fn status(&self) -> Status {
        match &self.stopped {
            _ if self.finished => Status::Finished,
            None => Status::Running,
            Some(why) if self.capped => {
                Status::Stopped(Stop::Cap(why.trim_start_matches("it reached ").into()))
            }
            Some(why) => Status::Stopped(Stop::Fault(why.clone())),
        }
    }

    fn tasks(&self) -> Result<Vec<Task>> {
        let names: Vec<&str> = self.tasks.iter().map(|task| task.name.as_str()).collect();
        let mut tasks = tasks_named(&names, &self.packs, &[])?;
        for (task, old) in tasks.iter_mut().zip(&self.tasks) {
            task.samples = old.samples;
            if task.source.text.contains("<<") {
                restore_merged_order(task)?;
            }
        }
        Ok(tasks)
    }
}

/// A sample's results go by the checks' positions, and format 1 took the order of checks under a
/// merge key from the YAML library.
fn restore_merged_order(task: &mut Task) -> Result<()> {
    let mut pack: serde_yaml::Value = serde_yaml::from_str(&task.source.text)?;
    pack.apply_merge()?;
    let checks =
        pack["tasks"][task.position]["checks"].as_mapping().context("a task has no checks")?;
    task.checks
        .sort_by_cached_key(|name, _| checks.keys().position(|key| key.as_str() == Some(name)));
    Ok(())
}
