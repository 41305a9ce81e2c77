//! Writes some of the pieces of two versions of a file as one file that reads as if a person had.

use super::alignment::{Both, Entry, NEW, OLD};
use super::form::Form;
use super::outline::{Numbering, Outline, split_number};
use super::sentences::FULL_WIDTH_STOPS;
use crate::support::text::{self, static_regex};
use regex::Captures;
use std::collections::HashMap;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Joins the entries that are to be shown, each of which comes with `true`.
pub fn join(outlines: &Both<Outline>, entries: impl Iterator<Item = (Entry, bool)>) -> String {
    let mut writer = Writer {
        outlines,
        text: String::new(),
        last: None,
        breaks: [0, 0],
        next_numbers: HashMap::new(),
        counted_depth: None,
        open_items: Vec::new(),
    };
    for (entry, is_shown) in entries {
        writer.note(entry);
        if is_shown {
            writer.write(entry);
        }
    }
    writer.finish()
}

struct Writer<'a> {
    outlines: &'a Both<Outline>,
    text: String,
    /// The entry that was written last.
    last: Option<Entry>,
    /// For each version, the most line breaks between any two of its pieces since one was written.
    breaks: Both<usize>,
    /// For each depth of list, the number that its next item gets.
    next_numbers: HashMap<usize, u64>,
    /// The depth of the last entry, if that was a numbered item.
    counted_depth: Option<usize>,
    /// The numbered items that the last entry lies in, outermost first.
    open_items: Vec<OpenItem>,
}

/// A numbered item whose children must line up with its text, however wide its new number is.
struct OpenItem {
    /// For each version that has the item, the width of its margin there.
    depth: Both<Option<usize>>,
    /// For each version, how many more digits the item has now than it has there.
    growth: Both<isize>,
}

/// Moves each line after the first to the right by this many columns, or to the left. A line that is
/// not indented stays where it is.
fn shifted(text: &str, columns: isize) -> String {
    static_regex!(INDENTATION, r"(\n(?:> ?)*)( +)");
    if columns == 0 {
        return text.into();
    }
    let shift = |line: &Captures| {
        format!("{}{}", &line[1], " ".repeat(line[2].len().saturating_add_signed(columns)))
    };
    INDENTATION.replace_all(text, shift).into_owned()
}

/// The versions that have an entry, each with the entry's position in it. The new one comes first.
fn sides(entry: Entry) -> impl Iterator<Item = (usize, usize)> {
    [NEW, OLD].into_iter().filter_map(move |side| Some((side, entry[side]?)))
}

/// The version from which an entry's text is taken, and its position there.
fn own_side(entry: Entry) -> (usize, usize) {
    sides(entry).next().expect("every entry is in some version")
}

impl Writer<'_> {
    /// Takes in what even an entry that is left out says of the ones after it.
    fn note(&mut self, entry: Entry) {
        for (side, piece) in sides(entry) {
            self.breaks[side] = self.breaks[side].max(self.outlines[side].breaks_before(piece));
        }
        let (side, piece) = own_side(entry);
        if let Some(Numbering::Starts(number)) = self.numbering(entry) {
            let depth = self.outlines[side].margin(piece).len();
            if self.counted_depth != Some(depth) {
                self.next_numbers.insert(depth, number);
            }
        }
    }

    /// An item follows another if it does so in either version.
    fn numbering(&self, entry: Entry) -> Option<Numbering> {
        let mut numberings = sides(entry).map(|(side, piece)| self.outlines[side].numbering(piece));
        let own = numberings.next()??;
        Some(numberings.flatten().find(|it| *it == Numbering::Follows).unwrap_or(own))
    }

    fn write(&mut self, entry: Entry) {
        let (side, piece) = own_side(entry);
        let outline = &self.outlines[side];
        let mut gap = self.gap_before(entry);
        if let Some(line_break) = gap.rfind('\n') {
            self.close_items_before(entry);
            if self.open_items.iter().any(|item| item.growth != [0, 0]) {
                let margin = shifted(&format!("\n{}", outline.margin(piece)), self.shift(side));
                gap.replace_range(line_break.., &margin);
            }
        }
        self.text += &gap;
        self.counted_depth = None;
        let mut source = outline.source(piece);
        if let Some((written, rest)) = self.numbering(entry).and(split_number(source)) {
            let number = self.count(entry, written);
            if number != written {
                self.text += &number.to_string();
                source = rest;
            }
        }
        self.text += &shifted(source, self.shift(side));
        for (side, _) in sides(entry) {
            self.breaks[side] = 0;
        }
        self.last = Some(entry);
    }

    /// Opens a numbered item, and gives its new number.
    fn count(&mut self, entry: Entry, written: u64) -> u64 {
        let (side, piece) = own_side(entry);
        let depth = self.outlines[side].margin(piece).len();
        let next = self.next_numbers.entry(depth).or_insert(written);
        let number = std::mem::replace(next, *next + 1);
        self.counted_depth = Some(depth);

        let digits = |number: u64| number.to_string().len().cast_signed();
        let mut item = OpenItem { depth: [None, None], growth: [0, 0] };
        for (side, piece) in sides(entry) {
            let outline = &self.outlines[side];
            item.depth[side] = Some(outline.margin(piece).len());
            if let Some((written, _)) = split_number(outline.source(piece)) {
                item.growth[side] = digits(number) - digits(written);
            }
        }
        self.open_items.push(item);
        number
    }

    /// An entry that starts a line lies only in the items that are indented less.
    fn close_items_before(&mut self, entry: Entry) {
        let (side, piece) = own_side(entry);
        let depth = self.outlines[side].margin(piece).len();
        self.open_items.retain(|item| item.depth[side].is_some_and(|outer| outer < depth));
    }

    /// How many columns to the right the lines from this version move, inside the open items.
    fn shift(&self, side: usize) -> isize {
        self.open_items.iter().map(|item| item.growth[side]).sum()
    }

    /// Two pieces that were neighbours keep the white space that they had between them.
    fn gap_before(&self, entry: Entry) -> String {
        let (side, piece) = own_side(entry);
        let outline = &self.outlines[side];
        let Some(last) = self.last else {
            return if piece == 0 { outline.gap_before(0) } else { outline.margin(piece) }.into();
        };
        if let Some((side, piece)) =
            sides(entry).find(|(side, piece)| last[*side].is_some_and(|it| it + 1 == *piece))
        {
            return self.outlines[side].gap_before(piece).into();
        }
        let breaks = match sides(entry).find(|(side, _)| last[*side].is_some()) {
            Some((shared, _)) => {
                self.breaks_under_a_frame(shared, last, entry).unwrap_or(self.breaks[shared])
            }
            None => {
                let (other, above) = own_side(last);
                self.breaks[side].max(self.outlines[other].breaks_before(above + 1))
            }
        };
        let margin = outline.margin(piece);
        let (other, above) = own_side(last);
        // A blank line inside a quotation is marked as its other lines are.
        let blank =
            if self.outlines[other].margin(above) == margin { margin.trim_end() } else { "" };
        match breaks {
            0 if self.text.ends_with(FULL_WIDTH_STOPS) => String::new(),
            0 => " ".into(),
            1 => format!("\n{margin}"),
            _ => format!("\n{blank}\n{margin}"),
        }
    }

    /// An item that comes to be first in its list stands as close to its frame as the first one did.
    fn breaks_under_a_frame(&self, side: usize, last: Entry, entry: Entry) -> Option<usize> {
        let outline = &self.outlines[side];
        let (frame, item) = (last[side]?, entry[side]?);
        let is_its_item =
            |it: usize| outline.forms[it] == Form::Item && outline.pieces[it].frame == Some(frame);
        (is_its_item(item) && is_its_item(frame + 1)).then(|| outline.breaks_before(frame + 1))
    }

    /// A piece that ended its file keeps the white space that it had after it.
    fn finish(self) -> String {
        let Some(last) = self.last else { return self.text };
        let ended =
            sides(last).find(|(side, piece)| piece + 1 == self.outlines[*side].pieces.len());
        self.text + ended.map_or("\n", |(side, piece)| self.outlines[side].gap_before(piece + 1))
    }
}

/// Gives a text the byte-order mark and the line endings of the files that it was made from. A line
/// that one of them has keeps its very bytes, so that a patch touches no other line.
pub fn saved_like(text: String, files: Both<&[u8]>) -> Vec<u8> {
    if files.iter().all(|bytes| text::lossy(bytes).as_bytes() == *bytes) {
        return text.into();
    }
    let model = if files[NEW].is_empty() { files[OLD] } else { files[NEW] };
    let mut saved_lines = HashMap::new();
    for bytes in files {
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            saved_lines.insert(text::lossy(line), line);
        }
    }
    let ending = if model.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    let mut saved = Vec::new();
    if model.starts_with(BYTE_ORDER_MARK) && !text.is_empty() {
        saved.extend(BYTE_ORDER_MARK);
    }
    for line in text.split_inclusive('\n') {
        match saved_lines.get(line) {
            Some(bytes) => saved.extend(*bytes),
            None => saved.extend(line.replace('\n', ending).as_bytes()),
        }
    }
    saved
}
