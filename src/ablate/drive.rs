//! Turns the search's requests into arms and samples.

use super::sections::Sections;
use crate::design::search::{self, Dependence, Dependencies, Kept, OutOfSamples, Request};
use crate::design::{Plan, Purpose, Role, Rounds, Slot, Status, Stop, TaskId, TaskTrials, Trials};
use crate::instructions::Arm;
use crate::outcome::Checks;
use crate::runner::{Experiment, Runner};
use crate::store::Conclusion;
use anyhow::{Result, ensure};
use std::collections::HashMap;

const MOST_SECTIONS: usize = 2000;

/// Adds the search's cap, and the arm that keeps nothing, so that workspaces know from the start
/// which files will vary. Gives the number of sections.
pub fn prepare(experiment: &mut Experiment) -> Result<usize> {
    let sections = Sections::of(&experiment.manifest, &experiment.tasks);
    let count = sections.all.len();
    ensure!(
        count > 0,
        "{} always loads no instructions at {}, so there is nothing to ablate",
        experiment.provider.name,
        experiment.manifest.head().origin.label
    );
    ensure!(
        count <= MOST_SECTIONS,
        "there are {count} parts to try, and the limit is {MOST_SECTIONS}; use `--by section`"
    );
    let bare = new_arm(experiment, &sections, &Kept::new())?;
    experiment.manifest.arms.insert(sections.role(&Kept::new()), bare);
    experiment.manifest.plan.cap = search::cap(count, experiment.tasks.count());
    experiment.check_starting_files()?;
    Ok(count)
}

fn new_arm(experiment: &Experiment, sections: &Sections, kept: &Kept) -> Result<Arm> {
    let mut arm = sections.keeping(kept);
    let paths = arm.files.keys().cloned().collect();
    arm.learn(&experiment.code, &experiment.provider.host, &experiment.extras, &paths)?;
    Ok(arm)
}

/// Samples until the search is over or something stops it, and stores what it found. What the run
/// already holds is not taken again.
pub fn drive(runner: &mut Runner) -> Result<()> {
    let sections = Sections::of(&runner.run.manifest, &runner.experiment().tasks);
    let plan = runner.run.manifest.plan.clone();
    let mut slots = Slots::default();
    let mut purpose = Purpose::FirstRounds;
    let mut stop = None;
    let mut found = search::search(&plan, sections.all.len(), &mut |requests| {
        let slots = slots.assign(&sections, requests);
        stop = take(runner, &sections, requests, &slots, purpose).err();
        purpose = Purpose::FollowUp;
        if stop.is_some() { Err(OutOfSamples) } else { results(&runner.trials, &slots) }
    });
    doubt_masked_tasks(&mut found, &sections, &runner.trials);
    if stop.is_none() && (found.any(Dependence::Unknown) || found.any(Dependence::Unresolved)) {
        stop = runner.closing_outage();
    }
    runner.finish(Status::after(stop), Conclusion::Ablation(found))
}

/// What the search makes of the samples that are stored, for a run that was killed.
pub(super) fn replay(plan: &Plan, sections: &Sections, trials: &Trials) -> Dependencies {
    let mut slots = Slots::default();
    let mut found = search::search(plan, sections.all.len(), &mut |requests| {
        results(trials, &slots.assign(sections, requests))
    });
    doubt_masked_tasks(&mut found, sections, trials);
    found
}

fn take(
    runner: &mut Runner,
    sections: &Sections,
    requests: &[Request],
    slots: &[Slot],
    purpose: Purpose,
) -> Result<(), Stop> {
    for ((_, kept), slot) in requests.iter().zip(slots) {
        if !runner.run.manifest.arms.contains_key(&slot.role) {
            new_arm(runner.experiment(), sections, kept)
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

fn results(trials: &Trials, slots: &[Slot]) -> Result<Vec<Option<bool>>, OutOfSamples> {
    let mut results = Vec::new();
    for slot in slots {
        let outcome = trials.get(*slot).ok_or(OutOfSamples)?;
        results.push(outcome.passes(trials[slot.task].plan.compared));
    }
    Ok(results)
}

/// The next round of each task in each arm.
#[derive(Default)]
struct Slots(HashMap<(TaskId, Role), u32>);

impl Slots {
    fn assign(&mut self, sections: &Sections, requests: &[Request]) -> Vec<Slot> {
        let mut slots = Vec::new();
        for &(task, kept) in requests {
            let role = sections.role(kept);
            let next = self.0.entry((task, role)).or_default();
            slots.push(Slot { task, role, round: *next });
            *next += 1;
        }
        slots
    }
}

/// The search goes by whole tasks. So where one check always fails, it misses that another needs a
/// section; such a task is unresolved.
pub(super) fn doubt_masked_tasks(found: &mut Dependencies, sections: &Sections, trials: &Trials) {
    let needed_alone = sections.role(&found.needed_sections());
    for (id, task) in trials.with_ids() {
        let loses_a_check = task.plan.compared.each().any(|check| {
            mostly_passes(task, Role::Head, check) == Some(true)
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
