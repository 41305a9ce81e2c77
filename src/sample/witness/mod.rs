//! What runs inside a sandbox on prunecheck's behalf, and the reading of what it saw.
//!
//! The witness is a copy of this program that is the sandbox's first process. It relays the network,
//! traces the programs that start, and watches the repository's files.

mod account;
#[cfg(target_os = "linux")]
mod inside;
mod log;
mod origin;
mod processes;
pub mod stub;

pub use account::Account;
pub use log::{Record, peek_at_records, read_records, version};

use crate::support::path::Glob;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::net::SocketAddr;

/// The first argument that turns this program into a witness.
pub const ARGUMENT: &str = "--witness";
/// Where a sandbox shows the witness its log, and the socket of its gateway.
pub const LOG: &str = "/run/prunecheck/log";
pub const GATEWAY: &str = "/run/prunecheck/gateway";

/// What the witness is to do besides starting its program.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Brief {
    /// Whether to record programs and writes.
    pub observes: bool,
    /// The port on which to offer the gateway as an HTTP proxy.
    pub proxy: Option<u16>,
    /// The user's own ports that are to answer at the same address inside.
    pub forwarded: Vec<SocketAddr>,
    /// No real program of these names may run.
    pub stubs: Vec<String>,
    /// Each opening of a file that matches one of these is logged.
    pub watched: Vec<Glob>,
}

/// Runs `BRIEF PROGRAM ARGS...` and returns the program's exit code.
#[cfg(target_os = "linux")]
pub fn main(arguments: impl Iterator<Item = OsString>) -> anyhow::Result<u8> {
    inside::run(arguments)
}

#[cfg(not(target_os = "linux"))]
pub fn main(_: impl Iterator<Item = OsString>) -> anyhow::Result<u8> {
    anyhow::bail!("the witness needs Linux")
}
