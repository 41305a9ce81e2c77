//! Everything that a search is told besides its plan and its outcomes. A run stores it.

use super::Kept;
use crate::model::outcome::Checks;
use crate::statistics::{PerTask, TaskId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub goal: Goal,
    /// How many parts the instructions, or the change to them, were split into.
    pub parts: usize,
    /// The parts that will stay whatever their checks show, such as a pinned rule.
    pub guarded: Kept,
    pub tasks: PerTask<TaskQuestion>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// Find the parts that can go. Keeping one wrongly costs only bytes, so a suspicion puts it back.
    Prune,
    /// Find the changes that broke a check. One is undone only on proof.
    Restore,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskQuestion {
    /// The checks that must do as well with the kept parts as with all.
    pub watched: Checks,
    pub quotes: Vec<Quote>,
    /// The parts that the task's `covers` names.
    pub covers: Kept,
}

/// A check that tests a rule of this part.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub check: Checks,
    pub part: usize,
}

impl Question {
    /// The most samples that the search may take after its first rounds.
    pub fn cap(&self) -> usize {
        let tasks = self.tasks.count();
        60 * tasks + 100 * self.parts.min(6 + 4 * tasks)
    }

    /// Whether it names only tasks and parts that a run with these numbers of them has.
    pub fn fits(&self, tasks: usize, parts: usize) -> bool {
        let mut named = self.tasks.values().flat_map(TaskQuestion::parts);
        self.tasks.count() == tasks
            && self.parts == parts
            && parts > 0
            && named.all(|part| part < parts)
    }

    /// The parts that some check quotes or some task covers.
    pub fn tested(&self) -> Kept {
        self.tasks.values().flat_map(TaskQuestion::parts).collect()
    }

    pub(super) fn untested(&self) -> Kept {
        let tested = self.tested();
        (0..self.parts).filter(|part| !tested.contains(part)).collect()
    }

    /// For each part, the checks that quote it.
    pub(super) fn checks_by_part(&self) -> Vec<Vec<(TaskId, Checks)>> {
        let mut by_part = vec![Vec::new(); self.parts];
        for (id, task) in self.tasks.with_ids() {
            for quote in &task.quotes {
                by_part[quote.part].push((id, quote.check));
            }
        }
        by_part
    }
}

impl TaskQuestion {
    /// The parts that the task is about.
    pub fn parts(&self) -> impl Iterator<Item = usize> {
        self.quotes.iter().map(|quote| quote.part).chain(self.covers.iter().copied())
    }

    pub(super) fn quoted_by(&self, check: Checks) -> impl Iterator<Item = usize> {
        self.quotes.iter().filter(move |quote| quote.check == check).map(|quote| quote.part)
    }
}
