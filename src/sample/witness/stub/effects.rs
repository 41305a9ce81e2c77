//! What a stub's script changed in the repository and on its remote, so that no check credits the agent
//! with that, or blames it.

use super::{EFFECTS, Invocation, append};
use crate::sample::witness::{read_records, version};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The seconds and nanoseconds at which a file last changed. No program can set that time.
type Changed = (i64, i64);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// A file of the repository was written or deleted.
    Wrote {
        path: String,
        version: String,
        changed: Option<Changed>,
        /// Whether the agent had changed the file before, so that it holds the work of both.
        is_shared: bool,
    },
    /// A branch of the remote was made, moved or deleted.
    Pushed { branch: String, was: Option<String>, now: Option<String> },
}

/// The state of a sample's folder at one moment.
pub(super) struct Snapshot {
    files: BTreeMap<String, Changed>,
    /// The commit of each branch of the remote.
    branches: BTreeMap<String, String>,
}

impl Snapshot {
    pub fn take(sample: &Path) -> Self {
        let heads = sample.join("origin.git/refs/heads");
        let with_its_commit = |(branch, _): (String, Changed)| {
            let commit = std::fs::read_to_string(heads.join(&branch)).ok()?;
            Some((branch, commit.trim().to_owned()))
        };
        Self {
            files: files_below(&sample.join("repo")),
            branches: files_below(&heads).into_iter().filter_map(with_its_commit).collect(),
        }
    }

    /// Logs whatever has changed since the snapshot was taken.
    pub fn log_changes(&self, invocation: &Invocation) -> Result<()> {
        let now = Self::take(&invocation.sample);
        let log = invocation.sample.join(EFFECTS);
        // The plan was written after the workspace was made, and before the agent started.
        let agents_start = changed(&invocation.plan_file().metadata()?);
        let mut left_by_stubs = BTreeSet::new();
        for effect in read_records(&File::open(&log)?)? {
            if let Effect::Wrote { path, changed: Some(changed), .. } = effect {
                left_by_stubs.insert((path, changed));
            }
        }
        for path in differences(&self.files, &now.files) {
            let is_shared = self.files.get(path).is_some_and(|before| {
                *before >= agents_start && !left_by_stubs.contains(&(path.clone(), *before))
            });
            let version = version(&invocation.sample.join("repo").join(path));
            let changed = now.files.get(path).copied();
            append(&log, &Effect::Wrote { path: path.clone(), version, changed, is_shared })?;
        }
        for branch in differences(&self.branches, &now.branches) {
            let [was, now] = [self, &now].map(|it| it.branches.get(branch).cloned());
            append(&log, &Effect::Pushed { branch: branch.clone(), was, now })?;
        }
        Ok(())
    }
}

fn changed(about: &Metadata) -> Changed {
    (about.ctime(), about.ctime_nsec())
}

/// Every file below a folder, less git's own.
fn files_below(root: &Path) -> BTreeMap<String, Changed> {
    let walk = walkdir::WalkDir::new(root).into_iter().filter_entry(|it| it.file_name() != ".git");
    let mut files = BTreeMap::new();
    for entry in walk.flatten().filter(|entry| !entry.file_type().is_dir()) {
        if let (Ok(name), Ok(about)) = (entry.path().strip_prefix(root), entry.metadata()) {
            files.insert(name.to_string_lossy().into_owned(), changed(&about));
        }
    }
    files
}

/// The names that only one of the two has, or that they give different values.
fn differences<'a, T: PartialEq>(
    before: &'a BTreeMap<String, T>,
    after: &'a BTreeMap<String, T>,
) -> BTreeSet<&'a String> {
    before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name)).collect()
}
