//! One Markdown file: its sections, its blocks of prose, and the paths that they mention.

use super::rules::sentences;
use crate::text::static_regex;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeWithOffset};
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::ops::Range;

/// How far from a mention its sentence is looked for, in bytes.
const NEARBY: usize = 400;

#[derive(Debug, Default)]
pub struct Document {
    pub text: String,
    /// The file's size as saved.
    pub bytes: u64,
    pub front: Map<String, Value>,
    /// Why the front matter is not valid YAML. `front` then holds what a lenient host reads.
    pub front_fault: Option<String>,
    /// They cover the text in order. The first has no heading if text comes before any.
    pub sections: Vec<Section>,
    pub blocks: Vec<Block>,
    /// The front matter, and each HTML comment that stands alone.
    notes: Vec<Range<usize>>,
}

#[derive(Debug, Clone)]
pub struct Section {
    pub heading: String,
    pub level: usize,
    pub line: usize,
    pub range: Range<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Paragraph,
    /// A list item's own text; `range` takes in the lists nested in it.
    Item {
        depth: usize,
    },
    Row {
        header: std::sync::Arc<[String]>,
        table: usize,
    },
    Code,
    Heading,
}

#[derive(Debug, Clone)]
pub struct Block {
    pub shape: Shape,
    pub line: usize,
    pub range: Range<usize>,
    pub section: usize,
    /// Its words without emphasis or links, with code spans in backticks; one text for each cell.
    pub cells: Vec<String>,
    pub mentions: Vec<Mention>,
    /// Where each of its lines but the first starts, in its last cell.
    pub breaks: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Link,
    Code,
    Plain,
    Import,
    Fenced,
}

/// Something that may name a file or a skill.
#[derive(Debug, Clone)]
pub struct Mention {
    pub text: String,
    pub style: Style,
    pub line: usize,
    pub cell: usize,
    /// Where it starts in its cell's text.
    pub offset: usize,
}

impl Mention {
    /// These two texts as one, without the mention and without code.
    pub fn words_around(&self, before: &str, rest: &str) -> String {
        [before, rest].concat().replace(&self.text, "").split('`').step_by(2).collect()
    }
}

impl Block {
    pub fn text(&self) -> String {
        self.cells.join(" | ")
    }

    /// A mention's sentence, as the text before it and the text from it on. A very long one is cut short.
    pub fn sentence_at(&self, mention: &Mention) -> (&str, &str) {
        let cell = &self.cells[mention.cell];
        let at = cell.floor_char_boundary(mention.offset);
        let mut start = cell.floor_char_boundary(at.saturating_sub(NEARBY));
        // Sentences are told apart outside code, so the search must not start inside any.
        let ticks = cell[start..at].matches('`').count();
        if start > 0 && ticks % 2 == 1 {
            start += cell[start..at].find('`').map_or(0, |tick| tick + 1);
        }
        let near = &cell[start..cell.floor_char_boundary(at + mention.text.len() + NEARBY)];
        let at = at - start;
        let sentence = sentences(near).find(|sentence| at < sentence.end).unwrap_or(0..near.len());
        near[sentence.clone()].split_at(at - sentence.start)
    }
}

impl Document {
    pub fn parse(text: String, bytes: u64) -> Self {
        let (body, front) = split_front_matter(&text);
        let (front, front_fault) = front.map(read_front_matter).unwrap_or_default();
        let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        let mut reader = Reader { line_starts, ..Reader::default() };
        reader.notes.extend((body > 0).then_some(0..body));
        reader.sections.push(Section { heading: String::new(), level: 0, line: 1, range: 0..0 });
        let events = Parser::new_ext(&text[body..], Options::ENABLE_TABLES).into_offset_iter();
        for (event, range) in TextMergeWithOffset::new(events) {
            let range = range.start + body..range.end + body;
            if event == Event::Start(Tag::HtmlBlock) {
                reader.note_comments(&text[range.clone()], range.start);
            }
            reader.event(event, range);
        }
        let Reader { mut sections, mut blocks, notes, .. } = reader;
        let ends: Vec<usize> =
            sections[1..].iter().map(|s| s.range.start).chain([text.len()]).collect();
        sections.iter_mut().zip(ends).for_each(|(section, end)| section.range.end = end);
        if sections.len() > 1 && text[sections[0].range.clone()].trim().is_empty() {
            sections.remove(0);
            sections[0].range.start = 0;
            blocks.iter_mut().for_each(|block| block.section = block.section.saturating_sub(1));
        }
        Self { text, bytes, front, front_fault, sections, blocks, notes }
    }

    /// The text without its front matter and the HTML comments that stand alone.
    pub fn without_notes(&self) -> Cow<'_, str> {
        if self.notes.is_empty() {
            return self.text.as_str().into();
        }
        let (mut kept, mut from) = (String::new(), 0);
        for note in &self.notes {
            kept += &self.text[from..note.start];
            from = note.end;
        }
        (kept + &self.text[from..]).into()
    }

    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.blocks.iter().flat_map(|block| &block.mentions)
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.front.get(key)?.as_str()
    }

    /// A section's heading and those of the sections that it lies in.
    pub fn headings(&self, section: usize) -> impl Iterator<Item = &str> {
        let mut level = usize::MAX;
        let outer = self.sections[..=section].iter().rev().filter(move |section| {
            let is_outer = section.level < level;
            level = level.min(section.level);
            is_outer
        });
        outer.map(|section| section.heading.as_str())
    }
}

/// Where the body starts, and the front matter before it.
pub fn split_front_matter(text: &str) -> (usize, Option<&str>) {
    let mut lines = text.split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else {
        return (0, None);
    };
    let mut end = opening.len();
    for line in lines {
        if line.trim_end() == "---" {
            return (end + line.len(), Some(&text[opening.len()..end]));
        }
        end += line.len();
    }
    (0, None)
}

/// Hosts read `globs: *.ts` and descriptions with colons, which YAML does not allow.
fn read_front_matter(front: &str) -> (Map<String, Value>, Option<String>) {
    let source = crate::yaml::Source { name: String::new(), text: front.to_owned() };
    let error = match source.parse::<Option<Map<String, Value>>>() {
        Ok(settings) => return (settings.unwrap_or_default(), None),
        Err(error) => error.to_string(),
    };
    let pairs = front
        .lines()
        .filter(|line| !line.starts_with([' ', '\t']))
        .filter_map(|line| line.split_once(':'));
    let value = |text: &str| {
        text.parse().map_or_else(|_| text.trim_matches(['"', '\'']).into(), Value::Bool)
    };
    let settings = pairs.map(|(key, text)| (key.trim().to_owned(), value(text.trim()))).collect();
    (settings, error.lines().next().map(str::to_owned))
}

#[derive(Default)]
struct Reader {
    line_starts: Vec<usize>,
    sections: Vec<Section>,
    blocks: Vec<Block>,
    /// The blocks that are open, innermost last.
    open: Vec<usize>,
    header: std::sync::Arc<[String]>,
    tables: usize,
    in_link: bool,
    notes: Vec<Range<usize>>,
}

impl Reader {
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
        let (line, section) = (self.line(range.start), self.sections.len() - 1);
        self.open.push(self.blocks.len());
        self.blocks.push(Block {
            shape,
            line,
            range,
            section,
            cells,
            mentions: Vec::new(),
            breaks: Vec::new(),
        });
    }

    fn block(&mut self) -> Option<&mut Block> {
        self.open.last().map(|&at| &mut self.blocks[at])
    }

    fn event(&mut self, event: Event, range: Range<usize>) {
        let line = self.line(range.start);
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                if self.open.is_empty() {
                    let start = line.checked_sub(2).map_or(0, |above| self.line_starts[above]);
                    let (heading, level) = (String::new(), level as usize);
                    self.sections.push(Section { heading, level, line, range: start..start });
                }
                self.start(Shape::Heading, range);
            }
            Event::End(TagEnd::Heading(_)) => {
                let heading = self.open.pop().map(|at| self.blocks[at].text()).unwrap_or_default();
                if let Some(section) = self.sections.last_mut().filter(|_| self.open.is_empty()) {
                    section.heading = heading;
                }
            }
            Event::Start(Tag::Paragraph) => match self.open.last().copied() {
                Some(item) => {
                    self.open.push(item);
                    self.write(" ");
                }
                None => self.start(Shape::Paragraph, range),
            },
            Event::Start(Tag::Item) => self.start(Shape::Item { depth: self.open.len() }, range),
            Event::Start(Tag::CodeBlock(_)) => self.start(Shape::Code, range),
            Event::Start(Tag::Table(_)) => self.tables += 1,
            Event::Start(Tag::TableHead | Tag::TableRow) => {
                self.start(Shape::Row { header: self.header.clone(), table: self.tables }, range);
            }
            Event::Start(Tag::TableCell) => {
                self.block().into_iter().for_each(|row| row.cells.push(String::new()))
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
                self.words(&html, line);
                self.open.pop();
            }
            Event::SoftBreak | Event::HardBreak => {
                self.write(" ");
                if let Some(block) = self.block() {
                    block.breaks.extend(block.cells.last().map(String::len));
                }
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
