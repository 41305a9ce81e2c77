//! Tells the findings that a change brought from those that its base already had.

use super::{AuditRule, Finding, Severity, Snapshot};
use std::collections::HashMap;

/// Each of base's findings accounts for one of head's, wherever in the file it has moved to.
pub fn mark(findings: &mut [Finding], of_base: Vec<Finding>, head: &Snapshot) {
    let mut unmatched: HashMap<(AuditRule, Option<String>), Vec<Finding>> = HashMap::new();
    for old in of_base {
        unmatched.entry((old.rule, old.target.clone())).or_default().push(old);
    }
    for finding in findings {
        let Some(alike) = unmatched.get_mut(&(finding.rule, finding.target.clone())) else {
            continue;
        };
        let was_as_bad =
            |old: &Finding| old.severity <= finding.severity && old.excess >= finding.excess;
        let in_place = alike.iter().position(|old| old.file == finding.file && was_as_bad(old));
        let is_gone =
            |old: &Finding| old.target.is_some() && head.view.tree.kind(&old.file).is_none();
        let renamed = || alike.iter().position(|old| is_gone(old) && was_as_bad(old));
        if let Some(position) = in_place.or_else(renamed) {
            alike.swap_remove(position);
            finding.in_base = true;
            finding.severity = finding.severity.max(Severity::Warning);
        }
    }
}
