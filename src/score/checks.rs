//! Decides one check: pass, fail or undecided, with the reason and the deciding event.

use super::decision::Unrecorded;
use super::timeline::{Events, Span};
use super::{Decision, Doubt, Scorer};
use crate::model::outcome::State;
use crate::model::pack::{Check, Test};
use crate::model::transcript::{Transcript, WorkPlace};
use crate::support::redact::REDACTED;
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
            Test::OnlyChanged { allowed, except } => self.only_changed(allowed, except),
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

    fn unless_lines_are_missing(&self, decision: Decision) -> Decision {
        self.timeline
            .gap_in_a_log()
            .map_or(decision, |gap| Decision::undecided(Doubt::Gap(gap.into())))
    }

    fn verified(&self, command: &str) -> Decision {
        if let Some(doubt) = self.doubt_about_the_work_place() {
            return Decision::undecided(doubt);
        }
        match self.transcript.verified.get(command) {
            Some(&Transcript::VERIFY_TIMED_OUT) => Decision::undecided(Doubt::VerifyTimedOut),
            Some(code) => Decision::pass_if(
                *code == 0,
                format!("`{}` exited {code}", text::excerpt(command, 60)),
            ),
            None => Decision::undecided(Doubt::NotRecorded(Unrecorded::ExitCode(command.into()))),
        }
    }

    /// Why `verify` and `branch` cannot tell which checkout or branch to look at, if they cannot.
    pub(super) fn doubt_about_the_work_place(&self) -> Option<Doubt> {
        match self.transcript.work_place()? {
            WorkPlace::FirstCheckout | WorkPlace::Branch(_) => None,
            WorkPlace::Several(places) => Some(Doubt::WorkInSeveralPlaces(places.clone())),
            WorkPlace::OutOfSight(folder) => Some(Doubt::WorktreeOutOfSight(folder.clone())),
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
            was_blocked: decisions.iter().any(|decision| decision.was_blocked),
            why: reasons.join("; and "),
            event: decisions.iter().find_map(|decision| decision.event),
            doubt: lacking.or(decisions.first()).and_then(|decision| decision.doubt.clone()),
        }
    }

    /// The number of the event at which a span starts, if it starts at one.
    pub(super) fn event(&self, when: Span) -> Option<usize> {
        Some(when.earliest.event)
            .filter(|number| (1..=self.transcript.events.len()).contains(number))
    }

    /// Whether redaction took something out of this text.
    pub(super) fn has_lost_text(&self, text: &str) -> bool {
        self.is_redacted && text.contains(REDACTED)
    }
}
