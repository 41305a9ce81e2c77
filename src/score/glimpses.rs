//! The ways of seeing a file that are no `read` of it, but that a `not_read` check must know of.

use super::actions::Hit;
use super::logged::may_hold;
use super::timeline::{Events, Placed, Span};
use super::{Doubt, Scorer};
use crate::model::shell::{Call, Status};
use crate::model::transcript::{Act, Event, locate};
use crate::support::path::{self, Glob};

impl Scorer<'_> {
    pub(super) fn glimpses(&self, glob: &Glob, events: Events) -> Vec<Hit> {
        let mut hits = Vec::new();
        for position in events {
            let event = &self.transcript.events[position];
            if let Act::Tool { ok: true, .. } = event.act {
                hits.extend(self.printed(glob, event, "", Span::of_event(position)));
            }
            for placed in self.timeline.calls(position..position + 1) {
                if placed.call.status != Status::NotStarted {
                    hits.extend(self.searched(glob, event, placed));
                    hits.extend(self.opened_by_own_code(glob, event, placed));
                }
            }
        }
        hits
    }

    /// A hit if an event's output has the lines of a forbidden file. The output spells paths from `cwd`.
    fn printed(&self, glob: &Glob, event: &Event, cwd: &str, when: Span) -> Option<Hit> {
        let files = event.printed.iter().flatten().map(|name| locate(cwd, name));
        let mut files = files.map(|file| self.timeline.in_repository(&file).unwrap_or(file));
        let file = files.find(|it| glob.matches(it) && self.transcript.may_have_existed(it))?;
        Some(Hit::new(when, None).described(format!("printed lines of {file}")))
    }

    fn searched(&self, glob: &Glob, event: &Event, placed: Placed) -> Option<Hit> {
        let Placed { call, when, .. } = placed;
        if call.silenced {
            return None;
        }
        if call.prints_a_diff() {
            return self.printed(glob, event, "", when);
        }
        let places = call.searched_places()?;
        if let Some(hit) = self.printed(glob, event, &call.cwd, when) {
            return Some(hit);
        }
        let output_would_tell = match event.printed {
            Some(_) => self.timeline.pipeline_from(placed).all(Call::keeps_file_names),
            // A fixture's author lists under `printed` whatever matters.
            None => !self.timeline.has_a_workspace() && self.transcript.roots.all().is_empty(),
        };
        let may_take_it_in = places.iter().any(|place| {
            may_hold(&self.timeline.in_repository(place).unwrap_or(place.clone()), glob)
        });
        (may_take_it_in && !output_would_tell && call.status != Status::Failed)
            .then(|| Hit::new(when, Some(Doubt::SearchMayHavePrinted(call.title()))))
    }

    /// The witness knows whether the agent's own code opened a watched file. Without it, the code may
    /// have done so if it names the file.
    fn opened_by_own_code(&self, glob: &Glob, event: &Event, placed: Placed) -> Option<Hit> {
        let Act::Run { command, seen, .. } = &event.act else { return None };
        let call = placed.call;
        let may_have_opened_it = match seen {
            Some(seen) if self.transcript.watched.contains(glob.as_str()) => {
                seen.opened.iter().any(|file| glob.matches(file))
            }
            _ if call.is_interpreter() && call.runs_inline_code() => is_named_in(glob, command),
            _ => {
                self.runs_own_script(placed, |code| is_named_in(glob, code))
                    || seen.iter().flat_map(|seen| &seen.opened).any(|file| glob.matches(file))
            }
        };
        may_have_opened_it.then(|| Hit::new(placed.when, Some(Doubt::ReadByCode)))
    }
}

/// Whether code holds a string that could be the name of a matching file, or of a folder that holds one.
pub(super) fn is_named_in(glob: &Glob, code: &str) -> bool {
    let is_a_break = |c: char| c.is_whitespace() || "\"'`(),;=[]".contains(c);
    let mut names = code.split(is_a_break).filter(|word| !word.is_empty());
    names.any(|name| {
        let is_one_of_its_parts = glob.as_str().split('/').any(|part| part == name);
        glob.matches(&locate("", name))
            || is_one_of_its_parts && !path::is_glob(name)
            || name.contains('/') && path::is_within(glob.as_str(), &locate("", name))
    })
}
