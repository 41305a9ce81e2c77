//! Points out a change that makes its own rules harder to test: it takes a rule's check away, or skips a
//! rule that it changes. Either would let a harmful cut pass for an untested or a harmless one.

use super::{AuditRule, Finding};
use crate::model::instructions::rules::Fate;
use crate::model::pack::SkipReason;
use crate::score::coverage::Covered;
use crate::support::text;
use std::collections::{BTreeSet, HashMap};

/// `now` are the rules as head's packs cover them, and `before` as base's did.
pub(super) fn check(now: &[Covered], before: &[Covered]) -> Vec<Finding> {
    let now: HashMap<String, &Covered> = now.iter().map(|it| (it.rule.key(), it)).collect();
    let mut findings = Vec::new();
    let mut newly_skipped = Vec::new();
    for was in before {
        let is = now.get(&was.rule.key());
        if is.is_some_and(|it| !it.checks.is_empty()) {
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

/// The keys of the rules that these packs skip as facts or as stale.
pub(super) fn skipped(rules: &[Covered]) -> BTreeSet<String> {
    let skipped =
        rules.iter().filter(|covered| covered.checks.is_empty() && needs_no_test(covered));
    skipped.map(|covered| covered.rule.key()).collect()
}

fn needs_no_test(covered: &Covered) -> bool {
    covered.skip.is_some_and(SkipReason::needs_no_test)
}

fn lost_check(was: &Covered, is_skipped: bool) -> Finding {
    let Covered { rule, checks, .. } = was;
    let checks = text::list(checks.iter().map(|it| format!("{}/{}", it.task, it.check)), 3);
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
