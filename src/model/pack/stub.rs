//! The answers that a task gives in the place of real programs.

use crate::model::shell::Pattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The answers of each program.
pub type Stubs = BTreeMap<String, Vec<Answer>>;

/// What a stub does for some calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an answer, such as `{ when: pr view, stdout: Open }`"
)]
pub struct Answer {
    /// Its leading arguments, as for `ran`. Leave it out to answer every call.
    pub when: Option<String>,
    pub stdout: String,
    pub stderr: String,
    pub exit: u8,
}

impl Answer {
    /// `when` may start with the program's name, or leave it out.
    pub fn pattern(&self, program: &str) -> Result<Pattern, String> {
        let when = self.when.as_deref().unwrap_or_default();
        match when.split_whitespace().next() {
            Some(first) if first == program => Pattern::new(when),
            _ => Pattern::new(&format!("{program} {when}")),
        }
    }
}
