//! Turns the search's requests into arms and samples.

use super::Parts;
use super::changes::Changes;
use super::sections::Sections;
use crate::model::instructions::Arm;
use crate::model::outcome::Checks;
use crate::model::pack::Task;
use crate::run::runner::{Experiment, Runner};
use crate::run::store::{Conclusion, Manifest};
use crate::statistics::search::{self, Dependence, Dependencies, Kept, OutOfSamples, Request};
use crate::statistics::{
    PerTask, Plan, Purpose, Role, Rounds, Slot, Status, Stop, TaskId, TaskTrials, Trials,
};
use anyhow::{Result, ensure};
use std::collections::HashMap;

const MOST_PARTS: usize = 2000;

fn parts(manifest: &Manifest, tasks: &PerTask<Task>) -> Box<dyn Parts> {
    match manifest.base() {
        Some(base) => Box::new(Changes::between(base, manifest.head())),
        None => Box::new(Sections::of(manifest, tasks)),
    }
}

/// Adds the search's cap, and the arm that keeps nothing, so that workspaces know from the start
/// which files will vary. Gives the number of parts.
pub fn prepare(experiment: &mut Experiment) -> Result<usize> {
    let parts = parts(&experiment.manifest, &experiment.tasks);
    let count = parts.count();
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
            let bare = new_arm(experiment, &*parts, &Kept::new())?;
            experiment.manifest.arms.insert(parts.role(&Kept::new()), bare);
        }
    }
    experiment.manifest.plan.cap = search::cap(count, experiment.tasks.count());
    experiment.check_starting_files()?;
    Ok(count)
}

fn new_arm(experiment: &Experiment, parts: &dyn Parts, kept: &Kept) -> Result<Arm> {
    let mut arm = parts.keeping(kept);
    let arms = experiment.manifest.arms.values();
    let paths = arms.flat_map(|other| other.files.keys().cloned()).collect();
    arm.learn(&experiment.code, &experiment.provider.host, &experiment.extras, &paths)?;
    Ok(arm)
}

/// Samples until the search is over or something stops it, and stores what it found. What the run
/// already holds is not taken again.
pub fn drive(runner: &mut Runner) -> Result<()> {
    let parts = &*parts(&runner.run.manifest, &runner.experiment().tasks);
    let plan = runner.run.manifest.plan.clone();
    let mut slots = Slots::default();
    let mut purpose = Purpose::FirstRounds;
    let mut stop = None;
    let mut found = search::search(&plan, parts.count(), &mut |requests| {
        let slots = slots.assign(parts, requests);
        stop = take(runner, parts, requests, &slots, purpose).err();
        purpose = Purpose::FollowUp;
        if stop.is_some() { Err(OutOfSamples) } else { results(&plan, &runner.trials, &slots) }
    });
    doubt_masked_tasks(&mut found, parts, &runner.trials);
    if stop.is_none() && (found.any(Dependence::Unknown) || found.any(Dependence::Unresolved)) {
        stop = runner.closing_outage();
    }
    runner.finish(Status::after(stop), Conclusion::Ablation(found))
}

pub(super) struct Replay {
    pub found: Dependencies,
    /// The arms that it asked for, each with what it keeps.
    pub arms: Vec<(Role, Kept)>,
}

/// The search again, on the samples that are stored.
pub(super) fn replay(plan: &Plan, parts: &dyn Parts, trials: &Trials) -> Replay {
    let mut slots = Slots::default();
    let mut arms = HashMap::new();
    let mut found = search::search(plan, parts.count(), &mut |requests| {
        arms.extend(requests.iter().map(|(_, kept)| (parts.role(kept), (*kept).clone())));
        results(plan, trials, &slots.assign(parts, requests))
    });
    doubt_masked_tasks(&mut found, parts, trials);
    Replay { found, arms: arms.into_iter().collect() }
}

fn take(
    runner: &mut Runner,
    parts: &dyn Parts,
    requests: &[Request],
    slots: &[Slot],
    purpose: Purpose,
) -> Result<(), Stop> {
    for ((_, kept), slot) in requests.iter().zip(slots) {
        if !runner.run.manifest.arms.contains_key(&slot.role) {
            new_arm(runner.experiment(), parts, kept)
                .and_then(|arm| runner.add_arm(slot.role, arm))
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
    fn assign(&mut self, parts: &dyn Parts, requests: &[Request]) -> Vec<Slot> {
        let mut slots = Vec::new();
        for &(task, kept) in requests {
            let role = parts.role(kept);
            let next = self.0.entry((task, role)).or_default();
            slots.push(Slot { task, role, round: *next });
            *next += 1;
        }
        slots
    }
}

/// The search goes by whole tasks. So where one check always fails, it misses that another needs a
/// section; such a task is unresolved.
pub(super) fn doubt_masked_tasks(found: &mut Dependencies, parts: &dyn Parts, trials: &Trials) {
    let needed_alone = parts.role(&found.needed_sections());
    let whole = parts.role(&(0..parts.count()).collect());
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
