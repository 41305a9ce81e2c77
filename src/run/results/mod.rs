//! A stored run's results: its samples scored, its ruling, and every figure that a report shows.

mod ceiling;
mod details;
mod edits;
mod effort;
mod figures;
pub mod habits;
pub mod history;
mod notes;
mod nudges;
mod result;
mod rules;
mod sample;
mod scored;
mod skills;
mod stored;
mod summary;
mod tasks;
mod turns;

pub use details::{Details, DiffLine, FileChange, LineChange};
pub use effort::{Measure, Shift};
pub use notes::FROM_COUNTS;
pub use nudges::NudgeResult;
pub use result::*;
pub use rules::Sampled;
pub use sample::SampleView;
pub use scored::ScoredRun;
pub use skills::SkillChoice;
pub use stored::StoredRuns;
pub use summary::summarize;
pub use turns::ByTurn;
