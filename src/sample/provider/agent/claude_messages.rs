//! Claude Code's messages, which are the same in its stream and in its session logs.

use super::call::Call;
use super::claude_refusals::{Failure, Reason};
use super::claude_user::UserSide;
use super::decoded::{Decoded, items, string, time, words};
use super::guards::Guards;
use super::recorded_branch::RecordedBranch;
use crate::model::shell;
use crate::model::transcript::{Act, Usage};
use crate::sample::provider::api;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Messages {
    pub decoded: Decoded,
    /// Each model call's own usage, by its id.
    pub calls: HashMap<String, Usage>,
    /// The ids of the tool calls so far, since a line may be logged twice.
    seen: HashSet<String>,
    /// Where the main shell was left.
    cwd: String,
    user: UserSide,
    branch: RecordedBranch,
}

/// A tool's result, and the line that holds it.
#[derive(Clone, Copy)]
struct Answer<'a> {
    line: &'a Value,
    result: &'a Value,
}

pub fn blocks(line: &Value) -> &[Value] {
    items(&line["message"]["content"])
}

fn is_main(line: &Value) -> bool {
    line["parent_tool_use_id"].is_null() && line["isSidechain"] != true
}

impl Messages {
    pub fn of(lines: &[Value], guards: &Guards) -> Self {
        let mut messages = Self::default();
        messages.read(lines, guards);
        messages
    }

    /// A call's result must be among the same lines as the call.
    pub fn read(&mut self, lines: &[Value], guards: &Guards) {
        let mut answers = HashMap::new();
        for line in lines {
            for result in blocks(line) {
                answers
                    .extend(result["tool_use_id"].as_str().map(|id| (id, Answer { line, result })));
            }
        }
        let denials = lines.iter().flat_map(|line| items(&line["permission_denials"]));
        let denials: HashSet<&str> = denials.map(|denial| string(&denial["tool_use_id"])).collect();
        for line in lines {
            if let Some(session) = line["session_id"].as_str() {
                self.decoded.session = Some(session.into());
            }
            if let Some(branch) = line["gitBranch"].as_str().filter(|_| is_main(line)) {
                self.branch.note(Some(branch), time(&line["timestamp"]), &mut self.decoded);
            }
            match string(&line["type"]) {
                "user" => self.user.message(line, is_main(line), &mut self.decoded),
                "attachment" => self.user.attachment(line, is_main(line), &mut self.decoded),
                _ => {}
            }
            let message = &line["message"];
            if line["type"] != "assistant" || message["model"] == "<synthetic>" {
                continue;
            }
            self.calls.insert(string(&message["id"]).into(), api::usage(&message["usage"]));
            if is_main(line) {
                self.decoded.model(&message["model"]);
                self.user.confirm_the_command(&mut self.decoded);
            }
            for block in blocks(line) {
                let id = string(&block["id"]);
                if block["type"] == "text" && is_main(line) {
                    self.decoded.push(time(&line["timestamp"]), Act::Say(words(&block["text"])));
                } else if block["type"] == "tool_use" && self.seen.insert(id.into()) {
                    let none = Answer { line: &Value::Null, result: &Value::Null };
                    let answer = answers.get(id).copied().unwrap_or(none);
                    self.tool_call(line, block, answer, denials.contains(id), guards);
                }
            }
        }
    }

    fn tool_call(
        &mut self,
        line: &Value,
        call: &Value,
        answer: Answer,
        is_denied: bool,
        guards: &Guards,
    ) {
        let (name, result) = (string(&call["name"]), answer.result);
        let (output, ok) =
            (words(&result["content"]), !result.is_null() && result["is_error"] != true);
        let details = match &answer.line["toolUseResult"] {
            Value::Null => &answer.line["tool_use_result"],
            details => details,
        };
        let exit = match output.strip_prefix("Exit code ") {
            _ if result.is_null() || !details["backgroundTaskId"].is_null() => None,
            Some(rest) if !ok => rest.lines().next().and_then(|code| code.parse().ok()),
            // It calls `grep` finding nothing a success.
            _ => Some(i32::from(!ok || !details["returnCodeInterpretation"].is_null())),
        };
        self.decoded.busy |= result.is_null();
        let call = Call { name, arguments: &call["input"], ok, exit, output: &output };
        let failure = Failure {
            tool: name,
            output: &output,
            line: answer.line,
            is_listed: is_denied,
            is_main: is_main(line),
        };
        let reason = if result["is_error"] == true { failure.reason(guards) } else { Reason::Ran };
        let refusal = if let Reason::Refused(refusal) = reason { Some(refusal) } else { None };
        self.decoded.call(refusal, time(&line["timestamp"]), call, &[]);
        self.place_the_last_command(line, ok, exit);
        if name == "Workflow" && ok {
            self.decoded.gap =
                Some("Claude ran a workflow, whose agents' calls are not in its stream".into());
        }
        if let Reason::SetUp = reason {
            self.decoded.denied =
                Some(format!("{name}: {}", crate::support::text::excerpt(&output, 200)));
        }
    }

    /// Its shell stays where the last command left it. A log says where; the stream does not.
    fn place_the_last_command(&mut self, line: &Value, ok: bool, exit: Option<i32>) {
        let last = self.decoded.events.last_mut().map(|(_, event)| &mut event.act);
        let Some(Act::Run { command, cwd, .. }) = last else { return };
        if let Some(logged) = line["cwd"].as_str() {
            *cwd = Some(logged.into());
        } else if is_main(line) {
            *cwd = Some(self.cwd.clone()).filter(|cwd| !cwd.is_empty());
            if ok && command.contains("cd") {
                let after = shell::parse(command, &self.cwd, exit).cwd;
                self.cwd =
                    if crate::support::path::is_inside(&after) { after } else { String::new() };
            }
        }
    }
}
