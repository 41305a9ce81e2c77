//! A transcript's shell commands, parsed once, and the moments at which things happened.

use super::Doubt;
use super::edits::Edit;
use crate::model::shell::git::Git;
use crate::model::shell::{self, Call, Script, Source, Status};
use crate::model::transcript::{Act, During, Event, Program, Transcript, locate};
use crate::support::path;
use std::cell::OnceCell;
use std::collections::BTreeSet;

/// Some of a transcript's events, by position.
pub type Events = std::ops::Range<usize>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// An event's number, from 1.
    pub event: usize,
    /// A call's place within that event; or, for what was witnessed, microseconds into the sample.
    pub within: u64,
}

impl Moment {
    pub const START: Self = Self { event: 0, within: 0 };
    pub const NEVER: Self = Self { event: usize::MAX, within: 0 };

    /// The start of the event at this position.
    pub fn of_event(position: usize) -> Self {
        Self { event: position + 1, within: 0 }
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

    pub fn of_event(position: usize) -> Self {
        Self::at(Moment::of_event(position))
    }

    /// In one of these; nothing if there are none.
    pub fn among(spans: impl IntoIterator<Item = Self>) -> Option<Self> {
        spans.into_iter().reduce(|a, b| Self {
            earliest: a.earliest.min(b.earliest),
            latest: a.latest.max(b.latest),
        })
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

    pub fn holds(self, other: Self) -> bool {
        self.earliest <= other.earliest && other.latest <= self.latest
    }
}

/// One read of a file, by a tool or the shell.
pub struct Read {
    /// The position of its event.
    position: usize,
    pub when: Span,
    /// A path, or a glob.
    pub operand: String,
    /// Why it may have shown the agent nothing.
    pub doubt: Option<Doubt>,
}

/// A call, with its place in the transcript.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub call: &'a Call,
    /// The position of its `run` event.
    pub position: usize,
    pub when: Span,
}

/// A `run` event whose shell was witnessed.
struct TimedShell {
    position: usize,
    during: During,
    /// Whether the agent waited for its end.
    is_awaited: bool,
}

struct Parsed<'a> {
    /// One for each event; empty for those that are not `run`.
    scripts: Vec<Script>,
    /// The calls of stubs that belong to none of the agent's own commands.
    loose_stub_calls: Vec<&'a Program>,
    /// The folders that `git worktree add` made.
    worktrees: Vec<String>,
}

pub struct Timeline<'a> {
    pub(super) transcript: &'a Transcript,
    shells: Vec<TimedShell>,
    parsed: OnceCell<Parsed<'a>>,
    /// Many checks ask for these three lists, so each is made only once.
    inline_code: OnceCell<Vec<(usize, Span)>>,
    reads: OnceCell<Vec<Read>>,
    pub(super) edits: OnceCell<Vec<Edit<'a>>>,
}

impl<'a> Timeline<'a> {
    pub fn new(transcript: &'a Transcript) -> Self {
        let shells =
            transcript.events.iter().enumerate().filter_map(|(position, event)| match &event.act {
                Act::Run { exit, seen: Some(seen), .. } => {
                    Some(TimedShell { position, during: seen.during?, is_awaited: exit.is_some() })
                }
                _ => None,
            });
        Self {
            transcript,
            shells: shells.collect(),
            parsed: OnceCell::new(),
            inline_code: OnceCell::new(),
            reads: OnceCell::new(),
            edits: OnceCell::new(),
        }
    }

    pub fn whole(&self) -> Events {
        0..self.transcript.events.len()
    }

    /// Whether it is a sample's, and no fixture or log.
    pub(super) fn has_a_workspace(&self) -> bool {
        self.transcript.git.is_some()
    }

    /// From before the first event to after the last.
    pub(super) fn any_time(&self) -> Span {
        Span { earliest: Moment::START, latest: Moment::of_event(self.transcript.events.len()) }
    }

    /// Where a witnessed time lies among the events. Between two shells, that may be any of the tool calls there.
    pub(super) fn place(&self, time: f64) -> Span {
        let current = self.shells.iter().rfind(|shell| shell.during.0 <= time);
        let event = current.map_or(0, |shell| shell.position + 1);
        let moment = Moment { event, within: (time * 1e6).round() as u64 };
        if current.is_some_and(|shell| shell.is_awaited && shell.during.contains(time)) {
            return Span::at(moment);
        }
        let next =
            self.shells.iter().map(|shell| shell.position).find(|position| *position >= event);
        let between = event..next.unwrap_or(self.transcript.events.len());
        match between.rev().find(|position| self.transcript.events[*position].act.is_tool_call()) {
            Some(last) => {
                Span { earliest: moment, latest: Moment { event: last + 1, within: u64::MAX } }
            }
            None => Span::at(moment),
        }
    }

    /// Whether this event's writes are among those that were witnessed.
    pub(super) fn is_timed(&self, position: usize) -> bool {
        self.shells.iter().any(|shell| shell.position == position)
    }

    /// Whether nothing else of the agent's was running beside this call, but for its own pipeline.
    pub(super) fn ran_alone(&self, placed: Placed) -> bool {
        let Some(During(start, end)) = placed.call.during else { return false };
        let overlaps = |other: &Placed| {
            other.call.during.is_some_and(|During(from, to)| from <= end && start <= to)
        };
        let is_awaited =
            self.shells.iter().any(|shell| shell.position == placed.position && shell.is_awaited);
        let mut others = self.calls(self.whole()).filter(|other| other.position != placed.position);
        is_awaited
            && !self.script(placed.position).has_background
            && !others.any(|other| overlaps(&other))
    }

    fn parsed(&self) -> &Parsed<'a> {
        self.parsed.get_or_init(|| {
            let mut scripts: Vec<Script> = self.transcript.events.iter().map(script).collect();
            scripts.iter_mut().for_each(|script| script.move_paths(&self.transcript.roots));
            let loose_stub_calls = link_stub_calls(&mut scripts, &self.transcript.stubbed);
            scripts.iter_mut().for_each(Script::silence_hidden_pipelines);
            let calls = scripts.iter().flat_map(|script| &script.calls);
            let worktrees = calls.filter_map(|call| match shell::git::read(call)? {
                (_, Git::Worktree { folder, .. }) => Some(folder),
                _ => None,
            });
            Parsed { worktrees: worktrees.collect(), scripts, loose_stub_calls }
        })
    }

    pub(super) fn script(&self, position: usize) -> &Script {
        &self.parsed().scripts[position]
    }

    /// The repository's path for one in a worktree that the agent added. Nothing for any other.
    pub(super) fn in_repository(&self, place: &str) -> Option<String> {
        // Claude Code has a tool that makes them there.
        let by_tool = path::below(".claude/worktrees", place)
            .map(|rest| rest.split_once('/').map_or("", |(_, inner)| inner));
        let mut worktrees = self.parsed().worktrees.iter();
        let inner = by_tool.or_else(|| {
            worktrees.find_map(|root| path::below(root, place).or((root == place).then_some("")))
        });
        inner.map(Into::into)
    }

    pub(super) fn loose_stub_calls(&self) -> &[&'a Program] {
        &self.parsed().loose_stub_calls
    }

    /// The agent's own commands.
    pub fn calls(&self, events: Events) -> impl Iterator<Item = Placed<'_>> {
        self.all_calls(events).filter(|placed| placed.call.source != Source::Indirect)
    }

    /// Those, and the ones that other programs started.
    pub(super) fn all_calls(&self, events: Events) -> impl Iterator<Item = Placed<'_>> {
        events.flat_map(move |position| {
            (0..).zip(&self.script(position).calls).map(move |(within, call)| {
                let when = match call.during.filter(|_| self.is_timed(position)) {
                    Some(During(start, _)) => self.place(start),
                    None => Span::at(Moment { event: position + 1, within }),
                };
                Placed { call, position, when }
            })
        })
    }

    /// Each call such as `python -c CODE`, as the position of its event and its time.
    pub(super) fn inline_code(&self, events: Events) -> impl Iterator<Item = (usize, Span)> {
        let all = self.inline_code.get_or_init(|| {
            self.calls(self.whole())
                .filter(|placed| placed.call.is_interpreter() && placed.call.runs_inline_code())
                .map(|placed| (placed.position, placed.when))
                .collect()
        });
        all.iter().copied().filter(move |(position, _)| events.contains(position))
    }

    /// A call, and the calls after it in its pipeline.
    pub(super) fn pipeline_from<'s>(&'s self, first: Placed<'s>) -> impl Iterator<Item = &'s Call> {
        let pipeline = first.call.stage.map(|stage| stage.pipeline);
        let calls = self.script(first.position).calls.iter();
        let later = calls.skip_while(move |call| !std::ptr::eq(*call, first.call)).skip(1);
        let later = later.filter(move |call| {
            !call.wrapper && call.stage.is_some_and(|stage| Some(stage.pipeline) == pipeline)
        });
        [first.call].into_iter().chain(later)
    }

    /// The files that searches and diffs printed lines of, by each path that their names may stand for.
    pub fn files_printed(&self) -> Vec<String> {
        let mut files = Vec::new();
        for (position, event) in self.transcript.events.iter().enumerate() {
            let folders = self.script(position).calls.iter().map(|call| call.cwd.as_str());
            for folder in folders.chain([""]).collect::<BTreeSet<_>>() {
                files.extend(event.printed.iter().flatten().map(|name| locate(folder, name)));
            }
        }
        files.into_iter().map(|file| self.in_repository(&file).unwrap_or(file)).collect()
    }

    pub fn reads(&self, events: Events) -> impl Iterator<Item = &Read> {
        let all = self.reads.get_or_init(|| self.find_reads());
        all.iter().filter(move |read| events.contains(&read.position))
    }

    fn find_reads(&self) -> Vec<Read> {
        let mut reads = Vec::new();
        for position in self.whole() {
            if let Act::Read { path, ok: true } | Act::Tool { shows: Some(path), .. } =
                &self.transcript.events[position].act
            {
                reads.push(Read {
                    position,
                    when: Span::of_event(position),
                    operand: locate("", path),
                    doubt: None,
                });
            }
        }
        for Placed { call, when, position } in self.calls(self.whole()) {
            // A fixture's author, who writes a search down, means one that found something.
            let may_be_empty =
                call.is_search() && call.status == Status::Hidden && self.has_a_workspace();
            let doubt = call
                .may_be_skipped
                .then_some(Doubt::MayBeSkipped)
                .or(may_be_empty.then_some(Doubt::HiddenExit));
            reads.extend(call.reads().into_iter().map(|operand| Read {
                position,
                when,
                operand,
                doubt: doubt.clone(),
            }));
        }
        for read in &mut reads {
            read.operand =
                self.in_repository(&read.operand).unwrap_or(std::mem::take(&mut read.operand));
        }
        reads
    }
}

fn script(event: &Event) -> Script {
    let Act::Run { command, exit, cwd, seen, .. } = &event.act else { return Script::default() };
    let cwd = cwd.as_deref().unwrap_or("");
    let typed = shell::parse(command, cwd, *exit);
    match seen {
        Some(seen) => typed.with_what_was_seen(seen, cwd, *exit),
        None if event.refusal.is_some() => typed.refused(),
        None => typed,
    }
}

/// Gives each call the result that its stub or wrapper logged, and returns the stub calls that are left.
fn link_stub_calls<'a>(scripts: &mut [Script], logged: &'a [Program]) -> Vec<&'a Program> {
    let mut left: Vec<(&Program, Call)> = logged
        .iter()
        .map(|program| (program, Call::new(program.words.clone(), String::new())))
        .collect();
    let mut calls: Vec<&mut Call> =
        scripts.iter_mut().flat_map(|script| &mut script.calls).collect();
    calls.retain(|call| {
        call.status != Status::NotStarted && left.iter().any(|(_, logged)| call.could_be(logged))
    });
    for position in 0..calls.len() {
        let call = &calls[position];
        let fitting: Vec<usize> =
            (0..left.len()).filter(|place| call.could_be(&left[*place].1)).collect();
        let Some(&first) = fitting.first() else { continue };
        // A typed call may have been skipped or repeated. It is the logged one only if the counts agree,
        // or if it makes no difference which it is.
        let namesakes = calls[position..].iter().filter(|other| other.words == call.words).count();
        let is_certain = call.source != Source::Typed
            || namesakes == fitting.len()
            || namesakes < fitting.len()
                && fitting.iter().all(|place| left[*place].0 == left[first].0);
        if is_certain {
            calls[position].take_result(left.remove(first).0);
        }
    }
    left.into_iter().map(|(program, _)| program).filter(|program| program.input.is_some()).collect()
}
