//! What a set of `.gitignore` files ignores, wherever their text comes from.

use crate::support::path;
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
        self.root(name)
            .or_else(|| path::steps(name).find(|part| is_in_a_cache(part)).map(Into::into))
    }

    /// The outermost part of a file's path that git ignores.
    pub fn root(&mut self, name: &str) -> Option<String> {
        path::steps(name).find(|part| self.is_ignored(part, *part != name)).map(Into::into)
    }

    /// The innermost `.gitignore` that speaks of it decides.
    fn is_ignored(&mut self, name: &str, is_folder: bool) -> bool {
        let folders = path::steps(path::parent(name)).rev().chain([""]);
        for folder in folders {
            let below = path::below(folder, name).unwrap_or(name);
            let found = self.rules_in(folder).matched(below, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        false
    }

    fn rules_in(&mut self, folder: &str) -> &Gitignore {
        self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
            let text = (self.read)(&path::join(folder, ".gitignore")).unwrap_or_default();
            let mut builder = GitignoreBuilder::new(".");
            for line in text.lines() {
                // Git too skips a line that it cannot read.
                let _ = builder.add_line(None, line);
            }
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        })
    }
}
