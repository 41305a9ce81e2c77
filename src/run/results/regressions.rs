//! Finds the stored runs that confirmed a regression in some comparison.

use super::ScoredRun;
use crate::model::pack::Task;
use crate::run::store::{Fingerprint, Run, RunKind};
use crate::statistics::{Ruling, Verdict};

/// Those of these runs that `is_wanted` picks and whose regression stands under today's checks, each with
/// its ruling. A run that does not open is passed over.
pub fn regressions(
    runs: impl IntoIterator<Item = Run>,
    today: &[Task],
    is_wanted: impl Fn(&Fingerprint) -> bool,
) -> Vec<(ScoredRun, Ruling)> {
    let mut found = Vec::new();
    for run in runs {
        // A run that was killed has stored no verdict, and may have confirmed a drop all the same.
        let may_have_regressed =
            run.manifest.stored_verdict().is_none_or(|it| it == Verdict::Regression);
        if run.manifest.kind != RunKind::Compare || !may_have_regressed {
            continue;
        }
        let Ok(run) = run.with_instructions() else { continue };
        if !is_wanted(&Fingerprint::of(&run.manifest)) {
            continue;
        }
        let Ok(run) = ScoredRun::read(run, today) else { continue };
        let ruling = run.ruling();
        if ruling.verdict == Verdict::Regression {
            found.push((run, ruling));
        }
    }
    found
}
