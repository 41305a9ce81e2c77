//! Takes keys and this machine's paths out of whatever is stored.

use super::{Ending, Transcript};
use crate::text::static_regex;
use regex::NoExpand;
use serde_json::Value;
use std::borrow::Cow;

/// What stands in a secret's place.
pub const REDACTED: &str = "[redacted]";

/// Shorter values are placeholders such as `dummy`, and replacing them would change answers.
const SHORTEST_SECRET: usize = 8;

#[derive(Debug, Default, Clone)]
pub struct Redactor {
    replacements: Vec<(String, String)>,
}

impl Redactor {
    pub fn replacing(from: &str, to: &str) -> Self {
        let mut redactor = Self::default();
        redactor.replace(from, to);
        redactor
    }

    /// Whether a variable's name suggests that its value is a secret.
    pub fn is_secret_name(name: &str) -> bool {
        let name = name.to_ascii_uppercase();
        let words =
            ["KEY", "APIKEY", "TOKEN", "PAT", "CREDENTIAL", "CREDENTIALS", "AUTH", "HEADERS"];
        Self::is_password_name(&name) || name.split('_').any(|part| words.contains(&part))
    }

    fn is_password_name(name: &str) -> bool {
        let name = name.to_ascii_uppercase();
        ["PASSWORD", "PASSWD", "PASSPHRASE", "SECRET"].iter().any(|word| name.contains(word))
            || name.ends_with("_PASS")
            || name.ends_with("_PWD")
    }

    pub fn hide(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST_SECRET {
            self.replace(secret.trim(), REDACTED);
        }
    }

    /// A number, a plain word or a path is no key, whatever its variable is called, and replacing
    /// it would change what checks see: `TOKEN_LIMIT=10000000`, `CACHE_KEY=migrations`.
    pub fn hide_environment(&mut self) {
        static_regex!(PLAIN, r"^(\d{1,15}|[a-z]{1,16}|(/[\w.-]+){2,})$");
        static_regex!(IN_URL, r"://[^\s/:@]*:[^\s/]+@");
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if Self::is_password_name(&name)
                || Self::is_secret_name(&name) && !PLAIN.is_match(&value)
            {
                self.hide(&value);
            }
            if let Some(login) = value.contains('@').then(|| IN_URL.find(&value)).flatten() {
                self.replace(login.as_str(), "://[redacted]@");
            }
        }
    }

    /// Replaces `from` wherever it stands, as plain text or inside a JSON string.
    pub fn replace(&mut self, from: &str, to: &str) {
        let json = Value::from(from).to_string();
        for form in [&json[1..json.len() - 1], from] {
            if form != to && !self.replacements.iter().any(|(known, _)| known == form) {
                self.replacements.push((form.to_owned(), to.to_owned()));
            }
        }
        self.replacements.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
    }

    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.replacements.iter().fold(Cow::Borrowed(text), |text, (from, to)| {
            if text.contains(from) { Cow::Owned(text.replace(from, to)) } else { text }
        })
    }

    fn strings(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.apply(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strings(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.strings(item)),
            _ => {}
        }
    }

    fn clean_text(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.apply(text) {
            *text = clean;
        }
    }

    /// Cleans only what came from the agent: a key's text may also occur in a field's name.
    pub fn clean(&self, transcript: &mut Transcript) -> serde_json::Result<()> {
        if self.replacements.is_empty() {
            return Ok(());
        }
        for event in &mut transcript.events {
            if let Cow::Owned(_) = self.apply(&serde_json::to_string(event)?) {
                let mut json = serde_json::to_value(&*event)?;
                self.strings(&mut json);
                *event = serde_json::from_value(json)?;
            }
        }
        if let Ending::Error(fault) = &mut transcript.ending {
            self.clean_text(&mut fault.message);
        }
        for change in transcript.changes.iter_mut().flatten() {
            for text in
                [&mut change.path].into_iter().chain(&mut change.added).chain(&mut change.ignored)
            {
                self.clean_text(text);
            }
        }
        for (mut operand, mut files) in std::mem::take(&mut transcript.resolved) {
            for text in files.iter_mut().chain([&mut operand]) {
                self.clean_text(text);
            }
            transcript.resolved.insert(operand, files);
        }
        Ok(())
    }

    /// Also removes what merely looks like a secret, for text that is about to be committed.
    pub fn apply_with_guesses(&self, text: &str) -> String {
        static_regex!(
            TOKENS,
            [
                r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(-----END [A-Z ]*PRIVATE KEY-----|$)",
                r"\b(sk|pk|rk)[-_][A-Za-z0-9_-]{16,}",
                r"\b(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_|hf_|AIza|ya29\.)[\w.-]{16,}",
                r"\b(AKIA|ASIA)[A-Z0-9]{16}\b",
                r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
            ]
            .join("|")
        );
        static_regex!(
            LABELLED,
            [
                r#"(?i)(?<a>(key|token|secret|password|passwd)["']?\s*[=:]\s*["']?)[^\s"'$&;]{6,}"#,
                r#"(?<b>(bearer|authorization: basic|--password|--token|--api-key) )[^\s"'$]{8,}"#,
                r"(?<c>://[^\s/:@]+:)[^\s/@]+(?<d>@)",
            ]
            .join("|")
        );
        let text = self.apply(text);
        let text = TOKENS.replace_all(&text, NoExpand(REDACTED));
        LABELLED.replace_all(&text, "${a}${b}${c}[redacted]${d}").into_owned()
    }
}
