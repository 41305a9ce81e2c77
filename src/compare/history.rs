//! Pass rates and effort across stored runs, with a mark wherever the conditions changed.

use super::effort::{self, MEASURES, mean};
use super::trials::HEAD;
use super::{Ledger, Verdict, summary, verdict};
use crate::config::EvalFolder;
use crate::pack::Task;
use crate::stats::{Count, wilson};
use crate::store::{Kind, Run};
use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Debug, Serialize)]
pub struct History {
    pub schema: u32,
    /// Oldest first.
    pub runs: Vec<Point>,
    /// Older runs that were left out.
    pub earlier: usize,
}

/// One run's head arm, in its first N rounds and with tasks weighed equally.
#[derive(Debug, Serialize)]
pub struct Point {
    pub run: String,
    pub started: jiff::Timestamp,
    pub kind: Kind,
    #[serde(rename = "ref")]
    pub label: String,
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
    pub effort: IndexMap<&'static str, f64>,
    /// What differs from the run before: `instructions`, `provider`, `model`, `cli` or `tasks`.
    pub changed: Vec<&'static str>,
    /// The change in effort since the run before, as the typical ratio over the tasks in both.
    pub effort_change: IndexMap<&'static str, f64>,
    pub tasks: BTreeMap<String, Count>,
}

/// What the next run is set against.
struct Previous {
    conditions: [(&'static str, String); 5],
    /// By task and measure.
    effort: HashMap<(String, usize), f64>,
}

/// `keep` selects tasks, and `provider` runs.
pub fn history(
    folder: &EvalFolder,
    today: &[Task],
    keep: &dyn Fn(&Task) -> bool,
    provider: Option<&str>,
    last: usize,
) -> Result<History> {
    let mut runs = Run::list(folder)?;
    runs.retain(|run| {
        let manifest = &run.manifest;
        matches!(manifest.kind, Kind::Compare | Kind::Run)
            && manifest.shard.is_none()
            && provider.is_none_or(|name| manifest.provider.name == name)
    });
    let earlier = runs.len().saturating_sub(last);
    let (mut points, mut previous) = (Vec::new(), None);
    for run in runs.into_iter().skip(earlier) {
        let ledger = Ledger::read(run.with_instructions()?, today)?;
        let tasks: Vec<usize> =
            (0..ledger.tasks.len()).filter(|at| keep(&ledger.tasks[*at])).collect();
        if !tasks.is_empty() && !ledger.entries.is_empty() {
            points.push(point(folder, &ledger, &tasks, &mut previous));
        }
    }
    Ok(History { schema: 1, runs: points, earlier })
}

fn point(
    folder: &EvalFolder,
    ledger: &Ledger,
    tasks: &[usize],
    previous: &mut Option<Previous>,
) -> Point {
    let (manifest, head) = (&ledger.run.manifest, &ledger.run.manifest.arms["head"]);
    let count = |at: &usize| {
        let task = &ledger.trials[*at];
        (ledger.tasks[*at].name(), task.count(HEAD, task.first(), task.compared | task.head_only))
    };
    let counts: BTreeMap<String, Count> = tasks.iter().map(count).collect();
    let weighed = summary::weighed(counts.values().copied());
    let models = ledger.models.get(&HEAD).cloned().unwrap_or_default();
    let conditions = [
        ("instructions", head.digest()),
        ("provider", manifest.provider.name.clone()),
        ("model", format!("{models:?}{:?}", manifest.provider.settings.get("model"))),
        ("cli", format!("{:?}", manifest.provider.version)),
        (
            "tasks",
            crate::text::digest(
                tasks
                    .iter()
                    .map(|at| {
                        format!("{}{:?}", ledger.tasks[*at].name(), ledger.tasks[*at].situation)
                    })
                    .collect::<String>(),
            ),
        ),
    ];
    let places =
        tasks.iter().flat_map(|&task| (0..MEASURES.len()).map(move |measure| (task, measure)));
    let level = |(task, measure): (usize, usize)| {
        Some((
            (ledger.tasks[task].name(), measure),
            mean(&effort::values(ledger, task, HEAD, measure))?,
        ))
    };
    let levels: HashMap<(String, usize), f64> = places.filter_map(level).collect();
    let by_measure = |value: &dyn Fn(&(String, usize)) -> Option<f64>| {
        let over_tasks = |measure: usize| {
            mean(
                &counts
                    .keys()
                    .filter_map(|task| value(&(task.clone(), measure)))
                    .collect::<Vec<_>>(),
            )
        };
        MEASURES
            .iter()
            .enumerate()
            .filter_map(|(at, name)| Some((*name, over_tasks(at)?)))
            .collect::<IndexMap<_, _>>()
    };
    let log_ratio = |key: &(String, usize)| {
        Some((levels.get(key)? / previous.as_ref()?.effort.get(key)?).ln())
            .filter(|ratio| ratio.is_finite())
    };
    let effort_change =
        by_measure(&log_ratio).into_iter().map(|(name, ratio)| (name, ratio.exp_m1())).collect();
    let effort = by_measure(&|key| levels.get(key).copied());
    let differing = previous
        .iter()
        .flat_map(|before| before.conditions.iter().zip(&conditions))
        .filter(|(was, now)| was != now);
    let changed = differing.map(|(_, now)| now.0).collect();
    *previous = Some(Previous { conditions, effort: levels });
    Point {
        run: ledger.run.name(folder),
        started: manifest.started,
        kind: manifest.kind,
        label: head.origin.label.clone(),
        provider: manifest.provider.name.clone(),
        version: manifest.provider.version.clone(),
        models,
        simulated: manifest.provider.simulated,
        verdict: verdict::rule(ledger).verdict,
        count: counts.values().fold(Count::default(), |sum, count| sum + *count),
        rate: weighed.map(|(rate, _)| rate),
        interval: weighed.map_or([0.0, 1.0], |(rate, n)| wilson(rate, n)),
        always_loaded_bytes: head.facts.bytes,
        effort,
        changed,
        effort_change,
        tasks: counts,
    }
}
