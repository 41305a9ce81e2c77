//! Follows one start of a CLI by its stream, and says when to stop it.

use super::{Cli, Surroundings, decoded};
use crate::model::transcript::Transcript;
use crate::sample::provider::Attempt;
use crate::sample::sandbox::Child;
use crate::sample::workspace::Start;
use crate::support::process::{Heard, Order};
use serde_json::Value;
use std::time::Instant;

/// A CLI that goes round in circles this often is stopped.
const MOST_CIRCLES: u32 = 3;
/// A CLI's log may lag behind its stream, so each result gets this many looks.
const LOOKS: u32 = 5;

/// What the stream of one start has shown.
pub struct Stream {
    pub events: Vec<Value>,
    /// When it began: in milliseconds since 1970, and in the sample.
    pub began: i64,
    pub start: Start,
    pub last_event: Instant,
    /// Whether the sink has had enough.
    pub has_settled: bool,
    /// Whether it held an event that could not be read.
    pub is_damaged: bool,
    calls: u64,
    circles: u32,
    looks_left: u32,
}

impl Stream {
    pub fn new(start: Start) -> Self {
        Self {
            events: Vec::new(),
            began: decoded::now(),
            start,
            last_event: Instant::now(),
            has_settled: false,
            is_damaged: false,
            calls: 0,
            circles: 0,
            looks_left: 0,
        }
    }

    pub fn is_stuck(&self) -> bool {
        self.circles >= MOST_CIRCLES
    }
}

pub struct Listener<'a> {
    pub cli: &'a dyn Cli,
    pub attempt: &'a Attempt<'a>,
    pub child: &'a Child,
    pub surroundings: &'a Surroundings<'a>,
    /// The sample before this start.
    pub earlier: &'a Transcript,
    pub stream: Stream,
}

impl Listener<'_> {
    pub fn hear(&mut self, heard: Heard) -> Order {
        let line = match heard {
            Heard::Line(line) => line,
            Heard::Silence if self.is_lingering() => return Order::Stop,
            Heard::Silence => return self.look(),
        };
        let stream = &mut self.stream;
        let Some(event) = decoded::event(line) else {
            // A line with no brace is a notice for people, and no part of an event.
            stream.is_damaged |= line.contains(&b'{') || line.contains(&b'}');
            return Order::GoOn;
        };
        let is_a_result = self.cli.ends_a_call(&event);
        stream.calls = self.cli.count_calls(&event, stream.calls, &self.surroundings.home);
        stream.circles += u32::from(self.cli.is_stuck(&event));
        stream.last_event = Instant::now();
        stream.events.push(event);
        if stream.calls > self.attempt.most_calls() || stream.is_stuck() {
            return Order::Stop;
        }
        if !is_a_result {
            return Order::GoOn;
        }
        stream.looks_left = LOOKS;
        self.look()
    }

    /// Whether the CLI has closed its turn, and has had its time to exit.
    fn is_lingering(&self) -> bool {
        self.stream.last_event.elapsed() > self.cli.longest_linger()
            && self.cli.has_closed(&self.stream.events)
    }

    /// Shows the sink the sample so far, if it is between two tool calls.
    fn look(&mut self) -> Order {
        let stream = &mut self.stream;
        if self.attempt.sink.is_none() || stream.has_settled || stream.looks_left == 0 {
            return Order::GoOn;
        }
        stream.looks_left -= 1;
        let mut decoded = self.cli.decode(&stream.events, self.surroundings);
        let is_in_doubt = decoded.busy || decoded.gap.is_some() || decoded.denied.is_some();
        let is_damaged = stream.is_damaged || decoded.damage.is_some();
        if is_in_doubt || is_damaged || decoded.ending.is_some() {
            return Order::GoOn;
        }
        let mut so_far = self.earlier.clone();
        decoded.add_to(&mut so_far, stream.began, stream.start.seconds);
        stream.has_settled = self.attempt.settles_midway(so_far, stream.start, self.child);
        if stream.has_settled { Order::Interrupt } else { Order::GoOn }
    }
}
