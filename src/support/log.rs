//! prunecheck's own log. A run keeps it as `run.log`, and `PRUNECHECK_LOG=debug` prints it in more detail.

use super::{secrets, text};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{fmt, registry};

pub const VARIABLE: &str = "PRUNECHECK_LOG";

/// Where the lines for a run's log go.
enum Destination {
    /// They wait here until the run has a folder.
    Memory(Vec<u8>),
    File(File),
}

static DESTINATION: Mutex<Destination> = Mutex::new(Destination::Memory(Vec::new()));

/// Starts logging for this process.
pub fn start() -> Result<()> {
    let wanted = std::env::var(VARIABLE).unwrap_or_default();
    let printed: LevelFilter = match wanted.trim() {
        "" => LevelFilter::OFF,
        level => level.parse().ok().with_context(|| {
            format!("{VARIABLE} is `{level}`; set it to debug, info, warn or off")
        })?,
    };
    // The libraries' own events may hold a request's headers.
    let own = |level| Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let to_the_run = fmt::layer().with_target(false).with_writer(|| Lines(add_to_the_run));
    let to_stderr = fmt::layer().with_target(false).with_writer(|| Lines(add_to_stderr));
    let subscriber = registry()
        .with(to_the_run.with_filter(own(LevelFilter::INFO)))
        .with(to_stderr.with_filter(own(printed)));
    Ok(tracing::subscriber::set_global_default(subscriber)?)
}

/// Adds the lines so far to this file, and each later line as it comes.
pub fn keep_in(file: &Path) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(file)?;
    let mut destination = DESTINATION.lock().expect("no thread panics while it logs");
    if let Destination::Memory(lines) = &*destination {
        file.write_all(lines)?;
    }
    *destination = Destination::File(file);
    Ok(())
}

fn add_to_the_run(line: &[u8]) -> io::Result<()> {
    match &mut *DESTINATION.lock().expect("no thread panics while it logs") {
        Destination::Memory(lines) => lines.write_all(line),
        Destination::File(file) => file.write_all(line),
    }
}

fn add_to_stderr(line: &[u8]) -> io::Result<()> {
    io::stderr().write_all(line)
}

/// Takes the secrets out of each event, and passes it on as one line.
struct Lines(fn(&[u8]) -> io::Result<()>);

impl Write for Lines {
    /// The subscriber writes each event whole. A log that cannot be written stops no run.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = text::inert(secrets::hidden(&text).trim_end()).replace('\n', r"\n") + "\n";
        let _ = self.0(line.as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
