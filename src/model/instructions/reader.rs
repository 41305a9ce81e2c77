//! Turns the events of a Markdown parser into a document's sections, blocks and mentions.

use super::document::{Block, Mention, Seam, Section, Shape, Style};
use super::fences;
use super::rules::FULL_WIDTH_STOPS;
use crate::support::text::static_regex;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeWithOffset};
use std::ops::Range;

pub struct Parts {
    /// Each knows only where it starts.
    pub sections: Vec<Section>,
    pub blocks: Vec<Block>,
    pub table_starts: Vec<usize>,
    /// The front matter, and each HTML comment that stands alone.
    pub notes: Vec<Range<usize>>,
}

/// `body` is where the text after the front matter starts.
pub fn read(text: &str, body: usize) -> Parts {
    let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let mut reader = Reader { text, line_starts, ..Reader::default() };
    if body > 0 {
        reader.notes.push(0..body);
    }
    reader.sections.push(Section { heading: String::new(), level: 0, line: 1, range: 0..0 });
    let markdown = fences::uncovered(&text[body..]);
    let events = Parser::new_ext(&markdown, Options::ENABLE_TABLES).into_offset_iter();
    for (event, range) in TextMergeWithOffset::new(events) {
        let range = range.start + body..range.end + body;
        if event == Event::Start(Tag::HtmlBlock) {
            reader.note_comments(&text[range.clone()], range.start);
        }
        reader.event(event, range);
    }
    let Reader { sections, blocks, table_starts, notes, .. } = reader;
    Parts { sections, blocks, table_starts, notes }
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
    sections: Vec<Section>,
    blocks: Vec<Block>,
    /// The blocks that are open, innermost last.
    open: Vec<usize>,
    header: std::sync::Arc<[String]>,
    table_starts: Vec<usize>,
    /// For each emphasis, link or image that is open: where it starts in its cell.
    open_spans: Vec<usize>,
    in_link: bool,
    notes: Vec<Range<usize>>,
}

impl Reader<'_> {
    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) + 1
    }

    fn note_comments(&mut self, html: &str, offset: usize) {
        static_regex!(COMMENT, r"(?s)<!--.*?-->\n?");
        if self.open.is_empty() && html.trim_start().starts_with("<!--") {
            let comments = COMMENT.find_iter(html);
            self.notes.extend(comments.map(|it| offset + it.start()..offset + it.end()));
        }
    }

    fn is_in_a_note(&self, offset: usize) -> bool {
        self.notes.last().is_some_and(|note| offset < note.end)
    }

    fn start(&mut self, shape: Shape, range: Range<usize>) {
        let cells = if matches!(shape, Shape::Row { .. }) { vec![] } else { vec![String::new()] };
        let line = self.line(range.start);
        let section = self.sections.len() - 1;
        self.open.push(self.blocks.len());
        self.blocks.push(Block {
            shape,
            line,
            range,
            section,
            cells,
            mentions: Vec::new(),
            is_html: false,
            bold: Vec::new(),
            seams: Vec::new(),
        });
    }

    fn block(&mut self) -> Option<&mut Block> {
        self.open.last().map(|&at| &mut self.blocks[at])
    }

    /// One that lies in a list starts no section.
    fn start_heading(&mut self, level: usize, range: Range<usize>) {
        if self.open.is_empty() {
            let line = self.line(range.start);
            let start = line.checked_sub(2).map_or(0, |above| self.line_starts[above]);
            self.sections.push(Section {
                heading: String::new(),
                level,
                line,
                range: start..start,
            });
        }
        self.start(Shape::Heading, range);
    }

    fn end_heading(&mut self) {
        let heading = self.open.pop().map(|at| self.blocks[at].text()).unwrap_or_default();
        if let Some(section) = self.sections.last_mut().filter(|_| self.open.is_empty()) {
            section.heading = heading;
        }
    }

    fn event(&mut self, event: Event, range: Range<usize>) {
        let line = self.line(range.start);
        self.note_markup(&event, &range);
        match event {
            Event::Start(Tag::Heading { level, .. }) => self.start_heading(level as usize, range),
            Event::End(TagEnd::Heading(_)) => self.end_heading(),
            Event::Start(Tag::Paragraph) => match self.open.last().copied() {
                Some(item) => {
                    self.open.push(item);
                    self.write(" ");
                }
                None => self.start(Shape::Paragraph, range),
            },
            Event::Start(Tag::Item) => self.start(Shape::Item { depth: self.open.len() }, range),
            Event::Start(Tag::CodeBlock(_)) => self.start(Shape::Code, range),
            Event::Start(Tag::Table(_)) => self.table_starts.push(range.start),
            Event::Start(Tag::TableHead | Tag::TableRow) => {
                let table = self.table_starts.len();
                self.start(Shape::Row { header: self.header.clone(), table }, range);
            }
            Event::Start(Tag::TableCell) => {
                if let Some(row) = self.block() {
                    row.cells.push(String::new());
                }
            }
            Event::End(TagEnd::TableHead) => {
                self.open.pop();
                self.header = self.blocks.pop().map(|row| row.cells.into()).unwrap_or_default();
            }
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::CodeBlock | TagEnd::TableRow) => {
                self.open.pop();
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                self.mention(&dest_url, Style::Link, line, 0);
                self.in_link = true;
            }
            Event::End(TagEnd::Link) => self.in_link = false,
            Event::Code(code) => {
                if !self.in_link {
                    self.mention(code.trim(), Style::Code, line, 0);
                }
                self.write(&format!("`{code}`"));
            }
            Event::Text(text) => self.words(&text, line),
            // `skills/<name>/SKILL.md` parses as a tag between two texts.
            Event::InlineHtml(tag) if !tag.starts_with("<!--") => self.write(&tag),
            Event::Html(html) if !self.is_in_a_note(range.start) && self.open.is_empty() => {
                self.start(Shape::Code, range);
                if let Some(block) = self.block() {
                    block.is_html = true;
                }
                self.words(&html, line);
                self.open.pop();
            }
            Event::SoftBreak | Event::HardBreak => self.write(" "),
            _ => {}
        }
    }

    /// Records what is bold, and where the seams are. This comes before the event's own text is written.
    fn note_markup(&mut self, event: &Event, range: &Range<usize>) {
        let Some(&position) = self.open.last() else { return };
        let block = &mut self.blocks[position];
        let offset = block.cells.last().map_or(0, String::len);
        let may_have_a_seam = block.shape == Shape::Paragraph && self.open_spans.is_empty();
        match event {
            Event::Start(Tag::Strong | Tag::Emphasis | Tag::Link { .. } | Tag::Image { .. }) => {
                self.open_spans.push(offset);
            }
            Event::End(TagEnd::Emphasis | TagEnd::Link | TagEnd::Image) => {
                self.open_spans.pop();
            }
            Event::End(TagEnd::Strong) => {
                block.bold.extend(self.open_spans.pop().map(|start| start..offset));
            }
            Event::SoftBreak | Event::HardBreak if may_have_a_seam => {
                block.seams.push(Seam { offset, range: range.clone() });
            }
            Event::Text(words) if may_have_a_seam => {
                block.seams.extend(seams(words, offset, &self.text[range.clone()], range.start));
            }
            _ => {}
        }
    }

    fn words(&mut self, text: &str, first_line: usize) {
        let fenced = self.block().is_some_and(|block| block.shape == Shape::Code);
        let mut line = first_line;
        let mut offset = 0;
        // In an import, a backslash keeps a space from ending the path.
        let mut is_escaped = false;
        let ends_a_word = |c: char| {
            let was_escaped = std::mem::replace(&mut is_escaped, c == '\\');
            c.is_whitespace() && !(was_escaped && c == ' ')
        };
        for piece in text.split_inclusive(ends_a_word) {
            let word = piece.trim().trim_start_matches(['(', '"', '\'', '“', '[']);
            let word =
                word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '"', '\'', '”', ']']);
            match word.strip_prefix('@') {
                _ if self.in_link => {}
                Some(file) if !fenced && !file.is_empty() && piece.starts_with('@') => {
                    self.mention(&file.replace("\\ ", " "), Style::Import, line, offset);
                }
                _ if word.contains(['/', '.']) || word.starts_with('$') => {
                    self.mention(
                        word,
                        if fenced { Style::Fenced } else { Style::Plain },
                        line,
                        offset,
                    );
                }
                _ => {}
            }
            line += usize::from(piece.ends_with('\n'));
            offset += piece.len();
        }
        self.write(text);
    }

    fn write(&mut self, text: &str) {
        if let Some(cell) = self.block().and_then(|block| block.cells.last_mut()) {
            cell.push_str(if cell.is_empty() { text.trim_start() } else { text });
        }
    }

    fn mention(&mut self, text: &str, style: Style, line: usize, ahead: usize) {
        if let Some(block) = self.block() {
            let cell = block.cells.len().saturating_sub(1);
            let offset = block.cells.last().map_or(0, String::len) + ahead;
            block.mentions.push(Mention { text: text.to_owned(), style, line, cell, offset });
        }
    }
}

/// The seams in a run of plain words at which a sentence might end. `source` is the same run as it is
/// written, with its escapes, and starts at `start` in the document.
fn seams(words: &str, offset: usize, source: &str, start: usize) -> Vec<Seam> {
    let mut seams = Vec::new();
    let written = source.match_indices(char::is_whitespace);
    for ((at, space), (written_at, written)) in
        words.match_indices(char::is_whitespace).zip(written)
    {
        if at == 0 || at + space.len() == words.len() || words[..at].ends_with(['.', '!', '?']) {
            let range = start + written_at..start + written_at + written.len();
            seams.push(Seam { offset: offset + at, range });
        }
    }
    // No space follows a full-width stop, so the seam after one is empty.
    let written = source.match_indices(FULL_WIDTH_STOPS);
    for ((at, stop), (written_at, _)) in words.match_indices(FULL_WIDTH_STOPS).zip(written) {
        let end = start + written_at + stop.len();
        seams.push(Seam { offset: offset + at + stop.len(), range: end..end });
    }
    seams.sort_by_key(|seam| seam.offset);
    seams
}
