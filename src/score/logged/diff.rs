//! The diff that a session log shows, and the programs and tools that may have changed more.

use super::harmless::{is_a_harmless_program, is_a_harmless_tool, only_delegates};
use crate::model::shell::{Call, Status, UNKNOWN, Writes};
use crate::model::transcript::{Act, Change, locate};
use crate::score::Timeline;
use crate::support::git::is_in_a_cache;
use crate::support::path;
use std::collections::{BTreeMap, BTreeSet};

/// The place that stands for any file.
const ANYWHERE: &str = "";

#[derive(Default)]
pub struct LoggedDiff {
    /// The changes that the log shows, by path.
    pub changes: BTreeMap<String, Change>,
    /// What else may have changed, as in `Transcript::unseen_changes`.
    pub unseen: BTreeMap<String, BTreeSet<String>>,
}

impl Timeline<'_> {
    /// Collects the log's edits, and the files that its commands name as their targets.
    pub fn logged_diff(&self) -> LoggedDiff {
        let mut diff = LoggedDiff::default();
        for change in self.transcript.changes_from_events() {
            let path = self.own_path(change.path);
            let known = diff.changes.entry(path.clone()).or_insert(Change::empty(path));
            known.extend(change.added.as_deref(), change.removed.as_deref());
            known.deleted = change.deleted;
        }
        for placed in self.calls(self.whole()) {
            let call = placed.call.moved_to(self.own_path(placed.call.cwd.clone()));
            if let Writes::Files(places) = call.writes() {
                for place in places.into_iter().filter(|place| !is_in_a_cache(place)) {
                    diff.add_target(self.own_path(place), &call);
                }
            }
            if may_write_unnamed_files(&call) {
                diff.suspect(ANYWHERE, name_of(&call));
            }
        }
        for (position, event) in self.transcript.events.iter().enumerate() {
            match &event.act {
                Act::Tool { name, .. } if !is_a_harmless_tool(name) && !only_delegates(name) => {
                    diff.suspect(ANYWHERE, format!("the tool {name}"))
                }
                _ if self.script(position).opaque => {
                    diff.suspect(ANYWHERE, "a command line that could not be followed".into())
                }
                _ => {}
            }
        }
        if self.transcript.gap.is_some() {
            diff.suspect(ANYWHERE, "work that is missing from the log".into());
        }
        diff
    }

    /// Gives the repository's path for a place, which may lie in a worktree.
    fn own_path(&self, place: String) -> String {
        self.in_repository(&place).unwrap_or(place)
    }
}

impl LoggedDiff {
    fn suspect(&mut self, place: &str, writer: String) {
        self.unseen.entry(place.into()).or_default().insert(writer);
    }

    /// Takes in a file, a folder or a glob that a call names as its target.
    fn add_target(&mut self, place: String, call: &Call) {
        // A file that the session wrote and then removed may have been scratch, which is no change.
        let may_be_scratch = call.program() == "rm"
            && self.changes.get(&place).is_some_and(|known| {
                known.removed.as_deref().is_none_or(|removed| removed.is_empty())
            });
        if may_be_scratch {
            self.changes.remove(&place);
        }
        let is_certain = call.status != Status::Failed && !call.may_be_skipped && !may_be_scratch;
        if !is_certain || !is_one_file(&place, call) {
            self.suspect(&place, name_of(call));
        }
        if is_certain && place != ANYWHERE && !path::is_glob(&place) {
            self.changes.insert(place.clone(), Change { path: place, ..Change::default() });
        }
    }
}

/// Whether a call's target is surely one file. `mv` and `cp`, for example, take folders too.
fn is_one_file(place: &str, call: &Call) -> bool {
    let is_recursive = |word: &String| word.starts_with('-') && word.contains(['r', 'R']);
    let takes_only_files = match call.program() {
        "sed" | "perl" | "tee" | "touch" | "truncate" | "unlink" => true,
        "rm" => !call.arguments().iter().any(is_recursive),
        _ => call.outputs.iter().any(|file| locate(&call.cwd, file) == place),
    };
    takes_only_files && place != ANYWHERE && !path::is_glob(place)
}

/// Whether a call may have written to files besides those that its line spells out.
fn may_write_unnamed_files(call: &Call) -> bool {
    let is_unknown = |word: &String| {
        let place = locate(&call.cwd, word);
        place.contains(UNKNOWN) && path::is_inside(&place)
    };
    if call.outputs.iter().any(is_unknown) {
        return true;
    }
    let mut program = call.clone();
    program.outputs.clear();
    match program.writes() {
        Writes::Nothing => false,
        Writes::Perhaps => !is_a_harmless_program(call),
        Writes::Files(_) => {
            let is_known = call.starts_nothing() || call.program() == "git";
            !is_known || call.arguments().iter().any(is_unknown)
        }
    }
}

fn name_of(call: &Call) -> String {
    if call.words.is_empty() {
        "a redirection".into()
    } else {
        call.title().replace(UNKNOWN, "…")
    }
}
