//! Runs that a released version stored still open, whole and with their verdicts.

use crate::project::{Project, tally};
use serde_json::{Value, json};
use std::path::Path;

pub const FORMATS: [&str; 7] = ["terminal", "json", "markdown", "csv", "junit", "html", "github"];

/// Each run in tests/stored/format-1, with the exit code that dbb6adc gave it.
pub const FORMAT_1: [(&str, i32); 17] = [
    ("ablate-bullets", 0),
    ("ablate-sections", 0),
    ("capped", 3),
    ("compare-improves", 0),
    ("compare-passes", 0),
    ("compare-regresses", 1),
    ("control", 0),
    ("demo", 1),
    ("fixed-regresses", 1),
    ("fixed-suspect", 3),
    ("quick-passes", 0),
    ("quick-regresses", 1),
    ("run-below", 1),
    ("run-fixed", 1),
    ("run-meets", 0),
    ("shard-1", 3),
    ("shard-2", 3),
];

/// A project whose store holds a copy of each of those runs.
pub fn with_format_1_runs() -> Project {
    let project = Project::empty();
    project.config("");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1");
    for file in walkdir::WalkDir::new(&source) {
        let file = file.unwrap();
        if file.file_type().is_file() {
            let name = file.path().strip_prefix(&source).unwrap().display();
            let bytes = std::fs::read(file.path()).unwrap();
            project.write(&format!(".prunecheck/reports/runs/{name}"), bytes);
        }
    }
    project
}

#[test]
fn format_1_runs_open_in_every_format_with_every_sample_and_their_exit_codes() {
    let project = with_format_1_runs();
    for (run, code) in FORMAT_1 {
        for format in FORMATS {
            let done = project.run(&format!("report {run} --format {format}")).exits(code);
            assert!(!done.stdout.is_empty(), "{run} as {format}");
        }
        let stored = project.read(&format!(".prunecheck/reports/runs/{run}/samples.jsonl"));
        let samples = stored.lines().count();
        assert_eq!(project.json(&format!("report {run}"), code)["samples_run"], samples, "{run}");
        assert_eq!(project.json(&format!("show {samples} {run}"), 0)["number"], samples, "{run}");
    }
}

#[test]
fn a_format_1_regression_names_its_task_and_check() {
    let result = with_format_1_runs().json("report demo", 1);
    assert_eq!([tally(&result["base"]), tally(&result["head"])], [[6, 6, 0], [3, 6, 0]]);
    assert_eq!([&result["tasks"][0]["verdict"], &result["basis"]], ["regression", "counts"]);
    assert_eq!(result["tasks"][0]["failure"]["check"], "route");
}

#[test]
fn a_format_1_ablation_keeps_its_needed_sections() {
    let result = with_format_1_runs().json("report ablate-sections", 0);
    let sections = result["sections"].as_array().unwrap().iter();
    let found: Value =
        sections.map(|it| json!([it["heading"], it["verdict"], it["tasks"]])).collect();
    let expected = json!([
        ["Packages", "needed", ["pack/install"]],
        ["Style", "no-effect-detected", []],
        ["Git", "needed", ["pack/release"]],
    ]);
    assert_eq!(found, expected);
}

#[test]
fn format_1_shards_still_merge() {
    let result = with_format_1_runs().json("report shard-1 shard-2", 1);
    assert_eq!(result["samples_run"], 36);
}
