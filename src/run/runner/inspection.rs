//! Adds to a transcript what its checks need from the workspace.

use crate::model::pack::{Action, Task};
use crate::model::transcript::{FIRST_BRANCH, Redactor, SAMPLE_DIR, Transcript};
use crate::sample::provider::Provider;
use crate::sample::workspace::Workspace;
use crate::score::Timeline;
use crate::support::path;
use crate::support::process::Cancel;
use anyhow::Result;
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
        self.paths.clean(transcript)?;
        if !self.task.looks_at_indirect_commands() {
            transcript.forget_indirect_programs();
        }
        let timeline = Timeline::new(transcript);
        let operands =
            timeline.reads(timeline.whole()).into_iter().map(|read| read.operand).collect();
        transcript.resolved = self.workspace.resolve(operands);
        Ok(())
    }

    /// Records the diff. It changes nothing in the workspace, so the agent may still be at work.
    pub fn diff(&self, transcript: &mut Transcript) -> Result<()> {
        let mut watched = Vec::new();
        for action in self.task.all_actions() {
            if let Action::Changed { glob, .. } = action {
                watched.push(glob);
            }
        }
        let housekeeping = self.housekeeping(transcript);
        let is_left_out = |file: &str| housekeeping.iter().any(|own| path::is_within(file, own));
        transcript.writes.retain(|write| !is_left_out(&write.path));
        self.workspace.record_changes(transcript, &watched, &is_left_out)?;
        Ok(self.paths.clean(transcript)?)
    }

    /// Runs the `verify` commands. They may write, so this comes last.
    pub fn verify(&self, transcript: &mut Transcript, cancel: &Cancel) -> Result<()> {
        let commands = self.task.verify_commands();
        if !commands.is_empty() {
            self.workspace.clear_home()?;
        }
        let situation = &self.task.situation;
        let timeout = Duration::from_secs_f64(situation.timeout);
        for command in commands {
            let (output, observed) =
                self.workspace.shell(command, situation.network, timeout, cancel)?;
            transcript.verified.insert(command.to_owned(), output.end.code());
            transcript.refused.extend(observed.refused);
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
