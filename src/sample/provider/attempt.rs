//! One sample as a provider knows it: what it is given, and what it has produced so far.

use crate::model::pack::Situation;
use crate::model::transcript::{Act, Cause, Ending, Event, Placement, Transcript};
use crate::sample::sandbox::Child;
use crate::sample::workspace::{Start, Workspace};
use crate::support::process::{Cancel, End};
use anyhow::{Context, Result};
use std::time::{Duration, Instant};

/// A provider never learns a sample's arm or its checks.
pub struct Attempt<'a> {
    pub task: &'a str,
    pub situation: &'a Situation,
    pub system: &'a str,
    pub workspace: Option<&'a Workspace<'a>>,
    pub seed: u64,
    pub cancel: &'a Cancel,
    /// Nothing if the sample is to run to its end.
    pub sink: Option<&'a dyn Sink>,
}

/// Is shown a sample as its events arrive, whatever the provider.
pub trait Sink {
    /// Whether the sample may be stopped here.
    fn has_enough(&self, so_far: Transcript) -> bool;
}

impl Attempt<'_> {
    /// Whether a child that is at work may be stopped, given its events so far. One that has just
    /// said something is left alone, since that may be its answer.
    pub(super) fn settles_midway(
        &self,
        mut so_far: Transcript,
        start: Start,
        child: &Child,
    ) -> bool {
        let (Some(sink), Some(workspace)) = (self.sink, self.workspace) else { return false };
        let mut acts = so_far.events.iter().map(|event| &event.act);
        let has_just_acted =
            acts.rfind(|act| !matches!(act, Act::Usage(_))).is_some_and(Act::is_tool_call);
        has_just_acted
            && Transcript::usage(&so_far.events).calls.unwrap_or(0) <= self.most_calls()
            && workspace.add_observations_so_far(&mut so_far, start, child).is_ok()
            && sink.has_enough(so_far)
    }

    pub(super) fn workspace(&self) -> Result<&Workspace<'_>> {
        self.workspace.context("this provider needs a workspace")
    }

    pub(super) fn most_calls(&self) -> u64 {
        self.situation.max_turns.into()
    }

    pub(super) fn out_of_time(&self) -> Ending {
        Ending::Limit(format!("still working at the limit of {} seconds", self.situation.timeout))
    }

    pub(super) fn out_of_turns(&self) -> Ending {
        Ending::Limit(format!(
            "still working at the limit of {} model calls",
            self.situation.max_turns
        ))
    }

    /// How a sample ends if its program was stopped from outside.
    pub(super) fn cut_short(&self, end: End, has_answered: bool) -> Option<Ending> {
        let why = match end {
            End::Exited(_) | End::Stopped => return None,
            End::TimedOut if has_answered => return Some(self.out_of_time()),
            End::TimedOut => format!("no answer in {} seconds", self.situation.timeout),
            End::Flooded => "it printed more than the limit of 256 MiB".into(),
            End::Cancelled => "interrupted".into(),
        };
        Some(Ending::error(Cause::Sample, why))
    }
}

/// One user turn, with the nudges that go with it.
#[derive(Debug)]
pub struct Message {
    pub text: String,
    pub nudges: Vec<(Placement, String)>,
}

impl Message {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), nudges: Vec::new() }
    }

    /// The text, followed by the nudges that have one of these placements.
    pub fn with(&self, placements: &[Placement]) -> String {
        let mut text = self.text.clone();
        for (_, nudge) in self.nudges.iter().filter(|(placement, _)| placements.contains(placement))
        {
            text += &format!("\n\n{nudge}");
        }
        text
    }
}

/// What a sample has produced so far.
pub struct Recording {
    pub transcript: Transcript,
    /// An agent's own stream.
    pub raw: Vec<u8>,
    /// Secrets that turned up during the sample, such as a refreshed token.
    pub secrets: Vec<String>,
    /// The text of the workspace's `.env` and the like.
    pub secret_files: Vec<String>,
    started: Instant,
}

impl Recording {
    pub fn start() -> Self {
        Self {
            transcript: Transcript::default(),
            raw: Vec::new(),
            secrets: Vec::new(),
            secret_files: Vec::new(),
            started: Instant::now(),
        }
    }

    /// The time that the agent has worked, in seconds.
    pub fn seconds(&self) -> f64 {
        (self.started.elapsed().as_secs_f64() * 1e3).round() / 1e3
    }

    /// Leaves time that was not the agent's doing out of `seconds`.
    pub fn discount(&mut self, waited: Duration) {
        self.started += waited;
    }

    pub fn time_left(&self, situation: &Situation) -> Duration {
        Duration::from_secs_f64(situation.timeout).saturating_sub(self.started.elapsed())
    }

    pub fn push(&mut self, act: Act, via: Option<&str>) {
        let at = Some(self.seconds());
        self.transcript.events.push(Event { via: via.map(Into::into), at, ..act.into() });
    }

    /// The position that the next event will have.
    pub fn next_event(&self) -> usize {
        self.transcript.events.len()
    }

    /// For a child that is about to start.
    pub fn now(&self) -> Start {
        Start { first_event: self.next_event(), seconds: self.seconds() }
    }

    /// Whether the agent did or said anything from this event on.
    pub fn has_answered_since(&self, first: usize) -> bool {
        self.transcript.events[first..].iter().any(|event| match &event.act {
            Act::Say(text) => !text.trim().is_empty(),
            act => act.is_tool_call(),
        })
    }

    pub fn model_calls(&self) -> u64 {
        Transcript::usage(&self.transcript.events).calls.unwrap_or(0)
    }
}
