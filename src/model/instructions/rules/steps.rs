//! Finds the numbered items that a mention such as "step 2" depends on.

use super::form::Form;
use super::outline::{Outline, split_number};
use crate::support::text::static_regex;
use std::collections::HashMap;

static_regex!(LABEL, r"(?i)^[\W\d]*step (\d{1,9})\b(\*\*)?(\s*[:.)(–—-]|$)");

/// The numbered lists of a file, and its pieces that are labelled as in "Step 2: Build".
pub struct Steps<'a> {
    outline: &'a Outline,
    lists: Vec<List>,
    labelled: HashMap<u64, Vec<usize>>,
    /// For each piece, how many headings come before it or with it.
    sections: Vec<usize>,
}

struct List {
    first_number: u64,
    items: Vec<usize>,
}

impl List {
    /// The item that has this number, after the items that give it that number by coming before it.
    fn up_to(&self, number: u64) -> Option<&[usize]> {
        self.items.get(..=usize::try_from(number.checked_sub(self.first_number)?).ok()?)
    }
}

impl<'a> Steps<'a> {
    pub fn of(outline: &'a Outline) -> Self {
        let mut steps =
            Self { outline, lists: Vec::new(), labelled: HashMap::new(), sections: Vec::new() };
        let mut section = 0;
        // For each depth, the last list and the number that its last item is written with.
        let mut open: HashMap<usize, (usize, u64)> = HashMap::new();
        for (piece, form) in outline.forms.iter().enumerate() {
            section += usize::from(*form == Form::Heading);
            steps.sections.push(section);
            let source = outline.source(piece);
            if let Some(number) = LABEL.captures(source).and_then(|it| it[1].parse().ok()) {
                steps.labelled.entry(number).or_default().push(piece);
            }
            let Some((number, _)) = split_number(source) else { continue };
            let depth = outline.margin(piece).len();
            // A list may give every item the same number, and is still counted on the page.
            let repeats = outline.numbering(piece).is_none()
                && piece > 0
                && outline.forms[piece - 1] == Form::Item;
            let list = match open.get(&depth) {
                Some(&(list, last)) if number == last + 1 || number == last && repeats => list,
                _ => {
                    steps.lists.push(List { first_number: number, items: Vec::new() });
                    steps.lists.len() - 1
                }
            };
            steps.lists[list].items.push(piece);
            open.insert(depth, (list, number));
        }
        steps
    }

    /// The pieces that must stay for each step that this piece mentions to keep its number.
    pub fn needed_by(&self, piece: usize) -> Vec<usize> {
        let numbers = mentioned_numbers(self.outline.source(piece));
        numbers.into_iter().flat_map(|number| self.meant_by(piece, number)).collect()
    }

    /// A mention means its own list if it can. Otherwise it may mean any step of that number in its
    /// section, and failing that it means the nearest one in the file.
    fn meant_by(&self, piece: usize, number: u64) -> Vec<usize> {
        let lists = self.lists.iter().filter(|list| list.up_to(number).is_some());
        if let Some(own) = lists.clone().find(|list| list.items.binary_search(&piece).is_ok()) {
            return own.up_to(number).unwrap_or_default().into();
        }
        let labelled = self.labelled.get(&number).into_iter().flatten().map(std::slice::from_ref);
        let candidates = labelled.chain(lists.filter_map(|list| list.up_to(number)));
        let step = |candidate: &[usize]| candidate[candidate.len() - 1];
        let in_the_section: Vec<&[usize]> = candidates
            .clone()
            .filter(|it| self.sections[step(it)] == self.sections[piece])
            .collect();
        if !in_the_section.is_empty() {
            return in_the_section.concat();
        }
        candidates.min_by_key(|it| step(it).abs_diff(piece)).unwrap_or_default().into()
    }
}

/// The numbers in "step 2", "steps 3 and 5" or "rules 1-4". A piece's own label is no mention.
fn mentioned_numbers(source: &str) -> Vec<u64> {
    static_regex!(
        MENTION,
        r"(?i)\b(?:(?:step|rule|item|point)\s+#?\d+|(?:steps|rules|items|points)\s+#?\d+(?:(?:,?\s+(?:and|or|to|through)\s+|,\s*|\s*[-–]\s*)\d+)*)|第\s*\d+\s*[步条]|步骤\s*\d+"
    );
    let after_the_label = LABEL.find(source).map_or(0, |label| label.end());
    let mentions = MENTION.find_iter(&source[after_the_label..]);
    let words = mentions.flat_map(|it| it.as_str().split(|c: char| !c.is_ascii_digit()));
    words.filter_map(|digits| digits.parse().ok()).collect()
}
