//! What a sample changed: in the checkout, and in commits that it made on any branch.

use super::Workspace;
use crate::path::{self, Glob};
use crate::transcript::Change;
use crate::{git, text};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::{ffi::OsStringExt, fs::PermissionsExt};
use std::path::Path;

const LARGEST_COMPARED: u64 = 64 << 20;
/// The added lines that one sample keeps.
const ADDED_BYTES_KEPT: usize = 4 << 20;
const IGNORED_KEPT_PER_FOLDER: usize = 50;

/// A file's bytes or a link's target. Nothing for what is missing, special or huge.
pub(super) fn content(file: &Path) -> Option<Vec<u8>> {
    let about = file.symlink_metadata().ok()?;
    if about.is_symlink() {
        return Some(file.read_link().ok()?.into_os_string().into_vec());
    }
    (about.is_file() && about.len() <= LARGEST_COMPARED).then(|| std::fs::read(file).ok())?
}

fn added_lines(before: &[u8], after: &[u8]) -> String {
    if after.contains(&0) {
        return String::new();
    }
    let (before, after) = (text::lossy(before), text::lossy(after));
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&*before, &*after);
    diff.iter_all_changes()
        .filter(|line| line.tag() == similar::ChangeTag::Insert)
        .map(|line| line.value())
        .collect()
}

impl Workspace<'_> {
    /// Gives the part of a path that git ignores. It goes by the rules as they stood at the start,
    /// so that an agent cannot hide a file by adding one.
    fn ignores(&self) -> impl FnMut(&str) -> Option<String> {
        let read = |name: &str| content(&self.stack.source(&format!("repo/{name}"))?);
        let mut ignores =
            git::Ignores::new(move |name| read(name).map(|bytes| text::lossy(&bytes)));
        move |name| {
            let key = std::ffi::OsString::from(format!("repo/{name}"));
            let is_tracked = self.stack.0.iter().take(2).any(|layer| layer.0.contains_key(&key));
            ignores.root(name).filter(|_| !is_tracked)
        }
    }

    /// The repository's files that were touched, less git's own.
    fn touched_files(&self) -> Result<(Vec<String>, Vec<String>)> {
        let names = self.folder().touched()?.into_iter().filter_map(|(name, about)| {
            let name = name.to_string_lossy();
            let is_file =
                about.is_some_and(|about| !about.is_dir()) || self.stack.source(&name).is_some();
            Some(name.strip_prefix("repo/").filter(|_| is_file)?.to_owned())
        });
        Ok(names.partition(|name| !name.split('/').any(|part| part == ".git")))
    }

    /// Changes whenever a file that git does not ignore is written.
    pub fn writes_digest(&self) -> Result<String> {
        let mut ignored_at = self.ignores();
        let files = self.touched_files()?.0.into_iter().filter(|name| ignored_at(name).is_none());
        let modified = |name: &String| {
            self.repo().join(name).symlink_metadata().and_then(|about| about.modified()).ok()
        };
        Ok(text::digest(
            files.map(|name| format!("{name}{:?}", modified(&name))).collect::<String>(),
        ))
    }

    /// `watched` are the globs of the task's checks. Of an ignored folder's files, it keeps some for each.
    pub fn changes(&self, watched: &[&Glob]) -> Result<Vec<Change>> {
        let (files, in_git) = self.touched_files()?;
        let mut ignored_at = self.ignores();
        let (mut changes, mut ignored_counts) =
            (BTreeMap::<String, Change>::new(), HashMap::<_, usize>::new());
        let mut room = ADDED_BYTES_KEPT;
        let mut added = |before: &Option<Vec<u8>>, after: &[u8]| {
            let lines = (after.len() <= 4 * ADDED_BYTES_KEPT)
                .then(|| added_lines(before.as_deref().unwrap_or_default(), after))?;
            room = room.checked_sub(lines.len())?;
            Some(lines)
        };
        let source = |name: &str| self.stack.source(&format!("repo/{name}"));
        let is_executable = |file: &Path| {
            file.symlink_metadata().ok().map(|about| about.permissions().mode() & 0o100)
        };
        let repo = self.repo();
        for name in files {
            let ignored = ignored_at(&name);
            if let Some(root) = &ignored {
                let matches: Vec<bool> = watched.iter().map(|glob| glob.matches(&name)).collect();
                let seen = ignored_counts.entry((root.clone(), matches)).or_default();
                *seen += 1;
                if *seen > IGNORED_KEPT_PER_FOLDER {
                    continue;
                }
            }
            // A folder that became a link must not lead this process out of the workspace.
            let file = repo.join(&name);
            let is_here = file.parent().is_some_and(path::is_real);
            let deleted = !is_here || !file.symlink_metadata().is_ok_and(|about| !about.is_dir());
            let before = source(&name).and_then(|file| content(&file));
            let after = if deleted { Some(Vec::new()) } else { content(&file) };
            let same_mode =
                source(&name).and_then(|file| is_executable(&file)) == is_executable(&file);
            if deleted || after.is_none() || before != after || !same_mode {
                let worth_keeping = ignored.as_ref().is_none_or(|root| *root == name);
                let added =
                    after.filter(|_| worth_keeping).and_then(|after| added(&before, &after));
                changes.insert(name.clone(), Change { path: name, added, deleted, ignored });
            }
        }
        for (name, after) in self.committed(&in_git) {
            let before = source(&name).and_then(|file| content(&file));
            let on_disk = changes.contains_key(&name).then(|| content(&repo.join(&name)));
            if before == after {
                continue;
            }
            let lines = if on_disk.as_ref() == Some(&after) {
                Some(String::new())
            } else {
                added(&before, after.as_deref().unwrap_or_default())
            };
            let fresh = Change {
                path: name.clone(),
                added: Some(String::new()),
                deleted: after.is_none(),
                ignored: None,
            };
            let change = changes.entry(name).or_insert(fresh);
            change.added = change.added.take().zip(lines).map(|(known, more)| known + &more);
            change.ignored = None;
        }
        Ok(changes.into_values().collect())
    }

    /// Each version of each file in the commits made since the start, newest first. Git reads the sample's
    /// objects, but never its configuration or hooks.
    fn committed(&self, touched: &[String]) -> Vec<(String, Option<Vec<u8>>)> {
        let is_ref = |name: &str| {
            name.starts_with(".git/refs/heads/")
                || [".git/HEAD", ".git/packed-refs"].contains(&name)
        };
        let ids = |files: &mut dyn Iterator<Item = std::path::PathBuf>| -> BTreeSet<String> {
            let texts: Vec<String> =
                files.filter_map(|file| content(&file)).map(|bytes| text::lossy(&bytes)).collect();
            let words = texts.iter().flat_map(|text| text.split_whitespace());
            words
                .filter(|word| word.len() == 40 && word.bytes().all(|b| b.is_ascii_hexdigit()))
                .map(Into::into)
                .collect()
        };
        let tips =
            ids(&mut touched.iter().filter(|name| is_ref(name)).map(|name| self.repo().join(name)));
        let objects = self.repo().join(".git/objects");
        if tips.is_empty() || !path::is_real(&objects) || objects.join("info/alternates").exists() {
            return Vec::new();
        }
        let names = self.stack.0.iter().flat_map(|layer| layer.names());
        let known = ids(&mut names
            .filter(|name| name.strip_prefix("repo/").is_some_and(is_ref))
            .filter_map(|name| self.stack.source(&name)));
        let git = || {
            let mut git = git::neutral(&self.pool.git);
            git.env("GIT_DIR", &self.pool.git).env("GIT_OBJECT_DIRECTORY", &objects);
            git
        };
        let mut log = git();
        log.args([
            "log",
            "--ignore-missing",
            "--raw",
            "-z",
            "--no-abbrev",
            "--no-renames",
            "--format=",
        ]);
        let log = git::line(log.args(&tips).arg("--not").args(&known)).unwrap_or_default();
        let mut files = Vec::new();
        let mut fields = log.split('\0');
        while let (Some(about), Some(name)) = (fields.next(), fields.next()) {
            let blob = about.split(' ').nth(3).unwrap_or_default();
            files.push((
                name.to_owned(),
                git::output(git().args(["cat-file", "blob", blob]), b"").ok(),
            ));
        }
        files
    }
}
