//! How often each check fails in real sessions. `sessions` and `fixture DIR` share these counts.

use super::observed::Observed;
use crate::commands::author::{self, record::Scrubber};
use crate::model::outcome::State;
use crate::model::pack::{Check, Task};
use crate::sample::provider::agent::logs::Session;
use crate::score::Decision;
use crate::statistics::counts::wilson;
use crate::support::text::{self, quote};
use serde::Serialize;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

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

    /// Whether it needs only what a log can hold. No log has the result of `verify` or `judge`.
    pub fn suits_logs(&self) -> bool {
        let inner = self.check.with_inner();
        inner.iter().all(|it| it.verify_command().is_none() && it.rubric().is_none())
    }

    /// Whether it says when it applies: a ban always does, and another check by its `when`. Without
    /// that, a session that fails it may only have had other work to do.
    pub fn fits_any_work(&self) -> bool {
        self.check.negated || self.check.when.is_some()
    }
}

/// Gives one decision for each of these checks.
pub fn decide(checks: &[Counted], observed: &Observed) -> Vec<Decision> {
    // `turn: each` and `turn: last` are about the session's turns, however many the task has.
    let turns = observed.whole.likeliest.requests(None).len().max(1);
    let mut tasks = Vec::new();
    for counted in checks {
        let mut task = Cow::Borrowed(counted.task);
        if counted.check.with_inner().iter().any(|it| it.turn.is_some()) {
            task.to_mut().situation.turns.resize(turns, String::new());
        }
        tasks.push(task);
    }
    let pairs = tasks.iter().zip(checks).map(|(task, counted)| (&**task, counted.check));
    observed.decide(&pairs.collect::<Vec<_>>())
}

#[derive(Debug, Clone, Serialize)]
pub struct Rate {
    pub task: String,
    pub check: String,
    pub sessions: usize,
    /// The sessions in which it could be decided.
    pub decided: usize,
    pub passed: usize,
    pub failed: usize,
    /// The sessions in which its `when` was not seen to hold.
    pub not_applicable: usize,
    /// Each reason for which it was undecided, with the number of sessions. A session may have several.
    pub undecided_by: BTreeMap<String, usize>,
    /// Whether a failure is a miss: it is a ban, or has a `when`.
    pub fits_any_work: bool,
    /// A lower bound. It is of all the sessions, since it is easier to see a failure than to be sure that there was none.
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
            passed: 0,
            failed: 0,
            not_applicable: 0,
            undecided_by: BTreeMap::new(),
            fits_any_work: counted.fits_any_work(),
            per_100: None,
            interval: [0.0, 100.0],
            examples: Vec::new(),
        }
    }

    pub fn add(&mut self, decision: &Decision, session: &Session, scrubber: &Scrubber) {
        self.sessions += 1;
        match decision.state {
            State::Pass => self.passed += 1,
            State::NotApplicable => self.not_applicable += 1,
            State::Fail => {
                self.failed += 1;
                self.examples.push(session.file.display().to_string());
                self.examples.sort();
                self.examples.truncate(MOST_EXAMPLES);
            }
            State::Undecided => {
                let reasons = reasons(decision).into_iter();
                let reasons = reasons.map(|reason| text::excerpt(&scrubber.text(&reason), 200));
                for reason in reasons.collect::<BTreeSet<_>>() {
                    *self.undecided_by.entry(reason).or_default() += 1;
                }
            }
        }
        self.decided = self.passed + self.failed + self.not_applicable;
        let all = self.sessions as f64;
        let [least, most] =
            [self.failed, self.failed + self.sessions - self.decided].map(|n| n as f64 / all);
        self.per_100 = (self.decided > 0).then_some(100.0 * least);
        self.interval = [wilson(least, all)[0], wilson(most, all)[1]].map(|end| 100.0 * end);
    }
}

/// Says what left a decision open, in words that sessions share so that they can be counted.
fn reasons(decision: &Decision) -> Vec<String> {
    let Some(doubt) = &decision.doubt else { return vec![decision.why.clone()] };
    match doubt.unseen_writers() {
        Some(writers) => writers.iter().map(|it| format!("{it} may have changed files")).collect(),
        None => vec![doubt.reason()],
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
    /// The request that led to it, if `--prompts` was given.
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
