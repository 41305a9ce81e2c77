//! Finds the good example that a bad one is shown against.

use super::form::Form;
use super::outline::Outline;
use super::piece::PieceKind;
use crate::support::text::{self, static_regex};

static_regex!(
    BAD,
    r"(?i)^[\W\d]*([❌✗✘🚫👎]|(bad|wrong|incorrect)\b|(don.t|avoid|before)\W*(:|$))"
);
static_regex!(
    GOOD,
    r"(?i)^[\W\d]*([✅✓✔👍]|(good|right|correct|better)\b|(do|prefer|preferred|after)\W*(:|$))"
);

/// The good examples next to a piece, if that is a bad example. On its own, a bad example would be
/// the only one that the agent sees.
pub fn needed_by(outline: &Outline, piece: usize) -> Vec<usize> {
    if !is_a_bad_example(outline, piece) {
        return Vec::new();
    }
    let frame = outline.pieces[piece].frame;
    let is_a_neighbour = |other: &usize| {
        let is_plain_code = outline.is_code(*other) && !GOOD.is_match(caption(outline, *other));
        outline.pieces[*other].frame == frame && !is_plain_code
    };
    let above = (0..piece).rev().find(is_a_neighbour);
    let below = (piece + 1..outline.pieces.len()).find(is_a_neighbour);
    above.into_iter().chain(below).filter(|it| GOOD.is_match(caption(outline, *it))).collect()
}

/// A plain ban, such as "❌ Do not push", is no example.
fn is_a_bad_example(outline: &Outline, piece: usize) -> bool {
    let caption = caption(outline, piece);
    let shows_something =
        outline.holds_code(piece) || outline.pieces[piece].kind == PieceKind::Frame;
    BAD.is_match(caption) && (shows_something || !text::is_prohibition(caption))
}

/// A piece's first line. For a block of code, that is the first line inside the fence.
fn caption(outline: &Outline, piece: usize) -> &str {
    let fence = usize::from(outline.forms[piece] == Form::Fence);
    outline.source(piece).lines().nth(fence).unwrap_or_default()
}
