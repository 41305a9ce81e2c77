//! Validates a draft, for free.

use super::Job;
use super::saved::Files;
use crate::commands::audit::{self, Finding};
use crate::commands::author::{Draft, DraftFixture};
use crate::model::config::{self, Config, EvalFolder, RepositorySetup};
use crate::model::pack::{self, Packs, Task};
use crate::run::store;
use crate::score::fixtures;
use crate::support::process::Cancel;
use crate::support::yaml::Source;
use crate::support::{path, text};
use anyhow::{Result, ensure};
use std::collections::HashSet;

pub enum Review {
    Valid(ValidDraft),
    /// The draft cannot be run at all, for this reason.
    Invalid(String),
}

pub struct ValidDraft {
    pub packs: Vec<Draft>,
    /// The `setup` and `path` that the drafter chose, for a repository that had neither.
    pub setup: Option<RepositorySetup>,
    /// What is wrong with it all the same.
    pub problems: Vec<String>,
}

impl Review {
    pub fn of(job: &Job, files: &Files, cancel: &Cancel) -> Self {
        match examine(job, files, cancel) {
            Ok(valid) => Self::Valid(valid),
            Err(error) => Self::Invalid(format!("{error:#}")),
        }
    }

    pub fn problems(&self) -> &[String] {
        match self {
            Self::Valid(valid) => &valid.problems,
            Self::Invalid(why) => std::slice::from_ref(why),
        }
    }
}

/// Fails on what makes a draft useless.
fn examine(job: &Job, files: &Files, cancel: &Cancel) -> Result<ValidDraft> {
    let dir = tempfile::tempdir()?;
    let copy = job.folder.elsewhere(dir.path());
    for (name, text) in files {
        store::write_new(&copy.path(name), text)?;
    }
    let packs = Packs::load(&copy)?;
    let tasks = &packs.tasks;
    ensure!(
        !tasks.is_empty() || !packs.skips.is_empty(),
        "there is no pack in {}; write one there",
        copy.name("packs")
    );
    let setup = chosen_setup(job.folder, files)?;
    if !tasks.is_empty() {
        let experiment = job.experiment_of(tasks, setup.as_ref())?;
        let sandbox = experiment.sandbox(job.folder, job.is_sandboxed)?;
        if setup.is_some() || tasks.iter().any(|task| task.situation.setup.is_some()) {
            experiment.try_every_setup(sandbox, cancel)?;
        }
    }

    let mut problems = fixture_problems(&copy, tasks);
    let findings = audit::packs::findings(job.folder, &packs, &job.subject.sides())?;
    problems.extend(findings.iter().map(Finding::on_one_line));
    problems.extend(tasks_beside_the_point(job, &packs)?);
    let most = job.subject.commission.most_tasks;
    if tasks.len() > most {
        problems
            .push(format!("there are {} tasks, and the budget is {most}; merge some", tasks.len()));
    }
    Ok(ValidDraft { packs: drafts(&copy, tasks, files)?, setup, problems })
}

/// The user's own `setup` and `path` stand, whatever the drafter wrote.
fn chosen_setup(folder: &EvalFolder, files: &Files) -> Result<Option<RepositorySetup>> {
    match files.get(config::FILE) {
        Some(text) if folder.setup().is_empty() => {
            let source = Source { name: folder.name(config::FILE), text: text.clone() };
            let setup = Config::parse(&source)?.setup_in(&source);
            Ok(Some(setup).filter(|setup| !setup.is_empty()))
        }
        _ => Ok(None),
    }
}

fn fixture_problems(copy: &EvalFolder, tasks: &[Task]) -> Vec<String> {
    match fixtures::score(copy, tasks, tasks) {
        Ok(scoring) => scoring.surprises().collect(),
        Err(error) => vec![format!("{error:#}")],
    }
}

fn tasks_beside_the_point(job: &Job, packs: &Packs) -> Result<Vec<String>> {
    let coverage = job.subject.coverage(packs)?;
    let testers: HashSet<&String> = coverage.iter().flat_map(|rule| &rule.tasks).collect();
    let names = packs.tasks.iter().map(Task::name).filter(|name| !testers.contains(name));
    Ok(names
        .map(|name| format!("{name} tests none of the listed rules; quote them with `rule:`"))
        .collect())
}

/// A fixture that is no YAML map is left out.
fn drafts(copy: &EvalFolder, tasks: &[Task], files: &Files) -> Result<Vec<Draft>> {
    let mut drafts = Vec::new();
    for name in copy.yaml_files("packs")? {
        let mut draft = Draft::read(&Source::read(&copy.root.join(&name), &name)?)?;
        let own_tasks = tasks.iter().filter(|task| task.source.name == name);
        for (task, drafted) in own_tasks.zip(&mut draft.tasks) {
            let dir = format!("fixtures/{}", task.name());
            for (name, text) in files.iter().filter(|(name, _)| path::parent(name) == dir) {
                let source = Source { name: name.clone(), text: text.clone() };
                let stem = text::slug(pack::name_of(name));
                let mut names = crate::commands::author::numbered(&stem);
                let name = names.find(|name| drafted.fixtures.iter().all(|it| it.name != *name));
                let fixture =
                    source.parse().ok().zip(name).map(|(keys, name)| DraftFixture { name, keys });
                drafted.fixtures.extend(fixture);
            }
        }
        drafts.push(draft);
    }
    Ok(drafts)
}
