//! OpenAI's Chat Completions, and the servers that copy it.

use super::tools;
use super::wire::{Finish, Reply, ToolCall, ToolResult, Vendor, Wire, text_of};
use crate::model::config::ApiConfig;
use crate::model::transcript::Usage;
use crate::support::json;
use serde_json::{Value, json};

pub const VENDOR: Vendor =
    Vendor { base_url: "https://api.openai.com/v1", key_variable: "OPENAI_API_KEY" };

/// The reasons with which servers end a reply that they gave up on.
const ABORTED: [&str; 6] =
    ["error", "network_error", "insufficient_system_resource", "abort", "aborted", "timeout"];
/// Servers that send these want them back with every message.
const REASONING_KEYS: [&str; 2] = ["reasoning_content", "reasoning_details"];

pub struct ChatCompletions;

/// The reasons with which servers end a reply that is whole. Some give none.
const WHOLE: [&str; 12] = [
    "",
    "stop",
    "stop_sequence",
    "end",
    "end_turn",
    "eos",
    "eos_token",
    "complete",
    "tool_call",
    "tool_calls",
    "tool_use",
    "function_call",
];

impl Wire for ChatCompletions {
    fn vendor(&self) -> Vendor {
        VENDOR
    }

    fn url(&self, base: &str) -> String {
        with_path(base, "/chat/completions")
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        bearer(key)
    }

    fn request(&self, config: &ApiConfig, system: &str, messages: &[Value]) -> Value {
        let system = (!system.is_empty()).then(|| json!({ "role": "system", "content": system }));
        let mut body = json!({});
        body["messages"] = system.into_iter().chain(messages.iter().cloned()).collect();
        if let Some(limit) = config.max_tokens {
            let is_openai = config.base_url.is_none();
            body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
        }
        if config.tools {
            let functions = tools::definitions("parameters");
            body["tools"] =
                functions.map(|tool| json!({ "type": "function", "function": tool })).collect();
        }
        body
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let choice = body["choices"].get(0)?;
        let finish = match &*choice["finish_reason"].as_str().unwrap_or_default().to_lowercase() {
            reason if ABORTED.contains(&reason) => return None,
            "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
                Finish::Cut
            }
            "content_filter" | "sensitive" => Finish::Filtered,
            reason if reason.contains("malformed_function_call") => Finish::Filtered,
            reason if WHOLE.contains(&reason) => Finish::Done,
            _ => Finish::Unknown,
        };
        let sent = choice.get("message").filter(|message| message.is_object())?;
        let calls: Vec<ToolCall> =
            sent["tool_calls"].as_array().into_iter().flatten().map(tool_call).collect();
        let text = text_of(&sent["content"]) + &text_of(&sent["refusal"]);
        let message = if calls.is_empty() { plain_message(sent, &text) } else { sent.clone() };
        let model = body["model"].as_str().map(Into::into);
        Some(Reply {
            history: vec![message],
            text,
            calls,
            usage: usage(&body["usage"]),
            finish,
            model,
        })
    }

    fn results(&self, results: Vec<ToolResult>) -> Vec<Value> {
        let results = results.into_iter();
        results
            .map(|it| json!({ "role": "tool", "tool_call_id": it.id, "content": it.text }))
            .collect()
    }
}

/// An address that already names the endpoint, as Azure's do, stays as it is.
pub fn with_path(base: &str, path: &str) -> String {
    if base.contains(path) { base.into() } else { format!("{base}{path}") }
}

pub fn bearer(key: Option<&str>) -> Vec<(&'static str, String)> {
    key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
}

fn plain_message(sent: &Value, text: &str) -> Value {
    let mut message = json!({ "role": "assistant", "content": text });
    for key in REASONING_KEYS.into_iter().filter(|key| !sent[key].is_null()) {
        message[key] = sent[key].clone();
    }
    message
}

fn tool_call(call: &Value) -> ToolCall {
    ToolCall {
        id: text_of(&call["id"]),
        name: text_of(&call["function"]["name"]),
        arguments: arguments(&call["function"]["arguments"]),
    }
}

/// They come as JSON in a string, or from some servers as they are.
pub fn arguments(sent: &Value) -> Value {
    match sent {
        Value::String(text) => json::parse(text).unwrap_or_default(),
        other => other.clone(),
    }
}

fn usage(usage: &Value) -> Usage {
    let details = &usage["prompt_tokens_details"];
    let input = usage["prompt_tokens"].as_u64();
    Usage {
        input,
        cached: details["cached_tokens"].as_u64().or(usage["prompt_cache_hit_tokens"].as_u64()),
        cache_write: details["cache_write_tokens"].as_u64(),
        output: output_with_reasoning(usage, input, usage["completion_tokens"].as_u64()),
        cost: usage["cost"].as_f64(),
        calls: None,
    }
}

/// xAI and Gemini leave reasoning out of the output that they state, but not out of the total.
pub fn output_with_reasoning(
    usage: &Value,
    input: Option<u64>,
    stated: Option<u64>,
) -> Option<u64> {
    let total = usage["total_tokens"].as_u64();
    stated.max(total.zip(input).map(|(total, input)| total.saturating_sub(input)))
}
