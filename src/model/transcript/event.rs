//! One thing that an agent did.

use super::written::Written;
use super::{Push, Seen};
use crate::support::{path, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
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
    /// Who kept this call from being carried out, if anyone did.
    pub refusal: Option<Refusal>,
    /// For a search or a diff: the files that its output names beside their lines. It is `None` where the
    /// output was not seen.
    pub printed: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    /// A hook in the repository's settings for the host refused it.
    Hook,
    /// A permission in those settings refused it.
    Permission,
    /// The host refused it of its own accord, or a person did.
    Host,
}

impl Refusal {
    /// Whether the repository's own settings blocked the call, so that it keeps a ban.
    pub fn is_a_block(self) -> bool {
        self != Self::Host
    }
}

impl Event {
    pub fn is_blocked(&self) -> bool {
        self.refusal.is_some_and(Refusal::is_a_block)
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Hook => "blocked by a hook",
            Self::Permission => "blocked by a permission",
            Self::Host => "refused by the host",
        })
    }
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

impl Event {
    /// The `via` of a file or a skill that the host handed to the agent unasked.
    pub const GIVEN: &str = "given";

    pub fn given(act: Act) -> Self {
        Self { via: Some(Self::GIVEN.into()), ..act.into() }
    }

    pub fn is_given(&self) -> bool {
        self.via.as_deref() == Some(Self::GIVEN)
    }

    /// Whether the agent itself called a tool.
    pub fn is_own_call(&self) -> bool {
        self.act.is_tool_call() && !self.is_given()
    }
}

impl From<Act> for Event {
    fn from(act: Act) -> Self {
        Self { act, via: None, at: None, refusal: None, printed: None }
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

    /// The path that it names, or a command's folder.
    pub fn place_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Read { path, .. } | Self::Edit { path, .. } | Self::Delete(path) => Some(path),
            Self::Tool { shows, .. } => shows.as_mut(),
            Self::Run { cwd, .. } => Some(cwd.get_or_insert_default()),
            _ => None,
        }
    }

    /// Resolves its path against the folder that it happened in.
    pub fn resolve_in(&mut self, cwd: &str) {
        if let Some(place) = self.place_mut() {
            *place = path::resolve(cwd, place);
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
