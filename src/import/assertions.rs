//! One assertion of an `evals.json`, as a check.

use super::case::regex;
use crate::text::{self, static_regex};
use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

const PROSE: [&str; 7] =
    ["text", "description", "assertion", "expectation", "criterion", "criteria", "check"];
/// The kinds that a program decides, which prose beside them only describes.
const FINDS: [&str; 5] = ["contains", "includes", "regex", "matches", "icontains"];
const LACKS: [&str; 6] =
    ["not_contains", "does_not_contain", "excludes", "absence", "not_regex", "not_matches"];
const RUNS_CODE: [&str; 7] =
    ["script", "command", "code", "python", "javascript", "shell", "exit_code"];

/// The first of these keys that holds some text.
pub fn first_text<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().filter_map(|key| object[key].as_str()).map(str::trim).find(|text| !text.is_empty())
}

/// What to name its check after.
pub fn name(assertion: &Value) -> String {
    let own =
        first_text(assertion, &["name", "id"]).filter(|name| name.contains(char::is_alphabetic));
    let words = own.or(assertion.as_str()).or(first_text(assertion, &PROSE));
    words.map_or_else(|| assertion.to_string(), Into::into)
}

pub fn check(assertion: &Value) -> Result<Value> {
    let kind = assertion["type"].as_str().unwrap_or_default().to_lowercase().replace('-', "_");
    let is_negative = LACKS.contains(&&*kind);
    ensure!(!RUNS_CODE.contains(&&*kind), "it runs code of its own; write a `verify` check");
    let value = first_text(assertion, &["value", "pattern"]);
    let prose = assertion
        .as_str()
        .map(str::trim)
        .or(first_text(assertion, &PROSE))
        .filter(|it| !it.is_empty());
    let is_about_a_file = first_text(assertion, &["file", "path"]);
    match (value, prose) {
        (Some(value), _) if is_negative || FINDS.contains(&&*kind) => {
            let is_a_pattern = kind.contains("regex")
                || kind.contains("matches")
                || assertion["pattern"].is_string();
            let pattern = if is_a_pattern { value.into() } else { regex::escape(value) };
            let pattern = regex(&pattern, if kind == "icontains" { "i" } else { "" })?;
            let not = if is_negative { "not_" } else { "" };
            Ok(match is_about_a_file {
                Some(file) => json!({ format!("{not}changed"): file, "adding": pattern }),
                None => json!({ format!("{not}matches"): pattern }),
            })
        }
        (_, Some(prose)) => {
            static_regex!(
                DENIES,
                r"(?i)\b(no|not|never|without|avoids?|absent|free|omits?)\b|n['’]t\b"
            );
            ensure!(
                !is_negative || DENIES.is_match(prose),
                "its kind is `{kind}`, and its words do not say what must be absent"
            );
            Ok(json!({ "judge": prose }))
        }
        // A name that is a whole sentence is its prose.
        (None, None) => {
            match first_text(assertion, &["name"]).filter(|name| name.split(' ').count() > 2) {
                Some(sentence) if kind.is_empty() => Ok(json!({ "judge": sentence })),
                _ => bail!("it does not say in words what must hold"),
            }
        }
        (Some(_), None) => bail!("its kind `{}` has no counterpart", text::excerpt(&kind, 40)),
    }
}
