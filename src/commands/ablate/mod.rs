//! Which sections of the instructions the tasks depend on, or which changes broke them. It uses the
//! runner, scorer and statistics that `compare` does; only the choice of arms is its own.

mod arms;
mod counts;
mod drive;
mod parts;
mod patch;
pub mod restoration;
mod result;
mod search;

pub use drive::{drive, prepare};
pub use result::{Ablation, Advice, SectionResult, SectionVerdict, conclude};
pub use search::{Evidence, Search};
