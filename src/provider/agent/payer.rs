//! Chooses the login or key that an agent runs on. A subscription comes before a key that merely
//! happens to be exported.

use super::{Account, Login, cli};
use crate::config::AgentConfig;
use crate::process::Environment;
use crate::provider::program::variable;
use anyhow::{Result, bail};
use std::ffi::OsStr;

pub struct Payer {
    /// As in "paid for by ...".
    pub description: String,
    pub login: Option<Login>,
    /// What the agent must be given for it.
    pub variables: Vec<(&'static str, String)>,
}

impl Payer {
    fn by_variables(description: String, variables: Vec<(&'static str, String)>) -> Self {
        Self { description, login: None, variables }
    }
}

/// `own` is the provider's `env`.
pub fn choose(config: &AgentConfig, own: &Environment) -> Result<Payer> {
    let account = cli::of(config.agent).account();
    let key = account.keys[0];
    if let Some(name) = account.keys.iter().find(|name| own.contains_key(OsStr::new(name))) {
        return Ok(Payer::by_variables(
            format!("the key that the provider's `env` gives as {name}"),
            Vec::new(),
        ));
    }
    if let Some(name) = &config.api_key_env {
        return Ok(Payer::by_variables(format!("the key in {name}"), vec![(key, variable(name)?)]));
    }
    if let Some(url) = &config.base_url {
        let origin = reqwest::Url::parse(url)?.origin().ascii_serialization();
        return Ok(Payer::by_variables(
            format!("no login or key: it talks to {origin}"),
            vec![(key, "none".into())],
        ));
    }
    users_own(config, account)
}

/// The login or key that the user's own shell would run the agent on.
fn users_own(config: &AgentConfig, account: Account) -> Result<Payer> {
    let agent = config.agent.name();
    let mut variables = exported(account.routing);
    let gateway = variables.iter().map(|(name, _)| *name).find(|name| name.ends_with("URL"));
    let through = gateway.map(|name| format!(", through {name}")).unwrap_or_default();
    let key = exported(account.keys).into_iter().next();

    // A gateway that comes with a key of its own must not be sent the login.
    if let Some(login) = Login::find(account.login).filter(|_| key.is_none() || gateway.is_none()) {
        let description = format!("your {agent} login in {}{through}", login.shown());
        return Ok(Payer { description, login: Some(login), variables });
    }
    if let Some((name, value)) = key {
        variables.push((name, value));
        return Ok(Payer::by_variables(format!("the key in {name}{through}"), variables));
    }
    if !config.env.is_empty() || !config.args.is_empty() || gateway.is_some() {
        let description = format!("whatever the provider's `env` and `args` set up{through}");
        return Ok(Payer::by_variables(description, variables));
    }
    bail!(
        "found no {agent} login that a sandbox can use; {}, or export {}",
        account.how_to_log_in,
        account.keys[0]
    )
}

/// Those of these variables that are set, with their values.
fn exported(names: &[&'static str]) -> Vec<(&'static str, String)> {
    names.iter().filter_map(|name| Some((*name, variable(name).ok()?))).collect()
}
