//! Arguments, exit codes and all printing. Results go to stdout, and everything else to stderr.

mod ablate;
mod audit;
mod demo;
mod doctor;
mod fixture;
mod history;
mod init;
mod judge;
mod live;
mod progress;
mod report;
mod score;
mod show;

use crate::config::EvalFolder;
use crate::git::Repo;
use crate::process::supervisor;
use crate::report::{Format, Report};
use crate::text::inert;
use anyhow::{Context as _, Result};
use clap::{Args, Parser, Subcommand};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

const FOUND_NOTHING: u8 = 0;
const FOUND_SOMETHING: u8 = 1;
const BAD_INPUT: u8 = 2;
const NO_VERDICT: u8 = 3;

const AFTER_HELP: &str = "\
Examples:
  prunecheck demo                  see two verdicts, with no key or agent
  prunecheck init                  start in your own repository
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
    /// Check sizes, budgets, routes and skills, with no provider
    Audit(audit::Audit),
    /// Run the tasks under two versions of the instructions, and say whether any got worse
    Compare(live::Compare),
    /// Run the tasks under one version, against their pass thresholds
    Run(live::Periodic),
    /// Find which sections of the instructions the tasks depend on
    Ablate(ablate::Ablate),
    /// Score the fixtures, with no provider
    Score(score::Score),
    /// Score a stored run again with today's checks, and render it
    Report(report::Rescore),
    /// Show one sample's transcript
    Show(show::Show),
    /// Check that a provider is installed, contained and isolated, and see what reaches its model
    Doctor(doctor::Doctor),
    /// Show pass rates and effort across stored runs
    History(history::History),
    /// Turn a sample or an agent's own log into a fixture, or count failures in many logs
    Fixture(fixture::Record),
    /// Measure a judge against the labels in the fixtures
    Judge(judge::Measure),
    /// Print a JSON Schema, for an editor
    #[command(after_help = "Example:\n  prunecheck schema pack > .prunecheck/schemas/pack.json")]
    Schema { kind: crate::pack::schema::Kind },
    /// Print shell completions
    #[command(
        after_help = "Example:\n  prunecheck completions fish > ~/.config/fish/completions/prunecheck.fish"
    )]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    SimulatedAgent,
}

#[derive(Args, Default, Clone)]
struct Selection {
    /// Only this pack; may be repeated
    #[arg(long = "pack", value_name = "NAME")]
    packs: Vec<String>,
    /// Only this task, as ID or PACK/ID; may be repeated
    #[arg(long = "task", value_name = "ID")]
    tasks: Vec<String>,
}

/// Runs the program, and returns its exit code.
pub fn main() -> u8 {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == supervisor::ARGUMENT) {
        return supervisor::main(arguments);
    }
    crate::shell::quiet_parser_panics();
    dispatch(Cli::parse()).unwrap_or_else(|error| {
        tell(&format!("error: {error:#}"));
        BAD_INPUT
    })
}

fn dispatch(Cli { dir, format, command }: Cli) -> Result<u8> {
    if let Some(dir) = dir {
        std::env::set_current_dir(&dir)
            .with_context(|| format!("cannot change to {}", dir.display()))?;
    }
    match command {
        Command::Demo(demo) => demo.run(format),
        Command::Compare(compare) => compare.run(format),
        Command::Run(periodic) => periodic.run(format),
        Command::Score(score) => score.run(format),
        Command::Report(rescore) => rescore.run(format),
        Command::Show(show) => show.run(format),
        Command::Doctor(doctor) => doctor.run(format),
        Command::History(history) => history.run(format),
        Command::Init(init) => init.run(format),
        Command::Audit(audit) => audit.run(format),
        Command::Ablate(ablate) => ablate.run(format),
        Command::Fixture(record) => record.run(format),
        Command::Judge(measure) => measure.run(format),
        Command::Schema { kind } => print(&kind.schema()?).map(|()| FOUND_NOTHING),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <Cli as clap::CommandFactory>::command(),
                "prunecheck",
                &mut script,
            );
            print(&String::from_utf8(script)?).map(|()| FOUND_NOTHING)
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

/// A line for the person at the terminal.
fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", inert(message));
}

/// A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the result")
        }
        _ => Ok(()),
    }
}

fn emit(report: &impl Report, format: Format) -> Result<()> {
    if let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|_| format == Format::Github)
    {
        let mut summary = std::fs::File::options()
            .create(true)
            .append(true)
            .open(file)
            .context("cannot open the job summary")?;
        writeln!(summary, "{}", crate::report::render(report, Format::Markdown)?)?;
    }
    print(&crate::report::render(report, format)?)
}
