//! Nudges: one-line guidance that is given when it is needed, in place of a standing rule.

use super::{Check, Expression, WrittenCheck, written_check};
use crate::model::transcript::Placement;
use crate::support::yaml::{self, Source};
use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone)]
pub struct Nudge {
    pub text: String,
    pub trigger: Trigger,
    pub place: Option<Placement>,
    pub complies: Option<Check>,
}

#[derive(Debug, Clone)]
pub enum Trigger {
    Always,
    /// The user's message matches.
    Matches(Expression),
    /// A judge is at least this sure that the answer to its question is yes.
    Judge {
        question: String,
        threshold: f64,
    },
    /// The turn just taken failed this check. It fires once in a sample.
    Broke(Check),
}

/// With none of `matches`, `judge` and `broke`, it fires before every turn.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenNudge {
    say: String,
    /// Fires before a turn whose message matches this regex.
    matches: Option<String>,
    /// Fires before a turn if the judge says yes to this question about its message.
    judge: Option<String>,
    /// How sure the judge must be, from 0 to 1; 0.5 by default.
    threshold: Option<f64>,
    /// Fires once, after a turn that failed this check.
    #[schemars(with = "Option<WrittenCheck>")]
    broke: Option<Check>,
    place: Option<Placement>,
    /// What an answer that followed the nudge looks like.
    #[schemars(with = "Option<WrittenCheck>")]
    complies: Option<Check>,
}

impl<'de> Deserialize<'de> for Nudge {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::converted(
            deserializer,
            "a nudge, such as `{ say: Use pnpm. }`",
            |written: WrittenNudge| {
                let threshold = written.threshold.unwrap_or(0.5);
                if written.say.trim().is_empty()
                    || !(0.0..=1.0).contains(&threshold)
                    || written.threshold.is_some() && written.judge.is_none()
                {
                    return Err("a nudge needs something to `say`; `threshold` goes with `judge`, from 0 to 1".into());
                }
                if !written.broke.iter().chain(&written.complies).all(Check::needs_only_events) {
                    return Err("a nudge's checks see one turn's events, so use says, matches, read, ran, skill, tool or at_most".into());
                }
                let trigger = match (written.matches, written.judge, written.broke) {
                    (None, None, None) => Trigger::Always,
                    (Some(pattern), None, None) => {
                        Trigger::Matches(written_check::regex(&pattern)?)
                    }
                    (None, Some(question), None) => Trigger::Judge { question, threshold },
                    (None, None, Some(check)) => Trigger::Broke(check),
                    _ => return Err("give only one of `matches`, `judge` and `broke`".into()),
                };
                Ok(Self {
                    text: written.say,
                    trigger,
                    place: written.place,
                    complies: written.complies,
                })
            },
        )
    }
}

impl Nudge {
    /// What an answer that followed it looks like: `complies`, or else the check that it corrects.
    pub fn compliance(&self) -> Option<&Check> {
        match (&self.complies, &self.trigger) {
            (Some(check), _) | (None, Trigger::Broke(check)) => Some(check),
            _ => None,
        }
    }

    /// The nudges of one file, by name.
    pub fn parse(source: &Source) -> Result<IndexMap<String, Self>> {
        Ok(source.parse::<Option<_>>()?.unwrap_or_default())
    }
}
