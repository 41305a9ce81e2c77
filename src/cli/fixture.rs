//! `prunecheck fixture`.

use super::Exit;
use crate::commands::author::{self, from_log, record};
use crate::commands::sessions::{self, Observed, Rates, Repository};
use crate::model::pack;
use crate::report::{Format, setup::Recorded};
use crate::run::store::{self, Run};
use crate::sample::provider::agent::logs::{Index, is_named_as_a_log};
use crate::score::Doubt;
use crate::support::git::{Repo, Tree};
use crate::support::text;
use anyhow::{Context, Result, ensure};
use std::path::Path;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck fixture 17                                   sample 17 of the latest run
  prunecheck fixture session.jsonl --task add-migration   an agent's own log
  prunecheck fixture session.jsonl --check 'not_ran: git push'      with a new task
  prunecheck fixture ~/.codex/sessions --check 'not_ran: git push'  how often does it fail?")]
pub struct MakeFixture {
    /// A sample's number or task, a session log, or a folder of logs [default: the latest failure]
    source: Option<String>,
    /// The stored run that holds the sample
    #[arg(default_value = "latest")]
    run: String,
    /// The task that a log is about, as ID or PACK/ID; it is made if there is none
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// A check for a new task, or one to count in a folder; may be repeated
    #[arg(long = "check", value_name = "YAML")]
    checks: Vec<String>,
    /// The fixture's name [default: from the checks that it fails]
    #[arg(long)]
    name: Option<String>,
    /// The exit code of a `verify` check, which a log does not hold
    #[arg(long, value_name = "CHECK=CODE", value_parser = exit_code)]
    verified: Vec<(String, i32)>,
}

fn exit_code(text: &str) -> Result<(String, i32), &'static str> {
    text.split_once('=')
        .and_then(|(name, code)| Some((name.to_owned(), code.parse().ok()?)))
        .ok_or("write it as tests=0")
}

impl MakeFixture {
    pub fn run(self, format: Format) -> Result<Exit> {
        let source = Path::new(self.source.as_deref().unwrap_or(""));
        if source.is_dir() {
            super::emit(&self.count(source)?, format)?;
            return Ok(Exit::FoundNothing);
        }
        let folder = super::eval_folder()?;
        let (task, new_pack, transcript, decisions) = if source.is_file() {
            let files = todays_files();
            let repository = Repository::new(files.as_ref());
            let mut observed = Observed::read(&Index::session(source)?, &repository)
                .with_context(|| source.display().to_string())?;
            observed.add_the_diff(&repository);
            let transcript = &observed.whole.likeliest;
            let (task, new_pack) =
                from_log::task_for(&folder, transcript, self.task.as_deref(), &self.checks)?;
            let checks: Vec<_> = task.checks.values().map(|check| (&task, check)).collect();
            let decisions = observed.decide(&checks);
            (task, new_pack, observed.whole.likeliest, decisions)
        } else {
            ensure!(!is_named_as_a_log(source), "there is no file {}", source.display());
            let run = super::report::read(&folder, Run::find(&folder, &self.run)?)?;
            let slot = run.pick(self.source.as_deref())?;
            let task = run.tasks[slot.task].clone();
            ensure!(
                !run.outdated.contains(&task.name()),
                "{} has changed since that run; take a new sample",
                task.name()
            );
            let (sample, decisions) = run.open(slot)?;
            (task, None, sample.transcript, decisions)
        };
        let record::NewFixture { text: fixture, fails } =
            record::fixture(&task, &transcript, &decisions, &self.verified)
                .context("cannot make the fixture")?;
        let open = task
            .checks
            .keys()
            .zip(&decisions)
            .filter(|(_, it)| it.doubt.as_ref().and_then(Doubt::unseen_writers).is_some());
        let undecided = open.map(|(name, _)| name.clone()).collect();
        if let Some(pack) = &new_pack {
            std::fs::create_dir_all(folder.path("packs"))?;
            store::write_whole(&folder.root.join(&pack.name), pack.text.as_bytes())?;
        }
        let stem = text::slug(&self.name.clone().unwrap_or_else(|| {
            if fails.is_empty() { "passes".into() } else { format!("fails {}", fails.join(" ")) }
        }));
        for name in author::numbered(&stem) {
            let path = folder.name(&format!("fixtures/{}/{name}.yaml", task.name()));
            if store::write_new(&folder.root.join(&path), &fixture)? {
                super::emit(
                    &Recorded {
                        path,
                        task: task.name(),
                        fails,
                        undecided,
                        pack: new_pack.map(|pack| pack.name),
                    },
                    format,
                )?;
                break;
            }
        }
        Ok(Exit::FoundNothing)
    }

    fn count(&self, dir: &Path) -> Result<Rates> {
        let tasks = if self.checks.is_empty() {
            let folder = super::eval_folder()
                .context("name what to count, as in --check 'not_ran: git push'")?;
            pack::select(&folder, &pack::load(&folder)?, &[], self.task.as_slice())?
        } else {
            vec![from_log::task_of_checks(&["Any.".into()], &self.checks)?]
        };
        let rates =
            sessions::count(&Index::of_paths(&[dir.into()])?, todays_files().as_ref(), &tasks);
        ensure!(
            rates.logs > 0,
            "{} holds no session logs of Claude Code, Codex or Copilot",
            dir.display()
        );
        Ok(rates)
    }
}

/// Nothing outside a repository, where logs can still be counted.
fn todays_files() -> Option<Tree> {
    Tree::working(&Repo::discover(Path::new(".")).ok()?).ok()
}
