//! The result of `ablate`, and the prune that it suggests. Serialized, it is its JSON.

use super::sections::{Section, Sections};
use super::{Parts, counts, drive, patch};
use crate::audit::covers::Claims;
use crate::compare::ScoredRun;
use crate::design::search::{Dependence, Dependencies, Kept};
use crate::design::{Basis, PerTask, Status, TaskId};
use crate::instructions::Arm;
use crate::store::{self, Conclusion};
use crate::text;
use anyhow::{Result, ensure};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Ablation {
    pub schema: u32,
    pub run: String,
    pub basis: Basis,
    #[serde(rename = "ref")]
    pub label: String,
    pub provider: String,
    pub simulated: bool,
    pub samples_run: usize,
    pub cost: Option<f64>,
    /// Why the search cleared nothing, if it ended early or no task tested anything.
    pub incomplete: Option<String>,
    /// Whether `--resume` has anything to add.
    pub resumable: bool,
    pub sections: Vec<SectionResult>,
    pub tasks: Vec<TaskDependence>,
    /// The file that holds the suggested prune, if anything is suggested.
    pub patch: Option<String>,
    pub bytes: u64,
    pub bytes_after_patch: u64,
    pub next: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SectionVerdict {
    Needed,
    NoEffectDetected,
    Untested,
}

#[derive(Debug, Serialize)]
pub struct SectionResult {
    pub file: String,
    pub heading: String,
    pub line: usize,
    pub bytes: usize,
    pub verdict: SectionVerdict,
    /// The tasks that need it.
    pub tasks: Vec<String>,
    /// Whether any task is about it, by `covers` or by its checks.
    pub covered: bool,
}

#[derive(Debug, Serialize)]
pub struct TaskDependence {
    pub task: String,
    pub dependence: Dependence,
}

impl TaskDependence {
    pub(super) fn of_each(run: &ScoredRun, found: &Dependencies) -> Vec<Self> {
        let tasks = run.tasks.with_ids();
        tasks.map(|(id, task)| Self { task: task.name(), dependence: found.tasks[id] }).collect()
    }
}

/// Gives each section its verdict, and writes the suggested prune. `name` is the run's path as
/// reports show it.
pub fn conclude(run: &ScoredRun, name: String) -> Result<Ablation> {
    let manifest = &run.run.manifest;
    let head = manifest.head();
    let sections = Sections::of(manifest, &run.tasks);
    let (found, basis) = match findings(run, &sections)? {
        Some(found) => (found, Basis::Policy),
        None => (counts::judge(run, &sections), Basis::Counts),
    };
    let incomplete = why_incomplete(run, &found);
    let results = section_results(run, &sections, &found, incomplete.is_none());

    let kept: Kept = (0..results.len())
        .filter(|position| results[*position].verdict != SectionVerdict::NoEffectDetected)
        .collect();
    let pruned = sections.keeping(&kept);
    let patch = (kept.len() < results.len()).then(|| format!("{name}/prune.patch"));
    if patch.is_some() {
        store::write_whole(&run.run.dir.join("prune.patch"), &patch::between(head, &pruned)?)?;
    }
    let bytes =
        head.facts.bytes.max(sections.all.iter().map(|section| section.text.len() as u64).sum());
    Ok(Ablation {
        schema: 1,
        run: name,
        basis,
        label: head.origin.label.clone(),
        provider: manifest.provider.name.clone(),
        simulated: manifest.provider.simulated,
        samples_run: run.samples.len(),
        cost: run.cost,
        incomplete,
        resumable: manifest.status != Status::Finished && run.suits_todays_policy(),
        sections: results,
        tasks: TaskDependence::of_each(run, &found),
        next: patch.as_ref().map(|patch| command_to_check(patch, head, &manifest.provider.name)),
        patch,
        bytes,
        bytes_after_patch: bytes.saturating_sub(size(head) - size(&pruned)),
    })
}

/// What the search found. Nothing if another version began it, and stored no findings.
pub(super) fn findings(run: &ScoredRun, parts: &dyn Parts) -> Result<Option<Dependencies>> {
    ensure!(
        !run.is_rescored(),
        "today's checks score this run's samples differently, and its search followed the old ones; run `prunecheck ablate` again"
    );
    Ok(match &run.run.manifest.conclusion {
        Some(Conclusion::Ablation(found)) => Some(found.clone()),
        _ if run.plan.is_of_another_policy() => None,
        _ => Some(drive::replay(&run.plan, parts, &run.trials)),
    })
}

pub(super) fn why_incomplete(run: &ScoredRun, found: &Dependencies) -> Option<String> {
    if !found.any(Dependence::Unknown) {
        let tests_nothing =
            found.tasks.values().all(|dependence| *dependence == Dependence::FailsAnyway);
        return tests_nothing
            .then(|| "no task passes with all of the instructions, so nothing was tested".into());
    }
    let status = &run.run.manifest.status;
    if *status != Status::Finished {
        return Some(status.to_string());
    }
    Some(match run.samples.values().find_map(|sample| sample.fault.as_ref()) {
        Some(fault) => format!("a task had only errors: {}", fault.message),
        None => "some tasks were not scored, or it took the most samples that a search may".into(),
    })
}

fn section_results(
    run: &ScoredRun,
    sections: &Sections,
    found: &Dependencies,
    is_complete: bool,
) -> Vec<SectionResult> {
    let claims: PerTask<Claims> = run.tasks.values().map(Claims::of).collect();
    // A task that needs something unknown could need any section.
    let can_clear = is_complete && !found.any(Dependence::Unresolved);
    let mut results = Vec::new();
    for (position, section) in sections.all.iter().enumerate() {
        let about = tasks_about(section, &claims);
        // If its own tasks fail whatever is kept, removing it was never put to the test.
        let is_masked = !about.is_empty()
            && about.iter().all(|task| found.tasks[*task] == Dependence::FailsAnyway);
        let needed_by = found.needed.get(&position);
        let verdict = match needed_by {
            Some(_) => SectionVerdict::Needed,
            None if can_clear && !is_masked => SectionVerdict::NoEffectDetected,
            None => SectionVerdict::Untested,
        };
        results.push(SectionResult {
            file: section.file.clone(),
            heading: section.headings[0].clone(),
            line: section.lines.start + 1,
            bytes: section.text.len(),
            verdict,
            tasks: needed_by.into_iter().flatten().map(|task| run.tasks[*task].name()).collect(),
            covered: !about.is_empty(),
        });
    }
    results
}

fn tasks_about(section: &Section, claims: &PerTask<Claims>) -> Vec<TaskId> {
    let headings: Vec<&str> = section.headings.iter().map(String::as_str).collect();
    claims
        .ids()
        .filter(|task| claims[*task].covers_section(&section.file, &headings, &section.text))
        .collect()
}

fn size(arm: &Arm) -> u64 {
    arm.files.values().map(|file| file.bytes.len() as u64).sum()
}

fn command_to_check(patch: &str, head: &Arm, provider: &str) -> String {
    let [patch, base, provider] =
        [patch, head.origin.argument().unwrap_or("HEAD"), provider].map(text::quote);
    format!("git apply {patch} && prunecheck compare {base} --provider {provider}")
}
