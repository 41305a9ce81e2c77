//! The witness at work, as the first process of a Linux sandbox.

mod openings;
mod relay;
mod system;
mod tracer;
mod untraceable;
mod writes;

use super::log::MOST_LOG_BYTES;
use super::{Brief, LOG, Record};
use anyhow::{Context, Result};
use openings::Openings;
use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::time::Instant;
use system::{ChildSignals, HeldChild};
use tracer::Tracer;
use writes::Watcher;

/// Records stand at least this many microseconds apart, which leaves room to place others between.
const BETWEEN_RECORDS: u64 = 10;

pub fn run(mut arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let brief = arguments.next().context("the witness has no brief")?;
    let brief: Brief = serde_json::from_slice(brief.as_encoded_bytes())?;
    let child = HeldChild::fork(arguments.collect())?;
    // The relay's threads inherit the blocked signal, so only this one hears of children.
    let signals = ChildSignals::block()?;
    relay::start(&brief)?;

    let mut log = Log::open()?;
    let mut watcher = None;
    let mut openings = None;
    if brief.observes && system::seize(child.id) {
        log.write(&Record::Tracing);
        watcher = Watcher::start(&mut log);
        openings = Openings::start(brief.watched, &mut log);
    }
    let mut tracer = Tracer::new(child.id, brief.stubs, log, watcher, openings);
    child.release();
    let exit = tracer.follow(&signals)?;
    if relay::has_refused_a_connection() {
        tracer.log.write(&Record::RefusedInside);
    }
    Ok(exit as u8)
}

struct Log {
    file: File,
    bytes: u64,
    began: Instant,
    latest: u64,
}

impl Log {
    fn open() -> Result<Self> {
        let file = OpenOptions::new().append(true).open(LOG)?;
        Ok(Self { file, bytes: 0, began: Instant::now(), latest: 0 })
    }

    /// Later than any time that it gave before.
    fn now(&mut self) -> u64 {
        self.latest = (self.began.elapsed().as_micros() as u64).max(self.latest + BETWEEN_RECORDS);
        self.latest
    }

    fn write(&mut self, record: &Record) {
        if self.bytes > MOST_LOG_BYTES {
            return;
        }
        self.append(record);
        if self.bytes > MOST_LOG_BYTES {
            self.append(&Record::LostEverything);
        }
    }

    fn append(&mut self, record: &Record) {
        let line = serde_json::to_string(record).expect("a record is plain data") + "\n";
        self.bytes += line.len() as u64;
        // Only a full disk fails this, and the runner watches for that.
        let _ = self.file.write_all(line.as_bytes());
    }
}
