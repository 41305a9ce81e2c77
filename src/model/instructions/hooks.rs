//! The hooks that a repository declares for a host, read from the structure of the host's settings.

use super::Instructions;
use super::hosts::{Hooks, Host};
use super::scripts::Script;
use crate::support::path;
use crate::support::text::quote;
use crate::support::yaml::one_or_many;
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeSet;

/// The keys of a hook that hold a command line or a program. Copilot has all four.
const COMMAND_KEYS: [&str; 4] = ["command", "bash", "powershell", "exec"];

/// One hook that a host runs.
pub struct Hook {
    /// The file that declares the hook.
    pub file: String,
    /// The scripts that the hook starts. Some of them may not exist.
    pub scripts: Vec<Script>,
    /// The other files that steer the hook or the agent, such as a document that the hook prints.
    pub inputs: Vec<String>,
}

impl Instructions {
    /// The hooks of one host. Settings that cannot be parsed declare none, as they do for the host.
    pub fn hooks(&self, host: &Host) -> Result<Vec<Hook>> {
        let mut hooks = Vec::new();
        for source in host.hooks {
            for file in self.files_of(source) {
                match source {
                    Hooks::InSettings(_) => {
                        let Ok(settings) = self.settings_in(&file) else { continue };
                        self.add_commands(&file, &settings["hooks"], &mut hooks);
                    }
                    Hooks::InFrontMatter(_) => {
                        let Some(real) = self.tree.file(&file) else { continue };
                        if let Some(declared) = self.document(&real)?.front.get("hooks") {
                            self.add_commands(&file, declared, &mut hooks);
                        }
                    }
                    Hooks::Modules(_) => hooks.push(Hook::of_module(&file, file.clone())),
                    Hooks::ListedModules(_) => {
                        let Ok(settings) = self.settings_in(&file) else { continue };
                        hooks.extend(listed_modules(&file, &settings["plugin"]));
                    }
                }
            }
        }
        Ok(hooks)
    }

    /// Every file that makes up a host's hooks: their declarations, their scripts, the helpers of
    /// those scripts, and their inputs.
    pub fn hook_files(&self, host: &Host) -> Result<BTreeSet<String>> {
        let mut files = BTreeSet::new();
        let mut scripts = Vec::new();
        for hook in self.hooks(host)? {
            files.insert(hook.file);
            files.extend(hook.inputs);
            scripts.extend(hook.scripts.into_iter().map(|script| script.path));
        }
        files.extend(self.with_helpers(scripts)?);
        Ok(self.with_link_targets(files.into_iter().collect()))
    }

    /// The files that exist in one of the places where a host looks for hooks.
    pub(super) fn files_of(&self, source: &Hooks) -> Vec<String> {
        let (places, extensions): (&[&str], &[&str]) = match source {
            Hooks::InSettings(places) | Hooks::ListedModules(places) => (places, &["json"]),
            Hooks::InFrontMatter(places) => (places, &["md"]),
            Hooks::Modules(places) => (places, &["js", "ts"]),
        };
        let mut files = Vec::new();
        for place in places {
            if self.tree.file(place).is_some() {
                files.push(place.to_string());
            }
            let inside = self.tree.walk(place).into_iter().map(|(seen, _)| seen);
            files.extend(inside.filter(|seen| extensions.contains(&&*path::extension(seen))));
        }
        files
    }

    /// Adds each hook below `declared`. Hosts differ in how they group hooks by event and by tool,
    /// so a hook is any object that has a command.
    fn add_commands(&self, file: &str, declared: &Value, hooks: &mut Vec<Hook>) {
        let lines: Vec<String> =
            COMMAND_KEYS.iter().filter_map(|key| command_line(declared, key)).collect();
        for line in &lines {
            let cwd = declared["cwd"].as_str().unwrap_or_default();
            let (scripts, inputs) = self.files_in_line(line, cwd, path::parent(file));
            hooks.push(Hook { file: file.into(), scripts, inputs });
        }
        match declared {
            Value::Array(items) => items.iter().for_each(|it| self.add_commands(file, it, hooks)),
            Value::Object(map) if lines.is_empty() => {
                map.values().for_each(|it| self.add_commands(file, it, hooks));
            }
            _ => {}
        }
    }
}

impl Hook {
    fn of_module(file: &str, path: String) -> Self {
        let scripts = vec![Script { path, is_required: true }];
        Self { file: file.into(), scripts, inputs: Vec::new() }
    }
}

/// The command under one key of a hook, as a shell line. A hook with `args` is started with no shell.
fn command_line(hook: &Value, key: &str) -> Option<String> {
    let command = hook[key].as_str()?;
    if key != "exec" && !hook["args"].is_array() {
        return Some(command.into());
    }
    let arguments = one_or_many(&hook["args"]).iter().filter_map(Value::as_str);
    let words = [command].into_iter().chain(arguments).map(|word| {
        // The host itself expands a variable such as `${CLAUDE_PROJECT_DIR}`.
        if word.contains('$') && !word.contains('"') { format!("\"{word}\"") } else { quote(word) }
    });
    Some(words.collect::<Vec<_>>().join(" "))
}

/// The entries of a list of plugins that are paths. The others are packages.
fn listed_modules(file: &str, list: &Value) -> Vec<Hook> {
    let mut hooks = Vec::new();
    for entry in one_or_many(list) {
        // An entry with options is a pair of the module and its options.
        let Some(written) = entry.as_str().or(entry[0].as_str()) else { continue };
        let written = written.strip_prefix("file://").unwrap_or(written);
        let module = path::join(path::parent(file), written);
        if written.starts_with('.') && path::is_inside(&module) {
            hooks.push(Hook::of_module(file, module));
        }
    }
    hooks
}
