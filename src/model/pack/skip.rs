//! A pack's statement that a rule, or every rule of a section, needs no test.

use crate::support::yaml::Source;
use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Skip {
    pub target: SkipTarget,
    pub why: SkipReason,
    pub source: Arc<Source>,
    /// Its place in the pack's list of skips.
    pub position: usize,
}

#[derive(Debug, Clone)]
pub enum SkipTarget {
    /// Words quoted from one rule.
    Rule(String),
    /// A section, named as `covers` names one.
    Heading(String),
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum SkipReason {
    /// It describes the repository, and asks nothing of the agent.
    Fact,
    /// It is no longer true, or is about something that is gone.
    Stale,
    /// It asks for taste, which no check can decide.
    #[serde(alias = "judgment")]
    Judgement,
    /// No task can bring its occasion about.
    NotTestable,
}

impl SkipReason {
    /// Whether cutting the rule risks nothing. The other reasons only say why it has no check.
    pub fn needs_no_test(self) -> bool {
        matches!(self, Self::Fact | Self::Stale)
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a skip, such as `{ rule: The API lives in, why: fact }`")]
pub(super) struct WrittenSkip {
    /// Words quoted from the one rule that needs no test.
    rule: Option<String>,
    /// In place of `rule`: the heading of a section whose rules need none.
    heading: Option<String>,
    why: SkipReason,
}

impl WrittenSkip {
    pub(super) fn into_skip(self, source: &Arc<Source>, position: usize) -> Result<Skip> {
        let has_words = |text: &str| text.contains(char::is_alphanumeric);
        let target = match (self.rule, self.heading) {
            (Some(quote), None) if has_words(&quote) => SkipTarget::Rule(quote),
            (None, Some(heading)) if has_words(&heading) => SkipTarget::Heading(heading),
            _ => {
                let fix = "give either `rule`, with some words of the rule, or `heading`";
                return Err(source.error(&["skip", &position.to_string()], fix));
            }
        };
        Ok(Skip { target, why: self.why, source: source.clone(), position })
    }
}
