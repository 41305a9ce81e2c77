//! Finds the rules that govern the text after them, by announcing it or by setting its condition.
//!
//! Without "Never run the commands below.", the commands would read as orders. Such a rule stays for as
//! long as anything in its scope does.

use super::form::Form;
use super::outline::Outline;
use super::piece::PieceKind;
use super::{labels, pointers};
use std::ops::Range;

pub struct Scopes {
    /// For each rule, the nearest rule that governs it. That one may be governed in turn.
    governors: Vec<Option<usize>>,
    /// For each piece, the pieces that it announces.
    announced: Vec<Range<usize>>,
}

impl Scopes {
    pub fn of(outline: &Outline) -> Self {
        let count = outline.pieces.len();
        let mut scopes = Self { governors: vec![None; count], announced: vec![0..0; count] };
        // The governing rules, each with the end of its scope.
        let mut open: Vec<(usize, usize)> = Vec::new();
        for rule in (0..count).filter(|it| outline.is_a_rule(*it)) {
            while open.pop_if(|(_, end)| *end <= rule).is_some() {}
            scopes.governors[rule] = open.last().map(|(governor, _)| *governor);
            let prose = pointers::prose(outline.source(rule));
            scopes.announced[rule] = announced(outline, rule, &prose);
            open.push((rule, scopes.announced[rule].end));
            if outline.is_prose(rule) && bears_on_its_paragraph(&prose) {
                open.push((rule, block_after(outline, rule).end));
            }
        }
        scopes
    }

    pub fn governor(&self, piece: usize) -> Option<usize> {
        self.governors[piece]
    }

    /// The pieces of which one rule must stay, or this piece would announce nothing.
    pub fn announced_by(&self, piece: usize) -> Range<usize> {
        self.announced[piece].clone()
    }
}

fn bears_on_its_paragraph(prose: &str) -> bool {
    pointers::sets_a_condition(prose) || pointers::may_point_down(prose)
}

/// The pieces that a rule announces. Those are the block after it, or failing that the rest of its
/// section. Any words announce a bare block of code right after them, but a rule that has its own
/// block of code announces nothing else.
fn announced(outline: &Outline, rule: usize, prose: &str) -> Range<usize> {
    let is_words = outline.is_prose(rule) || outline.forms[rule] == Form::Item;
    if is_words && rule + 1 < outline.pieces.len() && outline.is_code(rule + 1) {
        return block_after(outline, rule);
    }
    if outline.holds_code(rule) {
        return 0..0;
    }
    if outline.forms[rule] == Form::Item {
        let ends_the_list = outline.forms.get(rule + 1) != Some(&Form::Item);
        let is_open = labels::ends_in_a_colon(prose) || labels::is_unfinished(prose);
        let announces = pointers::points_down(prose) && (is_open || ends_the_list);
        return if announces { block_after(outline, rule) } else { 0..0 };
    }
    if !outline.is_prose(rule) || !pointers::may_point_down(prose) {
        return 0..0;
    }
    match block_after(outline, rule) {
        block if block.is_empty() && pointers::points_down(prose) => {
            rule + 1..outline.end_of_section(rule)
        }
        block => block,
    }
}

/// The list, table or blocks of code right after a piece's paragraph. If there are none, this is the
/// empty range at the end of the paragraph.
fn block_after(outline: &Outline, piece: usize) -> Range<usize> {
    let count = outline.pieces.len();
    let start = (piece + 1..count).find(|it| !outline.continues_a_paragraph(*it)).unwrap_or(count);
    let belongs = |next: usize| match outline.forms[start] {
        Form::Item => outline.forms[next] == Form::Item || !outline.margin(next).is_empty(),
        Form::TableHead => next == start || outline.is_a_row(next),
        _ => outline.is_code(next) || outline.pieces[next].kind == PieceKind::Other,
    };
    start..(start..count).find(|next| !belongs(*next)).unwrap_or(count)
}
