//! Finds the one rule that a pack means, by a quote from it or by the document that it routes to.
//!
//! `score`, `audit`, `draft` and every run look rules up here, so they agree on what a check tests.

use super::{Occurrence, Rule, holds, key};
use crate::model::instructions::document::{Document, Shape, Style};
use crate::model::instructions::outputs::is_output;
use crate::model::instructions::{Instructions, Loaded, is_prose, targets};
use crate::support::text::static_regex;
use indexmap::IndexMap;
use std::sync::Arc;

/// The rules of one version of the instructions, each once however many copies it has.
#[derive(Default)]
pub struct Rulebook {
    entries: IndexMap<String, Entry>,
}

struct Entry {
    rule: Rule,
    /// The key of the rule's own words, and that of its text with the lead-in. Each has a space at
    /// either end, so that a quote is found by whole words.
    words: String,
    text: String,
    is_always_loaded: bool,
    /// The documents and the names in code to which the rule may send an agent.
    routes: Vec<String>,
}

/// What a check wants the agent to open.
#[derive(Debug, Clone, Copy)]
pub enum Wanted<'a> {
    Document(&'a str),
    Skill(&'a str),
}

pub enum Found<'a> {
    Nothing,
    One(&'a Rule),
    /// Several rules fit, so none of them is meant.
    Several(Vec<&'a Rule>),
}

fn padded(text: &str) -> String {
    format!(" {} ", key(text))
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
            let file = Loaded::at(name, document);
            for occurrence in file.document.rules() {
                book.add(&file, &occurrence, is_always_loaded(name));
            }
        }
        book
    }

    fn add(&mut self, file: &Loaded, occurrence: &Occurrence, is_always_loaded: bool) {
        let rule = Rule::at(&file.path, &file.document, occurrence);
        let routes = routes(file, occurrence);
        if let Some(known) = self.entries.get_mut(&rule.key()) {
            known.rule.join(rule);
            known.routes.extend(routes);
            return;
        }
        let [words, text] = [&occurrence.words, &occurrence.text()].map(|it| padded(it));
        self.entries.insert(rule.key(), Entry { rule, words, text, is_always_loaded, routes });
    }

    /// The rule that has this key.
    pub fn get(&self, key: &str) -> Option<&Rule> {
        Some(&self.entries.get(key)?.rule)
    }

    /// The rule that holds a quote. A quote of a whole rule means that rule alone, and the words of a
    /// lead-in count only if no rule's own words hold the quote.
    pub fn quoted(&self, quote: &str) -> Found<'_> {
        let quote = padded(quote);
        let fitting: Vec<&Entry> =
            self.entries.values().filter(|it| it.text.contains(&quote)).collect();
        let fitting = preferring(fitting, |it| it.text == quote || it.words == quote);
        let fitting = preferring(fitting, |it| it.is_always_loaded);
        Found::among(preferring(fitting, |it| it.words.contains(&quote)))
    }

    /// The row or sentence that sends an agent to a document or a skill.
    pub fn routing_to(&self, wanted: Wanted) -> Found<'_> {
        let fitting = self.entries.values().filter(|entry| entry.routes_to(wanted)).collect();
        Found::among(preferring(fitting, |it| it.is_always_loaded))
    }

    pub fn routes_to(&self, rule: &Rule, wanted: Wanted) -> bool {
        self.entries.get(&rule.key()).is_some_and(|entry| entry.routes_to(wanted))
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

impl Entry {
    fn routes_to(&self, wanted: Wanted) -> bool {
        self.routes.iter().any(|route| match wanted {
            // A sentence may leave out the folders that it takes for granted.
            Wanted::Document(path) => path == route || path.ends_with(&format!("/{route}")),
            Wanted::Skill(name) => {
                route == name || format!("/{route}").ends_with(&format!("/{name}/SKILL.md"))
            }
        })
    }
}

/// Where a rule sends an agent. One that forbids a document, or has the agent write it, is no route.
fn routes(file: &Loaded, rule: &Occurrence) -> Vec<String> {
    static_regex!(SKILL, r"(?i)([\w-]+)`? skill\b");
    if !directs(rule) {
        return Vec::new();
    }
    let mut routes: Vec<String> = SKILL.captures_iter(&rule.words).map(|it| it[1].into()).collect();
    for &mention in &rule.mentions {
        let is_in_the_first_block = rule.block.mentions.iter().any(|it| std::ptr::eq(it, mention));
        if is_in_the_first_block && is_output(rule.block, mention) {
            continue;
        }
        for written in targets(mention) {
            if is_prose(&written) {
                routes.extend(Instructions::places(file, &written));
            } else if mention.style == Style::Code || written.starts_with(['/', '$']) {
                routes.push(written.trim_start_matches(['/', '$']).into());
            }
        }
    }
    routes
}

/// Whether a rule is a table's row, an entry such as "Migrations: docs/db.md", or tells the agent to
/// look somewhere.
fn directs(rule: &Occurrence) -> bool {
    static_regex!(
        DIRECTS,
        r"(?i)\b(read|see|load|follow|consult|refer|open|check|review|use|invoke|documented|described|details|guides?)\b|→|->"
    );
    static_regex!(ENTRY, r"^[^.]*:\s*\S+$|^\S+\s*(:|-|–|—)\s");
    static_regex!(FORBIDS, r"(?i)^\W*(never|do not|don.t|avoid)\b");
    let text = rule.text();
    let has_a_link = rule.mentions.iter().any(|mention| mention.style == Style::Link);
    let is_a_condition = holds(&text, "without") || holds(&text, "before");
    let is_a_ban = FORBIDS.is_match(&text) && !is_a_condition;
    let is_an_entry = match rule.block.shape {
        Shape::Row { .. } => true,
        Shape::Item { .. } => has_a_link || ENTRY.is_match(&rule.words),
        _ => false,
    };
    !is_a_ban && (is_an_entry || is_a_condition || DIRECTS.is_match(&text))
}
