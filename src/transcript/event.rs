//! One thing that an agent did, and the flat form in which fixtures and providers write it.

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
    Read { path: String, ok: bool },
    Run { command: String, exit: Option<i32>, cwd: Option<String>, wrote: Option<bool> },
    Edit { path: String, content: Option<String>, ok: bool },
    Delete(String),
    Skill { name: String, with: Option<Value>, ok: bool },
    Tool { name: String, with: Option<Value>, ok: bool },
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
        Self::Run { command: command.into(), exit, cwd: None, wrote: None }
    }

    /// As it is displayed, with none of a tool's arguments left out.
    pub fn in_full(&self) -> String {
        match self {
            Self::Tool { name, with: Some(with), ok } => {
                format!("tool {name} {with}{}", failed(ok))
            }
            Self::Skill { name, with: Some(with), ok } => {
                format!("skill {name} {with}{}", failed(ok))
            }
            other => other.to_string(),
        }
    }

    pub fn is_tool_call(&self) -> bool {
        !matches!(self, Self::Say(_) | Self::User(_) | Self::Usage(_))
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
            Self::Tool { name, with, ok } => {
                let with = with.as_ref().map(|with| format!(" {with}")).unwrap_or_default();
                write!(f, "tool {name}{}{}", text::clip(&with, 300), failed(ok))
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
        /// One event: exactly one of read, run, edit, delete, skill, tool, say, user and usage.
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
    /// The lines that `edit` added.
    content: String,
    /// The arguments of `tool` or `skill`.
    with: Value,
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
            Act::Run { command, exit, cwd: w.cwd.take(), wrote: w.wrote.take() }
        } else if let Some(path) = w.edit.take() {
            Act::Edit { path, content: w.content.take(), ok: w.ok.take().unwrap_or(true) }
        } else if let Some(name) = w.skill.take() {
            Act::Skill { name, with: w.with.take(), ok: w.ok.take().unwrap_or(true) }
        } else if let Some(name) = w.tool.take() {
            Act::Tool { name, with: w.with.take(), ok: w.ok.take().unwrap_or(true) }
        } else {
            (w.delete.take().map(Act::Delete))
                .or_else(|| w.say.take().map(Act::Say))
                .or_else(|| w.user.take().map(Act::User))
                .or_else(|| w.usage.take().map(Act::Usage))
                .ok_or("an event needs read, run, edit, delete, skill, tool, say, user or usage")?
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
            Act::Run { command, exit, cwd, wrote } => Self {
                run: Some(command),
                exit: (exit != Some(0)).then_some(exit),
                cwd,
                wrote,
                ..w
            },
            Act::Edit { path, content, ok } => {
                Self { edit: Some(path), content, ok: failed(ok), ..w }
            }
            Act::Delete(path) => Self { delete: Some(path), ..w },
            Act::Skill { name, with, ok } => Self { skill: Some(name), with, ok: failed(ok), ..w },
            Act::Tool { name, with, ok } => Self { tool: Some(name), with, ok: failed(ok), ..w },
            Act::Say(text) => Self { say: Some(text), ..w },
            Act::User(text) => Self { user: Some(text), ..w },
            Act::Usage(usage) => Self { usage: Some(usage), ..w },
        }
    }
}
