//! Which stored runs make one history. A trend across two models, two branches or two sets of tasks would
//! show only how those differ, so all but one of each is kept apart.

use crate::model::config::{EvalFolder, ProviderRecord};
use crate::run::store::{Manifest, Run};
use crate::support::git::Repo;
use anyhow::Result;
use indexmap::IndexSet;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// What the user asked for. Whatever they left open is chosen for them.
pub struct Filter<'a> {
    pub provider: Option<&'a str>,
    pub model: Option<&'a str>,
    pub branch: Option<&'a str>,
    /// Their names; all if there is no such list.
    pub tasks: Option<BTreeSet<String>>,
    /// How many of the latest runs.
    pub last: usize,
}

/// What the runs of a history have in common.
#[derive(Debug, Default, Serialize)]
pub struct Series {
    pub provider: Option<String>,
    /// The model that the provider asks for. It is `None` where the provider leaves the choice to its agent.
    pub model: Option<String>,
    /// It is `None` on no branch, and outside a repository.
    pub branch: Option<String>,
}

/// How many runs are no part of a history, by why.
#[derive(Debug, Default, Serialize)]
pub struct Apart {
    pub other_providers: BTreeMap<String, usize>,
    /// A provider that named no model counts under "default".
    pub other_models: BTreeMap<String, usize>,
    /// A run that recorded no branch counts under its ref.
    pub other_branches: BTreeMap<String, usize>,
    /// These left out some of the tasks.
    pub subsets: usize,
    /// These went back to an older commit than a run before them had.
    pub older_commits: usize,
}

/// What `--model` calls the model of a provider that names none.
const DEFAULT_MODEL: &str = "default";

fn model_of(provider: &ProviderRecord) -> &str {
    provider.settings.get("model").and_then(|model| model.as_str()).unwrap_or(DEFAULT_MODEL)
}

/// Takes the runs that belong to another history out of `runs`, which are oldest first.
pub(super) fn select(
    folder: &EvalFolder,
    runs: &mut Vec<Run>,
    filter: &Filter,
) -> Result<(Series, Apart)> {
    let mut apart = Apart::default();
    let mut line = Line::of(folder, filter.branch)?;
    let has_no_run = |line: &Line| !runs.iter().any(|run| line.holds(&run.manifest));
    if filter.branch.is_none()
        && line.as_ref().is_some_and(has_no_run)
        && let Some(latest) = runs.last()
    {
        line = Line::of(folder, Some(&branch_of(&latest.manifest)))?;
    }
    if let Some(line) = &line {
        apart.other_branches = set_apart(runs, |run| (!line.holds(run)).then(|| branch_of(run)));
    }

    let has_run = |name: &&str| runs.iter().any(|run| run.manifest.provider().name == *name);
    let latest = runs.last().map(|run| run.manifest.provider().name.as_str());
    let provider =
        filter.provider.or(folder.default_provider().filter(has_run)).or(latest).map(String::from);
    apart.other_providers = set_apart(runs, |run| {
        let name = &run.provider().name;
        (Some(name) != provider.as_ref()).then(|| name.clone())
    });

    let latest = runs.last().map(|run| model_of(run.manifest.provider()));
    let model = filter.model.or(latest).map(String::from);
    apart.other_models = set_apart(runs, |run| {
        let own = model_of(run.provider());
        (Some(own) != model.as_deref()).then(|| own.into())
    });

    let before = runs.len();
    // Where no run had every task, the history is that of the latest run's.
    let has_a_whole_run = runs.iter().any(|run| run.manifest.left_out.is_empty());
    let of_the_latest =
        runs.last().filter(|_| !has_a_whole_run).map(|run| run.manifest.left_out.clone());
    runs.retain(|run| match &filter.tasks {
        Some(wanted) => !run.manifest.left_out.iter().any(|task| wanted.contains(task)),
        None => run.manifest.left_out == of_the_latest.as_deref().unwrap_or_default(),
    });
    apart.subsets = before - runs.len();
    if let Some(line) = &line {
        apart.older_commits = line.drop_runs_that_go_back(runs);
    }
    let model = model.filter(|model| model != DEFAULT_MODEL);
    Ok((Series { provider, model, branch: line.and_then(|line| line.branch) }, apart))
}

/// Takes out each run for which `other` gives a name, and counts those by that name.
fn set_apart(
    runs: &mut Vec<Run>,
    other: impl Fn(&Manifest) -> Option<String>,
) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    runs.retain(|run| match other(&run.manifest) {
        Some(name) => {
            *counts.entry(name).or_default() += 1;
            false
        }
        None => true,
    });
    counts
}

fn branch_of(manifest: &Manifest) -> String {
    manifest.branch.clone().unwrap_or_else(|| manifest.head().origin.label.clone())
}

/// The commit that a run tested, or for the working tree, the one that was checked out.
fn commit_of(manifest: &Manifest) -> Option<&str> {
    let origin = &manifest.head().origin;
    origin.commit().or(origin.on_commit.as_deref())
}

/// One branch, and the commits that it has stood at.
struct Line {
    branch: Option<String>,
    /// The newest comes first.
    commits: IndexSet<String>,
}

impl Line {
    /// The named branch, or the one that is checked out. There is none outside a repository.
    fn of(folder: &EvalFolder, name: Option<&str>) -> Result<Option<Self>> {
        let Ok(repo) = Repo::discover(&folder.root) else { return Ok(None) };
        // A branch that has been deleted is still known by its name.
        let tip = repo.try_commit(name.unwrap_or("HEAD"));
        let commits = tip.map(|tip| repo.first_parents(&tip)).transpose()?.unwrap_or_default();
        let commits = commits.into_iter().collect();
        Ok(Some(Self { branch: repo.branch(name).or(name.map(Into::into)), commits }))
    }

    /// Takes out each run of an older commit than a run before it had, and counts those. Such a run would
    /// show a change of the past, backwards, as a drift of today.
    fn drop_runs_that_go_back(&self, runs: &mut Vec<Run>) -> usize {
        let before = runs.len();
        let mut least_age = usize::MAX;
        runs.retain(|run| {
            let commit = commit_of(&run.manifest);
            let Some(age) = commit.and_then(|it| self.commits.get_index_of(it)) else {
                return true;
            };
            least_age = least_age.min(age);
            age == least_age
        });
        before - runs.len()
    }

    fn holds(&self, manifest: &Manifest) -> bool {
        let origin = &manifest.head().origin;
        let is_among_its_commits =
            |commit: Option<&str>| commit.is_some_and(|it| self.commits.contains(it));
        match &manifest.branch {
            Some(branch) if Some(branch) == self.branch.as_ref() => true,
            None if Some(&origin.label) == self.branch.as_ref() => true,
            // Edits that were never committed belong to the branch on which they were made.
            Some(_) => is_among_its_commits(origin.commit()),
            None => is_among_its_commits(commit_of(manifest)),
        }
    }
}
