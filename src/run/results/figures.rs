//! Rates, intervals and differences as reports give them, with tasks weighed equally.

use super::Difference;
use crate::statistics::counts::{Count, Table, mean, newcombe, stratified_p, wilson};

/// The mean of the tasks' rates, and the number of samples that it is worth.
pub fn weighed(counts: impl IntoIterator<Item = Count>) -> Option<(f64, f64)> {
    let mut rates = Vec::new();
    let mut inverse_sizes = 0.0;
    for count in counts {
        if let Some(rate) = count.rate() {
            rates.push(rate);
            inverse_sizes += 1.0 / f64::from(count.scored);
        }
    }
    Some((mean(&rates)?, (rates.len() as f64).powi(2) / inverse_sizes))
}

pub fn interval(counts: &[Count]) -> [f64; 2] {
    let (rate, samples) = weighed(counts.iter().copied()).unwrap_or_default();
    wilson(rate, samples).map(rounded)
}

/// To four places, and never minus zero.
pub fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4 + 0.0
}

/// Head minus base, over the tasks that both have scored.
pub fn difference(tables: &[Table]) -> Option<Difference> {
    let in_both: Vec<&Table> =
        tables.iter().filter(|table| table.base.scored > 0 && table.head.scored > 0).collect();
    let base = weighed(in_both.iter().map(|table| table.base))?;
    let head = weighed(in_both.iter().map(|table| table.head))?;
    let swapped: Vec<Table> = tables.iter().map(|table| table.swapped()).collect();
    Some(Difference {
        estimate: rounded(head.0 - base.0),
        interval: newcombe(base, head).map(rounded),
        p_drop: stratified_p(tables),
        p_gain: stratified_p(&swapped),
    })
}
