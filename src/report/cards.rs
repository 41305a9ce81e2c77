//! Each task of a run as a page shows it: its plot, its checks, the rules that they test, and its samples.

use super::rules::quoted;
use super::sample::Column;
use super::{Block, Document, Table, Tone, cell, word};
use crate::run::results::{Comparison, Tally, TaskResult};
use crate::statistics::TaskVerdict;
use crate::statistics::counts::Count;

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
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone)]
pub struct Bar {
    pub label: &'static str,
    pub count: Count,
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

impl Comparison {
    /// `samples_of` gives a task's samples, by its name.
    pub(super) fn cards(&self, mut samples_of: impl FnMut(&str) -> Vec<Column>) -> Cards {
        let tasks = self.by_urgency().into_iter();
        let all: Vec<Card> = tasks.map(|task| self.card(task, samples_of(&task.name()))).collect();
        Cards {
            differing_label: if self.base.is_some() {
                "Base and head differ"
            } else {
                "Had a failure"
            },
            differing: all.iter().filter(|card| card.differs).count(),
            urgent: all.iter().filter(|card| card.urgent).count(),
            all,
        }
    }

    fn card(&self, task: &TaskResult, mut columns: Vec<Column>) -> Card {
        let urgent = !task.verdict.passes();
        let tone = match task.verdict {
            TaskVerdict::Regression | TaskVerdict::BelowThreshold => Tone::Bad,
            _ if urgent => Tone::Unsure,
            _ => Tone::Good,
        };
        for first in columns.iter_mut().filter_map(|column| column.samples.first_mut()) {
            first.is_open = urgent;
        }
        let mut body = Document::default();
        body.table("", checks(task), usize::MAX);
        if let Some(need) = task.need {
            body.text(format!("With no instructions: {}.", need.in_words()));
        }
        let rules = self.rules_tested_by(task).map(|it| format!("It tests {}", quoted(&it.rule)));
        body.bullets("", rules, 10);
        body.0.push(Block::Samples(columns));
        Card {
            name: task.name(),
            verdict: word(&task.verdict).replace('-', " "),
            tone,
            differs: differs(task),
            urgent,
            threshold: (task.threshold * 100.0).round(),
            bars: bars(task),
            blocks: body.0,
        }
    }
}

/// Without base, whether head ever failed.
fn differs(task: &TaskResult) -> bool {
    task.checks.iter().any(|check| {
        let base = check.base.filter(|base| base.scored > 0);
        check.head.scored > 0 && check.head.rate() != base.map_or(Some(1.0), Count::rate)
    })
}

fn checks(task: &TaskResult) -> Table {
    let rows = task.checks.iter().map(|check| {
        let base = if check.head_only { "a new route".into() } else { cell(check.base) };
        let not_applicable = (check.not_applicable > 0).then_some(check.not_applicable);
        vec![
            check.name.clone(),
            base,
            check.head.to_string(),
            cell(check.none),
            cell(not_applicable),
        ]
    });
    Table::new(["check", "base", "head", "none", "did not apply at head"], rows)
}

fn bars(task: &TaskResult) -> Vec<Bar> {
    let mut tallies = Vec::new();
    if task.compared {
        tallies = vec![
            ("base", task.base.as_ref()),
            ("head", Some(&task.head)),
            ("none", task.none.as_ref()),
        ];
    }
    tallies.push(("new routes", task.head_only.as_ref()));
    tallies.into_iter().filter_map(|(label, tally)| bar(label, tally?)).collect()
}

fn bar(label: &'static str, tally: &Tally) -> Option<Bar> {
    let count = tally.count();
    let [rate, low, high] =
        [count.rate()?, tally.interval[0], tally.interval[1]].map(|share| (share * 100.0).round());
    Some(Bar { label, count, rate, low, high })
}
