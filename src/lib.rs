//! Regression tests for agent instructions. DESIGN.md gives the layers and the flow of data.

mod cli;
mod commands;
mod model;
mod report;
mod run;
mod sample;
mod score;
mod statistics;
mod support;

pub use cli::main;

/// What the calibration benchmark drives. It is no stable interface.
#[doc(hidden)]
pub mod calibration {
    pub use crate::model::outcome::Checks;
    pub use crate::model::pack::ThresholdOf;
    pub use crate::statistics::search;
    pub use crate::statistics::simulate::{Simulated, World, mean_samples, share};
    pub use crate::statistics::{Design, PerArm, Plan, Ruling, TaskHistory, TaskId, TaskPlan};
    pub use crate::statistics::{RuleStatus, RuleTest, status_of_rule};
    pub use crate::statistics::{TaskVerdict, Verdict, largest_drop};
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
