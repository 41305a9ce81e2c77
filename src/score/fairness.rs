//! Finds the checks that base could not be expected to pass, because only head routes there.

use super::Mask;
use crate::instructions::{Facts, Route};
use crate::pack::{Anchor, Check, Subject, Task, Test};

/// These stay out of the comparison and are judged alone against the threshold.
pub fn head_only(task: &Task, base: &Facts, head: &Facts) -> Mask {
    let checks = task.checks.values().enumerate();
    checks.filter(|(_, check)| is_head_only(task, check, base, head)).map(|(at, _)| 1 << at).sum()
}

fn is_head_only(task: &Task, check: &Check, base: &Facts, head: &Facts) -> bool {
    let recurse = |inner: &Check| is_head_only(task, inner, base, head);
    let own = match &check.test {
        Test::Any(branches) => branches.iter().all(recurse),
        _ => check.subjects().iter().any(|subject| route(subject, head) > route(subject, base)),
    };
    let ordered_by_one = check
        .anchors()
        .any(|anchor| matches!(anchor, Anchor::Check(name) if recurse(&task.checks[name])));
    own || ordered_by_one || check.when.as_deref().is_some_and(recurse)
}

/// The plainest route to any file that would satisfy the check.
fn route(subject: &Subject, arm: &Facts) -> Option<Route> {
    let links = arm.links.iter().filter_map(|(link, real)| Some((link, arm.routes.get(real)?)));
    arm.routes
        .iter()
        .chain(links)
        .filter(|(file, _)| subject.is_about(file))
        .map(|(_, route)| *route)
        .max()
}
