//! `prunecheck doctor`.

use super::{Exit, progress};
use crate::commands::doctor::{self, Visit};
use crate::report::Format;
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck doctor\n  prunecheck doctor main --provider gemini\n  prunecheck doctor --setup"
)]
pub struct Doctor {
    /// A git ref [default: the working tree]
    #[arg(value_name = "REF")]
    at: Option<String>,
    /// Only this provider [default: those configured, and the agents on PATH]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Also run the repository's `setup`, in a fresh copy as for a sample
    #[arg(long)]
    setup: bool,
    /// Start agents with no protection for your files
    #[arg(long)]
    no_sandbox: bool,
}

impl Doctor {
    pub fn run(self, format: Format) -> Result<Exit> {
        let (_, folder) = super::repository()?;
        let visit = Visit {
            at: self.at.as_deref(),
            provider: self.provider.as_deref(),
            runs_setup: self.setup,
            is_sandboxed: !self.no_sandbox,
        };
        let diagnosis = doctor::examine(&folder, &visit, &progress::catch_signals()?)?;
        super::emit(&diagnosis, format)?;
        Ok(Exit::of_check(diagnosis.ok))
    }
}
