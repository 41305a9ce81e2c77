//! Finds where a check's pass rate shifted, in a row of separate runs.
//!
//! Each check is split at every run, into the samples before it and those from it on, and the split that
//! chance explains least is kept. Separate runs are not interleaved, so even a sure shift says that
//! something changed, and not what.

use super::counts::{Count, Table, tarone_level};
use serde::Serialize;

const ALPHA: f64 = 0.05;
/// A smaller shift is not reported unless it is sure.
const LEAST_POSSIBLE_SHIFT: f64 = 0.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RateShift {
    /// The position of the check.
    pub check: usize,
    /// The position of the first run after the shift.
    pub run: usize,
    pub before: Count,
    pub after: Count,
    /// Fisher's one-sided p, in the direction of the shift.
    pub p: f64,
    pub certainty: Certainty,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Certainty {
    /// If no check had shifted, at most one history in twenty would have a shift that is called this.
    Sure,
    /// It is large, and would be sure if no other check and no other run had been looked at.
    Possible,
}

/// `checks` has each check's count in each run, oldest first. The surest shift comes first.
pub fn shifts(checks: &[Vec<Count>]) -> Vec<RateShift> {
    let splits: Vec<Vec<(usize, Table)>> = checks.iter().map(|counts| splits(counts)).collect();
    let tables = splits.iter().flatten().flat_map(|(_, table)| [*table, table.swapped()]);
    let level = tarone_level(&tables.collect::<Vec<_>>(), ALPHA);
    let mut shifts = Vec::new();
    for (check, splits) in splits.into_iter().enumerate() {
        let lasting = splits.into_iter().filter(|(_, table)| has_lasted(*table, &checks[check]));
        let tested = lasting.map(|(run, table)| (run, table, p_of(table)));
        let Some((run, table, p)) = tested.min_by(|a, b| a.2.total_cmp(&b.2)) else { continue };
        let size = (rate(table.base) - rate(table.head)).abs();
        let certainty = if p <= level {
            Certainty::Sure
        } else if p <= ALPHA + 1e-9 && size >= LEAST_POSSIBLE_SHIFT {
            Certainty::Possible
        } else {
            continue;
        };
        shifts.push(RateShift { check, run, before: table.base, after: table.head, p, certainty });
    }
    shifts.sort_by(|a, b| a.p.total_cmp(&b.p));
    shifts
}

fn rate(count: Count) -> f64 {
    count.rate().unwrap_or_default()
}

/// Whether the latest run is more like the samples after the split than those before it.
fn has_lasted(table: Table, counts: &[Count]) -> bool {
    let latest = counts.iter().rev().find_map(|count| count.rate()).unwrap_or_default();
    (latest - rate(table.head)).abs() <= (latest - rate(table.base)).abs()
}

fn p_of(table: Table) -> f64 {
    if rate(table.head) < rate(table.base) { table.p_drop() } else { table.swapped().p_drop() }
}

/// Each run that has samples, with the counts before it and from it on. A check that always gave the same
/// result has none.
fn splits(counts: &[Count]) -> Vec<(usize, Table)> {
    let all: Count = counts.iter().copied().sum();
    if all.passed == 0 || all.failed() == 0 {
        return Vec::new();
    }
    let mut splits = Vec::new();
    for run in (1..counts.len()).filter(|run| counts[*run].scored > 0) {
        let [base, head]: [Count; 2] =
            [&counts[..run], &counts[run..]].map(|it| it.iter().copied().sum());
        if base.scored > 0 {
            splits.push((run, Table { base, head }));
        }
    }
    splits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_three(passes: &[u32]) -> Vec<Count> {
        passes.iter().map(|passed| Count::new(*passed, 3)).collect()
    }

    #[test]
    fn a_shift_is_placed_at_its_first_run_and_grows_sure_as_it_lasts() {
        let found = |passes: &[u32]| -> Vec<_> {
            let checks = [of_three(&vec![3; passes.len()]), of_three(passes)];
            shifts(&checks).iter().map(|it| (it.check, it.run, it.certainty)).collect()
        };
        assert_eq!(found(&[3, 0]), [(1, 1, Certainty::Possible)]);
        assert_eq!(found(&[3, 3, 3, 0, 1, 0]), [(1, 3, Certainty::Sure)]);
        assert_eq!(found(&[0, 0, 0, 3, 3]), [(1, 3, Certainty::Sure)]);
        assert_eq!(found(&[3, 3, 2, 3, 2]), []);
        assert_eq!(found(&[3, 3, 3, 3, 3, 3, 0, 3, 3, 3, 3, 3]), []);
    }

    #[test]
    fn noise_is_seldom_called_a_sure_shift() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut is_alarmed = || {
            let mut run = |_| (0..3).map(|_| random.f64() < 0.7).collect::<Count>();
            let checks: Vec<Vec<Count>> = (0..20).map(|_| (0..8).map(&mut run).collect()).collect();
            shifts(&checks).iter().any(|shift| shift.certainty == Certainty::Sure)
        };
        assert!((0..200).filter(|_| is_alarmed()).count() <= 10);
    }
}
