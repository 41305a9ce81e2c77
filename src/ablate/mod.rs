//! Which sections of the instructions the tasks depend on. It uses the runner, scorer and
//! statistics that `compare` does; only the choice of arms is its own.

mod counts;
mod drive;
mod result;
mod sections;

pub use drive::{drive, prepare};
pub use result::{Ablation, SectionResult, SectionVerdict, conclude};
