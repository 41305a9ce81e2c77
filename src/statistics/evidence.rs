//! What the samples show of each task and of the pack, before it is turned into a verdict.

use super::slot::Direction;
use super::{Outage, PerTask, Plan, TaskId};
use crate::model::outcome::Checks;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Whether a task, or the pack, changed in one direction.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// It has not been looked into far enough to say. Everything starts here.
    Pending,
    Cleared,
    /// It seems to have changed, and that is neither confirmed nor cleared.
    Suspect,
    /// It changed. These checks are each confirmed to have changed; there may be none.
    Confirmed(Checks),
}

impl Change {
    pub fn is_confirmed(self) -> bool {
        matches!(self, Self::Confirmed(_))
    }
}

/// The changes in one direction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub tasks: PerTask<Change>,
    pub pack: Change,
}

impl Changes {
    fn pending(plan: &Plan) -> Self {
        Self { tasks: plan.tasks.map(|_| Change::Pending), pack: Change::Pending }
    }

    /// Puts `instead` in the place of each change that is confirmed.
    pub(super) fn unconfirm(&mut self, instead: Change) {
        let unconfirmed = |change: &Change| if change.is_confirmed() { instead } else { *change };
        self.tasks = self.tasks.map(unconfirmed);
        self.pack = unconfirmed(&self.pack);
    }

    pub fn any_confirmed(&self) -> bool {
        self.pack.is_confirmed() || self.tasks.values().any(|change| change.is_confirmed())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub drops: Changes,
    pub gains: Changes,
    /// The design still wants at least this many samples.
    pub missing: usize,
    #[serde(default)]
    pub outage: Outage,
    /// For each task, the checks in which a drop is cleared, whatever became of the task as a whole.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cleared_checks: BTreeMap<TaskId, Checks>,
    /// For each task that an outage spoiled, the first round of head that counts towards its threshold.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fresh_starts: FreshStarts,
}

pub type FreshStarts = BTreeMap<TaskId, u32>;

impl Evidence {
    /// Before any sample.
    pub fn pending(plan: &Plan) -> Self {
        Self {
            drops: Changes::pending(plan),
            gains: Changes::pending(plan),
            missing: 1,
            outage: Outage::None,
            cleared_checks: BTreeMap::new(),
            fresh_starts: FreshStarts::new(),
        }
    }

    pub(super) fn changes_mut(&mut self, direction: Direction) -> &mut Changes {
        match direction {
            Direction::Drop => &mut self.drops,
            Direction::Gain => &mut self.gains,
        }
    }
}
