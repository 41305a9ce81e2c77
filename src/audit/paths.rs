//! Decides whether a written path is really missing. Most path-like words that do not exist are
//! placeholders, examples or generated files, and must not be reported.

use super::Snapshot;
use crate::git::{FileKind, Ignores};
use crate::instructions::document::{Block, Mention, Shape};
use crate::instructions::{Instructions, Loaded, rules};
use crate::text::static_regex;
use crate::{path, text};
use std::collections::HashMap;

pub struct Paths<'a> {
    head: &'a Snapshot,
    base: Option<&'a Snapshot>,
    ignores: Ignores<'a>,
    /// Every file and folder, by its name in lower case. Built on the first miss.
    by_name: Option<HashMap<String, Vec<&'a str>>>,
}

pub struct Missing {
    /// Whether the folder that it starts with exists, so that it is surely a path of this repository.
    pub is_anchored: bool,
    pub existed_at_base: bool,
    /// Where it is now, if that can be told.
    pub moved_to: Option<String>,
}

static_regex!(
    PLACEHOLDER,
    concat!(
        r"[<>{}*?$%|=\[\]()\\…\s!+]|\.\.\.|^[~#-]|^[\w-]+(\.[\w-]+)*\.(com|org|io|dev|net|ai)/|NNN|YYYY|XX|",
        r"(?i:(^|[/_.-])(foo|bar|baz|my|your|some|example|name|slug|x|n|xyz|path/to)([/_.-]|$))"
    )
);
static_regex!(
    HYPOTHETICAL,
    concat!(
        r"(?i)\b(e\.g|for example|examples?|such as|like|if (it|present|there|one|the|a|any|you|available|needed)|exists?|",
        r"optional(ly)?|never|not|no|don't|instead of|rather than|creat(e|es|ed|ing)|generat(e|es|ed)|writ(e|es|ten)|sav(e|es|ed)|",
        r"outputs?|produces?|add|put|place|new|emit(s|ted)?|renamed?|removed?|deleted?|former(ly)?|legacy|old|was|",
        r"upstream|repo|repository|downstream|consumer|template|scaffold\w*)\b"
    )
);
static_regex!(
    DIRECTIVE,
    r"(?i)\b(read|see|load|follow|consult|refer|open|check|documented|described|details|guide|reference)\b|→|->"
);

/// The words around a mention, less the code in them.
fn context(block: &Block, mention: &Mention) -> String {
    let cell = &block.cells[mention.cell];
    let sentence = rules::sentences(cell)
        .find(|range| mention.offset < range.end)
        .map_or(&**cell, |range| &cell[range]);
    sentence.replace(&mention.text, "").split('`').step_by(2).collect()
}

/// Whether the text speaks of the file as an example, or as one to make or to avoid.
pub fn is_hypothetical(file: &Loaded, block: &Block, mention: &Mention) -> bool {
    let heading = file.document.sections[block.section].heading.to_lowercase();
    let header = if let Shape::Row { header, .. } = &block.shape {
        header.get(mention.cell).map(|h| h.to_lowercase())
    } else {
        None
    };
    let is_about_making = |title: &str| {
        ["example", "output", "template", "artifact", "creat", "generat"]
            .iter()
            .any(|word| title.contains(word))
    };
    HYPOTHETICAL.is_match(&context(block, mention))
        || is_about_making(&heading)
        || header.is_some_and(|header| is_about_making(&header))
}

/// Whether the words just before a mention tell the agent to go there.
pub fn is_directive(block: &Block, mention: &Mention) -> bool {
    let cell = &block.cells[mention.cell];
    let before = &cell[..cell.floor_char_boundary(mention.offset)];
    let last_words = &before[before.floor_char_boundary(before.len().saturating_sub(24))..];
    let is_entry = matches!(block.shape, Shape::Item { .. })
        && before.trim_end().ends_with(':')
        && cell.len() <= mention.offset + mention.text.len() + 3;
    DIRECTIVE.is_match(last_words) || is_entry
}

impl<'a> Paths<'a> {
    pub fn new(head: &'a Snapshot, base: Option<&'a Snapshot>) -> Self {
        let tree = &head.view.tree;
        let ignores = Ignores::new(|name| Some(tree.text(&tree.file(name)?).ok()?.to_string()));
        Self { head, base, ignores, by_name: None }
    }

    pub fn is_ignored(&mut self, name: &str) -> bool {
        self.ignores.root(&format!("{name}/x")).is_some() && self.ignores.root("x/x").is_none()
            || self.ignores.root(name).is_some()
    }

    fn named(&mut self, name: &str) -> &[&'a str] {
        let tree = &self.head.view.tree;
        let index = self.by_name.get_or_insert_with(|| {
            let (mut index, mut last) = (HashMap::<String, Vec<&str>>::new(), "");
            for file in tree.entries.keys() {
                let folders = file
                    .match_indices('/')
                    .map(|(end, _)| &file[..end])
                    .filter(|dir| path::below(dir, last).is_none());
                folders.chain([&**file]).for_each(|entry| {
                    index.entry(path::name(entry).to_lowercase()).or_default().push(entry)
                });
                last = file;
            }
            index
        });
        index.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// `exact` is for links and imports, which no reader resolves by guessing at the folder.
    pub fn missing(&mut self, file: &Loaded, written: &str, exact: bool) -> Option<Missing> {
        let tree = &self.head.view.tree;
        let places = Instructions::places(file, written);
        let is_elsewhere = |place: &String| {
            let mut folders = place.match_indices('/').map(|(end, _)| &place[..end]);
            folders.any(|dir| {
                tree.kind(dir) == Some(FileKind::Submodule)
                    || tree.kind(dir) == Some(FileKind::Link) && tree.resolve(dir).is_none()
            })
        };
        let is_there = |place: &String| {
            tree.resolve(place).is_some() || tree.kind(place).is_some() || is_elsewhere(place)
        };
        if places.is_empty()
            || places.iter().any(is_there)
            || PLACEHOLDER.is_match(written)
            || written.starts_with('/') && !exact
        {
            return None;
        }
        let tail = path::join("", written.trim_start_matches(['/']).trim_start_matches("../"));
        let same_name = self.named(path::name(&tail)).to_vec();
        let is_implied = same_name.iter().any(|name| name.ends_with(&format!("/{tail}")));
        if is_implied && !exact
            || places.iter().any(|place| self.is_ignored(place))
            || tail.split('/').any(|part| ["node_modules", ".git"].contains(&part))
        {
            return None;
        }
        let first = tail.split_once('/').map(|(first, _)| first);
        let is_anchored = first.is_some_and(|first| {
            Instructions::places(file, first).iter().any(|dir| tree.under(dir).next().is_some())
        });
        let old = self.base.and_then(|base| {
            places.iter().find_map(|place| base.view.tree.entries.get(&base.view.tree.file(place)?))
        });
        let renamed = old
            .and_then(|old| old.object())
            .and_then(|id| tree.entries.iter().find(|(_, entry)| entry.object() == Some(id)));
        let other_case = same_name
            .iter()
            .find(|name| places.iter().any(|place| place.eq_ignore_ascii_case(name)));
        let siblings = || {
            places.iter().flat_map(|place| {
                tree.under(path::parent(place)).take(500).map(move |name| (place, name))
            })
        };
        let similar = || {
            siblings()
                .find(|(place, name)| strsim::damerau_levenshtein(place, name) <= 2)
                .map(|(_, name)| name)
        };
        let is_generic = ["readme.md", "skill.md", "index.md", "agents.md", "claude.md"]
            .contains(&&*text::fold(path::name(&tail)));
        let shared = |name: &str| {
            name.rsplit('/')
                .zip(tail.rsplit('/'))
                .take_while(|(a, b)| a.eq_ignore_ascii_case(b))
                .count()
        };
        let only = same_name
            .iter()
            .filter(|name| shared(name) > usize::from(is_generic))
            .max_by_key(|name| (shared(name), std::cmp::Reverse(name.len())));
        let moved_to = other_case
            .copied()
            .or(renamed.map(|(name, _)| &**name))
            .or(only.copied())
            .or_else(similar);
        Some(Missing {
            is_anchored: is_anchored || other_case.is_some(),
            existed_at_base: old.is_some(),
            moved_to: moved_to.map(Into::into),
        })
    }

    /// Whether `npm run NAME` or `make NAME` has nothing behind it in any manifest.
    pub fn lacks_script(&mut self, command: &str) -> Option<String> {
        let words: Vec<&str> = command.split(' ').collect();
        let (manifest, name, declared) = match words[..] {
            ["npm" | "pnpm" | "yarn" | "bun", "run", name, ..] => {
                ("package.json", name, format!("\"{name}\""))
            }
            ["make", name] => ("Makefile", name, name.to_owned()),
            _ => return None,
        };
        let tree = &self.head.view.tree;
        let is_plain = name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
        let manifests = self.named(manifest);
        let may_declare = |file: &&str| {
            tree.text(file).map_or(true, |text| {
                text.contains(&declared) || text.contains("\ninclude ") || text.contains("%:")
            })
        };
        (is_plain && !manifests.is_empty() && !manifests.iter().any(may_declare))
            .then(|| format!("no {manifest} defines `{name}`"))
    }
}
