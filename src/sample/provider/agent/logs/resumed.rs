//! Claude Code may go on with a session in a new log, under a new id, after a copy of the old one's history.

use super::lines::{Line, lines, lines_from};
use anyhow::Result;
use std::path::Path;

/// The search for a log's last message starts this far from its end, and goes further back as needed.
const FIRST_TAIL_BYTES: u64 = 64 << 10;

/// The ids of the last message in a log.
#[derive(Debug, Default)]
pub struct Tail {
    pub session: Option<String>,
    message: Option<String>,
}

impl Tail {
    pub fn of(file: &Path, bytes: u64) -> Result<Self> {
        let mut length = FIRST_TAIL_BYTES;
        loop {
            let messages = lines_from(file, bytes.saturating_sub(length))?.filter_map(|line| {
                let Line::Record(line, _) = line else { return None };
                let [session, message] =
                    ["sessionId", "uuid"].map(|key| line[key].as_str().map(String::from));
                line["message"].is_object().then_some(Self { session, message })
            });
            match messages.last() {
                Some(tail) => return Ok(tail),
                None if length >= bytes => return Ok(Self::default()),
                None => length *= 8,
            }
        }
    }

    /// Whether that log has this one's last message, and so all of it. A log that cannot be read
    /// has none, so that both logs are kept.
    pub fn is_in(&self, other: &Path) -> bool {
        let (Some(message), Ok(mut lines)) = (&self.message, lines(other)) else { return false };
        lines.any(|line| matches!(line, Line::Record(line, _) if line["uuid"] == *message))
    }
}
