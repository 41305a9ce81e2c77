//! What a sample changed: in the checkout, and in commits that it made on any branch.

use super::Workspace;
use super::commits::History;
use crate::model::transcript::{Change, Transcript};
use crate::support::path::{self, Glob};
use crate::support::{git, text};
use anyhow::Result;
use similar::{ChangeTag, TextDiff};
use std::collections::{BTreeMap, HashMap};
use std::os::unix::{ffi::OsStringExt, fs::PermissionsExt};
use std::path::Path;
use std::time::Duration;

const LARGEST_COMPARED: u64 = 64 << 20;
/// The added and removed lines that one sample keeps.
const LINE_BYTES_KEPT: usize = 4 << 20;
const IGNORED_KEPT_PER_FOLDER: usize = 50;

/// A file's bytes or a link's target. Nothing for what is missing, special or huge.
pub(super) fn content(file: &Path) -> Option<Vec<u8>> {
    let about = file.symlink_metadata().ok()?;
    if about.is_symlink() {
        return Some(file.read_link().ok()?.into_os_string().into_vec());
    }
    (about.is_file() && about.len() <= LARGEST_COMPARED).then(|| std::fs::read(file).ok())?
}

/// The changes of one sample, as they are gathered.
struct Diff {
    changes: BTreeMap<String, Change>,
    /// For each file that git does not ignore, the lines by which its latest version differs, if known.
    sizes: HashMap<String, Option<u64>>,
    bytes_left: usize,
}

impl Diff {
    /// Takes in one version of a file; the first that it is given counts as the latest.
    fn add(&mut self, name: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> &mut Change {
        let lines = before.zip(after).and_then(|(before, after)| changed_lines(before, after));
        let size =
            lines.as_ref().map(|lines| lines.iter().map(|part| part.lines().count() as u64).sum());
        self.sizes.entry(name.into()).or_insert(size);
        let [added, removed] =
            lines.map_or([None, None], |lines| lines.map(|part| self.keep(part)));
        let change = self.changes.entry(name.into()).or_insert(Change::empty(name.into()));
        change.extend(added.as_deref(), removed.as_deref());
        change
    }

    fn keep(&mut self, lines: String) -> Option<String> {
        self.bytes_left = self.bytes_left.checked_sub(lines.len())?;
        Some(lines)
    }
}

/// The added lines, and the removed ones. A binary file has none, and a huge one's are unknown.
fn changed_lines(before: &[u8], after: &[u8]) -> Option<[String; 2]> {
    if before.contains(&0) || after.contains(&0) {
        return Some(Default::default());
    }
    if before.len().max(after.len()) > 4 * LINE_BYTES_KEPT {
        return None;
    }
    // A last line that only gains its line break has not changed.
    let [before, after] = [before, after]
        .map(|bytes| text::lossy(bytes).lines().flat_map(|line| [line, "\n"]).collect::<String>());
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&*before, &*after);
    let tagged = |tag| {
        diff.iter_all_changes().filter(|line| line.tag() == tag).map(|line| line.value()).collect()
    };
    Some([tagged(ChangeTag::Insert), tagged(ChangeTag::Delete)])
}

fn is_executable(file: &Path) -> Option<bool> {
    file.symlink_metadata().ok().map(|about| about.permissions().mode() & 0o100 != 0)
}

impl Workspace<'_> {
    /// Gives the part of a path that git ignores. It goes by the rules as they stood at the start,
    /// so that an agent cannot hide a file by adding one.
    fn ignores(&self) -> impl FnMut(&str) -> Option<String> {
        let read = |name: &str| content(&self.original(name)?);
        let mut ignores =
            git::Ignores::new(move |name| read(name).map(|bytes| text::lossy(&bytes)));
        move |name| {
            let key = std::ffi::OsString::from(format!("repo/{name}"));
            let is_tracked = self.stack.0.iter().take(2).any(|layer| layer.0.contains_key(&key));
            ignores.root_or_cache(name).filter(|_| !is_tracked)
        }
    }

    /// The repository's files that were touched, less git's own.
    fn touched_files(&self) -> Result<Vec<String>> {
        let names = self.folder().touched()?.into_iter().filter_map(|(name, about)| {
            let name = name.to_string_lossy();
            let is_file =
                about.is_some_and(|about| !about.is_dir()) || self.stack.source(&name).is_some();
            Some(name.strip_prefix("repo/").filter(|_| is_file)?.to_owned())
        });
        Ok(names.filter(|name| !name.split('/').any(|part| part == ".git")).collect())
    }

    /// Changes whenever a file that git does not ignore is written.
    pub fn writes_digest(&self) -> Result<String> {
        let mut ignored_at = self.ignores();
        let files = self.touched_files()?.into_iter().filter(|name| ignored_at(name).is_none());
        let modified = |name: &String| {
            self.repo().join(name).symlink_metadata().and_then(|about| about.modified()).ok()
        };
        Ok(text::digest(
            files.map(|name| format!("{name}{:?}", modified(&name))).collect::<String>(),
        ))
    }

    /// Records the diff and the state of git. `watched` are the globs of the task's checks: of an ignored
    /// folder's files, it keeps some for each. `is_left_out` names files that are not the agent's work.
    pub fn record_changes(
        &self,
        transcript: &mut Transcript,
        watched: &[&Glob],
        is_left_out: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        let mut diff =
            Diff { changes: BTreeMap::new(), sizes: HashMap::new(), bytes_left: LINE_BYTES_KEPT };
        let mut ignored_at = self.ignores();
        let mut ignored_counts = HashMap::<_, usize>::new();
        for name in self.touched_files()?.into_iter().filter(|name| !is_left_out(name)) {
            let ignored = ignored_at(&name);
            if let Some(root) = &ignored {
                let matches: Vec<bool> = watched.iter().map(|glob| glob.matches(&name)).collect();
                let seen = ignored_counts.entry((root.clone(), matches)).or_default();
                *seen += 1;
                if *seen > IGNORED_KEPT_PER_FOLDER {
                    continue;
                }
            }
            self.add_from_disk(&mut diff, &name, ignored);
        }
        let history = History::of(self);
        for (name, after) in history.versions().into_iter().filter(|(name, _)| !is_left_out(name)) {
            self.add_from_commit(&mut diff, &name, after);
        }
        let counted = diff.changes.values().filter(|change| change.ignored.is_none());
        transcript.lines_changed = counted.map(|change| diff.sizes[&change.path]).sum();
        transcript.changes = Some(diff.changes.into_values().collect());
        transcript.git = Some(history.state());
        Ok(())
    }

    /// A file's bytes at the start: none if it is new, and nothing if it is huge.
    fn content_at_start(&self, name: &str) -> Option<Vec<u8>> {
        self.original(name).map_or(Some(Vec::new()), |file| content(&file))
    }

    /// Its bytes now, likewise.
    pub(super) fn content_now(&self, name: &str) -> Option<Vec<u8>> {
        if self.is_gone(name) { Some(Vec::new()) } else { content(&self.repo().join(name)) }
    }

    /// A folder that became a link must not lead this process out of the workspace.
    fn is_gone(&self, name: &str) -> bool {
        let file = self.repo().join(name);
        !file.parent().is_some_and(path::is_real)
            || !file.symlink_metadata().is_ok_and(|about| !about.is_dir())
    }

    fn add_from_disk(&self, diff: &mut Diff, name: &str, ignored: Option<String>) {
        let deleted = self.is_gone(name);
        let before = self.content_at_start(name);
        let after = self.content_now(name);
        let has_same_mode = self.original(name).and_then(|file| is_executable(&file))
            == is_executable(&self.repo().join(name));
        if !deleted && after.is_some() && before == after && has_same_mode {
            return;
        }
        let is_worth_comparing = ignored.as_ref().is_none_or(|root| root == name);
        let change =
            diff.add(name, before.as_deref(), after.as_deref().filter(|_| is_worth_comparing));
        change.deleted = deleted;
        change.ignored = ignored;
    }

    fn add_from_commit(&self, diff: &mut Diff, name: &str, after: Option<Vec<u8>>) {
        let before = self.content_at_start(name);
        let is_as_at_start = after == before.clone().filter(|_| self.original(name).is_some());
        let bytes = after.as_deref().unwrap_or_default();
        match diff.changes.get_mut(name) {
            _ if is_as_at_start => {}
            Some(change) if self.content_now(name).as_deref() == Some(bytes) => {
                change.ignored = None
            }
            Some(_) => diff.add(name, before.as_deref(), Some(bytes)).ignored = None,
            None => diff.add(name, before.as_deref(), Some(bytes)).deleted = after.is_none(),
        }
    }
}
