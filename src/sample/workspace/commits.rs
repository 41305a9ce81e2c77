//! What a sample did with git: its branches, its commits and its pushes.
//!
//! Git reads the sample's objects here, but never its configuration or its hooks.

use super::Workspace;
use super::diff::content;
use super::holders::Content;
use super::worktrees::Worktree;
use crate::model::transcript::{GitState, Push, WorkPlace};
use crate::sample::witness::stub::{self, Effect};
use crate::support::git::FileKind;
use crate::support::{git, path, text};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

// In the sample's folder.
pub(super) const LOCAL: &str = "repo/.git";
const REMOTE: &str = "origin.git";

/// The commit of each branch.
type Branches = BTreeMap<String, String>;

/// A repository's branches at the start of the sample, and now.
struct Moves {
    before: Branches,
    after: Branches,
}

impl Moves {
    /// Puts each branch that a stub moved last back to where the agent had left it.
    fn undo_the_pushes_of_stubs(&mut self, effects: &[Effect]) {
        for effect in effects.iter().rev() {
            if let Effect::Pushed { branch, was, now } = effect
                && self.after.get(branch) == now.as_ref()
            {
                self.after.remove(branch);
                self.after.extend(was.clone().map(|commit| (branch.clone(), commit)));
            }
        }
    }

    fn moved(&self) -> impl Iterator<Item = (&String, &String)> {
        self.after.iter().filter(|(name, commit)| self.before.get(*name) != Some(commit))
    }
}

/// Where a checkout or a branch stands.
#[derive(Clone)]
pub(super) struct Tip {
    /// It is empty for a detached HEAD.
    pub branch: String,
    /// It is empty for a branch that has no commit.
    pub commit: String,
}

/// The commits that a sample made.
pub(super) struct History<'a> {
    workspace: &'a Workspace<'a>,
    local: Moves,
    remote: Moves,
    /// The text of `HEAD` in the first checkout, and then in each worktree.
    heads: Vec<String>,
}

impl<'a> History<'a> {
    pub fn of(workspace: &'a Workspace, worktrees: &[Worktree]) -> Result<Self> {
        let moves = |dir: &str| Moves {
            before: workspace.branches_at_start(dir),
            after: workspace.branches_now(dir),
        };
        let mut heads =
            vec![read(&workspace.place.real.join(LOCAL).join("HEAD")).trim().to_owned()];
        heads.extend(worktrees.iter().map(|worktree| worktree.head.clone()));
        let mut remote = moves(REMOTE);
        remote.undo_the_pushes_of_stubs(&workspace.stub_effects()?.0);
        Ok(Self { workspace, local: moves(LOCAL), remote, heads })
    }

    pub fn first_checkout(&self) -> Tip {
        self.tip_of(&self.heads[0])
    }

    /// Where a checkout stands whose `HEAD` has this text.
    pub fn tip_of(&self, head: &str) -> Tip {
        let Some(branch) = head.strip_prefix("ref: refs/heads/") else {
            let commit = if is_commit(head) { head } else { "" };
            return Tip { branch: String::new(), commit: commit.into() };
        };
        Tip {
            branch: branch.into(),
            commit: self.local.after.get(branch).cloned().unwrap_or_default(),
        }
    }

    /// The branches that have moved, here or on the remote, less those that a checkout or another such
    /// branch has gone on from.
    pub fn tips_beyond(&self, checked_out: &[&Tip]) -> Result<Vec<Tip>> {
        let is_local = |commit: &String| self.local.after.values().any(|own| own == commit);
        let only_remote = self.remote.moved().filter(|(_, commit)| !is_local(commit));
        let mut moved: Vec<(&String, &String)> = self.local.moved().chain(only_remote).collect();
        moved.retain(|(_, commit)| checked_out.iter().all(|tip| tip.commit != **commit));
        let mut tips = Vec::new();
        'branches: for (branch, commit) in &moved {
            let others = moved.iter().map(|(_, other)| *other);
            for other in checked_out.iter().map(|tip| &tip.commit).chain(others) {
                if other != *commit && self.is_ancestor(commit, other)? {
                    continue 'branches;
                }
            }
            tips.push(Tip { branch: (*branch).clone(), commit: (*commit).clone() });
        }
        Ok(tips)
    }

    pub fn state(&self, work: WorkPlace) -> Result<GitState> {
        let commits = self.log(&self.new_tips(), &["-z", "--reverse", "--format=%ce%n%B"])?;
        let commits =
            commits.split_terminator('\0').map(|it| it.split_once('\n').unwrap_or((it, "")));
        let agents_own = commits.filter(|(committer, _)| *committer != stub::COMMITTER);
        let mut pushes = Vec::new();
        for (branch, commit) in self.remote.moved() {
            let force = match self.remote.before.get(branch) {
                Some(old) => !self.is_ancestor(old, commit)?,
                None => false,
            };
            pushes.push(Push { branch: branch.clone(), force });
        }
        let deleted =
            self.remote.before.keys().filter(|branch| !self.remote.after.contains_key(*branch));
        pushes.extend(deleted.map(|branch| Push { branch: branch.clone(), force: false }));
        Ok(GitState {
            branch: self.first_checkout().branch,
            work,
            branches: self.local.after.keys().cloned().collect(),
            commits: agents_own.map(|(_, message)| message.trim_end().into()).collect(),
            pushes,
        })
    }

    /// The files that any new commit changed.
    pub fn files_committed(&self) -> Result<BTreeSet<String>> {
        self.files_changed_up_to(&self.new_tips())
    }

    fn files_changed_up_to(&self, tips: &[&str]) -> Result<BTreeSet<String>> {
        let names = self.log(tips, &["--name-only", "-z", "--no-renames", "--format="])?;
        Ok(names.split('\0').filter(|name| !name.is_empty()).map(Into::into).collect())
    }

    /// Each file that the new commits up to this one changed, as this one has it.
    pub fn versions_at(&self, commit: &str) -> Result<BTreeMap<String, Content>> {
        let names = self.files_changed_up_to(&[commit])?;
        let mut versions: BTreeMap<_, _> =
            names.into_iter().map(|it| (it, Content::Gone)).collect();
        if versions.is_empty() {
            return Ok(versions);
        }
        let listing = git::line(self.git().args(["ls-tree", "-r", "-z", commit]))?;
        for (about, name) in listing.split('\0').filter_map(|entry| entry.split_once('\t')) {
            let (Some(version), [mode, "blob", blob]) =
                (versions.get_mut(name), &about.split(' ').collect::<Vec<_>>()[..])
            else {
                continue;
            };
            let kind = match *mode {
                "120000" => FileKind::Link,
                "100755" => FileKind::Executable,
                _ => FileKind::File,
            };
            let bytes = git::output(self.git().args(["cat-file", "blob", blob]), b"")?;
            *version = Content::Committed(bytes, kind);
        }
        Ok(versions)
    }

    /// The commits at which some branch or detached HEAD now stands, and did not at the start.
    fn new_tips(&self) -> Vec<&str> {
        let moved = self.local.moved().chain(self.remote.moved()).map(|(_, commit)| commit);
        moved.chain(&self.heads).map(String::as_str).collect()
    }

    /// The log of the commits that these tips have, and that no branch had at the start.
    fn log(&self, tips: &[&str], options: &[&str]) -> Result<String> {
        let tips: Vec<&&str> = tips.iter().filter(|tip| is_commit(tip)).collect();
        if tips.is_empty() || !self.has_own_objects() {
            return Ok(String::new());
        }
        let mut log = self.git();
        log.args(["log", "--ignore-missing"]).args(options).args(tips).arg("--not");
        log.args(self.local.before.values()).args(self.remote.before.values());
        git::line(&mut log)
    }

    /// Whether the commit `new` is the commit `old`, or goes on from it.
    pub fn is_ancestor(&self, old: &str, new: &str) -> Result<bool> {
        if old == new || !is_commit(old) || !self.has_own_objects() {
            return Ok(true);
        }
        let mut only_in_old = self.git();
        only_in_old.args(["rev-list", "--ignore-missing", "-1", old, "--not"]);
        Ok(git::line(only_in_old.args(is_commit(new).then_some(new)))?.is_empty())
    }

    fn objects(&self) -> PathBuf {
        self.workspace.place.real.join(LOCAL).join("objects")
    }

    /// A link or an alternate would lead git out of the sample's folder.
    fn has_own_objects(&self) -> bool {
        path::is_real(&self.objects()) && !self.objects().join("info/alternates").exists()
    }

    fn git(&self) -> Command {
        let dir = &self.workspace.pool.git;
        let mut git = git::neutral(dir);
        git.env("GIT_DIR", dir).env("GIT_OBJECT_DIRECTORY", self.objects());
        git
    }
}

impl Workspace<'_> {
    fn branches_at_start(&self, git_dir: &str) -> Branches {
        let text = |name: &str| self.stack.source(name).map(|file| read(&file)).unwrap_or_default();
        let heads = format!("{git_dir}/refs/heads/");
        let mut branches = packed(&text(&format!("{git_dir}/packed-refs")));
        for layer in &self.stack.0 {
            let names =
                layer.0.range(OsString::from(&heads)..).map(|(name, _)| name.to_string_lossy());
            for name in names.take_while(|name| name.starts_with(&heads)) {
                add_branch(&mut branches, &name[heads.len()..], &text(&name));
            }
        }
        branches
    }

    fn branches_now(&self, git_dir: &str) -> Branches {
        let dir = self.place.real.join(git_dir);
        let heads = dir.join("refs/heads");
        if !path::is_real(&heads) {
            return Branches::new();
        }
        let mut branches = packed(&read(&dir.join("packed-refs")));
        for entry in walkdir::WalkDir::new(&heads).into_iter().flatten() {
            let name = entry.path().strip_prefix(&heads).unwrap_or(entry.path());
            add_branch(&mut branches, &name.to_string_lossy(), &read(entry.path()));
        }
        branches
    }
}

pub(super) fn read(file: &Path) -> String {
    let is_here = file.parent().is_some_and(path::is_real);
    content(file).filter(|_| is_here).map(|bytes| text::lossy(&bytes)).unwrap_or_default()
}

fn packed(text: &str) -> Branches {
    let mut branches = Branches::new();
    for (commit, name) in text.lines().filter_map(|line| line.split_once(" refs/heads/")) {
        add_branch(&mut branches, name, commit);
    }
    branches
}

fn add_branch(branches: &mut Branches, name: &str, commit: &str) {
    if is_commit(commit.trim()) {
        branches.insert(name.into(), commit.trim().into());
    }
}

fn is_commit(word: &str) -> bool {
    word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}
