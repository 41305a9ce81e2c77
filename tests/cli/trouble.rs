//! Trouble around a run: it is followed up or can be resumed, and is never a quiet pass.

use crate::project::{OBEYS, Project, SAYS_YES, finish, number};
use crate::verdicts::tasks;
use serde_json::{Value, json};

#[test]
fn an_unwritable_job_summary_leaves_the_exit_code_to_the_verdict() {
    let mut project = Project::pruned(SAYS_YES);
    let nowhere = project.outer.join("no/such/folder").display().to_string();
    project.env.push(("GITHUB_STEP_SUMMARY".into(), nowhere));
    project.agent("text", OBEYS).run("compare old new --format github").exits(1);
}

#[test]
fn a_run_that_is_cleaned_away_halfway_still_gives_its_verdict() {
    let project = Project::pruned(&tasks(2));
    let clean = format!("rm -rf '{}'/.prunecheck/reports", project.root.display());
    project.agent("text", &format!("[ $(wc -l < $NOTES/calls) = 4 ] && {clean}\n{OBEYS}"));
    let result = project.json("compare old new --jobs 1", 1);
    assert_eq!(result["samples_run"], project.calls());
}

#[test]
fn the_samples_of_an_outage_are_taken_again_on_resume() {
    let project = Project::pruned(&tasks(15));
    let script = "[ -e $NOTES/up ] || [ $(wc -l < $NOTES/calls) -le 10 ] || exit 1\n\
                  [ $PRUNECHECK_TASK != t7 ] || grep -q RULE AGENTS.md && echo yes || echo no";
    let stopped = project.agent("text", script).json("compare old new --jobs 1", 3);
    assert_eq!(stopped["resumable"], true);
    let resumed = project.write("../up", "").json("compare --resume", 1);
    assert_eq!([&resumed["base"]["errors"], &resumed["head"]["errors"]], [0, 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_sample_that_fills_the_disk_is_taken_again() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "head -c 90000000 /dev/zero > big && echo yes || echo no");
    let mut small_disk = project.isolated("bwrap");
    small_disk.args(["--dev-bind", "/", "/", "--size", "80000000", "--tmpfs"]);
    small_disk.arg(project.outer.join("tmp")).arg(assert_cmd::cargo::cargo_bin!("prunecheck"));
    small_disk.args(["run", "--jobs", "1", "--format", "json"]);
    assert_eq!(finish(small_disk).exits(3).json()["head"]["scored"], 0);
    project.run("run --resume --jobs 1").exits(0);
}

#[test]
fn a_run_that_ignores_hangups_goes_on_to_its_verdict() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", &format!("kill -HUP $(cat $NOTES/runner)\n{OBEYS}"));
    let mut as_nohup = project.isolated("sh");
    as_nohup.args(["-c", r#"trap '' HUP; echo $$ > ../runner; exec "$0" compare old new"#]);
    as_nohup.arg(assert_cmd::cargo::cargo_bin!("prunecheck"));
    finish(as_nohup).exits(1);
}

#[test]
fn an_edit_of_the_providers_script_halfway_hides_no_regression() {
    let project = Project::pruned(SAYS_YES);
    project.write("../lenient", "#!/bin/sh\necho yes\n");
    let replace = format!("mv $NOTES/lenient '{}'/.prunecheck/agent", project.root.display());
    let done =
        project.agent("text", &format!("{replace}\n{OBEYS}")).run("compare old new --jobs 1");
    assert!(done.code == 1 || done.code == 3, "{}", done.stdout);
}

#[test]
fn a_damaged_run_stands_in_the_way_of_no_other_command() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "echo yes");
    let older = project.json("compare old new", 0)["run"].as_str().unwrap().to_owned();
    project.run("compare old new").exits(0);
    for file in ["run.json", "samples.jsonl"] {
        let name = format!("{older}/{file}");
        let whole = project.read(&name);
        assert!(!whole.is_empty(), "{name}");
        project.write(&name, format!("<<<<<<< HEAD\n{whole}"));
        project.run("history").exits(0);
        project.run("compare old new --dry-run").exits(0);
        project.write(&name, whole);
    }
}

#[test]
fn history_marks_no_change_between_runs_of_one_commit() {
    let project = Project::pruned(SAYS_YES);
    project.write("docs/a.md", "A.").write("AGENTS.md", "Read docs/a.md.").commit("routed");
    project.write("AGENTS.md", "Be brief.").commit("plain").agent("text", "echo yes");
    for line in ["run routed", "run plain", "compare routed plain", "run plain"] {
        project.run(line).exits(0);
    }
    let history = project.json("history", 0);
    let marks = history["runs"].as_array().unwrap().iter().map(|run| &run["changed"]);
    assert_eq!(marks.filter(|changed| changed.to_string().contains("instructions")).count(), 1);
}

#[test]
fn ablate_keeps_to_the_most_that_its_dry_run_gave() {
    let project = Project::pruned(SAYS_YES);
    let sections: String = (1..=7).map(|n| format!("## S{n}\n\nRULE{n}\n\n")).collect();
    let script = "[ $(grep -c 'RULE[1357]' AGENTS.md) = 4 ] && echo yes || echo no";
    project.write("AGENTS.md", sections).agent("text", script);
    let most = number(&project.json("ablate --dry-run", 0)["samples"]["most"]);
    assert!(number(&project.json("ablate", 0)["samples_run"]) <= most);
}

#[test]
fn a_later_policy_changes_no_stored_verdict() {
    let project = Project::pruned(SAYS_YES);
    let live = project.agent("text", OBEYS).json("compare old new", 1);
    let name = format!("{}/run.json", live["run"].as_str().unwrap());
    let mut manifest: Value = serde_json::from_str(&project.read(&name)).unwrap();
    // Under this plan, today's policy would need far more samples than the run holds.
    assert_eq!(manifest["plan"]["alpha"], 0.05);
    manifest["plan"]["alpha"] = json!(1e-9);
    let stored = project.write(&name, manifest.to_string()).json("report", 1);
    assert_eq!(stored["tasks"], live["tasks"]);
}
