//! Lines up two versions of a file piece by piece, so that any of their differences can be undone.
//!
//! This is the one way to cut a rule out of a file or to put one back. To cut, the file is lined up
//! with an empty one, and everything else is put back.

use super::outline::Outline;
use super::piece::{Piece, PieceKind};
use super::ties::Ties;
use super::{dividers, labels, writer};
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};
use std::collections::HashMap;
use std::ops::Range;

/// An old and a new piece that are this alike are one piece, reworded.
const ALIKE: f32 = 0.5;
/// With more pieces than this on a side of one difference, none are paired.
const MOST_PAIRED: usize = 200;

/// One value for the old version of a file, and one for the new.
pub type Both<T> = [T; 2];
pub const OLD: usize = 0;
pub const NEW: usize = 1;

/// One difference: a piece that was removed, added, or replaced by another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// Where the piece lies in the old text.
    pub old: Option<Range<usize>>,
    pub new: Option<Range<usize>>,
}

/// A piece's position in each version that has it.
pub type Entry = Both<Option<usize>>;

pub struct Alignment<'a> {
    bytes: Both<&'a [u8]>,
    outlines: Both<Outline>,
    /// The pieces of both versions, in an order that suits both.
    entries: Vec<Entry>,
    /// A frame or a companion that only its own version has is bound, if the same holds for the pieces
    /// that it is there for. It then comes and goes with them, and is no edit of its own.
    ties: Both<Ties>,
    /// For each old piece that was reworded, the new piece in its place.
    heirs: HashMap<usize, usize>,
}

/// A file without the rules in these ranges of its text. A heading, a lead-in or a pair of tags goes with
/// the last rule in it, as do entries of the contents and definitions that nothing uses any more.
/// Numbered lists are counted anew.
pub fn without(bytes: &[u8], cut: &[Range<usize>]) -> Vec<u8> {
    if cut.is_empty() {
        return bytes.into();
    }
    let cut = Ranges::new(cut);
    Alignment::new(bytes, b"")
        .write(|_, piece| piece.kind == PieceKind::Other || !cut.overlaps(&piece.range))
}

/// Some ranges of a text, in order.
struct Ranges(Vec<Range<usize>>);

impl Ranges {
    fn new<'a>(ranges: impl IntoIterator<Item = &'a Range<usize>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|it| !it.is_empty()).cloned().collect();
        ranges.sort_by_key(|range| range.start);
        Self(ranges)
    }

    /// Those that these edits have in each version.
    fn of_edits(edits: &[Edit]) -> Both<Self> {
        [
            Self::new(edits.iter().flat_map(|it| &it.old)),
            Self::new(edits.iter().flat_map(|it| &it.new)),
        ]
    }

    fn overlaps(&self, other: &Range<usize>) -> bool {
        let starting_before = self.0.partition_point(|range| range.start < other.end);
        starting_before > 0 && other.start < self.0[starting_before - 1].end
    }
}

impl<'a> Alignment<'a> {
    pub fn new(old: &'a [u8], new: &'a [u8]) -> Self {
        let outlines = [old, new].map(Outline::of);
        let essences = outlines.each_ref().map(|outline| {
            (0..outline.pieces.len()).map(|piece| outline.essence(piece)).collect::<Vec<_>>()
        });
        let hunks = capture_diff_slices(Algorithm::Patience, &essences[OLD], &essences[NEW]);
        let mut is_shared = essences.each_ref().map(|all| vec![false; all.len()]);
        for hunk in hunks.iter().filter(|hunk| hunk.tag() == DiffTag::Equal) {
            is_shared[OLD][hunk.old_range()].fill(true);
            is_shared[NEW][hunk.new_range()].fill(true);
        }
        let ties = [OLD, NEW].map(|side| Ties::new(&outlines[side], |it| !is_shared[side][it]));
        let mut alignment =
            Self { bytes: [old, new], outlines, entries: Vec::new(), ties, heirs: HashMap::new() };
        for hunk in hunks {
            let (tag, old, new) = hunk.as_tag_tuple();
            if tag == DiffTag::Equal {
                alignment.entries.extend(old.zip(new).map(|(old, new)| [Some(old), Some(new)]));
            } else {
                alignment.arrange(old, new);
            }
        }
        alignment
    }

    /// The text of each version, in which the ranges of an edit lie.
    pub fn texts(&self) -> Both<&str> {
        self.outlines.each_ref().map(|outline| outline.text.as_str())
    }

    /// The differences, in the order of the file.
    pub fn edits(&self) -> Vec<Edit> {
        let replaced: HashMap<usize, usize> = self.heirs.iter().map(|(a, b)| (*b, *a)).collect();
        let mut edits = Vec::new();
        for entry in &self.entries {
            match *entry {
                [Some(old), None] if self.is_an_edit(OLD, old) => {
                    let new = self.heirs.get(&old).map(|heir| self.range(NEW, *heir));
                    edits.push(Edit { old: Some(self.range(OLD, old)), new });
                }
                [None, Some(new)] if self.is_an_edit(NEW, new) && !replaced.contains_key(&new) => {
                    edits.push(Edit { old: None, new: Some(self.range(NEW, new)) });
                }
                _ => {}
            }
        }
        edits
    }

    /// The new version with every edit undone that overlaps one of these. So edits that were stored
    /// stay of use if a later version of prunecheck splits the file differently.
    pub fn undoing(&self, wanted: &[Edit]) -> Vec<u8> {
        let wanted = Ranges::of_edits(wanted);
        let mut edits = self.edits();
        edits.retain(|edit| {
            edit.old.as_ref().is_some_and(|range| wanted[OLD].overlaps(range))
                || edit.new.as_ref().is_some_and(|range| wanted[NEW].overlaps(range))
        });
        if edits.is_empty() {
            return self.bytes[NEW].into();
        }
        edits.extend(self.frames_needed_by(&edits));
        let undone = Ranges::of_edits(&edits);
        self.write(|side, piece| undone[side].overlaps(&piece.range) == (side == OLD))
    }

    /// The edits of the frames without which the pieces that these edits put back would mean something
    /// else: a frame that is gone though some of its pieces stay, or one that has turned a ban around.
    fn frames_needed_by(&self, edits: &[Edit]) -> Vec<Edit> {
        let [put_back, _] = Ranges::of_edits(edits);
        let [old, new] = &self.outlines;
        let mut is_needed: Vec<bool> =
            old.pieces.iter().map(|it| put_back.overlaps(&it.range)).collect();
        for (position, piece) in old.pieces.iter().enumerate().rev() {
            if let (true, Some(frame)) = (is_needed[position], piece.frame) {
                is_needed[frame] = true;
            }
        }
        let mut needed = Vec::new();
        for entry in &self.entries {
            let [Some(frame), None] = *entry else { continue };
            let heir = self.heirs.get(&frame);
            let forbids = labels::forbids(old.source(frame));
            let means_the_same =
                heir.is_some_and(|heir| labels::forbids(new.source(*heir)) == forbids);
            if is_needed[frame] && self.is_a_lasting_frame(OLD, frame) && !means_the_same {
                let new = heir.map(|heir| self.range(NEW, *heir));
                needed.push(Edit { old: Some(self.range(OLD, frame)), new });
            }
        }
        needed
    }

    fn range(&self, side: usize, piece: usize) -> Range<usize> {
        self.outlines[side].pieces[piece].range.clone()
    }

    fn kind(&self, side: usize, piece: usize) -> PieceKind {
        self.outlines[side].pieces[piece].kind
    }

    fn is_an_edit(&self, side: usize, piece: usize) -> bool {
        !self.ties[side].is_bound(piece)
    }

    /// Adds the entries for a run of old pieces and the run of new ones in its place. A frame that was
    /// only renamed stays in front of what it frames in either version.
    fn arrange(&mut self, mut old: Range<usize>, mut new: Range<usize>) {
        while let Some(old_frame) = old.clone().find(|piece| self.is_a_lasting_frame(OLD, *piece))
            && let Some(new_frame) = new.clone().find(|piece| self.is_a_lasting_frame(NEW, *piece))
        {
            self.interleave(old.start..old_frame, new.start..new_frame);
            self.entries.extend([[Some(old_frame), None], [None, Some(new_frame)]]);
            self.heirs.insert(old_frame, new_frame);
            old.start = old_frame + 1;
            new.start = new_frame + 1;
        }
        self.interleave(old, new);
    }

    fn is_a_lasting_frame(&self, side: usize, piece: usize) -> bool {
        self.kind(side, piece) == PieceKind::Frame && self.is_an_edit(side, piece)
    }

    /// Until either version opens a frame, an old piece stands beside its heir. After that, the old
    /// pieces stay together under their own frames, and the new ones under theirs.
    fn interleave(&mut self, old: Range<usize>, new: Range<usize>) {
        self.pair(&old, &new);
        let [old_frame, new_frame] = [(OLD, &old), (NEW, &new)].map(|(side, pieces)| {
            let frame = pieces.clone().find(|piece| self.kind(side, *piece) == PieceKind::Frame);
            frame.unwrap_or(pieces.end)
        });
        let mut next = new.start;
        for piece in old.start..old_frame {
            let heir = self.heirs.get(&piece).map_or(next, |heir| (*heir).clamp(next, new_frame));
            self.entries.extend((next..heir).map(|piece| [None, Some(piece)]));
            self.entries.push([Some(piece), None]);
            next = heir;
        }
        self.entries.extend((next..new_frame).map(|piece| [None, Some(piece)]));
        self.entries.extend((old_frame..old.end).map(|piece| [Some(piece), None]));
        self.entries.extend((new_frame..new.end).map(|piece| [None, Some(piece)]));
    }

    /// Finds the heir of each old rule among the new ones.
    fn pair(&mut self, old: &Range<usize>, new: &Range<usize>) {
        let [removed, mut added] = [(OLD, old), (NEW, new)].map(|(side, pieces)| {
            pieces.clone().filter(|it| self.is_an_edit(side, *it)).collect::<Vec<usize>>()
        });
        let is_one_for_one = removed.len() == 1 && added.len() == 1;
        if removed.len().max(added.len()) > MOST_PAIRED {
            return;
        }
        for piece in removed {
            let is_its_heir = |heir: &usize| {
                self.kind(OLD, piece) == self.kind(NEW, *heir)
                    && (is_one_for_one || self.are_alike(piece, *heir))
            };
            if let Some(position) = added.iter().position(is_its_heir) {
                self.heirs.insert(piece, added.remove(position));
            }
        }
    }

    fn are_alike(&self, old: usize, new: usize) -> bool {
        let [old, new] = [self.outlines[OLD].source(old), self.outlines[NEW].source(new)]
            .map(|source| source.split_whitespace().take(200).collect::<Vec<_>>());
        TextDiff::from_slices(&old, &new).ratio() >= ALIKE
    }

    /// Writes the shared pieces, those of the others that `is_wanted` picks, and all that they bring along.
    fn write(&self, is_wanted: impl Fn(usize, &Piece) -> bool) -> Vec<u8> {
        let shown = [OLD, NEW].map(|side| self.shown(side, &is_wanted));
        let entries = self.entries.iter().map(|entry| match *entry {
            [Some(old), None] => (*entry, shown[OLD][old]),
            [None, Some(new)] => (*entry, shown[NEW][new]),
            _ => (*entry, true),
        });
        let mut entries: Vec<_> = entries.collect();
        dividers::hide_idle(&self.outlines, &mut entries);
        writer::saved_like(writer::join(&self.outlines, entries.into_iter()), self.bytes)
    }

    /// For each piece that only this version has, whether it is written.
    fn shown(&self, side: usize, is_wanted: impl Fn(usize, &Piece) -> bool) -> Vec<bool> {
        let outline = &self.outlines[side];
        let mut shown = vec![false; outline.pieces.len()];
        for (position, piece) in outline.pieces.iter().enumerate() {
            if self.is_an_edit(side, position) && is_wanted(side, piece) {
                self.ties[side].show(position, &mut shown);
            }
        }
        shown
    }
}
