//! One Markdown file: its sections, its blocks of prose, and the paths that they mention.

use super::reader::{self, Parts};
use super::rules::sentences;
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
    /// Where each table starts. The first table, which rows know as number 1, comes first.
    pub table_starts: Vec<usize>,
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
    /// Whether it is one line of raw HTML, which has the shape of code.
    pub is_html: bool,
    /// The stretches of its first cell that are set in bold.
    pub bold: Vec<Range<usize>>,
    /// The places at which a paragraph could be cut in two without breaking its markup.
    pub seams: Vec<Seam>,
}

/// White space in a paragraph, or the point after a full-width stop, outside any emphasis, link or code.
#[derive(Debug, Clone)]
pub struct Seam {
    /// Where the white space starts in the paragraph's cell.
    pub offset: usize,
    /// Where it lies in the document's text.
    pub range: Range<usize>,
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
        let Parts { mut sections, mut blocks, table_starts, notes } = reader::read(&text, body);
        let ends: Vec<usize> =
            sections[1..].iter().map(|s| s.range.start).chain([text.len()]).collect();
        for (section, end) in sections.iter_mut().zip(ends) {
            section.range.end = end;
        }
        if sections.len() > 1 && text[sections[0].range.clone()].trim().is_empty() {
            sections.remove(0);
            sections[0].range.start = 0;
            for block in &mut blocks {
                block.section = block.section.saturating_sub(1);
            }
        }
        Self { text, bytes, front, front_fault, sections, blocks, table_starts, notes }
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
    let source = crate::support::yaml::Source { name: String::new(), text: front.to_owned() };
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
