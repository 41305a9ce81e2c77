//! The first lines of a comparison's report: the verdict, what broke, and what was compared.

use super::document::as_code;
use super::rules::quoted;
use super::{Document, Tone, Weight, cell, points, size_change, word};
use crate::run::results::{ArmResult, Comparison, Need, TaskResult};
use crate::score::coverage::ListedRule;
use crate::statistics::counts::Count;
use crate::statistics::{Design, RECHECK_MARGIN, TASK_MARGIN, TaskVerdict, Verdict};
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
        document.0.extend(self.earlier_regression().map(super::Block::Text));
        document.0.extend(self.control().map(super::Block::Text));
        document.text(self.subject());
        let title = format!("This run left out {}", text::count(self.left_out.len(), "task"));
        document.folded(title, Weight::Needed, self.left_out.clone());
        document.0.extend(self.limit_of_the_affected().map(super::Block::Text));
        self.add_providers(&mut document);
        document
    }

    /// What a run with `--affected` cannot say.
    pub(super) fn limit_of_the_affected(&self) -> Option<String> {
        (self.affected && !self.left_out.is_empty()).then(|| {
            "Only the tasks that test the changed rules or files were run. A change can reach further than its own \
             checks, and this verdict says nothing of the other tasks."
                .into()
        })
    }

    pub(super) fn is_simulated(&self) -> bool {
        self.base_provider.iter().chain([&self.provider]).any(|provider| provider.simulated)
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

    /// Green means that the changed rules were tested and held, or need no test.
    fn tone_of_the_headline(&self) -> Tone {
        if self.passes_with_untested_rules() { Tone::Unsure } else { self.tone() }
    }

    pub(super) fn passes_with_untested_rules(&self) -> bool {
        self.verdict.passes() && self.rules.changed_and_untested() > 0
    }

    fn headline(&self) -> String {
        let mut headline = format!("Verdict: {}", word(&self.verdict).replace('-', " "));
        if self.passes_with_untested_rules() {
            let rules = text::count(self.rules.changed().count(), "changed rule");
            headline +=
                &format!(", with {} of {rules} untested", self.rules.changed_and_untested());
        }
        headline + if self.is_simulated() { " (simulated agent)" } else { "" }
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

    /// Whether some task has several checks. Such a task may never pass whole, so the report counts checks.
    pub(super) fn counts_checks(&self) -> bool {
        self.tasks.iter().any(|task| task.checks.len() > 1)
    }

    /// "3 of 98 checks, in 2 of 8 tasks". It is only the tasks unless `named` gives checks of each.
    fn share(&self, verdict: TaskVerdict, named: impl Fn(&TaskResult) -> &Vec<String>) -> String {
        let tasks =
            format!("{} of {}", self.with(verdict).count(), text::count(self.tasks.len(), "task"));
        if !self.counts_checks() || self.with(verdict).any(|task| named(task).is_empty()) {
            return tasks;
        }
        let checks: usize = self.with(verdict).map(|task| named(task).len()).sum();
        let all: usize = self.tasks.iter().map(|task| task.checks.len()).sum();
        format!("{checks} of {all} checks, in {tasks}")
    }

    /// The tasks that gained, each with the checks that did.
    fn gains(&self) -> String {
        let gains = self.with(TaskVerdict::Improvement).map(|task| match &task.improved[..] {
            [] => task.name(),
            checks => {
                format!("{} ({})", task.name(), text::list(checks.iter().map(|it| as_code(it)), 5))
            }
        });
        text::list(gains, MOST_NAMED)
    }

    /// Names the stored runs that confirmed a regression in this very comparison.
    pub(super) fn earlier_regression(&self) -> Option<String> {
        let runs = match &self.earlier_regressions[..] {
            [] => return None,
            [only] => format!("The earlier run {only}"),
            several => format!("The earlier runs {}", text::list(several, 3)),
        };
        let drop = points(RECHECK_MARGIN);
        let since = match self.verdict {
            Verdict::Regression => String::new(),
            verdict if verdict.passes() => format!(" This run rules out a drop of {drop} there."),
            _ => format!(" Only a run that rules out a drop of {drop} there can pass."),
        };
        Some(format!(
            "{runs} confirmed a regression with the same instructions, checks and provider.{since}"
        ))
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
                format!(
                    "Head does worse on {}.",
                    self.share(TaskVerdict::Regression, |task| &task.regressed)
                )
            }
            Verdict::Regression => {
                format!(
                    "Head does worse across the pack, though no single task is confirmed. {rates}"
                )
            }
            Verdict::BelowThreshold if self.base.is_some() => format!(
                "Head misses the threshold on {}, on checks of a route that only head has.",
                self.share(TaskVerdict::BelowThreshold, |task| &task.below_threshold)
            ),
            Verdict::BelowThreshold => {
                format!(
                    "The threshold is missed on {}.",
                    self.share(TaskVerdict::BelowThreshold, |task| &task.below_threshold)
                )
            }
            Verdict::Incomplete => "This run gives no verdict.".into(),
            Verdict::Inconclusive => self.what_is_open(),
            Verdict::Improvement if self.has(TaskVerdict::Improvement) => {
                format!("Head does better on {}. {rates}", self.gains())
            }
            Verdict::Improvement => format!("Head does better across the pack. {rates}"),
            Verdict::WithinMargin => format!(
                "With 95% confidence, the pack lost less than {}, and no task or check lost {}. {rates}",
                points(self.margin.unwrap_or_default()),
                points(TASK_MARGIN)
            ),
            Verdict::NoRegressionDetected => rates,
            Verdict::MeetsThreshold => format!("Every task meets its threshold. {rates}"),
        };
        let after_a_space = |sentence: Option<String>| cell(sentence.map(|it| format!(" {it}")));
        let Some(base) = &self.base else {
            return finding + &after_a_space(self.rules.statuses_of_the_tested());
        };
        match &self.base_provider {
            Some(_) if self.verdict == Verdict::Incomplete => return finding,
            Some(old) => return format!("{finding} {}", self.finding_on_providers(old)),
            None => {}
        }
        let statuses = after_a_space(self.rules.statuses_of_the_changed());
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
                "No drop was found, but the samples do not rule out one of {} across the pack, or of {} in a task or a check. {rates}",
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

    /// "23 of 24", in checks or in samples.
    fn passes_of(&self, arm: &ArmResult) -> String {
        let count = if self.counts_checks() {
            arm.checks.count
        } else {
            Count::new(arm.passed, arm.scored)
        };
        format!("{} of {}", count.passed, count.scored)
    }

    fn rates(&self) -> String {
        let of = |arm: &ArmResult| self.passes_of(arm);
        let samples = match (self.counts_checks(), self.follow_up_samples > 0) {
            (true, true) => "first-round checks",
            (true, false) => "checks",
            (false, true) => "first-round samples",
            (false, false) => "samples",
        };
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

    pub(super) fn rules_tested_by(&self, task: &TaskResult) -> impl Iterator<Item = &ListedRule> {
        let name = task.name();
        self.rules.all().filter(move |rule| rule.tasks.contains(&name))
    }

    /// A task's failure, beside the rules of the checks that are at fault.
    fn trouble(&self, task: &TaskResult) -> Option<String> {
        let mut text = task.describe_failure()?;
        let mut at_fault: Vec<&String> =
            task.regressed.iter().chain(&task.below_threshold).collect();
        at_fault.extend(task.failure.as_ref().map(|failure| &failure.check));
        let at_fault: Vec<String> =
            at_fault.iter().map(|check| format!("{}/{check}", task.name())).collect();
        for rule in
            self.rules.all().filter(|rule| rule.checks.iter().any(|it| at_fault.contains(it)))
        {
            text += &format!(" It tests {}.", quoted(&rule.rule));
        }
        Some(text)
    }

    /// What `--control` showed.
    pub(super) fn control(&self) -> Option<String> {
        let none = self.none.as_ref()?;
        let unit = if self.counts_checks() { "checks" } else { "samples" };
        let mut text =
            format!("With no instructions at all, {} {unit} passed.", self.passes_of(none));
        for (need, conclusion) in [
            (Need::RuleWorks, "The instructions make a difference to"),
            (Need::NeverNeeded, "These pass without them:"),
            (Need::Unclear, "It is unclear whether they matter to"),
        ] {
            let names =
                text::list(self.tasks.iter().flat_map(|task| task.names_with(need)), MOST_NAMED);
            if !names.is_empty() {
                text += &format!(" {conclusion} {names}.");
            }
        }
        Some(text)
    }

    /// What base and head are, and when and with what they were run.
    fn subject(&self) -> String {
        let head = self.head.describe();
        let day = self.started.strftime("%Y-%m-%d");
        if let Some((base, old)) = self.base.as_ref().zip(self.base_provider.as_ref()) {
            return format!(
                "Base is {}, run with {}. Head is {head}, run with {}. Both were run on {day}.",
                base.describe(),
                old.describe(),
                self.provider.describe()
            );
        }
        let versions = match &self.base {
            Some(base) => format!(
                "Base, before the change, is {}. Head, after it, is {head}.",
                base.describe()
            ),
            None => format!("Head, the version tested, is {head}."),
        };
        format!("{versions} Run on {day} with the provider {}.", self.provider.describe())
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
    /// The checks of which `--control` showed this, or the task itself if it showed this of them all.
    fn names_with(&self, need: Need) -> Vec<String> {
        let needs = self.checks.iter().filter_map(|check| Some((&check.name, check.need?)));
        let (such, others): (Vec<_>, Vec<_>) = needs.partition(|(_, own)| *own == need);
        if others.is_empty() && !such.is_empty() {
            return vec![self.name()];
        }
        such.into_iter().map(|(check, _)| format!("{}/{check}", self.name())).collect()
    }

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
        let below = self.below_threshold.iter().filter(|name| **name != check.name);
        let below: Vec<String> = below.map(|name| as_code(name)).collect();
        if !below.is_empty() {
            text += &format!(" Also below the threshold: {}.", below.join(", "));
        }
        Some(text)
    }
}
