//! The answers that a task gives in the place of real programs, and of the repository's own scripts.

use crate::model::shell::Pattern;
use crate::support::path;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The answers of each program, or of each script by its path in the repository.
pub type Stubs = BTreeMap<String, Vec<Answer>>;

/// What a stub does for some calls. Entries with the same `when` and `matching` answer in turn, and the
/// last of them repeats.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an answer, such as `{ when: pr view, stdout: Open }`"
)]
pub struct Answer {
    /// Its leading arguments, as for `ran`. Leave it out to answer every call.
    pub when: Option<String>,
    /// A regex that the call's arguments or its input must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matching: Option<String>,
    pub stdout: String,
    pub stderr: String,
    pub exit: u8,
    /// In place of the three keys above: a shell script, which gets the call's arguments and input.
    /// It can keep notes in the folder `$STUB_STATE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

/// The path in the repository that a key of `stubs` names. A key with no slash is a program on PATH.
pub fn stubbed_script(key: &str) -> Option<String> {
    key.contains('/').then(|| path::join("", key))
}

impl Answer {
    /// The words that a call must start with. `when` may start with the program's name, or leave it out.
    pub fn pattern(&self, program: &str) -> Result<Pattern, String> {
        let name = path::name(program);
        let when = self.when.as_deref().unwrap_or_default().trim();
        let (first, rest) = when.split_once(char::is_whitespace).unwrap_or((when, ""));
        let names_the_program = path::join("", first) == path::join("", program) || first == name;
        Pattern::new(&format!("{name} {}", if names_the_program { rest } else { when }))
    }

    pub fn expression(&self) -> Result<Option<Regex>, regex::Error> {
        let build = |text: &String| RegexBuilder::new(text).multi_line(true).build();
        self.matching.as_ref().map(build).transpose()
    }

    /// Whether the two entries answer the same calls, and so take turns.
    pub fn takes_turns_with(&self, other: &Self, program: &str) -> bool {
        self.pattern(program) == other.pattern(program) && self.matching == other.matching
    }

    fn takes_every_call(&self) -> bool {
        self.when.is_none() && self.matching.is_none()
    }

    fn fault(&self, program: &str) -> Option<String> {
        let has_a_fixed_answer =
            !self.stdout.is_empty() || !self.stderr.is_empty() || self.exit != 0;
        if let Err(fix) = self.pattern(program) {
            Some(format!("in `when` for `{program}`: {fix}"))
        } else if let Err(error) = self.expression() {
            Some(format!("in `matching` for `{program}`: {error}"))
        } else if self.run.is_some() && has_a_fixed_answer {
            Some(format!(
                "an answer of `{program}` has `run` beside `stdout`, `stderr` or `exit`; let the script print and exit"
            ))
        } else {
            None
        }
    }
}

/// What is wrong with these stubs, worded as the fix.
pub(super) fn fault(stubs: &Stubs) -> Option<String> {
    for (program, answers) in stubs {
        let fault =
            fault_in_the_name(program).or_else(|| answers.iter().find_map(|it| it.fault(program)));
        if fault.is_some() {
            return fault;
        }
        let mut last_ones = answers.iter().skip_while(|answer| !answer.takes_every_call());
        if !last_ones.all(Answer::takes_every_call) {
            return Some(format!(
                "an answer of `{program}` with no `when` takes every call; move it to the end"
            ));
        }
    }
    None
}

fn fault_in_the_name(key: &str) -> Option<String> {
    let is_plain = key.chars().all(|c| c.is_alphanumeric() || "._+-/@".contains(c));
    match stubbed_script(key) {
        Some(script) if is_plain => {
            let is_outside = script.is_empty() || !path::is_inside(&script) || key.ends_with('/');
            let is_gits = script.split('/').any(|part| part.eq_ignore_ascii_case(".git"));
            (is_outside || is_gits).then(|| {
                format!("`{key}` is no script of the repository; give its path from the root, or a program's bare name")
            })
        }
        _ if key.is_empty() || key.starts_with(['.', '-']) || !is_plain => Some(format!(
            "`{key}` is no program's name; write it as `gh` or `tools/publish.sh`, and its arguments under `when`"
        )),
        _ if ["sh", "bash", "zsh", "env"].contains(&key) => Some(format!(
            "no command could run with a stub for `{key}`; stub the programs that it starts"
        )),
        _ => None,
    }
}
