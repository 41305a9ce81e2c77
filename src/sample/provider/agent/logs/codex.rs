//! A session of Codex: its own rollout, and those of its sub-agents.

use super::Session;
use super::lines::Decoder;
use crate::model::shell::{
    self,
    git::{self, Git},
};
use crate::model::transcript::Act;
use crate::sample::provider::agent::decoded::{Decoded, string};
use crate::sample::provider::agent::recorded_branch::RecordedBranch;
use crate::sample::provider::agent::rollouts::{Rollouts, is_a_call, is_an_output};
use anyhow::Result;
use serde_json::Value;
use std::collections::HashSet;

/// Large lines that say nothing which others do not.
const IGNORED: [&str; 4] = ["reasoning", "exec_command_end", "patch_apply_end", "task_complete"];

pub fn read(session: &Session, skipped: usize) -> Result<Decoded> {
    let mut rollouts = Rollouts::default();
    let mut branch = RecordedBranch::default();
    branch.note(session.heading.branch.as_deref(), None, &mut rollouts.decoded);
    Decoder::read(&mut rollouts, &session.file, skipped)?;
    if let Some(at) = when_the_branch_lapses(&rollouts.decoded) {
        let later = rollouts.decoded.events.split_off(at);
        branch.note(None, later[0].0, &mut rollouts.decoded);
        rollouts.decoded.events.extend(later);
    }
    for (_, file) in &session.children {
        rollouts.next_thread();
        Decoder::read(&mut rollouts, file, 0)?;
    }
    let is_logged = |thread: &String| session.children.iter().any(|(id, _)| id == thread);
    if rollouts.spawns > session.children.len() || !rollouts.spawned.iter().all(is_logged) {
        rollouts.decoded.lose_a_sub_agent();
    }
    Ok(rollouts.decoded)
}

/// Codex records its branch only at the start, and the user may switch between two turns. This gives
/// the position of the second prompt, unless a command has chosen a branch by then.
fn when_the_branch_lapses(decoded: &Decoded) -> Option<usize> {
    let mut has_acted = false;
    for (position, (_, event)) in decoded.events.iter().enumerate() {
        match &event.act {
            Act::User(_) if has_acted => return Some(position),
            Act::Run { command, .. } if switches_branches(command) => return None,
            act => has_acted |= act.is_tool_call() || matches!(act, Act::Say(_)),
        }
    }
    None
}

fn switches_branches(command: &str) -> bool {
    let calls = shell::parse(command, "", None).calls;
    calls.iter().any(|call| matches!(git::read(call), Some((_, Git::Switch(_)))))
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
