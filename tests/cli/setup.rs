//! A task's `files`, `setup` and `verify`: what each arm starts from, and what is checked after.

use crate::project::{OBEYS, Project, sandbox_flag, tally};
use serde_json::{Value, json};

/// One task, with these keys besides its id and prompt.
fn with_task(mut task: Value) -> Project {
    task["id"] = json!("t");
    task["prompt"] = json!("Go.");
    Project::pruned(&json!({ "tasks": [task] }).to_string())
}

fn compare(project: &Project, refs: &str, code: i32) -> Value {
    project.json(&format!("compare {refs} {}", sandbox_flag()), code)
}

#[test]
fn a_tasks_files_cannot_replace_instructions_that_differ() {
    let project = with_task(
        json!({ "files": { "AGENTS.md": "RULE" }, "checks": { "ok": { "says": "yes" } } }),
    );
    project.agent("text", OBEYS).run("compare old new").exits(2).says("AGENTS.md");
    assert_eq!(project.calls(), 0);
}

#[test]
fn verify_commands_run_in_the_order_written() {
    let pack = "tasks: [{ id: t, prompt: Go., checks: { \
                z: { verify: touch made }, a: { verify: cat made } } }]";
    let project = Project::pruned(pack);
    let result = project.agent("text", "echo done").json(&format!("run {}", sandbox_flag()), 0);
    assert_eq!(tally(&result["head"]), [3, 3, 0]);
}

#[test]
fn verify_sees_the_mode_that_the_agent_gave_a_folder() {
    let verify = "test -z \"$(find keys -perm -o+r)\"";
    let task = json!({ "setup": "mkdir -m 700 keys", "checks": { "shut": { "verify": verify } } });
    let project = with_task(task);
    project.agent("text", "grep -q RULE AGENTS.md || chmod 755 keys; echo done");
    assert_eq!(tally(&compare(&project, "old new", 1)["base"]), [3, 3, 0]);
}

#[test]
fn every_sample_starts_with_the_modes_and_hard_links_of_setup() {
    let setup = "mkdir -m 700 keys; touch a; ln a b";
    let project = with_task(json!({ "setup": setup, "checks": { "ok": { "says": "yes" } } }));
    let script = "[ a -ef b ] && [ -n \"$(find keys -perm 700)\" ] && echo yes || echo no\n\
                  rm b; chmod 755 keys";
    let result = project.agent("text", script).json(&format!("run --jobs 1 {}", sandbox_flag()), 0);
    assert_eq!(tally(&result["head"]), [3, 3, 0]);
}

#[test]
fn a_setup_that_learns_of_the_instructions_runs_for_each_arm() {
    let ways =
        ["ls docs", "test -e docs/ship.md && echo ship", "git ls-files", "git show HEAD:AGENTS.md"];
    for way in ways {
        let project =
            with_task(json!({ "setup": "./index", "checks": { "ok": { "says": "yes" } } }));
        project.agent("text", "grep -q ship index.txt && echo yes || echo no");
        project.write("index", format!("#!/bin/sh\n{{ {way}; }} > index.txt; true\n"));
        project.write("docs/a.md", "A.").write("docs/ship.md", "B.");
        project.write("AGENTS.md", "Read docs/a.md and docs/ship.md.").commit("both");
        project.git("rm -q docs/ship.md");
        project.write("AGENTS.md", "Read docs/a.md.").commit("one");
        assert_eq!(compare(&project, "both one", 1)["verdict"], "regression", "{way}");
    }
}

/// Three tasks that differ only in their files. Each `setup` leaves a mark of its own, which the agent notes.
fn setups_run(setup: &str, script: &str) -> (usize, Value) {
    let setup = format!("echo $RANDOM$RANDOM$RANDOM > mark; {setup}");
    let task = |n: usize| {
        let files = json!({ format!("input/case{n}.txt"): format!("text{n}"), "same.txt": "same" });
        let checks = json!({ "ok": { "says": "yes" } });
        json!({ "id": format!("t{n}"), "prompt": "Go.", "files": files, "setup": setup, "checks": checks })
    };
    let project = Project::pruned(&json!({ "tasks": [task(1), task(2), task(3)] }).to_string());
    project.write("prepare", "#!/bin/sh\ntest -e input/case1.txt && touch first; true\n");
    project.agent("text", &format!("cat mark >> $NOTES/marks; {script} && echo yes || echo no"));
    let result = project.json(&format!("run --fixed {}", sandbox_flag()), 0);
    let marks = project.read("../marks");
    (marks.lines().collect::<std::collections::BTreeSet<_>>().len(), result)
}

#[test]
fn tasks_that_differ_only_in_files_share_a_setup_that_ignores_them() {
    let has_only_its_own = "[ -e built ] && [ $(ls input | wc -l) = 1 ]";
    let (runs, result) = setups_run("cp same.txt built", has_only_its_own);
    assert_eq!((runs, tally(&result["head"])), (1, [9, 9, 0]));
}

#[test]
fn a_setup_that_learns_of_a_tasks_files_runs_for_each_task() {
    let ways = [
        ("cat inp*/* > seen", "[ $(cat input/*) = $(cat seen) ]"),
        ("ls inp* > seen", "[ $(ls input) = $(cat seen) ]"),
        ("git ls-files '*/case*' > seen", "[ $(ls input/*) = $(cat seen) ]"),
        ("./prepare", "[ $(ls first input/case1.txt | wc -l) != 1 ]"),
    ];
    for (setup, has_seen_its_own) in ways {
        let (runs, result) = setups_run(setup, has_seen_its_own);
        assert_eq!((runs, tally(&result["head"])), (3, [9, 9, 0]), "{setup}");
    }
}
