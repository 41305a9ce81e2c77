//! What `score` and `audit` know of a run's tasks and instructions, for the run's own report to say too.

use super::{Finding, Snapshot, packs, reason, references, routes};
use crate::model::config::{AuditRule, EvalFolder};
use crate::model::instructions::Ref;
use crate::model::pack::{self, Packs, Task};
use crate::support::git::Repo;
use anyhow::Result;

/// The report says this many, and points to `score` for the rest.
const MOST_NOTES: usize = 8;

/// One sentence for each fault. Dead globs are not among them, since a run stores its own.
pub fn notes_on_tasks(folder: &EvalFolder, tasks: &[Task]) -> Result<Vec<String>> {
    let mistakes = pack::mistakes(tasks).into_iter().map(|mistake| {
        let place = mistake.check.map_or("its prompt".into(), |name| format!("`{name}`"));
        format!("{}: in {place}, {}", mistake.task.name(), mistake.fix)
    });
    let findings = wrong_references(folder, tasks)?.into_iter();
    let findings = findings.chain(tasks.iter().flat_map(packs::of_a_task));
    let findings = findings.filter(|finding| reason(&folder.config.ignore, finding).is_none());
    let warnings = findings.map(|it| format!("{}: {}", it.task.unwrap_or(it.file), it.message));
    let mut notes: Vec<String> = mistakes.chain(warnings).take(MOST_NOTES + 1).collect();
    if notes.len() > MOST_NOTES {
        notes[MOST_NOTES] = "`prunecheck score` lists more faults of these tasks.".into();
    }
    Ok(notes)
}

/// The findings about paths, documents and scripts that the instructions name, and that do not exist.
pub fn missing_paths(folder: &EvalFolder, repo: &Repo, at: &Ref) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    routes::check(&Snapshot::open(repo, folder, at.clone())?, None, &mut findings)?;
    findings.retain(|it| {
        matches!(
            it.rule,
            AuditRule::StalePath | AuditRule::BrokenRoute | AuditRule::MissingDocument
        ) && reason(&folder.config.ignore, it).is_none()
    });
    Ok(findings)
}

fn wrong_references(folder: &EvalFolder, tasks: &[Task]) -> Result<Vec<Finding>> {
    let names_any = |task: &Task| task.all_quotes().next().is_some() || !task.covers.is_empty();
    if !tasks.iter().any(names_any) {
        return Ok(Vec::new());
    }
    // A run can be reported on outside any repository.
    let Ok(repo) = Repo::discover(&folder.root) else { return Ok(Vec::new()) };
    let today = Snapshot::open(&repo, folder, Ref::resolve(&repo, None)?)?;
    references::check(folder, &Packs::of_tasks(tasks), &[&today])
}
