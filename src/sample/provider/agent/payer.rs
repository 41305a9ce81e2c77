//! Chooses the login, key or cloud that an agent runs on.
//!
//! A subscription comes before a key that merely happens to be exported, and no secret of the user's
//! goes to an address that only the repository names.

use super::clouds::Cloud;
use super::detours::{self, Detour, Kind, Read};
use super::{Account, Login, cli};
use crate::model::config::AgentConfig;
use crate::model::instructions::Instructions;
use crate::sample::provider::program::variable;
use crate::support::process::Environment;
use crate::support::redact::Redactor;
use crate::support::text;
use anyhow::{Result, bail};
use std::ffi::OsStr;

type Variables = Vec<(&'static str, String)>;

pub struct Payer {
    /// Completes the words "paid for by".
    pub description: String,
    pub login: Option<Login>,
    /// The variables that the agent must be given.
    pub variables: Variables,
}

impl Payer {
    fn by_variables(description: String, variables: Variables) -> Self {
        Self { description, login: None, variables }
    }

    fn by_cloud(cloud: &Cloud, switched_by: &str, variables: Variables) -> Self {
        let description = format!("{}, since {switched_by} sets {}", cloud.account, cloud.switch);
        Self::by_variables(description, variables)
    }
}

/// What the user has set up for one agent: its provider's settings, their variables and their login.
pub struct Choices {
    config: AgentConfig,
    account: Account,
    /// The provider's `env`.
    own: Environment,
    /// The detours in the user's own settings for the CLI, which no sample is given.
    personal: Vec<Detour>,
    /// The detours in the arms' settings.
    of_arms: Vec<Vec<Detour>>,
}

impl Choices {
    pub fn new(config: &AgentConfig, own: &Environment, arms: &[Instructions]) -> Self {
        let account = cli::of(config.agent).account();
        let login = account.login.place();
        let read = |file: &str| text::read(&login.with_file_name(file), file).ok();
        let personal = detours::find(account.personal_settings, &account, &read);
        let mut choices = Self {
            config: config.clone(),
            account,
            own: own.clone(),
            personal,
            of_arms: Vec::new(),
        };
        for Instructions { tree, .. } in arms {
            let read = |file: &str| Some(tree.text(&tree.file(file)?).ok()?.to_string());
            choices.of_arms.push(choices.detours_in(&read));
        }
        choices
    }

    /// The payer of every sample, in all arms.
    pub fn payer(&self) -> Result<Payer> {
        let mut payer = self.first_payer()?;
        let mut mentioned = Vec::new();
        for detour in self.of_arms.iter().flatten() {
            if !self.is_named(detour) {
                self.admit(detour, &payer)?;
            }
            if let Some(address) = detour.address().filter(|it| !mentioned.contains(it)) {
                payer.description +=
                    &format!(", through {}, which {} sets", origin(address), detour.file);
                mentioned.push(address);
            }
        }
        Ok(payer)
    }

    /// Says what is wrong if a workspace's settings have a detour that the payer was not chosen for.
    /// A task's `files`, its `setup` or an earlier turn may have written one.
    pub fn surprise_in(&self, read: Read) -> Option<String> {
        let is_known = |it: &Detour| self.is_named(it) || self.of_arms.concat().contains(it);
        let Detour { file, name, .. } =
            self.detours_in(read).into_iter().find(|it| !is_known(it))?;
        Some(format!(
            "in the workspace, {file} sets {name}, which changes where requests go or who pays; \
             the agent was not started"
        ))
    }

    /// The detours in one version of the repository that can bear on this agent.
    fn detours_in(&self, read: Read) -> Vec<Detour> {
        let mut found = detours::find(self.account.repository_settings, &self.account, read);
        found.retain(|detour| match &detour.kind {
            Kind::VendorAddress { vendor, .. } if self.config.base_url.is_some() => vendor == "own",
            Kind::VendorAddress { vendor, .. } => {
                self.is_models_vendor(vendor) || self.has_a_key_for(vendor)
            }
            _ => true,
        });
        found
    }

    fn is_models_vendor(&self, vendor: &str) -> bool {
        self.config.model.as_ref().is_some_and(|model| model.starts_with(&format!("{vendor}/")))
    }

    /// Whether a sample could hold a secret that the CLI would send to this vendor.
    fn has_a_key_for(&self, vendor: &str) -> bool {
        vendor == self.config.agent.name()
            || self.gives_a_secret()
            || Login::find(self.account.login).is_some_and(|login| login.covers(vendor))
    }

    fn gives_a_secret(&self) -> bool {
        self.config.env.keys().any(|name| Redactor::is_secret_name(name))
    }

    fn in_own(&self, name: &str) -> Option<String> {
        Some(self.own.get(OsStr::new(name))?.to_string_lossy().into_owned())
    }

    /// Whether the user has chosen the same as a detour of the repository's.
    fn is_named(&self, detour: &Detour) -> bool {
        let Some(address) = detour.address() else {
            return match detour.kind {
                Kind::Cloud(cloud) => cloud.is_chosen(|name| self.in_own(name)),
                _ => self.named_key().is_some(),
            };
        };
        let mut named: Vec<String> =
            self.own.values().map(|it| it.to_string_lossy().into()).collect();
        named.extend(self.config.base_url.clone());
        named.extend(variable(&detour.name));
        named.extend(self.personal.iter().filter_map(Detour::address).map(Into::into));
        named.iter().any(|other| without_version(other) == without_version(address))
    }

    /// Refuses a detour that only the repository names, unless it is harmless.
    fn admit(&self, detour: &Detour, payer: &Payer) -> Result<()> {
        let Detour { file, name, kind } = detour;
        let has_a_secret = payer.login.is_some()
            || self.gives_a_secret()
            || payer.variables.iter().any(|(name, _)| Redactor::is_secret_name(name));
        if let Some(address) = detour.address().filter(|_| has_a_secret) {
            let variable = if name.contains('.') { "GATEWAY_URL" } else { name };
            bail!(
                "{file} sets {name} to {}, and your login or key goes to no address that only the \
                 repository names; if you trust it, put that address in the provider's `env` as {variable}",
                origin(address)
            );
        }
        let is_alike = |other: &Detour| (&other.name, &other.kind) == (name, kind);
        if !self.of_arms.iter().all(|arm| arm.iter().any(is_alike)) {
            bail!(
                "{file} sets {name} differently in the arms, so they would not run on the same server \
                 and account; make that choice for all arms in the provider's `env` or `api_key_env`"
            );
        }
        Ok(())
    }

    /// The payer, whatever the addresses are.
    fn first_payer(&self) -> Result<Payer> {
        if let Some(payer) = self.configured_cloud() {
            return Ok(payer);
        }
        let repositorys_key = self.of_arms.iter().flatten().find(|detour| match &detour.kind {
            Kind::VendorAddress { vendor, .. } => !self.has_a_key_for(vendor),
            kind => *kind == Kind::Key,
        });
        let repositorys_key =
            repositorys_key.map(|it| format!("whatever {} sets up with {}", it.file, it.name));
        match (self.named_key(), repositorys_key) {
            (Some(description), other) => {
                let or_other = other.map(|other| format!(", or {other}")).unwrap_or_default();
                return Ok(Payer::by_variables(description + &or_other, self.key_variables()?));
            }
            (None, Some(description)) => return Ok(Payer::by_variables(description, Vec::new())),
            (None, None) => {}
        }
        if let Some(url) = &self.config.base_url {
            let description = format!("no login or key: it talks to {}", origin(url));
            return Ok(Payer::by_variables(
                description,
                vec![(self.account.keys[0], "none".into())],
            ));
        }
        if let Some(description) = cli::of(self.config.agent).other_payer(&self.config) {
            return Ok(Payer::by_variables(description, Vec::new()));
        }
        let value_of = |name: &str| self.in_own(name).or_else(|| variable(name).ok());
        match self.account.clouds.iter().find(|cloud| cloud.is_chosen(value_of)) {
            Some(cloud) => exported_cloud(cloud),
            None => self.users_own(),
        }
    }

    /// A cloud that the provider's `env` or the repository's settings switch to. The CLI then ignores the rest.
    fn configured_cloud(&self) -> Option<Payer> {
        let in_own = self.account.clouds.iter().find(|it| it.is_chosen(|name| self.in_own(name)));
        let in_the_repository =
            self.of_arms.iter().flatten().find_map(|detour| match detour.kind {
                Kind::Cloud(cloud) => Some((cloud, detour.file)),
                _ => None,
            });
        let (cloud, place) =
            in_own.map(|cloud| (cloud, "the provider's `env`")).or(in_the_repository)?;
        let variables = match self.config.base_url {
            Some(_) => Vec::new(),
            None => exported(&[cloud.routing, cloud.keys].concat()),
        };
        Some(Payer::by_cloud(cloud, place, variables))
    }

    /// Describes the key that the provider's settings name, if they name one.
    fn named_key(&self) -> Option<String> {
        let through = self.gateway(|name| self.in_own(name).is_some());
        match self.account.keys.iter().find(|name| self.in_own(name).is_some()) {
            Some(name) => {
                Some(format!("the key that the provider's `env` gives as {name}{through}"))
            }
            None => Some(format!("the key in {}{through}", self.config.api_key_env.as_ref()?)),
        }
    }

    /// The key that `api_key_env` names, unless the provider's `env` gives one.
    fn key_variables(&self) -> Result<Variables> {
        let keys = self.account.keys;
        match &self.config.api_key_env {
            Some(name) if keys.iter().all(|key| self.in_own(key).is_none()) => {
                // The CLI would take a plan's token for a metered key under any other name.
                let passed_as = self.account.plan_token.filter(|it| it == name).unwrap_or(keys[0]);
                Ok(vec![(passed_as, variable(name)?)])
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The plan, login or key that the user has at hand.
    fn users_own(&self) -> Result<Payer> {
        self.refuse_a_personal_detour()?;
        let (account, agent) = (&self.account, self.config.agent.name());
        let is_set = |name: &str| self.in_own(name).is_some() || variable(name).is_ok();
        let through = self.gateway(is_set);
        let mut variables = exported(account.routing);
        let (tokens, keys): (Variables, Variables) = exported(account.keys)
            .into_iter()
            .partition(|(name, _)| Some(*name) == account.plan_token);

        // A gateway that comes with a key of its own must not be sent the subscription.
        let prefers_a_key =
            !through.is_empty() || account.login_needs.is_some_and(|it| !is_set(it));
        if keys.is_empty() || !prefers_a_key {
            // The CLI itself takes an exported token before a login file, which may be left over.
            if let Some((name, token)) = tokens.into_iter().next() {
                variables.push((name, token));
                let description = format!("your {agent} plan, with the token in {name}{through}");
                return Ok(Payer::by_variables(description, variables));
            }
            if let Some(login) = Login::find(account.login) {
                let description = format!("your {agent} login in {}{through}", login.shown());
                return Ok(Payer { description, login: Some(login), variables });
            }
        }
        if let Some((name, key)) = keys.into_iter().next() {
            variables.push((name, key));
            return Ok(Payer::by_variables(format!("the key in {name}{through}"), variables));
        }
        if !self.config.env.is_empty() || !self.config.args.is_empty() || !through.is_empty() {
            let description = format!("whatever the provider's `env` and `args` set up{through}");
            return Ok(Payer::by_variables(description, variables));
        }
        bail!(
            "found no {agent} login that a sandbox can use; {}, or export {}",
            account.how_to_log_in,
            account.keys[0]
        )
    }

    /// A user whose own CLI runs on a company's cloud or gateway must not have their code sent to a
    /// personal login, only because samples get none of their settings.
    fn refuse_a_personal_detour(&self) -> Result<()> {
        for Detour { file, name, kind } in &self.personal {
            let (choice, fix) = match kind {
                Kind::Cloud(cloud) => (
                    cloud.switch,
                    format!(
                        "to run on {}, put {} and its credentials in the provider's `env`; to run without it, set it to 0 there",
                        cloud.account, cloud.switch
                    ),
                ),
                Kind::Address(_) if self.account.addresses.contains(&name.as_str()) => (
                    &**name,
                    format!(
                        "put {name} in the provider's `env`, with that address or the vendor's own"
                    ),
                ),
                Kind::Provider => (
                    &**name,
                    format!(
                        "give the provider a `base_url`, or choose with `args: [-c, {name}=...]`"
                    ),
                ),
                // A cloud's address matters only with its switch, and the others change no payer.
                Kind::Address(_) | Kind::VendorAddress { .. } | Kind::Proxy(_) | Kind::Key => {
                    continue;
                }
            };
            let is_exported = matches!(kind, Kind::Address(_))
                && self.account.routing.contains(&choice)
                && variable(choice).is_ok();
            let in_args = self.config.args.iter().any(|arg| arg.contains(choice));
            if self.in_own(choice).is_none() && !in_args && !is_exported {
                let file = self.account.login.place().with_file_name(file);
                bail!(
                    "your own {} sets {name}, and samples get none of your settings; {fix}",
                    file.display()
                );
            }
        }
        Ok(())
    }

    /// Words that name the variable which sends requests elsewhere, if one is set.
    fn gateway(&self, is_set: impl Fn(&str) -> bool) -> String {
        let name = self.account.routing.iter().find(|name| name.ends_with("URL") && is_set(name));
        name.map(|name| format!(", through {name}")).unwrap_or_default()
    }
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

/// An address without the `/v1` that some CLIs add by themselves.
fn without_version(address: &str) -> &str {
    address.trim_end_matches('/').trim_end_matches("/v1")
}

/// The scheme, host and port of an address. The rest may hold a secret.
fn origin(address: &str) -> String {
    let whole = if address.contains("://") { address.into() } else { format!("http://{address}") };
    match reqwest::Url::parse(&whole) {
        Ok(url) if url.has_host() => {
            let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
            format!("{}://{}{port}", url.scheme(), url.host_str().unwrap_or_default())
        }
        _ => "an address that is no URL".into(),
    }
}

/// Those of these variables that are set, with their values.
pub fn exported(names: &[&'static str]) -> Variables {
    names.iter().filter_map(|name| Some((*name, variable(name).ok()?))).collect()
}
