//! `sessions`.

use crate::logs::{bash, child, claude, codex, copilot, file, parent, text, with};
use crate::project::{Project, number};
use serde_json::{Value, json};

const ROUTER: &str = "- Before a migration, read `docs/db.md`.\n- For pages, read `docs/web.md`.\n";
const JANUARY: &str = "2026-01-20T00:00:00Z";
const MARCH: &str = "2026-03-20T00:00:00Z";

/// Long instructions from January, and a router from March.
fn project() -> Project {
    let mut project = Project::empty();
    project.write("src/a/one.rs", "").write("src/a/two.rs", "");
    project.write(".claude/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ships.\n---\n");
    project.write("docs/db.md", "Be careful.\n").write("docs/web.md", "Label things.\n");
    for (tag, date, rules) in
        [("old", "2026-01-01", &*"A rule. ".repeat(100)), ("new", "2026-03-01", ROUTER)]
    {
        project.env = vec![("GIT_COMMITTER_DATE".into(), format!("{date}T00:00:00Z"))];
        project.write("AGENTS.md", rules).commit(tag);
    }
    project
}

fn log(project: &Project, name: &str, time: &str, lines: Vec<Value>) {
    project.write(&format!("../logs/{name}.jsonl"), text(&with(lines, "timestamp", time)));
}

fn each(list: &Value, keys: &[&str]) -> Value {
    let row = |item: &Value| keys.iter().map(|key| item[key].clone()).collect::<Value>();
    list.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn each_version_gets_its_sessions_and_what_they_read_and_used() {
    let project = project();
    let (read, edit) =
        (file("Read", "/srv/app/docs/db.md"), file("Write", "/srv/app/src/a/one.rs"));
    log(&project, "a", JANUARY, claude("a", std::slice::from_ref(&read)));
    log(&project, "b", MARCH, claude("b", &[bash("rm -rf scratch"), read.clone(), edit.clone()]));
    log(&project, "b-early-copy", MARCH, claude("b", &[bash("rm -rf scratch")]));
    log(
        &project,
        "c",
        MARCH,
        claude("c", &[edit, bash("cat docs/db.md"), ("Skill", json!({ "skill": "ship" }))]),
    );
    let on_old = json!({ "id": "d", "cwd": "/w", "git": { "commit_hash": project.git("rev-parse old").trim() } });
    log(&project, "d", MARCH, codex(on_old, &[("exec_command", json!({ "cmd": "ls" }), "")]));
    project.write("../logs/junk.jsonl", b"\xff\x00");

    let result = project.json("sessions ../logs", 0);
    assert_eq!([&result["sessions"], &result["copies"]], [4, 1]);
    assert_eq!(
        each(&result["versions"], &["bytes", "sessions"]),
        json!([[800, 2], [ROUTER.len(), 2]])
    );
    let new = &result["versions"][1];
    assert_eq!(
        each(&new["documents"], &["path", "read", "before_edit"]),
        json!([["docs/db.md", 2, 1], ["docs/web.md", 0, 0]])
    );
    assert_eq!(each(&new["skills"], &["name", "used"]), json!([["ship", 1]]));
    assert_eq!(each(&new["never_used"], &["path", "bytes"]), json!([["docs/web.md", 14]]));
    assert_eq!(
        [&new["effort"]["turns"], &new["effort"]["input_tokens"], &new["commands"][0]["sessions"]],
        [3, 300, 1]
    );
    assert_eq!(result["skipped"][0]["file"], "../logs/junk.jsonl");

    project.run("sessions ../logs").exits(0).says("This is observation, and no verdict");
    assert_eq!(project.git("status --porcelain --ignored"), "");
}

#[test]
fn a_session_in_a_subfolder_or_another_checkout_is_of_the_same_files() {
    let project = project();
    let in_src = [file("Read", "/srv/app/src/a/one.rs"), bash("cat ../docs/db.md")];
    log(&project, "a", MARCH, with(claude("a", &in_src), "cwd", "/srv/app/src"));
    let edits =
        ["one", "two"].map(|name| file("Edit", &format!("/srv/app.worktrees/x/src/a/{name}.rs")));
    log(
        &project,
        "b",
        MARCH,
        claude("b", &[&edits[..], &[file("Read", "/srv/app/docs/db.md")]].concat()),
    );
    log(&project, "c", MARCH, claude("c", &[file("Read", "/srv/other/docs/db.md")]));
    let result = project.json("sessions ../logs", 0);
    assert_eq!(each(&result["all"]["documents"], &["read", "before_edit"])[0], json!([2, 1]));
}

#[test]
fn prohibitions_are_counted_and_each_miss_has_a_command_that_works() {
    let project = project();
    project.config("").write(
        ".prunecheck/packs/p.yaml",
        "tasks: [{ id: t, prompt: Go., checks: { stays: { not_ran: git push }, tests: { verify: make } } }]",
    );
    for number in 0..10 {
        let call = match number {
            0 | 1 => bash("git push"),
            2 => ("Task", json!({})),
            _ => bash("ls"),
        };
        log(&project, &format!("it's {number}"), MARCH, claude(&number.to_string(), &[call]));
    }
    let done = project.run("sessions ../logs --format json").exits(0);
    let result = done.json();
    let checks = &result["versions"][0]["checks"];
    assert_eq!(
        each(checks, &["check", "failed", "decided", "per_100"]),
        json!([["stays", 2, 9, 20.0]])
    );
    // Wilson's for 2 and for 3 of 10.
    assert_eq!([0, 1].map(|end| number(&checks[0]["interval"][end]).round()), [6.0, 60.0]);
    assert!(!done.stdout.contains("secret jars"));
    project.run("sessions ../logs --prompts").says("secret jars");

    assert_eq!(result["misses"].as_array().unwrap().len(), 2);
    for miss in result["misses"].as_array().unwrap() {
        project
            .run(miss["command"].as_str().unwrap().strip_prefix("prunecheck ").unwrap())
            .exits(0);
    }
    project.run("score").exits(0).says("2 negative");
}

#[test]
fn with_no_path_it_takes_only_this_repositorys_sessions() {
    let project = project();
    project.run("sessions").exits(0).says("Found no session");
    let root = project.root.to_str().unwrap();
    let folder = |cwd: &str| {
        format!(
            "../home/.claude/projects/{}",
            cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
        )
    };
    let ls = [("exec_command", json!({ "cmd": "ls" }), "")];
    for (id, cwd) in [
        ("root", root.to_owned()),
        ("inner", format!("{root}/src")),
        ("other", format!("{root}-2")),
    ] {
        project.write(
            &format!("{}/{id}.jsonl", folder(&cwd)),
            text(&with(claude(id, &[bash("ls")]), "cwd", &*cwd)),
        );
        project.write(&format!("{}/junk.jsonl", folder(&cwd)), "junk");
        let rollout = text(&codex(json!({ "id": id, "cwd": cwd }), &ls));
        project.write(&format!("../home/.codex/sessions/2026/03/20/rollout-{id}.jsonl"), rollout);
        let start = json!({ "type": "session.start", "data": { "sessionId": id, "context": { "cwd": cwd } } });
        let answer = json!({ "type": "assistant.message", "data": { "content": "Done." } });
        project.write(
            &format!("../home/.copilot/session-state/{id}/events.jsonl"),
            text(&[start, answer]),
        );
    }
    let result = project.json("sessions", 0);
    assert_eq!(result["all"]["agents"], json!({ "claude": 2, "codex": 2, "copilot": 2 }));
    assert_eq!(result["skipped"].as_array().unwrap().len(), 2);
    project.run("sessions nowhere").exits(2).says("there is no file or folder nowhere");
}

/// The files that are listed as never used after these sessions.
fn never_used(logs: &[Vec<Value>]) -> Vec<String> {
    let project = project();
    project.write("CLAUDE.md", ROUTER);
    for (number, lines) in logs.iter().enumerate() {
        log(&project, &number.to_string(), MARCH, lines.clone());
    }
    let result = project.json("sessions ../logs", 0);
    let unused = result["all"]["never_used"].as_array().unwrap().iter();
    let mut names: Vec<String> = unused.map(|it| it["path"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

const SHIP: &str = ".claude/skills/ship/SKILL.md";

#[test]
fn what_the_host_handed_over_is_used_and_what_was_only_named_is_not() {
    let idle = claude("s", &[bash("ls docs/db.md .claude/skills/ship/")]);
    assert_eq!(never_used(std::slice::from_ref(&idle)), [SHIP, "docs/db.md", "docs/web.md"]);

    let attachment = json!({ "type": "file", "filename": "/srv/app/docs/db.md" });
    let attached = [idle, vec![json!({ "type": "attachment", "attachment": attachment })]].concat();
    assert_eq!(never_used(&[attached]), [SHIP, "docs/web.md"]);

    let mut helper = child("ls");
    helper[0]["isMeta"] = true.into();
    helper[0]["message"]["content"] =
        "<command-name>ship</command-name>\n<skill-format>true</skill-format>".into();
    assert_eq!(never_used(&[parent(1), helper]), ["docs/db.md", "docs/web.md"]);

    let attachments = json!([
        { "type": "selection", "filePath": "/srv/app/docs/db.md" },
        { "type": "file", "path": "/srv/app/docs/web.md", "taggedFilesEntry": "* docs/web.md" },
    ]);
    let events = [
        ("user.message", json!({ "content": "See these.", "attachments": attachments })),
        ("skill.invoked", json!({ "name": "ship" })),
        ("assistant.message", json!({ "content": "Done." })),
    ];
    assert_eq!(never_used(&[copilot(json!({ "cwd": "/srv/app" }), &events)]), ["docs/web.md"]);
}

#[test]
fn what_may_have_been_used_is_not_listed_as_never_used() {
    let after = |call| never_used(&[claude("s", &[call])]);
    assert_eq!(after(bash("cat docs/$NAME.md")), [SHIP]);
    assert_eq!(after(("mcp__files__open", json!({ "path": "docs/db.md" }))), [SHIP, "docs/web.md"]);
    assert_eq!(after(bash(".claude/skills/ship/go.sh")), ["docs/db.md", "docs/web.md"]);
    assert_eq!(never_used(&[parent(1)]), [""; 0]);
    // It was read before any route led to it.
    let project = project();
    log(&project, "a", JANUARY, claude("a", &[bash("cat docs/db.md")]));
    log(&project, "b", MARCH, claude("b", &[bash("ls")]));
    let result = project.json("sessions ../logs", 0);
    assert_eq!(each(&result["all"]["never_used"], &["path"]), json!([[SHIP], ["docs/web.md"]]));
}

#[test]
fn every_check_is_counted_and_only_one_that_says_when_it_applies_has_misses() {
    let project = project();
    project.config("").write(
        ".prunecheck/packs/p.yaml",
        "tasks: [{ id: t, prompt: Go., checks: {
           reads: { read: docs/db.md }, tests: { ran: make test, when: { changed: src } } } }]",
    );
    let edit = file("Write", "/srv/app/src/a/one.rs");
    log(&project, "a", MARCH, claude("a", &[edit.clone(), bash("make test")]));
    log(&project, "b", MARCH, claude("b", &[edit]));
    log(&project, "c", MARCH, claude("c", &[bash("cat docs/db.md")]));
    let result = project.json("sessions ../logs", 0);
    assert_eq!(
        each(&result["all"]["checks"], &["check", "passed", "failed", "not_applicable"]),
        json!([["reads", 1, 2, 0], ["tests", 1, 1, 1]])
    );
    assert_eq!(each(&result["misses"], &["check", "file"]), json!([["tests", "../logs/b.jsonl"]]));
    project.run("sessions ../logs").says("Other checks").says("t reads 1/3");
}

#[test]
fn an_undecided_check_has_a_lower_bound_and_names_what_hid_the_rest() {
    let project = project();
    let lines = ["frobnicate --all", "frobnicate; npm test", "rm -rf docs/old; ls"];
    for (number, line) in lines.into_iter().enumerate() {
        log(&project, &number.to_string(), MARCH, claude(&number.to_string(), &[bash(line)]));
    }
    let count = "fixture ../logs --check 'not_changed: src'";
    assert_eq!(
        project.json(count, 0)["checks"][0]["undecided_by"],
        json!({ "frobnicate may have changed files": 2, "npm test may have changed files": 1 })
    );
    project.run(count).says("none seen; logs hide the rest").says("2 frobnicate may have changed");
    log(&project, "3", MARCH, claude("3", &[bash("echo x > src/a.rs")]));
    project.run(count).says("25.0+");
}
