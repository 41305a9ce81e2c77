//! `before` and `after`: when their anchors happened, and which hits are in order.

use super::actions::Hit;
use super::edits::Edit;
use super::timeline::{Events, Moment, Span};
use super::{Doubt, Scorer};
use crate::model::pack::{Anchor, Check, Test};
use crate::model::transcript::Write;
use std::collections::HashMap;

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

    /// The edits that a program had to come after. What it wrote itself is not among them, and nor
    /// are later writes that leave a file as the program found it, as `git stash` and `git stash pop` do.
    fn edits_that_count<'a>(&mut self, edits: &[Edit<'a>]) -> Vec<Edit<'a>> {
        let Some(life) = self.life else {
            return edits
                .iter()
                .filter(|edit| !self.own_writers.contains(&edit.when))
                .copied()
                .collect();
        };
        let writes = || edits.iter().filter_map(|edit| edit.write);
        if !life.is_alone && writes().any(|write| life.during.contains(write.at)) {
            self.doubt.get_or_insert(Doubt::WrittenMeanwhile);
        }
        let mut later: HashMap<&str, (&Write, &Write)> = HashMap::new();
        for write in writes().filter(|write| write.at > life.during.1) {
            later.entry(&write.path).or_insert((write, write)).1 = write;
        }
        let is_undone = |file: &str| {
            later.get(file).is_some_and(|(first, last)| first.was.as_ref() == Some(&last.now))
        };
        let counts = |write: &Write| {
            write.at < life.during.0 || write.at > life.during.1 && !is_undone(&write.path)
        };
        edits.iter().filter(|edit| edit.write.is_none_or(counts)).copied().collect()
    }
}

impl Scorer<'_> {
    /// Drops the hits that are out of order, and doubts those that may be.
    pub(super) fn in_order(&self, check: &Check, mut hits: Vec<Hit>, events: Events) -> Vec<Hit> {
        if let Some(anchor) = check.before.as_ref().filter(|_| !hits.is_empty()) {
            let anchor = self.anchor(anchor, events.clone());
            hits.retain_mut(|hit| hit.may_be_in_order(hit.when, anchor));
        }
        match check.after.as_ref().filter(|_| !hits.is_empty()) {
            Some(Anchor::LastEdit) => {
                let edits = self.edits_within(&events);
                hits.retain_mut(|hit| {
                    let last = self.last_edit(&hit.edits_that_count(&edits), &events);
                    hit.may_be_in_order(last, hit.when)
                });
            }
            Some(anchor) => {
                let anchor = self.anchor(anchor, events);
                hits.retain_mut(|hit| hit.may_be_in_order(anchor, hit.when));
            }
            None => {}
        }
        hits
    }

    pub(super) fn anchor(&self, anchor: &Anchor, events: Events) -> Span {
        match anchor {
            Anchor::Check(name) => self.first_moment(&self.task.checks[name], events),
            Anchor::LastEdit => self.last_edit(&self.edits_within(&events), &events),
            Anchor::FirstEdit => self.first_edit(&self.edits_within(&events)),
        }
    }

    pub(super) fn edits_within(&self, events: &Events) -> Vec<Edit<'_>> {
        let mut edits = self.timeline.edits().to_vec();
        edits.retain(|edit| {
            edit.when.latest.event > events.start && edit.when.earliest.event <= events.end
        });
        edits
    }

    /// Where the transcript has a gap, an edit that is missing from it could be the first or the last.
    fn may_lack_an_edit(&self, edits: &[Edit]) -> bool {
        !edits.is_empty() && self.transcript.gap.is_some()
    }

    fn first_edit(&self, edits: &[Edit]) -> Span {
        let at_the_latest =
            |edit: &Edit| if edit.is_certain { edit.when.latest } else { Moment::NEVER };
        let first =
            Span::first(edits.iter().map(|edit| Span { latest: at_the_latest(edit), ..edit.when }));
        if self.may_lack_an_edit(edits) { Span { earliest: Moment::START, ..first } } else { first }
    }

    fn last_edit(&self, edits: &[Edit], events: &Events) -> Span {
        let at_the_earliest =
            |edit: &Edit| if edit.is_certain { edit.when.earliest } else { Moment::START };
        let last = Span::last(
            edits.iter().map(|edit| Span { earliest: at_the_earliest(edit), ..edit.when }),
        );
        if self.may_lack_an_edit(edits) {
            Span { latest: Moment::of_event(events.end), ..last }
        } else {
            last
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
