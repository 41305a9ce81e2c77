//! What can fairly be asked of each arm: which checks only head could pass, and which an agent
//! would fail by doing nothing.

use super::Scorer;
use crate::model::instructions::{Facts, Route};
use crate::model::outcome::{Checks, Outcome};
use crate::model::pack::{Action, Anchor, Check, OCCASION, Task, Test};
use crate::model::transcript::Transcript;
use crate::statistics::{PerArm, RuleChanges, TaskPlan};
use crate::support::path;
use std::collections::HashMap;

/// A task's part of a run's plan. A run with one arm has no base.
pub fn plan(task: &Task, base: Option<&Facts>, head: &Facts) -> TaskPlan {
    let head_only = base.map_or(Checks::NONE, |base| HeadOnly { task, base, head }.checks());
    let idle_at_head = outcome_of_doing_nothing(task, head);
    let idle_at_base = base.map(|base| outcome_of_doing_nothing(task, base)).unwrap_or_default();
    TaskPlan {
        rounds: task.samples,
        threshold: task.threshold,
        threshold_of: task.threshold_of,
        compared: task.every_check().without(head_only),
        head_only,
        needs_action: PerArm { base: idle_at_base.failed, head: idle_at_head.failed },
        may_need_action: idle_at_head.undecided,
        judged: task.checks_such(|check| {
            check.with_branches().iter().any(|it| matches!(it.test, Test::Judge(_)))
        }),
        about_actions: task
            .checks_such(|check| check.with_branches().iter().all(|it| is_about_actions(it))),
        occasion: task.check_named(OCCASION),
        rules: RuleChanges::default(),
    }
}

fn is_about_actions(check: &Check) -> bool {
    match check.test {
        Test::Did(_)
        | Test::OnlyChanged { .. }
        | Test::Committed(_)
        | Test::Branch(_)
        | Test::Any(_) => true,
        Test::Says(_) | Test::Matches(_) | Test::Verify(_) | Test::AtMost(_) | Test::Judge(_) => {
            false
        }
    }
}

fn outcome_of_doing_nothing(task: &Task, facts: &Facts) -> Outcome {
    Scorer::new(task, &Transcript::idle(&task.situation.turns), facts).score().outcome
}

/// Finds the checks that base could not be expected to pass, because only head routes there. They
/// stay out of the comparison, and are held to the threshold.
struct HeadOnly<'a> {
    task: &'a Task,
    base: &'a Facts,
    head: &'a Facts,
}

impl HeadOnly<'_> {
    fn checks(&self) -> Checks {
        self.task.checks_such(|check| self.applies_to(check))
    }

    fn applies_to(&self, check: &Check) -> bool {
        let by_itself = match &check.test {
            Test::Any(branches) => {
                branches.iter().any(|branch| self.applies_to(branch))
                    && branches
                        .iter()
                        .all(|branch| self.applies_to(branch) || self.is_unrouted(branch))
            }
            _ => check.actions().iter().any(|action| self.has_a_new_route(action)),
        };
        let by_its_order = check.anchors().any(|anchor| match anchor {
            Anchor::Check(name) => self.applies_to(&self.task.checks[name]),
            _ => false,
        });
        by_itself || by_its_order || check.when.as_deref().is_some_and(|when| self.applies_to(when))
    }

    /// A branch that neither arm routes to gives base no fair way to pass.
    fn is_unrouted(&self, branch: &Check) -> bool {
        let Some(action @ (Action::Read { .. } | Action::Skill { .. })) = branch.actions().first()
        else {
            return false;
        };
        !branch.negated
            && routes(action, self.base).is_empty()
            && routes(action, self.head).is_empty()
    }

    fn has_a_new_route(&self, action: &Action) -> bool {
        let in_base = routes(action, self.base);
        let in_head = routes(action, self.head);
        let takes_many_files =
            matches!(action, Action::Read { glob, .. } if path::is_glob(glob.as_str()));
        in_head.values().max() > in_base.values().max()
            || takes_many_files
                && adds_a_route(&in_base, &in_head)
                && !adds_a_route(&in_head, &in_base)
    }
}

type Routes<'a> = HashMap<&'a String, &'a Route>;

/// The route to each file that would satisfy the action.
fn routes<'a>(action: &Action, arm: &'a Facts) -> Routes<'a> {
    let links = arm.links.iter().filter_map(|(link, real)| Some((link, arm.routes.get(real)?)));
    arm.routes.iter().chain(links).filter(|(file, _)| action.is_about(file)).collect()
}

/// Whether `after` leads to some file more plainly than `before` does.
fn adds_a_route(before: &Routes, after: &Routes) -> bool {
    after.iter().any(|(file, route)| before.get(file) < Some(route))
}
