//! Gives today's findings to an ablation that format 1 or 2 stored. Those versions searched by whole
//! tasks, and stored which tasks need which parts. Format 1 stored nothing but the samples.

use super::part_index::PartIndex;
use super::question::{covers, named_checks};
use crate::model::outcome::Checks;
use crate::run::results::ScoredRun;
use crate::run::store::{Conclusion, RunKind, Split, TaskDependencies};
use crate::statistics::counts::{Count, Table};
use crate::statistics::search::{
    Contrast, Dependence, Findings, Kept, Obstacle, PartFinding, PartVerdict,
};
use crate::statistics::{Basis, Role, Rounds, Status, TaskId};
use std::collections::{BTreeMap, BTreeSet};

/// A part is needed if a task did worse without it at this p.
const NEEDED: f64 = 0.02;

/// One task's counts, by what the arm kept. An error counts as a failure.
type Counts = BTreeMap<Kept, Count>;

/// What such a run found, and how that is known.
pub(super) fn findings(run: &ScoredRun) -> (Findings, Basis) {
    let manifest = &run.run.manifest;
    let (found, basis) = match &manifest.conclusion {
        Some(Conclusion::Ablation(found)) => (found.clone(), Basis::Policy),
        _ => (from_counts(run), Basis::Counts),
    };
    let mut checks_by_part = vec![Vec::new(); manifest.parts.len()];
    let (index, ids) = (PartIndex::new(&manifest.parts), run.tasks.ids_by_name());
    for covered in &run.rules {
        for name in &covered.checks {
            let Some(&id) = ids.get(&name.task) else { continue };
            for part in index.holding(&covered.rule) {
                checks_by_part[part].push((id, run.tasks[id].check_named(&name.check)));
            }
        }
    }
    let by_part = checks_by_part.iter().enumerate();
    let parts = by_part.map(|(part, checks)| finding(run, &found, part, checks)).collect();
    (Findings { parts, tasks: found.tasks }, basis)
}

/// `checks` are those that test one of the part's rules.
fn finding(
    run: &ScoredRun,
    found: &TaskDependencies,
    part: usize,
    checks: &[(TaskId, Checks)],
) -> PartFinding {
    if let Some(tasks) = found.needed.get(&part) {
        let counts = tasks.iter().map(|task| contrast(run, found, part, *task)).collect();
        return PartFinding {
            needed_by: tasks.clone(),
            ..PartFinding::new(PartVerdict::Needed, counts)
        };
    }
    let manifest = &run.run.manifest;
    let mut about: BTreeSet<TaskId> = checks.iter().map(|(task, _)| *task).collect();
    if manifest.kind == RunKind::Ablate(Split::Section) {
        about.extend(run.tasks.ids().filter(|id| covers(&run.tasks[*id], &manifest.parts[part])));
    }
    let counts = about.iter().map(|task| contrast(run, found, part, *task)).collect();
    let has_a_task = |wanted| found.tasks.values().any(|it| *it == wanted);
    let fails_anyway = |task: TaskId| found.tasks[task] == Dependence::FailsAnyway;
    let has_applied = |(task, check): &(TaskId, Checks)| run.trials[*task].has_applied(*check);
    if has_a_task(Dependence::Unknown) {
        PartFinding::blocked_by(Obstacle::Unfinished, counts)
    } else if has_a_task(Dependence::Unresolved) {
        PartFinding::blocked_by(Obstacle::Unresolved, counts)
    } else if run.tasks.ids().all(fails_anyway) {
        PartFinding::blocked_by(Obstacle::TasksFail, counts)
    } else if manifest.base().is_some() {
        PartFinding::new(PartVerdict::NoEffectDetected, Vec::new())
    } else if about.is_empty() {
        // Those versions gave this verdict to a part that no task is about, and advised nothing.
        let cleared = PartFinding::new(PartVerdict::NoEffectDetected, counts);
        PartFinding { obstacle: Some(Obstacle::NoCheck), ..cleared }
    } else if !checks.is_empty() && !checks.iter().any(has_applied) {
        PartFinding::blocked_by(Obstacle::NeverApplied, counts)
    } else if about.iter().copied().all(fails_anyway) {
        PartFinding::blocked_by(Obstacle::TasksFail, counts)
    } else {
        PartFinding::new(PartVerdict::NoEffectDetected, counts)
    }
}

/// How a task did with a part and without it, while it had all else that it needs.
fn contrast(run: &ScoredRun, found: &TaskDependencies, part: usize, task: TaskId) -> Contrast {
    let others =
        found.needed.iter().filter(|(other, tasks)| **other != part && tasks.contains(&task));
    let others: Kept = others.map(|(other, _)| *other).collect();
    let checks = named_checks(&run.plan, task);
    let [with, without] = [true, false].map(|has_it| {
        let arms = run.run.manifest.kept.iter();
        let arms =
            arms.filter(|(_, kept)| others.is_subset(kept) && kept.contains(&part) == has_it);
        arms.map(|(role, _)| count(run, task, *role, checks)).sum()
    });
    Contrast { task, checks, with, without }
}

/// An error counts as a failure.
fn count(run: &ScoredRun, task: TaskId, role: Role, checks: Checks) -> Count {
    let trials = &run.trials[task];
    Count::new(trials.count(role, Rounds::All, checks).passed, trials.attempts(role, Rounds::All))
}

/// Judges a run of which no findings were stored from its counts alone.
fn from_counts(run: &ScoredRun) -> TaskDependencies {
    let manifest = &run.run.manifest;
    let mut counts = run.tasks.map(|_| Counts::new());
    let mut found =
        TaskDependencies { needed: BTreeMap::new(), tasks: run.tasks.map(|_| Dependence::Unknown) };
    for task in run.tasks.ids() {
        for (role, kept) in &manifest.kept {
            counts[task]
                .insert(kept.clone(), count(run, task, *role, run.plan.tasks[task].compared));
        }
        counts[task].retain(|_, count| count.scored > 0);
        for part in proved_by(&counts[task]) {
            found.needed.entry(part).or_default().push(task);
        }
    }
    if manifest.status == Status::Finished {
        for (task, counts) in counts.with_ids() {
            found.tasks[task] = dependence(&mut found, task, counts, manifest.parts.len());
            if found.tasks[task] == Dependence::FailsAnyway && loses_a_check(run, &found, task) {
                found.tasks[task] = Dependence::Unresolved;
            }
        }
    }
    found
}

/// A search by whole tasks misses that one check needs a part, where another check always fails.
fn loses_a_check(run: &ScoredRun, found: &TaskDependencies, task: TaskId) -> bool {
    let needed_alone =
        super::arms::role(&run.run.manifest, &found.needed.keys().copied().collect());
    let trials = &run.trials[task];
    let mostly_passes =
        |role, check| trials.count(role, Rounds::All, check).rate().map(|rate| rate > 0.5);
    trials.plan.compared.each().any(|check| {
        mostly_passes(Role::Head, check) == Some(true)
            && mostly_passes(needed_alone, check) == Some(false)
    })
}

/// The parts by which two arms differ, where the task plainly did worse in the smaller one.
fn proved_by(counts: &Counts) -> Kept {
    let mut proved = Kept::new();
    for (kept, with) in counts {
        for part in kept {
            if without(counts, kept, *part)
                .is_some_and(|without| Table { base: *with, head: without }.p_drop() <= NEEDED)
            {
                proved.insert(*part);
            }
        }
    }
    proved
}

fn without(counts: &Counts, kept: &Kept, part: usize) -> Option<Count> {
    let mut others = kept.clone();
    others.remove(&part);
    counts.get(&others).copied()
}

/// Also lists the task under a needed part that it never passed without.
fn dependence(
    found: &mut TaskDependencies,
    task: TaskId,
    counts: &Counts,
    parts: usize,
) -> Dependence {
    let needed: Kept = found.needed.keys().copied().collect();
    let with_needed_alone = counts.iter().filter(|(kept, _)| kept.is_subset(&needed));
    let passing: Vec<&Kept> = with_needed_alone
        .filter(|(_, count)| count.passed >= count.failed())
        .map(|(kept, _)| kept)
        .collect();
    let Some(&least) = passing.iter().min_by_key(|kept| kept.len()) else {
        let with_all = counts.get(&(0..parts).collect());
        let passes_with_all = with_all.is_some_and(|count| count.passed > count.failed());
        return if passes_with_all { Dependence::Unresolved } else { Dependence::FailsAnyway };
    };
    if least.is_empty() {
        return Dependence::PassesWithout;
    }
    if !found.needed.values().any(|tasks| tasks.contains(&task)) {
        let lost = least
            .iter()
            .find(|part| without(counts, least, **part).is_some_and(|count| count.passed == 0));
        if let Some(part) = lost {
            found.needed.entry(*part).or_default().push(task);
        }
    }
    Dependence::Explained
}
