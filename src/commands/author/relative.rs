//! Writes a log's paths from the repository's root, in text that people will read and commit.
//!
//! No result rests on this: a log is scored before it, and its fixture must score the same.

use crate::model::transcript::Roots;

/// Moves each path in a command line that starts with one of the roots.
pub fn in_command(text: &str, roots: &Roots) -> String {
    move_paths(text, roots, |_| true)
}

/// The same for a message. A root such as `/app` stays, since it says nothing about a machine and
/// may as well be part of an address.
pub fn in_prose(text: &str, roots: &Roots) -> String {
    move_paths(text, roots, |root| root.rfind('/') > Some(0))
}

fn move_paths(text: &str, roots: &Roots, is_wanted: impl Fn(&str) -> bool) -> String {
    let ends_a_word = |c: char| c.is_whitespace() || "\"'`=;|&<>()[],@".contains(c);
    let mut moved = String::new();
    let mut rest = text;
    while !rest.is_empty() {
        let starting_here = roots.all().iter().filter(|root| {
            let after = rest.strip_prefix(&root.logged).filter(|_| is_wanted(&root.logged));
            after.is_some_and(|after| {
                after.chars().next().is_none_or(|c| c == '/' || ends_a_word(c))
            })
        });
        if let Some(root) = starting_here.max_by_key(|root| root.logged.len()) {
            moved += &root.seen;
            rest = &rest[root.logged.len()..];
        }
        let word = rest.split_inclusive(ends_a_word).next().unwrap_or_default();
        moved += word;
        rest = &rest[word.len()..];
    }
    moved
}
