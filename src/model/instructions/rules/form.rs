//! Tells from a piece's Markdown what it looks like on the page.

use super::piece::PieceKind;
use crate::support::text::{self, static_regex};

static_regex!(pub HORIZONTAL_LINE, r"^([-*_] *){3,}$");
static_regex!(pub DEFINITION, r"^\[([^\[\]]+)\]:");

#[derive(Debug, Clone, PartialEq)]
pub enum Form {
    Heading,
    /// A line that starts with this many `#` but starts no section, since it stands in raw HTML.
    Title(usize),
    Item,
    HorizontalLine,
    /// Front matter or an HTML comment, which the page does not show.
    Note,
    /// The definition of a link or a footnote, with its label in lower case.
    Definition(String),
    /// An HTML tag on a line of its own, with its name.
    OpeningTag(String),
    ClosingTag(String),
    /// The `<summary>` of a `<details>` element.
    Summary,
    /// A block of code between fences, with no words before it.
    Fence,
    /// A table's header with its line of dashes.
    TableHead,
    /// Sentences, indented code, or a table's row.
    Text,
}

impl Form {
    pub fn of(source: &str, kind: PieceKind) -> Self {
        static_regex!(HEADING, r"^#{1,6}(\s|$)|\n *(=+|-+)$");
        static_regex!(ITEM, r"^([-*+]|\d{1,9}[.)])(\s|$)");
        static_regex!(TABLE_HEAD, r"\n[ >:-]*\|[ |:-]*$");
        match kind {
            PieceKind::Divider if HORIZONTAL_LINE.is_match(source) => Self::HorizontalLine,
            _ if ITEM.is_match(source) => Self::Item,
            PieceKind::Frame if HEADING.is_match(source) => Self::Heading,
            PieceKind::Other => Self::of_markup(source),
            PieceKind::Frame if TABLE_HEAD.is_match(source) => Self::TableHead,
            _ if source.starts_with("```") || source.starts_with("~~~") => Self::Fence,
            _ => Self::Text,
        }
    }

    fn of_markup(source: &str) -> Self {
        static_regex!(OPENING, r"^<([\w-]+)(\s[^<>]*)?>\s*(<summary>.*</summary>)?$");
        static_regex!(CLOSING, r"^</([\w-]+)>$");
        if let Some(tag) = OPENING.captures(source) {
            Self::OpeningTag(tag[1].into())
        } else if let Some(tag) = CLOSING.captures(source) {
            Self::ClosingTag(tag[1].into())
        } else if let Some(definition) = DEFINITION.captures(source) {
            Self::Definition(text::fold(&definition[1]))
        } else if source.starts_with("<summary>") {
            Self::Summary
        } else if source.starts_with("<!--") || source.starts_with("---") {
            Self::Note
        } else if source.starts_with('#') {
            Self::Title(source.len() - source.trim_start_matches('#').len())
        } else {
            Self::Text
        }
    }
}
