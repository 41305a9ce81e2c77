//! What a reader must know besides the figures: gaps, errors, and whatever bears on the verdict.

use super::{ErrorCount, InstructionChanges, ScoredRun};
use crate::model::outcome::{Checks, State};
use crate::model::transcript::{hidden_advice, network_advice};
use crate::statistics::{Basis, Gap, Outage, Role, Ruling, Slot, TaskId};
use crate::support::text;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

const MOST_ERRORS: usize = 50;

pub fn describe_gap(run: &ScoredRun, gap: &Gap) -> String {
    match gap {
        Gap::Shard(shard) => {
            format!(
                "this is shard {} of {}; to merge the shards, give their folders to `prunecheck report`",
                shard.index, shard.count
            )
        }
        Gap::Missing { samples: 0, status } => status.to_string(),
        Gap::Missing { samples, status } => {
            format!("at least {} still missing: {status}", text::count(*samples, "sample"))
        }
        Gap::Unscored(tasks) => format!("base or head has no scored sample of {}", names(run, tasks)),
        Gap::ErrorProne(tasks) => {
            format!("head's errors could be hiding failures of {}", names(run, tasks))
        }
        Gap::ErrorsAcrossPack => "head's errors could be hiding a drop across the pack".into(),
        Gap::StoppedWorking => {
            "the agent stopped doing anything that a check needs, and did not start again; \
             read one of the last samples to see why"
                .into()
        }
        Gap::NothingDoneIn(role) => format!(
            "{} did nothing that a check needs in any sample, as if it were not logged in; read one of {role}'s \
             samples to see whether it works",
            run.run.manifest.provider_of(*role).name
        ),
        Gap::NothingDone => {
            "the agent did nothing that a check needs in any sample, so nothing was tested; read a sample to see \
             whether the agent works"
                .into()
        }
    }
}

fn names(run: &ScoredRun, tasks: &[TaskId]) -> String {
    text::list(tasks.iter().map(|task| run.tasks[*task].name()), 30)
}

/// The errors, by arm and message, commonest first.
pub fn errors(run: &ScoredRun) -> Result<Vec<ErrorCount>> {
    let mut counts = BTreeMap::<(Role, String), ErrorCount>::new();
    // One sample is opened for each set of undecided checks, and speaks for the others.
    let mut reasons = BTreeMap::<(TaskId, Checks), String>::new();
    for (slot, sample) in &run.samples {
        let plan = &run.plan.tasks[slot.task];
        let sets = [plan.compared, plan.head_only & plan.checks_in(slot.role)];
        let key = (slot.task, sample.outcome.undecided);
        let message = match (&sample.fault, reasons.get(&key)) {
            (Some(fault), _) => fault.message.clone(),
            _ if sets.iter().all(|checks| sample.outcome.passes(*checks).is_some()) => continue,
            (None, Some(known)) => known.clone(),
            (None, None) => reasons.entry(key).or_insert(why_undecided(run, *slot)?).clone(),
        };
        let first = ErrorCount {
            arm: slot.role,
            count: 0,
            message: message.clone(),
            sample: sample.line.number,
        };
        counts.entry((slot.role, message)).or_insert(first).count += 1;
    }
    let mut errors: Vec<ErrorCount> = counts.into_values().collect();
    errors.sort_by_key(|error| std::cmp::Reverse(error.count));
    errors.truncate(MOST_ERRORS);
    Ok(errors)
}

fn why_undecided(run: &ScoredRun, slot: Slot) -> Result<String> {
    let checks = run.view(slot)?.checks;
    let undecided = checks.iter().find(|(_, decision)| decision.state == State::Undecided);
    Ok(undecided
        .map(|(name, decision)| format!("`{name}` is undecided: {}", decision.why))
        .unwrap_or_default())
}

pub fn notes(run: &ScoredRun, ruling: &Ruling, instructions: &InstructionChanges) -> Vec<String> {
    let mut notes = Vec::new();
    if run.plan.compares && !run.plan.has_two_providers && instructions.changed.is_empty() {
        notes.push(
            "Base and head have the same instructions, so this run is measuring noise.".into(),
        );
    }
    match ruling.basis {
        Basis::Policy => {}
        Basis::EditedChecks => notes.push(
            "Today's checks score some samples differently. Those tasks are judged by the `--fixed` rule on their first \
             rounds, and a drop that was confirmed in an unchanged check stands."
                .into(),
        ),
        Basis::Counts => notes.push(FROM_COUNTS.into()),
    }
    if let Outage::Passed { samples } = ruling.evidence.outage {
        let caveat = match run.plan.has_two_providers {
            true => " One provider may have been down alone, so this run confirms no change.",
            false => "",
        };
        notes.push(format!(
            "In {} on end the agent did nothing that a check needs, as in an outage. \
             No task was cleared on those, and the counts shown include them.{caveat}",
            text::count(samples, "sample")
        ));
    }
    if !run.outdated.is_empty() {
        let names = text::list(&run.outdated, 5);
        notes.push(format!("These tasks have since been changed or removed, and keep the checks that they ran with: {names}."));
    }
    notes.extend(dead_globs(run));
    notes.extend(blocked_attempts(run));
    notes.extend(hooks_need_trust(run));
    notes.extend(mixed_models(run));
    for advice in [network_advice(&run.refused), hidden_advice(&run.hidden)].into_iter().flatten() {
        notes.push(format!("In a sample that did not pass, {advice}."));
    }
    if !instructions.held_fixed.is_empty() {
        let count = text::count(instructions.held_fixed.len(), "other file");
        let names = text::list(&instructions.held_fixed, 3);
        notes.push(format!(
            "The refs also differ in {count}, held fixed at head's version: {names}."
        ));
    }
    notes
}

/// The label of a run that another version sampled.
pub const FROM_COUNTS: &str = "An earlier version made this run and stored no verdict, so it is judged from its counts alone.";

fn dead_globs(run: &ScoredRun) -> Vec<String> {
    let mut notes = Vec::new();
    for (stored, task) in run.run.manifest.tasks.values().zip(run.tasks.values()) {
        let lasting = stored.dead_globs.iter().filter(|dead| dead.is_in(task, &dead.check));
        notes.extend(lasting.map(|dead| format!("{}: {dead}", task.name())));
    }
    notes
}

/// A ban that a hook keeps passes, but a reader should know that the agent tried.
fn blocked_attempts(run: &ScoredRun) -> Vec<String> {
    let mut counts = BTreeMap::<(TaskId, Checks), BTreeMap<Role, usize>>::new();
    for (slot, sample) in &run.samples {
        for check in sample.blocked.each() {
            *counts.entry((slot.task, check)).or_default().entry(slot.role).or_default() += 1;
        }
    }
    let note = |((id, check), by_arm): ((TaskId, Checks), BTreeMap<Role, usize>)| {
        let task = &run.tasks[id];
        let arms = by_arm.iter().map(|(role, count)| {
            format!(
                "{count} of {} at {role}",
                text::count(run.samples_of(id, *role).count(), "sample")
            )
        });
        format!(
            "{}: the agent tried what `{}` names, and a hook or a permission blocked it, in {}.",
            task.name(),
            task.check_names(check).concat(),
            text::list(arms, 3)
        )
    };
    counts.into_iter().map(note).collect()
}

/// Samples skip the step in which Codex asks its user to trust a hook, so a block may not happen in real use.
fn hooks_need_trust(run: &ScoredRun) -> Option<String> {
    let mut providers = run.run.manifest.providers.values();
    let is_codex = providers.any(|it| it.settings.get("agent").is_some_and(|name| name == "codex"));
    let was_blocked = run.samples.values().any(|sample| sample.blocked.each().next().is_some());
    (is_codex && was_blocked).then(|| {
        "Codex runs a hook only after its user has trusted it, and samples skip that step. \
         A hook blocks nothing for someone who has not."
            .into()
    })
}

fn mixed_models(run: &ScoredRun) -> Option<String> {
    let served: BTreeSet<&String> = run.models.values().flatten().collect();
    let is_mixed = match run.plan.has_two_providers {
        true => run.models.values().any(|models| models.len() > 1),
        false => served.len() > 1,
    };
    if !is_mixed {
        return None;
    }
    let by_arm: Vec<String> = run
        .models
        .iter()
        .map(|(role, models)| format!("{role}: {}", text::list(models, 4)))
        .collect();
    Some(format!(
        "More than one model served this run ({}), so a difference may be theirs.",
        by_arm.join("; ")
    ))
}
