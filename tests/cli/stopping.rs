//! Stopping a sample once its checks are settled. The five CLIs have their test in `agents`.

use crate::project::{Project, number, sandbox_flag};
use crate::server::Server;
use serde_json::json;

const ROUTE: &str = "route: { read: docs/guide.md, before: edit }";

/// Reads the guide if the rule is there, edits, and then works on. It notes each step that it takes.
const WORKS_ON: &str = r#"step() { echo >> $NOTES/steps; echo '{"usage": {"cost": 1}}'; ev "$@"; sleep 0.3; }
    grep -q RULE AGENTS.md && step read docs/guide.md
    step edit src/lib.txt
    for n in 1 2 3 4; do step run "echo $n"; done
    ev say Done."#;

fn project(checks: &str) -> Project {
    let project = Project::with_task(&format!("checks: {{ {checks} }}"));
    project.write("docs/guide.md", "Guide.\n").commit("guide");
    project
}

fn take_steps(project: &Project) -> usize {
    let file = project.outer.join("steps");
    let steps = std::fs::read_to_string(&file).unwrap().len();
    std::fs::remove_file(file).unwrap();
    steps
}

#[test]
fn after_the_first_round_a_command_is_stopped_at_a_pass_and_at_a_failure_with_its_cost_counted() {
    let project = project(ROUTE);
    project.agent("events", WORKS_ON);
    for (rule, passed, whole_steps) in [("RULE", 2, 6), ("none", 0, 5)] {
        project.write("AGENTS.md", rule);
        for (option, stopped) in [("", 1), ("--whole", 0), ("--fixed", 0)] {
            let line = format!("run --samples 2 --max-samples 2 {option} --format json");
            let result = project.run(&line).json();
            let steps = take_steps(&project);
            let second = steps - whole_steps;
            assert!(if stopped == 1 { second <= 2 } else { second == whole_steps }, "{steps}");
            assert_eq!(
                [&result["head"]["passed"], &result["head"]["errors"], &result["samples_stopped"]],
                [passed, 0, stopped]
            );
            assert_eq!(number(&result["cost"]), steps as f64);
        }
    }
}

#[test]
fn a_command_hears_ctrl_c_and_may_still_say_what_it_used() {
    let project = project(ROUTE);
    let script = r#"trap 'echo "{\"usage\": {\"cost\": 2}}"; exit 130' INT; ev read docs/guide.md
        [ $(wc -l < $NOTES/calls) = 1 ] || sleep 30"#;
    let result = project.agent("events", script).json("run --samples 2 --jobs 1", 0);
    assert_eq!((&result["samples_stopped"], &result["cost"]), (&json!(1), &json!(2.0)));
    project.run("show 2").says("Stopped once every check was settled");
}

#[test]
fn under_a_cost_cap_a_command_that_gives_its_cost_last_runs_to_its_end() {
    let project = project(ROUTE);
    project.agent("events", r#"ev read docs/guide.md; sleep 0.3; echo '{"usage": {"cost": 2}}'"#);
    let result = project.json("run --samples 2 --max-cost 5", 0);
    assert_eq!((&result["samples_stopped"], &result["cost"]), (&json!(0), &json!(4.0)));
}

#[test]
fn a_check_that_a_later_event_could_change_keeps_its_sample_whole() {
    for open in
        ["not_ran: git push", "says: Done", "ran: echo 1, after: last-edit", "changed: src/lib.txt"]
    {
        let project = project(&format!("{ROUTE}, open: {{ {open} }}"));
        project.write("AGENTS.md", "RULE").agent("events", &WORKS_ON.replace("0.3", "0.05"));
        let result = project.run("run --samples 2 --max-samples 2 --format json").json();
        assert_eq!((take_steps(&project), &result["samples_stopped"]), (12, &json!(0)), "{open}");
    }
}

#[test]
fn no_sample_is_stopped_before_the_models_first_reply() {
    let project = project("rule: { read: AGENTS.md }");
    project.agent("events", "sleep 0.2; echo 'Not logged in' >&2; exit 1");
    assert_eq!(project.json("run --samples 2", 3)["samples_stopped"], 0);
}

#[test]
fn an_edited_check_that_the_events_cannot_settle_is_undecided() {
    let project = project(ROUTE);
    project
        .write("AGENTS.md", "RULE")
        .agent("events", WORKS_ON)
        .run("run --samples 2 --jobs 1")
        .exits(0);
    let pack = project.read(".prunecheck/packs/p.yaml");
    let more = "again: { read: docs/*.md }, push: { not_ran: git push }, last: { says: Done }";
    project.write(".prunecheck/packs/p.yaml", pack.replace(ROUTE, &format!("{ROUTE}, {more}")));
    let checks = project.json("show 2", 0)["checks"].take();
    let states = ["route", "again", "push", "last"].map(|name| checks[name]["state"].clone());
    assert_eq!(states, ["pass", "pass", "undecided", "undecided"]);
    project.run("report").exits(3).says("stopped before this was settled");
}

#[test]
fn a_task_with_a_stopped_sample_leaves_the_effort_table_in_both_arms() {
    let project = Project::pruned(
        "tasks: [{ id: a, prompt: Go., checks: { ran: { ran: echo } } }, \
                 { id: b, prompt: Go., checks: { said: { says: Done } } }]",
    );
    // Only head waits for long enough to be stopped.
    project.agent("events", "ev run echo; grep -q RULE AGENTS.md || sleep 0.3; ev say Done");
    let result = project.json("compare old new", 0);
    assert!(number(&result["samples_stopped"]) >= 2.0 && result["tasks"][0]["effort"] == json!([]));
    assert_eq!([&result["effort"][0]["tasks"], &result["effort_per_attempt"][0]["tasks"]], [1, 1]);
    project.run("report").says("effort leaves out p/a. Each task's first round ran whole");
    assert_eq!(project.json("compare old new --whole", 0)["effort"][0]["tasks"], 2);
}

#[test]
fn the_turns_after_the_last_that_is_checked_are_not_said() {
    let project = Project::pruned(
        "tasks: [{ id: t, turns: [One, Two, Three], checks: { ok: { says: 'yes', turn: 1 } } }]",
    );
    let result = project.agent("text", "echo yes").json("run --samples 2", 0);
    assert_eq!((project.calls(), &result["samples_stopped"]), (3 + 1, &json!(1)));
}

#[test]
fn an_api_model_gets_no_call_after_the_one_that_settles_its_sample() {
    let server = Server::start(|request, _| match request.step() {
        0 => request.answer("", Some(("read", json!({ "path": "docs/guide.md" })))),
        1..15 => request.answer("", Some(("shell", json!({ "command": "true" })))),
        _ => request.say("Done."),
    });
    let project = project(ROUTE);
    project.api(&server, "prices: { input: 10, output: 100 }");
    let result = project.json(&format!("run --samples 2 {}", sandbox_flag()), 0);
    assert_eq!((server.requests().len(), &result["samples_stopped"]), (16 + 1, &json!(1)));
    assert!(number(&result["cost"]) > 0.0);
    project.run(&format!("run --samples 2 --whole {}", sandbox_flag())).exits(0);
    assert_eq!(server.requests().len(), 17 + 2 * 16);
}

#[test]
fn a_loop_or_a_crash_after_the_settled_checks_is_no_pass() {
    for (at_head, code) in [("sleep 5", 1), ("exit 1", 3)] {
        let project = Project::with_task("timeout: 1, checks: { route: { read: docs/guide.md } }");
        project.write("docs/guide.md", "Guide.\n").commit("guide");
        let script =
            format!("ev read docs/guide.md; sleep 0.2; grep -q RULE AGENTS.md || {at_head}");
        let result = project.agent("events", &script).json("compare old guide", code);
        assert_eq!(result["tasks"][0]["regressed"] == json!(["(limit)"]), code == 1, "{result}");
    }
}
