//! What stored runs tell a new comparison: what to expect of each task, and what they found broken.

use crate::model::config::EvalFolder;
use crate::model::outcome::Checks;
use crate::model::pack::Task;
use crate::run::results::{ScoredRun, StoredRuns};
use crate::run::store::{Difference, Fingerprint, InstructionSet, Manifest, Run};
use crate::statistics::{
    Change, Design, History, Outage, PerTask, Role, Rounds, Ruling, TaskHistory, TaskId,
    TaskVerdict,
};
use anyhow::Result;

const MOST_RUNS: usize = 8;
/// For each task. Older samples may be of a model that has changed since.
const MOST_SAMPLES: usize = 12;

/// The stored runs in which some arm had a provider and a model of this run's.
pub(super) fn alike(folder: &EvalFolder, manifest: &Manifest) -> StoredRuns {
    StoredRuns::such(folder, |run| {
        let mut theirs = run.manifest.providers.values();
        theirs.any(|other| manifest.providers.values().any(|own| own.is_alike(other)))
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

/// Adds what the stored runs say to a new run that has a base.
pub(super) fn recall(
    folder: &EvalFolder,
    manifest: &mut Manifest,
    tasks: &PerTask<Task>,
) -> Result<()> {
    let Some(base) = manifest.base().map(InstructionSet::of) else { return Ok(()) };
    let mut stored = alike(folder, manifest);
    stored.runs.retain(|run| !run.manifest.kind.is_ablation());
    if manifest.plan.design != Design::Fixed {
        manifest.plan.history = history(&mut stored, manifest, &base, tasks);
    }
    if manifest.plan.compares {
        recall_regressions(stored, manifest, tasks)?;
    }
    Ok(())
}

/// A stored run that has confirmed a regression of this run's comparison since this run began.
pub(super) fn regression_since(
    folder: &EvalFolder,
    run: &Run,
    tasks: &PerTask<Task>,
) -> Result<Option<String>> {
    if !run.manifest.plan.compares {
        return Ok(None);
    }
    let mut stored = alike(folder, &run.manifest);
    let known = &run.manifest.earlier_regressions;
    stored.runs.retain(|other| {
        other.folder_name() != run.folder_name() && !known.contains(&other.folder_name())
    });
    let mut today = Manifest { earlier_regressions: Vec::new(), ..run.manifest.clone() };
    recall_regressions(stored, &mut today, tasks)?;
    Ok(today.earlier_regressions.pop())
}

/// Notes each regression that a run of this very comparison confirmed, so that repeating a run until it
/// is green does not work. A new version of the agent's CLI does not make it another comparison.
fn recall_regressions(
    stored: StoredRuns,
    manifest: &mut Manifest,
    tasks: &PerTask<Task>,
) -> Result<()> {
    let own = Fingerprint::of(manifest);
    let is_the_same = |other: &Fingerprint| {
        let differences = other.provider_differences(&own);
        other.is_about_the_change_of(&own)
            && differences.iter().all(|it| matches!(it, Difference::AgentVersion { .. }))
    };
    let ids = tasks.ids_by_name();
    for (run, ruling) in stored.regressions(tasks.as_slice(), is_the_same)? {
        let history = &mut manifest.plan.history;
        let is_run_again = |old: &Task| ids.contains_key(&old.name());
        let mut bears_on_this_run =
            ruling.pack == TaskVerdict::Regression && run.tasks.values().any(is_run_again);
        history.pack_regressed |= bears_on_this_run;
        for (old, task) in run.tasks.with_ids().filter(|(_, it)| !run.outdated.contains(&it.name()))
        {
            let Change::Confirmed(checks) = ruling.evidence.drops.tasks[old] else { continue };
            let Some(id) = ids.get(&task.name()) else { continue };
            history.tasks.resize(tasks.count(), TaskHistory::default());
            let regressed = &mut history.tasks[id.0].regressed;
            regressed.extend(checks.each());
            regressed.extend(checks.is_empty().then(|| passed_in_base(&run, old)));
            bears_on_this_run = true;
        }
        if bears_on_this_run {
            manifest.earlier_regressions.push(run.run.folder_name());
        }
    }
    Ok(())
}

/// A run that does not open is passed over, since history only steers.
fn history(
    stored: &mut StoredRuns,
    manifest: &Manifest,
    base: &InstructionSet,
    tasks: &PerTask<Task>,
) -> History {
    let ids = tasks.ids_by_name();
    let mut known = tasks.map(|_| Known::default());
    let mut suspects_the_pack = None;

    for run in stored.scored(tasks.as_slice()).rev().take(MOST_RUNS) {
        let ruling = run.ruling();
        let earlier = &run.run.manifest;
        let has_the_same_providers = Role::COMPARED
            .iter()
            .all(|role| earlier.provider_of(*role).is_alike(manifest.provider_of(*role)));
        let tells_of_suspects = run.plan.compares && has_the_same_providers;
        if tells_of_suspects && ruling.evidence.drops.pack != Change::Pending {
            suspects_the_pack.get_or_insert(ruling.evidence.drops.pack != Change::Cleared);
        }
        let mut roles = Vec::new();
        for role in Role::COMPARED {
            if let Some(arm) = earlier.arms.get(&role)
                && earlier.provider_of(role).is_alike(manifest.provider_of(Role::Base))
            {
                roles.push((role, InstructionSet::of(arm) == *base));
            }
        }
        for (old, task) in run.tasks.with_ids() {
            let name = task.name();
            if let Some(&id) = ids.get(&name).filter(|_| !run.outdated.contains(&name)) {
                if tells_of_suspects {
                    known[id].add_suspicion(&run, &ruling, old);
                }
                known[id].add_samples(&run, &ruling, old, &roles);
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
        pack_regressed: false,
    }
}

impl Known {
    fn add_suspicion(&mut self, run: &ScoredRun, ruling: &Ruling, task: TaskId) {
        let compared = run.plan.tasks[task].compared;
        if self.suspected.is_none() {
            self.suspected = match ruling.evidence.drops.tasks[task] {
                Change::Pending => None,
                Change::Cleared => Some(Checks::NONE),
                Change::Confirmed(checks) if !checks.is_empty() => Some(checks),
                Change::Confirmed(_) | Change::Suspect => {
                    Some(failed_in_head(run, task) & compared)
                }
            };
        }
    }

    /// `roles` are the run's arms that had base's provider, each with whether it had base's instructions.
    fn add_samples(
        &mut self,
        run: &ScoredRun,
        ruling: &Ruling,
        task: TaskId,
        roles: &[(Role, bool)],
    ) {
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
        TaskHistory {
            samples,
            suspected: self.suspected.unwrap_or(Checks::NONE),
            ..TaskHistory::default()
        }
    }
}

fn failed_in_head(run: &ScoredRun, task: TaskId) -> Checks {
    run.trials[task].outcomes(Role::Head, Rounds::All).map(|outcome| outcome.failed).collect()
}

/// The compared checks that had room to drop. One that always fails would make any set of them look level.
fn passed_in_base(run: &ScoredRun, task: TaskId) -> Checks {
    let compared = run.plan.tasks[task].compared;
    let outcomes = run.trials[task].outcomes(Role::Base, Rounds::All);
    let answered = outcomes.filter(|outcome| outcome.is_answered());
    answered.map(|outcome| compared.without(outcome.failed)).collect()
}
