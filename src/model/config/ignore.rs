//! One entry under `ignore:`, and the audit rules that it can name.

use crate::support::path::Glob;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    pub rule: AuditRule,
    pub file: Option<Glob>,
    pub target: Option<String>,
    pub reason: String,
}

impl Ignore {
    /// Whether this entry is about a finding of that kind, in that file and with that target.
    pub fn applies_to(&self, rule: AuditRule, file: &str, target: Option<&str>) -> bool {
        self.rule == rule
            && self.file.as_ref().is_none_or(|glob| glob.matches(file))
            && (self.target.is_none() || self.target.as_deref() == target)
    }
}

/// What an audit finding is about. docs/audit.md describes each.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum AuditRule {
    AmbiguousQuote,
    BlockedFile,
    BrokenLink,
    BrokenRoute,
    BrokenSettings,
    BudgetRaised,
    CodexCutoff,
    DeadGlob,
    DuplicateRule,
    FrontMatter,
    GivesAway,
    HermesCutoff,
    IdlePasses,
    ImportCycle,
    ImportTooDeep,
    LongRootFile,
    LostCheck,
    MissingDocument,
    MissingHook,
    NewSkip,
    NewlyLoaded,
    OutsideLink,
    OverBudget,
    PinnedSentence,
    PinnedSetting,
    ProtectedFile,
    SkillCopy,
    SkillDescription,
    SkillLink,
    SkillName,
    StaleEvidence,
    StalePath,
    UnknownQuote,
    UnknownSection,
    UnroutedDocument,
    UnroutedMove,
    WrongCase,
}
