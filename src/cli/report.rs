//! `prunecheck report`.

use crate::compare::{self, Comparison, Ledger};
use crate::config::EvalFolder;
use crate::pack;
use crate::report::Format;
use crate::store::Run;
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck report\n  prunecheck report reports/runs/20270102-093000-abcd --format markdown"
)]
pub struct Rescore {
    /// A stored run's folder or name
    #[arg(default_value = "latest")]
    run: String,
}

impl Rescore {
    pub fn run(self, format: Format) -> Result<u8> {
        let folder = super::eval_folder()?;
        let comparison = judge(&folder, &read(&folder, Run::find(&folder, &self.run)?)?)?;
        super::emit(&comparison, format)?;
        Ok(comparison.verdict.exit_code())
    }
}

/// Scores a stored run with today's checks.
pub fn read(folder: &EvalFolder, run: Run) -> Result<Ledger> {
    Ledger::read(run.with_instructions()?, &pack::load(folder)?)
}

pub fn judge(folder: &EvalFolder, ledger: &Ledger) -> Result<Comparison> {
    compare::summarize(ledger, ledger.run.name(folder))
}
