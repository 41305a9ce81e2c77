//! Plumbing that knows nothing of prunecheck: git, child processes, JSON, YAML, paths and text.

pub mod git;
pub mod json;
pub mod log;
pub mod path;
pub mod process;
pub mod redact;
pub mod secrets;
pub mod text;
pub mod truth;
pub mod yaml;
