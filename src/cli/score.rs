//! `prunecheck score`.

use super::{Exit, Selection};
use crate::commands::audit;
use crate::model::pack::{self, Packs};
use crate::report::{Format, PacksScored};
use crate::score;
use anyhow::{Result, ensure};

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
        let Packs { tasks: all, skips } = Packs::load(&folder)?;
        let chosen = self.selection.choose(&folder, &all)?;
        pack::refuse_mistakes(&chosen)?;
        let scoring = score::fixtures::score(&folder, &all, &chosen)?;
        let findings = audit::check_packs(&folder, &Packs { tasks: chosen, skips })?;
        let scored = PacksScored { scoring, findings };
        let has_fixtures = !scored.scoring.fixtures.is_empty();
        if has_fixtures || !scored.findings.is_empty() {
            super::emit(&scored, format)?;
        }
        let dir = folder.name("fixtures");
        ensure!(has_fixtures, "found no fixtures to score; add some as {dir}/PACK/TASK/NAME.yaml");
        Ok(Exit::of_check(scored.scoring.ok))
    }
}
