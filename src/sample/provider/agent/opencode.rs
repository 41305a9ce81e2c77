//! OpenCode. Its stream has no closing event, and its sub-agents' calls must be exported.

use super::call::Call;
use super::decoded::{self, Decoded, exit_code, items, string, time};
use super::detours::Source;
use super::guards::Guards;
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::model::config::AgentConfig;
use crate::model::transcript::{Act, Cause, Ending, Refusal, Usage};
use crate::sample::provider::blame;
use crate::support::redact::Redactor;
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;

pub struct Opencode;

const DEEPEST_SUB_AGENT: usize = 4;

impl Cli for Opencode {
    fn account(&self) -> Account {
        Account {
            login: LoginFile {
                path: ".local/share/opencode/auth.json",
                moved_by: ("XDG_DATA_HOME", "opencode/auth.json"),
                keys: &[],
            },
            keys: &["OPENCODE_API_KEY"],
            routing: &[],
            repository_settings: &[Source::Vendors(&[
                "opencode.json",
                "opencode.jsonc",
                ".opencode/opencode.json",
                ".opencode/opencode.jsonc",
            ])],
            how_to_log_in: "run `opencode auth login`, or pass a vendor's key in the provider's `env`",
            ..Account::default()
        }
    }

    /// Its models are named `vendor/model`.
    fn other_payer(&self, config: &AgentConfig) -> Option<String> {
        let (vendor, _) = config.model.as_deref()?.split_once('/')?;
        let prefix = match vendor {
            "amazon-bedrock" => "AWS".to_owned(),
            _ => vendor.split('-').next()?.to_uppercase(),
        };
        let is_its_key =
            |name: &&String| name.starts_with(&prefix) && Redactor::is_secret_name(name);
        let name = config.env.keys().find(is_its_key)?;
        Some(format!("the {vendor} key that the provider's `env` gives as {name}"))
    }

    fn invoke(&self, turn: &TurnStart) -> Invocation {
        let env = [
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_SHARE", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
        ];
        let mut it = Invocation::new("run --format json --auto --title task", &env);
        // Without this it trusts $PWD over the folder that it was started in.
        it.option("--dir", Some(turn.place.seen.join("repo").display()));
        it.option("--session", turn.session);
        let Some(url) = &turn.config.base_url else {
            it.option("--model", turn.config.model.as_ref());
            return it;
        };
        let model = turn.config.model.as_deref().unwrap_or("default");
        let options = json!({ "baseURL": url, "apiKey": "{env:OPENCODE_API_KEY}" });
        let provider = json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { model: {} } });
        it.env.push((
            "OPENCODE_CONFIG_CONTENT",
            json!({ "enabled_providers": ["own"], "provider": { "own": provider } }).to_string(),
        ));
        it.env.extend(
            ["OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS"]
                .map(|name| (name, "1".into())),
        );
        it.option("--model", Some(format!("own/{model}")));
        it
    }

    /// It adds `$schema` to its settings, and installs its plug-in package beside them.
    fn housekeeping(&self) -> &'static [&'static str] {
        &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
            ".opencode/.gitignore",
            ".opencode/bun.lock",
            ".opencode/node_modules",
            ".opencode/package.json",
            ".opencode/package-lock.json",
        ]
    }

    fn count_calls(&self, event: &Value, calls: u64, _: &Path) -> u64 {
        calls + u64::from(event["type"] == "step_start")
    }

    fn is_stuck(&self, event: &Value) -> bool {
        event["type"] == "step_finish" && event["part"]["reason"] == "unknown"
    }

    fn ends_a_call(&self, event: &Value) -> bool {
        event["type"] == "step_finish"
    }

    fn has_closed(&self, stream: &[Value]) -> bool {
        stream
            .last()
            .is_some_and(|it| it["type"] == "step_finish" && it["part"]["reason"] == "stop")
    }

    /// A plugin or a compaction may start another step after any pause, so only the task's limit ends it.
    fn longest_linger(&self) -> Duration {
        Duration::MAX
    }

    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded {
        let mut decoded = Decoded::default();
        for event in stream {
            decoded.session =
                event["sessionID"].as_str().map(Into::into).or(decoded.session.take());
            part(&event["part"], time(&event["timestamp"]), 0, surroundings, &mut decoded);
            match string(&event["type"]) {
                "step_start" => {
                    decoded.busy = true;
                    decoded.ending = None;
                }
                "step_finish" => {
                    let is_last = matches!(string(&event["part"]["reason"]), "stop" | "length");
                    decoded.busy = false;
                    decoded.ending = is_last.then_some(Ending::Finished);
                }
                "error" => decoded.ending = Some(failure(&event["error"], &decoded)),
                _ => {}
            }
        }
        if let Some(model) = surroundings.model {
            decoded.models.insert(model.into());
        } else if let Some(id) = &decoded.session {
            let session = (surroundings.ask)(&["export", id]).unwrap_or_default();
            decoded.model(&session["info"]["model"]["id"]);
        }
        decoded.sort();
        decoded
    }
}

fn failure(error: &Value, so_far: &Decoded) -> Ending {
    let name = string(&error["name"]);
    let otherwise = match name {
        "APIError" if error["data"]["statusCode"].is_null() => Cause::Transport,
        _ => blame::unknown(so_far.has_reached_the_model()),
    };
    let message = format!("{name}: {}", string(&error["data"]["message"]));
    decoded::failure(error["data"]["statusCode"].as_i64(), &message, otherwise)
}

/// `depth` counts the sub-agents between it and the user.
fn part(
    part: &Value,
    at: Option<i64>,
    depth: usize,
    surroundings: &Surroundings,
    decoded: &mut Decoded,
) {
    match string(&part["type"]) {
        "text" if depth == 0 => {
            decoded
                .push(time(&part["time"]["start"]).or(at), Act::Say(string(&part["text"]).into()));
        }
        "step-finish" => decoded.push(at, Act::Usage(usage(part))),
        "tool" => {
            let state = &part["state"];
            let call = call(part);
            let name = call.name;
            let refusal = refusal(name, state, &surroundings.guards);
            let at = time(&state["time"]["start"]).or(at);
            decoded.call(refusal, at, call, &surroundings.mcp_servers);
            // A sub-agent may have been given fewer tools.
            if refusal == Some(Refusal::Host) && depth == 0 {
                let why = format!(
                    "{name}: {}{}",
                    string(&state["error"]),
                    string(&state["input"]["error"])
                );
                decoded.denied = Some(crate::support::text::excerpt(&why, 200));
            }
            if name == "task" {
                sub_agent(state, depth + 1, surroundings, decoded);
            }
        }
        _ => {}
    }
}

fn usage(step: &Value) -> Usage {
    let tokens = &step["tokens"];
    let cache = &tokens["cache"];
    let sum = |values: &[&Value]| {
        values.iter().filter_map(|value| value.as_u64()).reduce(u64::saturating_add)
    };
    Usage {
        input: sum(&[&tokens["input"], &cache["read"], &cache["write"]]),
        cached: cache["read"].as_u64(),
        cache_write: cache["write"].as_u64(),
        output: sum(&[&tokens["output"], &tokens["reasoning"]]),
        // It reports zero for a model that it has no prices for.
        cost: step["cost"].as_f64().filter(|cost| *cost > 0.0),
        calls: None,
    }
}

fn call(part: &Value) -> Call<'_> {
    let state = &part["state"];
    Call {
        name: string(&part["tool"]),
        arguments: &state["input"],
        ok: state["status"] == "completed",
        exit: exit_code(&state["metadata"]["exit"]).or((state["status"] == "error").then_some(1)),
        output: string(&state["output"]),
    }
}

/// Who refused a call, if anyone did.
fn refusal(name: &str, state: &Value, guards: &Guards) -> Option<Refusal> {
    let error = string(&state["error"]);
    let is_missing =
        name == "invalid" && ["bash", "read"].contains(&string(&state["input"]["tool"]));
    if is_missing || error.contains("rejected permission") || error.contains("specified a rule") {
        let mut settings = guards.values(&["/permission", "/tools", "/agent"]);
        return Some(if settings.any(restricts) { Refusal::Permission } else { Refusal::Host });
    }
    // A plugin refuses by throwing an error of its own words. A command that fails is no error.
    let is_opencodes_own = error.contains("invalid arguments") || error.contains("aborted");
    let is_the_plugins = name == "bash" && !is_opencodes_own || guards.code.contains(error);
    let has_a_guard = guards.code.contains("tool.execute.before");
    (!error.is_empty() && has_a_guard && is_the_plugins).then_some(Refusal::Hook)
}

/// Whether a setting denies something, asks about it, or switches a tool off.
fn restricts(setting: &Value) -> bool {
    match setting {
        Value::Object(inner) => inner.values().any(restricts),
        other => other == "deny" || other == "ask" || other == false,
    }
}

fn sub_agent(task: &Value, depth: usize, surroundings: &Surroundings, decoded: &mut Decoded) {
    let id = task["metadata"]["sessionId"]
        .as_str()
        .filter(|id| id.starts_with("ses") && depth <= DEEPEST_SUB_AGENT);
    let Some(session) = id.and_then(|id| (surroundings.ask)(&["export", id])) else {
        decoded.lose_a_sub_agent();
        return;
    };
    // A sub-agent that is called on again exports its earlier messages too.
    for message in items(&session["messages"]) {
        let at = time(&message["info"]["time"]["created"]);
        if at >= time(&task["time"]["start"]) && at <= time(&task["time"]["end"]).or(at) {
            for each in items(&message["parts"]) {
                part(each, at, depth, surroundings, decoded);
            }
        }
    }
}
