//! The first lines of a comparison's report: the verdict, what broke, and what was compared.

use super::document::as_code;
use super::removals::quoted;
use super::{Document, Tone, Weight, cell, points, size_change, word};
use crate::run::results::{ArmResult, Comparison, Need, TaskResult};
use crate::score::coverage::{Covered, RuleStatus};
use crate::statistics::{Design, TASK_MARGIN, TaskVerdict, Verdict};
use crate::support::text;

/// A sentence names no more tasks than this. The table of tasks has them all.
const MOST_NAMED: usize = 30;

impl Comparison {
    pub(super) fn opening(&self) -> Document {
        let mut document = Document::headline(self.tone_of_the_headline(), self.headline());
        document.text(self.finding());
        let troubled =
            self.by_urgency().into_iter().filter(|it| it.verdict <= TaskVerdict::Suspect);
        document.bullets("", troubled.filter_map(|task| self.trouble(task)), 200);
        document.bullets("", self.incomplete.iter().map(|gap| format!("Incomplete: {gap}.")), 30);
        document.0.extend(self.control().map(super::Block::Text));
        document.text(self.subject());
        let title = format!("This run left out {}", text::count(self.left_out.len(), "task"));
        document.folded(title, Weight::Needed, self.left_out.clone());
        document
    }

    pub(super) fn tone(&self) -> Tone {
        match self.verdict {
            Verdict::Regression | Verdict::BelowThreshold => Tone::Bad,
            Verdict::Incomplete | Verdict::Inconclusive => Tone::Unsure,
            Verdict::WithinMargin
            | Verdict::Improvement
            | Verdict::NoRegressionDetected
            | Verdict::MeetsThreshold => Tone::Good,
        }
    }

    /// Green means that the changed rules were tested, and held.
    fn tone_of_the_headline(&self) -> Tone {
        if self.passes_with_untested_rules() { Tone::Unsure } else { self.tone() }
    }

    pub(super) fn passes_with_untested_rules(&self) -> bool {
        self.verdict.passes() && self.removed.untested > 0
    }

    fn headline(&self) -> String {
        let mut headline = format!("Verdict: {}", word(&self.verdict).replace('-', " "));
        if self.passes_with_untested_rules() {
            let rules = text::count(self.removed.rules.len(), "changed rule");
            headline += &format!(", with {} of {rules} untested", self.removed.untested);
        }
        headline + if self.provider.simulated { " (simulated agent)" } else { "" }
    }

    pub(super) fn with(&self, verdict: TaskVerdict) -> impl Iterator<Item = &TaskResult> {
        self.tasks.iter().filter(move |task| task.verdict == verdict)
    }

    fn has(&self, verdict: TaskVerdict) -> bool {
        self.with(verdict).next().is_some()
    }

    fn names(&self, verdict: TaskVerdict) -> String {
        text::list(self.with(verdict).map(TaskResult::name), MOST_NAMED)
    }

    /// "2 of 8 tasks".
    fn share(&self, verdict: TaskVerdict) -> String {
        format!("{} of {}", self.with(verdict).count(), text::count(self.tasks.len(), "task"))
    }

    /// Whether an inconclusive run cleared every task and the pack.
    pub(super) fn has_missed_only_its_margin(&self) -> bool {
        let verdicts = self.tasks.iter().map(|task| task.verdict).chain(self.pack_verdict);
        self.margin.is_some() && verdicts.into_iter().all(TaskVerdict::passes)
    }

    /// The verdict in a sentence or two.
    pub(super) fn finding(&self) -> String {
        let rates = self.rates();
        let finding = match self.verdict {
            Verdict::Regression if self.has(TaskVerdict::Regression) => {
                format!("Head does worse on {}.", self.share(TaskVerdict::Regression))
            }
            Verdict::Regression => {
                format!(
                    "Head does worse across the pack, though no single task is confirmed. {rates}"
                )
            }
            Verdict::BelowThreshold if self.base.is_some() => format!(
                "Head misses the threshold on {}, on checks of a route that only head has.",
                self.share(TaskVerdict::BelowThreshold)
            ),
            Verdict::BelowThreshold => {
                format!("The threshold is missed on {}.", self.share(TaskVerdict::BelowThreshold))
            }
            Verdict::Incomplete => "This run gives no verdict.".into(),
            Verdict::Inconclusive => self.what_is_open(),
            Verdict::Improvement if self.has(TaskVerdict::Improvement) => {
                format!("Head does better on {}. {rates}", self.names(TaskVerdict::Improvement))
            }
            Verdict::Improvement => format!("Head does better across the pack. {rates}"),
            Verdict::WithinMargin => format!(
                "With 95% confidence, the pack lost less than {}, and no task lost {}. {rates}",
                points(self.margin.unwrap_or_default()),
                points(TASK_MARGIN)
            ),
            Verdict::NoRegressionDetected => rates,
            Verdict::MeetsThreshold => format!("Every task meets its threshold. {rates}"),
        };
        let Some(base) = &self.base else { return finding };
        let statuses = cell(self.removed.statuses().map(|statuses| format!(" {statuses}")));
        let size = size_change(base.always_loaded_bytes, self.head.always_loaded_bytes);
        format!("{finding}{statuses} Always loaded: {size}.")
    }

    fn what_is_open(&self) -> String {
        let rates = self.rates();
        let suspects = self.names(TaskVerdict::Suspect);
        let unfinished = self.names(TaskVerdict::Unfinished);
        if self.base.is_none() {
            format!("A shortfall is neither confirmed nor cleared for {suspects}.")
        } else if self.has_missed_only_its_margin() {
            format!(
                "No drop was found, but the samples do not rule out one of {} across the pack, or of {} in a task. {rates}",
                points(self.margin.unwrap_or_default()),
                points(TASK_MARGIN)
            )
        } else if self.has(TaskVerdict::Suspect) {
            format!("A drop is neither confirmed nor cleared for {suspects}.")
        } else if !self.has(TaskVerdict::Unfinished) {
            format!("A drop across the pack is neither confirmed nor cleared. {rates}")
        } else if self.design == Design::Fixed {
            format!(
                "So few samples could not show even a task that went from always to never: {unfinished}. {rates}"
            )
        } else {
            format!("The run ended before it could clear {unfinished}. {rates}")
        }
    }

    fn rates(&self) -> String {
        let of = |arm: &ArmResult| format!("{} of {}", arm.passed, arm.scored);
        let samples = if self.follow_up_samples > 0 { "first-round samples" } else { "samples" };
        match self.base.as_ref().filter(|base| base.scored > 0) {
            Some(base) => {
                format!("Base passed {} {samples} and head {}.", of(base), of(&self.head))
            }
            None if self.tasks.iter().all(|task| !task.compared) => {
                "Every check is of a route that only head has, so nothing was compared.".into()
            }
            None => format!("Head passed {} {samples}.", of(&self.head)),
        }
    }

    pub(super) fn rules_tested_by(&self, task: &TaskResult) -> impl Iterator<Item = &Covered> {
        let name = task.name();
        self.removed.rules.iter().filter(move |rule| rule.tasks.contains(&name))
    }

    /// A task's failure, beside the changed rules that it puts in doubt.
    fn trouble(&self, task: &TaskResult) -> Option<String> {
        let mut text = task.describe_failure()?;
        for rule in self.rules_tested_by(task).filter(|rule| rule.status != Some(RuleStatus::Held))
        {
            text += &format!(" It tests {}.", quoted(&rule.rule));
        }
        Some(text)
    }

    /// What `--control` showed.
    pub(super) fn control(&self) -> Option<String> {
        let none = self.none.as_ref()?;
        let mut text = format!(
            "With no instructions at all, {} of {} samples passed.",
            none.passed, none.scored
        );
        for (need, conclusion) in [
            (Need::RuleWorks, "The instructions make a difference to"),
            (Need::NeverNeeded, "These pass without them:"),
            (Need::Unclear, "It is unclear whether they matter to"),
        ] {
            let tasks = self.tasks.iter().filter(|task| task.need == Some(need));
            let names = text::list(tasks.map(TaskResult::name), MOST_NAMED);
            if !names.is_empty() {
                text += &format!(" {conclusion} {names}.");
            }
        }
        Some(text)
    }

    /// What base and head are, and when and with what they were run.
    fn subject(&self) -> String {
        let head = self.head.describe();
        let versions = match &self.base {
            Some(base) => format!(
                "Base, before the change, is {}. Head, after it, is {head}.",
                base.describe()
            ),
            None => format!("Head, the version tested, is {head}."),
        };
        format!(
            "{versions} Run on {} with {}.",
            self.started.strftime("%Y-%m-%d"),
            self.provider.describe()
        )
    }
}

impl Need {
    pub(super) fn in_words(self) -> &'static str {
        match self {
            Self::RuleWorks => "it does worse",
            Self::NeverNeeded => "it passes",
            Self::Unclear => "unclear",
        }
    }
}

impl TaskResult {
    /// The check that matters most, its counts, and one deciding step.
    pub(super) fn describe_failure(&self) -> Option<String> {
        let failure = self.failure.as_ref()?;
        let check = self.checks.iter().find(|check| check.name == failure.check)?;
        let before = cell(check.base.map(|base| format!("{base} at base and ")));
        let step = failure.step.zip(failure.event_text.as_ref());
        let step = cell(step.map(|(number, text)| format!(" (step {number}: {text})")));
        let mut text = format!(
            "{}: {} passed {before}{} at head. Sample {}: {}{step}.",
            self.name(),
            as_code(&check.name),
            check.head,
            failure.sample,
            failure.why
        );
        let others = self.regressed.iter().filter(|name| **name != check.name);
        let others: Vec<String> = others.map(|name| as_code(name)).collect();
        if !others.is_empty() {
            text += &format!(" Also dropped: {}.", others.join(", "));
        }
        Some(text)
    }
}
