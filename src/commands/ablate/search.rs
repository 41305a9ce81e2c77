//! What the results of `ablate` and `ablate --base` share: the run, its patch, and the counts behind each verdict.

use super::{counts, drive, patch};
use crate::model::instructions::{Arm, Revision};
use crate::run::results::ScoredRun;
use crate::run::store::{self, Conclusion};
use crate::statistics::counts::Count;
use crate::statistics::search::{Dependence, Dependencies, Kept};
use crate::statistics::{Basis, Rounds, Status, TaskId};
use crate::support::git::Repo;
use crate::support::text::{self, quote};
use anyhow::{Result, ensure};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Search {
    pub schema: u32,
    pub run: String,
    pub started: jiff::Timestamp,
    pub provider: String,
    pub simulated: bool,
    pub samples_run: usize,
    pub cost: Option<f64>,
    /// Why the search cleared nothing, if it ended early or no task tested anything.
    pub incomplete: Option<String>,
    /// Whether `--resume` has anything to add.
    pub resumable: bool,
    pub tasks: Vec<TaskDependence>,
    /// The file that holds the suggested change, if anything is suggested.
    pub patch: Option<String>,
    /// The command that applies and checks it, from the repository's root.
    pub next: Option<String>,
    /// The patch's text.
    #[serde(skip)]
    pub diff: String,
    /// The option that a further run needs if this one had it.
    #[serde(skip)]
    pub sandbox: &'static str,
}

#[derive(Debug, Serialize)]
pub struct TaskDependence {
    pub task: String,
    pub dependence: Dependence,
}

/// How one task did with one part and without it, while it had all else that it needs. An error counts
/// as a failure.
#[derive(Debug, Serialize)]
pub struct Evidence {
    pub task: String,
    pub with: Count,
    pub without: Count,
}

impl Search {
    /// `name` is the run's path as reports show it.
    pub(super) fn new(run: &ScoredRun, name: String, found: &Dependencies) -> Self {
        let manifest = &run.run.manifest;
        let tasks = run.tasks.with_ids();
        let tasks = tasks
            .map(|(id, task)| TaskDependence { task: task.name(), dependence: found.tasks[id] });
        Self {
            schema: 1,
            run: name,
            started: manifest.started,
            provider: manifest.provider().name.clone(),
            simulated: manifest.provider().simulated,
            samples_run: run.samples.len(),
            cost: run.cost,
            incomplete: why_incomplete(run, found),
            resumable: manifest.status != Status::Finished && run.suits_todays_policy(),
            tasks: tasks.collect(),
            patch: None,
            next: None,
            diff: String::new(),
            sandbox: manifest.sandbox_option(),
        }
    }

    /// Writes the patch from head to `new` as `file` in the run's folder. `check` is what follows
    /// `prunecheck compare`, and `repo` the user's checkout, if there is one.
    pub(super) fn suggest(
        &mut self,
        run: &ScoredRun,
        file: &str,
        new: &Arm,
        check: &str,
        repo: Option<&Repo>,
    ) -> Result<()> {
        let head = run.run.manifest.head();
        if head.own_differences(new).next().is_none() {
            return Ok(());
        }
        let diff = patch::between(head, new)?;
        store::write_whole(&run.run.dir.join(file), &diff)?;
        let patch = format!("{}/{file}", self.run);
        let mut steps = Vec::new();
        // The patch is for the files of the commit that was searched.
        if let Revision::Commit(commit) = &head.origin.revision
            && repo.and_then(|repo| repo.try_commit("HEAD")).as_ref() != Some(commit)
        {
            let branch = quote(&format!("prunecheck-{}", crate::support::path::name(&self.run)));
            steps.push(format!("git switch --create {branch} {}", &commit[..10]));
        }
        steps.push(format!("git apply {}", quote(&patch)));
        steps.push(format!(
            "prunecheck compare {check} --provider {}{}",
            quote(&self.provider),
            self.sandbox
        ));
        self.next = Some(steps.join(" && "));
        self.patch = Some(patch);
        self.diff = text::lossy(&diff);
        Ok(())
    }
}

/// What the search found, and how that is known.
pub(super) fn findings(run: &ScoredRun) -> Result<(Dependencies, Basis)> {
    ensure!(
        !run.is_rescored(),
        "today's checks score this run's samples differently, and its search followed the old ones; run `prunecheck ablate` again"
    );
    Ok(match &run.run.manifest.conclusion {
        Some(Conclusion::Ablation(found)) => (found.clone(), Basis::Policy),
        _ if run.plan.is_of_another_policy() => (counts::judge(run), Basis::Counts),
        _ => (drive::replay(&run.run.manifest, &run.plan, &run.trials), Basis::Policy),
    })
}

fn why_incomplete(run: &ScoredRun, found: &Dependencies) -> Option<String> {
    if !found.any(Dependence::Unknown) {
        let tests_nothing = found.tasks.values().all(|it| *it == Dependence::FailsAnyway);
        return tests_nothing
            .then(|| "no task passes with all of the instructions, so nothing was tested".into());
    }
    let status = &run.run.manifest.status;
    if *status != Status::Finished {
        return Some(status.to_string());
    }
    Some(match run.samples.values().find_map(|sample| sample.fault.as_ref()) {
        Some(fault) => format!("a task had only errors: {}", fault.message),
        None => "some tasks were not scored, or it took the most samples that a search may".into(),
    })
}

/// What a search tried, and what it found.
pub(super) struct Tried<'a> {
    pub run: &'a ScoredRun,
    pub found: &'a Dependencies,
}

impl Tried<'_> {
    pub fn evidence(&self, part: usize, task: TaskId) -> Evidence {
        let needed = self.found.needed.iter();
        let others = needed.filter(|(other, tasks)| **other != part && tasks.contains(&task));
        let others: Kept = others.map(|(other, _)| *other).collect();
        let trials = &self.run.trials[task];
        let checks = drive::searched_checks(&self.run.plan, task);
        let count =
            |has_it: bool| {
                let arms =
                    self.run.run.manifest.kept.iter().filter(|(_, kept)| {
                        others.is_subset(kept) && kept.contains(&part) == has_it
                    });
                let counts = arms.map(|(role, _)| {
                    let passed = trials.count(*role, Rounds::All, checks).passed;
                    Count::new(passed, trials.attempts(*role, Rounds::All))
                });
                counts.sum()
            };
        Evidence { task: self.run.tasks[task].name(), with: count(true), without: count(false) }
    }
}
