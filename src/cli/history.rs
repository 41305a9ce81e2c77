//! `prunecheck history`.

use super::{Exit, Selection};
use crate::model::pack::{self, Task};
use crate::report::Format;
use crate::run::results::history::{Filter, history};
use anyhow::Result;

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
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let all = pack::load(&folder)?;
        let mut filter =
            Filter { provider: self.provider.as_deref(), tasks: None, last: self.last };
        if !self.selection.is_everything() {
            filter.tasks =
                Some(self.selection.choose(&folder, &all)?.iter().map(Task::name).collect());
        }
        let history = history(&folder, &all, &filter);
        super::warn(&history.warnings);
        super::emit(&history, format)?;
        Ok(Exit::FoundNothing)
    }
}
