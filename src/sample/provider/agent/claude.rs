//! Claude Code.

use super::claude_messages::Messages;
use super::decoded::{self, Decoded, SessionLogs, string};
use super::detours::Source;
use super::guards::Guards;
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::model::transcript::{Act, Cause, Ending, Usage};
use crate::sample::provider::blame;
use crate::support::text;
use serde_json::{Value, json};
use std::path::PathBuf;

pub struct Claude;

const TOOLS: &str = "Bash,Read,Edit,Write,NotebookEdit,Glob,Grep,Skill,Agent,Task,Monitor,WebFetch,WebSearch,EnterWorktree,ExitWorktree";

impl Cli for Claude {
    fn account(&self) -> Account {
        const SETTINGS: &[&str] = &[".claude/settings.json", ".claude/settings.local.json"];
        Account {
            login: LoginFile {
                path: ".claude/.credentials.json",
                moved_by: ("CLAUDE_CONFIG_DIR", ".credentials.json"),
                keys: &["claudeAiOauth"],
            },
            keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
            plan_token: Some("CLAUDE_CODE_OAUTH_TOKEN"),
            routing: &["ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"],
            how_to_log_in: "log in with `claude`, or on macOS export CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
            login_needs: None,
            clouds: super::clouds::OF_CLAUDE,
            addresses: &[
                "ANTHROPIC_BASE_URL",
                "ANTHROPIC_UNIX_SOCKET",
                "CLAUDE_CODE_CUSTOM_OAUTH_URL",
            ],
            own_address: Some("https://api.anthropic.com"),
            repository_settings: &[
                Source::Variables(SETTINGS),
                Source::KeyHelper(SETTINGS, "apiKeyHelper"),
            ],
            personal_settings: &[Source::Variables(&["settings.json"])],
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
        let mode = if turn.is_sandboxed { "bypassPermissions" } else { "acceptEdits" };
        it.option("--permission-mode", Some(mode));
        let mut tools = TOOLS.to_owned();
        for server in decoded::mcp_servers(&turn.place.real.join("repo")) {
            tools += &format!(",mcp__{server}");
        }
        it.option("--allowedTools", Some(tools));
        let mut settings = json!({ "claudeMdExcludes": files_above(turn) });
        if turn.is_sandboxed {
            // Inside prunecheck's sandbox, its own fails every command or cannot reach the dummy remote.
            settings["sandbox"] = json!({ "enabled": false });
        }
        it.option("--settings", Some(settings));
        it.option("--max-turns", Some(turn.calls_left));
        it.option("--model", turn.config.model.as_ref());
        it.option("--resume", turn.session);
        it.env.push(("CLAUDE_CODE_TMPDIR", turn.place.seen.join("tmp").display().to_string()));
        if let Some(url) = &turn.config.base_url {
            it.env.push(("ANTHROPIC_BASE_URL", url.trim_end_matches("/v1").into()));
        }
        it
    }

    fn ends_a_call(&self, event: &Value) -> bool {
        event["type"] == "user"
    }

    /// A task in the background may still wake the model after a result.
    fn has_closed(&self, stream: &[Value]) -> bool {
        let count = |subtype: &str| stream.iter().filter(|it| it["subtype"] == subtype).count();
        let mut messages = stream.iter().map(|event| string(&event["type"]));
        messages.rfind(|kind| ["result", "assistant", "user"].contains(kind)) == Some("result")
            && count("task_started") <= count("task_notification")
    }

    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded {
        let Messages { mut decoded, calls, .. } = Messages::of(stream, &surroundings.guards);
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
        let mut usage = Usage::default();
        if let Some(result) = stream.iter().rfind(|event| event["type"] == "result") {
            usage = usage_since(result, surroundings.earlier);
            decoded.ending = Some(ending(result, !calls.is_empty()));
        }
        // A sub-agent's last reply is only in its log.
        let logs = SessionLogs::read(&surroundings.home, ".claude/projects").files.concat();
        let in_logs = Messages::of(&logs, &Guards::default()).calls.len() as u64;
        let in_this_turn = in_logs.saturating_sub(surroundings.earlier.calls.unwrap_or(0));
        usage.calls = Some(in_this_turn.max(calls.len() as u64));
        if !calls.is_empty() {
            decoded.push(None, Act::Usage(usage));
        }
        decoded
    }
}

/// It reads instructions from every folder above the repository, which matters with no sandbox.
fn files_above(turn: &TurnStart) -> Vec<PathBuf> {
    let names = [turn.host.nested, &[".claude/**"]].concat();
    turn.place.seen.ancestors().flat_map(|dir| names.iter().map(|name| dir.join(name))).collect()
}

/// The result's totals take in sub-agents, and the earlier turns of a resumed session.
fn usage_since(result: &Value, earlier: Usage) -> Usage {
    let cost = result["total_cost_usd"].as_f64().map(|cost| cost - earlier.cost.unwrap_or(0.0));
    let Some(models) = result["modelUsage"].as_object() else {
        return Usage { cost, ..Usage::default() };
    };
    let since = |keys: &[&str], before: Option<u64>| {
        let counts =
            models.values().flat_map(|model| keys.iter().filter_map(|key| model[key].as_u64()));
        Some(counts.fold(0, u64::saturating_add).saturating_sub(before.unwrap_or(0)))
    };
    Usage {
        input: since(
            &["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"],
            earlier.input,
        ),
        cached: since(&["cacheReadInputTokens"], earlier.cached),
        cache_write: since(&["cacheCreationInputTokens"], earlier.cache_write),
        output: since(&["outputTokens"], earlier.output),
        cost,
        calls: None,
    }
}

fn ending(result: &Value, has_reached_the_model: bool) -> Ending {
    let kind = string(&result["subtype"]);
    if kind == "error_max_turns" {
        return Ending::Limit(String::new());
    }
    if kind == "success" && result["is_error"] != true {
        return Ending::Finished;
    }
    let status = result["api_error_status"].as_i64();
    let Some(message) = result["result"].as_str() else {
        // The list holds whatever it logged along the way, so its words blame no one.
        let message = text::excerpt(&format!("{kind} {}", result["errors"]), 600);
        let cause = status.and_then(|status| blame::cause(status.try_into().ok(), ""));
        return Ending::error(cause.unwrap_or(Cause::Sample), message);
    };
    decoded::failure(status, message, blame::unknown(has_reached_the_model))
}
