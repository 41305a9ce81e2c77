//! The programs that run in a workspace: the agent, which is observed, and the pack's own commands.

use super::Workspace;
use crate::model::transcript::Transcript;
use crate::sample::sandbox::{Access, Child, Observed, shell_argv};
use crate::sample::witness::{self, Account};
use crate::support::path::Glob;
use crate::support::process::{Cancel, Environment, Launch, Output};
use crate::support::text;
use anyhow::Result;
use std::ffi::OsString;
use std::time::Duration;

/// The log keeps this many characters of a command, or of one of its arguments.
const LONGEST_LOGGED: usize = 400;

/// Where the events of one child will lie in a transcript.
#[derive(Clone, Copy)]
pub struct Start {
    pub first_event: usize,
    /// Seconds into the sample.
    pub seconds: f64,
}

impl Workspace<'_> {
    /// A clean environment with a throwaway home, and the task's variables.
    pub fn environment(&self, network: bool) -> Environment {
        let mut environment = self.sandbox().environment(&self.place, network);
        environment.extend(self.variables.iter().map(|(name, value)| (name.into(), value.into())));
        environment
    }

    /// Puts these folders of the sample's in front of PATH.
    fn put_first_on_path(
        &self,
        environment: &mut Environment,
        folders: impl Iterator<Item = String>,
    ) {
        let mut path = OsString::new();
        for folder in folders {
            path.push(self.place.seen.join(folder));
            path.push(":");
        }
        path.push(environment.get(&OsString::from("PATH")).cloned().unwrap_or_default());
        environment.insert("PATH".into(), path);
    }

    /// Runs `setup`, `verify` or the like, with no stubs.
    pub fn shell(
        &self,
        command: &str,
        network: bool,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<(Output, Observed)> {
        let mut env = self.environment(network);
        self.put_first_on_path(&mut env, self.pool.setup.folders());
        let access = Access { network, ..Access::default() };
        let child = self.sandbox().confine(shell_argv(command), env, &self.place, &access)?;
        let output = child.launch.run("", timeout, cancel)?;
        tracing::info!(end = ?output.end, "ran {:?}", text::excerpt(command, LONGEST_LOGGED));
        Ok((output, child.observed()?))
    }

    /// The agent, or one of its commands, with the stubs first on its PATH. With no `access` it is not confined.
    pub fn agent(
        &self,
        argv: Vec<OsString>,
        mut env: Environment,
        access: Option<&Access>,
    ) -> Result<Child> {
        let words = argv.iter().map(|word| text::excerpt(&word.to_string_lossy(), LONGEST_LOGGED));
        tracing::info!("starting {:?}", words.collect::<Vec<_>>());
        self.put_first_on_path(&mut env, self.agents_folders());
        let Some(access) = access else {
            return Ok(Child::plain(Launch { argv, env, cwd: self.repo() }));
        };
        let stubs =
            self.installed.as_ref().map(|installed| installed.stubs.clone()).unwrap_or_default();
        // The witness also stops a real program that runs in a stub's place.
        let is_witnessed = access.is_witnessed || !stubs.is_empty();
        self.sandbox().confine(
            argv,
            env,
            &self.place,
            &Access { stubs, is_witnessed, watched: self.watched.clone(), ..access.clone() },
        )
    }

    /// Has the witness log each opening of a file that matches one of these globs.
    pub fn watch(&mut self, globs: Vec<Glob>) {
        self.watched = globs;
    }

    /// Adds what was seen of a child that has ended to the events that it gave.
    pub fn add_observations(
        &self,
        transcript: &mut Transcript,
        start: Start,
        observed: Observed,
    ) -> Result<()> {
        self.add_witnessed(transcript, start, observed);
        transcript.stubbed.extend(self.new_stub_calls(witness::read_records)?);
        Ok(())
    }

    /// The same for one that is still running, in a copy of the transcript.
    pub fn add_observations_so_far(
        &self,
        transcript: &mut Transcript,
        start: Start,
        child: &Child,
    ) -> Result<()> {
        self.add_witnessed(transcript, start, child.observed()?);
        transcript.stubbed.extend(self.new_stub_calls(witness::peek_at_records)?);
        Ok(())
    }

    fn add_witnessed(&self, transcript: &mut Transcript, start: Start, observed: Observed) {
        let account = Account {
            records: &observed.records,
            first_event: start.first_event,
            began: start.seconds,
            watched: &self.watched,
            original: &|name| self.original(name),
            sample_folder: &self.place.seen.to_string_lossy(),
        };
        account.add_to(transcript);
        transcript.refused.extend(observed.refused);
        transcript.hidden.extend(observed.hidden);
    }
}
