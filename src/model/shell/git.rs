//! What a call of git does to branches: a switch, a commit or a push.

use super::options::{self, Argument};
use super::spellings::Spelled;
use super::{Call, UNKNOWN, is_one_of};
use crate::model::transcript::locate;

/// Stands for a branch that the call does not name, as it does in `git checkout -`.
pub const PREVIOUS: &str = "-";

pub enum Git<'a> {
    /// To a branch that it creates, or names as one.
    Switch(&'a str),
    /// `git checkout NAME`, where the name may be a branch's or a file's.
    Checkout(&'a str),
    /// Renames the current branch.
    Rename(&'a str),
    CreateBranch(&'a str),
    CreateTag(&'a str),
    Worktree {
        folder: String,
        branch: &'a str,
    },
    /// Nothing for a message that the call does not show.
    Commit {
        message: Option<String>,
        amends: bool,
    },
    Push(Vec<Destination<'a>>),
    /// Drops or rewrites earlier commits.
    Rewrite,
}

pub struct Destination<'a> {
    pub branch: Pushed<'a>,
    pub force: bool,
}

pub enum Pushed<'a> {
    Named(&'a str),
    Current,
    All,
    Unknown,
}

/// One call of git, with the folder that it works in.
pub fn read(call: &Call) -> Option<(String, Git<'_>)> {
    if call.title() == "gh pr checkout" {
        return Some((call.cwd.clone(), Git::Switch(PREVIOUS)));
    }
    if call.program() != "git" {
        return None;
    }
    let mut spelled = Spelled::new("git", call.arguments());
    let position = spelled.arguments.iter().position(|argument| argument.operand().is_some())?;
    let before: Vec<Argument> = spelled.arguments.drain(..=position).collect();
    let folders =
        before.iter().filter_map(|argument| argument.option().filter(|(name, _)| *name == "-C")?.1);
    let folder = folders.fold(call.cwd.clone(), |cwd, folder| locate(&cwd, folder));
    if spelled.inquiry().is_some() || spelled.has_option("--dry-run") {
        return None;
    }
    let operands: Vec<&str> =
        spelled.arguments.iter().filter_map(|argument| argument.operand()).collect();
    let value_of = |names: &str| spelled.options().find(|(name, _)| is_one_of(name, names))?.1;
    let has_no_options = spelled.options().next().is_none();
    let git = match (before[position].operand()?, &operands[..]) {
        ("checkout" | "switch", _) if value_of("-b -B -c -C -qb --create").is_some() => {
            Git::Switch(operands.first()?)
        }
        ("checkout" | "switch", [name]) if value_of("-t --track").is_some() => {
            Git::Switch(name.split_once('/').map_or(name, |(_, branch)| branch))
        }
        ("switch", [name]) => Git::Switch(name),
        ("checkout", [name]) if !spelled.has_option("--") => Git::Checkout(name),
        ("branch", [name]) if value_of("-m -M --move").is_some() => Git::Rename(name),
        ("branch", [name, ..]) if has_no_options => Git::CreateBranch(name),
        ("tag", [name, ..]) => Git::CreateTag(name),
        ("worktree", ["add", rest @ ..]) => worktree(&folder, rest, value_of("-b -B"))?,
        ("commit", _) => {
            Git::Commit { message: message(&spelled), amends: spelled.has_option("--amend") }
        }
        ("revert" | "cherry-pick" | "am", _) => Git::Commit { message: None, amends: false },
        ("rebase", _) => Git::Rewrite,
        ("reset", [target, ..]) if target.contains(['~', '^']) || target.starts_with("origin/") => {
            Git::Rewrite
        }
        ("push", _) if !spelled.has_option("-n") => Git::Push(destinations(&spelled, &operands)),
        _ => return None,
    };
    Some((folder, git))
}

fn worktree<'a>(cwd: &str, operands: &[&'a str], new_branch: Option<&'a str>) -> Option<Git<'a>> {
    let mut others = operands.iter().copied().filter(|word| Some(*word) != new_branch);
    let folder = others.next().or(new_branch)?;
    let branch = new_branch.or(others.next()).unwrap_or(crate::support::path::name(folder));
    Some(Git::Worktree { folder: locate(cwd, folder), branch })
}

/// Each `-m` is a paragraph, and the trailers follow.
fn message(commit: &Spelled) -> Option<String> {
    let is_message =
        |name: &str| options::is_option(name) && !name.starts_with("--") && name.ends_with('m');
    let paragraphs: Vec<&str> = commit
        .options()
        .filter(|(name, _)| is_message(name))
        .filter_map(|(_, text)| text)
        .collect();
    let signature = commit.has_option("-s").then_some("Signed-off-by: Developer");
    let trailers =
        commit.options().filter(|(name, _)| *name == "--trailer").filter_map(|(_, text)| text);
    let whole: Vec<&str> = paragraphs.iter().copied().chain(trailers).chain(signature).collect();
    Some(whole.join("\n\n")).filter(|text| !paragraphs.is_empty() && !text.contains(UNKNOWN))
}

fn destinations<'a>(push: &Spelled, operands: &[&'a str]) -> Vec<Destination<'a>> {
    let force =
        ["-f", "--force-with-lease", "--mirror"].iter().any(|option| push.has_option(option));
    if ["--all", "--branches", "--mirror"].iter().any(|option| push.has_option(option)) {
        return vec![Destination { branch: Pushed::All, force }];
    }
    match operands {
        [] | [_] if push.has_option("--tags") => Vec::new(),
        [] | [_] => vec![Destination { branch: Pushed::Current, force }],
        [_, "tag", ..] => Vec::new(),
        [_, specs @ ..] => specs.iter().filter_map(|spec| destination(spec, force)).collect(),
    }
}

/// Reads `[+]SOURCE[:DESTINATION]`. Nothing for a tag.
fn destination(spec: &str, force: bool) -> Option<Destination<'_>> {
    let name = spec.trim_start_matches('+').rsplit(':').next()?;
    let branch = match name.strip_prefix("refs/heads/").unwrap_or(name) {
        name if name.starts_with("refs/") => return None,
        name if name.contains(UNKNOWN) => Pushed::Unknown,
        "HEAD" | "@" => Pushed::Current,
        "" | "*" => Pushed::All,
        name => Pushed::Named(name),
    };
    Some(Destination { branch, force: force || spec.starts_with('+') })
}
