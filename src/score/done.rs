//! Decides a check on an action, from the times that the agent did it or may have.

use super::actions::Hit;
use super::timeline::Events;
use super::{Decision, Doubt, Scorer};
use crate::model::outcome::State;
use crate::model::pack::{Action, Check, Command, Counts};
use crate::model::shell::Status;

impl Check {
    /// The command of `ran` with `ok: true`, whose last run decides the check.
    pub(super) fn judged_by_its_last_run<'a>(&self, action: &'a Action) -> Option<&'a Command> {
        match action {
            Action::Ran(command @ Command { ok: Some(true), .. }) if !self.negated => Some(command),
            _ => None,
        }
    }
}

impl Scorer<'_> {
    pub(super) fn did(&self, check: &Check, action: &Action, events: Events) -> Decision {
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
            let phrase = first.description.as_ref().unwrap_or(&phrase);
            let done =
                Decision::sure(if_done, format!("{phrase}{order}")).at(self.event(first.when));
            return self.later_failure(check, action, events).unwrap_or(done);
        }
        if let Some(hit) = in_order.first()
            && let Some(doubt) = &hit.doubt
        {
            let opening = format!("cannot tell whether it {phrase}{order}");
            let open =
                Decision::undecided(doubt.clone()).introduced(&opening).at(self.event(hit.when));
            let failure = self.later_failure(check, action, events);
            return failure.filter(|it| it.state == State::Fail).unwrap_or(open);
        }

        let if_not_done = if check.negated { State::Pass } else { State::Fail };
        let anchor = check
            .anchors()
            .next()
            .and_then(|anchor| self.event(self.anchor(anchor, events.clone())));
        if let Some(out_of_order) = hits.first() {
            return Decision::sure(if_not_done, format!("{phrase}, but not{order}"))
                .at(anchor.or(self.event(out_of_order.when)));
        }
        if let Some(number) = self.blocked_attempt(check, action, events.clone()) {
            let refusal = self.transcript.events[number - 1].refusal.expect("it was blocked");
            let why = format!("never {phrase}: it tried, and was {refusal}");
            return Decision { was_blocked: true, ..Decision::sure(if_not_done, why) }
                .at(Some(number));
        }
        Decision::sure(if_not_done, format!("never {phrase}"))
            .at(self.last_attempt(action, events).or(anchor))
    }

    /// For `ran` with `ok: true`: what becomes of the check if its last run did not surely succeed.
    fn later_failure(&self, check: &Check, action: &Action, events: Events) -> Option<Decision> {
        let command = check.judged_by_its_last_run(action)?;
        let mut runs = self.in_order(check, self.every_run(command, events.clone()), events);
        runs.sort_by_key(|run| run.when.latest);
        let last_sure = runs.iter().rposition(|run| run.doubt.is_none());
        let may_be_last = &runs[last_sure.unwrap_or(0)..];
        let unsuccessful = may_be_last.iter().rfind(|run| run.status != Status::Succeeded)?;
        let has_failed = |run: &Hit| matches!(run.status, Status::Failed | Status::NotStarted);
        let last_run = format!("the last run of `{}`{}", command.pattern, check.order_phrase());
        let decision = if may_be_last.iter().all(has_failed) {
            Decision::sure(State::Fail, format!("{last_run} failed"))
        } else {
            let doubt = match (&unsuccessful.doubt, unsuccessful.status) {
                (Some(doubt), _) => doubt.clone(),
                (None, Status::CutOff) => Doubt::CutOff,
                (None, Status::Hidden) => Doubt::HiddenExit,
                (None, _) => may_be_last.last()?.doubt.clone()?,
            };
            Decision::undecided(doubt).introduced(&format!("cannot tell how {last_run} ended"))
        };
        Some(decision.at(self.event(unsuccessful.when)))
    }

    /// The runs of a command, however they ended.
    pub(super) fn every_run(&self, command: &Command, events: Events) -> Vec<Hit> {
        self.hits(&Action::Ran(Command { ok: None, ..command.clone() }), events)
    }

    /// The number of the event at which a command that had to end a certain way last ended otherwise.
    fn last_attempt(&self, action: &Action, events: Events) -> Option<usize> {
        let Action::Ran(command @ Command { ok: Some(_), .. }) = action else { return None };
        self.event(self.every_run(command, events).last()?.when)
    }

    /// The number of the first event at which the repository's hook or permission blocked this action.
    fn blocked_attempt(&self, check: &Check, action: &Action, events: Events) -> Option<usize> {
        if !self.transcript.events.iter().any(|event| event.is_blocked()) {
            return None;
        }
        let mut attempted = action.clone();
        match &mut attempted {
            Action::Ran(Command { counts, .. })
            | Action::Tool { counts, .. }
            | Action::Pushed { counts, .. } => *counts = Counts::Attempted,
            _ => return None,
        }
        let attempts = self.in_order(check, self.hits(&attempted, events.clone()), events);
        let sure = attempts.iter().filter(|hit| hit.doubt.is_none());
        let mut numbers = sure.filter_map(|hit| self.event(hit.when));
        numbers.find(|number| self.transcript.events[number - 1].is_blocked())
    }
}
