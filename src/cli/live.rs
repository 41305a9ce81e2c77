//! `prunecheck compare` and `prunecheck run`, and what every command that spends samples shares.

use super::progress::{self, Display};
use super::{Exit, Selection, tell, warn};
use crate::model::config::EvalFolder;
use crate::report::Format;
use crate::run::results::ScoredRun;
use crate::run::runner::{Caps, Experiment, Progress, Request, Runner};
use crate::run::store::{Run, RunKind};
use crate::statistics::{Design, Shard};
use crate::support::text;
use anyhow::Result;
use clap::{Args, value_parser};

/// The options of every command that starts a provider.
#[derive(Args, Default, Clone)]
pub struct Spending {
    /// A provider from prunecheck.yaml, or claude, codex, gemini, opencode or copilot
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// Samples at a time [default: 4, or 2 for an agent]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=512))]
    pub jobs: Option<u16>,
    /// Fixes the order of the samples, and the seeds that a command provider gets
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Show what this would take, and spend nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Stop before the run holds more samples than this
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_samples: Option<u32>,
    /// Stop before the run costs more dollars than this
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    max_cost: Option<f64>,
    /// When a quota runs out, wait for it for up to a day instead of stopping
    #[arg(long)]
    wait_for_quota: bool,
    /// Let agents and pack commands run with no protection for your files
    #[arg(long)]
    pub no_sandbox: bool,
}

/// Those of the commands that store a run.
#[derive(Args, Default, Clone)]
pub struct Live {
    #[command(flatten)]
    selection: Selection,
    /// Samples for each task and arm before any follow-up, in place of the packs' own
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub samples: Option<u32>,
    /// Let every sample run to its end, even once its checks are settled
    #[arg(long)]
    pub whole: bool,
    /// Go on with a stored run, or under a higher cap with an inconclusive one [default: the latest]
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "latest")]
    resume: Option<String>,
    #[command(flatten)]
    pub spending: Spending,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|sum: &f64| *sum > 0.0 && sum.is_finite())
        .ok_or("give a sum such as 2.50")
}

#[derive(Args, Default)]
pub struct Sampling {
    /// Exactly N whole samples for each task and arm, with no follow-up
    #[arg(long)]
    pub fixed: bool,
    /// Add an arm with no instructions, to see which checks need any
    #[arg(long)]
    control: bool,
    /// Take only this share of the first rounds; `report` merges the shards
    #[arg(long, value_name = "K/N", value_parser = shard)]
    shard: Option<Shard>,
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| {
        Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? })
    });
    numbers
        .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= 10_000)
        .ok_or("write it as 2/8, counting from 1")
}

/// From points to a share.
fn margin(text: &str) -> Result<f64, &'static str> {
    let points = text.trim_end_matches('%').parse().ok();
    let points: f64 = points
        .filter(|points| (1.0..=50.0).contains(points))
        .ok_or("give points of pass rate from 1 to 50, such as 10")?;
    Ok(points / 100.0)
}

#[derive(Args, Default)]
#[command(after_help = "Examples:
  prunecheck compare                        the working tree against the default branch
  prunecheck compare v1 v2 --provider codex
  prunecheck compare --affected             only the tasks that test what you changed
  prunecheck compare --base-provider old    does the new model keep the rules that the old one did?
  prunecheck compare --quick                the cheapest search for a broken task
  prunecheck compare --margin 10            show that the pack lost less than 10 points
  prunecheck compare none HEAD              do the instructions help at all?
  prunecheck compare --resume")]
pub struct Compare {
    /// A git ref, or `none` [default: the merge base with the default branch]
    pub base: Option<String>,
    /// A git ref, or `none` [default: the working tree]
    pub head: Option<String>,
    /// Look only for regressions: start with one sample of head, and stop at the first broken task
    #[arg(long, conflicts_with_all = ["fixed", "control"])]
    pub quick: bool,
    /// Go on until it can say that the tasks and the checks lost less than this on average, and none 50 points
    #[arg(long, value_name = "POINTS", value_parser = margin, conflicts_with = "fixed")]
    pub margin: Option<f64>,
    /// Only the tasks with a check that quotes a changed rule or names a changed file
    #[arg(long, conflicts_with = "base_provider")]
    pub affected: bool,
    /// Run base with this provider, and head with --provider; with no refs, both have the working tree
    #[arg(long, value_name = "NAME")]
    pub base_provider: Option<String>,
    #[command(flatten)]
    pub sampling: Sampling,
    #[command(flatten)]
    pub live: Live,
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  prunecheck run\n  prunecheck run main --pack routing --max-cost 5"
)]
pub struct Periodic {
    /// A git ref, or `none` [default: the working tree]
    #[arg(value_name = "REF")]
    at: Option<String>,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    live: Live,
}

impl Compare {
    pub fn request(&self) -> Request {
        let request = self.sampling.request(&self.live, RunKind::Compare, self.head.clone());
        Request {
            base: self.base.clone(),
            design: request.design.or(self.quick.then_some(Design::Quick)),
            margin: self.margin,
            only_affected: self.affected,
            base_provider: self.base_provider.clone(),
            ..request
        }
    }

    pub fn run(self, format: Format) -> Result<Exit> {
        self.live.compare_or_run(&self.request(), format)
    }
}

impl Periodic {
    pub fn run(self, format: Format) -> Result<Exit> {
        self.live.compare_or_run(&self.sampling.request(&self.live, RunKind::Run, self.at), format)
    }
}

impl Sampling {
    fn request(&self, live: &Live, kind: RunKind, head: Option<String>) -> Request {
        Request {
            design: self.fixed.then_some(Design::Fixed),
            control: self.control,
            shard: self.shard,
            ..live.request(kind, head)
        }
    }
}

impl Spending {
    /// For every task, at the working tree.
    pub fn request(&self, kind: RunKind) -> Request {
        Request {
            kind,
            base: None,
            head: None,
            provider: self.provider.clone(),
            base_provider: None,
            selection: Selection::default(),
            only_affected: false,
            samples: None,
            seed: self.seed,
            design: None,
            margin: None,
            whole: false,
            no_sandbox: self.no_sandbox,
            control: false,
            shard: None,
        }
    }

    pub fn caps(&self) -> Caps {
        Caps {
            jobs: self.jobs.map(Into::into),
            samples: self.max_samples.map(|n| n as usize),
            cost: self.max_cost,
            wait_for_quota: self.wait_for_quota,
        }
    }
}

impl Live {
    pub fn request(&self, kind: RunKind, head: Option<String>) -> Request {
        Request {
            head,
            selection: self.selection.clone(),
            samples: self.samples,
            whole: self.whole,
            ..self.spending.request(kind)
        }
    }

    fn compare_or_run(&self, request: &Request, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let (experiment, stored) = self.prepare(&folder, request)?;
        self.carry_out(&folder, &experiment, stored, format, |runner| runner.follow_policy())
    }

    /// Validates everything, and finds the run to resume if there is one.
    pub fn prepare(
        &self,
        folder: &EvalFolder,
        request: &Request,
    ) -> Result<(Experiment, Option<Run>)> {
        if let Some(name) = &self.resume {
            let (experiment, run) =
                Experiment::resume(folder, name, request, &self.spending.caps())?;
            experiment.check_caps(&self.spending.caps())?;
            return Ok((experiment, Some(run)));
        }
        let (experiment, warnings) = Experiment::new(folder, request)?;
        experiment.check_caps(&self.spending.caps())?;
        warn(&warnings);
        Ok((experiment, None))
    }

    /// Forecasts the run, or takes its samples and prints its result.
    pub fn carry_out(
        &self,
        folder: &EvalFolder,
        experiment: &Experiment,
        stored: Option<Run>,
        format: Format,
        drive: impl FnOnce(&mut Runner) -> Result<()>,
    ) -> Result<Exit> {
        if self.spending.dry_run {
            let forecast = experiment.forecast(folder, &self.spending.caps(), stored)?;
            warn(&forecast.warnings);
            super::emit(&forecast, format)?;
            return Ok(Exit::FoundNothing);
        }
        let run = self.sample(folder, experiment, stored, drive)?;
        let scored = ScoredRun::read(run, experiment.tasks.as_slice());
        // Samples have been paid for, so nothing from here on is bad input.
        Ok(Exit::NoVerdict
            .unless_ok(scored.and_then(|run| super::report::render(folder, &run, format))))
    }

    /// Lets `drive` take samples, and gives the run. Nothing has been spent when this fails.
    pub fn sample(
        &self,
        folder: &EvalFolder,
        experiment: &Experiment,
        stored: Option<Run>,
        drive: impl FnOnce(&mut Runner) -> Result<()>,
    ) -> Result<Run> {
        let sandbox = experiment.sandbox(folder, !self.spending.no_sandbox)?;
        if let Some(run) = &stored {
            tell(&format!("Resuming {}.", run.name(folder)));
        }
        tell(&announcement(experiment));
        let cancel = progress::catch_signals()?;
        let display = Display::new();
        let observer = |progress: Progress| display.show(progress);
        let mut runner = Runner::start(
            folder,
            experiment,
            stored,
            sandbox,
            self.spending.caps(),
            &cancel,
            &observer,
        )?;
        if let Err(error) = drive(&mut runner) {
            warn(&[format!("the run's result could not be stored: {error:#}")]);
        }
        Ok(runner.run)
    }
}

/// What is about to be spent, and on whose account.
fn announcement(experiment: &Experiment) -> String {
    let plan = &experiment.manifest.plan;
    let most = text::thousands(plan.most_follow_up() as u64);
    let more = match plan.most_follow_up() {
        0 => String::new(),
        _ if experiment.manifest.kind.is_ablation() => {
            format!(", then at most {most} for the search")
        }
        _ => format!(", then at most {most} of follow-up"),
    };
    let tasks = text::count(experiment.tasks.count(), "task");
    let first = text::count(plan.first_samples(), "sample");
    let providers = &experiment.providers;
    let plan = format!("{tasks} with {}: {first}{more}.", providers.names());
    [vec![plan], providers.payers()].concat().join(" ")
}
