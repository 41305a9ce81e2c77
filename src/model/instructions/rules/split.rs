//! Splits a document into the rules that a reviewer would count, and the text that frames them.
//!
//! This is the only splitter. `audit`, `compare`, `draft` and `ablate` all count its rules.

use super::sentences::{self, Stretch};
use super::{key, labels};
use crate::model::instructions::document::{Block, Document, Mention, Shape, Style};
use crate::support::text::{self, static_regex};
use std::ops::Range;

/// A rule as it stands in one document: a list item with its children, one instruction of a
/// paragraph, a table's row, a block of code, or a tree of folders.
#[derive(Debug, Clone)]
pub struct Occurrence<'a> {
    /// The rule's own words, without emphasis or links, and with code in backticks.
    pub words: String,
    /// The words that introduce it, such as "Never do any of these:".
    pub lead_in: Option<String>,
    pub line: usize,
    /// Where it is written in the document's text.
    pub range: Range<usize>,
    /// The block that it starts in.
    pub block: &'a Block,
    pub mentions: Vec<&'a Mention>,
}

/// A stretch of a document that is cut out or put back as a whole.
#[derive(Debug, Clone)]
pub struct Piece {
    pub range: Range<usize>,
    pub kind: PieceKind,
    /// The position of the innermost frame around it.
    pub frame: Option<usize>,
    /// Whether it starts a paragraph or a table, and so must not directly follow another block's line.
    pub starts_a_block: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PieceKind {
    Rule,
    /// A heading, a lead-in or a table's head. It is there for the pieces that it frames.
    Frame,
    /// A horizontal line. It stays for as long as its section does.
    Divider,
    /// Text that instructs no one: front matter, a comment, an import or a table of contents.
    Other,
}

impl<'a> Occurrence<'a> {
    /// The rule's words, after its lead-in where it needs one.
    pub fn text(&self) -> String {
        match &self.lead_in {
            Some(lead_in) if labels::needs_its_lead_in(&self.words, lead_in) => {
                format!("{}: {}", lead_in.trim_end_matches(['.', ':']), self.words)
            }
            _ => self.words.clone(),
        }
    }

    /// What tells this rule from any other, however it is wrapped or marked up.
    pub fn key(&self) -> String {
        key(&self.text())
    }

    fn take_in(&mut self, block: &'a Block) {
        self.words += " ";
        self.words += &own_words(block);
        self.mentions.extend(&block.mentions);
        self.range.end = self.range.end.max(block.range.end);
    }

    /// An import, a link within the page or a bare HTML tag tells an agent nothing.
    fn says_something(&self) -> bool {
        static_regex!(MARKUP, r"^(</?\w[^>]*>\s*)*$|^(@\S+\s*)+$");
        let is_contents = matches!(&self.mentions[..], [link] if link.style == Style::Link
            && link.text.strip_prefix('#').is_some_and(|anchor| key(anchor) == key(&self.words)));
        self.words.contains(char::is_alphanumeric) && !MARKUP.is_match(&self.words) && !is_contents
    }
}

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
        splitter.split(&document.blocks, None);
        splitter.cover_up_to(document.text.len());
        splitter
    }

    /// `outer` introduces all of these blocks, which then lie inside a list item.
    fn split(&mut self, mut blocks: &'a [Block], outer: Option<&LeadIn>) {
        let mut lead_in: Option<LeadIn> = None;
        while let [block, rest @ ..] = blocks {
            let own = lead_in.take().or(outer.cloned());
            let mut taken = 1;
            match block.shape {
                Shape::Heading => self.heading(block),
                Shape::Code => self.add_rule(self.whole(block, own.as_ref()), own.as_ref()),
                Shape::Item { .. } => {
                    taken = length_of_list(blocks);
                    self.list(&blocks[..taken], own.as_ref());
                }
                Shape::Row { table, .. } => {
                    taken = blocks.iter().take_while(|row| is_in_table(row, table)).count();
                    self.table(&blocks[..taken], table, own.as_ref());
                }
                Shape::Paragraph if leads_to_code(block, rest) => {
                    taken = 2;
                    self.paragraph_with_code(block, &rest[0], own.as_ref());
                }
                Shape::Paragraph => lead_in = self.paragraph(block, rest.first(), own.as_ref()),
            }
            blocks = &blocks[taken..];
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
        self.headings.retain(|(outer, _)| *outer < level);
        let piece = self.add_piece(range, PieceKind::Frame, None);
        self.headings.push((level, piece));
        piece
    }

    fn list(&mut self, list: &'a [Block], lead_in: Option<&LeadIn>) {
        let is_a_ban = lead_in.is_some_and(|it| text::is_prohibition(&it.words));
        if !is_a_ban && labels::lists_folders(list) {
            return self.add_as_one(&list[0], &list[1..], lead_in);
        }
        let mut blocks = list;
        while let [item, rest @ ..] = blocks {
            let (children, after) = rest.split_at(count_inside(item, rest));
            self.item(item, children, lead_in);
            blocks = after;
        }
    }

    /// The children of an item that only names its own list are each a rule.
    fn item(&mut self, item: &'a Block, children: &'a [Block], lead_in: Option<&LeadIn>) {
        let has_a_list = children.iter().any(|child| matches!(child.shape, Shape::Item { .. }));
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
        for row in rows {
            self.add_rule_in(self.whole(row, lead_in), Some(head));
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
        let is_a_label = labels::is_a_label(block);
        if is_a_label && !cell.trim_end().ends_with(':') && lead_in.is_none() {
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
        let kind = if rule.says_something() { PieceKind::Rule } else { PieceKind::Other };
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

    /// A lead-in inside another keeps the outer one's words where it needs them.
    fn add_lead_in(
        &mut self,
        words: String,
        range: Range<usize>,
        outer: Option<&LeadIn>,
    ) -> LeadIn {
        let piece = self.add_piece(range, PieceKind::Frame, outer.map(|it| it.piece));
        match outer.filter(|outer| text::is_prohibition(&outer.words)) {
            Some(ban) => LeadIn { words: format!("{} {words}", ban.words), piece },
            None => LeadIn { words, piece },
        }
    }

    /// Gives the piece's position. With no frame of its own, it lies under the last heading.
    fn add_piece(&mut self, range: Range<usize>, kind: PieceKind, frame: Option<usize>) -> usize {
        let range = trimmed(&self.document.text, range.start.max(self.covered)..range.end);
        self.cover_up_to(range.start);
        self.push(range, kind, frame.or(self.last_heading()));
        self.pieces.len() - 1
    }

    fn last_heading(&self) -> Option<usize> {
        self.headings.last().map(|(_, piece)| *piece)
    }

    /// Makes a piece of any text before `end` that lies in no block, such as a comment.
    fn cover_up_to(&mut self, end: usize) {
        static_regex!(DIVIDER, r"^([-*_] *){3,}$");
        let range = trimmed(&self.document.text, self.covered..end);
        if DIVIDER.is_match(&self.document.text[range.clone()]) && self.last_heading().is_some() {
            self.push(range, PieceKind::Divider, self.last_heading());
        } else if !range.is_empty() {
            self.push(range, PieceKind::Other, None);
        }
    }

    fn push(&mut self, range: Range<usize>, kind: PieceKind, frame: Option<usize>) {
        self.line += self.document.text[self.covered..range.end].matches('\n').count();
        self.covered = range.end;
        // Three dashes right under a line of text would make a heading of it.
        self.pieces.push(Piece { range, kind, frame, starts_a_block: kind == PieceKind::Divider });
    }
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

fn leads_to_code(paragraph: &Block, rest: &[Block]) -> bool {
    let leads_on = paragraph.cells[0].trim_end().ends_with(':') || labels::is_a_label(paragraph);
    leads_on && rest.first().is_some_and(|next| next.shape == Shape::Code)
}

/// Whether a paragraph's last sentence is there to introduce the next block.
fn introduces(paragraph: &Block, last: &Stretch, next: Option<&Block>) -> bool {
    let ends_in_a_colon = paragraph.cells[0].trim_end().ends_with(':');
    match next.map(|next| &next.shape) {
        None | Some(Shape::Heading) => false,
        Some(Shape::Item { .. } | Shape::Row { .. }) => {
            ends_in_a_colon || last.words.start > 0 && labels::is_a_title(paragraph, &last.words)
        }
        Some(Shape::Paragraph | Shape::Code) => ends_in_a_colon,
    }
}

/// A range without the white space, and the marks of a quotation, around its words.
fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let is_margin = |c: char| c.is_ascii_whitespace() || c == '>';
    let end = range.end.max(range.start);
    let mut words = text[range.start..end].trim_start_matches(is_margin);
    let start = end - words.len();
    while let Some((above, last_line)) = words.rsplit_once('\n')
        && last_line.chars().all(is_margin)
    {
        words = above;
    }
    start..start + words.trim_ascii_end().len()
}

/// Each line of a block of code stands in backticks, as a command in a sentence would.
fn own_words(block: &Block) -> String {
    let text = block.text();
    if block.shape != Shape::Code || text.starts_with('<') {
        return text.trim().to_owned();
    }
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| format!("`{}`", line.replace('`', "'"))).collect::<Vec<_>>().join(" ")
}
