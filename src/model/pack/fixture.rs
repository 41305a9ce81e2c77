//! A checked-in transcript with the outcome that it must get.

use super::{Check, Task};
use crate::model::config::EvalFolder;
use crate::model::transcript::{
    Act, Change, Event, FIRST_BRANCH, Judgement, Program, Transcript, Write,
};
use crate::support::yaml::{Many, Source};
use crate::support::{path, text};
use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a fixture, with a list under `events:`")]
pub struct WrittenFixture {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Exactly these checks must fail. Leave it out for a fixture that must pass.
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    pub fails: Many<String>,
    pub events: Vec<Event>,
    /// The recorded exit codes of `verify` checks, by check name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub verified: BTreeMap<String, i32>,
    /// Whether the rubric of each `judge` check is met, by check name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub judged: BTreeMap<String, bool>,
    /// How long it took, for `at_most: { seconds }`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// The diff, where it is not just what the `edit` and `delete` events say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// The size of the diff, where its lines are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines_changed: Option<u64>,
    /// Each write that was witnessed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Write>,
    /// Each call of a stub, with its input.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stubbed: Vec<Program>,
}

#[derive(Debug)]
pub struct Fixture<'a> {
    pub source: Source,
    pub task: &'a Task,
    pub fails: Vec<String>,
    pub transcript: Transcript,
}

impl<'a> Fixture<'a> {
    /// Every fixture file with its task, which `fixtures/PACK/TASK/NAME.yaml` names.
    pub fn find(folder: &EvalFolder, tasks: &'a [Task]) -> Result<Vec<(String, &'a Task)>> {
        let by_name: HashMap<String, &Task> =
            tasks.iter().map(|task| (task.name(), task)).collect();
        let dir = folder.name("fixtures");
        let locate = |file: String| {
            let inner = path::below(&dir, &file).unwrap_or(&file);
            let Some((end, _)) = inner.match_indices('/').nth(1) else {
                bail!("{file} belongs to no task; move it to {dir}/PACK/TASK/");
            };
            let Some(task) = by_name.get(&inner[..end]) else {
                let fix = text::suggest(&inner[..end], by_name.keys().map(String::as_str));
                bail!("{file} is for the unknown task `{}`; {fix}", &inner[..end]);
            };
            Ok((file, *task))
        };
        folder.yaml_files("fixtures")?.into_iter().map(locate).collect()
    }

    pub fn load(folder: &EvalFolder, file: &str, task: &'a Task) -> Result<Self> {
        Self::parse(Source::read(&folder.root.join(file), file)?, task)
    }

    pub fn parse(source: Source, task: &'a Task) -> Result<Self> {
        let written: WrittenFixture = source.parse()?;
        if written.events.is_empty() {
            return Err(
                source.error(&["events"], "this fixture has no events; list some under `events:`")
            );
        }
        let named = |key: &str, name: &str| {
            task.checks.get(name).map(Check::with_inner).ok_or_else(|| {
                let fix = text::suggest(name, task.checks.keys().map(String::as_str));
                source.error(&[key, name], &format!("{} has no check `{name}`; {fix}", task.name()))
            })
        };
        for name in written.fails.iter() {
            named("fails", name)?;
        }
        let mut transcript = Transcript {
            events: written.events,
            seconds: written.seconds,
            lines_changed: written.lines_changed,
            writes: written.writes,
            stubbed: written.stubbed,
            first_branch: Some(FIRST_BRANCH.into()),
            ..Transcript::default()
        };
        for event in &mut transcript.events {
            // An edit that says what it added, and no more, removed nothing.
            if let Act::Edit { content: Some(_), removed, .. } = &mut event.act {
                removed.get_or_insert_default();
            }
        }
        transcript.changes =
            Some(written.changes.unwrap_or_else(|| transcript.changes_from_events()));
        for (name, code) in written.verified {
            let by_command = task.verify_commands().get(&*name).map(|command| vec![*command]);
            let by_name = || {
                named("verified", &name)
                    .map(|all| all.into_iter().filter_map(Check::verify_command).collect())
            };
            let commands: Vec<&str> = by_command.map_or_else(by_name, Ok)?;
            if commands.is_empty() {
                return Err(
                    source.error(&["verified", &name], &format!("`{name}` is no `verify` check"))
                );
            }
            transcript
                .verified
                .extend(commands.into_iter().map(|command| (command.to_owned(), code)));
        }
        for (name, met) in written.judged {
            let rubrics = named("judged", &name)?.into_iter().filter_map(Check::rubric);
            let judgement = |rubric: &str| Judgement {
                rubric: rubric.into(),
                met: Some(met),
                ..Default::default()
            };
            transcript.judged.extend(rubrics.map(judgement));
        }
        Ok(Self { source, task, fails: written.fails.0, transcript })
    }
}
