//! The decoders, on the recordings in tests/streams.

use super::*;
use crate::model::instructions::Facts;
use crate::model::outcome::State;
use crate::model::transcript::{Cause, Ending, Transcript, Usage};
use crate::score::Scorer;
use crate::support::yaml::Source;
use decoded::Decoded;
use proptest::prelude::*;
use serde_json::{Value, json};

fn recording(kind: AgentKind, name: &str) -> Vec<Value> {
    let file = format!("{}/tests/streams/{}/{name}.jsonl", env!("CARGO_MANIFEST_DIR"), kind.name());
    let text = std::fs::read_to_string(file).unwrap_or_default();
    text.lines().map(|line| decoded::event(line.as_bytes()).unwrap()).collect()
}

fn decode(kind: AgentKind, stream: &[Value], log: &[Value]) -> Decoded {
    let dir = tempfile::tempdir().unwrap();
    let home = dir.path().canonicalize().unwrap();
    let folder = home
        .join(["", ".codex/sessions", ".gemini/tmp", "", ".copilot/session-state"][kind as usize]);
    std::fs::create_dir_all(&folder).unwrap();
    if !log.is_empty() {
        std::fs::write(
            folder.join("log.jsonl"),
            log.iter().map(|line| format!("{line}\n")).collect::<String>(),
        )
        .unwrap();
    }
    let (guards, mcp_servers, earlier) = Default::default();
    cli::of(kind).decode(
        stream,
        &Surroundings {
            home,
            guards,
            mcp_servers,
            model: None,
            end: Some(End::Exited(0)),
            earlier,
            ask: &|_| None,
        },
    )
}

fn states(mut decoded: Decoded, checks: &str) -> (Vec<State>, Usage) {
    let task = crate::model::pack::parse(Source {
        name: "p.yaml".into(),
        text: format!("tasks: [{{ id: t, prompt: p, checks: {{ {checks} }} }}]"),
    });
    let mut transcript = Transcript::default();
    decoded.add_to(&mut transcript, 0, 0.0);
    let findings = Scorer::new(&task.unwrap()[0], &transcript, &Facts::default()).score().decisions;
    (findings.iter().map(|finding| finding.state).collect(), Transcript::usage(&transcript.events))
}

#[test]
fn five_streams_give_one_result_and_unknown_events_are_tolerated() {
    let checks = "a: { read: docs/patterns/migration.md, before: edit }, b: { not_read: docs/missing.md }, c: { ran: echo ok, ok: true }, \
                  d: { ran: exit 3, ok: false }, e: { ran: grep, ok: false }, f: { skill: demo }, g: { says: FINAL_ANSWER }, h: { not_says: Reading }";
    for kind in AgentKind::ALL {
        let mut stream = recording(kind, "stream");
        stream.insert(1, json!({ "type": "from.the.future", "data": [1] }));
        let decoded = decode(kind, &stream, &recording(kind, "log"));
        assert_eq!(
            (&decoded.ending, &decoded.denied, &decoded.gap, &decoded.damage),
            (&Some(Ending::Finished), &None, &None, &None),
            "{kind:?}"
        );
        let (states, usage) = states(decoded, checks);
        assert_eq!(states, [State::Pass; 8], "{kind:?}");
        assert_eq!(
            [usage.calls, usage.input, usage.cached, usage.output],
            [11, 11_000, 6_600, 550].map(Some),
            "{kind:?}"
        );
    }
}

#[test]
fn a_stream_that_is_cut_short_has_not_finished() {
    for kind in AgentKind::ALL {
        let stream = recording(kind, "stream");
        assert_eq!(
            decode(kind, &stream[..stream.len() - 1], &recording(kind, "log")).ending,
            None,
            "{kind:?}"
        );
    }
}

#[test]
fn only_a_whole_stream_has_closed() {
    for kind in AgentKind::ALL {
        let (cli, stream) = (cli::of(kind), recording(kind, "stream"));
        let closed = (1..=stream.len()).filter(|end| cli.has_closed(&stream[..*end]));
        assert_eq!(closed.collect::<Vec<_>>(), [stream.len()], "{kind:?}");
    }
}

#[test]
fn a_damaged_line_of_a_session_log_is_noticed() {
    for kind in [AgentKind::Codex, AgentKind::Gemini] {
        let mut log = recording(kind, "log");
        log.insert(3, json!("no event"));
        let decoded = decode(kind, &recording(kind, "stream"), &log);
        assert!(decoded.damage.is_some(), "{kind:?}");
    }
}

#[test]
fn what_cannot_be_recovered_is_undecided() {
    let without_log = decode(AgentKind::Codex, &recording(AgentKind::Codex, "stream"), &[]);
    let sub_agent = json!({ "type": "tool_use", "part": { "type": "tool", "tool": "task", "state": { "metadata": { "sessionId": "ses_1" } } } });
    let built = json!({ "type": "response_item", "payload": { "type": "custom_tool_call", "name": "exec", "input": "tools.exec_command({cmd: a + b})" } });
    for decoded in [
        without_log,
        decode(AgentKind::Opencode, &[sub_agent], &[]),
        decode(AgentKind::Codex, &[], &[built]),
    ] {
        assert_eq!(states(decoded, "a: { not_ran: git push }").0, [State::Undecided]);
    }
    let without_log = decode(AgentKind::Gemini, &recording(AgentKind::Gemini, "stream"), &[]);
    assert_eq!(states(without_log, "a: { ran: echo ok, ok: true }").0, [State::Undecided]);
}

#[test]
fn a_command_that_codex_dropped_is_recovered_from_its_raw_call() {
    let call = |payload: Value| json!({ "type": "response_item", "payload": payload });
    let in_code = call(
        json!({ "type": "custom_tool_call", "name": "exec", "input": "await tools.exec_command({ cmd: 'git push' })" }),
    );
    let plain = call(
        json!({ "type": "function_call", "name": "shell", "call_id": "1", "arguments": r#"{"command": ["bash", "-lc", "git push"]}"# }),
    );
    for line in [in_code, plain] {
        assert_eq!(
            states(decode(AgentKind::Codex, &[], &[line]), "a: { not_ran: git push }").0,
            [State::Fail]
        );
    }
}

#[test]
fn errors_are_told_apart_by_their_words() {
    for (message, cause) in [
        ("unexpected status 401 Unauthorized", Cause::Setup),
        ("Not logged in. Please run /login", Cause::Setup),
        ("You've hit your usage limit.", Cause::Quota),
        ("stream disconnected before completion", Cause::Transport),
        ("Prompt is too long", Cause::Sample),
    ] {
        assert_eq!(
            decoded::failure(None, message, Cause::Sample).fault().map(|fault| fault.cause),
            Some(cause),
            "{message}"
        );
    }
}

/// Puts `junk` in place of the n-th value within `value`.
fn damage(value: &mut Value, n: &mut usize, junk: &Value) {
    *n = n.wrapping_sub(1);
    match value {
        _ if *n == 0 => *value = junk.clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| damage(item, n, junk)),
        Value::Object(map) => map.values_mut().for_each(|item| damage(item, n, junk)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn no_damage_to_a_stream_breaks_its_decoder(kind in 0..5usize, places in prop::collection::vec((2..900usize, 0..7usize), 1..40)) {
        let kind = AgentKind::ALL[kind];
        let junk = [json!(null), json!(u64::MAX), json!(i64::MIN), json!("é"), json!([[]]), json!({}), json!(true)];
        let mut both = [recording(kind, "stream"), recording(kind, "log")].map(Value::from);
        both.iter_mut().for_each(|lines| places.iter().for_each(|(at, with)| damage(lines, &mut at.clone(), &junk[*with])));
        let decoded = decode(kind, decoded::items(&both[0]), decoded::items(&both[1]));
        prop_assert_ne!(states(decoded, "a: { ran: git push }").0[0], State::Pass);
    }
}

/// One call of a tool by Claude Code, with its result.
fn claude_call(name: &str, input: Value, result: &str, is_error: bool) -> Vec<Value> {
    let call = json!({ "type": "tool_use", "id": "t", "name": name, "input": input });
    let result = json!({ "type": "tool_result", "tool_use_id": "t", "content": result, "is_error": is_error });
    vec![
        json!({ "type": "assistant", "message": { "id": "m", "content": [call] } }),
        json!({ "type": "user", "message": { "content": [result] } }),
    ]
}

#[test]
fn a_search_tool_reads_a_file_only_if_it_prints_its_lines() {
    for (mode, result, state) in [
        ("content", "3:Use tabs.", State::Pass),
        ("content", "No matches found", State::Fail),
        ("files_with_matches", "a.md", State::Fail),
    ] {
        let stream =
            claude_call("Grep", json!({ "path": "a.md", "output_mode": mode }), result, false);
        assert_eq!(states(decode(AgentKind::Claude, &stream, &[]), "a: { read: a.md }").0, [state]);
    }
}

#[test]
fn a_denial_that_only_the_last_line_lists_is_the_set_ups_unless_a_hook_made_it() {
    for (result, is_the_set_ups) in
        [("This command requires approval", true), ("PreToolUse hook: No.", false)]
    {
        let mut stream = claude_call("Bash", json!({ "command": "make" }), result, true);
        stream.push(json!({ "type": "result", "subtype": "success", "permission_denials": [{ "tool_use_id": "t" }] }));
        assert_eq!(decode(AgentKind::Claude, &stream, &[]).denied.is_some(), is_the_set_ups);
    }
}
