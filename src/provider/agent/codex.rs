//! Codex. Its stream drops commands, working folders and sub-agents, so events come from the
//! rollout files that it writes, and the stream only says how the turn ended.

use super::decoded::{self, Call, Decoded, exit_code, items, number_after, string, time, words};
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::text;
use crate::text::static_regex;
use crate::transcript::{Act, Cause, Ending, Usage};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::Path;

pub struct Codex;

const SESSIONS: &str = ".codex/sessions";
const CONFIG: &str = "check_for_update_on_startup = false\ncli_auth_credentials_store = \"file\"\nallow_login_shell = false\n\
    analytics.enabled = false\nfeedback.enabled = false\nfeatures = { plugins = false, remote_plugin = false, apps = false, \
    daemon_auto_start = false, daemon_updates = false, unbounded_connection_retries = false }\n";

impl Cli for Codex {
    fn account(&self) -> Account {
        Account {
            login: LoginFile {
                path: ".codex/auth.json",
                moved_by: ("CODEX_HOME", "auth.json"),
                keys: &[],
            },
            keys: &["CODEX_API_KEY"],
            routing: &[],
            how_to_log_in: "run `codex -c cli_auth_credentials_store=file login`",
        }
    }

    fn invoke(&self, turn: &TurnStart) -> Invocation {
        // prunecheck's sandbox stands in for Codex's, which hides commands and forbids `git commit`.
        let mut it = Invocation::new(
            "exec --json --sandbox danger-full-access --dangerously-bypass-hook-trust -c approval_policy=\"never\"",
            &[],
        );
        it.option("--model", turn.config.model.as_ref());
        it.last_args = turn
            .session
            .into_iter()
            .flat_map(|id| ["resume", id])
            .chain(["-"])
            .map(Into::into)
            .collect();
        let mut config = format!(
            "{CONFIG}projects.{}.trust_level = \"trusted\"\n",
            json!(turn.place.seen.join("repo"))
        );
        if let Some(url) = &turn.config.base_url {
            let server = format!(
                "base_url = {}, env_key = \"CODEX_API_KEY\", wire_api = \"responses\"",
                json!(url)
            );
            config += &format!(
                "model_provider = \"own\"\nmodel_providers.own = {{ name = \"own\", {server}, request_max_retries = 1, stream_max_retries = 1 }}\n"
            );
        }
        it.files.push((".codex/config.toml", config));
        it
    }

    fn count_calls(&self, event: &Value, calls: u64, home: &Path) -> u64 {
        let records = || {
            decoded::session_logs(home, SESSIONS)
                .concat()
                .iter()
                .filter(|line| line["type"] == "token_usage_record")
                .count()
        };
        if event["type"] == "item.started" { records() as u64 } else { calls }
    }

    fn ends_a_call(&self, event: &Value) -> bool {
        event["type"] == "item.completed"
    }

    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded {
        let (mut decoded, logs) =
            (Decoded::default(), decoded::session_logs(&surroundings.home, SESSIONS));
        logs.iter().for_each(|log| rollout(log, &mut decoded));
        decoded.sort();
        let policies = logs
            .iter()
            .flatten()
            .filter_map(|line| line["payload"]["sandbox_policy"]["type"].as_str());
        decoded.denied = policies
            .take(1)
            .find(|policy| *policy != "danger-full-access")
            .map(|policy| format!("its own sandbox is {policy}"));
        let mut running = 0;
        for event in stream {
            decoded.trouble = None;
            match string(&event["type"]) {
                "thread.started" => decoded.session = event["thread_id"].as_str().map(Into::into),
                "item.started" => running += 1,
                "item.completed" if !event["item"]["status"].is_null() => running -= 1,
                "turn.completed" => decoded.ending = Some(Ending::Finished),
                "turn.failed" => {
                    decoded.ending = Some(decoded::failure(
                        None,
                        string(&event["error"]["message"]),
                        Cause::Other,
                    ))
                }
                "error" => {
                    decoded.trouble =
                        Some(decoded::failure(None, string(&event["message"]), Cause::Transport))
                }
                _ => {}
            }
        }
        decoded.busy |= running > 0;
        let threads: Vec<&Value> =
            logs.iter().filter_map(|log| Some(&log.first()?["payload"]["id"])).collect();
        let mut spawned =
            stream.iter().flat_map(|event| items(&event["item"]["receiver_thread_ids"]));
        if spawned.any(|thread| !threads.contains(&thread)) {
            decoded.gap = Some("Codex kept no log of one of its sub-agents".into());
        }
        if logs.is_empty() {
            from_stream(stream, &mut decoded);
        }
        decoded
    }
}

/// All there is when no rollout was kept, as with `--ephemeral`.
fn from_stream(stream: &[Value], decoded: &mut Decoded) {
    decoded.gap = Some("Codex kept no session log, and its stream leaves commands out".into());
    for item in
        stream.iter().filter(|event| event["type"] == "item.completed").map(|event| &event["item"])
    {
        match string(&item["type"]) {
            "agent_message" => decoded.push(None, Act::Say(words(&item["text"]))),
            "command_execution" => decoded
                .push(None, Act::run(string(&item["command"]), exit_code(&item["exit_code"]))),
            _ => {}
        }
    }
}

/// One thread's rollout file.
pub(super) fn rollout(lines: &[Value], decoded: &mut Decoded) {
    let is_main = lines.first().is_some_and(|meta| meta["payload"]["parent_thread_id"].is_null());
    let began = lines.first().and_then(|meta| time(&meta["timestamp"]));
    let payloads = || lines.iter().map(|line| &line["payload"]);
    let done: Vec<&Value> = payloads()
        .filter(|payload| payload["type"] == "item_completed")
        .map(|payload| &payload["item"])
        .collect();
    let mut commands: Vec<String> = done
        .iter()
        .filter(|item| item["type"] == "CommandExecution")
        .map(|item| script(&item["command"]))
        .collect();
    let is_output = |payload: &&Value| string(&payload["type"]).ends_with("call_output");
    let outputs: HashMap<&str, String> = payloads()
        .filter(is_output)
        .map(|p| (string(&p["call_id"]), words(&p["output"])))
        .collect();
    let has_records = lines.iter().any(|line| line["type"] == "token_usage_record");
    for (position, line) in lines.iter().enumerate() {
        let (payload, at) = (
            &line["payload"],
            time(&line["payload"]["started_at_ms"]).or(time(&line["timestamp"])),
        );
        // A forked sub-agent's file starts with a copy of its parent's history.
        let is_inherited =
            !is_main && (at < began || line["metadata"]["inherited_user_message"] == true);
        let is_a_call = matches!(string(&payload["type"]), "function_call" | "custom_tool_call");
        let has_an_item = || done.iter().any(|item| item["id"] == payload["call_id"]);
        let has_output = outputs.contains_key(string(&payload["call_id"]));
        decoded.busy |= is_a_call && !is_inherited && !has_output && !has_an_item();
        match (string(&line["type"]), string(&payload["type"])) {
            _ if is_inherited => {}
            ("turn_context", _) if is_main => decoded.model(&payload["model"]),
            ("token_usage_record", _) => decoded.push(at, usage(&payload["usage"])),
            (_, "token_count") if !has_records && !payload["info"].is_null() => {
                decoded.push(at, usage(&payload["info"]["last_token_usage"]))
            }
            (_, "item_completed") => item(&payload["item"], at, is_main, decoded),
            ("event_msg", "user_message") if is_main && done.is_empty() => {
                decoded.push(at, Act::User(words(&payload["message"])))
            }
            ("event_msg", "agent_message") if is_main && done.is_empty() => {
                decoded.push(at, Act::Say(words(&payload["message"])))
            }
            ("response_item", "message") => {
                let text = words(&payload["content"]);
                let name = text
                    .strip_prefix("<skill>")
                    .and_then(|rest| rest.split_once("<name>")?.1.split_once("</name>"));
                name.into_iter().for_each(|(name, _)| {
                    decoded.push(at, Act::Skill { name: name.into(), with: None, ok: true })
                });
            }
            ("response_item", "custom_tool_call") if payload["name"] == "exec" => {
                let until_output =
                    lines[position..].iter().take_while(|later| !is_output(&&later["payload"]));
                let shown = until_output
                    .filter(|later| later["payload"]["item"]["type"] == "CommandExecution")
                    .count();
                unfinished_in_code(string(&payload["input"]), shown, &mut commands, at, decoded);
            }
            ("response_item", "function_call" | "custom_tool_call") if !has_an_item() => {
                raw_call(
                    payload,
                    outputs.get(string(&payload["call_id"])).map_or("", |text| text),
                    at,
                    decoded,
                );
            }
            _ => {}
        }
    }
}

fn usage(usage: &Value) -> Act {
    let [input, cached, cache_write, output] =
        ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"]
            .map(|key| usage[key].as_u64());
    Act::Usage(Usage { input, cached, cache_write, output, ..Usage::default() })
}

/// The line inside `bash -lc LINE`, or else the words as one line.
fn script(command: &Value) -> String {
    match items(command) {
        [_, flag, line] if matches!(string(flag), "-c" | "-lc") => string(line).into(),
        [] => string(command).into(),
        words => words.iter().map(|word| text::quote(string(word))).collect::<Vec<_>>().join(" "),
    }
}

fn item(item: &Value, at: Option<i64>, is_main: bool, decoded: &mut Decoded) {
    let ok = !matches!(string(&item["status"]), "failed" | "declined");
    let mut call = |name: &str, arguments: &Value| {
        decoded.call(
            at,
            Call { name, arguments, ok, exit: exit_code(&item["exit_code"]), output: "" },
            &[],
        )
    };
    match string(&item["type"]) {
        "CommandExecution" => {
            let cwd = percent_encoding::percent_decode_str(
                string(&item["cwd"]).trim_start_matches("file://"),
            )
            .decode_utf8_lossy();
            call("exec_command", &json!({ "command": script(&item["command"]), "cwd": cwd }));
        }
        "FileChange" => {
            for (file, change) in item["changes"].as_object().into_iter().flatten() {
                let header = if change["type"] == "delete" { "Delete File" } else { "Update File" };
                let added: String =
                    string(&change["content"]).lines().map(|line| format!("+{line}\n")).collect();
                call(
                    "apply_patch",
                    &json!(format!(
                        "*** {header}: {file}\n{added}{}",
                        string(&change["unified_diff"])
                    )),
                );
            }
        }
        "McpToolCall" => call(
            &format!("mcp__{}__{}", string(&item["server"]), string(&item["tool"])),
            &item["arguments"],
        ),
        "ImageView" => call("view_image", item),
        "WebSearch" => call("web_search", &json!({ "query": item["query"] })),
        "SubAgentActivity" if item["kind"] == "started" => {
            call("spawn_agent", &json!({ "name": item["agent_path"] }))
        }
        "AgentMessage" if is_main => decoded.push(at, Act::Say(words(&item["content"]))),
        "UserMessage" if is_main => decoded.push(at, Act::User(words(&item["content"]))),
        _ => {}
    }
}

/// A call that left no item: it was blocked or still running, or the log is from an older Codex.
fn raw_call(call: &Value, output: &str, at: Option<i64>, decoded: &mut Decoded) {
    let mut arguments =
        serde_json::from_str(string(&call["arguments"])).unwrap_or_else(|_| call["input"].clone());
    if arguments["command"].is_array() {
        arguments["command"] = script(&arguments["command"]).into();
    }
    let header = output.split("Output:").next().unwrap_or_default();
    let exit = ["exited with code ", "Exit code: ", "\"exit_code\":"]
        .iter()
        .find_map(|label| number_after(label, header));
    let name = string(&call["name"]);
    let ok = name != "apply_patch" || output.contains("Success");
    if name != "write_stdin" || arguments["chars"].as_str() > Some("") {
        decoded.call(at, Call { name, arguments: &arguments, ok, exit, output }, &[]);
    }
}

/// Newer models call tools from JavaScript. A command that it names and that left no item was
/// attempted all the same; one that it builds at run time cannot be recovered.
fn unfinished_in_code(
    code: &str,
    shown: usize,
    finished: &mut Vec<String>,
    at: Option<i64>,
    decoded: &mut Decoded,
) {
    static_regex!(
        LITERAL,
        r#"exec_command\(\s*\{[^}]*?\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*[,}]"#
    );
    let literals: Vec<String> =
        LITERAL.captures_iter(code).filter_map(|found| json5::from_str(&found[1]).ok()).collect();
    if code.matches("exec_command(").count() > literals.len().max(shown) {
        decoded.gap =
            Some("Codex started a command from code, and its log does not say which".into());
    }
    for command in literals {
        match finished.iter().position(|known| *known == command) {
            Some(position) => drop(finished.swap_remove(position)),
            None => decoded.push(at, Act::run(command, None)),
        }
    }
}
