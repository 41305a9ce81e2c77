//! Faults that make a task useless, and that show without a single sample.

use super::{AuditRule, Finding, Snapshot, references};
use crate::model::config::EvalFolder;
use crate::model::instructions::rules::holds;
use crate::model::instructions::{Facts, is_prose};
use crate::model::pack::{Action, Check, GlobChecker, Packs, Task, Test};
use crate::model::transcript::Transcript;
use crate::score::Scorer;
use crate::support::{path, text};
use anyhow::Result;

/// A quote that is shorter may stand in a prompt by chance.
const TELLING_WORDS: usize = 4;

pub(super) fn warning(rule: AuditRule, task: &Task, keys: &[&str], message: String) -> Finding {
    let position = task.position.to_string();
    let line = task.source.line(&[&["tasks", &position], keys].concat());
    let finding = Finding::warning(rule, &task.source.name, line, message);
    Finding { task: Some(task.name()), ..finding }
}

/// `sides` are today's instructions, and then any others that a task may be about. Without any, only
/// what needs no repository is checked.
pub fn findings(folder: &EvalFolder, packs: &Packs, sides: &[&Snapshot]) -> Result<Vec<Finding>> {
    let mut findings: Vec<Finding> = packs.tasks.iter().flat_map(of_a_task).collect();
    if !sides.is_empty() {
        findings.extend(dead_globs(&packs.tasks, sides));
        findings.extend(references::check(folder, packs, sides)?);
    }
    Ok(findings)
}

/// The faults that show in a task by itself.
pub(super) fn of_a_task(task: &Task) -> impl Iterator<Item = Finding> {
    idle_passes(task).into_iter().chain(giveaways(task))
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
            (Action::Read { glob, .. }, false)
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

fn dead_globs(tasks: &[Task], sides: &[&Snapshot]) -> Vec<Finding> {
    let mut checker = GlobChecker::new(sides.iter().map(|side| &side.view.tree).collect());
    let mut findings = Vec::new();
    for task in tasks {
        for dead in checker.dead_globs(task) {
            let finding =
                warning(AuditRule::DeadGlob, task, &["checks", &dead.check], dead.to_string());
            findings.push(finding.about(&dead.glob));
        }
    }
    findings
}
