//! Reads the runs that an eval folder already holds, for the commands that look back at them.

use super::ScoredRun;
use crate::model::config::EvalFolder;
use crate::model::pack::Task;
use crate::run::store::{Catalog, Fingerprint, Run, RunKind};
use crate::statistics::{Ruling, Verdict};
use anyhow::{Result, bail};

pub struct StoredRuns {
    /// Oldest first, and without their instructions or their samples.
    pub runs: Vec<Run>,
    /// Why each run that was found not to open is left out.
    pub warnings: Vec<String>,
}

impl StoredRuns {
    /// The folder's runs that `is_wanted` picks.
    pub fn such(folder: &EvalFolder, is_wanted: impl Fn(&Run) -> bool) -> Self {
        let catalog = Catalog::read(folder);
        let warnings = catalog.warnings();
        Self { runs: catalog.runs.into_iter().filter(is_wanted).collect(), warnings }
    }

    /// Each run in turn, scored with today's checks. A run is read only when it is asked for.
    pub fn scored<'a>(
        &'a mut self,
        today: &'a [Task],
    ) -> impl DoubleEndedIterator<Item = ScoredRun> + 'a {
        self.runs.iter().filter_map(|run| {
            let scored =
                run.clone().with_instructions().and_then(|run| ScoredRun::read(run, today));
            scored.map_err(|error| self.warnings.push(format!("{error:#}; it is left out"))).ok()
        })
    }

    /// The comparisons that `is_wanted` picks and whose regression stands under today's checks, each with
    /// its ruling. It fails if one that confirmed a regression has lost its samples, since forgetting that
    /// run would let the next one pass.
    pub fn regressions(
        self,
        today: &[Task],
        is_wanted: impl Fn(&Fingerprint) -> bool,
    ) -> Result<Vec<(ScoredRun, Ruling)>> {
        let mut found = Vec::new();
        for run in self.runs {
            // A run that was killed has stored no verdict, and may have confirmed a drop all the same.
            let verdict = run.manifest.stored_verdict();
            if run.manifest.kind != RunKind::Compare
                || verdict.is_some_and(|it| it != Verdict::Regression)
            {
                continue;
            }
            let name = run.folder_name();
            // Without its instructions, nothing tells which change it was about.
            let Ok(run) = run.with_instructions() else { continue };
            if !is_wanted(&Fingerprint::of(&run.manifest)) {
                continue;
            }
            let run = match ScoredRun::read(run, today) {
                Ok(run) => run,
                Err(_) if verdict.is_none() => continue,
                Err(error) => bail!(
                    "the run {name} confirmed a regression of this change, and no longer opens ({error:#}); \
                     restore it, or delete its folder"
                ),
            };
            let ruling = run.ruling();
            if ruling.verdict == Verdict::Regression {
                found.push((run, ruling));
            }
        }
        Ok(found)
    }
}
