//! The prose documents that instructions send an agent to, and those that they send it to in turn.

use super::document::{Mention, Style};
use super::outputs::is_output;
use super::{Instructions, Loaded};
use crate::support::path::{self, Glob};
use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// How plainly the instructions point at a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// Through its folder, or a pattern that fits it.
    Loose,
    Named,
}

pub fn is_prose(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    if stem.is_empty() || stem.ends_with('/') {
        return ["rules", "cursorrules", "windsurfrules", "clinerules"].contains(&extension);
    }
    let is = |known: &&str| extension.eq_ignore_ascii_case(known);
    let in_prose_folder = || {
        stem.split('/')
            .any(|part| matches!(part, "doc" | "docs" | "prompts" | "rules" | ".clinerules"))
    };
    ["md", "mdx", "mdc", "markdown", "rst", "adoc"].iter().any(is)
        || is(&"txt") && in_prose_folder()
}

/// The words of a mention that could be paths, without anchors, line numbers or escapes.
pub fn targets(mention: &Mention) -> Vec<String> {
    let tidy = |word: &str| {
        let word = word.trim_matches(['`', '"', '\'', ',', ';', '(', ')']).trim_start_matches('@');
        let word = word.split('#').next().unwrap_or_default();
        let word = word
            .split_once(':')
            .filter(|(_, rest)| !rest.starts_with("//"))
            .map_or(word, |(file, _)| file);
        word.to_owned()
    };
    let whole = match mention.style {
        Style::Link => percent_encoding::percent_decode_str(&mention.text).decode_utf8_lossy(),
        _ => mention.text.as_str().into(),
    };
    let mut words = vec![tidy(&whole)];
    if mention.style == Style::Code && whole.contains(' ') {
        words.extend(whole.split(' ').filter(|word| word.contains(['/', '.'])).map(tidy));
    }
    words.retain(|word| !word.is_empty() && !word.contains("://"));
    words
}

/// The documents one step from a document, each by the path that it is seen at.
pub(super) type Steps = Arc<[(String, Route)]>;

impl Instructions {
    /// The places that a path written in `file` could mean: from the file, then from the root.
    pub fn places(file: &Loaded, written: &str) -> Vec<String> {
        let bases = [path::parent(&file.path), path::parent(&file.seen), ""];
        let mut places: Vec<String> = match written.strip_prefix('/') {
            Some(rooted) => vec![path::join("", rooted)],
            None => bases.iter().map(|base| path::join(base, written)).collect(),
        };
        places.dedup();
        places.retain(|place| path::is_inside(place));
        places
    }

    /// The prose files that one written path leads to, as (path seen, route).
    fn follow(&self, file: &Loaded, written: &str) -> Vec<(String, Route)> {
        let mut found = Vec::new();
        if !written.contains('/') && !is_prose(written) && path::extension(written) != "txt" {
            return found;
        }
        for place in Self::places(file, written).into_iter().filter(|place| !place.is_empty()) {
            let real = self.tree.resolve(&place);
            if real.as_ref().is_some_and(|real| self.tree.is_file(real)) {
                found.extend(is_prose(&place).then_some((place, Route::Named)));
            } else if let Some(folder) = real.filter(|_| written.contains('/')) {
                let children = self.tree.under(&folder).filter(|name| path::parent(name) == folder);
                found.extend(
                    children.filter(|name| is_prose(name)).map(|name| (name.into(), Route::Loose)),
                );
            } else if is_prose(&place)
                && place.contains(['*', '{', '<'])
                && !written.starts_with(['*', '<', '{'])
            {
                let pattern: String = (place.split(['<', '>']).enumerate())
                    .map(|(position, part)| if position % 2 == 1 { "*" } else { part })
                    .collect();
                let files =
                    Glob::try_from(pattern).map(|glob| self.matching(&glob)).unwrap_or_default();
                found.extend(files.into_iter().map(|name| (name, Route::Loose)));
            }
        }
        if found.is_empty() && is_prose(written) {
            // A name whose folder the sentence implies.
            let mut same = self
                .named(path::name(written))
                .iter()
                .filter(|name| name.ends_with(&format!("/{written}")));
            if let (Some(only), None) = (same.next(), same.next()) {
                found.push((only.clone(), Route::Named));
            }
        }
        found
    }

    /// Where one document sends its reader. Every host asks, so the answer is kept.
    fn steps_from(&self, seen: &str, real: &str) -> Result<Steps> {
        if let Some(steps) = self.steps.lock().expect("no reader panics").get(seen) {
            return Ok(steps.clone());
        }
        let file = Loaded { seen: seen.into(), ..Loaded::at(real, self.document(real)?) };
        let mut steps = BTreeSet::new();
        for block in &file.document.blocks {
            for mention in &block.mentions {
                let found =
                    targets(mention).into_iter().flat_map(|written| self.follow(&file, &written));
                let found: Vec<_> = found.collect();
                if !found.is_empty() && !is_output(block, mention) {
                    steps.extend(found);
                }
            }
        }
        let steps: Steps = steps.into_iter().collect();
        self.steps.lock().expect("no reader panics").insert(seen.into(), steps.clone());
        Ok(steps)
    }

    /// Every document reached from `starts`, by its real path and by any link that it is seen at.
    pub fn routes<'a>(
        &self,
        starts: impl IntoIterator<Item = &'a Loaded>,
    ) -> Result<BTreeMap<String, Route>> {
        let mut routes = BTreeMap::new();
        let mut frontier: BTreeSet<(String, Route)> =
            starts.into_iter().map(|file| (file.seen.clone(), Route::Named)).collect();
        while !frontier.is_empty() {
            let mut to_read = Vec::new();
            for (seen, route) in std::mem::take(&mut frontier) {
                let Some(real) = self.tree.file(&seen) else { continue };
                let is_new = routes.get(&real) < Some(&route);
                for name in [&seen, &real] {
                    let known = routes.entry(name.clone()).or_insert(route);
                    *known = route.max(*known);
                }
                if is_new && is_prose(&real) {
                    to_read.push((seen, real, route));
                }
            }
            let read = to_read.par_iter().map(|(seen, real, _)| self.steps_from(seen, real));
            for (steps, (_, _, route)) in read.collect::<Result<Vec<_>>>()?.iter().zip(&to_read) {
                let onward = steps.iter().map(|(next, step)| (next, *step.min(route)));
                let fresh = onward.filter(|(next, route)| routes.get(*next) < Some(route));
                frontier.extend(fresh.map(|(next, route)| (next.clone(), route)));
            }
        }
        Ok(routes)
    }
}
