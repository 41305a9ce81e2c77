//! For a sample that was stopped: which results no later event could have changed.
//!
//! The rest are undecided. So a sample may be stopped just when, scored as stopped, it has none such.

use super::actions::Hit;
use super::edits::Edit;
use super::timeline::{Events, Moment};
use super::{Decision, Doubt, Scorer};
use crate::model::outcome::State;
use crate::model::pack::{Action, Anchor, Check, Command, Limits, Task, Test, Turn};
use crate::model::transcript::{Act, Ending, Write};

impl Task {
    /// False if its samples are sure to run to their end, and need not be looked at before then.
    pub fn may_settle_early(&self) -> bool {
        // The table of results by turn needs every turn of every sample.
        self.checks.values().all(|check| check.turn != Some(Turn::Each) && check.may_settle_early())
    }
}

impl Check {
    fn may_settle_early(&self) -> bool {
        let by_its_test = match &self.test {
            Test::Did(actions) if self.judged_by_its_last_run(&actions[0]).is_some() => {
                self.before.is_some()
            }
            Test::Did(_) => !self.needs_workspace(),
            Test::AtMost(_) => true,
            Test::Any(branches) => branches.iter().any(Self::may_settle_early),
            _ => false,
        };
        by_its_test
            || matches!(self.turn, Some(Turn::Number(_)))
            || self.when.as_ref().is_some_and(|when| when.may_settle_early())
    }
}

impl Scorer<'_> {
    pub(super) fn is_stopped(&self) -> bool {
        self.transcript.ending == Ending::Stopped
    }

    /// Whether more events would have joined these.
    fn is_open(&self, events: &Events) -> bool {
        events.end == self.transcript.events.len()
    }

    /// The decision of a test that is about no action, unless it could still have changed.
    pub(super) fn if_settled(&self, test: &Test, events: Events, decision: Decision) -> Decision {
        if !self.is_stopped() {
            return decision;
        }
        let is_settled = match test {
            Test::Did(_) | Test::Any(_) => true,
            Test::Says(_) | Test::Matches(_) => !self.is_open(&events),
            Test::AtMost(limits) => {
                // These only grow, whereas a diff may shrink again.
                let growing = Limits { files_changed: None, lines_changed: None, ..limits.clone() };
                !self.is_open(&events) && growing == *limits
                    || self.at_most(&growing, events).state == State::Fail
            }
            Test::OnlyChanged { .. }
            | Test::Committed(_)
            | Test::Branch(_)
            | Test::Verify(_)
            | Test::Judge(_) => false,
        };
        if is_settled { decision } else { Decision::undecided(Doubt::Stopped) }
    }

    /// Whether it is final that the action was done in the check's order, or that it was not.
    pub(super) fn is_action_settled(&self, check: &Check, action: &Action, events: Events) -> bool {
        if matches!(action, Action::Changed { .. }) || self.is_ordered_by_the_diff(check) {
            return false;
        }
        if !self.is_open(&events) {
            return true;
        }
        if let Some(command) = check.judged_by_its_last_run(action) {
            return self.has_had_its_last_run(check, command, events);
        }
        if !self.lasting_hits(check, action, events.clone()).is_empty() {
            return true;
        }
        let Some(before) = &check.before else { return false };
        let too_late = self.surely_past(before, events.clone());
        too_late < Moment::NEVER
            && self.hits(action, events).iter().all(|hit| hit.when.earliest >= too_late)
    }

    /// Whether the stretch that a check asks about has ended, and nothing later can move a run into it or out.
    fn has_had_its_last_run(&self, check: &Check, command: &Command, events: Events) -> bool {
        let Some(before) = &check.before else { return false };
        let end = self.surely_past(before, events.clone());
        let mut runs = self.every_run(command, events.clone());
        runs.retain(|run| run.when.earliest < end);
        let any_run = Action::Ran(Command { ok: None, ..command.clone() });
        let lasting = self.lasting_hits(check, &any_run, events);
        let last = runs.iter().map(|run| run.when.latest).max();
        end < Moment::NEVER
            && last.is_none_or(|last| lasting.iter().any(|run| run.when.latest == last))
    }

    /// A change may be undone, and then it never had a place in the order.
    fn is_ordered_by_the_diff(&self, check: &Check) -> bool {
        check.anchors().any(|anchor| {
            let Anchor::Check(name) = anchor else { return false };
            let parts = self.task.checks[name].with_inner();
            parts.iter().any(|part| part.needs_workspace() || self.is_ordered_by_the_diff(part))
        })
    }

    /// The times that it was surely done in the check's order, and that nothing later can put out of it.
    fn lasting_hits(&self, check: &Check, action: &Action, events: Events) -> Vec<Hit> {
        if check.anchors().any(|anchor| *anchor == Anchor::LastEdit) {
            return Vec::new();
        }
        let start = check.after.as_ref().map(|after| self.surely_past(after, events.clone()));
        let mut hits = self.in_order(check, self.hits(action, events.clone()), events);
        hits.retain(|hit| hit.doubt.is_none() && start.is_none_or(|at| at < hit.when.earliest));
        hits
    }

    /// The moment by which an anchor has happened, whatever comes later. It may be never.
    fn surely_past(&self, anchor: &Anchor, events: Events) -> Moment {
        match anchor {
            Anchor::LastEdit => Moment::NEVER,
            Anchor::FirstEdit => {
                let lasting = self.edits_within(&events).into_iter().filter(|it| self.lasts(it));
                lasting.map(|edit| edit.when.latest).min().unwrap_or(Moment::NEVER)
            }
            Anchor::Check(name) => self.surely_done(&self.task.checks[name], events),
        }
    }

    fn surely_done(&self, check: &Check, events: Events) -> Moment {
        let mut moments = Vec::new();
        if let Test::Any(branches) = &check.test {
            moments.extend(branches.iter().map(|branch| self.surely_done(branch, events.clone())));
        }
        for action in check.actions() {
            if self.is_always_loaded(action) {
                return Moment::START;
            }
            let hits = self.lasting_hits(check, action, events.clone());
            moments.extend(hits.iter().map(|hit| hit.when.latest));
        }
        moments.into_iter().min().unwrap_or(Moment::NEVER)
    }

    /// Whether an edit counts even if it is undone. A file that a command makes and then removes was
    /// never edited, and nor was one that a command is only thought to have written.
    fn lasts(&self, edit: &Edit) -> bool {
        if let Some(write) = edit.write {
            let first = self.transcript.writes.iter().find(|other| other.path == write.path);
            return first.is_some_and(Write::is_to_an_existing_file);
        }
        let position = edit.when.earliest.event.checked_sub(1);
        let act = position.and_then(|at| self.transcript.events.get(at)).map(|event| &event.act);
        edit.when.earliest == edit.when.latest
            && matches!(act, Some(Act::Edit { ok: true, .. } | Act::Delete(_)))
    }
}
