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

/// Each run in tests/stored/format-2, with the exit code and the verdict that 17504a4 gave it. An
/// ablation has no verdict.
pub const FORMAT_2: [(&str, i32, Option<&str>); 20] = [
    ("ablate-bullets", 0, None),
    ("ablate-changes", 0, None),
    ("ablate-sections", 0, None),
    ("capped", 3, Some("incomplete")),
    ("compare-improves", 0, Some("improvement")),
    ("compare-passes", 0, Some("no-regression-detected")),
    ("compare-regresses", 1, Some("regression")),
    ("control", 0, Some("no-regression-detected")),
    ("demo", 1, Some("regression")),
    ("fixed-regresses", 1, Some("regression")),
    ("fixed-suspect", 3, Some("inconclusive")),
    ("margin", 0, Some("within-margin")),
    ("quick-passes", 0, Some("no-regression-detected")),
    ("quick-regresses", 1, Some("regression")),
    ("run-below", 1, Some("below-threshold")),
    ("run-fixed", 1, Some("below-threshold")),
    ("run-meets", 0, Some("meets-threshold")),
    ("shard-1", 3, Some("incomplete")),
    ("shard-2", 3, Some("incomplete")),
    ("witnessed", 1, Some("regression")),
];

/// A project whose store holds a copy of each stored run of this format.
pub fn with_runs_of_format(format: u32) -> Project {
    let project = Project::empty();
    project.config("");
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stored/format-{format}"));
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

/// Opens a run in every format, and its last sample. Gives the run's JSON.
fn open_whole(project: &Project, run: &str, code: i32) -> Value {
    for format in FORMATS {
        let done = project.run(&format!("report {run} --format {format}")).exits(code);
        assert!(!done.stdout.is_empty(), "{run} as {format}");
    }
    let stored = project.read(&format!(".prunecheck/reports/runs/{run}/samples.jsonl"));
    let samples = stored.lines().count();
    assert_eq!(project.json(&format!("show {samples} {run}"), 0)["number"], samples, "{run}");
    let result = project.json(&format!("report {run}"), code);
    assert_eq!(result["samples_run"], samples, "{run}");
    result
}

/// These keys of each item of a list.
fn columns(list: &Value, keys: &[&str]) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| keys.iter().map(|key| item[key].clone()).collect::<Value>()).collect()
}

#[test]
fn format_1_runs_open_in_every_format_with_every_sample_and_their_exit_codes() {
    let project = with_runs_of_format(1);
    for (run, code) in FORMAT_1 {
        open_whole(&project, run, code);
    }
}

#[test]
fn format_2_runs_open_in_every_format_with_every_sample_and_their_verdicts() {
    let project = with_runs_of_format(2);
    for (run, code, verdict) in FORMAT_2 {
        assert_eq!(open_whole(&project, run, code)["verdict"].as_str(), verdict, "{run}");
    }
}

#[test]
fn a_format_2_ablation_keeps_its_parts_and_the_counts_behind_each() {
    let project = with_runs_of_format(2);
    let bullets = project.json("report ablate-bullets", 0);
    let expected = json!([
        ["- Use pnpm, not npm.\n", "needed", "keep"],
        ["Keep answers short. Indent with tabs.\n", "no-effect-detected", "cut"],
        ["- Never push.\n", "needed", "keep"],
        ["- Write in English.\n", "no-effect-detected", "unknown"],
    ]);
    assert_eq!(columns(&bullets["sections"], &["text", "verdict", "advice"]), expected);
    let evidence = &bullets["sections"][2]["evidence"][0];
    assert_eq!([&evidence["with"]["passed"], &evidence["without"]["scored"]], [11, 10]);

    let changes = project.json("report ablate-changes", 0);
    let expected = json!([
        ["- Use pnpm, not npm.", "removed", "needed"],
        ["- Write in English.", "changed", "no-effect-detected"],
    ]);
    assert_eq!(columns(&changes["changes"], &["text", "kind", "verdict"]), expected);
    let evidence = &changes["changes"][0]["evidence"][0];
    assert_eq!([&evidence["with"]["passed"], &evidence["without"]["scored"]], [8, 8]);
    let patch = project.read(changes["patch"].as_str().unwrap());
    assert!(patch.contains("+## Packages\n+\n+- Use pnpm, not npm.\n"), "{patch}");
}

#[test]
fn a_format_2_rule_keeps_its_status_unless_its_check_never_applied() {
    let project = with_runs_of_format(2);
    let rules = project.json("report compare-passes", 0)["removed"]["rules"].take();
    let expected = json!([
        ["Keep answers short.", "held", null],
        ["Indent with tabs.", "untested", "never-applied"]
    ]);
    assert_eq!(columns(&rules, &["text", "status", "why_untested"]), expected);
    assert_eq!(
        project.json("report compare-regresses", 1)["removed"]["rules"][0]["status"],
        "broke"
    );
}

#[test]
fn a_witnessed_format_2_sample_keeps_what_its_commands_started() {
    let sample = with_runs_of_format(2).json("show 1 witnessed", 0);
    let started = &sample["transcript"]["events"][3]["started"][0];
    assert_eq!(started["ran"], "git commit -qam note");
    assert_eq!(sample["checks"]["pnpm"]["state"], "pass");
}

#[test]
fn a_format_1_regression_names_its_task_and_check() {
    let result = with_runs_of_format(1).json("report demo", 1);
    assert_eq!([tally(&result["base"]), tally(&result["head"])], [[6, 6, 0], [3, 6, 0]]);
    assert_eq!([&result["tasks"][0]["verdict"], &result["basis"]], ["regression", "counts"]);
    assert_eq!(result["tasks"][0]["failure"]["check"], "route");
}

#[test]
fn a_format_1_ablation_keeps_its_needed_sections() {
    let result = with_runs_of_format(1).json("report ablate-sections", 0);
    let found = columns(&result["sections"], &["heading", "verdict", "tasks"]);
    let expected = json!([
        ["Packages", "needed", ["pack/install"]],
        ["Style", "no-effect-detected", []],
        ["Git", "needed", ["pack/release"]],
    ]);
    assert_eq!(found, expected);
}

#[test]
fn stored_shards_still_merge() {
    for format in [1, 2] {
        let result = with_runs_of_format(format).json("report shard-1 shard-2", 1);
        assert_eq!(result["samples_run"], 36);
    }
}
