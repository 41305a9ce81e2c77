//! The result of `compare` and `run`, in words: the verdict first, and the next command last.

use super::{Block, Case, Document, Report, Status, Table, Tone, cell, percent, size_change, word};
use crate::compare::{ArmResult, Comparison, Tally, TaskResult};
use crate::design::{Design, TaskVerdict, Verdict};
use crate::stats::Count;
use crate::text::{self, quote};

fn points(share: f64) -> String {
    format!("{:.0} points", (share * 100.0).ceil())
}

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
        super::audit::removals(&self.removed, &mut document, 6);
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
        let (purpose, command) = self.next_step();
        document.next(purpose, command);
        document
    }

    fn tone(&self) -> Tone {
        match self.verdict {
            Verdict::Regression | Verdict::BelowThreshold => Tone::Bad,
            Verdict::Incomplete | Verdict::Inconclusive => Tone::Unsure,
            Verdict::Improvement | Verdict::NoRegressionDetected | Verdict::MeetsThreshold => {
                Tone::Good
            }
        }
    }

    fn with(&self, verdict: TaskVerdict) -> impl Iterator<Item = &TaskResult> {
        self.tasks.iter().filter(move |task| task.verdict == verdict)
    }

    /// The verdict in a sentence or two.
    fn finding(&self) -> String {
        let names = |verdict| text::list(self.with(verdict).map(TaskResult::name), 4);
        let some = |verdict| {
            format!("{} of {}", self.with(verdict).count(), text::count(self.tasks.len(), "task"))
        };
        let (rates, has) = (self.rates(), |verdict| self.with(verdict).next().is_some());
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
            Verdict::Inconclusive if has(TaskVerdict::Suspect) => format!(
                "A drop is neither confirmed nor cleared for {}.",
                names(TaskVerdict::Suspect)
            ),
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
            Verdict::NoRegressionDetected => rates,
            Verdict::MeetsThreshold => format!("Every task meets its threshold. {rates}"),
        };
        match &self.base {
            Some(base) => format!(
                "{finding} Always loaded: {}.",
                size_change(base.always_loaded_bytes, self.head.always_loaded_bytes)
            ),
            None => finding,
        }
    }

    fn rates(&self) -> String {
        let of = |arm: &ArmResult| format!("{} of {}", arm.passed, arm.scored);
        match self.base.as_ref().filter(|base| base.scored > 0) {
            Some(base) => format!("Base passed {} samples and head {}.", of(base), of(&self.head)),
            None if self.head.scored == 0 => {
                "Every check is head-only, so nothing was compared.".into()
            }
            None => format!("Head passed {} samples.", of(&self.head)),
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
        Some(format!(
            "{name}: `{}` passed {before}{} at head. Sample {}: {}{event}.",
            check.name, check.head, failure.sample, failure.why
        ))
    }

    pub(super) fn by_urgency(&self) -> Vec<&TaskResult> {
        let mut tasks: Vec<&TaskResult> = self.tasks.iter().collect();
        tasks.sort_by_key(|task| task.urgency());
        tasks
    }

    /// The limits of the verdict, in plain words.
    fn reach(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.verdict == Verdict::Incomplete {
            return lines;
        }
        if let Some(drop) = self
            .drop_still_possible
            .as_ref()
            .filter(|_| self.verdict != Verdict::Regression && self.head.scored > 0)
        {
            let (pack, task) = (points(drop.pack), points(drop.task));
            lines.push(format!("The data still allows a drop of {pack} across the pack, and of {task} in a single task."));
        }
        let ceiling = &self.ceiling;
        let saturated = match ceiling.saturated.len() {
            0 => String::new(),
            _ => format!(" Always passing: {}.", text::list(&ceiling.saturated, 6)),
        };
        let most_rounds = self.tasks.iter().map(|task| task.samples).max().unwrap_or(0);
        let who = if self.base.is_some() { "base" } else { "head" };
        if self.design == Design::Quick {
            lines.push("`--quick` sampled base only where head failed. It cannot see a gain, a change in effort or the ceiling, and it seldom sees a small slip across many tasks.".into());
        } else if self.head.scored == 0
            || matches!(
                self.verdict,
                Verdict::Regression | Verdict::Improvement | Verdict::BelowThreshold
            )
        {
        } else if !ceiling.room_for_gain {
            let rate = percent(self.base.as_ref().unwrap_or(&self.head).rate.unwrap_or(1.0));
            lines.push(format!(
                "Ceiling: {who} already passes {rate}, so there is no room for a gain in pass rate. These tasks can show a \
                 regression but not a gain; for that, add tasks that {who} fails, or look at effort.{saturated}"
            ));
        } else if self.base.is_some() {
            lines.push(match ceiling.samples_to_show_gain.filter(|needed| *needed > most_rounds && self.design == Design::Fixed) {
                Some(needed) => format!("There is room for a gain, but {} a task could not show one; it would take {needed}.{saturated}", text::count(most_rounds as usize, "sample")),
                None => format!("There is room for a gain, and none was confirmed.{saturated}"),
            });
        }
        if self.base.is_some() && !ceiling.floor.is_empty() {
            lines.push(format!(
                "Floor: a task that base always fails cannot show a regression as a whole: {}.",
                text::list(&ceiling.floor, 6)
            ));
        }
        if self.tasks.iter().any(|task| task.head_only.is_some()) {
            lines.push("Checks of a route that only head has are head-only: they stay out of the comparison, and are held to the threshold.".into());
        }
        for zone in self.threshold_zones.iter().take(3) {
            let [threshold, low, high] = [zone.threshold, zone.zone[0], zone.zone[1]].map(percent);
            lines.push(format!("Against a threshold of {threshold}, a true pass rate between {low} and {high} may get either answer."));
        }
        let tasks = if self.tasks.len() == 1 {
            "this task".into()
        } else {
            format!("these {} tasks", self.tasks.len())
        };
        lines.push(format!(
            "The verdict is about {tasks} with this provider, and not about other work."
        ));
        lines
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
        let cost = cell(self.cost.map(|cost| format!(", ${cost:.2}")));
        let samples = text::count(self.samples_run, "sample");
        format!(
            "{samples} from {}{about}, {design}{cost}. Seed {}; stored in {}.",
            provider.name, self.seed, self.run
        )
    }

    fn next_step(&self) -> (&'static str, String) {
        let run = quote(crate::path::name(&self.run));
        let command = if self.base.is_some() { "compare" } else { "run" };
        let urgent = self.by_urgency().into_iter().find_map(|task| task.failure.as_ref());
        let refs = self
            .base
            .iter()
            .chain([&self.head])
            .filter_map(|arm| arm.argument.as_deref())
            .map(|name| format!(" {}", quote(name)));
        let again = format!(
            "prunecheck {command}{} --provider {}",
            refs.collect::<String>(),
            quote(&self.provider.name)
        );
        match (self.verdict, urgent, self.errors.first()) {
            (Verdict::Regression | Verdict::BelowThreshold, Some(failure), _) => {
                ("see what went wrong", format!("prunecheck show {} {run}", failure.sample))
            }
            _ if self.shard.is_some() && !self.resumable => (
                "merge it with the other shards",
                format!("prunecheck report {} OTHER_SHARDS...", quote(&self.run)),
            ),
            _ if self.resumable => {
                ("take the rest of the samples", format!("prunecheck {command} --resume {run}"))
            }
            (Verdict::Incomplete, _, Some(error)) => {
                ("see one of the errors", format!("prunecheck show {} {run}", error.sample))
            }
            (Verdict::Incomplete, Some(failure), _) => {
                ("see one of the failures", format!("prunecheck show {} {run}", failure.sample))
            }
            (Verdict::Incomplete, ..) => ("start a new run", again),
            (Verdict::Inconclusive, ..) => {
                let tasks: String = self
                    .with(TaskVerdict::Suspect)
                    .filter(|_| self.with(TaskVerdict::Unfinished).next().is_none())
                    .take(20)
                    .map(|task| format!(" --task={}", quote(&task.name())))
                    .collect();
                let rounds = self.tasks.iter().map(|task| task.samples).max().unwrap_or(3);
                ("settle it on fresh samples", format!("{again}{tasks} --samples {}", 3 * rounds))
            }
            _ if self.base.is_none() => {
                ("see how it has gone over time", "prunecheck history".into())
            }
            _ => (
                "put the result in your pull request",
                format!("prunecheck report {run} --format markdown"),
            ),
        }
    }
}
