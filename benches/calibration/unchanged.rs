//! False alarms on unchanged packs of many sizes and rates.

use crate::worlds::*;
use crate::{ALPHA, Missed, header, percent};
use prunecheck::calibration::*;

/// Each cell is the worst of many cases, so it is allowed this many standard errors of their luck.
const LUCK: f64 = 2.0;

pub fn print(missed: &mut Missed) {
    header(&["tasks", "design", "false regression", "any false change", "no verdict"]);
    for (tasks, repeats) in [(1, 2000), (5, 2000), (20, 1000), (100, 300)] {
        let mut packs: Vec<World> =
            [0.05, 0.2, 0.5, 0.65, 0.8, 0.9, 0.97].map(|rate| same(&vec![rate; tasks])).into();
        let spread: Vec<f64> = (0..tasks).map(|task| (task as f64 + 0.5) / tasks as f64).collect();
        packs.extend([same(&spread), many_checks(tasks, 5, 0.97)]);
        for command in [DEFAULT, QUICK] {
            let mut worst = [0.0f64; 3];
            for world in &packs {
                for rounds in [1, 3, 10] {
                    let runs = Command { rounds, ..command }.run(world, repeats);
                    let shares = [
                        share(&runs, |ruling| Sought::AnyDrop.is_reported(ruling)),
                        share(&runs, |ruling| Sought::Nothing.is_reported(ruling)),
                        share(&runs, |ruling| ruling.verdict == Verdict::Inconclusive),
                    ];
                    worst = std::array::from_fn(|column| worst[column].max(shares[column]));
                }
            }
            println!("| {tasks} | {} | {} |", command.name, worst.map(percent).join(" | "));
            let most = ALPHA + LUCK * (ALPHA / repeats as f64).sqrt();
            let is_met = worst.iter().all(|share| *share <= most);
            missed.unless(is_met, format!("{tasks} unchanged tasks, {}", command.name));
        }
    }
}
