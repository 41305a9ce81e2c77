//! Renders results. Each result is first put into words as a `Document`, and each format has one
//! file that turns a document into text and keeps users' and models' text inert.

mod ablation;
mod agreement;
mod audit;
mod behaviour;
mod cards;
mod chart;
mod commands;
mod comparison;
mod csv;
mod diff;
mod doctor;
mod document;
mod draft;
mod forecast;
mod github;
mod history;
mod html;
mod import;
mod junit;
pub mod markdown;
mod next_step;
pub mod page;
mod prune;
mod reach;
mod rehearsal;
mod restoration;
mod rules;
mod sample;
mod scoring;
mod secrets;
mod sessions;
pub mod setup;
mod sizes;
mod tables;
mod terminal;
mod verdict;

pub use commands::{Whereabouts, run_argument};
pub use document::{Block, Document, Table, Tone, Weight};
pub use draft::DraftForecast;
pub use scoring::PacksScored;

use crate::support::text::{thousands, word};
use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Terminal,
    Json,
    Markdown,
    Csv,
    Junit,
    Html,
    /// Annotations and a job summary, for GitHub Actions
    Github,
}

/// A result that every format can show.
pub trait Report: Serialize {
    fn document(&self) -> Document;

    /// Its main table, with plain values.
    fn rows(&self) -> Table;

    /// What passed and failed, for CI. Without cases of its own, its headline is the only one.
    fn cases(&self) -> Vec<Case> {
        let document = self.document();
        let case = |(tone, title): (Tone, &str)| {
            Case::new("prunecheck", "result", tone.into(), title.into())
        };
        document.title().map(case).into_iter().collect()
    }

    /// Whether its Markdown is for a pull request, and so is cut to what GitHub takes.
    fn is_a_summary(&self) -> bool {
        true
    }
}

pub struct Case {
    pub suite: String,
    pub name: String,
    pub status: Status,
    pub message: String,
    /// A file and a line.
    pub place: Option<(String, usize)>,
}

impl Case {
    fn new(suite: &str, name: &str, status: Status, message: String) -> Self {
        Self { suite: suite.into(), name: name.into(), status, message, place: None }
    }
}

#[derive(Clone, Copy)]
pub enum Status {
    Passed,
    Failed,
    NoVerdict,
    Warning,
    Notice,
}

impl From<Tone> for Status {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Good | Tone::Neutral => Self::Passed,
            Tone::Bad => Self::Failed,
            Tone::Unsure => Self::NoVerdict,
        }
    }
}

/// `document` gives the report in words, and is called only for the formats that need that.
pub fn render(
    report: &impl Report,
    format: Format,
    document: impl FnOnce() -> Document,
) -> Result<String> {
    let document = || document().without_secrets();
    let cases = || report.cases().into_iter().map(Case::without_secrets).collect::<Vec<_>>();
    Ok(match format {
        Format::Terminal => terminal::render(&document()),
        Format::Markdown if report.is_a_summary() => markdown::render(&document()),
        Format::Markdown => markdown::render_whole(&document()),
        Format::Json => secrets::json(report)? + "\n",
        Format::Junit => junit::render(&cases())?,
        Format::Html => html::render(&document())?,
        Format::Github => github::render(&cases(), &terminal::render(&document())),
        Format::Csv => csv::render(&report.rows().without_secrets())?,
    })
}

/// "82%". Only a rate that is exactly 0 or 1 is shown as 0% or 100%.
fn percent(rate: f64) -> String {
    let whole = (rate * 100.0).round();
    if whole == 100.0 && rate < 1.0 || whole == 0.0 && rate > 0.0 {
        return format!("{:.1}%", (rate * 100.0).clamp(0.1, 99.9));
    }
    format!("{whole}%")
}

/// "+12%".
fn signed_percent(change: f64) -> String {
    format!("{:+.0}%", (change * 100.0).round() + 0.0)
}

/// "36,914 → 8,890 bytes (-75.9%)". Texts of one size need not be the same.
fn size_change(before: u64, after: u64) -> String {
    if before == after {
        return format!("{} bytes before and after", thousands(after));
    }
    format!("{} → {} bytes{}", thousands(before), thousands(after), growth(before, after))
}

/// The same for a cell of a table.
fn figure_change(before: u64, after: u64) -> String {
    if before == after {
        return thousands(after);
    }
    format!("{} → {}{}", thousands(before), thousands(after), growth(before, after))
}

fn growth(before: u64, after: u64) -> String {
    cell((before > 0).then(|| format!(" ({:+.1}%)", (after as f64 / before as f64 - 1.0) * 100.0)))
}

/// A quantity with as many digits as matter.
fn amount(value: f64) -> String {
    match value.abs() {
        100.0.. => thousands(value.round() as u64),
        1.0.. | 0.0 => format!("{value:.1}"),
        _ => format!("{value:.3}"),
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A share of a pass rate, rounded up.
fn points(share: f64) -> String {
    format!("{:.0} points", (share * 100.0 - 1e-6).ceil().max(0.0))
}
