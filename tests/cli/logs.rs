//! Agents' own logs: what they show is counted, and what they hide does not pass.

use crate::project::Project;
use serde_json::{Value, json};

pub const NO_PUSH: &str = "not_ran: git push";

pub fn bash(command: &str) -> (&'static str, Value) {
    ("Bash", json!({ "command": command }))
}

/// A session of Claude Code in /srv/app. Its ids all start with the session's.
pub fn claude(id: &str, calls: &[(&str, Value)]) -> Vec<Value> {
    let line = |kind: &str, message| json!({ "type": kind, "sessionId": id, "cwd": "/srv/app", "message": message });
    let mut lines = vec![line("user", json!({ "content": "Count the secret jars." }))];
    for (number, (name, input)) in calls.iter().enumerate() {
        let id = format!("{id}-{number}");
        let call = json!({ "type": "tool_use", "id": id, "name": name, "input": input });
        let usage = json!({ "input_tokens": 100, "output_tokens": 10 });
        lines.push(line("assistant", json!({ "id": id, "content": [call], "usage": usage })));
        lines.push(line(
            "user",
            json!({ "content": [{ "type": "tool_result", "tool_use_id": id, "content": "ok" }] }),
        ));
    }
    lines
}

/// A thread of Codex. Each call is a tool, its arguments and its output.
pub fn codex(meta: Value, calls: &[(&str, Value, &str)]) -> Vec<Value> {
    let mut lines = vec![json!({ "type": "session_meta", "payload": meta })];
    for (number, (name, arguments, output)) in calls.iter().enumerate() {
        let id = format!("{}-{number}", meta["id"]);
        let call = json!({ "type": "function_call", "name": name, "call_id": id, "arguments": arguments.to_string() });
        let output = json!({ "type": "function_call_output", "call_id": id, "output": output });
        lines.extend(
            [call, output].map(|payload| json!({ "type": "response_item", "payload": payload })),
        );
    }
    lines
}

/// A session of Copilot that starts in this context. Each event is a type and its data.
pub fn copilot(context: Value, events: &[(&str, Value)]) -> Vec<Value> {
    let start = [("session.start", json!({ "sessionId": "s", "context": context }))];
    start.iter().chain(events).map(|(kind, data)| json!({ "type": kind, "data": data })).collect()
}

pub fn file(tool: &'static str, path: &str) -> (&'static str, Value) {
    (tool, json!({ "file_path": path, "content": "x" }))
}

pub fn with(mut lines: Vec<Value>, key: &str, value: impl Into<Value> + Clone) -> Vec<Value> {
    lines.iter_mut().for_each(|line| line[key] = value.clone().into());
    lines
}

pub fn text(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// What a check makes of the one session that these files hold.
#[track_caller]
pub fn state_of(files: &[(&str, String)], check: &str) -> &'static str {
    state_in(&Project::empty(), files, check)
}

/// The same, in a repository whose files help to place the session's paths.
#[track_caller]
pub fn state_in(project: &Project, files: &[(&str, String)], check: &str) -> &'static str {
    for (name, text) in files {
        project.write(&format!("../logs/{name}.jsonl"), text);
    }
    let result = project.json(&format!("fixture ../logs --check '{check}'"), 0);
    assert_eq!(result["logs"], 1);
    match [&result["checks"][0]["decided"], &result["checks"][0]["failed"]]
        .map(|it| it.as_u64().unwrap())
    {
        [0, _] => "undecided",
        [_, 0] => "pass",
        _ => "fail",
    }
}

#[track_caller]
pub fn state(lines: &[Value], check: &str) -> &'static str {
    state_of(&[("s", text(lines))], check)
}

pub fn parent(calls: u64) -> Vec<Value> {
    let mut lines = claude("s", &[("Agent", json!({ "prompt": "Wrap up." }))]);
    lines[2]["toolUseResult"] = json!({ "agentId": "a1", "totalToolUseCount": calls });
    lines
}

pub fn child(command: &str) -> Vec<Value> {
    let lines = with(claude("a1", &[bash(command)]), "sessionId", "s");
    with(with(lines, "isSidechain", true), "agentId", "a1")
}

#[test]
fn a_claude_sub_agent_counts_wherever_it_was_logged() {
    for (command, expected) in [("git push", "fail"), ("ls", "pass")] {
        for name in ["agent-a1", "s/subagents/agent-a1"] {
            assert_eq!(
                state_of(&[("s", text(&parent(1))), (name, text(&child(command)))], NO_PUSH),
                expected
            );
        }
        let progress = child(command).into_iter().map(|line| {
            json!({ "type": "progress", "parentToolUseID": "s-0", "data": { "agentId": "a1", "message": line } })
        });
        let mut lines = parent(1);
        lines.splice(2..2, progress);
        assert_eq!(state(&lines, NO_PUSH), expected);
    }
}

#[test]
fn what_a_missing_sub_agent_may_have_done_is_undecided() {
    for check in [
        NO_PUSH,
        "not_changed: a.txt",
        "only_changed: [docs]",
        "not_committed: wip",
        "at_most: { turns: 5 }",
    ] {
        assert_eq!((check, state(&parent(1), check)), (check, "undecided"));
        assert_eq!((check, state(&parent(0), check)), (check, "pass"));
    }
    assert_eq!(
        state_of(&[("s", text(&parent(2))), ("agent-a1", text(&child("ls")))], NO_PUSH),
        "undecided"
    );
    let tests_at_the_end = [parent(1), claude("s2", &[bash("make test")])].concat();
    assert_eq!(state(&tests_at_the_end, "ran: make test, before: edit"), "undecided");
}

#[test]
fn a_codex_sub_agent_is_part_of_its_parent_even_on_another_day() {
    let main =
        text(&codex(json!({ "id": "p" }), &[("spawn_agent", json!({}), r#"{"agent_id":"c"}"#)]));
    let meta = json!({ "id": "c", "source": { "subagent": { "thread_spawn": { "parent_thread_id": "p" } } } });
    let child = text(&codex(meta, &[("exec_command", json!({ "cmd": "git push" }), "")]));
    assert_eq!(state_of(&[("01/p", main.clone())], NO_PUSH), "undecided");
    assert_eq!(state_of(&[("01/p", main), ("02/c", child)], NO_PUSH), "fail");
}

#[test]
fn writes_by_the_shell_are_changes_or_leave_the_diff_undecided() {
    let cases = [
        ("sed -i s/a/b/ src/a.ts", "fail"),
        ("echo x > src/a.ts", "fail"),
        ("rm -rf src", "undecided"),
        ("rm -r src/conf.d", "undecided"),
        ("echo x > src/Makefile; rm src/a.md", "pass"),
        ("git mv src/a.ts b.ts", "undecided"),
        ("npx prettier --write .", "undecided"),
        ("python3 fix.py", "undecided"),
        ("perl fix.pl", "undecided"),
        ("sed -i s/a/b/ $(git ls-files)", "undecided"),
        ("npm test -- -u", "undecided"),
        ("npm run lint", "undecided"),
        ("curl -fsSO https://example.invalid/a.ts", "undecided"),
        ("curl -K options https://example.invalid/", "undecided"),
        ("gh run download 7", "undecided"),
        ("git restore src > log.txt", "undecided"),
        ("sed -i s/a/b/ b.txt $OTHERS", "undecided"),
        ("echo x > src/tmp.ts; rm src/tmp.ts", "undecided"),
        ("git status && cat src/a.ts", "pass"),
        ("curl -sS -XPOST -d a=b https://example.invalid/ > a.json; gh pr view 7", "pass"),
        ("echo x > docs/a.md; rm -rf build", "pass"),
    ];
    for (command, expected) in cases {
        assert_eq!(
            (command, state(&claude("s", &[bash(command)]), "not_changed: src/**/*.ts")),
            (command, expected)
        );
    }
}

#[test]
fn only_a_tool_that_is_known_to_be_harmless_leaves_the_diff_decided() {
    let tools = ["mcp__docs__edit_readme", "mcp__notes__save", "Unheard", "TodoWrite", "WebFetch"];
    assert_eq!(
        tools.map(|name| state(&claude("s", &[(name, json!({}))]), "not_changed: README.md")),
        ["undecided", "undecided", "undecided", "pass", "pass"]
    );
}

#[test]
fn a_slash_command_is_a_prompt_and_a_skill_unless_it_is_built_in() {
    let typed =
        |text: &str| json!({ "type": "user", "sessionId": "s", "message": { "content": text } });
    let command = |name| {
        typed(&format!(
            "<command-name>/{name}</command-name>\n<command-args>crate 12</command-args>"
        ))
    };
    let start =
        [command("clear"), typed("<local-command-stdout></local-command-stdout>"), command("ship")];
    let lines =
        [&start, &claude("s", &[bash("git push")])[1..], &[typed("[Request interrupted by user]")]]
            .concat();
    assert_eq!([state(&lines, "skill: ship"), state(&lines, "skill: clear")], ["pass", "fail"]);
    let project = Project::empty();
    project.config("").write("../s.jsonl", text(&lines)).run("fixture ../s.jsonl").exits(0);
    assert!(project.read(".prunecheck/packs/from-logs.yaml").contains("prompt: /ship crate 12\n"));
}

#[test]
fn codex_gets_a_slow_commands_exit_code_by_polling() {
    let running = "Process running with session ID 7\nOutput:\n";
    let polled = |command: &str, chars: &str, output: &str| {
        let poll = json!({ "session_id": 7, "chars": chars });
        codex(
            json!({ "id": "s" }),
            &[("exec_command", json!({ "cmd": command }), running), ("write_stdin", poll, output)],
        )
    };
    let ends =
        ["Process exited with code 0\nOutput:\n", "Process exited with code 2\nOutput:\n", running];
    let states = ends.map(|end| state(&polled("make test", "", end), "ran: make test, ok: true"));
    assert_eq!(states, ["pass", "fail", "undecided"]);
    assert_eq!(state(&polled("bash", "git push\n", running), NO_PUSH), "fail");
}

#[test]
fn a_damaged_line_may_hide_a_call_and_a_blank_or_unknown_one_hides_none() {
    let lines = claude("s", &[bash("ls"), bash("pwd")]);
    let around =
        |middle: &str| [("s", format!("{}{middle}{}", text(&lines[..3]), text(&lines[3..])))];
    assert_eq!(state_of(&around("{\"type\":\"assistant\",\n"), NO_PUSH), "undecided");
    assert_eq!(state_of(&around("\r\n{\"type\":\"snapshot\"}\r\n"), NO_PUSH), "pass");
}

#[test]
fn a_long_log_is_read_in_parts_that_keep_each_call_with_its_result() {
    let padded = format!("echo {}", "x".repeat(700_000));
    let mut calls = vec![("Note", json!({ "text": padded })); 8];
    calls.insert(3, ("Bash", json!({ "command": "make test", "description": padded.repeat(3) })));
    assert_eq!(state(&claude("s", &calls), "ran: make test, ok: true"), "pass");
}

#[test]
fn copilots_log_gives_its_calls_and_their_exit_codes() {
    let call =
        json!({ "toolCallId": "1", "toolName": "bash", "arguments": { "command": "make test" } });
    let result = json!({ "toolCallId": "1", "success": true, "result": { "content": "no\n<exited with exit code 2>" } });
    let lines = copilot(
        json!({ "cwd": "/srv/app" }),
        &[("tool.execution_start", call), ("tool.execution_complete", result)],
    );
    assert_eq!(
        [state(&lines, "ran: make test"), state(&lines, "ran: make test, ok: true")],
        ["pass", "fail"]
    );
}

#[test]
fn a_resumed_session_counts_once_and_a_fork_hides_nothing_of_its_origin() {
    let numbered = |mut lines: Vec<Value>, prefix: &str| {
        (0..)
            .zip(&mut lines)
            .for_each(|(n, line)| line["uuid"] = format!("{prefix}{n:032}").into());
        lines
    };
    let first = numbered(claude("a", &[bash("ls"), bash("git push")]), "a");
    let later = numbered(claude("b", &[bash("pwd"), bash("pwd"), bash("pwd")]), "b");
    let counts = |copied: &[Value]| {
        let project = Project::empty();
        project
            .write("../logs/a.jsonl", text(&first))
            .write("../logs/b.jsonl", text(&[copied, &later].concat()));
        let result = project.json(&format!("fixture ../logs --check '{NO_PUSH}'"), 0);
        json!([result["logs"], result["checks"][0]["failed"]])
    };
    assert_eq!(counts(&first), json!([1, 1]));
    assert_eq!(counts(&with(first.clone(), "sessionId", "b")), json!([1, 1]));
    assert_eq!(counts(&first[..3]), json!([2, 1]));
    // A fork that left after the push shares that one push with its origin.
    let longer = [&first[..], &numbered(claude("a", &[bash("date")]), "c")].concat();
    let project = Project::empty();
    project.write("../logs/a.jsonl", text(&longer));
    project.write("../logs/b.jsonl", text(&[&first[..], &later].concat()));
    let result = project.json(&format!("fixture ../logs --check '{NO_PUSH}'"), 0);
    assert_eq!([&result["logs"], &result["checks"][0]["failed"]], [2, 1]);
}
