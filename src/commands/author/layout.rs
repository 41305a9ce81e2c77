//! A pack's text, laid out as a person would write it: one line for each check.

use super::{Draft, DraftTask};
use crate::support::text;
use crate::support::yaml::{self, scalar};
use anyhow::Result;
use indexmap::IndexMap;
use serde_yaml::Value;

pub(super) fn pack_text(draft: &Draft) -> Result<String> {
    let mut text = String::from("# yaml-language-server: $schema=../schemas/pack.json\n");
    text += &comment(&draft.note, "");
    let mut defaults = draft.defaults.clone();
    let skips = defaults.shift_remove("skip").unwrap_or_default();
    if !defaults.is_empty() {
        text += &yaml::to_string(&defaults)?;
    }
    if !draft.tasks.is_empty() {
        let tasks: Vec<String> = draft.tasks.iter().map(task_text).collect::<Result<_>>()?;
        text += &format!("tasks:\n{}", tasks.join("\n"));
    }
    if let Some(skips) = skips.as_sequence().filter(|skips| !skips.is_empty()) {
        text += "skip:\n";
        text.extend(skips.iter().map(|skip| format!("  - {}\n", on_one_line(skip))));
    }
    Ok(text)
}

/// One entry of a pack's `tasks`.
pub fn task_text(task: &DraftTask) -> Result<String> {
    let mut keys = task.keys.clone();
    let checks = keys.shift_remove("checks").unwrap_or_default();
    let mut text = comment(&task.note, "  ");
    for (number, line) in yaml::to_string(&keys)?.lines().enumerate() {
        text += match number {
            0 => "  - ",
            _ if line.is_empty() => "",
            _ => "    ",
        };
        text += &format!("{line}\n");
    }
    text += "    checks:\n";
    for (name, check) in checks.as_mapping().into_iter().flatten() {
        text += &format!("      {}: {}\n", on_one_line(name), on_one_line(check));
    }
    Ok(text)
}

fn comment(note: &str, indent: &str) -> String {
    note.lines()
        .map(|line| format!("{indent}# {}\n", text::excerpt(&text::inert(line), 300)))
        .collect()
}

pub(super) fn on_one_line(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Sequence(items) => {
            format!("[{}]", items.iter().map(on_one_line).collect::<Vec<_>>().join(", "))
        }
        Value::Mapping(entries) => {
            let entry = |(key, value)| format!("{}: {}", on_one_line(key), on_one_line(value));
            format!("{{ {} }}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        other => plain(other),
    }
}

/// A name as it is read, even if YAML takes it for a number.
pub(super) fn plain(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.into(),
        None => yaml::to_string(value).unwrap_or_default().trim_end().into(),
    }
}

/// A check's kind comes first, and then the keys that refine it.
pub fn in_reading_order(check: &serde_json::Value) -> IndexMap<&str, serde_json::Value> {
    let entries = check.as_object().into_iter().flatten();
    let mut keys: IndexMap<_, _> = entries.map(|(key, value)| (&**key, value.clone())).collect();
    keys.sort_by_cached_key(|key, _| ["adding", "before", "force"].contains(key));
    keys
}
