//! The anchors that a file offers, and the links that lead to them.

use super::piece::Piece;
use crate::model::instructions::document::{Document, Shape};
use crate::support::text::static_regex;
use percent_encoding::percent_decode_str;
use std::collections::HashMap;

pub struct Anchors {
    /// For each anchor of a file, the piece that it leads to.
    targets: HashMap<String, usize>,
    /// For each heading that repeats the words of others, the last of those above it.
    namesakes: HashMap<usize, usize>,
}

/// A link to an anchor.
pub struct Link {
    /// The path as it is written, which is empty for a link within the page.
    pub path: String,
    pub anchor: String,
}

impl Anchors {
    pub fn of(document: &Document, pieces: &[Piece]) -> Self {
        static_regex!(EXPLICIT, r#"<\w+\s[^<>]*?\b(?:id|name)=["']([^"']+)["']|\{#([\w-]+)\}"#);
        let piece_at = |offset: usize| pieces.partition_point(|it| it.range.end <= offset);
        let mut anchors = Self { targets: HashMap::new(), namesakes: HashMap::new() };
        let mut by_slug: HashMap<String, Vec<usize>> = HashMap::new();
        for heading in document.blocks.iter().filter(|block| block.shape == Shape::Heading) {
            let (piece, slug) = (piece_at(heading.range.start), slug(&heading.text()));
            let above = by_slug.entry(slug.clone()).or_default();
            let anchor = if above.is_empty() { slug } else { format!("{slug}-{}", above.len()) };
            anchors.targets.entry(anchor).or_insert(piece);
            if let Some(&namesake) = above.last().filter(|namesake| **namesake < piece) {
                anchors.namesakes.insert(piece, namesake);
            }
            above.push(piece);
        }
        for found in EXPLICIT.captures_iter(&document.text) {
            let Some(name) = found.get(1).or(found.get(2)) else { continue };
            anchors.targets.entry(name.as_str().to_lowercase()).or_insert(piece_at(name.start()));
        }
        anchors.targets.retain(|_, piece| *piece < pieces.len());
        anchors
    }

    /// The piece that an anchor leads to.
    pub fn target(&self, anchor: &str) -> Option<usize> {
        self.targets.get(anchor).copied()
    }

    /// The pieces without which an anchor would break. Headings with the same words are told apart by
    /// a count, so `#usage-1` needs the first "Usage" as well as the second.
    pub fn needed_for(&self, anchor: &str) -> impl Iterator<Item = usize> {
        std::iter::successors(self.target(anchor), |piece| self.namesakes.get(piece).copied())
    }
}

/// The anchor that GitHub gives a heading.
fn slug(heading: &str) -> String {
    static_regex!(DROPPED, r"`([^`]*)`|<[^<>]*>");
    let words = DROPPED.replace_all(heading.trim(), "$1").to_lowercase().replace(' ', "-");
    // GitHub drops an emoji, but keeps the selector that follows some.
    words.replace(|c: char| !c.is_alphanumeric() && !"-_\u{fe0f}".contains(c), "")
}

/// The links to anchors in some Markdown. A path with an anchor counts even where it is not marked up.
pub fn links(source: &str) -> Vec<Link> {
    static_regex!(
        LINK,
        r#"(?:\]\(<?|^\[[^\]]+\]:\s*<?|href=["']|([\w./%~:-]+\.\w+))#([^\s#()<>\[\]"'`*,.;:|。，]+)"#
    );
    let decoded = |written: &str| percent_decode_str(written).decode_utf8_lossy().into_owned();
    let mut links = Vec::new();
    for link in LINK.captures_iter(source) {
        let path = link.get(1).map_or("", |path| path.as_str());
        links.push(Link { path: decoded(path), anchor: decoded(&link[2]).to_lowercase() });
    }
    links
}
