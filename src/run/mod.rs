//! A run from start to end: `runner` takes its samples, `store` keeps them, and `results` works out
//! what reports show.

pub mod results;
pub mod runner;
pub mod store;
