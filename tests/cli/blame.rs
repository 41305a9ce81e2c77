//! Who is blamed for an agent's error, and what becomes of a stream that is odd. The "agent" is a shell script.

use crate::project::{Project, sandbox_flag};
use serde_json::Value;

/// In the script, `say TEXT`, `tool OUTPUT` and `result FIELDS` print what Claude Code would.
const PRELUDE: &str = r#"#!/bin/bash
[ "$1" = --version ] && echo 1.0.0 && exit
model() { printf '{"type":"assistant","message":{"id":"m%s","content":[%s]}}\n' $RANDOM "$1"; }
say() { model "{\"type\":\"text\",\"text\":\"$1\"}"; }
tool() {
  model '{"type":"tool_use","id":"t","name":"Read","input":{"file_path":"src/lib.txt"}}'
  printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"%s"}]}}\n' "$1"
}
result() { printf '{"type":"result","subtype":"success"%s}\n' "$1"; }
"#;

/// The one sample that `agent` gives when `script` plays it, for a task with these keys.
fn sample(agent: &str, script: &str, keys: &str) -> Value {
    let project = Project::with_task(keys);
    project.write(".prunecheck/cli", format!("{PRELUDE}{script}\n")).config(&format!(
        "providers: {{ it: {{ agent: {agent}, path: ./.prunecheck/cli, env: {{ A: b }}, patience: 0 }} }}"
    ));
    project.run(&format!("run --fixed --samples 1 --max-samples 1 {}", sandbox_flag()));
    project.json("show", 0)
}

const READS: &str = "checks: { ok: { says: 'yes' }, route: { read: src/lib.txt } }";

fn cause(agent: &str, script: &str) -> Value {
    sample(agent, script, READS)["transcript"]["ending"]["error"]["cause"].take()
}

#[test]
fn what_a_tool_printed_neither_excuses_a_crash_nor_condemns_the_provider() {
    for words in ["timeout = 30", "please log in", "status: 503", "usage limit"] {
        assert_eq!(cause("claude", &format!("tool '{words}'; exit 1")), "other", "{words}");
        assert_eq!(cause("claude", &format!("tool x; echo '{words}' >&2; exit 1")), "other");
    }
    let logged =
        r#"echo '{"type":"result","subtype":"error_during_execution","errors":["MCP timeout"]}'"#;
    assert_eq!(cause("claude", &format!("tool x; {logged}; exit 1")), "other");
}

#[test]
fn a_clis_own_report_of_an_error_is_believed() {
    assert_eq!(cause("claude", "echo 'You are out of credits.' >&2; exit 1"), "quota");
    let limit = r#"tool x; result ',"is_error":true,"api_error_status":429,"result":"You have hit your session limit"'"#;
    assert_eq!(cause("claude", limit), "quota");
    for (kind, right) in [("TerminalQuotaError", "quota"), ("Error", "other")] {
        let event = format!(r#"{{"type":"result","error":{{"type":"{kind}","message":"No."}}}}"#);
        assert_eq!(cause("gemini", &format!("echo '{event}'; exit 1")), right);
    }
}

#[test]
fn half_an_emoji_or_a_notice_loses_no_event() {
    let script = r"echo 'An update is available.'; tool 'cut \ud83d'; say 'yes \ude00'; result";
    let checks = &sample("claude", script, READS)["checks"];
    assert_eq!([&checks["ok"]["state"], &checks["route"]["state"]], ["pass"; 2]);

    let project = Project::with_task("checks: { ok: { says: 'yes' } }");
    assert_eq!(project.agent("events", r"ev say 'yes \ud83d'").states(), "ok pass");
}

#[test]
fn an_event_that_cannot_be_read_makes_the_sample_an_error() {
    assert_eq!(cause("claude", r#"tool x; echo '{"type":"assis'; say yes; result"#), "other");
}

#[test]
fn an_agent_that_lingers_after_its_result_is_scored_without_waiting_for_the_limit() {
    let started = std::time::Instant::now();
    for limit in [2, 300] {
        let keys = format!("timeout: {limit}, {READS}");
        let sample = sample("claude", "tool x; say yes; result; sleep 400", &keys);
        assert_eq!(sample["transcript"]["ending"], "finished");
    }
    assert!(started.elapsed().as_secs() < 200);
}

#[test]
fn an_agent_with_a_task_in_the_background_has_not_finished_at_its_first_result() {
    let script = r#"echo '{"type":"system","subtype":"task_started"}'; say yes; result; sleep 400"#;
    assert_ne!(
        sample("claude", script, &format!("timeout: 2, {READS}"))["transcript"]["ending"],
        "finished"
    );
}

#[test]
fn a_model_that_falls_silent_is_not_excused_as_an_outage() {
    let sample = sample("claude", "tool x; sleep 400", &format!("timeout: 3, {READS}"));
    assert_eq!(sample["transcript"]["ending"]["error"]["cause"], "other");
}
