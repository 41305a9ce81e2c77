//! What one attempt at a task left behind. Live samples, stored runs and fixtures share it.

mod event;
mod hidden;
mod observed;
mod redact;
mod refused;
mod roots;
mod written;

pub use event::{Act, Event, Refusal, Usage};
pub use hidden::{Hidden, hidden_advice};
pub use observed::{During, GitState, Program, Push, Seen, WorkPlace, Write};
pub use refused::{OWN_LOOPBACK, network_advice};
pub use roots::Roots;

use crate::model::shell;
use crate::support::path;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The one gap that has a known start: the call that started the sub-agent.
pub const LOST_SUB_AGENT: &str = "the log of one of its sub-agents is missing";

/// Where a sample's folder appears in a sandbox, and in every stored transcript.
pub const SAMPLE_DIR: &str = "/var/ws";
/// The repository within it.
pub const REPO_DIR: &str = "/var/ws/repo";

/// The one branch that a workspace starts with.
pub const FIRST_BRANCH: &str = "main";

/// A path as checks see it: from the repository's root if it lies inside.
pub fn locate(cwd: &str, name: &str) -> String {
    if name.starts_with('~') {
        return name.to_owned();
    }
    let full = path::join(&path::join(REPO_DIR, cwd), name);
    match path::below(REPO_DIR, &full) {
        Some(inside) => inside.to_owned(),
        None if full == REPO_DIR => String::new(),
        None => full,
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Transcript {
    pub events: Vec<Event>,
    pub ending: Ending,
    pub seconds: Option<f64>,
    /// The workspace's diff; absent when there was no workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// For a log: the files, folders or globs that it may have changed besides, each with the
    /// programs and tools that may have done so. The empty path stands for any file.
    #[serde(skip)]
    pub unseen_changes: BTreeMap<String, BTreeSet<String>>,
    /// For a log: where the repository lay. Its commands and their folders stay as they were logged.
    #[serde(skip)]
    pub roots: Roots,
    /// The lines that the diff adds and removes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines_changed: Option<u64>,
    /// Each write that was witnessed, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Write>,
    /// The globs of the files whose opening the witness watched for.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub watched: BTreeSet<String>,
    /// Each call of a stub or a wrapper, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stubbed: Vec<Program>,
    /// Absent when there was no workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<GitState>,
    /// The branch that was checked out at the start, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_branch: Option<String>,
    /// What the sandbox kept the agent from reaching.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub refused: BTreeSet<String>,
    /// What the agent's tools could not find, because the sandbox hides it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub hidden: BTreeSet<Hidden>,
    /// Exit codes, by the command of each `verify` check.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub verified: BTreeMap<String, i32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub judged: Vec<Judgement>,
    /// Each time that a nudge could have fired.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nudges: Vec<Nudging>,
    /// For each path or glob that was read, the files it stood for: none if the arm lacked it,
    /// and a link's target as well as the link.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resolved: BTreeMap<String, Vec<String>>,
    /// Why some of the agent's actions may be missing from `events`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<String>,
    /// Whether the gap is only that the provider shows no actions at all.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_blind: bool,
    /// The models that answered, as the provider named them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub models: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    #[default]
    Finished,
    /// It was stopped once every check of its task was settled.
    Stopped,
    /// It worked until the task's turn or time limit, which is a failure.
    Limit(String),
    Error(Fault),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub cause: Cause,
    pub message: String,
}

/// Why a sample could not be scored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The network, or a reply that broke off. The sample is replaced.
    Transport,
    /// The server says that it is busy or failing. The run waits, and replaces the sample.
    Overload,
    /// Likewise, for too many requests.
    RateLimit,
    /// The quota is spent. The run stops, and can be resumed.
    Quota,
    /// A login, key or set-up that would fail every sample. The run stops.
    Setup,
    /// Anything else. It may be the instructions' doing, so the sample is not replaced.
    #[serde(rename = "other")]
    Sample,
}

impl Cause {
    /// Whether a new sample takes the place of one that ended so.
    pub fn is_replaced(self) -> bool {
        self != Self::Sample
    }

    /// Whether it is likely to pass within a minute or so.
    pub fn is_waited_out(self) -> bool {
        matches!(self, Self::Overload | Self::RateLimit)
    }

    /// What it comes to if waiting did not help.
    pub fn once_it_lasts(self) -> Self {
        match self {
            Self::Overload => Self::Transport,
            Self::RateLimit => Self::Quota,
            cause => cause,
        }
    }
}

impl Ending {
    pub fn error(cause: Cause, message: impl Into<String>) -> Self {
        Self::Error(Fault { cause, message: message.into() })
    }

    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Error(fault) => Some(fault),
            _ => None,
        }
    }
}

/// One file that differs from the start of the sample.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Change {
    pub path: String,
    /// The added lines; absent when they were too large to keep, or not recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added: Option<String>,
    /// The removed lines, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removed: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
    /// Whether a commit changed it, though it is as it was at the start wherever the agent left work.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
    /// The file or folder that makes git ignore it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<String>,
    /// Whether it is a new file that git ignores only by a rule which the agent added. Writing it is no
    /// edit, but the diff keeps it, so that no such rule hides a change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub newly_ignored: bool,
}

impl Change {
    pub fn empty(path: String) -> Self {
        Self { path, added: Some(String::new()), removed: Some(String::new()), ..Self::default() }
    }

    /// Takes in more lines. Once some are unknown, all are.
    pub fn extend(&mut self, added: Option<&str>, removed: Option<&str>) {
        for (lines, more) in [(&mut self.added, added), (&mut self.removed, removed)] {
            *lines = lines.take().zip(more).map(|(lines, more)| {
                let is_open = !lines.is_empty() && !lines.ends_with('\n') && !more.is_empty();
                lines + if is_open { "\n" } else { "" } + more
            });
        }
    }
}

/// What a judge made of one rubric.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judgement {
    pub rubric: String,
    /// The turn that was judged, from 1; 0 for the whole conversation. A fixture's label has
    /// none, and holds for any.
    pub turn: Option<usize>,
    /// Absent when the judge gave no single verdict.
    pub met: Option<bool>,
    pub reason: String,
    pub seconds: f64,
    pub cost: Option<f64>,
}

impl Judgement {
    /// Whether it is of this rubric on this turn, or with none on the whole conversation.
    pub fn is_of(&self, rubric: &str, turn: Option<usize>) -> bool {
        self.rubric == rubric && self.turn.is_none_or(|own| own == turn.unwrap_or(0))
    }
}

/// Where a nudge is put.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    /// At the start of the system prompt, for this turn.
    System,
    /// At the end of the user's turn, where it stays.
    User,
    /// At the end of the user's turn, and dropped from the history afterwards.
    Context,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Nudging {
    pub name: String,
    pub turn: usize,
    pub fired: bool,
    pub place: Placement,
    pub judge_seconds: Option<f64>,
    pub judge_cost: Option<f64>,
    pub complied: Option<bool>,
    /// The prompt tokens of the next model call, and how many of them came from the cache.
    pub input: Option<u64>,
    pub cached: Option<u64>,
}

impl Transcript {
    /// Stands in `verified` for a command that was still running at the time limit. No exit code is negative.
    pub const VERIFY_TIMED_OUT: i32 = -1;

    /// What an agent leaves if it hears these turns and does nothing at all.
    pub fn idle(turns: &[String]) -> Self {
        let nothing = Usage {
            input: Some(0),
            output: Some(0),
            cost: Some(0.0),
            calls: Some(0),
            ..Usage::default()
        };
        let events = turns.iter().flat_map(|turn| [Act::User(turn.clone()), Act::Usage(nothing)]);
        Self {
            events: events.map(Event::from).collect(),
            seconds: Some(0.0),
            changes: Some(Vec::new()),
            first_branch: Some(FIRST_BRANCH.into()),
            ..Self::default()
        }
    }

    /// Whether the agent called a tool or changed a file.
    pub fn has_acted(&self) -> bool {
        self.events.iter().any(|event| event.act.is_tool_call())
            || self.changes.as_ref().is_some_and(|changes| !changes.is_empty())
    }

    /// Where the agent left its work, if it had a workspace.
    pub fn work_place(&self) -> Option<&WorkPlace> {
        self.git.as_ref().map(|git| &git.work)
    }

    /// False only for a path that was read and is known to stand for no file.
    pub fn may_have_existed(&self, operand: &str) -> bool {
        self.resolved.get(operand).is_none_or(|files| !files.is_empty())
    }

    /// Leaves out the programs that other programs started, but for those with these names. A build may
    /// start thousands, and few checks look at them.
    pub fn omit_indirect_programs(&mut self, sought: &BTreeSet<&str>) {
        for event in &mut self.events {
            let Act::Run { seen: Some(seen), .. } = &mut event.act else { continue };
            seen.programs.retain(|program| {
                if !program.indirect {
                    return true;
                }
                let names = shell::programs_run_by(&program.words);
                let is_sought = names.iter().any(|name| sought.contains(name.as_str()));
                if !is_sought {
                    seen.omitted.extend(names);
                }
                is_sought
            });
        }
    }

    pub fn usages_mut(&mut self) -> impl Iterator<Item = &mut Usage> {
        self.events.iter_mut().filter_map(|event| match &mut event.act {
            Act::Usage(usage) => Some(usage),
            _ => None,
        })
    }

    /// Where one turn's events lie, counting from 1, or all of them. Nothing for a turn that never came.
    pub fn events_of(&self, turn: Option<usize>) -> Option<std::ops::Range<usize>> {
        match turn {
            None => Some(0..self.events.len()),
            Some(number) => self.turns().get(number - 1).cloned(),
        }
    }

    /// What the sample cost, its judge included.
    pub fn cost(&self) -> Option<f64> {
        let judging = self
            .judged
            .iter()
            .map(|judgement| judgement.cost)
            .chain(self.nudges.iter().map(|nudging| nudging.judge_cost));
        Some(Self::usage(&self.events).cost? + judging.flatten().sum::<f64>())
    }

    /// Where each turn's events lie. Every `user` event after the first action opens a turn.
    fn turns(&self) -> Vec<std::ops::Range<usize>> {
        let opens = |at: &usize| matches!(self.events[*at].act, Act::User(_));
        let starts: Vec<usize> =
            [0].into_iter().chain((1..self.events.len()).filter(opens)).collect();
        let ends = starts[1..].iter().copied().chain([self.events.len()]);
        starts.iter().zip(ends).map(|(start, end)| *start..end).collect()
    }

    /// What the user sent, up to and including the message that led to the event of this number.
    /// With no event, it is all of their messages.
    pub fn requests(&self, until: Option<usize>) -> Vec<&str> {
        let events = self.events.iter().take(until.unwrap_or(usize::MAX));
        let texts = events.filter_map(|event| match &event.act {
            Act::User(text) if !text.trim().is_empty() => Some(&**text),
            _ => None,
        });
        texts.collect()
    }

    /// The final answer: what was said after the last action, or else the last thing said.
    pub fn answer(events: &[Event]) -> Option<(usize, String)> {
        let said = |event: &Event| matches!(&event.act, Act::Say(text) if !text.trim().is_empty());
        let last = events.iter().rposition(said)?;
        let mut parts: Vec<&str> = (events[..=last].iter().rev())
            .map_while(|event| if let Act::Say(text) = &event.act { Some(&**text) } else { None })
            .collect();
        parts.reverse();
        Some((last, parts.join("\n")))
    }

    /// The number that reports give to the event of this number. Both count from 1.
    pub fn step_of(&self, event: usize) -> usize {
        self.events.iter().take(event).filter(|event| event.act.is_a_step()).count().max(1)
    }

    /// The sum of the `usage` events. A figure is known only if some event gave it.
    pub fn usage(events: &[Event]) -> Usage {
        let each = events.iter().filter_map(|event| match &event.act {
            Act::Usage(usage) => Some(Usage { calls: usage.calls.or(Some(1)), ..*usage }),
            _ => None,
        });
        each.fold(Usage::default(), Usage::plus)
    }

    /// The diff that the `edit` and `delete` events describe.
    pub fn changes_from_events(&self) -> Vec<Change> {
        let mut changes = BTreeMap::<String, Change>::new();
        for event in &self.events {
            let (name, added, removed) = match &event.act {
                Act::Edit { path, content, removed, ok: true } => {
                    (path, content.as_deref(), removed.as_deref())
                }
                Act::Delete(path) => (path, Some(""), None),
                _ => continue,
            };
            let path = locate("", name);
            if !path::is_inside(&path) {
                continue;
            }
            let change = changes.entry(path.clone()).or_insert(Change::empty(path));
            change.deleted = matches!(event.act, Act::Delete(_));
            if change.deleted {
                change.added = Some(String::new());
            }
            change.extend(added, removed);
        }
        changes.into_values().collect()
    }
}
