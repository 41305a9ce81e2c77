//! Regression tests for agent instructions. DESIGN.md gives the layers and the flow of data.

mod ablate;
mod audit;
mod author;
mod cli;
mod compare;
mod config;
mod demo;
mod design;
mod doctor;
mod draft;
mod git;
mod import;
mod init;
mod instructions;
mod outcome;
mod pack;
mod path;
mod process;
mod provider;
mod report;
mod runner;
mod sandbox;
mod score;
mod sessions;
mod shell;
mod stats;
mod store;
mod text;
mod transcript;
mod witness;
mod workspace;
mod yaml;

pub use cli::main;

/// What the calibration benchmark drives. It is no stable interface.
#[doc(hidden)]
pub mod calibration {
    pub use crate::design::search::{self, Dependence, Kept, OutOfSamples};
    pub use crate::design::simulate::{Simulated, World, mean_samples, share};
    pub use crate::design::{Design, PerArm, Plan, Ruling, TaskHistory, TaskId, TaskPlan};
    pub use crate::design::{TaskVerdict, Verdict, largest_drop};
    pub use crate::outcome::Checks;
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
