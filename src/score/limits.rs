//! The `at_most` check.

use super::decision::Unrecorded;
use super::timeline::Events;
use super::{Decision, Doubt, Scorer};
use crate::model::pack::Limits;
use crate::model::transcript::{Change, Transcript};

impl Scorer<'_> {
    pub(super) fn at_most(&self, limits: &Limits, events: Events) -> Decision {
        let is_whole = events.len() == self.transcript.events.len();
        let events = &self.transcript.events[events];
        let usage = Transcript::usage(events);
        let tokens = usage.input.into_iter().chain(usage.output).reduce(u64::saturating_add);
        let calls = events.iter().filter(|event| event.is_own_call()).count() as f64;
        // Where calls may be missing, the count is good only once it is already too high.
        let are_calls_known =
            self.transcript.gap.is_none() || limits.tool_calls.is_some_and(|limit| calls > limit);
        // A provider that shows no actions still counts all that its model used.
        let is_partial = self.timeline.gap_in_a_log().is_some() && !self.transcript.is_blind;
        let known = |used: Option<f64>, limit: Option<f64>| {
            used.filter(|used| !is_partial || Some(*used) > limit)
        };
        let decisions = [
            within("turns", limits.turns, known(usage.calls.map(|n| n as f64), limits.turns)),
            within("tool calls", limits.tool_calls, are_calls_known.then_some(calls)),
            within("tokens", limits.tokens, known(tokens.map(|n| n as f64), limits.tokens)),
            within("seconds", limits.seconds, self.transcript.seconds.filter(|_| is_whole)),
            within("dollars", limits.cost, known(usage.cost, limits.cost)),
            within(
                "changed files",
                limits.files_changed,
                self.changed_files().map(|files| files.count() as f64),
            ),
            within(
                "changed lines",
                limits.lines_changed,
                self.changed_lines().map(|lines| lines as f64),
            ),
        ];
        Decision::worst(decisions.into_iter().flatten())
    }

    fn changed_files(&self) -> Option<impl Iterator<Item = &Change>> {
        let changes =
            self.transcript.changes.as_ref().filter(|_| self.unseen_changes(|_| true).is_none())?;
        Some(changes.iter().filter(|change| change.ignored.is_none() && !change.undone))
    }

    fn changed_lines(&self) -> Option<u64> {
        let count = |lines: &Option<String>| Some(lines.as_ref()?.lines().count() as u64);
        let in_file = |change: &Change| Some(count(&change.added)? + count(&change.removed)?);
        let files = self.changed_files()?;
        self.transcript.lines_changed.or_else(|| files.map(in_file).sum())
    }
}

/// Nothing where no limit is set.
fn within(unit: &'static str, limit: Option<f64>, used: Option<f64>) -> Option<Decision> {
    let limit = limit?;
    let Some(used) = used else {
        return Some(Decision::undecided(Doubt::NotRecorded(Unrecorded::Usage(unit))));
    };
    let shown = (used * 1e4).round() / 1e4;
    let why = format!("used {shown} {unit}; the limit is {limit}");
    Some(Decision::pass_if(used <= limit + 1e-12, why))
}
