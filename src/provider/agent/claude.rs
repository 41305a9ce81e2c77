//! Claude Code. Its stream and its session logs hold the same messages.

use super::decoded::{self, Call, Decoded, items, string, time, words};
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::shell;
use crate::transcript::{Act, Cause, Ending, Usage};
use serde_json::Value;
use std::collections::{HashMap, HashSet};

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
        let (mut decoded, calls) = messages(stream, &surroundings.settings);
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
        let logged = (messages(&logs, "").1.len() as u64)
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
                        Cause::Other
                    };
                    decoded::failure(result["api_error_status"].as_i64(), &message, otherwise)
                }
            });
        }
        decoded.events.extend((!calls.is_empty()).then(|| (None, Act::Usage(usage).into())));
        decoded
    }
}

/// The events in a stream or a log, and each model call's own usage.
pub(super) fn messages<'a>(
    lines: &'a [Value],
    settings: &str,
) -> (Decoded, HashMap<&'a str, &'a Value>) {
    let blocks =
        |line: &'a Value| items(&line["message"]["content"]).iter().map(move |block| (line, block));
    let results: HashMap<&str, (&Value, &Value)> = lines
        .iter()
        .flat_map(blocks)
        .filter_map(|(line, block)| Some((block["tool_use_id"].as_str()?, (line, block))))
        .collect();
    let denials: HashSet<&str> = lines
        .iter()
        .flat_map(|line| items(&line["permission_denials"]))
        .map(|denial| string(&denial["tool_use_id"]))
        .collect();
    let (mut decoded, mut calls, mut seen, mut cwd) =
        (Decoded::default(), HashMap::new(), HashSet::new(), String::new());
    for line in lines {
        let (at, message) = (time(&line["timestamp"]), &line["message"]);
        let is_main = line["parent_tool_use_id"].is_null() && line["isSidechain"] != true;
        decoded.session = line["session_id"].as_str().map(Into::into).or(decoded.session.take());
        let is_typed = line["type"] == "user"
            && is_main
            && line["isMeta"] != true
            && line["isSynthetic"] != true;
        if let Some(text) = Some(words(&message["content"]))
            .filter(|text| is_typed && !text.is_empty() && !text.starts_with('<'))
        {
            decoded.push(at, Act::User(text));
        }
        if line["type"] != "assistant" || message["model"] == "<synthetic>" {
            continue;
        }
        calls.insert(string(&message["id"]), &message["usage"]);
        decoded.model(if is_main { &message["model"] } else { &Value::Null });
        for (_, block) in blocks(line) {
            if block["type"] == "text" && is_main {
                decoded.push(at, Act::Say(words(&block["text"])));
            }
            if block["type"] != "tool_use" || !seen.insert(string(&block["id"])) {
                continue;
            }
            let (name, result) = (string(&block["name"]), results.get(string(&block["id"])));
            let (outer, result) = result.copied().unwrap_or((&Value::Null, &Value::Null));
            let (output, ok) =
                (words(&result["content"]), !result.is_null() && result["is_error"] != true);
            let details = if outer["toolUseResult"].is_null() {
                &outer["tool_use_result"]
            } else {
                &outer["toolUseResult"]
            };
            let exit = match output.strip_prefix("Exit code ") {
                _ if result.is_null() || !details["backgroundTaskId"].is_null() => None,
                Some(rest) if !ok => rest.lines().next().and_then(|code| code.parse().ok()),
                // It calls `grep` finding nothing a success.
                _ => Some(i32::from(!ok || !details["returnCodeInterpretation"].is_null())),
            };
            decoded.busy |= result.is_null();
            decoded.call(
                at,
                Call { name, arguments: &block["input"], ok, exit, output: &output },
                &[],
            );
            if let Some((_, event)) = decoded.events.last_mut()
                && let Act::Run { command, cwd: own, .. } = &mut event.act
            {
                // Its shell stays where the last command left it. A log says where; the stream does not.
                *own = line["cwd"]
                    .as_str()
                    .map(Into::into)
                    .or_else(|| Some(cwd.clone()).filter(|cwd| is_main && !cwd.is_empty()));
                if is_main && ok && command.contains("cd") {
                    cwd = Some(shell::parse(command, &cwd, exit).cwd)
                        .filter(|dir| crate::path::is_inside(dir))
                        .unwrap_or_default();
                }
            }
            if name == "Workflow" && ok {
                decoded.gap =
                    Some("Claude ran a workflow, whose agents' calls are not in its stream".into());
            }
            let is_listed = denials.contains(string(&block["id"]));
            if !ok && is_denied_by_set_up(name, &output, outer, is_listed, settings) {
                decoded.denied = Some(format!("{name}: {}", crate::text::excerpt(&output, 200)));
            }
        }
    }
    (decoded, calls)
}

/// A hook, a deny rule or a safety check is scored as usual. A question that no one could answer, or
/// a tool that is missing, is the set-up's fault, unless the repository's settings asked for it.
/// `is_listed` says whether the stream's last line has it among its denials, where a hook's are too.
fn is_denied_by_set_up(
    name: &str,
    output: &str,
    line: &Value,
    is_listed: bool,
    settings: &str,
) -> bool {
    let decision = &line["tool_result_meta"][0]["permission_decision"];
    let is_missing = output.contains("No such tool available")
        && ["Bash", "Read", "Edit", "Write", "Skill"].contains(&name);
    let is_by_rule = decision["reason_type"] == "rule" || is_missing;
    let is_unasked = decision["decision"] == "reject"
        && decision["source"] == "config"
        && !output.contains("sensitive");
    let is_unasked = is_unasked && matches!(decision["reason_type"].as_str(), None | Some("mode"));
    let wants_approval = ["requires approval", "requested permission", "haven't granted"]
        .iter()
        .any(|words| output.contains(words));
    let is_unasked = is_unasked
        || is_listed && decision.is_null() && wants_approval && !output.contains("sensitive");
    (is_missing || is_unasked || is_by_rule && decision["decision"] == "reject")
        && !settings.contains("\"deny\"")
        && !settings.contains("\"ask\"")
}
