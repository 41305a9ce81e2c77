//! A run's verdict, with each task's. A run stores it, so that no later policy can change it.

use super::{Evidence, PerTask, RuleRuling, Shard, Status, TaskId};
use crate::model::outcome::Checks;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub verdict: Verdict,
    pub basis: Basis,
    /// The test of the pack as a whole.
    pub pack: TaskVerdict,
    pub tasks: PerTask<TaskRuling>,
    /// Why the run is incomplete, whatever else was found.
    pub gaps: Vec<Gap>,
    pub evidence: Evidence,
    /// The status of each rule that the run lists, in the same order.
    #[serde(default)]
    pub rules: Vec<RuleRuling>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskRuling {
    pub verdict: TaskVerdict,
    /// The checks that are each confirmed to have dropped.
    pub regressed: Checks,
    /// The checks that are each confirmed to miss the threshold.
    #[serde(default)]
    pub below: Checks,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Regression,
    BelowThreshold,
    Incomplete,
    Inconclusive,
    WithinMargin,
    Improvement,
    NoRegressionDetected,
    MeetsThreshold,
}

impl Verdict {
    /// Whether it exits 0.
    pub fn passes(self) -> bool {
        matches!(
            self,
            Self::WithinMargin
                | Self::Improvement
                | Self::NoRegressionDetected
                | Self::MeetsThreshold
        )
    }
}

/// Ordered by how much attention it needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskVerdict {
    Regression,
    BelowThreshold,
    Suspect,
    /// An arm has no scored sample of some check.
    Unscored,
    /// The run ended, or was too small, before it could be cleared.
    Unfinished,
    Improvement,
    NoChangeDetected,
    MeetsThreshold,
}

impl TaskVerdict {
    pub fn passes(self) -> bool {
        matches!(self, Self::Improvement | Self::NoChangeDetected | Self::MeetsThreshold)
    }
}

/// How a ruling was reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// By the policy that chose the samples.
    Policy,
    /// By that policy, but for the tasks that edited checks score differently.
    EditedChecks,
    /// From the counts alone: another version chose the samples, and stored no ruling.
    Counts,
}

/// One reason for which a run is incomplete.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    Shard(Shard),
    Missing {
        samples: usize,
        status: Status,
    },
    Unscored(Vec<TaskId>),
    /// Head's errors could be hiding failures of these tasks.
    ErrorProne(Vec<TaskId>),
    /// They could be hiding a drop across the pack.
    ErrorsAcrossPack,
    /// The agent did nothing that a check needs or looks at, in any sample.
    NothingDone,
    /// The same, of the one provider that took this arm's samples.
    NothingDoneIn(super::Role),
    /// The agent stopped doing anything that a check needs, and did not start again.
    StoppedWorking,
}
