//! One entry under `providers:`, once it is known to be sound.

use crate::model::transcript::{Placement, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::time::Duration;

/// What vendors that report writes to their cache charge for them, in prices of input.
const CACHE_WRITE_PREMIUM: f64 = 1.25;

#[derive(Debug, Clone)]
pub struct ProviderConfig {
    pub kind: ProviderKind,
    /// The host whose always-loaded files it gets.
    pub host: Option<String>,
    pub prices: Option<Prices>,
    /// Where nudges go, unless a nudge says.
    pub nudges: Placement,
    /// For how long an overloaded server is waited for.
    pub patience: Duration,
    /// The keys that were written, with their values.
    pub settings: Map<String, Value>,
}

#[derive(Debug, Clone)]
pub enum ProviderKind {
    Api(ApiConfig),
    Agent(AgentConfig),
    Command(CommandConfig),
}

#[derive(Debug, Clone)]
pub struct ApiConfig {
    pub api: Api,
    pub model: String,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub tools: bool,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    /// Seconds to wait for one reply.
    pub timeout: f64,
    pub retries: u32,
    pub params: Map<String, Value>,
}

#[derive(Debug, Clone)]
pub struct AgentConfig {
    pub agent: AgentKind,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub path: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct CommandConfig {
    /// A program and its arguments; never empty.
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub output: OutputKind,
    pub home: Home,
    pub sandbox: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Openai,
    Responses,
    Anthropic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Copilot,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    Text,
    Events,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Home {
    Throwaway,
    User,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// The price of `input` if left out.
    pub cached: Option<f64>,
    /// 1.25 times the price of `input` if left out.
    pub cache_write: Option<f64>,
}

impl Prices {
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let cached = usage.cached.unwrap_or(0) as f64;
        let written = usage.cache_write.unwrap_or(0) as f64;
        let plain = (usage.input? as f64 - cached - written).max(0.0);
        let input = plain * self.input
            + cached * self.cached.unwrap_or(self.input)
            + written * self.cache_write.unwrap_or(self.input * CACHE_WRITE_PREMIUM);
        Some((input + usage.output? as f64 * self.output) / 1e6)
    }
}

impl AgentKind {
    pub const ALL: [Self; 5] =
        [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode, Self::Copilot];

    /// Also the name of its executable, its host and its built-in provider.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Copilot => "copilot",
        }
    }

    pub fn names() -> [&'static str; 5] {
        Self::ALL.map(Self::name)
    }
}

impl CommandConfig {
    /// The command of the built-in provider `simulated`.
    pub(super) const SIMULATED: [&'static str; 2] = ["prunecheck", "simulated-agent"];

    /// Whether it is the demo's stand-in for an agent.
    pub fn is_simulated(&self) -> bool {
        self.words == Self::SIMULATED
    }
}

impl ProviderConfig {
    pub fn is_simulated(&self) -> bool {
        matches!(&self.kind, ProviderKind::Command(command) if command.is_simulated())
    }
}
