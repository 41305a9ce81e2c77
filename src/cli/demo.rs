//! `prunecheck demo`, and the entry point of its simulated agent.

use super::ablate::Ablate;
use super::live::{Compare, Live};
use super::{Exit, tell};
use crate::commands::ablate::{self, restoration, restoration::Restoration};
use crate::commands::demo;
use crate::model::config::EvalFolder;
use crate::report::{Document, Format, Report, Table, run_argument};
use crate::run::results::{Comparison, ScoredRun};
use crate::run::store::Split;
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

const PRUNES: [(&str, &str, &str); 2] = [
    ("bloated", "good-prune", "1. A good prune: a bloated AGENTS.md becomes a short router"),
    ("good-prune", "bad-prune", "2. A bad prune: one more edit drops a row of the router"),
];

#[derive(serde::Serialize)]
struct Demonstration {
    repository: Option<String>,
    comparisons: Vec<Comparison>,
    /// Nothing unless the bad prune was found to be one.
    search: Option<Restoration>,
}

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
            comparisons: Vec::new(),
            search: None,
        };
        for (base, head, _) in PRUNES {
            let compare = self.compare(base, head);
            let sampled =
                compare.live.prepare(&folder, &compare.request()).and_then(|(experiment, _)| {
                    compare.live.sample(&folder, &experiment, None, |runner| runner.follow_policy())
                });
            let run = match sampled {
                Err(error) if shown.comparisons.is_empty() => return Err(error),
                sampled => sampled.and_then(|run| super::report::read(&folder, run)),
            };
            match run.and_then(|run| shown.add(&folder, &run)) {
                Ok(None) => {}
                Ok(Some(exit)) => return Ok(exit.after_printing(super::emit(&shown, format))),
                Err(error) => return Ok(Exit::NoVerdict.unless_ok(Err(error))),
            }
        }
        if shown.comparisons.last().is_some_and(|last| last.verdict == Verdict::Regression) {
            match self.search(&folder) {
                Ok(found) => shown.search = Some(found),
                Err(error) => return Ok(Exit::NoVerdict.unless_ok(Err(error))),
            }
        }
        Ok(Exit::FoundNothing.after_printing(super::emit(&shown, format)))
    }

    fn live(&self) -> Live {
        let mut live = Live::default();
        live.samples = self.samples;
        live.spending.jobs = self.jobs;
        live.spending.seed = Some(self.seed);
        live.spending.no_sandbox = self.no_sandbox;
        live
    }

    fn compare(&self, base: &str, head: &str) -> Compare {
        Compare {
            base: Some(base.into()),
            head: Some(head.into()),
            live: self.live(),
            ..Compare::default()
        }
    }

    /// Searches the bad prune for the line that it lost.
    fn search(&self, folder: &EvalFolder) -> Result<Restoration> {
        let (base, head, _) = PRUNES[1];
        let search = Ablate {
            at: Some(head.into()),
            base: Some(base.into()),
            by: Split::Change,
            live: self.live(),
        };
        let (experiment, _) = search.prepare(folder)?;
        let run = super::report::read(
            folder,
            search.live.sample(folder, &experiment, None, ablate::drive)?,
        )?;
        restoration::conclude(
            &run,
            run.run.name(folder),
            Repo::discover(&folder.root).ok().as_ref(),
        )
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
    /// Gives an exit code if the run did not finish, and so ends the demo.
    fn add(&mut self, folder: &EvalFolder, run: &ScoredRun) -> Result<Option<Exit>> {
        let comparison = super::report::summarize(folder, run)?;
        let exit = Exit::from(comparison.verdict);
        self.comparisons.push(comparison);
        Ok((run.run.manifest.status != Status::Finished).then_some(exit))
    }
}

impl Report for Demonstration {
    fn document(&self) -> Document {
        let mut document = Document::default();
        let mut add = |heading: String, mut part: Document| {
            part.take_next_steps();
            document.heading(heading);
            document.0.extend(part.0);
        };
        for (comparison, (base, head, title)) in self.comparisons.iter().zip(PRUNES) {
            add(format!("{title} (`prunecheck compare {base} {head}`)"), comparison.in_brief());
        }
        if let Some(search) = &self.search {
            let command = format!("prunecheck ablate {} --base {}", search.head, search.base);
            add(format!("3. The line that it lost (`{command}`)"), search.document());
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
        Table::new(tables[0].header.clone(), tables.into_iter().flat_map(|table| table.rows))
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
