//! Turns a real transcript into a fixture that a person can read and commit.

use super::fixtures;
use super::{Actions, Scorer};
use crate::instructions::Facts;
use crate::pack::{Fixture, Subject, Task, WrittenFixture};
use crate::transcript::{Act, Event, REPO_DIR, Redactor, Transcript, locate};
use crate::yaml::{self, Many, Source};
use crate::{path, text};
use anyhow::{Result, ensure};

/// A log's transcript with its folder made the repository's, and a diff made from its events.
pub fn rooted(transcript: Transcript, cwd: &str) -> Result<Transcript> {
    let mut redactor = Redactor::default();
    if cwd.len() > 1 {
        redactor.replace(cwd, REPO_DIR);
    }
    let mut transcript = redactor.transcript(transcript)?;
    transcript.changes = Some(transcript.changes_from_events());
    Ok(transcript)
}

/// Takes out this machine's paths, the secrets in the environment, and whatever looks like one.
pub fn scrubber() -> impl Fn(&str) -> String {
    let mut redactor = Redactor::default();
    redactor.hide_environment();
    redactor.replace(&format!("{REPO_DIR}/"), "");
    redactor.replace(REPO_DIR, ".");
    let homes = regex::Regex::new(r#"(/Users|/home)/[^/\s"']+|/root\b|/var/ws/home"#)
        .expect("a valid regex");
    move |text| homes.replace_all(&redactor.apply_with_guesses(text), "~").into_owned()
}

/// The fixture's text, and the checks that it fails. `facts` are those of the sample's arm.
pub fn fixture(
    task: &Task,
    transcript: &Transcript,
    facts: &Facts,
    verified: &[(String, i32)],
) -> Result<(String, Vec<String>)> {
    ensure!(
        transcript.ending.cause().is_none(),
        "that sample is an error, and a fixture needs one that was scored"
    );
    let mut written = WrittenFixture {
        events: events(task, transcript),
        verified: verified.iter().cloned().collect(),
        ..WrittenFixture::default()
    };
    for (name, check) in &task.checks {
        for inner in check.with_inner() {
            written.verified.extend(
                inner
                    .verify_command()
                    .and_then(|command| Some((name.clone(), *transcript.verified.get(command)?))),
            );
            let verdicts = transcript
                .judged
                .iter()
                .filter(|judgement| Some(&*judgement.rubric) == inner.rubric());
            written.judged.extend(
                verdicts.filter_map(|judgement| judgement.met).min().map(|met| (name.clone(), met)),
            );
            if matches!(&inner.test, crate::pack::Test::AtMost(limits) if limits.seconds.is_some())
            {
                written.seconds = transcript.seconds;
            }
        }
    }
    let draft = Fixture::parse(
        Source { name: "the new fixture".into(), text: yaml::to_string(&written)? },
        task,
    )?;
    let scored = fixtures::one(&draft)?;
    let (live, now) = (
        Scorer::new(task, transcript, facts).score().findings,
        Scorer::new(task, &draft.transcript, &Facts::default()).score().findings,
    );
    for ((name, live), now) in task.checks.keys().zip(live).zip(now) {
        ensure!(
            now.state != super::State::Undecided,
            "`{name}` cannot be decided for it: {}",
            now.why
        );
        let is_alike = live.state == now.state
            || live.state == super::State::Undecided && live.why.contains("recorded");
        ensure!(
            is_alike,
            "`{name}` would score differently without the sample's workspace ({}); write this fixture by hand",
            live.why
        );
    }
    written.fails = Many(scored.failed.clone());
    Ok((yaml::to_string(&written)?, scored.failed))
}

/// The events less their timing, with the diff written as edits, since a fixture has no workspace.
fn events(task: &Task, transcript: &Transcript) -> Vec<Event> {
    let (scrub, actions) = (scrubber(), Actions::new(transcript));
    let subjects = || task.all_checks().flat_map(|check| check.subjects());
    let keeps_content = |file: &str| {
        subjects().any(
            |it| matches!(it, Subject::Changed { glob, adding: Some(_) } if glob.matches(file)),
        )
    };
    let keeps_usage =
        task.all_checks().any(|check| matches!(check.test, crate::pack::Test::AtMost(_)));
    let keeps_names = subjects().any(|subject| matches!(subject, Subject::Tool { .. }));
    let changes = || transcript.changes.iter().flatten().filter(|change| change.ignored.is_none());
    let added = |file: &str| {
        changes()
            .find(|change| change.path == file)
            .and_then(|change| change.added.as_deref())
            .filter(|_| keeps_content(file))
    };

    let mut by_shell: Vec<(usize, Act)> = Vec::new();
    for change in changes().filter(|change| {
        !transcript.changes_from_events().iter().any(|known| known.path == change.path)
    }) {
        let (path, after) = (
            change.path.clone(),
            actions
                .edits(&|file| file == change.path)
                .first()
                .map_or(usize::MAX, |span| span.latest.0),
        );
        by_shell.push((
            after,
            if change.deleted {
                Act::Delete(path)
            } else {
                Act::Edit { content: added(&path).map(&scrub), path, ok: true }
            },
        ));
    }
    let mut events = Vec::new();
    for (number, event) in (1..).zip(&transcript.events) {
        let place = |name: &str| scrub(&locate("", name));
        let value = |with: &Option<serde_json::Value>| {
            with.as_ref().and_then(|with| serde_json::from_str(&scrub(&with.to_string())).ok())
        };
        let act = match &event.act {
            Act::Usage(_) if !keeps_usage => None,
            Act::Read { path, ok } => Some(Act::Read {
                ok: *ok
                    && transcript
                        .resolved
                        .get(&locate("", path))
                        .is_none_or(|files| !files.is_empty()),
                path: place(path),
            }),
            Act::Run { command, exit, cwd, .. } => {
                let cwd = cwd.as_deref().map(place).filter(|dir| !dir.is_empty());
                // A path from the root must still lead there when the command starts elsewhere.
                let up = cwd
                    .as_deref()
                    .filter(|dir| path::is_inside(dir))
                    .map_or(String::new(), |dir| "../".repeat(dir.split('/').count()));
                Some(Act::Run {
                    command: scrub(&command.replace(&format!("{REPO_DIR}/"), &up)),
                    exit: *exit,
                    cwd,
                    wrote: None,
                })
            }
            Act::Edit { path, ok, .. } => Some(Act::Edit {
                content: added(&locate("", path)).map(&scrub),
                path: place(path),
                ok: *ok,
            }),
            Act::Delete(path) => Some(Act::Delete(place(path))),
            Act::Skill { name, with, ok } => {
                Some(Act::Skill { name: name.clone(), with: value(with), ok: *ok })
            }
            Act::Tool { name, with, ok } => Some(Act::Tool {
                name: name.clone(),
                with: value(with).filter(|_| keeps_names),
                ok: *ok,
            }),
            Act::Say(words) => Some(Act::Say(scrub(words))),
            Act::User(words) => Some(Act::User(scrub(&text::clip(words, 2000)))),
            act @ Act::Usage(_) => Some(act.clone()),
        };
        events.extend(act.map(|act| Event {
            act,
            via: event.via.clone().filter(|_| keeps_names),
            at: None,
        }));
        events.extend(
            by_shell.extract_if(.., |(after, _)| *after == number).map(|(_, act)| Event::from(act)),
        );
    }
    events.extend(by_shell.into_iter().map(|(_, act)| Event::from(act)));
    events
}
