//! A diff for a page, with a mark under each rule that it removed or added.

use super::rules::fate_and_status;
use super::{Tone, size_change};
use crate::model::instructions::rules::key;
use crate::run::results::{DiffLine, FileChange, LineChange};
use crate::score::coverage::{ListedRule, RuleList, RuleLists};
use crate::statistics::RuleStatus;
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
    /// Marks each changed rule that stands in this file.
    pub fn of_file(file: &FileChange, rules: &RuleLists) -> Self {
        let [removed, added] = [&rules.removed, &rules.added].map(|list| by_line(list, &file.name));
        let rules_at = |line: &DiffLine| -> Vec<&ListedRule> {
            let old = line.old_number.and_then(|number| removed.get(&number));
            let new = line.new_number.and_then(|number| added.get(&number));
            old.into_iter().chain(new).flatten().copied().collect()
        };
        let matters =
            |line: &DiffLine| line.change != LineChange::Kept || !rules_at(line).is_empty();

        let mut lines: Vec<Line> = Vec::new();
        let mut skipped = 0;
        let mut last_rule = String::new();
        for (at, line) in file.lines.iter().enumerate() {
            let here = rules_at(line);
            let near =
                &file.lines[at.saturating_sub(CONTEXT)..file.lines.len().min(at + CONTEXT + 1)];
            if here.is_empty() && (lines.len() >= MOST_LINES || !near.iter().any(matters)) {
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
                last_rule = rule.rule.key();
            } else if let Some(above) = lines.last_mut()
                && above.class == class
                && !words.is_empty()
                && last_rule.contains(&words)
            {
                // A rule's marks go below the last line that it is wrapped onto.
                marks = std::mem::take(&mut above.marks);
            }
            lines.push(Line { marks, ..Line::plain(class, &format!("{sign} {}", line.text)) });
        }
        lines.extend(gap(skipped));
        let has_broken =
            lines.iter().flat_map(|line| &line.marks).any(|mark| mark.tone == Tone::Bad);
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

/// The rules of a list that stand in this file, by the lines on which they start.
fn by_line<'a>(list: &'a RuleList, file: &str) -> BTreeMap<usize, Vec<&'a ListedRule>> {
    let mut by_line: BTreeMap<usize, Vec<&ListedRule>> = BTreeMap::new();
    for listed in &list.rules {
        for place in listed.rule.places().filter(|place| place.file == file) {
            by_line.entry(place.line).or_default().push(listed);
        }
    }
    by_line
}

fn gap(lines: usize) -> Option<Line> {
    (lines > 0).then(|| Line::plain("hunk", &format!("⋯ {}", text::count(lines, "line"))))
}

/// Where several rules start on one line, each mark says which it is about.
fn mark(covered: &ListedRule, shares_its_line: bool) -> RuleMark {
    let (tone, status) = match covered.status {
        Some(RuleStatus::Broke) => (Tone::Bad, "broke"),
        Some(RuleStatus::Skipped) => (Tone::Neutral, "skipped"),
        Some(RuleStatus::Held) => (Tone::Good, "held"),
        Some(RuleStatus::Untested) | None => (Tone::Unsure, "untested"),
    };
    let which = match shares_its_line {
        true => format!("\"{}\" ", text::excerpt(&covered.rule.text, 50)),
        false => String::new(),
    };
    let detail = format!("{which}{}", fate_and_status(covered));
    RuleMark { tone, status: status.into(), detail }
}
