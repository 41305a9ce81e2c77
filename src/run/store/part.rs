//! What an ablation takes out or puts back at a time. A run stores its parts, so that its findings keep
//! their meaning however a later version splits the instructions.

use crate::model::instructions::rules::Edit;
use crate::model::pack::SkipReason;
use crate::statistics::WhyUntested;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A rule or a section of head; or, with `--base`, one change since base.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    /// Why a check that quotes the part cannot test it in this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untestable: Option<WhyUntested>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub remarks: BTreeSet<Remark>,
}

/// Why a part stays even if its checks pass without it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    /// One of its checks bans an action. A few samples say nothing of a rare harm.
    Ban,
    Pinned,
    /// It stands in a file that `protect` names.
    Protected,
    /// A task that the run left out tests it too.
    LeftOut,
    /// It is a section that no task covers, and some of its rules have no check.
    PartlyTested,
    /// Text that stays links to it, or refers to it by its number.
    Linked,
}

/// Something that is known of a part without any sample.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Remark {
    Skipped(SkipReason),
    /// The same rule also stands at this place.
    Duplicate {
        file: String,
        line: usize,
    },
    /// The part names this path, document or script, which does not exist.
    NamesWhatIsGone(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub file: String,
    /// What leaving the part out does to the file. It is `None` for a file that comes or goes whole.
    pub edit: Option<Edit>,
}
