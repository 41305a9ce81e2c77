//! What the samples rule out: for `--margin`, for a regression that an earlier run confirmed, and for
//! the largest drop that a task or a check still allows.

use super::loss::{Bound, Errors, Scale, Series};
use super::{PerArm, PerTask, Plan, Role, TaskId, TaskTrials, Trials};
use crate::model::outcome::Checks;

/// What no single task, and no check that applied, may have lost under `--margin`.
pub const TASK_MARGIN: f64 = 0.5;
/// A regression that an earlier run confirmed is cleared only by ruling out a drop of this much.
pub const RECHECK_MARGIN: f64 = 0.25;

const EVERY_ROUND: PerArm<u32> = PerArm { base: u32::MAX, head: u32::MAX };

/// A way to count a sample as a pass or a failure. A loss must be ruled out in each, since each could
/// hide what another shows.
#[derive(Clone, Copy)]
struct View {
    /// Without the checks that mostly fail, under which a task fails whatever becomes of the rest.
    leaves_out_failing_checks: bool,
    errors: Errors,
}

const VIEWS: [View; 3] = [
    View { leaves_out_failing_checks: false, errors: Errors::LeftOut },
    View { leaves_out_failing_checks: true, errors: Errors::LeftOut },
    View { leaves_out_failing_checks: true, errors: Errors::Failures },
];
const WAYS_WITH_ERRORS: [Errors; 2] = [Errors::LeftOut, Errors::Failures];

/// The samples of one task that a bound goes by.
#[derive(Clone, Copy)]
struct Seen<'a> {
    id: TaskId,
    trials: &'a TaskTrials,
    taken: PerArm<u32>,
}

impl<'a> Seen<'a> {
    fn so_far(trials: &'a Trials, taken: &PerTask<PerArm<u32>>) -> Vec<Self> {
        let compared = trials.with_ids().filter(|(_, task)| task.plan.is_compared());
        compared.map(|(id, trials)| Self { id, trials, taken: taken[id] }).collect()
    }

    fn whole(trials: &'a Trials, id: TaskId) -> Self {
        Self { id, trials: &trials[id], taken: EVERY_ROUND }
    }

    fn series(self, scale: Scale, errors: Errors) -> Series {
        Series::of(self.id, self.trials, self.taken, scale, errors)
    }

    /// The task's samples, each as one pass or failure.
    fn as_a_whole(self, view: View) -> Series {
        let mut checks = self.trials.plan.compared;
        if view.leaves_out_failing_checks && self.trials.plan.compared_checks().count() > 1 {
            checks = checks.without(checks.each().filter(|it| self.mostly_fails(*it)).collect());
        }
        self.series(Scale::Together(checks), view.errors)
    }

    fn mostly_fails(self, check: Checks) -> bool {
        Role::COMPARED.into_iter().all(|role| {
            let count = self.trials.count_between(role, 0..self.taken[role], check);
            2 * count.passed <= count.scored
        })
    }

    /// The checks that have given a result in head.
    fn applied_checks(self) -> Checks {
        let checks = self.trials.plan.compared_checks();
        let in_head = self.trials.between(Role::Head, 0..self.taken.head);
        in_head.map(|outcome| outcome.passed(checks) | outcome.failed & checks).collect()
    }

    fn bounds_on_the_task(self) -> Vec<Bound> {
        distinct(VIEWS.map(|view| Bound::on_one_part(self.as_a_whole(view))))
    }

    /// One check counts only where it applied. Several count together, as a task does.
    fn bounds_on(self, checks: Checks) -> Vec<Bound> {
        let scale =
            if checks.count() == 1 { Scale::EachOf(checks) } else { Scale::Together(checks) };
        distinct(WAYS_WITH_ERRORS.map(|errors| Bound::on_one_part(self.series(scale, errors))))
    }

    fn bounds_on_each_check(self) -> Vec<Bound> {
        distinct(self.applied_checks().each().flat_map(|check| self.bounds_on(check)))
    }
}

/// The same bounds, less each that only repeats the one before it.
fn distinct(bounds: impl IntoIterator<Item = Bound>) -> Vec<Bound> {
    let mut bounds: Vec<Bound> = bounds.into_iter().collect();
    bounds.dedup_by(|later, first| later.has_the_results_of(first));
    bounds
}

/// The bounds on the mean of the tasks, and on the mean of the checks.
fn bounds_on_the_pack(tasks: &[Seen]) -> Vec<Bound> {
    let of_tasks =
        VIEWS.map(|view| Bound::on_the_pack(tasks.iter().map(|it| it.as_a_whole(view)).collect()));
    let mut bounds = Vec::from(of_tasks);
    if tasks.iter().any(|task| task.trials.plan.compared_checks().count() > 1) {
        for errors in WAYS_WITH_ERRORS {
            let all =
                tasks.iter().map(|task| task.series(Scale::EachOf(task.applied_checks()), errors));
            bounds.push(Bound::on_the_pack(all.filter(Series::has_results_in_head).collect()));
        }
    }
    distinct(bounds)
}

fn needed_by(bounds: impl IntoIterator<Item = Bound>, drop: f64) -> Vec<(TaskId, Role)> {
    let mut needed: Vec<_> = bounds.into_iter().flat_map(|bound| bound.needed(drop)).collect();
    needed.sort();
    needed.dedup();
    needed
}

/// Whether a run's samples show that the tasks and the checks each lost less than `margin` on average,
/// and none of them 50 points. The claim holds only if each of its parts does, so each is tested at the
/// whole of alpha.
pub fn is_met(trials: &Trials, margin: f64) -> bool {
    let taken = trials.map(|_| EVERY_ROUND);
    let tasks = Seen::so_far(trials, &taken);
    tasks.iter().any(|task| !task.applied_checks().is_empty())
        && needed(trials, &taken, margin).is_empty()
}

/// The samples that the claim needs next, once each arm of each task has had `taken`.
pub fn needed(trials: &Trials, taken: &PerTask<PerArm<u32>>, margin: f64) -> Vec<(TaskId, Role)> {
    let tasks = Seen::so_far(trials, taken);
    // A round of the pack serves its tasks too, so it comes first.
    let for_the_pack = needed_by(bounds_on_the_pack(&tasks), margin);
    if !for_the_pack.is_empty() {
        return for_the_pack;
    }
    let of_tasks = tasks.iter().flat_map(|task| task.bounds_on_the_task());
    let of_checks = tasks.iter().flat_map(|task| task.bounds_on_each_check());
    needed_by(of_tasks.chain(of_checks), TASK_MARGIN)
}

/// The samples that it takes next to clear the regressions that earlier runs confirmed in one task.
pub fn needed_to_recheck(
    plan: &Plan,
    trials: &Trials,
    id: TaskId,
    taken: PerArm<u32>,
) -> Vec<(TaskId, Role)> {
    let task = Seen { id, trials: &trials[id], taken };
    let regressed = plan.history.of(id).regressed.iter();
    needed_by(regressed.flat_map(|checks| task.bounds_on(*checks)), RECHECK_MARGIN)
}

/// The same for a regression across the pack.
pub fn needed_to_recheck_the_pack(
    plan: &Plan,
    trials: &Trials,
    taken: &PerTask<PerArm<u32>>,
) -> Vec<(TaskId, Role)> {
    if !plan.history.pack_regressed {
        return Vec::new();
    }
    needed_by(bounds_on_the_pack(&Seen::so_far(trials, taken)), RECHECK_MARGIN)
}

/// Whether an earlier run confirmed a regression in this task that these samples do not rule out.
pub fn may_still_regress(plan: &Plan, trials: &Trials, task: TaskId) -> bool {
    !needed_to_recheck(plan, trials, task, EVERY_ROUND).is_empty()
}

pub fn pack_may_still_regress(plan: &Plan, trials: &Trials) -> bool {
    !needed_to_recheck_the_pack(plan, trials, &trials.map(|_| EVERY_ROUND)).is_empty()
}

/// The largest drop that a task's samples allow, to the next whole point. It is too small in at most
/// one run in twenty.
pub fn largest_drop(trials: &Trials, task: TaskId) -> f64 {
    largest_drop_within(&Seen::whole(trials, task).bounds_on_the_task())
}

/// The same for any one of the task's checks that applied.
pub fn largest_drop_in_a_check(trials: &Trials, task: TaskId) -> f64 {
    largest_drop_within(&Seen::whole(trials, task).bounds_on_each_check())
}

fn largest_drop_within(bounds: &[Bound]) -> f64 {
    let is_ruled_out = |drop: &f64| bounds.iter().all(|bound| bound.rules_out(*drop));
    let drops = (0..100).rev().map(|points| f64::from(points) / 100.0);
    drops.take_while(is_ruled_out).last().unwrap_or(1.0)
}
