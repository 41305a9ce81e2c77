//! What `ablate --base` says of each change, and the instructions with the guilty ones undone.

use super::arms;
use super::result::{CheckCounts, tasks_that_need};
use crate::model::instructions::Arm;
use crate::run::results::ScoredRun;
use crate::run::store::Part;
use crate::statistics::search::{Findings, PartFinding, PartVerdict};
use crate::support::text;
use serde::Serialize;

const LONGEST_TEXT: usize = 2000;

#[derive(Debug, Serialize)]
pub struct Restoration {
    pub base: String,
    /// The same with its commit.
    #[serde(skip)]
    pub description_of_base: String,
    pub changes: Vec<ChangeResult>,
}

#[derive(Debug, Serialize)]
pub struct ChangeResult {
    pub file: String,
    pub line: usize,
    pub kind: ChangeKind,
    /// What base had, or what head added.
    pub text: String,
    /// For one that was changed: what head has in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<String>,
    /// `needed` means that it must be put back.
    pub verdict: PartVerdict,
    /// The tasks that it broke.
    pub tasks: Vec<String>,
    /// How they did with it put back, and without.
    pub evidence: Vec<CheckCounts>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Removed,
    Changed,
    Added,
}

impl Restoration {
    /// Also gives head's instructions with the needed changes undone.
    pub(super) fn of(
        run: &ScoredRun,
        base: &Arm,
        found: &Findings,
        is_complete: bool,
    ) -> (Self, Arm) {
        let manifest = &run.run.manifest;
        let parts = manifest.parts.iter().zip(&found.parts);
        let changes: Vec<_> =
            parts.map(|(change, it)| result(run, change, it, is_complete)).collect();
        let needed = (0..changes.len()).filter(|it| changes[*it].verdict == PartVerdict::Needed);
        let restored = arms::keeping(manifest, &needed.collect());
        let (base, description_of_base) = (base.origin.label.clone(), base.origin.describe());
        (Self { base, description_of_base, changes }, restored)
    }
}

fn result(
    run: &ScoredRun,
    change: &Part,
    finding: &PartFinding,
    is_complete: bool,
) -> ChangeResult {
    let kind = match (change.text.is_empty(), change.replacement.is_empty()) {
        (true, _) => ChangeKind::Added,
        (false, true) => ChangeKind::Removed,
        (false, false) => ChangeKind::Changed,
    };
    let text = if kind == ChangeKind::Added { &change.replacement } else { &change.text };
    let stands = is_complete || finding.verdict == PartVerdict::Needed;
    ChangeResult {
        file: change.file.clone(),
        line: change.line,
        kind,
        text: text::clip(text, LONGEST_TEXT),
        now: (kind == ChangeKind::Changed).then(|| text::clip(&change.replacement, LONGEST_TEXT)),
        verdict: if stands { finding.verdict } else { PartVerdict::Untested },
        tasks: tasks_that_need(run, finding),
        evidence: CheckCounts::behind(run, finding),
    }
}
