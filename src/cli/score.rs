//! `prunecheck score`.

use super::{Exit, Selection};
use crate::commands::audit::{self, RuleCensus, Snapshot};
use crate::model::instructions::Ref;
use crate::model::pack::{self, Packs};
use crate::report::{Format, PacksScored};
use crate::score;
use crate::support::git::Repo;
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
        let all = Packs::load(&folder)?;
        let chosen = self.selection.choose(&folder, &all.tasks)?;
        pack::refuse_mistakes(&chosen)?;
        let scoring = score::fixtures::score(&folder, &all.tasks, &chosen)?;
        // Fixtures can be scored outside any repository.
        let today = match Repo::discover(&folder.root) {
            Ok(repo) => Some(Snapshot::open(&repo, &folder, Ref::resolve(&repo, None)?)?),
            Err(_) => None,
        };
        let chosen = Packs { tasks: chosen, skips: all.skips.clone() };
        let scored = PacksScored {
            scoring,
            findings: audit::check_packs(&folder, &chosen, today.as_ref())?,
            rules: today.map(|today| RuleCensus::take(&folder, &today, &all)).transpose()?,
        };
        super::emit(&scored, format)?;
        let has_fixtures = !scored.scoring.fixtures.is_empty();
        let dir = folder.name("fixtures");
        ensure!(has_fixtures, "found no fixtures to score; add some as {dir}/PACK/TASK/NAME.yaml");
        Ok(Exit::of_check(scored.scoring.ok))
    }
}
