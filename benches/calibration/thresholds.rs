//! `run`, against a threshold of 0.8.

use crate::worlds::{run_plan, same};
use crate::{ALPHA, Missed, header, percent};
use prunecheck::calibration::*;

const REPEATS: u64 = 4_000;
/// How often a task at 50% must be caught.
const CAUGHT: f64 = 0.76;

pub fn print(missed: &mut Missed) {
    header(&["tasks", "true rates", "exit 1", "inconclusive", "mean samples"]);
    for tasks in [1, 20, 100] {
        for (first, others) in [(0.9, 0.9), (0.8, 0.8), (0.5, 0.97), (0.2, 0.97)] {
            let rates = [vec![first], vec![others; tasks - 1]].concat();
            let runs = same(&rates).simulate(&run_plan(tasks), REPEATS);
            let below = share(&runs, |ruling| ruling.verdict == Verdict::BelowThreshold);
            let unsure = share(&runs, |ruling| ruling.verdict == Verdict::Inconclusive);
            let which = if first == others { "all" } else { "one" };
            let name = format!("{tasks} | {which} at {:.0}%", 100.0 * first);
            let samples = mean_samples(&runs);
            println!("| {name} | {} | {} | {samples:.0} |", percent(below), percent(unsure));
            let is_met = if first == others { below <= ALPHA } else { below >= CAUGHT };
            missed.unless(is_met && (first != 0.9 || unsure <= ALPHA), format!("run, {name}"));
        }
    }
}
