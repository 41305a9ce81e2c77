//! Validates a draft, for free.

use super::Job;
use super::drafter::Files;
use crate::commands::audit::{self, Finding};
use crate::commands::author::{Draft, DraftFixture};
use crate::model::config::EvalFolder;
use crate::model::pack::{self, Packs, Task};
use crate::run::store;
use crate::score::fixtures;
use crate::support::process::Cancel;
use crate::support::yaml::Source;
use crate::support::{path, text};
use anyhow::{Result, ensure};
use std::collections::HashSet;

pub struct Review {
    pub files: Files,
    /// Nothing if the draft cannot be run at all.
    pub packs: Option<Vec<Draft>>,
    pub problems: Vec<String>,
}

impl Review {
    pub fn of(job: &Job, files: Files, cancel: &Cancel) -> Self {
        match examine(job, &files, cancel) {
            Ok((packs, problems)) => Self { files, packs: Some(packs), problems },
            Err(error) => Self { files, packs: None, problems: vec![format!("{error:#}")] },
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.files.keys().any(|name| name.starts_with("packs/"))
    }
}

/// Fails on what makes a draft useless. Gives its packs, and its lesser problems.
fn examine(job: &Job, files: &Files, cancel: &Cancel) -> Result<(Vec<Draft>, Vec<String>)> {
    let dir = tempfile::tempdir()?;
    let copy = job.folder.elsewhere(dir.path());
    for (name, text) in files {
        store::write_new(&copy.path(name), text)?;
    }
    let packs = Packs::load(&copy)?;
    let tasks = &packs.tasks;
    ensure!(!tasks.is_empty(), "there is no pack in {}; write one there", copy.name("packs"));
    let experiment = job.experiment_of(tasks)?;
    let sandbox = experiment.sandbox(job.folder, job.is_sandboxed)?;
    if tasks.iter().any(|task| task.situation.setup.is_some()) {
        experiment.try_every_setup(sandbox, cancel)?;
    }

    let mut problems = fixture_problems(&copy, tasks);
    let findings = audit::packs::findings(job.folder, &packs, &job.subject.sides())?;
    problems.extend(findings.iter().map(Finding::on_one_line));
    problems.extend(tasks_beside_the_point(job, tasks)?);
    if tasks.len() > job.subject.most_tasks {
        let most = job.subject.most_tasks;
        problems
            .push(format!("there are {} tasks, and the budget is {most}; merge some", tasks.len()));
    }
    Ok((drafts(tasks, files)?, problems))
}

fn fixture_problems(copy: &EvalFolder, tasks: &[Task]) -> Vec<String> {
    match fixtures::score(copy, tasks, tasks) {
        Ok(scoring) => scoring.surprises().collect(),
        Err(error) => vec![format!("{error:#}")],
    }
}

fn tasks_beside_the_point(job: &Job, tasks: &[Task]) -> Result<Vec<String>> {
    let coverage = job.subject.coverage(tasks)?;
    let testers: HashSet<&String> = coverage.iter().flat_map(|rule| &rule.tasks).collect();
    let names = tasks.iter().map(Task::name).filter(|name| !testers.contains(name));
    Ok(names
        .map(|name| format!("{name} tests none of the listed rules; quote them with `rule:`"))
        .collect())
}

/// A fixture that is no YAML map is left out.
fn drafts(tasks: &[Task], files: &Files) -> Result<Vec<Draft>> {
    let mut drafts = Vec::new();
    for pack in tasks.chunk_by(|a, b| a.pack == b.pack) {
        let mut draft = Draft::read(&pack[0].source)?;
        for (task, drafted) in pack.iter().zip(&mut draft.tasks) {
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
