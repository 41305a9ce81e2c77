//! A fork's log starts with a copy of another session's history. This finds where the copy ends.

use super::Writer;
use super::lines::{Line, lines};
use crate::sample::provider::agent::decoded::string;
use anyhow::Result;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// How a session is related to earlier ones.
#[derive(Debug, Default)]
pub enum Ancestry {
    #[default]
    None,
    /// Its log may start with a copy of some of one of these logs, which are counted too.
    MayCopy(Vec<PathBuf>),
    /// It goes on from another log, of which it holds no copy.
    GoesOn,
}

/// Counts the lines at the start of a log that repeat one of the earlier logs.
pub fn copied_lines(writer: Writer, file: &Path, earlier: &[PathBuf]) -> Result<usize> {
    let mut most = 0;
    for origin in earlier {
        // A copy may leave lines out, but keeps their order.
        let mut originals = identities(writer, origin)?;
        let copied = identities(writer, file)?
            .take_while(|(_, own)| originals.any(|(_, original)| original == *own));
        most = most.max(copied.last().map_or(0, |(position, _)| position + 1));
    }
    Ok(most)
}

/// The position and identity of each message, call and result in a log.
fn identities(writer: Writer, file: &Path) -> Result<impl Iterator<Item = (usize, String)>> {
    Ok(lines(file)?.enumerate().filter_map(move |(position, line)| match line {
        Line::Record(line, _) => Some((position, identity(writer, &line)?)),
        Line::Damaged => None,
    }))
}

/// Gives what a line shares with its copies. Times are of no use, since Codex stamps a copy anew.
fn identity(writer: Writer, line: &Value) -> Option<String> {
    if writer == Writer::Claude {
        return line["uuid"].as_str().filter(|_| line["message"].is_object()).map(Into::into);
    }
    let payload = &line["payload"];
    let kind = payload["type"].as_str()?;
    let marks = [&payload["call_id"], &payload["item"]["id"], &payload["message"]];
    let mark = marks.into_iter().find_map(Value::as_str)?;
    Some(format!("{kind} {mark} {}", string(&payload["arguments"])))
}
