//! What the reports of `ablate` and `ablate --base` share.

use super::commands::run_argument;
use super::diff::Diff;
use super::{Block, Document, Weight, cell};
use crate::commands::ablate::{Evidence, Search};
use crate::statistics::search::Dependence;
use crate::support::text::{self, count};

const MOST_NAMED: usize = 30;

impl Search {
    pub(super) fn marked_if_simulated(&self, title: &str) -> String {
        format!("{title}{}", if self.simulated { " (simulated agent)" } else { "" })
    }

    pub(super) fn add_shortfall(&self, document: &mut Document) {
        if let Some(why) = &self.incomplete {
            document.text(format!("The search is incomplete: {why}."));
        }
    }

    /// A line that lists the tasks of one kind, if there are any.
    pub(super) fn tasks_with(&self, dependence: Dependence, what: &str) -> Option<String> {
        let tasks = self.tasks.iter().filter(|it| it.dependence == dependence);
        let names = text::list(tasks.map(|it| &it.task), MOST_NAMED);
        (!names.is_empty()).then(|| format!("{what}: {names}."))
    }

    pub(super) fn add_patch(&self, document: &mut Document) {
        if let Some(file) = &self.patch {
            document
                .0
                .push(Block::Diff(Diff::of_patch(crate::support::path::name(file), &self.diff)));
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
        if let Some(command) = &self.next {
            document.next("apply the patch and check it", command);
        }
    }
}

/// "a/b passed 9/9 with it and 0/7 without".
pub(super) fn counts(evidence: &[Evidence]) -> String {
    let each = evidence.iter().map(|Evidence { task, with, without }| {
        let without = match without.scored {
            0 => "was not tried without".into(),
            _ => format!("{without} without"),
        };
        match with.scored {
            0 => format!("{task} passed {without} it"),
            _ => format!("{task} passed {with} with it and {without}"),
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
