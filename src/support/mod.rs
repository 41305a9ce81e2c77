//! Plumbing that knows nothing of prunecheck: git, child processes, YAML, paths and text.

pub mod git;
pub mod path;
pub mod process;
pub mod text;
pub mod truth;
pub mod yaml;
