//! Advice on the things of the user's that a sample missed because the sandbox hides them.

use crate::support::text;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A message names at most this many things of one kind.
const MOST_NAMED: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hidden {
    /// A file or folder, as `sandbox.read` would name it.
    File(String),
    /// The name of a variable.
    Variable(String),
    /// A program that only the user's checkout has, by its path from the repository's root.
    InCheckout(String),
}

/// Names what was hidden, and the setting that shows each kind.
pub fn hidden_advice(hidden: &BTreeSet<Hidden>) -> Option<String> {
    let (mut files, mut variables, mut programs) = (Vec::new(), Vec::new(), Vec::new());
    for thing in hidden {
        match thing {
            Hidden::File(name) => files.push(name),
            Hidden::Variable(name) => variables.push(name),
            Hidden::InCheckout(name) => programs.push(name),
        }
    }
    let mut advice = Vec::new();
    if !files.is_empty() {
        let names = text::list(files, MOST_NAMED);
        advice.push(format!("the sandbox hides {names}; list what a tool needs in `sandbox.read`"));
    }
    if !variables.is_empty() {
        let names = text::list(variables, MOST_NAMED);
        advice.push(format!(
            "the sandbox does not pass on {names}; list what a tool needs in `sandbox.env`"
        ));
    }
    if !programs.is_empty() {
        let names = text::list(programs, MOST_NAMED);
        advice
            .push(format!("only your checkout has {names}; have `setup` install the sample's own"));
    }
    (!advice.is_empty()).then(|| advice.join("; "))
}
