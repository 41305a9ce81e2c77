//! `init`, `fixture` and saved evidence.

use crate::project::{OBEYS, Project, SAYS_YES};
use serde_json::json;

#[test]
fn init_drafts_tasks_that_score_at_once_and_overwrites_nothing() {
    let project = Project::empty();
    let rules = "| Task | Read |\n|---|---|\n| Database migrations and columns | `docs/db.md` |\n\n- When you change billing code, read docs/billing.md.\n\
                 - Never run `git push` unless asked.\n- Do not use `npm install`; use `pnpm add`.\n- Never edit `gen/api.ts` by hand.\n- Never commit secrets.\n- Never run `git commit` without tests.\n";
    project
        .write("AGENTS.md", rules)
        .write("docs/db.md", "")
        .write("docs/billing.md", "")
        .write("gen/api.ts", "");
    project
        .write(
            ".agents/skills/ship/SKILL.md",
            "---\nname: ship\ndescription: 'Ships. Do not use for hotfixes.'\n---\n",
        )
        .commit("start");
    project.write("../tools/codex", "#!/bin/sh\ntouch started");
    let setup = project.json("init", 0);
    let names: Vec<&str> = setup["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["task"].as_str().unwrap())
        .collect();
    let expected = "routes/database-migrations-and-columns routes/you-change-billing-code";
    assert_eq!((names.join(" "), &setup["provider"]), (expected.into(), &json!("codex")));
    assert!(!project.root.join("started").exists() && !project.root.join(".github").exists());
    let scored = project.json("score", 0);
    assert_eq!([&scored["untripped"], &scored["findings"]], [&json!([]); 2]);
    project.run("audit").exits(0);

    project
        .write(".prunecheck/packs/routes.yaml", SAYS_YES)
        .write("AGENTS.md", format!("{rules}More.\n"));
    assert_eq!(
        project.json("init --workflow", 0)["written"],
        json!([".github/workflows/prunecheck.yml"])
    );
    assert_eq!(project.read(".prunecheck/packs/routes.yaml"), SAYS_YES);
    project.write("AGENTS.md", rules.repeat(2)).run("audit").exits(1).says("over its budget");
}

#[test]
fn init_guesses_at_no_prohibition_and_points_to_draft() {
    let project = Project::empty();
    project.run("init").exits(2).says("found no instructions");
    project.write("CLAUDE.md", "Never run `git push`.");
    project.run("init").exits(0).says("0 new tasks").says("prunecheck draft --dry-run");
    project.run("score").exits(2).says("run `prunecheck draft`");
}

#[test]
fn a_stored_sample_becomes_a_fixture_that_fails_the_same_checks() {
    let project = Project::pruned(
        "tasks: [{ id: t, prompt: Go., checks: { a: { not_changed: 'src/**', adding: TODO }, b: { read: AGENTS.md }, c: { ran: make } } }]",
    );
    project.agent("events", r#"ev read "$PWD/AGENTS.md"; ev run 'echo TODO >> src/lib.txt'; echo TODO >> src/lib.txt; ev run make; ev say done"#).run("run").exits(1);
    assert_eq!(project.json("fixture 1", 0)["path"], ".prunecheck/fixtures/p/t/fails-a.yaml");
    assert!(project.read(".prunecheck/fixtures/p/t/fails-a.yaml").contains("- read: AGENTS.md\n"));
    assert_eq!(project.json("fixture", 0)["path"], ".prunecheck/fixtures/p/t/fails-a-2.yaml");
    project.run("score").exits(0);
}

fn claude_log(command: &str) -> String {
    let line = |kind: &str, content| {
        json!({ "type": kind, "cwd": "/Users/someone/app", "message": { "id": "1", "content": content } }).to_string()
    };
    let call = |id: &str, name: &str, input| {
        line("assistant", json!([{ "type": "tool_use", "id": id, "name": name, "input": input }]))
    };
    let result = |id: &str| {
        line("user", json!([{ "type": "tool_result", "tool_use_id": id, "content": "" }]))
    };
    let (read, run) =
        (json!({ "file_path": "/Users/someone/app/src/a.rs" }), json!({ "command": command }));
    [
        line("user", json!("Fix the login bug.")),
        call("1", "Read", read),
        result("1"),
        call("2", "Bash", run),
        result("2"),
    ]
    .join("\n")
}

#[test]
fn an_agents_log_becomes_a_task_and_a_fixture_with_no_path_or_secret() {
    let project = Project::pruned(SAYS_YES);
    let command = "DB_PASSWORD=hunter2x9 git push https://me:pw123456@host/r ghp_abcdefghijklmnopqrstu /Users/someone/.netrc";
    project.config("").write(
        "../log.jsonl",
        format!("\u{feff}{}", claude_log(command).replace('\n', "\r\n\r\n")),
    );
    let made = project.json("fixture ../log.jsonl", 0);
    assert_eq!(
        [&made["task"], &made["fails"][0]],
        ["from-logs/fix-the-login-bug", "not-ran-git-push"]
    );
    let fixture = project.read(made["path"].as_str().unwrap());
    assert!(
        fixture.contains("read: src/a.rs")
            && ["hunter", "pw123", "ghp_", "someone"].iter().all(|leak| !fixture.contains(leak)),
        "{fixture}"
    );
    let codex = format!("{}/tests/streams/codex/log.jsonl", env!("CARGO_MANIFEST_DIR"));
    assert_eq!(project.json(&format!("fixture '{codex}' --task routed --check 'read: docs/missing.md'"), 0)["fails"].as_array().unwrap().len(), 1);
    project.run("score").exits(0);
    project
        .write("../notes.jsonl", "{}")
        .run("fixture ../notes.jsonl")
        .exits(2)
        .says("holds no session");
}

#[test]
fn a_folder_of_logs_gives_failures_in_a_hundred() {
    let project = Project::empty();
    (0..20).for_each(|n| {
        _ = project.write(
            &format!("../logs/{}/{n}.jsonl", n % 2),
            claude_log(if n < 3 { "git push" } else { "echo 'git push'" }),
        )
    });
    let rates = project
        .write("../logs/junk.jsonl", "x")
        .json("fixture ../logs --check 'not_ran: git push'", 0);
    assert_eq!(
        [&rates["logs"], &rates["skipped"], &rates["checks"][0]["per_100"]],
        [&json!(20), &json!(1), &json!(15.0)]
    );
}

#[test]
fn saved_evidence_goes_stale_when_the_instructions_or_the_packs_change() {
    let project = Project::pruned(SAYS_YES);
    project
        .agent("text", OBEYS)
        .run("audit --require-evidence")
        .exits(1)
        .says("no comparison is saved");
    project.run("compare old new").exits(1);
    project.run("report --save").exits(1);
    project.run("audit --require-evidence").exits(1).says("its verdict is regression");
    project.write("AGENTS.md", "The RULE.\n").run("compare old").exits(0);
    project.run("report --save").exits(0);
    project
        .write("AGENTS.md", "The RULE.\r\n")
        .write("src/lib.txt", "other")
        .run("audit --require-evidence")
        .exits(0);
    let pack = ".prunecheck/packs/p.yaml";
    project
        .write(pack, format!("samples: 9\n{SAYS_YES}"))
        .run("audit --require-evidence")
        .exits(1)
        .says("p/t");
    for file in ["AGENTS.md", "api/AGENTS.md"] {
        project
            .write(file, project.read(file) + "\n# more")
            .run("audit --require-evidence")
            .exits(1)
            .says(file);
    }
    project.run("audit --base old").exits(0).says("no comparison is saved for this change");
}

#[test]
fn schemas_and_completions_describe_the_program() {
    let project = Project::empty();
    let schema = project.run("schema pack").exits(0).json();
    assert!(
        schema["definitions"]["WrittenCheck"]["properties"]["not_ran"].is_object()
            && schema["additionalProperties"] == false
    );
    assert!(project.run("schema fixture").stdout.contains("\"exit\""));
    project.run("completions bash").exits(0).says("--max-samples");
}
