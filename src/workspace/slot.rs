//! One folder that is put back to a stack of layers before each sample.
//!
//! No program can set a file's change time, so a file whose inode and change time are as they were
//! is untouched. Everything else is removed and copied anew.

use super::layer::{Layer, Node, Stack};
use super::scratch::{self, Scratch};
use anyhow::{Context, Result};
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const FOLDER_MODE: u32 = 0o755;

/// Inode, change time in seconds and nanoseconds, and size.
pub type Stamp = (u64, i64, i64, u64);

fn stamp(about: &Metadata) -> Stamp {
    if about.is_dir() {
        (0, 0, 0, 0)
    } else {
        (about.ino(), about.ctime(), about.ctime_nsec(), about.len())
    }
}

pub struct Slot {
    path: PathBuf,
    first_path: PathBuf,
    placed: HashMap<OsString, (Node, Stamp)>,
}

impl Slot {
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
        fs::set_permissions(&self.path, Permissions::from_mode(0o700))?;
        fs::rename(&self.path, &next)?;
        self.path = next;
        Ok(())
    }

    /// Visits everything, a folder before what it holds. `visit` says whether to go in.
    fn walk(&self, visit: &mut dyn FnMut(&OsStr, &Metadata) -> Result<bool>) -> Result<()> {
        let mut queue = vec![PathBuf::new()];
        while let Some(dir) = queue.pop() {
            for entry in self.path.join(&dir).read_dir()? {
                let entry = entry?;
                let (name, about) = (dir.join(entry.file_name()), entry.metadata()?);
                if about.is_dir() && about.mode() & 0o7777 != FOLDER_MODE {
                    fs::set_permissions(entry.path(), Permissions::from_mode(FOLDER_MODE))?;
                }
                if visit(name.as_os_str(), &about)? && about.is_dir() {
                    queue.push(name);
                }
            }
        }
        Ok(())
    }

    pub fn restore(&mut self, stack: &Stack) -> Result<()> {
        let mut missing = stack.merged();
        let mut placed = std::mem::take(&mut self.placed);
        let mut kept = HashMap::with_capacity(missing.len());
        self.walk(&mut |name, about| {
            let is_right = |(node, was): &(Node, Stamp)| {
                missing.get(name) == Some(&node) && *was == stamp(about)
            };
            match placed.remove_entry(name).filter(|(_, known)| is_right(known)) {
                Some((name, known)) => {
                    missing.remove(name.as_os_str());
                    kept.insert(name, known);
                    Ok(true)
                }
                None => Ok(scratch::remove(&self.path.join(name)).map(|()| false)?),
            }
        })?;
        let mut missing: Vec<_> = missing.into_iter().collect();
        missing.sort_unstable_by_key(|(name, _)| *name);
        let mut newest = (0, 0);
        for (name, node) in missing {
            let about = place(node, name, &self.path.join(name))
                .with_context(|| format!("cannot create {}", name.display()))?;
            newest = newest.max((about.ctime(), about.ctime_nsec()));
            kept.insert(name.to_owned(), (node.clone(), stamp(&about)));
        }
        self.placed = kept;
        // The file clock ticks coarsely. Let it pass, so that any later write shows.
        loop {
            fs::set_permissions(&self.path, Permissions::from_mode(0o700))?;
            let now = self.path.metadata()?;
            if (now.ctime(), now.ctime_nsec()) != newest {
                return Ok(());
            }
            std::thread::sleep(std::time::Duration::from_micros(500));
        }
    }

    /// Whatever is new, rewritten or gone since `restore`: the name, and what it now is.
    pub fn touched(&self) -> Result<Vec<(OsString, Option<Metadata>)>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::with_capacity(self.placed.len()));
        self.walk(&mut |name, about| {
            let known = self.placed.get_key_value(name);
            seen.extend(known.map(|(name, _)| name));
            if known.is_none_or(|(_, (_, was))| *was != stamp(about)) {
                found.push((name.to_owned(), Some(about.clone())));
            }
            Ok(true)
        })?;
        found.extend(
            self.placed.keys().filter(|name| !seen.contains(name)).map(|name| (name.clone(), None)),
        );
        found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }

    /// Moves what was touched into `dir`, as a layer.
    pub fn capture(&mut self, dir: &Path) -> Result<Layer> {
        let (mut layer, source) = (Layer::default(), std::sync::Arc::<Path>::from(dir));
        for (name, about) in
            self.touched()?.into_iter().filter(|(name, _)| !Path::new(name).starts_with("tmp"))
        {
            let node = match about {
                Some(about) if about.is_dir() => Node::Folder,
                Some(about) if about.is_file() || about.is_symlink() => {
                    let to = dir.join(&name);
                    fs::create_dir_all(to.parent().unwrap_or(dir))?;
                    fs::rename(self.path.join(&name), to)?;
                    Node::From(source.clone())
                }
                _ => Node::Removed,
            };
            layer.0.insert(name, node);
        }
        Ok(layer)
    }
}

/// Modification times are kept, so that git's index and build tools still trust the file.
fn place(node: &Node, name: &OsStr, to: &Path) -> std::io::Result<Metadata> {
    if let Node::From(dir) = node {
        let from = dir.join(name);
        let about = from.symlink_metadata()?;
        if about.is_symlink() {
            std::os::unix::fs::symlink(from.read_link()?, to)?;
        } else {
            fs::copy(&from, to)?;
            File::open(to)?.set_modified(about.modified()?)?;
        }
    } else {
        fs::create_dir(to)?;
    }
    to.symlink_metadata()
}
