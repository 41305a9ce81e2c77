//! An arm: the instruction set at one ref, and what scoring needs to know about it.

use super::rules::Rulebook;
use super::{Extras, Host, Instructions, Ref, Route, is_prose};
use crate::support::git::{Entry, FileKind, Repo, Tree};
use crate::support::text;
use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub kind: FileKind,
    pub digest: String,
    /// Stored apart, under its digest.
    #[serde(skip)]
    pub bytes: Arc<[u8]>,
}

impl File {
    pub fn new(kind: FileKind, bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        Self { kind, digest: text::digest(&bytes), bytes }
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.digest) == (other.kind, &other.digest)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Arm {
    #[serde(flatten)]
    pub origin: Ref,
    /// The name of the provider that takes this arm's samples.
    #[serde(default)]
    pub provider: String,
    pub files: BTreeMap<String, File>,
    /// Those of the files that are instructions only at another ref of the run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub borrowed: BTreeSet<String>,
    /// The paths at which any arm of the run has a named skill installed. They are no files of the user's.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub installed: BTreeSet<String>,
    /// The files that any host always loads. A quote is looked up among their rules first.
    #[serde(default)]
    pub always_loaded: BTreeSet<String>,
    pub facts: Facts,
}

/// What scoring needs to know about an arm, as the provider's host sees it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Facts {
    /// The size of what is always loaded.
    pub bytes: u64,
    /// The real paths of the always-loaded files, in order.
    pub loaded: Vec<String>,
    /// Those of them that the host cuts off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut: Vec<String>,
    /// Each file that the host loads once the agent works on certain paths, with globs of those paths.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub scopes: BTreeMap<String, Vec<String>>,
    /// Each link to a file of the set, with that file.
    pub links: BTreeMap<String, String>,
    pub routes: BTreeMap<String, Route>,
    /// Each skill's name and the real path of its SKILL.md.
    pub skills: BTreeMap<String, String>,
    /// The files that make up the host's hooks: their declarations, scripts and inputs.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hooks: BTreeSet<String>,
    /// Paths that another arm has and this one lacks.
    pub lacks: BTreeSet<String>,
}

impl Arm {
    /// The code with this arm's instructions laid over it.
    pub fn over(&self, code: &Tree) -> Instructions {
        let mut entries = code.entries.clone();
        entries.extend(self.alone(&code.repo).entries);
        Instructions::new(Tree::new(&code.repo, entries))
    }

    /// A tree of this arm's instructions, without the code.
    pub fn alone(&self, repo: &Repo) -> Tree {
        let entry = |file: &File| Entry::in_memory(file.kind, file.bytes.clone());
        Tree::new(repo, self.files.iter().map(|(name, file)| (name.clone(), entry(file))).collect())
    }

    /// A file's content, which is empty if the arm lacks the file.
    pub fn bytes_of(&self, name: &str) -> &[u8] {
        self.files.get(name).map_or(&[], |file| &file.bytes)
    }

    /// The rules of its own documents.
    pub fn rulebook(&self) -> Rulebook {
        let own = self.files.par_iter().filter(|(name, file)| {
            let is_users = !self.borrowed.contains(*name) && !self.installed.contains(*name);
            is_users && is_prose(name) && file.kind != FileKind::Link
        });
        let documents = own.map(|(name, file)| (name.as_str(), super::parsed(&file.bytes)));
        Rulebook::new(documents.collect(), |name| self.always_loaded.contains(name))
    }

    /// Whether the host hands the agent the text up to `end` of a file before it starts.
    pub fn always_loads(&self, file: &str, end: usize) -> bool {
        let Some(position) = self.facts.loaded.iter().position(|name| name == file) else {
            return false;
        };
        let files_before = self.facts.loaded[..position].iter().filter_map(|it| self.files.get(it));
        let start: usize = files_before.map(|file| file.bytes.len()).sum();
        !self.facts.cut.iter().any(|name| name == file) || (start + end) as u64 <= self.facts.bytes
    }

    /// A name for the whole instruction set.
    pub fn digest(&self) -> String {
        let line = |(name, file): (&String, &File)| {
            format!("{name}\0{}\0", text::digest(text::lossy(&file.bytes)))
        };
        text::digest(self.files.iter().map(line).collect::<String>())
    }

    /// The paths at which two arms differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let names = self.files.keys().chain(other.files.keys());
        names
            .filter(|name| self.files.get(*name) != other.files.get(*name))
            .map(String::as_str)
            .collect()
    }

    /// The same, less what only follows from the user's own files.
    pub fn own_differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        self.differences(other).into_iter().filter(|name| !self.installed.contains(*name))
    }

    /// Each path that goes through a link of the set, with the file that it leads to.
    fn links(&self, tree: &Tree) -> BTreeMap<String, String> {
        let mut links = BTreeMap::new();
        for (name, _) in self.files.iter().filter(|(_, file)| file.kind == FileKind::Link) {
            match tree.file(name) {
                Some(real) => links.extend([(name.clone(), real)]),
                None => links.extend(tree.walk(name)),
            }
        }
        links
    }

    /// Works out `facts` from `files`.
    pub fn learn(
        &mut self,
        code: &Tree,
        host: &Host,
        extras: &Extras,
        all: &BTreeSet<String>,
    ) -> Result<()> {
        let view = self.over(code);
        let loading = view.load(host)?;
        let mut starts: Vec<_> = loading.files().cloned().collect();
        if host.name == Host::generic().name {
            // An unknown program may follow any host's files.
            for host in &extras.hosts {
                starts.extend(view.load(host)?.files().cloned());
            }
        }
        let cap = view.cap(host).unwrap_or(u64::MAX);
        self.facts = Facts {
            bytes: loading.bytes().min(cap),
            cut: loading.cut_at(cap),
            loaded: loading.always.iter().map(|file| file.path.clone()).collect(),
            scopes: loading.scopes(host),
            links: self.links(&view.tree),
            routes: view.routes(&starts)?,
            skills: loading
                .skills
                .iter()
                .map(|skill| (skill.name.clone(), skill.file.path.clone()))
                .collect(),
            hooks: view.hook_files(host)?,
            lacks: all.iter().filter(|name| view.tree.resolve(name).is_none()).cloned().collect(),
        };
        Ok(())
    }
}
