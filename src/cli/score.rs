//! `prunecheck score`.

use super::{Exit, Selection};
use crate::report::Format;
use crate::{pack, score};
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck score\n  prunecheck score --pack routing --format json"
)]
pub struct Score {
    #[command(flatten)]
    selection: Selection,
}

impl Score {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let all = pack::load(&folder)?;
        let chosen = self.selection.choose(&folder, &all)?;
        let scoring = score::fixtures::score(&folder, &all, &chosen)?;
        super::emit(&scoring, format)?;
        Ok(Exit::of_check(scoring.ok))
    }
}
