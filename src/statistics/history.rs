//! What earlier runs say of a run's tasks. It steers the policy, and is never evidence.

use crate::model::outcome::Checks;
use crate::statistics::counts::Count;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// One for each task, or none at all.
    pub tasks: Vec<TaskHistory>,
    /// Whether the last comparison found a drop across the pack.
    pub suspects_the_pack: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskHistory {
    /// The checks that failed, in each of the earlier samples that say what to expect of base.
    pub samples: Vec<Checks>,
    /// The checks in which the last comparison found or suspected a drop.
    pub suspected: Checks,
}

impl History {
    pub fn of(&self, task: super::TaskId) -> &TaskHistory {
        static NONE: TaskHistory = TaskHistory { samples: Vec::new(), suspected: Checks::NONE };
        self.tasks.get(task.0).unwrap_or(&NONE)
    }
}

impl TaskHistory {
    pub fn count(&self, checks: Checks) -> Count {
        self.samples.iter().map(|failed| !failed.overlaps(checks)).collect()
    }
}
