//! `ablate`, in words.

use super::{Document, Report, Table, Tone, cell, size_change, word};
use crate::ablate::{Ablation, SectionResult, SectionVerdict, TaskDependence};
use crate::compare::FROM_COUNTS;
use crate::design::Basis;
use crate::design::search::Dependence;
use crate::text::{self, count, thousands};

/// The calibration benchmark holds the search to these figures.
const MISS_RATES: &str = "\"No effect detected\" speaks only of these tasks, and of large drops. In simulation, a section \
    without which a task falls from 95% to 15% gets that label up to 3 times in 100; if it falls only to 35% or 55%, \
    up to 15 times.";

/// A line that lists the tasks of one kind, if there are any.
pub(super) fn tasks_with(
    tasks: &[TaskDependence],
    dependence: Dependence,
    what: &str,
) -> Option<String> {
    let names: Vec<&String> =
        tasks.iter().filter(|it| it.dependence == dependence).map(|it| &it.task).collect();
    (!names.is_empty()).then(|| format!("{what}: {}.", text::list(names, 6)))
}

impl Report for Ablation {
    fn document(&self) -> Document {
        let with = |verdict| self.sections.iter().filter(move |section| section.verdict == verdict);
        let [needed, quiet, untested] =
            [SectionVerdict::Needed, SectionVerdict::NoEffectDetected, SectionVerdict::Untested]
                .map(|it| with(it).count());
        let simulated = if self.simulated { " (simulated agent)" } else { "" };
        let title = format!(
            "Of {}: {needed} needed, {quiet} with no effect detected, {untested} untested{simulated}",
            count(self.sections.len(), "section")
        );
        let mut document = Document::headline(
            if self.incomplete.is_some() { Tone::Unsure } else { Tone::Good },
            title,
        );
        self.incomplete
            .iter()
            .for_each(|why| document.text(format!("The search is incomplete: {why}.")));
        let row = |it: &SectionResult| {
            let tasks = if it.tasks.is_empty() && !it.covered {
                "no task is about it".into()
            } else {
                text::list(&it.tasks, 3)
            };
            vec![
                format!("{}:{}", it.file, it.line),
                it.heading.clone(),
                thousands(it.bytes as u64),
                word(&it.verdict).replace('-', " "),
                tasks,
            ]
        };
        let mut sections: Vec<&SectionResult> = self.sections.iter().collect();
        sections.sort_by_key(|section| section.verdict != SectionVerdict::Needed);
        document.table(
            "",
            Table::new(
                ["at", "section", "bytes", "verdict", "tasks"],
                sections.into_iter().map(row),
            ),
            80,
        );

        let tasks = |dependence, what: &str| tasks_with(&self.tasks, dependence, what);
        let uncovered =
            with(SectionVerdict::NoEffectDetected).filter(|section| !section.covered).count();
        let lines = [
            tasks(Dependence::PassesWithout, "These pass without any of the sections"),
            tasks(
                Dependence::FailsAnyway,
                "These fail with all of the sections too, and so test none",
            ),
            tasks(
                Dependence::Unresolved,
                "These need something that the search could not pin down",
            ),
            self.patch.as_ref().map(|_| {
                format!(
                    "The suggested patch cuts the sections with no effect detected: {}.",
                    size_change(self.bytes, self.bytes_after_patch)
                )
            }),
            (uncovered > 0).then(|| format!("No task is about {uncovered} of those it cuts.")),
            (quiet > 0).then(|| MISS_RATES.into()),
            self.patch.as_ref().map(|_| {
                "Sections can cover for each other, so check the patch as a whole.".into()
            }),
            (self.basis == Basis::Counts).then(|| FROM_COUNTS.into()),
        ];
        document.bullets("What this run can show", lines.into_iter().flatten(), 9);
        let cost = cell(self.cost.map(|cost| format!(", ${cost:.2}")));
        document.text(format!(
            "{} from {} at {}{cost}; stored in {}.",
            count(self.samples_run, "sample"),
            self.provider,
            self.label,
            self.run
        ));
        match (&self.next, self.resumable) {
            (Some(command), _) => {
                document.next("from the repository's root, apply the patch and check it", command)
            }
            (None, true) => document.next(
                "take the rest of the samples",
                format!("prunecheck ablate --resume {}", text::quote(crate::path::name(&self.run))),
            ),
            (None, false) => document.text("There is nothing to suggest cutting."),
        }
        document
    }

    fn rows(&self) -> Table {
        let row = |it: &SectionResult| {
            vec![
                it.file.clone(),
                it.line.to_string(),
                it.heading.clone(),
                it.bytes.to_string(),
                word(&it.verdict),
                it.tasks.join(" "),
                self.simulated.to_string(),
            ]
        };
        Table::new(
            ["file", "line", "heading", "bytes", "verdict", "tasks", "simulated"],
            self.sections.iter().map(row),
        )
    }
}
