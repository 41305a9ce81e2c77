//! `prunecheck report`, and how any stored run is rendered.

use super::output::emit_as;
use super::{Exit, tell};
use crate::commands::ablate::{self, Ablation};
use crate::commands::audit;
use crate::commands::audit::evidence::{self, Binding};
use crate::model::config::EvalFolder;
use crate::model::pack::Packs;
use crate::report::{self, Format, Report, page};
use crate::run::results::{self, Comparison, Details, ScoredRun};
use crate::run::store::{Catalog, Run, RunKind};
use crate::statistics::Verdict;
use crate::support::git::Repo;
use crate::support::{secrets, text};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck report                                the latest run
  prunecheck report --format html > report.html
  prunecheck report --save                         a summary to commit with the prune
  prunecheck report shards/*                       merge the shards of one run")]
pub struct Rescore {
    /// A stored run's folder or name; or several shards of one run
    #[arg(default_value = "latest", value_name = "RUN")]
    runs: Vec<String>,
    /// Also write a summary into reports/, bound to the change and the tasks that it is about
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true)]
    save: Option<Option<String>>,
}

impl Rescore {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let mut runs =
            self.runs.iter().map(|name| self.find(&folder, name)).collect::<Result<Vec<_>>>()?;
        // Shard 1 of 1 is merged too, which makes a whole run of it.
        let stands_alone =
            runs.len() == 1 && runs[0].manifest.plan.shard.is_none_or(|shard| shard.count > 1);
        let run =
            read(&folder, if stands_alone { runs.remove(0) } else { Run::merge(&folder, runs)? })?;
        if let Some(name) = &self.save {
            save(&folder, &run, name.as_deref())?;
        }
        render(&folder, &run, format)
    }

    /// An ablation is no evidence, so the latest run to save is the one before it.
    fn find(&self, folder: &EvalFolder, name: &str) -> Result<Run> {
        if self.save.is_some()
            && name == "latest"
            && let Some(run) =
                Catalog::read(folder).latest_such(|run| !run.manifest.kind.is_ablation())?
        {
            return run.with_instructions();
        }
        Run::find(folder, name)
    }
}

/// Scores a stored run with today's checks.
pub fn read(folder: &EvalFolder, run: Run) -> Result<ScoredRun> {
    secrets::add(&run.manifest.secrets());
    let packs = Packs::load(folder)?;
    let mut run = ScoredRun::read(run, &packs.tasks)?;
    run.tie_rules_to(&packs)?;
    Ok(run)
}

pub fn summarize(folder: &EvalFolder, run: &ScoredRun) -> Result<Comparison> {
    let mut comparison = results::summarize(run, run.run.name(folder))?;
    comparison.notes.extend(audit::notes_on_tasks(folder, run.tasks.as_slice())?);
    Ok(comparison)
}

/// Prints a run's result, and gives its exit code.
pub fn render(folder: &EvalFolder, run: &ScoredRun, format: Format) -> Result<Exit> {
    match run.run.manifest.kind {
        RunKind::Ablate(_) => {
            let repo = Repo::discover(&folder.root).ok();
            let found = ablate::conclude(run, run.run.name(folder), repo.as_ref())?;
            Ok(render_ablation(&found, run, format))
        }
        RunKind::Compare | RunKind::Run => {
            let comparison = summarize(folder, run)?;
            let printed = match format {
                Format::Html => Details::of_comparison(&comparison, run).and_then(|details| {
                    emit_as(&comparison, format, || page::comparison(&comparison, &details))
                }),
                _ => super::emit(&comparison, format),
            };
            Ok(Exit::from(comparison.verdict).after_printing(printed))
        }
    }
}

fn render_ablation(found: &Ablation, run: &ScoredRun, format: Format) -> Exit {
    let printed = match format {
        Format::Html => Details::of_samples(run, &Default::default()).and_then(|details| {
            emit_as(found, format, || page::search(found, &found.run, &details))
        }),
        _ => super::emit(found, format),
    };
    let exit = if found.incomplete.is_some() { Exit::NoVerdict } else { Exit::FoundNothing };
    exit.after_printing(printed)
}

fn save(folder: &EvalFolder, run: &ScoredRun, name: Option<&str>) -> Result<()> {
    let manifest = &run.run.manifest;
    ensure!(!manifest.kind.is_ablation(), "only a run of `compare` or `run` can be saved");
    ensure!(
        manifest.base_provider().is_none(),
        "a comparison of two providers is no evidence for a change to the instructions; to keep its report, \
         use `prunecheck report --format markdown`"
    );
    ensure!(
        run.outdated.is_empty(),
        "{} changed after this run, so it is no evidence for today's packs; run again",
        text::list(&run.outdated, 3)
    );
    ensure!(
        !run.passes_only_after_edits(),
        "this run passes only with checks that were edited after its result was known, so it is no evidence; \
         run again"
    );
    let comparison = summarize(folder, run)?;
    ensure!(
        comparison.verdict != Verdict::Incomplete,
        "this run is incomplete, so there is no verdict to save"
    );
    let mut document = comparison.document().without_secrets();
    document.take_next_steps();
    let path =
        evidence::save(folder, &report::markdown::render(&document), &Binding::new(run)?, name)?;
    tell(&format!("Saved {path}. Commit it with the change."));
    if Repo::discover(&folder.root).is_ok_and(|repo| repo.ignores(&path)) {
        super::warn(&[format!("git ignores {path}, so add it with `git add --force`")]);
    }
    Ok(())
}
