//! The result of `draft`. Serialized, it is its JSON.

use super::drafter::Spent;
use super::trial::Judgement;
use super::{Job, Subject};
use crate::commands::author::Draft;
use crate::model::instructions::rules::Fate;
use crate::model::pack::Task;
use crate::support::text::{self, static_regex};
use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Drafted {
    pub schema: u32,
    pub provider: String,
    /// What names base on the command line.
    pub base: Option<String>,
    pub tasks: Vec<TaskResult>,
    pub rules: Vec<RuleResult>,
    /// How many other rules had a check already.
    pub already_tested: usize,
    pub written: Vec<String>,
    /// What was still wrong with the last draft.
    pub warnings: Vec<String>,
    /// The drafter's turns, and the trial's samples.
    pub samples_run: usize,
    pub cost: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct TaskResult {
    pub pack: String,
    pub id: String,
    pub kept: bool,
    pub tried: bool,
    pub why: String,
}

#[derive(Debug, Serialize)]
pub struct RuleResult {
    pub file: String,
    pub line: usize,
    pub text: String,
    /// What the change did to the rule. It is `None` where there is no base.
    pub fate: Option<Fate>,
    pub checks: Vec<String>,
    /// Why the drafter left it out.
    pub skipped: Option<String>,
}

/// For each rule, the reason that the last SKIP line with its number gives.
fn skips(subject: &Subject, answer: &str) -> Vec<Option<String>> {
    static_regex!(SKIP, r"(?im)^\W*SKIP\W*?([\d\s,–-]+)\W*:\W*(.+)$");
    let mut reasons = vec![None; subject.rules.len()];
    for line in SKIP.captures_iter(answer) {
        for range in line[1].split(',') {
            let ends: Vec<usize> =
                range.split(['-', '–']).filter_map(|it| it.trim().parse().ok()).collect();
            let (Some(first), Some(last)) = (ends.first(), ends.last()) else { continue };
            for reason in reasons.iter_mut().take(*last).skip(first.saturating_sub(1)) {
                *reason = Some(text::excerpt(&line[2], 200));
            }
        }
    }
    reasons
}

pub(super) fn skips_every_rule(subject: &Subject, answer: &str) -> bool {
    skips(subject, answer).iter().all(Option::is_some)
}

impl Drafted {
    pub(super) fn new(job: &Job, answer: &str, spent: Spent) -> Self {
        let subject = job.subject;
        let rules =
            subject.rules.iter().zip(skips(subject, answer)).map(|(rule, skipped)| RuleResult {
                file: rule.place.file.clone(),
                line: rule.place.line,
                text: rule.text.clone(),
                fate: (rule.fate != Fate::Kept).then_some(rule.fate),
                checks: Vec::new(),
                skipped,
            });
        Self {
            schema: 1,
            provider: job.experiment.provider.name.clone(),
            base: subject.base.as_ref().and_then(|base| base.at.argument()).map(Into::into),
            tasks: Vec::new(),
            rules: rules.collect(),
            already_tested: subject.already_tested,
            written: Vec::new(),
            warnings: Vec::new(),
            samples_run: spent.runs,
            cost: spent.cost,
        }
    }

    /// Whether it has tasks to show, each of which was tried.
    pub fn is_ready(&self) -> bool {
        let mut kept = self.tasks.iter().filter(|task| task.kept).peekable();
        kept.peek().is_some() && kept.all(|task| task.tried)
    }

    pub(super) fn skips_every_rule(&self) -> bool {
        self.rules.iter().all(|rule| rule.skipped.is_some())
    }

    pub(super) fn add_spending(&mut self, samples: usize, cost: Option<f64>) {
        self.samples_run += samples;
        self.cost = self.cost.into_iter().chain(cost).reduce(|sum, cost| sum + cost);
    }

    /// Says whether it is kept.
    pub(super) fn add_task(&mut self, pack: &str, id: &str, judgement: Judgement) -> bool {
        let (kept, tried, why) = match judgement {
            Judgement::Kept(why) => (true, true, why),
            Judgement::Untried(why) => (true, false, why),
            Judgement::Dropped(why) => (false, true, why),
        };
        self.tasks.push(TaskResult { pack: pack.into(), id: id.into(), kept, tried, why });
        kept
    }

    /// Drops the tasks after the first `most`.
    pub(super) fn keep_to_the_budget(&mut self, packs: &mut [Draft], mut most: usize) {
        for pack in packs {
            for task in pack.tasks.split_off(most.min(pack.tasks.len())) {
                let why = "it is over the budget of `--max-tasks`".into();
                self.tasks.push(TaskResult {
                    pack: pack.name.clone(),
                    id: task.id(),
                    kept: false,
                    tried: false,
                    why,
                });
            }
            most -= pack.tasks.len();
        }
    }

    pub(super) fn rename(&mut self, pack: &str, name: &str) {
        for task in self.tasks.iter_mut().filter(|task| task.pack == pack) {
            task.pack = name.into();
        }
    }

    /// A rule that a check tests was not skipped, whatever the drafter said.
    pub(super) fn count_coverage(&mut self, subject: &Subject, tasks: &[Task]) -> Result<()> {
        for (rule, covered) in self.rules.iter_mut().zip(subject.coverage(tasks)?) {
            rule.skipped = rule.skipped.take().filter(|_| covered.checks.is_empty());
            rule.checks = covered.checks;
        }
        Ok(())
    }
}
