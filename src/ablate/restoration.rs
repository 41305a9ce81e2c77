//! The result of `ablate --base`, and the patch that puts back what is needed. Serialized, it is its JSON.

use super::changes::Changes;
use super::result::{SectionVerdict, TaskDependence, findings, why_incomplete};
use super::{Parts, patch};
use crate::compare::ScoredRun;
use crate::design::Status;
use crate::design::search::{Dependence, Dependencies};
use crate::instructions::Arm;
use crate::store;
use crate::text::{self, quote};
use anyhow::{Context, Result};
use serde::Serialize;

const LONGEST_TEXT: usize = 2000;

#[derive(Debug, Serialize)]
pub struct Restoration {
    pub schema: u32,
    pub run: String,
    pub base: String,
    #[serde(rename = "ref")]
    pub head: String,
    pub provider: String,
    pub simulated: bool,
    pub samples_run: usize,
    pub cost: Option<f64>,
    /// Why the search cleared nothing, if it did not.
    pub incomplete: Option<String>,
    pub resumable: bool,
    pub changes: Vec<ChangeResult>,
    pub tasks: Vec<TaskDependence>,
    /// The file that puts the needed changes back, if there are any.
    pub patch: Option<String>,
    pub next: Option<String>,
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
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Removed,
    Changed,
    Added,
}

/// `name` is the run's path as reports show it.
pub fn conclude(run: &ScoredRun, name: String) -> Result<Restoration> {
    let manifest = &run.run.manifest;
    let base = manifest.base().context("the run has no base arm")?;
    let changes = Changes::between(base, manifest.head());
    let found =
        findings(run, &changes)?.context("another version began this search; run it again")?;
    let incomplete = why_incomplete(run, &found).or_else(|| {
        found
            .any(Dependence::Unresolved)
            .then(|| "a task does worse at head, and it could not pin down why".into())
    });
    let needed = found.needed_sections();
    let patch = (!needed.is_empty()).then(|| format!("{name}/restore.patch"));
    if patch.is_some() {
        let diff = patch::between(manifest.head(), &changes.keeping(&needed))?;
        store::write_whole(&run.run.dir.join("restore.patch"), &diff)?;
    }
    Ok(Restoration {
        schema: 1,
        run: name,
        base: base.origin.label.clone(),
        head: manifest.head().origin.label.clone(),
        provider: manifest.provider.name.clone(),
        simulated: manifest.provider.simulated,
        samples_run: run.samples.len(),
        cost: run.cost,
        changes: change_results(run, &changes, &found, incomplete.is_none()),
        incomplete,
        resumable: manifest.status != Status::Finished && run.suits_todays_policy(),
        tasks: TaskDependence::of_each(run, &found),
        next: patch.as_ref().map(|patch| command_to_check(run, patch, base)),
        patch,
    })
}

fn change_results(
    run: &ScoredRun,
    changes: &Changes,
    found: &Dependencies,
    is_complete: bool,
) -> Vec<ChangeResult> {
    let mut results = Vec::new();
    for (position, change) in changes.all.iter().enumerate() {
        let broken = found.needed.get(&position);
        let kind = match (change.before.is_empty(), change.after.is_empty()) {
            (true, _) => ChangeKind::Added,
            (false, true) => ChangeKind::Removed,
            (false, false) => ChangeKind::Changed,
        };
        let text = if kind == ChangeKind::Added { &change.after } else { &change.before };
        results.push(ChangeResult {
            file: change.file.clone(),
            line: change.line(),
            kind,
            text: text::clip(text, LONGEST_TEXT),
            now: (kind == ChangeKind::Changed).then(|| text::clip(&change.after, LONGEST_TEXT)),
            verdict: match broken {
                Some(_) => SectionVerdict::Needed,
                None if is_complete => SectionVerdict::NoEffectDetected,
                None => SectionVerdict::Untested,
            },
            tasks: broken.into_iter().flatten().map(|task| run.tasks[*task].name()).collect(),
        });
    }
    results
}

fn command_to_check(run: &ScoredRun, patch: &str, base: &Arm) -> String {
    let manifest = &run.run.manifest;
    let [patch, base, provider] =
        [patch, base.origin.argument().unwrap_or("HEAD"), &manifest.provider.name].map(quote);
    let whole = if manifest.stops_early { "" } else { " --whole" };
    format!("git apply {patch} && prunecheck compare {base} --provider {provider}{whole} --quick")
}
