//! Works out the figures of a run as a whole.

use super::ceiling::Ceiling;
use super::figures::{difference, interval, rounded, weighed};
use super::result::*;
use super::{Measure, ScoredRun, effort, habits, notes, tasks};
use crate::model::outcome::Outcome;
use crate::score::coverage::RuleLists;
use crate::statistics::counts::{Count, Table, mean, newcombe, wilson};
use crate::statistics::{Outage, Role, Ruling, Status, TASK_MARGIN, TaskId, Verdict};
use crate::statistics::{TaskTrials, largest_drop, largest_drop_in_a_check, threshold};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::BTreeSet;

const MOST_ZONES: usize = 10;

/// `name` is the run's path as reports show it.
pub fn summarize(run: &ScoredRun, name: String) -> Result<Comparison> {
    let manifest = &run.run.manifest;
    let plan = &run.plan;
    let ruling = run.ruling();
    let ids: Vec<TaskId> = run.tasks.ids().collect();
    let tasks: Vec<TaskResult> =
        ids.par_iter().map(|id| tasks::result(run, &ruling, *id)).collect::<Result<_>>()?;
    let head = arm(run, Role::Head).context("the run has no head arm")?;
    let difference = pack_difference(run);
    let instructions = instruction_changes(run);
    let effort = effort::shifts(run, &ids, 1);
    let may_go_on = !run.is_rescored() && run.suits_todays_policy();
    Ok(Comparison {
        schema: 1,
        run: name,
        verdict: ruling.verdict,
        basis: ruling.basis,
        kind: manifest.kind,
        design: plan.design,
        margin: plan.margin,
        whole: !manifest.stops_early,
        sandbox: manifest.sandbox_option(),
        is_of_todays_policy: !plan.is_of_another_policy(),
        started: manifest.started,
        seed: manifest.seed,
        shard: plan.shard,
        provider: provider(run, Role::Head),
        base_provider: plan.has_two_providers.then(|| provider(run, Role::Base)),
        samples_run: run.samples.len(),
        follow_up_samples: run.samples.keys().filter(|slot| plan.is_follow_up(**slot)).count(),
        samples_stopped: tasks.iter().map(|task| task.samples_stopped).sum(),
        cost: run.cost,
        resumable: may_go_on && manifest.status != Status::Finished,
        extendable: may_go_on
            && ruling.verdict == Verdict::Inconclusive
            && run.would_go_on_under_a_higher_cap(),
        base: arm(run, Role::Base),
        none: arm(run, Role::Control),
        pack_verdict: plan.compares.then_some(ruling.pack),
        drop_still_possible: possible_drop(run, &ruling, difference.as_ref(), &head),
        head,
        difference,
        ceiling: ceiling(run, &tasks),
        threshold_zones: zones(run),
        effort: effort.per_pass,
        effort_per_attempt: effort.per_attempt,
        commands: habits::habits(run),
        turns: run.behaviour.turns.rows(&run.tasks),
        skills: run.behaviour.skills.rows(&run.tasks),
        nudges: run.behaviour.nudges.rows(),
        rules: RuleLists::new(&run.rules, Some(&run.rule_rulings(&ruling))),
        earlier_regressions: manifest.earlier_regressions.clone(),
        errors: notes::errors(run)?,
        notes: notes::notes(run, &ruling, &instructions),
        incomplete: ruling.gaps.iter().map(|gap| notes::describe_gap(run, gap)).collect(),
        instructions,
        left_out: manifest.left_out.clone(),
        affected: manifest.only_affected,
        tasks,
    })
}

fn provider(run: &ScoredRun, role: Role) -> ProviderResult {
    let manifest = &run.run.manifest;
    let record = manifest.provider_of(role);
    let of_its_arms = run.models.iter().filter(|(arm, _)| manifest.provider_of(**arm) == record);
    let models: BTreeSet<&String> = of_its_arms.flat_map(|(_, models)| models).collect();
    ProviderResult {
        name: record.name.clone(),
        version: record.version.clone(),
        models: models.into_iter().cloned().collect(),
        simulated: record.simulated,
        turns_per_sample: per_whole_sample(run, role, Measure::Turns),
        cost_per_sample: per_whole_sample(run, role, Measure::Cost),
    }
}

/// The mean over the tasks. Of a task that had a sample stopped, only the first round counts, which always
/// runs whole.
fn per_whole_sample(run: &ScoredRun, role: Role, measure: Measure) -> Option<f64> {
    let mut means = Vec::new();
    for task in run.tasks.ids() {
        let whole =
            run.samples_of(task, role).filter(|(round, _)| *round == 0 || run.stopped[task] == 0);
        let answered = whole.filter(|(_, sample)| sample.outcome.is_answered());
        let values: Vec<f64> =
            answered.filter_map(|(_, sample)| sample.effort.get(measure)).collect();
        means.extend(mean(&values));
    }
    mean(&means)
}

/// A task's outcomes in the first rounds that every arm has had, so that a run cut short is still
/// balanced.
fn balanced_outcomes(run: &ScoredRun, task: &TaskTrials, role: Role) -> Vec<Outcome> {
    let roles = run.plan.first_roles();
    if !task.plan.is_compared() || !roles.contains(&role) {
        return Vec::new();
    }
    let rounds = 0..task.plan.rounds;
    let whole = rounds.filter(|round| roles.iter().all(|role| task.get(*role, *round).is_some()));
    whole.filter_map(|round| task.get(role, round)).collect()
}

/// Each task's count in those rounds.
fn first_rounds(run: &ScoredRun, role: Role) -> Vec<Count> {
    let count = |task: &TaskTrials| {
        let outcomes = balanced_outcomes(run, task, role).into_iter();
        outcomes.filter_map(|outcome| outcome.passes(task.plan.compared)).collect()
    };
    run.trials.values().map(count).collect()
}

/// Each check's count in those rounds, where it applied. A task's limits count as a check once a
/// sample has gone over them.
fn first_rounds_by_check(run: &ScoredRun, role: Role) -> Vec<Count> {
    let mut counts = Vec::new();
    for task in run.trials.values() {
        let outcomes = balanced_outcomes(run, task, role);
        for check in (tasks::shown_checks(task) & task.plan.compared).each() {
            counts.push(outcomes.iter().filter_map(|outcome| outcome.evidence(check)).collect());
        }
    }
    counts
}

/// The mean rate of an arm's checks, and the number of samples that it is worth.
fn mean_of_checks(run: &ScoredRun, role: Role) -> Option<(f64, f64)> {
    let (rate, checks_worth) = weighed(first_rounds_by_check(run, role))?;
    let (_, samples_worth) = weighed(first_rounds(run, role))?;
    Some((rate, checks_worth.min(samples_worth)))
}

fn check_totals(run: &ScoredRun, role: Role) -> CheckTotals {
    let weighed = mean_of_checks(run, role);
    let (rate, samples) = weighed.unwrap_or_default();
    CheckTotals {
        count: first_rounds_by_check(run, role).into_iter().sum(),
        rate: weighed.map(|(rate, _)| rounded(rate)),
        interval: wilson(rate, samples).map(rounded),
    }
}

fn pack_difference(run: &ScoredRun) -> Option<Difference> {
    let pairs = first_rounds(run, Role::Base).into_iter().zip(first_rounds(run, Role::Head));
    difference(&pairs.map(|(base, head)| Table { base, head }).collect::<Vec<_>>())
}

fn arm(run: &ScoredRun, role: Role) -> Option<ArmResult> {
    let arm = run.run.manifest.arms.get(&role)?;
    let counts = first_rounds(run, role);
    let total: Count = counts.iter().copied().sum();
    let errors = run
        .plan
        .tasks
        .with_ids()
        .map(|(id, task)| tasks::error_count(run, id, role, task.compared));
    Some(ArmResult {
        label: arm.origin.label.clone(),
        commit: arm.origin.commit().map(Into::into),
        on_commit: arm.origin.on_commit.clone(),
        argument: arm.origin.argument().map(Into::into),
        passed: total.passed,
        scored: total.scored,
        errors: errors.sum(),
        replaced: run.replaced.get(&role).copied().unwrap_or(0),
        rate: weighed(counts.iter().copied()).map(|(rate, _)| rounded(rate)),
        interval: interval(&counts),
        checks: check_totals(run, role),
        always_loaded_bytes: arm.facts.bytes,
        instructions_digest: arm.digest(),
    })
}

/// Nothing after an outage, since the bounds take each arm's rate to be constant.
fn possible_drop(
    run: &ScoredRun,
    ruling: &Ruling,
    difference: Option<&Difference>,
    head: &ArmResult,
) -> Option<PossibleDrop> {
    if !run.plan.compares || ruling.evidence.outage != Outage::None {
        return None;
    }
    // Without base, the most that can have been lost is what head may fall short of 100%.
    let of_tasks = difference.map_or(1.0 - head.interval[0], |difference| -difference.interval[0]);
    let of_checks = match Role::COMPARED.map(|role| mean_of_checks(run, role)) {
        [Some(base), Some(head)] => -newcombe(base, head)[0],
        _ => 1.0 - head.checks.interval[0],
    };
    // The largest needs no allowance for their number: it is too small only if the worst one's is.
    let compared: Vec<TaskId> =
        run.tasks.ids().filter(|task| run.plan.tasks[*task].is_compared()).collect();
    let [mut task, mut check] = [largest_drop, largest_drop_in_a_check].map(|largest| {
        compared.par_iter().map(|task| largest(&run.trials, *task)).reduce(|| 0.0, f64::max)
    });
    let mut pack = of_tasks.min(task).max(of_checks.min(check)).max(0.0);
    if let (Verdict::WithinMargin, Some(margin)) = (ruling.verdict, run.plan.margin) {
        pack = pack.min(margin);
        task = task.min(TASK_MARGIN);
        check = check.min(TASK_MARGIN);
    }
    Some(PossibleDrop { pack: rounded(pack), task, check })
}

fn ceiling(run: &ScoredRun, tasks: &[TaskResult]) -> Ceiling {
    let role = if run.plan.starts_with_base() { Role::Base } else { Role::Head };
    Ceiling::new(tasks, &first_rounds(run, role), &first_rounds_by_check(run, role))
}

/// One for each pair of a threshold and an N that some task is held to.
fn zones(run: &ScoredRun) -> Vec<Zone> {
    let held = run.plan.tasks.values().filter(|task| !run.plan.held_to_threshold(task).is_empty());
    let kinds: BTreeSet<(u64, u32)> =
        held.map(|task| (task.threshold.to_bits(), task.rounds)).collect();
    let mut zones = Vec::new();
    for (bits, samples) in kinds.into_iter().take(MOST_ZONES) {
        let threshold = f64::from_bits(bits);
        zones.push(Zone {
            threshold,
            samples,
            zone: threshold::Test::of(&run.plan).zone(samples, threshold),
        });
    }
    zones
}

fn instruction_changes(run: &ScoredRun) -> InstructionChanges {
    let manifest = &run.run.manifest;
    let changed = manifest.base().map(|base| base.differences(manifest.head())).unwrap_or_default();
    InstructionChanges {
        changed: changed.into_iter().map(Into::into).collect(),
        held_fixed: manifest.held_fixed.clone(),
    }
}
