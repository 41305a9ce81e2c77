//! The result of `ablate`, and the prune that it suggests. Serialized, it is its JSON.

use super::search::{Evidence, Search, Tried, findings};
use super::sections::{Section, Sections};
use super::{Parts, counts};
use crate::commands::audit::covers::Claims;
use crate::model::instructions::Arm;
use crate::run::results::ScoredRun;
use crate::statistics::search::{Dependence, Kept};
use crate::statistics::{Basis, PerTask, TaskId};
use crate::support::git::Repo;
use crate::support::text;
use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Ablation {
    #[serde(flatten)]
    pub search: Search,
    pub basis: Basis,
    #[serde(rename = "ref")]
    pub label: String,
    /// The same with its commit.
    #[serde(skip)]
    pub description: String,
    pub sections: Vec<SectionResult>,
    pub bytes: u64,
    pub bytes_after_patch: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SectionVerdict {
    Needed,
    NoEffectDetected,
    Untested,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    Keep,
    /// No effect was detected, by a task that is about it.
    Cut,
    Unknown,
}

#[derive(Debug, Serialize)]
pub struct SectionResult {
    pub file: String,
    pub heading: String,
    pub line: usize,
    pub bytes: usize,
    pub text: String,
    pub verdict: SectionVerdict,
    pub advice: Advice,
    /// Why the advice is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_untested: Option<String>,
    /// The tasks that need it.
    pub tasks: Vec<String>,
    /// Whether any task is about it, by `covers` or by its checks.
    pub covered: bool,
    /// From the tasks that need it, or else from those that are about it.
    pub evidence: Vec<Evidence>,
}

/// Gives each section its verdict, and writes the suggested prune. `name` is the run's path as
/// reports show it.
pub fn conclude(run: &ScoredRun, name: String, repo: Option<&Repo>) -> Result<Ablation> {
    let manifest = &run.run.manifest;
    let head = manifest.head();
    let sections = Sections::of(manifest, &run.tasks);
    let (found, basis) = match findings(run, &sections)? {
        Some(found) => (found, Basis::Policy),
        None => (counts::judge(run, &sections), Basis::Counts),
    };
    let mut search = Search::new(run, name, &found);
    let judge = SectionJudge {
        tried: Tried { run, found: &found, arms: sections.kept_by_each(manifest) },
        claims: run.tasks.values().map(Claims::of).collect(),
        is_complete: search.incomplete.is_none(),
    };
    let results: Vec<SectionResult> =
        sections.all.iter().enumerate().map(|(position, it)| judge.result(position, it)).collect();

    let kept: Kept = (0..results.len()).filter(|it| results[*it].advice != Advice::Cut).collect();
    let pruned = sections.keeping(&kept);
    if kept.len() < results.len() {
        let unpatched = head.origin.argument().or(head.origin.commit_below()).unwrap_or("HEAD");
        search.suggest(run, "prune.patch", &pruned, &text::quote(unpatched), repo)?;
    }
    let bytes = head.facts.bytes.max(results.iter().map(|section| section.bytes as u64).sum());
    Ok(Ablation {
        search,
        basis,
        label: head.origin.label.clone(),
        description: head.origin.describe(),
        sections: results,
        bytes,
        bytes_after_patch: bytes.saturating_sub(size(head) - size(&pruned)),
    })
}

struct SectionJudge<'a> {
    tried: Tried<'a>,
    claims: PerTask<Claims<'a>>,
    is_complete: bool,
}

impl SectionJudge<'_> {
    fn result(&self, position: usize, section: &Section) -> SectionResult {
        let Tried { run, found, .. } = self.tried;
        let about = self.tasks_about(section);
        let needed_by = found.needed.get(&position);
        let (verdict, advice, why_untested) = match (needed_by, self.obstacle(&about)) {
            (Some(_), _) => (SectionVerdict::Needed, Advice::Keep, None),
            (None, Some(why)) => (SectionVerdict::Untested, Advice::Unknown, Some(why)),
            (None, None) if about.is_empty() => (
                SectionVerdict::NoEffectDetected,
                Advice::Unknown,
                Some("no task is about it".into()),
            ),
            (None, None) => (SectionVerdict::NoEffectDetected, Advice::Cut, None),
        };
        let witnesses = needed_by.unwrap_or(&about).iter();
        SectionResult {
            file: section.file.clone(),
            heading: section.headings[0].clone(),
            line: section.lines.start + 1,
            bytes: section.text.len(),
            text: section.text.clone(),
            verdict,
            advice,
            why_untested,
            tasks: needed_by.into_iter().flatten().map(|task| run.tasks[*task].name()).collect(),
            covered: !about.is_empty(),
            evidence: witnesses.map(|task| self.tried.evidence(position, *task)).collect(),
        }
    }

    /// Why a section that these tasks are about cannot be cleared.
    fn obstacle(&self, about: &[TaskId]) -> Option<String> {
        let Tried { run, found, .. } = self.tried;
        if !self.is_complete {
            return Some("the search is incomplete".into());
        }
        if found.any(Dependence::Unresolved) {
            return Some(
                "a task needs something that was not pinned down, which may be this".into(),
            );
        }
        let is_masked = !about.is_empty()
            && about.iter().all(|task| found.tasks[*task] == Dependence::FailsAnyway);
        let names = text::list(about.iter().map(|task| run.tasks[*task].name()), 10);
        is_masked.then(|| format!("the tasks about it fail with it too: {names}"))
    }

    fn tasks_about(&self, section: &Section) -> Vec<TaskId> {
        let headings: Vec<&str> = section.headings.iter().map(String::as_str).collect();
        let is_about = |task: &TaskId| {
            self.claims[*task].covers_section(&section.file, &headings, &section.text)
        };
        self.claims.ids().filter(is_about).collect()
    }
}

fn size(arm: &Arm) -> u64 {
    arm.files.values().map(|file| file.bytes.len() as u64).sum()
}
