//! Which sections of the instructions the tasks depend on, or which changes broke them. It uses the
//! runner, scorer and statistics that `compare` does; only the choice of arms is its own.

mod changes;
mod counts;
mod drive;
mod patch;
pub mod restoration;
mod result;
mod search;
mod sections;

pub use drive::{drive, prepare};
pub use result::{Ablation, Advice, SectionResult, SectionVerdict, conclude};
pub use search::{Evidence, Search};

use crate::model::instructions::Arm;
use crate::statistics::Role;
use crate::statistics::search::Kept;

/// What a search leaves in or out, each part by its position.
trait Parts {
    fn count(&self) -> usize;

    /// The arm that keeps these.
    fn role(&self, kept: &Kept) -> Role;

    /// Its instructions.
    fn keeping(&self, kept: &Kept) -> Arm;
}
