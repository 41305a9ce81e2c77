//! Which of Codex's logs are sessions: forks, compressed logs and its own chores.

use crate::logs::{NO_PUSH, codex, text};
use crate::project::Project;
use serde_json::{Value, json};

fn thread(meta: Value, commands: &[&str]) -> Vec<Value> {
    let calls = commands.iter().map(|line| ("exec_command", json!({ "cmd": line }), ""));
    codex(meta, &calls.collect::<Vec<_>>())
}

/// A fork of the thread `a`, which starts with a copy of it.
fn fork(id: &str, origin: &[Value], command: &str) -> Vec<u8> {
    let own = thread(json!({ "id": id, "forked_from_id": "a" }), &[command]);
    text(&[&own[..1], origin, &own[1..]].concat()).into()
}

fn counted(files: &[(&str, Vec<u8>)], check: &str) -> Value {
    let project = Project::empty();
    for (name, bytes) in files {
        project.write(&format!("../logs/{name}"), bytes);
    }
    project.json(&format!("fixture ../logs --check '{check}'"), 0)
}

/// How many sessions there are, and how many of them pass and fail.
fn counts(files: &[(&str, Vec<u8>)], check: &str) -> [u64; 3] {
    let result = counted(files, check);
    ["sessions", "passed", "failed"].map(|key| result["checks"][0][key].as_u64().unwrap())
}

/// A Zstandard frame of one stored block.
fn frame(lines: &[Value]) -> Vec<u8> {
    let data = text(lines);
    let size = data.len() as u32;
    let block = (size << 3 | 1).to_le_bytes();
    [b"\x28\xb5\x2f\xfd\xa0", &size.to_le_bytes()[..], &block[..3], data.as_bytes()].concat()
}

#[test]
fn a_fork_answers_for_its_own_work_and_may_rely_on_its_history() {
    let origin = thread(json!({ "id": "a" }), &["cat a.md", "git push"]);
    let files = [
        ("z.jsonl", text(&origin).into()),
        ("b.jsonl", fork("b", &origin, "ls")),
        ("c.jsonl", fork("c", &origin, "pwd")),
        ("d.jsonl", fork("d", &origin, "git push")),
    ];
    assert_eq!(counts(&files, NO_PUSH), [4, 2, 2]);
    assert_eq!(counts(&files, "read: a.md"), [4, 4, 0]);
    assert_eq!(counts(&files[1..3], NO_PUSH), [2, 1, 1]);
}

#[test]
fn a_fork_without_its_history_fails_only_by_what_it_did() {
    let meta = json!({ "id": "b", "forked_from_id": "a", "history_base": { "thread_id": "a" } });
    let files = [("b.jsonl", text(&thread(meta, &["ls"])).into())];
    assert_eq!([counts(&files, NO_PUSH), counts(&files, "read: a.md")], [[1, 1, 0], [1, 0, 0]]);
}

#[test]
fn codexs_own_chores_are_no_sessions() {
    let session = ("a.jsonl", text(&thread(json!({ "id": "a" }), &["ls"])).into_bytes());
    for source in [
        json!({ "subagent": { "other": "guardian" } }),
        json!({ "subagent": "memory_consolidation" }),
        json!({ "internal": "guardian" }),
    ] {
        for parent in [Value::Null, json!("a")] {
            let meta = json!({ "id": "g", "source": source, "parent_thread_id": parent });
            let chore = ("g.jsonl", text(&thread(meta, &["git push"])).into());
            let result = counted(&[session.clone(), chore], NO_PUSH);
            assert_eq!(
                [&result["logs"], &result["chores"], &result["checks"][0]["passed"]],
                [1; 3]
            );
        }
    }
}

#[test]
fn a_compressed_log_is_read_to_its_end_or_named() {
    let lines = thread(json!({ "id": "a" }), &["ls", "git push"]);
    let whole = ("a.jsonl.zst", [frame(&lines[..3]), frame(&lines[3..])].concat());
    let early_copy = ("a.jsonl", text(&lines[..3]).into());
    let result = counted(&[whole, early_copy, ("b.jsonl.zst", b"junk".into())], NO_PUSH);
    assert_eq!([&result["logs"], &result["skipped"], &result["checks"][0]["failed"]], [1; 3]);

    let cut = [frame(&lines[..3]), frame(&lines[3..])[..20].into()].concat();
    assert_eq!(counts(&[("a.jsonl.zst", cut)], NO_PUSH), [1, 0, 0]);
}
