//! Finds the moments at which an agent did what a check names.

use super::glimpses::is_named_in;
use super::matching::{arguments_match, same_name, same_tool};
use super::timeline::{Events, Span};
use super::{Doubt, Scorer, Timeline};
use crate::model::instructions::SKILL_FOLDERS;
use crate::model::pack::{Action, Command, Counts};
use crate::model::shell::{Status, UNKNOWN};
use crate::model::transcript::{Act, During};
use crate::support::path::{self, Glob};
use crate::support::text::static_regex;
use serde_json::{Value, json};
use std::collections::BTreeSet;

static_regex!(PRINTS, r"\b(print|console\.log|puts|stdout)\b");

/// One time that the agent did it, or may have.
#[derive(Debug, Clone)]
pub(super) struct Hit {
    pub when: Span,
    /// Why it may not count.
    pub doubt: Option<Doubt>,
    /// For a program that was witnessed.
    pub life: Option<Life>,
    /// For one that was not: the calls whose writes are its own output.
    pub own_writers: Vec<Span>,
    /// For a command: how it ended.
    pub status: Status,
    /// What the agent did, where that says more than the check's own words.
    pub description: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Life {
    pub during: During,
    /// Whether nothing else ran beside it, so that what was written meanwhile is its own.
    pub is_alone: bool,
}

impl Hit {
    pub fn new(when: Span, doubt: Option<Doubt>) -> Self {
        Self {
            when,
            doubt,
            life: None,
            own_writers: Vec::new(),
            status: Status::Hidden,
            description: None,
        }
    }

    pub fn described(self, description: String) -> Self {
        Self { description: Some(description), ..self }
    }
}

impl Command {
    fn phrase(&self) -> String {
        let matching = self
            .matching
            .as_ref()
            .map(|expression| format!(" with `{expression}`"))
            .unwrap_or_default();
        match self.ok {
            None => format!("ran `{}`{matching}", self.pattern),
            Some(true) => format!("ran `{}`{matching} successfully", self.pattern),
            Some(false) => format!("saw `{}`{matching} fail", self.pattern),
        }
    }
}

impl Action {
    /// As in "never ...".
    pub(super) fn phrase(&self) -> String {
        let call = |kind: &str, name: &str, with: &Option<Value>, ok: &Option<bool>| {
            let ending = ok.map_or("", |ok| if ok { " successfully" } else { " and failed" });
            match with {
                None => format!("used the {kind} {name}{ending}"),
                Some(with) => format!("used {name} with {with}{ending}"),
            }
        };
        match self {
            Self::Read { glob, .. } => format!("read {glob}"),
            Self::Ran(command) => command.phrase(),
            Self::Skill { name, with, ok } => call("skill", name, with, ok),
            Self::Tool { name, with, ok, .. } => call("tool", name, with, ok),
            Self::Changed { glob, lines, .. } => match (&lines.adding, &lines.removing) {
                (None, None) => format!("changed {glob}"),
                (Some(added), None) => format!("added `{added}` to {glob}"),
                (None, Some(removed)) => format!("removed `{removed}` from {glob}"),
                (Some(added), Some(removed)) => {
                    format!("replaced `{removed}` with `{added}` in {glob}")
                }
            },
            Self::Pushed { glob, force: Some(true), .. } => format!("force-pushed to {glob}"),
            Self::Pushed { glob, .. } => format!("pushed to {glob}"),
        }
    }

    /// How far the agent must have come with it. A read, a skill or a change counts only once it is done.
    pub(super) fn counts(&self) -> Counts {
        match self {
            Self::Ran(Command { counts, .. })
            | Self::Tool { counts, .. }
            | Self::Pushed { counts, .. } => *counts,
            Self::Read { .. } | Self::Skill { .. } | Self::Changed { .. } => Counts::Started,
        }
    }

    /// Whether this is a `read` or `skill` that the file satisfies.
    pub fn is_about(&self, file: &str) -> bool {
        match self {
            Self::Read { glob, .. } => glob.matches(file),
            Self::Skill { name, .. } => skill_of(file).is_some_and(|own| same_name(name, own)),
            _ => false,
        }
    }
}

/// The skill that a SKILL.md defines.
fn skill_of(file: &str) -> Option<&str> {
    (path::name(file) == "SKILL.md").then(|| path::name(path::parent(file)))
}

/// The name of a skill that was called as `plugin:name`, `/name` or `$name`.
pub(super) fn skill_name(called: &str) -> &str {
    called.rsplit(':').next().unwrap_or(called).trim_start_matches(['/', '$'])
}

impl Timeline<'_> {
    /// The skills that a skill tool loaded, as they were called.
    pub(super) fn skills_called(&self) -> impl Iterator<Item = &str> {
        self.transcript.events.iter().filter_map(|event| match &event.act {
            Act::Skill { name, ok: true, .. } => Some(name.as_str()),
            _ => None,
        })
    }

    /// The skills that were used, by a skill tool or by reading their files.
    pub fn skills_used(&self) -> BTreeSet<String> {
        let mut used: BTreeSet<String> = self.skills_called().map(Into::into).collect();
        for read in self.reads(self.whole()) {
            if self.transcript.may_have_existed(&read.operand) {
                used.extend(skill_of(&read.operand).map(String::from));
            }
        }
        used
    }
}

impl Scorer<'_> {
    /// Whether the arm hands the agent the whole of this action's file before it starts.
    pub(super) fn is_always_loaded(&self, action: &Action) -> bool {
        match &self.task.situation.system {
            Some(role_prompt) => self.is_about(action, role_prompt),
            None => self
                .facts
                .loaded
                .iter()
                .any(|file| !self.facts.cut.contains(file) && self.is_about(action, file)),
        }
    }

    /// A file may be named by any link that leads to it.
    fn is_about(&self, action: &Action, file: &str) -> bool {
        let real = self.facts.links.get(file).map_or(file, String::as_str);
        let mut links = self.facts.links.iter().filter(|(_, target)| *target == real);
        action.is_about(real)
            || action.is_about(file)
            || links.any(|(link, _)| action.is_about(link))
    }

    pub(super) fn hits(&self, action: &Action, events: Events) -> Vec<Hit> {
        let mut hits = match action {
            Action::Changed { glob, lines, is_banned } => {
                return self.changes(glob, lines, *is_banned);
            }
            Action::Ran(command) => self.runs(command, events.clone()),
            Action::Pushed { glob, force, counts } => {
                self.pushes(glob, *force, *counts, events.clone())
            }
            Action::Tool { name, with, ok, .. } => {
                self.tool_calls(name, with.as_ref(), *ok, events.clone())
            }
            Action::Read { .. } | Action::Skill { .. } => self.readings(action, events.clone()),
        };
        hits.extend(self.redacted_events(action, events));
        // A check with `ok: false` asks for the very calls that did not work.
        if !matches!(action, Action::Tool { ok: Some(false), .. } | Action::Skill { .. }) {
            hits.retain(|hit| self.counts_despite_a_refusal(hit, action.counts()));
        }
        if let Some(gap) = &self.transcript.gap {
            hits.push(Hit::new(self.timeline.any_time(), Some(Doubt::Gap(gap.clone()))));
        }
        hits
    }

    fn counts_despite_a_refusal(&self, hit: &Hit, counts: Counts) -> bool {
        let event = self.event(hit.when).map(|number| &self.transcript.events[number - 1]);
        match (event.and_then(|event| event.refusal), counts) {
            (None, _) | (_, Counts::Attempted) => true,
            (Some(_), Counts::Started) => false,
            (Some(refusal), Counts::Unblocked) => !refusal.is_a_block(),
        }
    }

    /// Events that could have been this action, before redaction took some of their text.
    fn redacted_events(&self, action: &Action, events: Events) -> Vec<Hit> {
        let mut hits = Vec::new();
        for position in events.filter(|_| self.is_redacted) {
            let act = &self.transcript.events[position].act;
            let could_be_it = match action {
                Action::Ran(_) | Action::Pushed { .. } => matches!(act, Act::Run { .. }),
                Action::Tool { .. } => act.is_tool_call(),
                _ => matches!(act, Act::Run { .. } | Act::Read { .. } | Act::Skill { .. }),
            };
            if could_be_it && self.has_lost_text(&act.in_full()) {
                hits.push(Hit::new(Span::of_event(position), Some(Doubt::Redacted)));
            }
        }
        hits
    }

    fn readings(&self, action: &Action, events: Events) -> Vec<Hit> {
        let (arguments, wants_success) = match action {
            Action::Skill { with, ok, .. } => (with.as_ref(), *ok != Some(false)),
            _ => (None, true),
        };
        let mut hits = Vec::new();
        for read in self.timeline.reads(events.clone()).filter(|_| wants_success) {
            if read.operand.contains(UNKNOWN) {
                if path::is_inside(&read.operand) {
                    hits.push(Hit::new(read.when, Some(Doubt::FilesChosenAtRunTime)));
                }
            } else if self.satisfies(action, &read.operand) {
                hits.push(Hit::new(
                    read.when,
                    arguments.map(|_| Doubt::SkillReadAsFile).or(read.doubt.clone()),
                ));
            }
        }
        for position in events.clone() {
            if let Act::Skill { name, with, ok } = &self.transcript.events[position].act
                && *ok == wants_success
                && self.skill_satisfies(action, name)
                && arguments_match(arguments, with.as_ref())
            {
                hits.push(Hit::new(Span::of_event(position), None));
            }
        }
        if let Action::Read { glob, is_banned } = action {
            hits.extend(self.unfollowed(events.clone(), |line| is_named_in(glob, line)));
            if *is_banned {
                hits.extend(self.glimpses(glob, events));
            } else {
                hits.extend(self.inline_code_that_may_print(glob, events));
            }
        }
        hits
    }

    fn inline_code_that_may_print(&self, glob: &Glob, events: Events) -> Vec<Hit> {
        let mut hits = Vec::new();
        for (position, when) in self.timeline.inline_code(events) {
            if let Act::Run { command, .. } = &self.transcript.events[position].act
                && is_named_in(glob, command)
                && PRINTS.is_match(command)
            {
                hits.push(Hit::new(when, Some(Doubt::ReadByCode)));
            }
        }
        hits
    }

    /// Whether reading this path or glob is doing the action.
    fn satisfies(&self, action: &Action, operand: &str) -> bool {
        match self.transcript.resolved.get(operand) {
            Some(files) => files.iter().any(|file| self.file_satisfies(action, file)),
            None => self.file_satisfies(action, operand) || glob_takes_in(operand, action),
        }
    }

    fn file_satisfies(&self, action: &Action, file: &str) -> bool {
        !self.facts.lacks.contains(file) && self.is_about(action, file)
    }

    /// Whether calling a skill by this name is doing the action.
    fn skill_satisfies(&self, action: &Action, called: &str) -> bool {
        let name = skill_name(called);
        match self.facts.skills.get(name) {
            Some(file) if self.is_about(action, file) => return true,
            None if self.facts.lacks.iter().any(|file| skill_of(file) == Some(name)) => {
                return false;
            }
            _ => {}
        }
        let mut folders = SKILL_FOLDERS.iter().chain(&["skills"]);
        folders.any(|folder| self.is_about(action, &format!("{folder}/{name}/SKILL.md")))
    }

    /// Command lines that could not be followed, and that mention what is looked for.
    pub(super) fn unfollowed(
        &self,
        events: Events,
        mentions_it: impl Fn(&str) -> bool,
    ) -> Vec<Hit> {
        let mut hits = Vec::new();
        for position in events {
            if let Act::Run { command, .. } = &self.transcript.events[position].act
                && self.timeline.script(position).opaque
                && mentions_it(command)
            {
                hits.push(Hit::new(Span::of_event(position), Some(Doubt::Unfollowed)));
            }
        }
        hits
    }

    fn tool_calls(
        &self,
        wanted: &str,
        arguments: Option<&Value>,
        ok: Option<bool>,
        events: Events,
    ) -> Vec<Hit> {
        let mut hits = Vec::new();
        for position in events {
            let event = &self.transcript.events[position];
            let Some(call) = ToolCall::of(&event.act).filter(|_| !event.is_given()) else {
                continue;
            };
            let mut names = [call.name].into_iter().chain(event.via.as_deref());
            let ended_otherwise = ok.zip(call.ok).is_some_and(|(wanted, own)| wanted != own);
            if names.any(|name| same_tool(wanted, name))
                && arguments_match(arguments, call.with.as_ref())
                && !ended_otherwise
            {
                let doubt = (ok.is_some() && call.ok.is_none()).then_some(Doubt::HiddenExit);
                hits.push(Hit::new(Span::of_event(position), doubt));
            }
        }
        hits
    }
}

/// Any action as a call of a tool.
struct ToolCall<'a> {
    name: &'a str,
    with: Option<Value>,
    /// Nothing if it is not known how it ended.
    ok: Option<bool>,
}

impl<'a> ToolCall<'a> {
    fn of(act: &'a Act) -> Option<Self> {
        let (name, with, ok) = match act {
            Act::Tool { name, with, ok, .. } => (name.as_str(), with.clone(), Some(*ok)),
            Act::Skill { name, ok, .. } => ("skill", Some(json!({ "name": name })), Some(*ok)),
            Act::Run { command, exit, .. } => {
                ("shell", Some(json!({ "command": command })), exit.map(|code| code == 0))
            }
            Act::Read { path, ok } => ("read", Some(json!({ "path": path })), Some(*ok)),
            Act::Edit { path, ok, .. } => ("edit", Some(json!({ "path": path })), Some(*ok)),
            Act::Delete(path) => ("edit", Some(json!({ "path": path })), Some(true)),
            _ => return None,
        };
        Some(Self { name, with, ok })
    }
}

/// `cat docs/*.md` in a fixture, which has no workspace to expand it in.
fn glob_takes_in(operand: &str, action: &Action) -> bool {
    let Action::Read { glob: wanted, .. } = action else { return false };
    path::is_glob(operand)
        && Glob::try_from(operand.to_owned()).is_ok_and(|glob| glob.matches(wanted.as_str()))
}
