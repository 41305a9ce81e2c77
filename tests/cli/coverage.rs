//! What became of each rule, which checks test it, and the packs that can test nothing.

use crate::project::Project;
use serde_json::{Value, json};

fn changed(before: &str, after: &str) -> Project {
    let project = Project::empty();
    project.write("src/lib.txt", "code\n").write("AGENTS.md", before).commit("old");
    project.write("AGENTS.md", after);
    project
}

/// One key of each removed rule.
fn each(result: &Value, key: &str) -> Value {
    result["removed"]["rules"].as_array().unwrap().iter().map(|rule| rule[key].clone()).collect()
}

fn with_checks(project: &Project, checks: &str) {
    let pack = format!("tasks: [{{ id: t, prompt: Go., covers: Rules, checks: {{ {checks} }} }}]");
    project.write(".prunecheck/packs/p.yaml", pack);
}

#[test]
fn a_rule_is_a_bullet_with_its_children_a_row_or_a_block_and_never_a_label() {
    let before = "# Rules\n\n**Testing:**\n\n- Before a release, do these:\n  - bump the version\n  - tag it\n\n\
        | Area | Owner |\n|---|---|\n| billing | the payments team |\n\n```sh\nmake build\nmake test\n```\n";
    let texts = each(&changed(before, "# Rules\n").json("audit --base old", 0), "text");
    let texts: Vec<&str> = texts.as_array().unwrap().iter().flat_map(Value::as_str).collect();
    assert_eq!(texts.len(), 3, "{texts:?}");
    assert!(
        texts[0].starts_with("Testing: Before a release") && texts[0].ends_with("tag it"),
        "{texts:?}"
    );
    assert!(texts[1].contains("payments") && texts[2].contains("make test"), "{texts:?}");
}

#[test]
fn a_rule_that_survives_in_other_words_stands_beside_them() {
    let before = "- Always use pnpm to install dependencies in this repository, and never npm or yarn.\n\
        - You must add a changeset for every change to a published package.\n- Keep the mascot purple.\n";
    let after = "- Install dependencies with pnpm, never npm or yarn.\n\
        - Consider adding a changeset for a change to a published package.\n";
    let result = changed(before, after).json("audit --base old", 0);
    assert_eq!(each(&result, "fate"), json!(["reworded", "weakened", "deleted"]));
    let nearest = each(&result, "nearest");
    assert_eq!([&nearest[0]["line"], &nearest[1]["line"]], [1, 2]);
}

#[test]
fn a_copy_that_only_another_host_loads_saves_no_rule() {
    let rule = "- Squash the commits of a branch before merging.\n";
    let project = Project::empty();
    project.write("CLAUDE.md", rule).write("GEMINI.md", rule).commit("old");
    project.write("CLAUDE.md", "Be brief.\n");
    assert_eq!(each(&project.json("audit --base old", 0), "fate"), json!(["deleted"]));
}

const RULES: &str = "# Rules\n\n- Greet the user by name.\n- Thank the user at the end.\n- Run `make lint` often.\n\
    - Whistle while you work.\n- Keep the mascot purple.\n";

#[test]
fn only_a_quote_tests_a_rule_and_never_a_command_that_it_names() {
    let project = changed(RULES, "# Rules\n");
    with_checks(
        &project,
        "a: { says: hi, rule: greet THE user }, b: { says: x, rule: the user }, c: { ran: make lint }, d: { ran: make }",
    );
    let result = project.json("audit --base old", 0);
    assert_eq!(each(&result, "checks"), json!([["p/t/a"], [], [], [], []]));
}

#[test]
fn the_verdict_opens_with_how_many_rules_held_broke_and_went_untested() {
    let project = changed(RULES, "Be brief.\n");
    with_checks(
        &project,
        "a: { says: hello, rule: Greet the user }, b: { says: thanks, rule: Thank the user }, c: { says: tune, rule: Whistle }",
    );
    project.agent("text", "echo hello; grep -q Thank AGENTS.md && echo thanks; true");
    let result = project.json("compare old", 1);
    assert_eq!(
        each(&result, "status"),
        json!(["held", "broke", "untested", "untested", "untested"])
    );
    let report = project.run("report").stdout;
    let opening = report.lines().take(4).collect::<Vec<_>>().join(" ");
    assert!(
        opening.contains("Of 6 changed rules, 1 held, 1 broke and 4 went untested"),
        "{report}"
    );
}

/// What `score` warns of in a task with this prompt and these checks.
fn warnings(project: &Project, prompt: &str, checks: &str) -> Vec<String> {
    let pack = format!("tasks: [{{ id: t, prompt: '{prompt}', checks: {{ {checks} }} }}]");
    project.config("").write(".prunecheck/packs/p.yaml", pack);
    project.write(".prunecheck/packs/q.yaml", crate::project::SAYS_YES);
    project.write(".prunecheck/fixtures/q/t/agrees.yaml", "events: [{ say: 'yes' }]");
    let result = project.json("score", 0);
    result["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["rule"].as_str().unwrap().into())
        .collect()
}

#[test]
fn score_warns_of_tasks_that_can_show_nothing() {
    let project = changed(
        RULES,
        "- Greet the user by name.\n- Wave at the user.\n- Read docs/db.md first.\n",
    );
    project.write("docs/db.md", "Be careful.\n").commit("new");
    let done = "done: { changed: src/lib.txt }";
    let cases = [
        ("Go.", "a: { not_ran: git push }".to_owned(), &["idle-passes"][..]),
        ("Go.", format!("a: {{ not_ran: git push }}, {done}"), &[]),
        ("See db.md and go.", "a: { read: docs/db.md }".into(), &["gives-away"]),
        ("Run make lint.", "a: { ran: make lint }".into(), &["gives-away"]),
        ("Make it tidy.", "a: { ran: make }".into(), &[]),
        ("Go.", "a: { says: hi, rule: the user }".into(), &["ambiguous-quote"]),
        ("Go.", "a: { says: hi, rule: Hum while you work }".into(), &["unknown-quote"]),
        ("Go.", "a: { says: hi, rule: Whistle while you work }".into(), &[]),
        ("Go.", "a: { read: docs/bd.md }".into(), &["dead-glob"]),
        ("Go.", format!("a: {{ not_changed: '*.txt' }}, {done}"), &["dead-glob"]),
        ("Go.", "a: { changed: 'tests/**' }".into(), &[]),
    ];
    for (prompt, checks, expected) in cases {
        assert_eq!(warnings(&project, prompt, &checks), expected, "{prompt} {checks}");
    }
}

#[test]
fn naming_what_base_had_is_no_warning() {
    let project = changed(RULES, "Be brief.\n");
    with_checks(&project, "a: { says: hi, rule: Greet the user }");
    project.commit("new");
    for command in ["audit --base old", "audit"] {
        assert_eq!(project.json(command, 0)["findings"], json!([]));
    }
}
