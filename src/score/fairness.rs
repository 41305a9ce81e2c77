//! Finds the checks that base could not be expected to pass, because only head routes there.

use super::Mask;
use crate::instructions::{Facts, Route};
use crate::pack::{Anchor, Check, Subject, Task, Test};
use crate::path;
use std::collections::HashMap;

/// These stay out of the comparison and are judged alone against the threshold.
pub fn head_only(task: &Task, base: &Facts, head: &Facts) -> Mask {
    let checks = task.checks.values().enumerate();
    checks.filter(|(_, check)| is_head_only(task, check, base, head)).map(|(at, _)| 1 << at).sum()
}

fn is_head_only(task: &Task, check: &Check, base: &Facts, head: &Facts) -> bool {
    let recurse = |inner: &Check| is_head_only(task, inner, base, head);
    let own = match &check.test {
        Test::Any(branches) => {
            // A branch that neither arm routes to gives base no fair way to pass.
            let is_unrouted = |branch: &Check| {
                let is_off_route = |subject: &Subject| {
                    matches!(subject, Subject::Read(_) | Subject::Skill { .. })
                        && [base, head].iter().all(|arm| routes(subject, arm).is_empty())
                };
                !branch.negated && branch.subjects().first().is_some_and(is_off_route)
            };
            branches.iter().any(recurse) && branches.iter().all(|it| recurse(it) || is_unrouted(it))
        }
        _ => check.subjects().iter().any(|subject| {
            let (was, now) = (routes(subject, base), routes(subject, head));
            let gains =
                |a: &Routes, b: &Routes| b.iter().any(|(file, route)| a.get(file) < Some(route));
            now.values().max() > was.values().max()
                || matches!(subject, Subject::Read(glob) if path::is_glob(glob.as_str()))
                    && gains(&was, &now)
                    && !gains(&now, &was)
        }),
    };
    let ordered_by_one = check
        .anchors()
        .any(|anchor| matches!(anchor, Anchor::Check(name) if recurse(&task.checks[name])));
    own || ordered_by_one || check.when.as_deref().is_some_and(recurse)
}

type Routes<'a> = HashMap<&'a String, &'a Route>;

/// The route to each file that would satisfy the check.
fn routes<'a>(subject: &Subject, arm: &'a Facts) -> Routes<'a> {
    let links = arm.links.iter().filter_map(|(link, real)| Some((link, arm.routes.get(real)?)));
    arm.routes.iter().chain(links).filter(|(file, _)| subject.is_about(file)).collect()
}
