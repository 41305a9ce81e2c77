//! Lists what an ablation leaves in or out: head's rules, its sections, or the changes since base.

use crate::model::instructions::document::{Document, Style};
use crate::model::instructions::rules::{Alignment, Edit, Occurrence, key};
use crate::model::instructions::{Arm, is_prose};
use crate::model::pack::Task;
use crate::run::store::{Extent, Manifest, Part, RunKind, Split};
use crate::statistics::PerTask;
use crate::support::git::FileKind;
use crate::support::{path, text};
use indexmap::IndexMap;
use std::ops::Range;

/// The most characters of a rule that stand for it as its heading.
const LONGEST_TITLE: usize = 60;

/// The parts of a new ablation, in the order in which the agent meets them.
pub fn of(manifest: &Manifest, tasks: &PerTask<Task>) -> Vec<Part> {
    let head = manifest.head();
    let mut parts = Parts::default();
    if let Some(base) = manifest.base() {
        for name in base.own_differences(head) {
            parts.extend(changes(name, base, head), Copies::MayBeNew);
        }
        return parts.into_vec();
    }
    let by_rule = manifest.kind == RunKind::Ablate(Split::Bullet);
    let given = manifest.given_files(tasks);
    for name in &given {
        parts.extend(of_file(name, head, by_rule), Copies::MayBeNew);
    }
    // What another host loads is not tested, but a copy there goes with the rule that it mirrors.
    for name in head.always_loaded.iter().filter(|name| !given.contains(name) && is_prose(name)) {
        parts.extend(of_file(name, head, by_rule), Copies::Only);
    }
    parts.into_vec()
}

/// Parts by their words, so that copies in mirrored files make one part.
#[derive(Default)]
struct Parts(IndexMap<String, Part>);

#[derive(Clone, Copy, PartialEq)]
enum Copies {
    MayBeNew,
    /// Only copies of the parts that are already listed count.
    Only,
}

impl Parts {
    fn extend(&mut self, parts: Vec<(String, Part)>, copies: Copies) {
        for (key, part) in parts {
            match self.0.get_mut(&key) {
                Some(known) => known.extents.extend(part.extents),
                None if copies == Copies::MayBeNew => drop(self.0.insert(key, part)),
                None => {}
            }
        }
    }

    fn into_vec(self) -> Vec<Part> {
        self.0.into_values().collect()
    }
}

/// One file's rules or sections, each with its key.
fn of_file(name: &str, head: &Arm, by_rule: bool) -> Vec<(String, Part)> {
    let Some(file) = head.files.get(name) else { return Vec::new() };
    let document = Document::parse(text::lossy(&file.bytes), 0);
    let mut rules = document.rules();
    // Cutting an import would cut the imported file too, whose own rules are tested.
    rules.retain(|rule| !imports_a_loaded_file(rule, head));
    if by_rule {
        return rules.iter().map(|rule| (rule.key(), of_rule(name, &document, rule))).collect();
    }
    let sections = rules.chunk_by(|a, b| a.block.section == b.block.section);
    let parts = sections.map(|rules| of_section(name, &document, rules));
    parts.map(|part| (key(&part.text), part)).collect()
}

fn imports_a_loaded_file(rule: &Occurrence, head: &Arm) -> bool {
    let mut imports = rule.mentions.iter().filter(|mention| mention.style == Style::Import);
    imports.any(|it| head.facts.loaded.iter().any(|file| file.ends_with(path::name(&it.text))))
}

fn cutting(file: &str, rule: &Occurrence) -> Extent {
    Extent { file: file.into(), edit: Some(Edit { old: Some(rule.range.clone()), new: None }) }
}

fn of_rule(file: &str, document: &Document, rule: &Occurrence) -> Part {
    let title = text::excerpt(&rule.text(), LONGEST_TITLE);
    let headings = document.headings(rule.block.section).map(Into::into);
    // The space or line break after a rule goes with it.
    let end = document.text.ceil_char_boundary(rule.range.end + 1);
    Part {
        file: file.into(),
        line: rule.line,
        headings: [title].into_iter().chain(headings).collect(),
        text: document.text[rule.range.start..end].into(),
        extents: vec![cutting(file, rule)],
        ..Part::default()
    }
}

/// `rules` are all of one section.
fn of_section(file: &str, document: &Document, rules: &[Occurrence]) -> Part {
    let first = rules[0].block;
    let section = &document.sections[first.section];
    // Front matter stays, since it says when the file is loaded.
    let (line, start) = match section.level {
        0 => (first.line, first.range.start),
        _ => (section.line, section.range.start),
    };
    Part {
        file: file.into(),
        line,
        headings: document.headings(first.section).map(Into::into).collect(),
        text: document.text[start..section.range.end].into(),
        extents: rules.iter().map(|rule| cutting(file, rule)).collect(),
        ..Part::default()
    }
}

/// The changes to one file, each with its key. A file that is not split into rules is one change.
fn changes(name: &str, base: &Arm, head: &Arm) -> Vec<(String, Part)> {
    let [old, new] = [base, head].map(|arm| arm.bytes_of(name));
    let mut parts = Vec::new();
    if is_split_into_rules(name, base, head) {
        let alignment = Alignment::new(old, new);
        let texts = alignment.texts().map(Lines::of);
        parts.extend(alignment.edits().into_iter().map(|edit| of_edit(name, &texts, edit)));
    }
    if parts.is_empty() {
        let whole = Part {
            file: name.into(),
            line: 1,
            text: text::lossy(old),
            replacement: text::lossy(new),
            extents: vec![Extent { file: name.into(), edit: None }],
            ..Part::default()
        };
        return vec![(name.into(), whole)];
    }
    let keys = |part: &Part| [&part.text, &part.replacement].map(|it| text::fold(it)).join("\n");
    parts.into_iter().map(|part| (keys(&part), part)).collect()
}

fn is_split_into_rules(name: &str, base: &Arm, head: &Arm) -> bool {
    let Some(old) = base.files.get(name) else { return false };
    let is_still_a_file = match head.files.get(name) {
        Some(new) => new.kind == FileKind::File,
        // A skill or a scoped rule is nothing without its front matter.
        None => !text::lossy(&old.bytes).starts_with("---"),
    };
    old.kind == FileKind::File && is_still_a_file && (is_prose(name) || name.ends_with("rules"))
}

fn of_edit(file: &str, [old, new]: &[Lines; 2], edit: Edit) -> Part {
    Part {
        file: file.into(),
        line: old.line_of(&edit.old).or(new.line_of(&edit.new)).unwrap_or(1),
        text: old.text_of(&edit.old),
        replacement: new.text_of(&edit.new),
        extents: vec![Extent { file: file.into(), edit: Some(edit) }],
        ..Part::default()
    }
}

/// A text, with where each of its lines ends.
struct Lines<'a> {
    text: &'a str,
    ends: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, ends: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    fn line_of(&self, range: &Option<Range<usize>>) -> Option<usize> {
        let start = range.as_ref()?.start;
        Some(self.ends.partition_point(|end| *end < start) + 1)
    }

    fn text_of(&self, range: &Option<Range<usize>>) -> String {
        range.clone().map_or("", |range| &self.text[range]).into()
    }
}
