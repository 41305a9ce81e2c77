//! Turns a format 2 `run.json` into one of format 3, which has a provider for each arm, lists each rule
//! with its checks, and stores an ablation's parts.

use super::format_2_parts;
use crate::model::instructions::Arm;
use crate::model::instructions::document::Document;
use crate::model::instructions::rules::{Rule, counted_once, identity};
use crate::model::outcome::Checks;
use crate::model::pack::Packs;
use crate::run::store::{Conclusion, FORMAT, Manifest};
use crate::score::{self, coverage};
use crate::statistics::search::Dependence;
use crate::statistics::{PerTask, TaskId};
use crate::statistics::{Role, TaskVerdict};
use crate::support::text;
use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::collections::HashMap;

/// What format 2 stored of an ablation's findings. Only the run's samples can make today's of them.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct TaskDependencies {
    /// Each needed part with its tasks. The first task is the one that proved it.
    pub needed: BTreeMap<usize, Vec<TaskId>>,
    pub tasks: PerTask<Dependence>,
}

/// The part that needs only `run.json`.
pub fn migrate(text: &[u8]) -> Result<Manifest> {
    let mut old: Map<String, Value> = serde_json::from_slice(text)?;
    let provider = old.remove("provider").context("it has no provider")?;
    let name = provider["name"].as_str().context("its provider has no name")?.to_owned();
    let mut rules: Vec<Map<String, Value>> =
        serde_json::from_value(old.remove("removed").context("it has no list of rules")?)?;
    for rule in &mut rules {
        rule.insert("checks".into(), json!([]));
    }
    old.insert("rules".into(), json!(rules));
    old.insert("providers".into(), json!({ &name: provider }));

    let mut manifest: Manifest = serde_json::from_value(old.into())?;
    manifest.format = FORMAT;
    manifest.is_half_migrated = true;
    // Head comes last among the first arms, as it does in a new run.
    manifest.arms.sort_by_key(|role, _| (*role != Role::Control, *role));
    for arm in manifest.arms.values_mut() {
        arm.provider = name.clone();
        arm.always_loaded = arm.facts.loaded.iter().cloned().collect();
    }
    name_the_checks_below(&mut manifest);
    Ok(manifest)
}

/// Format 2 said only which tasks missed their thresholds. A task with one check says which check did.
fn name_the_checks_below(manifest: &mut Manifest) {
    let Some(Conclusion::Ruling(ruling)) = &mut manifest.conclusion else { return };
    for (id, task) in ruling.tasks.ids().zip(manifest.plan.tasks.values()) {
        let held = manifest.plan.held_to_threshold(task).without(Checks::LIMIT);
        if ruling.tasks[id].verdict == TaskVerdict::BelowThreshold && held.count() == 1 {
            ruling.tasks[id].below = held;
        }
    }
}

/// The part that needs the instruction files.
pub fn finish(manifest: &mut Manifest) -> Result<()> {
    manifest.is_half_migrated = false;
    let tasks = manifest.original_tasks(&[])?;
    let mut removed: Vec<Rule> = manifest.rules.drain(..).map(|covered| covered.rule).collect();
    if let Some(base) = manifest.base() {
        find_in(base, &mut removed);
    }
    let packs = Packs::of_tasks(tasks.as_slice());
    manifest.rules = coverage::cover(counted_once(removed), &packs, || Ok(manifest.versions()))?;
    for (id, task) in tasks.with_ids() {
        let todays = score::plan(task, manifest.base().map(|it| &it.facts), &manifest.head().facts);
        manifest.plan.tasks[id].occasion = todays.occasion;
        manifest.plan.tasks[id].judged = todays.judged;
        manifest.plan.tasks[id].about_actions = todays.about_actions;
    }
    if manifest.kind.is_ablation() {
        format_2_parts::add(manifest, &tasks);
    }
    Ok(())
}

/// Gives each rule its lead-in and its bytes, if today's splitter finds the same words on its line.
fn find_in(base: &Arm, rules: &mut [Rule]) {
    for in_file in rules.chunk_by_mut(|a, b| a.place.file == b.place.file) {
        let name = in_file[0].place.file.clone();
        let Some(file) = base.files.get(&name) else { continue };
        let document = Document::parse(text::lossy(&file.bytes), 0);
        let todays = document.rules().into_iter();
        let todays: HashMap<_, _> = todays.map(|it| ((it.line, identity(&it.words)), it)).collect();
        for rule in in_file {
            if let Some(found) = todays.get(&(rule.place.line, rule.key())) {
                let Rule { place, text, .. } = Rule::at(&name, &document, found);
                (rule.place, rule.text) = (place, text);
            }
        }
    }
}
