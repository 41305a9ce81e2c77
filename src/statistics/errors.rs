//! Errors are no failures, and they must not hide any: they are made up for, or they end the run
//! as incomplete.

use super::{Plan, Role, Rounds, TaskTrials, Trials};
use crate::model::outcome::Checks;
use crate::statistics::counts::{Count, Table, stratified_p};

/// Head's errors are too many once their share of its samples is this much above base's.
const TOO_MANY_MORE: f64 = 1.0 / 3.0 - 1e-9;

/// An arm's errors on some checks, out of its samples.
#[derive(Clone, Copy)]
struct Errors {
    count: u32,
    attempts: u32,
}

impl Errors {
    fn of(task: &TaskTrials, role: Role, rounds: Rounds, checks: Checks) -> Self {
        let attempts = task.attempts(role, rounds);
        Self { count: attempts - task.count(role, rounds, checks).scored, attempts }
    }

    /// Among the samples before round `end`.
    fn before(task: &TaskTrials, role: Role, end: u32, checks: Checks) -> Self {
        Self { count: end - task.count_between(role, 0..end, checks).scored, attempts: end }
    }

    fn share(self) -> f64 {
        f64::from(self.count) / f64::from(self.attempts.max(1))
    }
}

/// Whether an arm, which has had `taken` samples, needs another on account of its errors. Each
/// error costs two more samples, so that a crash that comes back shows up.
///
/// A check that is undecided as often in the other arm says nothing about the instructions, and more
/// samples would not decide it.
pub fn need_making_up(plan: &Plan, task: &TaskTrials, role: Role, taken: u32) -> bool {
    let rounds = task.plan.rounds;
    if taken == 0 || taken >= rounds + (2 * rounds).max(6) {
        return false;
    }
    let other = if role == Role::Base { Role::Head } else { Role::Base };
    task.plan.checks_in(role).each().any(|check| {
        let own = Errors::before(task, role, taken, check);
        if own.count == 0 || own.attempts - own.count >= rounds + own.count {
            return false;
        }
        let is_crash = check == Checks::LIMIT;
        let others = if plan.starts_with_base() {
            Errors::of(task, other, Rounds::First, check).share()
        } else {
            0.0
        };
        is_crash || own.count < own.attempts && own.share() > others
    })
}

/// Whether counting head's errors as failures would show a drop, or miss the threshold.
pub fn could_hide_failures(plan: &Plan, task: &TaskTrials) -> bool {
    if task.outcomes(Role::Head, Rounds::All).all(|outcome| outcome.undecided.is_empty()) {
        return false;
    }
    // Each check is looked at alone too, since one that always fails would mask another's errors.
    let mut sets = task.plan.compared.each().chain([task.plan.compared]);
    could_hide_a_miss(plan, task)
        || plan.compares && sets.any(|checks| could_hide_a_drop(plan, task, checks))
}

fn could_hide_a_miss(plan: &Plan, task: &TaskTrials) -> bool {
    let rounds = Rounds::of(plan.design);
    let threshold = task.plan.threshold;
    plan.bars(&task.plan).into_iter().any(|checks| {
        task.count(Role::Head, rounds, checks).meets(threshold) == Some(true)
            && at_worst(task, rounds, checks).head.meets(threshold) == Some(false)
    })
}

fn could_hide_a_drop(plan: &Plan, task: &TaskTrials, checks: Checks) -> bool {
    let in_head = Errors::of(task, Role::Head, Rounds::All, checks);
    let in_base = Errors::of(task, Role::Base, Rounds::All, checks);
    let mut worst = at_worst(task, Rounds::All, checks);
    if in_base.attempts == 0 {
        // `--quick` never sampled base, which could be passing every time.
        worst.base = Count::new(worst.head.scored, worst.head.scored);
    }
    let are_too_many = in_head.count >= 2 && in_head.share() - in_base.share() >= TOO_MANY_MORE;
    in_head.count > 0 && worst.p_drop() <= plan.alpha
        || are_too_many && worst.head.rate() < worst.base.rate()
}

pub fn could_hide_a_slip(plan: &Plan, trials: &Trials) -> bool {
    let worst = tables_at_worst(trials.as_slice(), Rounds::First);
    worst.is_some_and(|tables| stratified_p(&tables) <= plan.alpha / 2.0)
}

/// A head that crashes where base fails has not improved.
pub fn gain_survives(plan: &Plan, tasks: &[TaskTrials]) -> bool {
    let Some(worst) = tables_at_worst(tasks, Rounds::All) else { return true };
    let swapped: Vec<Table> = worst.into_iter().map(Table::swapped).collect();
    stratified_p(&swapped) <= plan.alpha / 2.0
}

/// The same for a gain that was confirmed in one check.
pub fn gain_survives_in(plan: &Plan, task: &TaskTrials, check: Checks) -> bool {
    Errors::of(task, Role::Head, Rounds::All, check).count == 0
        || at_worst(task, Rounds::All, check).swapped().p_drop() <= plan.alpha / 2.0
}

/// The answer is `None` if head has no errors.
fn tables_at_worst(tasks: &[TaskTrials], rounds: Rounds) -> Option<Vec<Table>> {
    let has_errors =
        tasks.iter().any(|task| Errors::of(task, Role::Head, rounds, task.plan.compared).count > 0);
    has_errors
        .then(|| tasks.iter().map(|task| at_worst(task, rounds, task.plan.compared)).collect())
}

/// The task's counts, with head's errors taken for failures.
fn at_worst(task: &TaskTrials, rounds: Rounds, checks: Checks) -> Table {
    let mut table = task.table(rounds, checks);
    table.head.scored = task.attempts(Role::Head, rounds);
    table
}
