//! Turns the search's requests into arms and samples.

use super::{arms, parts};
use crate::model::instructions::Arm;
use crate::model::outcome::Checks;
use crate::run::runner::{Experiment, Runner};
use crate::run::store::{Conclusion, Manifest};
use crate::statistics::search::{self, Dependence, Dependencies, Kept, OutOfSamples, Request};
use crate::statistics::{
    Plan, Purpose, Role, Rounds, Slot, Status, Stop, TaskId, TaskTrials, Trials,
};
use anyhow::{Result, ensure};
use std::collections::HashMap;

const MOST_PARTS: usize = 2000;

/// Adds the search's cap, and the arm that keeps nothing, so that workspaces know from the start
/// which files will vary. Gives the number of parts.
pub fn prepare(experiment: &mut Experiment) -> Result<usize> {
    // A run that is resumed has its parts already.
    if experiment.manifest.parts.is_empty() {
        experiment.manifest.parts = parts::of(&experiment.manifest, &experiment.tasks);
    }
    let count = experiment.manifest.parts.len();
    let head = &experiment.manifest.head().origin.label;
    match experiment.manifest.base() {
        Some(base) => {
            let base = &base.origin.label;
            ensure!(
                count > 0,
                "the instructions are identical at {base} and {head}, so there is nothing to search"
            );
            ensure!(
                count <= MOST_PARTS,
                "there are {count} changes to try, and the limit is {MOST_PARTS}; choose a nearer base"
            );
        }
        None => {
            let provider = &experiment.provider.name;
            ensure!(
                count > 0,
                "{provider} always loads no instructions at {head}, so there is nothing to ablate"
            );
            ensure!(
                count <= MOST_PARTS,
                "there are {count} parts to try, and the limit is {MOST_PARTS}; use `--by section`"
            );
            let bare = new_arm(experiment, &Kept::new())?;
            let role = arms::role(&experiment.manifest, &Kept::new());
            experiment.manifest.arms.insert(role, bare);
        }
    }
    for kept in [Kept::new(), (0..count).collect()] {
        experiment.manifest.kept.insert(arms::role(&experiment.manifest, &kept), kept);
    }
    experiment.manifest.plan.cap = search::cap(count, experiment.tasks.count());
    experiment.check_starting_files()?;
    Ok(count)
}

fn new_arm(experiment: &Experiment, kept: &Kept) -> Result<Arm> {
    let mut arm = arms::keeping(&experiment.manifest, kept);
    let arms = experiment.manifest.arms.values();
    let paths = arms.flat_map(|other| other.files.keys().cloned()).collect();
    arm.learn(&experiment.code, &experiment.provider.host, &experiment.extras, &paths)?;
    Ok(arm)
}

/// Samples until the search is over or something stops it, and stores what it found. What the run
/// already holds is not taken again.
pub fn drive(runner: &mut Runner) -> Result<()> {
    let manifest = &runner.experiment().manifest;
    let plan = runner.run.manifest.plan.clone();
    let mut slots = Slots::default();
    let mut purpose = Purpose::FirstRounds;
    let mut stop = None;
    let mut found = search::search(&plan, manifest.parts.len(), &mut |requests| {
        let slots = slots.assign(manifest, requests);
        stop = take(runner, requests, &slots, purpose).err();
        purpose = Purpose::FollowUp;
        if stop.is_some() { Err(OutOfSamples) } else { results(&plan, &runner.trials, &slots) }
    });
    doubt_masked_tasks(&mut found, manifest, &runner.trials);
    if stop.is_none() && (found.any(Dependence::Unknown) || found.any(Dependence::Unresolved)) {
        stop = runner.closing_outage();
    }
    runner.finish(Status::after(stop), Conclusion::Ablation(found))
}

/// What the search finds when it is run again on the samples that are stored.
pub(super) fn replay(manifest: &Manifest, plan: &Plan, trials: &Trials) -> Dependencies {
    let mut slots = Slots::default();
    let mut found = search::search(plan, manifest.parts.len(), &mut |requests| {
        results(plan, trials, &slots.assign(manifest, requests))
    });
    doubt_masked_tasks(&mut found, manifest, trials);
    found
}

fn take(
    runner: &mut Runner,
    requests: &[Request],
    slots: &[Slot],
    purpose: Purpose,
) -> Result<(), Stop> {
    for ((_, kept), slot) in requests.iter().zip(slots) {
        if !runner.run.manifest.arms.contains_key(&slot.role) {
            new_arm(runner.experiment(), kept)
                .and_then(|arm| runner.add_arm(slot.role, arm, (*kept).clone()))
                .map_err(|error| Stop::Fault(format!("{error:#}")))?;
        }
    }
    // A pair stands or falls together, and the first rounds each by themselves.
    let groups = match purpose {
        Purpose::FirstRounds => slots.iter().map(|slot| vec![*slot]).collect(),
        _ => vec![slots.to_vec()],
    };
    runner.take(groups, purpose)
}

/// A task in which a comparison named some checks goes by those alone.
pub(super) fn searched_checks(plan: &Plan, task: TaskId) -> Checks {
    let compared = plan.tasks[task].compared;
    let named = plan.history.of(task).suspected & compared;
    if named.is_empty() { compared } else { named }
}

fn results(
    plan: &Plan,
    trials: &Trials,
    slots: &[Slot],
) -> Result<Vec<Option<bool>>, OutOfSamples> {
    let mut results = Vec::new();
    for slot in slots {
        let outcome = trials.get(*slot).ok_or(OutOfSamples)?;
        results.push(outcome.passes(searched_checks(plan, slot.task)));
    }
    Ok(results)
}

/// The next round of each task in each arm.
#[derive(Default)]
struct Slots(HashMap<(TaskId, Role), u32>);

impl Slots {
    fn assign(&mut self, manifest: &Manifest, requests: &[Request]) -> Vec<Slot> {
        let mut slots = Vec::new();
        for &(task, kept) in requests {
            let role = arms::role(manifest, kept);
            let next = self.0.entry((task, role)).or_default();
            slots.push(Slot { task, role, round: *next });
            *next += 1;
        }
        slots
    }
}

/// The search goes by whole tasks. So where one check always fails, it misses that another needs a
/// section; such a task is unresolved.
pub(super) fn doubt_masked_tasks(found: &mut Dependencies, manifest: &Manifest, trials: &Trials) {
    let needed_alone = arms::role(manifest, &found.needed_sections());
    let whole = arms::role(manifest, &(0..manifest.parts.len()).collect());
    for (id, task) in trials.with_ids() {
        let loses_a_check = task.plan.compared.each().any(|check| {
            mostly_passes(task, whole, check) == Some(true)
                && mostly_passes(task, needed_alone, check) == Some(false)
        });
        if found.tasks[id] == Dependence::FailsAnyway && loses_a_check {
            found.tasks[id] = Dependence::Unresolved;
        }
    }
}

fn mostly_passes(task: &TaskTrials, role: Role, checks: Checks) -> Option<bool> {
    task.count(role, Rounds::All, checks).rate().map(|rate| rate > 0.5)
}
