//! Which pieces of a file come and go with which others.

use super::companions;
use super::outline::Outline;
use super::piece::PieceKind;

/// A piece is bound if nothing but other pieces decides whether it is written. That holds for a frame
/// or a companion that may go, if all that it is there for may go too.
pub struct Ties {
    is_bound: Vec<bool>,
    /// For each piece, the bound pieces that are written whenever it is.
    followers: Vec<Vec<usize>>,
    /// For each bound piece, the pieces that it follows.
    leaders: Vec<Vec<usize>>,
}

impl Ties {
    /// `may_go` is false for a piece that is written in any case.
    pub fn new(outline: &Outline, may_go: impl Fn(usize) -> bool) -> Self {
        let mut is_bound = outline.frames_only(&may_go);
        let mut leaders = vec![Vec::new(); is_bound.len()];
        for (position, owners) in companions::owners(outline).into_iter().enumerate() {
            let piece = &outline.pieces[position];
            // A frame comes before its pieces, so it is already known whether this one is bound.
            match piece.frame.filter(|frame| is_bound[*frame]) {
                Some(frame) if piece.kind == PieceKind::Divider && owners.is_empty() => {
                    is_bound[position] = true;
                    leaders[position].push(frame);
                }
                Some(frame) => leaders[frame].push(position),
                None => {}
            }
            if !owners.is_empty() {
                is_bound[position] = may_go(position) && owners.iter().all(|it| may_go(*it));
                leaders[position].extend(owners);
            }
        }
        let mut followers = vec![Vec::new(); is_bound.len()];
        for piece in (0..is_bound.len()).filter(|piece| is_bound[*piece]) {
            for leader in &leaders[piece] {
                followers[*leader].push(piece);
            }
        }
        Self { is_bound, followers, leaders }
    }

    pub fn is_bound(&self, piece: usize) -> bool {
        self.is_bound[piece]
    }

    /// The pieces of which any one brings this bound piece along.
    pub fn leaders(&self, piece: usize) -> &[usize] {
        &self.leaders[piece]
    }

    /// Marks a piece as shown, with all that it brings along. Gives those that were not shown before.
    pub fn show(&self, piece: usize, is_shown: &mut [bool]) -> Vec<usize> {
        let mut added = Vec::new();
        let mut waiting = vec![piece];
        while let Some(piece) = waiting.pop() {
            if !std::mem::replace(&mut is_shown[piece], true) {
                added.push(piece);
                waiting.extend(&self.followers[piece]);
            }
        }
        added
    }
}
