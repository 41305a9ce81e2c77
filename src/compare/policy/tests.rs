use super::belief::Belief;
use super::*;
use crate::score::Outcome;
use crate::stats::{Count, Table};
use proptest::prelude::*;

/// Runs a design to its end. Each slot's outcome is fixed by the seed, and `part` chooses how much
/// of each wave arrives before the policy is asked again.
fn run(
    design: Design,
    rates: &[[f64; 2]],
    seed: u64,
    part: usize,
) -> (Vec<TaskTrials>, Vec<Slot>, Policy) {
    let mut trials = vec![TaskTrials::new(3, 0.8, 1, 0); rates.len()];
    let (mut policy, mut taken) =
        (Policy::new(Plan::new(design, true, false, &trials), &trials), Vec::new());
    while let wanted @ [_, ..] = &policy.wanted(&trials).concat()[..] {
        for slot in wanted.iter().rev().take(part) {
            let key = crate::text::digest(format!("{seed} {slot:?}"));
            let draw = f64::from(u16::from_str_radix(&key[..4], 16).unwrap()) / 65536.0;
            trials[slot.task].set(
                slot.arm,
                slot.round,
                Outcome { failed: (draw >= rates[slot.task][slot.arm]).into(), undecided: 0 },
            );
            taken.push(*slot);
        }
    }
    taken.sort();
    (trials, taken, policy)
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn the_order_of_arrival_and_a_restart_change_nothing(
        rates in prop::collection::vec([0.0..1.0, 0.0..1.0], 1..6),
        seed in any::<u64>(),
        design in prop::sample::select(&[Design::FollowUp, Design::Quick, Design::Fixed][..]),
    ) {
        let (trials, taken, policy) = run(design, &rates, seed, usize::MAX);
        prop_assert_eq!(&run(design, &rates, seed, 1).1, &taken);
        prop_assert!(taken.windows(2).all(|pair| pair[0] != pair[1]), "a sample was paid for twice");
        prop_assert!(taken.len() <= policy.plan.first_rounds(&trials).concat().len() + policy.plan.cap);
        let mut restarted = Policy::new(policy.plan, &trials);
        prop_assert!(restarted.wanted(&trials).is_empty());
        prop_assert_eq!(restarted.evidence(&trials, Direction::Drop).tasks, policy.evidence(&trials, Direction::Drop).tasks);
    }

    #[test]
    fn no_bet_gains_on_average_unless_head_is_worse(counts in [0..30u32, 0..30, 0..30, 0..30], base in 0.0..=1.0f64, share in 0.0..=1.0f64) {
        let count = |passed: u32, failed: u32| Count::new(passed, passed + failed);
        let belief = Belief::new(Table { base: count(counts[0], counts[1]), head: count(counts[2], counts[3]) }, 0.3);
        let head = base + (1.0 - base) * share;
        let chance = |rate: f64, passed: bool| if passed { rate } else { 1.0 - rate };
        let pairs = [[false, false], [false, true], [true, false], [true, true]];
        let mean: f64 = pairs.iter().map(|pair| chance(base, pair[0]) * chance(head, pair[1]) * belief.bet(*pair)).sum();
        prop_assert!(mean <= 1.0 + 1e-9, "{mean}");
    }
}

#[test]
fn arms_that_agree_get_no_follow_up() {
    assert_eq!(run(Design::FollowUp, &[[1.0; 2], [0.0; 2]], 0, usize::MAX).1.len(), 12);
}
