//! What a search says of each rule or section, and the prune that follows from it.

use super::arms;
use super::result::{CheckCounts, tasks_that_need};
use crate::model::instructions::Arm;
use crate::run::results::ScoredRun;
use crate::run::store::{Guard, Manifest, Part, Remark, RunKind, Split};
use crate::statistics::WhyUntested;
use crate::statistics::search::{Findings, Kept, Obstacle, PartFinding, PartVerdict};
use indexmap::IndexMap;
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Debug, Serialize)]
pub struct Prune {
    /// With `--by bullet`, each of these is one rule.
    pub by: Split,
    pub sections: Vec<SectionResult>,
    /// The sections of the files that hold untested text, those with the most of it first.
    pub untested: Vec<UntestedSection>,
    pub bytes: u64,
    pub bytes_after_patch: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    Keep,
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
    pub verdict: PartVerdict,
    pub advice: Advice,
    /// Why the advice is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_untested: Option<String>,
    /// Why the verdict is unclear.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_unclear: Option<String>,
    /// Why it stays though no effect was detected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_kept: Option<Guard>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<Remark>,
    /// The tasks that need it.
    pub tasks: Vec<String>,
    /// Whether any task is about it, by `covers` or by a check that tests one of its rules.
    pub covered: bool,
    pub evidence: Vec<CheckCounts>,
}

/// The untested text under one heading.
#[derive(Debug, Serialize)]
pub struct UntestedSection {
    pub file: String,
    pub heading: String,
    /// The line of its first untested text.
    pub line: usize,
    pub bytes: usize,
    /// The positions in `sections` of its untested parts.
    pub parts: Vec<usize>,
}

impl Prune {
    /// Also gives the instructions as the prune leaves them.
    pub(super) fn of(run: &ScoredRun, found: &Findings) -> (Self, Arm) {
        let manifest = &run.run.manifest;
        let parts = manifest.parts.iter().zip(&found.parts);
        let mut sections: Vec<_> =
            parts.map(|(part, finding)| result(run, part, finding)).collect();
        for part in arms::still_referred_to(manifest, &uncut(&sections)) {
            sections[part].advice = Advice::Keep;
            sections[part].why_kept = Some(Guard::Linked);
        }
        let (head, pruned) = (manifest.head(), arms::keeping(manifest, &uncut(&sections)));
        let given = manifest.given_files(&run.tasks);
        let [before, after] = [head, &pruned]
            .map(|arm| given.iter().map(|it| arm.bytes_of(it).len() as u64).sum::<u64>());
        let bytes = head.facts.bytes.max(before);
        let by = manifest.kind.split();
        let untested = untested_sections(manifest, by, &sections);
        let bytes_after_patch = bytes.saturating_sub(before.saturating_sub(after));
        (Self { by, sections, untested, bytes, bytes_after_patch }, pruned)
    }
}

fn uncut(sections: &[SectionResult]) -> Kept {
    (0..sections.len()).filter(|part| sections[*part].advice != Advice::Cut).collect()
}

fn result(run: &ScoredRun, part: &Part, finding: &PartFinding) -> SectionResult {
    let advice = match (finding.verdict, finding.obstacle, part.guard) {
        (PartVerdict::Needed | PartVerdict::Ignored | PartVerdict::Unclear, ..) => Advice::Keep,
        (PartVerdict::NoEffectDetected, None, Some(_)) => Advice::Keep,
        (PartVerdict::NoEffectDetected, None, None) => Advice::Cut,
        _ => Advice::Unknown,
    };
    let why = finding.obstacle.map(|obstacle| describe(&run.run.manifest, part, obstacle));
    let (why_untested, why_unclear) =
        if advice == Advice::Unknown { (why, None) } else { (None, why) };
    let is_only_guarded =
        finding.verdict == PartVerdict::NoEffectDetected && advice == Advice::Keep;
    SectionResult {
        file: part.file.clone(),
        heading: part.headings[0].clone(),
        line: part.line,
        bytes: part.text.len(),
        text: part.text.clone(),
        verdict: finding.verdict,
        advice,
        why_untested,
        why_unclear,
        why_kept: if is_only_guarded { part.guard } else { None },
        remarks: part.remarks.iter().cloned().collect(),
        tasks: tasks_that_need(run, finding),
        covered: is_covered(run, part, finding),
        evidence: CheckCounts::behind(run, finding),
    }
}

/// A search may find a part needed that no task is about.
fn is_covered(run: &ScoredRun, part: &Part, finding: &PartFinding) -> bool {
    if finding.verdict != PartVerdict::Needed {
        return !finding.counts.is_empty() || part.untestable.is_some();
    }
    let index = super::part_index::PartIndex::new(std::slice::from_ref(part));
    let is_a_section = run.run.manifest.kind == RunKind::Ablate(Split::Section);
    run.rules.iter().any(|it| !it.checks.is_empty() && !index.holding(&it.rule).is_empty())
        || is_a_section && run.tasks.values().any(|task| super::question::covers(task, part))
}

fn describe(manifest: &Manifest, part: &Part, obstacle: Obstacle) -> String {
    let why = match (obstacle, part.untestable) {
        (Obstacle::NoCheck, Some(WhyUntested::NeverLoaded)) => "the agent is never given it",
        (Obstacle::NoCheck, Some(WhyUntested::NeverApplied)) => {
            "its checks name no file that exists"
        }
        (Obstacle::NoCheck, Some(_)) => "the tasks that test it were left out",
        (Obstacle::NoCheck, None) => "no check tests it",
        (Obstacle::JobNotDone, _) => "the agent never did the job of its tasks",
        (Obstacle::NeverApplied, _) => "the checks that test it never applied",
        (Obstacle::TooFewResults, _) => "its checks were decided too seldom",
        (Obstacle::Noisy, _) => "its checks are too noisy",
        (Obstacle::Unproved, _) => "it seems needed, without proof",
        (Obstacle::SupportsAnother, _) => "another rule's check seems to need it",
        (Obstacle::TasksFail, _) => "the tasks about it fail with it too",
        (Obstacle::Unresolved, _) => {
            "a task needs something that was not pinned down, which may be this"
        }
        (Obstacle::Unfinished, _) => "the search is incomplete",
        (Obstacle::LeansOn(other), _) => {
            let other = &manifest.parts[other];
            return format!("its check needs {}:{}", other.file, other.line);
        }
    };
    why.into()
}

fn untested_sections(
    manifest: &Manifest,
    by: Split,
    results: &[SectionResult],
) -> Vec<UntestedSection> {
    let mut by_headings: IndexMap<(&str, &[String]), UntestedSection> = IndexMap::new();
    for (position, (part, result)) in manifest.parts.iter().zip(results).enumerate() {
        if result.advice != Advice::Unknown {
            continue;
        }
        // A rule's own first words come before its headings.
        let headings = &part.headings[usize::from(by == Split::Bullet)..];
        let section =
            by_headings.entry((&part.file, headings)).or_insert_with(|| UntestedSection {
                file: part.file.clone(),
                heading: headings.first().cloned().unwrap_or_default(),
                line: part.line,
                bytes: 0,
                parts: Vec::new(),
            });
        section.bytes += result.bytes;
        section.parts.push(position);
    }
    let mut sections: Vec<UntestedSection> = by_headings.into_values().collect();
    sections.sort_by_key(|section| Reverse(section.bytes));
    sections
}
