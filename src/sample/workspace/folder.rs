//! One folder that is put back to a stack of layers before each sample.
//!
//! No program can set a file's change time, so a file whose inode and change time are as they were
//! is untouched. Everything else is removed and copied anew.

use super::layer::{Layer, Node, Stack};
use super::scratch::{self, Scratch};
use crate::support::process::Cancel;
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The permissions that prunecheck needs on a folder in order to work in it.
const OWNER_ACCESS: u32 = 0o700;

/// What tells whether something was touched.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Stamp {
    Folder { mode: u32 },
    File { inode: u64, changed: (i64, i64), size: u64 },
}

impl Stamp {
    fn of(about: &Metadata) -> Self {
        if about.is_dir() {
            Self::Folder { mode: mode(about) }
        } else {
            Self::File { inode: about.ino(), changed: change_time(about), size: about.len() }
        }
    }
}

fn mode(about: &Metadata) -> u32 {
    about.mode() & 0o7777
}

fn change_time(about: &Metadata) -> (i64, i64) {
    (about.ctime(), about.ctime_nsec())
}

/// Folders with the modes that they are to get, outermost first.
type Modes = Vec<(PathBuf, u32)>;

/// Inner folders go first, since an outer one may shut the way to them.
fn apply(modes: Modes) -> Result<()> {
    for (folder, mode) in modes.into_iter().rev() {
        fs::set_permissions(folder, Permissions::from_mode(mode))?;
    }
    Ok(())
}

/// Names that are new, rewritten or gone, each with what it now is.
pub type Touched = Vec<(OsString, Option<Metadata>)>;

pub struct SampleFolder {
    path: PathBuf,
    first_path: PathBuf,
    placed: HashMap<OsString, (Node, Stamp)>,
}

impl SampleFolder {
    pub fn create(scratch: &Scratch) -> Result<Self> {
        let path = scratch.folder()?;
        Ok(Self { first_path: path.clone(), path, placed: HashMap::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Moves it to a name that it never had, or back to its first.
    pub fn rename(&mut self, fresh: bool) -> Result<()> {
        let name: String = std::iter::repeat_with(fastrand::alphanumeric).take(10).collect();
        let next = if fresh { self.path.with_file_name(name) } else { self.first_path.clone() };
        // An unconfined program may have removed or locked the whole folder.
        fs::create_dir_all(&self.path)?;
        fs::set_permissions(&self.path, Permissions::from_mode(OWNER_ACCESS))?;
        fs::rename(&self.path, &next)?;
        self.path = next;
        Ok(())
    }

    /// Visits everything, a folder before what it holds. `visit` says whether to go in. A folder
    /// that is closed to its owner is opened, and returned with the mode that it had.
    fn walk(&self, visit: &mut dyn FnMut(&OsStr, &Metadata) -> Result<bool>) -> Result<Modes> {
        let mut opened = Modes::new();
        let mut queue = vec![PathBuf::new()];
        while let Some(dir) = queue.pop() {
            for entry in self.path.join(&dir).read_dir()? {
                let entry = entry?;
                let name = dir.join(entry.file_name());
                let about = entry.metadata()?;
                if !visit(name.as_os_str(), &about)? || !about.is_dir() {
                    continue;
                }
                if mode(&about) & OWNER_ACCESS != OWNER_ACCESS {
                    fs::set_permissions(entry.path(), Permissions::from_mode(OWNER_ACCESS))?;
                    opened.push((entry.path(), mode(&about)));
                }
                queue.push(name);
            }
        }
        Ok(opened)
    }

    pub fn restore(&mut self, stack: &Stack, cancel: &Cancel) -> Result<()> {
        let mut missing = stack.merged();
        let mut modes = self.remove_what_is_wrong(&mut missing, cancel)?;
        self.remove_broken_link_groups(stack, &mut missing)?;
        let newest = self.place(missing, &mut modes, cancel)?;
        modes.sort();
        apply(modes)?;
        self.wait_for_the_file_clock(newest)
    }

    /// Takes whatever is still right off `missing`, and removes the rest from the disk. Gives the
    /// folders whose modes must be set again.
    fn remove_what_is_wrong(
        &mut self,
        missing: &mut HashMap<&OsStr, &Node>,
        cancel: &Cancel,
    ) -> Result<Modes> {
        let mut placed = std::mem::take(&mut self.placed);
        let mut kept = HashMap::with_capacity(missing.len());
        let mut modes = Modes::new();
        self.walk(&mut |name, about| {
            cancel.check()?;
            let known = placed.remove_entry(name);
            match (missing.get(name).copied(), known) {
                (Some(&Node::Folder { mode: wanted }), _) if about.is_dir() => {
                    if wanted != mode(about) || wanted & OWNER_ACCESS != OWNER_ACCESS {
                        modes.push((self.path.join(name), wanted));
                    }
                    let folder = (Node::Folder { mode: wanted }, Stamp::Folder { mode: wanted });
                    kept.insert(name.to_owned(), folder);
                }
                (Some(wanted), Some((name, (node, stamp))))
                    if *wanted == node && stamp == Stamp::of(about) =>
                {
                    kept.insert(name, (node, stamp));
                }
                _ => {
                    scratch::remove(&self.path.join(name))?;
                    return Ok(false);
                }
            }
            missing.remove(name);
            Ok(true)
        })?;
        self.placed = kept;
        Ok(modes)
    }

    /// The names of a hard-linked file are placed together, so if one is missing the others go too.
    fn remove_broken_link_groups<'a>(
        &mut self,
        stack: &'a Stack,
        missing: &mut HashMap<&'a OsStr, &'a Node>,
    ) -> Result<()> {
        let broken: HashSet<u64> = missing.values().filter_map(|node| node.link_group()).collect();
        if broken.is_empty() {
            return Ok(());
        }
        for (name, node) in stack.merged() {
            let is_broken = node.link_group().is_some_and(|group| broken.contains(&group));
            if is_broken && self.placed.remove(name).is_some() {
                fs::remove_file(self.path.join(name))?;
                missing.insert(name, node);
            }
        }
        Ok(())
    }

    /// Creates what is missing. Gives the latest change time of any new file.
    fn place(
        &mut self,
        missing: HashMap<&OsStr, &Node>,
        modes: &mut Modes,
        cancel: &Cancel,
    ) -> Result<(i64, i64)> {
        let mut missing: Vec<_> = missing.into_iter().collect();
        missing.sort_unstable_by_key(|(name, _)| *name);
        let create = |name: &OsStr, node: &Node, first_names: &mut HashMap<u64, PathBuf>| {
            cancel.check()?;
            create(node, name, &self.path.join(name), first_names)
                .with_context(|| format!("cannot create {}", name.display()))
        };
        // Folders and hard links depend on what comes before them. Other files can go in any order.
        let (in_order, others): (Vec<_>, Vec<_>) =
            missing.iter().partition(|(_, node)| node.is_folder() || node.link_group().is_some());
        let mut first_names = HashMap::new();
        for (name, node) in in_order {
            create(name, node, &mut first_names)?;
        }
        others
            .into_par_iter()
            .try_for_each(|(name, node)| create(name, node, &mut HashMap::new()))?;

        // A new link changes a file's change time, so stamps are taken once all are in place.
        let mut newest = (0, 0);
        let abouts = missing.par_iter().map(|(name, _)| self.path.join(name).symlink_metadata());
        let abouts = abouts.collect::<std::io::Result<Vec<_>>>()?;
        for ((name, node), about) in missing.into_iter().zip(abouts) {
            let mut stamp = Stamp::of(&about);
            if let Node::Folder { mode: wanted } = *node {
                if wanted != mode(&about) {
                    modes.push((self.path.join(name), wanted));
                }
                stamp = Stamp::Folder { mode: wanted };
            }
            newest = newest.max(change_time(&about));
            self.placed.insert(name.to_owned(), (node.clone(), stamp));
        }
        Ok(newest)
    }

    /// The clock that stamps files ticks coarsely. Once it has passed `newest`, any write shows.
    fn wait_for_the_file_clock(&self, newest: (i64, i64)) -> Result<()> {
        loop {
            fs::set_permissions(&self.path, Permissions::from_mode(OWNER_ACCESS))?;
            if change_time(&self.path.metadata()?) != newest {
                return Ok(());
            }
            std::thread::sleep(std::time::Duration::from_micros(500));
        }
    }

    /// Whatever was touched since `restore`. It leaves the folder as it found it.
    pub fn touched(&self) -> Result<Touched> {
        let (touched, opened) = self.survey()?;
        apply(opened)?;
        Ok(touched)
    }

    fn survey(&self) -> Result<(Touched, Modes)> {
        let mut touched = Touched::new();
        let mut seen = HashSet::with_capacity(self.placed.len());
        let opened = self.walk(&mut |name, about| {
            let known = self.placed.get_key_value(name);
            seen.extend(known.map(|(name, _)| name));
            if known.is_none_or(|(_, (_, stamp))| *stamp != Stamp::of(about)) {
                touched.push((name.to_owned(), Some(about.clone())));
            }
            Ok(true)
        })?;
        let gone = self.placed.keys().filter(|name| !seen.contains(name));
        touched.extend(gone.map(|name| (name.clone(), None)));
        touched.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok((touched, opened))
    }

    /// Moves what was touched into `dir`, as a layer.
    pub fn capture(&mut self, dir: &Path) -> Result<Layer> {
        let source = Arc::<Path>::from(dir);
        let mut layer = Layer::default();
        let (touched, _) = self.survey()?;
        for (name, about) in touched {
            if Path::new(&name).starts_with("tmp") {
                continue;
            }
            let node = match about {
                Some(about) if about.is_dir() => Node::Folder { mode: mode(&about) },
                Some(about) if about.is_file() || about.is_symlink() => {
                    let to = dir.join(&name);
                    fs::create_dir_all(to.parent().unwrap_or(dir))?;
                    fs::rename(self.path.join(&name), to)?;
                    let link_group = (about.is_file() && about.nlink() > 1).then(|| about.ino());
                    Node::File { dir: source.clone(), link_group }
                }
                _ => Node::Removed,
            };
            layer.0.insert(name, node);
        }
        Ok(layer)
    }
}

/// `first_names` holds, for each group of hard links, the name that was created first.
fn create(
    node: &Node,
    name: &OsStr,
    to: &Path,
    first_names: &mut HashMap<u64, PathBuf>,
) -> std::io::Result<()> {
    let Node::File { dir, link_group } = node else { return fs::create_dir(to) };
    if let Some(group) = link_group {
        if let Some(first) = first_names.get(group) {
            return fs::hard_link(first, to);
        }
        first_names.insert(*group, to.to_owned());
    }
    let from = dir.join(name);
    let about = from.symlink_metadata()?;
    if about.is_symlink() {
        return std::os::unix::fs::symlink(from.read_link()?, to);
    }
    fs::copy(&from, to)?;
    // With its modification time kept, git's index and build tools still trust the file.
    File::open(to)?.set_modified(about.modified()?)
}
