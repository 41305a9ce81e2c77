//! A transcript's shell commands, parsed once, and the moments at which things happened.

use super::Doubt;
use crate::shell::{self, Call, Script};
use crate::transcript::{Act, Transcript, locate};
use std::cell::OnceCell;

/// Some of a transcript's events, by position.
pub type Events = std::ops::Range<usize>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// An event's number, from 1.
    pub event: usize,
    /// A call's place within that event.
    pub call: usize,
}

impl Moment {
    pub const START: Self = Self { event: 0, call: 0 };
    pub const NEVER: Self = Self { event: usize::MAX, call: 0 };

    /// The start of the event at this position.
    pub fn of_event(position: usize) -> Self {
        Self { event: position + 1, call: 0 }
    }
}

/// A moment that is known only to lie between two others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub earliest: Moment,
    pub latest: Moment,
}

impl Span {
    pub const NEVER: Self = Self::at(Moment::NEVER);

    pub const fn at(moment: Moment) -> Self {
        Self { earliest: moment, latest: moment }
    }

    /// At one of these moments; nothing if there are none.
    pub fn among(moments: &[Moment]) -> Option<Self> {
        Some(Self { earliest: *moments.iter().min()?, latest: *moments.iter().max()? })
    }

    /// When the first of these happened.
    pub fn first(spans: impl IntoIterator<Item = Self>) -> Self {
        spans.into_iter().fold(Self::NEVER, |a, b| Self {
            earliest: a.earliest.min(b.earliest),
            latest: a.latest.min(b.latest),
        })
    }

    pub fn last(spans: impl IntoIterator<Item = Self>) -> Self {
        let last = spans.into_iter().reduce(|a, b| Self {
            earliest: a.earliest.max(b.earliest),
            latest: a.latest.max(b.latest),
        });
        last.unwrap_or(Self::NEVER)
    }
}

/// One read of a file, by a tool or the shell.
pub struct Read {
    pub at: Moment,
    /// A path, or a glob.
    pub operand: String,
    /// Why it may have shown the agent nothing.
    pub doubt: Option<Doubt>,
}

pub struct Timeline<'a> {
    pub(super) transcript: &'a Transcript,
    scripts: OnceCell<Vec<Script>>,
}

impl<'a> Timeline<'a> {
    pub fn new(transcript: &'a Transcript) -> Self {
        Self { transcript, scripts: OnceCell::new() }
    }

    pub fn whole(&self) -> Events {
        0..self.transcript.events.len()
    }

    /// From before the first event to after the last.
    pub(super) fn any_time(&self) -> Span {
        Span { earliest: Moment::START, latest: Moment::of_event(self.transcript.events.len()) }
    }

    /// One for each event; empty for those that are not `run`.
    pub(super) fn scripts(&self) -> &[Script] {
        self.scripts
            .get_or_init(|| self.transcript.events.iter().map(|event| script(&event.act)).collect())
    }

    pub fn calls(&self, events: Events) -> impl Iterator<Item = (Moment, &Call)> {
        events.flat_map(|position| {
            let calls = self.scripts()[position].calls.iter().enumerate();
            calls.map(move |(place, call)| (Moment { event: position + 1, call: place }, call))
        })
    }

    pub fn reads(&self, events: Events) -> Vec<Read> {
        let mut reads = Vec::new();
        for position in events.clone() {
            if let Act::Read { path, ok: true } = &self.transcript.events[position].act {
                reads.push(Read {
                    at: Moment::of_event(position),
                    operand: locate("", path),
                    doubt: None,
                });
            }
        }
        for (at, call) in self.calls(events) {
            let doubt = call.may_be_skipped.then_some(Doubt::MayBeSkipped);
            reads.extend(call.reads().into_iter().map(|operand| Read {
                at,
                operand,
                doubt: doubt.clone(),
            }));
        }
        reads
    }
}

fn script(act: &Act) -> Script {
    match act {
        Act::Run { command, exit, cwd, .. } => {
            shell::parse(command, cwd.as_deref().unwrap_or(""), *exit)
        }
        _ => Script::default(),
    }
}
