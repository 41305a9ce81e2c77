//! `prunecheck sessions`.

use super::Exit;
use crate::commands::sessions::{self, Prompts};
use crate::model::pack;
use crate::report::Format;
use crate::sample::provider::agent::logs::Index;
use crate::support::git::Tree;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck sessions                     this repository's, from the agents' usual folders
  prunecheck sessions ~/team-logs         logs from any machine
  prunecheck sessions --format json")]
pub struct Sessions {
    /// Logs of Claude Code, Codex or Copilot, or folders of them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Quote the request that led to each miss
    #[arg(long)]
    prompts: bool,
}

impl Sessions {
    pub fn run(self, format: Format) -> Result<Exit> {
        let (repo, folder) = super::repository()?;
        let tasks = pack::load(&folder)?;
        let files = Tree::working(&repo)?;
        let index = if self.paths.is_empty() {
            sessions::folders::index(&files)
        } else {
            Index::of_paths(&self.paths)?
        };
        let prompts = if self.prompts { Prompts::Quoted } else { Prompts::Hidden };
        super::emit(&sessions::survey(&index, &folder, &files, &tasks, prompts)?, format)?;
        Ok(Exit::FoundNothing)
    }
}
