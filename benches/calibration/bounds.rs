//! What a run claims was not lost: `--margin`, and the largest drop that a task's samples allow.

use crate::worlds::*;
use crate::{ALPHA, Missed, header, percent};
use prunecheck::calibration::*;

const REPEATS: u64 = 2_000;

pub fn margins(missed: &mut Missed) {
    header(&["world, with `--margin 10`", DEFAULT.name, ONE_ROUND.name, QUICK.name]);
    // Each has the range within which the share of runs that are certified must lie.
    let rows = [
        ("same, steady", same(&[0.97; 20]), 0.95..=1.0),
        ("same, mixed", same(&mixed(20)), 0.0..=1.0),
        ("same, all 65", same(&[0.65; 20]), 0.0..=1.0),
        ("same, 5 steady tasks", same(&[0.97; 5]), 0.9..=1.0),
        ("all 97→87", all_change(&[0.97; 20], -0.1), 0.0..=ALPHA),
        ("all 100→90", all_change(&[1.0; 20], -0.1), 0.0..=ALPHA),
        ("mixed, all slip 10", all_change(&mixed(20), -0.1), 0.0..=ALPHA),
        ("one task, 100→90", all_change(&[1.0], -0.1), 0.0..=ALPHA),
        ("steady, one 100→50", changed(&[1.0; 20], |task, _| [0.5, 1.0][task.min(1)]), 0.0..=ALPHA),
    ];
    for (index, (name, world, allowed)) in rows.into_iter().enumerate() {
        print!("| {name} |");
        for command in [DEFAULT, ONE_ROUND, QUICK] {
            let runs = world.simulate(&command.plan(&world).with_margin(Some(0.1)), REPEATS);
            let certified = share(&runs, |ruling| ruling.verdict == Verdict::WithinMargin);
            let samples = mean_samples(&runs);
            print!(" {} / {samples:.0} |", percent(certified));
            let is_met = allowed.contains(&certified) && (index > 0 || samples <= 190.0);
            missed.unless(is_met, format!("margin, {name}, {}", command.name));
        }
        println!();
    }
}

pub fn task_bounds(missed: &mut Missed) {
    header(&["the task's bound is too small", DEFAULT.name, ONE_ROUND.name, QUICK.name]);
    for (task, from, to) in [(0, 1.0, 0.37), (0, 0.97, 0.3), (14, 0.8, 0.15), (14, 0.65, 0.0)] {
        let world = one_changes(20, task, from, to);
        let shares = [DEFAULT, ONE_ROUND, QUICK].map(|command| {
            let runs = command.run(&world, REPEATS);
            let bounds = runs.iter().map(|run| largest_drop(&run.trials, TaskId(task)));
            bounds.filter(|bound| *bound < from - to).count() as f64 / runs.len() as f64
        });
        let name = format!("{:.0}→{:.0}", 100.0 * from, 100.0 * to);
        println!("| {name} | {} |", shares.map(percent).join(" | "));
        missed.unless(shares.iter().all(|share| *share <= ALPHA), format!("bound, {name}"));
    }
}
