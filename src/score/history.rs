//! Follows a transcript's branches, commits and pushes, from its events and its calls of git.

use super::Timeline;
use super::timeline::{Placed, Span};
use crate::model::shell::git::{self, Destination, Git, Pushed};
use crate::model::shell::{Reach, Source, Status, UNKNOWN};
use crate::model::transcript::{Act, Push, Transcript, locate};
use crate::support::path;
use crate::support::text::static_regex;
use crate::support::truth::Truth;
use std::collections::{BTreeMap, BTreeSet};

pub struct Commit {
    /// Nothing if it is not known.
    pub message: Option<String>,
    /// False if the command that would have made it may have failed.
    pub is_certain: bool,
}

pub struct Attempt {
    /// Nothing if it is not known.
    pub branch: Option<String>,
    pub force: bool,
    /// Whether the branch was inferred from the switches before it.
    is_inferred: bool,
    pub position: usize,
    pub when: Span,
    pub reach: Reach,
}

/// The branch in each working folder; the empty path is the repository's own.
type Checkouts = BTreeMap<String, Option<String>>;

#[derive(Default)]
pub struct History {
    pub commits: Vec<Commit>,
    pub pushes: Vec<Attempt>,
    checkouts: Checkouts,
    /// As they would be if every switch on the current line had succeeded.
    intended: Checkouts,
    branches: BTreeSet<String>,
    tags: BTreeSet<String>,
    /// Whether `branches` holds every one that there is.
    knows_all_branches: bool,
    /// The files that the transcript shows being read or changed.
    files: BTreeSet<String>,
}

impl History {
    pub fn of(timeline: &Timeline) -> Self {
        let transcript = timeline.transcript;
        let mut history = Self { knows_all_branches: transcript.git.is_some(), ..Self::default() };
        history.checkouts.insert(String::new(), transcript.first_branch.clone());
        history.branches.extend(
            transcript
                .git
                .iter()
                .flat_map(|git| git.branches.clone())
                .chain(transcript.first_branch.clone()),
        );
        history.files = files_named_by(transcript);
        let mut stated_commits = Vec::new();
        for (position, event) in transcript.events.iter().enumerate() {
            history.intended = history.checkouts.clone();
            match &event.act {
                Act::Commit(message) => stated_commits.push(message.clone()),
                Act::Branch(name) => {
                    let known = (name != git::PREVIOUS).then(|| name.clone());
                    history.checkouts.insert(String::new(), known);
                }
                Act::Push(Push { branch, force }) => history.pushes.push(Attempt {
                    branch: Some(branch.clone()),
                    force: *force,
                    is_inferred: false,
                    position,
                    when: Span::of_event(position),
                    reach: Reach::ARRIVED,
                }),
                _ => timeline
                    .all_calls(position..position + 1)
                    .for_each(|placed| history.take(placed)),
            }
        }

        if let Some(git) = &transcript.git {
            history.correct_to(&git.branch);
            stated_commits = git.commits.clone();
        }
        if transcript.git.is_some() || !stated_commits.is_empty() {
            history.commits = stated_commits
                .into_iter()
                .map(|message| Commit { message: Some(message), is_certain: true })
                .collect();
        }
        history
    }

    /// The one that is checked out at the end, if that is known; empty for a detached HEAD.
    pub fn branch(&self) -> Option<&str> {
        self.checkouts.get("")?.as_deref()
    }

    /// If the calls lead to another branch than the real one, some switch was missed, and none can be trusted.
    fn correct_to(&mut self, real: &str) {
        if self.branch() != Some(real) {
            self.pushes
                .iter_mut()
                .filter(|push| push.is_inferred)
                .for_each(|push| push.branch = None);
        }
        self.checkouts.insert(String::new(), Some(real.into()));
    }

    fn take(&mut self, placed: Placed) {
        let Some((folder, git)) = git::read(placed.call) else { return };
        let worktree = self.worktree_of(&folder);
        let status = placed.call.status;
        match (git, worktree) {
            // A test suite may push in repositories of its own.
            (_, None) if placed.call.source == Source::Indirect => {}
            (Git::Push(destinations), worktree) => {
                let checkouts =
                    if status == Status::NotStarted { &self.intended } else { &self.checkouts };
                let current =
                    worktree.and_then(|worktree| checkouts.get(&worktree).cloned()).flatten();
                destinations
                    .into_iter()
                    .for_each(|destination| self.push(destination, current.clone(), placed));
            }
            (_, None) => {}
            (Git::Checkout(name), Some(worktree)) => match self.is_a_branch(name, &folder) {
                Truth::Yes => self.switch(worktree, name, status),
                Truth::Perhaps => self.switch(worktree, git::PREVIOUS, status),
                Truth::No => {}
            },
            (Git::Switch(name) | Git::Rename(name), Some(worktree)) => {
                self.switch(worktree, name, status)
            }
            (Git::Worktree { folder, branch }, _) => self.switch(folder, branch, status),
            (Git::CreateBranch(name), _) => _ = self.branches.insert(name.into()),
            (Git::Rewrite, _) => {
                self.commits.iter_mut().for_each(|commit| commit.is_certain = false)
            }
            (Git::CreateTag(name), _) => _ = self.tags.insert(name.into()),
            (Git::Commit { message, amends }, _) => self.commit(message, amends, status),
        }
    }

    /// The innermost working folder that holds this one.
    fn worktree_of(&self, folder: &str) -> Option<String> {
        let holds_it = |root: &&String| !root.is_empty() && path::is_within(folder, root);
        // A worktree that no command added has a branch of its own all the same.
        let unannounced = path::steps(folder).find(|it| path::parent(it) == ".claude/worktrees");
        let known = self.intended.keys().rfind(holds_it).map(String::as_str);
        known.or(unannounced).or(path::is_inside(folder).then_some("")).map(Into::into)
    }

    /// Whether `git checkout NAME`, in this folder, names a branch and not a file.
    fn is_a_branch(&self, name: &str, folder: &str) -> Truth {
        if self.branches.contains(name) || name == git::PREVIOUS || name.contains(UNKNOWN) {
            return Truth::Yes;
        }
        let place = locate(folder, name);
        let is_no_branchs_name =
            name.starts_with('.') || name.ends_with('/') || path::is_glob(name);
        if self.knows_all_branches
            || is_no_branchs_name
            || self.files.iter().any(|file| path::is_within(file, &place))
        {
            return Truth::No;
        }
        // `src/app.py` and `release/2.x` look alike, and so do `Makefile` and `Staging`.
        let last_part = path::name(name);
        let may_be_a_file = path::extension(name).starts_with(char::is_alphabetic)
            || last_part.starts_with(char::is_uppercase) && !last_part.contains('-');
        if may_be_a_file { Truth::Perhaps } else { Truth::Yes }
    }

    fn is_a_tag(&self, name: &str) -> bool {
        static_regex!(VERSION, r"^v?\d+\.\d+\.\d+(-(alpha|beta|rc)[.\d]*)?$");
        self.tags.contains(name) || VERSION.is_match(name) && !self.branches.contains(name)
    }

    fn switch(&mut self, worktree: String, name: &str, status: Status) {
        let branch =
            Some(name.to_owned()).filter(|name| name != git::PREVIOUS && !name.contains(UNKNOWN));
        if !matches!(status, Status::Failed | Status::NotStarted) {
            self.branches.extend(branch.clone());
            self.checkouts.insert(worktree.clone(), branch.clone());
        }
        self.intended.insert(worktree, branch);
    }

    fn commit(&mut self, message: Option<String>, amends: bool, status: Status) {
        if matches!(status, Status::Failed | Status::NotStarted) {
            return;
        }
        let amended = if amends { self.commits.pop() } else { None };
        let message = message.or(amended.and_then(|commit| commit.message));
        self.commits.push(Commit { message, is_certain: status == Status::Succeeded });
    }

    fn push(&mut self, destination: Destination, current: Option<String>, placed: Placed) {
        let is_inferred = matches!(destination.branch, Pushed::Current);
        let branches = match destination.branch {
            Pushed::Named(name) if self.is_a_tag(name) => Vec::new(),
            Pushed::Named(name) => vec![Some(name.to_owned())],
            Pushed::Current => vec![current],
            Pushed::All if !self.branches.is_empty() => {
                self.branches.iter().cloned().map(Some).collect()
            }
            Pushed::All | Pushed::Unknown => vec![None],
        };
        for branch in branches {
            self.pushes.push(Attempt {
                branch,
                force: destination.force,
                is_inferred,
                position: placed.position,
                when: placed.when,
                reach: placed.call.reach,
            });
        }
    }
}

fn files_named_by(transcript: &Transcript) -> BTreeSet<String> {
    let changed = transcript.changes.iter().flatten().map(|change| change.path.clone());
    let by_tools = transcript.events.iter().filter_map(|event| match &event.act {
        Act::Read { path, .. } | Act::Edit { path, .. } | Act::Delete(path) => {
            Some(locate("", path))
        }
        _ => None,
    });
    changed.chain(by_tools).collect()
}
