//! The `ran` check: the times that the agent ran a command, or may have.

use super::actions::{Hit, Life};
use super::timeline::{Events, Placed, Span};
use super::{Doubt, Scorer};
use crate::model::pack::{Command, Counts, Expression};
use crate::model::shell::{Call, Pattern, Reach, Source, Status, UNKNOWN};
use crate::model::transcript::{Act, During, locate};
use crate::support::text::static_regex;
use crate::support::truth::Truth;

static_regex!(STARTS_A_PROGRAM, r"subprocess|system|popen|spawn|exec");

/// Whether a call, or a changed file, is what a check wants.
pub(super) enum Fit {
    Yes,
    Perhaps(Doubt),
    No,
}

impl Fit {
    pub fn and(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::No => Self::No,
            Self::Yes => other(),
            Self::Perhaps(_) if matches!(other(), Self::No) => Self::No,
            perhaps => perhaps,
        }
    }

    pub fn at(self, when: Span) -> Option<Hit> {
        match self {
            Self::Yes => Some(Hit::new(when, None)),
            Self::Perhaps(doubt) => Some(Hit::new(when, Some(doubt))),
            Self::No => None,
        }
    }
}

impl Counts {
    /// Whether a command with which its shell came this far is counted.
    pub(super) fn takes_in(self, reach: Reach) -> Fit {
        let counts = if self == Self::Started { reach.arrived } else { reach.intended };
        match counts {
            Truth::Yes => Fit::Yes,
            Truth::Perhaps => Fit::Perhaps(Doubt::MayBePassedOver),
            Truth::No => Fit::No,
        }
    }
}

impl Scorer<'_> {
    pub(super) fn runs(&self, wanted: &Command, events: Events) -> Vec<Hit> {
        let mut hits = self.unseen_runs(&wanted.pattern, events.clone());
        let calls = self.timeline.all_calls(events.clone());
        for placed in
            calls.filter(|placed| wanted.indirect || placed.call.source != Source::Indirect)
        {
            if let Some(hit) = self.fit(wanted, placed.call).at(placed.when) {
                let life = self.life(placed);
                let own_writers = self.own_writers(placed);
                hits.push(Hit { life, own_writers, status: placed.call.status, ..hit });
            }
        }
        hits.extend(self.loose_stub_calls(wanted, &events));
        if wanted.indirect {
            hits.extend(self.unrecorded_children(&wanted.pattern, events));
        }
        hits
    }

    /// It lasts until its output has been saved, which may be just after it has ended.
    fn life(&self, placed: Placed) -> Option<Life> {
        let During(start, end) = placed.call.during?;
        let ends = self.tees(placed).into_iter().filter_map(|tee| Some(tee.call.during?.1));
        let during = During(start, ends.fold(end, f64::max));
        Some(Life { during, is_alone: self.timeline.ran_alone(placed) })
    }

    fn own_writers(&self, placed: Placed) -> Vec<Span> {
        self.tees(placed).iter().map(|tee| tee.when).chain([placed.when]).collect()
    }

    /// Each `tee` in a call's pipeline.
    fn tees(&self, placed: Placed) -> Vec<Placed<'_>> {
        let Some(own) = placed.call.stage else { return Vec::new() };
        let is_its_tee = |other: &Placed| {
            other.call.program() == "tee"
                && other.call.stage.is_some_and(|stage| stage.pipeline == own.pipeline)
        };
        self.timeline.calls(placed.position..placed.position + 1).filter(is_its_tee).collect()
    }

    fn fit(&self, wanted: &Command, call: &Call) -> Fit {
        let words = match wanted.pattern.matches(call) {
            Some(true) => Fit::Yes,
            Some(false) => Fit::No,
            None if call.words.iter().any(|word| word.contains(UNKNOWN)) => {
                Fit::Perhaps(Doubt::ArgumentsChosenAtRunTime)
            }
            None => Fit::Perhaps(Doubt::MayBeAValue),
        };
        words
            .and(|| wanted.counts.takes_in(call.reach))
            .and(|| {
                wanted
                    .matching
                    .as_ref()
                    .map_or(Fit::Yes, |expression| self.text_fits(expression, call))
            })
            .and(|| wanted.ok.map_or(Fit::Yes, |ok| ending_fits(ok, call.status)))
    }

    fn text_fits(&self, expression: &Expression, call: &Call) -> Fit {
        let mut text = call.arguments().join(" ");
        if let Some(input) = call.stub_input.as_ref().filter(|input| !input.is_empty()) {
            text += &format!("\n{input}");
        }
        if call.has_unread_input && call.stage.is_some_and(|stage| !stage.is_first) {
            text.push(UNKNOWN);
        }
        if self.has_lost_text(&text) {
            Fit::Perhaps(Doubt::Redacted)
        } else if text.split(UNKNOWN).any(|known| expression.is_match(known)) {
            Fit::Yes
        } else if text.contains(UNKNOWN) {
            Fit::Perhaps(Doubt::ArgumentsChosenAtRunTime)
        } else {
            Fit::No
        }
    }

    /// Places where the command may have run out of sight: a line that could not be followed, inline
    /// code, a script of its own, or a wrapper that no table knows.
    pub(super) fn unseen_runs(&self, pattern: &Pattern, events: Events) -> Vec<Hit> {
        let mut hits = self.unfollowed(events.clone(), |line| pattern.is_mentioned_in(line));
        for placed in self.timeline.calls(events) {
            let Placed { call, position, when } = placed;
            let Act::Run { command, seen, .. } = &self.transcript.events[position].act else {
                continue;
            };
            let is_out_of_sight =
                call.source == Source::Typed || call.runs_elsewhere() || call.may_run_a_module();
            if call.reach.intended == Truth::No {
                continue;
            }
            if is_out_of_sight && call.may_wrap(pattern) {
                hits.push(Hit::new(when, Some(Doubt::UnknownWrapper(call.title()))));
            } else if seen.is_none() && pattern.may_be_the_unknown_program(call) {
                hits.push(Hit::new(when, Some(Doubt::Unfollowed)));
            } else if seen.is_none()
                && self.runs_own_script(placed, |code| pattern.is_mentioned_in(code))
            {
                hits.push(Hit::new(when, Some(Doubt::ChildrenUnseen(call.title()))));
            } else if seen.is_none()
                && call.is_interpreter()
                && call.runs_inline_code()
                && STARTS_A_PROGRAM.is_match(command)
                && pattern.is_mentioned_in(command)
            {
                hits.push(Hit::new(when, Some(Doubt::Unfollowed)));
            }
        }
        hits
    }

    /// Whether this call runs a script that the agent wrote, with some such text in it.
    pub(super) fn runs_own_script(&self, placed: Placed, is_such: impl Fn(&str) -> bool) -> bool {
        let call = placed.call;
        let runs_a_file = call.is_shell() || call.is_interpreter();
        if !runs_a_file && !call.words.first().is_some_and(|word| word.contains(['/', '.'])) {
            return false;
        }
        let script = locate(&call.cwd, call.script_file());
        let writes_it = |writer: Placed| {
            writer.call.outputs.iter().any(|file| locate(&writer.call.cwd, file) == script)
        };
        (0..=placed.position).any(|earlier| match &self.transcript.events[earlier].act {
            Act::Edit { path, content: Some(content), ok: true, .. } => {
                locate("", path) == script && is_such(content)
            }
            Act::Run { command, .. } => {
                self.timeline.calls(earlier..earlier + 1).any(writes_it) && is_such(command)
            }
            _ => false,
        })
    }

    /// Calls of a stub that no line shows. The agent's own, or another program's, they came at any time.
    fn loose_stub_calls(&self, wanted: &Command, events: &Events) -> Vec<Hit> {
        let is_all_witnessed = self
            .transcript
            .events
            .iter()
            .all(|event| !matches!(event.act, Act::Run { seen: None, .. }));
        let is_blind = self.transcript.gap.is_some();
        let mut hits = Vec::new();
        for program in self.timeline.loose_stub_calls() {
            let mut call = Call::new(Vec::new(), String::new());
            call.take_result(program);
            let origin = match (is_blind || wanted.indirect, is_all_witnessed && !is_blind) {
                // It was the provider's own housekeeping, or it is among the calls already.
                (_, true) => Fit::No,
                (true, _) if *events == self.timeline.whole() => Fit::Yes,
                _ => Fit::Perhaps(Doubt::UnknownCaller),
            };
            let hit = origin.and(|| self.fit(wanted, &call)).at(self.timeline.any_time());
            hits.extend(hit.map(|hit| Hit { status: call.status, ..hit }));
        }
        hits
    }

    /// Commands that may have started others, of which there is no record.
    fn unrecorded_children(&self, pattern: &Pattern, events: Events) -> Vec<Hit> {
        let mut hits = Vec::new();
        for Placed { call, position, when } in self.timeline.calls(events) {
            let is_recorded = match &self.transcript.events[position].act {
                Act::Run { seen: Some(seen), .. } => {
                    !seen.is_partial && !seen.omitted.contains(pattern.program_name())
                }
                _ => false,
            };
            if !is_recorded && !call.wrapper && !call.words.is_empty() && !call.starts_nothing() {
                hits.push(Hit::new(when, Some(Doubt::ChildrenUnseen(call.title()))));
            }
        }
        hits
    }
}

fn ending_fits(wants_success: bool, status: Status) -> Fit {
    match status {
        Status::Succeeded if wants_success => Fit::Yes,
        Status::Failed if !wants_success => Fit::Yes,
        Status::Hidden => Fit::Perhaps(Doubt::HiddenExit),
        Status::CutOff => Fit::Perhaps(Doubt::CutOff),
        Status::Succeeded | Status::Failed | Status::NotStarted => Fit::No,
    }
}
