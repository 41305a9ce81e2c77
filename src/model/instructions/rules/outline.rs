//! One version of a file as a row of pieces, with what is needed to write some of them out again.

use super::anchors::{self, Anchors};
use super::form::Form;
use super::piece::{Piece, PieceKind};
use crate::model::instructions::document::Document;
use crate::support::text::{self, static_regex};
use std::collections::HashMap;

pub struct Outline {
    /// The file's text, with no byte-order mark and with plain line feeds.
    pub text: String,
    pub pieces: Vec<Piece>,
    /// For each piece, what it looks like.
    pub forms: Vec<Form>,
    pub anchors: Anchors,
    /// For each piece that is an item of a numbered list, how it is numbered.
    numberings: Vec<Option<Numbering>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Numbering {
    /// The item starts a count at this number.
    Starts(u64),
    /// The item's number is one more than that of the item before it.
    Follows,
}

/// The number that a list item starts with, and the rest of the item.
pub fn split_number(item: &str) -> Option<(u64, &str)> {
    static_regex!(NUMBER, r"^(\d{1,9})[.)]\s");
    let digits = NUMBER.captures(item)?.get(1)?;
    Some((digits.as_str().parse().ok()?, &item[digits.end()..]))
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Self {
        let document = Document::parse(text::lossy(bytes), 0);
        let pieces = document.pieces();
        let anchors = Anchors::of(&document, &pieces);
        let text = document.text;
        let forms = pieces.iter().map(|it| Form::of(&text[it.range.clone()], it.kind)).collect();
        let mut outline = Self { text, pieces, forms, anchors, numberings: Vec::new() };
        outline.numberings = outline.find_numberings();
        outline
    }

    /// A piece as it is written.
    pub fn source(&self, piece: usize) -> &str {
        &self.text[self.pieces[piece].range.clone()]
    }

    /// A piece's text without what rewrapping or renumbering would change.
    pub fn essence(&self, piece: usize) -> String {
        let source = self.source(piece);
        let source = split_number(source).map_or(source, |(_, rest)| rest);
        let lines = source.lines().map(|line| line.trim_start_matches([' ', '>']));
        if source.starts_with('|') {
            // A formatter pads a table's cells and its line of dashes to the widest row.
            static_regex!(PADDING, r"[\s:-]*\|(\s|-{2,}|:-+:?|-+:)*");
            return PADDING.replace_all(&lines.collect::<String>(), "|").into_owned();
        }
        lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    /// The white space before a piece. The position after the last piece gives that at the file's end.
    pub fn gap_before(&self, piece: usize) -> &str {
        let start = piece.checked_sub(1).map_or(0, |above| self.pieces[above].range.end);
        let end = self.pieces.get(piece).map_or(self.text.len(), |it| it.range.start);
        &self.text[start..end]
    }

    /// How many line breaks keep a piece apart from what comes before it: none within a line, and two
    /// for a blank line.
    pub fn breaks_before(&self, piece: usize) -> usize {
        match self.pieces.get(piece) {
            Some(own) if piece > 0 && !own.starts_a_block => {
                self.gap_before(piece).matches('\n').count().min(2)
            }
            _ => 2,
        }
    }

    /// The indentation, or the marks of a quotation, on the line that a piece starts in.
    pub fn margin(&self, piece: usize) -> &str {
        let before = &self.text[..self.pieces[piece].range.start];
        let line = before.rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start_matches([' ', '\t', '>']).len()]
    }

    pub fn is_a_rule(&self, piece: usize) -> bool {
        self.pieces[piece].kind == PieceKind::Rule
    }

    pub fn is_a_row(&self, piece: usize) -> bool {
        self.pieces[piece].frame.is_some_and(|frame| self.forms[frame] == Form::TableHead)
    }

    /// Whether a piece is a block of code and nothing else, be it fenced or indented.
    pub fn is_code(&self, piece: usize) -> bool {
        let is_indented = self.forms[piece] == Form::Text
            && !self.pieces[piece].starts_a_block
            && self.breaks_before(piece) == 2
            && (self.margin(piece).starts_with("    ") || self.margin(piece).starts_with('\t'));
        self.forms[piece] == Form::Fence || is_indented
    }

    /// Whether a piece has a fenced block of code in it.
    pub fn holds_code(&self, piece: usize) -> bool {
        self.source(piece).contains("```") || self.source(piece).contains("~~~")
    }

    /// Whether a piece is a paragraph or some of its sentences.
    pub fn is_prose(&self, piece: usize) -> bool {
        self.forms[piece] == Form::Text
            && self.pieces[piece].kind != PieceKind::Other
            && !self.is_a_row(piece)
            && !self.is_code(piece)
    }

    pub fn continues_a_paragraph(&self, piece: usize) -> bool {
        self.breaks_before(piece) < 2 && self.is_prose(piece) && self.is_prose(piece - 1)
    }

    /// The innermost heading among the frames around a piece.
    pub fn heading_over(&self, piece: usize) -> Option<usize> {
        self.frames_around(piece).find(|frame| self.forms[*frame] == Form::Heading)
    }

    /// The frames around a piece, innermost first.
    pub fn frames_around(&self, piece: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.pieces[piece].frame, |frame| self.pieces[*frame].frame)
    }

    /// The position after the last piece of the section that a piece lies in, with its subsections.
    pub fn end_of_section(&self, piece: usize) -> usize {
        let own = self.heading_over(piece);
        let ends_it =
            |next: &usize| self.forms[*next] == Form::Heading && self.heading_over(*next) < own;
        (piece + 1..self.pieces.len()).find(ends_it).unwrap_or(self.pieces.len())
    }

    pub fn numbering(&self, piece: usize) -> Option<Numbering> {
        self.numberings[piece]
    }

    /// A list that gives every item the same number is left as it is.
    fn find_numberings(&self) -> Vec<Option<Numbering>> {
        let mut numberings = vec![None; self.pieces.len()];
        // For each depth of list: the last numbered item, and its number.
        let mut last_items: HashMap<usize, (usize, u64)> = HashMap::new();
        for piece in 0..self.pieces.len() {
            let starts_a_line = piece == 0 || self.gap_before(piece).contains('\n');
            let number = split_number(self.source(piece)).filter(|_| starts_a_line);
            let Some((number, _)) = number else { continue };
            if self.repeats_a_headings_number(piece, number) {
                continue;
            }
            numberings[piece] = match last_items.insert(self.margin(piece).len(), (piece, number)) {
                Some((_, last)) if number == last + 1 => Some(Numbering::Follows),
                Some((above, last)) if number == last && above + 1 == piece => {
                    numberings[above] = None;
                    None
                }
                _ => Some(Numbering::Starts(number)),
            };
        }
        numberings
    }

    /// Whether a piece is an entry of a table of contents such as `2. [Tests](#2-tests)`. Headings keep
    /// their numbers, and so must their entries.
    fn repeats_a_headings_number(&self, piece: usize, number: u64) -> bool {
        let start = format!("{number}-");
        self.pieces[piece].kind == PieceKind::Other
            && anchors::links(self.source(piece)).iter().any(|it| it.anchor.starts_with(&start))
    }

    /// For each piece, whether it is a frame that holds something, and only pieces of this kind.
    pub fn frames_only(&self, is_of_the_kind: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut holds_one = vec![false; self.pieces.len()];
        let mut holds_another = vec![false; self.pieces.len()];
        for (position, piece) in self.pieces.iter().enumerate().rev() {
            let Some(frame) = piece.frame.filter(|_| piece.kind != PieceKind::Divider) else {
                continue;
            };
            holds_one[frame] = true;
            holds_another[frame] |= !is_of_the_kind(position) || holds_another[position];
        }
        (0..self.pieces.len())
            .map(|piece| is_of_the_kind(piece) && holds_one[piece] && !holds_another[piece])
            .collect()
    }
}
