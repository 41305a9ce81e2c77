//! Where the repository lay on the machine that wrote a session log.

use super::REPO_DIR;
use crate::support::path;

/// The checkouts that a log's paths may lie in. A sample has none, since its paths need no moving.
#[derive(Debug, Clone, Default)]
pub struct Roots(Vec<Root>);

#[derive(Debug, Clone)]
pub struct Root {
    /// The checkout's folder, as the log spells it.
    pub logged: String,
    /// The folder in which checks see it.
    pub seen: String,
}

impl Roots {
    /// Adds a checkout by each way of spelling its folder. The first checkout is the repository
    /// itself, and checks see each later one as a worktree.
    pub fn add(&mut self, spellings: impl IntoIterator<Item = String>) {
        let seen = match self.0.len() {
            0 => REPO_DIR.to_owned(),
            number => format!("{REPO_DIR}/.claude/worktrees/{number}"),
        };
        self.0.extend(spellings.into_iter().map(|logged| Root { logged, seen: seen.clone() }));
    }

    pub fn all(&self) -> &[Root] {
        &self.0
    }

    /// Gives a logged path as checks see it. A path that lies in no checkout stays as it is.
    pub fn moved(&self, place: &str) -> String {
        let holders = self.0.iter().filter(|root| path::is_within(place, &root.logged));
        match holders.max_by_key(|root| root.logged.len()) {
            Some(root) => format!("{}{}", root.seen, &place[root.logged.len()..]),
            None => place.to_owned(),
        }
    }
}
