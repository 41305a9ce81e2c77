//! Finds the blocks of code that a Markdown parser would take for raw HTML.
//!
//! In CommonMark, a tag such as `<example>` makes raw HTML of every line up to the next blank one. A
//! fence among those lines opens no block of code, and its closing fence then opens one by mistake.

use crate::support::text::static_regex;
use std::borrow::Cow;
use std::ops::Range;

/// The text with spaces in place of each line of tags that would hide a fence. No offset changes.
pub fn uncovered(text: &str) -> Cow<'_, str> {
    let mut uncovered = Cow::Borrowed(text);
    for line in tags_above_fences(text) {
        uncovered.to_mut().replace_range(line.clone(), &" ".repeat(line.len()));
    }
    uncovered
}

fn tags_above_fences(text: &str) -> Vec<Range<usize>> {
    static_regex!(FENCE, r"^(`{3,})[^`]*$|^(~{3,})");
    static_regex!(TAGS, r"^(<summary>.*</summary>|</?[A-Za-z][\w-]*(\s[^<>]*)?>|\s)+$");
    let mut found = Vec::new();
    let mut since_a_blank_line = Vec::new();
    let mut open_fence: Option<&str> = None;
    let mut start = 0;
    for line in text.split('\n') {
        let words = line.trim();
        if let Some(fence) = open_fence {
            if words.starts_with(fence) && words.trim_matches(['`', '~']).is_empty() {
                open_fence = None;
            }
        } else if words.is_empty() {
            since_a_blank_line.clear();
        } else if let Some(fence) = FENCE.captures(words) {
            open_fence = fence.get(1).or(fence.get(2)).map(|marks| marks.as_str());
            found.append(&mut since_a_blank_line);
        } else if TAGS.is_match(words) {
            since_a_blank_line.push(start..start + line.len());
        }
        start += line.len() + 1;
    }
    found
}
