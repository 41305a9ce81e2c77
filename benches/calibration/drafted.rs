//! A simulated pack in the shape that `draft` writes: few tasks, many checks, and a rule for each check.

use crate::worlds::Command;
use prunecheck::calibration::*;

/// The checks of each task, besides its `occasion`.
pub const SIZES: [usize; 8] = [30, 12, 10, 10, 9, 8, 6, 5];
/// The runs of one cell are spread over this many ways to deal the rules out among the tasks.
const DEALS: u64 = 20;

/// What a change did to a rule.
#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Kept,
    Cut,
    Added,
}

/// Some rules whose checks behave alike.
#[derive(Clone, Copy)]
pub struct Rules {
    pub count: usize,
    pub edit: Edit,
    pub rates: PerArm<f64>,
    /// The share of samples in which each check applies.
    pub applying: f64,
}

const fn steady(count: usize, rate: f64) -> Rules {
    Rules { count, edit: Edit::Kept, rates: PerArm { base: rate, head: rate }, applying: 1.0 }
}

pub const NEEDED: Rules = steady(13, 0.97);
pub const IGNORED: Rules = steady(2, 0.05);
pub const NOISY: Rules = steady(4, 0.7);
/// The model keeps these without being told. They fill the places that the others leave.
const HABITS: Rules = steady(usize::MAX, 0.99);

pub fn one(edit: Edit, base: f64, head: f64) -> Rules {
    Rules { count: 1, edit, rates: PerArm { base, head }, applying: 1.0 }
}

pub struct Drafted {
    /// The first rule of the first entry is the one that is watched.
    pub rules: Vec<Rules>,
    pub habits: Edit,
}

/// One simulated run, with the task and the status of the watched rule.
pub struct Watched {
    pub run: Simulated,
    pub task: TaskId,
    pub status: RuleStatus,
}

impl Drafted {
    /// `adjust` may change the plan, as an option of the command would.
    pub fn run(
        &self,
        command: Command,
        repeats: u64,
        adjust: impl Fn(Plan) -> Plan,
    ) -> Vec<Watched> {
        let mut watched = Vec::new();
        for deal in 0..DEALS {
            let (world, plan, (task, check)) = self.deal(command, deal);
            let plan = adjust(plan);
            for run in world.simulate_from(deal, &plan, repeats / DEALS) {
                let test = RuleTest { task, check, is_loaded: true, has_a_subject: true };
                let status = status_of_rule(&plan, &run.trials, &run.ruling, &[test]).status;
                watched.push(Watched { run, task, status });
            }
        }
        watched
    }

    fn deal(&self, command: Command, seed: u64) -> (World, Plan, (TaskId, Checks)) {
        let mut places = Vec::new();
        for (task, size) in SIZES.into_iter().enumerate() {
            places.extend((1..=size).map(|position| (TaskId(task), Checks::one(position))));
        }
        fastrand::Rng::with_seed(seed).shuffle(&mut places);

        let always = PerArm { base: 1.0, head: 1.0 };
        let mut world = World::new(SIZES.iter().map(|size| vec![always; size + 1]).collect());
        world.history = command.history;
        let mut plan = command.plan(&world);
        let kinds = self.rules.iter().copied().chain([Rules { edit: self.habits, ..HABITS }]);
        let rules = kinds.flat_map(|kind| std::iter::repeat_n(kind, kind.count));
        for (&(task, check), rule) in places.iter().zip(rules) {
            world.rates[task][check.position()] = rule.rates;
            if rule.applying < 1.0 {
                world.seldom.push((task, check, rule.applying));
            }
            let task = &mut plan.tasks[task];
            task.occasion = Checks::one(0);
            match rule.edit {
                Edit::Kept => task.rules.kept |= check,
                Edit::Cut => task.rules.lost |= check,
                Edit::Added => task.rules.gained |= check,
            }
        }
        (world, plan, places[0])
    }
}

pub fn share_of(runs: &[Watched], holds: impl Fn(&Watched) -> bool) -> f64 {
    runs.iter().filter(|run| holds(run)).count() as f64 / runs.len() as f64
}

pub fn samples_of(runs: &[Watched]) -> f64 {
    runs.iter().map(|watched| watched.run.samples as f64).sum::<f64>() / runs.len() as f64
}
