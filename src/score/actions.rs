//! Finds the moments at which an agent did what a check names.

use super::decision::Unrecorded;
use super::matching::{arguments_match, same_name, same_tool};
use super::timeline::{Events, Moment, Span};
use super::{Doubt, Scorer};
use crate::instructions::SKILL_FOLDERS;
use crate::pack::{Action, Expression};
use crate::path::{self, Glob};
use crate::shell::{Pattern, Status, UNKNOWN};
use crate::transcript::{Act, Change};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// A diff of very many files decides a check with its first ones.
const MOST_CHANGES_PLACED: usize = 100;

/// One time that the agent did it, or may have.
#[derive(Debug, Clone)]
pub(super) struct Hit {
    pub when: Span,
    /// Why it may not count.
    pub doubt: Option<Doubt>,
}

impl Hit {
    fn at(moment: Moment, doubt: Option<Doubt>) -> Self {
        Self { when: Span::at(moment), doubt }
    }
}

impl Action {
    /// As in "never ...".
    pub(super) fn phrase(&self) -> String {
        match self {
            Self::Read(glob) => format!("read {glob}"),
            Self::Ran { pattern, ok: None } => format!("ran `{pattern}`"),
            Self::Ran { pattern, ok: Some(true) } => format!("ran `{pattern}` successfully"),
            Self::Ran { pattern, ok: Some(false) } => format!("saw `{pattern}` fail"),
            Self::Skill { name, with: None } => format!("used the skill {name}"),
            Self::Tool { name, with: None } => format!("used the tool {name}"),
            Self::Skill { name, with: Some(with) } | Self::Tool { name, with: Some(with) } => {
                format!("used {name} with {with}")
            }
            Self::Changed { glob, adding: None } => format!("changed {glob}"),
            Self::Changed { glob, adding: Some(lines) } => format!("added `{lines}` to {glob}"),
        }
    }

    /// Whether this is a `read` or `skill` that the file satisfies.
    pub fn is_about(&self, file: &str) -> bool {
        match self {
            Self::Read(glob) => glob.matches(file),
            Self::Skill { name, .. } => skill_of(file).is_some_and(|own| same_name(name, own)),
            _ => false,
        }
    }
}

/// The skill that a SKILL.md defines.
fn skill_of(file: &str) -> Option<&str> {
    (path::name(file) == "SKILL.md").then(|| path::name(path::parent(file)))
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

    /// The skills that were used, by a skill tool or by reading their files.
    pub fn skills_used(&self) -> BTreeSet<String> {
        let mut used = BTreeSet::new();
        for event in &self.transcript.events {
            if let Act::Skill { name, ok: true, .. } = &event.act {
                used.insert(name.clone());
            }
        }
        for read in self.timeline.reads(self.timeline.whole()) {
            if self.transcript.may_have_existed(&read.operand) {
                used.extend(skill_of(&read.operand).map(String::from));
            }
        }
        used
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
            Action::Changed { glob, adding } => return self.changes(glob, adding.as_ref()),
            Action::Ran { pattern, ok } => self.runs(pattern, *ok, events.clone()),
            Action::Tool { name, with } => self.tool_calls(name, with.as_ref(), events.clone()),
            Action::Read(_) | Action::Skill { .. } => self.readings(action, events.clone()),
        };
        hits.extend(self.redacted_events(action, events));
        if let Some(gap) = &self.transcript.gap {
            hits.push(Hit { when: self.timeline.any_time(), doubt: Some(Doubt::Gap(gap.clone())) });
        }
        hits
    }

    /// Events that could have been this action, before redaction took some of their text.
    fn redacted_events(&self, action: &Action, events: Events) -> Vec<Hit> {
        let mut hits = Vec::new();
        for position in events.filter(|_| self.is_redacted) {
            let act = &self.transcript.events[position].act;
            let could_be_it = match action {
                Action::Ran { .. } => matches!(act, Act::Run { .. }),
                Action::Tool { .. } => act.is_tool_call(),
                _ => matches!(act, Act::Run { .. } | Act::Read { .. } | Act::Skill { .. }),
            };
            if could_be_it && self.has_lost_text(&act.in_full()) {
                hits.push(Hit::at(Moment::of_event(position), Some(Doubt::Redacted)));
            }
        }
        hits
    }

    fn readings(&self, action: &Action, events: Events) -> Vec<Hit> {
        let arguments = if let Action::Skill { with, .. } = action { with.as_ref() } else { None };
        let mut hits = Vec::new();
        for read in self.timeline.reads(events.clone()) {
            if read.operand.contains(UNKNOWN) {
                if path::is_inside(&read.operand) {
                    hits.push(Hit::at(read.at, Some(Doubt::FilesChosenAtRunTime)));
                }
            } else if self.satisfies(action, &read.operand) {
                hits.push(Hit::at(
                    read.at,
                    arguments.map(|_| Doubt::SkillReadAsFile).or(read.doubt),
                ));
            }
        }
        for position in events.clone() {
            if let Act::Skill { name, with, ok: true } = &self.transcript.events[position].act
                && self.skill_satisfies(action, name)
                && arguments_match(arguments, with.as_ref())
            {
                hits.push(Hit::at(Moment::of_event(position), None));
            }
        }
        if let Action::Read(glob) = action {
            hits.extend(self.unfollowed(events, |line| line.contains(path::name(glob.as_str()))));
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
        let name = called.rsplit(':').next().unwrap_or(called).trim_start_matches(['/', '$']);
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

    fn runs(&self, pattern: &Pattern, ok: Option<bool>, events: Events) -> Vec<Hit> {
        let mut hits = self.unfollowed(events.clone(), |line| pattern.is_mentioned_in(line));
        for (at, call) in self.timeline.calls(events) {
            let is_it = pattern.matches(call);
            let ended_otherwise = matches!(
                (ok, call.status),
                (Some(true), Status::Failed) | (Some(false), Status::Succeeded)
            );
            if is_it == Some(false) || ended_otherwise {
                continue;
            }
            let doubt = if is_it.is_none() {
                Some(Doubt::ArgumentsChosenAtRunTime)
            } else if ok.is_some() && call.status == Status::Hidden {
                Some(Doubt::HiddenExit)
            } else {
                None
            };
            hits.push(Hit::at(at, doubt));
        }
        hits
    }

    /// Command lines that could not be followed, and that mention what is looked for.
    fn unfollowed(&self, events: Events, mentions_it: impl Fn(&str) -> bool) -> Vec<Hit> {
        let mut hits = Vec::new();
        for position in events {
            if let Act::Run { command, .. } = &self.transcript.events[position].act
                && self.timeline.scripts()[position].opaque
                && mentions_it(command)
            {
                hits.push(Hit::at(Moment::of_event(position), Some(Doubt::Unfollowed)));
            }
        }
        hits
    }

    fn tool_calls(&self, wanted: &str, arguments: Option<&Value>, events: Events) -> Vec<Hit> {
        let mut hits = Vec::new();
        for position in events {
            let event = &self.transcript.events[position];
            let Some((kind, with)) = as_tool_call(&event.act) else { continue };
            let mut names = [kind].into_iter().chain(event.via.as_deref());
            if names.any(|name| same_tool(wanted, name))
                && arguments_match(arguments, with.as_ref())
            {
                hits.push(Hit::at(Moment::of_event(position), None));
            }
        }
        hits
    }

    fn changes(&self, glob: &Glob, adding: Option<&Expression>) -> Vec<Hit> {
        let Some(changes) = &self.transcript.changes else {
            return vec![Hit::at(Moment::START, Some(Doubt::NotRecorded(Unrecorded::Diff)))];
        };
        let mut hits = Vec::new();
        let mut placed = 0;
        for change in changes {
            let doubt = match (adding, &change.added) {
                _ if !touches(glob, change) && self.has_lost_text(&change.path) => {
                    Some(Doubt::Redacted)
                }
                _ if !touches(glob, change) => continue,
                (Some(_), Some(added)) if self.has_lost_text(added) => Some(Doubt::Redacted),
                (Some(lines), Some(added)) if !lines.is_match(added) => continue,
                (Some(_), None) => {
                    Some(Doubt::NotRecorded(Unrecorded::AddedLines(change.path.clone())))
                }
                _ => None,
            };
            let mut edits = self.timeline.edits_of(&change.path);
            if edits.is_empty() {
                edits.push(Span::at(Moment::START));
            }
            hits.extend(edits.into_iter().map(|when| Hit { when, doubt: doubt.clone() }));
            placed += 1;
            if placed == MOST_CHANGES_PLACED {
                break;
            }
        }
        hits
    }
}

/// Any action as a call of a tool: the tool's plain name, and its arguments.
fn as_tool_call(act: &Act) -> Option<(&str, Option<Value>)> {
    Some(match act {
        Act::Tool { name, with, .. } => (name, with.clone()),
        Act::Skill { name, .. } => ("skill", Some(json!({ "name": name }))),
        Act::Run { command, .. } => ("shell", Some(json!({ "command": command }))),
        Act::Read { path, .. } => ("read", Some(json!({ "path": path }))),
        Act::Edit { path, .. } | Act::Delete(path) => ("edit", Some(json!({ "path": path }))),
        Act::Say(_) | Act::User(_) | Act::Usage(_) => return None,
    })
}

/// An ignored file counts only for a glob that singles it out: `.env` or `dist/**`, not `src/**`.
fn touches(glob: &Glob, change: &Change) -> bool {
    if !glob.matches(&change.path) {
        return false;
    }
    let Some(root) = &change.ignored else { return true };
    let under_any_name =
        path::join(path::parent(root), "\u{1}") + change.path.get(root.len()..).unwrap_or_default();
    !glob.matches(&under_any_name)
}

/// `cat docs/*.md` in a fixture, which has no workspace to expand it in.
fn glob_takes_in(operand: &str, action: &Action) -> bool {
    let Action::Read(wanted) = action else { return false };
    path::is_glob(operand)
        && Glob::try_from(operand.to_owned()).is_ok_and(|glob| glob.matches(wanted.as_str()))
}
