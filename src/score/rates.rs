//! How often each check fails in real sessions.

use super::{Scorer, State};
use crate::instructions::Facts;
use crate::pack::Task;
use crate::stats::wilson;
use crate::transcript::Transcript;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Rates {
    pub logs: usize,
    /// Files that held no session.
    pub skipped: usize,
    pub checks: Vec<Rate>,
}

#[derive(Debug, Serialize)]
pub struct Rate {
    pub task: String,
    pub check: String,
    pub failed: usize,
    /// The logs in which it could be decided.
    pub decided: usize,
    pub per_100: Option<f64>,
    pub interval: [f64; 2],
    /// A few logs in which it failed.
    pub examples: Vec<String>,
}

/// Every check of every task, in order.
pub fn states(tasks: &[Task], transcript: &Transcript) -> Vec<State> {
    let facts = Facts::default();
    tasks
        .iter()
        .flat_map(|task| Scorer::new(task, transcript, &facts).score().findings)
        .map(|finding| finding.state)
        .collect()
}

impl Rates {
    /// From each log's name and `states`.
    pub fn new(tasks: &[Task], logs: &[(String, Vec<State>)], skipped: usize) -> Self {
        let rate = |(at, (task, check)): (usize, (&Task, &String))| {
            let failing = || {
                logs.iter()
                    .filter(|(_, states)| states[at] == State::Fail)
                    .map(|(name, _)| name.clone())
            };
            let (failed, decided) = (
                failing().count(),
                logs.iter().filter(|(_, states)| states[at] != State::Undecided).count(),
            );
            let share = (decided > 0).then(|| failed as f64 / decided as f64);
            let interval = wilson(share.unwrap_or(0.0), decided as f64).map(|end| end * 100.0);
            Rate {
                task: task.name(),
                check: check.clone(),
                failed,
                decided,
                per_100: share.map(|share| share * 100.0),
                interval,
                examples: failing().take(3).collect(),
            }
        };
        let checks = tasks
            .iter()
            .flat_map(|task| task.checks.keys().map(move |check| (task, check)))
            .enumerate()
            .map(rate)
            .collect();
        Self { logs: logs.len(), skipped, checks }
    }
}
