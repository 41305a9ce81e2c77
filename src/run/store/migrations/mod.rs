//! Opens the runs that earlier releases stored. Each older format becomes the next, so the rest of the
//! program knows only today's.

mod format_1;
mod format_2;
mod format_2_parts;

pub use format_2::{TaskDependencies, finish, migrate as from_format_2};

use super::Manifest;
use anyhow::Result;

pub fn from_format_1(text: &[u8]) -> Result<Manifest> {
    from_format_2(&serde_json::to_vec(&format_1::migrate(text)?)?)
}
