//! What makes a suggested command work when it is pasted, wherever and whenever that is.

use super::{Block, Document};
use crate::support::path;
use crate::support::text::quote;

/// What names a stored run, given its path as reports show it.
pub fn run_argument(run: &str) -> String {
    let is_in_the_store = !run.starts_with('/') && path::parent(run).ends_with("reports/runs");
    quote(if is_in_the_store { path::name(run) } else { run })
}

/// Where the user stands, as opposed to where a command must run.
#[derive(Debug, Default)]
pub struct Whereabouts {
    /// The argument of `-C`.
    pub dir: Option<String>,
    /// The way to the repository's root, unless they are there.
    pub root: Option<String>,
}

impl Whereabouts {
    pub fn adapt(&self, document: &mut Document) {
        for block in &mut document.0 {
            if let Block::Next(_, command) = block {
                *command = self.adapted(command);
            }
        }
    }

    fn adapted(&self, command: &str) -> String {
        match (command.strip_prefix("prunecheck "), &self.dir, &self.root) {
            (Some(rest), Some(dir), _) => format!("prunecheck -C {} {rest}", quote(dir)),
            // Anywhere else, `git apply` skips files in silence.
            (None, _, Some(root)) => format!("(cd {} && {command})", quote(root)),
            _ => command.into(),
        }
    }
}
