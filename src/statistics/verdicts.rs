//! From outcomes to a ruling. A task has to earn a passing verdict, and a run needs all to have one.

use super::outage;
use super::ruling::TaskRuling;
use super::slot::Direction;
use super::threshold::{self, Standing};
use super::{
    Basis, Change, Design, Evidence, Gap, Outage, PerTask, Plan, Policy, Role, Rounds, Ruling,
};
use super::{
    Status, Stop, TaskId, TaskPlan, TaskTrials, TaskVerdict, Trials, Verdict, errors, exact, margin,
};
use crate::model::outcome::Checks;

/// The ruling on samples that today's policy chose.
pub fn rule(plan: &Plan, trials: &Trials, status: &Status) -> Ruling {
    rule_by(Policy::new(plan), plan, trials, status)
}

/// The same from a policy that has already gone through some of these samples, and need not again.
pub(super) fn rule_by(policy: Policy, plan: &Plan, trials: &Trials, status: &Status) -> Ruling {
    weigh(plan, trials, status, policy.evidence(trials), Basis::Policy)
}

/// The ruling on samples that another version chose: the exact tests, on every sample.
pub fn rule_from_counts(plan: &Plan, trials: &Trials, status: &Status) -> Ruling {
    let mut evidence = exact::evidence(plan, trials, Rounds::of(plan.design));
    if plan.design != Design::Fixed && *status != Status::Finished {
        evidence.missing = evidence.missing.max(1);
    }
    weigh(plan, trials, status, evidence, Basis::Counts)
}

/// The ruling once edited checks score some samples differently. `kept` is the run's own evidence,
/// with whatever the edit bears on set back to pending.
///
/// Follow-up stopped by looking at the old checks, so it can raise a suspicion about the new ones,
/// but only the first rounds can confirm one.
pub fn rule_after_edit(
    plan: &Plan,
    trials: &Trials,
    status: &Status,
    mut kept: Evidence,
) -> Ruling {
    kept.cleared_checks.clear();
    for direction in Direction::BOTH {
        let first = exact::changes(plan, trials, direction, Rounds::First);
        let all = exact::changes(plan, trials, direction, Rounds::of(plan.design));
        let changes = kept.changes_mut(direction);
        reconsider(&mut changes.pack, first.pack, all.pack);
        for task in trials.ids() {
            reconsider(&mut changes.tasks[task], first.tasks[task], all.tasks[task]);
        }
    }
    weigh(plan, trials, status, kept, Basis::EditedChecks)
}

fn reconsider(change: &mut Change, in_first_rounds: Change, in_all: Change) {
    if *change != Change::Pending {
        return;
    }
    *change = match (in_first_rounds, in_all) {
        (Change::Confirmed(_), _) => in_first_rounds,
        (_, Change::Confirmed(_)) => Change::Suspect,
        _ => in_all,
    };
}

fn weigh(
    plan: &Plan,
    trials: &Trials,
    status: &Status,
    mut evidence: Evidence,
    basis: Basis,
) -> Ruling {
    for task in trials.ids().filter(|task| margin::may_still_regress(plan, trials, *task)) {
        evidence.cleared_checks.remove(&task);
    }
    let has_done_nothing = evidence.missing == 0 && agent_did_nothing(plan, trials);
    let lifeless_arm = outage::lifeless_arm(plan, trials);
    if lifeless_arm.is_some() || plan.has_two_providers && evidence.outage != Outage::None {
        evidence.drops.unconfirm(Change::Suspect);
        evidence.gains.unconfirm(Change::Cleared);
    }
    let mut standings = standings(plan, trials, status, &evidence);
    if has_done_nothing || lifeless_arm.is_some() {
        // An agent that does nothing misses every threshold, whatever its instructions.
        standings = standings.map(|(standing, _)| (Standing::Short.min(*standing), Checks::NONE));
    }
    let tasks: PerTask<TaskRuling> =
        trials.ids().map(|id| task_ruling(plan, trials, &evidence, id, standings[id])).collect();
    let pack = pack_verdict(plan, trials, &evidence);
    let verdicts: Vec<TaskVerdict> =
        tasks.values().map(|task| task.verdict).chain([pack]).collect();

    let mut gaps = Vec::new();
    // A cap that ends follow-up leaves a suspect as the design's own cap would: inconclusive.
    let is_capped_suspect = matches!(status, Status::Stopped(Stop::Cap(_)))
        && plan.compares
        && trials.has_all_first_rounds()
        && verdicts.contains(&TaskVerdict::Suspect);
    let is_outage = matches!(status, Status::Stopped(Stop::Outage(_)));
    if let Some(shard) = plan.shard {
        gaps.push(Gap::Shard(shard));
    } else if is_outage || evidence.missing > 0 && !is_capped_suspect {
        gaps.push(Gap::Missing { samples: evidence.missing, status: status.clone() });
    }
    if evidence.outage == Outage::Lasting {
        gaps.push(Gap::StoppedWorking);
    }
    gaps.extend(gaps_in_the_samples(plan, trials, &tasks));
    if has_done_nothing && gaps.is_empty() {
        gaps.push(Gap::NothingDone);
    } else {
        gaps.extend(lifeless_arm.map(Gap::NothingDoneIn));
    }

    let mut verdict = run_verdict(plan, &verdicts, &gaps);
    if let Some(margin) = plan.margin.filter(|_| verdict.passes()) {
        // The bounds take each arm's rate to be constant, which it was not in an outage.
        let is_met = evidence.outage == Outage::None && margin::is_met(trials, margin);
        verdict = if is_met { Verdict::WithinMargin } else { Verdict::Inconclusive };
    }
    Ruling { verdict, basis, pack, tasks, gaps, evidence, rules: Vec::new() }
}

/// Where each task stands against its threshold, with the checks that each miss it.
fn standings(
    plan: &Plan,
    trials: &Trials,
    status: &Status,
    evidence: &Evidence,
) -> PerTask<(Standing, Checks)> {
    let test = threshold::Test::of(plan);
    let goes_by_the_rate = plan.goes_by_the_rate && *status == Status::Finished;
    let standing = |(id, task): (TaskId, &TaskTrials)| {
        let start = evidence.fresh_starts.get(&id).copied().unwrap_or(0);
        match test.standing(task, start) {
            Standing::Below => (Standing::Below, test.checks_below(task, start)),
            Standing::Short if goes_by_the_rate => (Standing::Below, Checks::NONE),
            standing => (standing, Checks::NONE),
        }
    };
    trials.with_ids().map(standing).collect()
}

/// `verdicts` are those of every task, and the pack's.
fn run_verdict(plan: &Plan, verdicts: &[TaskVerdict], gaps: &[Gap]) -> Verdict {
    if verdicts.contains(&TaskVerdict::Regression) {
        Verdict::Regression
    } else if verdicts.contains(&TaskVerdict::BelowThreshold) {
        Verdict::BelowThreshold
    } else if !gaps.is_empty() {
        Verdict::Incomplete
    } else if !verdicts.iter().all(|verdict| verdict.passes()) {
        Verdict::Inconclusive
    } else if !plan.compares {
        Verdict::MeetsThreshold
    } else if verdicts.contains(&TaskVerdict::Improvement) {
        Verdict::Improvement
    } else {
        Verdict::NoRegressionDetected
    }
}

fn pack_verdict(plan: &Plan, trials: &Trials, evidence: &Evidence) -> TaskVerdict {
    if plan.shard.is_some() {
        return TaskVerdict::Unfinished;
    }
    if !plan.compares {
        return TaskVerdict::MeetsThreshold;
    }
    let has_gained =
        evidence.gains.pack.is_confirmed() && errors::gain_survives(plan, trials.as_slice());
    change_verdict(evidence.drops.pack, margin::pack_may_still_regress(plan, trials), has_gained)
}

/// What a drop and a gain come to, for one task or for all. `may_still_regress` says that an earlier
/// run confirmed a drop which this one has not ruled out.
fn change_verdict(drop: Change, may_still_regress: bool, has_gained: bool) -> TaskVerdict {
    match drop {
        Change::Confirmed(_) => TaskVerdict::Regression,
        Change::Suspect => TaskVerdict::Suspect,
        Change::Pending => TaskVerdict::Unfinished,
        Change::Cleared if may_still_regress => TaskVerdict::Suspect,
        Change::Cleared if has_gained => TaskVerdict::Improvement,
        Change::Cleared => TaskVerdict::NoChangeDetected,
    }
}

fn task_ruling(
    plan: &Plan,
    trials: &Trials,
    evidence: &Evidence,
    id: TaskId,
    (standing, below): (Standing, Checks),
) -> TaskRuling {
    let task = &trials[id];
    let drop = evidence.drops.tasks[id];
    if plan.shard.is_some() {
        return TaskRuling {
            verdict: TaskVerdict::Unfinished,
            regressed: Checks::NONE,
            below: Checks::NONE,
        };
    }
    if let Change::Confirmed(regressed) = drop {
        return TaskRuling { verdict: TaskVerdict::Regression, regressed, below };
    }
    let verdict = match standing {
        Standing::Below => TaskVerdict::BelowThreshold,
        _ if !task.has_first_rounds() => TaskVerdict::Unfinished,
        _ if lacks_a_score(task) => TaskVerdict::Unscored,
        Standing::Short => TaskVerdict::Suspect,
        _ if errors::could_hide_failures(plan, task) => TaskVerdict::Suspect,
        _ if !plan.compares => TaskVerdict::MeetsThreshold,
        _ => change_verdict(
            drop,
            margin::may_still_regress(plan, trials, id),
            has_gained(plan, task, evidence.gains.tasks[id]),
        ),
    };
    TaskRuling { verdict, regressed: Checks::NONE, below }
}

fn has_gained(plan: &Plan, task: &TaskTrials, gain: Change) -> bool {
    let Change::Confirmed(checks) = gain else { return false };
    errors::gain_survives(plan, std::slice::from_ref(task))
        || checks.each().any(|check| errors::gain_survives_in(plan, task, check))
}

/// Whether an arm that was sampled has only errors on some check, or on all of them together.
fn lacks_a_score(task: &TaskTrials) -> bool {
    Role::COMPARED.into_iter().filter(|role| task.attempts(*role, Rounds::All) > 0).any(|role| {
        let checks = task.plan.checks_in(role);
        let mut sets = checks.each().chain([task.plan.compared, task.plan.head_only & checks]);
        sets.any(|set| task.count(role, Rounds::All, set).scored == 0)
    })
}

fn gaps_in_the_samples(plan: &Plan, trials: &Trials, rulings: &PerTask<TaskRuling>) -> Vec<Gap> {
    let mut unscored = Vec::new();
    let mut error_prone = Vec::new();
    for (id, task) in trials.with_ids() {
        if rulings[id].verdict == TaskVerdict::Unscored {
            unscored.push(id);
        } else if errors::could_hide_failures(plan, task) {
            error_prone.push(id);
        }
    }
    let mut gaps = Vec::new();
    if !unscored.is_empty() {
        gaps.push(Gap::Unscored(unscored));
    }
    if !error_prone.is_empty() {
        gaps.push(Gap::ErrorProne(error_prone));
    } else if plan.compares && errors::could_hide_a_slip(plan, trials) {
        gaps.push(Gap::ErrorsAcrossPack);
    }
    gaps
}

/// Whether the run tested nothing, as with an agent that only says "Not logged in". Such an agent
/// keeps every ban, and fails everything else in both arms alike.
fn agent_did_nothing(plan: &Plan, trials: &Trials) -> bool {
    let samples = || {
        trials.values().flat_map(|task| {
            let arms = Role::COMPARED.into_iter();
            arms.flat_map(move |role| {
                task.outcomes(role, Rounds::All).map(move |it| (task, role, it))
            })
        })
    };
    let has_worked = samples().any(|(task, role, outcome)| {
        let passed = outcome.passed(task.plan.all());
        passed.overlaps(task.plan.needs_action[role])
            || outcome.acted && passed.overlaps(task.plan.may_need_action)
    });
    if has_worked {
        return false;
    }

    let has_passed = |checks: fn(&TaskPlan) -> Checks| {
        samples().any(|(task, _, it)| it.passed(task.plan.all()).overlaps(checks(&task.plan)))
    };
    let count = |checks: fn(&TaskPlan) -> Checks| -> usize {
        plan.tasks.values().map(|task| checks(task).count()).sum()
    };
    let need_action = count(|task| task.needs_action.base | task.needs_action.head);
    let may_need_action = count(|task| task.may_need_action);
    let is_about_actions = count(|task| task.about_actions) > 0;
    // An agent that was still working at a limit may not have reported its tool call yet.
    let has_acted = samples().any(|(_, _, it)| it.acted || it.failed.overlaps(Checks::LIMIT));
    if need_action == 0 && has_passed(|task| task.judged) {
        false
    } else if need_action == 0 && (may_need_action == 0 || has_passed(|task| task.may_need_action))
    {
        // A `verify` that passes on an untouched checkout is kept by doing nothing, as a ban is.
        is_about_actions && !has_acted
    } else {
        // With one arm, failures say what they seem to if the agent was seen at work, or if one
        // answer is all that was asked of it.
        plan.compares || !has_acted && (is_about_actions || need_action + may_need_action > 1)
    }
}
