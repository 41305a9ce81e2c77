//! The result of `compare`, `run` and `report`. Serialized, it is their JSON.

use super::ceiling::Ceiling;
use super::habits::Habit;
use super::{ByTurn, NudgeResult, Shift, SkillChoice};
use crate::model::pack::ThresholdOf;
use crate::run::store::RunKind;
use crate::score::coverage::RuleLists;
use crate::statistics::counts::Count;
use crate::statistics::{Basis, Design, Role, Shard, TaskVerdict, Verdict};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub schema: u32,
    pub run: String,
    pub verdict: Verdict,
    pub basis: Basis,
    pub kind: RunKind,
    pub design: Design,
    /// `--margin`, as a share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    #[serde(skip)]
    pub is_of_todays_policy: bool,
    /// Whether its samples were to run to their ends.
    pub whole: bool,
    /// The option that a further run needs if this one had it.
    #[serde(skip)]
    pub sandbox: &'static str,
    pub started: jiff::Timestamp,
    pub seed: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The provider that took head's samples.
    pub provider: ProviderResult,
    /// With `--base-provider`, the one that took base's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_provider: Option<ProviderResult>,
    pub samples_run: usize,
    /// How many of those were follow-up.
    pub follow_up_samples: usize,
    /// How many were stopped once their checks were settled.
    pub samples_stopped: usize,
    pub cost: Option<f64>,
    /// Whether `--resume` has anything to add.
    pub resumable: bool,
    /// Whether it is inconclusive, and `--resume` with a higher `--max-samples` could settle it.
    pub extendable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<ArmResult>,
    pub head: ArmResult,
    /// The arm with no instructions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub none: Option<ArmResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    /// The test of the pack as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pack_verdict: Option<TaskVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_still_possible: Option<PossibleDrop>,
    pub ceiling: Ceiling,
    /// For each threshold judged: the true pass rates between which either answer may come.
    pub threshold_zones: Vec<Zone>,
    pub tasks: Vec<TaskResult>,
    /// The tasks that `--pack`, `--task` and `--affected` did not choose.
    pub left_out: Vec<String>,
    /// Whether it was started with `--affected`.
    pub affected: bool,
    /// Of passing samples.
    pub effort: Vec<Shift>,
    /// Of every sample that has an answer.
    pub effort_per_attempt: Vec<Shift>,
    pub commands: Vec<Habit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<ByTurn>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<SkillChoice>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nudges: Vec<NudgeResult>,
    pub instructions: InstructionChanges,
    #[serde(flatten)]
    pub rules: RuleLists,
    /// The stored runs that confirmed a regression with the same instructions, checks and provider.
    pub earlier_regressions: Vec<String>,
    pub errors: Vec<ErrorCount>,
    /// Why the run is incomplete.
    pub incomplete: Vec<String>,
    /// Anything else that bears on how to read it.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ProviderResult {
    pub name: String,
    pub version: Option<String>,
    pub models: Vec<String>,
    pub simulated: bool,
    /// The model calls and the dollars of a sample that ran to its end, with tasks weighed equally.
    pub turns_per_sample: Option<f64>,
    pub cost_per_sample: Option<f64>,
}

/// An arm's first N rounds.
#[derive(Debug, Serialize)]
pub struct ArmResult {
    #[serde(rename = "ref")]
    pub label: String,
    pub commit: Option<String>,
    /// For the working tree: the commit that was checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_commit: Option<String>,
    /// What names it on the command line.
    #[serde(skip)]
    pub argument: Option<String>,
    pub passed: u32,
    pub scored: u32,
    /// In any round.
    pub errors: u32,
    /// Errors that a new sample replaced.
    pub replaced: u32,
    /// With tasks weighed equally.
    pub rate: Option<f64>,
    pub interval: [f64; 2],
    /// The same samples, counted check by check.
    pub checks: CheckTotals,
    pub always_loaded_bytes: u64,
    pub instructions_digest: String,
}

/// The results of every check that applied.
#[derive(Debug, Serialize)]
pub struct CheckTotals {
    #[serde(flatten)]
    pub count: Count,
    /// With checks weighed equally.
    pub rate: Option<f64>,
    /// The checks of one sample may fail together, so this is only as narrow as the samples allow.
    pub interval: [f64; 2],
}

#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    pub estimate: f64,
    pub interval: [f64; 2],
    pub p_drop: f64,
    pub p_gain: f64,
}

#[derive(Debug, Serialize)]
pub struct PossibleDrop {
    /// In the mean of the tasks, or in that of the checks.
    pub pack: f64,
    pub task: f64,
    /// In any one check that applied.
    pub check: f64,
}

#[derive(Debug, Serialize)]
pub struct Zone {
    pub threshold: f64,
    pub samples: u32,
    pub zone: [f64; 2],
}

#[derive(Debug, Serialize)]
pub struct TaskResult {
    pub pack: String,
    pub id: String,
    pub verdict: TaskVerdict,
    /// The checks that are confirmed to have dropped.
    pub regressed: Vec<String>,
    /// Those that are confirmed to have gained.
    pub improved: Vec<String>,
    /// Those that are confirmed to miss the threshold by themselves.
    pub below_threshold: Vec<String>,
    pub threshold: f64,
    pub threshold_of: ThresholdOf,
    /// N.
    pub samples: u32,
    /// False where every check is head-only.
    pub compared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Tally>,
    pub head: Tally,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub none: Option<Tally>,
    /// With the arm that has no instructions: `rule-works`, `never-needed` or `unclear`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub need: Option<Need>,
    /// Head on the checks that only it can be expected to pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_only: Option<Tally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    pub checks: Vec<CheckResult>,
    pub samples_stopped: usize,
    pub effort: Vec<Shift>,
    /// One of head's failures, on the check that matters most.
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    RuleWorks,
    NeverNeeded,
    Unclear,
}

/// Every sample of one task in one arm, follow-up included.
#[derive(Debug, Clone, Serialize)]
pub struct Tally {
    pub passed: u32,
    pub scored: u32,
    pub errors: u32,
    pub meets_threshold: bool,
    pub interval: [f64; 2],
}

/// One check's counts, over the samples in which it applied.
#[derive(Debug, Serialize)]
pub struct CheckResult {
    pub name: String,
    pub head_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Count>,
    pub head: Count,
    /// With the arm that has no instructions: the count there, and what it says of the check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub none: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub need: Option<Need>,
    /// How many of head's samples it did not apply to.
    pub not_applicable: u32,
    /// Head's samples in which the agent tried what it names, and a hook or a permission blocked that.
    pub blocked: usize,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    /// For `prunecheck show`.
    pub sample: usize,
    pub check: String,
    pub why: String,
    /// The deciding event's number, and what it was.
    pub event: Option<usize>,
    pub event_text: Option<String>,
    /// Its number as reports count, without `usage` events.
    pub step: Option<usize>,
}

#[derive(Debug, Default, Serialize)]
pub struct InstructionChanges {
    pub changed: Vec<String>,
    /// Other files that differ between the refs; both arms got head's.
    pub held_fixed: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ErrorCount {
    pub arm: Role,
    pub count: usize,
    pub message: String,
    /// One such sample.
    pub sample: usize,
}

impl Tally {
    pub fn count(&self) -> Count {
        Count::new(self.passed, self.scored)
    }
}

impl TaskResult {
    /// Sorts the tasks that need attention first.
    pub fn urgency(&self) -> (TaskVerdict, bool) {
        (self.verdict, self.head.passed == self.head.scored)
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.pack, self.id)
    }
}
