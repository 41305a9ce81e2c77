//! What the page of a run adds to its report: the change with its rules marked, and every sample.

use super::commands::run_argument;
use super::diff::Diff;
use super::sample::{self, Column};
use super::{Block, Document, Report, Weight};
use crate::run::results::{Comparison, Details};
use crate::statistics::Role;
use crate::support::text;
use indexmap::IndexMap;

/// Each task's samples, in a column for each version of the instructions.
struct Samples {
    by_task: IndexMap<String, Vec<Column>>,
    /// How many the page has no room for.
    left_off: usize,
    run: String,
}

impl Samples {
    fn new(details: &Details, run: &str) -> Self {
        let run = run_argument(run);
        let shown = sample::for_a_page(&details.samples, &run);
        let left_off = details.samples_in_all - shown.len();
        let mut roles: IndexMap<String, IndexMap<&str, Vec<_>>> = IndexMap::new();
        for (view, shown) in details.samples.iter().zip(shown) {
            let title = match view.sample.arm {
                Role::Base => "At base",
                Role::Head => "At head",
                Role::Control => "With no instructions",
                Role::Variant(_) => "With some of the instructions",
            };
            roles
                .entry(view.sample.task.clone())
                .or_default()
                .entry(title)
                .or_default()
                .push(shown);
        }
        let mut by_task = IndexMap::new();
        for (task, mut columns) in roles {
            columns.sort_keys();
            let columns =
                columns.into_iter().map(|(title, samples)| Column { title: title.into(), samples });
            by_task.insert(task, columns.collect());
        }
        Self { by_task, left_off, run }
    }

    fn note(&self) -> Option<Block> {
        let text = format!(
            "This page has no room for {}. `prunecheck show NUMBER {}` prints any.",
            text::count(self.left_off, "more sample"),
            self.run
        );
        (self.left_off > 0).then_some(Block::Text(text))
    }
}

pub fn comparison(comparison: &Comparison, details: &Details) -> Document {
    let mut document = comparison.opening();
    comparison.next_steps(&mut document);
    comparison.add_rules(&mut document);
    if !details.files.is_empty() {
        document.heading("The change");
    }
    for file in &details.files {
        document.0.push(Block::Diff(Diff::of_file(file, &comparison.rules)));
    }
    let title = format!("{}, not shown", text::count(details.other_files.len(), "more file"));
    document.folded(title, Weight::Optional, details.other_files.clone());

    let mut samples = Samples::new(details, &comparison.run);
    document.heading("Tasks");
    let cards = comparison.cards(|task| samples.by_task.swap_remove(task).unwrap_or_default());
    document.0.push(Block::Tasks(cards));
    document.0.extend(comparison.new_routes().map(Block::Text));
    document.0.extend(samples.note());
    comparison.add_background(&mut document);
    document
}

/// The report of a search, followed by its samples.
pub fn search(report: &impl Report, run: &str, details: &Details) -> Document {
    let mut document = report.document();
    let samples = Samples::new(details, run);
    document.heading("Samples");
    document.0.extend(samples.note());
    for (task, columns) in samples.by_task {
        document.fold(task, Weight::Optional, vec![Block::Samples(columns)]);
    }
    document
}
