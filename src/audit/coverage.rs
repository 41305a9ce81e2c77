//! Which tasks test each removed rule. A pack that tests none says nothing about the prune.

use super::{AuditRule, Finding, Severity, Snapshot};
use crate::instructions::rules::{Fate, Removed};
use crate::pack::{Action, Command, Task, Test};
use crate::text;
use anyhow::Result;
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};

#[derive(Debug, Default, Serialize)]
pub struct Removals {
    pub moved: usize,
    pub reworded: usize,
    pub deleted: usize,
    /// How many no task covers.
    pub untested: usize,
    pub rules: Vec<Covered>,
}

#[derive(Debug, Serialize)]
pub struct Covered {
    #[serde(flatten)]
    pub rule: Removed,
    pub tasks: Vec<String>,
}

/// A heading as `covers` writes it: bare, with its `#` marks, or after its file.
fn heading_key(written: &str) -> String {
    text::fold(
        &written.rsplit('#').next().unwrap_or(written).replace(|c: char| !c.is_alphanumeric(), " "),
    )
}

/// What a task says that it covers, and what can be inferred from its checks.
pub struct Claims<'a> {
    sections: Vec<(&'a str, String)>,
    documents: Vec<&'a Action>,
    /// Commands, skills' names and expected answers, which a rule that asks for them would hold.
    phrases: Vec<String>,
}

impl<'a> Claims<'a> {
    pub fn of(task: &'a Task) -> Self {
        let actions = || task.all_checks().flat_map(|check| check.actions());
        let said = task.all_checks().filter_map(|check| {
            if let Test::Says(phrase) = &check.test { Some(phrase.clone()) } else { None }
        });
        let named = actions().filter_map(|action| match action {
            Action::Ran(Command { pattern, .. }) => Some(pattern.to_string()),
            Action::Skill { name, .. } => Some(format!("`{name}`")),
            _ => None,
        });
        let phrases =
            said.filter(|phrase| phrase.len() >= 4).chain(named).map(|phrase| text::fold(&phrase));
        let phrase = |phrase: String| {
            if phrase.contains([' ', '/', '-', '`']) || phrase.len() > 7 {
                phrase
            } else {
                format!("`{phrase}")
            }
        };
        let section = |written: &'a String| {
            (
                written.split_once('#').map_or(
                    if crate::instructions::is_prose(written) { written } else { "" },
                    |(file, _)| file.trim(),
                ),
                heading_key(written),
            )
        };
        let documents = task
            .all_checks()
            .filter(|check| !check.negated)
            .flat_map(|check| check.actions())
            .collect();
        Self {
            sections: task.covers.iter().map(section).collect(),
            documents,
            phrases: phrases.map(phrase).collect(),
        }
    }

    /// `folded` is the rule's text, `headings` its headings' keys, and `files` those that it is about.
    fn covers(&self, file: &str, headings: &[String], folded: &str, files: &[&str]) -> bool {
        let names = |(own, heading): &(&str, String)| {
            (own.is_empty() || *own == file)
                && (headings.contains(heading) || *heading == heading_key(file))
        };
        self.sections.iter().any(names)
            || self.phrases.iter().any(|phrase| folded.contains(phrase))
            || self.documents.iter().any(|action| files.iter().any(|file| action.is_about(file)))
    }

    /// The same for a whole section of a file.
    pub fn covers_section(&self, file: &str, headings: &[&str], section: &str) -> bool {
        let words: Vec<&str> =
            section.split(|c: char| c.is_whitespace() || "`()|".contains(c)).collect();
        self.covers(
            file,
            &headings.iter().map(|heading| heading_key(heading)).collect::<Vec<_>>(),
            &text::fold(section),
            &words,
        )
    }
}

impl Removals {
    pub fn new(removed: Vec<Removed>, tasks: &[Task]) -> Self {
        let claims: Vec<(String, Claims)> = tasks
            .iter()
            .filter(|_| !removed.is_empty())
            .map(|task| (task.name(), Claims::of(task)))
            .collect();
        let cover = |rule: Removed| {
            let (headings, folded) = (
                rule.headings.iter().map(|heading| heading_key(heading)).collect::<Vec<_>>(),
                text::fold(&rule.text),
            );
            let files: Vec<&str> = rule
                .targets
                .iter()
                .chain([&rule.file])
                .chain(rule.to.as_ref().map(|to| &to.file))
                .map(String::as_str)
                .collect();
            let tasks = claims
                .iter()
                .filter(|(_, claims)| claims.covers(&rule.file, &headings, &folded, &files))
                .map(|(name, _)| name.clone());
            Covered { tasks: tasks.take(20).collect(), rule }
        };
        let rules: Vec<Covered> = removed.into_iter().map(cover).collect();
        let [moved, reworded, deleted] = [Fate::Moved, Fate::Reworded, Fate::Deleted]
            .map(|fate| rules.iter().filter(|it| it.rule.fate == fate).count());
        Self {
            moved,
            reworded,
            deleted,
            untested: rules.iter().filter(|it| it.tasks.is_empty()).count(),
            rules,
        }
    }
}

pub(super) fn check(
    head: &Snapshot,
    base: Option<&Snapshot>,
    tasks: &[Task],
    removals: Option<&Removals>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let mut stranded = BTreeMap::<&str, (usize, usize)>::new();
    for to in removals
        .iter()
        .flat_map(|it| &it.rules)
        .filter_map(|it| it.rule.to.as_ref())
        .filter(|to| !to.routed)
    {
        stranded.entry(&to.file).or_insert((0, to.line)).0 += 1;
    }
    for (file, (count, line)) in stranded {
        let message = format!(
            "{} moved here, and nothing routes here; add a route",
            text::count(count, "rule")
        );
        findings.push(
            Finding::new(Severity::Warning, AuditRule::UnroutedMove, file, line, message)
                .about(file),
        );
    }
    if tasks.iter().all(|task| task.covers.is_empty()) {
        return Ok(());
    }
    let mut known = HashSet::new();
    for side in [head].into_iter().chain(base) {
        for name in side.routes()?.keys().filter(|name| side.view.tree.kind(name).is_some()) {
            known.extend(
                side.view
                    .document(name)?
                    .sections
                    .iter()
                    .map(|section| heading_key(&section.heading))
                    .chain([heading_key(name)]),
            );
        }
    }
    for task in tasks {
        for heading in task.covers.iter().filter(|heading| !known.contains(&heading_key(heading))) {
            let line = task.source.line(&["tasks", &task.position.to_string(), "covers"]);
            let message = format!(
                "{} covers \"{heading}\", and the instructions have no such section",
                task.id
            );
            findings.push(
                Finding::new(
                    Severity::Warning,
                    AuditRule::UnknownSection,
                    &task.source.name,
                    line,
                    message,
                )
                .about(heading),
            );
        }
    }
    Ok(())
}
