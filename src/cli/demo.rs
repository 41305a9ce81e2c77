//! `prunecheck demo`, and the entry point of its simulated agent.

use super::ablate::Ablate;
use super::live::{Compare, Live};
use super::{Exit, tell};
use crate::commands::ablate::{self, Ablation};
use crate::commands::demo::{self, BAD_PRUNE, BLOATED, GOOD_PRUNE};
use crate::model::config::EvalFolder;
use crate::report::{Document, Format, Report, Table, run_argument};
use crate::run::results::{Comparison, ScoredRun};
use crate::sample::provider;
use crate::statistics::{Status, Verdict};
use crate::support::git::Repo;
use crate::support::text;
use anyhow::{Context, Result};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck demo\n  prunecheck demo --keep playground\n  prunecheck demo --provider claude"
)]
pub struct Demo {
    /// Build the repository in this new folder, and leave it there to play with
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = "prunecheck-demo")]
    keep: Option<PathBuf>,
    /// A real provider, in place of the simulated agent
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Samples for each task and arm before any follow-up
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    samples: Option<u32>,
    /// Samples at a time
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    jobs: Option<u16>,
    /// Decides the simulated agent's lapses
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// Let a real provider run with no protection for your files
    #[arg(long)]
    no_sandbox: bool,
}

#[derive(serde::Serialize)]
struct Demonstration {
    repository: Option<String>,
    /// The search of the bloated file for the rules that can go.
    ablation: Ablation,
    /// The good prune, if that search suggested one, and then the bad prune.
    comparisons: Vec<Comparison>,
    /// The search of the bad prune, if it was found to be one.
    search: Option<Ablation>,
    /// The title of each comparison, with the command that makes it.
    #[serde(skip)]
    titles: Vec<String>,
}

/// A run that did not finish ends the demo with this exit code.
type Halt = Option<Exit>;

impl Demo {
    pub fn run(self, format: Format) -> Result<Exit> {
        let entry = self.own_provider()?;
        let temporary = tempfile::tempdir()?;
        let dir = self.keep.clone().unwrap_or_else(|| temporary.path().join("demo"));
        let is_simulated = entry.is_none();
        demo::build(&dir, self.provider.as_deref().unwrap_or("simulated"), entry)?;
        if is_simulated {
            tell(
                "The agent here is simulated: it follows the instructions that it finds, with seeded lapses.",
            );
        }
        let folder = EvalFolder::require(&dir)?;
        let mut shown = Demonstration {
            repository: self.keep.as_ref().map(|dir| dir.display().to_string()),
            ablation: self.ablate(&folder, BLOATED, None)?,
            comparisons: Vec::new(),
            search: None,
            titles: Vec::new(),
        };
        // Samples have been paid for, so nothing from here on is bad input.
        Ok(match self.prune_twice(&folder, &mut shown) {
            Ok(halt) => {
                halt.unwrap_or(Exit::FoundNothing).after_printing(super::emit(&shown, format))
            }
            Err(error) => Exit::NoVerdict.unless_ok(Err(error)),
        })
    }

    /// Applies and checks the prune that the first search suggested, and then makes and mends a bad one.
    fn prune_twice(&self, folder: &EvalFolder, shown: &mut Demonstration) -> Result<Halt> {
        if shown.ablation.incomplete.is_some() {
            return Ok(Some(Exit::NoVerdict));
        }
        let patch = shown.ablation.suggestion.patch.clone();
        demo::commit_the_good_prune(&folder.root, patch.as_deref())?;
        if patch.is_some() {
            let run = self.compare(folder, BLOATED, GOOD_PRUNE)?;
            if let Some(exit) =
                shown.add("The patch is applied, and checked as a whole", folder, &run)?
            {
                return Ok(Some(exit));
            }
        }
        demo::commit_the_bad_prune(&folder.root)?;
        let run = self.compare(folder, GOOD_PRUNE, BAD_PRUNE)?;
        let halt =
            shown.add("A bad prune: one more edit drops a row of the router", folder, &run)?;
        if halt.is_none() && run.run.manifest.stored_verdict() == Some(Verdict::Regression) {
            shown.search = Some(self.ablate(folder, BAD_PRUNE, Some(GOOD_PRUNE))?);
        }
        Ok(halt)
    }

    fn live(&self) -> Live {
        let mut live = Live::default();
        live.samples = self.samples;
        live.spending.jobs = self.jobs;
        live.spending.seed = Some(self.seed);
        live.spending.no_sandbox = self.no_sandbox;
        live
    }

    fn compare(&self, folder: &EvalFolder, base: &str, head: &str) -> Result<ScoredRun> {
        let (base, head) = (Some(base.into()), Some(head.into()));
        let compare = Compare { base, head, live: self.live(), ..Compare::default() };
        let (experiment, _) = compare.live.prepare(folder, &compare.request())?;
        let run =
            compare.live.sample(folder, &experiment, None, |runner| runner.follow_policy())?;
        super::report::read(folder, run)
    }

    fn ablate(&self, folder: &EvalFolder, at: &str, base: Option<&str>) -> Result<Ablation> {
        let search =
            Ablate { at: Some(at.into()), base: base.map(Into::into), by: None, live: self.live() };
        let (experiment, _) = search.prepare(folder)?;
        let run = search.live.sample(folder, &experiment, None, ablate::drive)?;
        let run = super::report::read(folder, run)?;
        ablate::conclude(&run, run.run.name(folder), Repo::discover(&folder.root).ok().as_ref())
    }

    /// The keys of a provider of the user's own, such that it keeps working from the demo's repository.
    fn own_provider(&self) -> Result<Option<Map<String, Value>>> {
        let Some(name) = &self.provider else { return Ok(None) };
        let folder = EvalFolder::find_or_empty(Path::new("."), &std::env::current_dir()?)?;
        let (_, config) = folder.provider(Some(name))?;
        Ok((!config.is_simulated()).then(|| provider::portable_settings(&folder, &config)))
    }
}

impl Demonstration {
    fn add(&mut self, title: &str, folder: &EvalFolder, run: &ScoredRun) -> Result<Halt> {
        let manifest = &run.run.manifest;
        let refs: Vec<&str> = manifest.arms.values().map(|arm| arm.origin.label.as_str()).collect();
        self.titles.push(format!("{title} (`prunecheck compare {}`)", refs.join(" ")));
        let comparison = super::report::summarize(folder, run)?;
        let exit = Exit::from(comparison.verdict);
        self.comparisons.push(comparison);
        Ok((manifest.status != Status::Finished).then_some(exit))
    }

    /// Each step's title, with its report.
    fn steps(&self) -> Vec<(String, Document)> {
        let first = format!("Which rules can go? (`prunecheck ablate {BLOATED}`)");
        let mut steps = vec![(first, self.ablation.document())];
        let comparisons = self.comparisons.iter().map(Comparison::in_brief);
        steps.extend(self.titles.iter().cloned().zip(comparisons));
        if let Some(search) = &self.search {
            let last = format!(
                "The line that it lost (`prunecheck ablate {BAD_PRUNE} --base {GOOD_PRUNE}`)"
            );
            steps.push((last, search.document()));
        }
        steps
    }
}

impl Report for Demonstration {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.text(
            "In your own repository, `prunecheck init` and `prunecheck draft` come first, and write the settings \
             and the tasks. The demo's repository has them already.",
        );
        for (number, (title, mut report)) in (1..).zip(self.steps()) {
            report.take_next_steps();
            document.heading(format!("{number}. {title}"));
            document.0.extend(report.0);
        }
        match self.repository.as_ref().zip(self.comparisons.last()) {
            Some((dir, last)) => document.next(
                "make a page of the last comparison, with every sample",
                format!(
                    "prunecheck -C {} report {} --format html > report.html",
                    text::quote(dir),
                    run_argument(&last.run)
                ),
            ),
            None => document.next(
                "keep this repository to play with",
                "prunecheck demo --keep prunecheck-demo",
            ),
        }
        document
    }

    fn rows(&self) -> Table {
        let tables: Vec<Table> = self.comparisons.iter().map(Comparison::rows).collect();
        match tables.first() {
            Some(first) => {
                Table::new(first.header.clone(), tables.into_iter().flat_map(|it| it.rows))
            }
            None => self.ablation.rows(),
        }
    }
}

pub fn answer_as_simulated_agent() -> Result<Exit> {
    let prompt = std::io::read_to_string(std::io::stdin())?;
    let seed = std::env::var("PRUNECHECK_SEED").ok().and_then(|seed| seed.parse().ok());
    for event in demo::agent::answer(&prompt, seed.context("only prunecheck starts this")?)? {
        super::print(&(serde_json::to_string(&event)? + "\n"))?;
    }
    Ok(Exit::FoundNothing)
}
