//! The commands that a comparison's report ends with.

use super::{Document, cell, run_argument};
use crate::run::results::{ArmResult, Comparison};
use crate::statistics::{TASK_MARGIN, TaskVerdict, Verdict};
use crate::support::text::quote;
use std::collections::BTreeSet;

/// A command names no more tasks than this one by one.
const MOST_TASKS: usize = 20;

/// What names an arm in a command, after a space. The working tree needs nothing.
fn argument(arm: &ArmResult) -> String {
    arm.argument.as_deref().map(|name| format!(" {}", quote(name))).unwrap_or_default()
}

impl Comparison {
    pub(super) fn next_steps(&self, document: &mut Document) {
        if self.base_provider.is_some() {
            return self.next_steps_with_a_new_provider(document);
        }
        if let Some(base) = self.base.as_ref().filter(|_| self.could_draft()) {
            let command =
                format!("prunecheck draft --base{}{}", argument(base), self.provider_options());
            document.next("have your agent write tasks for the untested rules", command);
        }
        let (purpose, command) = self.next_step();
        document.next(purpose, command);
        if self.extendable && self.has_missed_only_its_margin() {
            let (purpose, command) = self.way_to_settle();
            document.next(purpose, command);
        }
        if let (Verdict::Regression, Some(base)) = (self.verdict, &self.base) {
            let [base, head] = [base, &self.head].map(argument);
            let options = self.options();
            let search = format!("prunecheck ablate{head} --base{base}{options}");
            document.next("find the change that broke it", search);
            // A mended head is another commit, so only a branch or a tag can name it.
            let is_a_name =
                self.head.commit.as_ref().is_some_and(|id| !id.starts_with(&self.head.label))
                    && !self.head.label.contains(['~', '^', '@'])
                    && self.head.label != "HEAD";
            let head =
                if is_a_name { format!(" {}", quote(&self.head.label)) } else { String::new() };
            let recheck =
                format!("prunecheck compare{base}{head}{options}{} --quick", self.same_tasks());
            document.next("once head is mended, check what broke first and then the rest", recheck);
        }
    }

    fn next_steps_with_a_new_provider(&self, document: &mut Document) {
        if !self.verdict.passes() {
            let (purpose, command) = self.next_step();
            document.next(purpose, command);
        }
        if self.verdict != Verdict::Incomplete {
            document.next(
                format!("find the rules that {} does not need", self.provider.name),
                format!("prunecheck ablate{}{}", argument(&self.head), self.provider_options()),
            );
        }
    }

    /// `draft` works on the working tree, and the simulated agent writes no tasks.
    fn could_draft(&self) -> bool {
        self.passes_with_untested_rules()
            && self.rules.lacks_checks()
            && self.head.argument.is_none()
            && !self.provider.simulated
    }

    fn provider_options(&self) -> String {
        format!(" --provider {}{}", quote(&self.provider.name), self.sandbox)
    }

    fn command(&self) -> &'static str {
        if self.base.is_some() { "compare" } else { "run" }
    }

    /// A new run with the same refs and provider.
    fn again(&self) -> String {
        let refs: String = self.base.iter().chain([&self.head]).map(argument).collect();
        let base_provider = self.base_provider.as_ref();
        let base_provider =
            cell(base_provider.map(|it| format!(" --base-provider {}", quote(&it.name))));
        format!("prunecheck {}{refs}{base_provider}{}", self.command(), self.options())
    }

    /// Those without which a new run would see something else.
    fn options(&self) -> String {
        let whole = if self.whole && self.is_of_todays_policy { " --whole" } else { "" };
        self.provider_options() + whole
    }

    /// The options that choose this run's tasks again, or failing that their packs.
    fn same_tasks(&self) -> String {
        if self.left_out.is_empty() {
            return String::new();
        }
        if self.affected {
            return " --affected".into();
        }
        if self.tasks.len() <= MOST_TASKS {
            return self
                .tasks
                .iter()
                .map(|task| format!(" --task={}", quote(&task.name())))
                .collect();
        }
        let packs: BTreeSet<&String> = self.tasks.iter().map(|task| &task.pack).collect();
        packs.into_iter().map(|pack| format!(" --pack={}", quote(pack))).collect()
    }

    fn next_step(&self) -> (&'static str, String) {
        let run = run_argument(&self.run);
        let show = |sample: usize| format!("prunecheck show {sample} {run}");
        let urgent = self.by_urgency().into_iter().find_map(|task| task.failure.as_ref());
        match (self.verdict, urgent, self.errors.first()) {
            (Verdict::Regression | Verdict::BelowThreshold, Some(failure), _) => {
                ("see what went wrong", show(failure.sample))
            }
            _ if self.shard.is_some() && !self.resumable => ("look at one of its samples", show(1)),
            _ if self.extendable => (
                "settle it with more samples",
                format!(
                    "prunecheck {} --resume {run} --max-samples {}{}",
                    self.command(),
                    2 * self.samples_run,
                    self.sandbox
                ),
            ),
            _ if self.resumable => (
                "take the rest of the samples",
                format!("prunecheck {} --resume {run}{}", self.command(), self.sandbox),
            ),
            (Verdict::Incomplete, _, Some(error)) => ("see one of the errors", show(error.sample)),
            (Verdict::Incomplete, Some(failure), _) => {
                ("see one of the failures", show(failure.sample))
            }
            (Verdict::Incomplete, ..) => ("start a new run", self.again()),
            (Verdict::Inconclusive, ..) => self.way_to_settle(),
            _ if self.base.is_none() => {
                ("see how it has gone over time", "prunecheck history".into())
            }
            _ => (
                "put the result in your pull request",
                format!("prunecheck report {run} --format markdown"),
            ),
        }
    }

    fn way_to_settle(&self) -> (&'static str, String) {
        if let Some(margin) = self.margin.filter(|_| self.has_missed_only_its_margin()) {
            let (purpose, margin) = match self.drop_still_possible {
                None => ("try again, after the outage", margin),
                Some(_) if margin < TASK_MARGIN => {
                    ("try a wider margin", (2.0 * margin).min(TASK_MARGIN))
                }
                Some(_) => ("try again on fresh samples", margin),
            };
            let points = (1e4 * margin).round() / 100.0;
            return (purpose, format!("{}{} --margin {points}", self.again(), self.same_tasks()));
        }
        let suspects = self.with(TaskVerdict::Suspect).take(MOST_TASKS);
        let mut tasks: String =
            suspects.map(|task| format!(" --task={}", quote(&task.name()))).collect();
        if tasks.is_empty() || self.with(TaskVerdict::Unfinished).next().is_some() {
            tasks = self.same_tasks();
        }
        let rounds = self.tasks.iter().map(|task| task.samples).max().unwrap_or(3);
        ("settle it on fresh samples", format!("{}{tasks} --samples {}", self.again(), 3 * rounds))
    }
}
