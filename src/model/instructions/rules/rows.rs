//! Finds the rows of a table that depend on other rows: those in a labelled group, and those of a tree.

use super::outline::Outline;
use crate::support::text::static_regex;
use std::ops::Range;

/// The rows that a row needs: the label of its group, its parent in a tree, and the row that closes
/// its branch.
pub fn needed_by(outline: &Outline, row: usize) -> Vec<usize> {
    if !outline.is_a_row(row) || is_a_label(outline.source(row)) {
        return Vec::new();
    }
    let mut above = (0..row).rev().take_while(|it| outline.is_a_row(*it));
    let mut needed = Vec::from_iter(above.clone().find(|it| is_a_label(outline.source(*it))));
    let depth_of = |row: usize| depth(outline.source(row));
    let own = depth_of(row);
    if own > 0 {
        needed.extend(above.find(|it| depth_of(*it) < own));
        let branch = rows_from(outline, row).take_while(|it| depth_of(*it) >= own);
        needed.extend(branch.filter(|it| depth_of(*it) == own).last());
    }
    needed
}

/// The rows of the group that a piece labels. A piece that is no label has none.
pub fn announced_by(outline: &Outline, piece: usize) -> Range<usize> {
    if !outline.is_a_row(piece) || !is_a_label(outline.source(piece)) {
        return 0..0;
    }
    let group = rows_from(outline, piece + 1).take_while(|it| !is_a_label(outline.source(*it)));
    piece + 1..piece + 1 + group.count()
}

fn rows_from(outline: &Outline, first: usize) -> impl Iterator<Item = usize> {
    (first..outline.pieces.len()).take_while(|it| outline.is_a_row(*it))
}

/// Whether a row has several cells and fills only the first, or has just one and sets it in bold.
fn is_a_label(row: &str) -> bool {
    let row = row.strip_prefix('|').unwrap_or(row);
    let Some((first, rest)) = row.split_once('|') else { return false };
    let is_bold = first.trim().starts_with("**") && first.trim().ends_with("**");
    rest.chars().all(|c| c == '|' || c == ' ') && (rest.contains('|') || is_bold)
}

/// How far to the right a row draws its branch, as in `│ └─ api/`. A row with no branch has depth 0.
fn depth(row: &str) -> usize {
    static_regex!(BRANCH, r"^\|?\s*((?:[`*│\s]|&\w+;)*[├└↳])");
    BRANCH.captures(row).map_or(0, |it| it[1].chars().filter(|c| !"`*".contains(*c)).count())
}
