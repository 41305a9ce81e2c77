//! Splits a document into the rules that a reviewer would count, and the text that frames them.
//!
//! This is the only splitter. `audit`, `compare`, `draft` and `ablate` all count its rules.

use super::form::{DEFINITION, Form, HORIZONTAL_LINE};
use super::occurrence::{Occurrence, joined, own_words};
use super::outline::split_number;
use super::piece::{Piece, PieceKind, loose_parts, tags_owed, trimmed, without_a_closing_tag};
use super::sentences::{self, Stretch};
use super::{contents, labels};
use crate::model::instructions::document::{Block, Document, Shape, split_front_matter};
use crate::support::text::static_regex;
use std::ops::Range;

impl Document {
    pub fn rules(&self) -> Vec<Occurrence<'_>> {
        Splitter::run(self).rules
    }

    /// The pieces that make up the whole text, in order. Only white space lies between them.
    pub fn pieces(&self) -> Vec<Piece> {
        Splitter::run(self).pieces
    }
}

/// The words that introduce the next list, table or paragraph, with the position of their piece.
#[derive(Clone)]
struct LeadIn {
    words: String,
    piece: usize,
}

struct Splitter<'a> {
    document: &'a Document,
    rules: Vec<Occurrence<'a>>,
    pieces: Vec<Piece>,
    /// The level and the piece of each heading that the next block lies under, innermost last.
    headings: Vec<(usize, usize)>,
    /// How much of the text the pieces cover, and the line on which that ends.
    covered: usize,
    line: usize,
}

/// A line in bold frames what follows it, as a heading below every real level would.
const LEVEL_OF_A_LABEL: usize = 7;

impl<'a> Splitter<'a> {
    fn run(document: &'a Document) -> Self {
        let mut splitter = Self {
            document,
            rules: Vec::new(),
            pieces: Vec::new(),
            headings: Vec::new(),
            covered: 0,
            line: 1,
        };
        let front_matter = trimmed(&document.text, 0..split_front_matter(&document.text).0);
        if !front_matter.is_empty() {
            splitter.push(front_matter, PieceKind::Other, None);
        }
        splitter.split(&document.blocks, None);
        splitter.cover_up_to(document.text.len());
        splitter
    }

    /// `outer` introduces all of these blocks, which then lie inside a list item.
    fn split(&mut self, mut blocks: &'a [Block], outer: Option<&LeadIn>) {
        let mut lead_in: Option<LeadIn> = None;
        let mut of_the_last_list: Option<LeadIn> = None;
        while let [block, rest @ ..] = blocks {
            let own = lead_in.take().or(outer.cloned()).or(self.forbidding_heading(block));
            let mut taken = 1;
            match block.shape {
                Shape::Heading => {
                    self.heading(block);
                    of_the_last_list = None;
                }
                Shape::Code if block.is_html => {
                    taken = blocks.iter().take_while(|line| line.is_html).count();
                    self.html(&blocks[..taken], own.as_ref());
                }
                Shape::Code => self.add_rule(self.whole(block, own.as_ref()), own.as_ref()),
                Shape::Item { .. } => {
                    if !self.goes_on_counting(block) {
                        of_the_last_list = own;
                    }
                    taken = length_of_list(blocks);
                    self.list(&blocks[..taken], of_the_last_list.as_ref());
                }
                Shape::Row { table, .. } => {
                    taken = blocks.iter().take_while(|row| is_in_table(row, table)).count();
                    self.table(&blocks[..taken], table, own.as_ref());
                }
                Shape::Paragraph if self.is_a_footnote(block) => self.footnotes(block),
                Shape::Paragraph if self.leads_to_code(block, rest) => {
                    taken = 2;
                    self.paragraph_with_code(block, &rest[0], own.as_ref());
                }
                Shape::Paragraph => lead_in = self.paragraph(block, rest.first(), own.as_ref()),
            }
            blocks = &blocks[taken..];
        }
    }

    /// Whether a paragraph introduces a block of code, with no tag between the two.
    fn leads_to_code(&self, paragraph: &Block, rest: &[Block]) -> bool {
        let Some(code) = rest.first().filter(|it| it.shape == Shape::Code && !it.is_html) else {
            return false;
        };
        let leads_on = labels::ends_in_a_colon(&paragraph.cells[0])
            || labels::is_a_label(paragraph)
            || labels::is_a_caption(paragraph);
        leads_on && trimmed(&self.document.text, paragraph.range.end..code.range.start).is_empty()
    }

    fn is_a_footnote(&self, paragraph: &Block) -> bool {
        let source = &self.document.text[paragraph.range.clone()];
        source.starts_with("[^") && DEFINITION.is_match(source)
    }

    /// The parser reads footnotes as a paragraph. Each starts a line, and none is a rule.
    fn footnotes(&mut self, paragraph: &Block) {
        static_regex!(START, r"(?m)^\[\^[^\[\]]+\]:");
        let Range { start, end } = paragraph.range;
        self.cover_up_to(start);
        let others = START.find_iter(&self.document.text[start..end]).skip(1);
        for end in others.map(|next| start + next.start()).chain([end]) {
            self.add_loose(trimmed(&self.document.text, self.covered..end));
        }
    }

    /// The heading over a list's item, if that makes a ban of it, as "Don't" does.
    fn forbidding_heading(&self, block: &Block) -> Option<LeadIn> {
        let heading = &self.document.sections[block.section].heading;
        let is_an_item = matches!(block.shape, Shape::Item { .. });
        let piece = self.last_heading()?;
        (is_an_item && labels::forbids(heading)).then(|| LeadIn { words: heading.clone(), piece })
    }

    /// Whether an item takes up a numbered list that some other block broke off.
    fn goes_on_counting(&self, item: &Block) -> bool {
        let source = self.document.text[item.range.clone()].trim_start();
        split_number(source).is_some_and(|(number, _)| number > 1)
    }

    /// Lines of raw HTML, as between `<rules>` and `</rules>`. Each is a rule, with the lines that it is
    /// wrapped onto, unless it introduces the list after it.
    fn html(&mut self, lines: &'a [Block], outer: Option<&LeadIn>) {
        static_regex!(ITEM, r"^([-*+]|\d+[.)]) ");
        let words = |line: &'a Block| line.cells[0].trim();
        let goes_on = |above: &'a Block, line: &'a Block| {
            let has_ended =
                words(above).ends_with(['.', '!', '?', '>']) || words(above).starts_with('#');
            let opens = words(line).starts_with(['<', '#']) || ITEM.is_match(words(line));
            above.range.end == line.range.start && !has_ended && !opens
        };
        let mut lead_in = outer.cloned();
        let mut start = 0;
        for end in 1..=lines.len() {
            if lines.get(end).is_some_and(|next| goes_on(&lines[end - 1], next)) {
                continue;
            }
            if is_closed_later(&lines[start], &lines[start + 1..end], &lines[end..]) {
                continue;
            }
            let (first, last) = (&lines[start], &lines[end - 1]);
            if !ITEM.is_match(words(first)) {
                lead_in = outer.cloned();
            }
            let has_a_list = lines.get(end).is_some_and(|next| ITEM.is_match(words(next)));
            if has_a_list && labels::ends_in_a_colon(words(last)) && !ITEM.is_match(words(first)) {
                let all: Vec<&str> = lines[start..end].iter().map(words).collect();
                lead_in =
                    Some(self.add_lead_in(all.join(" "), first.range.start..last.range.end, outer));
            } else {
                self.add_as_one(first, &lines[start + 1..end], lead_in.as_ref());
            }
            start = end;
        }
    }

    /// A heading inside a list starts no section, and is left to `cover_up_to`.
    fn heading(&mut self, block: &Block) {
        let section = &self.document.sections[block.section];
        if section.line == block.line {
            self.open_section(section.level, block.range.clone());
        }
    }

    fn open_section(&mut self, level: usize, range: Range<usize>) -> usize {
        self.cover_up_to(range.start);
        // A horizontal line above a heading closes the outermost section that ends there.
        if let Some((_, ended)) = self.headings.iter().find(|(outer, _)| *outer >= level)
            && let Some(last) = self.pieces.last_mut()
            && HORIZONTAL_LINE.is_match(&self.document.text[last.range.clone()])
        {
            last.frame = Some(*ended);
        }
        self.headings.retain(|(outer, _)| *outer < level);
        let piece = self.add_piece(range, PieceKind::Frame, None);
        self.headings.push((level, piece));
        piece
    }

    fn list(&mut self, list: &'a [Block], lead_in: Option<&LeadIn>) {
        let is_a_ban = lead_in.is_some_and(|it| labels::forbids(&it.words));
        if !is_a_ban && labels::lists_folders(list) {
            return self.add_as_one(&list[0], &list[1..], lead_in);
        }
        let mut blocks = list;
        while let [item, rest @ ..] = blocks {
            let (children, after) = rest.split_at(count_inside(item, rest));
            if contents::is_an_entry(self.document, item, children) {
                self.entry(item, children, lead_in.map(|it| it.piece));
            } else {
                self.item(item, children, lead_in);
            }
            blocks = after;
        }
    }

    /// An entry of a table of contents is a piece, and the frame of the entries below it.
    fn entry(&mut self, item: &Block, mut children: &[Block], frame: Option<usize>) {
        let end = children.first().map_or(item.range.end, |child| child.range.start);
        let piece = self.add_piece(item.range.start..end, PieceKind::Other, frame);
        while let [child, rest @ ..] = children {
            let (inside, after) = rest.split_at(count_inside(child, rest));
            self.entry(child, inside, Some(piece));
            children = after;
        }
    }

    /// The children of an item that only names its own list are each a rule.
    fn item(&mut self, item: &'a Block, children: &'a [Block], lead_in: Option<&LeadIn>) {
        let has_a_list = children.iter().any(|child| matches!(child.shape, Shape::Item { .. }));
        if children.is_empty() && labels::labels_its_neighbours(item) {
            self.add_piece(item.range.clone(), PieceKind::Divider, lead_in.map(|it| it.piece));
            return;
        }
        if !(has_a_list && labels::names_its_list(item)) {
            return self.add_as_one(item, children, lead_in);
        }
        let range = item.range.start..children[0].range.start;
        let inner = self.add_lead_in(own_words(item), range, lead_in);
        self.split(children, Some(&inner));
    }

    fn table(&mut self, rows: &'a [Block], table: usize, lead_in: Option<&LeadIn>) {
        let range = self.document.table_starts[table - 1]..rows[0].range.start;
        let head = self.add_piece(range, PieceKind::Frame, lead_in.map(|it| it.piece));
        self.pieces[head].starts_a_block = true;
        let mut lead_in = lead_in.map(|it| it.words.clone());
        if let Shape::Row { header, .. } = &rows[0].shape
            && header.iter().any(|cell| labels::forbids(cell))
        {
            lead_in = Some(joined(lead_in.as_deref(), &header.join(" | ")));
        }
        for row in rows {
            let rule = Occurrence { lead_in: lead_in.clone(), ..self.whole(row, None) };
            self.add_rule_in(rule, Some(head));
        }
    }

    /// Adds a paragraph's rules, and gives its last sentence if that introduces the next block.
    fn paragraph(
        &mut self,
        block: &'a Block,
        next: Option<&Block>,
        lead_in: Option<&LeadIn>,
    ) -> Option<LeadIn> {
        let cell = &block.cells[0];
        if labels::draws_a_tree(block) {
            self.add_as_one(block, &[], lead_in);
            return None;
        }
        // A label that has nothing to label may be an instruction after all.
        let is_a_label =
            labels::is_a_label(block) && next.is_some_and(|next| next.shape != Shape::Heading);
        if is_a_label && !labels::ends_in_a_colon(cell) && lead_in.is_none() {
            let piece = self.open_section(LEVEL_OF_A_LABEL, block.range.clone());
            self.pieces[piece].starts_a_block = true;
            return Some(LeadIn { words: own_words(block), piece });
        }
        let mut stretches = sentences::of_paragraph(block, &self.document.text);
        let last = stretches.pop_if(|last| is_a_label || introduces(block, last, next));
        for stretch in sentences::instructions(block, stretches) {
            self.add_rule(self.part_of(block, stretch, lead_in), lead_in);
        }
        let last = last?;
        let starts_a_block = last.words.start == 0;
        let inner = self.add_lead_in(cell[last.words].trim().into(), last.range, lead_in);
        self.pieces[inner.piece].starts_a_block = starts_a_block;
        Some(inner)
    }

    /// The last sentence of such a paragraph, as in "Run this:", is one rule with the code.
    fn paragraph_with_code(&mut self, block: &'a Block, code: &'a Block, lead_in: Option<&LeadIn>) {
        let stretches = sentences::of_paragraph(block, &self.document.text);
        let stretches = sentences::instructions(block, stretches).into_iter();
        let mut rules: Vec<_> = stretches.map(|it| self.part_of(block, it, lead_in)).collect();
        if let Some(last) = rules.last_mut() {
            last.take_in(code);
        }
        for rule in rules {
            self.add_rule(rule, lead_in);
        }
    }

    fn whole(&self, block: &'a Block, lead_in: Option<&LeadIn>) -> Occurrence<'a> {
        Occurrence {
            words: own_words(block),
            lead_in: lead_in.map(|it| it.words.clone()),
            line: block.line,
            range: block.range.clone(),
            block,
            other_blocks: Vec::new(),
            mentions: block.mentions.iter().collect(),
        }
    }

    fn part_of(&self, block: &'a Block, part: Stretch, lead_in: Option<&LeadIn>) -> Occurrence<'a> {
        // The mentions of a paragraph are in the order of their offsets.
        let first = block.mentions.partition_point(|it| it.offset < part.words.start);
        let mentions = block.mentions[first..].iter().take_while(|it| it.offset < part.words.end);
        Occurrence {
            words: block.cells[0][part.words.clone()].trim().into(),
            lead_in: lead_in.map(|it| it.words.clone()),
            line: block.line,
            range: part.range,
            block,
            other_blocks: Vec::new(),
            mentions: mentions.collect(),
        }
    }

    fn add_as_one(&mut self, first: &'a Block, others: &'a [Block], lead_in: Option<&LeadIn>) {
        let mut rule = self.whole(first, lead_in);
        for block in others {
            rule.take_in(block);
        }
        self.add_rule(rule, lead_in);
    }

    fn add_rule(&mut self, rule: Occurrence<'a>, lead_in: Option<&LeadIn>) {
        self.add_rule_in(rule, lead_in.map(|it| it.piece));
    }

    fn add_rule_in(&mut self, mut rule: Occurrence<'a>, frame: Option<usize>) {
        let kind = if rule.says_something() {
            PieceKind::Rule
        } else if self.document.text[rule.range.clone()].contains(char::is_alphabetic) {
            PieceKind::Other
        } else {
            PieceKind::Divider
        };
        let starts_a_block =
            rule.block.shape == Shape::Paragraph && rule.range.start == rule.block.range.start;
        let piece = self.add_piece(rule.range.clone(), kind, frame);
        self.pieces[piece].starts_a_block = starts_a_block;
        if kind == PieceKind::Rule {
            rule.range = self.pieces[piece].range.clone();
            rule.line = self.line - self.document.text[rule.range.clone()].matches('\n').count();
            self.rules.push(rule);
        }
    }

    /// A lead-in inside another keeps the outer one's words.
    fn add_lead_in(
        &mut self,
        words: String,
        range: Range<usize>,
        outer: Option<&LeadIn>,
    ) -> LeadIn {
        let piece = self.add_piece(range, PieceKind::Frame, outer.map(|it| it.piece));
        LeadIn { words: joined(outer.map(|it| &*it.words), &words), piece }
    }

    /// Gives the piece's position. With no frame of its own, it lies under the last heading.
    fn add_piece(&mut self, range: Range<usize>, kind: PieceKind, frame: Option<usize>) -> usize {
        let text = &self.document.text;
        let range =
            without_a_closing_tag(text, trimmed(text, range.start.max(self.covered)..range.end));
        self.cover_up_to(range.start);
        // A pair of tags may enclose several sections, so neither tag lies in one.
        let frame = match Form::of(&text[range.clone()], kind) {
            Form::ClosingTag(_) => None,
            Form::OpeningTag(_) => frame,
            _ => frame.or(self.last_heading()),
        };
        self.push(range, kind, frame);
        self.pieces.len() - 1
    }

    fn last_heading(&self) -> Option<usize> {
        self.headings.last().map(|(_, piece)| *piece)
    }

    /// Makes pieces of any text before `end` that lies in no block, such as a comment.
    fn cover_up_to(&mut self, end: usize) {
        for range in loose_parts(&self.document.text, self.covered..end.max(self.covered)) {
            self.add_loose(range);
        }
    }

    /// Text that lies in no block belongs to no section, unless it is a horizontal line or its section
    /// holds nothing but definitions.
    fn add_loose(&mut self, range: Range<usize>) {
        let source = &self.document.text[range.clone()];
        if HORIZONTAL_LINE.is_match(source) {
            return self.push(range, PieceKind::Divider, self.last_heading());
        }
        let is_in_a_section_of_definitions = DEFINITION.is_match(source)
            && self.last_heading().is_some_and(|heading| {
                let mut under_it = self.pieces[heading + 1..].iter();
                under_it.all(|piece| piece.kind == PieceKind::Other)
            });
        let frame = if is_in_a_section_of_definitions { self.last_heading() } else { None };
        self.push(range, PieceKind::Other, frame);
    }

    fn push(&mut self, range: Range<usize>, kind: PieceKind, frame: Option<usize>) {
        self.line += self.document.text[self.covered..range.end].matches('\n').count();
        self.covered = range.end;
        // Three dashes right under a line of text would make a heading of it.
        self.pieces.push(Piece { range, kind, frame, starts_a_block: kind == PieceKind::Divider });
    }
}

/// Whether a line of raw HTML opens an element in among its words, as `<p>Be kind.` does, which none of
/// the lines taken in with it closes, and one of the next lines does.
fn is_closed_later(first: &Block, taken: &[Block], rest: &[Block]) -> bool {
    const LONGEST_ELEMENT: usize = 20;
    let words = first.cells[0].trim();
    let closes = |tag: &str, lines: &[Block]| {
        lines.iter().take(LONGEST_ELEMENT).any(|line| line.cells[0].contains(tag))
    };
    !words.ends_with('>')
        && taken.len() <= LONGEST_ELEMENT
        && tags_owed(words).iter().any(|tag| !closes(tag, taken) && closes(tag, rest))
}

/// How many of the blocks after an item lie inside it.
fn count_inside(item: &Block, rest: &[Block]) -> usize {
    rest.iter().take_while(|next| next.range.start < item.range.end).count()
}

/// How many blocks belong to the list that the first one starts.
fn length_of_list(blocks: &[Block]) -> usize {
    let mut length = 0;
    while let Some(item) = blocks.get(length).filter(|it| matches!(it.shape, Shape::Item { .. })) {
        length += 1 + count_inside(item, &blocks[length + 1..]);
    }
    length
}

fn is_in_table(block: &Block, wanted: usize) -> bool {
    matches!(block.shape, Shape::Row { table, .. } if table == wanted)
}

/// Whether a paragraph's last sentence is there to introduce the next block.
fn introduces(paragraph: &Block, last: &Stretch, next: Option<&Block>) -> bool {
    let ends_in_a_colon = labels::ends_in_a_colon(&paragraph.cells[0]);
    match next.map(|next| &next.shape) {
        None | Some(Shape::Heading) => false,
        Some(Shape::Item { .. } | Shape::Row { .. }) => {
            ends_in_a_colon
                || next.is_some_and(|next| labels::heads_a_list(paragraph, next))
                || labels::is_unfinished(&paragraph.cells[0][last.words.clone()])
                || last.words.start > 0 && labels::is_a_title(paragraph, &last.words)
        }
        Some(Shape::Paragraph | Shape::Code) => ends_in_a_colon,
    }
}
