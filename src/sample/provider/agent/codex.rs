//! Codex. Its stream drops commands, working folders and sub-agents, so events come from the
//! rollout files that it writes, and the stream only says how the turn ended.

use super::decoded::{self, Decoded, SessionLogs, exit_code, items, string, words};
use super::detours::Source;
use super::rollouts::Rollouts;
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::model::config::AgentConfig;
use crate::model::transcript::{Act, Cause, Ending};
use serde_json::{Value, json};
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
            keys: &["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"],
            plan_token: Some("CODEX_ACCESS_TOKEN"),
            routing: &[],
            // It ignores these keys in a repository's settings.
            personal_settings: &[
                Source::ProviderChoice(&["config.toml"], "model_provider", "openai"),
                Source::ProviderChoice(
                    &["config.toml"],
                    "openai_base_url",
                    "https://api.openai.com/v1",
                ),
            ],
            how_to_log_in: "run `codex -c cli_auth_credentials_store=file login`",
            ..Account::default()
        }
    }

    fn other_payer(&self, config: &AgentConfig) -> Option<String> {
        let names_a_server = |arg: &String| {
            arg == "--oss"
                || arg.contains("model_provider=")
                    && !arg.contains("=openai")
                    && !arg.contains("=\"openai\"")
        };
        let description = "the model provider that the provider's `args` name";
        config.args.iter().any(names_a_server).then(|| description.into())
    }

    fn invoke(&self, turn: &TurnStart) -> Invocation {
        // prunecheck's sandbox stands in for Codex's, which hides commands and forbids `git commit`.
        let mut it = Invocation::new(
            "exec --json --sandbox danger-full-access --dangerously-bypass-hook-trust -c approval_policy=\"never\"",
            &[],
        );
        it.option("--model", turn.config.model.as_ref());
        if let Some(session) = turn.session {
            it.last_args = vec!["resume".into(), session.into()];
        }
        it.last_args.push("-".into());
        it.files.push((".codex/config.toml", config(turn)));
        it
    }

    fn count_calls(&self, event: &Value, calls: u64, home: &Path) -> u64 {
        if event["type"] != "item.started" {
            return calls;
        }
        let lines = SessionLogs::read(home, SESSIONS).files.concat();
        lines.iter().filter(|line| line["type"] == "token_usage_record").count() as u64
    }

    fn ends_a_call(&self, event: &Value) -> bool {
        event["type"] == "item.completed"
    }

    fn has_closed(&self, stream: &[Value]) -> bool {
        stream.iter().any(|it| it["type"] == "turn.completed" || it["type"] == "turn.failed")
    }

    fn decode(&self, stream: &[Value], surroundings: &Surroundings) -> Decoded {
        let SessionLogs { files: logs, damage } = SessionLogs::read(&surroundings.home, SESSIONS);
        let mut rollouts = Rollouts::default();
        rollouts.rules = surroundings.guards.code.clone();
        for log in &logs {
            rollouts.next_thread();
            rollouts.read(log);
        }
        let mut decoded = rollouts.decoded;
        decoded.sort();
        decoded.damage = damage;
        let mut lines = logs.iter().flatten();
        let policy = lines.find_map(|line| line["payload"]["sandbox_policy"]["type"].as_str());
        if let Some(policy) = policy.filter(|policy| *policy != "danger-full-access") {
            decoded.denied = Some(format!("its own sandbox is {policy}"));
        }
        note_how_it_ended(stream, &mut decoded);
        if logs.is_empty() {
            from_stream(stream, &mut decoded);
        } else if lacks_a_thread(stream, &logs) {
            decoded.lose_a_sub_agent();
        }
        decoded
    }
}

fn config(turn: &TurnStart) -> String {
    let repo = json!(turn.place.seen.join("repo"));
    let mut config = format!("{CONFIG}projects.{repo}.trust_level = \"trusted\"\n");
    if let Some(url) = &turn.config.base_url {
        let url = json!(url);
        config += &format!(
            "model_provider = \"own\"\nmodel_providers.own = {{ name = \"own\", base_url = {url}, \
             env_key = \"CODEX_API_KEY\", wire_api = \"responses\", request_max_retries = 1, \
             stream_max_retries = 1 }}\n"
        );
    }
    config
}

fn note_how_it_ended(stream: &[Value], decoded: &mut Decoded) {
    let mut running = 0;
    for event in stream {
        decoded.trouble = None;
        match string(&event["type"]) {
            "thread.started" => decoded.session = event["thread_id"].as_str().map(Into::into),
            "item.started" => running += 1,
            "item.completed" if !event["item"]["status"].is_null() => running -= 1,
            "turn.completed" => decoded.ending = Some(Ending::Finished),
            "turn.failed" => {
                let message = string(&event["error"]["message"]);
                decoded.ending = Some(decoded::failure(None, message, Cause::Sample));
            }
            "error" => {
                let message = string(&event["message"]);
                decoded.trouble = Some(decoded::failure(None, message, Cause::Transport));
            }
            _ => {}
        }
    }
    decoded.busy |= running > 0;
}

/// Whether the stream speaks of a thread that has no rollout.
fn lacks_a_thread(stream: &[Value], logs: &[Vec<Value>]) -> bool {
    let threads: Vec<&Value> =
        logs.iter().filter_map(|log| Some(&log.first()?["payload"]["id"])).collect();
    let mut spawned = stream.iter().flat_map(|event| items(&event["item"]["receiver_thread_ids"]));
    spawned.any(|thread| !threads.contains(&thread))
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
