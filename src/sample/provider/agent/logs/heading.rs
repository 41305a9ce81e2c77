//! What the first lines of a log say: whose it is, and where and when it began.

use super::lines::{Line, lines};
use crate::sample::provider::agent::decoded::{string, time};
use crate::sample::provider::agent::rollouts;
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use std::path::Path;

/// Claude Code may write this many lines of other kinds before the first message.
const MOST_LINES: usize = 500;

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
    /// For a sub-agent's log: the id of the one that started it.
    pub parent: Option<String>,
    pub cwd: String,
    pub commit: Option<String>,
    /// The repository's address.
    pub remote: Option<String>,
    /// In milliseconds since 1970.
    pub started: Option<i64>,
    /// For Claude Code: the id of its first message, which a resumed session shares.
    pub first_message: Option<String>,
}

impl Heading {
    pub fn of(file: &Path) -> Result<Self> {
        let mut headings = lines(file)?.take(MOST_LINES).filter_map(|line| match line {
            Line::Record(line, _) => Self::in_line(&line, file),
            Line::Damaged => None,
        });
        headings.next().context(
            "it holds no session of Claude Code, Codex or Copilot, as UTF-8 with one JSON object a line",
        )
    }

    fn in_line(line: &Value, file: &Path) -> Option<Self> {
        let text = |value: &Value| value.as_str().map(String::from);
        let unnamed = |writer| Self {
            writer,
            id: file.with_extension("").display().to_string(),
            parent: None,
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
                    parent: rollouts::parent(line).map(Into::into),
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
                    commit: text(&context["headCommit"]),
                    ..unnamed(Writer::Copilot)
                };
                (text(&line["data"]["sessionId"]), heading)
            }
            "user" | "assistant" if line["message"].is_object() => {
                let heading = Self { cwd: string(&line["cwd"]).into(), ..unnamed(Writer::Claude) };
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
                    (id, Self { parent: Some(parent.unwrap_or_default()), ..heading })
                }
            }
            _ => return None,
        };
        Some(Self { id: id.unwrap_or(heading.id), ..heading })
    }
}
