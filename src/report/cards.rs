//! What only the HTML report of a run has room for: each task's plot and transcripts, and the diff.

use super::sample::Shown;
use super::{Block, Document, Table, Tone, cell, word};
use crate::compare::trials::{BASE, HEAD};
use crate::compare::{Comparison, Ledger, Tally, TaskResult, TaskVerdict};
use crate::stats::Count;
use crate::{score, text};
use anyhow::Result;
use rayon::prelude::*;

/// These keep the page quick however large the run is.
const TASKS_WITH_TRANSCRIPTS: usize = 300;
const EVENTS_SHOWN: usize = 60;
const FILES_DIFFED: usize = 100;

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
pub fn document(comparison: &Comparison, ledger: &Ledger) -> Result<Document> {
    let mut order: Vec<usize> = (0..comparison.tasks.len()).collect();
    order.sort_by_key(|at| comparison.tasks[*at].urgency());
    let card = |(rank, at): (usize, &usize)| {
        card(&comparison.tasks[*at], ledger, *at, rank < TASKS_WITH_TRANSCRIPTS)
    };
    let all = order.par_iter().enumerate().map(card).collect::<Result<Vec<_>>>()?;
    let [differing, urgent] = [|card: &Card| card.differs, |card: &Card| card.urgent]
        .map(|is| all.iter().filter(|card| is(card)).count());
    let differing_label = if comparison.base.is_some() { "Arms differ" } else { "Had a failure" };
    let mut document = comparison.document_with(Some(Block::Tasks(Cards {
        all,
        differing_label,
        differing,
        urgent,
    })));
    let ending = document.0.split_off(document.0.len() - 2);
    if let Some((base, head)) = ledger
        .arm(BASE)
        .zip(ledger.arm(HEAD))
        .filter(|_| !comparison.instructions.changed.is_empty())
    {
        document.heading("What changed in the instructions");
        for name in comparison.instructions.changed.iter().take(FILES_DIFFED) {
            let [old, new] = [base, head].map(|arm| {
                arm.files.get(name).map(|file| text::lossy(&file.bytes)).unwrap_or_default()
            });
            let diff = similar::TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(&*old, &*new)
                .unified_diff()
                .to_string();
            document.0.push(Block::Diff(
                format!("{name}: {}", super::size_change(old.len() as u64, new.len() as u64)),
                text::clip(&diff, 200_000),
            ));
        }
        document.bullets(
            "",
            comparison.instructions.changed.iter().skip(FILES_DIFFED).cloned(),
            50,
        );
    }
    document.0.extend(ending);
    Ok(document)
}

fn card(task: &TaskResult, ledger: &Ledger, at: usize, with_transcripts: bool) -> Result<Card> {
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
    let mut samples = Vec::new();
    if with_transcripts {
        let passes = |arm: usize| {
            ledger
                .entries_of(at, arm)
                .find(|(_, entry)| entry.outcome.passes(ledger.trials[at].compared) == Some(true))
        };
        let failure = ledger.entries_of(at, HEAD).find(|(_, entry)| match &task.failure {
            Some(failure) => failure.sample == entry.number,
            None => entry.outcome.passes(score::all(&ledger.tasks[at])).is_none(),
        });
        let first = |arm: usize| ledger.entries_of(at, arm).next();
        let left = passes(BASE)
            .or(first(BASE))
            .map(|it| (BASE, it))
            .or(passes(HEAD).filter(|_| failure.is_some()).map(|it| (HEAD, it)));
        for (arm, (_, entry)) in
            left.into_iter().chain(failure.or(first(HEAD)).map(|it| (HEAD, it)))
        {
            samples.push(excerpt(&Shown::new(ledger, at, arm, entry)?));
        }
    }
    let urgent = task.verdict <= TaskVerdict::Unscored;
    let differs = task.checks.iter().any(|check| {
        check.head.rate()
            != check.base.filter(|base| base.scored > 0).map_or(Some(1.0), Count::rate)
    });
    Ok(Card {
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
        samples,
    })
}

/// A long transcript keeps its start, its end, and every deciding event.
fn excerpt(shown: &Shown) -> Excerpt {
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
