//! How the always-loaded files grew, commit by commit.

use super::Snapshot;
use crate::git::{self, Repo};
use crate::instructions::Revision;
use crate::text;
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
    pub subject: String,
    /// Of all the files together, after it.
    pub bytes: u64,
    pub added: i64,
}

pub fn growth(repo: &Repo, head: &Snapshot, most: usize) -> Result<Growth> {
    let files: BTreeSet<String> =
        head.always().iter().flat_map(|file| [file.path.clone(), file.seen.clone()]).collect();
    let tip = if let Revision::Commit(commit) = &head.at.revision {
        Some(commit.clone())
    } else {
        repo.try_commit("HEAD")
    };
    let Some(tip) = tip.filter(|_| !files.is_empty()) else { return Ok(Growth::default()) };
    let options = "log --first-parent -m --root --raw --no-abbrev --no-renames --no-follow --no-show-signature --reverse --format=%x01%h%x09%cs%x09%s";
    let log = git::line(repo.git().args(options.split(' ')).args([&tip, "--"]).args(&files))?;

    // Each raw line is ":MODE MODE OLD NEW STATUS\tPATH". A link's own few bytes are not text.
    let blobs = |line: &str| -> Option<[Option<String>; 2]> {
        let fields: Vec<&str> = line.strip_prefix(':')?.split(' ').collect();
        Some([0, 1].map(|side| {
            fields
                .get(2 + side)
                .filter(|_| fields[side].starts_with("100"))
                .map(|id| id.to_string())
        }))
    };
    let ids: BTreeSet<String> = log.lines().filter_map(blobs).flatten().flatten().collect();
    let request: String = ids.iter().map(|id| format!("{id}\n")).collect();
    let answer = text::lossy(&git::output(
        repo.git().args(["cat-file", "--batch-check=%(objectsize)"]),
        request.as_bytes(),
    )?);
    let sizes: HashMap<&String, i64> =
        ids.iter().zip(answer.lines().map(|size| size.parse().unwrap_or(0))).collect();
    let size = |id: &Option<String>| id.as_ref().and_then(|id| sizes.get(id)).copied().unwrap_or(0);

    let (mut commits, mut total) = (Vec::new(), 0);
    for record in log.split('\u{1}').skip(1) {
        let mut about = record.lines().next().unwrap_or_default().splitn(3, '\t').map(String::from);
        let added: i64 = record
            .lines()
            .skip(1)
            .filter_map(blobs)
            .map(|[old, new]| size(&new) - size(&old))
            .sum();
        total += added;
        let [commit, date, subject] = std::array::from_fn(|_| about.next().unwrap_or_default());
        commits.push(Commit { commit, date, subject, bytes: total.max(0) as u64, added });
    }
    commits.drain(..commits.len().saturating_sub(most));
    Ok(Growth { files, commits, shallow: repo.is_shallow() })
}
