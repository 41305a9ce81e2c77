//! OpenCode. Its stream has no closing event, and its sub-agents' calls must be exported.

use super::decoded::{self, Call, Decoded, exit_code, items, string, time};
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::config::AgentConfig;
use crate::transcript::{Act, Cause, Ending, Redactor, Usage};
use serde_json::{Value, json};
use std::path::Path;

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

    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded {
        let mut decoded = Decoded::default();
        for event in stream {
            decoded.session =
                event["sessionID"].as_str().map(Into::into).or(decoded.session.take());
            part(&event["part"], time(&event["timestamp"]), 0, surroundings, &mut decoded);
            match string(&event["type"]) {
                "step_start" => (decoded.busy, decoded.ending) = (true, None),
                "step_finish" => {
                    let is_last = matches!(string(&event["part"]["reason"]), "stop" | "length");
                    (decoded.busy, decoded.ending) = (false, is_last.then_some(Ending::Finished));
                }
                "error" => {
                    let (name, data) = (string(&event["error"]["name"]), &event["error"]["data"]);
                    let otherwise = if name == "APIError" {
                        Cause::Transport
                    } else if decoded.events.is_empty() {
                        Cause::Setup
                    } else {
                        Cause::Sample
                    };
                    decoded.ending = Some(decoded::failure(
                        data["statusCode"].as_i64(),
                        &format!("{name}: {}", string(&data["message"])),
                        otherwise,
                    ));
                }
                _ => {}
            }
        }
        match (surroundings.model, &decoded.session) {
            (None, Some(id)) => decoded.model(
                &(surroundings.ask)(&["export", id]).unwrap_or_default()["info"]["model"]["id"],
            ),
            (model, _) => decoded.models.extend(model.map(Into::into)),
        }
        decoded.sort();
        decoded
    }
}

fn part(
    part: &Value,
    at: Option<i64>,
    depth: usize,
    surroundings: &Surroundings,
    decoded: &mut Decoded,
) {
    let (state, name) = (&part["state"], string(&part["tool"]));
    match string(&part["type"]) {
        "text" if depth == 0 => decoded
            .push(time(&part["time"]["start"]).or(at), Act::Say(string(&part["text"]).into())),
        "step-finish" => {
            let tokens = &part["tokens"];
            let sum = |values: &[&Value]| {
                values.iter().filter_map(|value| value.as_u64()).reduce(u64::saturating_add)
            };
            let (read, write) = (&tokens["cache"]["read"], &tokens["cache"]["write"]);
            let (input, output) = (
                sum(&[&tokens["input"], read, write]),
                sum(&[&tokens["output"], &tokens["reasoning"]]),
            );
            // It reports zero for a model that it has no prices for.
            let cost = part["cost"].as_f64().filter(|cost| *cost > 0.0);
            decoded.push(
                at,
                Act::Usage(Usage {
                    input,
                    cached: read.as_u64(),
                    cache_write: write.as_u64(),
                    output,
                    cost,
                    calls: None,
                }),
            );
        }
        "tool" => {
            let exit =
                exit_code(&state["metadata"]["exit"]).or((state["status"] == "error").then_some(1));
            let call = Call {
                name,
                arguments: &state["input"],
                ok: state["status"] == "completed",
                exit,
                output: string(&state["output"]),
            };
            decoded.call(time(&state["time"]["start"]).or(at), call, &surroundings.mcp_servers);
            let error = string(&state["error"]);
            let is_missing =
                name == "invalid" && ["bash", "read"].contains(&string(&state["input"]["tool"]));
            let is_refused = is_missing
                || error.contains("rejected permission")
                || error.contains("specified a rule");
            if is_refused
                && !surroundings.settings.contains("\"permission\"")
                && !surroundings.settings.contains("\"tools\"")
                && depth == 0
            {
                decoded.denied = Some(crate::text::excerpt(
                    &format!("{name}: {error}{}", string(&state["input"]["error"])),
                    200,
                ));
            }
            if name == "task" {
                sub_agent(state, depth + 1, surroundings, decoded);
            }
        }
        _ => {}
    }
}

fn sub_agent(task: &Value, depth: usize, surroundings: &Surroundings, decoded: &mut Decoded) {
    let id = task["metadata"]["sessionId"]
        .as_str()
        .filter(|id| id.starts_with("ses") && depth <= DEEPEST_SUB_AGENT);
    let Some(session) = id.and_then(|id| (surroundings.ask)(&["export", id])) else {
        decoded.gap = Some("OpenCode could not export one of its sub-agents' sessions".into());
        return;
    };
    // A sub-agent that is called on again exports its earlier messages too.
    for message in items(&session["messages"]) {
        let at = time(&message["info"]["time"]["created"]);
        if at >= time(&task["time"]["start"]) && at <= time(&task["time"]["end"]).or(at) {
            items(&message["parts"])
                .iter()
                .for_each(|each| part(each, at, depth, surroundings, decoded));
        }
    }
}
