//! When the agent changed the workspace, as far as its events and the diff can place that.

use super::Timeline;
use super::timeline::{Moment, Span};
use crate::path::{self, Glob};
use crate::shell::Writes;
use crate::transcript::{Act, Change, locate};

impl Timeline<'_> {
    /// Every edit, in order of its latest moment.
    pub fn edits(&self) -> Vec<Span> {
        EditSearch::new(self, None).run()
    }

    /// The same for one file.
    pub fn edits_of(&self, file: &str) -> Vec<Span> {
        EditSearch::new(self, Some(file)).run()
    }
}

struct EditSearch<'a> {
    timeline: &'a Timeline<'a>,
    changes: &'a [Change],
    /// The one file that is asked about; otherwise all are.
    only: Option<&'a str>,
    /// The changed files that no event has accounted for yet.
    unexplained: Vec<&'a str>,
    /// Edits by events that name their file.
    named: Vec<Span>,
    /// Commands that were seen to write, by some program in them.
    observed: Vec<Span>,
    /// Programs and tools that could have written anything.
    suspects: Vec<Moment>,
}

impl<'a> EditSearch<'a> {
    fn new(timeline: &'a Timeline<'a>, only: Option<&'a str>) -> Self {
        let changes = timeline.transcript.changes.as_deref().unwrap_or_default();
        let files =
            changes.iter().filter(|change| change.ignored.is_none()).map(|change| &*change.path);
        let unexplained = files.filter(|file| only.is_none_or(|only| only == *file)).collect();
        Self {
            timeline,
            changes,
            only,
            unexplained,
            named: Vec::new(),
            observed: Vec::new(),
            suspects: Vec::new(),
        }
    }

    fn run(mut self) -> Vec<Span> {
        for (position, event) in self.timeline.transcript.events.iter().enumerate() {
            match &event.act {
                Act::Edit { path, .. } | Act::Delete(path) => {
                    self.write(Moment::of_event(position), &locate("", path))
                }
                Act::Tool { name, .. } if name.starts_with("mcp") => {
                    self.suspects.push(Moment::of_event(position))
                }
                Act::Run { wrote, .. } => self.command(position, *wrote),
                _ => {}
            }
        }
        let mut edits = self.named;
        if !self.unexplained.is_empty() && self.observed.is_empty() {
            edits.push(Span::among(&self.suspects).unwrap_or(self.timeline.any_time()));
        }
        edits.extend(self.observed);
        edits.sort_by_key(|edit| edit.latest);
        edits
    }

    /// `wrote` is whether the command changed the workspace, where that was observed.
    fn command(&mut self, position: usize, wrote: Option<bool>) {
        let mut possible = Vec::new();
        for (at, call) in self.timeline.calls(position..position + 1) {
            match call.writes() {
                Writes::Files(files) => files.iter().for_each(|file| self.write(at, file)),
                Writes::Perhaps => possible.push(at),
                Writes::Nothing => {}
            }
        }
        if self.timeline.scripts()[position].opaque {
            possible.push(Moment::of_event(position));
        }
        if wrote == Some(true) && self.only.is_none() {
            self.observed.extend(Span::among(&possible));
        }
        if wrote != Some(false) {
            self.suspects.extend(possible);
        }
    }

    /// A write to a file, a folder or a glob. It is an edit even if it was later undone.
    fn write(&mut self, at: Moment, target: &str) {
        let before = self.unexplained.len();
        self.unexplained.retain(|file| !covers(target, file));
        let explains_a_change = self.unexplained.len() < before;
        let is_ignored =
            self.changes.iter().flat_map(|change| &change.ignored).any(|root| covers(root, target));
        let is_asked_about = self.only.is_none_or(|only| only == target);
        if explains_a_change || path::is_inside(target) && is_asked_about && !is_ignored {
            self.named.push(Span::at(at));
        }
    }
}

fn covers(target: &str, file: &str) -> bool {
    target == file
        || path::below(target, file).is_some()
        || path::is_glob(target)
            && Glob::try_from(target.to_owned()).is_ok_and(|glob| glob.matches(file))
}
