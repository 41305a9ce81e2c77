//! The result of `draft`. Serialized, it is its JSON.

use super::saved::Spent;
use super::trial::Judgement;
use super::{Job, Subject};
use crate::commands::author::Draft;
use crate::model::instructions::rules::Fate;
use crate::model::pack::{Packs, SkipReason};
use crate::support::text;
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
    /// How many other rules have no check, and were left for another draft.
    pub left_for_later: usize,
    pub written: Vec<String>,
    /// The `setup` that the drafter chose, with which the tasks were tried.
    pub setup: Option<SetupOffer>,
    /// The folder that keeps the dropped tasks, if there are any.
    pub kept_in: Option<String>,
    /// The run that holds the trial's samples. It is kept only with dropped tasks.
    pub trial: Option<String>,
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
    /// The checks that failed in each trial, though their rules were in place.
    pub failing: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct SetupOffer {
    /// The configuration's path.
    pub file: String,
    pub lines: Vec<String>,
    pub place: SetupPlace,
}

/// How an offered `setup` gets into the configuration.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SetupPlace {
    /// There was no configuration, so `draft` wrote one that has it.
    Written,
    ToAppend,
    /// The configuration is laid out so that lines cannot be appended to it.
    ToAddByHand,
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
    pub skipped: Option<SkipReason>,
}

impl Drafted {
    pub(super) fn new(job: &Job) -> Self {
        let subject = job.subject;
        let rules = subject.rules.iter().map(|rule| RuleResult {
            file: rule.place.file.clone(),
            line: rule.place.line,
            text: rule.text.clone(),
            fate: (rule.fate != Fate::Kept).then_some(rule.fate),
            checks: Vec::new(),
            skipped: None,
        });
        Self {
            schema: 1,
            provider: job.experiment.provider.name.clone(),
            base: subject.base.as_ref().and_then(|base| base.at.argument()).map(Into::into),
            tasks: Vec::new(),
            rules: rules.collect(),
            already_tested: subject.already_tested,
            left_for_later: subject.left_for_later,
            written: Vec::new(),
            setup: None,
            kept_in: None,
            trial: None,
            warnings: Vec::new(),
            samples_run: 0,
            cost: None,
        }
    }

    /// Whether it wrote a pack, and tried each task of it.
    pub fn is_ready(&self) -> bool {
        !self.written.is_empty() && self.tasks.iter().all(|task| task.tried || !task.kept)
    }

    pub(super) fn set_spending(&mut self, spent: Spent) {
        (self.samples_run, self.cost) = (spent.runs, spent.cost);
    }

    /// Says whether it is kept.
    pub(super) fn add_task(&mut self, pack: &str, id: &str, judgement: Judgement) -> bool {
        let (kept, tried, why, failing) = match judgement {
            Judgement::Kept { failing, undecidable } => {
                (true, true, why_kept(&failing, &undecidable), failing)
            }
            Judgement::Untried(why) => (true, false, why, Vec::new()),
            Judgement::Dropped(why) => (false, true, why, Vec::new()),
        };
        self.tasks.push(TaskResult { pack: pack.into(), id: id.into(), kept, tried, why, failing });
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
                    failing: Vec::new(),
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
    pub(super) fn count_coverage(&mut self, subject: &Subject, packs: &Packs) -> Result<()> {
        for (rule, covered) in self.rules.iter_mut().zip(subject.coverage(packs)?) {
            if covered.checks.is_empty() {
                rule.skipped = covered.skip;
            }
            rule.checks = covered.checks;
        }
        Ok(())
    }
}

fn why_kept(failing: &[String], undecidable: &[String]) -> String {
    let mut parts = Vec::new();
    if !failing.is_empty() {
        parts.push(format!("{} failed both times", text::count(failing.len(), "check")));
    }
    if !undecidable.is_empty() {
        parts.push(format!("dropped what no sample could decide: {}", text::list(undecidable, 8)));
    }
    if parts.is_empty() { "each check passed in its trial".into() } else { parts.join("; ") }
}
