//! Drives the real sampling policy with simulated outcomes, and prints the tables in
//! docs/statistics.md and docs/ablation.md. Exits 1 if a target is missed.

use prunecheck::ablate::search::{Kept, search};
use prunecheck::compare::policy::Plan;
use prunecheck::compare::simulate::{Simulated, mean_samples, share, simulate};
use prunecheck::compare::trials::TaskTrials;
use prunecheck::store::Design;
use std::process::ExitCode;

const REPEATS: u64 = 10_000;
const NULL_REPEATS: u64 = 2_000;

fn runs(design: Design, rounds: u32, rates: &[[f64; 2]], repeats: u64) -> Vec<Simulated> {
    let trials = vec![TaskTrials::new(rounds, 0.8, 1, 0); rates.len()];
    simulate(Plan::new(design, true, false, &trials), &trials, rates, repeats)
}

fn found(run: &Simulated) -> bool {
    run.drops.is_confirmed()
}

fn inconclusive(run: &Simulated) -> bool {
    !found(run) && run.drops.has_suspect()
}

/// Fourteen tasks at 97%, four at 80% and two at 50%, with head's rates set by `head`.
fn mixed(head: impl Fn(usize, f64) -> f64) -> Vec<[f64; 2]> {
    let base = [[0.97; 14].as_slice(), &[0.8; 4], &[0.5; 2]].concat();
    base.into_iter().enumerate().map(|(at, rate)| [rate, head(at, rate)]).collect()
}

fn one(task: usize, to: f64) -> Vec<[f64; 2]> {
    mixed(|at, rate| if at == task { to } else { rate })
}

/// The least share of runs that must find it, and the most samples they may take on average.
type Target = Option<(f64, f64)>;

fn worlds(missed: &mut Vec<String>) {
    let any = f64::INFINITY;
    let worlds: [(&str, _, Option<usize>, [Target; 2]); 7] = [
        ("same, steady", vec![[0.97; 2]; 20], None, [None, None]),
        ("same, mixed", mixed(|_, rate| rate), None, [Some((0.0, 160.0)), Some((0.0, 90.0))]),
        ("one broken", one(0, 0.2), Some(0), [Some((0.95, 180.0)), Some((0.95, 100.0))]),
        ("one weakened", one(0, 0.5), Some(0), [Some((0.65, 200.0)), Some((0.65, 115.0))]),
        ("all slip", mixed(|_, rate| rate - 0.12), None, [Some((0.65, 230.0)), None]),
        ("an 80% task falls to 20%", one(14, 0.2), Some(14), [Some((0.75, any)), None]),
        ("a 50% task rises to 97%", one(19, 0.97), None, [None, None]),
    ];
    println!(
        "| world | default | `--quick` | `--fixed`, N=3 | `--fixed`, N=12 |\n|---|---|---|---|---|"
    );
    for (name, rates, culprit, targets) in worlds {
        let designs =
            [(Design::FollowUp, 3), (Design::Quick, 3), (Design::Fixed, 3), (Design::Fixed, 12)];
        print!("| {name} |");
        for (column, (design, rounds)) in designs.into_iter().enumerate() {
            let runs = runs(design, rounds, &rates, REPEATS);
            let is_gain = name.contains("rises");
            let power = share(&runs, |run| match culprit {
                Some(task) => run.drops.tasks[task].is_confirmed(),
                None if is_gain => run.gains.is_confirmed(),
                None => found(run),
            });
            let samples = mean_samples(&runs);
            print!(" {:.1}% / {samples:.0} |", 100.0 * power);
            if targets
                .get(column)
                .copied()
                .flatten()
                .is_some_and(|(least, most)| power < least || samples > most)
            {
                missed.push(format!("{name}, {design:?}"));
            }
        }
        println!();
    }
}

fn unchanged_packs(missed: &mut Vec<String>) {
    println!(
        "\n| tasks | design | false regression | any false change | inconclusive |\n|---|---|---|---|---|"
    );
    for tasks in [1, 2, 5, 20, 60, 200] {
        for design in [Design::FollowUp, Design::Quick] {
            let mut worst = [0.0f64; 3];
            let spread = (0..tasks).map(|at| [(at as f64 + 0.5) / tasks as f64; 2]).collect();
            let alike =
                [0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97].map(|rate| vec![[rate; 2]; tasks]);
            for (rates, rounds) in alike
                .iter()
                .chain([&spread])
                .flat_map(|rates| [(rates, 1), (rates, 3), (rates, 10)])
            {
                let runs = runs(design, rounds, rates, NULL_REPEATS);
                let either = share(&runs, |run| found(run) || run.gains.is_confirmed());
                let own = [share(&runs, found), either, share(&runs, inconclusive)];
                worst = std::array::from_fn(|at| worst[at].max(own[at]));
            }
            let name = if design == Design::Quick { "`--quick`" } else { "default" };
            println!(
                "| {tasks} | {name} | {} |",
                worst.map(|share| format!("{:.1}%", 100.0 * share)).join(" | ")
            );
            if worst.iter().any(|share| *share > 0.05) {
                missed.push(format!("{tasks} unchanged tasks, {design:?}"));
            }
        }
    }
}

/// 20 tasks and 20 sections, of which 4 are needed: 95% with, and 15% without.
fn ablation(missed: &mut Vec<String>) {
    println!(
        "\n| world | needed sections found | runs that name a needless one | mean samples |\n|---|---|---|---|"
    );
    for (name, dependent) in
        [("four tasks need one each", 4), ("all twenty need one", 20), ("none is needed", 0)]
    {
        let once = |seed: u64| {
            let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..));
            let (mut order, mut samples) = ((0..20).collect::<Vec<usize>>(), 0);
            random.shuffle(&mut order);
            let needed = &order[..dependent.min(4)];
            // The first world must do within 300 samples.
            let found = search(20, &[3; 20], &mut |requests| {
                samples += requests.len();
                let rate = |task: usize, kept: &Kept| {
                    if task < dependent && !kept.contains(&needed[task % 4]) { 0.15 } else { 0.95 }
                };
                let outcomes =
                    requests.iter().map(|(task, kept)| Some(random.f64() < rate(*task, kept)));
                Some(outcomes.collect()).filter(|_| samples <= 300 || dependent == 20)
            });
            let right = found.needed.keys().filter(|unit| needed.contains(unit)).count();
            [right as f64 / 4.0, f64::from(found.needed.len() > right), samples as f64]
        };
        let runs: Vec<[f64; 3]> = (0..NULL_REPEATS).map(once).collect();
        let [found, wrong, samples] = std::array::from_fn(|at| {
            runs.iter().map(|run| run[at]).sum::<f64>() / runs.len() as f64
        });
        println!("| {name} | {:.1}% | {:.1}% | {samples:.0} |", 100.0 * found, 100.0 * wrong);
        if wrong > 0.05 || dependent > 0 && found < 0.9 {
            missed.push(format!("ablation, {name}"));
        }
    }
}

fn main() -> ExitCode {
    let mut missed = Vec::new();
    worlds(&mut missed);
    ablation(&mut missed);
    unchanged_packs(&mut missed);
    missed.iter().for_each(|target| println!("missed: {target}"));
    ExitCode::from(u8::from(!missed.is_empty()))
}
