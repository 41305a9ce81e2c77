//! One attempt at one task in one arm, from a fresh workspace to a scored sample.

use super::conversation::Script;
use super::inspection::Inspection;
use super::prompts::SystemPrompts;
use super::settler::Settler;
use super::{Caps, Experiment, Judging};
use crate::model::instructions::Arm;
use crate::model::pack::Task;
use crate::model::transcript::{Ending, hidden_advice, network_advice};
use crate::run::store::Sample;
use crate::sample::provider::{Attempt, Provider, Recording, Sink};
use crate::sample::sandbox::{Sandbox, Witnessing};
use crate::sample::workspace::{Needs, SetupFailed, Workspaces};
use crate::score::{Footprint, Score, Scorer};
use crate::statistics::{Role, Slot};
use crate::support::process::Cancel;
use crate::support::redact::Redactor;
use anyhow::Result;
use std::collections::BTreeSet;

/// Further workspaces are filled while the first samples run.
const MOST_FILLED_AHEAD: usize = 2;

/// What every sample of a run shares.
pub struct Sampler<'a> {
    pub experiment: &'a Experiment,
    pub cancel: &'a Cancel,
    /// Nothing if no task and no judge works in files.
    workspaces: Option<Workspaces>,
    prompts: SystemPrompts,
    secrets_of_the_arms: Redactor,
    /// Whether the run has a cap on its cost.
    needs_cost: bool,
}

/// How long a sample is left to run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Length {
    Whole,
    /// It is stopped once its checks are settled, where the run and the task allow that.
    UntilSettled,
}

/// What one attempt is to be.
#[derive(Clone, Copy)]
struct Order<'a> {
    task: &'a Task,
    role: Role,
    arm: &'a Arm,
    provider: &'a Provider,
    seed: u64,
    length: Length,
}

/// A sample that is ready to store. No secret is left in any part of it.
pub struct Taken {
    pub sample: Sample,
    pub score: Score,
    pub footprint: Footprint,
    /// The agent's own stream.
    pub raw: String,
}

impl<'a> Sampler<'a> {
    /// Builds the workspaces and runs every `setup`, so that a broken one costs no sample.
    pub fn new(
        experiment: &'a Experiment,
        sandbox: Sandbox,
        caps: &Caps,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let tasks: Vec<&Task> =
            experiment.tasks.values().filter(|task| experiment.needs_workspace(task)).collect();
        let judge_works_in_files =
            experiment.judge.as_ref().is_some_and(|judge| judge.provider.profile().works_in_files);
        let mut workspaces = None;
        if !tasks.is_empty() || judge_works_in_files {
            let mut profiles = experiment.providers.all().map(Provider::profile);
            let samples =
                if tasks.is_empty() { 0 } else { experiment.manifest.plan.first_samples() };
            let needs = Needs {
                setup: experiment.setup.clone(),
                sandbox,
                confined: profiles.all(|profile| profile.confined || !profile.works_in_files),
                at_once: experiment.jobs(caps).min(samples).min(MOST_FILLED_AHEAD),
                may_add_arms: experiment.manifest.kind.is_ablation(),
                cancel,
            };
            match build(experiment, &tasks, needs) {
                // The run takes no sample, and ends as any interrupted one does.
                Err(_) if cancel.is_set() => {}
                built => workspaces = Some(built?),
            }
        }
        Ok(Self {
            experiment,
            cancel,
            workspaces,
            prompts: SystemPrompts::default(),
            secrets_of_the_arms: experiment.manifest.secrets(),
            needs_cost: caps.cost.is_some(),
        })
    }

    /// Checks see what the agent really did. Only the judge, and the store, get it redacted.
    pub fn take(&self, slot: Slot, arm: &Arm, seed: u64, length: Length) -> Result<Taken> {
        let task = &self.experiment.tasks[slot.task];
        let provider = self.experiment.providers.of(slot.role);
        let order = Order { task, role: slot.role, arm, provider, seed, length };
        let recording =
            match self.workspaces.as_ref().filter(|_| self.experiment.needs_workspace(task)) {
                Some(pool) => pool.with_room(|| self.attempt_in_a_workspace(pool, order))?,
                None => self.attempt(order, None)?,
            };
        let mut redactor = provider.redactor(&recording);
        redactor.extend(&self.secrets_of_the_arms);
        let mut transcript = recording.transcript;
        let is_to_be_judged = matches!(transcript.ending, Ending::Finished | Ending::Limit(_));
        if let Some(judging) = self.judging().filter(|_| is_to_be_judged) {
            let mut redacted = transcript.clone();
            redacted.redact(&redactor)?;
            judging.grade_all(task, &mut redacted)?;
            transcript.judged = redacted.judged;
            transcript.ending = redacted.ending;
        }
        let scorer = Scorer::new(task, &transcript, &arm.facts);
        let (mut score, footprint) = (scorer.score(), scorer.footprint());

        transcript.redact(&redactor)?;
        for decision in &mut score.decisions {
            decision.why = redactor.apply(&decision.why).into_owned();
        }
        let sample = Sample {
            task: task.name(),
            arm: slot.role,
            round: slot.round,
            seed,
            failed: score.outcome.failed,
            undecided: score.outcome.undecided,
            inapplicable: Some(score.outcome.inapplicable),
            transcript,
        };
        Ok(Taken {
            sample,
            score,
            footprint,
            raw: redactor.apply(&String::from_utf8_lossy(&recording.raw)).into_owned(),
        })
    }

    fn attempt_in_a_workspace(&self, pool: &Workspaces, order: Order) -> Result<Recording> {
        let Order { task, arm, provider, .. } = order;
        let mut workspace = pool.acquire(arm, &task.situation)?;
        workspace.install(&task.situation.stubs, &programs_to_wrap(order, workspace.sandbox()))?;
        workspace.watch(task.forbidden_to_read().cloned().collect());
        let inspection = Inspection::new(task, provider, &workspace);
        let mut recording = self.attempt(order, Some(&inspection))?;
        let transcript = &mut recording.transcript;
        match transcript.ending {
            Ending::Error(_) | Ending::Stopped => transcript.redact(&inspection.paths)?,
            Ending::Finished | Ending::Limit(_) => inspection.complete(transcript, self.cancel)?,
        }
        let changed =
            recording.transcript.changes.iter().flatten().map(|change| change.path.as_str());
        // A sample that ended in an error has no diff, and may still have written the usual one.
        recording.secret_files = workspace.secret_files(changed.chain([".env"]));
        recording.raw = inspection
            .paths
            .apply(&String::from_utf8_lossy(&recording.raw))
            .into_owned()
            .into_bytes();
        Ok(recording)
    }

    fn attempt(&self, order: Order, inspection: Option<&Inspection>) -> Result<Recording> {
        let Order { task, role, arm, provider, seed, length } = order;
        let system =
            self.prompts.get(self.experiment, role, arm, task.situation.system.as_ref())?;
        let settler = Settler {
            task,
            facts: &arm.facts,
            provider,
            inspection,
            needs_cost: self.needs_cost || provider.config.prices.is_some(),
            settled: Default::default(),
        };
        let may_stop = length == Length::UntilSettled && self.may_stop_early(task);
        let sink = may_stop.then_some(&settler as &dyn Sink);
        let attempt = Attempt {
            task: &task.id,
            situation: &task.situation,
            system: &system,
            workspace: inspection.map(|inspection| inspection.workspace),
            seed,
            cancel: self.cancel,
            sink,
        };
        let script = Script {
            task,
            facts: &arm.facts,
            nudges: self.experiment.nudges.of(role),
            placement: provider.config.nudges,
            judging: self.judging(),
            sink,
        };
        let mut recording = Recording::start();
        recording.transcript.ending = script.play(&mut *provider.open(&attempt), &mut recording)?;
        recording.transcript.seconds = Some(recording.seconds());
        if recording.transcript.ending == Ending::Stopped {
            recording.transcript = settler.conclude(recording.transcript);
        }
        let transcript = &mut recording.transcript;
        if let Ending::Error(fault) = &mut transcript.ending {
            let advice = [network_advice(&transcript.refused), hidden_advice(&transcript.hidden)];
            for advice in advice.into_iter().flatten() {
                fault.message += &format!("; {advice}");
            }
        }
        provider.complete(&mut recording.transcript);
        Ok(recording)
    }

    /// Nudges are measured turn by turn, so a run that has any keeps its samples whole.
    fn may_stop_early(&self, task: &Task) -> bool {
        let has_nudges =
            Role::COMPARED.iter().any(|role| !self.experiment.nudges.of(*role).is_empty());
        self.experiment.manifest.stops_early && !has_nudges && task.may_settle_early()
    }

    fn judging(&self) -> Option<Judging<'_>> {
        Some(Judging {
            judge: self.experiment.judge.as_ref()?,
            workspaces: self.workspaces.as_ref(),
            cancel: self.cancel,
        })
    }
}

/// Where nothing is traced, wrappers learn the exit codes that the checks ask for.
fn programs_to_wrap<'a>(order: Order<'a>, sandbox: &Sandbox) -> BTreeSet<&'a str> {
    let profile = order.provider.profile();
    match sandbox.witnessing {
        Witnessing::Off => BTreeSet::new(),
        Witnessing::Tracing if profile.confined => BTreeSet::new(),
        _ if profile.blind.is_some() => BTreeSet::new(),
        _ => order.task.programs_whose_exits_matter(),
    }
}

fn build(experiment: &Experiment, tasks: &[&Task], needs: Needs) -> Result<Workspaces> {
    let arms: Vec<&Arm> = experiment.manifest.arms.values().collect();
    let workspaces = Workspaces::new(&experiment.code, &arms, needs)?;
    if !tasks.is_empty() {
        workspaces.with_room(|| workspaces.run_the_repositorys_setup())?;
    }
    let mut prepared = BTreeSet::new();
    for task in tasks {
        if prepared.insert(task.situation.start()) {
            workspaces.with_room(|| prepare(&workspaces, &arms, task))?;
        }
    }
    Ok(workspaces)
}

/// Makes what a task starts from in each arm. Refuses a `setup` that fails, or that makes them alike.
fn prepare(workspaces: &Workspaces, arms: &[&Arm], task: &Task) -> Result<()> {
    if task.situation.setup.is_none() {
        return arms.iter().try_for_each(|arm| workspaces.commit(arm, &task.situation));
    }
    let mut digests = BTreeSet::new();
    for arm in arms {
        let workspace =
            workspaces.acquire(arm, &task.situation).map_err(|error| match error.downcast() {
                Ok(SetupFailed(why)) => task.error(&["setup"], &why),
                Err(error) => error,
            })?;
        digests.insert(workspace.instructions_digest());
    }
    if digests.len() == 1 && workspaces.tells_arms_apart() {
        let why = "`setup` overwrites the instructions that differ between the arms, so the task could not tell them apart";
        return Err(task.error(&["setup"], why));
    }
    Ok(())
}
