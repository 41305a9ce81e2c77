//! A session of Copilot CLI, whose one log holds its sub-agents too.

use super::Session;
use super::lines::Decoder;
use crate::model::transcript::{Act, Event, Usage};
use crate::sample::provider::agent::copilot::{actions, usage};
use crate::sample::provider::agent::decoded::{Decoded, items, string, time};
use crate::sample::provider::agent::recorded_branch::RecordedBranch;
use anyhow::Result;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
struct Reader {
    decoded: Decoded,
    branch: RecordedBranch,
    /// The folder that it works in, which the user can change.
    cwd: String,
    calls: u64,
    /// The sum of its records of each model call, which only newer versions keep.
    recorded: Option<Usage>,
    /// The sum of what it reported each time that it was closed.
    reported: Usage,
}

pub fn read(session: &Session) -> Result<Decoded> {
    let mut reader = Reader::default();
    reader.read(&session.file, 0)?;
    let usage = Usage { calls: Some(reader.calls), ..reader.recorded.unwrap_or(reader.reported) };
    let last = reader.decoded.events.iter().filter_map(|(at, _)| *at).max();
    reader.decoded.push(last, Act::Usage(usage));
    Ok(reader.decoded)
}

impl Reader {
    fn context(&mut self, context: &Value, at: Option<i64>) {
        self.branch.note(context["branch"].as_str(), at, &mut self.decoded);
        if let Some(cwd) = context["cwd"].as_str() {
            self.cwd = cwd.into();
        }
    }

    fn message(&mut self, message: &Value, is_main: bool, at: Option<i64>) {
        // Copilot names a `source` for the messages that it writes itself.
        let is_typed = matches!(message["source"].as_str(), None | Some("user"))
            && message["isAutopilotContinuation"] != true;
        if is_main && is_typed {
            self.decoded.push(at, Act::User(string(&message["content"]).into()));
        }
        for attachment in items(&message["attachments"]) {
            let file = match string(&attachment["type"]) {
                // Of a tagged file the model is told only the name.
                "file" if attachment["taggedFilesEntry"].is_null() => &attachment["path"],
                "selection" => &attachment["filePath"],
                _ => continue,
            };
            let read =
                Act::Read { path: string(file).into(), ok: attachment["omittedReason"].is_null() };
            self.decoded.events.push((at, Event::given(read)));
        }
    }

    fn call(&mut self, start: &Value, result: Option<&Value>) {
        let first = self.decoded.events.len();
        let lines: Vec<Value> = [start].into_iter().chain(result).cloned().collect();
        actions(&lines, &[], &mut self.decoded);
        for (_, event) in &mut self.decoded.events[first..] {
            event.act.resolve_in(&self.cwd);
        }
    }
}

impl Decoder for Reader {
    fn admit(&mut self, line: Value, open: &mut HashSet<String>) -> Option<Value> {
        let data = &line["data"];
        match string(&line["type"]) {
            "assistant.turn_start" => self.calls += 1,
            "session.usage_record" => {
                self.recorded = Some(self.recorded.unwrap_or_default().plus(usage(&data["usage"])))
            }
            "session.shutdown" => {
                let models = data["modelMetrics"].as_object().into_iter().flatten();
                self.reported =
                    models.map(|(_, it)| usage(&it["usage"])).fold(self.reported, Usage::plus);
            }
            "tool.execution_start" => _ = open.insert(string(&data["toolCallId"]).into()),
            "tool.execution_complete" => _ = open.remove(string(&data["toolCallId"])),
            _ => {}
        }
        Some(line).filter(|line| !string(&line["type"]).starts_with("hook."))
    }

    fn decode(&mut self, part: &[Value]) {
        let results = part.iter().filter(|line| line["type"] == "tool.execution_complete");
        let results: HashMap<&str, &Value> =
            results.map(|line| (string(&line["data"]["toolCallId"]), line)).collect();
        for line in part {
            let (at, data) = (time(&line["timestamp"]), &line["data"]);
            let is_main = line["agentId"].is_null();
            match string(&line["type"]) {
                "session.start" | "session.resume" => self.context(&data["context"], at),
                "session.context_changed" if is_main => self.context(data, at),
                "user.message" => self.message(data, is_main, at),
                "skill.invoked" => {
                    let name = string(&data["name"]).into();
                    self.decoded
                        .events
                        .push((at, Event::given(Act::Skill { name, with: None, ok: true })));
                }
                "tool.execution_start" => {
                    self.call(line, results.get(string(&data["toolCallId"])).copied())
                }
                "assistant.message" => actions(std::slice::from_ref(line), &[], &mut self.decoded),
                _ => {}
            }
        }
    }

    fn decoded(&mut self) -> &mut Decoded {
        &mut self.decoded
    }
}
