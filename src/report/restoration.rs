//! `ablate --base`, in words.

use super::{Document, Report, Table, Tone, cell, word};
use crate::ablate::SectionVerdict;
use crate::ablate::restoration::{ChangeKind, ChangeResult, Restoration};
use crate::design::search::Dependence;
use crate::text::{self, count};

impl Report for Restoration {
    fn document(&self) -> Document {
        let needed: Vec<&ChangeResult> =
            self.changes.iter().filter(|change| change.verdict == SectionVerdict::Needed).collect();
        let changes = count(self.changes.len(), "change");
        let (tone, title) = match (needed.len(), &self.incomplete) {
            (0, None) => (Tone::Good, format!("None of {changes} was found to break a task")),
            (0, Some(_)) => (Tone::Unsure, format!("No verdict on {changes}")),
            (some, _) => (Tone::Bad, format!("Of {changes}, {some} must be put back")),
        };
        let simulated = if self.simulated { " (simulated agent)" } else { "" };
        let mut document = Document::headline(tone, format!("{title}{simulated}"));
        if let Some(why) = &self.incomplete {
            document.text(format!("The search is incomplete: {why}."));
        }
        for change in &needed {
            let verb = if change.kind == ChangeKind::Added { "Adding" } else { "Losing" };
            let tasks = text::list(&change.tasks, 5);
            document
                .text(format!("{verb} this, at {}:{}, broke {tasks}:", change.file, change.line));
            document.0.push(super::Block::Code(change.text.clone()));
            if let Some(now) = &change.now {
                document.text("Head has in its place:");
                document.0.push(super::Block::Code(now.clone()));
            }
        }
        let lines = [
            super::ablation::tasks_with(&self.tasks, Dependence::PassesWithout, "These do as well at head as at base"),
            super::ablation::tasks_with(&self.tasks, Dependence::FailsAnyway, "These fail at base too"),
            super::ablation::tasks_with(&self.tasks, Dependence::Unresolved, "These need something more"),
            Some("The search finds large drops in these tasks. It says nothing of smaller ones, or of other tasks.".into()),
        ];
        document.bullets("What this run can show", lines.into_iter().flatten(), 9);
        document.text(format!(
            "{} from {}, between {} and {}{}; stored in {}.",
            count(self.samples_run, "sample"),
            self.provider,
            self.base,
            self.head,
            cell(self.cost.map(|cost| format!(", ${cost:.2}"))),
            self.run
        ));
        if self.resumable {
            let run = text::quote(crate::path::name(&self.run));
            document
                .next("take the rest of the samples", format!("prunecheck ablate --resume {run}"));
        }
        if let Some(command) = &self.next {
            document.next("from the repository's root, apply the patch and check it", command);
        }
        document
    }

    fn rows(&self) -> Table {
        let row = |it: &ChangeResult| {
            let about = [it.file.clone(), it.line.to_string(), word(&it.kind), it.text.clone()];
            [&about[..], &[word(&it.verdict), it.tasks.join(" "), self.simulated.to_string()]]
                .concat()
        };
        Table::new(
            ["file", "line", "kind", "text", "verdict", "tasks", "simulated"],
            self.changes.iter().map(row),
        )
    }
}
