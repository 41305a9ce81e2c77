//! The paths in a log become the repository's, and a guess at its root decides nothing.

use crate::logs::{bash, claude, codex, copilot, file, state, state_in, text, with};
use crate::project::Project;
use serde_json::{Value, json};

fn in_folder(cwd: &str, calls: &[(&str, Value)]) -> Vec<Value> {
    with(claude("s", calls), "cwd", cwd)
}

/// What a check makes of a session, in a repository that has these files.
fn state_among(files: &[&str], lines: &[Value], check: &str) -> &'static str {
    let project = Project::empty();
    for name in files {
        project.write(name, if *name == ".gitignore" { "dist/\n" } else { "" });
    }
    state_in(&project, &[("s", text(lines))], check)
}

#[test]
fn only_the_start_of_a_path_is_its_root() {
    let edit = [file("Write", "/app/src/app/page.tsx")];
    assert_eq!(state(&in_folder("/app", &edit), "not_changed: src/app/**"), "fail");
    for (line, check, expected) in [
        ("cat docs/approvals.md", "read: docs/approvals.md", "pass"),
        ("D=/app/docs; bash -c \"cat $D/app/a.md\"", "read: docs/app/a.md", "pass"),
        ("cat ../app/a.md", "read: a.md", "pass"),
        ("echo x > /application/a.md", "not_changed: \"**\"", "pass"),
        ("echo x > ../repo/a.md", "not_changed: \"**\"", "pass"),
        ("git commit -m \"Fix /app/login\"", "committed: Fix /app/login", "pass"),
    ] {
        assert_eq!((line, state(&in_folder("/app", &[bash(line)]), check)), (line, expected));
    }
}

#[test]
fn a_root_is_known_by_any_spelling() {
    for line in ["echo x > ~/my\\ shop/a.md", "cd \"/home/ann/my shop\" && echo x > a.md"] {
        assert_eq!(
            state(&in_folder("/home/ann/my shop", &[bash(line)]), "not_changed: a.md"),
            "fail"
        );
    }
    let on_windows = in_folder("C:\\shop", &[file("Write", "C:\\shop\\src\\a.md")]);
    assert_eq!(state(&on_windows, "not_changed: src/a.md"), "fail");
    let nowhere = in_folder("", &[file("Write", "/srv/app/a.md")]);
    assert_eq!(state(&nowhere, "not_changed: a.md"), "undecided");
}

#[test]
fn a_worktree_that_the_log_adds_is_the_repository_and_one_that_is_guessed_may_be() {
    let edit = file("Write", "/srv/spare/src/new.rs");
    let added = claude("s", &[bash("git worktree add ../spare"), edit.clone()]);
    assert_eq!(state(&added, "not_changed: src"), "fail");
    let guessed = claude("s", &[edit]);
    assert_eq!(state_among(&["src/a.rs"], &guessed, "not_changed: src"), "undecided");
    assert_eq!(state_among(&["src/a.rs"], &guessed, "not_changed: docs"), "pass");
}

#[test]
fn a_session_that_may_have_begun_in_a_subfolder_is_undecided_until_a_file_tells() {
    let files = ["web/index.js", "docs/a.md"];
    let new_file = bash("echo x > new.js");
    let unsure = in_folder("/srv/web", std::slice::from_ref(&new_file));
    assert_eq!(state_among(&files, &unsure, "not_changed: web"), "undecided");
    let sure = in_folder("/srv/web", &[bash("cat index.js"), new_file]);
    assert_eq!(state_among(&files, &sure, "not_changed: web"), "fail");
}

#[test]
fn what_git_ignores_is_no_stray_change() {
    let lines = claude("s", &[file("Write", "/srv/app/dist/a.js")]);
    assert_eq!(state_among(&[".gitignore"], &lines, "only_changed: [src]"), "pass");
    assert_eq!(state_among(&[".gitignore"], &lines, "not_changed: dist"), "fail");
    let cleared = claude("s", &[bash("rm -rf dist")]);
    assert_eq!(state_among(&[".gitignore"], &cleared, "only_changed: [src]"), "undecided");
}

#[test]
fn codex_and_copilot_follow_a_change_of_folder() {
    let cat = [("exec_command", json!({ "cmd": "cat a.md" }), "Exit code: 0\nOutput:\n")];
    let mut lines = codex(json!({ "id": "s", "cwd": "/srv/app" }), &cat);
    lines.insert(1, json!({ "type": "turn_context", "payload": { "cwd": "/srv/app/docs" } }));
    assert_eq!(state(&lines, "read: docs/a.md"), "pass");
    let call = json!({ "toolName": "bash", "arguments": { "command": "cat a.md" } });
    let events = [
        ("session.context_changed", json!({ "cwd": "/srv/app/docs" })),
        ("tool.execution_start", call),
    ];
    let lines = copilot(json!({ "cwd": "/srv/app/src", "gitRoot": "/srv/app" }), &events);
    assert_eq!(state(&lines, "read: docs/a.md"), "pass");
}

#[test]
fn a_fixture_has_the_same_paths_from_the_root() {
    let project = Project::empty();
    let calls =
        [bash("cat /app/src/app/a.md docs/approvals.md"), file("Write", "/app/src/app/b.md")];
    project.config("").write("../s.jsonl", text(&in_folder("/app", &calls)));
    project.run("fixture ../s.jsonl --task t --name f --check 'not_changed: src/app'").exits(0);
    let fixture = project.read(".prunecheck/fixtures/from-logs/t/f.yaml");
    assert!(fixture.contains("run: cat src/app/a.md docs/approvals.md"), "{fixture}");
    assert!(fixture.contains("edit: src/app/b.md"), "{fixture}");
}
