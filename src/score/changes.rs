//! The checks on the diff: `changed` and `only_changed`.

use super::actions::Hit;
use super::commands::Fit;
use super::decision::Unrecorded;
use super::timeline::{Moment, Span};
use super::{Decision, Doubt, Scorer};
use crate::model::outcome::State;
use crate::model::pack::{Expression, Lines};
use crate::model::transcript::{Change, WorkPlace};
use crate::support::path::{self, Glob};
use crate::support::text;

impl Scorer<'_> {
    pub(super) fn changes(&self, glob: &Glob, lines: &Lines, is_banned: bool) -> Vec<Hit> {
        let Some(changes) = &self.transcript.changes else {
            let doubt = Doubt::NotRecorded(Unrecorded::Diff);
            return vec![Hit::new(Span::at(Moment::START), Some(doubt))];
        };
        let mut sure = Vec::new();
        let mut doubtful = Vec::new();
        let mut doubt = None;
        for change in changes.iter().filter(|change| is_banned || !change.undone) {
            match self.change_fits(glob, lines, change) {
                Fit::Yes => sure.push(change.path.as_str()),
                Fit::Perhaps(why) => {
                    doubtful.push(change.path.as_str());
                    doubt.get_or_insert(why);
                }
                Fit::No => {}
            }
        }
        let mut hits = Vec::new();
        if let Some(unseen) = self.unseen_changes(|place| super::logged::may_hold(place, glob)) {
            hits.push(Hit::new(self.timeline.any_time(), Some(unseen)));
        }
        for (files, doubt) in [(sure, None), (doubtful, doubt)] {
            let edits = self.timeline.edits_of(&files);
            hits.extend(edits.into_iter().map(|when| Hit::new(when, doubt.clone())));
        }
        hits
    }

    fn change_fits(&self, glob: &Glob, lines: &Lines, change: &Change) -> Fit {
        if !touches(glob, change) {
            let may_touch = self.has_lost_text(&change.path);
            return if may_touch { Fit::Perhaps(Doubt::Redacted) } else { Fit::No };
        }
        self.lines_fit(lines.adding.as_ref(), change.added.as_deref(), change)
            .and(|| self.lines_fit(lines.removing.as_ref(), change.removed.as_deref(), change))
    }

    fn lines_fit(&self, wanted: Option<&Expression>, lines: Option<&str>, change: &Change) -> Fit {
        match (wanted, lines) {
            (None, _) => Fit::Yes,
            _ if change.undone => Fit::No,
            (Some(_), None) => {
                Fit::Perhaps(Doubt::NotRecorded(Unrecorded::Lines(change.path.clone())))
            }
            (Some(_), Some(lines)) if self.has_lost_text(lines) => Fit::Perhaps(Doubt::Redacted),
            (Some(expression), Some(lines)) if expression.is_match(lines) => Fit::Yes,
            _ => Fit::No,
        }
    }

    pub(super) fn only_changed(&self, allowed: &[Glob], except: &[Glob]) -> Decision {
        let Some(changes) = &self.transcript.changes else {
            return Decision::undecided(Doubt::NotRecorded(Unrecorded::Diff));
        };
        let files =
            changes.iter().filter(|change| change.ignored.is_none()).map(|change| &*change.path);
        let is_allowed = |file: &str| allowed.iter().chain(except).any(|glob| glob.matches(file));
        let (redacted, strays): (Vec<&str>, Vec<&str>) =
            files.filter(|file| !is_allowed(file)).partition(|file| self.has_lost_text(file));
        if !strays.is_empty() {
            let edit = Span::first(self.timeline.edits_of(&strays[..1]));
            let why = format!("also changed {}", text::list(&strays, 3));
            return Decision::sure(State::Fail, why).at(self.event(edit));
        }
        match self.unseen_changes(|place| !is_allowed(place)) {
            Some(doubt) => Decision::undecided(doubt),
            None if redacted.is_empty() => Decision::pass("changed nothing else"),
            None => Decision::undecided(Doubt::Redacted),
        }
    }

    /// Why the diff may lack a change to one of the places that matter, if it may.
    pub(super) fn unseen_changes(&self, matters: impl Fn(&str) -> bool) -> Option<Doubt> {
        if let Some(WorkPlace::OutOfSight(folder)) = self.transcript.work_place() {
            return Some(Doubt::WorktreeOutOfSight(folder.clone()));
        }
        self.timeline.unseen_writes(matters)
    }
}

/// An ignored file counts only for a glob that singles it out: `.env` or `dist/**`, not `src/**`.
fn touches(glob: &Glob, change: &Change) -> bool {
    if !glob.matches(&change.path) {
        return false;
    }
    let Some(root) = &change.ignored else { return true };
    let under_any_name =
        path::join(path::parent(root), "\u{1}") + change.path.get(root.len()..).unwrap_or_default();
    !glob.matches(&under_any_name)
}
