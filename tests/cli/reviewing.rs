//! What a reviewer needs from a report in order to act on it.

use crate::project::{Project, SAYS_YES, finish};
use serde_json::json;

const JARS: &str = "- Label every jar with the RULE.\n";
const PACK: &str = "tasks:
  - { id: jars, prompt: Go., checks: { ok: { says: 'yes', rule: Label every jar } } }
  - { id: tins, prompt: Go., checks: { ok: { matches: e, rule: Stack the tins } } }
  - { id: kegs, prompt: Go., checks: { ok: { matches: e } } }";
const OBEYS: &str = "grep -q RULE AGENTS.md && echo yes || echo nope";

/// Of three rules, the prune at the tag `cut` breaks one, keeps one true, and leaves one untested.
fn pruned() -> Project {
    let project = Project::pruned(PACK);
    project.agent("text", OBEYS);
    project
        .write("AGENTS.md", format!("# Cellar\n\n{JARS}- Stack the tins.\n- Sweep the floor.\n"))
        .commit("full");
    project.write("AGENTS.md", "# Cellar\n").commit("cut");
    project
}

#[test]
fn a_broken_task_stands_beside_its_rule_and_the_diff_marks_every_rule() {
    let project = pruned();
    project
        .run("compare full cut")
        .exits(1)
        .says("It tests \"Label every jar with the RULE.\" (AGENTS.md:3)");
    let page = project.run("report --format html").stdout;
    let marked =
        regex::Regex::new(r#"removed">- - (\w+).*\n<p class="mark \w+"><strong>(\w+)"#).unwrap();
    let marks: Vec<String> =
        marked.captures_iter(&page).map(|it| format!("{} {}", &it[1], &it[2])).collect();
    assert_eq!(marks, ["Label broke", "Stack held", "Sweep untested"]);
}

#[test]
fn a_pass_is_green_only_if_every_changed_rule_held() {
    let project = pruned();
    project.write("AGENTS.md", format!("# Cellar\n\n{JARS}"));
    project
        .run("compare full --format html")
        .exits(0)
        .says("<h1 class=\"unsure\">")
        .says("with 1 of 2 changed rules untested");
    project.write("AGENTS.md", format!("# Cellar\n\n{JARS}- Sweep the floor.\n"));
    project.run("compare full --format html").exits(0).says("<h1 class=\"good\">");
}

#[test]
fn the_summary_names_what_was_run_and_quotes_every_untested_rule_within_githubs_limit() {
    let project = Project::pruned(
        &SAYS_YES.replace("}]", "}, { id: other, prompt: Go., checks: { ok: { says: x } } }]"),
    );
    let rules: String = (0..450)
        .map(|n| format!("- Shelf number{n}x {}.\n", "is dusted with care ".repeat(20)))
        .collect();
    project.agent("text", "echo yes").write("AGENTS.md", rules).commit("full");
    let summary = project
        .write("AGENTS.md", "")
        .run("compare full --task t --format markdown")
        .exits(0)
        .stdout;
    assert!(
        summary.chars().count() < 65_000
            && summary.contains("<summary>450 rules untested</summary>")
    );
    assert!((0..450).all(|n| summary.contains(&format!("number{n}x"))));
    let started = project.json("report", 0)["started"].take();
    for fact in [
        &project.git("rev-parse full")[..10],
        &started.as_str().unwrap()[..10],
        "with the provider mine",
        "p/other",
    ] {
        assert!(summary.contains(fact), "{fact}");
    }
}

#[test]
fn a_sample_is_shown_whole_with_a_reason_for_each_check_and_no_gap_in_its_steps() {
    let checks = "checks: { a: { says: done }, b: { not_ran: rm }, c: { at_most: { tool_calls: 900 } }, d: { not_ran: step150 } }";
    let project = Project::with_task(&format!("max_turns: 900, {checks}"));
    let script = r#"for n in $(seq 200); do echo '{"usage":{"input":1}}'; ev run step$n; done; ev say "done $(seq -s ' ' 3000)""#;
    project
        .agent("events", script)
        .run("run --fixed --samples 1")
        .exits(1)
        .says("(step 151: run step150)");
    let shown =
        project.run("show").says("2999 3000").says("151 run step150 ^ decides d 152 run step151");
    shown
        .says("`a` passed: the answer says \"done\"")
        .says("`b` passed: never ran")
        .says("`c` passed: used 200 tool calls");
    let page = project.run("report --format html").says("2999 3000").stdout;
    assert_eq!(page.matches("run step").count(), 200 + 1);
}

#[test]
fn a_page_of_200_long_samples_stays_under_10_megabytes_and_keeps_its_one_failure_whole() {
    let project = Project::pruned(SAYS_YES);
    let step =
        json!({ "run": format!("echo '{}'", "<b>&\"x\"</b> ".repeat(100)) }).to_string() + "\n";
    let script = "cat $NOTES/steps; [ $(wc -l < $NOTES/calls) = 170 ] && ev say no || ev say yes";
    project
        .write("../steps", step.repeat(50))
        .agent("events", script)
        .run("run --fixed --samples 200 --jobs 1")
        .exits(0);
    let page = project.run("report --format html").stdout;
    assert!(page.len() < 10_000_000, "{}", page.len());
    assert_eq!(
        (page.matches("<details class=\"sample\"").count(), page.matches("<li").count() > 200 * 51),
        (200, true)
    );
    let failure = page
        .split("<details class=\"sample\"")
        .find(|it| it.contains("Sample 170 failed"))
        .unwrap();
    assert!(!failure.contains("cut short") && page.contains("cut short"));
}

#[test]
fn the_controls_conclusion_is_in_every_format() {
    let project = pruned();
    project.run("run full --control --fixed --samples 6").exits(0);
    for format in ["terminal", "markdown", "html", "junit", "github"] {
        let done = project.run(&format!("report --format {format}"));
        done.says("The instructions make a difference to p/jars. These pass without them: p/tins, p/kegs.");
    }
    project.run("report --format csv").says("0,6,0,rule-works");
}

#[test]
fn no_label_contradicts_its_figures() {
    let project = Project::pruned(
        "tasks: [{ id: t, prompt: Go., checks: { a: { says: 'yes' }, b: { read: docs/new.md } } }, { id: u, prompt: Go., checks: { a: { says: 'yes' } } }]",
    );
    project.write("docs/new.md", "New.").write("AGENTS.md", "Read docs/new.md");
    let script = "[ $(wc -l < $NOTES/calls) -gt 2 ] && grep -q docs AGENTS.md && [ $PRUNECHECK_TASK = t ] && [ ! -e $NOTES/once ] && touch $NOTES/once || ev read docs/new.md; ev say yes";
    project
        .agent("events", script)
        .run("compare new --jobs 1")
        .exits(0)
        .says("Always passing: p/u.");
    let same_size = project.write("AGENTS.md", "Be quick.\n").run("compare new --task u");
    assert!(!same_size.says("10 bytes before and after").stdout.contains("unchanged"));
}

/// Pastes each command that a report suggests into a shell, and gives their exit codes.
fn paste(project: &Project, report: &str, dir: &str) -> Vec<i32> {
    let program = assert_cmd::cargo::cargo_bin!("prunecheck").display().to_string();
    let commands = report.split("```sh\n").skip(1).map(|it| it.split("\n```").next().unwrap());
    let run = |command: &str| {
        let mut shell = project.isolated("bash");
        shell.current_dir(project.root.join(dir));
        shell.arg("-c").arg(format!("prunecheck() {{ '{program}' \"$@\"; }}; {command}"));
        finish(shell).code
    };
    commands.map(run).collect()
}

#[test]
fn suggested_commands_work_from_where_the_user_stood_after_branches_have_moved_and_other_runs() {
    let project = pruned();
    project.git("branch trunk full");
    let mut compare = project.command("-C 'a café' compare trunk cut --format markdown");
    compare.current_dir(&project.outer);
    let report = finish(compare).exits(1).stdout;
    project.git("branch -f trunk cut");
    project.run("run old --task kegs").exits(0);
    assert_eq!(paste(&project, &report, ".."), [0, 0, 1], "show, ablate, and compare again");

    project.git("switch -q --detach full");
    let search = project.run("-C src ablate cut --base full --format markdown").exits(0).stdout;
    project.git("switch -q main");
    project.write("AGENTS.md", "Later.\n").commit("later");
    assert_eq!(paste(&project, &search, "."), [0]);
    assert!(project.read("AGENTS.md").contains(JARS));
}

#[test]
fn audit_suggests_only_a_command_that_can_work() {
    let project = pruned();
    let report = project.run("audit cut --base full --format markdown").exits(0).stdout;
    project.git("switch -q --detach full");
    assert_eq!(paste(&project, &report, "."), [0]);
    assert!(!project.run("audit --base full").exits(0).stdout.contains("Next"));
}

#[test]
fn the_history_names_commits_and_labels_its_marks() {
    let project = pruned();
    for version in ["full", "cut"] {
        project.run(&format!("run {version} --task kegs")).exits(0);
    }
    let commit = project.git("rev-parse --short=10 cut");
    let legend = format!("cut ({}): changed instructions", commit.trim());
    project.run("history --format html").says("<strong>A</strong>").says(&legend);
}

#[test]
fn a_wrapped_rule_is_marked_below_its_last_line() {
    let project = Project::pruned(crate::project::SAYS_YES);
    project
        .write("AGENTS.md", "RULE\n\n- Keep the lid of every jar\n  shut overnight.\n")
        .commit("full");
    project.write("AGENTS.md", "RULE\n").agent("text", crate::project::OBEYS);
    let page = project.run("compare full --format html").exits(0).stdout;
    assert!(page.contains("shut overnight.</div>\n<p class=\"mark unsure\">"), "{page}");
}
