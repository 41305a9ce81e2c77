//! Reads the runs that an eval folder already holds, for the commands that look back at them.

use super::ScoredRun;
use crate::model::config::EvalFolder;
use crate::model::pack::Task;
use crate::run::store::{Catalog, Fingerprint, Run, RunKind};
use crate::statistics::{Ruling, Verdict};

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
    /// its ruling.
    pub fn regressions(
        mut self,
        today: &[Task],
        is_wanted: impl Fn(&Fingerprint) -> bool,
    ) -> Vec<(ScoredRun, Ruling)> {
        self.runs.retain(|run| {
            // A run that was killed has stored no verdict, and may have confirmed a drop all the same.
            let may_have_regressed =
                run.manifest.stored_verdict().is_none_or(|it| it == Verdict::Regression);
            run.manifest.kind == RunKind::Compare
                && may_have_regressed
                && run
                    .clone()
                    .with_instructions()
                    .is_ok_and(|run| is_wanted(&Fingerprint::of(&run.manifest)))
        });
        let mut found = Vec::new();
        for run in self.scored(today) {
            let ruling = run.ruling();
            if ruling.verdict == Verdict::Regression {
                found.push((run, ruling));
            }
        }
        found
    }
}
