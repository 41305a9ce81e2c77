//! When the agent changed the workspace: as it was witnessed, or as far as events and the diff can place it.

use super::Timeline;
use super::timeline::{Placed, Span};
use crate::model::shell::{Call, Writes};
use crate::model::transcript::{Act, Change, Write, locate};
use crate::support::git::is_in_a_cache;
use crate::support::path::{self, Glob, is_within};
use std::collections::HashSet;

#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub when: Span,
    /// Nothing for one that is known from an event.
    pub write: Option<&'a Write>,
    /// False for a command's write that left no trace, and so may have changed nothing.
    pub is_certain: bool,
}

impl<'a> Timeline<'a> {
    /// Every edit, in order of its latest moment.
    pub fn edits(&self) -> &[Edit<'a>] {
        self.edits.get_or_init(|| EditSearch::new(self, None).run())
    }

    /// When any of these changed files was edited.
    pub fn edits_of(&self, files: &[&str]) -> Vec<Span> {
        if files.is_empty() {
            return Vec::new();
        }
        let edits = EditSearch::new(self, Some(files)).run();
        let spans: Vec<Span> = edits.into_iter().map(|edit| edit.when).collect();
        if spans.is_empty() { vec![self.any_time()] } else { spans }
    }

    /// Whether a tool call or a command of the agent's is known to have written this file.
    pub fn has_edited(&self, file: &str) -> bool {
        let by_a_tool = self.transcript.events.iter().any(|event| {
            matches!(&event.act, Act::Edit { path, ok: true, .. } | Act::Delete(path) if locate("", path) == file)
        });
        let writes: Vec<&Write> =
            self.transcript.writes.iter().filter(|write| write.path == file).collect();
        let by_a_command = self.transcript.events.iter().any(|event| {
            matches!(&event.act, Act::Run { seen: Some(seen), .. } if writes.iter().any(|write| seen.during.is_some_and(|shell| shell.contains(write.at))))
        });
        let names_it = |placed: Placed| matches!(placed.call.writes(), Writes::Files(files) if files.iter().any(|named| named == file));
        by_a_tool || by_a_command || self.calls(self.whole()).any(names_it)
    }
}

struct EditSearch<'s, 'a> {
    timeline: &'s Timeline<'a>,
    changes: &'a [Change],
    /// The files that are asked about, and the folders that hold them. With `None`, every file is.
    only: Option<HashSet<&'s str>>,
    /// The changed files that nothing has accounted for yet.
    unexplained: Vec<&'s str>,
    /// Edits by events that name their file, each with that name.
    named: Vec<(Span, String)>,
    /// Writes by commands that were not witnessed, and that the workspace's diff does not bear out.
    traceless: Vec<Span>,
    /// Commands that are known to have written, by some program in them.
    known_writers: Vec<Span>,
    /// Programs and tools that could have written anything.
    suspects: Vec<Span>,
    /// Formatters and the like that were not witnessed. They may have rewritten a file that was edited before.
    fixers: Vec<Span>,
}

impl<'s, 'a> EditSearch<'s, 'a> {
    fn new(timeline: &'s Timeline<'a>, only: Option<&[&'s str]>) -> Self {
        let changes = timeline.transcript.changes.as_deref().unwrap_or_default();
        let edited = changes.iter().filter(|it| it.ignored.is_none() && !it.newly_ignored);
        let unexplained =
            only.map_or_else(|| edited.map(|change| &*change.path).collect(), Vec::from);
        Self {
            timeline,
            changes,
            only: only.map(|files| files.iter().flat_map(|file| path::steps(file)).collect()),
            unexplained,
            named: Vec::new(),
            traceless: Vec::new(),
            known_writers: Vec::new(),
            suspects: Vec::new(),
            fixers: Vec::new(),
        }
    }

    fn run(mut self) -> Vec<Edit<'a>> {
        let writes = self.writes_asked_about();
        let written: HashSet<&str> = writes.iter().map(|write| &*write.path).collect();
        self.unexplained.retain(|file| !path::steps(file).any(|place| written.contains(place)));
        for (position, event) in self.timeline.transcript.events.iter().enumerate() {
            match &event.act {
                Act::Edit { path, ok: true, .. } | Act::Delete(path) => {
                    let file = locate("", path);
                    self.name(
                        Span::of_event(position),
                        self.timeline.in_repository(&file).unwrap_or(file),
                    )
                }
                Act::Edit { .. } => self.suspects.push(Span::of_event(position)),
                Act::Tool { name, .. } if name.starts_with("mcp") => {
                    self.suspects.push(Span::of_event(position))
                }
                Act::Run { wrote, .. } => self.command(position, *wrote),
                _ => {}
            }
        }

        let mut spans: Vec<Span> = self.named.iter().map(|(when, _)| *when).collect();
        if !self.unexplained.is_empty() && self.known_writers.is_empty() {
            spans.push(
                Span::among(self.suspects.iter().copied()).unwrap_or(self.timeline.any_time()),
            );
        }
        spans.extend(&self.known_writers);
        let mut edits: Vec<Edit> = spans
            .into_iter()
            .map(|when| Edit { when, write: None, is_certain: !self.traceless.contains(&when) })
            .collect();
        edits.extend(writes.into_iter().filter_map(|write| self.witnessed(write)));
        let first = Span::first(edits.iter().map(|edit| edit.when));
        let fixers = self.fixers.iter().copied().filter(|it| first.latest < it.earliest);
        let unlogged = self.timeline.unlogged_work().into_iter().chain(fixers);
        edits.extend(unlogged.map(|when| Edit { when, write: None, is_certain: false }));
        edits.sort_by_key(|edit| edit.when.latest);
        edits
    }

    fn writes_asked_about(&self) -> Vec<&'a Write> {
        let writes = self.timeline.transcript.writes.iter();
        if let Some(only) = &self.only {
            return writes.filter(|write| only.contains(&*write.path)).collect();
        }
        let outputs = self.changes.iter().filter(|change| change.newly_ignored);
        let outputs: HashSet<&str> = outputs.map(|change| &*change.path).collect();
        writes.filter(|write| !outputs.contains(&*write.path)).collect()
    }

    /// The edit that a witnessed write was. It is `None` if an event that names the file already stands for it.
    fn witnessed(&self, write: &'a Write) -> Option<Edit<'a>> {
        let window = self.timeline.place(write.at);
        if window.earliest == window.latest {
            return Some(Edit { when: window, write: Some(write), is_certain: true });
        }
        if self
            .named
            .iter()
            .any(|(when, target)| window.holds(*when) && covers(target, &write.path))
        {
            return None;
        }
        let suspects = self.suspects.iter().copied().filter(|suspect| window.holds(*suspect));
        Some(Edit {
            when: Span::among(suspects).unwrap_or(window),
            write: Some(write),
            is_certain: true,
        })
    }

    /// `wrote` is whether the command changed the workspace, where only that much was observed.
    fn command(&mut self, position: usize, wrote: Option<bool>) {
        let is_witnessed = self.timeline.is_timed(position);
        let mut possible = Vec::new();
        for Placed { call, when, .. } in self.timeline.calls(position..position + 1) {
            // No one watches a worktree, so what a call writes there is told from its text.
            let moved = self.timeline.in_repository(&call.cwd).map(|cwd| call.moved_to(cwd));
            let is_witnessed = is_witnessed && moved.is_none();
            match moved.as_ref().unwrap_or(call).writes() {
                Writes::Files(files) => {
                    if !is_witnessed && moved.is_none() && self.leaves_no_trace(call, &files) {
                        self.traceless.push(when);
                    }
                    for file in files {
                        if !is_witnessed
                            || self.unexplained.iter().any(|changed| covers(&file, changed))
                        {
                            self.name(when, file);
                        }
                    }
                }
                Writes::Perhaps => {
                    possible.push(when);
                    if !is_witnessed && wrote.is_none() && call.is_a_fixer() {
                        self.fixers.push(when);
                    }
                }
                Writes::Nothing => {}
            }
        }
        if self.timeline.script(position).opaque {
            possible.push(Span::of_event(position));
        }
        if wrote == Some(true) && self.only.is_none() {
            self.known_writers.extend(Span::among(possible.iter().copied()));
        }
        if wrote != Some(false) {
            self.suspects.extend(possible);
        }
    }

    fn leaves_no_trace(&self, call: &Call, targets: &[String]) -> bool {
        let is_written = |file: &str| targets.iter().any(|target| covers(target, file));
        let has_a_trace = match call.program() {
            "touch" => self.unexplained.iter().any(|file| is_written(file)),
            _ => self.changes.iter().any(|change| is_written(&change.path)),
        };
        self.timeline.has_a_workspace() && !has_a_trace
    }

    /// A write to a file, a folder or a glob. It is an edit even if it was later undone.
    fn name(&mut self, when: Span, target: String) {
        let before = self.unexplained.len();
        self.unexplained.retain(|file| !covers(&target, file));
        let explains_a_change = self.unexplained.len() < before;
        let is_ignored = self
            .changes
            .iter()
            .filter_map(|it| if it.newly_ignored { Some(&it.path) } else { it.ignored.as_ref() })
            .any(|root| covers(root, &target));
        let is_asked_about = self.only.as_ref().is_none_or(|only| only.contains(&*target));
        if explains_a_change
            || path::is_inside(&target) && is_asked_about && !is_ignored && !is_in_a_cache(&target)
        {
            self.named.push((when, target));
        }
    }
}

fn covers(target: &str, file: &str) -> bool {
    is_within(file, target)
        || path::is_glob(target)
            && Glob::try_from(target.to_owned()).is_ok_and(|glob| glob.matches(file))
}
