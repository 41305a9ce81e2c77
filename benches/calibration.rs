//! Drives the real sampling policy and the real ruling with simulated outcomes, and prints the tables
//! in docs/statistics.md and docs/ablation.md. It exits 1 if a target is missed, which fails CI.

use prunecheck::calibration::*;
use std::process::ExitCode;

const REPEATS: u64 = 10_000;
const NULL_REPEATS: u64 = 2_000;
const ALPHA: f64 = 0.05;

fn plan(design: Design, compares: bool, tasks: usize, rounds: u32) -> Plan {
    Plan::new(design, compares, (0..tasks).map(|_| TaskPlan::plain(1, rounds)).collect())
}

fn runs(design: Design, rounds: u32, rates: &Rates, repeats: u64) -> Vec<Simulated> {
    simulate(&plan(design, true, rates.count(), rounds), rates, repeats)
}

/// What counts as reporting a world's change.
#[derive(Clone, Copy)]
enum Sought {
    /// Nothing changed, so any change that is reported is a false alarm.
    Nothing,
    DropIn(usize),
    AnyDrop,
    AnyGain,
}

impl Sought {
    fn is_reported(self, ruling: &Ruling) -> bool {
        match self {
            Self::Nothing => Self::AnyDrop.is_reported(ruling) || Self::AnyGain.is_reported(ruling),
            Self::DropIn(task) => ruling.tasks[TaskId(task)].verdict == TaskVerdict::Regression,
            Self::AnyDrop => ruling.verdict == Verdict::Regression,
            Self::AnyGain => ruling.evidence.gains.any_confirmed(),
        }
    }
}

struct World {
    name: &'static str,
    rates: Rates,
    sought: Sought,
    /// For the default design and for `--quick`: the least share of runs that must find it, and the
    /// most samples that they may take on average.
    targets: [(f64, f64); 2],
}

/// Fourteen tasks at 97%, four at 80% and two at 50%, with head's rates set by `head`.
fn mixed(head: impl Fn(usize, f64) -> f64) -> Rates {
    let base = [[0.97; 14].as_slice(), &[0.8; 4], &[0.5; 2]].concat();
    base.into_iter()
        .enumerate()
        .map(|(task, base)| PerArm { base, head: head(task, base) })
        .collect()
}

fn one(changed: usize, to: f64) -> Rates {
    mixed(|task, rate| if task == changed { to } else { rate })
}

fn unchanged(rates: impl IntoIterator<Item = f64>) -> Rates {
    rates.into_iter().map(|rate| PerArm { base: rate, head: rate }).collect()
}

fn worlds() -> Vec<World> {
    let world = |name, rates, sought, targets| World { name, rates, sought, targets };
    vec![
        world("same, steady", unchanged([0.97; 20]), Sought::Nothing, [(0.0, 145.0), (0.0, 70.0)]),
        world("same, mixed", mixed(|_, rate| rate), Sought::Nothing, [(0.0, 160.0), (0.0, 90.0)]),
        world("one broken", one(0, 0.2), Sought::DropIn(0), [(0.95, 180.0), (0.95, 100.0)]),
        world("one weakened", one(0, 0.5), Sought::DropIn(0), [(0.65, 200.0), (0.65, 115.0)]),
        world(
            "all slip",
            mixed(|_, rate| rate - 0.12),
            Sought::AnyDrop,
            [(0.65, 230.0), (0.0, 170.0)],
        ),
        world(
            "an 80% task falls to 20%",
            one(14, 0.2),
            Sought::DropIn(14),
            [(0.75, 190.0), (0.75, 115.0)],
        ),
        world(
            "a 50% task rises to 97%",
            one(19, 0.97),
            Sought::AnyGain,
            [(0.4, 175.0), (0.0, 90.0)],
        ),
    ]
}

fn power(missed: &mut Vec<String>) {
    println!(
        "| world | default | `--quick` | `--fixed`, N=3 | `--fixed`, N=12 |\n|---|---|---|---|---|"
    );
    let designs =
        [(Design::FollowUp, 3), (Design::Quick, 3), (Design::Fixed, 3), (Design::Fixed, 12)];
    for world in worlds() {
        print!("| {} |", world.name);
        for (column, (design, rounds)) in designs.into_iter().enumerate() {
            let runs = runs(design, rounds, &world.rates, REPEATS);
            let reported = share(&runs, |ruling| world.sought.is_reported(ruling));
            let samples = mean_samples(&runs);
            print!(" {:.1}% / {samples:.0} |", 100.0 * reported);
            let false_alarms = match world.sought {
                // `--fixed` tests gains at a level of their own.
                Sought::Nothing if design == Design::Fixed => {
                    share(&runs, |ruling| Sought::AnyDrop.is_reported(ruling))
                }
                Sought::Nothing => reported,
                _ => 0.0,
            };
            let misses_its_target = world
                .targets
                .get(column)
                .is_some_and(|(least, most)| reported < *least || samples > *most);
            if false_alarms > ALPHA || misses_its_target {
                missed.push(format!("{}, {design:?} at N={rounds}", world.name));
            }
        }
        println!();
    }
}

fn unchanged_packs(missed: &mut Vec<String>) {
    println!(
        "\n| tasks | design | false regression | any false change | no verdict |\n|---|---|---|---|---|"
    );
    for tasks in [1, 2, 5, 20, 60, 200] {
        let mut packs: Vec<Rates> = [0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97]
            .map(|rate| unchanged(vec![rate; tasks]))
            .into();
        packs.push(unchanged((0..tasks).map(|task| (task as f64 + 0.5) / tasks as f64)));
        for (name, design) in [("default", Design::FollowUp), ("`--quick`", Design::Quick)] {
            let mut worst = [0.0f64; 3];
            for rates in &packs {
                for rounds in [1, 3, 10] {
                    let runs = runs(design, rounds, rates, NULL_REPEATS);
                    let shares = [
                        share(&runs, |ruling| Sought::AnyDrop.is_reported(ruling)),
                        share(&runs, |ruling| Sought::Nothing.is_reported(ruling)),
                        share(&runs, |ruling| ruling.verdict == Verdict::Inconclusive),
                    ];
                    worst = std::array::from_fn(|column| worst[column].max(shares[column]));
                }
            }
            println!(
                "| {tasks} | {name} | {} |",
                worst.map(|share| format!("{:.1}%", 100.0 * share)).join(" | ")
            );
            if worst.iter().any(|share| *share > ALPHA) {
                missed.push(format!("{tasks} unchanged tasks, {design:?}"));
            }
        }
    }
}

/// What one simulated ablation came to.
struct Ablated {
    share_found: f64,
    named_a_needless_one: bool,
    samples: usize,
}

/// 20 tasks and 20 sections. The first `dependent` tasks each need one of four sections: they pass
/// 95% of the time with it, and 15% without.
fn ablate(dependent: usize, most_samples: usize, seed: u64) -> Ablated {
    let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..));
    let mut order: Vec<usize> = (0..20).collect();
    random.shuffle(&mut order);
    let needed = &order[..dependent.min(4)];
    let plan = Plan { cap: search::cap(20, 20), ..plan(Design::FollowUp, false, 20, 3) };
    let mut samples = 0;
    let found = search::search(&plan, 20, &mut |requests| {
        samples += requests.len();
        if samples > most_samples {
            return Err(OutOfSamples);
        }
        let rate = |TaskId(task), kept: &Kept| {
            if task < dependent && !kept.contains(&needed[task % 4]) { 0.15 } else { 0.95 }
        };
        Ok(requests.iter().map(|(task, kept)| Some(random.f64() < rate(*task, kept))).collect())
    });
    let right = found.needed.keys().filter(|section| needed.contains(section)).count();
    Ablated {
        share_found: right as f64 / 4.0,
        named_a_needless_one: found.needed.len() > right,
        samples,
    }
}

fn ablation(missed: &mut Vec<String>) {
    println!(
        "\n| world | needed sections found | runs that name a needless one | mean samples |\n|---|---|---|---|"
    );
    let worlds = [
        ("four tasks need one each", 4, 300),
        ("all twenty need one", 20, usize::MAX),
        ("none is needed", 0, 300),
    ];
    for (name, dependent, most_samples) in worlds {
        let runs: Vec<Ablated> =
            (0..NULL_REPEATS).map(|seed| ablate(dependent, most_samples, seed)).collect();
        let mean =
            |value: fn(&Ablated) -> f64| runs.iter().map(value).sum::<f64>() / runs.len() as f64;
        let found = mean(|run| run.share_found);
        let wrong = mean(|run| f64::from(run.named_a_needless_one));
        println!(
            "| {name} | {:.1}% | {:.1}% | {:.0} |",
            100.0 * found,
            100.0 * wrong,
            mean(|run| run.samples as f64)
        );
        if wrong > ALPHA || dependent > 0 && found < 0.9 {
            missed.push(format!("ablation, {name}"));
        }
    }
}

fn main() -> ExitCode {
    let mut missed = Vec::new();
    power(&mut missed);
    ablation(&mut missed);
    unchanged_packs(&mut missed);
    for target in &missed {
        println!("missed: {target}");
    }
    if missed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
