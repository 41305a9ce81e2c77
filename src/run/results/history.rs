//! Pass rates and effort across stored runs, with a mark wherever the conditions changed.

use super::figures::weighed;
use super::{Measure, ScoredRun, StoredRuns, effort};
use crate::model::config::EvalFolder;
use crate::model::pack::Task;
use crate::run::store::{Difference, Fingerprint, RunKind};
use crate::statistics::counts::{Count, mean, wilson};
use crate::statistics::{Role, Rounds, TaskId, Verdict};
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Serialize)]
pub struct History {
    pub schema: u32,
    /// Oldest first.
    pub runs: Vec<Point>,
    /// Older runs that were left out.
    pub earlier: usize,
    /// Of stored runs that do not open.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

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
    /// The change in each of those means since the run before, over the same tasks; absent if that
    /// run lacks any of them.
    pub effort_change: IndexMap<Measure, f64>,
    pub tasks: BTreeMap<String, Count>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Instructions,
    Provider,
    Model,
    Cli,
    Tasks,
}

/// Which runs and tasks to show.
pub struct Filter<'a> {
    pub provider: Option<&'a str>,
    /// Their names; all if there is no such list.
    pub tasks: Option<BTreeSet<String>>,
    /// How many of the latest runs.
    pub last: usize,
}

/// What a run is set against the next one by.
struct Standing {
    fingerprint: Fingerprint,
    models: BTreeSet<String>,
    /// For each measure, each task's mean.
    effort: IndexMap<Measure, BTreeMap<String, f64>>,
}

pub fn history(folder: &EvalFolder, today: &[Task], filter: &Filter) -> History {
    let mut stored = StoredRuns::such(folder, |run| {
        let manifest = &run.manifest;
        let is_whole = !manifest.kind.is_ablation() && manifest.plan.shard.is_none();
        is_whole && filter.provider.is_none_or(|name| manifest.provider().name == name)
    });
    let earlier = stored.runs.len().saturating_sub(filter.last);
    stored.runs.drain(..earlier);
    let mut points = Vec::new();
    let mut previous = None;
    for run in stored.scored(today) {
        let mut tasks: Vec<TaskId> = run.tasks.ids().collect();
        tasks.retain(|id| {
            filter.tasks.as_ref().is_none_or(|names| names.contains(&run.tasks[*id].name()))
        });
        if !tasks.is_empty() && !run.samples.is_empty() {
            let standing = Standing::of(&run, &tasks);
            points.push(point(folder, &run, &tasks, &standing, previous.as_ref()));
            previous = Some(standing);
        }
    }
    History { schema: 1, runs: points, earlier, warnings: stored.warnings }
}

fn point(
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
        effort_change: previous.map(|previous| standing.effort_since(previous)).unwrap_or_default(),
        tasks: counts,
    }
}

impl Standing {
    fn of(run: &ScoredRun, tasks: &[TaskId]) -> Self {
        let names: BTreeSet<String> = tasks.iter().map(|id| run.tasks[*id].name()).collect();
        let mut fingerprint = Fingerprint::of(&run.run.manifest);
        fingerprint.tasks.retain(|name, _| names.contains(name));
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
                Difference::Provider => Some(Condition::Provider),
                Difference::AgentVersion { .. } => Some(Condition::Cli),
                Difference::Tasks(_) => Some(Condition::Tasks),
                other => other.is_model().then_some(Condition::Model),
            });
        }
        if self.models != previous.models {
            changed.insert(Condition::Model);
        }
        changed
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
