//! Arguments, and the way from each to its command.

mod ablate;
mod audit;
mod demo;
mod doctor;
mod draft;
mod exit;
mod fixture;
mod history;
mod import;
mod init;
mod judge;
mod live;
mod output;
mod progress;
mod rehearse;
mod report;
mod score;
mod sessions;
mod show;

use crate::model::config::EvalFolder;
use crate::report::Format;
use crate::run::runner::Selection;
use crate::sample::{witness, workspace};
use crate::support::git::Repo;
use crate::support::process::supervisor;
use anyhow::{Context as _, Result};
use clap::{Parser, Subcommand};
use exit::Exit;
use output::{emit, paid_for, print, tell, warn};
use std::path::{Path, PathBuf};

const AFTER_HELP: &str = "\
Examples:
  prunecheck demo                  see a prune and its verdict, with no key or agent
  prunecheck init                  start in your own repository
  prunecheck draft                 have my agent write tasks that test the rules
  prunecheck ablate                which rules can go?
  prunecheck audit --base main     what did my edit move and delete?
  prunecheck compare               did my edit to the instructions break a task?

Exit codes:
  0 nothing wrong   1 something found   2 bad input, nothing spent   3 no verdict";

/// Regression tests for agent instructions.
#[derive(Parser)]
#[command(name = "prunecheck", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = "Everywhere")]
    dir: Option<PathBuf>,
    /// What to print on stdout
    #[arg(
        long,
        global = true,
        value_enum,
        default_value = "terminal",
        ignore_case = true,
        help_heading = "Everywhere"
    )]
    format: Format,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build a small repository and compare two prunes of its instructions
    Demo(demo::Demo),
    /// Set up .prunecheck/, with starter tasks drawn from your instructions
    Init(init::Init),
    /// Have your agent write tasks for the rules, or for those that you changed
    Draft(draft::Draft),
    /// Make packs from the evals of skill-creator and `claude plugin eval`
    Import(import::Import),
    /// Check sizes, budgets, routes and skills, with no provider
    Audit(audit::Audit),
    /// Run the tasks under two versions of the instructions, and say whether any got worse
    Compare(live::Compare),
    /// Run the tasks under one version, against their pass thresholds
    Run(live::Periodic),
    /// Find which rules can go, or which change broke a check
    Ablate(ablate::Ablate),
    /// Score the fixtures and check the packs, with no provider
    Score(score::Score),
    /// Try a task's setup, stubs and verify commands, with no provider
    Try(rehearse::Rehearse),
    /// Score a stored run again with today's checks, and render it
    Report(report::Rescore),
    /// Show one sample's transcript
    Show(show::Show),
    /// Check that a provider is installed, contained and isolated, and see what reaches its model
    Doctor(doctor::Doctor),
    /// Show pass rates and effort across stored runs
    History(history::History),
    /// Turn a sample or an agent's own log into a fixture, or count failures in many logs
    Fixture(fixture::MakeFixture),
    /// Say what agents did in real sessions, from their own logs
    Sessions(sessions::Sessions),
    /// Measure a judge against the labels in the fixtures
    Judge(judge::MeasureJudge),
    /// Print a JSON Schema, for an editor
    #[command(after_help = "Example:\n  prunecheck schema pack > .prunecheck/schemas/pack.json")]
    Schema { kind: crate::model::pack::schema::Schema },
    /// Print shell completions
    #[command(
        after_help = "Example:\n  prunecheck completions fish > ~/.config/fish/completions/prunecheck.fish"
    )]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    SimulatedAgent,
}

/// As a shell says that it could not run a program.
const CANNOT_RUN: u8 = 126;

/// Runs the program, and returns its exit code.
pub fn main() -> u8 {
    let mut arguments = std::env::args_os().skip(1);
    let or_failure = |exit: Result<u8>| {
        exit.unwrap_or_else(|error| {
            eprintln!("prunecheck: {error:#}");
            CANNOT_RUN
        })
    };
    match arguments.next().unwrap_or_default().to_str() {
        Some(supervisor::ARGUMENT) => return supervisor::main(arguments),
        Some(witness::ARGUMENT) => return or_failure(witness::main(arguments)),
        Some(witness::stub::ARGUMENT) => return or_failure(witness::stub::main(arguments)),
        Some(workspace::SWEEP) => {
            arguments.for_each(|base| workspace::sweep(Path::new(&base)));
            return 0;
        }
        _ => {}
    }
    crate::model::shell::quiet_parser_panics();
    Exit::BadInput.unless_ok(dispatch(Cli::parse())) as u8
}

fn dispatch(Cli { dir, format, command }: Cli) -> Result<Exit> {
    crate::support::log::start()?;
    if let Some(dir) = dir {
        output::note_dir(&dir);
        std::env::set_current_dir(&dir)
            .with_context(|| format!("cannot change to {}", dir.display()))?;
    }
    match command {
        Command::Demo(demo) => demo.run(format),
        Command::Compare(compare) => compare.run(format),
        Command::Run(periodic) => periodic.run(format),
        Command::Score(score) => score.run(format),
        Command::Try(rehearse) => rehearse.run(format),
        Command::Report(rescore) => rescore.run(format),
        Command::Show(show) => show.run(format),
        Command::Doctor(doctor) => doctor.run(format),
        Command::History(history) => history.run(format),
        Command::Init(init) => init.run(format),
        Command::Draft(draft) => draft.run(format),
        Command::Import(import) => import.run(format),
        Command::Audit(audit) => audit.run(format),
        Command::Ablate(ablate) => ablate.run(format),
        Command::Fixture(record) => record.run(format),
        Command::Sessions(sessions) => sessions.run(format),
        Command::Judge(measure) => measure.run(format),
        Command::Schema { kind } => print(&kind.schema()?).map(|()| Exit::FoundNothing),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <Cli as clap::CommandFactory>::command(),
                "prunecheck",
                &mut script,
            );
            print(&String::from_utf8(script)?).map(|()| Exit::FoundNothing)
        }
        Command::SimulatedAgent => demo::answer_as_simulated_agent(),
    }
}

fn eval_folder() -> Result<EvalFolder> {
    EvalFolder::require(Path::new("."))
}

/// For commands that need a repository and no configuration.
fn repository() -> Result<(Repo, EvalFolder)> {
    let repo = Repo::discover(&std::env::current_dir()?)?;
    let folder = EvalFolder::find_or_empty(Path::new("."), &repo.root)?;
    Ok((repo, folder))
}
