//! Instructions as single rules: how a file splits into them, what a change did to each, and how to
//! cut one out or put it back.

mod alignment;
mod anchors;
mod changes;
mod companions;
mod contents;
mod contrasts;
mod counts;
mod dividers;
mod form;
mod labels;
mod likeness;
mod lines;
mod links;
mod neighbours;
mod occurrence;
mod outline;
mod piece;
mod pointers;
mod reach;
mod routes;
mod rows;
mod rulebook;
mod scopes;
mod sentences;
mod split;
mod steps;
mod ties;
mod words;
mod writer;

pub use alignment::{Alignment, Edit, without};
pub use changes::changes;
pub use lines::placed_lines;
pub use links::still_referred_to;
pub use occurrence::Occurrence;
pub use reach::Side;
pub use routes::Wanted;
pub use rulebook::{Found, Rulebook};
pub use sentences::{FULL_WIDTH_STOPS, sentences};
pub use words::{heading_key, holds, identity, key, names_section};

use super::document::Document;
use crate::support::text;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The most characters of a rule that are stored and shown.
const LONGEST_RULE: usize = 4000;

/// One instruction as a reviewer would count it. Copies of it in mirrored files are the same rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// Where the rule stands. For one that a change removed, this is where base had it.
    #[serde(flatten)]
    pub place: Place,
    /// The other places that hold the same words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Place>,
    /// Its section's heading, then those of the sections around that.
    pub headings: Vec<String>,
    /// Its words, after its lead-in if it has one.
    pub text: String,
    pub fate: Fate,
    pub to: Option<Destination>,
    /// For a removed rule: head's rule that is most like it, whatever its fate.
    #[serde(default)]
    pub nearest: Option<Passage>,
    /// For a removed rule: the files that it pointed at.
    pub targets: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
    /// Where the rule lies in the file's text, counted without a byte-order mark or carriage returns.
    #[serde(default)]
    pub bytes: Range<usize>,
}

/// What a change did to a rule. The more that was lost, the earlier a fate sorts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Deleted,
    /// It survives with a hedge, or with a part of it gone.
    Weakened,
    Reworded,
    Moved,
    /// Only head has it.
    Added,
    /// It stands where it stood, or there is no base.
    Kept,
}

impl Fate {
    /// Whether head no longer has the rule in the place and the words that base had.
    pub fn is_removal(self) -> bool {
        self <= Self::Moved
    }
}

/// The words of one of head's rules, and where they stand.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub file: String,
    pub line: usize,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub file: String,
    pub line: usize,
    /// Whether the hosts that reached the rule load that file, or are sent to it.
    pub routed: bool,
}

impl Rule {
    /// The rule that stands at one place in a document, as one that is kept.
    pub fn at(file: &str, document: &Document, occurrence: &Occurrence) -> Self {
        Self {
            place: Place {
                file: file.into(),
                line: occurrence.line,
                bytes: occurrence.range.clone(),
            },
            copies: Vec::new(),
            headings: document.headings(occurrence.block.section).map(Into::into).collect(),
            text: text::excerpt(&occurrence.text(), LONGEST_RULE),
            fate: Fate::Kept,
            to: None,
            nearest: None,
            targets: Vec::new(),
        }
    }

    /// Each rule of a document, with one entry for each place.
    pub fn all_in(file: &str, document: &Document) -> Vec<Self> {
        document.rules().iter().map(|occurrence| Self::at(file, document, occurrence)).collect()
    }

    /// What tells this rule from any other, however it is wrapped or marked up.
    pub fn key(&self) -> String {
        identity(&self.text)
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        [&self.place].into_iter().chain(&self.copies)
    }

    /// Takes in another place that holds this rule. The copy that fared worse speaks for both.
    fn join(&mut self, mut copy: Self) {
        // A copy that head added is no place of a rule that base had.
        if self.fate.is_removal() && !copy.fate.is_removal() {
            return;
        }
        if copy.loss() < self.loss() {
            std::mem::swap(self, &mut copy);
        }
        self.copies.push(copy.place);
        self.copies.extend(copy.copies);
    }

    fn loss(&self) -> (Fate, bool) {
        (self.fate, self.to.as_ref().is_some_and(|to| to.routed))
    }
}

/// Makes one rule of those that have the same words, and keeps the order in which they first come.
pub fn counted_once(rules: impl IntoIterator<Item = Rule>) -> Vec<Rule> {
    let mut by_key: IndexMap<String, Rule> = IndexMap::new();
    for rule in rules {
        match by_key.entry(rule.key()) {
            indexmap::map::Entry::Occupied(known) => known.into_mut().join(rule),
            indexmap::map::Entry::Vacant(new) => drop(new.insert(rule)),
        }
    }
    by_key.into_values().collect()
}

#[cfg(test)]
mod keep_examples;
#[cfg(test)]
mod patch_examples;
#[cfg(test)]
mod patch_properties;
#[cfg(test)]
mod tests;
