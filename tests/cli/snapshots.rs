//! Every report, word for word. After a change that is meant, run the tests with
//! `INSTA_UPDATE=always` and read the diff.

use crate::project::Project;
use crate::stored::{FORMAT_1, FORMATS, with_runs_of_format};

/// Each command with its exit code and what it printed.
fn session(project: &Project, lines: impl IntoIterator<Item = String>) -> String {
    let mut text = String::new();
    for line in lines {
        let done = project.run(&line);
        text += &format!("$ prunecheck {line}\n{}[exit {}]\n\n", done.stdout, done.code);
    }
    // The style sheet is in every page, and is no part of what a page says.
    let style = regex::Regex::new(r"(?s)<style>.*?</style>").unwrap();
    style.replace_all(&text, "<style/>").into_owned()
}

fn in_every_format(line: &str) -> [String; 7] {
    FORMATS.map(|format| format!("{line} --format {format}"))
}

#[test]
fn each_command_and_design() {
    let lines = FORMAT_1.map(|(run, _)| format!("report {run}"));
    insta::assert_snapshot!(session(&with_runs_of_format(1), lines));
}

#[test]
fn a_comparison() {
    let lines = in_every_format("report demo");
    insta::assert_snapshot!(session(&with_runs_of_format(1), lines));
}

#[test]
fn an_ablation() {
    let lines = in_every_format("report ablate-sections");
    insta::assert_snapshot!(session(&with_runs_of_format(1), lines));
}

#[test]
fn a_sample() {
    let lines = in_every_format("show install compare-regresses");
    insta::assert_snapshot!(session(&with_runs_of_format(1), lines));
}

#[test]
fn the_history() {
    let lines = in_every_format("history --last 3 --branch no-pnpm");
    insta::assert_snapshot!(session(&with_runs_of_format(1), lines));
}

#[test]
fn the_commands_that_spend_nothing() {
    let project = Project::empty();
    project.run("demo --keep play").exits(0);
    std::fs::remove_dir_all(project.root.join("play/.prunecheck/reports")).unwrap();
    let lines = [
        "audit good-prune --base bloated",
        "audit bad-prune --base good-prune --format json",
        "score",
        "score --format csv",
        "compare bloated good-prune --dry-run",
        "compare bloated good-prune --dry-run --quick --format json",
        "run --dry-run",
        "ablate bloated --dry-run",
        "doctor",
        "init",
    ];
    insta::assert_snapshot!(session(&project, lines.map(|line| format!("-C play {line}"))));
}
