//! Chooses the login, key or cloud that an agent runs on. A subscription comes before a key that
//! merely happens to be exported.

use super::clouds::Cloud;
use super::{Account, Login, cli};
use crate::model::config::AgentConfig;
use crate::sample::provider::program::variable;
use crate::support::process::Environment;
use crate::support::text;
use anyhow::{Result, bail};
use serde_json::Value;
use std::ffi::OsStr;
use std::path::Path;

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

    fn by_cloud(cloud: &Cloud, switched_by: &str, variables: Vec<(&'static str, String)>) -> Self {
        let description = format!("{}, since {switched_by} sets {}", cloud.account, cloud.switch);
        Self::by_variables(description, variables)
    }
}

/// `own` is the provider's `env`, and `root` the user's checkout.
pub fn choose(config: &AgentConfig, own: &Environment, root: &Path) -> Result<Payer> {
    let cli = cli::of(config.agent);
    let account = cli.account();
    if let Some(payer) = configured_cloud(config, &account, own, root) {
        return Ok(payer);
    }
    let key = account.keys[0];
    let through = gateway(&account, |name| own.contains_key(OsStr::new(name)));
    if let Some(name) = account.keys.iter().find(|name| own.contains_key(OsStr::new(name))) {
        let description = format!("the key that the provider's `env` gives as {name}{through}");
        return Ok(Payer::by_variables(description, Vec::new()));
    }
    if let Some(name) = &config.api_key_env {
        let description = format!("the key in {name}{through}");
        return Ok(Payer::by_variables(description, vec![(key, variable(name)?)]));
    }
    if let Some(url) = &config.base_url {
        let origin = reqwest::Url::parse(url)?.origin().ascii_serialization();
        let description = format!("no login or key: it talks to {origin}");
        return Ok(Payer::by_variables(description, vec![(key, "none".into())]));
    }
    if let Some(description) = cli.other_payer(config) {
        return Ok(Payer::by_variables(description, Vec::new()));
    }
    match account.clouds.iter().find(|cloud| cloud.is_chosen(|name| variable(name).ok())) {
        Some(cloud) => exported_cloud(cloud),
        None => users_own(config, account, own),
    }
}

/// A cloud that the provider's `env` or the repository's settings switch to. The CLI then ignores the rest.
fn configured_cloud(
    config: &AgentConfig,
    account: &Account,
    own: &Environment,
    root: &Path,
) -> Option<Payer> {
    let in_own = |name: &str| Some(own.get(OsStr::new(name))?.to_string_lossy().into_owned());
    let switched_by = |cloud: &Cloud| {
        if cloud.is_chosen(in_own) {
            return Some("the provider's `env`");
        }
        account.env_file.filter(|file| cloud.is_chosen(|name| set_in(&root.join(file), name)))
    };
    let (cloud, place) =
        account.clouds.iter().find_map(|cloud| Some((cloud, switched_by(cloud)?)))?;
    let variables = match config.base_url {
        Some(_) => Vec::new(),
        None => exported(&[cloud.routing, cloud.keys].concat()),
    };
    Some(Payer::by_cloud(cloud, place, variables))
}

/// A variable under `env` in a settings file.
fn set_in(file: &Path, name: &str) -> Option<String> {
    let settings: Value = json5::from_str(&text::read(file, "").ok()?).ok()?;
    let value = settings["env"].get(name)?;
    Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
}

/// Credentials for a whole cloud account are too much to hand to an agent unasked.
fn exported_cloud(cloud: &Cloud) -> Result<Payer> {
    if exported(cloud.keys).is_empty() {
        let or_a_key = cloud.keys.first().map(|key| format!("export {key}, or "));
        bail!(
            "{} is set, so this would be paid for by {}, and a sample gets no cloud credentials unasked; \
             {}put that variable and the credentials in the provider's `env`, or unset it",
            cloud.switch,
            cloud.account,
            or_a_key.unwrap_or_default()
        );
    }
    let variables = exported(&[&[cloud.switch], cloud.routing, cloud.keys].concat());
    Ok(Payer::by_cloud(cloud, "your environment", variables))
}

/// The login or key that the user's own shell would run the agent on.
fn users_own(config: &AgentConfig, account: Account, own: &Environment) -> Result<Payer> {
    let agent = config.agent.name();
    let is_set = |name: &str| own.contains_key(OsStr::new(name)) || variable(name).is_ok();
    let mut variables = exported(account.routing);
    let through = gateway(&account, is_set);
    let key = exported(account.keys).into_iter().next();

    // A gateway that comes with a key of its own must not be sent the login.
    let key_comes_first = !through.is_empty() || account.login_needs.is_some_and(|it| !is_set(it));
    if let Some(login) = Login::find(account.login).filter(|_| key.is_none() || !key_comes_first) {
        let description = format!("your {agent} login in {}{through}", login.shown());
        return Ok(Payer { description, login: Some(login), variables });
    }
    if let Some((name, value)) = key {
        variables.push((name, value));
        return Ok(Payer::by_variables(format!("the key in {name}{through}"), variables));
    }
    if !config.env.is_empty() || !config.args.is_empty() || !through.is_empty() {
        let description = format!("whatever the provider's `env` and `args` set up{through}");
        return Ok(Payer::by_variables(description, variables));
    }
    bail!(
        "found no {agent} login that a sandbox can use; {}, or export {}",
        account.how_to_log_in,
        account.keys[0]
    )
}

/// Words that name the variable which sends requests elsewhere, if one is set.
fn gateway(account: &Account, is_set: impl Fn(&str) -> bool) -> String {
    let name = account.routing.iter().find(|name| name.ends_with("URL") && is_set(name));
    name.map(|name| format!(", through {name}")).unwrap_or_default()
}

/// Those of these variables that are set, with their values.
pub fn exported(names: &[&'static str]) -> Vec<(&'static str, String)> {
    names.iter().filter_map(|name| Some((*name, variable(name).ok()?))).collect()
}
