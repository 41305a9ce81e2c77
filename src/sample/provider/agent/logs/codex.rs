//! A session of Codex: its own rollout, and those of its sub-agents.

use super::Session;
use super::lines::Decoder;
use crate::sample::provider::agent::decoded::{Decoded, string};
use crate::sample::provider::agent::rollouts::{Rollouts, is_a_call, is_an_output};
use anyhow::Result;
use serde_json::Value;
use std::collections::HashSet;

/// Large lines that say nothing which others do not.
const IGNORED: [&str; 4] = ["reasoning", "exec_command_end", "patch_apply_end", "task_complete"];

pub fn read(session: &Session) -> Result<Decoded> {
    let mut rollouts = Rollouts::default();
    for file in [&session.file].into_iter().chain(session.children.iter().map(|(_, file)| file)) {
        rollouts.next_thread();
        Decoder::read(&mut rollouts, file)?;
    }
    let is_logged = |thread: &String| session.children.iter().any(|(id, _)| id == thread);
    if rollouts.spawns > session.children.len() || !rollouts.spawned.iter().all(is_logged) {
        rollouts.decoded.lose_a_sub_agent();
    }
    Ok(rollouts.decoded)
}

impl Decoder for Rollouts {
    fn admit(&mut self, line: Value, open: &mut HashSet<String>) -> Option<Value> {
        let payload = &line["payload"];
        if is_a_call(payload) {
            open.insert(string(&payload["call_id"]).into());
        } else if is_an_output(payload) {
            open.remove(string(&payload["call_id"]));
        }
        (!IGNORED.contains(&string(&payload["type"])) && line["type"] != "compacted")
            .then_some(line)
    }

    fn decode(&mut self, part: &[Value]) {
        Rollouts::read(self, part);
    }

    fn decoded(&mut self) -> &mut Decoded {
        &mut self.decoded
    }
}
