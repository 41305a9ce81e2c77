//! What an ablation found. A run stores it, so that no later search can change it.

use crate::statistics::{PerTask, Plan, TaskId};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The sections that an arm keeps, by position.
pub type Kept = BTreeSet<usize>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dependence {
    /// The run ended before it was looked into.
    Unknown,
    PassesWithout,
    /// It fails with every instruction too, and so tests nothing.
    FailsAnyway,
    /// It does as well with the needed sections alone as with all.
    Explained,
    /// It needs something that was not pinned down, so no other section is cleared.
    Unresolved,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependencies {
    /// Each needed section with its tasks. The first task is the one that proved it.
    pub needed: BTreeMap<usize, Vec<TaskId>>,
    pub tasks: PerTask<Dependence>,
}

impl Dependencies {
    pub fn unknown(plan: &Plan) -> Self {
        Self { needed: BTreeMap::new(), tasks: plan.tasks.map(|_| Dependence::Unknown) }
    }

    pub fn needed_sections(&self) -> Kept {
        self.needed.keys().copied().collect()
    }

    pub fn any(&self, wanted: Dependence) -> bool {
        self.tasks.values().any(|dependence| *dependence == wanted)
    }
}
