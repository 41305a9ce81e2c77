//! What a comparison showed of each rule that head removed.

use super::ScoredRun;
use crate::model::instructions::document::Document;
use crate::model::instructions::rules::Rulebook;
use crate::model::outcome::Checks;
use crate::score::coverage::{Removals, Showing};
use crate::statistics::{Role, Rounds, Ruling, TaskId, TaskVerdict, Verdict};
use crate::support::text;
use std::collections::BTreeSet;

/// Beside a check that dropped, another is cleared if head has this many samples of it, and its rate is
/// no further than this below base's.
const FEWEST_SAMPLES: u32 = 3;
const SLACK: f64 = 0.15;

pub fn removals(run: &ScoredRun, ruling: &Ruling) -> Removals {
    let removed = run.run.manifest.removed.clone();
    let mut removals = Removals::new(removed, run.tasks.as_slice(), rules_of_base(run));
    if run.plan.compares {
        removals.judge(|task, check| showing(run, ruling, task, check));
    }
    removals
}

/// Those of the files that base always loads, and of the ones that lost a rule.
fn rules_of_base(run: &ScoredRun) -> Rulebook {
    let manifest = &run.run.manifest;
    let mut rules = Rulebook::default();
    let has_quotes = run.tasks.values().any(|task| task.all_quotes().next().is_some());
    let Some(base) = manifest.base().filter(|_| has_quotes) else { return rules };
    let names: BTreeSet<&String> =
        base.facts.loaded.iter().chain(manifest.removed.iter().map(|rule| &rule.file)).collect();
    for file in names.into_iter().filter_map(|name| base.files.get(name)) {
        rules.add_all(&Document::parse(text::lossy(&file.bytes), 0));
    }
    rules
}

fn showing(run: &ScoredRun, ruling: &Ruling, task: TaskId, check: Checks) -> Showing {
    let trials = &run.trials[task];
    let verdict = ruling.tasks[task].verdict;
    let table = trials.table(Rounds::of(run.plan.design), check);
    let is_head_only = trials.plan.head_only.overlaps(check);
    let misses_its_threshold =
        is_head_only && table.head.meets(trials.plan.threshold) == Some(false);
    if ruling.tasks[task].regressed.overlaps(check)
        || misses_its_threshold && verdict == TaskVerdict::BelowThreshold
    {
        return Showing::Dropped;
    }
    let rates = Role::COMPARED.map(|role| trials.count(role, Rounds::All, check).rate());
    if !rates.into_iter().flatten().any(|rate| rate >= 0.5) {
        return Showing::Fails;
    }
    let has_fared_as_well = table.head.scored >= FEWEST_SAMPLES
        && table.head.rate() >= Some(table.base.rate().unwrap_or(1.0) - SLACK);
    let is_cleared = match verdict {
        _ if ruling.verdict == Verdict::Incomplete || misses_its_threshold => false,
        TaskVerdict::Regression | TaskVerdict::BelowThreshold => has_fared_as_well,
        verdict => verdict.passes(),
    };
    if is_cleared { Showing::Cleared } else { Showing::Open }
}
