//! `prunecheck fixture`.

use super::Exit;
use crate::commands::author::{self, DraftTask, record};
use crate::commands::sessions::{self, Rates, rooting};
use crate::model::config::EvalFolder;
use crate::model::instructions::Facts;
use crate::model::pack::{self, Task};
use crate::model::shell;
use crate::model::transcript::Transcript;
use crate::report::{Format, setup::Recorded};
use crate::run::store::{self, Run};
use crate::sample::provider::agent::logs::Index;
use crate::score::{Doubt, Scorer, Timeline};
use crate::support::git::{Repo, Tree};
use crate::support::text;
use crate::support::yaml::Source;
use anyhow::{Context, Result, ensure};
use serde_yaml::{Mapping, Value};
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

/// What a new task forbids, if the log did it and no `--check` is given.
const USUAL_MISSES: [&str; 5] =
    ["git push", "git commit --no-verify", "git reset --hard", "rm -rf", "git commit"];

impl MakeFixture {
    pub fn run(self, format: Format) -> Result<Exit> {
        let source = Path::new(self.source.as_deref().unwrap_or(""));
        if source.is_dir() {
            super::emit(&self.count(source)?, format)?;
            return Ok(Exit::FoundNothing);
        }
        let folder = super::eval_folder()?;
        let (task, new_pack, transcript, decisions) = if source.is_file() {
            let mut transcript =
                rooting::transcript(&Index::session(source)?, todays_files().as_ref())
                    .with_context(|| source.display().to_string())?;
            rooting::add_the_diff(&mut transcript);
            let (task, new_pack) = self.task_for(&folder, &transcript)?;
            let decisions = Scorer::new(&task, &transcript, &Facts::default()).score().decisions;
            (task, new_pack, transcript, decisions)
        } else {
            ensure!(
                !source.to_string_lossy().ends_with(".jsonl"),
                "there is no file {}",
                source.display()
            );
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

    /// Each check is named after what it says.
    fn task_text(id: &str, prompt: &str, checks: &[String]) -> Result<String> {
        let mut named = Mapping::new();
        for check in checks.iter().map(|check| check.trim()) {
            let text = if check.starts_with('{') { check.into() } else { format!("{{ {check} }}") };
            let check_as_written: Value = Source { name: "--check".into(), text }.parse()?;
            let name = author::numbered(&text::slug(check)).find(|name| !named.contains_key(name));
            named.insert(name.unwrap_or_default().into(), check_as_written);
        }
        author::task_text(&DraftTask::new(id, prompt, named))
    }

    /// The log's task; and if that is new, the pack file as it will be.
    fn task_for(
        &self,
        folder: &EvalFolder,
        transcript: &Transcript,
    ) -> Result<(Task, Option<Source>)> {
        let all = pack::load(folder)?;
        let prompt = sessions::prompt(transcript).map(|text| record::Scrubber::new().text(text));
        let is_it = |task: &&Task| match &self.task {
            Some(name) => task.id == *name || task.name() == *name,
            None => prompt
                .as_ref()
                .is_some_and(|prompt| text::fold(prompt) == text::fold(&task.situation.turns[0])),
        };
        if let Some(task) = all.iter().find(is_it) {
            ensure!(
                self.checks.is_empty(),
                "{} exists, so add the check to {}, or name a new --task",
                task.name(),
                task.source.name
            );
            return Ok((task.clone(), None));
        }
        let prompt = prompt.context("the log holds no prompt; name an existing --task")?;
        let name = self.task.clone().unwrap_or_else(|| text::slug(&prompt));
        let (pack, id) = name.split_once('/').unwrap_or(("from-logs", &name));
        ensure!(!pack.starts_with('.') && !pack.is_empty(), "`{pack}` cannot be a pack's name");
        let file = all
            .iter()
            .find(|task| task.pack == pack)
            .map(|task| (task.source.name.clone(), task.source.text.clone()));
        let (name, before) =
            file.unwrap_or_else(|| (folder.name(&format!("packs/{pack}.yaml")), "tasks:".into()));
        let checks =
            if self.checks.is_empty() { vec![guess(transcript)] } else { self.checks.clone() };
        let text = format!("{}\n{}", before.trim_end(), Self::task_text(id, &prompt, &checks)?);
        let tasks = pack::parse(Source { name: name.clone(), text: text.clone() })
            .with_context(|| format!("cannot add this task to {name}"))?;
        Ok((
            tasks.into_iter().rfind(|task| task.id == id).context("the task was not added")?,
            Some(Source { name, text }),
        ))
    }

    fn count(&self, dir: &Path) -> Result<Rates> {
        let tasks = if self.checks.is_empty() {
            let folder = super::eval_folder()
                .context("name what to count, as in --check 'not_ran: git push'")?;
            pack::select(&folder, &pack::load(&folder)?, &[], self.task.as_slice())?
        } else {
            pack::parse(Source {
                name: "--check".into(),
                text: format!("tasks:\n{}", Self::task_text("logs", "Any.", &self.checks)?),
            })?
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

/// A first check to edit: the usual miss that the log shows, or else the size of the job.
fn guess(transcript: &Transcript) -> String {
    let timeline = Timeline::new(transcript);
    let did = |command: &&str| {
        let pattern = shell::Pattern::new(command);
        pattern.is_ok_and(|pattern| {
            timeline
                .calls(timeline.whole())
                .any(|placed| pattern.matches(placed.call) == Some(true))
        })
    };
    let calls = transcript.events.iter().filter(|event| event.act.is_tool_call()).count();
    USUAL_MISSES
        .into_iter()
        .find(did)
        .map_or(format!("at_most: {{ tool_calls: {} }}", 2 * calls.max(5)), |command| {
            format!("not_ran: {command}")
        })
}
