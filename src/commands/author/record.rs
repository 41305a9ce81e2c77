//! Turns a real transcript into a fixture that a person can read and commit.

use super::copier::Copier;
use crate::model::instructions::Facts;
use crate::model::outcome::State;
use crate::model::pack::{Check, Fixture, Task, Test, WrittenFixture};
use crate::model::transcript::{REPO_DIR, Transcript};
use crate::score::{Decision, Scorer, fixtures};
use crate::support::redact::Redactor;
use crate::support::text::static_regex;
use crate::support::yaml::{self, Many, Source};
use anyhow::{Result, ensure};

/// Takes out this machine's paths, the secrets in the environment, and whatever looks like one.
pub struct Scrubber(Redactor);

impl Scrubber {
    pub fn new() -> Self {
        let mut redactor = Redactor::of_environment();
        redactor.replace(&format!("{REPO_DIR}/"), "");
        redactor.replace(REPO_DIR, ".");
        Self(redactor)
    }

    pub fn text(&self, text: &str) -> String {
        static_regex!(HOME, r#"(/Users|/home)/[^/\s"']+|/root\b|/var/ws/home"#);
        HOME.replace_all(&self.0.apply_with_guesses(text), "~").into_owned()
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
    let mut written = Copier::new(task, transcript).fixture();
    written.verified = verified.iter().cloned().collect();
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
        Test::AtMost(limits) => {
            written.seconds = limits.seconds.and(transcript.seconds).or(written.seconds);
            written.lines_changed =
                limits.lines_changed.and(transcript.lines_changed).or(written.lines_changed);
        }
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
