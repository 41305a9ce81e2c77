//! Imports go one way, as DESIGN.md lays out.

#[test]
fn a_module_imports_only_from_the_rows_below_it() {
    let rows: Vec<Vec<&str>> = crate::manual::blocks("DESIGN.md", "text")[0]
        .clone()
        .leak()
        .lines()
        .map(|row| row[..row.len().min(37)].split_whitespace().collect())
        .collect();
    let row = |module: &str| rows.iter().position(|row| row.contains(&module));
    let used = regex::Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in walkdir::WalkDir::new(&source)
        .into_iter()
        .flatten()
        .filter(|file| file.path().extension().is_some_and(|it| it == "rs"))
    {
        let name = file.path().strip_prefix(&source).unwrap().to_str().unwrap();
        let Some(own) = name
            .split(['/', '.'])
            .next()
            .filter(|own| !["lib", "main"].contains(own) && !name.ends_with("tests.rs"))
        else {
            continue;
        };
        let text = std::fs::read_to_string(file.path()).unwrap();
        for found in used.captures_iter(&text) {
            for other in found[1]
                .split(['{', ',', '}'])
                .filter_map(|item| item.trim().split("::").next())
                .filter(|it| *it != own && row(it).is_some())
            {
                assert!(row(own).is_some() && row(own) < row(other), "{name} imports {other}");
            }
        }
    }
}
