//! Puts the files of each submodule among a tree's own, as they are at the commit that the tree names.

use super::Repo;
use super::tree::{Content, Entry, FileKind, Tree};
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

impl Tree {
    /// A submodule that is not checked out, or lacks the commit, stays one entry.
    pub(super) fn with_submodules_opened(mut self) -> Self {
        let submodules = self.entries.iter().filter(|(_, entry)| entry.kind == FileKind::Submodule);
        let opened: Vec<(String, Self)> = submodules
            .filter_map(|(name, entry)| Some((name.clone(), self.open(name, entry)?)))
            .collect();
        for (folder, inner) in opened {
            self.entries.remove(&folder);
            let checkout: Arc<Path> = inner.repo.root.as_path().into();
            for (name, entry) in inner.entries {
                self.entries.insert(
                    format!("{folder}/{name}"),
                    entry.seen_from_outside(&folder, &checkout),
                );
            }
        }
        self
    }

    fn open(&self, name: &str, entry: &Entry) -> Option<Self> {
        let repo = Repo { root: self.repo.root.join(name) };
        repo.root.join(".git").exists().then_some(())?;
        match entry.object() {
            Some(commit) => Self::at(&repo, commit).ok(),
            None => Self::working(&repo).ok(),
        }
    }
}

impl Entry {
    fn seen_from_outside(self, folder: &str, checkout: &Arc<Path>) -> Self {
        let content = match self.content {
            Content::Object(object) => Content::InSubmodule { checkout: checkout.clone(), object },
            Content::Disk(file) => {
                Content::Disk(OsString::from(Path::new(folder).join(&*file)).into())
            }
            other => other,
        };
        Self { content, ..self }
    }
}
