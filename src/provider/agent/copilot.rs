//! GitHub Copilot CLI. Its stream has every call, and its session log has the tokens.

use super::decoded::{self, Call, Decoded, exit_code, string, time};
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::transcript::{Act, Cause, Ending, Usage};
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
            routing: &["COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "GH_HOST"],
            how_to_log_in: "make a fine-grained token with only the Copilot Requests permission",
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
        let completions = stream
            .iter()
            .filter(|event| event["type"] == "tool.execution_complete")
            .map(|event| &event["data"]);
        let results: HashMap<&str, &Value> =
            completions.map(|data| (string(&data["toolCallId"]), data)).collect();
        let mut fault = None;
        for event in stream {
            let (at, data, is_main) =
                (time(&event["timestamp"]), &event["data"], event["agentId"].is_null());
            match string(&event["type"]) {
                "assistant.message" if is_main => {
                    decoded.model(&data["model"]);
                    decoded.push(at, Act::Say(string(&data["content"]).into()));
                }
                "tool.execution_start" => {
                    let (name, result) = (
                        string(&data["toolName"]),
                        *results.get(string(&data["toolCallId"])).unwrap_or(&&Value::Null),
                    );
                    let exit = exit_code(&result["shellExecution"]["exitCode"])
                        .or((result["success"] == false).then_some(1));
                    decoded.call(
                        at,
                        Call {
                            name,
                            arguments: &data["arguments"],
                            ok: result["success"] == true,
                            exit,
                            output: string(&result["result"]["content"]),
                        },
                        &surroundings.mcp_servers,
                    );
                    decoded.busy |= result.is_null();
                    let message = string(&result["error"]["message"]);
                    let is_missing = name == "bash" && message.contains("does not exist");
                    if is_missing
                        || result["error"]["code"] == "denied"
                            && !message.to_lowercase().contains("hook")
                    {
                        decoded.denied =
                            Some(format!("{name}: {}", crate::text::excerpt(message, 200)));
                    }
                }
                "session.error" if is_main => {
                    fault = Some(decoded::failure(
                        data["statusCode"].as_i64(),
                        string(&data["message"]),
                        Cause::Transport,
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
        for record in decoded::session_logs(&surroundings.home, ".copilot/session-state")
            .concat()
            .iter()
            .filter(|line| line["type"] == "session.usage_record")
        {
            let [input, cached, cache_write, output] =
                ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"]
                    .map(|key| record["data"]["usage"][key].as_u64());
            decoded.push(
                time(&record["timestamp"]),
                Act::Usage(Usage { input, cached, cache_write, output, ..Usage::default() }),
            );
        }
        decoded.sort();
        decoded
    }
}
