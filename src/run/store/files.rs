//! Writes files so that a failure leaves no half of one.

use anyhow::{Context, Result};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

/// Writes a file unless it exists, and says whether it did.
pub fn write_new(file: &Path, text: &str) -> Result<bool> {
    let write = || {
        fs::create_dir_all(file.parent().unwrap_or(file))?;
        File::create_new(file)?
            .write_all(text.as_bytes())
            .inspect_err(|_| drop(fs::remove_file(file)))
    };
    match write() {
        Err(_) if file.symlink_metadata().is_ok() => Ok(false),
        result => result.map(|()| true).with_context(|| format!("cannot write {}", file.display())),
    }
}

/// Replaces a file in one step.
pub fn write_whole(file: &Path, bytes: &[u8]) -> Result<()> {
    let draft = file.with_extension(format!("part{}", std::process::id()));
    let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, file));
    written
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", file.display()))
}
