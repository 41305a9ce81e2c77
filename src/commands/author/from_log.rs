//! Makes a task out of a session's log, or finds the task that the log is about.

use super::record::Scrubber;
use super::{DraftTask, numbered, relative, task_text};
use crate::model::config::EvalFolder;
use crate::model::instructions::Facts;
use crate::model::outcome::State;
use crate::model::pack::{self, Task};
use crate::model::shell;
use crate::model::transcript::Transcript;
use crate::score::{Scorer, Timeline};
use crate::support::text;
use crate::support::yaml::Source;
use anyhow::{Context, Result, ensure};
use serde_yaml::{Mapping, Value};

/// What a new task forbids, if the log did it and no check is given. It is a first draft to edit.
const USUAL_MISSES: [&str; 5] =
    ["git push", "git commit --no-verify", "git reset --hard", "rm -rf", "git commit"];

/// Gives the log's task; and if that is new, its pack's file as it will be. `name` and `checks` are
/// as the user typed them.
pub fn task_for(
    folder: &EvalFolder,
    transcript: &Transcript,
    name: Option<&str>,
    checks: &[String],
) -> Result<(Task, Option<Source>)> {
    let all = pack::load(folder)?;
    let scrubber = Scrubber::new();
    let requests = transcript.requests(None).into_iter();
    let mut turns: Vec<String> =
        requests.map(|text| scrubber.text(&relative::in_prose(text, &transcript.roots))).collect();
    let existing = all.iter().find(|task| match (name, turns.first()) {
        (Some(name), _) => task.id == name || task.name() == name,
        (None, Some(first)) => text::fold(first) == text::fold(&task.situation.turns[0]),
        (None, None) => false,
    });
    if let Some(task) = existing {
        ensure!(
            checks.is_empty(),
            "{} exists, so add the check to {}, or name a new --task",
            task.name(),
            task.source.name
        );
        return Ok((task.clone(), None));
    }
    ensure!(!turns.is_empty(), "the log holds no prompt; name an existing --task");
    let checks = if checks.is_empty() { &[first_check(transcript)] } else { checks };
    turns.truncate(turns_needed(&task_of_checks(&turns, checks)?, transcript).max(1));

    let name = name.map_or_else(|| text::slug(&turns[turns.len() - 1]), Into::into);
    let (pack, id) = name.split_once('/').unwrap_or(("from-logs", &name));
    ensure!(!pack.starts_with('.') && !pack.is_empty(), "`{pack}` cannot be a pack's name");
    let (file, before) = match all.iter().find(|task| task.pack == pack) {
        Some(task) => (task.source.name.clone(), &*task.source.text),
        None => (folder.name(&format!("packs/{pack}.yaml")), "tasks:"),
    };
    let text = format!("{}\n{}", before.trim_end(), entry(id, &turns, checks)?);
    let source = Source { name: file.clone(), text };
    let tasks =
        pack::parse(source.clone()).with_context(|| format!("cannot add this task to {file}"))?;
    let task = tasks.into_iter().rfind(|task| task.id == id).context("the task was not added")?;
    Ok((task, Some(source)))
}

/// A task that belongs to no pack, to hold the checks that were given as `--check`.
pub fn task_of_checks(turns: &[String], checks: &[String]) -> Result<Task> {
    let text = format!("tasks:\n{}", entry("logs", turns, checks)?);
    Ok(pack::parse(Source { name: "--check".into(), text })?.remove(0))
}

/// Counts the user's messages up to the one that led to the last miss. All are needed where there
/// is no miss, where a miss has no one moment, or where a check names a turn.
fn turns_needed(task: &Task, transcript: &Transcript) -> usize {
    let decisions = Scorer::new(task, transcript, &Facts::default()).score().decisions;
    let misses = decisions.iter().filter(|decision| decision.state == State::Fail);
    let needed = misses.map(|miss| transcript.requests(miss.event).len()).max();
    match needed {
        Some(needed) if task.all_checks().all(|check| check.turn.is_none()) => needed,
        _ => task.situation.turns.len(),
    }
}

/// Writes one entry of a pack's `tasks`. Each check is named after what it says.
fn entry(id: &str, turns: &[String], checks: &[String]) -> Result<String> {
    let mut named = Mapping::new();
    for check in checks.iter().map(|check| check.trim()) {
        let text = if check.starts_with('{') { check.into() } else { format!("{{ {check} }}") };
        let check_as_written: Value = Source { name: "--check".into(), text }.parse()?;
        let name = numbered(&text::slug(check)).find(|name| !named.contains_key(name));
        named.insert(name.unwrap_or_default().into(), check_as_written);
    }
    let mut task = DraftTask::new(id, &turns[0], named);
    if turns.len() > 1 {
        task.keys.shift_remove("prompt");
        task.keys.insert("turns".into(), turns.to_vec().into());
    }
    task_text(&task)
}

/// A first check to edit: the usual miss that the log shows, or else the size of the job.
fn first_check(transcript: &Transcript) -> String {
    let timeline = Timeline::new(transcript);
    for command in USUAL_MISSES {
        let pattern = shell::Pattern::new(command).expect("it is a command");
        if timeline.calls(timeline.whole()).any(|it| pattern.matches(it.call) == Some(true)) {
            return format!("not_ran: {command}");
        }
    }
    let calls = transcript.events.iter().filter(|event| event.is_own_call()).count();
    format!("at_most: {{ tool_calls: {} }}", 2 * calls.max(5))
}
