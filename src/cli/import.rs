//! `prunecheck import`.

use super::Exit;
use crate::report::Format;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck import .                                  every eval in this repository
  prunecheck import skills/pdf/evals/evals.json
  prunecheck import plugins/review/evals")]
pub struct Import {
    /// Eval files of skill-creator or `claude plugin eval`, or folders that hold some
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Import {
    pub fn run(self, format: Format) -> Result<Exit> {
        let (repo, folder) = super::repository()?;
        super::emit(&crate::commands::import::import(&repo, &folder, &self.paths)?, format)?;
        Ok(Exit::FoundNothing)
    }
}
