//! The session logs that Claude Code, Codex and Copilot keep, as transcripts.

mod claude;
mod codex;
mod copilot;
mod file;
mod forks;
mod heading;
mod index;
mod lines;
mod resumed;

pub use file::is_named_as_a_log;
pub use heading::{Heading, Writer};
pub use index::{Index, Session, Skipped, files_below};

use super::decoded::Decoded;
use crate::model::transcript::{Act, Transcript};
use anyhow::{Result, ensure};
use forks::Ancestry;

/// What a session's logs hold, with its paths as they were logged. A transcript's `gap` says what
/// the logs lack.
pub struct Logged {
    /// The whole conversation.
    pub whole: Transcript,
    /// For a fork: what happened after it left the session that it was forked from.
    pub own: Option<Transcript>,
}

impl Session {
    pub fn read(&self) -> Result<Logged> {
        let mut whole = self.transcript(0)?;
        ensure!(has_an_answer(&whole), "it holds no session in which the agent answered");
        let own = match &self.ancestry {
            Ancestry::None => None,
            Ancestry::GoesOn => {
                let own = whole.clone();
                whole.gap.get_or_insert("its start is in the log that it was forked from".into());
                Some(own)
            }
            Ancestry::MayCopy(earlier) => {
                match forks::copied_lines(self.heading.writer, &self.file, earlier)? {
                    0 => None,
                    copied => Some(self.transcript(copied)?),
                }
            }
        };
        ensure!(own.as_ref().is_none_or(has_an_answer), "it is a fork that adds no work");
        Ok(Logged { whole, own })
    }

    /// Reads the session, less the first `skipped` lines of its own log.
    fn transcript(&self, skipped: usize) -> Result<Transcript> {
        let mut decoded = match self.heading.writer {
            Writer::Claude => claude::read(self, skipped)?,
            Writer::Codex => codex::read(self, skipped)?,
            Writer::Copilot => copilot::read(self)?,
        };
        put_in_order(&mut decoded);
        let last_call = decoded.events.iter().rfind(|(_, event)| event.is_own_call());
        let ends_in_an_edit =
            last_call.is_some_and(|(_, event)| matches!(event.act, Act::Edit { ok: false, .. }));
        if decoded.busy && ends_in_an_edit {
            decoded.gap = Some("its log ends before the result of an edit".into());
        }
        let times = || decoded.events.iter().filter_map(|(at, _)| *at);
        let span = times().min().zip(times().max());
        Ok(Transcript {
            seconds: span.map(|(first, last)| last.saturating_sub(first) as f64 / 1e3),
            events: decoded.events.into_iter().map(|(_, event)| event).collect(),
            gap: decoded.gap,
            models: decoded.models,
            ..Transcript::default()
        })
    }
}

fn has_an_answer(transcript: &Transcript) -> bool {
    transcript.events.iter().any(|event| event.is_own_call() || matches!(event.act, Act::Say(_)))
}

/// Sorts the events by time. One that has no time stays behind the event that was logged before it.
fn put_in_order(decoded: &mut Decoded) {
    let mut latest = None;
    for (at, _) in &mut decoded.events {
        latest = at.or(latest);
        *at = latest;
    }
    decoded.sort();

    // What the host recorded before the first prompt belongs to the first turn.
    let mut events = decoded.events.iter().map(|(_, event)| event);
    let first = events.position(|event| !event.is_given() && !matches!(event.act, Act::Branch(_)));
    if let Some(first) = first
        && matches!(decoded.events[first].1.act, Act::User(_))
    {
        decoded.events[..=first].rotate_right(1);
    }
}
