//! The commands whose use differs most between the arms.

use super::ScoredRun;
use crate::score::Timeline;
use crate::statistics::{PerArm, Role, Slot, TaskId};
use crate::support::text;
use crate::support::truth::Truth;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// Commands that say nothing about how an agent works.
const PLUMBING: [&str; 7] = ["", "cd", "echo", "true", "set", "exit", "export"];
/// A smaller change in runs per sample is not shown.
const WORTH_SHOWING: f64 = 0.25;
const MOST_SHOWN: usize = 5;

/// How often a command runs in a sample, as a mean over tasks.
#[derive(Debug, Clone, Serialize)]
pub struct Habit {
    pub command: String,
    pub base: f64,
    pub head: f64,
}

impl Habit {
    fn change(&self) -> f64 {
        (self.head - self.base).abs()
    }
}

/// By task and arm: how often each command ran in the first rounds.
#[derive(Default)]
pub struct CommandCounts(HashMap<(TaskId, Role), HashMap<String, u32>>);

impl CommandCounts {
    pub fn add(&mut self, slot: Slot, commands: Vec<String>) {
        for command in commands {
            *self.0.entry((slot.task, slot.role)).or_default().entry(command).or_default() += 1;
        }
    }
}

/// The name of each program that a sample started.
pub fn commands(timeline: &Timeline) -> Vec<String> {
    let calls = timeline.calls(timeline.whole()).map(|placed| placed.call);
    let own = calls.filter(|call| {
        call.reach.arrived != Truth::No && !call.wrapper && !PLUMBING.contains(&call.program())
    });
    own.map(|call| text::excerpt(&call.title(), 60)).collect()
}

pub fn habits(run: &ScoredRun) -> Vec<Habit> {
    let whole = run.tasks.ids().filter(|task| run.stopped[*task] == 0);
    let answered = whole.map(|task| {
        (
            task,
            PerArm::from_fn(|role| {
                run.first_samples_of(task, role).filter(|sample| sample.fault.is_none()).count()
            }),
        )
    });
    let tasks: Vec<(TaskId, PerArm<usize>)> =
        answered.filter(|(_, samples)| samples.base > 0 && samples.head > 0).collect();
    let mut rates = BTreeMap::<&str, PerArm<f64>>::new();
    for (task, samples) in &tasks {
        for role in Role::COMPARED {
            let weight = 1.0 / (samples[role] * tasks.len()) as f64;
            for (command, count) in
                run.behaviour.commands.0.get(&(*task, role)).into_iter().flatten()
            {
                rates.entry(command).or_default()[role] += f64::from(*count) * weight;
            }
        }
    }
    let all = rates.into_iter().map(|(command, PerArm { base, head })| Habit {
        command: command.into(),
        base,
        head,
    });
    let mut habits: Vec<Habit> = all.filter(|habit| habit.change() >= WORTH_SHOWING).collect();
    habits.sort_by(|a, b| b.change().total_cmp(&a.change()));
    habits.truncate(MOST_SHOWN);
    habits
}
