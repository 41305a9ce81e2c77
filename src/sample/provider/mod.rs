//! Whatever answers a task: a model's API, an agent's CLI or the user's own program.

pub mod agent;
mod api;
mod ask;
mod attempt;
mod blame;
mod command;
mod program;

pub use agent::is_steered_by;
pub use ask::{Answer, Question};
pub use attempt::{Attempt, Message, Recording, Sink};
pub use program::portable_settings;

use crate::model::config::ProviderRecord;
use crate::model::config::{EvalFolder, ProviderConfig, ProviderKind};
use crate::model::instructions::{Host, Instructions};
use crate::model::transcript::{Ending, Transcript};
use crate::support::redact::Redactor;
use crate::support::{secrets, text};
use anyhow::Result;
use std::time::Duration;

const SHORTEST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// These keys change how long a provider waits and what it is said to cost, not what it does.
const UNRECORDED_KEYS: [&str; 5] = ["timeout", "retries", "patience", "prices", "api_key_env"];
/// These may hold a secret, and are recorded as hashes.
const HASHED_KEYS: [&str; 6] = ["env", "args", "base_url", "command", "params", "path"];

/// A provider that is ready for use: its program exists and its key is set.
pub struct Provider {
    pub name: String,
    pub config: ProviderConfig,
    /// The host whose rules say what it loads.
    pub host: Host,
    backend: Box<dyn Backend>,
}

/// What differs between the three kinds.
trait Backend: Send + Sync {
    fn profile(&self) -> &Profile;

    fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a>;
}

pub trait Conversation {
    /// Sends one user turn and works until the agent has answered it.
    fn say(&mut self, message: &Message, recording: &mut Recording) -> Result<Ending>;
}

/// What the runner needs to know about a provider before it spends anything.
#[derive(Debug, Default)]
pub struct Profile {
    /// Whether it works in a workspace.
    pub works_in_files: bool,
    /// Whether it runs only inside the sandbox.
    pub confined: bool,
    /// Why it shows no actions, if it shows none.
    pub blind: Option<&'static str>,
    /// Whether prunecheck hands it the always-loaded instructions.
    pub takes_system_prompt: bool,
    pub reports_cost: bool,
    /// Files and folders of the repository that its CLI changes by itself.
    pub housekeeping: &'static [&'static str],
    /// The version of its executable.
    pub version: Option<String>,
    /// A digest of the files in the repository that its command names.
    pub script: Option<String>,
    /// The login or key that pays.
    pub payer: Option<String>,
    /// How many samples it takes at a time, unless the user says.
    pub jobs: usize,
    /// Knows its keys.
    pub redactor: Redactor,
}

impl Provider {
    /// `arms` are the versions of the repository that it will work in. Their settings can change who pays.
    pub fn new(
        folder: &EvalFolder,
        name: String,
        config: ProviderConfig,
        arms: &[Instructions],
    ) -> Result<Self> {
        let host = host(folder, &name, &config)?;
        match backend(folder, &config, &host, arms) {
            Ok(backend) => {
                secrets::add(&backend.profile().redactor);
                Ok(Self { name, config, host, backend })
            }
            Err(error) if folder.config.providers.contains_key(&name) => {
                Err(folder.source.error(&["providers", &name], &format!("{error:#}")))
            }
            Err(error) => Err(error),
        }
    }

    pub fn profile(&self) -> &Profile {
        self.backend.profile()
    }

    /// Starts one sample's conversation.
    pub fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a> {
        self.backend.open(attempt)
    }

    /// How long to wait for a server that has been overloaded for this long; nothing past `patience`.
    pub fn wait_after(&self, overloaded_for: Duration) -> Option<Duration> {
        let wait = overloaded_for.clamp(SHORTEST_WAIT, LONGEST_WAIT);
        (overloaded_for < self.config.patience).then_some(wait)
    }

    /// Whether the cost of its samples can be known.
    pub fn is_priced(&self) -> bool {
        self.config.prices.is_some() || self.profile().reports_cost
    }

    /// Whether a sample that is stopped is sure to say what it used. A user's program may not.
    pub fn reports_when_stopped(&self) -> bool {
        !matches!(self.config.kind, ProviderKind::Command(_))
    }

    /// Adds what only the provider's settings say: the prices, and whether it shows its actions.
    pub fn complete(&self, transcript: &mut Transcript) {
        if transcript.gap.is_none() {
            transcript.gap = self.profile().blind.map(Into::into);
            transcript.is_blind = transcript.gap.is_some();
        }
        self.price(transcript);
    }

    /// What a run stores of it.
    pub fn record(&self) -> ProviderRecord {
        let mut settings = self.config.settings.clone();
        settings.retain(|key, _| !UNRECORDED_KEYS.contains(&key.as_str()));
        for key in HASHED_KEYS {
            if let Some(value) = settings.get_mut(key) {
                *value = text::digest(value.to_string()).into();
            }
        }
        if let Some(digest) = &self.profile().script {
            settings.insert("script".into(), digest.as_str().into());
        }
        ProviderRecord {
            name: self.name.clone(),
            settings,
            version: self.profile().version.clone(),
            simulated: self.config.is_simulated(),
        }
    }
}

fn backend(
    folder: &EvalFolder,
    config: &ProviderConfig,
    host: &Host,
    arms: &[Instructions],
) -> Result<Box<dyn Backend>> {
    Ok(match &config.kind {
        ProviderKind::Api(api) => Box::new(api::Client::new(api, config.patience)?),
        ProviderKind::Agent(config) => Box::new(agent::Agent::new(folder, config, host, arms)?),
        ProviderKind::Command(config) => Box::new(command::Program::new(folder, config)?),
    })
}

/// The host whose rules say what a provider loads.
pub fn host(folder: &EvalFolder, name: &str, config: &ProviderConfig) -> Result<Host> {
    let Some(host) = &config.host else { return Ok(Host::generic()) };
    Host::named(&folder.config, host)
        .map_err(|error| folder.source.error(&["providers", name, "host"], &error.to_string()))
}
