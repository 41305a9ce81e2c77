//! The result of `ablate`, with or without `--base`. Serialized, it is its JSON.

use super::changes::Restoration;
use super::patch::Suggestion;
use super::sections::Prune;
use super::{drive, earlier};
use crate::run::results::ScoredRun;
use crate::run::store::Conclusion;
use crate::statistics::counts::Count;
use crate::statistics::search::{Contrast, Dependence, Findings, PartFinding, PartVerdict};
use crate::statistics::{Basis, Status};
use crate::support::git::Repo;
use anyhow::{Result, ensure};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Debug, Serialize)]
pub struct Ablation {
    pub schema: u32,
    pub run: String,
    pub started: jiff::Timestamp,
    pub provider: String,
    /// The models that answered, where the provider names them.
    pub models: BTreeSet<String>,
    pub simulated: bool,
    pub samples_run: usize,
    pub cost: Option<f64>,
    /// Why the search cleared nothing, if it ended early or no task tested anything.
    pub incomplete: Option<String>,
    /// Whether `--resume` has anything to add.
    pub resumable: bool,
    pub tasks: Vec<TaskDependence>,
    /// The tasks of the packs that the search did not use.
    pub left_out: Vec<String>,
    #[serde(flatten)]
    pub suggestion: Suggestion,
    pub basis: Basis,
    #[serde(rename = "ref")]
    pub label: String,
    /// The same with its commit.
    #[serde(skip)]
    pub description: String,
    #[serde(flatten)]
    pub subject: Subject,
    /// The option that a further run needs if this one had it.
    #[serde(skip)]
    pub sandbox: &'static str,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Prune(Prune),
    Restoration(Restoration),
}

#[derive(Debug, Serialize)]
pub struct TaskDependence {
    pub task: String,
    pub dependence: Dependence,
}

/// How some checks of one task did with a part, and without it.
#[derive(Debug, Serialize)]
pub struct CheckCounts {
    pub task: String,
    /// It is empty where the counts are of the task's finishing within its limits.
    pub checks: Vec<String>,
    pub with: Count,
    pub without: Count,
}

/// Gives each part its verdict, and writes the patch that follows from them. `name` is the run's path
/// as reports show it, and `repo` the user's checkout, if there is one.
pub fn conclude(run: &ScoredRun, name: String, repo: Option<&Repo>) -> Result<Ablation> {
    let manifest = &run.run.manifest;
    let head = manifest.head();
    let (found, basis) = findings(run)?;
    let incomplete = why_incomplete(run, &found);
    let (subject, patched) = match manifest.base() {
        Some(base) => {
            let (restoration, patched) = Restoration::of(run, base, &found, incomplete.is_none());
            (Subject::Restoration(restoration), patched)
        }
        None => {
            let (prune, patched) = Prune::of(run, &found);
            (Subject::Prune(prune), patched)
        }
    };
    let tasks = run.tasks.with_ids();
    let tasks =
        tasks.map(|(id, task)| TaskDependence { task: task.name(), dependence: found.tasks[id] });
    Ok(Ablation {
        schema: 1,
        suggestion: Suggestion::write(&run.run, &name, &patched, repo)?,
        run: name,
        started: manifest.started,
        provider: manifest.provider().name.clone(),
        models: run.models.values().flatten().cloned().collect(),
        simulated: manifest.provider().simulated,
        samples_run: run.samples.len(),
        cost: run.cost,
        incomplete,
        resumable: manifest.status != Status::Finished && run.suits_todays_policy(),
        tasks: tasks.collect(),
        left_out: manifest.left_out.clone(),
        basis,
        label: head.origin.label.clone(),
        description: head.origin.describe(),
        subject,
        sandbox: manifest.sandbox_option(),
    })
}

/// What the search found, and how that is known.
fn findings(run: &ScoredRun) -> Result<(Findings, Basis)> {
    ensure!(
        !run.is_rescored(),
        "today's checks score this run's samples differently, and its search followed the old ones; run `prunecheck ablate` again"
    );
    let manifest = &run.run.manifest;
    Ok(match (&manifest.conclusion, &manifest.question) {
        (Some(Conclusion::Search(found)), _) => (found.clone(), Basis::Policy),
        (_, Some(question)) => (drive::replay(&run.run, question)?, Basis::Policy),
        (_, None) => earlier::findings(run),
    })
}

fn why_incomplete(run: &ScoredRun, found: &Findings) -> Option<String> {
    let manifest = &run.run.manifest;
    if found.has_a_task(Dependence::Unknown) {
        return Some(why_unfinished(run));
    }
    let says_something =
        |part: &PartFinding| matches!(part.verdict, PartVerdict::Needed | PartVerdict::Ignored);
    let all_fail = found.tasks.values().all(|it| *it == Dependence::FailsAnyway);
    if all_fail && !found.parts.iter().any(says_something) {
        Some("no task passes with all of the instructions, so nothing was tested".into())
    } else if manifest.base().is_some() && found.has_a_task(Dependence::Unresolved) {
        Some("a task does worse at head, and it could not pin down why".into())
    } else {
        None
    }
}

fn why_unfinished(run: &ScoredRun) -> String {
    let status = &run.run.manifest.status;
    if *status != Status::Finished {
        return status.to_string();
    }
    match run.samples.values().find_map(|sample| sample.fault.as_ref()) {
        Some(fault) => format!("a task had only errors: {}", fault.message),
        None => "some tasks were not scored, or it took the most samples that a search may".into(),
    }
}

impl CheckCounts {
    /// The counts behind a finding, with their tasks and checks by name.
    pub(super) fn behind(run: &ScoredRun, finding: &PartFinding) -> Vec<Self> {
        let named = |&Contrast { task, checks, with, without }| {
            // A stored set of checks goes by the names that the task had then.
            let names = &run.run.manifest.tasks[task].checks;
            let checks = checks.each().filter_map(|check| names.get(check.position()).cloned());
            Self { task: run.tasks[task].name(), checks: checks.collect(), with, without }
        };
        finding.counts.iter().map(named).collect()
    }
}

pub(super) fn tasks_that_need(run: &ScoredRun, finding: &PartFinding) -> Vec<String> {
    finding.needed_by.iter().map(|task| run.tasks[*task].name()).collect()
}
