//! What a team accepts as evidence for a change to its instructions.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "settings, such as `{ tasks: affected }`")]
pub struct EvidenceConfig {
    /// The tasks that a comparison must have run.
    pub tasks: EvidenceTasks,
    /// Whether a change may go in while one of its rules is untested.
    pub untested: UntestedRules,
}

/// The stricter choice sorts later.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceTasks {
    /// The tasks that `compare --affected` runs.
    Affected,
    #[default]
    All,
}

/// The stricter choice sorts later.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UntestedRules {
    #[default]
    Allow,
    Refuse,
}

impl EvidenceConfig {
    /// The stricter of each setting, so that a change cannot open its own gate.
    pub fn and(self, other: Self) -> Self {
        Self { tasks: self.tasks.max(other.tasks), untested: self.untested.max(other.untested) }
    }
}
