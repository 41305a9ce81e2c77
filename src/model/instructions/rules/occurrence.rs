//! A rule as it stands at one place in one document.

use super::{identity, key};
use crate::model::instructions::document::{Block, Mention, Shape, Style};
use crate::support::text::static_regex;
use std::ops::Range;

/// A rule as it stands in one document: a list item with its children, one instruction of a
/// paragraph, a table's row, a block of code, or a tree of folders.
#[derive(Debug, Clone)]
pub struct Occurrence<'a> {
    /// The rule's own words, without emphasis or links, and with code in backticks.
    pub words: String,
    /// The words that introduce it, such as "Never do any of these:".
    pub lead_in: Option<String>,
    pub line: usize,
    /// Where it is written in the document's text.
    pub range: Range<usize>,
    /// The block that it starts in.
    pub block: &'a Block,
    /// The blocks after that one which it takes in, such as an item's children.
    pub other_blocks: Vec<&'a Block>,
    pub mentions: Vec<&'a Mention>,
}

impl<'a> Occurrence<'a> {
    /// The rule's words, after its lead-in if it has one.
    pub fn text(&self) -> String {
        joined(self.lead_in.as_deref(), &self.words)
    }

    /// What tells this rule from any other, however it is wrapped or marked up.
    pub fn key(&self) -> String {
        identity(&self.text())
    }

    pub(super) fn take_in(&mut self, block: &'a Block) {
        self.words += " ";
        self.words += &own_words(block);
        self.other_blocks.push(block);
        self.mentions.extend(&block.mentions);
        self.range.end = self.range.end.max(block.range.end);
    }

    /// An import, a link within the page, a bare HTML tag or a title inside HTML tells an agent nothing.
    pub(super) fn says_something(&self) -> bool {
        static_regex!(
            MARKUP,
            r"^(</?\w[^>]*>\s*)*$|^(@\S+\s*)+$|^`#+ [^`]*`$|^(<details>)?<summary>.*</summary>$"
        );
        let is_contents = matches!(&self.mentions[..], [link] if link.style == Style::Link
            && link.text.strip_prefix('#').is_some_and(|anchor| key(anchor) == key(&self.words)));
        self.words.contains(char::is_alphanumeric) && !MARKUP.is_match(&self.words) && !is_contents
    }
}

/// Some words after their lead-in, if they have one.
pub(super) fn joined(lead_in: Option<&str>, words: &str) -> String {
    match lead_in {
        Some(lead_in) => format!("{}: {words}", lead_in.trim_end_matches(['.', ':', '：'])),
        None => words.into(),
    }
}

/// Each line of a block of code stands in backticks, as a command in a sentence would.
pub(super) fn own_words(block: &Block) -> String {
    let text = block.text();
    if block.shape != Shape::Code || text.starts_with('<') {
        return text.trim().to_owned();
    }
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| format!("`{}`", line.replace('`', "'"))).collect::<Vec<_>>().join(" ")
}
