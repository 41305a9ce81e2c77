//! How often each design finds a change, and in how many samples.

use crate::worlds::*;
use crate::{ALPHA, Missed, header, percent};
use prunecheck::calibration::*;

const REPEATS: u64 = 10_000;
const FEWER_REPEATS: u64 = 2_000;

/// The least percentage of runs that must report a change, and the most samples on average.
type Target = (u32, u32);
const NONE: Target = (0, u32::MAX);

fn found(least: u32) -> Target {
    (least, u32::MAX)
}

fn within(most: u32) -> Target {
    (0, most)
}

struct Row {
    name: String,
    world: World,
    sought: Sought,
    /// For the first columns.
    targets: Vec<Target>,
}

fn row(name: &str, world: World, sought: Sought, targets: &[Target]) -> Row {
    Row { name: name.into(), world, sought, targets: targets.into() }
}

fn print(rows: Vec<Row>, commands: &[Command], repeats: u64, missed: &mut Missed) {
    header(&["world"].into_iter().chain(commands.iter().map(|it| it.name)).collect::<Vec<_>>());
    for row in rows {
        print!("| {} |", row.name);
        for (column, command) in commands.iter().enumerate() {
            let repeats = if command.design == Design::Fixed { FEWER_REPEATS } else { repeats };
            let runs = command.run(&row.world, repeats);
            let reported = share(&runs, |ruling| row.sought.is_reported(ruling));
            let samples = mean_samples(&runs);
            print!(" {} / {samples:.0} |", percent(reported));
            let (least, most) = row.targets.get(column).copied().unwrap_or(NONE);
            let is_false_alarm = matches!(row.sought, Sought::Nothing);
            let is_met = 100.0 * reported >= f64::from(least)
                && samples <= f64::from(most)
                && !(is_false_alarm && reported > ALPHA);
            missed.unless(is_met, format!("{}, {}", row.name, command.name));
        }
        println!();
    }
}

pub fn of_each_design(missed: &mut Missed) {
    use Sought::*;
    let broken = [(97, 172), (97, 139), (97, 53), (97, 43)];
    let rows = vec![
        row("same, steady", same(&[0.97; 20]), Nothing, &[]),
        row("same, mixed", same(&mixed(20)), Nothing, &[158, 126, 103, 83].map(within)),
        row("97→20", one_changes(20, 0, 0.97, 0.2), DropIn(0), &broken),
        row("97→50", one_changes(20, 0, 0.97, 0.5), DropIn(0), &[69; 4].map(found)),
        row("80→20", one_changes(20, 14, 0.8, 0.2), DropIn(14), &[83; 4].map(found)),
        row("all 100→88", all_change(&[1.0; 20], -0.12), AnyDrop, &[90, 90, 87, 87].map(found)),
        row("all 97→85", all_change(&[0.97; 20], -0.12), AnyDrop, &[83, 83, 79, 79].map(found)),
        row("all slip 12", all_change(&mixed(20), -0.12), AnyDrop, &[72, 72, 69, 69].map(found)),
        row("20→97", one_changes(20, 0, 0.2, 0.97), GainIn(0), &[found(88)]),
        row("all 65→85", all_change(&[0.65; 20], 0.2), AnyGain, &[found(70)]),
        row("same, all 65", same(&[0.65; 20]), Nothing, &[]),
        row("all 65→53", all_change(&[0.65; 20], -0.12), AnyDrop, &[]),
    ];
    print(rows, &[&ADAPTIVE[..], &[FIXED]].concat(), REPEATS, missed);
}

pub fn for_one_check(missed: &mut Missed) {
    let mut rows = Vec::new();
    for (checks, unchanged, broken) in [(10, within(70), found(90)), (30, NONE, found(85))] {
        let name = format!("5 tasks of {checks} checks");
        let [steady, fallen] = [0.97, 0.2].map(|first| many_checks(5, checks, first));
        rows.push(row(&format!("{name}, same"), steady, Sought::Nothing, &[unchanged]));
        rows.push(row(&format!("{name}, one 97→20"), fallen, Sought::DropIn(0), &[broken]));
    }
    print(rows, &ADAPTIVE, FEWER_REPEATS, missed);
}

pub fn at_other_sizes(missed: &mut Missed) {
    let mut rows = Vec::new();
    for tasks in [1, 5, 60] {
        let worlds = [
            ("same", same(&mixed(tasks)), Sought::Nothing, NONE),
            ("97→20", one_changes(tasks, 0, 0.97, 0.2), Sought::DropIn(0), found(95)),
            ("97→50", one_changes(tasks, 0, 0.97, 0.5), Sought::DropIn(0), found(60)),
            ("all slip 12", all_change(&mixed(tasks), -0.12), Sought::AnyDrop, NONE),
        ];
        for (name, world, sought, target) in worlds {
            rows.push(row(&format!("{tasks}: {name}"), world, sought, &[target; 4]));
        }
    }
    print(rows, &ADAPTIVE, FEWER_REPEATS, missed);
}

/// Worlds in which something could make a wrong verdict likelier, each with how often it does.
pub fn in_trouble(missed: &mut Missed) {
    let broken = one_changes(20, 0, 0.97, 0.2);
    let eight_broken = changed(&mixed(20), |task, rate| if task < 8 { 0.2 } else { rate });
    let clears_one = |ruling: &Ruling| ruling.tasks[TaskId(0)].verdict.passes();
    let exits_0 = |ruling: &Ruling| ruling.verdict.passes();
    let alarms = |ruling: &Ruling| Sought::Nothing.is_reported(ruling);
    let outage = |world| World { outage: 20, ..world };
    let errors = |world, base, head| World { errors: PerArm { base, head }, ..world };
    let rows = [
        ("97→20 with an outage: exits 0", outage(broken.clone()), exits_0 as fn(&_) -> _, 0.03),
        ("same with an outage: a false change", outage(same(&mixed(20))), alarms, ALPHA),
        ("97→20 with 10% errors: exits 0", errors(broken, 0.1, 0.1), exits_0, 0.03),
        (
            "same, 40% errors in head: a false change",
            errors(same(&mixed(20)), 0.0, 0.4),
            alarms,
            ALPHA,
        ),
        ("eight go 97→20: one of them is cleared", eight_broken, clears_one, 0.03),
    ];
    header(&["world"].into_iter().chain(ADAPTIVE.map(|it| it.name)).collect::<Vec<_>>());
    for (name, world, goes_wrong, most) in rows {
        let shares = ADAPTIVE.map(|command| share(&command.run(&world, REPEATS / 2), goes_wrong));
        println!("| {name} | {} |", shares.map(percent).join(" | "));
        missed.unless(shares.iter().all(|share| *share <= most), name.into());
    }
}

/// `--quick` after a run that named the first task.
pub fn of_a_recheck(missed: &mut Missed) {
    header(&["after a regression in one task", "re-check"]);
    let rows = [
        row("it is still at 20%", one_changes(20, 0, 0.97, 0.2), Sought::DropIn(0), &[(99, 31)]),
        row("it is at 50%", one_changes(20, 0, 0.97, 0.5), Sought::DropIn(0), &[found(80)]),
        row("it is mended", same(&mixed(20)), Sought::Nothing, &[within(95)]),
        row("another is at 20%", one_changes(20, 1, 0.97, 0.2), Sought::DropIn(1), &[found(97)]),
    ];
    for Row { name, world, sought, targets } in rows {
        let mut plan = QUICK.plan(&world);
        plan.history.tasks =
            vec![TaskHistory { suspected: Checks::one(0), ..TaskHistory::default() }];
        let runs = World { history: 3, ..world }.simulate(&plan, REPEATS);
        let reported = share(&runs, |ruling| sought.is_reported(ruling));
        let samples = mean_samples(&runs);
        println!("| {name} | {} / {samples:.0} |", percent(reported));
        let (least, most) = targets[0];
        missed.unless(100.0 * reported >= least.into() && samples <= most.into(), name);
    }
}
