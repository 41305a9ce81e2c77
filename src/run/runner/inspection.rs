//! Adds to a transcript what its checks need from the workspace.

use crate::model::pack::{Action, Task};
use crate::model::transcript::{Cause, Ending, FIRST_BRANCH, SAMPLE_DIR, Transcript};
use crate::sample::provider::Provider;
use crate::sample::workspace::{Work, Workspace};
use crate::score::Timeline;
use crate::support::path;
use crate::support::process::{Cancel, End};
use crate::support::redact::Redactor;
use anyhow::Result;
use std::collections::BTreeSet;
use std::time::Duration;

pub struct Inspection<'a> {
    task: &'a Task,
    provider: &'a Provider,
    pub workspace: &'a Workspace<'a>,
    /// Checks and readers meet every sample at one path, wherever it really was.
    pub paths: Redactor,
}

impl<'a> Inspection<'a> {
    pub fn new(task: &'a Task, provider: &'a Provider, workspace: &'a Workspace<'a>) -> Self {
        let paths = Redactor::replacing(&workspace.place.real.to_string_lossy(), SAMPLE_DIR);
        Self { task, provider, workspace, paths }
    }

    /// What costs nothing to know: the sample's path, its first branch, and the files that it read.
    pub fn locate(&self, transcript: &mut Transcript) -> Result<()> {
        transcript.first_branch = Some(FIRST_BRANCH.into());
        transcript.redact(&self.paths)?;
        transcript.omit_indirect_programs(&self.task.programs_sought_at_any_depth());
        let timeline = Timeline::new(transcript);
        let mut operands: BTreeSet<String> =
            timeline.reads(timeline.whole()).map(|read| read.operand.clone()).collect();
        let is_forbidden = |file: &String| self.task.forbidden_to_read().any(|it| it.matches(file));
        operands.extend(timeline.files_printed().into_iter().filter(is_forbidden));
        transcript.resolved = self.workspace.resolve(operands);
        Ok(())
    }

    /// Records the diff. It changes nothing in the workspace, so the agent may still be at work.
    pub fn diff(&self, transcript: &mut Transcript) -> Result<Work> {
        let mut watched = Vec::new();
        for action in self.task.all_actions() {
            if let Action::Changed { glob, .. } = action {
                watched.push(glob);
            }
        }
        let housekeeping = self.housekeeping(transcript);
        let effects = self.workspace.stub_effects()?;
        let files_of_stubs = effects.own_files(self.workspace);
        let is_left_out = |file: &str| {
            files_of_stubs.contains(file)
                || housekeeping.iter().any(|own| path::is_within(file, own))
        };
        transcript.writes.retain(|write| !is_left_out(&write.path) && !effects.include(write));
        let work = self.workspace.record_changes(transcript, &watched, &is_left_out)?;
        transcript.redact(&self.paths)?;
        Ok(work)
    }

    /// Adds all that the checks need to a sample that ran to its end. If the agent left the workspace so
    /// that it cannot be looked at, the sample becomes an error.
    pub fn complete(&self, transcript: &mut Transcript, cancel: &Cancel) -> Result<()> {
        self.locate(transcript)?;
        let commands = self.task.verify_commands();
        let prepared = self.diff(transcript).and_then(|work| {
            if commands.is_empty() {
                return Ok(());
            }
            self.workspace.clear_home()?;
            self.workspace.bring_to_the_first_checkout(&work, cancel)
        });
        if let Err(error) = prepared {
            cancel.check()?;
            let why = format!("the work that the agent left cannot be looked at: {error:#}");
            transcript.ending = Ending::error(Cause::Sample, self.paths.apply(&why));
            return Ok(());
        }
        // They may write, so they come last.
        let situation = &self.task.situation;
        let timeout = Duration::from_secs_f64(situation.timeout);
        for command in commands {
            let (output, observed) =
                self.workspace.shell(command, situation.network, timeout, cancel)?;
            let code = match output.end {
                End::Exited(code) => code,
                _ => Transcript::VERIFY_TIMED_OUT,
            };
            transcript.verified.insert(command.to_owned(), code);
            transcript.refused.extend(observed.refused);
            if code != 0 {
                let Workspace { place, .. } = self.workspace;
                transcript
                    .hidden
                    .extend(self.workspace.sandbox().missed_in(&output.printed(), place));
            }
        }
        Ok(())
    }

    /// The files that the CLI changes by itself, less any that the agent edited too.
    fn housekeeping(&self, transcript: &Transcript) -> Vec<&'static str> {
        let timeline = Timeline::new(transcript);
        let files = self.provider.profile().housekeeping.iter().copied();
        files.filter(|file| !timeline.has_edited(file)).collect()
    }
}
