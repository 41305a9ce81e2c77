//! A stored run, scored with today's checks. It keeps a few numbers for each sample, and no transcript.

use super::edits::TaskEdit;
use super::effort::Effort;
use super::{habits, nudges, skills, turns};
use crate::model::outcome::{Checks, Outcome};
use crate::model::pack::Task;
use crate::model::transcript::{Ending, Fault, Hidden, Nudging};
use crate::run::store::{Line, Run, Sample};
use crate::score::coverage::Covered;
use crate::score::{self, Footprint, Scorer};
use crate::statistics::{PerTask, Plan, Policy, Role, Silence, Slot, TaskId, Trials};
use anyhow::{Result, bail};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A higher round is damage.
const MOST_ROUNDS: u32 = 1_000_000;

/// The newest sample in a slot.
#[derive(Debug, Clone)]
pub struct ScoredSample {
    pub line: Line,
    pub outcome: Outcome,
    /// Why the provider gave no scorable answer.
    pub fault: Option<Box<Fault>>,
    pub effort: Effort,
    /// The checks whose action the agent tried, and which the repository's hook or permission blocked.
    pub blocked: Checks,
}

pub struct ScoredRun {
    pub run: Run,
    /// As they are today, but for the outdated ones.
    pub tasks: PerTask<Task>,
    /// Tasks that have since been removed or given another prompt, and so keep their old checks.
    pub outdated: Vec<String>,
    /// The run's plan, for today's checks and thresholds.
    pub plan: Plan,
    pub trials: Trials,
    /// The rules that the run lists, each with the checks that test it.
    pub rules: Vec<Covered>,
    /// What each task's samples opened and worked on, in base and in head.
    pub footprints: PerTask<Footprint>,
    pub samples: BTreeMap<Slot, ScoredSample>,
    /// How many of each task's samples, in any arm, were stopped once their checks were settled.
    pub stopped: PerTask<usize>,
    /// By arm: samples that an error spoiled, and that were taken again.
    pub replaced: HashMap<Role, u32>,
    /// The models that served each arm.
    pub models: BTreeMap<Role, BTreeSet<String>>,
    pub cost: Option<f64>,
    /// What the sandbox refused in samples that did not pass.
    pub refused: BTreeSet<String>,
    /// What it hid from those samples.
    pub hidden: BTreeSet<Hidden>,
    /// The errors that the run ends in.
    pub silence: Silence,
    pub(super) edits: PerTask<TaskEdit>,
    pub(super) behaviour: Behaviour,
}

/// What the first rounds show besides pass rates.
#[derive(Default)]
pub(super) struct Behaviour {
    pub commands: habits::CommandCounts,
    pub turns: turns::TurnCounts,
    pub skills: skills::SkillCounts,
    pub nudges: nudges::NudgeCounts,
}

/// All that is kept of one line of the run.
struct Digest {
    slot: Slot,
    sample: ScoredSample,
    /// The outcome that it had when it ran.
    stored: Outcome,
    is_stopped: bool,
    footprint: Footprint,
    models: BTreeSet<String>,
    refused: BTreeSet<String>,
    hidden: BTreeSet<Hidden>,
    cost: Option<f64>,
    /// For a sample of the first rounds that has an answer.
    observed: Option<Observed>,
}

struct Observed {
    commands: Vec<String>,
    turns: turns::TurnResults,
    skills: Option<BTreeSet<String>>,
    nudges: Vec<Nudging>,
}

impl ScoredRun {
    pub fn read(run: Run, today: &[Task]) -> Result<Self> {
        let mut scored = Self::before_samples(run, today)?;
        let run = scored.run.clone();
        let tasks = scored.tasks.clone();
        let edits = scored.edits.clone();
        let ids: HashMap<String, TaskId> =
            tasks.with_ids().map(|(id, task)| (task.name(), id)).collect();
        run.read(
            |sample, line| match ids.get(&sample.task) {
                Some(&id)
                    if run.manifest.arms.contains_key(&sample.arm)
                        && sample.round < MOST_ROUNDS =>
                {
                    Ok(digest(&run, id, &tasks[id], &edits[id], &sample, line))
                }
                _ => bail!(
                    "sample {} of {} belongs to none of its tasks and arms",
                    line.number,
                    run.dir.display()
                ),
            },
            |digest| scored.add(digest),
        )?;
        Ok(scored)
    }

    fn before_samples(run: Run, today: &[Task]) -> Result<Self> {
        let manifest = &run.manifest;
        let by_name: HashMap<String, &Task> =
            today.iter().map(|task| (task.name(), task)).collect();
        let originals = manifest.original_tasks(today)?;
        let mut tasks = originals.clone();
        let mut plan = manifest.plan.clone();
        let mut outdated = Vec::new();
        for (id, original) in originals.with_ids() {
            match by_name.get(&original.name()).filter(|now| now.situation == original.situation) {
                Some(now) => tasks[id] = Task { samples: original.samples, ..(*now).clone() },
                None => outdated.push(original.name()),
            }
            plan.tasks[id] = score::plan(
                &tasks[id],
                manifest.base().map(|arm| &arm.facts),
                &manifest.head().facts,
            );
        }
        let edits: PerTask<TaskEdit> = tasks
            .ids()
            .map(|id| TaskEdit::between(&originals[id], &tasks[id], &manifest.plan, &plan, id))
            .collect();
        for (id, edit) in edits.with_ids() {
            plan.tasks[id].rules = manifest.plan.tasks[id].rules.map(|checks| edit.carry(checks));
            if let Some(history) = plan.history.tasks.get_mut(id.0) {
                let carried = history.regressed.iter().map(|checks| edit.carry(*checks));
                history.regressed = carried.filter(|checks| !checks.is_empty()).collect();
            }
        }
        Ok(Self {
            rules: manifest.rules.clone(),
            footprints: tasks.map(|_| Footprint::default()),
            trials: Trials::new(&plan),
            stopped: tasks.map(|_| 0),
            run,
            tasks,
            outdated,
            plan,
            samples: BTreeMap::new(),
            replaced: HashMap::new(),
            models: BTreeMap::new(),
            cost: None,
            refused: BTreeSet::new(),
            hidden: BTreeSet::new(),
            silence: Silence::default(),
            edits,
            behaviour: Behaviour::default(),
        })
    }

    fn add(&mut self, digest: Digest) {
        let (slot, sample) = (digest.slot, &digest.sample);
        self.cost = self.cost.into_iter().chain(digest.cost).reduce(|sum, cost| sum + cost);
        if self.run.manifest.set_aside.contains(&sample.line.number) {
            *self.replaced.entry(slot.role).or_default() += 1;
            return;
        }
        if self.trials.get(slot).is_some() {
            return;
        }
        if !sample.fault.as_ref().is_some_and(|fault| fault.cause.is_replaced()) {
            self.trials.set(slot, sample.outcome);
            self.silence.observe(sample.line.number, sample.fault.as_ref().map(|it| &*it.message));
            self.edits[slot.task].note(digest.stored, sample.outcome);
        }
        self.stopped[slot.task] += usize::from(digest.is_stopped);
        self.footprints[slot.task].extend(slot.role, digest.footprint);
        self.models.entry(slot.role).or_default().extend(digest.models);
        if sample.outcome.passes(self.plan.tasks[slot.task].all()) != Some(true) {
            self.refused.extend(digest.refused);
            self.hidden.extend(digest.hidden);
        }
        if let Some(observed) = digest.observed {
            self.behaviour.commands.add(slot, observed.commands);
            self.behaviour.turns.add(slot, observed.turns);
            self.behaviour.skills.add(slot, observed.skills);
            self.behaviour.nudges.add(slot.role, &self.tasks[slot.task], observed.nudges);
        }
        if self.samples.insert(slot, digest.sample).is_some() {
            *self.replaced.entry(slot.role).or_default() += 1;
        }
    }

    /// One task's samples in one arm, each with its round.
    pub fn samples_of(
        &self,
        task: TaskId,
        role: Role,
    ) -> impl Iterator<Item = (u32, &ScoredSample)> + Clone {
        let slots = Slot { task, role, round: 0 }..=Slot { task, role, round: u32::MAX };
        self.samples.range(slots).map(|(slot, sample)| (slot.round, sample))
    }

    /// The same, for the first rounds alone.
    pub fn first_samples_of(
        &self,
        task: TaskId,
        role: Role,
    ) -> impl Iterator<Item = &ScoredSample> {
        let rounds = self.plan.tasks[task].rounds;
        self.samples_of(task, role)
            .take_while(move |(round, _)| *round < rounds)
            .map(|(_, sample)| sample)
    }

    /// What its dearest sample cost.
    pub fn dearest(&self) -> Option<f64> {
        self.samples
            .values()
            .filter_map(|sample| sample.effort.get(super::Measure::Cost))
            .reduce(f64::max)
    }

    /// Whether today's policy can go on with it: no other has chosen any of its samples.
    pub fn suits_todays_policy(&self) -> bool {
        !self.plan.is_of_another_policy()
            || !self.run.manifest.kind.is_ablation()
                && !self.samples.keys().any(|slot| self.plan.is_follow_up(*slot))
    }

    /// Whether the policy would ask for more samples if it were allowed twice as many.
    pub fn would_go_on_under_a_higher_cap(&self) -> bool {
        let mut plan = self.plan.clone();
        plan.extend(self.samples.len(), 2 * self.samples.len());
        !Policy::new(&plan).wanted(&self.trials).is_empty()
    }
}

fn digest(
    run: &Run,
    id: TaskId,
    task: &Task,
    edit: &TaskEdit,
    sample: &Sample,
    line: Line,
) -> Digest {
    let transcript = &sample.transcript;
    let scorer = Scorer::of_redacted(task, transcript, &run.manifest.arms[&sample.arm].facts);
    let fault = transcript.ending.fault().cloned().map(Box::new);
    let observed = (sample.round < task.samples && fault.is_none()).then(|| Observed {
        commands: habits::commands(&scorer.timeline),
        turns: turns::results(task, &scorer),
        skills: skills::used(task, &scorer, transcript),
        nudges: transcript.nudges.clone(),
    });
    Digest {
        slot: Slot { task: id, role: sample.arm, round: sample.round },
        sample: ScoredSample {
            line,
            outcome: edit.outcome(task, &scorer, sample),
            fault,
            blocked: scorer.blocked_checks(),
            effort: Effort::of(&scorer.timeline, transcript),
        },
        stored: sample.outcome(),
        footprint: scorer.footprint(),
        is_stopped: transcript.ending == Ending::Stopped,
        models: transcript.models.clone(),
        refused: transcript.refused.clone(),
        hidden: transcript.hidden.clone(),
        cost: transcript.cost(),
        observed,
    }
}
