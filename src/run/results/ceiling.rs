//! Whether the tasks leave room to show a gain, or a regression.

use crate::statistics::ALPHA;
use crate::statistics::counts::{Count, Table, mean, stratified_p};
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
    pub fn new(tasks: &[(String, Count)], floor: Vec<String>) -> Self {
        let rates: Vec<f64> = tasks.iter().filter_map(|(_, count)| count.rate()).collect();
        let is_high = mean(&rates).is_some_and(|mean| mean >= 0.9 - 1e-9);
        let room_for_gain = !is_high || rates.iter().any(|rate| *rate <= 0.5);
        let saturated = tasks.iter().filter(|(_, count)| count.rate() == Some(1.0));
        Self {
            room_for_gain,
            saturated: saturated.map(|(name, _)| name.clone()).collect(),
            floor,
            samples_to_show_gain: (1..=100)
                .find(|samples| room_for_gain && shows_a_perfect_head(&rates, *samples)),
        }
    }
}

fn shows_a_perfect_head(rates: &[f64], samples: u32) -> bool {
    let perfect = Count::new(samples, samples);
    let usual =
        rates.iter().map(|rate| Count::new((rate * f64::from(samples)).round() as u32, samples));
    let gains: Vec<Table> = usual.map(|base| Table { base, head: perfect }.swapped()).collect();
    stratified_p(&gains) <= ALPHA / 2.0
}
