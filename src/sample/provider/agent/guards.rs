//! What a repository's own settings may refuse an agent. They tell a call that the repository blocked
//! from one that failed, or that the way in which the CLI was started denied.

use super::decoded::settings_file;
use crate::model::instructions::Host;
use serde_json::Value;
use std::path::Path;

/// The folders in which a guard is code: OpenCode's plugins, and Codex's rules.
const CODE_FOLDERS: [&str; 3] = [".opencode/plugin", ".opencode/plugins", ".codex/rules"];

#[derive(Debug, Default)]
pub struct Guards {
    /// Each file that holds the host's permissions.
    settings: Vec<Value>,
    /// The text of every guard that is code.
    pub code: String,
}

impl Guards {
    pub fn read(host: &Host, repo: &Path) -> Self {
        let texts = host.permissions.iter().filter_map(|name| settings_file(repo, name));
        let settings = texts.filter_map(|text| json5::from_str(&text).ok()).collect();
        let mut code = String::new();
        for folder in CODE_FOLDERS {
            for entry in repo.join(folder).read_dir().into_iter().flatten().flatten() {
                let name = format!("{folder}/{}", entry.file_name().display());
                code.extend(settings_file(repo, &name));
            }
        }
        Self { settings, code }
    }

    /// The values that the settings have at any of these JSON pointers.
    pub fn values<'a>(&'a self, pointers: &'a [&str]) -> impl Iterator<Item = &'a Value> {
        self.settings
            .iter()
            .flat_map(|it| pointers.iter().filter_map(|pointer| it.pointer(pointer)))
    }

    /// The entries of the lists that the settings have at any of these JSON pointers.
    pub fn listed<'a>(&'a self, pointers: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.values(pointers).filter_map(Value::as_array).flatten().filter_map(Value::as_str)
    }
}
