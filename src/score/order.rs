//! `before` and `after`: when their anchors happened, and which hits are in order.

use super::actions::Hit;
use super::timeline::{Events, Moment, Span};
use super::{Doubt, Scorer};
use crate::pack::{Anchor, Check, Test};

impl Check {
    /// As in "read the guide before the first edit".
    pub(super) fn order_phrase(&self) -> String {
        let mut phrase = String::new();
        for (word, anchor) in [("after", &self.after), ("before", &self.before)] {
            match anchor {
                Some(Anchor::FirstEdit) => phrase += &format!(" {word} the first edit"),
                Some(Anchor::LastEdit) => phrase += &format!(" {word} the last edit"),
                Some(Anchor::Check(name)) => phrase += &format!(" {word} `{name}`"),
                None => {}
            }
        }
        phrase
    }
}

impl Hit {
    /// Says whether `first` may have come before `second`, and doubts the hit unless it surely did.
    fn may_be_in_order(&mut self, first: Span, second: Span) -> bool {
        if first.latest >= second.earliest {
            self.doubt.get_or_insert(Doubt::UnknownOrder);
        }
        first.earliest < second.latest
    }
}

impl Scorer<'_> {
    /// Drops the hits that are out of order, and doubts those that may be.
    pub(super) fn in_order(&self, check: &Check, mut hits: Vec<Hit>, events: Events) -> Vec<Hit> {
        if let Some(anchor) = check.before.as_ref().filter(|_| !hits.is_empty()) {
            let anchor = self.anchor(anchor, events.clone());
            hits.retain_mut(|hit| hit.may_be_in_order(hit.when, anchor));
        }
        if let Some(anchor) = check.after.as_ref().filter(|_| !hits.is_empty()) {
            let anchor = self.anchor(anchor, events);
            hits.retain_mut(|hit| hit.may_be_in_order(anchor, hit.when));
        }
        hits
    }

    pub(super) fn anchor(&self, anchor: &Anchor, events: Events) -> Span {
        if let Anchor::Check(name) = anchor {
            return self.first_moment(&self.task.checks[name], events);
        }
        let mut edits = self.timeline.edits();
        edits.retain(|edit| edit.latest.event > events.start && edit.earliest.event <= events.end);
        if edits.is_empty() {
            return Span::NEVER;
        }
        // An edit that is missing from the transcript could be the first or the last.
        let has_gap = self.transcript.gap.is_some();
        match anchor {
            Anchor::LastEdit if has_gap => {
                Span { latest: Moment::of_event(events.end), ..Span::last(edits) }
            }
            Anchor::LastEdit => Span::last(edits),
            _ if has_gap => Span { earliest: Moment::START, ..Span::first(edits) },
            _ => Span::first(edits),
        }
    }

    /// When the action that a check names first happened, whether the check wants it or not.
    fn first_moment(&self, check: &Check, events: Events) -> Span {
        if let Test::Any(branches) = &check.test {
            return Span::first(
                branches.iter().map(|branch| self.first_moment(branch, events.clone())),
            );
        }
        if check.actions().iter().any(|action| self.is_always_loaded(action)) {
            return Span::at(Moment::START);
        }
        let hits =
            check.actions().iter().flat_map(|action| self.hits(action, events.clone())).collect();
        let spans = self.in_order(check, hits, events).into_iter().map(|hit| match hit.doubt {
            Some(_) => Span { latest: Moment::NEVER, ..hit.when },
            None => hit.when,
        });
        Span::first(spans)
    }
}
