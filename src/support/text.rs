//! Text as people save it, and small helpers for showing it back to them.

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::{fs::File, io::Read, path::Path};

/// The largest pack, fixture, configuration or instruction file that is read.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// Reads a UTF-8 file that a user wrote.
pub fn read(path: &Path, shown: &str) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {shown}"))?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "{shown} is over the limit of 16 MiB; split it");
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.map(clean).with_context(|| format!("{shown} is not UTF-8 text; save it as UTF-8"))
}

/// Drops a byte-order mark and turns CRLF into LF.
pub fn clean(text: String) -> String {
    if !text.starts_with('\u{feff}') && !text.contains('\r') {
        return text;
    }
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Bytes from a program or a repository, where a stray byte must not stop a run.
pub fn lossy(bytes: &[u8]) -> String {
    clean(String::from_utf8_lossy(bytes).into_owned())
}

/// Lower case with every run of white space as one space.
pub fn fold(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// At most `limit` characters, with an ellipsis where it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// One line of at most `limit` characters. It ends at a whole word, since half a key would escape
/// redaction.
pub fn excerpt(text: &str, limit: usize) -> String {
    let words = clip(text.trim(), limit * 4).split_whitespace().collect::<Vec<_>>().join(" ");
    let line = clip(&words, limit);
    match line.strip_suffix('…').filter(|_| line != words || text.trim().len() > limit * 4) {
        Some(cut) => format!("{}…", cut.trim_end_matches(is_token_part)),
        None => line,
    }
}

/// Whether keys are written with this character.
pub fn is_token_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_+/=.".contains(c)
}

/// A content hash of 128 bits, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The first 32 bits of `digest`, as a number.
pub fn short_hash(bytes: impl AsRef<[u8]>) -> u32 {
    Sha256::digest(bytes)[..4].iter().fold(0, |hash, byte| hash << 8 | u32::from(*byte))
}

/// The name that a value has in JSON.
pub fn word(value: &impl serde::Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(Into::into))
        .unwrap_or_default()
}

/// "1 task", "2 tasks".
pub fn count(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(n as u64), if n == 1 { "" } else { "s" })
}

/// "36,914".
pub fn thousands(n: u64) -> String {
    match n {
        0..1000 => n.to_string(),
        _ => format!("{},{:03}", thousands(n / 1000), n % 1000),
    }
}

/// "a, b, c and 4 more".
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|s| s.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The fix for an unknown name: the nearest known one, or all of them.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let lower = name.to_lowercase();
    let likeness = |other: &str| strsim::jaro_winkler(&lower, &other.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) > 0.8 => format!("did you mean `{best}`?"),
        Some(_) => format!("use one of: {}", list(&known, 24)),
        None => "there are none".into(),
    }
}

/// A word that can be pasted into a shell as it is.
pub fn quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@=,+~".contains(c);
    if !word.is_empty() && !word.starts_with('~') && word.chars().all(plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// The first letters of each word that carries meaning, for telling what a text is about.
pub fn stems(text: &str) -> std::collections::BTreeSet<String> {
    const COMMON: &str = "the and for with that this from into are not you your any all when use its has have must \
        should before after every each them they will can read see add new change first then make";
    let words = text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    let words = words.filter(|word| {
        word.chars().count() > 2 && !COMMON.split_whitespace().any(|common| common == word)
    });
    words.map(|word| word.trim_end_matches('s').chars().take(6).collect()).collect()
}

/// Whether a rule says what not to do.
pub fn is_prohibition(rule: &str) -> bool {
    let words = format!(" {} ", fold(rule).replace('’', "'").replace(':', " "));
    [" never ", " do not ", " don't ", " must not ", " avoid "]
        .iter()
        .any(|phrase| words.contains(phrase))
}

/// A few words that can name a file: "add-a-migration".
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(6);
    let slug: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(48).collect();
    if slug.is_empty() { "unnamed".into() } else { slug }
}

/// Control characters, and those that reorder text.
pub fn is_unsafe_to_print(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Shows those characters in place of obeying them.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown += "    ",
            c if c != '\n' && is_unsafe_to_print(c) => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    shown
}

/// A Markdown block of code that nothing in the text can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}", inert(text).trim_end())
}

/// Declares a regex that is compiled on first use.
macro_rules! static_regex {
    ($visibility:vis $name:ident, $pattern:expr) => {
        $visibility static $name: std::sync::LazyLock<::regex::Regex> = std::sync::LazyLock::new(|| {
            ::regex::Regex::new(AsRef::<str>::as_ref(&$pattern)).expect("a valid regex")
        });
    };
}
pub(crate) use static_regex;
