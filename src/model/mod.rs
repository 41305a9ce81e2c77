//! The things that every other part speaks of: configuration, packs, instructions, transcripts and
//! outcomes.

pub mod config;
pub mod instructions;
pub mod outcome;
pub mod pack;
pub mod shell;
pub mod transcript;
