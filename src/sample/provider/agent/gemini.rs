//! Gemini CLI. Its stream has no exit codes and no sub-agents, so events come from its chat logs.

use super::call::Call;
use super::clouds::GEMINI_ON_VERTEX;
use super::decoded::{self, Decoded, SessionLogs, items, number_after, string, time, words};
use super::detours::Source;
use super::{Account, Cli, Invocation, LoginFile, Surroundings, TurnStart};
use crate::model::transcript::{Act, Cause, Ending, Refusal, Usage};
use crate::support::process::End;
use crate::support::text::static_regex;
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::ffi::OsStr;

pub struct Gemini;

const CORE_TOOLS: [&str; 4] = ["run_shell_command", "write_file", "replace", "read_file"];

impl Cli for Gemini {
    fn account(&self) -> Account {
        const METHOD: &str = "/security/auth/selectedType";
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
            addresses: &["GOOGLE_GEMINI_BASE_URL", "CODE_ASSIST_ENDPOINT"],
            own_address: Some("https://generativelanguage.googleapis.com"),
            repository_settings: &[
                Source::Dotenv(&[".env", ".gemini/.env"]),
                Source::CloudChoice(
                    &[".gemini/settings.json"],
                    METHOD,
                    "vertex-ai",
                    &GEMINI_ON_VERTEX,
                ),
            ],
            personal_settings: &[
                Source::Dotenv(&[".env"]),
                Source::CloudChoice(&["settings.json"], METHOD, "vertex-ai", &GEMINI_ON_VERTEX),
            ],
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
        if let Some(url) = &turn.config.base_url {
            it.env.push(("GOOGLE_GEMINI_BASE_URL", url.trim_end_matches("/v1").into()));
        }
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
        let SessionLogs { files: logs, damage } =
            SessionLogs::read(&surroundings.home, ".gemini/tmp");
        let decoded = Decoded { damage, ..Decoded::default() };
        let mut reader = Reader { logs: &logs, surroundings, decoded, logged: Vec::new() };
        for log in &logs {
            reader.read_chat(log);
        }
        reader.read_stream(stream);
        reader.decoded.sort();
        reader.decoded
    }
}

struct Reader<'a> {
    logs: &'a [Vec<Value>],
    surroundings: &'a Surroundings<'a>,
    decoded: Decoded,
    /// The ids of the tool calls that the logs hold.
    logged: Vec<&'a Value>,
}

impl<'a> Reader<'a> {
    /// One chat log, in which a message is written again each time that it changes.
    fn read_chat(&mut self, lines: &'a [Value]) {
        let is_main = lines.first().is_some_and(|header| header["kind"] != "subagent");
        let replies = lines.iter().filter(|line| line["type"] == "gemini");
        let messages: IndexMap<&str, &Value> =
            replies.map(|line| (string(&line["id"]), line)).collect();
        for message in messages.into_values() {
            let at = time(&message["timestamp"]);
            if !message["tokens"].is_null() {
                self.decoded.push(at, Act::Usage(usage(&message["tokens"])));
            }
            if is_main {
                self.decoded.model(&message["model"]);
                self.decoded.push(at, Act::Say(words(&message["content"])));
            }
            for call in items(&message["toolCalls"]) {
                self.add_logged_call(at, call);
            }
        }
    }

    fn add_logged_call(&mut self, at: Option<i64>, logged: &'a Value) {
        let name = string(&logged["name"]);
        let status = string(&logged["status"]);
        let response = &logged["result"][0]["functionResponse"]["response"];
        // A command's first line follows this label.
        let output = &string(&response["output"]).replacen("Output: ", "\n", 1);
        if name != "complete_task" {
            let exit = exit_code(status, output);
            let call =
                Call { name, arguments: &logged["args"], ok: status == "success", exit, output };
            let refusal = self.refusal(name, &response["error"]);
            self.decoded.call(refusal, at, call, &self.surroundings.mcp_servers);
        }
        let mut headers = self.logs.iter().filter_map(|log| log.first());
        if name == "invoke_agent"
            && status != "error"
            && !headers.any(|it| it["sessionId"] == logged["agentId"])
        {
            self.decoded.lose_a_sub_agent();
        }
        self.logged.push(&logged["id"]);
    }

    /// It says how the turn ended, and has the calls that were not logged yet.
    fn read_stream(&mut self, stream: &[Value]) {
        let mut answer = String::new();
        for event in stream {
            match string(&event["type"]) {
                "init" => self.decoded.session = event["session_id"].as_str().map(Into::into),
                "message" if event["role"] == "assistant" => answer += string(&event["content"]),
                "tool_use" => {
                    answer.clear();
                    let is_its_result = |other: &&Value| {
                        other["type"] == "tool_result" && other["tool_id"] == event["tool_id"]
                    };
                    self.add_streamed_call(
                        event,
                        stream.iter().find(is_its_result).unwrap_or(&Value::Null),
                    );
                }
                "result" => {
                    if self.logs.is_empty() {
                        self.decoded
                            .push(time(&event["timestamp"]), Act::Say(std::mem::take(&mut answer)));
                    }
                    self.decoded.ending = Some(ending(event, self.surroundings.end));
                }
                _ => {}
            }
        }
    }

    fn add_streamed_call(&mut self, event: &Value, result: &Value) {
        let name = string(&event["tool_name"]);
        self.decoded.busy |= result.is_null();
        if result["error"]["type"] == "tool_not_registered"
            && CORE_TOOLS.contains(&name)
            && !self.is_left_out_by_the_repository(name)
        {
            self.decoded.denied = Some(format!("{name} is not registered"));
        }
        if self.logged.contains(&&event["tool_id"]) {
            return;
        }
        let call = Call {
            name,
            arguments: &event["parameters"],
            ok: result["status"] == "success",
            exit: None,
            output: string(&result["output"]),
        };
        let (at, refusal) =
            (time(&event["timestamp"]), self.refusal(name, &result["error"]["message"]));
        self.decoded.call(refusal, at, call, &self.surroundings.mcp_servers);
        if name == "invoke_agent" {
            self.decoded.lose_a_sub_agent();
        }
    }

    /// Who refused a call that ended in this error, if anyone did.
    fn refusal(&self, tool: &str, error: &Value) -> Option<Refusal> {
        let error = error.as_str()?;
        if error.starts_with("Tool execution blocked") {
            Some(Refusal::Hook)
        } else if self.is_left_out_by_the_repository(tool) {
            Some(Refusal::Permission)
        } else {
            error.starts_with("Tool execution denied by policy").then_some(Refusal::Host)
        }
    }

    fn is_left_out_by_the_repository(&self, tool: &str) -> bool {
        let guards = &self.surroundings.guards;
        let is_it = |entry: &str| entry == tool || entry == "ShellTool" && tool == CORE_TOOLS[0];
        let mut chosen = guards.listed(&["/tools/core", "/coreTools"]).peekable();
        let is_not_chosen = chosen.peek().is_some()
            && CORE_TOOLS.contains(&tool)
            && !chosen.any(|entry| is_it(entry.split('(').next().unwrap_or(entry)));
        is_not_chosen || guards.listed(&["/tools/exclude", "/excludeTools"]).any(is_it)
    }
}

fn usage(tokens: &Value) -> Usage {
    let thoughts = tokens["thoughts"].as_u64().unwrap_or(0);
    Usage {
        input: tokens["input"].as_u64(),
        cached: tokens["cached"].as_u64(),
        output: tokens["output"].as_u64().map(|output| output.saturating_add(thoughts)),
        ..Usage::default()
    }
}

/// A command's code is only in the words that the model was given.
fn exit_code(status: &str, output: &str) -> Option<i32> {
    // The command's own output comes first, and may hold any words.
    static_regex!(
        TRAILER,
        r"(\n(Error|Exit Code|Signal|Background PIDs|Process Group PGID): .*)+\s*(</untrusted_context>)?\s*$"
    );
    let trailer = TRAILER.find(output).map_or("", |found| found.as_str());
    let was_ended =
        trailer.contains("\nSignal: ") || output.contains("was automatically cancelled");
    match status {
        "success" if was_ended => Some(1),
        "success" => number_after("\nExit Code: ", trailer).or(Some(0)),
        "error" | "cancelled" => Some(1),
        _ => None,
    }
}

fn ending(result: &Value, end: Option<End>) -> Ending {
    let error = &result["error"];
    if result["status"] == "success" {
        return Ending::Finished;
    }
    if error["type"] == "FatalTurnLimitedError" {
        return Ending::Limit(String::new());
    }
    if error.is_null() {
        return Ending::error(Cause::Transport, "the model's reply ended early");
    }
    // Its exit code is the HTTP status, modulo 256.
    let status = match end {
        Some(End::Exited(code @ 144..)) => Some(i64::from(code) + 256),
        _ => None,
    };
    let message = format!("{}: {}", string(&error["type"]), string(&error["message"]));
    decoded::failure(status, &message, Cause::Sample)
}
