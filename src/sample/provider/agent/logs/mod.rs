//! The session logs that Claude Code, Codex and Copilot keep, as transcripts.

mod claude;
mod codex;
mod copilot;
mod heading;
mod index;
mod lines;
mod resumed;

pub use heading::{Heading, Writer};
pub use index::{Index, Session, Skipped, files_below};

use crate::model::transcript::{Act, Transcript};
use anyhow::{Result, ensure};

impl Session {
    /// With its paths as they were logged. Its `gap` says what the logs lack.
    pub fn read(&self) -> Result<Transcript> {
        let mut decoded = match self.heading.writer {
            Writer::Claude => claude::read(self)?,
            Writer::Codex => codex::read(self)?,
            Writer::Copilot => copilot::read(self)?,
        };
        let mut acts = decoded.events.iter().map(|(_, event)| &event.act);
        ensure!(
            acts.any(|act| act.is_tool_call() || matches!(act, Act::Say(_))),
            "it holds no session in which the agent answered"
        );
        decoded.sort();
        let mut times = decoded.events.iter().filter_map(|(at, _)| *at);
        let first = times.next();
        let milliseconds =
            first.map(|first| times.next_back().unwrap_or(first).saturating_sub(first));
        Ok(Transcript {
            events: decoded.events.into_iter().map(|(_, event)| event).collect(),
            seconds: milliseconds.map(|it| it as f64 / 1e3),
            gap: decoded.gap,
            models: decoded.models,
            ..Transcript::default()
        })
    }
}
