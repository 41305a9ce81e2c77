//! A diff for a page, with a mark under each rule that it removed.

use super::removals::{describe_status, what_is_left};
use super::{Tone, size_change};
use crate::model::instructions::rules::key;
use crate::run::results::{FileChange, LineChange};
use crate::score::coverage::{Covered, RuleStatus};
use crate::support::text;
use std::collections::BTreeMap;

/// Unchanged lines on each side of a change.
const CONTEXT: usize = 2;
const LONGEST_LINE: usize = 2000;
/// Of one file. Its marked rules are shown whatever their number.
const MOST_LINES: usize = 3000;
/// A longer diff starts folded, unless a rule in it broke.
const MOST_LINES_OPEN: usize = 400;

#[derive(Debug, Clone)]
pub struct Diff {
    pub title: String,
    pub is_open: bool,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone)]
pub struct Line {
    /// The class that colours it.
    pub class: &'static str,
    pub text: String,
    pub marks: Vec<RuleMark>,
}

#[derive(Debug, Clone)]
pub struct RuleMark {
    pub tone: Tone,
    pub status: String,
    pub detail: String,
}

impl Line {
    fn plain(class: &'static str, text: &str) -> Self {
        Self { class, text: text::clip(text, LONGEST_LINE), marks: Vec::new() }
    }
}

impl Diff {
    /// `rules` are those that this file lost.
    pub fn of_file(file: &FileChange, rules: &[&Covered]) -> Self {
        let mut by_line: BTreeMap<usize, Vec<&Covered>> = BTreeMap::new();
        for rule in rules {
            by_line.entry(rule.rule.line).or_default().push(rule);
        }
        let rules_at = |old: Option<usize>| old.and_then(|line| by_line.get(&line));
        let matters = |at: usize| {
            let line = &file.lines[at];
            line.change != LineChange::Kept || rules_at(line.old_number).is_some()
        };

        let mut lines: Vec<Line> = Vec::new();
        let mut skipped = 0;
        let mut last_rule = String::new();
        for (at, line) in file.lines.iter().enumerate() {
            let here = rules_at(line.old_number).map_or(&[][..], Vec::as_slice);
            let mut near = at.saturating_sub(CONTEXT)..file.lines.len().min(at + CONTEXT + 1);
            if here.is_empty() && (lines.len() >= MOST_LINES || !near.any(matters)) {
                skipped += 1;
                continue;
            }
            lines.extend(gap(std::mem::take(&mut skipped)));
            let (class, sign) = match line.change {
                LineChange::Kept => ("", ' '),
                LineChange::Removed => ("removed", '-'),
                LineChange::Added => ("added", '+'),
            };
            let mut marks = here.iter().map(|rule| mark(rule, here.len() > 1)).collect();
            let words = key(&line.text);
            if let Some(rule) = here.last() {
                last_rule = key(&rule.rule.text);
            } else if let Some(above) = lines.last_mut()
                && line.old_number.is_some()
                && !words.is_empty()
                && last_rule.contains(&words)
            {
                // A rule's marks go below the last line that it is wrapped onto.
                marks = std::mem::take(&mut above.marks);
            }
            lines.push(Line { marks, ..Line::plain(class, &format!("{sign} {}", line.text)) });
        }
        lines.extend(gap(skipped));
        let has_broken = rules.iter().any(|rule| rule.status == Some(RuleStatus::Broke));
        Self {
            title: format!("{}: {}", file.name, size_change(file.old_bytes, file.new_bytes)),
            is_open: has_broken || lines.len() <= MOST_LINES_OPEN,
            lines,
        }
    }

    /// From the text of a patch.
    pub fn of_patch(title: &str, patch: &str) -> Self {
        let class = |line: &str| match line.bytes().next() {
            _ if line.starts_with("+++ ") || line.starts_with("--- ") => "hunk",
            Some(b'+') => "added",
            Some(b'-') => "removed",
            Some(b' ') => "",
            _ => "hunk",
        };
        let mut all = patch.lines();
        let mut lines: Vec<Line> =
            all.by_ref().take(MOST_LINES).map(|line| Line::plain(class(line), line)).collect();
        lines.extend(gap(all.count()));
        Self { title: title.into(), is_open: lines.len() <= MOST_LINES_OPEN, lines }
    }
}

fn gap(lines: usize) -> Option<Line> {
    (lines > 0).then(|| Line::plain("hunk", &format!("⋯ {}", text::count(lines, "line"))))
}

/// Where several rules start on one line, each mark says which it is about.
fn mark(covered: &Covered, shares_its_line: bool) -> RuleMark {
    let (tone, status) = match covered.status {
        Some(RuleStatus::Broke) => (Tone::Bad, "broke"),
        Some(RuleStatus::Held) => (Tone::Good, "held"),
        Some(RuleStatus::Untested) | None => (Tone::Unsure, "untested"),
    };
    let which = match shares_its_line {
        true => format!("\"{}\" ", text::excerpt(&covered.rule.text, 50)),
        false => String::new(),
    };
    let detail = format!("{which}{} {}", what_is_left(&covered.rule), describe_status(covered));
    RuleMark { tone, status: status.into(), detail }
}
