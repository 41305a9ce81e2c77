//! The files of one commit, or of the working tree, read without a checkout.

use super::objects::{self, Objects};
use super::{Repo, output};
use crate::support::{path, text};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileKind {
    File,
    Executable,
    Link,
    Submodule,
}

impl FileKind {
    pub(super) fn of_mode(mode: &str) -> Self {
        match mode {
            "100755" => Self::Executable,
            "120000" => Self::Link,
            "160000" => Self::Submodule,
            _ => Self::File,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub kind: FileKind,
    pub(super) content: Content,
}

#[derive(Debug, Clone)]
pub(super) enum Content {
    Object(Box<str>),
    /// An object of the submodule that is checked out in this folder.
    InSubmodule {
        checkout: Arc<Path>,
        object: Box<str>,
    },
    Disk(Box<OsStr>),
    Memory(Arc<[u8]>),
}

impl Entry {
    pub fn in_memory(kind: FileKind, bytes: Arc<[u8]>) -> Self {
        Self { kind, content: Content::Memory(bytes) }
    }

    /// Whether it is a file of the working tree, and so may differ from any commit's.
    pub fn is_on_disk(&self) -> bool {
        matches!(self.content, Content::Disk(_))
    }

    /// The git object that holds it, for an entry of a commit.
    pub fn object(&self) -> Option<&str> {
        match &self.content {
            Content::Object(object) | Content::InSubmodule { object, .. } => Some(object),
            _ => None,
        }
    }
}

/// Writes out one file's bytes.
type Fill<'a> = &'a mut dyn FnMut(&mut dyn Write) -> Result<()>;

pub struct Tree {
    pub repo: Repo,
    pub entries: BTreeMap<String, Entry>,
    /// For the working tree: the files that git does not track.
    pub untracked: BTreeSet<String>,
    /// The commit that it was listed from, if any.
    pub(super) commit: Option<String>,
    /// The idle readers of each repository that has been read from.
    readers: Mutex<HashMap<PathBuf, Vec<Objects>>>,
    texts: Mutex<HashMap<String, Arc<str>>>,
}

impl Tree {
    pub fn new(repo: &Repo, entries: BTreeMap<String, Entry>) -> Self {
        Self {
            repo: repo.clone(),
            entries,
            untracked: BTreeSet::new(),
            commit: None,
            readers: Mutex::default(),
            texts: Mutex::default(),
        }
    }

    pub fn at(repo: &Repo, commit: &str) -> Result<Self> {
        let listing = output(repo.git().args(["ls-tree", "-r", "-z", "--full-tree", commit]), b"")?;
        let entries = listing.split(|&byte| byte == 0).filter_map(|record| {
            let record = String::from_utf8_lossy(record);
            let (about, name) = record.split_once('\t')?;
            let kind = FileKind::of_mode(&about[..6]);
            let content = Content::Object(about.rsplit(' ').next()?.into());
            let safe =
                name.split('/').all(|part| part != ".." && !part.eq_ignore_ascii_case(".git"));
            safe.then(|| (name.to_owned(), Entry { kind, content }))
        });
        let tree = Self { commit: Some(commit.into()), ..Self::new(repo, entries.collect()) };
        Ok(tree.with_submodules_opened())
    }

    /// Writes out an entry's own bytes: for a link, its target.
    fn copy(&self, name: &str, to: &mut dyn Write) -> Result<()> {
        let entry = self.entries.get(name).with_context(|| format!("{name} does not exist"))?;
        match &entry.content {
            _ if entry.kind == FileKind::Submodule => {}
            Content::Memory(bytes) => to.write_all(bytes)?,
            // Without `core.symlinks`, a link is a plain file that holds its target.
            Content::Disk(file)
                if entry.kind == FileKind::Link && self.repo.root.join(&**file).is_symlink() =>
            {
                to.write_all(self.repo.root.join(&**file).read_link()?.as_os_str().as_bytes())?;
            }
            Content::Disk(file) => {
                std::io::copy(&mut std::fs::File::open(self.repo.root.join(&**file))?, to)?;
            }
            Content::Object(object) => self.copy_object(&self.repo.root, object, to)?,
            Content::InSubmodule { checkout, object } => self.copy_object(checkout, object, to)?,
        }
        Ok(())
    }

    fn copy_object(&self, root: &Path, object: &str, to: &mut dyn Write) -> Result<()> {
        self.with_reader(root, |reader| {
            reader.ask_for([object].into_iter())?;
            reader.copy_next(object, to)
        })
    }

    fn with_reader(
        &self,
        root: &Path,
        read: impl FnOnce(&mut Objects) -> Result<()>,
    ) -> Result<()> {
        let readers = || self.readers.lock().expect("no reader panics");
        let idle = readers().get_mut(root).and_then(Vec::pop);
        let mut reader = idle.map_or_else(|| Objects::open(&Repo { root: root.into() }), Ok)?;
        // After an error the stream is mid-object, so the reader is not put back.
        read(&mut reader)?;
        readers().entry(root.into()).or_default().push(reader);
        Ok(())
    }

    /// Hands every entry to `take`, on several threads, with what writes out its bytes. That must be
    /// called once, except for a submodule.
    pub fn copy_all(
        &self,
        take: &(dyn Fn(&str, FileKind, Fill) -> Result<()> + Sync),
    ) -> Result<()> {
        let mut objects = Vec::new();
        let mut others = Vec::new();
        for (name, entry) in &self.entries {
            match &entry.content {
                Content::Object(object) if entry.kind != FileKind::Submodule => {
                    objects.push((name, entry.kind, &**object))
                }
                _ => others.push((name, entry.kind)),
            }
        }
        objects.par_chunks(objects::MOST_AT_ONCE).try_for_each(|batch| {
            self.with_reader(&self.repo.root, |reader| {
                reader.ask_for(batch.iter().map(|(_, _, object)| *object))?;
                for (name, kind, object) in batch {
                    take(name, *kind, &mut |to| reader.copy_next(object, to))?;
                }
                Ok(())
            })
        })?;
        others
            .par_iter()
            .try_for_each(|(name, kind)| take(name, *kind, &mut |to| self.copy(name, to)))
    }

    /// An entry's bytes as a commit would hold them.
    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Capped(Vec::new());
        self.copy(name, &mut bytes).with_context(|| format!("cannot read {name}"))?;
        match &self.entries[name].content {
            Content::Disk(file) => self.as_committed(file, bytes.0),
            _ => Ok(bytes.0),
        }
    }

    /// The text of a file, given its resolved path.
    pub fn text(&self, name: &str) -> Result<Arc<str>> {
        if let Some(text) = self.texts.lock().expect("no reader panics").get(name) {
            return Ok(text.clone());
        }
        let text: Arc<str> = text::lossy(&self.bytes(name)?).into();
        self.texts.lock().expect("no reader panics").insert(name.to_owned(), text.clone());
        Ok(text)
    }

    /// Every folder, the root included.
    pub fn folders(&self) -> BTreeSet<&str> {
        let above = self.entries.keys().flat_map(|file| path::steps(path::parent(file)));
        above.chain([""]).collect()
    }

    /// Every entry below a folder.
    pub fn under<'a>(&'a self, dir: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = if dir.is_empty() { String::new() } else { format!("{dir}/") };
        let names = self.entries.range(prefix.clone()..).map(|(name, _)| name.as_str());
        names.take_while(move |name| name.starts_with(&prefix))
    }

    /// Follows links, noting each one passed. Gives nothing for a path that is missing, loops or
    /// leaves the repository.
    pub fn trace(&self, name: &str, links: &mut Vec<String>) -> Option<String> {
        let mut name = name.to_owned();
        for _ in 0..40 {
            if !path::is_inside(&name) {
                return None;
            }
            let mut ends = name.match_indices('/').map(|(end, _)| end).chain([name.len()]);
            let is_link = |end: &usize| self.kind(&name[..*end]) == Some(FileKind::Link);
            let Some(end) = ends.find(is_link) else {
                let exists = self.entries.contains_key(&name) || self.under(&name).next().is_some();
                return exists.then_some(name);
            };
            let link = &name[..end];
            let target = path::join(path::parent(link), &self.text(link).ok()?);
            links.push(link.to_owned());
            name = path::join(&target, name[end..].trim_start_matches('/'));
        }
        None
    }

    /// The real path of a file or folder.
    pub fn resolve(&self, name: &str) -> Option<String> {
        self.trace(name, &mut Vec::new())
    }

    /// The real path of a regular file.
    pub fn file(&self, name: &str) -> Option<String> {
        self.resolve(name).filter(|real| self.is_file(real))
    }

    pub fn is_file(&self, real: &str) -> bool {
        self.kind(real).is_some_and(|kind| kind != FileKind::Submodule)
    }

    pub fn kind(&self, name: &str) -> Option<FileKind> {
        self.entries.get(name).map(|entry| entry.kind)
    }

    /// The files seen below a folder when links are followed, as (path seen, real path).
    pub fn walk(&self, dir: &str) -> Vec<(String, String)> {
        let mut found = Vec::new();
        let mut queue: Vec<_> =
            self.resolve(dir).map(|r| (dir.to_owned(), r)).into_iter().collect();
        let mut visited = std::collections::HashSet::new();
        while let Some((seen, real)) = queue.pop() {
            if real.is_empty() || !visited.insert(real.clone()) {
                continue;
            }
            for name in self.under(&real) {
                let seen = format!("{seen}{}", &name[real.len()..]);
                match self.resolve(name) {
                    Some(target) if self.entries.contains_key(&target) => {
                        found.push((seen, target))
                    }
                    Some(target) => queue.push((seen, target)),
                    None => {}
                }
            }
        }
        found.retain(|(_, real)| self.kind(real) != Some(FileKind::Submodule));
        found.sort();
        found
    }
}

struct Capped(Vec<u8>);

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if (self.0.len() + bytes.len()) as u64 > text::MAX_FILE_BYTES {
            return Err(std::io::Error::other("it is over the limit of 16 MiB for instructions"));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
