//! All printing. Results go to stdout, and everything else to stderr.

use crate::report::{self, Document, Format, Report, Whereabouts};
use crate::support::secrets;
use crate::support::text::inert;
use anyhow::{Context, Result};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::OnceLock;

/// The argument of `-C`, which suggested commands must repeat.
static DIR: OnceLock<String> = OnceLock::new();

pub fn note_dir(dir: &Path) {
    DIR.get_or_init(|| dir.display().to_string());
}

fn whereabouts() -> Whereabouts {
    let here = std::env::current_dir().unwrap_or_default();
    let depth = here.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    let steps = DIR.get().map(String::as_str).into_iter().chain(std::iter::repeat_n("..", depth));
    let root = steps.collect::<Vec<_>>().join("/");
    Whereabouts { dir: DIR.get().cloned(), root: (!root.is_empty()).then_some(root) }
}

/// A line for the person at the terminal.
pub fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", inert(&secrets::hidden(message)));
}

/// A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the result")
        }
        _ => Ok(()),
    }
}

/// A sentence to add to an announcement, if the provider has a payer.
pub fn paid_for(provider: &crate::sample::provider::Provider) -> String {
    provider
        .profile()
        .payer
        .as_ref()
        .map(|payer| format!(" Paid for by {payer}."))
        .unwrap_or_default()
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        tell(&format!("warning: {warning}"));
    }
}

pub fn emit(report: &impl Report, format: Format) -> Result<()> {
    emit_as(report, format, || report.document())
}

/// The same, with other words than the report's own.
pub fn emit_as(
    report: &impl Report,
    format: Format,
    words: impl FnOnce() -> Document,
) -> Result<()> {
    let adapted = || {
        let mut document = words();
        whereabouts().adapt(&mut document);
        document
    };
    print(&report::render(report, format, adapted)?)?;
    // The result is in the log already, so a summary that cannot be written changes no exit code.
    if format == Format::Github
        && let Err(error) = add_to_job_summary(report)
    {
        warn(&[format!("cannot write the job summary: {error:#}")]);
    }
    Ok(())
}

fn add_to_job_summary(report: &impl Report) -> Result<()> {
    let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    let mut summary = std::fs::File::options().create(true).append(true).open(file)?;
    Ok(writeln!(summary, "{}", report::markdown::render(&report.document().without_secrets()))?)
}
