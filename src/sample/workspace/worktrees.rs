//! The worktrees that an agent added, and the bringing of work from elsewhere into the first checkout.

use super::commits::{LOCAL, read};
use super::holders::Holder;
use super::{Workspace, repository, scratch};
use crate::support::path;
use crate::support::process::{Cancel, End};
use crate::support::text;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long git may take to point the first checkout at another commit.
const GIT_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Worktree {
    /// Its folder as the agent saw it.
    pub seen: String,
    /// Where its folder really is. It is `None` if that is outside the sample's folder.
    pub folder: Option<PathBuf>,
    /// The text of its `HEAD`.
    pub head: String,
}

impl Workspace<'_> {
    /// The worktrees that git knows of, less those in the sample's folder that were deleted.
    pub(super) fn worktrees(&self) -> Vec<Worktree> {
        let records = self.place.real.join(LOCAL).join("worktrees");
        let mut worktrees = Vec::new();
        for record in records.read_dir().into_iter().flatten().flatten() {
            let link = read(&record.path().join("gitdir"));
            if link.is_empty() {
                continue;
            }
            let own_folder = self.place.seen.join(LOCAL).join("worktrees").join(record.file_name());
            let seen = path::join(&own_folder.to_string_lossy(), link.trim());
            let seen = path::parent(&seen).to_owned();
            let folder = self.real_folder(&seen);
            if folder.as_deref().is_none_or(path::is_real) {
                let head = read(&record.path().join("HEAD")).trim().to_owned();
                worktrees.push(Worktree { seen, folder, head });
            }
        }
        worktrees.sort_by(|a, b| a.seen.cmp(&b.seen));
        worktrees
    }

    /// A sandbox that moves the sample's folder also shows the sample's `tmp` as `/tmp`.
    fn real_folder(&self, seen: &str) -> Option<PathBuf> {
        let place = &self.place;
        if let Ok(inside) = Path::new(seen).strip_prefix(&place.seen) {
            return Some(place.real.join(inside));
        }
        let in_tmp = path::below("/tmp", seen).filter(|_| place.seen != place.real);
        in_tmp.map(|inside| place.real.join("tmp").join(inside))
    }

    /// The files that a worktree has, and those that it would have had when it was added.
    pub(super) fn files_of_a_worktree(&self, folder: &Path) -> Vec<String> {
        let entries = walkdir::WalkDir::new(folder).into_iter();
        let entries = entries.filter_entry(|entry| entry.file_name() != ".git").flatten();
        let mut names: Vec<String> = self.tracked_files().collect();
        for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
            let name = entry.path().strip_prefix(folder).expect("it was found there");
            names.push(name.to_string_lossy().into_owned());
        }
        names.sort();
        names.dedup();
        names
    }

    /// Gives the first checkout a holder's files and its branch. `verify` runs there, since `setup`
    /// prepared no other checkout.
    pub(super) fn take_over(&self, holder: &Holder, cancel: &Cancel) -> Result<()> {
        let repo = self.repo();
        let work = || holder.files.iter().filter(|(_, left)| left.ignored.is_none());
        for (name, _) in work() {
            let file = repo.join(name);
            if file.symlink_metadata().is_ok() && file.parent().is_some_and(path::is_real) {
                scratch::remove(&file)?;
            }
        }
        for (name, left) in work() {
            let Some(kind) = left.content.kind() else { continue };
            let bytes = left.content.bytes().with_context(|| format!("{name} is too large"))?;
            repository::write_new(&repo, name, kind, &bytes)?;
        }
        let commit = &holder.tip.commit;
        let point_head = match holder.tip.branch.as_str() {
            "" => format!("git update-ref --no-deref HEAD {commit}"),
            branch => {
                format!("git symbolic-ref HEAD {}", text::quote(&format!("refs/heads/{branch}")))
            }
        };
        let line = format!("{point_head} && git reset --quiet {commit}");
        let (output, _) = self.shell(&line, false, GIT_TIMEOUT, cancel)?;
        ensure!(output.end == End::Exited(0), "{}", output.complaint());
        Ok(())
    }
}
