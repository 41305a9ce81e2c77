//! What an ablation takes out or puts back at a time. A run stores its parts, so that its findings keep
//! their meaning however a later version splits the instructions.

use crate::model::instructions::rules::Edit;
use serde::{Deserialize, Serialize};

/// A rule or a section of head; or, with `--base`, one change since base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// Where the part stands. A change has its line in base, unless head added it.
    pub file: String,
    pub line: usize,
    /// Its own heading, then those around it. A rule's first words come before them.
    pub headings: Vec<String>,
    /// The part as it is written. For a change, this is what base had.
    pub text: String,
    /// For a change: what head has in its place.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub replacement: String,
    /// Each stretch of a file that the part takes up. A mirrored file has its own.
    pub extents: Vec<Extent>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub file: String,
    /// What leaving the part out does to the file. It is `None` for a file that comes or goes whole.
    pub edit: Option<Edit>,
}
