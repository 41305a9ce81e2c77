//! Gemini CLI. Its stream has no exit codes and no sub-agents, so events come from its chat logs.

use super::clouds::GEMINI_ON_VERTEX;
use super::decoded::{self, Call, Decoded, items, number_after, string, time, words};
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::process::End;
use crate::transcript::{Act, Cause, Ending, Usage};
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::ffi::OsStr;

pub struct Gemini;

impl Cli for Gemini {
    fn account(&self) -> Account {
        Account {
            login: LoginFile {
                path: ".gemini/oauth_creds.json",
                moved_by: ("GEMINI_CLI_HOME", ".gemini/oauth_creds.json"),
                keys: &[],
            },
            keys: &["GEMINI_API_KEY"],
            routing: &["GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"],
            how_to_log_in: "sign in with `gemini`",
            login_needs: Some("GOOGLE_CLOUD_PROJECT"),
            clouds: &[GEMINI_ON_VERTEX],
            ..Account::default()
        }
    }

    fn invoke(&self, turn: &TurnStart) -> Invocation {
        // `--skip-trust` would run, and ignore the repository's own settings.
        let env = [
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            ("GEMINI_SANDBOX", "false"),
            ("NO_BROWSER", "true"),
        ];
        let mut it = Invocation::new("-o stream-json", &env);
        let is_chosen = turn
            .config
            .args
            .iter()
            .any(|arg| arg.starts_with("--approval-mode") || arg == "--yolo");
        it.option("--approval-mode", (!is_chosen).then_some("yolo"));
        it.option("--model", turn.config.model.as_ref());
        it.option("--resume", turn.session);
        it.env.extend(
            turn.config
                .base_url
                .as_ref()
                .map(|url| ("GOOGLE_GEMINI_BASE_URL", url.trim_end_matches("/v1").into())),
        );
        let value_of =
            |name: &str| turn.environment.get(OsStr::new(name))?.to_str().map(Into::into);
        let method = match GEMINI_ON_VERTEX.is_chosen(value_of) {
            true => "vertex-ai",
            false if turn.has_login => "oauth-personal",
            false => "gemini-api-key",
        };
        let settings = json!({
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 2 },
            "model": { "maxSessionTurns": turn.calls_left },
            "privacy": { "usageStatisticsEnabled": false },
            "security": { "auth": { "selectedType": method } },
        });
        it.files.push((".gemini/settings.json", settings.to_string()));
        it
    }

    fn ends_a_call(&self, event: &Value) -> bool {
        event["type"] == "tool_result"
    }

    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded {
        let (mut decoded, logs) =
            (Decoded::default(), decoded::session_logs(&surroundings.home, ".gemini/tmp"));
        let mut logged = Vec::new();
        for log in &logs {
            logged.extend(chat(log, &logs, surroundings, &mut decoded));
        }
        // Its exit code is the HTTP status, modulo 256.
        let status = if let Some(End::Exited(code @ 144..)) = surroundings.end {
            Some(i64::from(code) + 256)
        } else {
            None
        };
        let mut answer = String::new();
        for event in stream {
            match string(&event["type"]) {
                "init" => decoded.session = event["session_id"].as_str().map(Into::into),
                "message" if event["role"] == "assistant" => answer += string(&event["content"]),
                "tool_use" => {
                    answer.clear();
                    let result = stream.iter().find(|other| {
                        other["type"] == "tool_result" && other["tool_id"] == event["tool_id"]
                    });
                    let (name, result) =
                        (string(&event["tool_name"]), result.unwrap_or(&Value::Null));
                    decoded.busy |= result.is_null();
                    let is_core = [
                        "run_shell_command",
                        "write_file",
                        "replace",
                        "read_file",
                        "activate_skill",
                    ]
                    .contains(&name);
                    let is_refused = result["error"]["type"] == "tool_not_registered"
                        && is_core
                        && name != "activate_skill";
                    if is_refused
                        && !surroundings.settings.contains("xclude")
                        && !surroundings.settings.contains("core")
                    {
                        decoded.denied = Some(format!("{name} is not registered"));
                    }
                    if !logged.contains(&&event["tool_id"]) {
                        let call = Call {
                            name,
                            arguments: &event["parameters"],
                            ok: result["status"] == "success",
                            exit: None,
                            output: string(&result["output"]),
                        };
                        decoded.call(time(&event["timestamp"]), call, &surroundings.mcp_servers);
                        decoded.gap = decoded
                            .gap
                            .take()
                            .or((name == "invoke_agent").then(|| LOST_AGENT.into()));
                    }
                }
                "result" => {
                    if logs.is_empty() {
                        decoded
                            .push(time(&event["timestamp"]), Act::Say(std::mem::take(&mut answer)));
                    }
                    decoded.ending = Some(match (string(&event["status"]), &event["error"]) {
                        ("success", _) => Ending::Finished,
                        (_, error) if error["type"] == "FatalTurnLimitedError" => {
                            Ending::Limit(String::new())
                        }
                        (_, Value::Null) => {
                            Ending::error(Cause::Transport, "the model's reply ended early")
                        }
                        (_, error) => {
                            decoded::failure(status, string(&error["message"]), Cause::Transport)
                        }
                    });
                }
                _ => {}
            }
        }
        decoded.sort();
        decoded
    }
}

const LOST_AGENT: &str = "Gemini kept no log of one of its sub-agents";

/// One chat log, in which a message is written again each time that it changes. Gives its calls' ids.
fn chat<'a>(
    lines: &'a [Value],
    logs: &[Vec<Value>],
    surroundings: &Surroundings,
    decoded: &mut Decoded,
) -> Vec<&'a Value> {
    let is_main = lines.first().is_some_and(|header| header["kind"] != "subagent");
    let replies = lines.iter().filter(|line| line["type"] == "gemini");
    let messages: IndexMap<&str, &Value> =
        replies.map(|line| (string(&line["id"]), line)).collect();
    let mut ids = Vec::new();
    for message in messages.into_values() {
        let (at, tokens) = (time(&message["timestamp"]), &message["tokens"]);
        if !tokens.is_null() {
            let output = tokens["output"]
                .as_u64()
                .map(|output| output.saturating_add(tokens["thoughts"].as_u64().unwrap_or(0)));
            decoded.push(
                at,
                Act::Usage(Usage {
                    input: tokens["input"].as_u64(),
                    cached: tokens["cached"].as_u64(),
                    output,
                    ..Usage::default()
                }),
            );
        }
        if is_main {
            decoded.model(&message["model"]);
            decoded.push(at, Act::Say(words(&message["content"])));
        }
        for call in items(&message["toolCalls"]) {
            let (name, status) = (string(&call["name"]), string(&call["status"]));
            let output = string(&call["result"][0]["functionResponse"]["response"]["output"]);
            let exit = match status {
                "success"
                    if output.contains("\nSignal: ")
                        || output.contains("was automatically cancelled") =>
                {
                    Some(1)
                }
                "success" => number_after("\nExit Code: ", output).or(Some(0)),
                "error" | "cancelled" => Some(1),
                _ => None,
            };
            if name != "complete_task" {
                decoded.call(
                    at,
                    Call { name, arguments: &call["args"], ok: status == "success", exit, output },
                    &surroundings.mcp_servers,
                );
            }
            let has_log = |id: &Value| {
                logs.iter().any(|log| log.first().is_some_and(|header| header["sessionId"] == *id))
            };
            if name == "invoke_agent" && status != "error" && !has_log(&call["agentId"]) {
                decoded.gap = Some(LOST_AGENT.into());
            }
            ids.push(&call["id"]);
        }
    }
    ids
}
