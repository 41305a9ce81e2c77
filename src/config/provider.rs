//! One entry under `providers:`.

use crate::transcript::{Placement, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// Exactly one of `api`, `agent` and `command`, with the keys that go with it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a provider, such as `{ agent: claude }`")]
pub struct ProviderConfig {
    pub api: Option<Api>,
    pub agent: Option<AgentKind>,
    /// A program and its arguments.
    pub command: Option<Vec<String>>,

    pub model: Option<String>,
    /// The host whose always-loaded files this provider gets.
    pub host: Option<String>,
    /// Dollars per million tokens, for providers that report no cost.
    pub prices: Option<Prices>,
    pub base_url: Option<String>,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// Where nudges go, unless a nudge says.
    pub nudges: Option<Placement>,

    /// False for a single answer with no tool loop.
    pub tools: Option<bool>,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    /// Seconds to wait for one reply.
    pub timeout: Option<f64>,
    /// Further tries of a request that failed in transit.
    pub retries: Option<u32>,
    /// More fields for each request's body.
    pub params: Option<Map<String, Value>>,

    /// The agent's executable, if it is not on PATH.
    pub path: Option<String>,
    pub args: Option<Vec<String>>,
    /// Variables to set. A value of `$NAME` is taken from your environment.
    pub env: Option<BTreeMap<String, String>>,

    pub output: Option<OutputKind>,
    pub home: Option<Home>,
    pub sandbox: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Openai,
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
    /// The price of `input` if left out.
    pub cache_write: Option<f64>,
}

impl Prices {
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let [cached, written] = [usage.cached, usage.cache_write].map(|n| n.unwrap_or(0) as f64);
        let plain = (usage.input? as f64 - cached - written).max(0.0);
        let input = plain * self.input
            + cached * self.cached.unwrap_or(self.input)
            + written * self.cache_write.unwrap_or(self.input);
        Some((input + usage.output? as f64 * self.output) / 1e6)
    }
}

impl AgentKind {
    pub const ALL: [Self; 5] =
        [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode, Self::Copilot];

    /// Also the name of its executable, its host and its built-in provider.
    pub fn name(self) -> &'static str {
        ProviderConfig::BUILT_IN[self as usize]
    }
}

impl ProviderConfig {
    pub const BUILT_IN: [&'static str; 5] = ["claude", "codex", "gemini", "opencode", "copilot"];

    /// The command of the built-in provider `simulated`.
    const SIMULATED: [&'static str; 2] = ["prunecheck", "simulated-agent"];

    pub fn built_in(name: &str) -> Option<Self> {
        if name == "simulated" {
            let command = Some(Self::SIMULATED.map(Into::into).into());
            return Some(Self { command, output: Some(OutputKind::Events), ..Self::default() });
        }
        let agent = AgentKind::ALL.into_iter().find(|agent| agent.name() == name)?;
        Some(Self { agent: Some(agent), ..Self::default() })
    }

    /// Whether it is the demo's stand-in for an agent.
    pub fn is_simulated(&self) -> bool {
        self.command.as_ref().is_some_and(|words| *words == Self::SIMULATED)
    }

    /// The keys that are set, with their values.
    pub fn settings(&self) -> Map<String, Value> {
        let Ok(Value::Object(mut settings)) = serde_json::to_value(self) else { return Map::new() };
        settings.retain(|_, value| !value.is_null());
        settings
    }

    /// Gives the key at fault and the fix.
    pub(super) fn validate(&self) -> Result<(), (&'static str, String)> {
        let (kind, own) = match (&self.api, &self.agent, &self.command) {
            (Some(_), None, None) => (
                "api",
                "base_url api_key_env host tools max_tokens temperature timeout retries params",
            ),
            (None, Some(_), None) => ("agent", "base_url api_key_env path args env"),
            (None, None, Some(_)) => ("command", "host env output home sandbox"),
            _ => {
                return Err((
                    "",
                    "a provider needs exactly one of `api`, `agent` and `command`".into(),
                ));
            }
        };
        let allowed = format!("{kind} model prices nudges {own}");
        if let Some(key) = self.settings().keys().find(|key| !allowed.split(' ').any(|a| a == *key))
        {
            return Err(("", format!("`{key}` does not go with `{kind}`; remove it")));
        }
        let is_url = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let prices = self
            .prices
            .iter()
            .flat_map(|p| [Some(p.input), Some(p.output), p.cached, p.cache_write]);
        let (key, fix) = if self.api.is_some() && self.model.is_none() {
            ("", "name the model, as in `model: NAME`")
        } else if self.command.as_ref().is_some_and(Vec::is_empty) {
            ("command", "name the program, as in `command: [./bin/agent]`")
        } else if !self.base_url.iter().all(is_url) {
            ("base_url", "start the address with http:// or https://")
        } else if !self.api_key_env.iter().all(is_name) {
            ("", "`api_key_env` takes the name of an environment variable, not the key")
        } else if self.timeout.is_some_and(|seconds| !(seconds > 0.0 && seconds <= 86_400.0)) {
            ("timeout", "give a number of seconds, up to 86400")
        } else if prices.flatten().any(|price| !(price >= 0.0 && price.is_finite())) {
            ("prices", "give dollars per million tokens")
        } else if self.home == Some(Home::User) && self.sandbox == Some(true) {
            ("home", "a sandbox hides your home; remove `home` or `sandbox`")
        } else {
            return Ok(());
        };
        Err((key, fix.into()))
    }
}
