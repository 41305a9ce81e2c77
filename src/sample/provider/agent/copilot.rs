//! GitHub Copilot CLI. Its stream has every call, and its session log has the tokens.

use super::call::Call;
use super::decoded::{self, Decoded, SessionLogs, exit_code, number_after, string, time};
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::model::transcript::{Act, Ending, Refusal, Usage};
use crate::sample::provider::blame;
use serde_json::Value;
use std::collections::HashMap;
use std::path::Path;

pub struct Copilot;

const LOGIN_KEYS: &[&str] = &[
    "copilotTokens",
    "copilot_tokens",
    "authTokens",
    "loggedInUsers",
    "logged_in_users",
    "lastLoggedInUser",
    "last_logged_in_user",
];

impl Cli for Copilot {
    fn account(&self) -> Account {
        // GH_TOKEN and GITHUB_TOKEN would work too, but they are git credentials.
        Account {
            login: LoginFile {
                path: ".copilot/config.json",
                moved_by: ("COPILOT_HOME", "config.json"),
                keys: LOGIN_KEYS,
            },
            keys: &["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY"],
            plan_token: Some("COPILOT_GITHUB_TOKEN"),
            routing: &["COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "GH_HOST"],
            how_to_log_in: "make a fine-grained token with only the Copilot Requests permission",
            ..Account::default()
        }
    }

    fn invoke(&self, turn: &TurnStart) -> Invocation {
        let env = [
            ("COPILOT_AUTO_UPDATE", "false"),
            ("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "true"),
            ("GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP", "true"),
        ];
        // Its built-in MCP server would reach the real GitHub with the user's token.
        let mut it = Invocation::new(
            "--output-format json --no-ask-user --allow-all --disable-builtin-mcps --no-remote-export",
            &env,
        );
        it.args.push("--secret-env-vars=COPILOT_GITHUB_TOKEN,COPILOT_PROVIDER_API_KEY".into());
        it.args.extend(turn.session.map(|id| format!("--resume={id}")));
        it.option("--model", turn.config.model.as_ref());
        if let Some(url) = &turn.config.base_url {
            let key = turn.environment.get(std::ffi::OsStr::new("COPILOT_GITHUB_TOKEN"));
            it.env.extend([
                ("COPILOT_OFFLINE", "true".into()),
                ("COPILOT_PROVIDER_BASE_URL", url.clone()),
            ]);
            it.env.extend(
                key.map(|key| ("COPILOT_PROVIDER_API_KEY", key.to_string_lossy().into_owned())),
            );
        }
        it
    }

    fn count_calls(&self, event: &Value, calls: u64, _: &Path) -> u64 {
        calls + u64::from(event["type"] == "assistant.turn_start")
    }

    fn ends_a_call(&self, event: &Value) -> bool {
        event["type"] == "tool.execution_complete"
    }

    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded {
        let mut decoded = Decoded::default();
        actions(stream, &surroundings.mcp_servers, &mut decoded);
        let mut fault = None;
        for event in stream {
            let data = &event["data"];
            match string(&event["type"]) {
                "session.error" if event["agentId"].is_null() => {
                    fault = Some(decoded::failure(
                        data["statusCode"].as_i64(),
                        string(&data["message"]),
                        blame::unknown(decoded.has_reached_the_model()),
                    ))
                }
                "result" => {
                    decoded.session = event["sessionId"].as_str().map(Into::into);
                    decoded.ending =
                        if event["exitCode"] == 0 { Some(Ending::Finished) } else { fault.clone() };
                }
                _ => {}
            }
        }
        let log = SessionLogs::read(&surroundings.home, ".copilot/session-state").files.concat();
        for record in log.iter().filter(|line| line["type"] == "session.usage_record") {
            decoded.push(time(&record["timestamp"]), Act::Usage(usage(&record["data"]["usage"])));
        }
        decoded.sort();
        decoded
    }
}

pub(super) fn usage(usage: &Value) -> Usage {
    let [input, cached, cache_write, output] =
        ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"]
            .map(|key| usage[key].as_u64());
    Usage { input, cached, cache_write, output, ..Usage::default() }
}

/// What it said and did, from its stream or its log.
pub(super) fn actions(events: &[Value], mcp_servers: &[String], decoded: &mut Decoded) {
    let completions = events.iter().filter(|event| event["type"] == "tool.execution_complete");
    let results: HashMap<&str, &Value> =
        completions.map(|event| (string(&event["data"]["toolCallId"]), &event["data"])).collect();
    for event in events {
        let (at, data) = (time(&event["timestamp"]), &event["data"]);
        match string(&event["type"]) {
            "assistant.message" if event["agentId"].is_null() => {
                decoded.model(&data["model"]);
                decoded.push(at, Act::Say(string(&data["content"]).into()));
            }
            "tool.execution_start" => {
                let result =
                    results.get(string(&data["toolCallId"])).copied().unwrap_or(&Value::Null);
                tool_call(data, result, at, mcp_servers, decoded);
            }
            _ => {}
        }
    }
}

fn tool_call(
    start: &Value,
    result: &Value,
    at: Option<i64>,
    mcp_servers: &[String],
    decoded: &mut Decoded,
) {
    let (name, output) = (string(&start["toolName"]), string(&result["result"]["content"]));
    // Older versions give the exit code only in the output's last line.
    let last_line = output.lines().next_back().filter(|line| line.starts_with('<'));
    let exit = exit_code(&result["shellExecution"]["exitCode"])
        .or_else(|| number_after("with exit code ", last_line?))
        .or((result["success"] == false).then_some(1));
    let call =
        Call { name, arguments: &start["arguments"], ok: result["success"] == true, exit, output };
    let message = string(&result["error"]["message"]);
    let refusal = match string(&result["error"]["code"]) {
        "denied" if message.starts_with("Denied by preToolUse hook") => Some(Refusal::Hook),
        "denied" | "rejected" => Some(Refusal::Host),
        _ => None,
    };
    decoded.call(refusal, at, call, mcp_servers);
    decoded.busy |= result.is_null();
    let is_missing = name == "bash" && message.contains("does not exist");
    // A repository has no permissions of its own for Copilot.
    if is_missing || refusal == Some(Refusal::Host) {
        decoded.denied = Some(format!("{name}: {}", crate::support::text::excerpt(message, 200)));
    }
}
