//! Tells the entries of a table of contents from list items that instruct.

use super::{key, labels};
use crate::model::instructions::document::{Block, Document, Shape};
use crate::support::text::static_regex;

/// The most words that may follow an entry's link, outside a section that is named for the contents.
const LONGEST_REMARK: usize = 3;

/// Whether a list item and all its children only point at sections of their own file.
pub fn is_an_entry(document: &Document, item: &Block, children: &[Block]) -> bool {
    let groups_entries =
        !children.is_empty() && labels::word_count(&item.cells[0]) <= LONGEST_REMARK;
    (groups_entries || points_at_a_section(document, item))
        && children.iter().all(|child| points_at_a_section(document, child))
}

fn points_at_a_section(document: &Document, item: &Block) -> bool {
    static_regex!(ENTRY, r"^\s*([-*+]|\d+[.)])\s+[\d. *_]*\[(.+?)\]\(#([^\s)]+)\)(.*)");
    static_regex!(CONTENTS, r"(?i)^\W*((table of )?contents|toc|index|目录|目次)\W*$");
    if !matches!(item.shape, Shape::Item { .. }) || item.mentions.is_empty() {
        return false;
    }
    let Some(entry) = ENTRY.captures(&document.text[item.range.clone()]) else { return false };
    let [title, anchor] = [&entry[2], &entry[3]].map(|words| key(words).replace(' ', ""));
    let remark = &entry[4];
    let says_no_more =
        labels::word_count(remark) <= LONGEST_REMARK && !labels::gives_an_order(remark);
    CONTENTS.is_match(&document.sections[item.section].heading)
        || anchor.contains(&title) && says_no_more
}
