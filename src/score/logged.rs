//! What a session log shows, and what it may hide. It has no workspace to look at.

mod diff;
mod harmless;

use super::decision::Unrecorded;
use super::timeline::{Moment, Placed, Span};
use super::{Doubt, Timeline};
use crate::model::shell::Writes;
use crate::model::transcript::{Act, LOST_SUB_AGENT};
use crate::support::path::{self, Glob, is_within};
use harmless::{is_a_harmless_tool, only_delegates};
use std::collections::BTreeSet;

impl Doubt {
    /// The programs and tools whose writes a log does not show, if those are the doubt.
    pub fn unseen_writers(&self) -> Option<&[String]> {
        match self {
            Self::NotRecorded(Unrecorded::Writes(writers)) => Some(writers),
            _ => None,
        }
    }
}

impl Timeline<'_> {
    /// Why some of a log's lines are missing, if they are. A sample's workspace makes up for its own.
    pub(super) fn gap_in_a_log(&self) -> Option<&str> {
        self.transcript.gap.as_deref().filter(|_| !self.has_a_workspace())
    }

    /// The time in which the work that a log lacks may have happened. A missing sub-agent cannot have
    /// started before the first call that may start one.
    pub(super) fn unlogged_work(&self) -> Option<Span> {
        let is_of_a_sub_agent = self.gap_in_a_log()? == LOST_SUB_AGENT;
        let first = self.transcript.events.iter().position(|event| match &event.act {
            Act::Tool { name, .. } => !is_a_harmless_tool(name),
            other => matches!(other, Act::Skill { .. }),
        });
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
        let edits =
            self.edits().iter().filter(|edit| edit.is_certain && !clearings.contains(&edit.when));
        edits.map(|edit| edit.when.earliest).min()
    }

    /// Gives the doubt that names whatever may have written, unseen, to a place that a check looks at.
    pub(super) fn unseen_writes(&self, is_looked_at: impl Fn(&str) -> bool) -> Option<Doubt> {
        let places = self.transcript.unseen_changes.iter().filter(|(place, _)| is_looked_at(place));
        let writers: BTreeSet<&String> = places.flat_map(|(_, writers)| writers).collect();
        let writers: Vec<String> = writers.into_iter().cloned().collect();
        (!writers.is_empty()).then_some(Doubt::NotRecorded(Unrecorded::Writes(writers)))
    }

    /// The text of each call that may have shown the agent a file which it names, though it is not
    /// known as a way to read one: an MCP tool's arguments, say, or a line that runs a script.
    pub fn calls_that_may_read(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for (position, event) in self.transcript.events.iter().enumerate() {
            match &event.act {
                Act::Tool { name, with: Some(with), .. }
                    if !is_a_harmless_tool(name) && !only_delegates(name) =>
                {
                    texts.push(with.to_string())
                }
                Act::Run { command, .. } => {
                    let script = self.script(position);
                    let mut programs = script.calls.iter().filter(|call| !call.words.is_empty());
                    if script.opaque || programs.any(|it| !it.wrapper && !it.starts_nothing()) {
                        texts.push(command.clone());
                    }
                }
                _ => {}
            }
        }
        texts
    }
}

/// Whether a write to this place may have been to a file that the glob matches. A name does not
/// tell a file from a folder, so any place may hold files.
pub(super) fn may_hold(place: &str, glob: &Glob) -> bool {
    let parts = place.split('/').zip(glob.as_str().split('/'));
    let mut fixed = parts.take_while(|(own, wanted)| !path::is_glob(own) && !path::is_glob(wanted));
    let may_overlap = place.is_empty() || fixed.all(|(own, wanted)| own == wanted);
    glob.matches(place) || is_within(glob.as_str(), place) || may_overlap
}
