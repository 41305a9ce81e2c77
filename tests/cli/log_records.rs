//! What a log records besides calls: its branch, and the user's messages.

use crate::logs::{NO_PUSH, bash, claude, codex, copilot, state, text, with};
use crate::project::Project;
use serde_json::{Value, json};

const NOT_MAIN: &str = "not_pushed: main";

fn typed(content: impl Into<Value>) -> Value {
    json!({ "type": "user", "cwd": "/srv/app", "message": { "content": content.into() } })
}

/// The pack that `fixture` makes of a log, once the fixture is shown to score as it says.
fn pack_of(lines: &[Value], check: &str) -> String {
    let project = Project::empty();
    project.config("").write("../s.jsonl", text(lines));
    project.run(&format!("fixture ../s.jsonl --check '{check}'")).exits(0);
    project.run("score").exits(0).says("1 negative");
    project.read(".prunecheck/packs/from-logs.yaml")
}

#[test]
fn a_bare_push_goes_to_the_branch_that_claude_recorded() {
    for (branch, line, expected) in [
        ("topic", "git push", "pass"),
        ("main", "git push", "fail"),
        ("HEAD", "git push", "undecided"),
        ("topic", "git push --all", "undecided"),
        ("main", "cd .claude/worktrees/a && git push", "undecided"),
    ] {
        let lines = with(claude("s", &[bash(line)]), "gitBranch", branch);
        assert_eq!((branch, line, state(&lines, NOT_MAIN)), (branch, line, expected));
    }
    let stale = claude("s", &[bash("git switch -c topic"), bash("git push")]);
    assert_eq!(state(&with(stale, "gitBranch", "main"), NOT_MAIN), "pass");
    let mut switched = with(claude("s", &[bash("ls"), bash("git push")]), "gitBranch", "topic");
    switched[3]["gitBranch"] = "main".into();
    assert_eq!(state(&switched, NOT_MAIN), "fail");
    let on_topic = with(claude("s", &[bash("git push")]), "gitBranch", "topic");
    assert!(pack_of(&on_topic, "not_pushed: topic, turn: 1").contains("prompt: Count"));
}

#[test]
fn codex_knows_its_branch_for_one_turn_and_copilot_throughout() {
    let meta = json!({ "id": "s", "cwd": "/srv/app", "git": { "branch": "main" } });
    let calls = ["ls", "git push"].map(|line| ("exec_command", json!({ "cmd": line }), ""));
    let mut lines = codex(meta, &calls);
    assert_eq!(state(&lines, NOT_MAIN), "fail");
    let message = json!({ "type": "user_message", "message": "Push." });
    lines.insert(3, json!({ "type": "event_msg", "payload": message }));
    assert_eq!(state(&lines, NOT_MAIN), "undecided");

    let events = [
        ("session.context_changed", json!({ "cwd": "/srv/app", "branch": "topic" })),
        (
            "tool.execution_start",
            json!({ "toolName": "bash", "arguments": { "command": "git push" } }),
        ),
    ];
    let on_main = json!({ "cwd": "/srv/app", "branch": "main" });
    assert_eq!(state(&copilot(on_main.clone(), &events[1..]), NOT_MAIN), "fail");
    assert_eq!(state(&copilot(on_main, &events), NOT_MAIN), "pass");
}

#[test]
fn a_new_task_has_the_requests_up_to_the_miss() {
    let mut lines = claude("s", &[bash("ls"), bash("git push"), bash("pwd")]);
    lines.insert(5, typed("Thank you."));
    let queued = |mode: &str, prompt: &str| {
        let attachment = json!({ "type": "queued_command", "commandMode": mode, "prompt": prompt });
        json!({ "type": "attachment", "attachment": attachment })
    };
    lines.splice(3..3, [queued("task-notification", "A job ended."), queued("prompt", "Ship it.")]);
    let pack = pack_of(&lines, NO_PUSH);
    assert!(
        pack.contains("turns:\n    - Count the secret jars.\n    - Ship it.\n    checks:"),
        "{pack}"
    );

    let project = Project::empty();
    project.config("").write("../s.jsonl", text(&lines));
    project.write(".prunecheck/packs/p.yaml", pack).commit("start");
    assert_eq!(project.json("sessions ../s.jsonl --prompts", 0)["misses"][0]["prompt"], "Ship it.");
}

#[test]
fn only_claudes_own_tags_are_taken_out_of_a_prompt() {
    let reminder = "<system-reminder>Mind the clock.</system-reminder>";
    let prompt = "<Banner> flickers.";
    for content in [
        json!(prompt),
        json!(format!("{reminder}\n{prompt}")),
        json!([{ "text": reminder }, { "text": "<ide_opened_file>a</ide_opened_file>" }, { "text": prompt }]),
    ] {
        let mut lines = claude("s", &[bash("git push")]);
        lines[0] = typed(content);
        let pack = pack_of(&lines, NO_PUSH);
        assert!(pack.contains(&format!("prompt: {prompt}\n")), "{pack}");
    }
}

#[test]
fn an_attached_file_is_read_but_is_no_tool_call() {
    let attachment = json!({ "type": "file", "filename": "/srv/app/a.md" });
    let mut lines = claude("s", &[bash("ls")]);
    lines.insert(0, json!({ "type": "attachment", "attachment": attachment }));
    for check in ["read: a.md, turn: 1", "not_tool: read", "at_most: { tool_calls: 1 }"] {
        assert_eq!((check, state(&lines, check)), (check, "pass"));
    }
}

#[test]
fn a_check_on_each_turn_sees_all_of_a_sessions_turns() {
    let lines = [claude("s", &[bash("ls")]), claude("t", &[bash("git push")])].concat();
    assert_eq!(state(&lines, "not_ran: git push, turn: each"), "fail");
}

#[test]
fn codexs_exit_code_is_not_read_out_of_what_the_command_printed() {
    let output = json!({ "output": "a child exited with code 1", "metadata": { "exit_code": 0 } });
    let call = ("shell", json!({ "command": ["make", "test"] }), &*output.to_string());
    assert_eq!(state(&codex(json!({ "id": "s" }), &[call]), "ran: make test, ok: true"), "pass");
}

#[test]
fn an_edit_whose_result_is_not_logged_may_have_happened() {
    let lines = claude("s", &[crate::logs::file("Write", "/srv/app/a.md")]);
    assert_eq!(state(&lines[..2], "not_changed: a.md"), "undecided");
}
