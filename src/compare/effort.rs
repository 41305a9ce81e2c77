//! What the arms spent on the same work. This is where a prune's gain shows at the ceiling.
//!
//! Arms are compared only within a task, and tasks weigh the same, so that no shift in the mix of
//! tasks can pass for a saving. Only passing samples count, so that giving up early cannot either.

use super::Ledger;
use super::trials::{BASE, HEAD};
use crate::score::Actions;
use crate::transcript::Transcript;
use serde::Serialize;
use statrs::function::erf::erfc_inv;
use std::collections::BTreeMap;

pub const MEASURES: [&str; 9] = [
    "turns",
    "tool_calls",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "cost",
    "seconds",
    "seconds_to_first_edit",
    "steps_to_first_edit",
];

/// One sample's value for each measure; NaN where it is not known.
#[derive(Debug, Clone, Copy)]
pub struct Effort([f64; MEASURES.len()]);

impl Effort {
    pub fn of(actions: &Actions, transcript: &Transcript) -> Self {
        let (events, usage) = (&transcript.events, Transcript::usage(&transcript.events));
        let steps = |end: usize| {
            transcript
                .gap
                .is_none()
                .then(|| events[..end].iter().filter(|e| e.act.is_tool_call()).count() as f64)
        };
        let edits = actions.edits(&|_| true);
        let first = edits
            .first()
            .map(|edit| edit.latest.0)
            .filter(|n| *n <= events.len() && edits.iter().all(|e| e.earliest.0 >= *n));
        let [turns, input, cached, output] =
            [usage.calls, usage.input, usage.cached, usage.output].map(|n| n.map(|n| n as f64));
        let to_edit = (
            first.and_then(|number| events[number - 1].at),
            first.and_then(|number| steps(number - 1)),
        );
        let values = [
            turns,
            steps(events.len()),
            input,
            cached,
            output,
            usage.cost,
            transcript.seconds,
            to_edit.0,
            to_edit.1,
        ];
        Self(values.map(|value| value.filter(|value| *value >= 0.0).unwrap_or(f64::NAN)))
    }

    pub fn get(&self, measure: usize) -> Option<f64> {
        Some(self.0[measure]).filter(|value| value.is_finite())
    }

    pub fn named(&self, name: &str) -> Option<f64> {
        self.get(MEASURES.iter().position(|measure| *measure == name)?)
    }
}

/// The name of each program that a sample started.
pub fn commands(actions: &Actions, transcript: &Transcript) -> Vec<String> {
    let calls = actions.calls(0..transcript.events.len()).map(|(_, call)| call);
    let is_plumbing =
        |program: &str| ["", "cd", "echo", "true", "set", "exit", "export"].contains(&program);
    calls
        .filter(|call| !call.wrapper && !is_plumbing(call.program()))
        .map(|call| crate::text::excerpt(&call.title(), 60))
        .collect()
}

#[derive(Debug, Clone, Serialize)]
pub struct Shift {
    pub measure: &'static str,
    /// The mean over tasks of each task's mean.
    pub base: f64,
    pub head: f64,
    /// The typical task's relative change: -0.25 is a quarter less.
    pub change: f64,
    /// Holds with 95% confidence for all the measures together. An open end is null.
    pub interval: [Option<f64>; 2],
    pub detected: bool,
    pub tasks: usize,
}

/// A measure's values in base and in head, for each task that has both.
fn strata(ledger: &Ledger, tasks: &[usize], measure: usize) -> Vec<[Vec<f64>; 2]> {
    let both = tasks.iter().map(|&task| [BASE, HEAD].map(|arm| values(ledger, task, arm, measure)));
    both.filter(|arms| arms.iter().all(|values| !values.is_empty())).collect()
}

pub fn values(ledger: &Ledger, task: usize, arm: usize, measure: usize) -> Vec<f64> {
    let trials = &ledger.trials[task];
    let first = ledger.entries_of(task, arm).take_while(|(round, _)| *round < trials.rounds);
    let passing = first.filter(|(_, entry)| entry.outcome.passes(trials.compared) == Some(true));
    passing.filter_map(|(_, entry)| entry.effort.get(measure)).collect()
}

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// Every measure that is known, over these tasks. `families` is how many such lists are shown
/// side by side, for the allowance.
pub fn shifts(ledger: &Ledger, tasks: &[usize], families: usize) -> Vec<Shift> {
    let all = MEASURES.iter().enumerate().map(|(at, name)| (*name, strata(ledger, tasks, at)));
    let known: Vec<_> = all
        .filter(|(_, strata)| strata.iter().flatten().flatten().any(|value| *value > 0.0))
        .collect();
    let z = std::f64::consts::SQRT_2 * erfc_inv(0.05 / (known.len() * families).max(1) as f64);
    known.iter().map(|(measure, strata)| shift(measure, strata, z)).collect()
}

/// A permutation test within tasks, by its normal form. Each task's difference is taken relative
/// to its own level, and its variance is that of dealing its samples to the arms at random.
fn shift(measure: &'static str, strata: &[[Vec<f64>; 2]], z: f64) -> Shift {
    let (mut base, mut head, mut difference, mut variance) = (0.0, 0.0, 0.0, 0.0);
    let tasks = strata.len() as f64;
    for arms in strata {
        let [before, after] = arms.each_ref().map(|values| mean(values).unwrap_or_default());
        (base, head) = (base + before / tasks, head + after / tasks);
        let (all, level) = (arms.concat(), (before + after) / 2.0);
        let pooled = mean(&all).unwrap_or_default();
        if level > 0.0 {
            let spread = all.iter().map(|value| (value - pooled).powi(2)).sum::<f64>()
                / (all.len() - 1) as f64;
            difference += (after - before) / level / tasks;
            variance += spread * arms.iter().map(|values| 1.0 / values.len() as f64).sum::<f64>()
                / (level * tasks).powi(2);
        }
    }
    let relative = |d: f64| (d < 2.0).then(|| ((2.0 + d) / (2.0 - d) - 1.0).max(-1.0));
    let margin = z * variance.sqrt();
    // With no spread at all, the samples say nothing about how much a rare one could differ.
    let interval = [difference - margin, difference + margin]
        .map(|end| relative(end).filter(|_| margin > 1e-12));
    let change = relative(difference.min(1.99)).unwrap_or_default();
    Shift {
        measure,
        base,
        head,
        change,
        interval,
        detected: margin > 1e-12 && difference.abs() > margin,
        tasks: strata.len(),
    }
}

/// How often a command runs in a sample, as a mean over tasks.
#[derive(Debug, Clone, Serialize)]
pub struct Habit {
    pub command: String,
    pub base: f64,
    pub head: f64,
}

/// The commands whose frequency changed most.
pub fn habits(ledger: &Ledger) -> Vec<Habit> {
    let samples = |task: usize, arm| {
        ledger
            .entries_of(task, arm)
            .filter(|(round, entry)| *round < ledger.trials[task].rounds && entry.error.is_none())
            .count()
    };
    let tasks: Vec<usize> = (0..ledger.tasks.len())
        .filter(|&task| samples(task, BASE).min(samples(task, HEAD)) > 0)
        .collect();
    let mut rates = BTreeMap::<&str, [f64; 2]>::new();
    for (task, arm) in tasks.iter().flat_map(|&task| [(task, BASE), (task, HEAD)]) {
        let each = 1.0 / (samples(task, arm) * tasks.len()) as f64;
        for (command, count) in ledger.commands.get(&(task, arm)).into_iter().flatten() {
            rates.entry(command).or_default()[arm] += f64::from(*count) * each;
        }
    }
    let mut habits: Vec<Habit> = rates
        .into_iter()
        .map(|(command, [base, head])| Habit { command: command.into(), base, head })
        .collect();
    habits.retain(|habit| (habit.head - habit.base).abs() >= 0.25);
    habits.sort_by(|a, b| (b.head - b.base).abs().total_cmp(&(a.head - a.base).abs()));
    habits.truncate(5);
    habits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shift_in_the_mix_of_tasks_is_no_saving() {
        // Head has mostly samples of the cheap task, so its raw mean is 77% lower.
        let strata = [[vec![100.0; 9], vec![100.0]], [vec![12.0], vec![12.0; 9]]];
        let found = shift("turns", &strata, 1.96);
        assert_eq!((found.change, found.detected, found.base), (0.0, false, found.head));
    }

    #[test]
    fn the_same_saving_on_cheap_and_dear_tasks_is_reported_as_it_is() {
        let task = |level: f64| {
            [1.0, 0.6].map(|share| [0.95, 1.0, 1.05].map(|noise| level * share * noise).to_vec())
        };
        let found = shift("turns", &[task(10.0), task(50.0), task(900.0)], 2.77);
        assert!((found.change + 0.4).abs() < 1e-9 && found.detected, "{found:?}");
    }

    #[test]
    fn skewed_noise_is_taken_for_a_change_within_the_stated_rate() {
        let mut random = fastrand::Rng::with_seed(1);
        for (tasks, sizes) in [(1, [3, 3]), (6, [3, 3]), (20, [3, 2]), (3, [10, 10])] {
            let mut arms = || sizes.map(|n| (0..n).map(|_| random.f64().ln().powi(2)).collect());
            let mut once =
                || shift("cost", &(0..tasks).map(|_| arms()).collect::<Vec<_>>(), 1.96).detected;
            let alarms = (0..2000).filter(|_| once()).count();
            assert!(alarms <= 120, "{alarms} alarms with {tasks} tasks");
        }
    }
}
