//! Whatever answers a task: a model's API, an agent's CLI or the user's own program.

pub mod agent;
mod api;
mod command;

use crate::config::{EvalFolder, ProviderConfig};
use crate::instructions::Host;
use crate::pack::Situation;
use crate::process::{Cancel, End, Environment, Output};
use crate::transcript::Placement;
use crate::transcript::{Act, Cause, Ending, Event, Redactor, Transcript};
use crate::workspace::Workspace;
use anyhow::{Context, Result, bail};
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub trait Provider: Send + Sync {
    fn traits(&self) -> &Traits;

    /// Starts one sample's conversation.
    fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a>;
}

pub trait Conversation {
    /// Sends one user turn and works until the agent has answered it.
    fn say(&mut self, message: &Message, record: &mut Record) -> Result<Ending>;
}

/// What the runner needs to know about a provider before it spends anything.
#[derive(Debug, Default)]
pub struct Traits {
    /// Whether it works in a workspace.
    pub works_in_files: bool,
    /// Whether it runs only inside the sandbox.
    pub confined: bool,
    /// Why it shows no actions, if it shows none.
    pub blind: Option<&'static str>,
    /// Whether prunecheck hands it the always-loaded instructions.
    pub takes_system_prompt: bool,
    pub reports_cost: bool,
    /// The version of its executable.
    pub version: Option<String>,
    /// A digest of the files in the repository that its command names.
    pub script: Option<String>,
    /// The login or key that pays.
    pub payer: Option<String>,
    pub jobs: usize,
    /// Knows its keys.
    pub redactor: Redactor,
}

/// One sample, as a provider may know it: never its arm or its checks.
pub struct Attempt<'a> {
    pub task: &'a str,
    pub situation: &'a Situation,
    pub system: &'a str,
    pub workspace: Option<&'a Workspace<'a>>,
    pub seed: u64,
    pub cancel: &'a Cancel,
}

/// One user turn, with the nudges that go with it.
#[derive(Debug, Default)]
pub struct Message {
    pub text: String,
    pub nudges: Vec<(Placement, String)>,
}

impl Message {
    /// The text, followed by the nudges that have one of these placements.
    pub fn with(&self, placements: &[Placement]) -> String {
        let nudges = self.nudges.iter().filter(|(placement, _)| placements.contains(placement));
        nudges.fold(self.text.clone(), |text, (_, nudge)| format!("{text}\n\n{nudge}"))
    }
}

/// What a sample has produced so far.
pub struct Record {
    pub transcript: Transcript,
    /// An agent's own stream.
    pub raw: Vec<u8>,
    /// Secrets that turned up during the sample, such as a refreshed token.
    pub secrets: Vec<String>,
    started: Instant,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            transcript: Transcript::default(),
            raw: Vec::new(),
            secrets: Vec::new(),
            started: Instant::now(),
        }
    }
}

impl Record {
    /// The time that the agent has worked, in seconds.
    pub fn seconds(&self) -> f64 {
        (self.started.elapsed().as_secs_f64() * 1e3).round() / 1e3
    }

    /// Leaves time that was not the agent's doing out of `seconds`.
    pub fn discount(&mut self, waited: Duration) {
        self.started += waited;
    }

    pub fn time_left(&self, situation: &Situation) -> Duration {
        Duration::from_secs_f64(situation.timeout).saturating_sub(self.started.elapsed())
    }

    pub fn push(&mut self, act: Act, via: Option<&str>) {
        let at = Some(self.seconds());
        self.transcript.events.push(Event { act, via: via.map(Into::into), at });
    }

    /// Whether the agent did or said anything from this event on.
    pub fn has_answered_since(&self, first: usize) -> bool {
        self.transcript.events[first..].iter().any(|event| match &event.act {
            Act::Say(text) => !text.trim().is_empty(),
            act => act.is_tool_call(),
        })
    }

    pub fn model_calls(&self) -> u64 {
        Transcript::usage(&self.transcript.events).calls.unwrap_or(0)
    }
}

impl Attempt<'_> {
    fn workspace(&self) -> Result<&Workspace<'_>> {
        self.workspace.context("this provider needs a workspace")
    }

    fn out_of_time(&self) -> Ending {
        Ending::Limit(format!("still working at the limit of {} seconds", self.situation.timeout))
    }

    fn out_of_turns(&self) -> Ending {
        Ending::Limit(format!(
            "still working at the limit of {} model calls",
            self.situation.max_turns
        ))
    }

    /// How a sample ends if its program was stopped from outside.
    fn cut_short(&self, output: &Output, answered: bool) -> Option<Ending> {
        Some(match output.end {
            End::TimedOut if answered => self.out_of_time(),
            End::TimedOut => Ending::error(
                Cause::Other,
                format!("no answer in {} seconds", self.situation.timeout),
            ),
            End::Flooded => {
                Ending::error(Cause::Other, "it printed more than the limit of 256 MiB")
            }
            End::Cancelled => Ending::error(Cause::Other, "interrupted"),
            End::Exited(_) | End::Stopped => return None,
        })
    }
}

/// Checks that the provider can be used at all: its program exists and its key is set.
pub fn build(
    folder: &EvalFolder,
    name: &str,
    config: &ProviderConfig,
) -> Result<Box<dyn Provider>> {
    let built: Result<Box<dyn Provider>> = match (config.api, config.agent) {
        (Some(api), _) => api::Client::new(api, config).map(|it| Box::new(it) as _),
        (_, Some(kind)) => agent::Agent::new(kind, folder, config).map(|it| Box::new(it) as _),
        _ => command::Program::new(folder, config).map(|it| Box::new(it) as _),
    };
    built.map_err(|error| match folder.config.providers.contains_key(name) {
        true => folder.source.error(&["providers", name], &format!("{error:#}")),
        false => error,
    })
}

/// The host whose rules say what this provider loads.
pub fn host(folder: &EvalFolder, name: &str, config: &ProviderConfig) -> Result<Host> {
    match config.agent.map(|agent| agent.name()).or(config.host.as_deref()) {
        Some(host) => Host::named(&folder.config, host)
            .map_err(|error| folder.source.error(&["providers", name, "host"], &error.to_string())),
        None => Ok(Host::generic()),
    }
}

/// A program on PATH, or at a path from the repository's root or the eval folder.
fn find_program(folder: &EvalFolder, program: &str) -> Result<PathBuf> {
    let program = program
        .strip_prefix("~/")
        .map_or_else(|| program.into(), |rest| crate::sandbox::home().join(rest));
    let places = [folder.root.clone(), folder.path("")];
    if let Some(found) =
        places.iter().find_map(|dir| which::which_in(&program, std::env::var_os("PATH"), dir).ok())
    {
        let mut start = Vec::new();
        let _ = std::fs::File::open(&found).and_then(|file| {
            std::io::Read::read_to_end(&mut std::io::Read::take(file, 200), &mut start)
        });
        let first_line = start.split(|byte| *byte == b'\n').next().unwrap_or_default();
        if first_line.starts_with(b"#!") && first_line.ends_with(b"\r") {
            bail!(
                "{} has Windows line endings (CRLF), and so cannot be started; save it with LF",
                program.display()
            );
        }
        return Ok(found.components().collect());
    }
    if places.iter().any(|dir| dir.join(&program).is_file()) {
        bail!(
            "{0} cannot be started; run `chmod +x {0}`, and write it with `./` in front",
            program.display()
        );
    }
    bail!("found no program `{}`; install it, or give its path", program.display())
}

/// The provider's `env`, with each `$NAME` taken from the user's environment.
fn configured_environment(config: &ProviderConfig, redactor: &mut Redactor) -> Result<Environment> {
    let mut environment = Environment::new();
    for (name, written) in config.env.iter().flatten() {
        let value = written.strip_prefix('$').map_or_else(|| Ok(written.clone()), variable)?;
        if Redactor::is_secret_name(name)
            || written.strip_prefix('$').is_some_and(Redactor::is_secret_name)
        {
            redactor.hide(&value);
        }
        environment.insert(name.into(), value.into());
    }
    Ok(environment)
}

fn variable(name: &str) -> Result<String> {
    let value = std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty());
    value.with_context(|| format!("{name} is not set; export it before the run"))
}

/// The same provider with its relative paths made absolute, for use from another repository.
pub fn portable(folder: &EvalFolder, mut config: ProviderConfig) -> ProviderConfig {
    for word in config
        .command
        .iter_mut()
        .flatten()
        .chain(&mut config.path)
        .filter(|word| word.contains(['/', '.']))
    {
        if let Some(file) =
            [folder.root.join(&word), folder.path(word)].iter().find(|file| file.is_file())
        {
            *word = file.display().to_string();
        }
    }
    config
}
