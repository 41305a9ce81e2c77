//! Whether the checks leave room to show a gain, or a regression.

use super::TaskResult;
use crate::statistics::ALPHA;
use crate::statistics::counts::{Count, Table, mean, stratified_p};
use serde::Serialize;

/// Checks that pass this often on average leave no room for a gain, unless one passes only half the time.
const HIGH: f64 = 0.9 - 1e-9;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Ceiling {
    pub room_for_gain: bool,
    /// Tasks that always passed, and so cannot show a gain.
    pub saturated: Vec<String>,
    /// Tasks of which base always failed every check, and which so cannot show a regression.
    pub floor: Vec<String>,
    /// Each check, as `pack/task/check`, that base always failed.
    pub checks_at_the_floor: Vec<String>,
    /// With room: the samples a task and arm at which a perfect head would show as a gain.
    pub samples_to_show_gain: Option<u32>,
}

impl Ceiling {
    /// `whole` has each task's count in base's first rounds, and `checks` each check's.
    pub fn new(tasks: &[TaskResult], whole: &[Count], checks: &[Count]) -> Self {
        let rates: Vec<f64> = checks.iter().filter_map(|count| count.rate()).collect();
        let is_high = mean(&rates).is_some_and(|mean| mean >= HIGH);
        let room_for_gain = !is_high || rates.iter().any(|rate| *rate <= 0.5);
        let mut ceiling = Self { room_for_gain, ..Self::default() };
        for (task, count) in tasks.iter().zip(whole) {
            ceiling.add(task, *count);
        }
        if room_for_gain {
            let rates: Vec<f64> = whole.iter().filter_map(|count| count.rate()).collect();
            ceiling.samples_to_show_gain = (1..=100).find(|it| shows_a_perfect_head(&rates, *it));
        }
        ceiling
    }

    fn add(&mut self, task: &TaskResult, first_rounds: Count) {
        if first_rounds.rate() == Some(1.0) {
            self.saturated.push(task.name());
        }
        let in_base =
            task.checks.iter().filter_map(|check| Some((&check.name, check.base?.rate()?)));
        let (failing, passing): (Vec<_>, Vec<_>) = in_base.partition(|(_, rate)| *rate == 0.0);
        if !failing.is_empty() && passing.is_empty() {
            self.floor.push(task.name());
        }
        let names = failing.into_iter().map(|(check, _)| format!("{}/{check}", task.name()));
        self.checks_at_the_floor.extend(names);
    }
}

fn shows_a_perfect_head(rates: &[f64], samples: u32) -> bool {
    let perfect = Count::new(samples, samples);
    let usual =
        rates.iter().map(|rate| Count::new((rate * f64::from(samples)).round() as u32, samples));
    let gains: Vec<Table> = usual.map(|base| Table { base, head: perfect }.swapped()).collect();
    stratified_p(&gains) <= ALPHA / 2.0
}
