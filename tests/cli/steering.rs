//! What earlier runs may and may not do to a comparison.

use crate::project::{Project, number, tally};
use crate::verdicts::{BREAKS_ONE, tasks};
use serde_json::{Value, json};

/// What the latest run was told of its first task.
fn history_of_the_first_task(project: &Project) -> Value {
    let run = project.run("report --format json").json()["run"].take();
    let manifest = project.read(&format!("{}/run.json", run.as_str().unwrap()));
    serde_json::from_str::<Value>(&manifest).unwrap()["plan"]["history"]["tasks"][0].clone()
}

fn last_line(project: &Project) -> String {
    let report = project.run("report").stdout;
    report.lines().last().unwrap().trim().trim_start_matches("prunecheck ").into()
}

#[test]
fn the_last_line_of_a_regression_checks_its_task_first_and_then_the_rest() {
    let project = Project::pruned(&tasks(8));
    project.agent("text", BREAKS_ONE).run("compare old").exits(1);
    let recheck = last_line(&project);
    assert_eq!(recheck, format!("compare {} --provider mine --quick", project.id("old")));

    let unmended = project.json(&recheck, 1);
    assert_eq!(unmended["tasks"][0]["regressed"], json!(["ok"]));
    assert_eq!(tally(&unmended["tasks"][1]["head"]), [0, 0, 0]);

    let mended = project.write("AGENTS.md", "RULE\n").json(&recheck, 0);
    assert_eq!(tally(&mended["tasks"][7]["head"]), [3, 3, 0]);
    project.run(&recheck).exits(0);
    assert_eq!(history_of_the_first_task(&project)["suspected"], 0);
}

#[test]
fn the_recheck_keeps_whole_and_does_not_pin_head_to_the_broken_commit() {
    let project = Project::pruned(&tasks(1));
    project.agent("text", BREAKS_ONE).run("compare old HEAD --whole").exits(1);
    assert_eq!(
        last_line(&project),
        format!("compare {} --provider mine --whole --quick", project.id("old"))
    );
}

#[test]
fn a_broken_head_never_lowers_what_is_expected_of_base() {
    let project = Project::pruned(&tasks(2));
    project.agent("text", BREAKS_ONE).run("run new").exits(1);
    for _ in 0..3 {
        project.run("compare old new --quick").exits(1);
        let samples = history_of_the_first_task(&project)["samples"].take();
        assert!(samples.as_array().unwrap().iter().all(|failed| failed == 0), "{samples}");
    }
    // Once the prune is base, its own samples do say what to expect.
    project.run("compare new old --quick").exits(0);
    let samples = history_of_the_first_task(&project)["samples"].take();
    // How many there are depends on the coins of each quick comparison.
    let failed = samples.as_array().unwrap();
    assert!(failed.len() > 6 && failed.iter().all(|failed| failed == 1), "{samples}");
}

#[test]
fn earlier_samples_are_no_evidence() {
    let project = Project::pruned(&tasks(1));
    project.agent("text", BREAKS_ONE).run("compare old new").exits(1);
    project.run("compare old new --quick --max-samples 4").exits(3);
    assert!(number(&project.json("compare old new --quick", 1)["samples_run"]) > 5.0);
}

#[test]
fn another_model_or_prompt_starts_with_no_history() {
    let project = Project::pruned(&tasks(1));
    project.agent("text", BREAKS_ONE).run("compare old new").exits(1);
    for (file, from, to) in
        [("prunecheck.yaml", "output:", "model: next, output:"), ("packs/p.yaml", "Go.", "Run.")]
    {
        let file = format!(".prunecheck/{file}");
        project.write(&file, project.read(&file).replace(from, to));
        project.run("compare old new").exits(1);
        assert_eq!(history_of_the_first_task(&project), Value::Null);
    }
}
