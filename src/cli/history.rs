//! `prunecheck history`.

use super::{FOUND_NOTHING, Selection};
use crate::compare::history::history;
use crate::pack::{self, Task};
use crate::report::Format;
use anyhow::Result;
use std::collections::HashSet;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck history\n  prunecheck history --provider claude --task add-migration --format csv"
)]
pub struct History {
    /// Only runs with this provider
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// How many of the latest runs to show
    #[arg(long, value_name = "N", default_value = "30")]
    last: usize,
}

impl History {
    pub fn run(self, format: Format) -> Result<u8> {
        let (folder, Selection { packs, tasks }) = (super::eval_folder()?, &self.selection);
        let all = pack::load(&folder)?;
        let chosen = (packs.len() + tasks.len() > 0)
            .then(|| pack::select(&folder, &all, packs, tasks))
            .transpose()?;
        let names: Option<HashSet<String>> =
            chosen.map(|tasks| tasks.iter().map(Task::name).collect());
        let keep = |task: &Task| names.as_ref().is_none_or(|names| names.contains(&task.name()));
        super::emit(&history(&folder, &all, &keep, self.provider.as_deref(), self.last)?, format)?;
        Ok(FOUND_NOTHING)
    }
}
