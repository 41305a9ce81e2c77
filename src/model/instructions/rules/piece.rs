//! The stretches into which a document's text is divided, so that some can be cut out or put back.

use crate::support::text::static_regex;
use std::ops::Range;

/// A stretch of a document that is cut out or put back as a whole.
#[derive(Debug, Clone)]
pub struct Piece {
    pub range: Range<usize>,
    pub kind: PieceKind,
    /// The position of the innermost frame around it.
    pub frame: Option<usize>,
    /// Whether it starts a paragraph or a table, and so must not directly follow another block's line.
    pub starts_a_block: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PieceKind {
    Rule,
    /// A heading, a lead-in or a table's head. It is there for the pieces that it frames.
    Frame,
    /// A horizontal line, an ellipsis, or a label among the items of a list. It keeps no frame alive.
    Divider,
    /// Text that instructs no one: front matter, a comment, an import, a tag, the definition of a link
    /// or a footnote, or an entry of a table of contents.
    Other,
}

/// Divides text that lies in no block into its comments, definitions, tags and horizontal lines.
pub fn loose_parts(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    static_regex!(PART, r"(?m)<!--(?s:.*?)-->|\[[^\[\]]+\]:.*(\n[ \t]*[^\s\[<>*_-].*)*|[^\s>].*");
    let parts = PART.find_iter(&text[range.clone()]);
    // A backslash that breaks a line is white space between two sentences.
    let parts = parts.filter(|part| part.as_str() != "\\");
    parts.map(|part| trimmed(text, range.start + part.start()..range.start + part.end())).collect()
}

/// The closing tags that some words owe, for the HTML elements that they open and do not close.
pub fn tags_owed(words: &str) -> Vec<String> {
    static_regex!(OPENING_TAG, r"<([\w-]+)(\s[^<>]*)?>");
    let mut owed = Vec::new();
    for tag in OPENING_TAG.captures_iter(words) {
        let closing = format!("</{}>", &tag[1]);
        if !words[tag.get_match().end()..].contains(&closing) {
            owed.push(closing);
        }
    }
    owed
}

/// A range without a last line that closes an HTML tag which was opened before it.
pub fn without_a_closing_tag(text: &str, range: Range<usize>) -> Range<usize> {
    static_regex!(CLOSING_TAG, r"\s*\n</([\w-]+)>$");
    let source = &text[range.clone()];
    match source.ends_with('>').then(|| CLOSING_TAG.captures(source)).flatten() {
        Some(tag) if !source.contains(&format!("<{}", &tag[1])) => {
            range.start..range.end - tag[0].len()
        }
        _ => range,
    }
}

/// A range without the white space, and the marks of a quotation, around its words.
pub fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let is_margin = |c: char| c.is_whitespace() || c == '>';
    let end = range.end.max(range.start);
    let mut words = text[range.start..end].trim_start_matches(is_margin);
    let start = end - words.len();
    while let Some((above, last_line)) = words.rsplit_once('\n')
        && last_line.chars().all(is_margin)
    {
        words = above;
    }
    start..start + words.trim_end().len()
}
