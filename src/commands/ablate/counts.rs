//! Judges an ablation that another version sampled, and of which it stored no findings, from its
//! counts alone.

use super::drive::doubt_masked_tasks;
use crate::run::results::ScoredRun;
use crate::statistics::counts::{Count, Table};
use crate::statistics::search::{Dependence, Dependencies, Kept};
use crate::statistics::{Rounds, Status, TaskId};
use std::collections::BTreeMap;

/// A section is needed if a task did worse without it at this p.
const NEEDED: f64 = 0.02;

/// One task's counts, by what the arm kept. An error counts as a failure.
type Counts = BTreeMap<Kept, Count>;

pub fn judge(run: &ScoredRun) -> Dependencies {
    let manifest = &run.run.manifest;
    let counts = run.trials.map(|task| {
        let sampled =
            manifest.kept.iter().filter(|(role, _)| task.attempts(**role, Rounds::All) > 0);
        let counts = sampled.map(|(role, kept)| {
            let passed = task.count(*role, Rounds::All, task.plan.compared).passed;
            (kept.clone(), Count::new(passed, task.attempts(*role, Rounds::All)))
        });
        counts.collect::<Counts>()
    });
    let mut found = Dependencies::unknown(&run.plan);
    for (task, counts) in counts.with_ids() {
        for section in proved_by(counts) {
            found.needed.entry(section).or_default().push(task);
        }
    }
    if manifest.status == Status::Finished {
        for (task, counts) in counts.with_ids() {
            found.tasks[task] = dependence(&mut found, task, counts, manifest.parts.len());
        }
        doubt_masked_tasks(&mut found, manifest, &run.trials);
    }
    found
}

/// The sections by which two arms differ, where the task plainly did worse in the smaller one.
fn proved_by(counts: &Counts) -> Kept {
    let mut proved = Kept::new();
    for (kept, with) in counts {
        for section in kept {
            if without(counts, kept, *section)
                .is_some_and(|without| Table { base: *with, head: without }.p_drop() <= NEEDED)
            {
                proved.insert(*section);
            }
        }
    }
    proved
}

fn without(counts: &Counts, kept: &Kept, section: usize) -> Option<Count> {
    let mut others = kept.clone();
    others.remove(&section);
    counts.get(&others).copied()
}

/// Also lists the task under a needed section that it never passed without.
fn dependence(
    found: &mut Dependencies,
    task: TaskId,
    counts: &Counts,
    sections: usize,
) -> Dependence {
    let needed = found.needed_sections();
    let with_needed_alone = counts.iter().filter(|(kept, _)| kept.is_subset(&needed));
    let passing: Vec<&Kept> = with_needed_alone
        .filter(|(_, count)| count.passed >= count.failed())
        .map(|(kept, _)| kept)
        .collect();
    let Some(&least) = passing.iter().min_by_key(|kept| kept.len()) else {
        let with_all = counts.get(&(0..sections).collect());
        let passes_with_all = with_all.is_some_and(|count| count.passed > count.failed());
        return if passes_with_all { Dependence::Unresolved } else { Dependence::FailsAnyway };
    };
    if least.is_empty() {
        return Dependence::PassesWithout;
    }
    if !found.needed.values().any(|tasks| tasks.contains(&task)) {
        let lost = least.iter().find(|section| {
            without(counts, least, **section).is_some_and(|count| count.passed == 0)
        });
        if let Some(section) = lost {
            found.needed.entry(*section).or_default().push(task);
        }
    }
    Dependence::Explained
}
