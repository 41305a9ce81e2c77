//! Finds the rules that a check's `rule:` quotes.

use super::key;
use crate::model::instructions::document::Document;
use indexmap::IndexSet;

/// The words of some rules, each once however many copies it has.
#[derive(Default)]
pub struct Rulebook {
    /// Each with a space at either end, so that a quote is found by whole words.
    keys: IndexSet<String>,
}

fn padded(text: &str) -> String {
    format!(" {} ", key(text))
}

impl Rulebook {
    pub fn add(&mut self, rule: &str) {
        self.keys.insert(padded(rule));
    }

    pub fn add_all(&mut self, document: &Document) {
        document.rules().iter().for_each(|rule| self.add(&rule.text));
    }

    /// The keys of the rules that hold a quote. A quote of a whole rule means that rule alone.
    pub fn matching(&self, quote: &str) -> Vec<&str> {
        let quote = padded(quote);
        match self.keys.get(&quote) {
            Some(whole) => vec![whole.trim()],
            None => {
                self.keys.iter().filter(|key| key.contains(&quote)).map(|it| it.trim()).collect()
            }
        }
    }
}
