//! Why Claude Code did not carry out a tool call.

use super::guards::Guards;
use crate::model::transcript::Refusal;
use serde_json::Value;

/// The lists of a repository's settings that keep a call from running when no one can be asked.
const RULES: [&str; 2] = ["/permissions/deny", "/permissions/ask"];
const CORE_TOOLS: [&str; 5] = ["Bash", "Read", "Edit", "Write", "Skill"];

/// A call that failed.
pub struct Failure<'a> {
    pub tool: &'a str,
    pub output: &'a str,
    /// The line that holds its result.
    pub line: &'a Value,
    /// Whether the stream's last line lists it among its denials.
    pub is_listed: bool,
    /// Whether the main agent made it. A sub-agent may have been given fewer tools.
    pub is_main: bool,
}

pub enum Reason {
    /// The tool ran, and failed.
    Ran,
    Refused(Refusal),
    /// The way in which Claude Code was started denied the tool, which spoils every sample.
    SetUp,
}

impl Failure<'_> {
    pub fn reason(&self, guards: &Guards) -> Reason {
        // The output of a command that ran follows this line, so none of it is read for words.
        if self.output.starts_with("Exit code ") {
            return Reason::Ran;
        }
        let decision = &self.line["tool_result_meta"][0]["permission_decision"];
        if decision["source"] == "hook" || self.names_a_hook() {
            return Reason::Refused(Refusal::Hook);
        }
        if self.output.contains("No such tool available") {
            return match guards.listed(&RULES).any(|rule| rule == self.tool) {
                true => Reason::Refused(Refusal::Permission),
                false if self.is_main && CORE_TOOLS.contains(&self.tool) => Reason::SetUp,
                false => Reason::Ran,
            };
        }
        let is_rejected = decision["decision"] == "reject" || self.is_listed;
        if !is_rejected && !self.output.starts_with("Permission to use ") {
            return Reason::Ran;
        }
        // Claude Code guards its own settings by itself.
        if self.output.contains("sensitive") {
            Reason::Refused(Refusal::Host)
        } else if guards.listed(&RULES).any(|rule| self.may_fall_under(rule)) {
            Reason::Refused(Refusal::Permission)
        } else if self.is_denied_whole(decision) {
            Reason::SetUp
        } else {
            Reason::Refused(Refusal::Host)
        }
    }

    /// A log, and an older stream, says so only in words.
    fn names_a_hook(&self) -> bool {
        let words = self.output.trim_start_matches("<tool_use_error>");
        words.starts_with("PreToolUse:")
            || words.starts_with("Hook PreToolUse:")
            || words.starts_with(&format!("{} operation blocked by hook", self.tool))
    }

    /// A rule for `Read` or `Edit` also holds for every other tool that reads or edits its files.
    fn may_fall_under(&self, rule: &str) -> bool {
        let tool = rule.split(['(', '*']).next().unwrap_or(rule);
        let is_about_files = ["Read", "Edit"].contains(&tool) && rule.contains('(');
        self.tool.starts_with(tool) || is_about_files
    }

    /// Whether a rule for the tool denied it, or a question that no one could answer.
    fn is_denied_whole(&self, decision: &Value) -> bool {
        let questions = ["requires approval", "requested permission", "haven't granted"];
        match decision["reason_type"].as_str() {
            Some("rule") => true,
            Some("mode") | None if decision["source"] == "config" => true,
            _ => decision.is_null() && questions.iter().any(|words| self.output.contains(words)),
        }
    }
}
