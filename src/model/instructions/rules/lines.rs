//! A file's lines, each with what gives it its meaning. The same words mean another thing under "Always"
//! than under "Never", and a step means another thing before the tests than after them.

use super::outline::{Outline, split_number};
use crate::model::instructions::document::split_front_matter;
use crate::support::text;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct PlacedLine {
    /// A digest of the line's surroundings.
    place: String,
    line: String,
}

/// Each line of a Markdown file that is not blank.
pub fn placed_lines(text: &str) -> Vec<PlacedLine> {
    let outline = Outline::of(text.as_bytes());
    let (body, _) = split_front_matter(&outline.text);
    let mut lines = Vec::new();
    let mut start = 0;
    for line in outline.text.split_inclusive('\n') {
        if !line.trim_end().is_empty() {
            let around =
                if start < body { vec!["front matter"] } else { surroundings(&outline, start) };
            lines.push(PlacedLine {
                place: text::digest(around.join("\0")),
                line: line.trim_end().into(),
            });
        }
        start += line.len();
    }
    lines
}

/// The surroundings of the line that starts here are the headings and lead-ins over it, the list item that it
/// is a part of, and the step before it in a numbered list.
fn surroundings(outline: &Outline, start: usize) -> Vec<&str> {
    let piece = outline.pieces.partition_point(|piece| piece.range.end <= start);
    let Some(own) = outline.pieces.get(piece) else { return Vec::new() };
    let first_line = |piece| outline.source(piece).lines().next().unwrap_or_default().trim_end();
    let frames = outline.frames_around(piece).flat_map(|frame| outline.source(frame).lines());
    let mut around: Vec<&str> = frames.map(str::trim_end).collect();
    if own.range.start < start {
        around.push(first_line(piece));
    } else if piece > 0 && split_number(outline.source(piece)).is_some() {
        around.push(first_line(piece - 1));
    }
    around
}
