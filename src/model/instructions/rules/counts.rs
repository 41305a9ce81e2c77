//! Finds the lists whose length the text states, as "in 5 steps" and "three layers:" do.

use super::form::Form;
use super::outline::{Numbering, Outline};
use super::piece::PieceKind;
use super::pointers;
use crate::support::text::static_regex;
use std::collections::HashMap;

const NUMBERS: [&str; 11] =
    ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];

/// What can be counted in each section: a list's items, a table's rows, or the subsections.
pub struct Counts<'a> {
    outline: &'a Outline,
    /// The series of pieces under each heading. Those before the first heading are under `None`.
    series: HashMap<Option<usize>, Vec<Vec<usize>>>,
}

impl<'a> Counts<'a> {
    pub fn of(outline: &'a Outline) -> Self {
        let mut series: HashMap<_, Vec<Vec<usize>>> = HashMap::new();
        // For each frame, the position of the series that its next piece may carry on.
        let mut open: HashMap<Option<usize>, usize> = HashMap::new();
        let mut last_paragraph = None;
        for (piece, form) in outline.forms.iter().enumerate() {
            let frame = outline.pieces[piece].frame;
            if !matches!(form, Form::Item | Form::Heading) && !outline.is_a_row(piece) {
                if outline.pieces[piece].starts_a_block && outline.margin(piece).is_empty() {
                    last_paragraph = Some(piece);
                }
                continue;
            }
            let all = series.entry(outline.heading_over(piece)).or_default();
            let carries_on = |members: &Vec<usize>| {
                outline.forms[members[0]] == *form
                    && (*form == Form::Heading
                        || last_paragraph < members.last().copied()
                        || outline.numbering(piece) == Some(Numbering::Follows))
            };
            match open.get(&frame).and_then(|it| all.get_mut(*it)).filter(|it| carries_on(it)) {
                Some(members) => members.push(piece),
                None => {
                    open.insert(frame, all.len());
                    all.push(vec![piece]);
                }
            }
        }
        Self { outline, series }
    }

    /// The members of each series in a piece's section that is as long as the piece says. A number in
    /// a list's item or a table's row, as in "Indent by 4 spaces", counts something else.
    pub fn needed_by(&self, piece: usize) -> Vec<usize> {
        let outline = self.outline;
        if outline.pieces[piece].kind != PieceKind::Frame && !outline.is_prose(piece) {
            return Vec::new();
        }
        let section = match outline.forms[piece] {
            Form::Heading => Some(piece),
            _ => outline.heading_over(piece),
        };
        let counts = stated_counts(&pointers::prose(outline.source(piece)));
        let series = self.series.get(&section).into_iter().flatten();
        series.filter(|members| counts.contains(&members.len())).flatten().copied().collect()
    }
}

/// The numbers in "5 steps", "a three-step plan", "two main layers" or "all four".
fn stated_counts(prose: &str) -> Vec<usize> {
    let words: Vec<String> = prose.split([' ', '-']).map(str::to_lowercase).collect();
    let mut counts = Vec::new();
    for (at, word) in words.iter().enumerate() {
        static_regex!(COUNTED, r"^(\w+s|step|stage|phase|part|layer|tier)\W*$");
        let word = word.trim_matches(['(', ')', ':', ',']);
        if let Some(position) = NUMBERS.iter().position(|it| *it == word.trim_end_matches('.')) {
            counts.push(position + 2);
        } else if words[at + 1..].iter().take(3).any(|it| COUNTED.is_match(it)) {
            counts.extend(if word == "both" { Some(2) } else { word.parse().ok() });
        }
    }
    counts
}
