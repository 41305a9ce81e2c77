//! `prunecheck draft`.

use super::live::Spending;
use super::progress::{self, Display};
use super::{Exit, tell};
use crate::commands::draft::{self, Job, MOST_TURNS, Subject, TRIALS};
use crate::report::{DraftForecast, Format};
use crate::run::runner::{Progress, Request};
use crate::run::store::RunKind;
use crate::support::text::count;
use anyhow::{Result, ensure};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck draft --base main             tasks for the rules that you have changed
  prunecheck draft --max-cost 5            tasks for all of the rules
  prunecheck draft --base main --brief     the request, to paste into any agent")]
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
    #[command(flatten)]
    spending: Spending,
}

impl Draft {
    pub fn run(self, format: Format) -> Result<Exit> {
        let (_, folder) = super::repository()?;
        let subject = Subject::new(&folder, self.base.as_deref(), self.max_tasks.into())?;
        if self.brief {
            return super::print(&draft::brief(&folder, &subject)?).map(|()| Exit::FoundNothing);
        }
        let kind = if self.base.is_some() { RunKind::Compare } else { RunKind::Run };
        ensure!(
            self.spending.provider.is_some() || folder.default_provider().is_some(),
            "no provider is chosen; pass --provider NAME, or `--brief` to get a request that you can paste into any agent"
        );
        let request = Request { base: self.base, ..self.spending.request(kind) };
        let job =
            Job::new(&folder, &subject, request, self.spending.caps(), !self.spending.no_sandbox)?;
        let announcement = format!(
            "{} for {} to test: at most {MOST_TURNS} turns to write {}, and {TRIALS} trials of each; {} at most.{}",
            count(subject.rules.len(), "rule"),
            job.experiment.provider.name,
            count(subject.most_tasks, "task"),
            count(job.most_runs(), "run"),
            super::paid_for(&job.experiment.provider)
        );
        if self.spending.dry_run {
            return super::emit(&DraftForecast::new(announcement, job.most_runs()), format)
                .map(|()| Exit::FoundNothing);
        }
        tell(&announcement);
        let cancel = progress::catch_signals()?;
        let display = Display::new();
        let drafted = job.run(&cancel, &|progress: Progress| display.show(progress));
        drop(display);
        // The provider has been started, so nothing from here on is bad input.
        Ok(Exit::NoVerdict.unless_ok(drafted.map(|drafted| {
            let exit = if drafted.is_ready() { Exit::FoundNothing } else { Exit::NoVerdict };
            exit.after_printing(super::emit(&drafted, format))
        })))
    }
}
