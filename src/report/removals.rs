//! The rules that a change removed, in words.

use super::{Document, cell, word};
use crate::audit::coverage::{Covered, Removals, RuleStatus};
use crate::instructions::rules::Fate;
use crate::text::{self, count};

const LONGEST_SHOWN: usize = 140;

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

    /// Lists the `most` that matter most.
    pub(super) fn add_to(&self, document: &mut Document, most: usize) {
        if self.rules.is_empty() {
            return;
        }
        document.heading("Removed rules");
        document.text(format!(
            "{}: {} moved, {} reworded, {} weakened, {} deleted. {}",
            count(self.rules.len(), "rule"),
            self.moved,
            self.reworded,
            self.weakened,
            self.deleted,
            self.coverage()
        ));
        let mut rules: Vec<&Covered> = self.rules.iter().collect();
        rules.sort_by_key(|it| {
            (it.status != Some(RuleStatus::Broke), !it.is_untested(), it.rule.fate)
        });
        document.bullets("", rules.into_iter().map(describe), most);
    }

    fn coverage(&self) -> String {
        let advice = "`prunecheck draft --base` writes tasks for them.";
        match self.untested {
            0 => "Some check tests each of them.".into(),
            all if all == self.rules.len() => {
                format!(
                    "No check tests any of them, so a verdict says nothing about their removal. {advice}"
                )
            }
            some => format!(
                "No check tests {some} of them, so a verdict says nothing about those. {advice}"
            ),
        }
    }
}

/// A rule, beside what is left of it and what tests it.
fn describe(covered: &Covered) -> String {
    let rule = &covered.rule;
    let unrouted = if rule.to.as_ref().is_some_and(|to| !to.routed) { " (not routed)" } else { "" };
    let left = match (&rule.to, &rule.nearest) {
        (Some(to), _) if rule.fate == Fate::Moved => {
            format!(" To {}:{}{unrouted}.", to.file, to.line)
        }
        (_, Some(nearest)) => format!(
            " {} {}:{}{unrouted}: \"{}\"",
            if rule.fate == Fate::Deleted { "Nearest is" } else { "Now" },
            nearest.file,
            nearest.line,
            text::excerpt(&nearest.text, LONGEST_SHOWN)
        ),
        _ => String::new(),
    };
    let checks = (!covered.checks.is_empty())
        .then(|| format!(" Checks: {}.", text::list(&covered.checks, 2)));
    format!(
        "{}:{}, {}{}: \"{}\"{left}{}",
        rule.file,
        rule.line,
        word(&rule.fate),
        cell(covered.status.map(|status| format!(", {}", word(&status)))),
        text::excerpt(&rule.text, LONGEST_SHOWN),
        cell(checks)
    )
}
