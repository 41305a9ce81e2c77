//! How often each check fails in real sessions.

use super::Scorer;
use crate::instructions::Facts;
use crate::outcome::State;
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

/// One log, with the result of every check of every task, in order.
pub struct ScoredLog {
    name: String,
    states: Vec<State>,
}

impl ScoredLog {
    pub fn new(name: String, tasks: &[Task], transcript: &Transcript) -> Self {
        let facts = Facts::default();
        let decisions =
            tasks.iter().flat_map(|task| Scorer::new(task, transcript, &facts).score().decisions);
        Self { name, states: decisions.map(|decision| decision.state).collect() }
    }
}

impl Rates {
    pub fn new(tasks: &[Task], logs: &[ScoredLog], skipped: usize) -> Self {
        let mut checks = Vec::new();
        for task in tasks {
            for check in task.checks.keys() {
                checks.push(Rate::new(task, check, checks.len(), logs));
            }
        }
        Self { logs: logs.len(), skipped, checks }
    }
}

impl Rate {
    /// `position` is the check's among each log's states.
    fn new(task: &Task, check: &str, position: usize, logs: &[ScoredLog]) -> Self {
        let failing: Vec<&ScoredLog> =
            logs.iter().filter(|log| log.states[position] == State::Fail).collect();
        let decided = logs.iter().filter(|log| log.states[position] != State::Undecided).count();
        let share = (decided > 0).then(|| failing.len() as f64 / decided as f64);
        Self {
            task: task.name(),
            check: check.into(),
            failed: failing.len(),
            decided,
            per_100: share.map(|share| share * 100.0),
            interval: wilson(share.unwrap_or(0.0), decided as f64).map(|end| end * 100.0),
            examples: failing.iter().take(3).map(|log| log.name.clone()).collect(),
        }
    }
}
