//! Instructions as single rules, and what a change did to each.

mod changes;
mod likeness;
mod reach;
mod rulebook;
mod split;

pub use changes::{Changes, changes};
pub use reach::Side;
pub use rulebook::Rulebook;
pub use split::{Rule, holds, key, sentences};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Deleted,
    /// It survives with a hedge, or with a part of it gone.
    Weakened,
    Reworded,
    Moved,
}

/// A rule, and where it stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub file: String,
    pub line: usize,
    pub text: String,
}

/// A rule that base gave an agent, and that head no longer has in that place and those words.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Removed {
    pub file: String,
    pub line: usize,
    /// Its section's heading, then those of the sections around that.
    pub headings: Vec<String>,
    /// The words that introduce its list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intro: Option<String>,
    pub text: String,
    pub fate: Fate,
    pub to: Option<Destination>,
    /// Head's rule that is most like it, whatever its fate.
    #[serde(default)]
    pub nearest: Option<Passage>,
    /// The files that it pointed at.
    pub targets: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Destination {
    pub file: String,
    pub line: usize,
    /// Whether the hosts that reached the rule load that file, or are sent to it.
    pub routed: bool,
}
