//! `prunecheck score`.

use super::{FOUND_NOTHING, FOUND_SOMETHING, Selection};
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
    pub fn run(self, format: Format) -> Result<u8> {
        let folder = super::eval_folder()?;
        let all = pack::load(&folder)?;
        let chosen = pack::select(&folder, &all, &self.selection.packs, &self.selection.tasks)?;
        let scoring = score::fixtures::score(&folder, &all, &chosen)?;
        super::emit(&scoring, format)?;
        Ok(if scoring.ok { FOUND_NOTHING } else { FOUND_SOMETHING })
    }
}
