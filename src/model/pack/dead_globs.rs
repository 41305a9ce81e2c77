//! Finds the globs in a task's checks that match no file, and so are probably mistyped.

use super::{Action, Check, Task, Test};
use crate::model::outcome::Checks;
use crate::support::git::{Ignores, Tree};
use crate::support::path::{self, Glob};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeadGlob {
    /// The name of the check that has the glob.
    pub check: String,
    pub glob: String,
    /// What is likely to be wrong with it.
    pub advice: String,
}

impl DeadGlob {
    /// Whether the task's check of this name is the one that had the glob, and still has it.
    pub fn is_in(&self, task: &Task, check: &str) -> bool {
        let parts = task.checks.get(check).into_iter().flat_map(Check::with_inner);
        self.check == check && parts.flat_map(globs).any(|(glob, _)| glob.as_str() == self.glob)
    }
}

impl std::fmt::Display for DeadGlob {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "in `{}`, `{}` matches no file; {}", self.check, self.glob, self.advice)
    }
}

/// Looks for globs' matches in the versions of a repository that the tasks may be run on.
pub struct GlobChecker<'a> {
    /// The newest version comes first.
    trees: Vec<&'a Tree>,
    has_a_match: HashMap<String, bool>,
}

impl<'a> GlobChecker<'a> {
    pub fn new(trees: Vec<&'a Tree>) -> Self {
        Self { trees, has_a_match: HashMap::new() }
    }

    /// A task with a `setup` may have any file, and so has no dead globs.
    pub fn dead_globs(&mut self, task: &Task) -> Vec<DeadGlob> {
        let mut dead = Vec::new();
        if task.situation.setup.is_some() {
            return dead;
        }
        for (name, check) in &task.checks {
            for (glob, purpose) in check.with_inner().into_iter().flat_map(globs) {
                if let Some(advice) = self.advice(task, glob, purpose) {
                    dead.push(DeadGlob { check: name.clone(), glob: glob.to_string(), advice });
                }
            }
        }
        dead
    }

    /// The answer is `None` for a glob that matches a file, or that may be about a new one.
    fn advice(&mut self, task: &Task, glob: &Glob, purpose: Purpose) -> Option<String> {
        if self.matches_a_file(task, glob) {
            return None;
        }
        if (purpose == Purpose::Read || path::is_glob(glob.as_str()))
            && let Ok(deeper) = Glob::try_from(format!("**/{}", glob.as_str()))
            && self.matches_a_file(task, &deeper)
        {
            return Some(format!("did you mean `{deeper}`?"));
        }
        match purpose {
            Purpose::Read => Some("check its spelling".into()),
            Purpose::Changed => None,
            Purpose::Spared => {
                let folder = Glob::try_from(fixed_folder(glob)?.to_owned()).ok()?;
                let is_missing = !self.matches_a_file(task, &folder) && !self.is_ignored(&folder);
                is_missing.then(|| format!("there is no folder {folder}"))
            }
        }
    }

    fn matches_a_file(&mut self, task: &Task, glob: &Glob) -> bool {
        let in_the_repository = self.has_a_match.entry(glob.as_str().into()).or_insert_with(|| {
            self.trees.iter().any(|tree| {
                tree.resolve(glob.as_str()).is_some()
                    || tree.entries.keys().any(|file| glob.matches(file))
            })
        });
        *in_the_repository || task.situation.files.keys().any(|file| glob.matches(file))
    }

    fn is_ignored(&self, folder: &Glob) -> bool {
        let mut ignores = Ignores::new(|name| Some(self.trees[0].text(name).ok()?.to_string()));
        ignores.root_or_cache(&format!("{folder}/x")).is_some()
    }
}

/// What a check wants of the files that a glob matches. Only those that are read must exist already.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    Changed,
    Spared,
}

/// The checks that have a glob which could be dead, and which the task did not have before.
pub fn checks_with_new_globs(was: &Task, now: &Task) -> Checks {
    let known: Vec<_> = was.checks.values().flat_map(Check::with_inner).flat_map(globs).collect();
    now.checks_such(|check| {
        let mut own = check.with_inner().into_iter().flat_map(globs);
        own.any(|glob| glob.1 != Purpose::Changed && !known.contains(&glob))
    })
}

fn globs(check: &Check) -> Vec<(&Glob, Purpose)> {
    if let Test::OnlyChanged { allowed, .. } = &check.test {
        return allowed.iter().map(|glob| (glob, Purpose::Changed)).collect();
    }
    let of_action = check.actions().iter().filter_map(|action| match action {
        Action::Read { glob, .. } => Some((glob, Purpose::Read)),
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
