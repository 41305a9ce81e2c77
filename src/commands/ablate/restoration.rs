//! The result of `ablate --base`, and the patch that puts back what is needed. Serialized, it is its JSON.

use super::arms;
use super::result::SectionVerdict;
use super::search::{Evidence, Search, Tried, findings};
use crate::run::results::ScoredRun;
use crate::statistics::search::Dependence;
use crate::support::git::Repo;
use crate::support::text::{self, quote};
use anyhow::{Context, Result};
use serde::Serialize;

const LONGEST_TEXT: usize = 2000;

#[derive(Debug, Serialize)]
pub struct Restoration {
    #[serde(flatten)]
    pub search: Search,
    pub base: String,
    #[serde(rename = "ref")]
    pub head: String,
    /// The same two with their commits.
    #[serde(skip)]
    pub descriptions: [String; 2],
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
    pub verdict: SectionVerdict,
    /// The tasks that it broke.
    pub tasks: Vec<String>,
    /// How they did with it put back, and without.
    pub evidence: Vec<Evidence>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Removed,
    Changed,
    Added,
}

/// `name` is the run's path as reports show it.
pub fn conclude(run: &ScoredRun, name: String, repo: Option<&Repo>) -> Result<Restoration> {
    let manifest = &run.run.manifest;
    let (base, head) = (manifest.base().context("the run has no base arm")?, manifest.head());
    let (found, _) = findings(run)?;
    let mut search = Search::new(run, name, &found);
    if search.incomplete.is_none() && found.any(Dependence::Unresolved) {
        search.incomplete = Some("a task does worse at head, and it could not pin down why".into());
    }
    let needed = found.needed_sections();
    if !needed.is_empty() {
        let whole = if manifest.stops_early { "" } else { " --whole" };
        let check = format!("{} --quick{whole}", quote(base.origin.argument().unwrap_or("HEAD")));
        search.suggest(run, "restore.patch", &arms::keeping(manifest, &needed), &check, repo)?;
    }
    let tried = Tried { run, found: &found };
    Ok(Restoration {
        changes: change_results(&tried, search.incomplete.is_none()),
        search,
        base: base.origin.label.clone(),
        head: head.origin.label.clone(),
        descriptions: [base, head].map(|arm| arm.origin.describe()),
    })
}

fn change_results(tried: &Tried, is_complete: bool) -> Vec<ChangeResult> {
    let Tried { run, found } = tried;
    let mut results = Vec::new();
    for (position, change) in run.run.manifest.parts.iter().enumerate() {
        let broken = found.needed.get(&position);
        let kind = match (change.text.is_empty(), change.replacement.is_empty()) {
            (true, _) => ChangeKind::Added,
            (false, true) => ChangeKind::Removed,
            (false, false) => ChangeKind::Changed,
        };
        let text = if kind == ChangeKind::Added { &change.replacement } else { &change.text };
        results.push(ChangeResult {
            file: change.file.clone(),
            line: change.line,
            kind,
            text: text::clip(text, LONGEST_TEXT),
            now: (kind == ChangeKind::Changed)
                .then(|| text::clip(&change.replacement, LONGEST_TEXT)),
            verdict: match broken {
                Some(_) => SectionVerdict::Needed,
                None if is_complete => SectionVerdict::NoEffectDetected,
                None => SectionVerdict::Untested,
            },
            tasks: broken.into_iter().flatten().map(|task| run.tasks[*task].name()).collect(),
            evidence: broken
                .into_iter()
                .flatten()
                .map(|task| tried.evidence(position, *task))
                .collect(),
        });
    }
    results
}
