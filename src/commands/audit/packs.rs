//! Faults that make a task useless, and that show without a single sample.

use super::covers::heading_key;
use super::quotes;
use super::{AuditRule, Finding, Snapshot};
use crate::model::instructions::document::Document;
use crate::model::instructions::rules::Rulebook;
use crate::model::instructions::rules::holds;
use crate::model::instructions::{Facts, is_prose};
use crate::model::pack::{Action, Check, Task, Test};
use crate::model::transcript::Transcript;
use crate::score::Scorer;
use crate::support::git::Ignores;
use crate::support::path::{self, Glob};
use crate::support::text;
use anyhow::Result;
use std::collections::{BTreeSet, HashMap};

/// A quote that is shorter may stand in a prompt by chance.
const TELLING_WORDS: usize = 4;

fn warning(rule: AuditRule, task: &Task, keys: &[&str], message: String) -> Finding {
    let position = task.position.to_string();
    let line = task.source.line(&[&["tasks", &position], keys].concat());
    let finding = Finding::warning(rule, &task.source.name, line, message);
    Finding { task: Some(task.name()), ..finding }
}

/// `sides` are today's instructions, and then any others that a task may be about. Without any, only
/// what needs no repository is checked.
pub fn findings(tasks: &[Task], sides: &[&Snapshot]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for task in tasks {
        findings.extend(idle_passes(task));
        findings.extend(giveaways(task));
    }
    if let Some(today) = sides.first() {
        findings.extend(dead_globs(tasks, sides, today));
        findings.extend(references(tasks, sides)?);
    }
    Ok(findings)
}

fn idle_passes(task: &Task) -> Option<Finding> {
    let idle = Transcript::idle(&task.situation.turns);
    let outcome = Scorer::new(task, &idle, &Facts::default()).score().outcome;
    (outcome.passes(task.every_check()) == Some(true)).then(|| {
        let message = "doing nothing passes it; add a check that the job was done".into();
        warning(AuditRule::IdlePasses, task, &["checks"], message)
    })
}

fn giveaways(task: &Task) -> Vec<Finding> {
    let prompt = task.situation.turns.join("\n");
    let mut findings = Vec::new();
    for (name, check) in &task.checks {
        let mut answers = check.with_branches().into_iter().flat_map(answers);
        if let Some(answer) = answers.find(|answer| is_in_the_prompt(answer, &prompt)) {
            let message = format!(
                "the prompt says \"{}\", so `{name}` can pass without the instructions",
                text::excerpt(&answer, 60)
            );
            findings
                .push(warning(AuditRule::GivesAway, task, &["checks", name], message).about(name));
        }
    }
    findings
}

/// The words that would tell an agent how to pass a check.
fn answers(check: &Check) -> Vec<String> {
    let quotes = check.quotes.0.iter().filter(|it| it.split_whitespace().count() >= TELLING_WORDS);
    let mut answers: Vec<String> = quotes.cloned().collect();
    if let (Test::Says(phrase), false) = (&check.test, check.negated) {
        answers.push(phrase.clone());
    }
    let is_ordered = check.anchors().next().is_some();
    for action in check.actions() {
        match (action, check.negated) {
            (Action::Read(glob), false)
                if is_prose(glob.as_str()) && !path::is_glob(glob.as_str()) =>
            {
                // Every folder may have its own file of such a name.
                let name = path::name(glob.as_str());
                let is_common = ["README.md", "AGENTS.md", "CLAUDE.md", "SKILL.md"].contains(&name);
                answers.push(if is_common { glob.as_str() } else { name }.into());
            }
            (Action::Skill { name, .. }, false) => {
                answers.extend([format!("{name} skill"), format!("/{name}"), format!("`{name}`")]);
            }
            (Action::Ran(command), false) if command.matching.is_none() && !is_ordered => {
                let words = command.pattern.to_string();
                answers.push(if words.contains([' ', '/']) { words } else { format!("`{words}") });
            }
            (Action::Ran(command), true) => {
                let bans = ["not run", "n't run", "never run", "not", "n't", "never"];
                answers.extend(bans.map(|ban| format!("{ban} {}", command.pattern)));
            }
            _ => {}
        }
    }
    answers
}

fn is_in_the_prompt(answer: &str, prompt: &str) -> bool {
    if answer.starts_with(['/', '`']) {
        let words = prompt
            .match_indices(answer)
            .map(|(at, _)| (&prompt[..at], &prompt[at + answer.len()..]));
        let is_a_word = |c: char| c.is_alphanumeric();
        return words
            .into_iter()
            .any(|(before, after)| !before.ends_with(is_a_word) && !after.starts_with(is_a_word));
    }
    // "Don't" has the key "don t".
    answer.contains(char::is_alphanumeric) && holds(&prompt.replace("n't", " n't"), answer)
}

/// A task with a `setup` may have any file.
fn dead_globs(tasks: &[Task], sides: &[&Snapshot], today: &Snapshot) -> Vec<Finding> {
    let tree = &today.view.tree;
    let mut ignores = Ignores::new(|name| tree.text(name).ok().map(|text| text.to_string()));
    let mut in_the_repository = HashMap::new();
    let mut findings = Vec::new();
    for task in tasks.iter().filter(|task| task.situation.setup.is_none()) {
        let mut has_a_match = |glob: &Glob| {
            let in_some_side = || sides.iter().any(|side| has_a_file(side, glob));
            task.situation.files.keys().any(|file| glob.matches(file))
                || *in_the_repository.entry(glob.as_str().to_owned()).or_insert_with(in_some_side)
        };
        for (name, check) in &task.checks {
            for (glob, purpose) in check.with_inner().into_iter().flat_map(globs) {
                if has_a_match(glob) {
                    continue;
                }
                let deeper = Glob::try_from(format!("**/{}", glob.as_str())).ok();
                let folder = fixed_folder(glob).and_then(|it| Glob::try_from(it.to_owned()).ok());
                let advice = match (purpose, deeper.filter(&mut has_a_match), folder) {
                    (_, Some(deeper), _)
                        if purpose == Purpose::Read || path::is_glob(glob.as_str()) =>
                    {
                        format!("did you mean `{deeper}`?")
                    }
                    (Purpose::Read, ..) => "check its spelling".into(),
                    (Purpose::Spared, _, Some(folder))
                        if !has_a_match(&folder)
                            && ignores.root_or_cache(&format!("{folder}/x")).is_none() =>
                    {
                        format!("there is no folder {folder}")
                    }
                    _ => continue,
                };
                let message = format!("in `{name}`, `{glob}` matches no file; {advice}");
                let finding = warning(AuditRule::DeadGlob, task, &["checks", name], message);
                findings.push(finding.about(glob.as_str()));
            }
        }
    }
    findings
}

fn has_a_file(side: &Snapshot, glob: &Glob) -> bool {
    let tree = &side.view.tree;
    tree.resolve(glob.as_str()).is_some() || tree.entries.keys().any(|file| glob.matches(file))
}

/// What a check wants of the files that a glob matches. Only those that are read must exist already.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    Changed,
    Spared,
}

fn globs(check: &Check) -> Vec<(&Glob, Purpose)> {
    if let Test::OnlyChanged(globs) = &check.test {
        return globs.iter().map(|glob| (glob, Purpose::Changed)).collect();
    }
    let of_action = check.actions().iter().filter_map(|action| match action {
        Action::Read(glob) => Some((glob, Purpose::Read)),
        Action::Changed { glob, .. } if check.negated => Some((glob, Purpose::Spared)),
        Action::Changed { glob, .. } => Some((glob, Purpose::Changed)),
        _ => None,
    });
    of_action.collect()
}

/// The folder that holds whatever it matches, unless that is the root.
fn fixed_folder(glob: &Glob) -> Option<&str> {
    let mut folder = path::parent(glob.as_str());
    while path::is_glob(folder) {
        folder = path::parent(folder);
    }
    Some(folder).filter(|folder| !folder.is_empty())
}

/// What the tasks name in the instructions, and has not been found there yet.
struct Unfound<'a> {
    quotes: BTreeSet<&'a str>,
    headings: BTreeSet<String>,
}

impl Unfound<'_> {
    fn is_left(&self) -> bool {
        !self.quotes.is_empty() || !self.headings.is_empty()
    }
}

/// `covers` and `rule` may name what the instructions have, or ever had.
pub(super) fn references(tasks: &[Task], sides: &[&Snapshot]) -> Result<Vec<Finding>> {
    let mut unfound = Unfound {
        quotes: tasks.iter().flat_map(Task::all_quotes).collect(),
        headings: tasks.iter().flat_map(|task| &task.covers).map(|it| heading_key(it)).collect(),
    };
    if !unfound.is_left() {
        return Ok(Vec::new());
    }
    let today = sides[0];
    let mut always_loaded = Rulebook::default();
    today.always().iter().for_each(|file| always_loaded.add_all(&file.document));
    let ambiguous = unfound.quotes.iter().filter(|quote| always_loaded.matching(quote).len() > 1);
    let mut ambiguous: BTreeSet<&str> = ambiguous.copied().collect();

    let mut files: Vec<String> = today.entries().iter().map(|file| file.path.clone()).collect();
    for side in sides {
        let routes = side.view.routes(side.entries())?;
        for name in routes.into_keys().filter(|name| side.view.tree.kind(name).is_some()) {
            unfound.headings.remove(&heading_key(&name));
            look_once(&mut unfound, &mut ambiguous, &*side.view.document(&name)?);
            files.push(name);
        }
    }
    let repo = &today.view.tree.repo;
    if unfound.is_left() {
        let files = files.iter().map(String::as_str);
        quotes::search_history(repo, files, |old| look_once(&mut unfound, &mut ambiguous, old))?;
    }
    // A shallow clone has forgotten what the instructions once said.
    if repo.is_shallow() {
        unfound.quotes.clear();
    }
    Ok(tasks.iter().flat_map(|task| task_references(task, &unfound, &ambiguous)).collect())
}

/// A quote is ambiguous if the first document that has it has it in several rules.
fn look_once<'a>(
    unfound: &mut Unfound<'a>,
    ambiguous: &mut BTreeSet<&'a str>,
    document: &Document,
) -> bool {
    for section in &document.sections {
        unfound.headings.remove(&heading_key(&section.heading));
    }
    if !unfound.quotes.is_empty() {
        let mut rules = Rulebook::default();
        rules.add_all(document);
        unfound.quotes.retain(|quote| {
            let matches = rules.matching(quote).len();
            ambiguous.extend((matches > 1).then_some(*quote));
            matches == 0
        });
    }
    unfound.is_left()
}

fn task_references(task: &Task, unfound: &Unfound, ambiguous: &BTreeSet<&str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for heading in task.covers.iter().filter(|it| unfound.headings.contains(&heading_key(it))) {
        let message = format!("it covers \"{heading}\", and the instructions have no such section");
        findings
            .push(warning(AuditRule::UnknownSection, task, &["covers"], message).about(heading));
    }
    for (name, check) in &task.checks {
        for quote in check.with_branches().into_iter().flat_map(|part| &part.quotes.0) {
            let (rule, fault) = if unfound.quotes.contains(quote.as_str()) {
                (
                    AuditRule::UnknownQuote,
                    "is in no rule, now or in the past; copy it word for word from one, and not from a heading",
                )
            } else if ambiguous.contains(quote.as_str()) {
                (
                    AuditRule::AmbiguousQuote,
                    "is in several rules, so it tests none; quote more of one",
                )
            } else {
                continue;
            };
            let message = format!("in `{name}`, \"{}\" {fault}", text::excerpt(quote, 60));
            findings.push(warning(rule, task, &["checks", name], message).about(quote));
        }
    }
    findings
}
