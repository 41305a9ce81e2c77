//! Turns the search's requests into arms and samples.

use super::{arms, parts, question, remarks};
use crate::model::config::EvalFolder;
use crate::model::instructions::Arm;
use crate::model::outcome::Outcome;
use crate::run::results::ScoredRun;
use crate::run::runner::{Experiment, Runner};
use crate::run::store::{Conclusion, Manifest, Run};
use crate::statistics::search::{
    self, Dependence, Findings, Kept, OutOfSamples, Question, Request,
};
use crate::statistics::{Purpose, Role, Slot, Status, Stop, TaskId, Trials};
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;

const MOST_PARTS: usize = 2000;

/// Gives a new experiment its parts, its question and the search's cap. One that is resumed has them.
pub fn prepare(folder: &EvalFolder, experiment: &mut Experiment) -> Result<()> {
    if experiment.manifest.question.is_some() {
        return Ok(());
    }
    experiment.manifest.parts = parts::of(&experiment.manifest, &experiment.tasks);
    check_the_number_of_parts(experiment)?;
    let mut parts = experiment.manifest.parts.clone();
    let question =
        question::ask(&experiment.manifest, &experiment.tasks, &folder.config, &mut parts)?;
    if experiment.manifest.base().is_none() {
        remarks::add(folder, experiment, &mut parts)?;
        // With the arm that keeps nothing, workspaces know from the start which files will vary.
        let bare = new_arm(experiment, &Kept::new())?;
        experiment.manifest.arms.insert(arms::role(&experiment.manifest, &Kept::new()), bare);
    }
    let manifest = &mut experiment.manifest;
    for kept in [Kept::new(), (0..parts.len()).collect()] {
        manifest.kept.insert(arms::role(manifest, &kept), kept);
    }
    manifest.plan.cap = question.cap();
    manifest.question = Some(question);
    manifest.parts = parts;
    experiment.check_starting_files()
}

fn check_the_number_of_parts(experiment: &Experiment) -> Result<()> {
    let count = experiment.manifest.parts.len();
    let head = &experiment.manifest.head().origin.label;
    if let Some(base) = experiment.manifest.base() {
        let base = &base.origin.label;
        ensure!(
            count > 0,
            "the instructions are identical at {base} and {head}, so there is nothing to search"
        );
        ensure!(
            count <= MOST_PARTS,
            "there are {count} changes to try, and the limit is {MOST_PARTS}; choose a nearer base"
        );
    } else {
        let provider = &experiment.providers.head.name;
        ensure!(
            count > 0,
            "{provider} always loads no instructions at {head}, so there is nothing to ablate"
        );
        ensure!(
            count <= MOST_PARTS,
            "there are {count} parts to try, and the limit is {MOST_PARTS}; use `--by section`"
        );
    }
    Ok(())
}

fn new_arm(experiment: &Experiment, kept: &Kept) -> Result<Arm> {
    let mut arm = arms::keeping(&experiment.manifest, kept);
    let arms = experiment.manifest.arms.values();
    let paths = arms.flat_map(|other| other.files.keys().cloned()).collect();
    arm.learn(&experiment.code, &experiment.providers.head.host, &experiment.extras, &paths)?;
    Ok(arm)
}

/// Samples until the search is over or something stops it, and stores what it found. What the run
/// already holds is not taken again.
pub fn drive(runner: &mut Runner) -> Result<()> {
    let manifest = &runner.experiment().manifest;
    let question = manifest.question.as_ref().context("the search was not prepared")?;
    let plan = runner.run.manifest.plan.clone();
    let mut slots = Slots::default();
    let mut purpose = Purpose::FirstRounds;
    let mut stop = None;
    let found = search::search(&plan, question, &mut |requests| {
        let slots = slots.assign(manifest, requests);
        stop = take(runner, requests, &slots, purpose).err();
        purpose = Purpose::FollowUp;
        if stop.is_some() { Err(OutOfSamples) } else { outcomes(&runner.trials, &slots) }
    });
    let is_unsettled =
        found.has_a_task(Dependence::Unknown) || found.has_a_task(Dependence::Unresolved);
    if stop.is_none() && is_unsettled {
        stop = runner.closing_outage();
    }
    runner.finish(Status::after(stop), Conclusion::Search(found))
}

/// What the search finds when it is run again on the stored samples, with the checks that it had then.
pub(super) fn replay(run: &Run, question: &Question) -> Result<Findings> {
    let trials = ScoredRun::read(run.clone(), &[])?.trials;
    let mut slots = Slots::default();
    Ok(search::search(&run.manifest.plan, question, &mut |requests| {
        outcomes(&trials, &slots.assign(&run.manifest, requests))
    }))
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
    runner.take(slots.iter().map(|slot| vec![*slot]).collect(), purpose)
}

fn outcomes(trials: &Trials, slots: &[Slot]) -> Result<Vec<Outcome>, OutOfSamples> {
    slots.iter().map(|slot| trials.get(*slot).ok_or(OutOfSamples)).collect()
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
