//! The witness's log: one JSON record a line, written as things happen, since a sandbox may be killed.

use crate::model::transcript::Write;
use crate::support::text;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// Past this, the witness gives up and the parser takes over.
pub const MOST_LOG_BYTES: u64 = 128 << 20;
const LARGEST_HASHED: u64 = 16 << 20;

/// Times are in microseconds since the witness began. Each `exec` has a number of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    /// Programs are traced from here on.
    Tracing,
    /// `parent` is the program that forked it, or that it took the place of.
    Started {
        id: usize,
        parent: Option<usize>,
        words: Vec<String>,
        cwd: String,
        at: u64,
    },
    Ended {
        id: usize,
        exit: i32,
        at: u64,
    },
    /// It wrote to a pipe that no one was reading.
    BrokenPipe {
        id: usize,
    },
    /// A child that this program forked found no program to execute, as bash's do for an unknown command.
    NotFound {
        id: usize,
    },
    /// It would not work under a tracer, so its end and its children are not seen.
    Released {
        id: usize,
    },
    Wrote {
        path: String,
        version: String,
        at: u64,
    },
    MovedFolder {
        path: String,
        at: u64,
    },
    LostWrites,
    /// Some program opened one of the watched files.
    Opened {
        path: String,
        at: u64,
    },
    /// Some openings of the watched files are not logged.
    LostOpenings,
    /// The log is full.
    LostEverything,
    /// Something found no listener on its own loopback, or tried the network without the proxy.
    RefusedInside,
}

/// A line that a kill cut short is left out.
pub fn read_records<T: DeserializeOwned>(file: &File) -> std::io::Result<Vec<T>> {
    let mut bytes = Vec::new();
    file.take(2 * MOST_LOG_BYTES).read_to_end(&mut bytes)?;
    let lines = bytes.split(|byte| *byte == b'\n');
    Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
}

/// The same, but the next reading starts where this one did.
pub fn peek_at_records<T: DeserializeOwned>(mut file: &File) -> std::io::Result<Vec<T>> {
    let start = file.stream_position()?;
    let records = read_records(file);
    file.seek(SeekFrom::Start(start))?;
    records
}

/// A short name for what a file holds, and for whether it is executable.
pub fn version(file: &Path) -> String {
    let Ok(about) = file.symlink_metadata() else { return Write::MISSING.into() };
    let content = if about.is_symlink() {
        file.read_link().unwrap_or_default().into_os_string().into_vec()
    } else if !about.is_file() {
        return Write::MISSING.into();
    } else if about.len() > LARGEST_HASHED {
        format!("{} {} {}", about.len(), about.mtime(), about.mtime_nsec()).into_bytes()
    } else {
        std::fs::read(file).unwrap_or_default()
    };
    let is_executable = about.permissions().mode() & 0o100 != 0;
    format!("{}{}", if is_executable { "x" } else { "f" }, &text::digest(content)[..8])
}
