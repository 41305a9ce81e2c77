//! What a session log shows of the diff, and what it may hide. It has no workspace to look at.

use super::Timeline;
use super::timeline::{Moment, Placed, Span};
use crate::model::shell::{Call, Status, Writes};
use crate::model::transcript::{Act, Change, LOST_SUB_AGENT};
use crate::support::git::is_in_a_cache;
use crate::support::path::{self, Glob, is_within};
use crate::support::text::static_regex;
use std::collections::{BTreeMap, BTreeSet};

/// The tools that start sub-agents.
const DELEGATORS: [&str; 5] = ["task", "agent", "workflow", "spawn_agent", "skill"];

pub struct LoggedDiff {
    pub changes: Vec<Change>,
    /// As `Transcript::unseen_changes`.
    pub unseen: BTreeSet<String>,
}

impl Timeline<'_> {
    /// Why some of a log's lines are missing, if they are. A sample's workspace makes up for its own.
    pub(super) fn gap_in_a_log(&self) -> Option<&str> {
        self.transcript.gap.as_deref().filter(|_| !self.has_a_workspace())
    }

    /// When whatever a log lacks may have happened: from its first sub-agent on, or else at any time.
    pub(super) fn unlogged_work(&self) -> Option<Span> {
        let is_of_a_sub_agent = self.gap_in_a_log()? == LOST_SUB_AGENT;
        let delegates = |act: &Act| match act {
            Act::Tool { name, .. } => DELEGATORS.contains(&&*name.to_lowercase()),
            other => matches!(other, Act::Skill { .. }),
        };
        let first = self.transcript.events.iter().position(|event| delegates(&event.act));
        let earliest = first.filter(|_| is_of_a_sub_agent).map_or(Moment::START, Moment::of_event);
        Some(Span { earliest, ..self.any_time() })
    }

    /// Clearing away what git does not track is no edit.
    pub fn first_sure_edit(&self, may_be_tracked: impl Fn(&str) -> bool) -> Option<Moment> {
        let only_clears = |placed: &Placed| match placed.call.writes() {
            Writes::Files(places) => {
                placed.call.program() == "rm" && !places.iter().any(|it| may_be_tracked(it))
            }
            _ => false,
        };
        let clearings: Vec<Span> =
            self.calls(self.whole()).filter(only_clears).map(|placed| placed.when).collect();
        let edits = self
            .edits()
            .into_iter()
            .filter(|edit| edit.is_certain && !clearings.contains(&edit.when));
        edits.map(|edit| edit.when.earliest).min()
    }

    /// Its edits, and the files that its commands name as their targets.
    pub fn logged_diff(&self) -> LoggedDiff {
        let mut changes = BTreeMap::<String, Change>::new();
        let mut unseen = BTreeSet::new();
        let in_repository = |place: String| self.in_repository(&place).unwrap_or(place);
        for change in self.transcript.changes_from_events() {
            let path = in_repository(change.path.clone());
            let known = changes.entry(path.clone()).or_insert(Change::empty(path));
            known.extend(change.added.as_deref(), change.removed.as_deref());
            known.deleted = change.deleted;
        }
        for Placed { call, .. } in self.calls(self.whole()) {
            let call = call.moved_to(in_repository(call.cwd.clone()));
            match call.writes() {
                Writes::Files(places) => {
                    for place in
                        places.into_iter().map(in_repository).filter(|it| !is_in_a_cache(it))
                    {
                        let is_certain = call.status != Status::Failed && !call.may_be_skipped;
                        if is_certain && !place.is_empty() && !path::is_glob(&place) {
                            changes.insert(
                                place.clone(),
                                Change { path: place.clone(), ..Change::default() },
                            );
                        }
                        unseen.extend((!is_certain || may_be_many(&place)).then_some(place));
                    }
                    // Any other program may write more than its output.
                    let is_known =
                        call.starts_nothing() || call.program() == "git" || call.words.is_empty();
                    unseen.extend((!is_known && !only_looks(&call)).then(String::new));
                }
                Writes::Perhaps if !only_looks(&call) => _ = unseen.insert(String::new()),
                _ => {}
            }
        }
        let hides_a_write = |position: usize| match &self.transcript.events[position].act {
            Act::Tool { name, ok: true, .. } => is_a_writing_tool(name),
            _ => self.script(position).opaque,
        };
        unseen.extend(
            (self.transcript.gap.is_some() || self.whole().any(hides_a_write)).then(String::new),
        );
        LoggedDiff { changes: changes.into_values().collect(), unseen }
    }
}

/// A folder, a glob, or any file at all.
fn may_be_many(place: &str) -> bool {
    path::is_glob(place) || path::extension(place).is_empty()
}

/// Whether a write to this place may have been to a file that the glob matches.
pub(super) fn may_hold(place: &str, glob: &Glob) -> bool {
    let parts = place.split('/').zip(glob.as_str().split('/'));
    let mut fixed = parts.take_while(|(own, wanted)| !path::is_glob(own) && !path::is_glob(wanted));
    let may_overlap = place.is_empty() || fixed.all(|(own, wanted)| own == wanted);
    glob.matches(place) || is_within(glob.as_str(), place) || may_be_many(place) && may_overlap
}

/// Tests, checks and questions are taken to change no file that git tracks, unless told to fix things.
fn only_looks(call: &Call) -> bool {
    static_regex!(
        LOOKS,
        r"^curl$|^gh (?:pr (?:view|list|diff|checks|create|edit|comment|status)|issue|api|run \w+|auth)|\b(pytest|jest|vitest|rspec|mypy|test|tests|vet|check|typecheck|clippy|lint)$"
    );
    static_regex!(FIXES, r"^(-[uwoO]|--(fix|write|update|output|bless|snapshot).*)$");
    LOOKS.is_match(&call.title()) && !call.arguments().iter().any(|word| FIXES.is_match(word))
}

fn is_a_writing_tool(name: &str) -> bool {
    static_regex!(
        WRITES,
        r"(?i)^mcp.*(write|edit|replace|insert|rename|patch|_file|execute|shell)"
    );
    WRITES.is_match(name) && !name.contains("read")
}
