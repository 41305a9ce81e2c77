//! What a search found. A run stores it, so that no later search can change it.

use crate::model::outcome::Checks;
use crate::statistics::counts::Count;
use crate::statistics::{PerTask, TaskId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    pub parts: Vec<PartFinding>,
    pub tasks: PerTask<Dependence>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartFinding {
    pub verdict: PartVerdict,
    /// Why the part is unclear or untested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// The tasks that need the part. The first is the one that proved it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needed_by: Vec<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<Contrast>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartVerdict {
    /// A check passes with the part, and fails without it.
    Needed,
    /// Its checks were exercised, and pass without it.
    NoEffectDetected,
    /// Its checks fail with it too.
    Ignored,
    Unclear,
    Untested,
}

/// What kept a search from saying whether a part is needed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    NoCheck,
    JobNotDone,
    NeverApplied,
    /// Its checks applied, or were decided, in too few samples.
    TooFewResults,
    Noisy,
    /// One of its checks did much better with it, in too few samples for a proof.
    Unproved,
    /// Its check went on failing until this other part was put back.
    LeansOn(usize),
    /// A check that quotes another rule seems to need it. Its counts are that check's.
    SupportsAnother,
    /// Every task that is about it fails with all of the instructions too.
    TasksFail,
    /// Some check needs a part that was not pinned down, which may be this one.
    Unresolved,
    /// The search ended early.
    Unfinished,
}

/// How some checks of one task did with a part, and without it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Contrast {
    pub task: TaskId,
    pub checks: Checks,
    pub with: Count,
    pub without: Count,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dependence {
    /// The run ended before the task was looked into, or the task had only errors.
    Unknown,
    PassesWithout,
    /// Its checks fail with every instruction too.
    FailsAnyway,
    /// It does as well with the kept parts alone as with all.
    Explained,
    /// It needs something that was not pinned down, so no other part is cleared.
    Unresolved,
}

impl Contrast {
    /// How much the part adds to the pass rate, if there are results both with it and without.
    pub(super) fn gain(&self) -> Option<f64> {
        Some(self.with.rate()? - self.without.rate()?)
    }
}

impl Findings {
    /// Whether they name only tasks and parts that a run with these numbers of them has.
    pub fn fit(&self, tasks: usize, parts: usize) -> bool {
        let fits = |finding: &PartFinding| {
            let mut named = finding.counts.iter().map(|it| &it.task).chain(&finding.needed_by);
            named.all(|task| task.0 < tasks)
                && !matches!(finding.obstacle, Some(Obstacle::LeansOn(other)) if other >= parts)
        };
        self.parts.len() == parts && self.parts.iter().all(fits)
    }

    pub fn has_a_task(&self, wanted: Dependence) -> bool {
        self.tasks.values().any(|dependence| *dependence == wanted)
    }
}

impl PartFinding {
    pub fn new(verdict: PartVerdict, counts: Vec<Contrast>) -> Self {
        Self { verdict, obstacle: None, needed_by: Vec::new(), counts }
    }

    /// The finding for a part of which the search cannot say whether it is needed.
    pub fn blocked_by(obstacle: Obstacle, counts: Vec<Contrast>) -> Self {
        let verdict = match obstacle {
            Obstacle::Noisy
            | Obstacle::Unproved
            | Obstacle::LeansOn(_)
            | Obstacle::SupportsAnother => PartVerdict::Unclear,
            _ => PartVerdict::Untested,
        };
        Self { obstacle: Some(obstacle), ..Self::new(verdict, counts) }
    }
}
