//! A scripted model that speaks the four streaming protocols of the five agents.

use crate::server::{Reply, Request, Server};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Copilot,
}

#[derive(Debug, Clone)]
pub enum Step {
    Shell(String),
    Read(&'static str),
    Write(&'static str),
    Skill(&'static str),
    /// The tool `lookup` of the repository's MCP server `docs`.
    Mcp,
    /// Starts a sub-agent with this prompt.
    Delegate(String),
    /// Codex alone must wait for its sub-agent.
    Await,
    Say(&'static str),
    Status(u16),
    Cut,
    Hang,
}

pub fn shell(command: impl Into<String>) -> Step {
    Step::Shell(command.into())
}

/// The script gives the steps of a whole conversation, given any of its requests.
pub fn serve(
    agent: Agent,
    script: impl Fn(&Request) -> Vec<Step> + Send + Sync + 'static,
) -> Server {
    Server::start(move |request, number| {
        if !request.head.starts_with("post")
            || request.head.contains("count") && request.head.contains("oken") && !request.is_turn()
        {
            return Reply::Raw(404, "", "{}".into());
        }
        let mut steps = if request.is_turn() { script(request) } else { vec![Step::Say("Title")] };
        steps.retain(|step| agent == Agent::Codex || !matches!(step, Step::Await));
        let step = &steps[request.replies().min(steps.len() - 1)];
        let (text, call) = match step {
            Step::Status(status) => {
                let error = json!({ "type": "error", "error": { "type": "scripted", "code": status, "message": "scripted fault" } });
                return Reply::Raw(
                    *status,
                    "content-type: application/json\r\n",
                    error.to_string(),
                );
            }
            Step::Hang => return Reply::Hang,
            Step::Cut => ("Partial", None),
            Step::Say(_) if agent == Agent::Gemini && request.is_delegated() => {
                ("", Some(("complete_task", json!({ "result": { "response": "ok" } }))))
            }
            Step::Say(text) => (*text, None),
            step => ("", Some(tool(agent, step))),
        };
        let body: String = events(agent, text, call, number)
            .iter()
            .map(|event| match event["type"].as_str() {
                Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
                None => {
                    format!("data: {}\n\n", event.as_str().map_or(event.to_string(), Into::into))
                }
            })
            .collect();
        if matches!(step, Step::Cut) {
            Reply::Cut(body)
        } else {
            Reply::Raw(200, "content-type: text/event-stream\r\n", body)
        }
    })
}

impl Request {
    /// Whether it is the agent at work, and no call for a title or a route.
    pub fn is_turn(&self) -> bool {
        self.holds("\"tools\":[{")
    }

    fn history(&self) -> impl Iterator<Item = &Value> {
        ["messages", "input", "contents"]
            .into_iter()
            .filter_map(|key| self.body[key].as_array())
            .flatten()
    }

    pub fn is_delegated(&self) -> bool {
        !self.holds("START_HERE")
    }

    fn replies(&self) -> usize {
        let is_reply = |item: &&Value| {
            ["assistant", "model"].contains(&item["role"].as_str().unwrap_or_default())
                || item["type"].as_str().is_some_and(|kind| kind.ends_with("_call"))
        };
        self.history().filter(is_reply).count()
    }
}

/// Each agent's own name and arguments for a step.
fn tool(agent: Agent, step: &Step) -> (&'static str, Value) {
    use Agent::*;
    let code = |name: &str, argument: Value| {
        ("exec", json!(format!("text(await tools.{name}({argument}))")))
    };
    let file = |name: &str| format!("/var/ws/repo/{name}");
    match (step, agent) {
        (Step::Shell(command), Codex) => code("exec_command", json!({ "cmd": command })),
        (Step::Shell(command), Claude) => ("Bash", json!({ "command": command })),
        (Step::Shell(command), Gemini) => ("run_shell_command", json!({ "command": command })),
        (Step::Shell(command), _) => ("bash", json!({ "command": command, "description": "step" })),
        (Step::Read(name), Codex) => {
            let (dir, name) = name.rsplit_once('/').unwrap_or(("", name));
            code("exec_command", json!({ "cmd": format!("cat {name}"), "workdir": file(dir) }))
        }
        (Step::Read(name), Claude) => ("Read", json!({ "file_path": file(name) })),
        (Step::Read(name), Gemini) => ("read_file", json!({ "file_path": name })),
        (Step::Read(name), Opencode) => ("read", json!({ "filePath": file(name) })),
        (Step::Read(name), Copilot) => ("view", json!({ "path": file(name) })),
        (Step::Write(name), Codex) => code(
            "apply_patch",
            json!(format!("*** Begin Patch\n*** Add File: {name}\n+new\n*** End Patch\n")),
        ),
        (Step::Write(name), Claude) => {
            ("Write", json!({ "file_path": file(name), "content": "new\n" }))
        }
        (Step::Write(name), Gemini) => {
            ("write_file", json!({ "file_path": file(name), "content": "new\n" }))
        }
        (Step::Write(name), Opencode) => {
            ("write", json!({ "filePath": file(name), "content": "new\n" }))
        }
        (Step::Write(name), Copilot) => {
            ("create", json!({ "path": file(name), "file_text": "new\n" }))
        }
        (Step::Skill(name), Codex) => {
            tool(agent, &shell(format!("cat .agents/skills/{name}/SKILL.md")))
        }
        (Step::Skill(name), Claude) => ("Skill", json!({ "skill": name })),
        (Step::Skill(name), Gemini) => ("activate_skill", json!({ "name": name })),
        (Step::Skill(name), Opencode) => ("skill", json!({ "name": name })),
        (Step::Skill(name), Copilot) => ("skill", json!({ "skill": name })),
        (Step::Mcp, Codex) => code("mcp__docs__lookup", json!({ "topic": "migrations" })),
        (Step::Mcp, _) => (
            ["mcp__docs__lookup", "", "mcp_docs_lookup", "docs_lookup", "docs-lookup"]
                [agent as usize],
            json!({ "topic": "migrations" }),
        ),
        (Step::Delegate(task), Claude) => (
            "Agent",
            json!({ "description": "d", "prompt": task, "subagent_type": "general-purpose" }),
        ),
        (Step::Delegate(task), Codex) => {
            ("spawn_agent", json!({ "task_name": "helper", "message": task, "fork_turns": "none" }))
        }
        (Step::Delegate(task), Gemini) => {
            ("invoke_agent", json!({ "agent_name": "generalist", "prompt": task }))
        }
        (Step::Delegate(task), Opencode) => {
            ("task", json!({ "description": "d", "prompt": task, "subagent_type": "general" }))
        }
        (Step::Delegate(task), Copilot) => (
            "task",
            json!({ "description": "d", "prompt": task, "agent_type": "general-purpose", "name": "helper", "mode": "sync" }),
        ),
        _ => ("wait_agent", json!({ "timeout_ms": 30000 })),
    }
}

/// Every reply is billed as 1,000 tokens in, 600 of them cached, and 50 out, 20 of them reasoning.
fn events(agent: Agent, text: &str, call: Option<(&str, Value)>, number: usize) -> Vec<Value> {
    let id = format!("call_{number}");
    match agent {
        Agent::Claude => {
            let usage = json!({ "input_tokens": 300, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 100, "output_tokens": 1 });
            let message = json!({ "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": [], "usage": usage });
            let (block, delta, stop) = match call {
                Some((name, input)) => (
                    json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
                    json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
                    "tool_use",
                ),
                None => (
                    json!({ "type": "text", "text": "" }),
                    json!({ "type": "text_delta", "text": text }),
                    "end_turn",
                ),
            };
            vec![
                json!({ "type": "message_start", "message": message }),
                json!({ "type": "content_block_start", "index": 0, "content_block": block }),
                json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
                json!({ "type": "content_block_stop", "index": 0 }),
                json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": 50 } }),
                json!({ "type": "message_stop" }),
            ]
        }
        Agent::Codex => {
            let item = match call {
                Some(("exec", code)) => {
                    json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": code })
                }
                Some((name, input)) => {
                    json!({ "type": "function_call", "call_id": id, "name": name, "namespace": "collaboration", "arguments": input.to_string() })
                }
                None => {
                    json!({ "type": "message", "id": id, "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
                }
            };
            let usage = json!({ "input_tokens": 1000, "input_tokens_details": { "cached_tokens": 600 }, "output_tokens": 50, "output_tokens_details": { "reasoning_tokens": 20 }, "total_tokens": 1050 });
            vec![
                json!({ "type": "response.created", "response": { "id": id } }),
                json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
                json!({ "type": "response.completed", "response": { "id": id, "status": "completed", "usage": usage } }),
            ]
        }
        Agent::Gemini => {
            let part = call.map_or(
                json!({ "text": text }),
                |(name, args)| json!({ "functionCall": { "name": name, "args": args } }),
            );
            let usage = json!({ "promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 30, "thoughtsTokenCount": 20, "totalTokenCount": 1050 });
            vec![
                json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }], "usageMetadata": usage }),
            ]
        }
        Agent::Opencode | Agent::Copilot => {
            let stop = if call.is_some() { "tool_calls" } else { "stop" };
            let delta = call.map_or(json!({ "role": "assistant", "content": text }), |(name, input)| {
                json!({ "role": "assistant", "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": { "name": name, "arguments": input.to_string() } }] })
            });
            let chunk = |choices: Value, usage: Value| json!({ "id": id, "object": "chat.completion.chunk", "created": 1, "model": "gpt-4.1", "choices": choices, "usage": usage });
            let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050, "prompt_tokens_details": { "cached_tokens": 600 }, "completion_tokens_details": { "reasoning_tokens": 20 } });
            vec![
                chunk(json!([{ "index": 0, "delta": delta }]), Value::Null),
                chunk(json!([{ "index": 0, "delta": {}, "finish_reason": stop }]), Value::Null),
                chunk(json!([]), usage),
                json!("[DONE]"),
            ]
        }
    }
}
