//! Reads a log a part at a time, so that no more than a part of it is ever in memory.

use crate::sample::provider::agent::decoded::Decoded;
use anyhow::Result;
use serde_json::Value;
use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// A part ends after this much, once every call in it has its result.
const PART_BYTES: usize = 2 << 20;
/// It ends here regardless, since some calls never get one.
const MOST_PART_BYTES: usize = 32 << 20;
/// A longer line counts as damaged.
const MOST_LINE_BYTES: u64 = 128 << 20;

pub enum Line {
    /// With its size.
    Record(Value, usize),
    Damaged,
}

/// Each line that is not blank.
pub fn lines(file: &Path) -> Result<impl Iterator<Item = Line> + use<>> {
    lines_from(file, 0)
}

/// The same from this byte on, so that the first line may be cut and count as damaged.
pub fn lines_from(file: &Path, start: u64) -> Result<impl Iterator<Item = Line> + use<>> {
    let mut reader = BufReader::with_capacity(1 << 16, super::file::open(file, start)?);
    let mut bytes = Vec::new();
    let mut has_failed = false;
    Ok(std::iter::from_fn(move || {
        while !has_failed {
            bytes.clear();
            match reader.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut bytes) {
                Ok(0) => return None,
                Ok(_) => {}
                Err(_) => has_failed = true,
            }
            let text = String::from_utf8_lossy(&bytes);
            match text.trim_start_matches('\u{feff}').trim() {
                _ if has_failed => return Some(Line::Damaged),
                "" => {}
                text => {
                    return Some(
                        record(text).map_or(Line::Damaged, |it| Line::Record(it, text.len())),
                    );
                }
            }
        }
        None
    }))
}

fn record(text: &str) -> Option<Value> {
    crate::support::json::parse(text).ok().filter(Value::is_object)
}

/// What decodes one agent's logs.
pub trait Decoder {
    /// Gives the line as it is to be decoded, if at all. `open` holds the calls that lack a result.
    fn admit(&mut self, line: Value, open: &mut HashSet<String>) -> Option<Value>;

    fn decode(&mut self, part: &[Value]);

    fn decoded(&mut self) -> &mut Decoded;

    /// Decodes a log, less its first `skipped` lines.
    fn read(&mut self, file: &Path, skipped: usize) -> Result<()> {
        let (mut part, mut part_bytes, mut open) = (Vec::new(), 0, HashSet::new());
        // The calls of earlier parts that were decoded without a result.
        let mut given_up = HashSet::new();
        for line in lines(file)?.skip(skipped) {
            let Line::Record(line, bytes) = line else {
                self.decoded().gap = Some("a line of its log is damaged".into());
                continue;
            };
            let Some(line) = self.admit(line, &mut open) else { continue };
            if !given_up.is_subset(&open) {
                self.decoded().gap = Some("a result lies too far from its call in the log".into());
                given_up.retain(|call| open.contains(call));
            }
            part.push(line);
            part_bytes += bytes;
            if part_bytes >= if open == given_up { PART_BYTES } else { MOST_PART_BYTES } {
                self.decode(&std::mem::take(&mut part));
                part_bytes = 0;
                given_up.clone_from(&open);
            }
        }
        self.decode(&part);
        Ok(())
    }
}
