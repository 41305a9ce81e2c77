//! `prunecheck try`.

use super::{Exit, progress};
use crate::commands::rehearsal::Rehearser;
use crate::model::instructions::Ref;
use crate::model::pack;
use crate::report::Format;
use crate::support::git::Repo;
use crate::support::text;
use anyhow::{Result, bail};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck try fix-title                          its `setup`, and then its `verify` commands
  prunecheck try fix-title 'pnpm test' 'gh pr list' these too, as the agent would meet them")]
pub struct Rehearse {
    /// A task, as ID or PACK/ID
    task: String,
    /// Shell commands to run in turn, with the task's files, variables and stubs
    #[arg(value_name = "COMMAND")]
    commands: Vec<String>,
    /// Run no `setup`, to try a stub quickly
    #[arg(long)]
    skip_setup: bool,
    /// Let the commands run with no protection for your files
    #[arg(long)]
    no_sandbox: bool,
}

impl Rehearse {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let named = std::slice::from_ref(&self.task);
        let tasks = pack::select(&folder, &pack::load(&folder)?, &[], named)?;
        let [task] = &tasks[..] else {
            let names = text::list(tasks.iter().map(pack::Task::name), 5);
            bail!("several packs have a task `{}`; name one of {names}", self.task);
        };
        let rehearser = Rehearser {
            folder: &folder,
            at: Ref::resolve(&Repo::discover(&folder.root)?, None)?,
            task: Some(task),
            commands: &self.commands,
            runs_setup: !self.skip_setup,
            is_sandboxed: !self.no_sandbox,
            cancel: &progress::catch_signals()?,
        };
        let rehearsal = rehearser.run()?;
        super::emit(&rehearsal, format)?;
        Ok(Exit::of_check(!rehearsal.setup.has_failed()))
    }
}
