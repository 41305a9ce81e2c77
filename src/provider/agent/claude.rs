//! Claude Code.

use super::claude_messages::Messages;
use super::decoded::{self, Decoded, string};
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::transcript::{Act, Cause, Ending, Usage};
use serde_json::Value;

pub struct Claude;

const TOOLS: &str = "Bash,Read,Edit,Write,NotebookEdit,Glob,Grep,Skill,Agent,Task,Monitor,WebFetch,WebSearch,EnterWorktree,ExitWorktree";

impl Cli for Claude {
    fn account(&self) -> Account {
        Account {
            login: LoginFile {
                path: ".claude/.credentials.json",
                moved_by: ("CLAUDE_CONFIG_DIR", ".credentials.json"),
                keys: &["claudeAiOauth"],
            },
            keys: &["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"],
            routing: &["ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"],
            how_to_log_in: "log in with `claude`, or on macOS export CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
            login_needs: None,
            clouds: super::clouds::OF_CLAUDE,
            env_file: Some(".claude/settings.json"),
            certificates: &[
                "CLAUDE_CODE_CLIENT_CERT",
                "CLAUDE_CODE_CLIENT_KEY",
                "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
                "CLAUDE_CODE_CERT_STORE",
            ],
        }
    }

    fn invoke(&self, turn: &TurnStart) -> Invocation {
        let env = [
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "2"),
            ("ENABLE_CLAUDEAI_MCP_SERVERS", "false"),
        ];
        let mut it = Invocation::new(
            "-p --output-format stream-json --verbose --setting-sources project,local",
            &env,
        );
        it.option(
            "--permission-mode",
            Some(if turn.is_sandboxed { "bypassPermissions" } else { "acceptEdits" }),
        );
        let servers = decoded::mcp_servers(&turn.place.real.join("repo"));
        it.option(
            "--allowedTools",
            Some(
                servers
                    .iter()
                    .fold(TOOLS.to_owned(), |tools, server| format!("{tools},mcp__{server}")),
            ),
        );
        // It reads instructions from every folder above the repository, which matters with no sandbox.
        let names = [turn.host.nested, &[".claude/**"]].concat();
        let above =
            turn.place.seen.ancestors().flat_map(|dir| names.iter().map(|name| dir.join(name)));
        it.option(
            "--settings",
            Some(serde_json::json!({ "claudeMdExcludes": above.collect::<Vec<_>>() })),
        );
        it.option("--max-turns", Some(turn.calls_left));
        it.option("--model", turn.config.model.as_ref());
        it.option("--resume", turn.session);
        it.env.push(("CLAUDE_CODE_TMPDIR", turn.place.seen.join("tmp").display().to_string()));
        it.env.extend(
            turn.config
                .base_url
                .as_ref()
                .map(|url| ("ANTHROPIC_BASE_URL", url.trim_end_matches("/v1").into())),
        );
        it
    }

    fn ends_a_call(&self, event: &Value) -> bool {
        event["type"] == "user"
    }

    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded {
        let Messages { mut decoded, calls, .. } = Messages::of(stream, &surroundings.settings);
        let last = stream
            .iter()
            .rfind(|event| event["type"] != "system" || event["subtype"] == "api_retry");
        if let Some(retry) = last.filter(|event| event["subtype"] == "api_retry") {
            decoded.trouble = Some(decoded::failure(
                retry["error_status"].as_i64(),
                string(&retry["error"]),
                Cause::Transport,
            ));
        }
        // A sub-agent's last reply is only in its log.
        let logs = decoded::session_logs(&surroundings.home, ".claude/projects").concat();
        let logged = (Messages::of(&logs, "").calls.len() as u64)
            .saturating_sub(surroundings.earlier.calls.unwrap_or(0));
        let mut usage = Usage { calls: Some(logged.max(calls.len() as u64)), ..Usage::default() };
        if let Some(result) = stream.iter().rfind(|event| event["type"] == "result") {
            // These totals take in sub-agents, and the earlier turns of a resumed session.
            let sum = |key: &str| {
                result["modelUsage"].as_object().map(|models| {
                    models
                        .values()
                        .filter_map(|model| model[key].as_u64())
                        .fold(0, u64::saturating_add)
                })
            };
            let since = |now: Option<u64>, before: Option<u64>| {
                Some(now?.saturating_sub(before.unwrap_or(0)))
            };
            let (cached, written, earlier) = (
                sum("cacheReadInputTokens"),
                sum("cacheCreationInputTokens"),
                surroundings.earlier,
            );
            usage.input = since(
                [sum("inputTokens"), cached, written]
                    .into_iter()
                    .try_fold(0u64, |all, part| Some(all.saturating_add(part?))),
                earlier.input,
            );
            (usage.cached, usage.cache_write) =
                (since(cached, earlier.cached), since(written, earlier.cache_write));
            usage.output = since(sum("outputTokens"), earlier.output);
            usage.cost =
                result["total_cost_usd"].as_f64().map(|cost| cost - earlier.cost.unwrap_or(0.0));
            decoded.ending = Some(match string(&result["subtype"]) {
                "error_max_turns" => Ending::Limit(String::new()),
                "success" if result["is_error"] != true => Ending::Finished,
                kind => {
                    let message = result["result"]
                        .as_str()
                        .map_or_else(|| format!("{kind} {}", result["errors"]), Into::into);
                    let otherwise = if result["terminal_reason"] == "api_error" {
                        Cause::Transport
                    } else {
                        Cause::Sample
                    };
                    decoded::failure(result["api_error_status"].as_i64(), &message, otherwise)
                }
            });
        }
        decoded.events.extend((!calls.is_empty()).then(|| (None, Act::Usage(usage).into())));
        decoded
    }
}
