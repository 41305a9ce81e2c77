//! Finds the part of an ablation in which a rule stands.

use crate::model::instructions::rules::{Fate, Rule};
use crate::run::store::Part;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

#[derive(Default)]
pub(super) struct PartIndex<'a> {
    /// By file, the stretches that the parts take up in the text that they were cut from, in order.
    old: HashMap<&'a str, Vec<(Range<usize>, usize)>>,
    /// The same for the text that a change added.
    new: HashMap<&'a str, Vec<(Range<usize>, usize)>>,
}

impl<'a> PartIndex<'a> {
    pub fn new(parts: &'a [Part]) -> Self {
        let mut index = Self::default();
        for (position, part) in parts.iter().enumerate() {
            for extent in &part.extents {
                let [old, new] = match &extent.edit {
                    Some(edit) => [edit.old.clone(), edit.new.clone()],
                    None => [Some(0..usize::MAX), Some(0..usize::MAX)],
                };
                index.old.entry(&extent.file).or_default().extend(old.map(|it| (it, position)));
                index.new.entry(&extent.file).or_default().extend(new.map(|it| (it, position)));
            }
        }
        for stretches in index.old.values_mut().chain(index.new.values_mut()) {
            stretches.sort_by_key(|(range, _)| range.start);
        }
        index
    }

    /// The parts in which some copy of a rule starts.
    pub fn holding(&self, rule: &Rule) -> BTreeSet<usize> {
        let by_file = if rule.fate == Fate::Added { &self.new } else { &self.old };
        let mut parts = BTreeSet::new();
        for place in rule.places() {
            let start = place.bytes.start;
            let first = from(by_file, &place.file, start).first();
            parts.extend(first.filter(|(range, _)| range.contains(&start)).map(|(_, part)| *part));
        }
        parts
    }

    /// The parts without which some of this stretch of a file would go. A heading or a lead-in is in no
    /// part, and stays for as long as the part after it does.
    pub fn supporting(&self, file: &str, stretch: Range<usize>) -> BTreeSet<usize> {
        let later = from(&self.old, file, stretch.start);
        let overlapping = later.partition_point(|(range, _)| range.start < stretch.end);
        let reaches_its_end = overlapping > 0 && later[overlapping - 1].0.end >= stretch.end;
        let count = overlapping + usize::from(!reaches_its_end);
        later.iter().take(count).map(|(_, part)| *part).collect()
    }
}

/// The stretches of a file that end after this byte.
fn from<'b>(
    by_file: &'b HashMap<&str, Vec<(Range<usize>, usize)>>,
    file: &str,
    byte: usize,
) -> &'b [(Range<usize>, usize)] {
    let stretches = by_file.get(file).map_or(&[][..], Vec::as_slice);
    &stretches[stretches.partition_point(|(range, _)| range.end <= byte)..]
}
