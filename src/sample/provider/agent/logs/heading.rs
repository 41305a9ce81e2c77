//! What the first lines of a log say: whose it is, and where and when it began.

use super::lines::{Line, lines};
use crate::sample::provider::agent::decoded::{string, time};
use crate::sample::provider::agent::rollouts::Role;
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Writer {
    Claude,
    Codex,
    Copilot,
}

#[derive(Debug, Clone)]
pub struct Heading {
    pub writer: Writer,
    /// Copies of one log share it.
    pub id: String,
    pub(super) role: Role,
    pub(super) fork: Option<Fork>,
    pub cwd: String,
    /// The root of its checkout, which only Copilot records.
    pub root: Option<String>,
    /// For Codex: the branch at its start.
    pub(super) branch: Option<String>,
    pub commit: Option<String>,
    /// The repository's address.
    pub remote: Option<String>,
    /// In milliseconds since 1970.
    pub started: Option<i64>,
    /// For Claude Code: the id of its first message, which a resumed session shares.
    pub first_message: Option<String>,
}

/// What a log says about the session that it was forked from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Fork {
    /// It may start with a copy of the history of the session with this id.
    CopyOf(String),
    /// It goes on from this position in another log, and holds no copy.
    From(String),
}

impl Heading {
    pub fn of(file: &Path) -> Result<Self> {
        let mut records = lines(file)?.filter_map(|line| match line {
            Line::Record(line, _) => Some(line),
            Line::Damaged => None,
        });
        let mut heading = records.find_map(|line| Self::in_line(&line, file)).context(
            "it holds no session of Claude Code, Codex or Copilot, as UTF-8 with one JSON object a line",
        )?;
        // Claude Code's first message may lack the folder that later lines have.
        if heading.cwd.is_empty() && heading.writer == Writer::Claude {
            heading.cwd.extend(records.find_map(|line| line["cwd"].as_str().map(String::from)));
        }
        Ok(heading)
    }

    fn in_line(line: &Value, file: &Path) -> Option<Self> {
        let text = |value: &Value| value.as_str().map(String::from);
        let unnamed = |writer| Self {
            writer,
            id: file.with_extension("").display().to_string(),
            role: Role::Session,
            fork: None,
            root: None,
            branch: None,
            cwd: String::new(),
            commit: None,
            remote: None,
            first_message: text(&line["uuid"]).filter(|id| id.len() >= 32),
            started: time(&line["timestamp"]),
        };
        let (id, heading) = match string(&line["type"]) {
            "session_meta" => {
                let meta = &line["payload"];
                let heading = Self {
                    role: Role::of(line),
                    fork: match &meta["history_base"] {
                        Value::Null => text(&meta["forked_from_id"]).map(Fork::CopyOf),
                        position => Some(Fork::From(position.to_string())),
                    },
                    branch: text(&meta["git"]["branch"]),
                    cwd: string(&meta["cwd"]).into(),
                    commit: text(&meta["git"]["commit_hash"]),
                    remote: text(&meta["git"]["repository_url"]),
                    started: time(&meta["timestamp"]).or(time(&line["timestamp"])),
                    ..unnamed(Writer::Codex)
                };
                (text(&meta["id"]), heading)
            }
            "session.start" => {
                let context = &line["data"]["context"];
                let heading = Self {
                    cwd: string(&context["cwd"]).into(),
                    root: text(&context["gitRoot"]),
                    commit: text(&context["headCommit"]),
                    ..unnamed(Writer::Copilot)
                };
                (text(&line["data"]["sessionId"]), heading)
            }
            "user" | "assistant" if line["message"].is_object() => {
                let heading = Self {
                    cwd: string(&line["cwd"]).into(),
                    fork: text(&line["forkedFrom"]["sessionId"]).map(Fork::CopyOf),
                    ..unnamed(Writer::Claude)
                };
                let session = text(&line["sessionId"]);
                let folder =
                    file.ancestors().find(|dir| dir.ends_with("subagents")).and_then(Path::parent);
                if line["isSidechain"] != true && folder.is_none() {
                    (session, heading)
                } else {
                    let parent = session.or(folder.map(|dir| dir.display().to_string()));
                    let id = parent
                        .as_ref()
                        .zip(line["agentId"].as_str())
                        .map(|(a, b)| format!("{a}/{b}"));
                    (id, Self { role: Role::SubAgent(parent.unwrap_or_default()), ..heading })
                }
            }
            _ => return None,
        };
        Some(Self { id: id.unwrap_or(heading.id), ..heading })
    }
}
