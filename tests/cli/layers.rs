//! Imports go one way, as DESIGN.md lays out.

use std::path::Path;

#[test]
fn a_folder_imports_only_from_the_rows_below_it() {
    let table = &crate::manual::blocks("DESIGN.md", "text")[0];
    let rows: Vec<&str> = table.lines().filter_map(|row| row.split_whitespace().next()).collect();
    let import = regex::Regex::new(r"crate::(\w*)").unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for folder in source.read_dir().unwrap().flatten().filter(|entry| entry.path().is_dir()) {
        let row = rows.iter().position(|name| folder.file_name() == *name);
        let allowed = &rows[row.expect("DESIGN.md has a row for each folder")..];
        for file in walkdir::WalkDir::new(folder.path()).into_iter().flatten() {
            let name = file.path().display().to_string();
            if !name.ends_with(".rs") || name.ends_with("tests.rs") {
                continue;
            }
            let text = std::fs::read_to_string(file.path()).unwrap();
            for found in import.captures_iter(&text) {
                let other = &found[1];
                assert!(allowed.contains(&other) || other == "seeded", "{name} imports `{other}`");
            }
        }
    }
}
