//! Finds the moments at which an agent did what a check names.

use super::Scorer;
use super::actions::{Moment, START, Span};
use crate::instructions::SKILL_FOLDERS;
use crate::pack::Subject;
use crate::path::{self, Glob};
use crate::shell::{Pattern, Status, UNKNOWN};
use crate::text;
use crate::transcript::{Act, Change};
use regex::Regex;
use serde_json::Value;
use std::ops::Range;

/// One time that the agent did it, or may have.
#[derive(Debug, Clone)]
pub(super) struct Hit {
    pub when: Span,
    /// Why it may not count.
    pub doubt: Option<String>,
}

fn hit(at: Moment, doubt: Option<&str>) -> Hit {
    Hit { when: Span { earliest: at, latest: at }, doubt: doubt.map(str::to_owned) }
}

impl Subject {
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
            Self::Changed { glob, adding: Some(regex) } => format!("added `{regex}` to {glob}"),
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
pub(super) fn skill_of(file: &str) -> Option<&str> {
    (path::name(file) == "SKILL.md").then(|| path::name(path::parent(file)))
}

impl Scorer<'_> {
    /// Whether the arm hands the agent this subject's file before it starts.
    pub(super) fn is_always_loaded(&self, subject: &Subject) -> bool {
        let loaded = self
            .task
            .situation
            .system
            .as_ref()
            .map_or(&self.facts.loaded[..], std::slice::from_ref);
        loaded.iter().any(|file| self.is_about(subject, file))
    }

    /// The skills that were used, by a skill tool or by reading their files.
    pub fn skills_used(&self) -> Vec<String> {
        let by_tool = self.transcript.events.iter().filter_map(|event| {
            if let Act::Skill { name, ok: true, .. } = &event.act {
                Some(name.clone())
            } else {
                None
            }
        });
        let reads = self.actions.reads(0..self.transcript.events.len());
        let exists = |file: &String| {
            self.transcript.resolved.get(file).is_none_or(|files| !files.is_empty())
        };
        let by_file = reads
            .iter()
            .filter(|(_, file)| exists(file))
            .filter_map(|(_, file)| skill_of(file))
            .map(Into::into);
        by_tool.chain(by_file).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// A file may be named by any link that leads to it.
    fn is_about(&self, subject: &Subject, file: &str) -> bool {
        let real = self.facts.links.get(file).map_or(file, String::as_str);
        let mut links = self.facts.links.iter().filter(|(_, target)| *target == real);
        subject.is_about(real)
            || subject.is_about(file)
            || links.any(|(link, _)| subject.is_about(link))
    }

    pub(super) fn hits(&self, subject: &Subject, events: Range<usize>) -> Vec<Hit> {
        let mut hits = match subject {
            Subject::Changed { glob, adding } => return self.changes(glob, adding.as_ref()),
            Subject::Ran { pattern, ok } => self.runs(pattern, *ok, events),
            Subject::Tool { name, with } => self.tools(name, with.as_ref(), events),
            Subject::Read(_) | Subject::Skill { .. } => self.readings(subject, events),
        };
        let anytime = Span { earliest: START, latest: (self.transcript.events.len() + 1, 0) };
        hits.extend(
            self.transcript.gap.iter().map(|gap| Hit { when: anytime, doubt: Some(gap.clone()) }),
        );
        hits
    }

    fn readings(&self, subject: &Subject, events: Range<usize>) -> Vec<Hit> {
        let wanted = if let Subject::Skill { with, .. } = subject { with.as_ref() } else { None };
        let mut hits = Vec::new();
        for (at, operand) in self.actions.reads(events.clone()) {
            let counts =
                |file: &str| !self.facts.lacks.contains(file) && self.is_about(subject, file);
            if operand.contains(UNKNOWN) {
                let doubt = "it read files that were chosen at run time";
                hits.extend(path::is_inside(&operand).then(|| hit(at, Some(doubt))));
            } else if match self.transcript.resolved.get(&operand) {
                Some(files) => files.iter().any(|file| counts(file)),
                None => counts(&operand) || glob_takes_in(&operand, subject),
            } {
                let doubt = wanted.map(|_| "a skill that is read as a file has no arguments");
                hits.push(hit(at, doubt.or(self.actions.doubt_about_read(at))));
            }
        }
        for at in events.clone() {
            if let Act::Skill { name, with, ok: true } = &self.transcript.events[at].act {
                let name = name.rsplit(':').next().unwrap_or(name).trim_start_matches(['/', '$']);
                let known = self.facts.skills.get(name);
                let lacked = known.is_none()
                    && self.facts.lacks.iter().any(|file| skill_of(file) == Some(name));
                let usual = SKILL_FOLDERS
                    .iter()
                    .chain(&["skills"])
                    .map(|dir| format!("{dir}/{name}/SKILL.md"));
                let is_it = known
                    .cloned()
                    .into_iter()
                    .chain(usual)
                    .any(|file| self.is_about(subject, &file));
                hits.extend(
                    (is_it && !lacked && arguments_match(wanted, with))
                        .then(|| hit((at + 1, 0), None)),
                );
            }
        }
        if let Subject::Read(glob) = subject {
            hits.extend(self.unfollowed(events, &|line| line.contains(path::name(glob.as_str()))));
        }
        hits
    }

    fn runs(&self, pattern: &Pattern, ok: Option<bool>, events: Range<usize>) -> Vec<Hit> {
        let mut hits = self.unfollowed(events.clone(), &|line| pattern.is_mentioned_in(line));
        for (at, call) in self.actions.calls(events) {
            let doubt = match (pattern.matches(call), ok, call.status) {
                (Some(false), ..)
                | (_, Some(true), Status::Failed)
                | (_, Some(false), Status::Succeeded) => continue,
                (None, ..) => Some("its arguments were chosen at run time"),
                (_, Some(_), Status::Hidden) => Some("its own exit code is hidden or unknown"),
                _ => None,
            };
            hits.push(hit(at, doubt));
        }
        hits
    }

    /// Command lines that could not be followed, and that mention what is looked for.
    fn unfollowed(&self, events: Range<usize>, mentions: &dyn Fn(&str) -> bool) -> Vec<Hit> {
        let suspect = |at: &usize| match &self.transcript.events[*at].act {
            Act::Run { command, .. } => self.actions.scripts()[*at].opaque && mentions(command),
            _ => false,
        };
        events
            .filter(suspect)
            .map(|at| hit((at + 1, 0), Some("the command line could not be followed")))
            .collect()
    }

    fn tools(&self, wanted: &str, arguments: Option<&Value>, events: Range<usize>) -> Vec<Hit> {
        let used = |at: &usize| {
            let event = &self.transcript.events[*at];
            let (kind, with) = match &event.act {
                Act::Tool { name, with, .. } => (name.as_str(), with.clone()),
                Act::Skill { name, .. } => ("skill", Some(serde_json::json!({ "name": name }))),
                Act::Run { command, .. } => {
                    ("shell", Some(serde_json::json!({ "command": command })))
                }
                Act::Read { path, .. } => ("read", Some(serde_json::json!({ "path": path }))),
                Act::Edit { path, .. } | Act::Delete(path) => {
                    ("edit", Some(serde_json::json!({ "path": path })))
                }
                _ => return false,
            };
            let mut names = [kind].into_iter().chain(event.via.as_deref());
            names.any(|name| same_tool(wanted, name)) && arguments_match(arguments, &with)
        };
        events.filter(used).map(|at| hit((at + 1, 0), None)).collect()
    }

    fn changes(&self, glob: &Glob, adding: Option<&Regex>) -> Vec<Hit> {
        let Some(changes) = &self.transcript.changes else {
            return vec![hit(START, Some("no diff was recorded"))];
        };
        let judge = |change: &Change| {
            let doubt = match (adding, &change.added) {
                (Some(regex), Some(added)) if !regex.is_match(added) => return None,
                (Some(_), None) => {
                    Some(format!("the lines added to {} were not recorded", change.path))
                }
                _ => None,
            };
            let mut edits = self.actions.edits(&|file| file == change.path);
            edits.extend(edits.is_empty().then_some(Span { earliest: START, latest: START }));
            Some(edits.into_iter().map(move |when| Hit { when, doubt: doubt.clone() }))
        };
        changes
            .iter()
            .filter(|change| touches(glob, change))
            .filter_map(judge)
            .take(100)
            .flatten()
            .collect()
    }
}

/// An ignored file counts only for a glob that singles it out: `.env` or `dist/**`, not `src/**`.
fn touches(glob: &Glob, change: &Change) -> bool {
    let stand_in = |root: &String| {
        format!("{}{}", path::join(path::parent(root), "\u{1}"), &change.path[root.len()..])
    };
    glob.matches(&change.path)
        && !change.ignored.as_ref().is_some_and(|root| glob.matches(&stand_in(root)))
}

/// `cat docs/*.md` in a fixture, which has no workspace to expand it in.
fn glob_takes_in(operand: &str, subject: &Subject) -> bool {
    let Subject::Read(wanted) = subject else { return false };
    path::is_glob(operand)
        && Glob::try_from(operand.to_owned()).is_ok_and(|glob| glob.matches(wanted.as_str()))
}

/// Ignores case and punctuation; a `*` at the end stands for anything.
fn same_name(wanted: &str, found: &str) -> bool {
    let plain = |name: &str| {
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("_").to_lowercase()
    };
    if wanted.ends_with('*') {
        plain(found).starts_with(&plain(wanted))
    } else {
        plain(found) == plain(wanted)
    }
}

/// Agents write one MCP tool as `mcp__docs__get`, `mcp_docs_get`, `docs_get` and `docs-get`.
fn same_tool(wanted: &str, found: &str) -> bool {
    fn bare(name: &str) -> &str {
        name.strip_prefix("mcp_").unwrap_or(name)
    }
    let own =
        found.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")).map(|(_, tool)| tool);
    same_name(bare(wanted), bare(found)) || own.is_some_and(|tool| same_name(wanted, tool))
}

fn arguments_match(wanted: Option<&Value>, found: &Option<Value>) -> bool {
    wanted.is_none_or(|wanted| found.as_ref().is_some_and(|found| holds(found, wanted)))
}

/// Maps match by the keys given, and text as whole words within the argument.
fn holds(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, wanted)| found.get(key).is_some_and(|found| holds(found, wanted))),
        (_, Value::Array(wanted)) => wanted.iter().all(|wanted| holds(found, wanted)),
        (Value::Array(found), _) => found.iter().any(|found| holds(found, wanted)),
        (Value::Object(found), _) => found.values().any(|found| holds(found, wanted)),
        (Value::String(found), Value::String(wanted)) => {
            let (found, wanted) = (text::fold(found), text::fold(wanted));
            let joins = |a: &str, b: &str| {
                a.ends_with(char::is_alphanumeric) && b.starts_with(char::is_alphanumeric)
            };
            let whole = |at: usize| {
                !joins(&found[..at], &wanted) && !joins(&wanted, &found[at + wanted.len()..])
            };
            found.match_indices(&wanted).any(|(at, _)| whole(at))
        }
        _ => found.to_string().trim_matches('"') == wanted.to_string().trim_matches('"'),
    }
}
