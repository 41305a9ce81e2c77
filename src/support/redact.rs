//! Takes secrets and this machine's paths out of whatever is stored or printed.

use crate::support::path;
use crate::support::text::static_regex;
use regex::Captures;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::borrow::Cow;

/// What stands in a secret's place.
pub const REDACTED: &str = "[redacted]";

/// Shorter values are placeholders such as `dummy`.
const SHORTEST_SECRET: usize = 8;
/// A part of a secret value that is this long is hidden by itself too.
const SHORTEST_PART: usize = 16;

// A key may follow an escaped line break, in a stream of JSON.
static_regex!(
    SHAPES,
    [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\[nr])*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
        r"(?<before>(?-u:\b)|\\[nrt])(?:(?<loose>(?:sk|rk)[-_][A-Za-z0-9_-]{16,}|(?:npm|hf)_[A-Za-z0-9]{16,})",
        r"(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|whsec_|pypi-Ag|AIza|ya29\.)[A-Za-z0-9_.-]{16,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)",
        r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
        r#"(?<login>://[^\s/:@"\\]*:)[^\s/@"\\$]+@"#,
    ]
    .join("|")
);

#[derive(Debug, Default, Clone)]
pub struct Redactor {
    replacements: Vec<(String, String)>,
    /// Whether it also removes text that is shaped like a key.
    knows_shapes: bool,
}

impl Redactor {
    pub fn replacing(from: &str, to: &str) -> Self {
        let mut redactor = Self::default();
        redactor.replace(from, to);
        redactor
    }

    /// Hides the secrets among the user's variables, and whatever is shaped like a key.
    pub fn of_environment() -> Self {
        let mut redactor = Self { knows_shapes: true, ..Self::default() };
        for (name, value) in std::env::vars_os() {
            redactor.hide_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        redactor
    }

    /// Whether the name of a variable, an option or a setting suggests that its value is a secret.
    pub fn is_secret_name(name: &str) -> bool {
        const ENDINGS: [&str; 7] =
            ["KEY", "KEYS", "TOKEN", "TOKENS", "COOKIE", "COOKIES", "WEBHOOK"];
        const WORDS: &str =
            "PAT CREDENTIAL CREDENTIALS AUTH AUTHORIZATION HEADERS JWT DSN SIG SIGNATURE";
        let is_telling = |part: &str| {
            ENDINGS.iter().any(|ending| part.ends_with(ending))
                || WORDS.split(' ').any(|word| word == part)
        };
        Self::is_password_name(name)
            || name.to_ascii_uppercase().split(|c: char| !c.is_ascii_alphanumeric()).any(is_telling)
    }

    fn is_password_name(name: &str) -> bool {
        let name = name.to_ascii_uppercase();
        ["PASSWORD", "PASSWD", "PASSPHRASE", "SECRET"].iter().any(|word| name.contains(word))
            || name.ends_with("_PASS")
            || name.ends_with("_PWD")
    }

    /// Whether people keep a project's secrets in a file of this name.
    pub fn is_secret_file(file: &str) -> bool {
        let name = path::name(file);
        let is_an_example =
            ["example", "sample", "template"].iter().any(|word| name.ends_with(word));
        (name.starts_with(".env")
            || name.ends_with(".env")
            || [".npmrc", ".pypirc"].contains(&name))
            && !is_an_example
    }

    pub fn hide(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST_SECRET {
            self.replace(secret.trim(), REDACTED);
        }
    }

    /// Hides its value if its name says so, and any secret inside an address or a connection string.
    pub fn hide_variable(&mut self, name: &str, value: &str) {
        self.hide_if_named(name, value);
        if let Some((login, _)) =
            value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'))
        {
            match login.split_once(':') {
                Some((_, password)) => self.hide(password),
                None if login.len() >= SHORTEST_PART => self.hide(login),
                None => {}
            }
        }
        for (name, value) in
            value.split(['?', '&', ';', ' ']).filter_map(|setting| setting.split_once('='))
        {
            self.hide_if_named(name, value);
        }
    }

    /// A number, a plain word or a path is no key, whatever it is called: `TOKEN_LIMIT=10000000`,
    /// `CACHE_KEY=migrations`. It may still be a password.
    fn hide_if_named(&mut self, name: &str, value: &str) {
        static_regex!(PLAIN, r"^([0-9]{1,15}|[a-z]{1,16}|(/[A-Za-z0-9_.-]+){2,})$");
        if !Self::is_password_name(name) && (!Self::is_secret_name(name) || PLAIN.is_match(value)) {
            return;
        }
        self.hide(value);
        // The token of `Bearer TOKEN`, each key of a list, and the last part of a webhook's address.
        let parts = value.split(|c: char| c.is_whitespace() || ",;:/=\"'".contains(c));
        for part in parts.filter(|part| {
            part.len() >= SHORTEST_PART && part.contains(|c: char| c.is_ascii_digit())
        }) {
            self.hide(part);
        }
    }

    /// Hides the secrets in lines such as `NAME=VALUE` and `Name: value`. A value in quotes may run over
    /// several lines.
    pub fn hide_settings(&mut self, text: &str) {
        static_regex!(
            SETTING,
            r#"(?m)^(?<name>[^=\n]+?)(?:=|: )[ \t]*(?:"(?<a>(?:[^"\\]|\\.|\\\n)*)"|'(?<b>[^']*)'|(?<c>.*))"#
        );
        for setting in SETTING.captures_iter(text) {
            let bare = setting.name("c").and_then(|value| value.as_str().split(" #").next());
            let quoted = setting.name("a").or(setting.name("b")).map(|value| value.as_str());
            let value = quoted.or(bare).unwrap_or_default().replace(r"\n", "\n");
            for line in value.lines() {
                self.hide_variable(setting["name"].trim(), line.trim());
            }
        }
    }

    /// Hides each value that a text labels as a secret, as `"API_KEY": "…"` and "the token is …" do. A
    /// value must look like one too, since code and prose say `key = lookup` and "the key directory".
    pub fn hide_labelled(&mut self, text: &str) {
        static_regex!(
            LABELLED,
            concat!(
                r"(?i-u)(?<name>(?:key|token|secret|passw(?:or)?d|passphrase|_pass|_pwd|credential|auth|authorization|bearer|cookie)s?)",
                r#"(?<between>[\\"'`*:=,> \t\n]+)(?:(?:is|bearer|basic|token)[\\"'`*: ]+)?(?<value>[a-z0-9_+/.~!@#%^&*=-]{8,})"#
            )
        );
        if !text.contains(|c: char| c.is_ascii_digit()) {
            return;
        }
        for found in LABELLED.captures_iter(text) {
            let value = found["value"].trim_end_matches(['.', '*']);
            let is_a_password = Self::is_password_name(&found["name"])
                && found["between"].contains([':', '='])
                && value.contains(|c: char| c.is_ascii_digit())
                && value.contains(char::is_alphabetic);
            if is_a_password || looks_random(value) {
                self.hide(value);
            }
        }
    }

    /// Hides the secrets in one file of the instructions. In a host's settings, that is also every word
    /// that looks random, whatever its name.
    pub fn hide_those_of_a_file(&mut self, text: &str, is_settings: bool) {
        static_regex!(PRIVATE_KEY, r"(?s)PRIVATE KEY-----(.*?)-----END");
        self.hide_labelled(text);
        let keys = PRIVATE_KEY.captures_iter(text).map(|key| key.get(1).expect("a group").as_str());
        for secrets in keys.chain(is_settings.then_some(text)) {
            let words = secrets.split(|c: char| !c.is_ascii_alphanumeric() && !"_+/-".contains(c));
            let words = words.filter(|word| looks_random(word));
            words.for_each(|word| self.hide(word));
        }
    }

    /// Hides whatever another redactor hides.
    pub fn extend(&mut self, other: &Self) {
        for (from, to) in &other.replacements {
            self.replace(from, to);
        }
    }

    /// Hides the secrets on a command line, as in `--api-key KEY`.
    pub fn hide_arguments(&mut self, words: &[String]) {
        for (position, word) in words.iter().enumerate() {
            let option = words[..position]
                .last()
                .filter(|before| before.starts_with('-') && !before.contains('='));
            self.hide_variable(
                option.filter(|_| !word.starts_with('-')).map_or("", String::as_str),
                word,
            );
            self.hide_settings(word);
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
        let text = self.replacements.iter().fold(Cow::Borrowed(text), |text, (from, to)| {
            if text.contains(from) { Cow::Owned(text.replace(from, to)) } else { text }
        });
        if self.knows_shapes && may_hold_a_shape(&text) && SHAPES.is_match(&text) {
            return Cow::Owned(SHAPES.replace_all(&text, without_its_secret).into_owned());
        }
        text
    }

    /// Cleans each text within a value, and leaves the names of its fields alone.
    pub fn clean<T: Serialize + DeserializeOwned>(&self, part: &mut T) -> serde_json::Result<()> {
        if let Cow::Owned(_) = self.apply(&serde_json::to_string(part)?) {
            let mut json = serde_json::to_value(&*part)?;
            self.clean_strings(&mut json);
            *part = serde_json::from_value(json)?;
        }
        Ok(())
    }

    fn clean_strings(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.apply(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean_strings(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.clean_strings(item)),
            _ => {}
        }
    }

    /// Also removes whatever is labelled as a secret, for text that is about to be committed.
    pub fn apply_with_guesses(&self, text: &str) -> String {
        static_regex!(
            LABELLED,
            [
                r#"(?i)(?<a>(key|token|secret|password|passwd)["']?\s*[=:]\s*["']?)[^\s"'$&;]{6,}"#,
                r#"(?<b>(bearer|authorization: basic|--password|--token|--api-key) )[^\s"'$]{8,}"#,
                r"\b(sk|pk|rk)[-_][A-Za-z0-9_-]{16,}",
            ]
            .join("|")
        );
        LABELLED.replace_all(&self.apply(text), "${a}${b}[redacted]").into_owned()
    }
}

/// Whether a word is a UUID, or has a long stretch of letters with digits among them.
fn looks_random(word: &str) -> bool {
    static_regex!(UUID, r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$");
    let is_random = |stretch: &str| {
        let digit_groups = stretch.split(char::is_alphabetic).filter(|it| !it.is_empty()).count();
        stretch.len() >= SHORTEST_PART && digit_groups >= 2
    };
    word.split(['_', '-', '.', '/']).any(is_random)
        || word.len() > 2 * SHORTEST_PART && word.contains('+') && is_random(word)
        || word.len() == 36 && UUID.is_match(word)
}

/// Every shape but a login has a long word in it. Most short answers have none, and so need no regex.
fn may_hold_a_shape(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
    text.contains("://")
        || text.contains("PRIVATE KEY")
        || words.any(|word| word.len() > SHORTEST_PART)
}

fn without_its_secret(found: &Captures) -> String {
    let part = |name| found.name(name).map(|part| part.as_str());
    match (part("login"), part("loose")) {
        (Some(login), _) => format!("{login}{REDACTED}@"),
        // A name such as `sk-learn-compatibility` starts as a key does, and has no digit.
        (_, Some(word)) if !word.contains(|c: char| c.is_ascii_digit()) => found[0].to_owned(),
        _ => format!("{}{REDACTED}", part("before").unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "q7Zr4Lm9Xw2Kp8Vb5Nc3";

    #[test]
    fn a_value_is_hidden_if_it_is_labelled_and_looks_like_a_secret() {
        let hides = |text: &str| {
            let mut redactor = Redactor::default();
            redactor.hide_labelled(text);
            redactor.apply(text) != text
        };
        for text in [
            r#"{ "API_KEY": "VALUE" }"#,
            "[\"--api-key\",\n \"VALUE\"]",
            "Use the token `VALUE` for the registry.",
            "The **deploy key** is VALUE.",
            "curl -H 'Authorization: Bearer VALUE'",
            "DB_PASSWORD=hunter2x9",
            "token: 123e4567-e89b-12d3-a456-426614174000",
        ] {
            assert!(hides(&text.replace("VALUE", KEY)), "{text}");
        }
        for text in [
            "key = lookupUserById2(name)",
            "The key directory is src/v2/auth.",
            "token: ${TOKEN_2}",
            "The password rules changed in 2024.",
            "auth: claude-sonnet-4-5-20250929",
        ] {
            assert!(!hides(text), "{text}");
        }
    }

    #[test]
    fn a_quoted_setting_may_run_over_several_lines() {
        let mut redactor = Redactor::default();
        redactor.hide_settings(&format!(
            "A=plain-text\nexport SIGNING_KEY=\"first-part\n{KEY}\nlast-part\"\nB='x'"
        ));
        let shown = redactor.apply(&format!("plain-text first-part {KEY} last-part")).into_owned();
        assert_eq!(shown, "plain-text [redacted] [redacted] [redacted]");
    }
}
