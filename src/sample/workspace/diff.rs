//! What a sample changed: the files that it left different, with their added and removed lines.

use super::Workspace;
use super::commits::History;
use super::holders::{Content, Holder, Holders, Left, Survey};
use super::renames::{self, Origin};
use super::worktrees::Worktree;
use crate::model::transcript::{Change, Transcript, WorkPlace};
use crate::support::path::{self, Glob};
use crate::support::process::Cancel;
use crate::support::{git, text};
use anyhow::Result;
use similar::{ChangeTag, TextDiff};
use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const LARGEST_COMPARED: u64 = 64 << 20;
/// The added and removed lines that one sample keeps.
const LINE_BYTES_KEPT: usize = 4 << 20;
/// After this long, the lines of one file's diff are left unknown.
const LONGEST_DIFF: Duration = Duration::from_secs(5);
/// A name that no rule of a `.gitignore` singles out.
const ANY_NAME: &str = "\u{1}";

/// A file's bytes or a link's target. The answer is `None` for what is missing, special or huge.
pub(super) fn content(file: &Path) -> Option<Vec<u8>> {
    let about = file.symlink_metadata().ok()?;
    if about.is_symlink() {
        return Some(file.read_link().ok()?.into_os_string().into_vec());
    }
    (about.is_file() && about.len() <= LARGEST_COMPARED).then(|| std::fs::read(file).ok())?
}

/// A file's lines, each with its line break. A binary file has none, and those of a huge file or of one
/// in UTF-16 are unknown.
fn lines_of(content: &Content) -> Option<String> {
    let bytes = content.bytes().filter(|bytes| bytes.len() <= 4 * LINE_BYTES_KEPT)?;
    match bytes[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => None,
        _ if bytes.contains(&0) => Some(String::new()),
        // A last line that only gains its line break has not changed.
        _ => Some(text::lossy(&bytes).lines().flat_map(|line| [line, "\n"]).collect()),
    }
}

/// The lines that one version of a file adds to another, and those that it removes.
#[derive(Default)]
struct ChangedLines {
    added: String,
    removed: String,
}

impl ChangedLines {
    fn between(before: Option<&str>, after: Option<&str>) -> Option<Self> {
        let deadline = Instant::now() + LONGEST_DIFF;
        let diff = TextDiff::configure().deadline(deadline).diff_lines(before?, after?);
        let tagged = |tag| {
            diff.iter_all_changes().filter(|line| line.tag() == tag).map(|it| it.value()).collect()
        };
        // At its deadline, a diff takes all that it has not compared for changed.
        (Instant::now() < deadline)
            .then(|| Self { added: tagged(ChangeTag::Insert), removed: tagged(ChangeTag::Delete) })
    }

    fn count(&self) -> u64 {
        (self.added.lines().count() + self.removed.lines().count()) as u64
    }
}

/// The changes of one sample, as they are gathered from its holders.
struct Diff<'a> {
    workspace: &'a Workspace<'a>,
    changes: BTreeMap<String, Change>,
    /// For each file, the lines by which it differs in the first holder that has it, if that is known.
    sizes: HashMap<String, Option<u64>>,
    bytes_left: usize,
}

impl Diff<'_> {
    fn add_holder(&mut self, holder: &Holder) {
        let mut deleted = Vec::new();
        let mut new = Vec::new();
        for (name, left) in &holder.files {
            let before = self.workspace.at_start(name);
            match (&before, &left.content) {
                _ if left.ignored.as_ref().is_some_and(|root| root != name) => {
                    self.add(name, left, None)
                }
                (_, Content::Gone) if left.ignored.is_none() => deleted.push((name, left)),
                (Content::Gone, _) if left.ignored.is_none() => new.push((name, left)),
                _ => {
                    let [before, after] = [&before, &left.content].map(lines_of);
                    self.add(
                        name,
                        left,
                        ChangedLines::between(before.as_deref(), after.as_deref()),
                    );
                }
            }
        }
        self.add_deleted_and_new(&deleted, &new);
    }

    /// A file that was renamed adds and removes only the lines in which the two versions differ.
    fn add_deleted_and_new(&mut self, deleted: &[(&String, &Left)], new: &[(&String, &Left)]) {
        let old_texts: Vec<Option<String>> =
            deleted.iter().map(|(name, _)| lines_of(&self.workspace.at_start(name))).collect();
        let mut origins = vec![Origin::New; new.len()];
        if !deleted.is_empty() {
            let new_texts: Vec<_> = new.iter().map(|(_, left)| lines_of(&left.content)).collect();
            origins = renames::origins(&as_texts(&old_texts), &as_texts(&new_texts));
        }
        let mut removed_by_a_rename = HashMap::new();
        for ((name, left), origin) in new.iter().zip(&origins) {
            let before = match origin {
                Origin::New => Some(""),
                Origin::Renamed(source) => old_texts[*source].as_deref(),
                Origin::Unknown => None,
            };
            let lines = ChangedLines::between(before, lines_of(&left.content).as_deref());
            if let Origin::Renamed(source) = origin {
                removed_by_a_rename.insert(*source, lines.as_ref().map(|it| it.removed.clone()));
            }
            self.add(name, left, lines);
        }
        for (position, ((name, left), text)) in deleted.iter().zip(old_texts).enumerate() {
            let renamed = removed_by_a_rename.remove(&position);
            if renamed.is_some() {
                // Its lines are counted under its new name.
                self.sizes.entry((*name).clone()).or_insert(Some(0));
            }
            let removed = renamed.unwrap_or(text.filter(|_| !origins.contains(&Origin::Unknown)));
            self.add(
                name,
                left,
                removed.map(|removed| ChangedLines { removed, ..Default::default() }),
            );
        }
    }

    fn add(&mut self, name: &str, left: &Left, lines: Option<ChangedLines>) {
        self.sizes.entry(name.into()).or_insert(lines.as_ref().map(ChangedLines::count));
        let (added, removed) = match lines {
            Some(lines) => (self.keep(lines.added), self.keep(lines.removed)),
            None => (None, None),
        };
        let change = self.changes.entry(name.into()).or_insert_with(|| Change {
            deleted: matches!(left.content, Content::Gone),
            ignored: left.ignored.clone(),
            ..Change::empty(name.into())
        });
        if (&change.added, &change.removed) != (&added, &removed) {
            change.extend(added.as_deref(), removed.as_deref());
        }
    }

    fn keep(&mut self, lines: String) -> Option<String> {
        self.bytes_left = self.bytes_left.checked_sub(lines.len())?;
        Some(lines)
    }
}

fn as_texts(texts: &[Option<String>]) -> Vec<&str> {
    texts.iter().map(|text| text.as_deref().unwrap_or_default()).collect()
}

/// The work that a sample left, as `record_changes` found it.
pub struct Work(Holders);

impl Workspace<'_> {
    /// Gives the part of a path that git ignores. It goes by the rules as they stood at the start,
    /// so that an agent cannot hide a file by adding one.
    pub(super) fn ignores(&self) -> impl FnMut(&str) -> Option<String> {
        let read = |name: &str| content(&self.original(name)?);
        let mut ignores =
            git::Ignores::new(move |name| read(name).map(|bytes| text::lossy(&bytes)));
        move |name| {
            let mut root = ignores.root_or_cache(name)?;
            // Under the rule `dist/*`, it is the folder `dist` that is ignored.
            while !path::parent(&root).is_empty()
                && ignores.root(&path::join(path::parent(&root), ANY_NAME)).is_some()
            {
                root = path::parent(&root).to_owned();
            }
            self.tracked_original(name).is_none().then_some(root)
        }
    }

    /// Where a file is kept as it was committed, if it was.
    pub(super) fn tracked_original(&self, name: &str) -> Option<PathBuf> {
        self.stack.committed().source(&format!("repo/{name}"))
    }

    pub(super) fn tracked_files(&self) -> impl Iterator<Item = String> {
        let names = self.stack.committed_layers().iter().flat_map(|layer| layer.names());
        names.filter_map(|name| in_the_repository(&name))
    }

    /// A file as it was at the start of the sample.
    pub(super) fn at_start(&self, name: &str) -> Content {
        self.original(name).map_or(Content::Gone, Content::at)
    }

    /// The files of the first checkout that were touched, less git's own.
    pub(super) fn touched_files(&self) -> Result<Vec<String>> {
        let names = self.folder().touched()?.into_iter().filter_map(|(name, about)| {
            let name = name.to_string_lossy();
            let is_file =
                about.is_some_and(|about| !about.is_dir()) || self.stack.source(&name).is_some();
            in_the_repository(&name).filter(|_| is_file)
        });
        Ok(names.collect())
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
    ) -> Result<Work> {
        let worktrees = self.worktrees();
        let history = History::of(self, &worktrees)?;
        let mut committed = history.files_committed()?;
        committed.retain(|name| !is_left_out(name));
        let survey = Survey {
            workspace: self,
            history: &history,
            worktrees: &worktrees,
            committed: &committed,
            watched,
            is_left_out,
        };
        let holders = survey.holders()?;

        let mut diff = Diff {
            workspace: self,
            changes: BTreeMap::new(),
            sizes: HashMap::new(),
            bytes_left: LINE_BYTES_KEPT,
        };
        holders.0.iter().for_each(|holder| diff.add_holder(holder));
        let counted = diff.changes.values().filter(|change| change.ignored.is_none());
        transcript.lines_changed = counted.map(|change| diff.sizes[&change.path]).sum();
        for name in committed {
            diff.changes
                .entry(name.clone())
                .or_insert(Change { undone: true, ..Change::empty(name) });
        }
        let mut changes: Vec<Change> = diff.changes.into_values().collect();
        self.mark_newly_ignored(&mut changes);
        transcript.changes = Some(changes);

        let unseen = worktrees.iter().find(|worktree| worktree.folder.is_none());
        let work = match unseen {
            Some(worktree) => WorkPlace::OutOfSight(worktree.seen.clone()),
            None => holders.work_place(),
        };
        transcript.git = Some(history.state(work)?);
        self.forget_writes_in(&worktrees, transcript);
        Ok(Work(holders))
    }

    fn mark_newly_ignored(&self, changes: &mut [Change]) {
        if !changes.iter().any(|change| path::name(&change.path) == ".gitignore") {
            return;
        }
        let mut ignores = git::Ignores::new(|name| Some(text::lossy(&self.content_now(name)?)));
        for change in changes.iter_mut().filter(|it| it.ignored.is_none() && !it.undone) {
            change.newly_ignored =
                self.original(&change.path).is_none() && ignores.root(&change.path).is_some();
        }
    }

    /// Adding a worktree inside the first checkout writes every file there, and edits none.
    fn forget_writes_in(&self, worktrees: &[Worktree], transcript: &mut Transcript) {
        let repo = self.repo();
        let folders = worktrees.iter().filter_map(|worktree| worktree.folder.as_ref());
        for folder in folders.filter(|folder| folder.starts_with(&repo)) {
            transcript.writes.retain(|write| !repo.join(&write.path).starts_with(folder));
        }
    }

    /// Makes the first checkout hold the work, if one other worktree or branch holds it.
    pub fn bring_to_the_first_checkout(&self, work: &Work, cancel: &Cancel) -> Result<()> {
        work.0.only_other().map_or(Ok(()), |holder| self.take_over(holder, cancel))
    }

    /// A file's bytes in the first checkout: none if it is gone, and `None` if it is huge.
    pub(super) fn content_now(&self, name: &str) -> Option<Vec<u8>> {
        Content::at(self.repo().join(name)).bytes()
    }
}

/// A path in the sample's folder as a path in the repository, unless it is git's own or lies elsewhere.
fn in_the_repository(name: &str) -> Option<String> {
    let name = name.strip_prefix("repo/")?;
    name.split('/').all(|part| part != ".git").then(|| name.to_owned())
}
