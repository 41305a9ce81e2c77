//! Anthropic's Messages API.

use super::tools;
use super::wire::{Finish, Reply, ToolCall, ToolResult, Vendor, Wire, text_of};
use crate::model::config::ApiConfig;
use crate::model::transcript::Usage;
use serde_json::{Value, json};

/// The API has no default of its own. Thinking counts toward it, and more than this needs streaming.
const MAX_TOKENS: u32 = 21_000;

pub struct Messages;

impl Wire for Messages {
    fn vendor(&self) -> Vendor {
        Vendor { base_url: "https://api.anthropic.com", key_variable: "ANTHROPIC_API_KEY" }
    }

    fn url(&self, base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/messages").trim_end_matches("/v1"))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let mut headers = vec![("anthropic-version", "2023-06-01".into())];
        headers.extend(key.map(|key| ("x-api-key", key.into())));
        headers
    }

    fn request(&self, config: &ApiConfig, system: &str, messages: &[Value]) -> Value {
        let mut body =
            json!({ "max_tokens": config.max_tokens.unwrap_or(MAX_TOKENS), "messages": messages });
        if !system.trim().is_empty() {
            // Every sample of an arm shares the system prompt, and nothing is cached unasked.
            body["system"] = system.into();
            cache_up_to(&mut body["system"]);
        }
        // The next request starts with this one, unless this is a single answer.
        if config.tools || messages.len() > 1 {
            cache_up_to(&mut body["messages"][messages.len() - 1]["content"]);
        }
        if config.tools {
            body["tools"] = tools::definitions("input_schema").collect();
        }
        body
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let content = body["content"].as_array()?;
        let finish = match body["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded") => Finish::Cut,
            Some("refusal" | "schema_enforcement_failed") => Finish::Filtered,
            Some("pause_turn") => Finish::Paused,
            None | Some("" | "end_turn" | "stop_sequence" | "tool_use" | "stop") => Finish::Done,
            Some(_) => Finish::Unknown,
        };
        Some(Reply {
            history: vec![json!({ "role": "assistant", "content": for_the_history(content) })],
            text: text_of(&body["content"]),
            calls: content
                .iter()
                .filter(|block| block["type"] == "tool_use")
                .map(tool_call)
                .collect(),
            usage: usage(&body["usage"]),
            finish,
            model: body["model"].as_str().map(Into::into),
        })
    }

    fn results(&self, results: Vec<ToolResult>) -> Vec<Value> {
        if results.is_empty() {
            return Vec::new();
        }
        let mut blocks = Vec::new();
        for ToolResult { id, text, ok } in results {
            blocks.push(json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": !ok }));
        }
        vec![json!({ "role": "user", "content": blocks })]
    }

    /// A thinking block is signed with all that came before it.
    fn unbind(&self, messages: &mut [Value]) {
        for message in messages {
            if let Some(blocks) = message["content"].as_array_mut() {
                blocks.retain(|block| !is_thinking(block));
                message["content"] = for_the_history(blocks);
            }
        }
    }
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

/// Marks the last block of this content. A thinking block takes no mark.
fn cache_up_to(content: &mut Value) {
    if content.is_string() {
        *content = json!([{ "type": "text", "text": content.take() }]);
    }
    let mut blocks = content.as_array_mut().into_iter().flatten();
    if let Some(last) = blocks.rfind(|block| !is_thinking(block)) {
        last["cache_control"] = json!({ "type": "ephemeral" });
    }
}

fn tool_call(block: &Value) -> ToolCall {
    ToolCall {
        id: text_of(&block["id"]),
        name: text_of(&block["name"]),
        arguments: block["input"].clone(),
    }
}

/// The API refuses an empty text block, or an empty turn, when it is sent back.
fn for_the_history(content: &[Value]) -> Value {
    let filled = content
        .iter()
        .filter(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    let blocks: Vec<&Value> = filled.collect();
    if blocks.is_empty() { json!("Done.") } else { json!(blocks) }
}

/// `input_tokens` leaves out what was read from the cache or written to it.
pub(in crate::sample::provider) fn usage(usage: &Value) -> Usage {
    let cached = usage["cache_read_input_tokens"].as_u64();
    let cache_write = usage["cache_creation_input_tokens"].as_u64();
    let parts = [usage["input_tokens"].as_u64(), cached, cache_write];
    let input = parts.into_iter().flatten().reduce(u64::saturating_add);
    Usage {
        input,
        cached,
        cache_write,
        output: usage["output_tokens"].as_u64(),
        cost: None,
        calls: None,
    }
}
