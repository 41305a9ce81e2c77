//! Users' and models' text stays text in every format.

use crate::project::Project;
use serde_json::json;

const HOSTILE: &str = "=1+1 <img src=x onerror=alert(1)> ]]> | `` [x](javascript:1) @team \u{1b}[2J\u{202e}\n::error::x\n# H ```";

/// A regression whose task, check, file and transcript all hold hostile text.
pub fn hostile() -> Project {
    let id = "=cmd|<b>'x' \"y\" ]]> $(z)";
    let tasks = json!([{ "id": id, "prompt": HOSTILE, "checks": { HOSTILE: { "says": "yes" } } }, { "id": "calm", "prompt": "p", "checks": { "a": { "matches": "e" } } }]);
    let project = Project::pruned(&json!({ "tasks": tasks }).to_string());
    project
        .write("../answer", HOSTILE)
        .write(".claude/<b>\u{1b}[2J.md", HOSTILE)
        .write("AGENTS.md", format!("## {HOSTILE}\n[a](<docs/\u{3c}i.md>)"));
    project
        .agent("text", "grep -q RULE AGENTS.md && echo yes || cat $NOTES/answer")
        .run("compare old")
        .exits(1);
    project
}

#[test]
fn hostile_text_stays_text() {
    let folds =
        regex::Regex::new("(?m)^<details>\n<summary>[^<>]*</summary>$|^</details>$").unwrap();
    let project = hostile();
    for command in ["report", "show", "audit --base old", "history"] {
        let of = |format: &str| project.run(&format!("{command} --format {format}")).stdout;
        for format in ["terminal", "markdown", "csv", "junit", "html", "github"] {
            assert!(
                !of(format).is_empty() && !of(format).contains(['\u{1b}', '\u{202e}']),
                "{command} as {format}"
            );
        }
        assert!(of("terminal").lines().all(|line| console::measure_text_width(line) <= 100));
        assert!(
            ["<img", "<b>", "<script"]
                .iter()
                .all(|tag| !of("html").contains(tag) && !of("junit").contains(tag))
        );
        assert!(quick_junit::Report::deserialize_from_str(&of("junit")).is_ok());

        use pulldown_cmark::{Event, Options, Parser, Tag};
        let markdown = folds.replace_all(&of("markdown"), "").into_owned();
        let is_live = |event: &Event| {
            matches!(
                event,
                Event::Html(_)
                    | Event::InlineHtml(_)
                    | Event::Start(
                        Tag::Link { .. }
                            | Tag::Image { .. }
                            | Tag::Heading { level: pulldown_cmark::HeadingLevel::H1, .. }
                    )
            )
        };
        assert!(
            !Parser::new_ext(&markdown, Options::ENABLE_TABLES).any(|event| is_live(&event)),
            "{markdown}"
        );

        let csv = of("csv");
        let rows: Vec<_> =
            csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
        assert!(
            !rows.is_empty() && rows.iter().flatten().all(|cell| !cell.starts_with(['=', '@']))
        );
        let github = of("github");
        assert!(
            github
                .split("::stop-commands::")
                .next()
                .unwrap()
                .lines()
                .all(|line| line.starts_with("::") && line.contains("title="))
        );
    }
}

#[test]
fn junit_and_the_job_summary_carry_the_verdict() {
    let mut project = hostile();
    let report =
        quick_junit::Report::deserialize_from_str(&project.run("report --format junit").stdout)
            .unwrap();
    assert_eq!((report.tests, report.failures), (3, 2));
    project
        .env
        .push(("GITHUB_STEP_SUMMARY".into(), project.outer.join("summary").display().to_string()));
    project.run("report --format github").exits(1).says("::error title=prunecheck::regression");
    assert!(project.read("../summary").starts_with("## Verdict: regression"));
}

#[test]
fn a_closed_pipe_is_no_error_and_colour_can_be_turned_off() {
    let mut project = hostile();
    let mut child = project
        .command("report --format html")
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let done = child.wait_with_output().unwrap();
    assert_eq!((done.status.code(), done.stderr.len()), (Some(1), 0));
    project.env.push(("CLICOLOR_FORCE".into(), "1".into()));
    assert!(project.run("report").stdout.starts_with('\u{1b}'));
    project.env = vec![("NO_COLOR".into(), "1".into())];
    assert!(project.run("report").stdout.starts_with("Verdict"));
}
