//! The result of `compare` and `run`, in words: the verdict first, and the next command last.

use super::{Block, Case, Document, Report, Status, Table, Tone, cell, points, size_change, word};
use crate::compare::{ArmResult, Comparison, Tally, TaskResult};
use crate::design::{Design, TASK_MARGIN, TaskVerdict, Verdict};
use crate::stats::Count;
use crate::text;

pub(super) fn count(tally: &Tally) -> Count {
    Count::new(tally.passed, tally.scored)
}

impl Report for Comparison {
    fn document(&self) -> Document {
        self.document_with(None)
    }

    fn cases(&self) -> Vec<Case> {
        let case = |task: &TaskResult| {
            let status = match task.verdict {
                TaskVerdict::Regression | TaskVerdict::BelowThreshold => Status::Failed,
                verdict if verdict.passes() => Status::Passed,
                _ => Status::NoVerdict,
            };
            let message =
                format!("{}. {}", word(&task.verdict), Self::failure(task).unwrap_or_default());
            Case { suite: task.pack.clone(), name: task.id.clone(), status, message, place: None }
        };
        let message = format!(
            "{}{}. {} {}",
            word(&self.verdict),
            if self.provider.simulated { " (simulated agent)" } else { "" },
            self.finding(),
            self.incomplete.join("; ")
        );
        let whole = Case {
            suite: "prunecheck".into(),
            name: "verdict".into(),
            status: self.tone().into(),
            message,
            place: None,
        };
        [whole].into_iter().chain(self.tasks.iter().map(case)).collect()
    }

    fn rows(&self) -> Table {
        let tally = |tally: Option<&Tally>| {
            [tally.map(|t| t.passed), tally.map(|t| t.scored), tally.map(|t| t.errors)].map(cell)
        };
        let row = |task: &TaskResult| {
            let change = task.difference.as_ref();
            let figures = [
                change.map(|d| d.estimate),
                change.map(|d| d.interval[0]),
                change.map(|d| d.interval[1]),
                change.map(|d| d.p_drop),
            ];
            let names = [
                task.pack.clone(),
                task.id.clone(),
                word(&task.verdict),
                task.threshold.to_string(),
            ];
            let tallies = [task.base.as_ref(), Some(&task.head), task.head_only.as_ref()]
                .into_iter()
                .flat_map(tally);
            let rest = [
                cell(task.failure.as_ref().map(|failure| &failure.check)),
                word(&self.verdict),
                self.provider.simulated.to_string(),
            ];
            names.into_iter().chain(tallies).chain(figures.map(cell)).chain(rest).collect()
        };
        let header = "pack id verdict threshold base_passed base_scored base_errors head_passed head_scored head_errors head_only_passed \
                      head_only_scored head_only_errors difference low high p_drop failing_check run_verdict simulated";
        Table::new(header.split_whitespace(), self.tasks.iter().map(row))
    }
}

impl Comparison {
    /// `tasks` stands in for the table of tasks.
    pub(super) fn document_with(&self, tasks: Option<Block>) -> Document {
        let tone = self.tone();
        let simulated = if self.provider.simulated { " (simulated agent)" } else { "" };
        let mut document = Document::headline(
            tone,
            format!("Verdict: {}{simulated}", word(&self.verdict).replace('-', " ")),
        );
        document.text(self.finding());
        document.bullets(
            "",
            self.by_urgency()
                .into_iter()
                .filter(|task| task.verdict <= TaskVerdict::Suspect)
                .filter_map(Self::failure),
            10,
        );
        document.bullets("", self.incomplete.iter().map(|gap| format!("Incomplete: {gap}.")), 10);
        document.table("", self.arms(), 3);
        document.bullets("What this run can show", self.reach(), 20);
        match tasks {
            Some(cards) => document.0.extend([Block::Heading("Tasks".into()), cards]),
            None => {
                document.table("Tasks", self.task_table(), 60);
                if self
                    .tasks
                    .iter()
                    .any(|task| self.tallies(task).any(|tally| tally.ends_with('*')))
                {
                    let caution = if self.base.is_some() {
                        " That is a score, and no test of change."
                    } else {
                        ""
                    };
                    document.text(format!("* Under the task's threshold.{caution}"));
                }
            }
        }
        self.removed.add_to(&mut document, 8);
        super::behaviour::sections(self, &mut document);
        self.effort_section(&mut document);
        let errors = self.errors.iter().map(|error| {
            format!(
                "{} in {} (see sample {}): {}",
                error.count, error.arm, error.sample, error.message
            )
        });
        document.bullets("Errors, which are not counted as failures", errors, 5);
        document.bullets("Notes", self.notes.iter().cloned(), 10);
        document.text(self.provenance());
        self.next_steps(&mut document);
        document
    }

    fn tone(&self) -> Tone {
        match self.verdict {
            Verdict::Regression | Verdict::BelowThreshold => Tone::Bad,
            Verdict::Incomplete | Verdict::Inconclusive => Tone::Unsure,
            Verdict::WithinMargin
            | Verdict::Improvement
            | Verdict::NoRegressionDetected
            | Verdict::MeetsThreshold => Tone::Good,
        }
    }

    pub(super) fn with(&self, verdict: TaskVerdict) -> impl Iterator<Item = &TaskResult> {
        self.tasks.iter().filter(move |task| task.verdict == verdict)
    }

    /// Whether an inconclusive run cleared every task and the pack.
    pub(super) fn has_missed_only_its_margin(&self) -> bool {
        let verdicts = self.tasks.iter().map(|task| task.verdict).chain(self.pack_verdict);
        self.margin.is_some() && verdicts.into_iter().all(TaskVerdict::passes)
    }

    /// The verdict in a sentence or two.
    fn finding(&self) -> String {
        let names = |verdict| text::list(self.with(verdict).map(TaskResult::name), 4);
        let some = |verdict| {
            format!("{} of {}", self.with(verdict).count(), text::count(self.tasks.len(), "task"))
        };
        let (rates, has) = (self.rates(), |verdict| self.with(verdict).next().is_some());
        let margin = points(self.margin.unwrap_or_default());
        let task_margin = points(TASK_MARGIN);
        let finding = match self.verdict {
            Verdict::Regression if has(TaskVerdict::Regression) => {
                format!("Head does worse on {}.", some(TaskVerdict::Regression))
            }
            Verdict::Regression => format!(
                "Head does worse across the pack, though no single task is confirmed. {rates}"
            ),
            Verdict::BelowThreshold if self.base.is_some() => {
                format!(
                    "Head misses the threshold on {}, on checks of a route that only head has.",
                    some(TaskVerdict::BelowThreshold)
                )
            }
            Verdict::BelowThreshold => {
                format!("The threshold is missed on {}.", some(TaskVerdict::BelowThreshold))
            }
            Verdict::Incomplete => "This run gives no verdict.".into(),
            Verdict::Inconclusive if self.base.is_none() => format!(
                "A shortfall is neither confirmed nor cleared for {}.",
                names(TaskVerdict::Suspect)
            ),
            Verdict::Inconclusive if self.has_missed_only_its_margin() => format!(
                "No drop was found, but the samples do not rule out one of {margin} across the pack, or of \
                 {task_margin} in a task. {rates}"
            ),
            Verdict::Inconclusive if has(TaskVerdict::Suspect) => format!(
                "A drop is neither confirmed nor cleared for {}.",
                names(TaskVerdict::Suspect)
            ),
            Verdict::Inconclusive
                if has(TaskVerdict::Unfinished) && self.design != Design::Fixed =>
            {
                format!(
                    "The run ended before it could clear {}. {rates}",
                    names(TaskVerdict::Unfinished)
                )
            }
            Verdict::Inconclusive if has(TaskVerdict::Unfinished) => format!(
                "So few samples could not show even a task that went from always to never: {}. {rates}",
                names(TaskVerdict::Unfinished)
            ),
            Verdict::Inconclusive => {
                format!("A drop across the pack is neither confirmed nor cleared. {rates}")
            }
            Verdict::Improvement if has(TaskVerdict::Improvement) => {
                format!("Head does better on {}. {rates}", names(TaskVerdict::Improvement))
            }
            Verdict::Improvement => format!("Head does better across the pack. {rates}"),
            Verdict::WithinMargin => format!(
                "With 95% confidence, the pack lost less than {margin}, and no task lost {task_margin}. {rates}"
            ),
            Verdict::NoRegressionDetected => rates,
            Verdict::MeetsThreshold => format!("Every task meets its threshold. {rates}"),
        };
        match &self.base {
            Some(base) => format!(
                "{finding}{} Always loaded: {}.",
                cell(self.removed.statuses().map(|statuses| format!(" {statuses}"))),
                size_change(base.always_loaded_bytes, self.head.always_loaded_bytes)
            ),
            None => finding,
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
                "Every check is head-only, so nothing was compared.".into()
            }
            None => format!("Head passed {} {samples}.", of(&self.head)),
        }
    }

    /// The check that matters most, its counts, and one deciding event.
    fn failure(task: &TaskResult) -> Option<String> {
        let failure = task.failure.as_ref()?;
        let check = task.checks.iter().find(|check| check.name == failure.check)?;
        let before = check.base.map(|base| format!("{base} at base and ")).unwrap_or_default();
        let event = failure
            .event
            .zip(failure.event_text.as_ref())
            .map(|(number, text)| format!(" (event {number}: {text})"));
        let (name, event) = (task.name(), event.unwrap_or_default());
        let others = task.regressed.iter().filter(|name| **name != check.name);
        let others: Vec<String> = others.map(|name| format!("`{name}`")).collect();
        let also = match others.is_empty() {
            true => String::new(),
            false => format!(" Also dropped: {}.", others.join(", ")),
        };
        Some(format!(
            "{name}: `{}` passed {before}{} at head. Sample {}: {}{event}.{also}",
            check.name, check.head, failure.sample, failure.why
        ))
    }

    pub(super) fn by_urgency(&self) -> Vec<&TaskResult> {
        let mut tasks: Vec<&TaskResult> = self.tasks.iter().collect();
        tasks.sort_by_key(|task| task.urgency());
        tasks
    }

    fn provenance(&self) -> String {
        let provider = &self.provider;
        let about: Vec<&str> =
            provider.version.iter().chain(&provider.models).map(String::as_str).collect();
        let about =
            if about.is_empty() { String::new() } else { format!(" ({})", about.join(", ")) };
        let design = match self.design {
            Design::Fixed => "fixed design".into(),
            _ => format!("{} of them follow-up", self.follow_up_samples),
        };
        // A model call that was under way when its sample stopped reports nothing.
        let bound = if self.samples_stopped > 0 { "at least " } else { "" };
        let cost = cell(self.cost.map(|cost| format!(", {bound}${cost:.2}")));
        let samples = text::count(self.samples_run, "sample");
        format!(
            "{samples} from {}{about}, {design}{cost}. Seed {}; stored in {}.",
            provider.name, self.seed, self.run
        )
    }
}
