//! Decides whether a written path is really missing, and where it may have gone.

use super::Snapshot;
use crate::model::instructions::{Instructions, Loaded};
use crate::support::git::{FileKind, Ignores, Tree};
use crate::support::text::static_regex;
use crate::support::{path, text};
use std::cmp::Reverse;
use std::collections::HashMap;

/// Of a folder's files, for one whose name is nearly the missing one's.
const MOST_SIBLINGS: usize = 500;
/// Nearly every folder could have a file of these names.
const GENERIC_NAMES: [&str; 5] = ["readme.md", "skill.md", "index.md", "agents.md", "claude.md"];

static_regex!(
    PLACEHOLDER,
    concat!(
        r"[<>{}*?$%|=\[\]()\\…\s!+]|\.\.\.|^[~#-]|^[\w-]+(\.[\w-]+)*\.(com|org|io|dev|net|ai)/|NNN|YYYY|XX|",
        r"(?i:(^|[/_.-])(foo|bar|baz|my|your|some|example|name|slug|x|n|xyz|path/to)([/_.-]|$))"
    )
);

pub struct Paths<'a> {
    head: &'a Snapshot,
    base: Option<&'a Snapshot>,
    ignores: Ignores<'a>,
    /// Every file and folder, by its name in lower case. Built on the first miss.
    by_name: Option<HashMap<String, Vec<&'a str>>>,
}

/// How a reader finds the file that a path means.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// As a link or an import is resolved.
    Exact,
    /// Guessing at the folder, as one does in prose.
    Lenient,
}

pub struct Missing {
    /// Whether its folders exist in part, so that it is surely a path of this repository.
    pub is_anchored: bool,
    pub existed_at_base: bool,
    /// Whether some other folder has a file of its name.
    pub has_a_namesake: bool,
    /// Where it could be, and its end that is the same from anywhere.
    places: Vec<String>,
    tail: String,
}

impl<'a> Paths<'a> {
    pub fn new(head: &'a Snapshot, base: Option<&'a Snapshot>) -> Self {
        let tree = &head.view.tree;
        let ignores = Ignores::new(|name| Some(tree.text(&tree.file(name)?).ok()?.to_string()));
        Self { head, base, ignores, by_name: None }
    }

    pub fn tree(&self) -> &'a Tree {
        &self.head.view.tree
    }

    /// As a file or as a folder.
    pub fn is_ignored(&mut self, name: &str) -> bool {
        self.ignores.root(&format!("{name}/x")).is_some() && self.ignores.root("x/x").is_none()
            || self.ignores.root(name).is_some()
    }

    /// The files and folders of this name, in any letter case.
    pub fn named(&mut self, name: &str) -> &[&'a str] {
        let tree = self.tree();
        let index = self.by_name.get_or_insert_with(|| index_by_name(tree));
        index.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// Nothing for a path that exists, or that cannot be said not to.
    pub fn missing(&mut self, file: &Loaded, written: &str, reading: Reading) -> Option<Missing> {
        let places = Instructions::places(file, written);
        let is_absolute = written.starts_with('/') && reading == Reading::Lenient;
        if places.is_empty()
            || is_absolute
            || places.iter().any(|place| self.may_exist(place))
            || PLACEHOLDER.is_match(written)
        {
            return None;
        }
        let tail = path::join("", written.trim_start_matches('/').trim_start_matches("../"));
        let is_installed = tail.split('/').any(|part| ["node_modules", ".git"].contains(&part));
        if reading == Reading::Lenient && self.ends_some_path(&tail)
            || is_installed
            || places.iter().any(|place| self.is_ignored(place))
        {
            return None;
        }
        let old = self.base.map(|base| &base.view.tree);
        Some(Missing {
            is_anchored: self.is_anchored(file, &tail) || self.in_another_case(&places).is_some(),
            existed_at_base: old
                .is_some_and(|old| places.iter().any(|it| old.resolve(it).is_some())),
            has_a_namesake: !self.named(path::name(&tail)).is_empty(),
            places,
            tail,
        })
    }

    /// Whether it exists, or lies where this tree cannot see.
    pub fn may_exist(&self, place: &str) -> bool {
        let tree = self.tree();
        let is_closed = |folder: &str| match tree.kind(folder) {
            Some(FileKind::Submodule) => true,
            Some(FileKind::Link) => tree.resolve(folder).is_none(),
            _ => false,
        };
        let mut folders = path::steps(path::parent(place));
        tree.kind(place).is_some() || tree.resolve(place).is_some() || folders.any(is_closed)
    }

    fn ends_some_path(&mut self, tail: &str) -> bool {
        let mut spellings = vec![tail.to_owned()];
        // TypeScript imports a file by the name that it will have once it is compiled.
        if let Some(stem) = tail.strip_suffix(".js") {
            spellings.extend([format!("{stem}.ts"), format!("{stem}.tsx")]);
        }
        spellings.iter().any(|spelling| {
            let is_it = |name: &&str| name == spelling || name.ends_with(&format!("/{spelling}"));
            self.named(path::name(spelling)).iter().any(is_it)
        })
    }

    fn is_anchored(&mut self, file: &Loaded, tail: &str) -> bool {
        let Some((first, _)) = tail.split_once('/') else { return false };
        let tree = self.tree();
        let is_a_folder = |place: &String| tree.under(place).next().is_some();
        // One folder of that name further down may be chance, but hardly two in a row.
        let folders = path::parent(tail);
        Instructions::places(file, first).iter().any(is_a_folder)
            || folders.contains('/') && self.ends_some_path(folders)
    }

    fn in_another_case(&mut self, places: &[String]) -> Option<&'a str> {
        let namesakes = self.named(path::name(places.first()?)).iter();
        namesakes.copied().find(|name| places.iter().any(|place| place.eq_ignore_ascii_case(name)))
    }

    /// Where it is now, if that can be told.
    pub fn moved_to(&mut self, missing: &Missing) -> Option<&'a str> {
        self.in_another_case(&missing.places)
            .or_else(|| self.renamed_since_base(&missing.places))
            .or_else(|| self.nearest_namesake(&missing.tail))
            .or_else(|| self.misspelt(&missing.places))
    }

    fn renamed_since_base(&self, places: &[String]) -> Option<&'a str> {
        let old = &self.base?.view.tree;
        let object =
            places.iter().find_map(|place| old.entries.get(&old.file(place)?))?.object()?;
        let mut entries = self.tree().entries.iter();
        entries.find(|(_, entry)| entry.object() == Some(object)).map(|(name, _)| name.as_str())
    }

    fn nearest_namesake(&mut self, tail: &str) -> Option<&'a str> {
        // So could a folder of any name.
        let is_generic = GENERIC_NAMES.contains(&&*text::fold(path::name(tail)))
            || !path::name(tail).contains('.') && self.named(path::name(tail)).len() > 1;
        let parts_shared = |name: &str| {
            let pairs = name.rsplit('/').zip(tail.rsplit('/'));
            pairs.take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count()
        };
        let namesakes = self.named(path::name(tail)).iter().copied();
        namesakes
            .filter(|name| parts_shared(name) > usize::from(is_generic))
            .max_by_key(|name| (parts_shared(name), Reverse(name.len())))
    }

    fn misspelt(&self, places: &[String]) -> Option<&'a str> {
        places.iter().find_map(|place| {
            let mut siblings = self.tree().under(path::parent(place)).take(MOST_SIBLINGS);
            siblings.find(|name| {
                name.len().abs_diff(place.len()) <= 2
                    && strsim::damerau_levenshtein(path::name(place), path::name(name)) <= 2
                    && path::parent(name) == path::parent(place)
            })
        })
    }
}

fn index_by_name(tree: &Tree) -> HashMap<String, Vec<&str>> {
    let mut index: HashMap<String, Vec<&str>> = HashMap::new();
    let mut previous = "";
    for file in tree.entries.keys() {
        let folders = path::steps(path::parent(file));
        let new_folders = folders.filter(|folder| path::below(folder, previous).is_none());
        for entry in new_folders.chain([file.as_str()]) {
            index.entry(path::name(entry).to_lowercase()).or_default().push(entry);
        }
        previous = file;
    }
    index
}
