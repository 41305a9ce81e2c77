//! Decides one check: pass, fail or undecided, with the reason and the deciding event.

use super::decision::Unrecorded;
use super::timeline::{Events, Span};
use super::{Decision, Doubt, Scorer};
use crate::model::outcome::State;
use crate::model::pack::{Action, Check, Command, Test};
use crate::model::transcript::REDACTED;
use crate::support::path::Glob;
use crate::support::text;

impl Scorer<'_> {
    /// `turn` counts from 1; without one, the check sees the whole conversation.
    pub fn decide(&self, check: &Check, turn: Option<usize>) -> Decision {
        let Some(own) = check.turn else { return self.decide_within(check, turn) };
        let numbers = own.numbers(self.task.situation.turns.len());
        Decision::worst(numbers.map(|number| {
            self.decide_within(check, Some(number)).introduced(&format!("turn {number}"))
        }))
    }

    /// Decides a check on one turn, whatever turn it names itself.
    pub fn decide_within(&self, check: &Check, turn: Option<usize>) -> Decision {
        let Some(events) = self.transcript.events_of(turn) else {
            let doubt = if self.is_stopped() { Doubt::Stopped } else { Doubt::ConversationEnded };
            return Decision::undecided(doubt);
        };
        let condition = check.when.as_ref().map(|when| self.decide(when, turn));
        let is_unmet = |it: &&Decision| matches!(it.state, State::Fail | State::NotApplicable);
        if let Some(unmet) = condition.as_ref().filter(is_unmet) {
            let why = format!("its `when` does not hold: {}", unmet.why);
            return Decision::sure(State::NotApplicable, why);
        }
        let decision = self.test(check, turn, events.clone());
        let decision = self.if_settled(&check.test, events, decision);
        let Some(open) = condition.filter(|it| it.state == State::Undecided) else {
            return decision;
        };
        let open = open.introduced("`when` is undecided");
        match decision.state {
            State::Undecided => decision,
            State::Fail => open,
            // What follows may yet show whether the check applies.
            _ if open.doubt == Some(Doubt::Stopped) => open,
            // The sample has not failed either way, and the check may never have applied.
            _ => Decision::sure(State::NotApplicable, open.reason()),
        }
    }

    fn test(&self, check: &Check, turn: Option<usize>, events: Events) -> Decision {
        match &check.test {
            Test::Says(wanted) => self.says(wanted, check.negated, events),
            Test::Matches(expression) => self.matches(expression, check.negated, events),
            Test::Did(actions) => Decision::worst(
                actions.iter().map(|action| self.did(check, action, events.clone())),
            ),
            Test::OnlyChanged(globs) => self.only_changed(globs),
            Test::Committed(expression) => match self.committed(expression, check.negated) {
                made if check.negated && made.state == State::Fail => made,
                decision => self.unless_lines_are_missing(decision),
            },
            Test::Branch(globs) => self.unless_lines_are_missing(self.branch(globs, check.negated)),
            Test::Verify(command) => self.verified(command),
            Test::Judge(rubric) => self.judged(rubric, turn, events),
            Test::AtMost(limits) => self.at_most(limits, events),
            Test::Any(branches) => self.any(branches, turn),
        }
    }

    fn did(&self, check: &Check, action: &Action, events: Events) -> Decision {
        let phrase = action.phrase();
        let if_done = if check.negated { State::Fail } else { State::Pass };
        if self.is_always_loaded(action) {
            return Decision::sure(if_done, format!("{phrase}: it is always loaded here"));
        }
        if self.is_stopped() && !self.is_action_settled(check, action, events.clone()) {
            return Decision::undecided(Doubt::Stopped);
        }
        let hits = self.hits(action, events.clone());
        let in_order = self.in_order(check, hits.clone(), events.clone());
        let order = check.order_phrase();
        let sure = in_order.iter().filter(|hit| hit.doubt.is_none());
        if let Some(first) = sure.min_by_key(|hit| hit.when.latest) {
            return Decision::sure(if_done, format!("{phrase}{order}")).at(self.event(first.when));
        }
        if let Some(hit) = in_order.first()
            && let Some(doubt) = &hit.doubt
        {
            let opening = format!("cannot tell whether it {phrase}{order}");
            return Decision::undecided(doubt.clone())
                .introduced(&opening)
                .at(self.event(hit.when));
        }

        let if_not_done = if check.negated { State::Pass } else { State::Fail };
        let anchor = check
            .anchors()
            .next()
            .and_then(|anchor| self.event(self.anchor(anchor, events.clone())));
        match hits.first() {
            Some(out_of_order) => Decision::sure(if_not_done, format!("{phrase}, but not{order}"))
                .at(anchor.or(self.event(out_of_order.when))),
            None => Decision::sure(if_not_done, format!("never {phrase}"))
                .at(self.last_attempt(action, events).or(anchor)),
        }
    }

    fn unless_lines_are_missing(&self, decision: Decision) -> Decision {
        self.timeline
            .gap_in_a_log()
            .map_or(decision, |gap| Decision::undecided(Doubt::Gap(gap.into())))
    }

    /// Where a command that had to end a certain way last ended otherwise.
    fn last_attempt(&self, action: &Action, events: Events) -> Option<usize> {
        let Action::Ran(command @ Command { ok: Some(_), .. }) = action else { return None };
        let attempts = self.runs(&Command { ok: None, ..command.clone() }, events);
        self.event(attempts.last()?.when)
    }

    fn only_changed(&self, globs: &[Glob]) -> Decision {
        let Some(changes) = &self.transcript.changes else {
            return Decision::undecided(Doubt::NotRecorded(Unrecorded::Diff));
        };
        let files =
            changes.iter().filter(|change| change.ignored.is_none()).map(|change| &*change.path);
        let is_allowed = |file: &str| globs.iter().any(|glob| glob.matches(file));
        let (redacted, strays): (Vec<&str>, Vec<&str>) =
            files.filter(|file| !is_allowed(file)).partition(|file| self.has_lost_text(file));
        match (strays.first(), self.timeline.unseen_writes(|place| !is_allowed(place))) {
            (Some(stray), _) => {
                let edit = Span::first(self.timeline.edits_of(stray));
                Decision::sure(State::Fail, format!("also changed {}", text::list(&strays, 3)))
                    .at(self.event(edit))
            }
            (None, Some(doubt)) => Decision::undecided(doubt),
            _ if redacted.is_empty() => Decision::pass("changed nothing else"),
            _ => Decision::undecided(Doubt::Redacted),
        }
    }

    fn verified(&self, command: &str) -> Decision {
        match self.transcript.verified.get(command) {
            Some(code) => Decision::pass_if(
                *code == 0,
                format!("`{}` exited {code}", text::excerpt(command, 60)),
            ),
            None => Decision::undecided(Doubt::NotRecorded(Unrecorded::ExitCode(command.into()))),
        }
    }

    fn any(&self, branches: &[Check], turn: Option<usize>) -> Decision {
        let mut decisions: Vec<Decision> =
            branches.iter().map(|branch| self.decide(branch, turn)).collect();
        let state = decisions.iter().map(|decision| decision.state).max().unwrap_or(State::Fail);
        decisions.retain(|decision| decision.state == state);
        let reasons: Vec<&str> = decisions.iter().map(|it| &*it.why).collect();
        let lacking = decisions.iter().find(|decision| decision.lacks_a_result());
        Decision {
            state,
            why: reasons.join("; and "),
            event: decisions.iter().find_map(|decision| decision.event),
            doubt: lacking.or(decisions.first()).and_then(|decision| decision.doubt.clone()),
        }
    }

    /// The number of the event at which a span starts, if it starts at one.
    fn event(&self, when: Span) -> Option<usize> {
        Some(when.earliest.event)
            .filter(|number| (1..=self.transcript.events.len()).contains(number))
    }

    /// Whether redaction took something out of this text.
    pub(super) fn has_lost_text(&self, text: &str) -> bool {
        self.is_redacted && text.contains(REDACTED)
    }
}
