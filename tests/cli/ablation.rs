//! `ablate` with tasks that quote no rules, and by section.

use crate::project::{Project, is_null};
use crate::verdicts::tasks;
use serde_json::{Value, json};

fn project(script: &str) -> Project {
    let project = Project::pruned(&tasks(3));
    project.write(
        "AGENTS.md",
        (0..10)
            .map(|n| format!("## S{n}\r\n\r\n- word{n}\r\n- other{n}\r\n\r\n"))
            .collect::<String>(),
    );
    project
        .agent(
            "text",
            &format!("has() {{ grep -q $1 AGENTS.md; }}\n{script} && echo yes || echo no"),
        )
        .commit("sections");
    project
}

fn needed(result: &Value) -> Value {
    let sections = result["sections"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|section| section["verdict"] == "needed");
    sections.map(|section| json!([section["heading"], section["tasks"]])).collect()
}

fn is_all_untested(result: &Value) -> bool {
    result["sections"].as_array().unwrap().iter().all(|section| section["verdict"] == "untested")
}

#[test]
fn needed_sections_are_found_and_the_patch_passes_a_comparison() {
    let project =
        project("case $PRUNECHECK_TASK in t0) has word2 && has word7;; t1) has word7;; esac");
    let pack = project.read(".prunecheck/packs/p.yaml");
    project.write(
        ".prunecheck/packs/p.yaml",
        pack.replacen("prompt:", "covers: [S0, S1, S3, S4, S5, S6, S8], prompt:", 1),
    );
    let result = project.json("ablate", 0);
    assert_eq!(needed(&result), json!([["S2", ["p/t0"]], ["S7", ["p/t0", "p/t1"]]]));
    assert!(
        result["samples_run"] == project.calls()
            && project.calls() < 90
            && project.json("report", 0) == result
    );
    let evidence = &result["sections"][2]["evidence"][0];
    assert!(
        evidence["with"]["passed"] == evidence["with"]["scored"]
            && evidence["without"]["passed"] == 0
    );
    let report = project
        .run("report")
        .says("7 to cut, 2 to keep, 0 to reword, 1 untested")
        .says("bytes): no check tests it");
    report.says(&format!("{} --provider mine", project.id("HEAD")));
    project
        .run("report --format html")
        .says("<h1 class=\"unsure\">")
        .says("- other9")
        .says("prune.patch");
    project.git(&format!("apply {}", result["patch"].as_str().unwrap()));
    assert_eq!(
        project.read("AGENTS.md"),
        "## S2\r\n\r\n- word2\r\n- other2\r\n\r\n## S7\r\n\r\n- word7\r\n- other7\r\n\r\n## S9\r\n\r\n- word9\r\n- other9\r\n\r\n"
    );
    project.run("compare HEAD").exits(0);
}

#[test]
fn of_two_bullets_that_cover_for_each_other_one_is_kept() {
    let project = project("[ $PRUNECHECK_TASK != t0 ] || has other3 || has word8");
    assert_eq!(needed(&project.json("ablate --by bullet", 0)), json!([["other3", ["p/t0"]]]));
}

#[test]
fn a_search_that_was_cut_short_clears_nothing_and_can_be_resumed() {
    let project = project("has word4");
    let result = project.json("ablate --max-samples 12", 3);
    assert!(is_all_untested(&result) && is_null(&result, "patch"));
    let result = project.json("ablate --resume", 0);
    assert_eq!(
        (needed(&result), &result["samples_run"]),
        (json!([["S4", ["p/t0", "p/t1", "p/t2"]]]), &json!(project.calls()))
    );
}

#[test]
fn tasks_that_always_fail_test_no_section() {
    let result = project("false").json("ablate", 3);
    assert!(is_all_untested(&result));
}
