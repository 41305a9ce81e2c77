//! Finds the one rule that a pack means, by a quote from it or by the document that it routes to.
//!
//! `score`, `audit`, `draft` and every run look rules up here, so they agree on what a check tests.

use super::routes::{Routes, Wanted};
use super::words::padded;
use super::{Occurrence, Rule, identity};
use crate::model::instructions::Loaded;
use crate::model::instructions::document::{Document, Shape};
use indexmap::IndexMap;
use std::collections::HashSet;
use std::sync::Arc;

/// The rules of one version of the instructions, each once however many copies it has.
#[derive(Default)]
pub struct Rulebook {
    entries: IndexMap<String, Entry>,
    documents: HashSet<String>,
}

struct Entry {
    rule: Rule,
    /// The key of the rule's own words, and that of its text with the lead-in. Each has a space at
    /// either end, so that a quote is found by whole words.
    words: String,
    text: String,
    is_always_loaded: bool,
    is_a_row: bool,
    routes: Routes,
}

pub enum Found<'a> {
    Nothing,
    One(&'a Rule),
    /// Several rules fit, so none of them is meant.
    Several(Vec<&'a Rule>),
}

impl Rulebook {
    /// `is_always_loaded` says of a file whether any host always loads it.
    pub fn new(
        mut documents: Vec<(&str, Arc<Document>)>,
        is_always_loaded: impl Fn(&str) -> bool,
    ) -> Self {
        documents.sort_by_key(|(name, _)| !is_always_loaded(name));
        let mut book = Self::default();
        for (name, document) in documents {
            book.documents.insert(name.into());
            let file = Loaded::at(name, document);
            for occurrence in file.document.rules() {
                book.add(&file, &occurrence, is_always_loaded(name));
            }
        }
        book
    }

    fn add(&mut self, file: &Loaded, occurrence: &Occurrence, is_always_loaded: bool) {
        let rule = Rule::at(&file.path, &file.document, occurrence);
        let routes = Routes::of(file, occurrence);
        let is_a_row = matches!(occurrence.block.shape, Shape::Row { .. });
        if let Some(known) = self.entries.get_mut(&rule.key()) {
            known.rule.join(rule);
            known.routes.extend(routes);
            return;
        }
        let [words, text] = [&occurrence.words, &occurrence.text()].map(|it| padded(it));
        self.entries
            .insert(rule.key(), Entry { rule, words, text, is_always_loaded, is_a_row, routes });
    }

    /// The rule that has this key.
    pub fn get(&self, key: &str) -> Option<&Rule> {
        Some(&self.entries.get(key)?.rule)
    }

    /// The rule that holds a quote. A quote of a whole rule means that rule alone, and the words of a
    /// lead-in count only if no rule's own words hold the quote.
    pub fn quoted(&self, quote: &str) -> Found<'_> {
        let (signs, quote) = (identity(quote), padded(quote));
        let fitting: Vec<&Entry> =
            self.entries.values().filter(|it| it.text.contains(&quote)).collect();
        let fitting = preferring(fitting, |it| it.text == quote || it.words == quote);
        let fitting = preferring(fitting, |it| it.is_always_loaded);
        let fitting = preferring(fitting, |it| it.words.contains(&quote));
        Found::among(preferring(fitting, |it| it.rule.key().contains(&signs)))
    }

    /// The rule that sends an agent to a document or a skill. A router's row comes before a sentence.
    pub fn routing_to(&self, wanted: Wanted) -> Found<'_> {
        let fitting = self.entries.values().filter(|it| it.routes.lead_to(wanted, &self.documents));
        let fitting = preferring(fitting.collect(), |it| it.is_always_loaded);
        Found::among(preferring(fitting, |it| it.is_a_row))
    }

    pub fn routes_to(&self, rule: &Rule, wanted: Wanted) -> bool {
        self.entries
            .get(&rule.key())
            .is_some_and(|entry| entry.routes.lead_to(wanted, &self.documents))
    }
}

/// The preferred entries, or all of them if none is preferred.
fn preferring(mut entries: Vec<&Entry>, is_preferred: impl Fn(&Entry) -> bool) -> Vec<&Entry> {
    if entries.iter().any(|entry| is_preferred(entry)) {
        entries.retain(|entry| is_preferred(entry));
    }
    entries
}

impl<'a> Found<'a> {
    fn among(entries: Vec<&'a Entry>) -> Self {
        match entries[..] {
            [] => Self::Nothing,
            [only] => Self::One(&only.rule),
            _ => Self::Several(entries.into_iter().map(|entry| &entry.rule).collect()),
        }
    }
}
