//! An agent's own session log as a transcript: Claude Code's, and Codex's rollouts.

use super::decoded::{Decoded, json_lines, string};
use super::{claude, codex};
use crate::provider::api;
use crate::transcript::{Act, Transcript, Usage};
use anyhow::{Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};

pub const MAX_LOG_BYTES: u64 = 512 << 20;

pub struct Log {
    pub transcript: Transcript,
    /// The folder that the agent worked in.
    pub cwd: String,
}

/// The logs below a folder, less Claude's sub-agents', which are read with their parent's.
pub fn find(dir: &Path) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| entry.file_name() != "subagents").flatten();
    entries.map(|entry| entry.into_path()).filter(|file| is_log(file)).collect()
}

fn is_log(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
        && file.is_file()
}

pub fn read(file: &Path) -> Result<Log> {
    let shown = file.display();
    ensure!(file.metadata()?.len() <= MAX_LOG_BYTES, "{shown} is over the limit of 512 MiB");
    let lines = json_lines(file);
    let cwd =
        lines.iter().find_map(|line| line["cwd"].as_str().or(line["payload"]["cwd"].as_str()));
    let cwd = cwd.unwrap_or_default().to_owned();
    let is_codex = lines.first().is_some_and(|line| line["type"] == "session_meta");
    let mut decoded =
        if is_codex { codex_session(file, &lines)? } else { claude_session(file, lines) };
    let mut acts = decoded.events.iter().map(|(_, event)| &event.act);
    ensure!(
        acts.any(|act| act.is_tool_call() || matches!(act, Act::Say(_))),
        "{shown} holds no session of Claude Code or Codex, as UTF-8 with one JSON object a line"
    );
    decoded.sort();
    let times: Vec<i64> = decoded.events.iter().filter_map(|(at, _)| *at).collect();
    let transcript = Transcript {
        events: decoded.events.into_iter().map(|(_, event)| event).collect(),
        seconds: times.first().zip(times.last()).map(|(first, last)| (last - first) as f64 / 1e3),
        gap: decoded.gap,
        models: decoded.models,
        ..Transcript::default()
    };
    Ok(Log { transcript, cwd })
}

fn claude_session(file: &Path, mut lines: Vec<Value>) -> Decoded {
    for child in
        file.with_extension("").join("subagents").read_dir().into_iter().flatten().flatten()
    {
        lines.extend(json_lines(&child.path()));
    }
    let (mut decoded, calls) = claude::messages(&lines, "");
    if !calls.is_empty() {
        let usage =
            calls.values().map(|usage| api::usage(usage)).fold(Usage::default(), Usage::plus);
        let last = decoded.events.iter().filter_map(|(at, _)| *at).max();
        decoded.push(last, Act::Usage(Usage { calls: Some(calls.len() as u64), ..usage }));
    }
    decoded
}

fn codex_session(file: &Path, lines: &[Value]) -> Result<Decoded> {
    let is_child = !lines[0]["payload"]["parent_thread_id"].is_null();
    ensure!(!is_child, "{} is a sub-agent's log; give its parent's", file.display());
    let mut decoded = Decoded::default();
    codex::rollout(lines, &mut decoded);
    codex_children(file, lines, &mut decoded);
    Ok(decoded)
}

/// A sub-agent's rollout lies beside its parent's, and ends in its thread's id.
fn codex_children(file: &Path, lines: &[Value], decoded: &mut Decoded) {
    let started =
        lines.iter().map(|line| &line["payload"]["item"]).filter(|item| item["kind"] == "started");
    for thread in started.map(|item| string(&item["agent_thread_id"])) {
        let mut beside =
            file.parent().and_then(|dir| dir.read_dir().ok()).into_iter().flatten().flatten();
        match beside.find(|entry| {
            entry.file_name().to_string_lossy().ends_with(&format!("-{thread}.jsonl"))
        }) {
            Some(child) => codex::rollout(&json_lines(&child.path()), decoded),
            None => decoded.gap = Some("the log of one of its sub-agents is missing".into()),
        }
    }
}
