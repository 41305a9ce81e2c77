//! A stored run, scored with today's checks. It keeps a few numbers for each sample, and no transcript.

use super::behaviour::{Behaviour, Observed};
use super::effort::{self, Effort};
use super::policy::Plan;
use super::trials::{CONTROL, Slot, TaskTrials};
use crate::instructions::Arm;
use crate::pack::Task;
use crate::score::{self, Mask, Outcome, Score, Scorer};
use crate::store::{Kind, Run, Sample};
use crate::transcript::{Cause, Ending};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The newest sample in a slot.
#[derive(Debug, Clone)]
pub struct Entry {
    /// Its line in the run, from 1.
    pub number: usize,
    pub offset: u64,
    pub outcome: Outcome,
    /// Why the provider gave no scorable answer.
    pub error: Option<(Cause, Box<str>)>,
    pub effort: Effort,
}

pub struct Ledger {
    pub run: Run,
    pub tasks: Vec<Task>,
    /// Tasks that have since been removed or given another prompt, and so keep their old checks.
    pub outdated: Vec<String>,
    pub trials: Vec<TaskTrials>,
    pub entries: BTreeMap<Slot, Entry>,
    /// By arm: samples that a transport or quota error spoiled, and that were taken again.
    pub replaced: HashMap<usize, u32>,
    /// By task and arm: how often each command ran in the first rounds.
    pub commands: HashMap<(usize, usize), HashMap<String, u32>>,
    /// The models that served each arm.
    pub models: BTreeMap<usize, BTreeSet<String>>,
    pub(super) behaviour: Behaviour,
    pub cost: Option<f64>,
    /// Whether today's checks give any sample another outcome than it had.
    pub rescored: bool,
}

/// What is taken from one sample.
struct Digest {
    slot: Slot,
    entry: Entry,
    commands: Vec<String>,
    observed: Observed,
    models: BTreeSet<String>,
    cost: Option<f64>,
    rescored: bool,
}

const ROLES: [&str; 3] = ["base", "head", "none"];

/// Whether two versions of a task mean the same checks, which may have been renamed or reordered.
fn same_checks(versions: [(&Task, Mask); 2]) -> bool {
    let names = |(task, checks)| score::names(task, checks).into_iter().collect::<BTreeSet<_>>();
    versions[0].1 == versions[1].1 || names(versions[0]) == names(versions[1])
}

impl Ledger {
    pub fn read(run: Run, today: &[Task]) -> Result<Self> {
        let current: HashMap<String, &Task> =
            today.iter().map(|task| (task.name(), task)).collect();
        let (mut tasks, mut outdated) = (run.manifest.original_tasks(today)?, Vec::new());
        let head_only = |task: &Task| match (
            run.manifest.kind,
            run.manifest.arms.get("base"),
            run.manifest.arms.get("head"),
        ) {
            (Kind::Compare, Some(base), Some(head)) => {
                score::head_only(task, &base.facts, &head.facts)
            }
            _ => 0,
        };
        let (mut rescored, originals) = (false, tasks.clone());
        for task in &mut tasks {
            match current.get(&task.name()).filter(|now| now.situation == task.situation) {
                Some(now) => {
                    // A threshold steers follow-up only where it is judged.
                    let is_judged = run.manifest.kind == Kind::Run || head_only(task) != 0;
                    rescored |= !same_checks([(task, head_only(task)), (now, head_only(now))])
                        || is_judged && task.threshold != now.threshold;
                    *task = Task { samples: task.samples, ..(*now).clone() };
                }
                None => outdated.push(task.name()),
            }
        }
        let trials = tasks
            .iter()
            .map(|task| {
                TaskTrials::new(task.samples, task.threshold, score::all(task), head_only(task))
            })
            .collect();
        let mut ledger = Self {
            run,
            tasks,
            outdated,
            trials,
            entries: BTreeMap::new(),
            replaced: HashMap::new(),
            commands: HashMap::new(),
            models: BTreeMap::new(),
            behaviour: Behaviour::default(),
            cost: None,
            rescored,
        };
        ledger.read_samples(&originals)?;
        Ok(ledger)
    }

    fn read_samples(&mut self, originals: &[Task]) -> Result<()> {
        let positions: HashMap<String, usize> =
            self.tasks.iter().map(Task::name).zip(0..).collect();
        let (run, tasks) = (&self.run, &self.tasks);
        let digest = |sample: Sample, offset: u64| {
            let task = *positions.get(&sample.task)?;
            let (index, arm) =
                (Self::arm_index(&run.manifest, &sample.arm)?, &run.manifest.arms[&sample.arm]);
            let transcript = &sample.transcript;
            let scorer = Scorer::new(&tasks[task], transcript, &arm.facts);
            let outcome = scorer.score().outcome;
            let error = match &transcript.ending {
                Ending::Error { cause, message } => Some((*cause, message.as_str().into())),
                _ => None,
            };
            let is_first = sample.round < tasks[task].samples && error.is_none();
            (sample.round < 1_000_000).then(|| Digest {
                slot: Slot { task, arm: index, round: sample.round },
                commands: if is_first {
                    effort::commands(&scorer.actions, transcript)
                } else {
                    Vec::new()
                },
                entry: Entry {
                    number: 0,
                    offset,
                    outcome,
                    error,
                    effort: Effort::of(&scorer.actions, transcript),
                },
                models: transcript.models.clone(),
                observed: if is_first {
                    Observed::of(&tasks[task], &scorer, transcript)
                } else {
                    Observed::default()
                },
                cost: transcript.cost(),
                rescored: [(sample.failed, outcome.failed), (sample.undecided, outcome.undecided)]
                    .iter()
                    .any(|(was, now)| {
                        !same_checks([(&originals[task], *was), (&tasks[task], *now)])
                    }),
            })
        };
        let (mut number, mut stray) = (0, None);
        run.read(digest, |digest| {
            number += 1;
            let Some(Digest { slot, entry, commands, observed, models, cost, rescored }) = digest
            else {
                stray.get_or_insert(number);
                return;
            };
            self.cost = self.cost.into_iter().chain(cost).reduce(|a, b| a + b);
            if self.trials[slot.task].get(slot.arm, slot.round).is_some() {
                return;
            }
            self.rescored |= rescored;
            self.models.entry(slot.arm).or_default().extend(models);
            self.behaviour.add(slot, &tasks[slot.task], observed);
            for command in commands {
                *self
                    .commands
                    .entry((slot.task, slot.arm))
                    .or_default()
                    .entry(command)
                    .or_default() += 1;
            }
            if !entry.error.as_ref().is_some_and(|(cause, _)| cause.is_replaced()) {
                self.trials[slot.task].set(slot.arm, slot.round, entry.outcome);
            }
            if self.entries.insert(slot, Entry { number, ..entry }).is_some() {
                *self.replaced.entry(slot.arm).or_default() += 1;
            }
        })?;
        match stray {
            Some(number) => anyhow::bail!(
                "sample {number} of {} belongs to none of its tasks and arms",
                run.dir.display()
            ),
            None => Ok(()),
        }
    }

    /// The name under which an arm is stored.
    pub fn arm_name(manifest: &crate::store::Manifest, arm: usize) -> &str {
        ROLES
            .get(arm)
            .copied()
            .or_else(|| Some(manifest.arms.get_index(arm - ROLES.len())?.0))
            .unwrap_or_default()
    }

    pub fn arm_index(manifest: &crate::store::Manifest, name: &str) -> Option<usize> {
        let position = manifest.arms.get_index_of(name)?;
        Some(ROLES.iter().position(|role| *role == name).unwrap_or(ROLES.len() + position))
    }

    pub fn arm(&self, arm: usize) -> Option<&Arm> {
        self.run.manifest.arms.get(Self::arm_name(&self.run.manifest, arm))
    }

    pub fn plan(&self) -> Plan {
        let manifest = &self.run.manifest;
        let (compares, control) = (manifest.kind == Kind::Compare, self.arm(CONTROL).is_some());
        Plan { design: manifest.design, compares, control, cap: manifest.follow_up_cap }
    }

    pub fn entries_of(
        &self,
        task: usize,
        arm: usize,
    ) -> impl Iterator<Item = (u32, &Entry)> + Clone {
        let range = Slot { task, arm, round: 0 }..=Slot { task, arm, round: u32::MAX };
        self.entries.range(range).map(|(slot, entry)| (slot.round, entry))
    }

    /// Reads one sample again, with what each check made of it.
    pub fn open(&self, task: usize, entry: &Entry) -> Result<(Sample, Score)> {
        let sample = self.run.sample_at(entry.offset)?;
        let arm = self.run.manifest.arms.get(&sample.arm).context("the sample's arm is gone")?;
        let score = Scorer::new(&self.tasks[task], &sample.transcript, &arm.facts).score();
        Ok((sample, score))
    }
}
