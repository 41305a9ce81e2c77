//! The entries of a CLI's settings that send its requests elsewhere, or have someone else pay for them.

use super::clouds::Cloud;
use super::{Account, cli};
use crate::model::config::AgentKind;
use crate::model::instructions::parse_settings;
use crate::support::text::static_regex;
use indexmap::IndexMap;
use serde_json::Value;

const PROXIES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];

/// One place in a CLI's settings that can hold a detour. Each variant starts with its files.
pub enum Source {
    /// Variables under the key `env`. A later file overrides an earlier one.
    Variables(&'static [&'static str]),
    /// Files of `NAME=value` lines. Only their addresses count, since prunecheck sets how the CLI logs in.
    Dotenv(&'static [&'static str]),
    /// A top-level key that holds a command which prints a key.
    KeyHelper(&'static [&'static str], &'static str),
    /// The JSON pointer of a setting, and the value with which it chooses a cloud.
    CloudChoice(&'static [&'static str], &'static str, &'static str, &'static Cloud),
    /// A top-level key that chooses a model provider by name or address, and the value for the CLI's own.
    ProviderChoice(&'static [&'static str], &'static str, &'static str),
    /// OpenCode's table of vendors, each of which may have an address.
    Vendors(&'static [&'static str]),
}

/// One entry of a settings file that changes where requests go, or who pays.
#[derive(Clone, PartialEq)]
pub struct Detour {
    pub file: &'static str,
    /// The name of the variable or the setting.
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Cloud(&'static Cloud),
    Address(String),
    /// An address for the models of one vendor.
    VendorAddress {
        vendor: String,
        address: String,
    },
    Proxy(String),
    /// A key, or a command that prints one.
    Key,
    /// A model provider other than the CLI's own.
    Provider,
}

impl Detour {
    /// The address that it sends requests to or through, if it is about one.
    pub fn address(&self) -> Option<&str> {
        match &self.kind {
            Kind::Address(address) | Kind::Proxy(address) | Kind::VendorAddress { address, .. } => {
                Some(address)
            }
            Kind::Cloud(_) | Kind::Key | Kind::Provider => None,
        }
    }
}

/// Gives the text of a settings file, or `None` if there is no such file.
pub type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The detours in these sources. A file that cannot be parsed has none, as it has none for the CLI.
pub fn find(sources: &[Source], account: &Account, read: Read) -> Vec<Detour> {
    // Several files may set one name, and the last of them decides.
    let mut by_name: IndexMap<String, Option<Detour>> = IndexMap::new();
    for source in sources {
        for file in source.files() {
            let Some(text) = read(file) else { continue };
            for (name, kind) in source.entries(file, &text, account) {
                by_name.insert(name.clone(), kind.map(|kind| Detour { file, name, kind }));
            }
        }
    }
    by_name.into_values().flatten().collect()
}

impl Source {
    fn files(&self) -> &'static [&'static str] {
        match self {
            Self::Variables(files)
            | Self::Dotenv(files)
            | Self::KeyHelper(files, _)
            | Self::CloudChoice(files, ..)
            | Self::ProviderChoice(files, ..)
            | Self::Vendors(files) => files,
        }
    }

    /// The names that one file sets, each with the kind of detour that it is, if it is one.
    fn entries(&self, file: &str, text: &str, account: &Account) -> Vec<(String, Option<Kind>)> {
        let settings = parse_settings(file, text).unwrap_or_default();
        let mut entries = Vec::new();
        match *self {
            Self::Variables(_) => {
                for (name, value) in settings["env"].as_object().into_iter().flatten() {
                    let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
                    entries.push((name.clone(), of_variable(name, &value, account)));
                }
            }
            Self::Dotenv(_) => {
                static_regex!(
                    LINE,
                    r#"(?m)^\s*(?:export\s+)?(\w+)[ \t]*[=:][ \t]*["'`]?([^"'`#\s]*)"#
                );
                for line in LINE.captures_iter(text) {
                    entries.push((line[1].into(), of_address(&line[1], &line[2], account)));
                }
            }
            Self::KeyHelper(_, key) if settings[key].is_string() => {
                entries.push((key.into(), Some(Kind::Key)))
            }
            Self::CloudChoice(_, pointer, value, cloud)
                if settings.pointer(pointer) == Some(&value.into()) =>
            {
                entries.push((pointer[1..].replace('/', "."), Some(Kind::Cloud(cloud))));
            }
            Self::ProviderChoice(_, key, own)
                if settings[key].is_string() && settings[key] != own =>
            {
                entries.push((key.into(), Some(Kind::Provider)));
            }
            Self::Vendors(_) => {
                for (vendor, entry) in settings["provider"].as_object().into_iter().flatten() {
                    add_addresses(vendor, format!("provider.{vendor}"), entry, &mut entries);
                }
            }
            Self::KeyHelper(..) | Self::CloudChoice(..) | Self::ProviderChoice(..) => {}
        }
        entries
    }
}

/// Whether a variable in a CLI's environment could change where its requests go, or who pays. Any
/// variable that bears the CLI's name could, since it may point to other settings.
pub fn is_steered_by(agent: AgentKind, name: &str, value: &str) -> bool {
    let account = cli::of(agent).account();
    name.starts_with(&format!("{}_", agent.name().to_uppercase()))
        || account.routing.contains(&name)
        || of_variable(name, value, &account).is_some()
}

fn of_variable(name: &str, value: &str, account: &Account) -> Option<Kind> {
    if let Some(cloud) = account.clouds.iter().find(|cloud| cloud.switch == name) {
        return cloud.is_chosen(|_| Some(value.into())).then_some(Kind::Cloud(cloud));
    }
    if account.keys.contains(&name) && !value.is_empty() {
        return Some(Kind::Key);
    }
    of_address(name, value, account)
}

fn of_address(name: &str, value: &str, account: &Account) -> Option<Kind> {
    let mut of_clouds = account.clouds.iter().flat_map(|cloud| cloud.routing);
    if value.is_empty() || Some(value.trim_end_matches('/')) == account.own_address {
        None
    } else if PROXIES.contains(&&*name.to_uppercase()) {
        Some(Kind::Proxy(value.into()))
    } else if account.addresses.contains(&name)
        || name.ends_with("URL") && of_clouds.any(|it| *it == name)
    {
        Some(Kind::Address(value.into()))
    } else {
        None
    }
}

/// Adds the addresses at any depth of a vendor's entry, since each of its models may have its own.
fn add_addresses(
    vendor: &str,
    place: String,
    entry: &Value,
    entries: &mut Vec<(String, Option<Kind>)>,
) {
    for (key, value) in entry.as_object().into_iter().flatten() {
        let name = format!("{place}.{key}");
        match value.as_str() {
            // Such an address comes from the provider's `env`.
            Some(address) if address.starts_with("{env:") => {}
            Some(address)
                if ["api", "baseURL", "endpoint", "enterpriseUrl"].contains(&key.as_str()) =>
            {
                let kind = Kind::VendorAddress { vendor: vendor.into(), address: address.into() };
                entries.push((name, Some(kind)));
            }
            _ => add_addresses(vendor, name, value, entries),
        }
    }
}
