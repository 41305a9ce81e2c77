//! Scores the checked-in fixtures, and finds the checks that none of them trips.

use super::{Decision, Scorer};
use crate::model::config::EvalFolder;
use crate::model::instructions::Facts;
use crate::model::outcome::State;
use crate::model::pack::{Fixture, Task};
use anyhow::Result;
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

impl Scoring {
    /// Each check that did not do as its fixture says, with the place.
    pub fn surprises(&self) -> impl Iterator<Item = String> {
        self.fixtures.iter().flat_map(|fixture| {
            let surprises = fixture.surprises.iter();
            surprises
                .map(|it| format!("{}:{}: `{}` {}", fixture.path, it.line, it.check, it.message))
        })
    }
}

pub fn score(folder: &EvalFolder, all: &[Task], chosen: &[Task]) -> Result<Scoring> {
    let names: HashSet<String> = chosen.iter().map(Task::name).collect();
    let mut files = Fixture::find(folder, all)?;
    files.retain(|(_, task)| names.contains(&task.name()));
    let results: Vec<_> = files
        .par_iter()
        .map(|(file, task)| score_one(&Fixture::load(folder, file, task)?))
        .collect();
    let fixtures = results.into_iter().collect::<Result<Vec<_>>>()?;

    Ok(Scoring {
        ok: !fixtures.is_empty() && fixtures.iter().all(|fixture| fixture.ok),
        untripped: untripped(chosen, &fixtures),
        never_passed: never_passed(chosen, &fixtures),
        fixtures,
    })
}

fn untripped(tasks: &[Task], fixtures: &[Scored]) -> Vec<Untripped> {
    let mut tripped = HashSet::new();
    for fixture in fixtures {
        tripped.extend(fixture.failed.iter().map(|check| (&fixture.task, check)));
    }
    let mut untripped = Vec::new();
    for task in tasks {
        let name = task.name();
        for check in task.checks.keys().filter(|check| !tripped.contains(&(&name, *check))) {
            untripped.push(Untripped { task: name.clone(), check: check.clone() });
        }
    }
    untripped
}

fn never_passed(tasks: &[Task], fixtures: &[Scored]) -> Vec<String> {
    let passing = fixtures.iter().filter(|fixture| fixture.ok && fixture.failed.is_empty());
    let passed: HashSet<&String> = passing.map(|fixture| &fixture.task).collect();
    tasks.iter().map(Task::name).filter(|name| !passed.contains(name)).collect()
}

pub fn score_one(fixture: &Fixture) -> Result<Scored> {
    let decisions =
        Scorer::new(fixture.task, &fixture.transcript, &Facts::default()).score().decisions;
    let mut failed = Vec::new();
    let mut surprises = Vec::new();
    for (name, decision) in fixture.task.checks.keys().zip(decisions) {
        if decision.lacks_a_result() {
            let fix = format!(
                "add it with `verified: {{ {name}: 0 }}`, `judged`, `usage`, `seconds`, `content` or `removed`"
            );
            return Err(fixture.source.error(
                &["events"],
                &format!("`{name}` cannot be scored: {}; {fix}", decision.reason()),
            ));
        }
        if decision.state == State::Fail {
            failed.push(name.clone());
        }
        surprises.extend(surprise(fixture, name, &decision));
    }
    Ok(Scored {
        path: fixture.source.name.clone(),
        task: fixture.task.name(),
        ok: surprises.is_empty(),
        failed,
        expected: fixture.fails.clone(),
        surprises,
    })
}

/// Nothing if the check did as the fixture says.
fn surprise(fixture: &Fixture, check: &String, decision: &Decision) -> Option<Surprise> {
    let message = match (decision.state, fixture.fails.contains(check)) {
        (State::Pass | State::NotApplicable, false) | (State::Fail, true) => return None,
        (State::Pass, true) => "should fail, but passes".to_owned(),
        (State::NotApplicable, true) => {
            format!("should fail, but does not apply: {}", decision.why)
        }
        (State::Fail, false) => format!("should pass, but fails: {}", decision.why),
        (State::Undecided, _) => format!("is undecided: {}", decision.why),
    };
    let line = match decision.event {
        Some(number) => fixture.source.line(&["events", &(number - 1).to_string()]),
        None => fixture.source.line(&["events"]),
    };
    Some(Surprise { check: check.clone(), line, message })
}
