//! `draft`, in words.

use super::{Document, Report, Table, Tone, cell};
use crate::commands::draft::{Drafted, RuleResult};
use crate::support::text::{self, count, quote};
use indexmap::IndexMap;
use serde::Serialize;

fn quoted(rule: &RuleResult) -> String {
    format!("{}:{}: \"{}\"", rule.file, rule.line, text::excerpt(&rule.text, 140))
}

impl Report for Drafted {
    fn document(&self) -> Document {
        let kept = self.tasks.iter().filter(|task| task.kept).count();
        let tested = self.rules.iter().filter(|rule| !rule.checks.is_empty()).count();
        let title = match kept {
            0 => "No drafted task is worth keeping, so your packs are as they were".into(),
            _ => format!(
                "Drafted {}, with checks for {tested} of {}",
                count(kept, "task"),
                count(self.rules.len(), "rule")
            ),
        };
        let mut document =
            Document::headline(if self.is_ready() { Tone::Good } else { Tone::Unsure }, title);
        let tasks = self.tasks.iter().map(|task| {
            let fate = match (task.kept, task.tried) {
                (true, true) => "kept",
                (true, false) => "kept untried",
                (false, _) => "dropped",
            };
            format!("{}/{}, {fate}: {}.", task.pack, task.id, task.why)
        });
        document.bullets("", tasks, 40);

        let mut skipped = IndexMap::<&str, Vec<String>>::new();
        for rule in &self.rules {
            if let Some(why) = &rule.skipped {
                skipped.entry(why).or_default().push(format!("{}:{}", rule.file, rule.line));
            }
        }
        let groups =
            skipped.iter().map(|(why, places)| format!("{}: {why}", text::list(places, 4)));
        document.bullets("Rules that the drafter skipped", groups, 30);
        let left =
            self.rules.iter().filter(|rule| rule.checks.is_empty() && rule.skipped.is_none());
        document.bullets("Other rules that have no check", left.map(quoted), 20);
        document.bullets("Warnings that the drafter left", self.warnings.iter().cloned(), 10);

        let packs: Vec<&String> =
            self.written.iter().filter(|file| !file.contains("fixtures/")).collect();
        if !packs.is_empty() {
            document.text(format!(
                "A model wrote {}. Read that before you rely on it.",
                text::list(packs, 5)
            ));
        }
        document.text(format!(
            "{} of {}{}. None of them is evidence.",
            count(self.samples_run, "run"),
            self.provider,
            cell(self.cost.map(|cost| format!(", ${cost:.2}")))
        ));
        let provider = quote(&self.provider);
        match &self.base {
            _ if kept == 0 => {}
            Some(base) => document.next(
                "test the change",
                format!("prunecheck compare {} --provider {provider}", quote(base)),
            ),
            None => document.next(
                "see what it would take to find the rules that can go",
                format!("prunecheck ablate --dry-run --provider {provider}"),
            ),
        }
        document
    }

    fn rows(&self) -> Table {
        let rows = self.tasks.iter().map(|task| {
            vec![
                task.pack.clone(),
                task.id.clone(),
                task.kept.to_string(),
                task.tried.to_string(),
                task.why.clone(),
            ]
        });
        Table::new(["pack", "id", "kept", "tried", "why"], rows)
    }
}

/// What `draft --dry-run` says. Its JSON has the keys of any other dry run that it can know.
#[derive(Serialize)]
pub struct DraftForecast {
    schema: u32,
    dry_run: bool,
    samples: Most,
    #[serde(skip)]
    plan: String,
}

#[derive(Serialize)]
struct Most {
    most: usize,
}

impl DraftForecast {
    pub fn new(plan: String, most: usize) -> Self {
        Self { schema: 1, dry_run: true, samples: Most { most }, plan }
    }
}

impl Report for DraftForecast {
    fn document(&self) -> Document {
        let mut document = Document::headline(Tone::Good, "Dry run of a draft: nothing was spent");
        document.text(&self.plan);
        document
    }

    fn rows(&self) -> Table {
        Table::new(["most"], [vec![self.samples.most.to_string()]])
    }
}
