//! `ablate --base`: from a regression to the line that caused it.

use crate::project::{Project, is_null, number};
use crate::verdicts::tasks;
use serde_json::{Value, json};

/// Base has 30 rules in three sections, and head has what `prune` leaves of that text.
fn project(script: &str, prune: impl Fn(&str) -> String) -> Project {
    let project = Project::pruned(&tasks(3));
    let section = |s: usize| {
        let rules = (10 * s..10 * s + 10).map(|n| format!("- Mind word{n}x at all times.\r\n"));
        format!("## S{s}\r\n\r\n{}\r\n", rules.collect::<String>())
    };
    let rules = format!("# Rules\r\n\r\n{}", (0..3).map(section).collect::<String>());
    let has = "has() { cat AGENTS.md docs/* 2> /dev/null | grep -q $1; }";
    project.agent("text", &format!("{has}\n{script} && echo yes || echo no"));
    project.write("AGENTS.md", &rules).commit("full");
    project.write("AGENTS.md", prune(&rules));
    project
}

fn all_cut(_: &str) -> String {
    "# Rules\r\n\r\n".into()
}

fn needed(result: &Value) -> Value {
    let changes = result["changes"].as_array().unwrap().iter();
    let needed = changes.filter(|change| change["verdict"] == "needed");
    needed.map(|change| json!([change["kind"], change["text"], change["tasks"]])).collect()
}

fn apply(project: &Project, result: &Value) {
    project.git(&format!("apply '{}'", result["patch"].as_str().unwrap()));
}

#[test]
fn the_one_lost_line_is_found_and_its_patch_passes_the_recheck() {
    let project = project("{ [ $PRUNECHECK_TASK != t1 ] || has word17x; }", all_cut);
    project
        .run("compare full")
        .exits(1)
        .says(&format!("prunecheck ablate --base {}", project.id("full")));

    let result = project.json("ablate --base full", 0);
    assert_eq!(needed(&result), json!([["removed", "- Mind word17x at all times.", ["p/t1"]]]));
    assert_eq!(
        [&result["changes"], &result["tasks"]].map(|it| it.as_array().unwrap().len()),
        [30, 1]
    );
    assert!(number(&result["samples_run"]) <= 50.0);
    assert_eq!(project.json("report", 0)["changes"], result["changes"]);

    apply(&project, &result);
    assert_eq!(
        project.read("AGENTS.md"),
        "# Rules\r\n\r\n## S1\r\n\r\n- Mind word17x at all times.\r\n"
    );
    let next = result["next"].as_str().unwrap();
    project.run(next.split_once("&& prunecheck ").unwrap().1).exits(0);
}

#[test]
fn with_no_comparison_it_searches_every_task_for_each_kind_of_change() {
    let script =
        "case $PRUNECHECK_TASK in t0) has word3x;; t1) ! has poison;; t2) has word25x;; esac";
    let project = project(script, |rules| {
        rules.replace("word3x", "words").replace("- Mind word25x at all times.\r\n", "")
            + "Add poison.\r\n"
    });
    let result = project.json("ablate --base full", 0);
    assert_eq!(
        needed(&result),
        json!([
            ["changed", "- Mind word3x at all times.", ["p/t0"]],
            ["removed", "- Mind word25x at all times.", ["p/t2"]],
            ["added", "Add poison.", ["p/t1"]]
        ])
    );
    apply(&project, &result);
    assert_eq!(project.git("diff full -- AGENTS.md"), "");
    assert!(!result["next"].as_str().unwrap().contains("compare"), "nothing is left to compare");
}

#[test]
fn a_deleted_document_comes_back_with_only_the_line_that_is_needed() {
    let project = project("has spice", str::to_owned);
    project.write("AGENTS.md", "Read docs/cook.md first.\n");
    project.write("docs/cook.md", "- Add salt.\n- Add spice.\n- Stir.\n").commit("routed");
    project.git("rm -q docs/cook.md");
    let result = project.json("ablate --base routed --task t0", 0);
    apply(&project, &result);
    assert_eq!(project.read("docs/cook.md"), "- Add spice.\n");
}

#[test]
fn where_nothing_broke_it_blames_nothing_and_writes_no_patch() {
    let project = project("true", all_cut);
    let result = project.json("ablate --base full", 0);
    assert!(needed(&result) == json!([]) && is_null(&result, "patch"), "{result}");
    project.run("ablate full --base full").exits(2).says("identical");
}

#[test]
fn a_search_that_a_cap_ends_clears_nothing_and_can_be_resumed() {
    let project = project("has word9x", all_cut);
    let result = project.json("ablate --base full --task t0 --max-samples 8", 3);
    assert!(result["changes"].as_array().unwrap().iter().all(|it| it["verdict"] == "untested"));
    let result = project.json("ablate --base full --task t0 --resume", 0);
    assert_eq!(needed(&result)[0][1], "- Mind word9x at all times.");
    assert_eq!(number(&result["samples_run"]), project.calls() as f64);
}
