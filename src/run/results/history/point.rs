//! One run as a point in a history: its pass rates and effort, and what changed since the run before.

use crate::model::config::EvalFolder;
use crate::run::results::figures::weighed;
use crate::run::results::{Measure, ScoredRun, effort};
use crate::run::store::{Difference, Fingerprint, RunKind};
use crate::statistics::counts::{Count, mean, wilson};
use crate::statistics::{Role, Rounds, TaskId, Verdict};
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// One run's head arm, in its first N rounds and with tasks weighed equally.
#[derive(Debug, Serialize)]
pub struct Point {
    pub run: String,
    pub started: jiff::Timestamp,
    pub kind: RunKind,
    #[serde(rename = "ref")]
    pub label: String,
    pub commit: Option<String>,
    /// For the working tree: the commit that was checked out.
    pub on_commit: Option<String>,
    pub provider: String,
    pub version: Option<String>,
    pub models: BTreeSet<String>,
    pub simulated: bool,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub count: Count,
    pub rate: Option<f64>,
    pub interval: [f64; 2],
    pub always_loaded_bytes: u64,
    pub effort: IndexMap<Measure, f64>,
    /// What differs from the run before.
    pub changed: BTreeSet<Condition>,
    /// The instruction files that differ from those of the run before.
    pub changed_files: Vec<String>,
    /// The change in each of those means since the run before, over the same tasks; absent if that
    /// run lacks any of them.
    pub effort_change: IndexMap<Measure, f64>,
    pub tasks: BTreeMap<String, Count>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Instructions,
    /// Another model served the requests, though the provider asked for the same one.
    Model,
    Cli,
    /// The provider's other settings, or those under `sandbox`, `setup` or `path`.
    Settings,
    Tasks,
    Code,
}

/// What a run is set against the next one by.
pub(super) struct Standing {
    fingerprint: Fingerprint,
    models: BTreeSet<String>,
    /// For each measure, each task's mean.
    effort: IndexMap<Measure, BTreeMap<String, f64>>,
}

pub(super) fn point(
    folder: &EvalFolder,
    run: &ScoredRun,
    tasks: &[TaskId],
    standing: &Standing,
    previous: Option<&Standing>,
) -> Point {
    let manifest = &run.run.manifest;
    let mut counts = BTreeMap::new();
    for id in tasks {
        let trials = &run.trials[*id];
        counts.insert(
            run.tasks[*id].name(),
            trials.count(Role::Head, Rounds::First, trials.plan.all()),
        );
    }
    let weighed = weighed(counts.values().copied());
    Point {
        run: run.run.name(folder),
        started: manifest.started,
        kind: manifest.kind,
        label: manifest.head().origin.label.clone(),
        commit: manifest.head().origin.commit().map(Into::into),
        on_commit: manifest.head().origin.on_commit.clone(),
        provider: manifest.provider().name.clone(),
        version: manifest.provider().version.clone(),
        models: standing.models.clone(),
        simulated: manifest.provider().simulated,
        verdict: run.ruling().verdict,
        count: counts.values().copied().sum(),
        rate: weighed.map(|(rate, _)| rate),
        interval: weighed.map_or([0.0, 1.0], |(rate, samples)| wilson(rate, samples)),
        always_loaded_bytes: manifest.head().facts.bytes,
        effort: standing.mean_effort(),
        changed: previous.map(|previous| standing.changed_since(previous)).unwrap_or_default(),
        changed_files: previous
            .map(|previous| standing.files_changed_since(previous))
            .unwrap_or_default(),
        effort_change: previous.map(|previous| standing.effort_since(previous)).unwrap_or_default(),
        tasks: counts,
    }
}

impl Standing {
    pub fn of(run: &ScoredRun, tasks: &[TaskId]) -> Self {
        let names: BTreeSet<String> = tasks.iter().map(|id| run.tasks[*id].name()).collect();
        let mut fingerprint = Fingerprint::of(&run.run.manifest);
        fingerprint.tasks.retain(|name, _| names.contains(name));
        fingerprint.base_provider = None;
        let mut effort = IndexMap::new();
        for measure in Measure::ALL {
            let means = tasks.iter().filter_map(|id| {
                Some((
                    run.tasks[*id].name(),
                    mean(&effort::values(run, *id, Role::Head, measure, effort::Per::Pass))?,
                ))
            });
            effort.insert(measure, means.collect());
        }
        Self {
            fingerprint,
            models: run.models.get(&Role::Head).cloned().unwrap_or_default(),
            effort,
        }
    }

    fn changed_since(&self, previous: &Self) -> BTreeSet<Condition> {
        let mut changed = BTreeSet::new();
        for difference in previous.fingerprint.differences(&self.fingerprint) {
            changed.extend(match difference {
                Difference::Head => Some(Condition::Instructions),
                Difference::AgentVersion { .. } => Some(Condition::Cli),
                Difference::Tasks(_) => Some(Condition::Tasks),
                Difference::Setting(_) | Difference::Sandbox | Difference::Judge => {
                    Some(Condition::Settings)
                }
                Difference::Code => Some(Condition::Code),
                Difference::Sampling
                | Difference::Base
                | Difference::Provider
                | Difference::Packs => None,
            });
        }
        if self.models != previous.models {
            changed.insert(Condition::Model);
        }
        changed
    }

    fn files_changed_since(&self, previous: &Self) -> Vec<String> {
        previous.fingerprint.head.differences(&self.fingerprint.head)
    }

    fn mean_effort(&self) -> IndexMap<Measure, f64> {
        let mut means = IndexMap::new();
        for (measure, by_task) in &self.effort {
            let levels: Vec<f64> = by_task.values().copied().collect();
            means.extend(mean(&levels).map(|level| (*measure, level)));
        }
        means
    }

    fn effort_since(&self, previous: &Self) -> IndexMap<Measure, f64> {
        let mut changes = IndexMap::new();
        for (measure, by_task) in &self.effort {
            let before: Option<Vec<f64>> =
                by_task.keys().map(|task| previous.effort[measure].get(task).copied()).collect();
            let before: f64 = before.into_iter().flatten().sum();
            if before > 0.0 {
                changes.insert(*measure, by_task.values().sum::<f64>() / before - 1.0);
            }
        }
        changes
    }
}
