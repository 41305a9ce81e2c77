//! Scores the checked-in fixtures, and finds the checks that none of them trips.

use super::{Finding, Scorer, State};
use crate::config::EvalFolder;
use crate::instructions::Facts;
use crate::pack::{Fixture, Task};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use std::collections::HashSet;

#[derive(Debug, Serialize)]
pub struct Scored {
    pub path: String,
    pub task: String,
    /// Whether exactly the expected checks failed.
    pub ok: bool,
    pub failed: Vec<String>,
    pub expected: Vec<String>,
    /// Each check that did not do as the fixture says.
    pub surprises: Vec<Surprise>,
}

#[derive(Debug, Serialize)]
pub struct Surprise {
    pub check: String,
    pub line: usize,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct Untripped {
    pub task: String,
    pub check: String,
}

#[derive(Debug, Serialize)]
pub struct Scoring {
    pub ok: bool,
    pub fixtures: Vec<Scored>,
    /// Checks that no fixture shows failing.
    pub untripped: Vec<Untripped>,
    /// Tasks that no fixture shows passing.
    pub never_passed: Vec<String>,
}

pub fn score(folder: &EvalFolder, all: &[Task], chosen: &[Task]) -> Result<Scoring> {
    let names: HashSet<String> = chosen.iter().map(Task::name).collect();
    let mut files = Fixture::find(folder, all)?;
    files.retain(|(_, task)| names.contains(&task.name()));
    let dir = folder.name("fixtures");
    ensure!(!files.is_empty(), "found no fixtures to score; add some as {dir}/PACK/TASK/NAME.yaml");
    let results: Vec<_> =
        files.par_iter().map(|(file, task)| one(&Fixture::load(folder, file, task)?)).collect();
    let fixtures = results.into_iter().collect::<Result<Vec<_>>>()?;

    let tripped: HashSet<(&str, &str)> =
        fixtures.iter().flat_map(|f| f.failed.iter().map(|check| (&*f.task, &**check))).collect();
    let passed: HashSet<&str> =
        fixtures.iter().filter(|f| f.ok && f.failed.is_empty()).map(|f| &*f.task).collect();
    let checks = chosen.iter().flat_map(|task| {
        task.checks.keys().map(|check| Untripped { task: task.name(), check: check.clone() })
    });
    Ok(Scoring {
        ok: fixtures.iter().all(|fixture| fixture.ok),
        untripped: checks.filter(|it| !tripped.contains(&(&*it.task, &*it.check))).collect(),
        never_passed: chosen
            .iter()
            .map(Task::name)
            .filter(|name| !passed.contains(&**name))
            .collect(),
        fixtures,
    })
}

pub fn one(fixture: &Fixture) -> Result<Scored> {
    let Fixture { source, task, fails, transcript } = fixture;
    let findings = Scorer::new(task, transcript, &Facts::default()).score().findings;
    let (mut failed, mut surprises) = (Vec::new(), Vec::new());
    for (name, Finding { state, why, event }) in task.checks.keys().zip(findings) {
        if state == State::Undecided && why.contains("recorded") {
            let fix = format!(
                "add it with `verified: {{ {name}: 0 }}`, `judged`, `usage`, `seconds` or `content`"
            );
            return Err(
                source.error(&["events"], &format!("`{name}` cannot be scored: {why}; {fix}"))
            );
        }
        failed.extend((state == State::Fail).then(|| name.clone()));
        let message = match (state, fails.contains(name)) {
            (State::Pass, false) | (State::Fail, true) => continue,
            (State::Pass, true) => "should fail, but passes".to_owned(),
            (State::Fail, false) => format!("should pass, but fails: {why}"),
            (State::Undecided, _) => format!("is undecided: {why}"),
        };
        let line = event.map_or_else(
            || source.line(&["events"]),
            |n| source.line(&["events", &(n - 1).to_string()]),
        );
        surprises.push(Surprise { check: name.clone(), line, message });
    }
    let (path, expected) = (source.name.clone(), fails.clone());
    Ok(Scored { path, task: task.name(), ok: surprises.is_empty(), failed, expected, surprises })
}
