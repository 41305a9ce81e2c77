//! `prunecheck show`.

use super::Exit;
use crate::report::Format;
use crate::run::store::Run;
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck show                  the latest run's first failure at head\n  prunecheck show 17\n  prunecheck show add-migration"
)]
pub struct Show {
    /// A sample's number, or a task: its first failure at head is shown
    sample: Option<String>,
    /// A stored run's folder or name
    #[arg(default_value = "latest")]
    run: String,
}

impl Show {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let run = super::report::read(&folder, Run::find(&folder, &self.run)?)?;
        super::emit(&run.view(run.pick(self.sample.as_deref())?)?, format)?;
        Ok(Exit::FoundNothing)
    }
}
