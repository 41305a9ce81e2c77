//! What the reports of `ablate` and `ablate --base` share.

use super::commands::run_argument;
use super::diff::Diff;
use super::{Block, Case, Document, Report, Status, Table, Tone, Weight, cell, prune, restoration};
use crate::commands::ablate::{Ablation, CheckCounts, Subject};
use crate::statistics::search::Dependence;
use crate::support::path;
use crate::support::text::{self, count};

const MOST_NAMED: usize = 30;

impl Report for Ablation {
    fn document(&self) -> Document {
        match &self.subject {
            Subject::Prune(prune) => prune::document(self, prune),
            Subject::Restoration(restoration) => restoration::document(self, restoration),
        }
    }

    /// Untested rules leave the page short of green, and fail no build.
    fn cases(&self) -> Vec<Case> {
        let document = self.document();
        let case = |(tone, title): (Tone, &str)| {
            let only_warns = tone == Tone::Unsure && self.incomplete.is_none();
            let status = if only_warns { Status::Warning } else { tone.into() };
            Case::new("prunecheck", "result", status, title.into())
        };
        document.title().map(case).into_iter().collect()
    }

    fn rows(&self) -> Table {
        match &self.subject {
            Subject::Prune(prune) => prune::rows(self, prune),
            Subject::Restoration(restoration) => restoration::rows(self, restoration),
        }
    }
}

impl Ablation {
    /// The headline, and what kept the search from its end.
    pub(super) fn opening(&self, tone: Tone, title: &str) -> Document {
        let mark = if self.simulated { " (simulated agent)" } else { "" };
        let mut document = Document::headline(tone, format!("{title}{mark}"));
        if let Some(why) = &self.incomplete {
            document.text(format!("The search is incomplete: {why}."));
        }
        document
    }

    /// A line that lists the tasks of one kind, if there are any.
    pub(super) fn tasks_with(&self, dependence: Dependence, what: &str) -> Option<String> {
        let tasks = self.tasks.iter().filter(|it| it.dependence == dependence);
        let names = text::list(tasks.map(|it| &it.task), MOST_NAMED);
        (!names.is_empty()).then(|| format!("{what}: {names}."))
    }

    pub(super) fn add_patch(&self, document: &mut Document) {
        if let Some(file) = &self.suggestion.patch {
            document.0.push(Block::Diff(Diff::of_patch(path::name(file), &self.suggestion.diff)));
        }
    }

    /// Where the run came from, and what to do next.
    pub(super) fn add_ending(&self, document: &mut Document, versions: &str) {
        document.text(format!(
            "{} from {} on {}, {versions}{}; stored in {}.",
            count(self.samples_run, "sample"),
            self.provider,
            self.started.strftime("%Y-%m-%d"),
            cell(self.cost.map(|cost| format!(", ${cost:.2}"))),
            self.run
        ));
        if self.resumable {
            let command =
                format!("prunecheck ablate --resume {}{}", run_argument(&self.run), self.sandbox);
            document.next("take the rest of the samples", command);
        }
        if let Some(command) = &self.suggestion.next {
            document.next("apply the patch and check it", command);
        }
    }
}

/// A task's one check as `pack/task/check`, or else the task.
pub(super) fn subject_of(counts: &CheckCounts) -> String {
    match &counts.checks[..] {
        [check] => format!("{}/{check}", counts.task),
        _ => counts.task.clone(),
    }
}

/// "a/b/c passed 9/9 with it and 0/7 without".
pub(super) fn counts(evidence: &[CheckCounts]) -> String {
    let each = evidence.iter().map(|it| {
        let (subject, with, without) = (subject_of(it), it.with, it.without);
        match (with.scored, without.scored) {
            (0, 0) => format!("{subject} gave no result"),
            (0, _) => format!("{subject} passed {without} without it"),
            (_, 0) => format!("{subject} passed {with} with it and gave no result without"),
            _ => format!("{subject} passed {with} with it and {without} without"),
        }
    });
    text::list(each, MOST_NAMED)
}

/// Texts that a terminal leaves out, each under its title.
pub(super) fn add_texts(document: &mut Document, title: &str, texts: Vec<(String, &str)>) {
    let mut blocks = Vec::new();
    for (title, text) in texts {
        blocks.extend([Block::Text(title), Block::Code(text.trim_end().into())]);
    }
    if !blocks.is_empty() {
        document.fold(title, Weight::Optional, blocks);
    }
}
