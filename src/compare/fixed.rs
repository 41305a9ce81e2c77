//! The exact tests on the first N rounds, and the evidence that every design ends in.

use super::trials::{Direction, TaskTrials, each_check};
use crate::score::Mask;
use crate::stats::{Count, Table, smallest_p, stratified_p, tarone_level};

/// The most that a run's chance of a false regression may be. Half goes to the pack as a whole and
/// half to its tasks.
pub const ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Change {
    #[default]
    NotDetected,
    /// Neither confirmed nor cleared, on these checks.
    Suspect(Mask),
    Confirmed(Mask),
}

/// What the samples show in one direction.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    pub tasks: Vec<Change>,
    pub pack: Change,
}

impl Change {
    pub fn is_confirmed(self) -> bool {
        matches!(self, Self::Confirmed(_))
    }
}

impl Evidence {
    pub fn is_confirmed(&self) -> bool {
        self.tasks.iter().chain([&self.pack]).any(|change| change.is_confirmed())
    }

    pub fn has_suspect(&self) -> bool {
        self.tasks.iter().chain([&self.pack]).any(|change| matches!(change, Change::Suspect(_)))
    }
}

/// The first N rounds, with each sample that is still missing filled in against the change. What
/// holds then would hold however the run ended, so stopping early adds no false alarm.
fn worst_case(task: &TaskTrials, direction: Direction, checks: Mask) -> Table {
    let Table { base, head } = direction.orient(task.table(task.first(), checks));
    let [better, worse] = direction.arms().map(|arm| task.missing(arm));
    Table { base: base + Count::new(0, better), head: head + Count::new(worse, worse) }
}

/// The task as a whole; and, where it fails so often that one check could hide another's collapse,
/// each check that fares differently. The choice does not look at which arm a sample is from.
fn measures(task: &TaskTrials) -> Vec<Mask> {
    let both =
        || Direction::Drop.arms().into_iter().flat_map(|arm| task.outcomes(arm, task.first()));
    let column = |checks: Mask| both().map(|outcome| outcome.passes(checks)).collect::<Vec<_>>();
    let (mut masks, mut columns) = (vec![task.compared], vec![column(task.compared)]);
    let scored = columns[0].iter().flatten().count();
    if 2 * columns[0].iter().filter(|pass| **pass == Some(false)).count() >= scored {
        for check in each_check(task.compared) {
            let own = column(check);
            if own.contains(&Some(false)) && !columns.contains(&own) {
                masks.push(check);
                columns.push(own);
            }
        }
    }
    masks
}

/// Tests each task at a family-wise `alpha`. Also says whether any task could have reached it.
pub fn tasks(trials: &[TaskTrials], direction: Direction, alpha: f64) -> (Vec<Change>, bool) {
    let each = trials
        .iter()
        .enumerate()
        .flat_map(|(at, task)| measures(task).into_iter().map(move |checks| (at, checks)));
    let tested: Vec<(usize, Mask)> = each
        .filter(|(at, checks)| direction == Direction::Drop || *checks == trials[*at].compared)
        .collect();
    let tables: Vec<Table> =
        tested.iter().map(|(at, checks)| worst_case(&trials[*at], direction, *checks)).collect();
    let is_whole =
        trials.iter().all(|task| direction.arms().map(|arm| task.missing(arm)) == [0, 0]);
    let most = || trials.iter().map(|task| 1 + each_check(task.compared).count()).sum::<usize>();
    let level = if is_whole { tarone_level(&tables, alpha) } else { alpha / most() as f64 };
    let mut changes = vec![Change::NotDetected; trials.len()];
    for ((at, checks), table) in tested.into_iter().zip(&tables) {
        changes[at] = match (changes[at], table.p_drop()) {
            (Change::NotDetected | Change::Suspect(_), p) if p <= level => {
                Change::Confirmed(checks)
            }
            (Change::NotDetected, p) if p <= ALPHA => Change::Suspect(checks),
            (known, _) => known,
        };
    }
    (changes, tables.iter().any(|table| smallest_p(*table) <= level))
}

/// The whole `--fixed` rule.
pub fn evidence(trials: &[TaskTrials], direction: Direction) -> Evidence {
    let tables: Vec<Table> =
        trials.iter().map(|task| worst_case(task, direction, task.compared)).collect();
    let pack = if stratified_p(&tables) <= ALPHA / 2.0 {
        Change::Confirmed(0)
    } else {
        Change::NotDetected
    };
    Evidence { tasks: tasks(trials, direction, ALPHA / 2.0).0, pack }
}
