//! `prunecheck init`.

use super::Exit;
use crate::report::Format;
use anyhow::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  prunecheck init\n  prunecheck init --workflow")]
pub struct Init {
    /// Write a GitHub Actions workflow that runs `audit` and `score`, and add no tasks
    #[arg(long)]
    workflow: bool,
}

impl Init {
    pub fn run(self, format: Format) -> Result<Exit> {
        let (repo, folder) = super::repository()?;
        super::emit(&crate::commands::init::init(&repo, &folder, self.workflow)?, format)?;
        Ok(Exit::FoundNothing)
    }
}
