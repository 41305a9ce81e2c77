//! Names that differ only in case, of which a file system such as macOS's can hold just one.

use crate::support::git::Tree;
use crate::support::{path, text};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use unicode_normalization::UnicodeNormalization;

/// The files that cannot be written in `dir` beside the others. Of two twins, the earlier one is kept.
pub fn left_out<'a>(names: impl Iterator<Item = &'a String>, dir: &Path) -> BTreeSet<&'a str> {
    if ignores_case(dir) {
        later_twins(names.map(String::as_str).collect())
    } else {
        BTreeSet::new()
    }
}

/// Tells the user which files their samples will lack.
pub fn warn_of_twins(code: &Tree) -> Option<String> {
    let names = left_out(code.entries.keys(), &std::env::temp_dir());
    if names.is_empty() {
        return None;
    }
    Some(format!(
        "samples lack {}, since another name differs only in case and this file system holds just one",
        text::list(names, 3)
    ))
}

fn ignores_case(dir: &Path) -> bool {
    let Ok(probe) = tempfile::Builder::new().prefix("case-").tempfile_in(dir) else { return false };
    let name = probe.path().file_name().unwrap_or_default();
    dir.join(name.to_ascii_uppercase()).exists()
}

/// A folder comes before any file of its name.
fn later_twins(names: Vec<&str>) -> BTreeSet<&str> {
    let folders = names.iter().flat_map(|name| path::steps(path::parent(name)));
    let mut kept: BTreeMap<String, &str> = folders.map(|dir| (folded(dir), dir)).collect();
    let mut twins = BTreeSet::new();
    for name in names {
        if *kept.entry(folded(name)).or_insert(name) != name {
            twins.insert(name);
        }
    }
    twins
}

/// Such a file system also takes a composed accent and a decomposed one for the same.
fn folded(name: &str) -> String {
    name.to_lowercase().nfc().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_two_twins_is_kept_and_a_folder_beats_a_file() {
        let names = ["AGENTS.md", "AGENTS.md", "Docs", "agents.md", "docs/é", "docs/e\u{301}", "x"];
        assert_eq!(later_twins(names.into()), ["Docs", "agents.md", "docs/e\u{301}"].into());
    }
}
