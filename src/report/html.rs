//! One HTML file that needs no network and runs no script. The template escapes every value.

use super::document::spans;
use super::{Block, Document, Tone, Trend, percent};
use crate::text::inert;
use anyhow::Result;
use askama::Template;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: &'a str,
    blocks: &'a [Block],
}

pub fn render(document: &Document) -> Result<String> {
    let title = document.0.iter().find_map(|block| {
        if let Block::Headline(_, text) = block { Some(text.as_str()) } else { None }
    });
    Ok(inert(&Page { title: title.unwrap_or_default(), blocks: &document.0 }.render()?))
}

impl Tone {
    fn class(&self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Unsure => "unsure",
        }
    }
}

/// The class that colours a line of a unified diff.
fn diff_class(line: &str) -> &'static str {
    match line.bytes().next() {
        Some(b'+') => "added",
        Some(b'-') => "removed",
        Some(b'@') => "hunk",
        _ => "",
    }
}

/// A trend laid out in a box of 800 by 220.
struct Chart {
    line: String,
    dots: Vec<Dot>,
    /// Each with its height and its text.
    ticks: [(f64, String); 3],
}

struct Dot {
    x: f64,
    y: f64,
    range: Option<[f64; 2]>,
    marked: bool,
    title: String,
}

impl Trend {
    fn chart(&self) -> Chart {
        let top = if self.is_rate {
            1.0
        } else {
            self.points.iter().map(|point| point.value).fold(1e-9, f64::max)
        };
        let y = |value: f64| (190.0 - 175.0 * value / top).round();
        let x = |at: usize| (80.0 + 700.0 * (at as f64 + 0.5) / self.points.len() as f64).round();
        let shown = |value: f64| if self.is_rate { percent(value) } else { super::amount(value) };
        let dot = |(at, point): (usize, &super::TrendPoint)| Dot {
            x: x(at),
            y: y(point.value),
            range: point.range.map(|range| range.map(y)),
            marked: point.marked,
            title: format!("{}: {}. {}", point.label, shown(point.value), point.note),
        };
        let dots: Vec<Dot> = self.points.iter().enumerate().map(dot).collect();
        let line = dots.iter().map(|dot| format!("{},{} ", dot.x, dot.y)).collect();
        Chart {
            line,
            dots,
            ticks: [0.0, 0.5, 1.0].map(|share| (y(top * share), shown(top * share))),
        }
    }
}
