//! Codex's rollouts: the log that it keeps of each thread of a session.

use super::call::Call;
use super::decoded::{Decoded, exit_code, items, number_after, string, time, words};
use crate::model::transcript::{Act, Event, Refusal, Usage};
use crate::support::path;
use crate::support::text::{self, static_regex};
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::BuildHasher;

#[derive(Default)]
pub struct Rollouts {
    pub decoded: Decoded,
    /// The threads of the sub-agents that were started.
    pub spawned: BTreeSet<String>,
    /// How many calls started one.
    pub spawns: usize,
    /// The text of the repository's own rules for commands.
    pub rules: String,
    /// Nothing until its first line is read.
    thread: Option<Thread>,
    /// A hash of each call and token count, since a fork copies its parent's.
    seen: HashSet<u64>,
    /// The events of the commands that are still running, by the numbers that polls give.
    running: HashMap<i64, usize>,
    /// The folder in which the session began.
    first_cwd: Option<String>,
    /// The folder of the current turn, where that is another.
    other_cwd: Option<String>,
}

#[derive(Clone, Copy)]
struct Thread {
    is_main: bool,
    began: Option<i64>,
    /// The number of its first line that is not copied from its parent, where it says so.
    first_own_line: Option<u64>,
    /// Newer versions have these besides the older lines, which then say nothing more.
    has_usage_records: bool,
    has_message_items: bool,
}

/// Whose work a log holds.
#[derive(Debug, Clone, PartialEq)]
pub enum Role {
    Session,
    /// A sub-agent of the thread with this id, which is empty if the log does not name it.
    SubAgent(String),
    /// The host's own work, such as reviewing an approval or summing up a history.
    Chore,
}

impl Role {
    /// Reads a rollout's first line.
    pub fn of(first_line: &Value) -> Self {
        let meta = &first_line["payload"];
        let sub_agent = &meta["source"]["subagent"];
        let kinds = [sub_agent, &sub_agent["other"], &meta["thread_source"]].map(string);
        let chores = ["compact", "memory_consolidation", "guardian", "guardian_review"];
        if !meta["source"]["internal"].is_null() || kinds.iter().any(|it| chores.contains(it)) {
            return Self::Chore;
        }
        let mut places = [meta, &sub_agent["thread_spawn"]].into_iter();
        match places.find_map(|it| it["parent_thread_id"].as_str()) {
            Some(parent) => Self::SubAgent(parent.into()),
            None if !sub_agent.is_null() => Self::SubAgent(String::new()),
            None => Self::Session,
        }
    }
}

pub fn is_a_call(payload: &Value) -> bool {
    matches!(string(&payload["type"]), "function_call" | "custom_tool_call" | "local_shell_call")
}

pub fn is_an_output(payload: &Value) -> bool {
    string(&payload["type"]).ends_with("call_output")
}

impl Rollouts {
    pub fn next_thread(&mut self) {
        self.thread = None;
        self.running.clear();
    }

    /// Takes in more of the thread's lines. A call's output must be among the same ones as the call.
    pub fn read(&mut self, lines: &[Value]) {
        let Some(first) = lines.first() else { return };
        let payloads = || lines.iter().map(|line| &line["payload"]);
        let done: Vec<&Value> =
            payloads().filter(|it| it["type"] == "item_completed").map(|it| &it["item"]).collect();
        let thread = self.thread.get_or_insert(Thread {
            is_main: Role::of(first) == Role::Session,
            first_own_line: first["payload"]["subagent_history_start_ordinal"].as_u64(),
            began: time(&first["timestamp"]),
            has_usage_records: false,
            has_message_items: false,
        });
        thread.has_usage_records |= lines.iter().any(|line| line["type"] == "token_usage_record");
        thread.has_message_items |=
            done.iter().any(|item| string(&item["type"]).ends_with("Message"));
        let thread = *thread;

        let with_an_item: HashSet<&str> =
            done.iter().filter_map(|item| item["id"].as_str()).collect();
        let executions = done.iter().filter(|item| item["type"] == "CommandExecution");
        let mut commands: Vec<String> = executions.map(|item| script(&item["command"])).collect();
        let outputs: HashMap<&str, &Value> = payloads()
            .filter(|it| is_an_output(it))
            .map(|it| (string(&it["call_id"]), &it["output"]))
            .collect();
        for (position, line) in lines.iter().enumerate() {
            let payload = &line["payload"];
            let at = time(&payload["started_at_ms"]).or_else(|| time(&line["timestamp"]));
            // A forked sub-agent's file starts with a copy of its parent's history.
            let is_copied = at < thread.began
                || line["ordinal"].as_u64() < thread.first_own_line
                || line["metadata"]["inherited_user_message"] == true;
            if is_copied && !thread.is_main {
                continue;
            }
            if !is_a_call(payload) {
                self.record(line, at, thread);
                continue;
            }
            let id = string(&payload["call_id"]);
            let (output, has_an_item) = (outputs.get(id), with_an_item.contains(id));
            self.decoded.busy |= output.is_none() && !has_an_item;
            if !self.is_new((id, payload["arguments"].as_str())) {
                continue;
            }
            if matches!(string(&payload["name"]), "exec" | "js_repl")
                && payload["input"].is_string()
            {
                let until_output =
                    lines[position..].iter().take_while(|it| !is_an_output(&it["payload"]));
                let kinds: Vec<&str> =
                    until_output.map(|it| string(&it["payload"]["item"]["type"])).collect();
                let shown = kinds.iter().filter(|kind| **kind == "CommandExecution").count();
                let hides_a_patch = output.is_some()
                    && string(&payload["input"]).contains("apply_patch(")
                    && !kinds.contains(&"FileChange");
                // Code in `js_repl` has the whole of Node, and can write files by itself.
                if hides_a_patch || payload["name"] == "js_repl" {
                    let name = string(&payload["name"]).into();
                    self.decoded.push(at, Act::Tool { name, with: None, ok: true, shows: None });
                }
                let first = self.decoded.events.len();
                unfinished_in_code(
                    string(&payload["input"]),
                    shown,
                    &mut commands,
                    at,
                    &mut self.decoded,
                );
                // A refusal ends the code, so it is that of the first command which left no item.
                let output = output.map(|it| words(it)).unwrap_or_default();
                let refusal =
                    output.rsplit_once("Script error:\n").and_then(|(_, it)| self.refusal(it));
                if let Some((_, event)) = self.decoded.events.get_mut(first) {
                    event.refusal = refusal;
                }
            } else if !has_an_item {
                self.raw_call(payload, &output.map(|it| words(it)).unwrap_or_default(), at);
            }
        }
    }

    /// Who refused a call that ended in this error, if anyone did.
    fn refusal(&self, error: &str) -> Option<Refusal> {
        static_regex!(BY_A_HOOK, r"^(Command|Tool call) blocked by PreToolUse hook");
        static_regex!(
            REJECTED,
            r#"^(?:exec_command failed[^\n]*?|`[^\n]*)` rejected: ([^\\"\n]*)"#
        );
        if BY_A_HOOK.is_match(error) {
            return Some(Refusal::Hook);
        }
        let why = REJECTED.captures(error)?.get(1)?.as_str();
        // A rule's refusal gives its justification, where it has one.
        let is_by_a_rule = why.starts_with("policy forbids") || self.rules.contains(why);
        Some(if is_by_a_rule { Refusal::Permission } else { Refusal::Host })
    }

    fn is_new(&mut self, key: impl std::hash::Hash) -> bool {
        let hash = self.seen.hasher().hash_one(key);
        self.seen.insert(hash)
    }

    /// Any line but a call.
    fn record(&mut self, line: &Value, at: Option<i64>, thread: Thread) {
        let payload = &line["payload"];
        if matches!(string(&line["type"]), "session_meta" | "turn_context")
            && let Some(cwd) = payload["cwd"].as_str()
        {
            let first = self.first_cwd.get_or_insert_with(|| cwd.into());
            self.other_cwd = (cwd != first).then(|| cwd.into());
        }
        let has_old_messages = thread.is_main && !thread.has_message_items;
        match (string(&line["type"]), string(&payload["type"])) {
            ("turn_context", _) if thread.is_main => self.decoded.model(&payload["model"]),
            ("token_usage_record", _) => self.decoded.push(at, usage(&payload["usage"])),
            (_, "token_count") if !thread.has_usage_records && !payload["info"].is_null() => {
                let [last, total] =
                    ["last_token_usage", "total_token_usage"].map(|key| &payload["info"][key]);
                if total.is_null()
                    || self.is_new([last, total].map(|it| it["input_tokens"].as_u64()))
                {
                    self.decoded.push(at, usage(last));
                }
            }
            (_, "item_completed") => {
                let started = payload["item"]["agent_thread_id"].as_str();
                self.spawned.extend(
                    started.filter(|_| payload["item"]["kind"] == "started").map(Into::into),
                );
                item(&payload["item"], at, thread.is_main, &mut self.decoded);
            }
            ("event_msg", "user_message") if has_old_messages => {
                self.decoded.push(at, Act::User(words(&payload["message"])))
            }
            ("event_msg", "agent_message") if has_old_messages => {
                self.decoded.push(at, Act::Say(words(&payload["message"])))
            }
            ("response_item", "message") => {
                let parts = items(&payload["content"]).iter().map(|part| string(&part["text"]));
                for name in parts.chain(payload["content"].as_str()).filter_map(injected_skill) {
                    self.decoded.push(at, Act::Skill { name: name.into(), with: None, ok: true });
                }
            }
            _ => {}
        }
    }

    /// A call that left no item: it was blocked or still running, or the log is from an older Codex.
    fn raw_call(&mut self, call: &Value, output: &str, at: Option<i64>) {
        let (name, mut arguments) = match call.get("action") {
            Some(action) => ("shell", action.clone()),
            None => {
                let arguments = crate::support::json::parse(string(&call["arguments"]));
                (string(&call["name"]), arguments.unwrap_or_else(|_| call["input"].clone()))
            }
        };
        if arguments["command"].is_array() {
            arguments["command"] = script(&arguments["command"]).into();
        }
        let header = output.split("Output:").next().unwrap_or_default();
        let exit = match serde_json::from_str::<Value>(output) {
            Ok(answer) => {
                exit_code(&answer["metadata"]["exit_code"]).or(exit_code(&answer["exit_code"]))
            }
            Err(_) => {
                ["exited with code ", "Exit code: "].iter().find_map(|it| number_after(it, header))
            }
        };
        if name == "write_stdin" {
            self.poll(&arguments, exit, at);
            if string(&arguments["chars"]).is_empty() {
                return;
            }
        }
        if name == "spawn_agent"
            && let Ok(answer) = serde_json::from_str::<Value>(output)
        {
            self.spawns += 1;
            self.spawned.extend(answer["agent_id"].as_str().map(Into::into));
        }
        if let Some(number) = number_after("running with session ID ", header) {
            self.running.entry(number.into()).or_insert(self.decoded.events.len());
        }
        let ok =
            name != "apply_patch" || exit.map_or(output.starts_with("Success"), |code| code == 0);
        let first = self.decoded.events.len();
        let call = Call { name, arguments: &arguments, ok, exit, output };
        self.decoded.call(self.refusal(output), at, call, &[]);
        if let Some(cwd) = &self.other_cwd {
            self.decoded.events[first..]
                .iter_mut()
                .for_each(|(_, event)| event.act.resolve_in(cwd));
        }
    }

    /// A slow command's exit code comes with a later poll. What is typed at a shell is a command too.
    fn poll(&mut self, arguments: &Value, ended_with: Option<i32>, at: Option<i64>) {
        static_regex!(SHELL, r"^(\S*/)?(ba|z|fi|da)?sh( -[-a-z]+)*$");
        let Some(number) = arguments["session_id"].as_i64() else { return };
        let event =
            self.running.get(&number).and_then(|position| self.decoded.events.get_mut(*position));
        let Some(Act::Run { command, exit, .. }) = event.map(|(_, event)| &mut event.act) else {
            return;
        };
        *exit = ended_with;
        let typed = string(&arguments["chars"]).trim();
        if SHELL.is_match(command) && !typed.is_empty() {
            self.decoded.push(at, Act::run(typed, None));
        }
        if ended_with.is_some() {
            self.running.remove(&number);
        }
    }
}

/// The skill whose text a message hands to the model. A skill is known by its folder's name.
fn injected_skill(text: &str) -> Option<&str> {
    static_regex!(SKILL, r"^<skill>\s*<name>([^<]*)</name>(?:\s*<path>([^<]*/SKILL\.md)</path>)?");
    let found = SKILL.captures(text)?;
    let folder = found.get(2).map(|file| path::name(path::parent(file.as_str())));
    folder.or(found.get(1).map(|name| name.as_str()))
}

fn usage(usage: &Value) -> Act {
    let [input, cached, cache_write, output] =
        ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"]
            .map(|key| usage[key].as_u64());
    Act::Usage(Usage { input, cached, cache_write, output, ..Usage::default() })
}

/// The line inside `bash -lc LINE`, or else the words as one line.
fn script(command: &Value) -> String {
    match items(command) {
        [_, flag, line] if matches!(string(flag), "-c" | "-lc") => string(line).into(),
        [] => string(command).into(),
        words => words.iter().map(|word| text::quote(string(word))).collect::<Vec<_>>().join(" "),
    }
}

fn item(item: &Value, at: Option<i64>, is_main: bool, decoded: &mut Decoded) {
    let ok = !matches!(string(&item["status"]), "failed" | "declined");
    let output = item["aggregated_output"].as_str().or(item["stdout"].as_str());
    let mut call = |name: &str, arguments: &Value| {
        let exit = exit_code(&item["exit_code"]);
        let call = Call { name, arguments, ok, exit, output: output.unwrap_or_default() };
        let events = call.events(&[]).into_iter();
        // An item need not hold its command's output.
        let events = events.map(|event| Event { printed: output.and(event.printed), ..event });
        decoded.events.extend(events.map(|event| (at, event)));
    };
    match string(&item["type"]) {
        "CommandExecution" => {
            let cwd = percent_encoding::percent_decode_str(
                string(&item["cwd"]).trim_start_matches("file://"),
            )
            .decode_utf8_lossy();
            call("exec_command", &json!({ "command": script(&item["command"]), "cwd": cwd }));
        }
        "FileChange" => {
            for (file, change) in item["changes"].as_object().into_iter().flatten() {
                let header = if change["type"] == "delete" { "Delete File" } else { "Update File" };
                let added: String =
                    string(&change["content"]).lines().map(|line| format!("+{line}\n")).collect();
                let moved = change["move_path"].as_str().map(|to| format!("*** Move to: {to}\n"));
                call(
                    "apply_patch",
                    &json!(format!(
                        "*** {header}: {file}\n{}{added}{}",
                        moved.unwrap_or_default(),
                        string(&change["unified_diff"])
                    )),
                );
            }
        }
        "McpToolCall" => call(
            &format!("mcp__{}__{}", string(&item["server"]), string(&item["tool"])),
            &item["arguments"],
        ),
        "ImageView" => call("view_image", item),
        "WebSearch" => call("web_search", &json!({ "query": item["query"] })),
        "SubAgentActivity" if item["kind"] == "started" => {
            call("spawn_agent", &json!({ "name": item["agent_path"] }))
        }
        "AgentMessage" if is_main => decoded.push(at, Act::Say(words(&item["content"]))),
        "UserMessage" if is_main => decoded.push(at, Act::User(words(&item["content"]))),
        _ => {}
    }
}

/// Newer models call tools from JavaScript. A command that it names and that left no item was
/// attempted all the same; one that it builds at run time cannot be recovered.
fn unfinished_in_code(
    code: &str,
    shown: usize,
    finished: &mut Vec<String>,
    at: Option<i64>,
    decoded: &mut Decoded,
) {
    static_regex!(
        LITERAL,
        r#"exec_command\(\s*\{[^}]*?\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*[,}]"#
    );
    let literals: Vec<String> =
        LITERAL.captures_iter(code).filter_map(|found| json5::from_str(&found[1]).ok()).collect();
    if code.matches("exec_command(").count() > literals.len().max(shown) {
        decoded.gap =
            Some("Codex started a command from code, and its log does not say which".into());
    }
    for command in literals {
        match finished.iter().position(|known| *known == command) {
            Some(position) => drop(finished.swap_remove(position)),
            None => decoded.push(at, Act::run(command, None)),
        }
    }
}
