//! `ablate`: which of the needed sections it finds, and which it would cut; and with `--base`, whether
//! it finds the change that broke a task.

use crate::{ALPHA, Missed, header, percent, worlds};
use prunecheck::calibration::*;

const REPEATS: u64 = 2_000;

/// What one simulated ablation came to.
struct Ablated {
    share_found: f64,
    /// The share of the needed sections that it would cut.
    share_cut: f64,
    named_a_needless_one: bool,
    samples: usize,
}

/// 20 tasks and 20 sections. The first `dependent` tasks each need one of four sections: they pass
/// 95% of the time with it, and at the rate `without` otherwise.
fn ablate(dependent: usize, without: f64, most_samples: usize, seed: u64) -> Ablated {
    let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..));
    let mut order: Vec<usize> = (0..20).collect();
    random.shuffle(&mut order);
    let needed = &order[..dependent.min(4)];
    let plan = Plan { cap: search::cap(20, 20), ..worlds::run_plan(20) };
    let mut samples = 0;
    let found = search::search(&plan, 20, &mut |requests| {
        samples += requests.len();
        if samples > most_samples {
            return Err(OutOfSamples);
        }
        let rate = |TaskId(task), kept: &Kept| {
            if task < dependent && !kept.contains(&needed[task % 4]) { without } else { 0.95 }
        };
        Ok(requests.iter().map(|(task, kept)| Some(random.f64() < rate(*task, kept))).collect())
    });
    let right = found.needed.keys().filter(|section| needed.contains(section)).count();
    let cuts_the_rest = !found.any(Dependence::Unknown) && !found.any(Dependence::Unresolved);
    Ablated {
        share_found: right as f64 / 4.0,
        share_cut: if cuts_the_rest { (needed.len() - right) as f64 / 4.0 } else { 0.0 },
        named_a_needless_one: found.needed.len() > right,
        samples,
    }
}

pub fn print(missed: &mut Missed) {
    header(&[
        "world",
        "needed sections found",
        "cut",
        "runs that name a needless one",
        "mean samples",
    ]);
    // The last figure is the most of the needed sections that may be cut, which reports repeat.
    let worlds = [
        ("four tasks need one each, and fall to 15%", 4, 0.15, 300, 0.03),
        ("they fall to 35%", 4, 0.35, usize::MAX, 0.15),
        ("they fall to 55%", 4, 0.55, usize::MAX, 0.15),
        ("all twenty need one, and fall to 15%", 20, 0.15, usize::MAX, 0.03),
        ("none is needed", 0, 0.15, 300, 0.0),
    ];
    for (name, dependent, without, most_samples, most_cut) in worlds {
        let runs: Vec<Ablated> =
            (0..REPEATS).map(|seed| ablate(dependent, without, most_samples, seed)).collect();
        let mean =
            |value: fn(&Ablated) -> f64| runs.iter().map(value).sum::<f64>() / runs.len() as f64;
        let found = mean(|run| run.share_found);
        let cut = mean(|run| run.share_cut);
        let wrong = mean(|run| f64::from(run.named_a_needless_one));
        let samples = mean(|run| run.samples as f64);
        println!("| {name} | {} | {samples:.0} |", [found, cut, wrong].map(percent).join(" | "));
        let finds_enough = dependent == 0 || without > 0.15 || found >= 0.9;
        missed
            .unless(wrong <= ALPHA && cut <= most_cut && finds_enough, format!("ablation, {name}"));
    }
}

/// Which changes one simulated `ablate --base` named, and how many samples it took. The first task
/// passes 95% of the time with the guilty change put back, and at the rate `without` otherwise.
fn search_changes(world: &Broken, seed: u64) -> (bool, bool, usize) {
    let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..));
    let guilty = random.usize(..world.changes);
    let cap = search::cap(world.changes, world.tasks);
    let plan = Plan { cap, ..worlds::run_plan(world.tasks) };
    let mut samples = 0;
    let found = search::search(&plan, world.changes, &mut |requests| {
        if samples + requests.len() > world.most_samples {
            return Err(OutOfSamples);
        }
        samples += requests.len();
        let rate = |TaskId(task), kept: &Kept| {
            if task == 0 && !kept.contains(&guilty) { world.without } else { world.with }
        };
        Ok(requests.iter().map(|(task, kept)| Some(random.f64() < rate(*task, kept))).collect())
    });
    let is_found = found.needed.contains_key(&guilty) && world.without < world.with;
    (is_found, found.needed.len() > usize::from(is_found), samples)
}

struct Broken {
    name: &'static str,
    changes: usize,
    tasks: usize,
    with: f64,
    without: f64,
    most_samples: usize,
    least_found: f64,
}

pub fn print_for_changes(missed: &mut Missed) {
    header(&["world", "found", "runs that name an innocent one", "mean samples"]);
    let one_of_30 = Broken {
        name: "one of 30 changes, 95% to 15%",
        changes: 30,
        tasks: 1,
        with: 0.95,
        without: 0.15,
        most_samples: usize::MAX,
        least_found: 0.9,
    };
    let worlds = [
        Broken { name: "the same, within 50 samples", most_samples: 50, ..one_of_30 },
        Broken { name: "one of 300", changes: 300, ..one_of_30 },
        Broken { name: "all of 8 tasks are searched", tasks: 8, ..one_of_30 },
        Broken { name: "90% to 40%", with: 0.9, without: 0.4, least_found: 0.0, ..one_of_30 },
        Broken { name: "60% either way", with: 0.6, without: 0.6, least_found: 0.0, ..one_of_30 },
    ];
    for world in [one_of_30].iter().chain(&worlds) {
        let runs: Vec<_> = (0..REPEATS).map(|seed| search_changes(world, seed)).collect();
        let [found, wrong, samples] = [
            runs.iter().filter(|(is_found, ..)| *is_found).count(),
            runs.iter().filter(|(_, is_wrong, _)| *is_wrong).count(),
            runs.iter().map(|(.., samples)| samples).sum(),
        ]
        .map(|sum| sum as f64 / REPEATS as f64);
        println!("| {} | {} | {} | {samples:.0} |", world.name, percent(found), percent(wrong));
        missed.unless(
            wrong <= ALPHA && found >= world.least_found,
            format!("--base, {}", world.name),
        );
    }
}
