//! What earlier runs say of a run's tasks. It steers the policy, and is never evidence of a change.

use crate::model::outcome::Checks;
use crate::statistics::counts::Count;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// One for each task, or none at all.
    pub tasks: Vec<TaskHistory>,
    /// Whether the last comparison found a drop across the pack.
    pub suspects_the_pack: bool,
    /// Whether a run of this very comparison confirmed a drop across the pack.
    #[serde(default)]
    pub pack_regressed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskHistory {
    /// The checks that failed, in each of the earlier samples that say what to expect of base.
    pub samples: Vec<Checks>,
    /// The checks in which the last comparison found or suspected a drop.
    pub suspected: Checks,
    /// Each check, or set of checks, in which a run of this very comparison confirmed a drop. The task
    /// is not cleared until this run has ruled such a drop out.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub regressed: BTreeSet<Checks>,
}

impl History {
    pub fn of(&self, task: super::TaskId) -> &TaskHistory {
        static NONE: TaskHistory = TaskHistory {
            samples: Vec::new(),
            suspected: Checks::NONE,
            regressed: BTreeSet::new(),
        };
        self.tasks.get(task.0).unwrap_or(&NONE)
    }
}

impl TaskHistory {
    /// Whether the task has been found, or suspected, to go over its limits more often in head.
    pub fn doubts_the_limits(&self) -> bool {
        self.regressed.iter().chain([&self.suspected]).any(|checks| checks.overlaps(Checks::LIMIT))
    }

    pub fn count(&self, checks: Checks) -> Count {
        self.samples.iter().map(|failed| !failed.overlaps(checks)).collect()
    }
}
