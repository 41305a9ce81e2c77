//! The rules that a change removed or added, and what a run showed of each, in words.

use super::{Document, Weight};
use crate::model::instructions::rules::{Fate, Rule};
use crate::model::pack::SkipReason;
use crate::score::coverage::{ListedRule, RuleLists};
use crate::statistics::{RuleStatus, WhyUntested};
use crate::support::text::{self, count};

/// Of the rule that a removed one became.
const LONGEST_HEIR: usize = 200;
const MOST_CHECKS: usize = 12;
const MOST_PLACES: usize = 3;

/// "Of 5 changed rules, 1 held, 1 broke and 3 went untested." There is no sentence for no rules.
fn statuses<'a>(rules: impl Iterator<Item = &'a ListedRule>, noun: &str) -> Option<String> {
    let all: Vec<RuleStatus> = rules.filter_map(|rule| rule.status).collect();
    let [held, broke, skipped, untested] =
        [RuleStatus::Held, RuleStatus::Broke, RuleStatus::Skipped, RuleStatus::Untested]
            .map(|status| all.iter().filter(|it| **it == status).count());
    let skipped = match skipped {
        0 => String::new(),
        1 => ", 1 was skipped".into(),
        several => format!(", {several} were skipped"),
    };
    let rules = count(all.len(), noun);
    (!all.is_empty()).then(|| {
        format!("Of {rules}, {held} held, {broke} broke{skipped} and {untested} went untested.")
    })
}

impl RuleLists {
    /// The sentence on the changed rules, for the first lines of a comparison's verdict.
    pub(super) fn statuses_of_the_changed(&self) -> Option<String> {
        statuses(self.changed(), "changed rule")
    }

    /// The same for a run with one version, in which nothing changed.
    pub(super) fn statuses_of_the_tested(&self) -> Option<String> {
        statuses(self.all(), "tested rule")
    }

    pub(super) fn changed_and_untested(&self) -> usize {
        self.removed.untested + self.added.untested
    }

    /// Quotes every changed rule: those that broke, then the untested ones, then the rest.
    pub(super) fn add_the_changed(&self, document: &mut Document) {
        let Some(fates) = &self.removed.fates else { return };
        let mut rules: Vec<&ListedRule> = self.changed().collect();
        if rules.is_empty() {
            return;
        }
        document.heading("Changed rules");
        let mut summary = format!(
            "{}: {} moved, {} reworded, {} weakened, {} deleted, {} added.",
            count(rules.len(), "rule"),
            fates.moved,
            fates.reworded,
            fates.weakened,
            fates.deleted,
            self.added.rules.len(),
        );
        if self.changed_and_untested() > 0 {
            summary += " A verdict says nothing about an untested rule.";
        }
        document.text(summary);
        rules.sort_by_key(|it| it.rule.fate);
        add_by_status(document, &rules, Weight::Needed);
    }

    /// Quotes the rules that the change left alone and that some check tests.
    pub(super) fn add_the_kept(&self, document: &mut Document, heading: &str) {
        if !self.kept.rules.is_empty() {
            document.heading(heading);
            add_by_status(document, &self.kept.rules.iter().collect::<Vec<_>>(), Weight::Optional);
        }
    }
}

/// One fold for each status. Outside a run, a rule that a check tests has none.
fn add_by_status(document: &mut Document, rules: &[&ListedRule], weight_of_the_untested: Weight) {
    for (status, kind, weight) in [
        (Some(RuleStatus::Broke), "that broke", Weight::Needed),
        (Some(RuleStatus::Untested), "untested", weight_of_the_untested),
        (Some(RuleStatus::Skipped), "skipped", Weight::Optional),
        (Some(RuleStatus::Held), "that held", Weight::Optional),
        (None, "that a check tests", Weight::Optional),
    ] {
        let own = rules.iter().filter(|rule| match rule.why_untested {
            Some(_) => status == Some(RuleStatus::Untested),
            None => status == rule.status,
        });
        let lines: Vec<String> = own.map(|rule| describe(rule)).collect();
        document.folded(format!("{} {kind}", count(lines.len(), "rule")), weight, lines);
    }
}

/// Its words come first, since Markdown may have room for no more.
fn describe(listed: &ListedRule) -> String {
    format!("{} {}", quoted(&listed.rule), fate_and_status(listed))
}

pub(super) fn quoted(rule: &Rule) -> String {
    let places = rule.places().map(|place| format!("{}:{}", place.file, place.line));
    format!("\"{}\" ({})", rule.text, text::list(places, MOST_PLACES))
}

pub(super) fn fate_and_status(listed: &ListedRule) -> String {
    match describe_fate(&listed.rule) {
        Some(fate) => format!("{fate} {}", describe_status(listed)),
        None => describe_status(listed),
    }
}

fn describe_fate(rule: &Rule) -> Option<String> {
    let Some(to) = &rule.to else {
        return match rule.fate {
            Fate::Kept => None,
            Fate::Added => Some("Added.".into()),
            _ => Some("Deleted.".into()),
        };
    };
    let unrouted = if to.routed { "" } else { ", which nothing routes to" };
    let place = format!("{}:{}{unrouted}", to.file, to.line);
    let words = rule.nearest.as_ref().map(|it| text::excerpt(&it.text, LONGEST_HEIR));
    Some(match (rule.fate, words) {
        (Fate::Reworded, Some(words)) => format!("Reworded at {place}: \"{words}\""),
        (Fate::Weakened, Some(words)) => format!("Weakened at {place}: \"{words}\""),
        _ => format!("Moved to {place}."),
    })
}

fn describe_status(listed: &ListedRule) -> String {
    let checks = text::list(&listed.checks, MOST_CHECKS);
    let is_skipped = listed.checks.is_empty() || listed.status == Some(RuleStatus::Skipped);
    if let (true, Some(reason)) = (is_skipped, listed.skip) {
        return describe_skip(reason).into();
    }
    let opening = match listed.why_untested {
        None => return format!("Tested by {checks}."),
        Some(WhyUntested::NoCheck) => return "No check tests it.".into(),
        Some(WhyUntested::NeverLoaded) => {
            "The agent was never given it in the samples of its checks"
        }
        Some(WhyUntested::JobNotDone) => "Head never did the job in the tasks of its checks",
        Some(WhyUntested::NeverApplied) => "Its checks never applied in head",
        Some(WhyUntested::MostlyFailed) => "Its checks mostly failed in head",
        Some(WhyUntested::LeftOpen) => "The run left its checks open",
    };
    format!("{opening}: {checks}.")
}

fn describe_skip(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::Fact => "A pack says that it is a fact.",
        SkipReason::Stale => "A pack says that it is stale.",
        SkipReason::Judgement => "A pack says that it takes judgement, so no check tests it.",
        SkipReason::NotTestable => "A pack says that no task can test it.",
    }
}
