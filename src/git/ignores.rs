//! What a set of `.gitignore` files ignores, wherever their text comes from.

use crate::path;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use std::collections::HashMap;

/// What tools leave behind, and what people ignore for all their repositories at once.
const CACHES: [&str; 5] =
    ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"];

pub fn is_in_a_cache(name: &str) -> bool {
    name.split('/').any(|part| CACHES.contains(&part))
}

type Reader<'a> = Box<dyn Fn(&str) -> Option<String> + 'a>;

pub struct Ignores<'a> {
    read: Reader<'a>,
    by_folder: HashMap<String, Gitignore>,
}

impl<'a> Ignores<'a> {
    /// `read` gives the text of the file at a path.
    pub fn new(read: impl Fn(&str) -> Option<String> + 'a) -> Self {
        Self { read: Box::new(read), by_folder: HashMap::new() }
    }

    /// As `root`, with the usual caches ignored too.
    pub fn root_or_cache(&mut self, name: &str) -> Option<String> {
        let mut parts = name.match_indices('/').map(|(end, _)| &name[..end]).chain([name]);
        self.root(name).or_else(|| parts.find(|part| is_in_a_cache(part)).map(Into::into))
    }

    /// The outermost part of a file's path that git ignores.
    pub fn root(&mut self, name: &str) -> Option<String> {
        let ends: Vec<usize> =
            name.match_indices('/').map(|(end, _)| end).chain([name.len()]).collect();
        let is_ignored = |depth: &usize| {
            let part = &name[..ends[*depth]];
            let mut folders = ends[..*depth].iter().rev().map(|end| &name[..*end]).chain([""]);
            let verdict = folders.find_map(|folder| {
                let rules = self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
                    let (mut builder, text) = (
                        GitignoreBuilder::new("."),
                        (self.read)(&path::join(folder, ".gitignore")),
                    );
                    text.unwrap_or_default()
                        .lines()
                        .for_each(|line| _ = builder.add_line(None, line));
                    builder.build().unwrap_or_else(|_| Gitignore::empty())
                });
                let found = rules.matched(path::below(folder, part).unwrap_or(part), part != name);
                (!found.is_none()).then(|| found.is_ignore())
            });
            verdict == Some(true)
        };
        (0..ends.len()).find(is_ignored).map(|depth| name[..ends[depth]].to_owned())
    }
}
