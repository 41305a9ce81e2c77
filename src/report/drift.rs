//! The top of a history: what has drifted, and what changed just before.

use super::document::as_code;
use super::{Document, Tone, cell};
use crate::run::results::history::{Condition, Drift, History, Point};
use crate::statistics::drift::Certainty;
use crate::support::text::{self, count, quote};
use std::collections::BTreeSet;

const MOST_DRIFTS: usize = 10;

impl Drift {
    fn is_a_drop(&self) -> bool {
        self.after.rate() < self.before.rate()
    }
}

impl History {
    /// `last` is the latest of its runs.
    pub(super) fn opening(&self, last: &Point) -> Document {
        let mut document = Document::headline(Tone::Neutral, self.headline());
        let served = text::list(&last.models, 3);
        let model = self.series.model.clone().or((!served.is_empty()).then_some(served));
        document.text(format!(
            "This is the history of the provider {}{}{}, from {} to {}.",
            last.provider,
            cell(model.map(|model| format!(" with the model {model}"))),
            cell(self.series.branch.as_ref().map(|branch| format!(" on the branch {branch}"))),
            day(&self.runs[0]),
            day(last),
        ));
        let gaps: BTreeSet<_> =
            self.drifts.iter().map(|drift| (drift.until, drift.since)).collect();
        for (until, since) in gaps.into_iter().rev() {
            document.heading(format!("Since the run of {}", day(&self.runs[since])));
            document.text(self.what_changed_between(until, since));
            let drifts =
                self.drifts.iter().filter(|drift| (drift.until, drift.since) == (until, since));
            document.bullets("", drifts.map(|drift| self.describe(drift)), MOST_DRIFTS);
        }
        if !self.drifts.is_empty() {
            document.heading("The runs");
        }
        document
    }

    fn headline(&self) -> String {
        let sure = self.drifts.iter().filter(|drift| drift.certainty == Certainty::Sure).count();
        let finding = match (sure, self.drifts.len() - sure) {
            _ if self.runs.len() < 2 => "too few to show a drift".into(),
            (0, 0) => "no drift was detected".into(),
            (0, possible) => format!("{} may have drifted", count(possible, "check")),
            (sure, 0) => format!("{} drifted", count(sure, "check")),
            (sure, possible) => {
                format!("{} drifted, and {possible} more may have", count(sure, "check"))
            }
        };
        let is_simulated = self.runs.iter().any(|point| point.simulated);
        let simulated = if is_simulated { " (with a simulated agent)" } else { "" };
        format!("History of {}: {finding}{simulated}", count(self.runs.len(), "run"))
    }

    /// All that changed after the run at one position, up to the run at another.
    fn changes_between(&self, until: usize, since: usize) -> BTreeSet<&Condition> {
        self.runs[until + 1..=since].iter().flat_map(|run| &run.changed).collect()
    }

    fn what_changed_between(&self, until: usize, since: usize) -> String {
        let (before, after) = (&self.runs[until], &self.runs[since]);
        let changed = self.changes_between(until, since);
        let files: BTreeSet<&String> =
            self.runs[until + 1..=since].iter().flat_map(|run| &run.changed_files).collect();
        let describe = |condition: &Condition| match condition {
            Condition::Instructions => {
                format!("the instructions ({})", text::list(&files, 4))
            }
            Condition::Model => format!(
                "the model that served it (from {} to {})",
                text::list(&before.models, 2),
                text::list(&after.models, 2)
            ),
            Condition::Cli => format!(
                "the agent's version (from {} to {})",
                cell(before.version.as_ref()),
                cell(after.version.as_ref())
            ),
            Condition::Settings => "the provider's program, or the settings".into(),
            Condition::Tasks => "the tasks".into(),
            Condition::Code => "the code".into(),
        };
        if changed.is_empty() {
            return "Nothing that prunecheck records changed just before it, so the model itself may have.".into();
        }
        format!(
            "What changed just before it: {}.",
            text::list(changed.into_iter().map(describe), 6)
        )
    }

    fn describe(&self, drift: &Drift) -> String {
        let verb = match (drift.certainty, drift.is_a_drop()) {
            (Certainty::Sure, true) => "fell",
            (Certainty::Sure, false) => "rose",
            (Certainty::Possible, true) => "may have fallen",
            (Certainty::Possible, false) => "may have risen",
        };
        let mut sentences =
            format!("{} {verb}, from {} to {}.", as_code(&drift.check), drift.before, drift.after);
        for rule in drift.rules.iter().map(|position| &self.rules[*position]) {
            sentences += &format!(
                " It tests \"{}\" ({}:{}).",
                text::excerpt(&rule.text, 140),
                rule.file,
                rule.line
            );
        }
        sentences
    }

    /// A drop that came with a change to the instructions can be put to a fair test.
    pub(super) fn add_way_to_test_a_drift(&self, document: &mut Document) {
        for drift in self.drifts.iter().filter(|drift| drift.is_a_drop()) {
            let (before, after) = (&self.runs[drift.until], &self.runs[drift.since]);
            let [old, new] = [before, after].map(|it| it.commit.as_ref().or(it.on_commit.as_ref()));
            if let (Some(old), Some(new)) = (old, new)
                && old != new
                && self.changes_between(drift.until, drift.since).contains(&Condition::Instructions)
            {
                let provider = quote(&after.provider);
                let command =
                    format!("prunecheck compare {old:.10} {new:.10} --provider {provider}");
                return document.next("test whether the instructions caused it", command);
            }
        }
    }
}

fn day(point: &Point) -> String {
    point.started.strftime("%Y-%m-%d").to_string()
}
