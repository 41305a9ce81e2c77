//! What the samples rule out: for `--margin`, and for the largest drop that a task still allows.
//!
//! Take each task's first result in head and in base, then its second, and so on. A bet on one such
//! round pays the product over the tasks of `1 + stake × (head − base + drop)`. If head's mean rate is
//! `drop` or more below base's, that is at most 1 on average. So the winnings ever reach 1/alpha with a
//! chance of at most alpha. A result that base lacks counts as a pass, which can only lower them; so
//! it does not matter how the samples were chosen.

use super::{ALPHA, PerArm, PerTask, Role, TaskId, TaskTrials, Trials};
use crate::model::outcome::Checks;

/// What no single task may have lost.
pub const TASK_MARGIN: f64 = 0.5;

/// Stakes, as shares of the largest that is safe, each with its part of the starting money.
type Stakes = [(f64, f64)];
const FOR_THE_PACK: &Stakes = &[(0.08, 0.03), (0.22, 0.07), (0.45, 0.2), (0.7, 0.7)];
const FOR_A_TASK: &Stakes = &[(0.3, 0.08), (0.55, 0.1), (0.88, 0.82)];

/// Base is sampled too where a task's share of failures, less one that may be luck, is above this share of the drop.
const WORTH_BASE: f64 = 0.3;

const EVERY_ROUND: PerArm<u32> = PerArm { base: u32::MAX, head: u32::MAX };

/// A way to count a sample as a pass or a failure. A loss must be ruled out in each, since each could
/// hide what another shows.
#[derive(Clone, Copy)]
struct View {
    /// Without the checks that mostly fail, under which a task fails whatever becomes of the rest.
    leaves_out_failing_checks: bool,
    counts_errors_as_failures: bool,
}

const VIEWS: [View; 3] = [
    View { leaves_out_failing_checks: false, counts_errors_as_failures: false },
    View { leaves_out_failing_checks: true, counts_errors_as_failures: false },
    View { leaves_out_failing_checks: true, counts_errors_as_failures: true },
];

/// One task's results in each arm, in the order taken.
#[derive(PartialEq)]
struct Results {
    task: TaskId,
    passed: PerArm<Vec<bool>>,
}

impl Results {
    fn of(task: TaskId, trials: &TaskTrials, taken: PerArm<u32>, view: View) -> Self {
        let mostly_fails = |check: &Checks| {
            let counts =
                Role::COMPARED.map(|role| trials.count_between(role, 0..taken[role], *check));
            counts.iter().all(|count| 2 * count.passed <= count.scored)
        };
        let mut checks = trials.plan.compared;
        if view.leaves_out_failing_checks && checks.without(Checks::LIMIT).each().count() > 1 {
            checks = checks.without(checks.each().filter(mostly_fails).collect());
        }
        let of_an_error = view.counts_errors_as_failures.then_some(false);
        let passed = PerArm::from_fn(|role| {
            let outcomes = trials.between(role, 0..taken[role]);
            outcomes.filter_map(|outcome| outcome.passes(checks).or(of_an_error)).collect()
        });
        Self { task, passed }
    }

    /// The arms in which it lacks something useful for a bet on this round.
    fn lacking(&self, round: usize, drop: f64) -> impl Iterator<Item = (TaskId, Role)> {
        let all = self.passed.base.iter().chain(&self.passed.head);
        let failures = all.clone().filter(|passed| !**passed).count();
        let is_base_useful = (failures as f64 - 1.0) / (all.count() + 4) as f64 > WORTH_BASE * drop;
        let roles = Role::COMPARED.into_iter().filter(move |role| {
            self.passed[*role].len() <= round && (*role == Role::Head || is_base_useful)
        });
        roles.map(|role| (self.task, role))
    }
}

/// Whether a run's samples show that the pack lost less than `margin`, and no task 50 points. The
/// claim holds only if each of its parts does, so each is tested at the whole of alpha.
pub fn is_met(trials: &Trials, margin: f64) -> bool {
    trials.values().any(|task| task.plan.is_compared())
        && needed(trials, &trials.map(|_| EVERY_ROUND), margin).is_empty()
}

/// The samples that the claim needs next, once each arm of each task has had `taken`.
pub fn needed(trials: &Trials, taken: &PerTask<PerArm<u32>>, margin: f64) -> Vec<(TaskId, Role)> {
    let mut packs = Vec::from(VIEWS.map(|view| {
        let compared = trials.with_ids().filter(|(_, task)| task.plan.is_compared());
        compared.map(|(id, task)| Results::of(id, task, taken[id], view)).collect::<Vec<_>>()
    }));
    packs.dedup();
    // A round of the pack serves its tasks too, so it comes first.
    let mut needed: Vec<(TaskId, Role)> =
        packs.iter().flat_map(|pack| needed_to_rule_out(pack, margin, FOR_THE_PACK)).collect();
    if needed.is_empty() {
        let tasks = packs.iter().flat_map(|pack| pack.chunks(1));
        needed.extend(tasks.flat_map(|task| needed_to_rule_out(task, TASK_MARGIN, FOR_A_TASK)));
    }
    needed.sort();
    needed.dedup();
    needed
}

/// The largest drop that a task's samples allow, to the next whole point. It is too small in at most
/// one run in twenty.
pub fn largest_drop(trials: &Trials, task: TaskId) -> f64 {
    let mut views =
        Vec::from(VIEWS.map(|view| Results::of(task, &trials[task], EVERY_ROUND, view)));
    views.dedup();
    let is_ruled_out = |drop: &f64| views.chunks(1).all(|task| rules_out(task, *drop, FOR_A_TASK));
    let drops = (1..100).rev().map(|points| f64::from(points) / 100.0);
    drops.take_while(is_ruled_out).last().unwrap_or(1.0)
}

fn needed_to_rule_out(tasks: &[Results], drop: f64, stakes: &Stakes) -> Vec<(TaskId, Role)> {
    if rules_out(tasks, drop, stakes) {
        return Vec::new();
    }
    let round = whole_rounds(tasks);
    tasks.iter().flat_map(|task| task.lacking(round, drop)).collect()
}

fn whole_rounds(tasks: &[Results]) -> usize {
    tasks.iter().map(|task| task.passed.head.len()).min().unwrap_or(0)
}

fn rules_out(tasks: &[Results], drop: f64, stakes: &Stakes) -> bool {
    // For each stake: the logarithm of what a task pays if head does worse, the same, or better.
    let payoffs =
        |share: f64| [-1.0, 0.0, 1.0].map(|lead| (share / (1.0 - drop) * (lead + drop)).ln_1p());
    let mut bets: Vec<(f64, [f64; 3])> =
        stakes.iter().map(|(share, money)| (money.ln(), payoffs(*share))).collect();
    for round in 0..whole_rounds(tasks) {
        for task in tasks {
            let base = task.passed.base.get(round).copied().unwrap_or(true);
            let result = 1 + usize::from(task.passed.head[round]) - usize::from(base);
            for (log_money, payoffs) in &mut bets {
                *log_money += payoffs[result];
            }
        }
        if bets.iter().map(|(log_money, _)| log_money.exp()).sum::<f64>() >= 1.0 / ALPHA {
            return true;
        }
    }
    false
}
