//! A transcript's shell commands parsed once, and the moments at which it changed the workspace.

use crate::path;
use crate::shell::{self, Call, Script, Writes};
use crate::transcript::{Act, Change, Transcript, locate};
use std::cell::OnceCell;
use std::ops::Range;

/// An event's number from 1, and a call's place within it.
pub type Moment = (usize, usize);

pub const START: Moment = (0, 0);
pub const NEVER: Moment = (usize::MAX, 0);

/// A moment that is known only to lie between two others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub earliest: Moment,
    pub latest: Moment,
}

pub struct Actions<'a> {
    transcript: &'a Transcript,
    scripts: OnceCell<Vec<Script>>,
}

impl<'a> Actions<'a> {
    pub fn new(transcript: &'a Transcript) -> Self {
        Self { transcript, scripts: OnceCell::new() }
    }

    /// One for each event; empty for those that are not `run`.
    pub fn scripts(&self) -> &[Script] {
        self.scripts.get_or_init(|| {
            let script = |act: &Act| match act {
                Act::Run { command, exit, cwd, .. } => {
                    shell::parse(command, cwd.as_deref().unwrap_or(""), *exit)
                }
                _ => Script::default(),
            };
            self.transcript.events.iter().map(|event| script(&event.act)).collect()
        })
    }

    pub fn calls(&self, events: Range<usize>) -> impl Iterator<Item = (Moment, &Call)> {
        let scripts = events.clone().zip(&self.scripts()[events]);
        scripts.flat_map(|(at, script)| {
            script.calls.iter().enumerate().map(move |(n, call)| ((at + 1, n), call))
        })
    }

    /// Every path or glob that was read, by a tool or the shell.
    pub fn reads(&self, events: Range<usize>) -> Vec<(Moment, String)> {
        let by_tool = events.clone().filter_map(|at| match &self.transcript.events[at].act {
            Act::Read { path, ok: true } => Some(((at + 1, 0), locate("", path))),
            _ => None,
        });
        let by_shell = self
            .calls(events)
            .flat_map(|(at, call)| call.reads().into_iter().map(move |file| (at, file)));
        by_tool.chain(by_shell).collect()
    }

    /// Why a read by the shell may have shown the agent nothing.
    pub fn doubt_about_read(&self, (event, call): Moment) -> Option<&'static str> {
        let call = self.scripts()[event - 1].calls.get(call)?;
        call.may_be_skipped.then_some("the line failed, perhaps before that command")
    }

    /// When the files that `wanted` selects were edited: spans in order of their latest moment.
    pub fn edits(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<Span> {
        let changes = self.transcript.changes.as_deref().unwrap_or_default();
        let covers = |target: &str, file: &str| {
            target == file
                || path::below(target, file).is_some()
                || path::is_glob(target)
                    && path::Glob::try_from(target.to_owned()).is_ok_and(|g| g.matches(file))
        };
        let is_ignored =
            |target: &str| changes.iter().flat_map(|c| &c.ignored).any(|root| covers(root, target));
        let mut unexplained: Vec<&Change> =
            changes.iter().filter(|c| c.ignored.is_none() && wanted(&c.path)).collect();
        let (mut spans, mut suspects) = (Vec::new(), Vec::new());
        let mut certain = |at: Moment, target: &str| {
            let before = unexplained.len();
            unexplained.retain(|change| !covers(target, &change.path));
            if unexplained.len() < before
                || path::is_inside(target) && wanted(target) && !is_ignored(target)
            {
                spans.push(Span { earliest: at, latest: at });
            }
        };
        let mut observed = Vec::new();
        for (at, event) in self.transcript.events.iter().enumerate() {
            match &event.act {
                Act::Edit { path, .. } | Act::Delete(path) => {
                    certain((at + 1, 0), &locate("", path))
                }
                Act::Tool { name, .. } if name.starts_with("mcp") => suspects.push((at + 1, 0)),
                Act::Run { wrote, .. } => {
                    let mut possible = Vec::new();
                    for (moment, call) in self.calls(at..at + 1) {
                        match call.writes() {
                            Writes::Files(files) => {
                                files.iter().for_each(|file| certain(moment, file))
                            }
                            Writes::Perhaps => possible.push(moment),
                            Writes::Nothing => {}
                        }
                    }
                    possible.extend(self.scripts()[at].opaque.then_some((at + 1, 0)));
                    if *wrote == Some(true) && wanted("") {
                        let ends = possible.iter().min().zip(possible.iter().max());
                        observed.extend(ends.map(|(&earliest, &latest)| Span { earliest, latest }));
                    }
                    suspects.extend(possible.iter().filter(|_| *wrote != Some(false)));
                }
                _ => {}
            }
        }
        if !unexplained.is_empty() && observed.is_empty() {
            let end = (self.transcript.events.len() + 1, 0);
            let (earliest, latest) = (suspects.iter().min(), suspects.iter().max());
            spans.push(Span {
                earliest: *earliest.unwrap_or(&START),
                latest: *latest.unwrap_or(&end),
            });
        }
        spans.extend(observed);
        spans.sort_by_key(|span| span.latest);
        spans
    }
}

impl Span {
    pub const NEVER: Self = Self { earliest: NEVER, latest: NEVER };

    /// When the first of these happened.
    pub fn first(spans: impl IntoIterator<Item = Self>) -> Self {
        let sooner = |a: Self, b: Self| Self {
            earliest: a.earliest.min(b.earliest),
            latest: a.latest.min(b.latest),
        };
        spans.into_iter().fold(Self::NEVER, sooner)
    }

    pub fn last(spans: impl IntoIterator<Item = Self>) -> Self {
        let later = |a: Self, b: Self| Self {
            earliest: a.earliest.max(b.earliest),
            latest: a.latest.max(b.latest),
        };
        spans.into_iter().reduce(later).unwrap_or(Self::NEVER)
    }
}
