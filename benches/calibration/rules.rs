//! What a comparison says of single rules, on a pack in the shape that `draft` writes.

use crate::drafted::*;
use crate::worlds::{ADAPTIVE, Command, DEFAULT, FIXED, QUICK, Sought};
use crate::{ALPHA, Missed, header, percent};
use prunecheck::calibration::*;

const REPEATS: u64 = 2_000;
/// How often a rule that fell from 97% to 20% may be `held`.
const MOST_HELD_WRONGLY: f64 = 0.02;

/// The change cuts every habit, and does this to one more rule.
fn prune_with(watched: Rules) -> Drafted {
    Drafted { rules: vec![watched, NEEDED, IGNORED, NOISY], habits: Edit::Cut }
}

/// The change does only this.
fn only(watched: Rules) -> Drafted {
    Drafted { rules: vec![watched, IGNORED, NOISY], habits: Edit::Kept }
}

fn raises_an_alarm(watched: &Watched) -> bool {
    Sought::Nothing.is_reported(&watched.run.ruling)
}

fn names_the_drop(watched: &Watched) -> bool {
    watched.status == RuleStatus::Broke
}

fn names_the_gain(watched: &Watched) -> bool {
    watched.run.ruling.tasks[watched.task].verdict == TaskVerdict::Improvement
}

fn columns(first: &str, commands: &[Command]) {
    header(&[first].into_iter().chain(commands.iter().map(|it| it.name)).collect::<Vec<_>>());
}

/// A row's target in one column: the range of the share of runs, and the most samples on average.
type Target = (std::ops::RangeInclusive<f64>, f64);

pub fn steering(missed: &mut Missed) {
    let any = f64::INFINITY;
    let rare = |most_samples: f64| (0.0..=ALPHA, most_samples);
    let found = |least: f64| (least..=1.0, any);
    type IsCounted = fn(&Watched) -> bool;
    let rows: [(&str, Drafted, IsCounted, [Target; 4]); 7] = [
        (
            "every habit is cut: a false change",
            prune_with(one(Edit::Cut, 0.99, 0.99)),
            raises_an_alarm,
            [60.0, any, 41.0, any].map(rare),
        ),
        (
            "and a cut rule goes 97→20",
            prune_with(one(Edit::Cut, 0.97, 0.2)),
            names_the_drop,
            [0.95; 4].map(found),
        ),
        (
            "and a cut rule goes 97→50",
            prune_with(one(Edit::Cut, 0.97, 0.5)),
            names_the_drop,
            [0.5; 4].map(found),
        ),
        (
            "and a rule that stayed goes 97→10",
            prune_with(one(Edit::Kept, 0.97, 0.1)),
            names_the_drop,
            [0.95; 4].map(found),
        ),
        (
            "and a rule that stayed goes 97→20",
            prune_with(one(Edit::Kept, 0.97, 0.2)),
            names_the_drop,
            [0.85; 4].map(found),
        ),
        (
            "an added rule goes 40→85",
            only(one(Edit::Added, 0.4, 0.85)),
            names_the_gain,
            [0.7, 0.0, 0.0, 0.0].map(found),
        ),
        (
            "an added rule stays at 60: a false change",
            only(one(Edit::Added, 0.6, 0.6)),
            raises_an_alarm,
            [any; 4].map(rare),
        ),
    ];
    columns("world", &ADAPTIVE);
    for (name, world, is_reported, targets) in rows {
        print!("| {name} |");
        for (command, (allowed, most_samples)) in ADAPTIVE.into_iter().zip(targets) {
            let runs = world.run(command, REPEATS, |plan| plan);
            let (share, samples) = (share_of(&runs, is_reported), samples_of(&runs));
            print!(" {} / {samples:.0} |", percent(share));
            missed.unless(
                allowed.contains(&share) && samples <= most_samples,
                format!("{name}, {}", command.name),
            );
        }
        println!();
    }
}

/// `compare --base-provider`, in which no rule's text has changed.
pub fn two_providers(missed: &mut Missed) {
    type IsCounted = fn(&Watched) -> bool;
    let rows: [(&str, f64, f64, IsCounted, _); 5] = [
        ("the two are alike: a false change", 0.99, 0.99, raises_an_alarm, 0.0..=ALPHA),
        ("the new one drops a rule, 97→20", 0.97, 0.2, names_the_drop, 0.95..=1.0),
        ("the new one drops a rule, 97→50", 0.97, 0.5, names_the_drop, 0.5..=1.0),
        ("the new one gains a rule, 5→97", 0.05, 0.97, names_the_gain, 0.5..=1.0),
        ("the new one gains a rule, 40→85", 0.4, 0.85, names_the_gain, 0.0..=1.0),
    ];
    columns("world, with `--base-provider`", &[DEFAULT]);
    for (name, base, head, is_reported, allowed) in rows {
        let runs =
            only(one(Edit::Kept, base, head)).run(DEFAULT, REPEATS / 2, Plan::with_two_providers);
        let share = share_of(&runs, is_reported);
        println!("| {name} | {} / {:.0} |", percent(share), samples_of(&runs));
        missed.unless(allowed.contains(&share), format!("two providers, {name}"));
    }
}

pub fn statuses(missed: &mut Missed) {
    let seldom = |rules: Rules| Rules { applying: 0.25, ..rules };
    let rows = [
        ("97→20", one(Edit::Cut, 0.97, 0.2), 0.0..=MOST_HELD_WRONGLY),
        (
            "97→20, applying in a quarter",
            seldom(one(Edit::Cut, 0.97, 0.2)),
            0.0..=MOST_HELD_WRONGLY,
        ),
        ("55→20", one(Edit::Cut, 0.55, 0.2), 0.0..=MOST_HELD_WRONGLY),
        ("97→50", one(Edit::Cut, 0.97, 0.5), 0.0..=0.35),
        ("97→97", one(Edit::Cut, 0.97, 0.97), 0.9..=1.0),
        ("97→97, applying in a quarter", seldom(one(Edit::Cut, 0.97, 0.97)), 0.0..=1.0),
    ];
    let commands = [DEFAULT, QUICK, Command { name: "`--fixed`, N=3", rounds: 3, ..FIXED }];
    columns("a cut rule is `held` / `broke`", &commands);
    for (name, rule, allowed) in rows {
        print!("| {name} |");
        for command in commands {
            let runs = prune_with(rule).run(command, 2 * REPEATS, |plan| plan);
            let [held, broke] = [RuleStatus::Held, RuleStatus::Broke]
                .map(|status| share_of(&runs, |it| it.status == status));
            print!(" {} / {} |", percent(held), percent(broke));
            missed.unless(
                allowed.contains(&held)
                    || command.design == Design::Fixed && held < *allowed.start(),
                format!("held, {name}, {}", command.name),
            );
        }
        println!();
    }
}

pub fn margins(missed: &mut Missed) {
    let all = |base, head| Rules { count: usize::MAX, ..one(Edit::Cut, base, head) };
    let third_noisy = |drop: f64| {
        vec![Rules { count: 30, ..one(Edit::Cut, 0.65, 0.65 - drop) }, all(0.97, 0.97 - drop)]
    };
    let rows = [
        ("every habit is cut, and no check is noisy", vec![NEEDED], 0.5..=1.0),
        ("every check goes 99→89", vec![all(0.99, 0.89)], 0.0..=ALPHA),
        ("a third are noisy, and every check loses 10", third_noisy(0.1), 0.0..=ALPHA),
        ("one check goes 100→50", vec![one(Edit::Cut, 1.0, 0.5), NEEDED], 0.0..=ALPHA),
        (
            "the same, applying in a quarter",
            vec![Rules { applying: 0.25, ..one(Edit::Cut, 1.0, 0.5) }, NEEDED],
            0.0..=ALPHA,
        ),
    ];
    columns("world, with `--margin 10`", &[DEFAULT]);
    for (name, rules, allowed) in rows {
        let runs = Drafted { rules, habits: Edit::Cut }
            .run(DEFAULT, REPEATS / 5, |plan| plan.with_margin(Some(0.1)));
        let certified = share_of(&runs, |it| it.run.ruling.verdict == Verdict::WithinMargin);
        println!("| {name} | {} / {:.0} |", percent(certified), samples_of(&runs));
        missed.unless(allowed.contains(&certified), format!("margin on checks, {name}"));
    }
}

/// `run`, with a `check_threshold` of 0.8.
pub fn thresholds(missed: &mut Missed) {
    let steady = |rate| Rules { count: usize::MAX, ..one(Edit::Kept, rate, rate) };
    let rows = [
        ("all at 97%", vec![steady(0.97)], 0.0..=ALPHA),
        ("all at 80%", vec![steady(0.8)], 0.0..=ALPHA),
        ("one at 50%", vec![one(Edit::Kept, 0.5, 0.5), steady(0.97)], 0.76..=1.0),
        ("one at 20%", vec![one(Edit::Kept, 0.2, 0.2), steady(0.97)], 0.97..=1.0),
    ];
    header(&["true rates of 90 checks", "exit 1", "inconclusive", "mean samples"]);
    for (name, rules, allowed) in rows {
        let runs = Drafted { rules, habits: Edit::Kept }.run(DEFAULT, REPEATS / 2, |plan| {
            let tasks =
                plan.tasks.map(|task| TaskPlan { threshold_of: ThresholdOf::EachCheck, ..*task });
            Plan::new(Design::FollowUp, false, tasks)
        });
        let [below, unsure] = [Verdict::BelowThreshold, Verdict::Inconclusive]
            .map(|verdict| share_of(&runs, |it| it.run.ruling.verdict == verdict));
        println!(
            "| {name} | {} | {} | {:.0} |",
            percent(below),
            percent(unsure),
            samples_of(&runs)
        );
        missed.unless(allowed.contains(&below), format!("check_threshold, {name}"));
    }
}
