//! A provider as users write it, and the validation that turns it into one of three kinds.

use super::provider::*;
use crate::model::transcript::Placement;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::time::Duration;

const SHARED_KEYS: &str = "model prices nudges patience";
const API_KEYS: &str =
    "api base_url api_key_env host tools max_tokens temperature timeout retries params";
const AGENT_KEYS: &str = "agent base_url api_key_env path args env";
const COMMAND_KEYS: &str = "command host env output home sandbox";

/// What is wrong with a provider: the key at fault, or none, and the fix.
pub struct Mistake {
    pub key: &'static str,
    pub fix: String,
}

fn mistake<T>(key: &'static str, fix: impl Into<String>) -> Result<T, Mistake> {
    Err(Mistake { key, fix: fix.into() })
}

/// Exactly one of `api`, `agent` and `command`, with the keys that go with it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a provider, such as `{ agent: claude }`")]
pub struct WrittenProvider {
    api: Option<Api>,
    pub(super) agent: Option<AgentKind>,
    /// A program and its arguments.
    command: Option<Vec<String>>,

    model: Option<String>,
    /// The host whose always-loaded files this provider gets.
    host: Option<String>,
    /// Dollars per million tokens, for providers that report no cost.
    prices: Option<Prices>,
    base_url: Option<String>,
    /// The environment variable that holds the key.
    api_key_env: Option<String>,
    /// Where nudges go, unless a nudge says.
    nudges: Option<Placement>,
    /// Seconds for which an overloaded server is waited for.
    patience: Option<u32>,

    /// False for a single answer with no tool loop.
    tools: Option<bool>,
    max_tokens: Option<u32>,
    temperature: Option<f64>,
    /// Seconds to wait for one reply.
    timeout: Option<f64>,
    /// Further tries of a request that failed in transit.
    retries: Option<u32>,
    /// More fields for each request's body. Null removes one.
    params: Option<Map<String, Value>>,

    /// The agent's executable, if it is not on PATH.
    path: Option<String>,
    args: Option<Vec<String>>,
    /// Variables to set. A value of `$NAME` is taken from your environment.
    env: Option<BTreeMap<String, String>>,

    output: Option<OutputKind>,
    home: Option<Home>,
    sandbox: Option<bool>,
}

impl WrittenProvider {
    /// The five agents and `simulated` need no entry.
    pub(super) fn built_in(name: &str) -> Option<Self> {
        if name == "simulated" {
            let command = Some(CommandConfig::SIMULATED.map(Into::into).into());
            return Some(Self { command, output: Some(OutputKind::Events), ..Self::default() });
        }
        let agent = AgentKind::ALL.into_iter().find(|agent| agent.name() == name)?;
        Some(Self { agent: Some(agent), ..Self::default() })
    }

    pub(super) fn validate(&self) -> Result<ProviderConfig, Mistake> {
        let kind = match (self.api, self.agent, &self.command) {
            (Some(api), None, None) => ProviderKind::Api(self.api_config(api)?),
            (None, Some(agent), None) => ProviderKind::Agent(self.agent_config(agent)?),
            (None, None, Some(words)) => ProviderKind::Command(self.command_config(words)?),
            _ => {
                return mistake("", "a provider needs exactly one of `api`, `agent` and `command`");
            }
        };
        self.check_shared_values()?;
        Ok(ProviderConfig {
            kind,
            host: self.host().map(Into::into),
            prices: self.prices,
            nudges: self.nudges.unwrap_or(Placement::User),
            patience: Duration::from_secs(self.patience.unwrap_or(90).into()),
            settings: self.settings(),
        })
    }

    pub(super) fn host(&self) -> Option<&str> {
        self.agent.map(AgentKind::name).or(self.host.as_deref())
    }

    fn settings(&self) -> Map<String, Value> {
        let Ok(Value::Object(mut settings)) = serde_json::to_value(self) else { return Map::new() };
        settings.retain(|_, value| !value.is_null());
        settings
    }

    /// `own` are the keys of one kind of provider, the one that names the kind first.
    fn check_keys(&self, own: &str) -> Result<(), Mistake> {
        let allowed: Vec<&str> = own.split(' ').chain(SHARED_KEYS.split(' ')).collect();
        match self.settings().keys().find(|key| !allowed.contains(&key.as_str())) {
            Some(key) => {
                mistake("", format!("`{key}` does not go with `{}`; remove it", allowed[0]))
            }
            None => Ok(()),
        }
    }

    fn check_shared_values(&self) -> Result<(), Mistake> {
        if self
            .base_url
            .as_ref()
            .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://"))
        {
            return mistake("base_url", "start the address with http:// or https://");
        }
        if self
            .api_key_env
            .as_ref()
            .is_some_and(|name| name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
        {
            return mistake(
                "",
                "`api_key_env` takes the name of an environment variable, not the key",
            );
        }
        let prices = self
            .prices
            .iter()
            .flat_map(|it| [Some(it.input), Some(it.output), it.cached, it.cache_write]);
        if !prices.flatten().all(|price| price >= 0.0 && price.is_finite()) {
            return mistake("prices", "give dollars per million tokens");
        }
        Ok(())
    }

    fn api_config(&self, api: Api) -> Result<ApiConfig, Mistake> {
        self.check_keys(API_KEYS)?;
        let Some(model) = self.model.clone() else {
            return mistake("", "name the model, as in `model: NAME`");
        };
        let timeout = self.timeout.unwrap_or(300.0);
        if !(timeout > 0.0 && timeout <= 86_400.0) {
            return mistake("timeout", "give a number of seconds, up to 86400");
        }
        Ok(ApiConfig {
            api,
            model,
            base_url: self.base_url.clone(),
            api_key_env: self.api_key_env.clone(),
            tools: self.tools.unwrap_or(true),
            max_tokens: self.max_tokens,
            temperature: self.temperature,
            timeout,
            retries: self.retries.unwrap_or(2),
            params: self.params.clone().unwrap_or_default(),
        })
    }

    fn agent_config(&self, agent: AgentKind) -> Result<AgentConfig, Mistake> {
        self.check_keys(AGENT_KEYS)?;
        Ok(AgentConfig {
            agent,
            model: self.model.clone(),
            base_url: self.base_url.clone(),
            api_key_env: self.api_key_env.clone(),
            path: self.path.clone(),
            args: self.args.clone().unwrap_or_default(),
            env: self.env.clone().unwrap_or_default(),
        })
    }

    fn command_config(&self, words: &[String]) -> Result<CommandConfig, Mistake> {
        self.check_keys(COMMAND_KEYS)?;
        if words.is_empty() {
            return mistake("command", "name the program, as in `command: [./bin/agent]`");
        }
        let home = self.home.unwrap_or(Home::Throwaway);
        // The demo's stand-in runs no command, and must work on a machine with no sandbox.
        let sandbox = self.sandbox.unwrap_or(words != CommandConfig::SIMULATED);
        if home == Home::User && sandbox {
            return mistake(
                "home",
                "a sandbox hides your home; remove `home`, or add `sandbox: false`",
            );
        }
        Ok(CommandConfig {
            words: words.to_vec(),
            env: self.env.clone().unwrap_or_default(),
            output: self.output.unwrap_or(OutputKind::Text),
            home,
            sandbox,
        })
    }
}
