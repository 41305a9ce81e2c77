//! Finds the rules that cannot be cut, because text that stays refers to them.

use super::counts::Counts;
use super::outline::Outline;
use super::piece::PieceKind;
use super::scopes::Scopes;
use super::steps::Steps;
use super::ties::Ties;
use super::{anchors, contrasts, neighbours, rows};
use crate::support::path;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

/// The ranges of `cut` that must stay, so that no text that stays is left with a broken reference.
///
/// `files` holds every prose instruction file by its path in the repository, and `cut` holds the ranges
/// that are to go from each, as `without` takes them. These count as references:
///
/// - A link to `#anchor` or `other.md#anchor` keeps the section's rules, if its heading would go.
/// - A mention such as "step 2" keeps that item, and the items before it. A numbered heading keeps the
///   one before it, and a count such as "three layers" keeps all that it counts.
/// - Text that refers back, with a word such as "Otherwise" or "it", keeps the rule before it. A rule
///   and its exception keep each other.
/// - Text keeps the rule that announces it or sets its condition, and an announcement keeps some of
///   what it announces.
/// - A table's row keeps the label of its group, and its parents in a tree.
/// - A bad example keeps the good one beside it.
/// - A list keeps the paragraph that parts it from the lead-in or the count of the list before.
///
/// What is kept may refer further, and is followed too.
pub fn still_referred_to(
    files: &BTreeMap<&str, &[u8]>,
    cut: &BTreeMap<&str, Vec<Range<usize>>>,
) -> Vec<(String, Range<usize>)> {
    let outlines: BTreeMap<&str, Outline> =
        files.iter().map(|(name, bytes)| (*name, Outline::of(bytes))).collect();
    let mut files = BTreeMap::new();
    for (name, outline) in &outlines {
        files.insert(*name, CutFile::new(outline, cut.get(name).map_or(&[], Vec::as_slice)));
    }
    while let Some((name, file)) = files.iter_mut().find(|(_, file)| !file.unread.is_empty()) {
        let name = *name;
        for link in file.follow_references() {
            let Some(target) = file_meant(&outlines, name, &link.path) else { continue };
            files.get_mut(target).expect("every outline has a file").keep_anchor(&link.anchor);
        }
    }
    let mut kept = Vec::new();
    for (name, file) in files {
        let ranges = file.cut.iter().zip(file.is_kept).filter(|(_, is_kept)| *is_kept);
        kept.extend(ranges.map(|(range, _)| (name.to_owned(), range.clone())));
    }
    kept
}

/// The file that a path written in `from` leads to: from that file's folder, or else from the root.
fn file_meant<'a>(
    files: &BTreeMap<&'a str, Outline>,
    from: &str,
    written: &str,
) -> Option<&'a str> {
    let places = match written.strip_prefix('/') {
        Some(rooted) => vec![path::join("", rooted)],
        None if written.is_empty() => vec![from.to_owned()],
        None => vec![path::join(path::parent(from), written), path::join("", written)],
    };
    places.iter().find_map(|place| Some(*files.get_key_value(place.as_str())?.0))
}

/// A file with a cut, of which more and more is taken back.
struct CutFile<'a> {
    outline: &'a Outline,
    ties: Ties,
    steps: Steps<'a>,
    counts: Counts<'a>,
    scopes: Scopes,
    cut: &'a [Range<usize>],
    /// For each range of the cut, whether it has been taken back.
    is_kept: Vec<bool>,
    /// For each piece, the ranges that still cut it.
    cut_by: Vec<Vec<usize>>,
    is_shown: Vec<bool>,
    /// The shown pieces whose references have not been followed yet.
    unread: Vec<usize>,
}

impl<'a> CutFile<'a> {
    fn new(outline: &'a Outline, cut: &'a [Range<usize>]) -> Self {
        let count = outline.pieces.len();
        let mut file = Self {
            outline,
            ties: Ties::new(outline, |_| true),
            steps: Steps::of(outline),
            counts: Counts::of(outline),
            scopes: Scopes::of(outline),
            cut,
            is_kept: vec![false; cut.len()],
            cut_by: vec![Vec::new(); count],
            is_shown: vec![false; count],
            unread: Vec::new(),
        };
        for range in 0..cut.len() {
            for piece in file.pieces_cut_by(range) {
                file.cut_by[piece].push(range);
            }
        }
        for piece in 0..count {
            file.show_unless_cut(piece);
        }
        file
    }

    /// The pieces that a range takes out by itself, and not because they are bound to others.
    fn pieces_cut_by(&self, range: usize) -> Vec<usize> {
        let (pieces, range) = (&self.outline.pieces, &self.cut[range]);
        let first = pieces.partition_point(|piece| piece.range.end <= range.start);
        (first..pieces.len())
            .take_while(|it| !range.is_empty() && pieces[*it].range.start < range.end)
            .filter(|it| pieces[*it].kind != PieceKind::Other && !self.ties.is_bound(*it))
            .collect()
    }

    fn show_unless_cut(&mut self, piece: usize) {
        if !self.ties.is_bound(piece) && self.cut_by[piece].is_empty() {
            self.unread.extend(self.ties.show(piece, &mut self.is_shown));
        }
    }

    /// Keeps what the unread pieces need of this file, and gives their links to other files.
    fn follow_references(&mut self) -> Vec<anchors::Link> {
        let mut outward = Vec::new();
        while let Some(piece) = self.unread.pop() {
            for link in anchors::links(self.outline.source(piece)) {
                if link.path.is_empty() {
                    self.keep_anchor(&link.anchor);
                } else {
                    outward.push(link);
                }
            }
            self.keep_all(self.steps.needed_by(piece));
            self.keep_all(self.counts.needed_by(piece));
            self.keep_all(self.scopes.governor(piece));
            self.keep_all(neighbours::needed_by(self.outline, piece));
            self.keep_all(rows::needed_by(self.outline, piece));
            self.keep_all(contrasts::needed_by(self.outline, piece));
            self.keep_one_of(self.scopes.announced_by(piece));
            self.keep_one_of(rows::announced_by(self.outline, piece));
        }
        self.keep_all(neighbours::keeping_lists_apart(self.outline, &self.is_shown));
        outward
    }

    fn keep_anchor(&mut self, anchor: &str) {
        self.keep_all(self.outline.anchors.needed_for(anchor));
    }

    /// Keeps the first rule among these pieces, unless one of their rules stays anyway.
    fn keep_one_of(&mut self, pieces: Range<usize>) {
        let outline = self.outline;
        let mut rules = pieces.filter(|it| outline.is_a_rule(*it));
        if !rules.clone().any(|rule| self.is_shown[rule]) {
            self.keep_all(rules.next());
        }
    }

    fn keep_all(&mut self, pieces: impl IntoIterator<Item = usize>) {
        for piece in pieces {
            if !self.is_shown[piece] {
                self.keep(piece);
            }
        }
    }

    /// Takes back the ranges that cut a piece. For a heading, those are all that cut a rule under it.
    fn keep(&mut self, piece: usize) {
        let mut seen = HashSet::from([piece]);
        let mut waiting = vec![piece];
        while let Some(piece) = waiting.pop() {
            if self.ties.is_bound(piece) {
                waiting.extend(self.ties.leaders(piece).iter().filter(|it| seen.insert(**it)));
            }
            for range in self.cut_by[piece].clone() {
                self.take_back(range);
            }
        }
    }

    fn take_back(&mut self, range: usize) {
        self.is_kept[range] = true;
        for piece in self.pieces_cut_by(range) {
            self.cut_by[piece].retain(|other| *other != range);
            self.show_unless_cut(piece);
        }
    }
}
