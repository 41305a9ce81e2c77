//! Points out a change that makes its own rules harder to test: it takes a rule's check away or rewrites
//! it, or skips a rule that it changes. Each would let a harmful cut pass for an untested or a harmless one.

use super::{AuditRule, Finding};
use crate::model::instructions::rules::Fate;
use crate::model::pack::{SkipReason, Task};
use crate::score::coverage::{CheckName, Covered};
use crate::support::text;
use std::collections::HashMap;

/// The rules as one side's packs cover them, and those packs' tasks.
pub(super) struct Tested<'a> {
    pub rules: &'a [Covered],
    pub tasks: &'a [Task],
}

/// `now` is what head's packs test, and `before` what base's did.
pub(super) fn check(now: &Tested, before: &Tested) -> Vec<Finding> {
    let tasks = [before, now].map(|side| side.tasks.iter().map(|it| (it.name(), it)).collect());
    let now: HashMap<String, &Covered> = now.rules.iter().map(|it| (it.rule.key(), it)).collect();
    let mut findings = Vec::new();
    let mut newly_skipped = Vec::new();
    for was in before.rules {
        let is = now.get(&was.rule.key());
        if is.is_some_and(|it| !it.checks.is_empty()) {
            findings.extend(rewritten_check(was, &tasks));
            continue;
        }
        let is_skipped = is.is_some_and(|it| needs_no_test(it));
        if !was.checks.is_empty() {
            findings.push(lost_check(was, is_skipped));
        } else if is_skipped && !needs_no_test(was) {
            newly_skipped.push(&was.rule.place);
        }
    }
    if let Some(first) = newly_skipped.first() {
        let places = newly_skipped.iter().map(|place| format!("{}:{}", place.file, place.line));
        let message = format!(
            "this change skips {} that it changes, so that no test is asked for ({}); make sure that each is only \
             a fact, or stale",
            text::count(newly_skipped.len(), "rule"),
            text::list(places, 6)
        );
        findings.push(Finding::warning(AuditRule::NewSkip, &first.file, first.line, message));
    }
    findings
}

/// Points out a changed rule whose check now asks for something else. A check that only quotes other words
/// is the same check. The tasks are base's and head's, by name.
fn rewritten_check(was: &Covered, [old, new]: &[HashMap<String, &Task>; 2]) -> Option<Finding> {
    let Covered { rule, checks, .. } = was;
    let is_rewritten = |name: &&CheckName| match (old.get(&name.task), new.get(&name.task)) {
        (Some(old), Some(new)) => {
            old.checks.get(&name.check).is_some_and(|old| !new.checks.values().any(|it| it == old))
        }
        _ => false,
    };
    let rewritten: Vec<&CheckName> = checks.iter().filter(is_rewritten).collect();
    if rule.fate == Fate::Kept || rewritten.is_empty() {
        return None;
    }
    let message = format!(
        "this change alters \"{}\" and also rewrites what tested it ({}); make sure that the check asks for as \
         much as it did",
        text::excerpt(&rule.text, 80),
        listed(rewritten)
    );
    Some(Finding::warning(AuditRule::LostCheck, &rule.place.file, rule.place.line, message))
}

fn listed<'a>(checks: impl IntoIterator<Item = &'a CheckName>) -> String {
    text::list(checks.into_iter().map(|it| format!("{}/{}", it.task, it.check)), 3)
}

fn needs_no_test(covered: &Covered) -> bool {
    covered.skip.is_some_and(SkipReason::needs_no_test)
}

fn lost_check(was: &Covered, is_skipped: bool) -> Finding {
    let Covered { rule, checks, .. } = was;
    let checks = listed(checks);
    let quote = text::excerpt(&rule.text, 80);
    let skip = if is_skipped { ", and skips the rule" } else { "" };
    let message = match rule.fate {
        Fate::Kept => format!("this change takes away what tested \"{quote}\" ({checks}){skip}"),
        _ => format!(
            "this change alters \"{quote}\" and also takes away what tested it ({checks}){skip}; keep the check \
             until the change has been compared"
        ),
    };
    Finding::warning(AuditRule::LostCheck, &rule.place.file, rule.place.line, message)
}
