use super::belief::Reading;
use super::*;
use crate::model::outcome::{Checks, Outcome};
use crate::statistics::counts::{Count, Table};
use proptest::prelude::*;

const DESIGNS: [Design; 3] = [Design::FollowUp, Design::Quick, Design::Fixed];

/// Tasks with one check each, which the agent must act to pass.
fn plan(design: Design, compares: bool, tasks: usize, rounds: u32) -> Plan {
    let task = TaskPlan::plain(1, rounds);
    Plan::new(design, compares, vec![task; tasks].into_iter().collect())
}

/// Each task's pass rates in base and head, and the share of all samples that are errors.
struct World {
    rates: Vec<[f64; 2]>,
    errors: f64,
    seed: u64,
}

impl World {
    /// The same whenever it is asked for.
    fn outcome(&self, slot: Slot) -> Outcome {
        let key = crate::support::text::digest(format!("{} {slot:?}", self.seed));
        let mut random = fastrand::Rng::with_seed(u64::from_str_radix(&key[..16], 16).unwrap());
        if random.f64() < self.errors {
            return Outcome::ERROR;
        }
        let passes = random.f64() < self.rates[slot.task.0][usize::from(slot.role == Role::Head)];
        Outcome { failed: if passes { Checks::NONE } else { Checks::one(0) }, ..Outcome::default() }
    }

    /// Runs a design to its end, and gives the slots in the order taken. `part` is how much of each
    /// wave arrives before the policy is asked again.
    fn run(&self, plan: &Plan, part: usize) -> (Trials, Vec<Slot>) {
        let mut trials = Trials::new(plan);
        let mut policy = Policy::new(plan);
        let mut taken = Vec::new();
        while let wanted @ [_, ..] = &policy.wanted(&trials).concat()[..] {
            for slot in wanted.iter().rev().take(part) {
                trials.set(*slot, self.outcome(*slot));
                taken.push(*slot);
            }
        }
        (trials, taken)
    }
}

fn rates() -> impl Strategy<Value = Vec<[f64; 2]>> {
    let rate = || prop_oneof![Just(0.0), Just(1.0), 0.0..1.0];
    prop::collection::vec([rate(), rate()], 1..5)
}

fn every_early_ending() -> [Status; 3] {
    [
        Status::Running,
        Status::Stopped(Stop::Cap("--max-samples".into())),
        Status::Stopped(Stop::Interrupted),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(80))]

    #[test]
    fn the_order_of_arrival_and_a_restart_change_nothing(
        rates in rates(),
        errors in prop_oneof![Just(0.0), 0.0..0.4],
        seed in any::<u64>(),
        design in prop::sample::select(&DESIGNS[..]),
    ) {
        let plan = plan(design, true, rates.len(), 3);
        let world = World { rates, errors, seed };
        let (trials, mut taken) = world.run(&plan, usize::MAX);
        let (_, mut one_by_one) = world.run(&plan, 1);
        taken.sort();
        one_by_one.sort();
        prop_assert_eq!(&one_by_one, &taken);
        prop_assert!(taken.windows(2).all(|pair| pair[0] != pair[1]), "a sample was paid for twice");
        prop_assert!(taken.len() <= plan.first_samples() + plan.cap);
        prop_assert!(Policy::new(&plan).wanted(&trials).is_empty());
    }

    #[test]
    fn no_prefix_of_a_run_passes_or_clears_a_task_that_the_whole_run_does_not(
        rates in rates(),
        errors in prop_oneof![Just(0.0), 0.0..0.4],
        seed in any::<u64>(),
        design in prop::sample::select(&DESIGNS[..]),
        compares in any::<bool>(),
        rounds in 1..5u32,
    ) {
        let plan = plan(design, compares || design == Design::Quick, rates.len(), rounds);
        let world = World { rates, errors, seed };
        let (whole, taken) = world.run(&plan, 1);
        let last = rule(&plan, &whole, &Status::Finished);
        let mut trials = Trials::new(&plan);
        for slot in taken {
            for status in every_early_ending() {
                let early = rule(&plan, &trials, &status);
                prop_assert!(!early.verdict.passes(), "{early:?}");
                prop_assert!(!rule_from_counts(&plan, &trials, &status).verdict.passes());
                for (task, ruling) in early.tasks.with_ids() {
                    let is_found_later = last.tasks[task].verdict == TaskVerdict::Regression;
                    prop_assert!(!(is_found_later && ruling.verdict.passes()), "{early:?}");
                }
            }
            trials.set(slot, world.outcome(slot));
        }
    }

    #[test]
    fn a_task_that_goes_from_always_to_never_never_passes(
        others in rates(),
        errors in prop_oneof![Just(0.0), 0.0..0.6],
        seed in any::<u64>(),
        design in prop::sample::select(&DESIGNS[..]),
        rounds in 1..5u32,
    ) {
        let rates = [vec![[1.0, 0.0]], others].concat();
        let plan = plan(design, true, rates.len(), rounds);
        let (trials, _) = World { rates, errors, seed }.run(&plan, usize::MAX);
        let ruling = rule(&plan, &trials, &Status::Finished);
        prop_assert!(!ruling.verdict.passes() && !ruling.tasks[TaskId(0)].verdict.passes(), "{ruling:?}");
    }

    #[test]
    fn no_bet_gains_on_average_unless_head_is_worse(
        counts in [0..300u32, 0..300, 0..300, 0..300],
        base in 0.0..=1.0f64,
        share in 0.0..=1.0f64,
    ) {
        let count = |passed: u32, failed: u32| Count::new(passed, passed + failed);
        let table = Table { base: count(counts[0], counts[1]), head: count(counts[2], counts[3]) };
        let reading = Reading::new(table, Count::default(), slot::Direction::Drop);
        let rates = PerArm { base, head: base + (1.0 - base) * share };
        let chance = |role: Role, passed: bool| if passed { rates[role] } else { 1.0 - rates[role] };
        for guess in [reading.drop_of(0.3).guess, reading.slip_of(0.1).guess] {
            let mut on_a_flip = 0.0;
            let mut on_a_pair = 0.0;
            for (first, second) in [(false, false), (false, true), (true, false), (true, true)] {
                let role = Role::COMPARED[usize::from(first)];
                on_a_flip += chance(role, second) / 2.0 * guess.pays_on_a_flip(role, second);
                on_a_pair += chance(Role::Base, first)
                    * chance(Role::Head, second)
                    * guess.pays_on_a_pair(PerArm { base: first, head: second });
            }
            prop_assert!(on_a_flip <= 1.0 + 1e-9 && on_a_pair <= 1.0 + 1e-9, "{on_a_flip} {on_a_pair}");
        }
    }

    #[test]
    fn a_run_with_a_margin_and_any_history_keeps_to_its_cap_and_replays(
        rates in rates(),
        errors in prop_oneof![Just(0.0), 0.0..0.4],
        seed in any::<u64>(),
        design in prop::sample::select(&DESIGNS[..2]),
        failures in prop::collection::vec(any::<bool>(), 0..12),
        is_suspected in any::<bool>(),
    ) {
        let mut plan = plan(design, true, rates.len(), 1).with_margin(Some(0.3));
        let checks = |is_set: bool| if is_set { Checks::one(0) } else { Checks::NONE };
        let samples = failures.into_iter().map(checks).collect();
        plan.history.tasks.push(TaskHistory { samples, suspected: checks(is_suspected), ..TaskHistory::default() });
        plan.coins = seed;
        let (trials, taken) = World { rates, errors, seed }.run(&plan, usize::MAX);
        prop_assert!(taken.len() <= plan.first_samples() + plan.cap);
        let ruling = rule(&plan, &trials, &Status::Finished);
        prop_assert_eq!(ruling.evidence.missing, 0);
        prop_assert!(!ruling.verdict.passes() || ruling.verdict == Verdict::WithinMargin);
    }
}

#[test]
fn very_many_first_rounds_still_give_the_right_verdict() {
    for (head, verdict) in [
        (0.0, Verdict::Regression),
        (0.7, Verdict::Regression),
        (0.95, Verdict::NoRegressionDetected),
    ] {
        let plan = plan(Design::FollowUp, true, 2, 2000);
        let world = World { rates: vec![[0.95, head], [1.0; 2]], errors: 0.0, seed: 1 };
        let (trials, _) = world.run(&plan, usize::MAX);
        assert_eq!(rule(&plan, &trials, &Status::Finished).verdict, verdict);
    }
}

#[test]
fn arms_that_agree_get_next_to_no_follow_up() {
    let plan = plan(Design::FollowUp, true, 2, 3);
    for (second, most) in [(1.0, 12), (0.0, 13)] {
        let world = World { rates: vec![[1.0; 2], [second; 2]], errors: 0.0, seed: 0 };
        let (trials, taken) = world.run(&plan, usize::MAX);
        assert!(taken.len() <= most, "{}", taken.len());
        assert_eq!(rule(&plan, &trials, &Status::Finished).verdict, Verdict::NoRegressionDetected);
    }
}
