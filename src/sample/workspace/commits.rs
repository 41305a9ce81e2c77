//! What a sample did with git: its branches, its commits and its pushes.
//!
//! Git reads the sample's objects here, but never its configuration or its hooks.

use super::Workspace;
use super::diff::content;
use crate::model::transcript::{GitState, Push};
use crate::support::{git, path, text};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

// In the sample's folder.
const LOCAL: &str = "repo/.git";
const REMOTE: &str = "origin.git";

/// The commit of each branch.
type Branches = BTreeMap<String, String>;

/// A repository's branches at the start of the sample, and now.
struct Moves {
    before: Branches,
    after: Branches,
}

impl Moves {
    fn moved(&self) -> impl Iterator<Item = (&String, &String)> {
        self.after.iter().filter(|(name, commit)| self.before.get(*name) != Some(commit))
    }
}

/// The commits that a sample made.
pub(super) struct History<'a> {
    workspace: &'a Workspace<'a>,
    local: Moves,
    remote: Moves,
    /// The text of `HEAD`.
    head: String,
}

impl<'a> History<'a> {
    pub fn of(workspace: &'a Workspace) -> Self {
        let moves = |dir: &str| Moves {
            before: workspace.branches_at_start(dir),
            after: workspace.branches_now(dir),
        };
        let head = read(&workspace.place.real.join(LOCAL).join("HEAD"));
        Self { workspace, local: moves(LOCAL), remote: moves(REMOTE), head: head.trim().to_owned() }
    }

    pub fn state(&self) -> GitState {
        let messages = self.log(&["-z", "--reverse", "--format=%B"]);
        let pushed = self.remote.moved().map(|(branch, commit)| Push {
            branch: branch.clone(),
            force: self.remote.before.get(branch).is_some_and(|old| !self.is_ancestor(old, commit)),
        });
        let deleted =
            self.remote.before.keys().filter(|branch| !self.remote.after.contains_key(*branch));
        GitState {
            branch: self.head.strip_prefix("ref: refs/heads/").unwrap_or_default().into(),
            branches: self.local.after.keys().cloned().collect(),
            commits: messages
                .split_terminator('\0')
                .map(|message| message.trim_end().into())
                .collect(),
            pushes: pushed
                .chain(deleted.map(|branch| Push { branch: branch.clone(), force: false }))
                .collect(),
        }
    }

    /// Each version of each file in the new commits, newest first. Nothing stands for a deletion.
    pub fn versions(&self) -> Vec<(String, Option<Vec<u8>>)> {
        let log = self.log(&["--raw", "-z", "--no-abbrev", "--no-renames", "--format="]);
        let mut files = Vec::new();
        let mut fields = log.split('\0');
        while let (Some(about), Some(name)) = (fields.next(), fields.next()) {
            let blob = about.split(' ').nth(3).unwrap_or_default();
            files.push((
                name.to_owned(),
                git::output(self.git().args(["cat-file", "blob", blob]), b"").ok(),
            ));
        }
        files
    }

    /// Of the commits that some branch or HEAD now has, and none had at the start.
    fn log(&self, options: &[&str]) -> String {
        let moved = self.local.moved().chain(self.remote.moved()).map(|(_, commit)| commit);
        let tips: Vec<&String> =
            moved.chain(Some(&self.head).filter(|head| is_commit(head))).collect();
        if tips.is_empty() || !self.has_own_objects() {
            return String::new();
        }
        let mut log = self.git();
        log.args(["log", "--ignore-missing"]).args(options).args(tips).arg("--not");
        log.args(self.local.before.values()).args(self.remote.before.values());
        git::line(&mut log).unwrap_or_default()
    }

    fn is_ancestor(&self, old: &str, new: &str) -> bool {
        !self.has_own_objects()
            || git::line(self.git().args(["merge-base", "--is-ancestor", old, new])).is_ok()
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

fn read(file: &Path) -> String {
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
