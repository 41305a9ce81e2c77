//! Works out the figures of a run as a whole.

use super::ceiling::Ceiling;
use super::figures::{difference, interval, rounded, weighed};
use super::result::*;
use super::{ScoredRun, effort, habits, notes, rules, tasks};
use crate::statistics::counts::{Count, Table};
use crate::statistics::{Design, Outage, Role, Ruling, Status, TASK_MARGIN, TaskId, Verdict};
use crate::statistics::{largest_drop, threshold};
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
        provider: provider(run),
        samples_run: run.samples.len(),
        follow_up_samples: run.samples.keys().filter(|slot| plan.is_follow_up(**slot)).count(),
        samples_stopped: tasks.iter().map(|task| task.samples_stopped).sum(),
        cost: run.cost,
        resumable: manifest.status != Status::Finished
            && !run.is_rescored()
            && run.suits_todays_policy(),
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
        removed: rules::removals(run, &ruling),
        errors: notes::errors(run)?,
        notes: notes::notes(run, &ruling, &instructions),
        incomplete: ruling.gaps.iter().map(|gap| notes::describe_gap(run, gap)).collect(),
        instructions,
        left_out: manifest.left_out.clone(),
        tasks,
    })
}

fn provider(run: &ScoredRun) -> ProviderResult {
    let record = &run.run.manifest.provider;
    let models: BTreeSet<&String> = run.models.values().flatten().collect();
    ProviderResult {
        name: record.name.clone(),
        version: record.version.clone(),
        models: models.into_iter().cloned().collect(),
        simulated: record.simulated,
    }
}

/// Each task's count in the first rounds that every arm has had, so that a run cut short is still
/// balanced.
fn first_rounds(run: &ScoredRun, role: Role) -> Vec<Count> {
    let roles = run.plan.first_roles();
    let mut counts = Vec::new();
    for task in run.trials.values() {
        let rounds =
            if task.plan.is_compared() && roles.contains(&role) { task.plan.rounds } else { 0 };
        let whole =
            (0..rounds).filter(|round| roles.iter().all(|role| task.get(*role, *round).is_some()));
        counts.push(
            whole.filter_map(|round| task.get(role, round)?.passes(task.plan.compared)).collect(),
        );
    }
    counts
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
    let pack = difference.map_or(1.0 - head.interval[0], |difference| -difference.interval[0]);
    let margin = run.plan.margin.filter(|_| ruling.verdict == Verdict::WithinMargin);
    // The largest needs no allowance for their number: it is too small only if the worst task's is.
    let compared: Vec<TaskId> =
        run.tasks.ids().filter(|task| run.plan.tasks[*task].is_compared()).collect();
    let task =
        compared.par_iter().map(|task| largest_drop(&run.trials, *task)).reduce(|| 0.0, f64::max);
    Some(PossibleDrop {
        pack: rounded(pack.min(task).clamp(0.0, margin.unwrap_or(1.0))),
        task: if margin.is_some() { task.min(TASK_MARGIN) } else { task },
    })
}

fn ceiling(run: &ScoredRun, tasks: &[TaskResult]) -> Ceiling {
    let reference =
        first_rounds(run, if run.plan.starts_with_base() { Role::Base } else { Role::Head });
    let mut floor = Vec::new();
    for (task, first) in tasks.iter().zip(&reference) {
        let base_never_passes =
            task.base.as_ref().is_some_and(|base| base.scored > 0 && base.passed == 0);
        // Under `--quick`, all of base's samples are follow-up.
        if base_never_passes && (first.scored > 0 || run.plan.design == Design::Quick) {
            floor.push(task.name());
        }
    }
    Ceiling::new(&tasks.iter().map(TaskResult::name).zip(reference).collect::<Vec<_>>(), floor)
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
