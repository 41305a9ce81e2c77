//! What a repository's settings change about a host's loading.

use super::hosts::{Effect, Hooks, Host, Limit};
use super::{Instructions, Problem};
use crate::support::path::{self, Glob};
use crate::support::yaml::one_or_many;
use anyhow::Result;
use serde_json::Value;

impl Instructions {
    /// The most bytes of instructions that the host takes here.
    pub fn cap(&self, host: &Host) -> Option<u64> {
        let Some(Limit::Bytes(usual)) = host.limit else { return None };
        Some(self.values(host, Effect::SetsLimit).iter().find_map(Value::as_u64).unwrap_or(usual))
    }

    /// The paths that the host's settings list to this effect, from all its files together.
    pub(super) fn listed(&self, host: &Host, effect: Effect) -> Vec<Glob> {
        let mut globs = Vec::new();
        for value in self.values(host, effect) {
            let written = one_or_many(&value).iter().filter_map(Value::as_str);
            globs.extend(written.filter_map(|text| Glob::try_from(text.to_owned()).ok()));
        }
        globs
    }

    fn values(&self, host: &Host, effect: Effect) -> Vec<Value> {
        let mut values = Vec::new();
        for key in host.keys.iter().filter(|key| key.effect == effect) {
            let files = key.files.iter().filter_map(|file| self.settings_in(file).ok());
            values.extend(files.filter_map(|settings| settings.pointer(key.pointer).cloned()));
        }
        values
    }

    pub(super) fn unreadable_settings(&self, host: &Host) -> Vec<Problem> {
        let with_keys = host.keys.iter().flat_map(|key| key.files);
        let mut files: Vec<String> = with_keys.map(|file| file.to_string()).collect();
        // A host that also reads another's hooks leaves it to that host to report the file.
        let is_its_own = |file: &String| host.settings.iter().any(|it| path::is_within(file, it));
        for source in host.hooks.iter().filter(|source| matches!(source, Hooks::InSettings(_))) {
            files.extend(self.files_of(source).into_iter().filter(is_its_own));
        }
        let mut problems = Vec::new();
        for file in files {
            if let Err(why) = self.settings_in(&file) {
                problems.push(Problem::UnreadableSettings { file, why: why.to_string() });
            }
        }
        problems
    }

    /// Null for a file that is missing or empty.
    pub(super) fn settings_in(&self, file: &str) -> Result<Value> {
        let Some(real) = self.tree.file(file) else { return Ok(Value::Null) };
        parse_settings(file, &self.tree.text(&real)?)
    }
}

/// Parses a host's settings, which are TOML or JSON with comments. An empty file is null.
pub fn parse_settings(file: &str, text: &str) -> Result<Value> {
    Ok(match path::extension(file).as_str() {
        _ if text.trim().is_empty() => Value::Null,
        "toml" => toml::from_str(text)?,
        _ => json5::from_str(text)?,
    })
}
