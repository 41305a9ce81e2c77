//! `import`, in words.

use super::{Document, Report, Table, Tone, cell};
use crate::commands::import::{Imported, Skipped};
use crate::support::text::{self, count, quote};
use indexmap::IndexMap;

/// One line for each reason in each file.
fn grouped<'a>(skipped: impl Iterator<Item = &'a Skipped>) -> Vec<String> {
    let mut groups = IndexMap::<(&str, &str), Vec<String>>::new();
    for it in skipped {
        let names =
            it.case.iter().chain(&it.part).map(String::as_str).collect::<Vec<_>>().join(": ");
        groups.entry((&it.file, &it.why)).or_default().extend((!names.is_empty()).then_some(names));
    }
    let line = |((file, why), names): ((&str, &str), Vec<String>)| match names.is_empty() {
        true => format!("{file}: {why}."),
        false => format!("{file} ({}): {why}.", text::list(names, 4)),
    };
    groups.into_iter().map(line).collect()
}

impl Report for Imported {
    fn document(&self) -> Document {
        let mut packs = IndexMap::<&str, usize>::new();
        for task in &self.tasks {
            *packs.entry(&task.pack).or_default() += 1;
        }
        let mut document = match self.tasks.len() {
            0 => Document::headline(Tone::Unsure, "Imported nothing"),
            tasks => Document::headline(
                Tone::Good,
                format!(
                    "Imported {} in {}; nothing was spent",
                    count(tasks, "task"),
                    count(packs.len(), "pack")
                ),
            ),
        };
        if !packs.is_empty() {
            document.text(format!(
                "Packs: {}.",
                text::list(packs.iter().map(|(pack, n)| format!("{pack} ({n})")), 12)
            ));
        }
        document.bullets(
            "Left out",
            grouped(self.skipped.iter().filter(|it| it.part.is_none())),
            20,
        );
        document.bullets(
            "Parts that were not carried over",
            grouped(self.skipped.iter().filter(|it| it.part.is_some())),
            20,
        );
        if self.needs_a_judge {
            document.text(
                "Prose became `judge` checks, each of which costs a model call for each sample. Name a provider as \
                 `judge:` in prunecheck.yaml before you run them.",
            );
        }
        if let Some(pack) = packs.keys().next() {
            document.next(
                "see what one pack would cost",
                format!("prunecheck run --pack={} --dry-run", quote(pack)),
            );
        }
        document
    }

    fn rows(&self) -> Table {
        let tasks = self.tasks.iter().map(|it| {
            vec![
                it.file.clone(),
                it.case.clone(),
                format!("{}/{}", it.pack, it.id),
                String::new(),
                String::new(),
            ]
        });
        let skipped = self.skipped.iter().map(|it| {
            vec![
                it.file.clone(),
                cell(it.case.as_ref()),
                String::new(),
                cell(it.part.as_ref()),
                it.why.clone(),
            ]
        });
        Table::new(["file", "case", "task", "part", "why"], tasks.chain(skipped))
    }
}
