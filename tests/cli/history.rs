//! `history`: what drifted, and which runs are kept apart.

use crate::project::Project;
use serde_json::{Value, json};

const PACK: &str = "check_threshold: 0.8
tasks:
  - { id: books, prompt: Go., checks: { occasion: { says: done }, signs: { says: signed, rule: Sign the ledger } } }
  - { id: other, prompt: Go., checks: { occasion: { says: done } } }
";

/// Its agent signs unless the instructions tell it to hurry, or a test has made it forgetful.
fn project() -> Project {
    let project = Project::empty();
    project.write("AGENTS.md", "- Sign the ledger.\n").write(".prunecheck/packs/p.yaml", PACK);
    let script = r#"grep . "$NOTES/outage" && exit; echo done; grep -q Hurry AGENTS.md || [ -e "$NOTES/forgetful" ] || echo signed"#;
    project.agent("text", script).commit("first");
    project
}

fn weeks(project: &Project, count: usize, code: i32) {
    for _ in 0..count {
        project.run("run HEAD").exits(code);
    }
}

fn of_each_run(history: &Value, key: &str) -> Value {
    history["runs"].as_array().unwrap().iter().map(|run| run[key].clone()).collect()
}

#[test]
fn the_top_says_what_drifted_and_what_changed_just_before() {
    let project = project();
    weeks(&project, 2, 0);
    project.run("history").exits(0).says("History of 2 runs: no drift was detected");
    project.write("AGENTS.md", "- Sign the ledger.\n- Hurry.\n").commit("second");
    weeks(&project, 2, 1);
    let test = format!(
        "prunecheck compare {} {} --provider mine",
        project.id("first"),
        project.id("second")
    );
    let done = project.run("history").exits(0).says(&test);
    let top = done.stdout.split_whitespace().take(75).collect::<Vec<_>>().join(" ");
    for words in [
        "1 check drifted",
        "What changed just before it: the instructions (AGENTS.md).",
        "`p/books/signs` fell, from 6/6 to 0/6. It tests \"Sign the ledger.\"",
    ] {
        assert!(top.contains(words), "{top}");
    }
    let history = project.json("history", 0);
    assert_eq!(history["rules"][0]["statuses"], json!(["held", "held", "broke", "broke"]));
    assert_eq!(of_each_run(&history, "changed"), json!([[], [], ["instructions"], []]));
}

#[test]
fn a_drift_with_no_recorded_cause_says_so_and_an_outage_is_none() {
    let project = project();
    weeks(&project, 2, 0);
    project.write("../outage", "Not logged in");
    weeks(&project, 1, 3);
    assert_eq!(project.json("history", 0)["drifts"], json!([]));
    project.write("../outage", "").write("../forgetful", "");
    weeks(&project, 1, 1);
    project.run("history").says("Nothing that prunecheck records changed").says("from 6/6 to 0/3");
}

#[test]
fn other_branches_models_providers_and_subsets_are_kept_apart() {
    let project = project();
    weeks(&project, 1, 0);
    project.run("run --task books").exits(0);
    project.run("run --provider simulated");
    project.git("checkout -qb haste");
    project.write("AGENTS.md", "- Sign the ledger.\n- Hurry.\n").run("run").exits(1);
    project.commit("hasty").git("checkout -q main");
    let config = project.read(".prunecheck/prunecheck.yaml");
    project.config(&config.replace("output:", "model: next, output:"));
    weeks(&project, 1, 0);
    weeks(project.config(&config), 1, 0);

    let history = project.json("history", 0);
    assert_eq!(
        (of_each_run(&history, "rate"), &history["drifts"]),
        (json!([1.0, 1.0]), &json!([]))
    );
    let apart = json!({
        "other_providers": { "simulated": 1 }, "other_models": { "next": 1 },
        "other_branches": { "haste": 1 }, "subsets": 1, "older_commits": 0,
    });
    assert_eq!(history["apart"], apart);
    for (options, runs) in [
        ("--task books", 3),
        ("--model next", 1),
        ("--provider simulated", 1),
        ("--branch haste", 3),
    ] {
        let history = project.json(&format!("history {options}"), 0);
        assert_eq!(history["runs"].as_array().unwrap().len(), runs, "{options}");
    }
}

#[test]
fn a_run_that_goes_back_to_an_older_commit_is_no_drift() {
    let project = project();
    project.write("AGENTS.md", "- Sign the ledger.\n- Hurry.\n").commit("hasty");
    project.write("AGENTS.md", "- Sign the ledger.\n").commit("mended");
    weeks(&project, 2, 0);
    for _ in 0..2 {
        project.run("run hasty").exits(1);
    }
    project.run("history").says("no drift was detected").says("2 runs that went back");
    let up_to_it = project.json("history --branch hasty", 0);
    assert_eq!(of_each_run(&up_to_it, "rate"), json!([0.5, 0.5]));
}

#[test]
fn a_branch_with_no_runs_shows_those_of_the_latest_runs_branch() {
    let project = project();
    project.git("checkout -qb other");
    weeks(project.write("AGENTS.md", "- Sign the ledger.\n- Smile.\n").commit("second"), 2, 0);
    project.git("checkout -q main");
    project.run("history").exits(0).says("History of 2 runs");
    assert_eq!(project.json("history --branch main", 0)["runs"], json!([]));
}
