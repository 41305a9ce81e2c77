//! Moves the tasks that passed their trial into the user's packs. The others stay in the saved draft.

use super::review::ValidDraft;
use super::saved::{Files, Spent, Stage};
use super::{Drafted, Job, SavedDraft, SetupOffer, SetupPlace};
use crate::commands::author::{self, Draft};
use crate::model::config::{self, Config, RepositorySetup};
use crate::model::pack::Packs;
use crate::run::store;
use crate::support::yaml::{Source, scalar};
use anyhow::Result;

/// A drafted task has many checks, so it seldom passes whole. Each check must meet this by itself.
const CHECK_THRESHOLD: f64 = 0.8;

/// `whole` are the draft's packs as they were before any task or check was dropped.
pub(super) fn deliver(
    job: &Job,
    valid: ValidDraft,
    whole: Vec<Draft>,
    draft: &mut SavedDraft,
    drafted: &mut Drafted,
) -> Result<()> {
    let ValidDraft { mut packs, setup, .. } = valid;
    let has_tasks = packs.iter().any(|pack| !pack.tasks.is_empty());
    let dropped = dropped_tasks(whole, &packs, has_tasks)?;
    // If every task was dropped, the trial may have been at fault, so the draft stays whole.
    if !has_tasks && !dropped.is_empty() {
        packs.clear();
    }
    packs.retain(|pack| !pack.is_empty());
    if let Err(error) = write(job, &mut packs, setup.as_ref(), drafted) {
        author::take_back(job.folder, &drafted.written);
        return Err(error);
    }
    if let Err(error) = keep_for_later(draft, dropped, drafted) {
        drafted.warnings.push(format!("the dropped tasks could not be kept: {error:#}"));
    }
    Ok(())
}

fn write(
    job: &Job,
    packs: &mut [Draft],
    setup: Option<&RepositorySetup>,
    drafted: &mut Drafted,
) -> Result<()> {
    let mut written = Packs::default();
    for pack in &mut *packs {
        pack.note = note(&drafted.provider, setup);
        let has_a_threshold =
            ["threshold", "check_threshold"].iter().any(|key| pack.defaults.contains_key(key));
        if !has_a_threshold && !pack.tasks.is_empty() {
            pack.defaults.insert("check_threshold".into(), CHECK_THRESHOLD.into());
        }
        pack.prove(job.folder)?;
        let given_name = pack.name.clone();
        drafted.written.extend(pack.write(job.folder)?);
        drafted.rename(&given_name, &pack.name);
        let Packs { tasks, skips } = pack.parse(job.folder)?;
        written.tasks.extend(tasks);
        written.skips.extend(skips);
    }
    drafted.count_coverage(job.subject, &written)?;
    if !packs.is_empty() {
        drafted.setup = configure(job, setup.filter(|_| !written.tasks.is_empty()))?;
    }
    Ok(())
}

/// The comment at the top of a drafted pack.
fn note(provider: &str, setup: Option<&RepositorySetup>) -> String {
    let mut lines = vec![format!(
        "Drafted by a model ({provider}), with `prunecheck draft`. Read it before you rely on it."
    )];
    if let Some(setup) = setup {
        lines.push(format!("Its tasks were tried with this in {}:", config::FILE));
        lines.extend(setup.lines().iter().map(|line| format!("  {line}")));
    }
    lines.join("\n")
}

/// Writes a configuration if there is none. One that the user has is never changed.
fn configure(job: &Job, setup: Option<&RepositorySetup>) -> Result<Option<SetupOffer>> {
    let folder = job.folder;
    let lines = setup.map(RepositorySetup::lines).unwrap_or_default();
    let addition: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let provider = scalar(&job.experiment.provider.name);
    let is_new =
        store::write_new(&folder.path(config::FILE), &format!("provider: {provider}\n{addition}"))?;
    let appended =
        Source { name: String::new(), text: format!("{}\n{addition}", folder.source.text) };
    let place = if is_new {
        SetupPlace::Written
    } else if Config::parse(&appended).is_ok_and(|it| it.setup_in(&appended).lines() == lines) {
        SetupPlace::ToAppend
    } else {
        SetupPlace::ToAddByHand
    };
    Ok(setup.map(|_| SetupOffer { file: folder.name(config::FILE), lines, place }))
}

/// The files of a draft that has only the tasks which are not among the `kept`.
fn dropped_tasks(
    mut whole: Vec<Draft>,
    kept: &[Draft],
    are_skips_delivered: bool,
) -> Result<Files> {
    let mut files = Files::new();
    for (pack, kept) in whole.iter_mut().zip(kept) {
        pack.tasks.retain(|task| kept.tasks.iter().all(|other| other.id() != task.id()));
        if are_skips_delivered {
            pack.defaults.shift_remove("skip");
        }
    }
    if whole.iter().any(|pack| !pack.tasks.is_empty()) {
        for pack in whole.iter().filter(|pack| !pack.is_empty()) {
            files.extend(pack.files()?);
        }
    }
    Ok(files)
}

/// Leaves the dropped tasks as a draft of their own, which `--resume` tries anew.
fn keep_for_later(draft: &mut SavedDraft, mut dropped: Files, drafted: &mut Drafted) -> Result<()> {
    if dropped.is_empty() {
        draft.discard();
        return Ok(());
    }
    dropped.extend(draft.files.get(config::FILE).map(|text| (config::FILE.into(), text.clone())));
    draft.state.stage = Stage::Written;
    draft.state.spent = Spent::default();
    let trial = draft.state.trial.take();
    draft.save(dropped)?;
    drafted.trial = trial.map(|run| format!("{}/reports/runs/{run}", draft.name));
    drafted.kept_in = Some(draft.name.clone());
    Ok(())
}
