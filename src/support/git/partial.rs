//! A partial clone fetches each missing file when it is first read. This asks for many at once.

use super::{Entry, Repo, Tree, line, output};
use std::collections::HashSet;

impl Repo {
    /// The remote that a partial clone gets its missing objects from.
    fn promisor(&self) -> Option<String> {
        let query = ["config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$"];
        let settings = line(self.git().args(query)).ok()?;
        let mut remotes = settings.lines().filter_map(|it| it.strip_suffix(".promisor true"));
        remotes.find_map(|it| it.strip_prefix("remote.")).map(Into::into)
    }

    /// Makes sure of these objects, in a partial clone.
    pub fn prefetch<'a>(&self, objects: impl Iterator<Item = &'a str>) {
        if let Some(remote) = self.promisor() {
            self.fetch_objects(&remote, objects);
        }
    }

    /// The request that git itself would make for each. If it fails, the read that needs one says so.
    fn fetch_objects<'a>(&self, remote: &str, objects: impl Iterator<Item = &'a str>) {
        let request: String = objects.map(|id| format!("{id}\n")).collect();
        if request.is_empty() {
            return;
        }
        let mut git = self.git();
        git.args(["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--stdin"]);
        git.args(["--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--filter=blob:none"]);
        git.args(["--recurse-submodules=no", "--end-of-options", remote]);
        let _ = output(&mut git, request.as_bytes());
    }
}

impl Tree {
    /// Makes sure of the files that are about to be read, in a partial clone.
    pub fn prefetch(&self, wanted: impl Fn(&str, &Entry) -> bool) {
        let Some(commit) = self.commit.as_deref() else { return };
        let Some(remote) = self.repo.promisor() else { return };
        let query = ["rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", commit];
        let listing = line(self.repo.git().args(query)).unwrap_or_default();
        let missing: HashSet<&str> =
            listing.lines().filter_map(|it| it.strip_prefix('?')).collect();
        let entries = self.entries.iter().filter(|(name, entry)| wanted(name, entry));
        let objects = entries.filter_map(|(_, entry)| entry.object());
        self.repo.fetch_objects(&remote, objects.filter(|id| missing.contains(id)));
    }
}
