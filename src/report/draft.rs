//! `draft`, in words.

use super::{Block, Document, Report, Table, Tone, cell, word};
use crate::commands::draft::{Drafted, RuleResult, SetupOffer, SetupPlace};
use crate::support::text::{self, count, quote};
use serde::Serialize;
use std::collections::BTreeMap;

fn quoted(rule: &RuleResult) -> String {
    format!("{}:{}: \"{}\"", rule.file, rule.line, text::excerpt(&rule.text, 140))
}

impl Drafted {
    fn kept_tasks(&self) -> usize {
        self.tasks.iter().filter(|task| task.kept).count()
    }

    fn headline(&self) -> Document {
        let rules = count(self.rules.len(), "rule");
        let tested = self.rules.iter().filter(|rule| !rule.checks.is_empty()).count();
        let skipped = self.rules.iter().filter(|rule| rule.skipped.is_some()).count();
        let title = match self.kept_tasks() {
            0 if self.written.is_empty() => {
                "No drafted task passed its trial, so your packs are as they were".into()
            }
            0 => format!("Drafted no task, and a `skip` for {skipped} of {rules}"),
            kept => format!("Drafted {}, with checks for {tested} of {rules}", count(kept, "task")),
        };
        Document::headline(if self.is_ready() { Tone::Good } else { Tone::Unsure }, title)
    }

    fn add_tasks(&self, document: &mut Document) {
        let tasks = self.tasks.iter().map(|task| {
            let fate = match (task.kept, task.tried) {
                (true, true) => "kept",
                (true, false) => "kept untried",
                (false, _) => "dropped",
            };
            format!("{}/{}, {fate}: {}.", task.pack, task.id, task.why)
        });
        document.bullets("", tasks, 40);

        let mut failing = Vec::new();
        for task in &self.tasks {
            for check in &task.failing {
                let name = format!("{}/{}/{check}", task.pack, task.id);
                let rule = self.rules.iter().find(|rule| rule.checks.contains(&name));
                failing.push(format!(
                    "`{name}`{}",
                    cell(rule.map(|it| format!(", for {}", quoted(it))))
                ));
            }
        }
        let heading = "These failed both times with their rule in place: the agent ignores it, or the check is unfair";
        document.bullets(heading, failing, 20);
    }

    fn add_rules_without_a_check(&self, document: &mut Document) {
        let mut skipped = BTreeMap::<_, Vec<String>>::new();
        for rule in &self.rules {
            if let Some(why) = rule.skipped {
                skipped.entry(why).or_default().push(format!("{}:{}", rule.file, rule.line));
            }
        }
        let groups = skipped.iter().map(|(why, places)| {
            format!("{} as `{}`: {}", places.len(), word(why), text::list(places, 4))
        });
        document.bullets("Rules that the pack skips", groups, 4);
        let left =
            self.rules.iter().filter(|rule| rule.checks.is_empty() && rule.skipped.is_none());
        document.bullets("Other rules that have no check", left.map(quoted), 20);
        if self.left_for_later > 0 {
            document.text(format!(
                "This draft had no room for {}. Run `prunecheck draft` again for the next of them.",
                count(self.left_for_later, "more rule")
            ));
        }
    }

    fn add_whereabouts(&self, document: &mut Document) {
        let packs: Vec<&String> =
            self.written.iter().filter(|file| !file.contains("fixtures/")).collect();
        if !packs.is_empty() {
            document.text(format!(
                "A model wrote {}. Read that before you rely on it, its `skip` above all: a rule that is \
                 skipped as a fact or as stale needs no test to be cut.",
                text::list(packs, 5)
            ));
        }
        if let Some(dir) = &self.kept_in {
            let tried = self.tasks.iter().find(|task| task.tried && !task.kept);
            let trial = tried.zip(self.trial.as_ref()).map(|(task, run)| {
                let (task, run) = (quote(&task.id), quote(run));
                format!(" `prunecheck show {task} {run}` shows what the agent did.")
            });
            document.text(format!(
                "The dropped tasks are kept in {dir}.{} Once you have mended the cause, \
                 `prunecheck draft --resume` tries them again.",
                cell(trial)
            ));
        }
        document.text(format!(
            "{} of {}{}. None of them is evidence.",
            count(self.samples_run, "run"),
            self.provider,
            cell(self.cost.map(|cost| format!(", ${cost:.2}")))
        ));
    }
}

fn add_offer(document: &mut Document, offer: &SetupOffer) {
    let SetupOffer { file, lines, place } = offer;
    document.text(match place {
        SetupPlace::Written => {
            format!("The tasks were tried with this `setup`, which is now in {file}.")
        }
        _ => format!(
            "The tasks were tried with this `setup`, and need it. Read it, and add it to {file}."
        ),
    });
    document.0.push(Block::Code(lines.join("\n")));
    if *place == SetupPlace::ToAppend {
        let words: Vec<String> = lines.iter().map(|line| quote(line)).collect();
        let command = format!("printf '%s\\n' '' {} >> {}", words.join(" "), quote(file));
        document.next("add the `setup`", command);
    }
}

impl Report for Drafted {
    fn document(&self) -> Document {
        let mut document = self.headline();
        self.add_tasks(&mut document);
        if !self.written.is_empty() {
            self.add_rules_without_a_check(&mut document);
        }
        document.bullets("Warnings that the drafter left", self.warnings.iter().cloned(), 10);
        self.add_whereabouts(&mut document);
        if let Some(offer) = &self.setup {
            add_offer(&mut document, offer);
        }
        let provider = quote(&self.provider);
        match &self.base {
            _ if self.kept_tasks() == 0 => {}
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
