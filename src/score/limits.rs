//! The `at_most` check.

use super::decision::Unrecorded;
use super::timeline::Events;
use super::{Decision, Doubt, Scorer};
use crate::pack::Limits;
use crate::transcript::Transcript;

impl Scorer<'_> {
    pub(super) fn at_most(&self, limits: &Limits, events: Events) -> Decision {
        let is_whole = events.len() == self.transcript.events.len();
        let events = &self.transcript.events[events];
        let usage = Transcript::usage(events);
        let tokens = usage.input.into_iter().chain(usage.output).reduce(u64::saturating_add);
        let calls = events.iter().filter(|event| event.act.is_tool_call()).count() as f64;
        // Where calls may be missing, the count is good only once it is already too high.
        let are_calls_known =
            self.transcript.gap.is_none() || limits.tool_calls.is_some_and(|limit| calls > limit);
        Decision::worst([
            within("turns", limits.turns, usage.calls.map(|calls| calls as f64)),
            within("tool calls", limits.tool_calls, are_calls_known.then_some(calls)),
            within("tokens", limits.tokens, tokens.map(|tokens| tokens as f64)),
            within("seconds", limits.seconds, self.transcript.seconds.filter(|_| is_whole)),
            within("dollars", limits.cost, usage.cost),
        ])
    }
}

fn within(unit: &'static str, limit: Option<f64>, used: Option<f64>) -> Decision {
    let Some(limit) = limit else { return Decision::pass() };
    let Some(used) = used else {
        return Decision::undecided(Doubt::NotRecorded(Unrecorded::Usage(unit)));
    };
    let shown = (used * 1e4).round() / 1e4;
    Decision::pass_if(used <= limit + 1e-12, format!("used {shown} {unit}; the limit is {limit}"))
}
