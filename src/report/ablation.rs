//! `ablate`, in words: what to keep, what to cut, and the evidence for each.

use super::document::as_code;
use super::search::{add_texts, counts};
use super::{Case, Document, Report, Status, Table, Tone, size_change, word};
use crate::commands::ablate::{Ablation, Advice, SectionResult};
use crate::run::results::FROM_COUNTS;
use crate::statistics::Basis;
use crate::statistics::search::Dependence;
use crate::support::text::{count, thousands};

/// The calibration benchmark holds the search to these figures.
const MISS_RATES: &str = "A cut speaks only of these tasks, and of large drops. In simulation, a section without which a \
    task falls from 95% to 15% is cut up to 3 times in 100; if it falls only to 35% or 55%, up to 15 times.";
const MOST_LISTED: usize = 200;

impl Report for Ablation {
    fn document(&self) -> Document {
        let search = &self.search;
        let mut document = Document::headline(self.tone(), self.title());
        search.add_shortfall(&mut document);
        self.add_list(&mut document, Advice::Keep, "Keep: a task needs these");
        self.add_list(
            &mut document,
            Advice::Cut,
            "Cut: the tasks about these do as well without them",
        );
        if search.patch.is_some() {
            document.text(format!(
                "The patch cuts them: {}. Sections can cover for each other, so check it as a whole.",
                size_change(self.bytes, self.bytes_after_patch)
            ));
            search.add_patch(&mut document);
        }
        self.add_list(&mut document, Advice::Unknown, "Untested: the run says nothing about these");
        let lines = [
            search.tasks_with(Dependence::PassesWithout, "These pass without any of the sections"),
            search.tasks_with(
                Dependence::FailsAnyway,
                "These fail with all of the sections too, and so test none",
            ),
            search.tasks_with(
                Dependence::Unresolved,
                "These need something that the search could not pin down",
            ),
            search.patch.as_ref().map(|_| MISS_RATES.into()),
            (self.basis == Basis::Counts).then(|| FROM_COUNTS.into()),
        ];
        document.bullets("What this run can show", lines.into_iter().flatten(), usize::MAX);
        search.add_ending(&mut document, &format!("at {}", self.description));
        if search.next.is_none() && !search.resumable {
            document.text("There is nothing to suggest cutting.");
        }
        document
    }

    /// Sections that no task is about leave the page short of green, and fail no build.
    fn cases(&self) -> Vec<Case> {
        let status = match self.tone() {
            _ if self.search.incomplete.is_some() => Status::NoVerdict,
            Tone::Good => Status::Passed,
            _ => Status::Warning,
        };
        vec![Case::new("prunecheck", "result", status, self.title())]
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
                self.search.simulated.to_string(),
                word(&it.advice),
                reason(it),
            ]
        };
        let header =
            ["file", "line", "heading", "bytes", "verdict", "tasks", "simulated", "advice", "why"];
        Table::new(header, self.sections.iter().map(row))
    }
}

impl Ablation {
    fn with(&self, advice: Advice) -> impl Iterator<Item = &SectionResult> {
        self.sections.iter().filter(move |section| section.advice == advice)
    }

    fn tone(&self) -> Tone {
        let is_whole = self.search.incomplete.is_none() && self.with(Advice::Unknown).count() == 0;
        if is_whole { Tone::Good } else { Tone::Unsure }
    }

    fn title(&self) -> String {
        let [keep, cut, unknown] =
            [Advice::Keep, Advice::Cut, Advice::Unknown].map(|advice| self.with(advice).count());
        let sections = count(self.sections.len(), "section");
        self.search.marked_if_simulated(&format!(
            "Of {sections}: {keep} to keep, {cut} to cut, {unknown} untested"
        ))
    }

    fn add_list(&self, document: &mut Document, advice: Advice, heading: &str) {
        let items = self.with(advice).map(|it| format!("{}: {}.", name(it), reason(it)));
        document.bullets(heading, items, MOST_LISTED);
        add_texts(
            document,
            "Their text",
            self.with(advice).map(|it| (name(it), it.text.as_str())).collect(),
        );
    }
}

fn name(section: &SectionResult) -> String {
    let heading =
        if section.heading.is_empty() { "The opening".into() } else { as_code(&section.heading) };
    format!(
        "{heading} ({}:{}, {} bytes)",
        section.file,
        section.line,
        thousands(section.bytes as u64)
    )
}

fn reason(section: &SectionResult) -> String {
    section.why_untested.clone().unwrap_or_else(|| counts(&section.evidence))
}
