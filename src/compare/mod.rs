//! From stored samples to a verdict, and what to sample next.

pub mod behaviour;
mod ceiling;
pub mod effort;
pub mod fixed;
pub mod history;
mod ledger;
pub mod policy;
mod result;
pub mod simulate;
mod summary;
pub mod trials;
mod verdict;

pub use ceiling::Ceiling;
pub use ledger::{Entry, Ledger};
pub use result::*;
pub use summary::summarize;
