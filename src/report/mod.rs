//! Renders results. Each result is first put into words as a `Document`, and each format has one
//! file that turns a document into text and keeps users' and models' text inert.

mod ablation;
mod audit;
mod behaviour;
pub mod cards;
mod comparison;
mod csv;
mod doctor;
mod document;
mod draft;
mod forecast;
mod github;
mod history;
pub mod html;
mod import;
mod junit;
pub mod markdown;
mod next_step;
mod reach;
mod removals;
mod restoration;
mod sample;
mod scoring;
mod sessions;
pub mod setup;
mod tables;
mod terminal;

pub use document::{Block, Document, Table, Tone, Trend, TrendPoint};
pub use draft::DraftForecast;
pub use scoring::PacksScored;

use crate::text::word;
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
        let headline = self.document().0.into_iter().find_map(|block| {
            if let Block::Headline(tone, text) = block { Some((tone, text)) } else { None }
        });
        let case = |(tone, message): (Tone, String)| Case {
            suite: "prunecheck".into(),
            name: "result".into(),
            status: tone.into(),
            message,
            place: None,
        };
        headline.map(case).into_iter().collect()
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
            Tone::Good => Self::Passed,
            Tone::Bad => Self::Failed,
            Tone::Unsure => Self::NoVerdict,
        }
    }
}

pub fn render(report: &impl Report, format: Format) -> Result<String> {
    Ok(match format {
        Format::Terminal => terminal::render(&report.document()),
        Format::Markdown => markdown::render(&report.document()),
        Format::Json => serde_json::to_string_pretty(report)? + "\n",
        Format::Junit => junit::render(&report.cases())?,
        Format::Html => html::render(&report.document())?,
        Format::Github => github::render(&report.cases(), &terminal::render(&report.document())),
        Format::Csv => csv::render(&report.rows())?,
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

/// "36,914 → 8,890 bytes (-75.9%)".
fn size_change(before: u64, after: u64) -> String {
    let [from, to] = [before, after].map(crate::text::thousands);
    match before {
        _ if before == after => format!("{to} bytes, unchanged"),
        0 => format!("0 → {to} bytes"),
        _ => format!("{from} → {to} bytes ({:+.1}%)", (after as f64 / before as f64 - 1.0) * 100.0),
    }
}

/// A quantity with as many digits as matter.
fn amount(value: f64) -> String {
    match value.abs() {
        100.0.. => crate::text::thousands(value.round() as u64),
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
