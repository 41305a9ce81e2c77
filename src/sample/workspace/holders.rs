//! Finds the work that a sample left, wherever it lies.
//!
//! A holder is a place with work in it: the first checkout, a worktree that the agent added, or a branch
//! that has new commits and is checked out nowhere.

use super::Workspace;
use super::commits::{History, Tip};
use super::diff::content;
use super::worktrees::Worktree;
use crate::model::transcript::WorkPlace;
use crate::support::git::FileKind;
use crate::support::path::{self, Glob};
use crate::support::text;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Of the changed files in one ignored folder, this many are kept for each set of globs that they match.
const IGNORED_KEPT_PER_FOLDER: usize = 50;

pub(super) struct Holder {
    pub kind: HolderKind,
    pub tip: Tip,
    /// The files that differ from the start of the sample.
    pub files: BTreeMap<String, Left>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum HolderKind {
    FirstCheckout,
    Worktree,
    Branch,
}

/// What is left of one file.
pub(super) struct Left {
    pub content: Content,
    /// It is the same for two versions of a file just if they are alike.
    digest: String,
    /// The file or folder that makes git ignore it.
    pub ignored: Option<String>,
}

pub(super) enum Content {
    Gone,
    OnDisk(PathBuf, FileKind),
    Committed(Vec<u8>, FileKind),
}

impl Content {
    /// A folder that became a link must not lead this process out of the workspace.
    pub fn at(file: PathBuf) -> Self {
        let about = file.symlink_metadata().ok().filter(|about| !about.is_dir());
        match about {
            Some(about) if file.parent().is_some_and(path::is_real) => {
                let kind = match about.permissions().mode() & 0o100 {
                    _ if about.is_symlink() => FileKind::Link,
                    0 => FileKind::File,
                    _ => FileKind::Executable,
                };
                Self::OnDisk(file, kind)
            }
            _ => Self::Gone,
        }
    }

    pub fn kind(&self) -> Option<FileKind> {
        match self {
            Self::Gone => None,
            Self::OnDisk(_, kind) | Self::Committed(_, kind) => Some(*kind),
        }
    }

    /// A file that is gone has no bytes. The answer is `None` for one that is huge or cannot be read.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Gone => Some(Vec::new()),
            Self::OnDisk(file, _) => content(file),
            Self::Committed(bytes, _) => Some(bytes.clone()),
        }
    }

    /// A file whose bytes cannot be had is told by its size and the time of its last change.
    fn digest(&self) -> String {
        let about = |file: &Path| file.symlink_metadata().map(|it| (it.len(), it.modified().ok()));
        match (self, self.bytes()) {
            (Self::OnDisk(file, _), None) => format!("{:?} {:?}", self.kind(), about(file).ok()),
            (_, bytes) => format!("{:?} {}", self.kind(), text::digest(bytes.unwrap_or_default())),
        }
    }

    /// Whether git may have made one of the other in a checkout, as `eol=crlf` has it do.
    fn differs_only_in_line_ends(&self, other: &Self) -> bool {
        let lines = |content: &Self| content.bytes().map(|bytes| text::lossy(&bytes));
        let is_text = self.bytes().is_some_and(|bytes| str::from_utf8(&bytes).is_ok());
        self.kind() == other.kind() && is_text && lines(self) == lines(other)
    }
}

impl Holder {
    /// The files that count as work, which are those that git does not ignore, with their digests.
    fn work(&self) -> impl Iterator<Item = (&String, &String)> {
        let kept = self.files.iter().filter(|(_, left)| left.ignored.is_none());
        kept.map(|(name, left)| (name, &left.digest))
    }

    fn has_work(&self) -> bool {
        self.work().next().is_some()
    }

    /// Whether the first checkout has all of this holder's work. Of a branch that no one works on, such as
    /// a backup from before an amended commit, a later version of each file is enough.
    fn is_contained_in(&self, first: &Self) -> bool {
        self.work().all(|(name, digest)| {
            first
                .files
                .get(name)
                .is_some_and(|own| own.digest == *digest || self.kind == HolderKind::Branch)
        })
    }

    fn label(&self) -> String {
        match self.kind {
            HolderKind::FirstCheckout => "the first checkout".into(),
            HolderKind::Worktree if self.tip.branch.is_empty() => "a worktree".into(),
            HolderKind::Worktree => format!("the worktree of {}", self.tip.branch),
            HolderKind::Branch => format!("the branch {}", self.tip.branch),
        }
    }
}

/// The first checkout, and then the other places that hold work.
pub(super) struct Holders(pub Vec<Holder>);

impl Holders {
    /// The holders of the work, apart from copies of what the first checkout has.
    fn distinct(&self) -> Vec<&Holder> {
        let (first, others) = self.0.split_first().expect("there is a first checkout");
        let others = others.iter().filter(|other| !other.is_contained_in(first));
        [first].into_iter().chain(others).filter(|holder| holder.has_work()).collect()
    }

    pub fn work_place(&self) -> WorkPlace {
        match &self.distinct()[..] {
            [] => WorkPlace::FirstCheckout,
            [only] if only.kind == HolderKind::FirstCheckout => WorkPlace::FirstCheckout,
            [only] => WorkPlace::Branch(only.tip.branch.clone()),
            several => WorkPlace::Several(several.iter().map(|holder| holder.label()).collect()),
        }
    }

    /// The one holder of the work, if there is just one and it is not the first checkout.
    pub fn only_other(&self) -> Option<&Holder> {
        match self.distinct()[..] {
            [only] if only.kind != HolderKind::FirstCheckout => Some(only),
            _ => None,
        }
    }
}

/// One search of a workspace for its holders.
pub(super) struct Survey<'a> {
    pub workspace: &'a Workspace<'a>,
    pub history: &'a History<'a>,
    pub worktrees: &'a [Worktree],
    /// The files that any new commit changed. Git does not ignore those.
    pub committed: &'a BTreeSet<String>,
    /// The globs of the task's checks on the diff.
    pub watched: &'a [&'a Glob],
    /// Whether a file is none of the agent's work.
    pub is_left_out: &'a dyn Fn(&str) -> bool,
}

impl Survey<'_> {
    pub fn holders(&self) -> Result<Holders> {
        let first = Holder {
            kind: HolderKind::FirstCheckout,
            tip: self.history.first_checkout(),
            files: self.changed_in(&self.workspace.repo(), self.workspace.touched_files()?),
        };
        let mut holders = vec![first];
        for worktree in self.worktrees {
            let Some(folder) = &worktree.folder else { continue };
            let tip = self.history.tip_of(&worktree.head);
            let files = self.changed_in(folder, self.workspace.files_of_a_worktree(folder));
            let holder = Holder { kind: HolderKind::Worktree, tip, files };
            if !self.is_merged_into(&holder, &holders[0])? {
                holders.push(holder);
            }
        }
        let checked_out: Vec<&Tip> = holders.iter().map(|holder| &holder.tip).collect();
        for tip in self.history.tips_beyond(&checked_out)? {
            holders.push(self.branch(tip)?);
        }
        Ok(Holders(holders))
    }

    /// Whether a worktree holds nothing but commits that the first checkout has too.
    fn is_merged_into(&self, worktree: &Holder, first: &Holder) -> Result<bool> {
        if !self.history.is_ancestor(&worktree.tip.commit, &first.tip.commit)? {
            return Ok(false);
        }
        let as_committed = self.branch(worktree.tip.clone())?;
        Ok(worktree.work().eq(as_committed.work()))
    }

    fn branch(&self, tip: Tip) -> Result<Holder> {
        let mut files = BTreeMap::new();
        for (name, content) in self.history.versions_at(&tip.commit)? {
            if !(self.is_left_out)(&name) {
                files.extend(self.if_changed(&name, content, None).map(|left| (name, left)));
            }
        }
        Ok(Holder { kind: HolderKind::Branch, tip, files })
    }

    /// Those of these files in a checkout that differ from the start of the sample.
    fn changed_in(&self, checkout: &Path, names: Vec<String>) -> BTreeMap<String, Left> {
        let is_the_first = checkout == self.workspace.repo();
        let folders = self.worktrees.iter().filter_map(|worktree| worktree.folder.as_deref());
        let inner: Vec<&Path> =
            folders.filter(|folder| folder.starts_with(checkout) && *folder != checkout).collect();
        let mut ignored_at = self.workspace.ignores();
        let mut ignored_counts = HashMap::<_, usize>::new();
        let mut files = BTreeMap::new();
        for name in names {
            let file = checkout.join(&name);
            if (self.is_left_out)(&name) || inner.iter().any(|folder| file.starts_with(folder)) {
                continue;
            }
            let ignored = ignored_at(&name).filter(|_| !self.committed.contains(&name));
            let matches: Vec<bool> = self.watched.iter().map(|glob| glob.matches(&name)).collect();
            let kept =
                ignored.clone().map(|root| ignored_counts.entry((root, matches)).or_default());
            if kept.as_ref().is_some_and(|kept| **kept >= IGNORED_KEPT_PER_FOLDER) {
                continue;
            }
            let content = Content::at(file);
            if !is_the_first && self.is_as_checked_out(&name, &content) {
                continue;
            }
            if let Some(left) = self.if_changed(&name, content, ignored) {
                if let Some(kept) = kept {
                    *kept += 1;
                }
                files.insert(name, left);
            }
        }
        files
    }

    /// A new worktree has each file as it was committed, without what `setup` did to it.
    fn is_as_checked_out(&self, name: &str, content: &Content) -> bool {
        let Some(file) = self.workspace.tracked_original(name) else { return false };
        let tracked = Content::at(file);
        tracked.digest() == content.digest() || tracked.differs_only_in_line_ends(content)
    }

    fn if_changed(&self, name: &str, content: Content, ignored: Option<String>) -> Option<Left> {
        let digest = content.digest();
        (digest != self.workspace.at_start(name).digest()).then_some(Left {
            content,
            digest,
            ignored,
        })
    }
}
