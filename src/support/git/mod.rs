//! The git command line, with an environment that cannot point it at another repository.

mod ids;
mod ignores;
mod objects;
mod partial;
mod submodules;
mod tree;
mod working;

pub use ignores::{Ignores, is_in_a_cache};
pub use tree::{Entry, FileKind, Tree};

use crate::support::text;
use anyhow::{Context, Result, bail};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The user's repository. Every command run through it only reads.
#[derive(Debug, Clone)]
pub struct Repo {
    pub root: PathBuf,
}

/// Variables that a git hook or alias sets, and that would redirect a child's git.
pub fn is_location_variable(name: &str) -> bool {
    const NAMES: &str = "DIR WORK_TREE INDEX_FILE OBJECT_DIRECTORY COMMON_DIR PREFIX NAMESPACE \
                         ALTERNATE_OBJECT_DIRECTORIES EXTERNAL_DIFF DIFF_OPTS";
    name.strip_prefix("GIT_").is_some_and(|rest| NAMES.split_whitespace().any(|n| n == rest))
}

fn command(dir: &Path) -> Command {
    let mut git = Command::new("git");
    for (name, _) in std::env::vars_os() {
        if is_location_variable(&name.to_string_lossy()) {
            git.env_remove(name);
        }
    }
    git.current_dir(dir).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_LITERAL_PATHSPECS", "1");
    git
}

/// Git for repositories that prunecheck makes: no user settings, one identity, one date.
pub fn neutral(dir: &Path) -> Command {
    let mut git = command(dir);
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        git.env(format!("GIT_{role}_NAME"), "Developer");
        git.env(format!("GIT_{role}_EMAIL"), "developer@example.invalid");
        git.env(format!("GIT_{role}_DATE"), "2025-01-01T00:00:00Z");
    }
    git.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsync=none"]);
    git
}

/// Runs git and returns its output; a failure carries git's own message.
pub fn output(git: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    tracing::debug!("running git {:?}", git.get_args().collect::<Vec<_>>());
    let piped = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().context("cannot start git; install it and put it on PATH")?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let done = std::thread::scope(|scope| {
        // A write error means git has exited, and its status says why.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output()
    })?;
    if !done.status.success() {
        bail!("git: {}", text::lossy(&done.stderr).trim());
    }
    Ok(done.stdout)
}

/// Runs git and returns its output as trimmed text.
pub fn line(git: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(git, b"")?).trim_end_matches('\n').to_owned())
}

impl Repo {
    pub fn discover(dir: &Path) -> Result<Self> {
        let root =
            line(command(dir).args(["rev-parse", "--show-toplevel"])).with_context(|| {
                format!("{} is not in a git checkout; change to one, or pass -C DIR", dir.display())
            })?;
        Ok(Self { root: root.into() })
    }

    pub fn git(&self) -> Command {
        command(&self.root)
    }

    /// The same, for paths that are patterns.
    pub fn git_with_globs(&self) -> Command {
        let mut git = self.git();
        git.env_remove("GIT_LITERAL_PATHSPECS");
        git
    }

    /// The commit that a ref names.
    pub fn commit(&self, name: &str) -> Result<String> {
        if let Some(commit) = self.try_commit(name) {
            return Ok(commit);
        }
        if self.is_shallow() {
            bail!(
                "this shallow clone lacks `{name}`; fetch it with: \
                 git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'"
            );
        }
        let refs = line(self.git().args(["for-each-ref", "--format=%(refname:short)"]))?;
        bail!("unknown ref `{name}`; {}", text::suggest(name, refs.lines().chain(["HEAD", "none"])))
    }

    pub fn try_commit(&self, name: &str) -> Option<String> {
        let spec = format!("{name}^{{commit}}");
        line(self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options", &spec])).ok()
    }

    /// The branch that a ref names, without its remote. No name stands for the branch that is checked out.
    pub fn branch(&self, name: Option<&str>) -> Option<String> {
        let query =
            ["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options"];
        let full = line(self.git().args(query).arg(name.unwrap_or("HEAD"))).ok()?;
        let of_a_remote = full.strip_prefix("refs/remotes/").and_then(|it| it.split_once('/'));
        full.strip_prefix("refs/heads/").or(of_a_remote.map(|(_, branch)| branch)).map(Into::into)
    }

    /// Whether `git add` would pass over this file.
    pub fn ignores(&self, name: &str) -> bool {
        line(self.git_with_globs().args(["check-ignore", "--", name])).is_ok()
    }

    /// The commits that a branch has stood at, newest first. Those of the branches merged into it are left out.
    pub fn first_parents(&self, commit: &str) -> Result<Vec<String>> {
        let commits = line(self.git().args(["rev-list", "--first-parent", commit]))?;
        Ok(commits.lines().map(Into::into).collect())
    }

    pub fn is_shallow(&self) -> bool {
        line(self.git().args(["rev-parse", "--is-shallow-repository"])).is_ok_and(|s| s == "true")
    }

    /// Where `head` left the default branch.
    pub fn merge_base(&self, head: &str) -> Result<String> {
        let remote = ["symbolic-ref", "--short", "--quiet", "refs/remotes/origin/HEAD"];
        let remote = line(self.git().args(remote)).ok();
        let usual = ["origin/main", "origin/master", "main", "master", "trunk", "develop"];
        let mut names = remote.as_deref().into_iter().chain(usual);
        let Some(branch) = names.find(|name| self.try_commit(name).is_some()) else {
            bail!("found no default branch; name the base, as in `prunecheck compare HEAD`");
        };
        line(self.git().args(["merge-base", branch, head])).ok().with_context(|| {
            let fix =
                if self.is_shallow() { "run `git fetch --unshallow`" } else { "name the base" };
            format!("{head} shares no history with {branch} here; {fix}")
        })
    }

    /// Every folder that holds this repository's files or history.
    pub fn folders(&self) -> Vec<PathBuf> {
        let ask = |args: &[&str]| line(self.git().args(args)).unwrap_or_default();
        let common = ask(&["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        let worktrees = ask(&["worktree", "list", "--porcelain"]);
        let linked = worktrees.lines().filter_map(|line| line.strip_prefix("worktree "));
        linked.chain(common.lines()).map(PathBuf::from).chain([self.root.clone()]).collect()
    }
}
