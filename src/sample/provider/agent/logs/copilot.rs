//! A session of Copilot CLI, whose one log holds its sub-agents too.

use super::Session;
use super::lines::Decoder;
use crate::model::transcript::{Act, Usage};
use crate::sample::provider::agent::copilot::{actions, usage};
use crate::sample::provider::agent::decoded::{Decoded, string, time};
use anyhow::Result;
use serde_json::Value;
use std::collections::HashSet;

#[derive(Default)]
struct Reader {
    decoded: Decoded,
    calls: u64,
    /// The sum of its records of each model call, which only newer versions keep.
    recorded: Option<Usage>,
    /// The sum of what it reported each time that it was closed.
    reported: Usage,
}

pub fn read(session: &Session) -> Result<Decoded> {
    let mut reader = Reader::default();
    reader.read(&session.file)?;
    let usage = Usage { calls: Some(reader.calls), ..reader.recorded.unwrap_or(reader.reported) };
    let last = reader.decoded.events.iter().filter_map(|(at, _)| *at).max();
    reader.decoded.push(last, Act::Usage(usage));
    Ok(reader.decoded)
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
        for line in part {
            let (at, data) = (time(&line["timestamp"]), &line["data"]);
            match string(&line["type"]) {
                "user.message" if line["agentId"].is_null() => {
                    self.decoded.push(at, Act::User(string(&data["content"]).into()))
                }
                "skill.invoked" => {
                    let name = string(&data["name"]).into();
                    self.decoded.push(at, Act::Skill { name, with: None, ok: true });
                }
                _ => {}
            }
        }
        actions(part, &[], &mut self.decoded);
    }

    fn decoded(&mut self) -> &mut Decoded {
        &mut self.decoded
    }
}
