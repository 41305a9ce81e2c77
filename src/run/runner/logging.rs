//! What a run writes into its log: what it was asked, why it took each wave, and how each sample ended.

use super::sampler::Taken;
use super::{Caps, Experiment};
use crate::model::pack::Task;
use crate::model::transcript::{Cause, Ending};
use crate::run::store::Manifest;
use crate::sample::sandbox::Sandbox;
use crate::statistics::{Group, Purpose, Role, Rounds, Slot, TaskId, Trials};
use crate::support::text::{self, word};
use std::collections::BTreeMap;
use tracing::span::EnteredSpan;
use tracing::{info, warn};

pub fn start(experiment: &Experiment, sandbox: &Sandbox, caps: &Caps, is_resumed: bool) {
    let manifest = &experiment.manifest;
    let (os, processor) = (std::env::consts::OS, std::env::consts::ARCH);
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    info!("prunecheck {} on {os} {processor}, given {arguments:?}", env!("CARGO_PKG_VERSION"));
    info!(
        "{} a run of {} with the seed {}, {} at a time",
        if is_resumed { "resuming" } else { "starting" },
        text::count(experiment.tasks.count(), "task"),
        manifest.seed,
        experiment.jobs(caps),
    );
    for (role, arm) in &manifest.arms {
        info!("{role} is {}, and always loads {:?}", arm.origin.label, arm.facts.loaded);
    }
    let judge = experiment.judge.as_ref().map(|judge| ("judge", &judge.provider));
    let of_base = experiment.providers.base.as_ref().map(|provider| ("provider of base", provider));
    for (part, provider) in
        [("provider", &experiment.providers.head)].into_iter().chain(of_base).chain(judge)
    {
        let profile = provider.profile();
        info!(
            version = profile.version.as_deref().map(str::trim),
            payer = profile.payer,
            confined = profile.confined && sandbox.is_on(),
            "the {part} is {}",
            provider.name
        );
    }
    info!("commands are known by: {}", word(&sandbox.witnessing));
}

/// Says why these samples are wanted, with what the samples so far show of each of their tasks.
pub fn wave(experiment: &Experiment, trials: &Trials, groups: &[Group], purpose: Purpose) {
    let why = match purpose {
        Purpose::FirstRounds => "they are first rounds, which every task gets",
        Purpose::MakingUp => "they make up for samples that ended in errors",
        Purpose::FollowUp => "the samples so far leave these tasks open",
    };
    let mut by_task = BTreeMap::<TaskId, Vec<Role>>::new();
    for slot in groups.iter().flatten() {
        by_task.entry(slot.task).or_default().push(slot.role);
    }
    let samples = text::count(by_task.values().map(Vec::len).sum(), "sample");
    info!("taking a wave of {samples}, since {why}");
    if purpose == Purpose::FirstRounds {
        return;
    }
    for (id, roles) in by_task {
        let task = &experiment.tasks[id];
        let roles = text::list(roles.iter().map(Role::to_string), 8);
        info!("{} gets {roles}; so far: {}", task.name(), failures(task, trials, id));
    }
}

/// Each check that has failed in base or in head, with its counts in both.
fn failures(task: &Task, trials: &Trials, id: TaskId) -> String {
    let mut failing = Vec::new();
    for check in task.every_check().each() {
        let [base, head] = Role::COMPARED.map(|role| trials[id].count(role, Rounds::All, check));
        if base.passed < base.scored || head.passed < head.scored {
            let name = task.check_names(check).concat();
            failing.push(format!("{name} passed {base} in base and {head} in head"));
        }
    }
    if failing.is_empty() { "no check has failed".into() } else { text::list(failing, 10) }
}

/// Names the sample in every line that this thread logs until the answer is dropped.
pub fn enter_sample(experiment: &Experiment, slot: Slot) -> EnteredSpan {
    let task = &experiment.manifest.tasks[slot.task].name;
    tracing::info_span!("sample", %task, arm = %slot.role, round = slot.round).entered()
}

pub fn sample(number: usize, task: &Task, taken: &Taken) {
    let transcript = &taken.sample.transcript;
    let (seconds, cost) = (transcript.seconds, transcript.cost());
    let ending = match &transcript.ending {
        Ending::Finished => "finished",
        Ending::Stopped => "was stopped once its checks were settled",
        Ending::Limit(_) => "ran into its task's limits",
        Ending::Error(fault) => {
            let blame = blame(fault.cause);
            return warn!(seconds, cost, "sample {number} is an error, {blame}: {}", fault.message);
        }
    };
    let failed = task.check_names(taken.score.outcome.failed);
    info!(seconds, cost, ?failed, "sample {number} {ending}");
    for (name, decision) in task.checks.keys().zip(&taken.score.decisions) {
        if decision.doubt.is_some() {
            warn!("`{name}` is undecided: {}", decision.reason());
        }
    }
}

fn blame(cause: Cause) -> &'static str {
    match cause {
        Cause::Transport => "blamed on the network",
        Cause::Overload => "blamed on a busy server",
        Cause::RateLimit => "blamed on a rate limit",
        Cause::Quota => "blamed on a spent quota",
        Cause::Setup => "blamed on the provider's set-up",
        Cause::Sample => "which may be the instructions' doing, and so counts for its arm",
    }
}

pub fn end(manifest: &Manifest) {
    let verdict = manifest.stored_verdict().map(|verdict| word(&verdict));
    info!(verdict, samples = manifest.samples, "{}", manifest.status);
}
