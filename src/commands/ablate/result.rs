//! The result of `ablate`, and the prune that it suggests. Serialized, it is its JSON.

use super::arms;
use super::search::{Evidence, Search, Tried, findings};
use crate::model::instructions::rules::{Place, names_section};
use crate::model::outcome::Checks;
use crate::run::results::ScoredRun;
use crate::run::store::{Part, RunKind, Split};
use crate::statistics::search::{Dependence, Kept};
use crate::statistics::{Basis, TaskId};
use crate::support::git::Repo;
use crate::support::text;
use anyhow::Result;
use serde::Serialize;
use std::collections::{HashMap, HashSet};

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
    /// Whether any task is about it, by `covers` or by a check that tests one of its rules.
    pub covered: bool,
    /// From the tasks that need it, or else from those that are about it.
    pub evidence: Vec<Evidence>,
}

/// Gives each section its verdict, and writes the suggested prune. `name` is the run's path as
/// reports show it.
pub fn conclude(run: &ScoredRun, name: String, repo: Option<&Repo>) -> Result<Ablation> {
    let manifest = &run.run.manifest;
    let head = manifest.head();
    let (found, basis) = findings(run)?;
    let mut search = Search::new(run, name, &found);
    let judge = SectionJudge {
        tried: Tried { run, found: &found },
        ids: run.tasks.ids_by_name(),
        is_complete: search.incomplete.is_none(),
    };
    let parts = manifest.parts.iter().enumerate();
    let results: Vec<SectionResult> =
        parts.map(|(position, it)| judge.result(position, it)).collect();

    let kept: Kept = (0..results.len()).filter(|it| results[*it].advice != Advice::Cut).collect();
    let pruned = arms::keeping(manifest, &kept);
    let unpatched = head.origin.argument().or(head.origin.commit_below()).unwrap_or("HEAD");
    search.suggest(run, "prune.patch", &pruned, &text::quote(unpatched), repo)?;
    let bytes = head.facts.bytes.max(results.iter().map(|section| section.bytes as u64).sum());
    let given = manifest.given_files(&run.tasks);
    let [before, after] = [head, &pruned]
        .map(|arm| given.iter().map(|it| arm.bytes_of(it).len() as u64).sum::<u64>());
    Ok(Ablation {
        search,
        basis,
        label: head.origin.label.clone(),
        description: head.origin.describe(),
        sections: results,
        bytes,
        bytes_after_patch: bytes.saturating_sub(before.saturating_sub(after)),
    })
}

struct SectionJudge<'a> {
    tried: Tried<'a>,
    ids: HashMap<String, TaskId>,
    is_complete: bool,
}

impl SectionJudge<'_> {
    fn result(&self, position: usize, section: &Part) -> SectionResult {
        let Tried { run, found } = self.tried;
        let checks = self.checks_of(section);
        let about = self.tasks_about(section, &checks);
        let needed_by = found.needed.get(&position);
        let (verdict, advice, why_untested) = match (needed_by, self.obstacle(&checks, &about)) {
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
            line: section.line,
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
    fn obstacle(&self, checks: &[(TaskId, Checks)], about: &[TaskId]) -> Option<String> {
        let Tried { run, found } = self.tried;
        if !self.is_complete {
            return Some("the search is incomplete".into());
        }
        if found.any(Dependence::Unresolved) {
            return Some(
                "a task needs something that was not pinned down, which may be this".into(),
            );
        }
        let has_applied = |(task, check): &(TaskId, Checks)| run.trials[*task].has_applied(*check);
        if !checks.is_empty() && !checks.iter().any(has_applied) {
            return Some("the checks that test it never applied".into());
        }
        let is_masked = !about.is_empty()
            && about.iter().all(|task| found.tasks[*task] == Dependence::FailsAnyway);
        let names = text::list(about.iter().map(|task| run.tasks[*task].name()), 10);
        is_masked.then(|| format!("the tasks about it fail with it too: {names}"))
    }

    /// The checks that test one of the part's rules.
    fn checks_of(&self, part: &Part) -> Vec<(TaskId, Checks)> {
        let run = self.tried.run;
        let tested = run.rules.iter().filter(|it| it.rule.places().any(|place| holds(part, place)));
        let located = tested.flat_map(|it| &it.checks).filter_map(|name| {
            let id = *self.ids.get(&name.task)?;
            Some((id, run.tasks[id].check_named(&name.check)))
        });
        located.collect()
    }

    /// The tasks with a check that tests one of the part's rules. `covers` ties a task to a section too.
    fn tasks_about(&self, part: &Part, checks: &[(TaskId, Checks)]) -> Vec<TaskId> {
        let run = self.tried.run;
        let testing: HashSet<TaskId> = checks.iter().map(|(task, _)| *task).collect();
        let is_a_section = run.run.manifest.kind == RunKind::Ablate(Split::Section);
        let mut about = Vec::new();
        for (id, task) in run.tasks.with_ids() {
            let covers_it =
                task.covers.iter().any(|it| names_section(it, &part.file, &part.headings));
            if testing.contains(&id) || is_a_section && covers_it {
                about.push(id);
            }
        }
        about
    }
}

/// Whether a rule starts inside a part.
fn holds(part: &Part, place: &Place) -> bool {
    let in_its_file = part.extents.iter().filter(|extent| extent.file == place.file);
    let mut ranges = in_its_file.filter_map(|extent| extent.edit.as_ref()?.old.as_ref());
    ranges.any(|range| range.contains(&place.bytes.start))
}
