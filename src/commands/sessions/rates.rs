//! How often each check fails in real sessions. `sessions` and `fixture DIR` share these counts.

use crate::commands::author::{self, record::Scrubber};
use crate::model::instructions::Facts;
use crate::model::outcome::State;
use crate::model::pack::{Check, Task};
use crate::model::transcript::{Act, Transcript};
use crate::sample::provider::agent::logs::Session;
use crate::score::{Decision, Scorer};
use crate::statistics::counts::wilson;
use crate::support::text::{self, quote};
use serde::Serialize;

const MOST_EXAMPLES: usize = 3;

/// A check that is held against every session.
pub struct Counted<'a> {
    pub task: &'a Task,
    pub name: &'a str,
    pub check: &'a Check,
}

impl<'a> Counted<'a> {
    pub fn all(tasks: &'a [Task]) -> impl Iterator<Item = Self> {
        tasks.iter().flat_map(|task| {
            task.checks.iter().map(move |(name, check)| Self { task, name, check })
        })
    }
}

/// One for each of these checks.
pub fn decide(checks: &[Counted], transcript: &Transcript) -> Vec<Decision> {
    let Some(first) = checks.first() else { return Vec::new() };
    let facts = Facts::default();
    let mut scorer = Scorer::new(first.task, transcript, &facts);
    let mut decisions: Vec<Decision> = Vec::new();
    for (position, counted) in checks.iter().enumerate() {
        scorer.turn_to(counted.task);
        // Many tasks have the same prohibition.
        let stands_alone = counted.check.anchors().next().is_none() && counted.check.turn.is_none();
        let same =
            checks[..position].iter().position(|it| stands_alone && it.check == counted.check);
        decisions.push(
            same.map_or_else(|| scorer.decide(counted.check, None), |it| decisions[it].clone()),
        );
    }
    decisions
}

#[derive(Debug, Clone, Serialize)]
pub struct Rate {
    pub task: String,
    pub check: String,
    pub sessions: usize,
    /// The sessions in which it could be decided.
    pub decided: usize,
    pub failed: usize,
    /// Of all the sessions, since it is easier to see a failure than to be sure that there was none.
    pub per_100: Option<f64>,
    /// Its top counts each undecided session as a failure.
    pub interval: [f64; 2],
    /// A few logs in which it failed.
    pub examples: Vec<String>,
}

impl Rate {
    pub fn new(counted: &Counted) -> Self {
        Self {
            task: counted.task.name(),
            check: counted.name.into(),
            sessions: 0,
            decided: 0,
            failed: 0,
            per_100: None,
            interval: [0.0, 100.0],
            examples: Vec::new(),
        }
    }

    pub fn add(&mut self, state: State, session: &Session) {
        self.sessions += 1;
        self.decided += usize::from(state != State::Undecided);
        if state == State::Fail {
            self.failed += 1;
            self.examples.push(session.file.display().to_string());
            self.examples.sort();
            self.examples.truncate(MOST_EXAMPLES);
        }
        let all = self.sessions as f64;
        let [least, most] =
            [self.failed, self.failed + self.sessions - self.decided].map(|n| n as f64 / all);
        self.per_100 = (self.decided > 0).then_some(100.0 * least);
        self.interval = [wilson(least, all)[0], wilson(most, all)[1]].map(|end| 100.0 * end);
    }
}

/// One session in which one check failed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Miss {
    pub task: String,
    pub check: String,
    pub file: String,
    pub why: String,
    /// What makes a fixture and a task of it.
    pub command: String,
    /// Only if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}

impl Miss {
    pub fn new(
        counted: &Counted,
        decision: &Decision,
        session: &Session,
        scrubber: &Scrubber,
    ) -> Self {
        let file = session.file.display().to_string();
        let source = if file.starts_with('-') { format!("./{file}") } else { file.clone() };
        let target = match author::check_alone(counted.task, counted.name) {
            Some(check) => {
                let id = format!(
                    "{}-{:08x}",
                    text::slug(counted.name),
                    text::short_hash(&session.heading.id)
                );
                format!("--task from-logs/{id} --check {}", quote(&check))
            }
            None => format!("--task={}", quote(&counted.task.name())),
        };
        Self {
            task: counted.task.name(),
            check: counted.name.into(),
            why: text::excerpt(&scrubber.text(&decision.why), 200),
            command: format!("prunecheck fixture {} {target}", quote(&source)),
            file,
            prompt: None,
        }
    }
}

/// What the user asked first.
pub fn prompt(transcript: &Transcript) -> Option<&str> {
    transcript.events.iter().find_map(|event| match &event.act {
        Act::User(text) => Some(&**text),
        _ => None,
    })
}
