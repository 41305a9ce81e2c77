//! Splits the always-loaded instructions into what an ablation removes at a time, and makes the arms
//! that keep only some. With `--by bullet`, each list item or paragraph is a section.

use super::Parts;
use crate::model::instructions::document::{Block, Document, Shape, Style};
use crate::model::instructions::{Arm, File, is_prose};
use crate::model::pack::Task;
use crate::run::store::{Manifest, RunKind, Split};
use crate::statistics::search::Kept;
use crate::statistics::{PerTask, Role, Variant};
use crate::support::{path, text};
use indexmap::IndexSet;
use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Debug, Clone)]
pub struct Section {
    pub file: String,
    /// Its own heading, then those around it. For a bullet, its first words come before them.
    pub headings: Vec<String>,
    /// Counted from 0.
    pub lines: Range<usize>,
    pub text: String,
}

/// Head's sections, in the order in which they are loaded.
pub struct Sections {
    head: Arm,
    pub all: Vec<Section>,
}

impl Sections {
    pub fn of(manifest: &Manifest, tasks: &PerTask<Task>) -> Self {
        let head = manifest.head();
        let by_bullet = manifest.kind == RunKind::Ablate(Split::Bullet);
        let mut all = Vec::new();
        for name in loaded_files(head, tasks) {
            let Some(file) =
                head.files.get(name).filter(|_| is_prose(name) || name.starts_with('.'))
            else {
                continue;
            };
            let document = Document::parse(text::lossy(&file.bytes), 0);
            all.extend(Splitter::new(name, &document, head).split(by_bullet));
        }
        Self { head: head.clone(), all }
    }

    pub fn kept_by_each(&self, manifest: &Manifest) -> Vec<(Role, Kept)> {
        manifest.arms.iter().map(|(role, arm)| (*role, self.kept_by(arm))).collect()
    }

    /// The reverse of `keeping`: which sections an arm still has.
    fn kept_by(&self, arm: &Arm) -> Kept {
        let mut kept = Kept::new();
        for name in self.all.iter().map(|section| &section.file).collect::<IndexSet<_>>() {
            let whole = lines(&self.head.files[name]);
            let left = arm.files.get(name).map(lines).unwrap_or_default();
            let mut cut_so_far = 0;
            for (position, section) in
                self.all.iter().enumerate().filter(|(_, section)| section.file == *name)
            {
                let own = whole
                    .get(section.lines.start..section.lines.end.min(whole.len()))
                    .unwrap_or_default();
                if left
                    .get(section.lines.start - cut_so_far..)
                    .is_some_and(|rest| rest.starts_with(own))
                {
                    kept.insert(position);
                } else {
                    cut_so_far += own.len();
                }
            }
        }
        kept
    }
}

impl Parts for Sections {
    fn count(&self) -> usize {
        self.all.len()
    }

    fn role(&self, kept: &Kept) -> Role {
        if kept.len() == self.all.len() {
            return Role::Head;
        }
        Role::Variant(Variant::keeping(kept))
    }

    /// Head with every other section cut out. Whole lines go, so line endings stay as they are.
    fn keeping(&self, kept: &Kept) -> Arm {
        let mut arm = self.head.clone();
        for (name, file) in &mut arm.files {
            let cut =
                self.all.iter().enumerate().filter(|(position, section)| {
                    section.file == *name && !kept.contains(position)
                });
            let cut_lines: BTreeSet<usize> =
                cut.flat_map(|(_, section)| section.lines.clone()).collect();
            if !cut_lines.is_empty() {
                let left = lines(file)
                    .into_iter()
                    .enumerate()
                    .filter(|(number, _)| !cut_lines.contains(number));
                *file = File::new(
                    file.kind,
                    left.flat_map(|(_, line)| line).copied().collect::<Vec<u8>>(),
                );
            }
        }
        arm
    }
}

fn lines(file: &File) -> Vec<&[u8]> {
    file.bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

/// What some task's agent is given: the always-loaded files, or a role prompt in their place.
fn loaded_files<'a>(head: &'a Arm, tasks: &'a PerTask<Task>) -> IndexSet<&'a String> {
    let mut files = IndexSet::new();
    if tasks.values().any(|task| task.situation.system.is_none()) {
        files.extend(&head.facts.loaded);
    }
    files.extend(
        tasks.values().filter_map(|task| task.situation.system.as_ref()).collect::<BTreeSet<_>>(),
    );
    files
}

/// Splits one file.
struct Splitter<'a> {
    name: &'a str,
    document: &'a Document,
    head: &'a Arm,
    /// Where each line but the first starts.
    line_starts: Vec<usize>,
    sections: Vec<Section>,
    /// Where the last bullet ended. A bullet takes in those nested in it.
    covered: usize,
}

impl<'a> Splitter<'a> {
    fn new(name: &'a str, document: &'a Document, head: &'a Arm) -> Self {
        let line_starts = document.text.match_indices('\n').map(|(end, _)| end + 1).collect();
        Self { name, document, head, line_starts, sections: Vec::new(), covered: 0 }
    }

    fn split(mut self, by_bullet: bool) -> Vec<Section> {
        let document = self.document;
        for in_section in document.blocks.chunk_by(|a, b| a.section == b.section) {
            let blocks: Vec<&Block> =
                in_section.iter().filter(|block| block.shape != Shape::Heading).collect();
            let Some(first) = blocks.first() else { continue };
            // Cutting an import would cut the imported file too, whose own sections are tested.
            if by_bullet || blocks.iter().any(|block| self.is_import(block)) {
                blocks.iter().for_each(|block| self.add_bullet(block));
                continue;
            }
            let section = &document.sections[first.section];
            // Front matter stays, since it says when the file is loaded.
            let start = if section.level == 0 { first.range.start } else { section.range.start };
            self.add(None, first.section, start..section.range.end);
        }
        self.sections
    }

    fn is_import(&self, block: &Block) -> bool {
        let mut imports = block.mentions.iter().filter(|mention| mention.style == Style::Import);
        imports.any(|import| {
            self.head.facts.loaded.iter().any(|file| file.ends_with(path::name(&import.text)))
        })
    }

    fn add_bullet(&mut self, block: &Block) {
        if self.is_import(block) || block.range.start < self.covered {
            return;
        }
        let whole = &self.document.text;
        self.covered = block.range.start + whole[block.range.clone()].trim_end().len();
        let end = whole.ceil_char_boundary(self.covered + 1);
        self.add(Some(text::excerpt(&block.text(), 60)), block.section, block.range.start..end);
    }

    fn add(&mut self, title: Option<String>, section: usize, bytes: Range<usize>) {
        let first_line = self.line_starts.partition_point(|start| *start <= bytes.start);
        let last_line = self.line_starts.partition_point(|start| *start < bytes.end);
        self.sections.push(Section {
            file: self.name.into(),
            headings: title
                .into_iter()
                .chain(self.document.headings(section).map(Into::into))
                .collect(),
            lines: first_line..last_line + 1,
            text: self.document.text[bytes].into(),
        });
    }
}
