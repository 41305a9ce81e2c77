//! Splits the always-loaded instructions into units, and makes arms that keep only some.

use super::search::Kept;
use crate::instructions::document::{Document, Shape};
use crate::instructions::{Arm, File};
use crate::pack::Task;
use crate::text;
use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Debug, Clone)]
pub struct Unit {
    pub file: String,
    /// Its own heading, then those around it. For a bullet, its first words come before them.
    pub headings: Vec<String>,
    /// Counted from 0.
    pub lines: Range<usize>,
    pub text: String,
}

pub fn split(head: &Arm, tasks: &[Task], bullets: bool) -> Vec<Unit> {
    let roles: BTreeSet<&String> =
        tasks.iter().filter_map(|task| task.situation.system.as_ref()).collect();
    let loaded = head
        .facts
        .loaded
        .iter()
        .filter(|_| tasks.iter().any(|task| task.situation.system.is_none()));
    let names: indexmap::IndexSet<&String> = loaded.chain(roles).collect();
    let files = names
        .into_iter()
        .filter_map(|name| Some((name, head.files.get(name)?)))
        .filter(|(name, _)| crate::instructions::is_prose(name) || name.starts_with('.'));
    files
        .flat_map(|(name, file)| {
            of_file(name, &Document::parse(text::lossy(&file.bytes), 0), head, bullets)
        })
        .collect()
}

fn of_file(name: &str, document: &Document, head: &Arm, bullets: bool) -> Vec<Unit> {
    let starts: Vec<usize> = document.text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let lines = |range: &Range<usize>| {
        starts.partition_point(|start| *start <= range.start)
            ..starts.partition_point(|start| *start < range.end) + 1
    };
    let unit = |title: Option<String>, section: usize, range: Range<usize>| Unit {
        file: name.into(),
        headings: title.into_iter().chain(document.headings(section).map(Into::into)).collect(),
        lines: lines(&range),
        text: document.text[range].into(),
    };
    // Cutting an import would cut the imported file too, whose own units are tested.
    let imports = |block: &crate::instructions::document::Block| {
        let is_loaded = |written: &str| {
            head.facts.loaded.iter().any(|file| file.ends_with(crate::path::name(written)))
        };
        block.mentions.iter().any(|mention| {
            mention.style == crate::instructions::document::Style::Import
                && is_loaded(&mention.text)
        })
    };
    let mut units: Vec<Unit> = Vec::new();
    let mut covered = 0;
    for (at, section) in document.sections.iter().enumerate() {
        let start = document.blocks.partition_point(|block| block.section < at);
        let blocks: Vec<_> = document.blocks[start..]
            .iter()
            .take_while(|block| block.section == at)
            .filter(|block| block.shape != Shape::Heading)
            .collect();
        if bullets || blocks.iter().any(|block| imports(block)) {
            for block in blocks.into_iter().filter(|block| !imports(block)) {
                let end = block.range.start + document.text[block.range.clone()].trim_end().len();
                if block.range.start >= covered {
                    units.push(unit(
                        Some(text::excerpt(&block.text(), 60)),
                        at,
                        block.range.start..(end + 1).min(document.text.len()),
                    ));
                    covered = end;
                }
            }
        } else if let Some(first) = blocks.first() {
            // Front matter stays, since it says when the file is loaded.
            let start = if section.level == 0 { first.range.start } else { section.range.start };
            units.push(unit(None, at, start..section.range.end));
        }
    }
    units
}

/// Head with every other unit cut out. Whole lines go, so line endings stay as they are.
pub fn keeping(head: &Arm, units: &[Unit], kept: &Kept) -> Arm {
    let mut arm = head.clone();
    for (name, file) in &mut arm.files {
        let cut =
            units.iter().enumerate().filter(|(at, unit)| unit.file == *name && !kept.contains(at));
        let cut: BTreeSet<usize> = cut.flat_map(|(_, unit)| unit.lines.clone()).collect();
        if !cut.is_empty() {
            let lines = file
                .bytes
                .split_inclusive(|byte| *byte == b'\n')
                .enumerate()
                .filter(|(at, _)| !cut.contains(at));
            *file = File::new(
                file.kind,
                lines.flat_map(|(_, line)| line).copied().collect::<Vec<u8>>(),
            );
        }
    }
    arm
}
