//! `prunecheck ablate`.

use super::live::Live;
use super::{Exit, tell};
use crate::commands::ablate;
use crate::model::config::EvalFolder;
use crate::report::Format;
use crate::run::runner::{Experiment, Request};
use crate::run::store::{Run, RunKind, Split};
use crate::support::text;
use anyhow::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck ablate --base main                        which of my changes broke a task?
  prunecheck ablate --dry-run
  prunecheck ablate main --by bullet --max-samples 400")]
pub struct Ablate {
    /// A git ref [default: the working tree]
    #[arg(value_name = "REF")]
    pub at: Option<String>,
    /// Search the changes since this ref for those that broke a task
    #[arg(long, value_name = "REF", conflicts_with = "by")]
    pub base: Option<String>,
    /// What to remove at a time
    #[arg(long, value_enum, default_value = "section")]
    pub by: Split,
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
        let by = if self.base.is_some() { Split::Change } else { self.by };
        let request = self.live.request(RunKind::Ablate(by), self.at.clone());
        let request = Request { base: self.base.clone(), ..request };
        let (mut experiment, stored) = self.live.prepare(folder, &request)?;
        if stored.is_none() && request.selection.is_everything() {
            experiment = narrowed(folder, experiment, request)?;
        }
        let parts = ablate::prepare(&mut experiment)?;
        let RunKind::Ablate(by) = experiment.manifest.kind else {
            unreachable!("it is an ablation")
        };
        tell(&format!(
            "Searching {}. Each one that is needed takes some 30 to 50 samples to find and confirm.",
            text::count(parts, &text::word(&by))
        ));
        Ok((experiment, stored))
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
