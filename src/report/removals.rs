//! The rules that a change removed, in words.

use super::{Document, Weight};
use crate::model::instructions::rules::{Fate, Removed};
use crate::score::coverage::{Covered, Removals, RuleStatus, WhyUntested};
use crate::support::text::{self, count};

/// Of the rule that a removed one became.
const LONGEST_HEIR: usize = 200;
const MOST_CHECKS: usize = 12;

impl Removals {
    /// For the first lines of a verdict.
    pub(super) fn statuses(&self) -> Option<String> {
        let (held, broke) = self.held.zip(self.broke).filter(|_| !self.rules.is_empty())?;
        Some(format!(
            "Of {}, {held} held, {broke} broke and {} went untested.",
            count(self.rules.len(), "changed rule"),
            self.untested
        ))
    }

    /// Quotes every rule: those that broke, then the untested ones, then the rest.
    pub(super) fn add_to(&self, document: &mut Document) {
        if self.rules.is_empty() {
            return;
        }
        document.heading("Changed rules");
        let risk =
            if self.untested > 0 { " A verdict says nothing about an untested rule." } else { "" };
        document.text(format!(
            "{}: {} moved, {} reworded, {} weakened, {} deleted.{risk}",
            count(self.rules.len(), "rule"),
            self.moved,
            self.reworded,
            self.weakened,
            self.deleted,
        ));
        let mut rules: Vec<&Covered> = self.rules.iter().collect();
        rules.sort_by_key(|it| it.rule.fate);
        let (untested, tested): (Vec<_>, Vec<_>) =
            rules.into_iter().partition(|it| it.is_untested());
        let (broke, others): (Vec<_>, Vec<_>) =
            tested.into_iter().partition(|it| it.status == Some(RuleStatus::Broke));
        let of_the_others = if self.held.is_some() { "that held" } else { "that a check tests" };
        for (rules, kind, weight) in [
            (broke, "that broke", Weight::Needed),
            (untested, "untested", Weight::Needed),
            (others, of_the_others, Weight::Optional),
        ] {
            let title = format!("{} {kind}", count(rules.len(), "rule"));
            document.folded(title, weight, rules.into_iter().map(describe).collect());
        }
    }
}

/// Its words come first, since Markdown may have room for no more.
fn describe(covered: &Covered) -> String {
    let rule = &covered.rule;
    format!("{} {} {}", quoted(rule), what_is_left(rule), describe_status(covered))
}

pub(super) fn quoted(rule: &Removed) -> String {
    format!("\"{}\" ({}:{})", rule.text, rule.file, rule.line)
}

pub(super) fn what_is_left(rule: &Removed) -> String {
    let Some(to) = &rule.to else { return "Deleted.".into() };
    let unrouted = if to.routed { "" } else { ", which nothing routes to" };
    let place = format!("{}:{}{unrouted}", to.file, to.line);
    let words = rule.nearest.as_ref().map(|it| text::excerpt(&it.text, LONGEST_HEIR));
    match (rule.fate, words) {
        (Fate::Reworded, Some(words)) => format!("Reworded at {place}: \"{words}\""),
        (Fate::Weakened, Some(words)) => format!("Weakened at {place}: \"{words}\""),
        _ => format!("Moved to {place}."),
    }
}

pub(super) fn describe_status(covered: &Covered) -> String {
    let checks = text::list(&covered.checks, MOST_CHECKS);
    match covered.why_untested {
        Some(WhyUntested::NoCheck) => "No check tests it.".into(),
        Some(WhyUntested::FailsAnyway) => format!("Its checks mostly fail at base too: {checks}."),
        Some(WhyUntested::LeftOpen) => format!("The run left its checks open: {checks}."),
        None => format!("Tested by {checks}."),
    }
}
