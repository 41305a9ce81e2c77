//! The search against agents that always behave in the same way. The calibration has the noisy ones.

use super::simulate::{Behaviour, SearchWorld, SimulatedSearch};
use super::{Goal, Kept, Obstacle, PartVerdict, Question, Quote, TaskQuestion};
use crate::model::outcome::Checks;
use crate::statistics::counts::Count;
use crate::statistics::{Design, Plan, TaskPlan};
use PartVerdict::{Ignored, Needed, NoEffectDetected, Unclear, Untested};
use proptest::prelude::*;

/// What the check that quotes a rule really does.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Nature {
    Passes,
    Fails,
    Needs(usize),
}

/// Searches one task in which each check quotes the rule at its own position. One more rule has no check.
fn searched(goal: Goal, natures: &[Nature], most_samples: usize) -> SimulatedSearch {
    let tasks = [TaskPlan::plain(natures.len(), 3)].into_iter().collect();
    let mut plan = Plan::new(Design::FollowUp, false, tasks);
    let quotes = (0..natures.len()).map(|part| Quote { check: Checks::one(part), part });
    let tasks = plan.tasks.map(|task| TaskQuestion {
        watched: task.compared,
        quotes: quotes.clone().collect(),
        covers: Kept::new(),
    });
    let question = Question { goal, parts: natures.len() + 1, guarded: Kept::new(), tasks };
    plan.cap = question.cap();
    let behaviours = quotes.zip(natures).map(|(Quote { check, .. }, nature)| match nature {
        Nature::Passes => Behaviour::steady(check, 1.0),
        Nature::Fails => Behaviour::steady(check, 0.0),
        Nature::Needs(part) => Behaviour { check, needs: Some(*part), with: 1.0, without: 0.0 },
    });
    let world = SearchWorld([behaviours.collect()].into_iter().collect());
    world.search(&plan, &question, most_samples, &mut fastrand::Rng::with_seed(1))
}

fn verdicts(search: &SimulatedSearch) -> Vec<PartVerdict> {
    search.findings.parts.iter().map(|part| part.verdict).collect()
}

#[test]
fn each_rule_is_judged_by_its_own_check_in_one_pass() {
    let search = searched(Goal::Prune, &[Nature::Passes, Nature::Needs(1), Nature::Fails], 100);
    assert_eq!(verdicts(&search), [NoEffectDetected, Needed, Ignored, Untested]);
    assert!(search.samples <= 9, "{}", search.samples);
}

#[test]
fn a_check_that_quotes_the_wrong_rule_keeps_the_rule_that_it_leans_on() {
    let mut natures = [Nature::Passes; 20];
    natures[3] = Nature::Needs(11);
    let parts = searched(Goal::Prune, &natures, 100).findings.parts;
    assert_eq!((parts[3].verdict, parts[3].obstacle), (Unclear, Some(Obstacle::LeansOn(11))));
    assert_eq!((parts[11].verdict, parts[11].obstacle), (Unclear, Some(Obstacle::SupportsAnother)));
    assert_eq!(parts.iter().filter(|part| part.verdict == NoEffectDetected).count(), 18);
}

#[test]
fn a_search_that_runs_out_of_samples_cuts_nothing() {
    let search = searched(Goal::Prune, &[Nature::Passes, Nature::Needs(0)], 6);
    assert!(!verdicts(&search).contains(&NoEffectDetected));
}

#[test]
fn a_broken_checks_own_rule_is_tried_before_the_others() {
    let mut natures = [Nature::Passes; 60];
    natures[41] = Nature::Needs(41);
    let search = searched(Goal::Restore, &natures, 20);
    assert_eq!(verdicts(&search).iter().position(|it| *it == Needed), Some(41));
}

#[test]
fn three_clean_samples_of_each_arm_prove_a_need_and_two_do_not() {
    let evidence =
        |each| super::proof::evidence_of_need(Count::new(each, each), Count::new(0, each));
    assert!(evidence(2) < 20.0 && evidence(3) >= 20.0);
}

fn natures() -> impl Strategy<Value = Vec<Nature>> {
    (2..12usize).prop_flat_map(|rules| {
        let needs = (0..=rules).prop_map(Nature::Needs);
        let nature = prop_oneof![3 => Just(Nature::Passes), 1 => Just(Nature::Fails), 2 => needs];
        prop::collection::vec(nature, rules)
    })
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn no_rule_that_a_check_depends_on_is_cut_and_every_plain_habit_is(natures in natures()) {
        let verdicts = verdicts(&searched(Goal::Prune, &natures, usize::MAX));
        for (part, nature) in natures.iter().enumerate() {
            if natures.contains(&Nature::Needs(part)) {
                prop_assert_ne!(verdicts[part], NoEffectDetected);
            } else if *nature == Nature::Passes {
                prop_assert_eq!(verdicts[part], NoEffectDetected);
            }
        }
    }
}
