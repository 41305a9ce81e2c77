//! Moves the paths of a logged command line into the repository.
//!
//! This works on parsed words, so a path inside a message, an address or another path stays as it is.

use super::Script;
use crate::model::transcript::{Roots, locate};
use crate::support::path;

impl Script {
    /// The line must have been parsed in the folder that its log names.
    pub fn move_paths(&mut self, roots: &Roots) {
        if roots.all().is_empty() {
            return;
        }
        for call in &mut self.calls {
            let seen_cwd = locate("", &roots.moved(&call.cwd));
            let logged_cwd = std::mem::replace(&mut call.cwd, seen_cwd);
            for word in call.words.iter_mut().chain(&mut call.inputs).chain(&mut call.outputs) {
                let start = start_of_value(word);
                if let Some(moved) = moved(&word[start..], &logged_cwd, &call.cwd, roots) {
                    word.replace_range(start.., &moved);
                }
            }
        }
    }
}

/// Gives the position of the path in a word such as `--output=PATH`, and 0 for any other word.
fn start_of_value(word: &str) -> usize {
    match word.split_once('=') {
        Some((name, _)) if !name.contains(['/', ' ']) => name.len() + 1,
        _ => 0,
    }
}

/// Gives a new path for a word that would lead to the wrong place once its call has moved.
fn moved(word: &str, logged_cwd: &str, seen_cwd: &str, roots: &Roots) -> Option<String> {
    if !word.contains('/') {
        return None;
    }
    let meant = roots.moved(&path::resolve(logged_cwd, word));
    let (right, as_typed) = (locate("", &meant), locate(seen_cwd, word));
    let matters = path::is_inside(&right) || path::is_inside(&as_typed);
    (matters && right != as_typed).then_some(meant)
}
