//! Whether a tool's name and arguments are those that a check asks for.

use crate::support::text;
use serde_json::Value;

/// Ignores case and punctuation; a `*` at the end stands for anything.
pub fn same_name(wanted: &str, found: &str) -> bool {
    if wanted.ends_with('*') {
        plain(found).starts_with(&plain(wanted))
    } else {
        plain(found) == plain(wanted)
    }
}

fn plain(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// Agents write one MCP tool as `mcp__docs__get`, `mcp_docs_get`, `docs_get` and `docs-get`.
pub fn same_tool(wanted: &str, found: &str) -> bool {
    let server_and_tool = found.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    same_name(without_mcp(wanted), without_mcp(found))
        || server_and_tool.is_some_and(|(_, tool)| same_name(wanted, tool))
}

fn without_mcp(name: &str) -> &str {
    name.strip_prefix("mcp_").unwrap_or(name)
}

pub fn arguments_match(wanted: Option<&Value>, found: Option<&Value>) -> bool {
    wanted.is_none_or(|wanted| found.is_some_and(|found| holds(found, wanted)))
}

/// Maps match by the keys given, and text as whole words within the argument.
fn holds(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, wanted)| found.get(key).is_some_and(|found| holds(found, wanted))),
        (_, Value::Array(wanted)) => wanted.iter().all(|wanted| holds(found, wanted)),
        (Value::Array(found), _) => found.iter().any(|found| holds(found, wanted)),
        (Value::Object(found), _) => found.values().any(|found| holds(found, wanted)),
        (Value::String(found), Value::String(wanted)) => {
            holds_words(&text::fold(found), &text::fold(wanted))
        }
        _ => found.to_string().trim_matches('"') == wanted.to_string().trim_matches('"'),
    }
}

fn holds_words(text: &str, words: &str) -> bool {
    text.match_indices(words).any(|(start, _)| {
        !run_together(&text[..start], words) && !run_together(words, &text[start + words.len()..])
    })
}

fn run_together(left: &str, right: &str) -> bool {
    left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
}
