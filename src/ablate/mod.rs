//! Which sections of the instructions the tasks depend on. It uses the runner, scorer and
//! statistics that `compare` does; only the choice of arms is its own.

pub mod search;
mod units;

use crate::audit::coverage::Claims;
use crate::compare::Ledger;
use crate::compare::trials::{HEAD, Slot, TaskTrials, each_check};
use crate::instructions::Arm;
use crate::runner::{Experiment, Runner, Stop};
use crate::store::{self, Kind, Manifest};
use crate::text;
use anyhow::{Result, ensure};
use search::{Dependence, Found, Kept};
use serde::Serialize;
use std::collections::HashMap;
use units::Unit;

const MOST_UNITS: usize = 2000;

#[derive(Debug, Serialize)]
pub struct Ablation {
    pub schema: u32,
    pub run: String,
    #[serde(rename = "ref")]
    pub label: String,
    pub provider: String,
    pub simulated: bool,
    pub samples_run: usize,
    pub cost: Option<f64>,
    /// Why the search ended early, if it did.
    pub incomplete: Option<String>,
    pub sections: Vec<Section>,
    pub tasks: Vec<TaskDependence>,
    /// The file that holds the suggested prune, if anything is suggested.
    pub patch: Option<String>,
    pub bytes: u64,
    pub bytes_after_patch: u64,
    pub next: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SectionVerdict {
    Needed,
    NoEffectDetected,
    Untested,
}

#[derive(Debug, Serialize)]
pub struct Section {
    pub file: String,
    pub heading: String,
    pub line: usize,
    pub bytes: usize,
    pub verdict: SectionVerdict,
    /// The tasks that need it.
    pub tasks: Vec<String>,
    /// Whether any task is about it, by `covers` or by its checks.
    pub covered: bool,
}

#[derive(Debug, Serialize)]
pub struct TaskDependence {
    pub task: String,
    pub dependence: Dependence,
}

fn split(manifest: &Manifest, tasks: &[crate::pack::Task]) -> Vec<Unit> {
    units::split(&manifest.arms["head"], tasks, manifest.kind == Kind::Ablate { bullets: true })
}

fn arm_name(units: &[Unit], kept: &Kept) -> String {
    if kept.len() == units.len() {
        "head".into()
    } else {
        format!("keeps-{}-{}", kept.len(), &text::digest(format!("{kept:?}"))[..8])
    }
}

fn new_arm(experiment: &Experiment, head: &Arm, units: &[Unit], kept: &Kept) -> Result<Arm> {
    let mut arm = units::keeping(head, units, kept);
    arm.learn(
        &experiment.code,
        &experiment.host,
        &experiment.extras,
        &head.files.keys().cloned().collect(),
    )?;
    Ok(arm)
}

/// Adds the arm that keeps nothing, so that workspaces know from the start which files will vary.
/// Gives the number of units.
pub fn prepare(experiment: &mut Experiment) -> Result<usize> {
    let (units, head) =
        (split(&experiment.manifest, &experiment.tasks), &experiment.manifest.arms["head"]);
    ensure!(
        !units.is_empty(),
        "{} always loads no instructions at {}, so there is nothing to ablate",
        experiment.manifest.provider.name,
        head.origin.label
    );
    ensure!(
        units.len() <= MOST_UNITS,
        "there are {} units, and the limit is {MOST_UNITS}; use `--by section`",
        units.len()
    );
    let bare = new_arm(experiment, head, &units, &Kept::new())?;
    experiment.manifest.arms.insert(arm_name(&units, &Kept::new()), bare);
    Ok(units.len())
}

/// Gives each request its slot: the next round of its task in its arm.
struct Slots<'a> {
    units: &'a [Unit],
    rounds: HashMap<(usize, usize), u32>,
}

impl Slots<'_> {
    fn assign(&mut self, manifest: &Manifest, requests: &[(usize, &Kept)]) -> Option<Vec<Slot>> {
        let slot = |(task, kept): &(usize, &Kept)| {
            let arm = Ledger::arm_index(manifest, &arm_name(self.units, kept))?;
            let round = self.rounds.entry((*task, arm)).or_default();
            Some(Slot { task: *task, arm, round: std::mem::replace(round, *round + 1) })
        };
        requests.iter().map(slot).collect()
    }
}

fn outcomes(ledger: &Ledger, slots: &[Slot]) -> Option<Vec<Option<bool>>> {
    slots
        .iter()
        .map(|slot| {
            Some(
                ledger.trials[slot.task]
                    .get(slot.arm, slot.round)?
                    .passes(ledger.trials[slot.task].compared),
            )
        })
        .collect()
}

/// Whether a check that mostly passes with every unit mostly fails in this arm. The search goes by
/// whole tasks, and so misses it when another check always fails.
fn loses_a_check(ledger: &Ledger, task: &TaskTrials, arm: &str) -> bool {
    let Some(arm) = Ledger::arm_index(&ledger.run.manifest, arm) else { return false };
    let holds = |arm, check| task.count(arm, task.all(arm), check).rate().map(|rate| rate > 0.5);
    each_check(task.compared)
        .any(|check| (holds(HEAD, check), holds(arm, check)) == (Some(true), Some(false)))
}

fn rounds(ledger: &Ledger) -> Vec<u32> {
    ledger.trials.iter().map(|task| task.rounds).collect()
}

/// Samples until the search is over or something stops it. What is stored is not taken again.
pub fn drive(runner: &mut Runner) -> Result<()> {
    let units = split(&runner.ledger.run.manifest, &runner.ledger.tasks);
    let (mut slots, mut stop, mut is_screen) =
        (Slots { units: &units, rounds: HashMap::new() }, None, true);
    search::search(units.len(), &rounds(&runner.ledger), &mut |requests| {
        for (_, kept) in requests {
            let (name, experiment, run) =
                (arm_name(&units, kept), runner.experiment(), &mut runner.ledger.run);
            if !run.manifest.arms.contains_key(&name) {
                let added = new_arm(experiment, &run.manifest.arms["head"], &units, kept)
                    .map(|arm| run.manifest.arms.insert(name, arm));
                stop = added
                    .and_then(|_| run.save())
                    .err()
                    .map(|error| Stop::Fault(format!("{error:#}")));
                stop.is_none().then_some(())?;
            }
        }
        let slots = slots.assign(&runner.ledger.run.manifest, requests)?;
        let is_follow_up = !std::mem::take(&mut is_screen);
        stop = runner.take(
            if is_follow_up {
                vec![slots.clone()]
            } else {
                slots.iter().map(|slot| vec![*slot]).collect()
            },
            is_follow_up,
        );
        outcomes(&runner.ledger, &slots).filter(|_| stop.is_none())
    });
    runner.finish(stop)
}

/// Goes through the search again on what is stored, and writes the suggested prune.
pub fn conclude(ledger: &Ledger, run: String) -> Result<Ablation> {
    let (manifest, head) = (&ledger.run.manifest, &ledger.run.manifest.arms["head"]);
    ensure!(
        !ledger.rescored,
        "today's checks score this run's samples differently, and its search followed the old ones; run `prunecheck ablate` again"
    );
    let units = split(manifest, &ledger.tasks);
    let mut slots = Slots { units: &units, rounds: HashMap::new() };
    let Found { needed, mut doubted, mut tasks } =
        search::search(units.len(), &rounds(ledger), &mut |requests| {
            outcomes(ledger, &slots.assign(manifest, requests)?)
        });
    for (task, trials) in tasks.iter_mut().zip(&ledger.trials) {
        if *task == Dependence::FailsAnyway
            && loses_a_check(ledger, trials, &arm_name(&units, &needed.keys().copied().collect()))
        {
            *task = Dependence::Unresolved;
            doubted.extend(0..units.len());
        }
    }
    let is_over = !tasks.contains(&Dependence::Unknown);
    let tests_something =
        tasks.iter().any(|it| matches!(it, Dependence::PassesWithout | Dependence::Explained));
    let claims: Vec<Claims> = ledger.tasks.iter().map(Claims::of).collect();
    let section = |(at, unit): (usize, &Unit)| {
        let headings: Vec<&str> = unit.headings.iter().map(String::as_str).collect();
        let is_about =
            |task: &usize| claims[*task].covers_section(&unit.file, &headings, &unit.text);
        let about: Vec<usize> = (0..claims.len()).filter(is_about).collect();
        // Its own tasks fail whatever is kept, so removing it was never put to the test.
        let is_masked =
            !about.is_empty() && about.iter().all(|task| tasks[*task] == Dependence::FailsAnyway);
        Section {
            file: unit.file.clone(),
            heading: unit.headings[0].clone(),
            line: unit.lines.start + 1,
            bytes: unit.text.len(),
            verdict: match needed.contains_key(&at) {
                true => SectionVerdict::Needed,
                false if is_over && tests_something && !is_masked && !doubted.contains(&at) => {
                    SectionVerdict::NoEffectDetected
                }
                false => SectionVerdict::Untested,
            },
            tasks: needed
                .get(&at)
                .into_iter()
                .flatten()
                .map(|task| ledger.tasks[*task].name())
                .collect(),
            covered: !about.is_empty(),
        }
    };
    let sections: Vec<Section> = units.iter().enumerate().map(section).collect();
    let kept: Kept = (0..units.len())
        .filter(|at| sections[*at].verdict != SectionVerdict::NoEffectDetected)
        .collect();
    let pruned = units::keeping(head, &units, &kept);
    let patch = (kept.len() < units.len()).then(|| format!("{run}/prune.patch"));
    if patch.is_some() {
        store::write_whole(
            &ledger.run.dir.join("prune.patch"),
            self::patch(head, &pruned).as_bytes(),
        )?;
    }
    let cut: usize = head
        .differences(&pruned)
        .iter()
        .map(|name| head.files[*name].bytes.len() - pruned.files[*name].bytes.len())
        .sum();
    let (base, provider) = (
        text::quote(head.origin.argument().unwrap_or("HEAD")),
        text::quote(&manifest.provider.name),
    );
    let why = manifest.stopped.clone().or_else(|| {
        Some(format!(
            "a task had only errors: {}",
            ledger.entries.values().find_map(|entry| entry.error.as_ref())?.1
        ))
    });
    let bytes = ledger
        .arm(HEAD)
        .map_or(0, |arm| arm.facts.bytes)
        .max(units.iter().map(|unit| unit.text.len() as u64).sum());
    Ok(Ablation {
        schema: 1,
        next: patch.as_ref().map(|patch| {
            format!(
                "git apply {} && prunecheck compare {base} --provider {provider}",
                text::quote(patch)
            )
        }),
        run,
        label: head.origin.label.clone(),
        provider: manifest.provider.name.clone(),
        simulated: manifest.provider.simulated,
        samples_run: ledger.entries.len(),
        cost: ledger.cost,
        incomplete: (!is_over).then(|| why.unwrap_or("some tasks were not scored".into())),
        sections,
        tasks: ledger
            .tasks
            .iter()
            .zip(tasks)
            .map(|(task, dependence)| TaskDependence { task: task.name(), dependence })
            .collect(),
        patch,
        bytes,
        bytes_after_patch: bytes.saturating_sub(cut as u64),
    })
}

fn patch(head: &Arm, pruned: &Arm) -> String {
    let diff = |name: &str| {
        let [old, new] = [head, pruned].map(|arm| String::from_utf8_lossy(&arm.files[name].bytes));
        similar::TextDiff::from_lines(&*old, &*new)
            .unified_diff()
            .header(&format!("a/{name}\t"), &format!("b/{name}\t"))
            .to_string()
    };
    head.differences(pruned).into_iter().map(diff).collect()
}
