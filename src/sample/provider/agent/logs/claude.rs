//! A session of Claude Code, with its sub-agents wherever they were logged.

use super::Session;
use super::lines::Decoder;
use crate::model::transcript::{Act, Usage};
use crate::sample::provider::agent::claude_messages::{Messages, blocks};
use crate::sample::provider::agent::decoded::{Decoded, string};
use anyhow::Result;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
struct Reader {
    messages: Messages,
    /// By the id of the call that started each.
    sub_agents: HashMap<String, SubAgent>,
    /// The ids of the calls that each sub-agent is seen to make. The oldest logs name none.
    calls_of: HashMap<String, HashSet<String>>,
}

#[derive(Default)]
struct SubAgent {
    id: Option<String>,
    /// How many calls it made, by its parent's account.
    calls: Option<u64>,
}

pub fn read(session: &Session, skipped: usize) -> Result<Decoded> {
    let mut reader = Reader::default();
    reader.read(&session.file, skipped)?;
    for (_, child) in &session.children {
        reader.read(child, 0)?;
    }
    let is_whole = reader.has_every_sub_agent();
    let Messages { mut decoded, calls, .. } = reader.messages;
    if !is_whole {
        decoded.lose_a_sub_agent();
    }
    if !calls.is_empty() {
        let usage = calls.values().copied().fold(Usage::default(), Usage::plus);
        let last = decoded.events.iter().filter_map(|(at, _)| *at).max();
        decoded.push(last, Act::Usage(Usage { calls: Some(calls.len() as u64), ..usage }));
    }
    Ok(decoded)
}

impl Reader {
    fn has_every_sub_agent(&self) -> bool {
        let mut unnamed = self.calls_of.get("").map(|calls| calls.len() as u64);
        self.sub_agents.values().all(|agent| {
            let own =
                agent.id.as_ref().and_then(|id| self.calls_of.get(id)).map(|it| it.len() as u64);
            match (own, agent.calls) {
                (Some(logged), made) => made.is_none_or(|made| logged >= made),
                (None, Some(0)) => true,
                (None, made) => {
                    unnamed = unnamed.and_then(|left| left.checked_sub(made.unwrap_or(0)));
                    unnamed.is_some()
                }
            }
        })
    }

    /// Some versions log a sub-agent's lines inside `progress` lines of its parent.
    fn unwrapped(&mut self, mut progress: Value) -> Option<Value> {
        let mut line =
            progress.get_mut("data")?.get_mut("message").filter(|it| it.is_object())?.take();
        let call = string(&progress["parentToolUseID"]);
        let agent = progress["data"]["agentId"].as_str().unwrap_or(call);
        if let Some(started) = self.sub_agents.get_mut(call) {
            started.id = Some(agent.into());
        }
        line["isSidechain"] = true.into();
        line["agentId"] = agent.into();
        for key in ["cwd", "timestamp"] {
            if line[key].is_null() {
                line[key] = progress[key].clone();
            }
        }
        Some(line)
    }
}

impl Decoder for Reader {
    fn admit(&mut self, line: Value, open: &mut HashSet<String>) -> Option<Value> {
        let mut line = if line["type"] == "progress" { self.unwrapped(line)? } else { line };
        if !matches!(string(&line["type"]), "user" | "assistant" | "attachment") {
            return None;
        }
        let calls = || blocks(&line).iter().filter(|block| block["type"] == "tool_use");
        let ids = || calls().map(|call| string(&call["id"]).to_owned());
        open.extend(ids());
        if line["isSidechain"] == true {
            self.calls_of.entry(string(&line["agentId"]).into()).or_default().extend(ids());
        }
        for call in calls().filter(|call| call["name"] == "Task" || call["name"] == "Agent") {
            self.sub_agents.entry(string(&call["id"]).into()).or_default();
        }
        let details = &line["toolUseResult"];
        for call in blocks(&line).iter().filter_map(|block| block["tool_use_id"].as_str()) {
            open.remove(call);
            if details["agentId"].is_string() || details["totalToolUseCount"].is_u64() {
                let agent = self.sub_agents.entry(call.into()).or_default();
                agent.id = details["agentId"].as_str().map(Into::into).or(agent.id.take());
                agent.calls = details["totalToolUseCount"].as_u64();
            }
        }
        // These repeat the result, and are most of a log.
        if let Some(details) = line.get_mut("toolUseResult").and_then(Value::as_object_mut) {
            details.retain(|key, _| key == "backgroundTaskId" || key == "returnCodeInterpretation");
        }
        Some(line)
    }

    fn decode(&mut self, part: &[Value]) {
        self.messages.read(part, &Default::default());
    }

    fn decoded(&mut self) -> &mut Decoded {
        &mut self.messages.decoded
    }
}
