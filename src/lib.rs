//! Regression tests for agent instructions. DESIGN.md gives the layers and the flow of data.

pub mod ablate;
pub mod audit;
pub mod cli;
pub mod compare;
pub mod config;
pub mod demo;
pub mod doctor;
pub mod git;
pub mod init;
pub mod instructions;
pub mod pack;
pub mod path;
pub mod process;
pub mod provider;
pub mod report;
pub mod runner;
pub mod sandbox;
pub mod score;
pub mod shell;
pub mod stats;
pub mod store;
pub mod text;
pub mod transcript;
pub mod workspace;
pub mod yaml;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
