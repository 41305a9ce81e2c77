//! The earlier versions of the instructions, in which a pack's quotes and headings may stand.

use crate::model::instructions::document::Document;
use crate::support::git::{self, Repo};
use crate::support::text;
use anyhow::Result;
use std::collections::BTreeSet;

/// How far back the search for a quote goes: in commits that changed the instructions, and in those
/// that deleted a document.
const MOST_COMMITS: &str = "--max-count=300";
const MOST_DELETIONS: &str = "--max-count=50";
const MOST_PATHS: usize = 300;

/// Shows `look` the earlier versions of these files, and deleted documents, newest first, for as long
/// as it asks for more.
pub fn search_history<'a>(
    repo: &Repo,
    files: impl Iterator<Item = &'a str>,
    mut look: impl FnMut(Document) -> bool,
) -> Result<()> {
    if repo.try_commit("HEAD").is_none() {
        return Ok(());
    }
    let mut paths: Vec<String> =
        files.take(MOST_PATHS).map(|it| format!(":(literal){it}")).collect();
    paths.extend([":(glob)**/AGENTS.md", ":(glob)**/CLAUDE.md"].map(String::from));
    let documents = ["*.md", "*.mdc"].map(String::from);
    let mut seen = BTreeSet::new();
    for (options, paths) in
        [(&[MOST_COMMITS][..], &paths[..]), (&[MOST_DELETIONS, "--diff-filter=D"], &documents)]
    {
        for blob in versions(repo, options, paths)?.into_iter().filter(|it| seen.insert(it.clone()))
        {
            // A partial clone may lack it.
            let Ok(bytes) = git::output(repo.git().args(["cat-file", "blob", &blob]), b"") else {
                continue;
            };
            if !look(Document::parse(text::lossy(&bytes), 0)) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The blobs that these paths had after and before each commit that changed them.
fn versions(repo: &Repo, options: &[&str], paths: &[String]) -> Result<Vec<String>> {
    let mut log = repo.git_with_globs();
    log.args(["log", "--raw", "--no-abbrev", "--no-renames", "--format="]).args(options);
    let listing = text::lossy(&git::output(log.args(["HEAD", "--"]).args(paths), b"")?);
    let mut blobs = Vec::new();
    for line in listing.lines() {
        if let [_, _, before, after, ..] = line.split(' ').collect::<Vec<_>>()[..] {
            let ids = [after, before].into_iter().filter(|id| id.contains(|c| c != '0'));
            blobs.extend(ids.map(String::from));
        }
    }
    Ok(blobs)
}
