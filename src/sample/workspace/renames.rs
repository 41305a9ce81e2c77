//! Pairs each new file with the deleted file that it was renamed from, as git does: by their content.

use std::collections::HashMap;

/// A new file is a rename if it shares at least this much of its lines with a deleted one.
const LEAST_LIKENESS: f64 = 0.5;
/// With more pairs of files than this that are not exact copies, none of them is compared.
const MOST_PAIRS: usize = 250_000;

/// What a new file is, beside the deleted ones.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    New,
    /// It was renamed from the deleted file at this position.
    Renamed(usize),
    /// There were too many files to tell.
    Unknown,
}

/// Gives the origin of each new file. Both lists hold the files' texts.
pub fn origins(deleted: &[&str], new: &[&str]) -> Vec<Origin> {
    let mut origins = vec![Origin::New; new.len()];
    let mut by_text: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, text) in deleted.iter().enumerate().rev() {
        by_text.entry(text).or_default().push(position);
    }
    for (origin, text) in origins.iter_mut().zip(new) {
        if let Some(position) = by_text.get_mut(text).and_then(Vec::pop) {
            *origin = Origin::Renamed(position);
        }
    }

    let mut sources: Vec<(usize, Lines)> =
        by_text.into_values().flatten().map(|it| (it, Lines::of(deleted[it]))).collect();
    sources.sort_by_key(|(position, _)| *position);
    let targets: Vec<usize> = (0..new.len()).filter(|it| origins[*it] == Origin::New).collect();
    if sources.len() * targets.len() > MOST_PAIRS {
        targets.into_iter().for_each(|target| origins[target] = Origin::Unknown);
        return origins;
    }
    let mut pairs = Vec::new();
    for target in targets.into_iter().filter(|_| !sources.is_empty()) {
        let lines = Lines::of(new[target]);
        let scored = sources.iter().map(|(source, own)| (lines.likeness(own), *source, target));
        pairs.extend(scored.filter(|(likeness, ..)| *likeness >= LEAST_LIKENESS));
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut is_taken = vec![false; deleted.len()];
    for (_, source, target) in pairs {
        if origins[target] == Origin::New && !is_taken[source] {
            origins[target] = Origin::Renamed(source);
            is_taken[source] = true;
        }
    }
    origins
}

/// How often a text has each of its lines.
struct Lines<'a> {
    counts: HashMap<&'a str, usize>,
    bytes: usize,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        let mut counts = HashMap::new();
        text.lines().for_each(|line| *counts.entry(line).or_default() += 1);
        Self { counts, bytes: text.lines().map(|line| line.len() + 1).sum() }
    }

    /// The bytes of the lines that both have, as a share of the larger text.
    fn likeness(&self, other: &Self) -> f64 {
        let shared = self.counts.iter().map(|(line, count)| {
            (line.len() + 1) * other.counts.get(line).map_or(0, |others| *others.min(count))
        });
        shared.sum::<usize>() as f64 / self.bytes.max(other.bytes).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::{Origin::*, origins};

    #[test]
    fn a_file_is_renamed_from_the_one_that_it_is_most_like() {
        let deleted = ["a\nb\nc\nd\n", "w\nx\ny\nz\n", "same\n"];
        let new = ["w\nx\ny\n1\n", "same\n", "same\n", "a\n1\n2\n3\n"];
        assert_eq!(origins(&deleted, &new), [Renamed(1), Renamed(2), New, New]);
    }

    #[test]
    fn too_many_files_leave_all_but_exact_copies_unknown() {
        let texts: Vec<String> = (0..1_200).map(|number| number.to_string()).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        let found = origins(&texts[..600], &texts[599..]);
        assert_eq!((found[0], found[1]), (Renamed(599), Unknown));
    }
}
