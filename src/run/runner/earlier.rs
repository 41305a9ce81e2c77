//! What stored runs tell a new comparison, to steer it by.

use crate::model::config::EvalFolder;
use crate::model::outcome::Checks;
use crate::model::pack::Task;
use crate::run::results::ScoredRun;
use crate::run::store::{Catalog, Difference, InstructionSet, Manifest, Run};
use crate::statistics::{
    Change, History, Outage, PerTask, Role, Rounds, Ruling, TaskHistory, TaskId,
};
use std::collections::HashMap;

const MOST_RUNS: usize = 8;
/// For each task. Older samples may be of a model that has changed since.
const MOST_SAMPLES: usize = 12;

/// The stored runs with the same provider and model as this one, newest first.
pub(super) fn alike(catalog: Catalog, manifest: &Manifest) -> impl Iterator<Item = Run> {
    catalog.runs.into_iter().rev().filter(|run| {
        let differences = run.manifest.provider.differences(&manifest.provider);
        !differences.iter().any(|it| *it == Difference::Provider || it.is_model())
    })
}

/// What is known of one task so far, from the newest run back.
#[derive(Default)]
struct Known {
    /// The checks that failed in each sample that had base's present instructions.
    under_base: Vec<Checks>,
    /// The same for samples that had any others.
    under_others: Vec<Checks>,
    /// From the last comparison that came to a conclusion about it.
    suspected: Option<Checks>,
}

/// A run that does not open is passed over: history only steers.
pub(super) fn history(folder: &EvalFolder, manifest: &Manifest, tasks: &PerTask<Task>) -> History {
    let Some(base) = manifest.base().map(InstructionSet::of) else { return History::default() };
    let ids: HashMap<String, TaskId> = tasks.with_ids().map(|(id, it)| (it.name(), id)).collect();
    let mut known = tasks.map(|_| Known::default());
    let mut suspects_the_pack = None;

    let runs =
        alike(Catalog::read(folder), manifest).filter(|run| !run.manifest.kind.is_ablation());
    for run in runs.take(MOST_RUNS) {
        let scored = run.with_instructions().and_then(|run| ScoredRun::read(run, tasks.as_slice()));
        let Ok(run) = scored else { continue };
        let ruling = run.ruling();
        if run.plan.compares && ruling.evidence.drops.pack != Change::Pending {
            suspects_the_pack.get_or_insert(ruling.evidence.drops.pack != Change::Cleared);
        }
        let roles = Role::COMPARED.into_iter().filter_map(|role| {
            Some((role, InstructionSet::of(run.run.manifest.arms.get(&role)?) == base))
        });
        let roles: Vec<(Role, bool)> = roles.collect();
        for (old, task) in run.tasks.with_ids() {
            let name = task.name();
            if let Some(&id) = ids.get(&name).filter(|_| !run.outdated.contains(&name)) {
                known[id].add(&run, &ruling, old, &roles);
            }
        }
        if known.values().all(Known::is_enough) {
            break;
        }
    }
    let tasks: Vec<TaskHistory> = known.values().map(Known::history).collect();
    let is_blank = tasks.iter().all(|task| *task == TaskHistory::default());
    History {
        tasks: if is_blank { Vec::new() } else { tasks },
        suspects_the_pack: suspects_the_pack.unwrap_or(false),
    }
}

impl Known {
    /// `roles` are the run's arms, each with whether it had base's present instructions.
    fn add(&mut self, run: &ScoredRun, ruling: &Ruling, task: TaskId, roles: &[(Role, bool)]) {
        let compared = run.plan.tasks[task].compared;
        if self.suspected.is_none() && run.plan.compares {
            self.suspected = match ruling.evidence.drops.tasks[task] {
                Change::Pending => None,
                Change::Cleared => Some(Checks::NONE),
                Change::Confirmed(checks) if !checks.is_empty() => Some(checks),
                Change::Confirmed(_) | Change::Suspect => {
                    Some(failed_in_head(run, task) & compared)
                }
            };
        }
        if ruling.evidence.outage != Outage::None {
            return;
        }
        for &(role, is_base) in roles {
            let outcomes = run.trials[task].outcomes(role, Rounds::All);
            let failures = outcomes.filter(|it| it.is_answered()).map(|outcome| outcome.failed);
            let samples = if is_base { &mut self.under_base } else { &mut self.under_others };
            samples.extend(failures.take(MOST_SAMPLES - samples.len()));
        }
    }

    fn is_enough(&self) -> bool {
        self.under_base.len() == MOST_SAMPLES && self.suspected.is_some()
    }

    /// Other instructions may be a broken prune, and must not lower what is expected of base. So
    /// their samples count only if none failed.
    fn history(&self) -> TaskHistory {
        let mut samples = self.under_base.clone();
        if samples.iter().chain(&self.under_others).all(|failed| failed.is_empty()) {
            samples.extend(&self.under_others);
            samples.truncate(MOST_SAMPLES);
        }
        TaskHistory { samples, suspected: self.suspected.unwrap_or(Checks::NONE) }
    }
}

fn failed_in_head(run: &ScoredRun, task: TaskId) -> Checks {
    run.trials[task].outcomes(Role::Head, Rounds::All).map(|outcome| outcome.failed).collect()
}
