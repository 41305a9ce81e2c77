//! `prunecheck ablate`.

use super::live::Live;
use super::{Exit, tell};
use crate::commands::ablate;
use crate::model::config::EvalFolder;
use crate::report::Format;
use crate::run::runner::{Experiment, Request};
use crate::run::store::{Manifest, Run, RunKind, Split};
use crate::support::text;
use anyhow::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck ablate                 which rules can go?
  prunecheck ablate --dry-run       what would that cost?
  prunecheck ablate --base main     which of my changes broke a check?
  prunecheck ablate main --by section --max-samples 400")]
pub struct Ablate {
    /// A git ref [default: the working tree]
    #[arg(value_name = "REF")]
    pub at: Option<String>,
    /// Search the changes since this ref for those that broke a task
    #[arg(long, value_name = "REF", conflicts_with = "by")]
    pub base: Option<String>,
    /// What gets a verdict [default: bullet, which is one rule, once any check has a `rule:`]
    #[arg(long, value_enum)]
    pub by: Option<Split>,
    #[command(flatten)]
    pub live: Live,
}

impl Ablate {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let (experiment, stored) = self.prepare(&folder)?;
        self.live.carry_out(&folder, &experiment, stored, format, ablate::drive)
    }

    pub fn prepare(&self, folder: &EvalFolder) -> Result<(Experiment, Option<Run>)> {
        let by =
            if self.base.is_some() { Split::Change } else { self.by.unwrap_or(Split::Section) };
        let request = self.live.request(RunKind::Ablate(by), self.at.clone());
        let request = Request { base: self.base.clone(), ..request };
        let (mut experiment, stored) = self.live.prepare(folder, &request)?;
        if stored.is_none() {
            if request.selection.is_everything() {
                experiment = narrowed(folder, experiment, request)?;
            }
            let has_quotes =
                experiment.tasks.values().any(|task| task.all_quotes().next().is_some());
            if by == Split::Section && self.by.is_none() && has_quotes {
                experiment.manifest.kind = RunKind::Ablate(Split::Bullet);
            }
        }
        ablate::prepare(folder, &mut experiment)?;
        tell(&announcement(&experiment.manifest));
        Ok((experiment, stored))
    }
}

/// Says how much there is to search, and how much of it the tasks can speak for.
fn announcement(manifest: &Manifest) -> String {
    let parts = text::count(manifest.parts.len(), manifest.kind.split().noun());
    let tested = manifest.question.as_ref().map_or(0, |question| question.tested().len());
    match (manifest.base(), tested) {
        (Some(_), _) => format!("Searching {parts}."),
        (None, 0) => format!(
            "Searching {parts}. No check quotes any of them with `rule:`, so the search can say which are needed, \
             and not which can go. `prunecheck draft` writes such checks."
        ),
        (None, _) => format!("Searching {parts}. The checks test {tested} of them."),
    }
}

/// Only the tasks that the last comparison named, if it named any.
fn narrowed(
    folder: &EvalFolder,
    experiment: Experiment,
    mut request: Request,
) -> Result<Experiment> {
    let history = &experiment.manifest.plan.history;
    let named = experiment.tasks.with_ids().filter(|(id, _)| !history.of(*id).suspected.is_empty());
    request.selection.tasks = named.map(|(_, task)| task.name()).collect();
    if request.selection.tasks.is_empty() {
        return Ok(experiment);
    }
    tell(&format!(
        "The last comparison named {}; choose others with --task or --pack.",
        text::list(&request.selection.tasks, 5)
    ));
    Ok(Experiment::new(folder, &request)?.0)
}
