//! Finds the text that would read wrongly without the piece next to it.

use super::form::Form;
use super::outline::{Numbering, Outline};
use super::piece::PieceKind;
use super::{labels, pointers};
use crate::support::text::static_regex;

/// A line of fewer words that has no full stop is a label rather than half a sentence.
const SHORTEST_HALF: usize = 6;

/// The neighbours that a piece needs: the rules that it refers back to, the exception to it, and the
/// rest of its sentence.
pub fn needed_by(outline: &Outline, piece: usize) -> Vec<usize> {
    let mut needed = Vec::new();
    let prose = pointers::prose(outline.source(piece));
    if piece > 0 && (leans_back(outline, piece, &prose) || breaks_off(outline, piece - 1)) {
        needed.push(piece - 1);
    }
    if breaks_off(outline, piece) || has_an_exception(outline, piece) {
        needed.push(piece + 1);
    }
    if outline.pieces[piece].kind != PieceKind::Other && pointers::points_up(&prose) {
        needed.extend(rules_above(outline, piece));
    }
    needed
}

/// Whether a piece comes right after a rule, and refers to it with a word such as "Otherwise" or "it".
fn leans_back(outline: &Outline, piece: usize, prose: &str) -> bool {
    if !outline.is_a_rule(piece - 1) {
        false
    } else if outline.continues_a_paragraph(piece) {
        pointers::holds_a_reference(prose)
    } else {
        (outline.forms[piece] == Form::Item || outline.is_prose(piece))
            && pointers::opens_with_a_reference(prose)
    }
}

fn has_an_exception(outline: &Outline, piece: usize) -> bool {
    outline.is_a_rule(piece)
        && piece + 1 < outline.pieces.len()
        && outline.forms[piece + 1] != Form::Heading
        && pointers::makes_an_exception(&pointers::prose(outline.source(piece + 1)))
}

/// The rules that "above" may mean: those before a piece in its section, or if there are none, those of
/// the section before.
fn rules_above(outline: &Outline, piece: usize) -> impl Iterator<Item = usize> {
    let above = (0..piece).rev().skip_while(|it| !outline.is_a_rule(*it));
    above.take_while(|it| outline.forms[*it] != Form::Heading).filter(|it| outline.is_a_rule(*it))
}

/// Whether a blank line falls in the middle of a sentence, right after this piece.
fn breaks_off(outline: &Outline, piece: usize) -> bool {
    static_regex!(GOES_ON, r"^(\p{Ll}|`[^`])");
    let source = outline.source(piece);
    outline.pieces.get(piece + 1).is_some_and(|next| next.starts_a_block)
        && outline.forms[piece] == Form::Text
        && !source.ends_with("```")
        && source.ends_with(|c: char| c.is_alphanumeric() || ",`".contains(c))
        && GOES_ON.is_match(outline.source(piece + 1))
        && labels::word_count(last_line(outline, piece)) >= SHORTEST_HALF
}

/// The line on which a piece ends, with any sentences that come before the piece there.
fn last_line(outline: &Outline, piece: usize) -> &str {
    let up_to_its_end = &outline.text[..outline.pieces[piece].range.end];
    up_to_its_end.rsplit('\n').next().unwrap_or_default()
}

/// The hidden rules without which a list would run into the one before it, and so come under that
/// list's lead-in or carry on its count.
pub fn keeping_lists_apart(outline: &Outline, is_shown: &[bool]) -> Vec<usize> {
    let mut needed = Vec::new();
    let mut last_item = None;
    let mut separator = None;
    let mut starts_a_count = false;
    for (piece, form) in outline.forms.iter().enumerate() {
        starts_a_count |= matches!(outline.numbering(piece), Some(Numbering::Starts(_)));
        if !is_shown[piece] {
            if *form != Form::Item && outline.pieces[piece].kind == PieceKind::Rule {
                separator = Some(piece);
            }
            continue;
        }
        if let (Form::Item, Some(above), Some(separator)) = (form, last_item, separator) {
            let above = outermost_item(outline, above);
            let are_numbered = [above, piece].iter().all(|it| outline.numbering(*it).is_some());
            let lead_in =
                outline.pieces[above].frame.filter(|it| outline.forms[*it] != Form::Heading);
            let is_under_another = lead_in.is_some() && lead_in != outline.pieces[piece].frame;
            if are_numbered && starts_a_count || is_under_another {
                needed.push(separator);
            }
        }
        last_item = (*form == Form::Item).then_some(piece);
        separator = None;
        starts_a_count = false;
    }
    needed
}

fn outermost_item(outline: &Outline, mut item: usize) -> usize {
    while let Some(outer) = outline.pieces[item].frame.filter(|it| outline.forms[*it] == Form::Item)
    {
        item = outer;
    }
    item
}
