//! The simulated packs, and the designs that are run on them.

use prunecheck::calibration::*;

/// A way to run `compare`.
#[derive(Clone, Copy)]
pub struct Command {
    pub name: &'static str,
    pub design: Design,
    pub rounds: u32,
    /// Stored samples of base, for each task.
    pub history: usize,
}

pub const DEFAULT: Command =
    Command { name: "default", design: Design::FollowUp, rounds: 3, history: 0 };
pub const ONE_ROUND: Command = Command { name: "`--samples 1`", rounds: 1, ..DEFAULT };
pub const QUICK: Command = Command { name: "`--quick`", design: Design::Quick, ..ONE_ROUND };
pub const QUICK_WITH_HISTORY: Command =
    Command { name: "`--quick`, history", history: 10, ..QUICK };
pub const FIXED: Command =
    Command { name: "`--fixed`, N=12", design: Design::Fixed, rounds: 12, history: 0 };
pub const ADAPTIVE: [Command; 4] = [DEFAULT, ONE_ROUND, QUICK, QUICK_WITH_HISTORY];

impl Command {
    pub fn plan(self, world: &World) -> Plan {
        let tasks = world.rates.map(|checks| TaskPlan::plain(checks.len(), self.rounds));
        Plan::new(self.design, true, tasks)
    }

    pub fn run(self, world: &World, repeats: u64) -> Vec<Simulated> {
        World { history: self.history, ..world.clone() }.simulate(&self.plan(world), repeats)
    }
}

/// The plan of `run`, at N=3 and a threshold of 0.8.
pub fn run_plan(tasks: usize) -> Plan {
    Plan::new(Design::FollowUp, false, (0..tasks).map(|_| TaskPlan::plain(1, 3)).collect())
}

/// Seven tasks in ten pass 97% of the time, two 80% and one 50%.
pub fn mixed(tasks: usize) -> Vec<f64> {
    let rate = |task: usize| match 10 * task / tasks {
        ..7 => 0.97,
        7 | 8 => 0.8,
        _ => 0.5,
    };
    (0..tasks).map(rate).collect()
}

/// Tasks with one check each, and head's rates set by `head`.
pub fn changed(base: &[f64], head: impl Fn(usize, f64) -> f64) -> World {
    let tasks = base.iter().enumerate();
    World::new(tasks.map(|(task, &base)| vec![PerArm { base, head: head(task, base) }]).collect())
}

pub fn same(base: &[f64]) -> World {
    all_change(base, 0.0)
}

pub fn all_change(base: &[f64], by: f64) -> World {
    changed(base, |_, rate| rate + by)
}

/// A mixed pack in which one task goes from one rate to another.
pub fn one_changes(tasks: usize, which: usize, from: f64, to: f64) -> World {
    let mut base = mixed(tasks);
    base[which] = from;
    changed(&base, |task, rate| if task == which { to } else { rate })
}

/// Tasks whose checks each pass 97% of the time, but for the first of the first task in head.
pub fn many_checks(tasks: usize, checks: usize, first: f64) -> World {
    let steady = vec![PerArm { base: 0.97, head: 0.97 }; checks];
    let mut world = World::new((0..tasks).map(|_| steady.clone()).collect());
    world.rates[TaskId(0)][0].head = first;
    world
}

/// What counts as reporting a world's change.
#[derive(Clone, Copy)]
pub enum Sought {
    /// Nothing changed, so any change that is reported is a false alarm.
    Nothing,
    /// A drop in this task, with its first check named.
    DropIn(usize),
    GainIn(usize),
    AnyDrop,
    AnyGain,
}

impl Sought {
    pub fn is_reported(self, ruling: &Ruling) -> bool {
        match self {
            Self::Nothing => Self::AnyDrop.is_reported(ruling) || Self::AnyGain.is_reported(ruling),
            Self::DropIn(task) => ruling.tasks[TaskId(task)].regressed.overlaps(Checks::one(0)),
            Self::GainIn(task) => ruling.tasks[TaskId(task)].verdict == TaskVerdict::Improvement,
            Self::AnyDrop => ruling.verdict == Verdict::Regression,
            Self::AnyGain => ruling.evidence.gains.any_confirmed(),
        }
    }
}
