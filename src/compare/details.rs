//! What only the HTML report has room for: transcripts side by side, and the instructions' diff.

use super::{Comparison, SampleView, ScoredRun, TaskResult};
use crate::design::{Role, Slot, TaskId};
use crate::instructions::Arm;
use crate::outcome::State;
use crate::text;
use anyhow::Result;
use rayon::prelude::*;
use std::time::Duration;

// These keep the page quick however large the run is.
const TASKS_WITH_TRANSCRIPTS: usize = 300;
const FILES_DIFFED: usize = 100;

pub struct Details<'a> {
    /// The most urgent first, each with the samples to show of it.
    pub tasks: Vec<(&'a TaskResult, Vec<SampleView>)>,
    /// Of the first of the changed files.
    pub diffs: Vec<FileDiff>,
}

pub struct FileDiff {
    pub name: String,
    pub old_bytes: u64,
    pub new_bytes: u64,
    pub unified: String,
}

impl<'a> Details<'a> {
    pub fn new(comparison: &'a Comparison, run: &ScoredRun) -> Result<Self> {
        let mut order: Vec<(TaskId, &TaskResult)> =
            run.tasks.ids().zip(&comparison.tasks).collect();
        order.sort_by_key(|(_, task)| task.urgency());
        let tasks = order.into_par_iter().enumerate().map(|(rank, (id, task))| {
            let slots = if rank < TASKS_WITH_TRANSCRIPTS {
                pair_to_show(run, id, task)
            } else {
                Vec::new()
            };
            Ok((task, slots.into_iter().map(|slot| run.view(slot)).collect::<Result<_>>()?))
        });
        let manifest = &run.run.manifest;
        let mut diffs = Vec::new();
        if let Some(base) = manifest.base() {
            let changed = comparison.instructions.changed.iter().take(FILES_DIFFED);
            diffs.extend(changed.map(|name| diff(name, base, manifest.head())));
        }
        Ok(Self { tasks: tasks.collect::<Result<_>>()?, diffs })
    }
}

/// A pass, from base if there is one, beside what went wrong at head.
fn pair_to_show(run: &ScoredRun, id: TaskId, task: &TaskResult) -> Vec<Slot> {
    let trouble = match &task.failure {
        Some(failure) => {
            run.samples_of(id, Role::Head).find(|(_, sample)| sample.line.number == failure.sample)
        }
        None => run
            .samples_of(id, Role::Head)
            .find(|(_, sample)| sample.outcome.state(run.plan.tasks[id].all()) == State::Undecided),
    };
    let trouble = trouble.map(|(round, _)| Slot { task: id, role: Role::Head, round });
    let pass_at_head = first_pass(run, id, Role::Head).filter(|_| trouble.is_some());
    let left =
        first_pass(run, id, Role::Base).or(first_sample(run, id, Role::Base)).or(pass_at_head);
    let right = trouble.or(first_sample(run, id, Role::Head));
    left.into_iter().chain(right).collect()
}

fn first_sample(run: &ScoredRun, task: TaskId, role: Role) -> Option<Slot> {
    run.samples_of(task, role).next().map(|(round, _)| Slot { task, role, round })
}

fn first_pass(run: &ScoredRun, task: TaskId, role: Role) -> Option<Slot> {
    let mut samples = run.samples_of(task, role);
    let (round, _) = samples
        .find(|(_, sample)| sample.outcome.state(run.plan.tasks[task].compared) == State::Pass)?;
    Some(Slot { task, role, round })
}

fn diff(name: &str, base: &Arm, head: &Arm) -> FileDiff {
    let [old, new] = [base, head]
        .map(|arm| arm.files.get(name).map(|file| text::lossy(&file.bytes)).unwrap_or_default());
    let unified = similar::TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(&*old, &*new)
        .unified_diff()
        .to_string();
    FileDiff {
        name: name.into(),
        old_bytes: old.len() as u64,
        new_bytes: new.len() as u64,
        unified,
    }
}
