//! Turns a real transcript into a fixture that a person can read and commit.

use super::{Decision, Scorer, Timeline, fixtures};
use crate::instructions::Facts;
use crate::outcome::State;
use crate::pack::{Action, Check, Fixture, Task, Test, WrittenFixture};
use crate::text::static_regex;
use crate::transcript::{Act, Change, Event, REPO_DIR, Redactor, Transcript, locate};
use crate::yaml::{self, Many, Source};
use crate::{path, text};
use anyhow::{Result, ensure};
use serde_json::Value;

/// A log's transcript with its folder made the repository's, and a diff made from its events.
pub fn rooted(mut transcript: Transcript, cwd: &str) -> Result<Transcript> {
    if cwd.len() > 1 {
        Redactor::replacing(cwd, REPO_DIR).clean(&mut transcript)?;
    }
    transcript.changes = Some(transcript.changes_from_events());
    Ok(transcript)
}

/// Takes out this machine's paths, the secrets in the environment, and whatever looks like one.
pub struct Scrubber(Redactor);

impl Scrubber {
    pub fn new() -> Self {
        let mut redactor = Redactor::replacing(&format!("{REPO_DIR}/"), "");
        redactor.replace(REPO_DIR, ".");
        redactor.hide_environment();
        Self(redactor)
    }

    pub fn text(&self, text: &str) -> String {
        static_regex!(HOME, r#"(/Users|/home)/[^/\s"']+|/root\b|/var/ws/home"#);
        HOME.replace_all(&self.0.apply_with_guesses(text), "~").into_owned()
    }

    fn path(&self, name: &str) -> String {
        self.text(&locate("", name))
    }

    fn arguments(&self, arguments: &Option<Value>) -> Option<Value> {
        serde_json::from_str(&self.text(&arguments.as_ref()?.to_string())).ok()
    }
}

/// A new fixture's text, and the checks that it fails.
pub struct NewFixture {
    pub text: String,
    pub fails: Vec<String>,
}

/// `decisions` are what the task's checks made of the transcript where it came from. `verified` gives
/// exit codes that it lacks, by check name.
pub fn fixture(
    task: &Task,
    transcript: &Transcript,
    decisions: &[Decision],
    verified: &[(String, i32)],
) -> Result<NewFixture> {
    ensure!(
        transcript.ending.fault().is_none(),
        "that sample is an error, and a fixture needs one that was scored"
    );
    let mut written = WrittenFixture {
        events: Copier::new(task, transcript).events(),
        verified: verified.iter().cloned().collect(),
        ..WrittenFixture::default()
    };
    for (name, check) in &task.checks {
        for inner in check.with_inner() {
            add_result(&mut written, name, inner, transcript);
        }
    }
    let source = Source { name: "the new fixture".into(), text: yaml::to_string(&written)? };
    let draft = Fixture::parse(source, task)?;
    let fails = fixtures::score_one(&draft)?.failed;
    ensure_same_score(&draft, decisions)?;
    written.fails = Many(fails.clone());
    Ok(NewFixture { text: yaml::to_string(&written)?, fails })
}

/// Writes down the result that a check needs and that no event holds.
fn add_result(written: &mut WrittenFixture, name: &str, check: &Check, transcript: &Transcript) {
    match &check.test {
        Test::Verify(command) => {
            if let Some(code) = transcript.verified.get(command) {
                written.verified.insert(name.into(), *code);
            }
        }
        Test::Judge(rubric) => {
            let judgements =
                transcript.judged.iter().filter(|judgement| judgement.rubric == *rubric);
            if let Some(met_on_every_turn) = judgements.filter_map(|judgement| judgement.met).min()
            {
                written.judged.insert(name.into(), met_on_every_turn);
            }
        }
        Test::AtMost(limits) if limits.seconds.is_some() => written.seconds = transcript.seconds,
        _ => {}
    }
}

fn ensure_same_score(draft: &Fixture, originals: &[Decision]) -> Result<()> {
    let decisions = Scorer::new(draft.task, &draft.transcript, &Facts::default()).score().decisions;
    for ((name, original), now) in draft.task.checks.keys().zip(originals).zip(decisions) {
        ensure!(now.state != State::Undecided, "`{name}` cannot be decided for it: {}", now.why);
        ensure!(
            original.state == now.state || original.lacks_a_result(),
            "`{name}` would score differently without the sample's workspace ({}); write this fixture by hand",
            original.why
        );
    }
    Ok(())
}

/// Copies a transcript's events, less their timing and whatever the task's checks do not look at.
struct Copier<'a> {
    transcript: &'a Transcript,
    scrubber: Scrubber,
    actions: Vec<&'a Action>,
    keeps_usage: bool,
    keeps_tool_names: bool,
}

impl<'a> Copier<'a> {
    fn new(task: &'a Task, transcript: &'a Transcript) -> Self {
        let actions: Vec<&Action> = task.all_actions().collect();
        Self {
            transcript,
            scrubber: Scrubber::new(),
            keeps_usage: task.all_checks().any(|check| matches!(check.test, Test::AtMost(_))),
            keeps_tool_names: actions.iter().any(|action| matches!(action, Action::Tool { .. })),
            actions,
        }
    }

    fn events(&self) -> Vec<Event> {
        let mut by_shell = self.edits_by_the_shell();
        let mut events = Vec::new();
        for (number, event) in (1..).zip(&self.transcript.events) {
            if let Some(act) = self.act(&event.act) {
                events.push(Event {
                    act,
                    via: event.via.clone().filter(|_| self.keeps_tool_names),
                    at: None,
                });
            }
            let made_here = by_shell.extract_if(.., |(after, _)| *after == number);
            events.extend(made_here.map(|(_, act)| Event::from(act)));
        }
        events.extend(by_shell.into_iter().map(|(_, act)| Event::from(act)));
        events
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        self.transcript.changes.iter().flatten().filter(|change| change.ignored.is_none())
    }

    /// A fixture has no workspace, so the rest of the diff is written as edits. Each comes with the
    /// number of the event that it follows.
    fn edits_by_the_shell(&self) -> Vec<(usize, Act)> {
        let timeline = Timeline::new(self.transcript);
        let by_tools = self.transcript.changes_from_events();
        let mut edits = Vec::new();
        for change in
            self.changes().filter(|change| by_tools.iter().all(|known| known.path != change.path))
        {
            let after = timeline
                .edits_of(&change.path)
                .first()
                .map_or(usize::MAX, |edit| edit.latest.event);
            let path = change.path.clone();
            let act = if change.deleted {
                Act::Delete(path)
            } else {
                Act::Edit { content: self.added_to(&path), path, ok: true }
            };
            edits.push((after, act));
        }
        edits
    }

    /// The lines added to a file, if some check looks at them.
    fn added_to(&self, file: &str) -> Option<String> {
        let mut actions = self.actions.iter();
        actions.find(|action| matches!(action, Action::Changed { glob, adding: Some(_) } if glob.matches(file)))?;
        let change = self.changes().find(|change| change.path == file)?;
        Some(self.scrubber.text(change.added.as_ref()?))
    }

    fn act(&self, act: &Act) -> Option<Act> {
        let scrubber = &self.scrubber;
        Some(match act {
            Act::Usage(_) => return self.keeps_usage.then(|| act.clone()),
            Act::Read { path, ok } => Act::Read {
                path: scrubber.path(path),
                ok: *ok && self.transcript.may_have_existed(&locate("", path)),
            },
            Act::Run { command, exit, cwd, .. } => self.command(command, *exit, cwd.as_deref()),
            Act::Edit { path, ok, .. } => Act::Edit {
                path: scrubber.path(path),
                content: self.added_to(&locate("", path)),
                ok: *ok,
            },
            Act::Delete(path) => Act::Delete(scrubber.path(path)),
            Act::Skill { name, with, ok } => {
                Act::Skill { name: name.clone(), with: scrubber.arguments(with), ok: *ok }
            }
            Act::Tool { name, with, ok } => Act::Tool {
                name: name.clone(),
                with: scrubber.arguments(with).filter(|_| self.keeps_tool_names),
                ok: *ok,
            },
            Act::Say(words) => Act::Say(scrubber.text(words)),
            Act::User(words) => Act::User(scrubber.text(&text::clip(words, 2000))),
        })
    }

    fn command(&self, command: &str, exit: Option<i32>, cwd: Option<&str>) -> Act {
        let cwd = cwd.map(|dir| self.scrubber.path(dir)).filter(|dir| !dir.is_empty());
        // A path from the root must still lead there when the command starts elsewhere.
        let depth = cwd
            .as_deref()
            .filter(|dir| path::is_inside(dir))
            .map_or(0, |dir| dir.split('/').count());
        let command = command.replace(&format!("{REPO_DIR}/"), &"../".repeat(depth));
        Act::Run { command: self.scrubber.text(&command), exit, cwd, wrote: None }
    }
}
