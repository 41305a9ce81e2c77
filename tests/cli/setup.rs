//! `setup`, `path`, `env`, `files` and `verify`: what each arm starts from, and what is checked after.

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

/// Three tasks that differ only in their files, each with these other keys.
fn with_three_tasks(keys: Value) -> Project {
    let task = |n: usize| {
        let mut task = keys.clone();
        task["id"] = json!(format!("t{n}"));
        task["prompt"] = json!("Go.");
        task["files"] = json!({ format!("input/case{n}.txt"): "text" });
        task["checks"] = json!({ "ok": { "says": "yes" } });
        task
    };
    Project::pruned(&json!({ "tasks": [task(1), task(2), task(3)] }).to_string())
}

/// Leaves a file whose text is different each time.
const LEAVES_A_MARK: &str = "echo $$ $RANDOM $RANDOM > mark";

fn different_marks(project: &Project) -> usize {
    project.read("../marks").lines().collect::<std::collections::BTreeSet<_>>().len()
}

#[test]
fn the_repositorys_setup_runs_once_and_learns_nothing_of_any_arm_or_task() {
    let project = with_three_tasks(json!({ "env": { "MODE": "test" } }));
    let is_blind = "[ \"$(cat seen)\" = 0: ] && [ -s AGENTS.md ] && [ $(ls input | wc -l) = 1 ]";
    project.agent("text", &format!("cat mark >> $NOTES/marks; {is_blind} && echo yes || echo no"));
    let looks = "test -f AGENTS.md && echo $(cat AGENTS.md input/* | wc -c):$MODE > seen";
    project.add_config(&format!("setup: '{LEAVES_A_MARK}; {looks}'"));
    let result = compare(&project, "old new --fixed", 0);
    assert_eq!([tally(&result["base"]), tally(&result["head"])], [[9, 9, 0]; 2]);
    assert_eq!(different_marks(&project), 1);
}

#[test]
fn with_no_instructions_the_readme_stays_and_setup_finds_the_other_documents_empty() {
    let project = Project::with_task("checks: { ok: { says: 'yes' } }");
    project
        .write("AGENTS.md", "Read README.md and docs/a.md.")
        .write("README.md", "Hello.")
        .write("docs/a.md", "A.");
    project
        .agent("text", "[ -s README.md ] && [ ! -e docs/a.md ] && [ ! -e AGENTS.md ] && echo yes");
    project.add_config("setup: test -s README.md && test -f docs/a.md && test ! -s docs/a.md");
    project.run(&format!("run none {}", sandbox_flag())).exits(0);
}

#[test]
fn a_tasks_setup_runs_after_the_repositorys_for_each_arm_and_set_of_files() {
    let setup = format!("{LEAVES_A_MARK}; test -e installed && ls input > seen");
    let project = with_three_tasks(json!({ "setup": setup }));
    project
        .agent(
            "text",
            "cat mark >> $NOTES/marks; [ $(ls input) = $(cat seen) ] && echo yes || echo no",
        )
        .add_config("setup: touch installed");
    assert_eq!(tally(&compare(&project, "old new --fixed", 0)["head"]), [9, 9, 0]);
    assert_eq!(different_marks(&project), 6);
}

#[test]
fn path_comes_after_the_stubs_and_serves_the_agent_and_verify() {
    let project = Project::with_task(
        "stubs: { ship: [{ stdout: stub }] }, \
         checks: { agent: { says: real real stub real }, verify: { verify: lint && fmt && ship | grep real } }",
    );
    project.write("tool", "#!/bin/sh\necho real\n");
    project.agent("text", "echo $(lint) $(fmt) $(ship) $(bash -lc lint)").add_config(
        "setup: mkdir -p .tools ~/bin && cp tool .tools/lint && cp tool .tools/ship && cp tool ~/bin/fmt\n\
         path: [.tools, ~/bin]",
    );
    assert_eq!(project.states(), "agent pass, verify pass");
}

#[test]
fn a_tasks_variables_join_the_packs_and_reach_the_agent_setup_and_verify() {
    let project = Project::pruned(
        "env: { A: pack, B: pack }\n\
         tasks: [{ id: t, prompt: Go., env: { B: task }, setup: echo $A$B > seen, \
         checks: { agent: { says: packtask packtask }, verify: { verify: test $A$B = packtask } } }]",
    );
    project.agent("text", "echo $A$B $(cat seen)");
    assert_eq!(project.states(), "agent pass, verify pass");
}

#[test]
fn variables_and_folders_that_could_not_work_are_refused() {
    for (keys, config, why) in [
        ("env: { PATH: /opt }", "", "under `path` in prunecheck.yaml"),
        ("env: { HOME: /opt }", "", "prunecheck sets `HOME`"),
        ("env: { A B: c }", "", "no variable's name"),
        ("env: {}", "path: [/opt/bin]", "no folder of the sample's"),
        ("env: {}", "path: ['a:b']", "no folder of the sample's"),
        ("env: {}", "setup: git checkout -qb other", "changed git's branches"),
        ("env: {}", "setup: echo no such package >&2; exit 7", "`setup` exited 7: no such package"),
    ] {
        let project = Project::with_task(&format!("{keys}, checks: {{ a: {{ says: x }} }}"));
        project.agent("text", "echo x").add_config(config);
        project.run(&format!("run {}", sandbox_flag())).exits(2).says(why);
        assert_eq!(project.calls(), 0);
    }
}

#[test]
fn a_packs_variables_cannot_send_an_agents_login_elsewhere() {
    for name in ["ANTHROPIC_BASE_URL", "https_proxy", "CLAUDE_CONFIG_DIR"] {
        let keys =
            format!("env: {{ {name}: 'http://127.0.0.1:9' }}, checks: {{ a: {{ says: x }} }}");
        let mut project = Project::with_task(&keys);
        project.env.push(("ANTHROPIC_API_KEY".into(), "made-up".into()));
        project.write("../fake", "#!/bin/sh\necho 1.0.0\n");
        let fake = project.outer.join("fake");
        project
            .config(&format!("providers: {{ c: {{ agent: claude, path: {} }} }}", fake.display()));
        project.run("run --dry-run").exits(2).says(&format!("claude itself reads `{name}`"));
    }
}

#[test]
fn try_runs_setup_commands_and_verify_without_a_provider() {
    let project = Project::with_task(
        "setup: echo task >> log, stubs: { gh: [{ stderr: no login, exit: 4 }] }, \
         checks: { done: { verify: test -e done } }",
    );
    project.agent("text", "echo x").add_config("setup: echo repository > log\npath: [.venv/bin]");
    let line = format!("try t {}", sandbox_flag());
    let result = project.json(&format!("{line} 'cat log' 'gh pr list' 'touch done'"), 0);
    assert_eq!(result["setup"]["missing_folders"], json!([".venv/bin"]));
    assert_eq!(result["commands"][0]["output"], "repository\ntask");
    assert_eq!(
        result["commands"][1],
        json!({ "command": "gh pr list", "exit": 4, "output": "no login" })
    );
    assert_eq!(result["verify"][0]["exit"], 0);

    project.run(&format!("{line} --skip-setup 'ls log'")).exits(0).says("$ test -e done [exit 1]");
    assert_eq!(
        (project.calls(), project.read("done"), project.litter()),
        (0, String::new(), vec![])
    );
}

#[test]
fn doctor_runs_the_repositorys_setup_only_when_asked() {
    let project = Project::with_task("checks: { a: { says: x } }");
    let asked = format!("doctor --setup {}", sandbox_flag());
    project.agent("text", "echo x").run(&asked).exits(2).says("has no `setup` to run");
    project.add_config("setup: test -e ready || { echo not ready; exit 3; }");
    project.run("doctor").exits(0).says("`--setup` tries it");
    project.run(&asked).exits(1).says("`setup` exited 3: not ready");
    project.run(&format!("try t {}", sandbox_flag())).exits(1).says("cannot start");
    project.write("ready", "");
    assert_eq!(project.json(&asked, 0)["setup"]["state"], "succeeded");
}
