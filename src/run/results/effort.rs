//! What the arms spent on the same work. This is where a prune's gain shows at the ceiling.
//!
//! Arms are compared only within a task, and tasks weigh the same, so that no shift in the mix of
//! tasks can pass for a saving. Nor can giving up early, which only attempts show as one, or failing
//! the dearest samples, which only passes do: a saving has to show in both.

use super::ScoredRun;
use crate::model::transcript::Transcript;
use crate::score::Timeline;
use crate::statistics::counts::mean;
use crate::statistics::{PerArm, Role, TaskId};
use serde::Serialize;
use statrs::function::erf::erfc_inv;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Turns,
    ToolCalls,
    InputTokens,
    CachedTokens,
    OutputTokens,
    Cost,
    Seconds,
    SecondsToFirstEdit,
    StepsToFirstEdit,
}

impl Measure {
    pub const ALL: [Self; 9] = [
        Self::Turns,
        Self::ToolCalls,
        Self::InputTokens,
        Self::CachedTokens,
        Self::OutputTokens,
        Self::Cost,
        Self::Seconds,
        Self::SecondsToFirstEdit,
        Self::StepsToFirstEdit,
    ];
}

/// One sample's value for each measure; NaN where it is not known.
#[derive(Debug, Clone, Copy)]
pub struct Effort([f64; Measure::ALL.len()]);

impl Effort {
    pub fn of(timeline: &Timeline, transcript: &Transcript) -> Self {
        let usage = Transcript::usage(&transcript.events);
        let first_edit = first_edit(timeline, transcript);
        Self(Measure::ALL.map(|measure| {
            let value = match measure {
                Measure::Turns => usage.calls.map(|n| n as f64),
                Measure::ToolCalls => tool_calls_before(transcript, transcript.events.len()),
                Measure::InputTokens => usage.input.map(|n| n as f64),
                Measure::CachedTokens => usage.cached.map(|n| n as f64),
                Measure::OutputTokens => usage.output.map(|n| n as f64),
                Measure::Cost => usage.cost,
                Measure::Seconds => transcript.seconds,
                Measure::SecondsToFirstEdit => {
                    first_edit.and_then(|position| transcript.events[position].at)
                }
                Measure::StepsToFirstEdit => {
                    first_edit.and_then(|position| tool_calls_before(transcript, position))
                }
            };
            value.filter(|value| *value >= 0.0).unwrap_or(f64::NAN)
        }))
    }

    pub fn get(&self, measure: Measure) -> Option<f64> {
        Some(self.0[measure as usize]).filter(|value| value.is_finite())
    }
}

/// The position of the event that made the first edit, if that is certain.
fn first_edit(timeline: &Timeline, transcript: &Transcript) -> Option<usize> {
    let edits = timeline.edits();
    let number = edits.first()?.when.latest.event;
    let is_certain = number <= transcript.events.len()
        && edits.iter().all(|edit| edit.when.earliest.event >= number);
    number.checked_sub(1).filter(|_| is_certain)
}

fn tool_calls_before(transcript: &Transcript, end: usize) -> Option<f64> {
    let calls = transcript.events[..end].iter().filter(|event| event.act.is_tool_call());
    transcript.gap.is_none().then(|| calls.count() as f64)
}

#[derive(Debug, Clone, Serialize)]
pub struct Shift {
    pub measure: Measure,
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

/// One task's values of a measure, in each arm.
type Values = PerArm<Vec<f64>>;

/// Which of a task's samples count.
#[derive(Clone, Copy, PartialEq)]
pub enum Per {
    Pass,
    Attempt,
}

pub struct Shifts {
    pub per_pass: Vec<Shift>,
    pub per_attempt: Vec<Shift>,
}

/// A measure's values in a task's first rounds. A task that had a sample stopped has none, since
/// which samples are stopped depends on what the agent did.
pub fn values(run: &ScoredRun, task: TaskId, role: Role, measure: Measure, per: Per) -> Vec<f64> {
    if run.stopped[task] > 0 || !run.plan.first_roles().contains(&role) {
        return Vec::new();
    }
    let compared = run.plan.tasks[task].compared;
    let counted = run.first_samples_of(task, role).filter(|sample| match per {
        Per::Pass => sample.outcome.passes(compared) == Some(true),
        Per::Attempt => sample.outcome.is_answered(),
    });
    counted.filter_map(|sample| sample.effort.get(measure)).collect()
}

/// Every measure that is known, over these tasks. `lists` is how many such lists are shown side by
/// side, for the allowance.
pub fn shifts(run: &ScoredRun, tasks: &[TaskId], lists: usize) -> Shifts {
    let mut per_pass = shifts_per(run, tasks, lists, Per::Pass);
    let mut per_attempt = shifts_per(run, tasks, lists, Per::Attempt);
    for attempts in &mut per_attempt {
        let passes = per_pass.iter_mut().find(|shift| shift.measure == attempts.measure);
        let agree = passes.as_ref().is_some_and(|passes| {
            passes.detected && attempts.detected && (passes.change < 0.0) == (attempts.change < 0.0)
        });
        attempts.detected &= agree || attempts.change > 0.0;
        if let Some(passes) = passes {
            passes.detected = agree;
        }
    }
    Shifts { per_pass, per_attempt }
}

fn shifts_per(run: &ScoredRun, tasks: &[TaskId], lists: usize, per: Per) -> Vec<Shift> {
    let mut known = Vec::new();
    for measure in Measure::ALL {
        let mut by_task: Vec<Values> = tasks
            .iter()
            .map(|task| PerArm::from_fn(|role| values(run, *task, role, measure, per)))
            .collect();
        by_task.retain(|values| !values.base.is_empty() && !values.head.is_empty());
        let mut all = by_task.iter().flat_map(|values| values.base.iter().chain(&values.head));
        if all.any(|value| *value > 0.0) {
            known.push((measure, by_task));
        }
    }
    let z = std::f64::consts::SQRT_2 * erfc_inv(0.05 / (known.len() * lists).max(1) as f64);
    known.iter().map(|(measure, by_task)| shift(*measure, by_task, z)).collect()
}

/// A permutation test within tasks, by its normal form. Each task's difference is taken relative
/// to its own level, and its variance is that of dealing its samples to the arms at random.
fn shift(measure: Measure, by_task: &[Values], z: f64) -> Shift {
    let tasks = by_task.len() as f64;
    let mut overall = PerArm::<f64>::default();
    let mut difference = 0.0;
    let mut variance = 0.0;
    for values in by_task {
        let means = PerArm::from_fn(|role| mean(&values[role]).unwrap_or_default());
        overall.base += means.base / tasks;
        overall.head += means.head / tasks;
        let level = (means.base + means.head) / 2.0;
        if level > 0.0 {
            difference += (means.head - means.base) / level / tasks;
            variance += variance_of_dealing(values) / (level * tasks).powi(2);
        }
    }
    let margin = z * variance.sqrt();
    // With no spread at all, the samples say nothing about how much a rare one could differ.
    let has_spread = margin > 1e-12;
    // One dear task may move the bill against the rest.
    let moves_the_mean = (overall.head - overall.base) * difference > 0.0;
    Shift {
        measure,
        base: overall.base,
        head: overall.head,
        change: relative_to_base(difference.min(1.99)).unwrap_or_default(),
        interval: [difference - margin, difference + margin]
            .map(|end| relative_to_base(end).filter(|_| has_spread)),
        detected: has_spread && difference.abs() > margin && moves_the_mean,
        tasks: by_task.len(),
    }
}

fn variance_of_dealing(values: &Values) -> f64 {
    let all = [&values.base[..], &values.head].concat();
    let pooled = mean(&all).unwrap_or_default();
    let spread =
        all.iter().map(|value| (value - pooled).powi(2)).sum::<f64>() / (all.len() - 1) as f64;
    spread * (1.0 / values.base.len() as f64 + 1.0 / values.head.len() as f64)
}

/// Turns a difference relative to the arms' midpoint into one relative to base; nothing if it has no bound.
fn relative_to_base(difference: f64) -> Option<f64> {
    (difference < 2.0).then(|| ((2.0 + difference) / (2.0 - difference) - 1.0).max(-1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arms([base, head]: [Vec<f64>; 2]) -> Values {
        PerArm { base, head }
    }

    #[test]
    fn a_shift_in_the_mix_of_tasks_is_no_saving() {
        // Head has mostly samples of the cheap task, so its raw mean is 77% lower.
        let strata = [[vec![100.0; 9], vec![100.0]], [vec![12.0], vec![12.0; 9]]];
        let found = shift(Measure::Turns, &strata.map(arms), 1.96);
        assert_eq!((found.change, found.detected, found.base), (0.0, false, found.head));
    }

    #[test]
    fn the_same_saving_on_cheap_and_dear_tasks_is_reported_as_it_is() {
        let task = |level: f64| {
            [1.0, 0.6].map(|share| [0.95, 1.0, 1.05].map(|noise| level * share * noise).to_vec())
        };
        let found = shift(Measure::Turns, &[10.0, 50.0, 900.0].map(task).map(arms), 2.77);
        assert!((found.change + 0.4).abs() < 1e-9 && found.detected, "{found:?}");
    }

    #[test]
    fn skewed_noise_is_taken_for_a_change_within_the_stated_rate() {
        let mut random = fastrand::Rng::with_seed(1);
        for (tasks, sizes) in [(1, [3, 3]), (6, [3, 3]), (20, [3, 2]), (3, [10, 10])] {
            let mut draw = || sizes.map(|n| (0..n).map(|_| random.f64().ln().powi(2)).collect());
            let mut once = || {
                shift(Measure::Cost, &(0..tasks).map(|_| arms(draw())).collect::<Vec<_>>(), 1.96)
                    .detected
            };
            let alarms = (0..2000).filter(|_| once()).count();
            assert!(alarms <= 120, "{alarms} alarms with {tasks} tasks");
        }
    }
}
