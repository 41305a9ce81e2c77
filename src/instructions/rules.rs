//! Instructions as single rules, and what became of each one that a change removed.

use super::document::{Block, Document, Shape};
use super::{Instructions, Loaded, Loading, Route, is_prose, targets};
use crate::{path::Glob, text};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// The share of their words that two rules have in common when one is the other reworded.
const ALIKE: f64 = 0.6;

/// A sentence, a table's row, or a block of code.
#[derive(Debug, Clone)]
pub struct Rule<'a> {
    pub text: String,
    pub block: &'a Block,
}

impl Rule<'_> {
    /// Its words alone, so that wrapping, case and markup make no difference.
    pub fn key(&self) -> String {
        text::fold(&self.text.replace(|c: char| !c.is_alphanumeric(), " "))
    }
}

impl Document {
    pub fn rules(&self) -> impl Iterator<Item = Rule<'_>> {
        let split = |block: &Block| match block.shape {
            Shape::Heading => Vec::new(),
            Shape::Row { .. } | Shape::Code => vec![block.text()],
            _ => sentences(&block.cells[0])
                .map(|range| block.cells[0][range].trim().to_owned())
                .collect(),
        };
        let rules = self
            .blocks
            .iter()
            .flat_map(move |block| split(block).into_iter().map(move |text| Rule { text, block }));
        rules.filter(|rule| rule.text.contains(char::is_alphanumeric))
    }
}

/// Where each sentence lies. A full stop inside code ends none.
pub fn sentences(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let (mut in_code, mut start) = (false, 0);
    let ends = text.char_indices().filter(move |(at, c)| {
        in_code ^= *c == '`';
        let starts_next = || {
            text[at + 1..]
                .strip_prefix(' ')
                .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
        };
        !in_code
            && ".!?".contains(*c)
            && starts_next()
            && !["e.g", "i.e", "vs"].iter().any(|short| text[..*at].ends_with(short))
    });
    ends.map(|(at, _)| at + 1)
        .chain([text.len()])
        .map(move |end| std::mem::replace(&mut start, end)..end)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Deleted,
    Reworded,
    Moved,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Removed {
    pub file: String,
    pub line: usize,
    /// Its section's heading, then those of the sections around that.
    pub headings: Vec<String>,
    pub text: String,
    pub fate: Fate,
    pub to: Option<Destination>,
    /// The files that it pointed at.
    pub targets: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Destination {
    pub file: String,
    pub line: usize,
    /// Whether a host loads that file, or is sent to it.
    pub routed: bool,
}

/// One side of a change: a tree, and what its hosts load.
pub struct Side<'a> {
    pub view: &'a Instructions,
    pub loadings: &'a [Loading],
    /// Files that the user says are instructions, whatever loads them.
    pub globs: &'a [Glob],
}

impl Side<'_> {
    fn routes(&self) -> Result<BTreeMap<String, Route>> {
        let named = self.globs.iter().flat_map(|glob| self.view.matching(glob));
        let named: Vec<Loaded> = named
            .map(|name| Loaded {
                path: name.clone(),
                seen: name,
                document: Default::default(),
                imported_by: None,
            })
            .collect();
        self.view.routes(self.loadings.iter().flat_map(Loading::files).chain(&named))
    }
}

/// The rules that base gave an agent, and that are no longer where they were.
pub fn removed(base: &Side, head: &Side) -> Result<Vec<Removed>> {
    let (was, now) = rayon::join(|| base.routes(), || head.routes());
    let (was, now) = (was?, now?);
    let is_text = |view: &Instructions, name: &str| {
        is_prose(name) && view.tree.file(name).as_deref() == Some(name)
    };
    let [old, new] = [base, head].map(|side| side.view.tree.ids_of(&is_prose));
    let (old, new) = (old?, new?);
    let is_same = |name: &str| old.get(name).is_some_and(|id| new.get(name) == Some(id));
    // A rule may have gone to a document that nothing routes to, which is worth knowing.
    let is_new = |name: &&String| !is_same(name);
    let unrouted = head
        .view
        .tree
        .entries
        .keys()
        .filter(|name| is_prose(name) && !now.contains_key(*name))
        .filter(is_new)
        .take(2000);
    let places: Vec<&String> =
        now.keys().chain(unrouted).filter(|name| is_text(head.view, name)).collect();
    let sources: Vec<&String> =
        was.keys().filter(|name| is_text(base.view, name) && !is_same(name)).collect();
    if sources.is_empty() {
        return Ok(Vec::new());
    }

    let documents =
        places.iter().map(|name| head.view.document(name)).collect::<Result<Vec<_>>>()?;
    let mut kept: HashMap<String, Vec<(usize, usize)>> = HashMap::new();
    let mut fresh = Index::default();
    for (place, document) in documents.iter().enumerate() {
        let before = (!is_same(places[place]))
            .then(|| base.view.document(places[place]).unwrap_or_default());
        let old: Option<HashSet<String>> =
            before.map(|document| document.rules().map(|rule| rule.key()).collect());
        for rule in document.rules() {
            let key = rule.key();
            let is_fresh = old.as_ref().is_some_and(|old| !old.contains(&key));
            let copies = kept.entry(key).or_default();
            // A copy that this change added is the likelier destination.
            copies.insert(if is_fresh { 0 } else { copies.len() }, (place, rule.block.line));
            if is_fresh {
                fresh.add(&rule.text, (place, rule.block.line));
            }
        }
    }

    let mut found = Vec::new();
    for name in sources {
        let file = Loaded {
            seen: name.clone(),
            path: name.clone(),
            document: base.view.document(name)?,
            imported_by: None,
        };
        for rule in file.document.rules() {
            let copies = kept.get(&rule.key()).map_or(&[][..], Vec::as_slice);
            let (fate, to) = match copies.first() {
                _ if copies.iter().any(|(place, _)| places[*place] == name) => continue,
                Some(copy) => (Fate::Moved, Some(*copy)),
                None => fresh
                    .closest(&rule.text)
                    .map_or((Fate::Deleted, None), |copy| (Fate::Reworded, Some(copy))),
            };
            let written = rule.block.mentions.iter().flat_map(targets);
            let pointed = written
                .flat_map(|written| Instructions::places(&file, &written))
                .filter_map(|place| base.view.tree.file(&place));
            found.push(Removed {
                file: name.clone(),
                line: rule.block.line,
                headings: file.document.headings(rule.block.section).map(Into::into).collect(),
                text: text::excerpt(&rule.text, 300),
                fate,
                to: to.map(|(place, line)| Destination {
                    file: places[place].clone(),
                    line,
                    routed: now.contains_key(places[place]),
                }),
                targets: pointed.collect::<BTreeSet<_>>().into_iter().collect(),
            });
        }
    }
    Ok(found)
}

/// Rules by the words in them.
#[derive(Default)]
struct Index {
    /// Its number of words, whether it forbids, and where it is.
    rules: Vec<(usize, bool, (usize, usize))>,
    texts: Vec<String>,
    by_word: HashMap<String, Vec<usize>>,
}

impl Index {
    fn add(&mut self, rule: &str, place: (usize, usize)) {
        let words = text::stems(rule);
        self.texts.push(rule.into());
        self.rules.push((words.len(), text::is_prohibition(rule), place));
        words
            .into_iter()
            .for_each(|word| self.by_word.entry(word).or_default().push(self.rules.len() - 1));
    }

    /// A rule that loses its "never" has not been reworded.
    fn closest(&self, rule: &str) -> Option<(usize, usize)> {
        let (words, forbids, mut shared) =
            (text::stems(rule), text::is_prohibition(rule), HashMap::<usize, usize>::new());
        // A word that is everywhere says nothing, and would make this quadratic.
        let lists = words
            .iter()
            .filter_map(|word| self.by_word.get(word))
            .filter(|rules| rules.len() <= 200);
        lists.flatten().for_each(|other| *shared.entry(*other).or_default() += 1);
        let likeness = |(other, count): (usize, usize)| {
            (2.0 * count as f64 / (words.len() + self.rules[other].0) as f64, other)
        };
        let alike = shared.into_iter().map(likeness).filter(|(likeness, other)| {
            *likeness >= ALIKE
                && self.rules[*other].1 == forbids
                && !swaps_names(rule, &self.texts[*other])
        });
        alike
            .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)))
            .map(|(_, other)| self.rules[other].2)
    }
}

/// "Use `a`, not `b`" has been reversed, not reworded, when it becomes "Use `b`, not `a`".
fn swaps_names(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|rule| rule.split('`').skip(1).step_by(2).collect::<Vec<_>>());
    old.len() == 2 && old[0] != old[1] && old.iter().rev().eq(&new)
}
