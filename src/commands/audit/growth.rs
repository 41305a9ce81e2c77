//! How the always-loaded files grew, commit by commit.

use super::Snapshot;
use crate::model::instructions::Revision;
use crate::support::git::{self, Repo};
use crate::support::text;
use anyhow::Result;
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};

#[derive(Debug, Default, Serialize)]
pub struct Growth {
    /// What is measured: the files that any host always loads today.
    pub files: BTreeSet<String>,
    /// The commits on the first-parent line that changed them, oldest first.
    pub commits: Vec<Commit>,
    /// Whether the clone lacks older history.
    pub shallow: bool,
}

#[derive(Debug, Serialize)]
pub struct Commit {
    pub commit: String,
    pub date: String,
    #[serde(skip)]
    pub at: jiff::Timestamp,
    pub subject: String,
    /// Of all the files together, after it.
    pub bytes: u64,
    /// Zero for the first commit of a shallow clone, of which it is not known.
    pub added: i64,
}

pub fn growth(repo: &Repo, head: &Snapshot, most: usize) -> Result<Growth> {
    let files: BTreeSet<String> =
        head.always().iter().flat_map(|file| [file.path.clone(), file.seen.clone()]).collect();
    let tip = match &head.at.revision {
        Revision::Commit(commit) => Some(commit.clone()),
        _ => repo.try_commit("HEAD"),
    };
    let Some(tip) = tip.filter(|_| !files.is_empty()) else { return Ok(Growth::default()) };
    let options = "log --first-parent -m --root --raw --no-abbrev --no-renames --no-follow \
                   --no-show-signature --reverse --format=%x01%H%x09%cI%x09%p%x09%s";
    let log = git::line(repo.git().args(options.split(' ')).args([&tip, "--"]).args(&files))?;
    let sizes = sizes(repo, log.lines().filter_map(versions).flatten().flatten().collect())?;
    let size = |version: Option<&str>| version.and_then(|id| sizes.get(id)).copied().unwrap_or(0);

    let shallow = repo.is_shallow();
    let mut commits = Vec::new();
    let mut total = 0;
    for record in log.split('\u{1}').skip(1) {
        let mut about = record.lines().next().unwrap_or_default().splitn(4, '\t');
        let [id, date, parents, subject] =
            std::array::from_fn(|_| about.next().unwrap_or_default());
        let edits = record.lines().skip(1).filter_map(versions);
        let added: i64 = edits.map(|[old, new]| size(new) - size(old)).sum();
        total += added;
        // Where a shallow clone begins, git shows every file as new.
        let is_the_boundary = shallow && parents.is_empty();
        commits.push(Commit {
            commit: id.chars().take(10).collect(),
            date: date.chars().take(10).collect(),
            at: date.parse().unwrap_or_default(),
            subject: subject.into(),
            bytes: total.max(0) as u64,
            added: if is_the_boundary { 0 } else { added },
        });
    }
    commits.drain(..commits.len().saturating_sub(most));
    Ok(Growth { files, commits, shallow })
}

/// The old and the new object in a line such as `:MODE MODE OLD NEW STATUS`. A link's bytes are no text.
fn versions(line: &str) -> Option<[Option<&str>; 2]> {
    let fields: Vec<&str> = line.strip_prefix(':')?.split(' ').collect();
    let [old_mode, new_mode, old, new, ..] = fields[..] else { return None };
    Some([old_mode.starts_with("100").then_some(old), new_mode.starts_with("100").then_some(new)])
}

fn sizes<'a>(repo: &Repo, objects: BTreeSet<&'a str>) -> Result<HashMap<&'a str, i64>> {
    repo.prefetch(objects.iter().copied());
    let request: String = objects.iter().map(|id| format!("{id}\n")).collect();
    let query = ["cat-file", "--batch-check=%(objectsize)"];
    let answer = text::lossy(&git::output(repo.git().args(query), request.as_bytes())?);
    Ok(objects.into_iter().zip(answer.lines().map(|size| size.parse().unwrap_or(0))).collect())
}
