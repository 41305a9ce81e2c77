//! `prunecheck draft`.

use super::live::Spending;
use super::progress::{self, Display};
use super::{Exit, tell};
use crate::commands::draft::{
    self, Commission, Job, MOST_TURNS, Reader, SavedDraft, Subject, TRIALS,
};
use crate::report::{DraftForecast, Format};
use crate::run::runner::{Progress, Request};
use crate::run::store::RunKind;
use crate::support::text::count;
use anyhow::{Result, ensure};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck draft --base main             tasks for the rules that you have changed
  prunecheck draft --max-cost 5            tasks for all of the rules
  prunecheck draft --base main --brief     the request, to paste into any agent
  prunecheck draft --resume                go on with a draft that was cut off")]
pub struct Draft {
    /// Only the rules that have changed since this git ref
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Print the request, and spend nothing
    #[arg(long)]
    brief: bool,
    /// The most tasks to ask for
    #[arg(long, value_name = "N", default_value = "8", value_parser = clap::value_parser!(u8).range(1..=40))]
    max_tasks: u8,
    /// Go on with a saved draft, or try its dropped tasks again [default: the latest]
    #[arg(long, value_name = "DRAFT", num_args = 0..=1, default_missing_value = "latest")]
    #[arg(conflicts_with_all = ["base", "brief", "max_tasks"])]
    resume: Option<String>,
    #[command(flatten)]
    spending: Spending,
}

impl Draft {
    /// A saved draft keeps its commission, but may go on with another provider.
    fn commission(&self, saved: Option<&mut SavedDraft>) -> Commission {
        let provider = self.spending.provider.clone();
        let Some(saved) = saved else {
            return Commission {
                base: self.base.clone(),
                provider,
                most_tasks: self.max_tasks.into(),
            };
        };
        if provider.is_some() {
            saved.state.commission.provider = provider;
        }
        saved.state.commission.clone()
    }

    pub fn run(self, format: Format) -> Result<Exit> {
        let (_, folder) = super::repository()?;
        let mut saved =
            self.resume.as_ref().map(|name| SavedDraft::find(&folder, name)).transpose()?;
        let commission = self.commission(saved.as_mut());
        let subject = Subject::new(&folder, commission.clone())?;
        if self.brief {
            let brief = draft::brief(&folder, &subject, Reader::UsersAgent)?;
            return super::print(&brief).map(|()| Exit::FoundNothing);
        }
        let kind = if commission.base.is_some() { RunKind::Compare } else { RunKind::Run };
        ensure!(
            commission.provider.is_some() || folder.default_provider().is_some(),
            "no provider is chosen; pass --provider NAME, or `--brief` to get a request that you can paste into any agent"
        );
        let Commission { base, provider, most_tasks } = commission.clone();
        let request = Request { base, provider, ..self.spending.request(kind) };
        let job =
            Job::new(&folder, &subject, request, self.spending.caps(), !self.spending.no_sandbox)?;
        let announcement = format!(
            "{} for {} to test: at most {MOST_TURNS} turns to write {}, and {TRIALS} trials of each; {} at most.{}",
            count(subject.rules.len(), "rule"),
            job.experiment.provider.name,
            count(most_tasks, "task"),
            count(job.most_runs(), "run"),
            super::paid_for(&job.experiment.provider)
        );
        if self.spending.dry_run {
            return super::emit(&DraftForecast::new(announcement, job.most_runs()), format)
                .map(|()| Exit::FoundNothing);
        }
        let saved = match saved {
            Some(saved) => {
                tell(&format!("Resuming {}.", saved.name));
                saved
            }
            None => SavedDraft::create(&folder, commission)?,
        };
        tell(&announcement);
        let cancel = progress::catch_signals()?;
        let display = Display::new();
        let drafted = job.run(saved, &cancel, &|progress: Progress| display.show(progress));
        drop(display);
        // The provider has been started, so nothing from here on is bad input.
        Ok(Exit::NoVerdict.unless_ok(drafted.map(|drafted| {
            let exit = if drafted.is_ready() { Exit::FoundNothing } else { Exit::NoVerdict };
            exit.after_printing(super::emit(&drafted, format))
        })))
    }
}
