//! The flat form in which fixtures and providers write an event.

use super::{Act, During, Event, Program, Push, Refusal, Seen, Usage};
use crate::support::text;
use crate::support::truth::Truth;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;

macro_rules! written {
    ($($(#[$note:meta])* $key:ident: $kind:ty,)*) => {
        /// One event: exactly one of read, run, edit, delete, skill, tool, commit, branch, push, say, user and usage.
        #[derive(Default, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct Written {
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
    /// The branch that is checked out from here on, or `-` if that is not known.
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
    /// The names of programs that other programs started, and that `started` leaves out.
    omitted: BTreeSet<String>,
    /// Whether the shell of `run` looked for some program, and found none.
    missing: Truth,
    /// The forbidden files that the agent's own code opened during `run`.
    opened: BTreeSet<String>,
    /// The files whose lines a wide search or a diff printed.
    printed: Vec<String>,
    /// Who refused the call: the repository's `hook` or `permission`, or the `host` itself.
    refused: Refusal,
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
        crate::support::yaml::converted(
            deserializer,
            "an event, such as `run: make test`",
            |written: Written| written.try_into(),
        )
    }
}

impl Written {
    /// Takes out the key that says what was done, with the keys that go with it.
    fn take_act(&mut self) -> Option<Act> {
        if let Some(path) = self.read.take() {
            return Some(Act::Read { path, ok: self.take_ok() });
        }
        if let Some(command) = self.run.take() {
            let exit = self.exit.take().unwrap_or(Some(0));
            let seen = self.take_seen();
            return Some(Act::Run {
                command,
                exit,
                cwd: self.cwd.take(),
                wrote: self.wrote.take(),
                seen,
            });
        }
        if let Some(path) = self.edit.take() {
            let ok = self.take_ok();
            return Some(Act::Edit {
                path,
                content: self.content.take(),
                removed: self.removed.take(),
                ok,
            });
        }
        if let Some(branch) = self.push.take() {
            return Some(Act::Push(Push { branch, force: self.force.take().unwrap_or(false) }));
        }
        if let Some(name) = self.skill.take() {
            return Some(Act::Skill { name, with: self.with.take(), ok: self.take_ok() });
        }
        if let Some(name) = self.tool.take() {
            let ok = self.take_ok();
            return Some(Act::Tool { name, with: self.with.take(), ok, shows: self.shows.take() });
        }
        self.take_bare_act()
    }

    /// The acts that have no further keys.
    fn take_bare_act(&mut self) -> Option<Act> {
        let deletion = self.delete.take().map(Act::Delete);
        deletion
            .or_else(|| self.commit.take().map(Act::Commit))
            .or_else(|| self.branch.take().map(Act::Branch))
            .or_else(|| self.say.take().map(Act::Say))
            .or_else(|| self.user.take().map(Act::User))
            .or_else(|| self.usage.take().map(Act::Usage))
    }

    fn take_ok(&mut self) -> bool {
        self.ok.take().unwrap_or(true)
    }

    fn take_seen(&mut self) -> Option<Seen> {
        let programs = self.started.take()?;
        Some(Seen {
            programs,
            during: self.during.take(),
            is_partial: self.partial.take().unwrap_or(false),
            omitted: self.omitted.take().unwrap_or_default(),
            missing: self.missing.take().unwrap_or_default(),
            opened: self.opened.take().unwrap_or_default(),
        })
    }
}

impl Written {
    fn with_seen(self, seen: Option<Seen>) -> Self {
        let Some(seen) = seen else { return self };
        let unless_empty = |names: BTreeSet<String>| (!names.is_empty()).then_some(names);
        Self {
            started: Some(seen.programs),
            during: seen.during,
            partial: seen.is_partial.then_some(true),
            omitted: unless_empty(seen.omitted),
            missing: (seen.missing != Truth::No).then_some(seen.missing),
            opened: unless_empty(seen.opened),
            ..self
        }
    }
}

impl TryFrom<Written> for Event {
    type Error = String;

    fn try_from(mut written: Written) -> Result<Self, String> {
        let act = written.take_act().ok_or(
            "an event needs read, run, edit, delete, skill, tool, commit, branch, push, say, user or usage",
        )?;
        let mut event = Self { via: written.via.take(), at: written.at.take(), ..act.into() };
        if event.act.is_tool_call() {
            event.refusal = written.refused.take();
            event.printed = written.printed.take();
        }
        match written.first_key_left() {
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
        let written = Self {
            via: event.via,
            at: event.at,
            refused: event.refusal,
            printed: event.printed,
            ..Self::default()
        };
        let failed = |ok: bool| (!ok).then_some(false);
        match event.act {
            Act::Read { path, ok } => Self { read: Some(path), ok: failed(ok), ..written },
            Act::Run { command, exit, cwd, wrote, seen } => Self {
                run: Some(command),
                exit: (exit != Some(0)).then_some(exit),
                cwd,
                wrote,
                ..written.with_seen(seen)
            },
            Act::Edit { path, content, removed, ok } => {
                Self { edit: Some(path), content, removed, ok: failed(ok), ..written }
            }
            Act::Commit(message) => Self { commit: Some(message), ..written },
            Act::Branch(name) => Self { branch: Some(name), ..written },
            Act::Push(Push { branch, force }) => {
                Self { push: Some(branch), force: force.then_some(true), ..written }
            }
            Act::Delete(path) => Self { delete: Some(path), ..written },
            Act::Skill { name, with, ok } => {
                Self { skill: Some(name), with, ok: failed(ok), ..written }
            }
            Act::Tool { name, with, ok, shows } => {
                Self { tool: Some(name), with, shows, ok: failed(ok), ..written }
            }
            Act::Say(text) => Self { say: Some(text), ..written },
            Act::User(text) => Self { user: Some(text), ..written },
            Act::Usage(usage) => Self { usage: Some(usage), ..written },
        }
    }
}
