//! Compliance by turn, for the checks that apply to each turn of a conversation.

use crate::model::outcome::State;
use crate::model::pack::{Task, Turn};
use crate::score::Scorer;
use crate::statistics::counts::Count;
use crate::statistics::{PerTask, Role, Slot, TaskId};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct ByTurn {
    pub task: String,
    pub check: String,
    pub arm: Role,
    pub turns: Vec<Count>,
}

/// From one sample: each such check's position, and its result by turn.
pub type TurnResults = Vec<(usize, Vec<State>)>;

pub fn results(task: &Task, scorer: &Scorer) -> TurnResults {
    let mut results = TurnResults::new();
    for (position, check) in task.checks.values().enumerate() {
        if check.turn == Some(Turn::Each) {
            let turns = 1..=task.situation.turns.len();
            results.push((
                position,
                turns.map(|turn| scorer.decide_within(check, Some(turn)).state).collect(),
            ));
        }
    }
    results
}

/// By task, check and arm.
#[derive(Default)]
pub struct TurnCounts(BTreeMap<(TaskId, usize, Role), Vec<Count>>);

impl TurnCounts {
    pub fn add(&mut self, slot: Slot, results: TurnResults) {
        for (check, states) in results {
            let counts = self.0.entry((slot.task, check, slot.role)).or_default();
            counts.resize(states.len(), Count::default());
            for (count, state) in counts.iter_mut().zip(states) {
                if let Some(passed) = state.passes() {
                    count.record(passed);
                }
            }
        }
    }

    pub fn rows(&self, tasks: &PerTask<Task>) -> Vec<ByTurn> {
        let mut rows = Vec::new();
        for (&(id, check, arm), turns) in &self.0 {
            let check = tasks[id].checks.keys()[check].clone();
            rows.push(ByTurn { task: tasks[id].name(), check, arm, turns: turns.clone() });
        }
        rows
    }
}
