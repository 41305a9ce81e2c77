//! An agent's own session log as a transcript: Claude Code's, and Codex's rollouts.

use super::decoded::{Decoded, json_lines, string};
use super::{claude, codex};
use crate::provider::api;
use crate::transcript::{Act, Event, Transcript, Usage};
use anyhow::{Result, bail, ensure};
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
    let entries = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != "subagents");
    let is_log = |file: &PathBuf| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
            && file.is_file()
    };
    entries.flatten().map(|entry| entry.into_path()).filter(is_log).collect()
}

pub fn read(file: &Path) -> Result<Log> {
    ensure!(
        file.metadata()?.len() <= MAX_LOG_BYTES,
        "{} is over the limit of 512 MiB",
        file.display()
    );
    let mut lines = json_lines(file);
    let mut decoded = Decoded::default();
    let is_codex = lines.first().is_some_and(|line| line["type"] == "session_meta");
    if is_codex {
        ensure!(
            lines[0]["payload"]["parent_thread_id"].is_null(),
            "{} is a sub-agent's log; give its parent's",
            file.display()
        );
        codex::rollout(&lines, &mut decoded);
        codex_children(file, &lines, &mut decoded);
    } else {
        let children =
            file.with_extension("").join("subagents").read_dir().into_iter().flatten().flatten();
        lines.extend(children.flat_map(|child| json_lines(&child.path())));
        let calls;
        (decoded, calls) = claude::messages(&lines, "");
        let usage =
            calls.values().map(|usage| api::usage(usage)).fold(Usage::default(), Usage::plus);
        let last = decoded.events.iter().filter_map(|(at, _)| *at).max();
        decoded.events.extend((!calls.is_empty()).then(|| {
            (last, Act::Usage(Usage { calls: Some(calls.len() as u64), ..usage }).into())
        }));
    }
    if !decoded
        .events
        .iter()
        .any(|(_, event)| event.act.is_tool_call() || matches!(event.act, Act::Say(_)))
    {
        bail!(
            "{} holds no session of Claude Code or Codex, as UTF-8 with one JSON object a line",
            file.display()
        );
    }
    decoded.sort();
    let times = || decoded.events.iter().filter_map(|(at, _)| *at);
    let seconds = times().min().zip(times().max()).map(|(first, last)| (last - first) as f64 / 1e3);
    let cwd = lines
        .iter()
        .find_map(|line| line["cwd"].as_str().or(line["payload"]["cwd"].as_str()))
        .unwrap_or_default()
        .to_owned();
    let events: Vec<Event> = decoded.events.into_iter().map(|(_, event)| event).collect();
    Ok(Log {
        transcript: Transcript {
            events,
            seconds,
            gap: decoded.gap,
            models: decoded.models,
            ..Transcript::default()
        },
        cwd,
    })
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
