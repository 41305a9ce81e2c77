//! What only the HTML report of a run has room for: each task's plot and transcripts, and the diff.

use super::{Block, Document, Table, Tone, cell, word};
use crate::compare::{Comparison, Details, SampleView, Tally, TaskResult};
use crate::design::TaskVerdict;
use crate::stats::Count;
use crate::text;

/// This keeps the page quick however long a sample is.
const EVENTS_SHOWN: usize = 60;

#[derive(Debug, Clone)]
pub struct Cards {
    pub all: Vec<Card>,
    pub differing_label: &'static str,
    pub differing: usize,
    pub urgent: usize,
}

#[derive(Debug, Clone)]
pub struct Card {
    pub name: String,
    pub verdict: String,
    pub tone: Tone,
    pub differs: bool,
    pub urgent: bool,
    /// Like the bars' figures, in percent.
    pub threshold: f64,
    pub bars: Vec<Bar>,
    pub checks: Table,
    pub samples: Vec<Excerpt>,
}

#[derive(Debug, Clone)]
pub struct Bar {
    pub arm: &'static str,
    pub count: Count,
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Debug, Clone)]
pub struct Excerpt {
    pub number: usize,
    pub tone: Tone,
    pub title: String,
    pub reasons: Vec<String>,
    /// Each with its number, and the checks that it decides.
    pub events: Vec<(usize, String, String)>,
    pub left_out: usize,
}

/// The usual document, with cards in place of the table of tasks, and the diff before its end.
pub fn document(comparison: &Comparison, details: &Details) -> Document {
    let all: Vec<Card> = details.tasks.iter().map(|(task, samples)| card(task, samples)).collect();
    let cards = Cards {
        differing_label: if comparison.base.is_some() { "Arms differ" } else { "Had a failure" },
        differing: all.iter().filter(|card| card.differs).count(),
        urgent: all.iter().filter(|card| card.urgent).count(),
        all,
    };
    let mut document = comparison.document_with(Some(Block::Tasks(cards)));
    let ending = document.0.split_off(document.0.len() - 2);
    if !details.diffs.is_empty() {
        document.heading("What changed in the instructions");
        for diff in &details.diffs {
            let title =
                format!("{}: {}", diff.name, super::size_change(diff.old_bytes, diff.new_bytes));
            document.0.push(Block::Diff(title, text::clip(&diff.unified, 200_000)));
        }
        document.bullets(
            "",
            comparison.instructions.changed[details.diffs.len()..].iter().cloned(),
            50,
        );
    }
    document.0.extend(ending);
    document
}

fn card(task: &TaskResult, samples: &[SampleView]) -> Card {
    let bar = |(arm, tally): (&'static str, Option<&Tally>)| {
        let tally = tally.filter(|_| task.compared || arm == "head-only")?;
        let count = Count::new(tally.passed, tally.scored);
        let [rate, low, high] = [count.rate()?, tally.interval[0], tally.interval[1]]
            .map(|share| (share * 100.0).round());
        Some(Bar { arm, count, rate, low, high })
    };
    let tallies = [
        ("base", task.base.as_ref()),
        ("head", Some(&task.head)),
        ("none", task.none.as_ref()),
        ("head-only", task.head_only.as_ref()),
    ];
    let checks = task.checks.iter().map(|check| {
        vec![
            check.name.clone(),
            cell(check.base),
            check.head.to_string(),
            cell(check.head_only.then_some("head-only")),
        ]
    });
    let urgent = !task.verdict.passes();
    let differs = task.checks.iter().any(|check| {
        check.head.rate()
            != check.base.filter(|base| base.scored > 0).map_or(Some(1.0), Count::rate)
    });
    Card {
        name: task.name(),
        verdict: word(&task.verdict).replace('-', " "),
        tone: if task.verdict <= TaskVerdict::BelowThreshold {
            Tone::Bad
        } else if urgent {
            Tone::Unsure
        } else {
            Tone::Good
        },
        differs,
        urgent,
        threshold: (task.threshold * 100.0).round(),
        bars: tallies.into_iter().filter_map(bar).collect(),
        checks: Table::new(["check", "base", "head", ""], checks).without_empty_columns(),
        samples: samples.iter().map(excerpt).collect(),
    }
}

/// A long transcript keeps its start, its end, and every deciding event.
fn excerpt(shown: &SampleView) -> Excerpt {
    let (all, (tone, title)) = (shown.events().count(), shown.title());
    let is_kept = |at: usize, decides: &[&str]| {
        at < EVENTS_SHOWN - 10 || at + 10 >= all || !decides.is_empty()
    };
    let kept = shown.events().enumerate().filter(|(at, (_, _, decides))| is_kept(*at, decides));
    let events: Vec<_> = kept
        .map(|(_, (number, text, decides))| {
            (number, text::clip(text.trim(), 600), decides.join(", "))
        })
        .collect();
    Excerpt {
        number: shown.number,
        tone,
        title,
        reasons: shown.reasons(),
        left_out: all - events.len(),
        events,
    }
}
