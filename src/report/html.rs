//! One HTML file that needs no network and runs no script. The templates escape every value.

use super::document::spans;
use super::{Block, Document, Table, Tone};
use crate::support::text::inert;
use anyhow::Result;
use askama::Template;
use askama::filters::HtmlSafe;

/// A table with more columns is shown as one card a row where the window is narrow.
const MOST_COLUMNS_WHEN_NARROW: usize = 3;
/// Only a cell with a longer word may break within words.
const LONGEST_WHOLE_WORD: usize = 16;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: &'a str,
    blocks: &'a [Block],
}

#[derive(Template)]
#[template(path = "blocks.html")]
struct Blocks<'a> {
    blocks: &'a [Block],
}

/// It has escaped its own values.
impl HtmlSafe for Blocks<'_> {}

fn nested(blocks: &[Block]) -> Blocks<'_> {
    Blocks { blocks }
}

pub fn render(document: &Document) -> Result<String> {
    let title = document.title().map_or("", |(_, title)| title);
    Ok(inert(&Page { title, blocks: &document.0 }.render()?))
}

impl Tone {
    fn class(&self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Unsure => "unsure",
            Self::Neutral => "neutral",
        }
    }
}

impl Table {
    fn is_wide(&self) -> bool {
        self.header.len() > MOST_COLUMNS_WHEN_NARROW
    }
}

fn has_a_long_word(text: &str) -> bool {
    text.split(' ').any(|word| word.chars().count() > LONGEST_WHOLE_WORD)
}
