//! `prunecheck compare` and `prunecheck run`, and what every command that spends samples shares.

use super::progress::{self, Display};
use super::{Selection, tell};
use crate::compare::Ledger;
use crate::config::EvalFolder;
use crate::report::Format;
use crate::runner::{Caps, Experiment, Request, Runner};
use crate::store::{Design, Kind, Run, Shard};
use crate::text;
use anyhow::Result;
use clap::{Args, value_parser};

#[derive(Args, Default, Clone)]
pub struct Live {
    /// A provider from prunecheck.yaml, or claude, codex, gemini, opencode or copilot
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// Samples for each task and arm before any follow-up, in place of the packs' own
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub samples: Option<u32>,
    /// Samples at a time [default: 4, or 2 for an agent]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=512))]
    pub jobs: Option<u16>,
    /// Fixes the order of the samples, and the seeds that a command provider gets
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Show the samples, time and money that this would take, and spend nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go on with a stored run [default: the latest unfinished one]
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "latest")]
    resume: Option<String>,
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

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|sum: &f64| *sum > 0.0 && sum.is_finite())
        .ok_or("give a sum such as 2.50")
}

#[derive(Args, Default)]
pub struct Sampling {
    /// Exactly N samples for each task and arm, with no follow-up
    #[arg(long)]
    pub fixed: bool,
    /// Add an arm with no instructions, to see which tasks need any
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

#[derive(Args, Default)]
#[command(after_help = "Examples:
  prunecheck compare                        the working tree against the default branch
  prunecheck compare v1 v2 --provider codex
  prunecheck compare none HEAD              do the instructions help at all?
  prunecheck compare --resume")]
pub struct Compare {
    /// A git ref, or `none` [default: the merge base with the default branch]
    pub base: Option<String>,
    /// A git ref, or `none` [default: the working tree]
    pub head: Option<String>,
    /// Screen head alone, and look only for regressions
    #[arg(long, conflicts_with_all = ["fixed", "control"])]
    pub quick: bool,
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
        let request = self.sampling.request(&self.live, Kind::Compare, self.head.clone());
        Request {
            base: self.base.clone(),
            design: request.design.or(self.quick.then_some(Design::Quick)),
            ..request
        }
    }

    pub fn run(self, format: Format) -> Result<u8> {
        self.live.judge(&self.request(), format)
    }
}

impl Periodic {
    pub fn run(self, format: Format) -> Result<u8> {
        self.live.judge(&self.sampling.request(&self.live, Kind::Run, self.at), format)
    }
}

impl Sampling {
    fn request(&self, live: &Live, kind: Kind, head: Option<String>) -> Request {
        Request {
            design: self.fixed.then_some(Design::Fixed),
            control: self.control,
            shard: self.shard,
            ..live.request(kind, head)
        }
    }
}

impl Live {
    pub fn request(&self, kind: Kind, head: Option<String>) -> Request {
        let Selection { packs, tasks } = self.selection.clone();
        let (provider, samples, seed) = (self.provider.clone(), self.samples, self.seed);
        Request {
            kind,
            base: None,
            head,
            provider,
            packs,
            tasks,
            samples,
            seed,
            design: None,
            control: false,
            shard: None,
        }
    }

    pub fn caps(&self) -> Caps {
        let (jobs, samples) = (self.jobs.map(Into::into), self.max_samples.map(|n| n as usize));
        Caps { jobs, samples, cost: self.max_cost, wait_for_quota: self.wait_for_quota }
    }

    fn judge(&self, request: &Request, format: Format) -> Result<u8> {
        let folder = super::eval_folder()?;
        let (experiment, stored) = self.prepare(&folder, request)?;
        if self.dry_run {
            super::emit(&experiment.forecast(&folder, &self.caps(), stored)?, format)?;
            return Ok(super::FOUND_NOTHING);
        }
        let ledger = self.sample(&folder, &experiment, stored, |runner| runner.follow_policy())?;
        super::report::render(&folder, &ledger, format)
    }

    /// Validates everything. Nothing has been spent when this fails.
    pub fn prepare(
        &self,
        folder: &EvalFolder,
        request: &Request,
    ) -> Result<(Experiment, Option<Run>)> {
        let (experiment, stored) = match &self.resume {
            Some(name) => Experiment::resume(folder, name, request)
                .map(|(experiment, run)| (experiment, Some(run)))?,
            None => (Experiment::new(folder, request)?, None),
        };
        experiment.check_caps(&self.caps())?;
        experiment.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
        Ok((experiment, stored))
    }

    /// Lets `drive` take samples, and gives the run as it then stands on disk.
    pub fn sample(
        &self,
        folder: &EvalFolder,
        experiment: &Experiment,
        stored: Option<Run>,
        drive: impl FnOnce(&mut Runner) -> Result<()>,
    ) -> Result<Ledger> {
        let sandbox = experiment.sandbox(folder, !self.no_sandbox)?;
        tell(&announcement(experiment, stored.as_ref().map(|run| run.name(folder))));
        let (cancel, display) = (progress::catch_signals()?, Display::new());
        let observer = |progress: crate::runner::Progress| display.show(progress);
        let mut runner =
            Runner::start(folder, experiment, stored, sandbox, self.caps(), &cancel, &observer)?;
        drive(&mut runner)?;
        Ledger::read(runner.ledger.run.clone(), &experiment.tasks)
    }
}

/// What is about to be spent, and on whose account.
fn announcement(experiment: &Experiment, resumed: Option<String>) -> String {
    let (plan, trials) = experiment.plan();
    let first = experiment.first_rounds().concat().len();
    let more = match experiment.manifest.kind {
        Kind::Ablate { .. } => ", then the search".into(),
        _ if plan.cap == 0 || experiment.manifest.shard.is_some() => String::new(),
        _ => format!(", then at most {} of follow-up", text::thousands(plan.cap as u64)),
    };
    let payer = experiment
        .provider
        .traits()
        .payer
        .as_ref()
        .map(|payer| format!(" Paid for by {payer}."))
        .unwrap_or_default();
    let (tasks, provider) = (text::count(trials.len(), "task"), &experiment.manifest.provider.name);
    let resuming = resumed.map(|run| format!("Resuming {run}.\n")).unwrap_or_default();
    format!("{resuming}{tasks} with {provider}: {}{more}.{payer}", text::count(first, "sample"))
}
