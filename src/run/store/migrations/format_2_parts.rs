//! Works out the parts of an ablation that format 1 or 2 stored.
//!
//! Those formats knew a part only by its position in a list that they did not store. So this file
//! splits the instructions just as they did, and must never change. Nothing else uses it.

use crate::model::instructions::document::{Block, Document, Shape, Style};
use crate::model::instructions::rules::Edit;
use crate::model::instructions::{Arm, File, is_prose};
use crate::model::pack::Task;
use crate::run::store::{Extent, Manifest, Part, RunKind, Split};
use crate::statistics::search::Kept;
use crate::statistics::{PerTask, Role};
use crate::support::git::FileKind;
use crate::support::path;
use crate::support::text::{self, static_regex};
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};
use std::ops::Range;

/// Adds the parts, and says which of them each arm has. An arm whose text does not fit the number of parts
/// in its name is left out of the counts that reports show.
pub fn add(manifest: &mut Manifest, tasks: &PerTask<Task>) {
    let head = manifest.head();
    let by_bullet = manifest.kind == RunKind::Ablate(Split::Bullet);
    let parts: Vec<Part> = match manifest.base() {
        Some(base) => base.own_differences(head).flat_map(|it| changes(it, base, head)).collect(),
        None => {
            let files = manifest.given_files(tasks).into_iter();
            files.flat_map(|name| sections(name, head, by_bullet)).collect()
        }
    };
    let whole = if manifest.base().is_some() { Role::Base } else { Role::Head };
    let kept = manifest.arms.iter().filter_map(|(role, arm)| match *role {
        Role::Variant(variant) => {
            Some((*role, kept_by(arm, &parts))).filter(|(_, kept)| kept.len() == variant.kept)
        }
        role if role == whole => Some((role, (0..parts.len()).collect())),
        role => Some((role, Kept::new())),
    });
    manifest.kept = kept.collect();
    manifest.parts = parts;
}

fn text_of(arm: &Arm, file: &str) -> String {
    arm.files.get(file).map(|file| text::lossy(&file.bytes)).unwrap_or_default()
}

/// The parts whose text an arm holds.
fn kept_by(arm: &Arm, parts: &[Part]) -> Kept {
    let mut kept = Kept::new();
    let mut position = 0;
    for in_file in parts.chunk_by(|a, b| a.file == b.file) {
        let lines = text_of(arm, &in_file[0].file);
        let lines: Vec<&str> = lines.lines().map(str::trim).collect();
        for part in in_file {
            let is_added = part.text.is_empty();
            let own = if is_added { &part.replacement } else { &part.text };
            let own: Vec<&str> = own.trim().lines().map(str::trim).collect();
            if lines.windows(own.len().max(1)).any(|run| run == own) != is_added {
                kept.insert(position);
            }
            position += 1;
        }
    }
    kept
}

/// The sections of one file, or its paragraphs and outermost list items.
fn sections(name: &str, head: &Arm, by_bullet: bool) -> Vec<Part> {
    let document = Document::parse(text_of(head, name), 0);
    let is_import = |block: &Block| {
        let mut imports = block.mentions.iter().filter(|mention| mention.style == Style::Import);
        imports.any(|it| head.facts.loaded.iter().any(|file| file.ends_with(path::name(&it.text))))
    };
    let part = |title: Option<String>, section: usize, bytes: Range<usize>| Part {
        file: name.into(),
        line: document.text[..bytes.start].matches('\n').count() + 1,
        headings: title.into_iter().chain(document.headings(section).map(Into::into)).collect(),
        text: document.text[bytes.clone()].into(),
        replacement: String::new(),
        extents: vec![Extent {
            file: name.into(),
            edit: Some(Edit { old: Some(bytes), new: None }),
        }],
        ..Part::default()
    };
    let mut parts = Vec::new();
    let mut covered = 0;
    for in_section in document.blocks.chunk_by(|a, b| a.section == b.section) {
        let blocks: Vec<&Block> =
            in_section.iter().filter(|it| it.shape != Shape::Heading).collect();
        let Some(first) = blocks.first() else { continue };
        if !by_bullet && !blocks.iter().any(|block| is_import(block)) {
            let section = &document.sections[first.section];
            let start = if section.level == 0 { first.range.start } else { section.range.start };
            parts.push(part(None, first.section, start..section.range.end));
            continue;
        }
        for block in blocks {
            if !is_import(block) && block.range.start >= covered {
                covered = block.range.start + document.text[block.range.clone()].trim_end().len();
                let bytes = block.range.start..document.text.ceil_char_boundary(covered + 1);
                parts.push(part(Some(text::excerpt(&block.text(), 60)), block.section, bytes));
            }
        }
    }
    parts
}

/// The changes to one file, each a run of whole lines.
fn changes(name: &str, base: &Arm, head: &Arm) -> Vec<Part> {
    let [old, new] = [base, head].map(|arm| arm.files.get(name));
    let is_lost_with_settings = new.is_none() && old.is_some_and(|it| it.bytes.starts_with(b"---"));
    let has_lines = old.is_some()
        && !is_lost_with_settings
        && (is_prose(name) || name.ends_with("rules"))
        && [old, new].into_iter().flatten().all(|file| file.kind == FileKind::File);
    let part = |line: usize, [text, replacement]: [String; 2], edit: Option<Edit>| Part {
        file: name.into(),
        line,
        headings: Vec::new(),
        text,
        replacement,
        extents: vec![Extent { file: name.into(), edit }],
        ..Part::default()
    };
    let [old, new] = [old, new].map(Lines::of);
    let pairs = if has_lines { changed_lines(&old, &new) } else { Vec::new() };
    if pairs.is_empty() {
        return vec![part(1, [base, head].map(|arm| text_of(arm, name)), None)];
    }
    let parts = pairs.into_iter().map(|(was, now)| {
        let line = if was.is_empty() { now.start } else { was.start } + 1;
        let edit = Edit { old: Some(old.bytes(&was)), new: Some(new.bytes(&now)) };
        part(line, [old.text(&was), new.text(&now)], Some(edit))
    });
    parts.collect()
}

/// Each change as its lines in the old file and in the new.
fn changed_lines(old: &Lines, new: &Lines) -> Vec<(Range<usize>, Range<usize>)> {
    let mut pairs = Vec::new();
    for hunk in capture_diff_slices(Algorithm::Patience, &old.lines, &new.lines) {
        let (tag, in_base, in_head) = hunk.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let removed = old.passages(in_base);
        let mut added = new.passages(in_head);
        let is_one_for_one = removed.len() == 1 && added.len() == 1;
        let may_pair = removed.len().max(added.len()) <= 200;
        for lines in removed {
            let heir = added.iter().position(|heir| {
                may_pair && (is_one_for_one || are_alike(&old.text(&lines), &new.text(heir)))
            });
            pairs.push((lines, heir.map_or(0..0, |heir| added.remove(heir))));
        }
        pairs.extend(added.into_iter().map(|lines| (0..0, lines)));
    }
    pairs
}

fn are_alike(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| text.split_whitespace().take(200).collect::<Vec<_>>());
    TextDiff::from_slices(&old, &new).ratio() >= 0.5
}

/// A file's lines, without the white space that ends them.
#[derive(Default)]
struct Lines {
    lines: Vec<String>,
    /// Where each line ends in the file's text.
    ends: Vec<usize>,
    /// Whether each line lies inside a block of code, its closing fence included.
    is_fenced: Vec<bool>,
}

impl Lines {
    fn of(file: Option<&File>) -> Self {
        let mut all = Self::default();
        let mut is_open = false;
        for line in file.iter().flat_map(|file| file.bytes.split_inclusive(|byte| *byte == b'\n')) {
            let line = text::lossy(line);
            all.ends.push(all.ends.last().unwrap_or(&0) + line.len());
            all.is_fenced.push(is_open);
            is_open ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
            all.lines.push(line.trim_end().into());
        }
        all
    }

    fn text(&self, lines: &Range<usize>) -> String {
        self.lines[lines.clone()].join("\n").trim().into()
    }

    fn bytes(&self, lines: &Range<usize>) -> Range<usize> {
        let [start, end] =
            [lines.start, lines.end].map(|it| it.checked_sub(1).map_or(0, |it| self.ends[it]));
        start..end
    }

    fn is_a_frame(&self, line: usize) -> bool {
        static_regex!(FRAME, r"^(#{1,6} .*|\*\*[^*]{1,40}:?\*\*:?|\|[-:| ]+)$");
        let heads_a_table = self.lines[line].starts_with('|')
            && self
                .lines
                .get(line + 1)
                .is_some_and(|next| next.starts_with('|') && FRAME.is_match(next));
        !self.is_fenced[line] && (heads_a_table || FRAME.is_match(&self.lines[line]))
    }

    fn goes_on(&self, line: usize) -> bool {
        static_regex!(OPENS, r"^([-*+] |\d+[.)] |\||#|```|@)");
        let [before, own] = [&self.lines[line - 1], &self.lines[line]];
        let has_ended = before.is_empty() || before.ends_with(['.', '!', '?']);
        let is_wrapped = !has_ended && !OPENS.is_match(own) && before.len() >= 70;
        self.is_fenced[line] || own.is_empty() || own.starts_with([' ', '\t']) || is_wrapped
    }

    /// The runs of lines in a hunk that stand or fall together.
    fn passages(&self, hunk: Range<usize>) -> Vec<Range<usize>> {
        let mut passages: Vec<Range<usize>> = Vec::new();
        for line in hunk.clone() {
            match passages.last_mut().filter(|last| last.end == line) {
                Some(last) if self.goes_on(line) => last.end += 1,
                _ if self.is_a_frame(line) || self.lines[line].is_empty() => {}
                _ => passages.push(line..line + 1),
            }
        }
        if passages.is_empty() && !self.text(&hunk).is_empty() {
            passages.push(hunk);
        }
        passages
    }
}
