//! The exact tests of `--fixed`: Fisher's for each task, and its stratified form for the pack.

use super::evidence::Changes;
use super::slot::Direction;
use super::{Change, Design, Evidence, PerTask, Plan, Role, Rounds, TaskId, TaskTrials, Trials};
use crate::model::outcome::Checks;
use crate::statistics::counts::{Count, Table, stratified_p, tarone_level};

/// A drop of this much is never cleared by a test that was too weak to confirm it.
const LARGE_DROP: f64 = 0.45;

pub fn evidence(plan: &Plan, trials: &Trials, rounds: Rounds) -> Evidence {
    let slots = plan.first_rounds().concat();
    let drops = changes(plan, trials, Direction::Drop, rounds);
    let finished = trials.with_ids().filter(|(_, task)| can_clear(plan, task));
    let cleared =
        finished.map(|(id, task)| (id, cleared_checks(plan, task, drops.tasks[id], rounds)));
    Evidence {
        cleared_checks: cleared.collect(),
        drops,
        gains: changes(plan, trials, Direction::Gain, rounds),
        missing: slots.into_iter().filter(|slot| trials.get(*slot).is_none()).count(),
        ..Evidence::pending(plan)
    }
}

/// The checks that raise no suspicion. A drop that is put down to none of them leaves all in doubt.
fn cleared_checks(plan: &Plan, task: &TaskTrials, drop: Change, rounds: Rounds) -> Checks {
    let checks = task.plan.compared;
    let suspected: Checks =
        checks.each().filter(|check| raises_suspicion(plan, task.table(rounds, *check))).collect();
    if suspected.is_empty() && drop != Change::Cleared {
        Checks::NONE
    } else {
        checks.without(suspected)
    }
}

/// The part of alpha that goes to gains.
const GAIN_SHARE: f64 = 0.3;

pub fn changes(plan: &Plan, trials: &Trials, direction: Direction, rounds: Rounds) -> Changes {
    let tests = Tests::of(trials, direction, rounds);
    let level = level(plan, trials, direction, &tests);
    let confirmed = tests.confirmed(trials, level);
    let mut tasks =
        trials.map(|task| if can_clear(plan, task) { Change::Cleared } else { Change::Pending });
    for test in &tests.0 {
        if raises_suspicion(plan, test.table) {
            tasks[test.task] = Change::Suspect;
        }
    }
    for (task, checks) in confirmed.with_ids() {
        tasks[task] = checks.map_or(tasks[task], Change::Confirmed);
    }

    let tables: Vec<Table> = trials
        .values()
        .map(|task| least_changed(task, direction, rounds, task.plan.compared))
        .collect();
    let pack = if stratified_p(&tables) <= level {
        Change::Confirmed(Checks::NONE)
    } else if trials.has_all_first_rounds() {
        Change::Cleared
    } else {
        Change::Pending
    };
    Changes { tasks, pack }
}

/// The level of the pack's test, and that of the tasks' tests together. They halve the direction's
/// part of alpha, unless the totals make them one and the same test.
fn level(plan: &Plan, trials: &Trials, direction: Direction, tests: &Tests) -> f64 {
    if let Some(level) = plan.exact_level {
        return level;
    }
    let share = if direction == Direction::Gain { GAIN_SHARE } else { 1.0 - GAIN_SHARE };
    let could_differ = tests.0.iter().filter(|test| test.table.law().1.len() > 1);
    let is_one_test = trials.has_all_first_rounds() && could_differ.count() <= 1;
    plan.alpha * share / if is_one_test { 1.0 } else { 2.0 }
}

/// A design that could not flag a task that goes from always to never clears nothing.
fn can_clear(plan: &Plan, task: &TaskTrials) -> bool {
    let rounds = task.plan.rounds;
    let is_too_small = plan.design == Design::Fixed && !could_flag_a_collapse(plan, rounds, rounds);
    task.has_first_rounds() && !(is_too_small && task.plan.is_compared())
}

fn could_flag_a_collapse(plan: &Plan, base: u32, head: u32) -> bool {
    Table { base: Count::new(base, base), head: Count::new(0, head) }.p_drop() <= plan.alpha
}

fn raises_suspicion(plan: &Plan, table: Table) -> bool {
    let Some(head) = table.head.rate() else { return false };
    // A base that was never sampled could be passing every time.
    let is_large = table.base.rate().unwrap_or(1.0) - head >= LARGE_DROP;
    // Any other design would have followed a large drop up.
    let is_weak = plan.design != Design::Fixed
        || !could_flag_a_collapse(plan, table.base.scored, table.head.scored);
    table.p_drop() <= plan.alpha || is_large && is_weak
}

/// The task's counts, with each first round that is still missing filled in against the change.
/// What holds then would hold however the run ended, so stopping early adds no false alarm.
fn least_changed(task: &TaskTrials, direction: Direction, rounds: Rounds, checks: Checks) -> Table {
    let mut table = task.table(rounds, checks);
    if direction == Direction::Gain {
        // Head has gained nothing by a sample in which the check did not apply.
        table.head = task.applied(Role::Head, rounds, checks);
    }
    let table = direction.orient(table);
    let failures = Count::new(0, task.missing(direction.better()));
    let passes = task.missing(direction.worse());
    Table { base: table.base + failures, head: table.head + Count::new(passes, passes) }
}

/// One Fisher's test: a task, on some of its checks.
struct Test {
    task: TaskId,
    /// The checks whose own test it is.
    stands_for: Checks,
    table: Table,
}

/// Every test of a task in one direction.
struct Tests(Vec<Test>);

impl Tests {
    fn of(trials: &Trials, direction: Direction, rounds: Rounds) -> Self {
        let mut tests = Vec::new();
        for (id, task) in trials.with_ids() {
            let alone = task.plan.tested_alone(direction);
            for (checks, stands_for) in sets_to_test(task, alone, rounds) {
                let table = least_changed(task, direction, rounds, checks);
                tests.push(Test { task: id, stands_for, table });
            }
        }
        Self(tests)
    }

    /// The level for each test at which all of them together keep to `alpha`.
    fn level(&self, trials: &Trials, alpha: f64) -> f64 {
        if trials.has_all_first_rounds() {
            let tables: Vec<Table> = self.0.iter().map(|test| test.table).collect();
            return tarone_level(&tables, alpha);
        }
        let most_tests: usize =
            trials.values().map(|task| 1 + task.plan.compared.each().count()).sum();
        alpha / most_tests as f64
    }

    /// For each task in which a change is confirmed, the checks that are each confirmed too.
    fn confirmed(&self, trials: &Trials, alpha: f64) -> PerTask<Option<Checks>> {
        let level = self.level(trials, alpha);
        let mut confirmed = trials.map(|_| None);
        for test in self.0.iter().filter(|test| test.table.p_drop() <= level) {
            *confirmed[test.task].get_or_insert(Checks::NONE) |= test.stands_for;
        }
        confirmed
    }
}

/// The task as a whole, and each of the checks `alone` that fares differently, with the checks that have the same
/// result in every sample. The choice does not look at which arm a sample is from.
fn sets_to_test(task: &TaskTrials, alone: Checks, rounds: Rounds) -> Vec<(Checks, Checks)> {
    let mut sets = vec![(task.plan.compared, Checks::NONE)];
    let mut seen = vec![results(task, rounds, task.plan.compared)];
    for check in alone.each() {
        let own = results(task, rounds, check);
        match seen.iter().position(|other| *other == own) {
            Some(place) => sets[place].1 |= check,
            None if own.contains(&Some(false)) => {
                sets.push((check, check));
                seen.push(own);
            }
            None => {}
        }
    }
    sets
}

/// Each sample's result on these checks, in both arms.
fn results(task: &TaskTrials, rounds: Rounds, checks: Checks) -> Vec<Option<bool>> {
    let outcomes = Role::COMPARED.into_iter().flat_map(|role| task.outcomes(role, rounds));
    outcomes.map(|outcome| outcome.passes(checks)).collect()
}
