//! Plumbing that knows nothing of prunecheck: git, child processes, JSON, YAML, paths and text.

pub mod git;
pub mod json;
pub mod path;
pub mod process;
pub mod text;
pub mod truth;
pub mod yaml;
