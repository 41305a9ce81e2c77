//! `prunecheck history`.

use super::{Exit, Selection};
use crate::model::pack::{Packs, Task};
use crate::report::Format;
use crate::run::results::history::{Filter, history};
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck history\n  prunecheck history --provider claude --task add-migration --format csv"
)]
pub struct History {
    /// The provider to follow [default: the configured one, or that of the latest run]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The model to follow, as the provider names it [default: that of its latest run]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The branch to follow [default: the one that is checked out]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// How many of the latest runs to show
    #[arg(long, value_name = "N", default_value = "30")]
    last: std::num::NonZeroUsize,
}

impl History {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let packs = Packs::load(&folder)?;
        let mut filter = Filter {
            provider: self.provider.as_deref(),
            model: self.model.as_deref(),
            branch: self.branch.as_deref(),
            tasks: None,
            last: self.last.get(),
        };
        if !self.selection.is_everything() {
            filter.tasks = Some(
                self.selection.choose(&folder, &packs.tasks)?.iter().map(Task::name).collect(),
            );
        }
        let history = history(&folder, &packs, &filter)?;
        super::warn(&history.warnings);
        super::emit(&history, format)?;
        Ok(Exit::FoundNothing)
    }
}
