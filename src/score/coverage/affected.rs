//! Which tasks a change affects. `compare --affected` runs these, and the gate asks for the same ones.

use super::Covered;
use crate::model::instructions::rules::Fate;
use crate::model::instructions::{Arm, Host};
use crate::model::pack::{Action, Task};
use crate::support::git::Tree;
use crate::support::path;
use anyhow::Result;
use std::collections::{BTreeSet, HashSet};

/// The names of the tasks that have a check which tests a changed rule, or names a changed file. A change to
/// any host's settings or hooks affects every task.
///
/// `arms` are base and head, `code` is the tree that they share, and `rules` are tied to these tasks.
pub fn affected_tasks(
    tasks: &[Task],
    rules: &[Covered],
    arms: [&Arm; 2],
    code: &Tree,
    hosts: &[Host],
) -> Result<BTreeSet<String>> {
    let changed = arms[0].differences(arms[1]);
    for arm in arms {
        let view = arm.over(code);
        let mut hook_files = BTreeSet::new();
        for host in hosts {
            hook_files.extend(view.hook_files(host)?);
        }
        if changed.iter().any(|name| arm.is_machinery(name) || hook_files.contains(*name)) {
            return Ok(tasks.iter().map(Task::name).collect());
        }
    }
    let changed_rules = rules.iter().filter(|covered| covered.rule.fate != Fate::Kept);
    let testers: HashSet<&String> =
        changed_rules.flat_map(|covered| &covered.checks).map(|check| &check.task).collect();
    let affected = tasks.iter().filter(|task| {
        testers.contains(&task.name()) || changed.iter().any(|file| names_file(task, file, arms))
    });
    Ok(affected.map(Task::name).collect())
}

fn names_file(task: &Task, file: &str, arms: [&Arm; 2]) -> bool {
    let is_named_by = |action: &Action| match action {
        Action::Read { glob, .. } => glob.matches(file),
        // A glob such as `**` keeps the agent away from all files, and is about none of them.
        Action::Changed { glob, .. } => glob.as_str() == file,
        Action::Skill { name, .. } => arms.iter().any(|arm| is_in_skill(arm, name, file)),
        Action::Ran(command) => command.pattern.to_string().contains(file),
        Action::Tool { .. } | Action::Pushed { .. } => false,
    };
    task.all_actions().any(is_named_by)
        || task.verify_commands().iter().any(|command| command.contains(file))
}

/// A skill goes by its folder's name, or by the name that its host gives it.
fn is_in_skill(arm: &Arm, skill: &str, file: &str) -> bool {
    let by_folder = arm.files.keys().filter(|name| name.ends_with(&format!("{skill}/SKILL.md")));
    let mut manuals = by_folder.chain(arm.facts.skills.get(skill));
    manuals.any(|manual| path::is_within(file, path::parent(manual)))
}
