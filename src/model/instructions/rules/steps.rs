//! Finds the numbered items that a mention such as "step 2" or "Pitfall 2" depends on, and the
//! numbered headings without which a count would have a gap.

use super::form::Form;
use super::outline::{Outline, split_number};
use super::piece::PieceKind;
use crate::support::text::static_regex;
use std::collections::HashMap;

static_regex!(LABEL, r"(?i)^[\W\d]*(?:step|phase|stage|rule) (\d{1,9})\b(\*\*)?(\s*[:.)(–—-]|$)");

/// The words that may mean an item of any numbered list. Any other word means a list that it names.
const ANY_ITEM: [&str; 11] =
    ["step", "rule", "item", "point", "phase", "stage", "section", "number", "see", "第", "步骤"];

/// The numbered lists of a file, and its pieces that are labelled as in "Step 2: Build" or "## 2. Build".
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
    /// The words of its lead-in and its heading, in the singular.
    names: Vec<String>,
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
            if let Some(number) = label(outline, piece) {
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
                    let names = names(outline, piece);
                    steps.lists.push(List { first_number: number, items: Vec::new(), names });
                    steps.lists.len() - 1
                }
            };
            steps.lists[list].items.push(piece);
            open.insert(depth, (list, number));
        }
        steps
    }

    /// The pieces that must stay for this piece, and each step that it mentions, to keep its number.
    pub fn needed_by(&self, piece: usize) -> Vec<usize> {
        let mut needed = Vec::from_iter(self.labelled_before(piece));
        for (noun, number) in mentions(self.outline.source(piece)) {
            let named = self.lists.iter().filter(|list| list.names.contains(&noun));
            needed.extend(named.filter_map(|list| list.up_to(number)).flatten());
            if ANY_ITEM.contains(&noun.as_str()) {
                needed.extend(self.meant_by(piece, number));
            }
        }
        needed
    }

    /// The piece whose label comes before this one's in their count. Labels are never numbered anew,
    /// since links from outside the file may lead to them.
    fn labelled_before(&self, piece: usize) -> Option<usize> {
        let outline = self.outline;
        let earlier = self.labelled.get(&label(outline, piece)?.checked_sub(1)?)?;
        let is_its_peer = |it: &usize| outline.pieces[*it].frame == outline.pieces[piece].frame;
        earlier.iter().copied().filter(|it| *it < piece).rfind(is_its_peer)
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

/// The number in a piece's own label. That of a heading such as "2.3 Build" is 3.
fn label(outline: &Outline, piece: usize) -> Option<u64> {
    static_regex!(NUMBERED, r"^\W*(?:\d+\.)*(\d{1,9})[.):]?\s");
    let source = outline.source(piece);
    let is_a_title =
        outline.pieces[piece].kind == PieceKind::Frame && outline.forms[piece] != Form::Item;
    let found = match LABEL.captures(source) {
        None if is_a_title => NUMBERED.captures(source),
        found => found,
    };
    found?[1].parse().ok()
}

/// The words that may name the list which starts with this item.
fn names(outline: &Outline, item: usize) -> Vec<String> {
    const SHORTEST_NAME: usize = 3;
    let frames = outline.pieces[item].frame.into_iter().chain(outline.heading_over(item));
    let words = frames.flat_map(|it| outline.source(it).split(|c: char| !c.is_alphabetic()));
    words.filter(|word| word.len() > SHORTEST_NAME).map(singular).collect()
}

/// A noun in lower case, without the ending of a regular plural.
fn singular(noun: &str) -> String {
    let noun = noun.to_lowercase();
    match noun.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => noun.trim_end_matches('s').into(),
    }
}

/// Each number in "step 2", "Pitfalls 3 and 5" or "rules 1-4", with the word before it in the singular.
/// A piece's own label is no mention.
fn mentions(source: &str) -> Vec<(String, u64)> {
    static_regex!(
        MENTION,
        r"(?i)(第|步骤|\b[a-z]+)\s*(?:#|no\.\s*)?(\d+(?:(?:,?\s+(?:and|or|to|through)\s+|,\s*|\s*[-–]\s*)#?\d+)*)"
    );
    let after_the_label = LABEL.find(source).map_or(0, |label| label.end());
    let mut mentions = Vec::new();
    for mention in MENTION.captures_iter(&source[after_the_label..]) {
        let numbers = mention[2].split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
        mentions.extend(numbers.map(|number| (singular(&mention[1]), number)));
    }
    mentions
}
