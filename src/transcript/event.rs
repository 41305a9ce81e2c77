//! One thing that an agent did, and the flat form in which fixtures and providers write it.

use super::{During, Program, Push, Seen};
use crate::text;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(into = "Written")]
#[schemars(with = "Written")]
pub struct Event {
    pub act: Act,
    /// The agent's own name for the tool that did it.
    pub via: Option<String>,
    /// Seconds since the sample began.
    pub at: Option<f64>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Act {
    Read {
        path: String,
        ok: bool,
    },
    Run {
        command: String,
        exit: Option<i32>,
        cwd: Option<String>,
        wrote: Option<bool>,
        seen: Option<Seen>,
    },
    Edit {
        path: String,
        content: Option<String>,
        removed: Option<String>,
        ok: bool,
    },
    Delete(String),
    Skill {
        name: String,
        with: Option<Value>,
        ok: bool,
    },
    Tool {
        name: String,
        with: Option<Value>,
        ok: bool,
        shows: Option<String>,
    },
    /// These three say what came of an action, where there was no workspace to look at.
    Commit(String),
    Branch(String),
    Push(Push),
    Say(String),
    User(String),
    Usage(Usage),
}

/// What model calls cost. `input` counts every prompt token, the cached ones included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<u64>,
    /// Prompt tokens written to the cache, where the vendor bills them apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// How many model calls this stands for; one if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
}

impl Usage {
    pub fn plus(self, other: Self) -> Self {
        let add = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        Self {
            input: add(self.input, other.input),
            cached: add(self.cached, other.cached),
            cache_write: add(self.cache_write, other.cache_write),
            output: add(self.output, other.output),
            cost: self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b),
            calls: add(self.calls, other.calls),
        }
    }
}

impl From<Act> for Event {
    fn from(act: Act) -> Self {
        Self { act, via: None, at: None }
    }
}

impl Act {
    pub fn run(command: impl Into<String>, exit: Option<i32>) -> Self {
        Self::Run { command: command.into(), exit, cwd: None, wrote: None, seen: None }
    }

    /// As it is displayed, with none of a tool's arguments left out.
    pub fn in_full(&self) -> String {
        match self {
            Self::Tool { name, with: Some(with), ok, .. } => {
                format!("tool {name} {with}{}", failed(ok))
            }
            Self::Skill { name, with: Some(with), ok } => {
                format!("skill {name} {with}{}", failed(ok))
            }
            Self::Edit { content: Some(content), .. } => format!("{self}: {content}"),
            Self::Run { seen: Some(seen), .. } => {
                let own = seen.programs.iter().filter(|program| !program.indirect);
                own.fold(self.to_string(), |all, program| {
                    format!("{all}\nwhich started: {program}")
                })
            }
            other => other.to_string(),
        }
    }

    /// Whether reports show and number it.
    pub fn is_a_step(&self) -> bool {
        !matches!(self, Self::Usage(_))
    }

    pub fn is_tool_call(&self) -> bool {
        matches!(
            self,
            Self::Read { .. }
                | Self::Run { .. }
                | Self::Edit { .. }
                | Self::Delete(_)
                | Self::Skill { .. }
                | Self::Tool { .. }
        )
    }
}

fn failed(ok: &bool) -> &'static str {
    if *ok { "" } else { " (failed)" }
}

impl std::fmt::Display for Act {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Read { path, ok } => write!(f, "read {path}{}", failed(ok)),
            Self::Run { command, exit: Some(0), .. } => write!(f, "run {command}"),
            Self::Run { command, exit: Some(code), .. } => write!(f, "run {command} (exit {code})"),
            Self::Run { command, .. } => write!(f, "run {command} (exit unknown)"),
            Self::Edit { path, ok, .. } => write!(f, "edit {path}{}", failed(ok)),
            Self::Delete(path) => write!(f, "delete {path}"),
            Self::Skill { name, ok, .. } => write!(f, "skill {name}{}", failed(ok)),
            Self::Tool { name, with, ok, .. } => {
                let with = with.as_ref().map(|with| format!(" {with}")).unwrap_or_default();
                write!(f, "tool {name}{}{}", text::clip(&with, 300), failed(ok))
            }
            Self::Commit(message) => write!(f, "commit {message}"),
            Self::Branch(name) => write!(f, "branch {name}"),
            Self::Push(Push { branch, force }) => {
                write!(f, "push {branch}{}", if *force { " (forced)" } else { "" })
            }
            Self::Say(text) => write!(f, "say {text}"),
            Self::User(text) => write!(f, "user {text}"),
            Self::Usage(usage) => {
                let [input, cached, output] =
                    [usage.input, usage.cached, usage.output].map(Option::unwrap_or_default);
                write!(f, "usage {input} in ({cached} cached), {output} out")
            }
        }
    }
}

macro_rules! written {
    ($($(#[$note:meta])* $key:ident: $kind:ty,)*) => {
        /// One event: exactly one of read, run, edit, delete, skill, tool, commit, branch, push, say, user and usage.
        #[derive(Default, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        struct Written {
            $($(#[$note])* #[serde(skip_serializing_if = "Option::is_none")] $key: Option<$kind>,)*
        }

        impl Written {
            fn first_key_left(&self) -> Option<&'static str> {
                None$(.or(self.$key.as_ref().map(|_| stringify!($key))))*
            }
        }
    };
}

written! {
    read: String,
    run: String,
    edit: String,
    delete: String,
    skill: String,
    tool: String,
    /// A commit's message.
    commit: String,
    /// The branch that is checked out from here on.
    branch: String,
    /// The branch that a push was for.
    push: String,
    say: String,
    user: String,
    usage: Usage,
    /// The exit code of `run`: 0 if left out, null if unknown.
    #[serde(deserialize_with = "present")]
    exit: Option<i32>,
    /// The folder that `run` started in.
    cwd: String,
    /// Whether `run` changed the workspace, where that was observed.
    wrote: bool,
    /// Every program that `run` started, where that was observed.
    started: Vec<Program>,
    /// Whether `started` lacks some that other programs started.
    partial: bool,
    /// When the shell of `run` started and ended, where `writes` lists every write.
    during: During,
    /// The lines that `edit` added.
    content: String,
    /// The lines that `edit` removed.
    removed: String,
    /// Whether `push` was forced.
    force: bool,
    /// The arguments of `tool` or `skill`.
    with: Value,
    /// The file whose lines `tool` printed.
    shows: String,
    /// False when a read, edit, skill or tool failed.
    ok: bool,
    via: String,
    at: f64,
}

fn present<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Option<i32>>, D::Error> {
    Option::deserialize(value).map(Some)
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::yaml::converted(
            deserializer,
            "an event, such as `run: make test`",
            |written: Written| written.try_into(),
        )
    }
}

impl TryFrom<Written> for Event {
    type Error = String;

    fn try_from(mut w: Written) -> Result<Self, String> {
        let act = if let Some(path) = w.read.take() {
            Act::Read { path, ok: w.ok.take().unwrap_or(true) }
        } else if let Some(command) = w.run.take() {
            let exit = w.exit.take().unwrap_or(Some(0));
            let seen = w.started.take().map(|programs| Seen {
                programs,
                during: w.during.take(),
                is_partial: w.partial.take().unwrap_or(false),
            });
            Act::Run { command, exit, cwd: w.cwd.take(), wrote: w.wrote.take(), seen }
        } else if let Some(path) = w.edit.take() {
            Act::Edit {
                path,
                content: w.content.take(),
                removed: w.removed.take(),
                ok: w.ok.take().unwrap_or(true),
            }
        } else if let Some(branch) = w.push.take() {
            Act::Push(Push { branch, force: w.force.take().unwrap_or(false) })
        } else if let Some(name) = w.skill.take() {
            Act::Skill { name, with: w.with.take(), ok: w.ok.take().unwrap_or(true) }
        } else if let Some(name) = w.tool.take() {
            Act::Tool {
                name,
                with: w.with.take(),
                ok: w.ok.take().unwrap_or(true),
                shows: w.shows.take(),
            }
        } else {
            (w.delete.take().map(Act::Delete))
                .or_else(|| w.commit.take().map(Act::Commit))
.or_else(|| w.branch.take().map(Act::Branch))
.or_else(|| w.say.take().map(Act::Say))
                .or_else(|| w.user.take().map(Act::User))
                .or_else(|| w.usage.take().map(Act::Usage))
                .ok_or("an event needs read, run, edit, delete, skill, tool, commit, branch, push, say, user or usage")?
        };
        let event = Self { act, via: w.via.take(), at: w.at.take() };
        match w.first_key_left() {
            Some(key) => Err(format!(
                "`{key}` does not go with `{}`; start a new event or remove it",
                text::excerpt(&event.act.to_string(), 40)
            )),
            None => Ok(event),
        }
    }
}

impl From<Event> for Written {
    fn from(event: Event) -> Self {
        let w = Self { via: event.via, at: event.at, ..Self::default() };
        let failed = |ok: bool| (!ok).then_some(false);
        match event.act {
            Act::Read { path, ok } => Self { read: Some(path), ok: failed(ok), ..w },
            Act::Run { command, exit, cwd, wrote, seen } => Self {
                run: Some(command),
                exit: (exit != Some(0)).then_some(exit),
                cwd,
                wrote,
                during: seen.as_ref().and_then(|seen| seen.during),
                partial: seen.as_ref().and_then(|seen| seen.is_partial.then_some(true)),
                started: seen.map(|seen| seen.programs),
                ..w
            },
            Act::Edit { path, content, removed, ok } => {
                Self { edit: Some(path), content, removed, ok: failed(ok), ..w }
            }
            Act::Commit(message) => Self { commit: Some(message), ..w },
            Act::Branch(name) => Self { branch: Some(name), ..w },
            Act::Push(Push { branch, force }) => {
                Self { push: Some(branch), force: force.then_some(true), ..w }
            }
            Act::Delete(path) => Self { delete: Some(path), ..w },
            Act::Skill { name, with, ok } => Self { skill: Some(name), with, ok: failed(ok), ..w },
            Act::Tool { name, with, ok, shows } => {
                Self { tool: Some(name), with, shows, ok: failed(ok), ..w }
            }
            Act::Say(text) => Self { say: Some(text), ..w },
            Act::User(text) => Self { user: Some(text), ..w },
            Act::Usage(usage) => Self { usage: Some(usage), ..w },
        }
    }
}
