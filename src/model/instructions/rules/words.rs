//! Compares rules by their words alone.

use crate::support::text;

/// A text's words alone, so that wrapping, case and markup make no difference.
pub fn key(text: &str) -> String {
    text::fold(&text.replace(|c: char| !c.is_alphanumeric(), " "))
}

/// What tells a rule from any other: its words, and the signs that set "C++" apart from "C#", or
/// "> 80%" from "< 80%".
pub fn identity(text: &str) -> String {
    text::fold(&text.replace(|c: char| !c.is_alphanumeric() && !"+#<>=≤≥≠".contains(c), " "))
}

/// Whether a text holds the words of a quote, whole and in their order.
pub fn holds(text: &str, quote: &str) -> bool {
    padded(text).contains(&padded(quote))
}

/// A text's key with a space at either end, so that one is found in another only by whole words.
pub(super) fn padded(text: &str) -> String {
    format!(" {} ", key(text))
}

/// The key of a heading as a pack names it: bare, with its `#` marks, or after its file.
pub fn heading_key(written: &str) -> String {
    key(written.rsplit('#').next().unwrap_or(written))
}

/// Whether a pack's name for a section, such as `Testing` or `AGENTS.md#Testing`, names this file or
/// one of these headings in it.
pub fn names_section(written: &str, file: &str, headings: &[String]) -> bool {
    let own_file = match written.split_once('#') {
        Some((own, _)) => own.trim(),
        None if crate::model::instructions::is_prose(written) => written,
        None => "",
    };
    let mut names = headings.iter().map(String::as_str).chain([file]);
    (own_file.is_empty() || own_file == file)
        && names.any(|name| heading_key(name) == heading_key(written))
}
