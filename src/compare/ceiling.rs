//! Whether the tasks leave room to show a gain, or a regression.

use super::fixed::ALPHA;
use crate::stats::{Count, Table, stratified_p};
use serde::Serialize;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Ceiling {
    pub room_for_gain: bool,
    /// Tasks that always passed, and so cannot show a gain.
    pub saturated: Vec<String>,
    /// Tasks that always failed, and so cannot show a regression.
    pub floor: Vec<String>,
    /// With room: the samples a task and arm at which a perfect head would show as a gain.
    pub samples_to_show_gain: Option<u32>,
}

impl Ceiling {
    /// From each task's name and its count in base.
    pub fn new(tasks: &[(String, Count)]) -> Self {
        let rates: Vec<f64> = tasks.iter().filter_map(|(_, count)| count.rate()).collect();
        let at = |rate: f64| {
            tasks
                .iter()
                .filter(|(_, count)| count.rate() == Some(rate))
                .map(|(name, _)| name.clone())
                .collect()
        };
        let is_high = super::effort::mean(&rates).is_some_and(|mean| mean >= 0.9 - 1e-9);
        let room_for_gain = !is_high || rates.iter().any(|rate| *rate <= 0.5);
        let shows = |n: &u32| {
            let table = |rate: &f64| Table {
                base: Count::new(*n, *n),
                head: Count::new((rate * f64::from(*n)).round() as u32, *n),
            };
            stratified_p(&rates.iter().map(table).collect::<Vec<_>>()) <= ALPHA / 2.0
        };
        let samples_to_show_gain = room_for_gain.then(|| (1..=100).find(shows)).flatten();
        Self { room_for_gain, saturated: at(1.0), floor: at(0.0), samples_to_show_gain }
    }
}
