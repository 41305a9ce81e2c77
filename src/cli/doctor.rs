//! `prunecheck doctor`.

use super::{Exit, progress};
use crate::report::Format;
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck doctor\n  prunecheck doctor main --provider gemini"
)]
pub struct Doctor {
    /// A git ref [default: the working tree]
    #[arg(value_name = "REF")]
    at: Option<String>,
    /// Only this provider [default: those configured, and the agents on PATH]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Start agents with no protection for your files
    #[arg(long)]
    no_sandbox: bool,
}

impl Doctor {
    pub fn run(self, format: Format) -> Result<Exit> {
        let (_, folder) = super::repository()?;
        let diagnosis = crate::commands::doctor::examine(
            &folder,
            self.at.as_deref(),
            self.provider.as_deref(),
            !self.no_sandbox,
            &progress::catch_signals()?,
        )?;
        super::emit(&diagnosis, format)?;
        Ok(Exit::of_check(diagnosis.ok))
    }
}
