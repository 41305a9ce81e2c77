//! Claude Code may go on with a session in a new log, under a new id, after a copy of the old one's history.

use crate::support::text::static_regex;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

const TAIL_BYTES: u64 = 64 << 10;

/// The last ids in a log.
#[derive(Debug, Default)]
pub struct Tail {
    pub session: Option<String>,
    message: Option<String>,
}

impl Tail {
    pub fn of(file: &Path, bytes: u64) -> std::io::Result<Self> {
        static_regex!(SESSION, r#""sessionId": ?"([^"]+)""#);
        static_regex!(MESSAGE, r#""uuid": ?"([^"]+)""#);
        let mut file = File::open(file)?;
        file.seek(SeekFrom::Start(bytes.saturating_sub(TAIL_BYTES)))?;
        let mut tail = Vec::new();
        file.take(TAIL_BYTES).read_to_end(&mut tail)?;
        let tail = String::from_utf8_lossy(&tail);
        let [session, message] = [&SESSION, &MESSAGE]
            .map(|id| id.captures_iter(&tail).last().map(|found| found[1].to_owned()));
        Ok(Self { session, message })
    }

    /// Whether that log has this one's last message, and so all of it.
    pub fn is_in(&self, other: &Path) -> bool {
        let (Some(message), Ok(other)) = (&self.message, File::open(other)) else { return false };
        let mut lines = BufReader::new(other).split(b'\n').map_while(Result::ok);
        lines.any(|line| String::from_utf8_lossy(&line).contains(message))
    }
}
