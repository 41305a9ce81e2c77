//! What differs between the five CLIs.

use super::clouds::Cloud;
use super::decoded::Decoded;
use super::detours::Source;
use super::guards::Guards;
use super::login::LoginFile;
use super::{claude, codex, copilot, gemini, opencode};
use crate::model::config::{AgentConfig, AgentKind};
use crate::model::instructions::Host;
use crate::model::transcript::Usage;
use crate::sample::sandbox::Place;
use crate::support::process::{End, Environment};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub trait Cli: Send + Sync {
    fn account(&self) -> Account;

    /// Who pays, if the provider's own settings send it to a vendor that its login does not cover.
    fn other_payer(&self, _config: &AgentConfig) -> Option<String> {
        None
    }

    /// Its arguments, variables and settings files for one turn.
    fn invoke(&self, turn: &TurnStart) -> Invocation;

    /// One turn's stream, and whatever else it left in its home, as events.
    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded;

    /// Whether this event may be the end of a tool call, after which the sample may be settled.
    fn ends_a_call(&self, event: &Value) -> bool;

    /// Whether the stream has reached the event with which the CLI closes a turn.
    fn has_closed(&self, stream: &[Value]) -> bool {
        stream.iter().any(|event| event["type"] == "result")
    }

    /// How long the CLI may stay silent after it has closed a turn, before it is stopped.
    fn longest_linger(&self) -> Duration {
        Duration::from_secs(5)
    }

    /// Given each event as it comes, the model calls so far; for a CLI with no turn limit of its own.
    fn count_calls(&self, _event: &Value, calls: u64, _home: &Path) -> u64 {
        calls
    }

    /// Files and folders of the repository that it changes by itself, whatever its model does.
    fn housekeeping(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether this event says that the CLI is going round in circles.
    fn is_stuck(&self, _event: &Value) -> bool {
        false
    }
}

pub fn of(kind: AgentKind) -> &'static dyn Cli {
    match kind {
        AgentKind::Claude => &claude::Claude,
        AgentKind::Codex => &codex::Codex,
        AgentKind::Gemini => &gemini::Gemini,
        AgentKind::Opencode => &opencode::Opencode,
        AgentKind::Copilot => &copilot::Copilot,
    }
}

/// How a CLI is paid for.
#[derive(Default)]
pub struct Account {
    pub login: LoginFile,
    /// Variables that hold a key; `api_key_env` is passed as the first.
    pub keys: &'static [&'static str],
    /// The one of `keys` that holds a subscription's token. The others are metered.
    pub plan_token: Option<&'static str>,
    /// Variables that say where requests go. They travel with a key that is inherited.
    pub routing: &'static [&'static str],
    pub how_to_log_in: &'static str,
    /// A variable without which the vendor may refuse the login, so that any key comes first.
    pub login_needs: Option<&'static str>,
    pub clouds: &'static [Cloud],
    /// The variables that hold an address to which the login or key is sent.
    pub addresses: &'static [&'static str],
    /// The vendor's own address, which anyone may name.
    pub own_address: Option<&'static str>,
    /// Where a repository's settings can change the address or the payer.
    pub repository_settings: &'static [Source],
    /// Where the user's own settings can. Their files lie beside the login.
    pub personal_settings: &'static [Source],
    /// Variables for a client certificate, which no other program of a sample's needs.
    pub certificates: &'static [&'static str],
}

/// What is known when a turn starts.
pub struct TurnStart<'a> {
    pub config: &'a AgentConfig,
    pub host: &'a Host,
    pub place: &'a Place,
    /// The session to go on with, after the first turn.
    pub session: Option<&'a str>,
    pub calls_left: u64,
    pub has_login: bool,
    pub is_sandboxed: bool,
    pub environment: &'a Environment,
}

#[derive(Default)]
pub struct Invocation {
    /// The user's `args` go between these two.
    pub args: Vec<String>,
    pub last_args: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    /// Paths in the throwaway home, with their text.
    pub files: Vec<(&'static str, String)>,
}

impl Invocation {
    pub fn new(args: &str, env: &[(&'static str, &str)]) -> Self {
        let env = env.iter().map(|(name, value)| (*name, value.to_string())).collect();
        Self { args: args.split_whitespace().map(Into::into).collect(), env, ..Self::default() }
    }

    pub fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.args.extend([flag.to_owned(), value.to_string()]);
        }
    }
}

/// Where a turn took place, for a decoder that must look beyond the stream.
pub struct Surroundings<'a> {
    pub home: PathBuf,
    pub guards: Guards,
    pub mcp_servers: Vec<String>,
    pub model: Option<&'a str>,
    /// Nothing while it is running.
    pub end: Option<End>,
    /// What earlier turns used.
    pub earlier: Usage,
    /// Runs the CLI again with other arguments, and gives its JSON.
    pub ask: &'a dyn Fn(&[&str]) -> Option<Value>,
}
