//! The `files` of all the tasks that have one `setup`, and whether it can tell them apart.

use super::layer::Layer;
use crate::support::path;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

/// A task's files, with their text.
pub type Files = BTreeMap<String, String>;

#[derive(Default)]
pub struct TaskFiles {
    /// Each file that any of the tasks has, in some task's version.
    pub all: Files,
    /// Those that are not the same in every task.
    pub varying: BTreeSet<String>,
    /// For each of those, the outermost part of its path that the code lacks, or else the file itself.
    roots: BTreeSet<String>,
}

impl TaskFiles {
    pub fn of(tasks: &BTreeSet<&Files>, code: &Layer) -> Self {
        let all: Files = tasks.iter().flat_map(|files| (*files).clone()).collect();
        let varies = |name: &&String| tasks.iter().any(|files| files.get(*name) != all.get(*name));
        let varying: BTreeSet<String> = all.keys().filter(varies).cloned().collect();
        let is_new = |step: &&str| !code.0.contains_key(OsStr::new(&format!("repo/{step}")));
        let roots =
            varying.iter().map(|name| path::steps(name).find(is_new).unwrap_or(name).into());
        Self { roots: roots.collect(), all, varying }
    }

    pub fn only(files: &Files) -> Self {
        Self { all: files.clone(), ..Self::default() }
    }

    /// The folders whose listings may differ between the tasks.
    pub fn folders(&self) -> BTreeSet<&str> {
        let steps = self.varying.iter().flat_map(|name| path::steps(name));
        let varying =
            steps.filter(|step| self.roots.iter().any(|root| path::is_within(step, root)));
        varying.map(path::parent).collect()
    }

    /// A script may ask only whether a file is there, which leaves no trace but its name in the script.
    pub fn are_named_in(&self, script: &str) -> bool {
        self.varying.iter().chain(&self.roots).any(|name| script.contains(path::name(name)))
    }

    pub fn are_touched_by(&self, layer: &Layer) -> bool {
        layer.0.keys().any(|name| {
            let name = name.to_string_lossy();
            let in_repo = name.strip_prefix("repo/").unwrap_or_default();
            self.roots.iter().any(|root| path::is_within(in_repo, root))
        })
    }
}
