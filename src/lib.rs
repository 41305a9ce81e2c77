//! Regression tests for agent instructions. DESIGN.md gives the layers and the flow of data.

pub mod config;
pub mod git;
pub mod instructions;
pub mod pack;
pub mod path;
pub mod process;
pub mod score;
pub mod shell;
pub mod stats;
pub mod text;
pub mod transcript;
pub mod yaml;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
