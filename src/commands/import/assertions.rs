//! One assertion of an `evals.json`, as a check.

use super::case::regex;
use crate::support::text::{self, static_regex};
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

/// `exists` says whether a file is there before the agent starts.
pub fn check(assertion: &Value, exists: impl Fn(&str) -> bool) -> Result<Value> {
    let kind = assertion["type"].as_str().unwrap_or_default().to_lowercase().replace('-', "_");
    ensure!(!RUNS_CODE.contains(&&*kind), "it runs code of its own; write a `verify` check");
    let is_negated = ["negate", "negated", "not"].iter().any(|key| assertion[key] == true);
    let is_negative = LACKS.contains(&&*kind) != is_negated;
    let is_literal = LACKS.contains(&&*kind) || FINDS.contains(&&*kind);
    let is_a_pattern =
        kind.contains("regex") || kind.contains("matches") || assertion["pattern"].is_string();

    // Under such a kind, a `text` that is no sentence is what to look for.
    let text = assertion["text"]
        .as_str()
        .filter(|text| is_a_pattern || text.split_whitespace().count() < 4);
    let value = ["value", "pattern"].iter().find_map(|key| assertion[key].as_str()).or(text);
    if let Some(value) = value.filter(|_| is_literal) {
        let pattern = pattern(assertion, &kind, value, is_a_pattern)?;
        let not = if is_negative { "not_" } else { "" };
        let Some(file) = first_text(assertion, &["file", "path"]) else {
            return Ok(json!({ format!("{not}matches"): pattern }));
        };
        ensure!(
            !exists(file),
            "{file} is there from the start, and a check sees only what is added to it"
        );
        return Ok(json!({ format!("{not}changed"): file, "adding": pattern }));
    }

    // A name that is a whole sentence is its prose.
    let sentence = first_text(assertion, &["name"])
        .filter(|name| kind.is_empty() && name.split(' ').count() > 2);
    let prose = assertion.as_str().map(str::trim).or(first_text(assertion, &PROSE)).or(sentence);
    let Some(prose) = prose.filter(|prose| !prose.is_empty()) else {
        ensure!(kind.is_empty(), "its kind `{}` has no counterpart", text::excerpt(&kind, 40));
        bail!("it does not say in words what must hold");
    };
    static_regex!(DENIES, r"(?i)\b(no|not|never|without|avoids?|absent|free|omits?)\b|n['’]t\b");
    ensure!(
        !is_negated && (!is_negative || DENIES.is_match(prose)),
        "it is negated, and its words do not say what must be absent"
    );
    Ok(json!({ "judge": prose }))
}

fn pattern(assertion: &Value, kind: &str, value: &str, is_a_pattern: bool) -> Result<String> {
    static_regex!(SLASHED, r"^/(.+)/([gimsu]+)$");
    let ignores_case = kind == "icontains"
        || assertion["case_sensitive"] == false
        || ["ignore_case", "case_insensitive"].iter().any(|key| assertion[key] == true);
    let flags = format!(
        "{}{}",
        assertion["flags"].as_str().unwrap_or_default(),
        if ignores_case { "i" } else { "" }
    );
    match SLASHED.captures(value) {
        _ if !is_a_pattern => regex(&regex::escape(value), &flags),
        Some(slashed) => regex(&slashed[1], &(flags + &slashed[2])),
        None => regex(value, &flags),
    }
}
