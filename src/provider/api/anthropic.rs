//! Anthropic's Messages API.

use super::{Reply, Stop, ToolCall, Wire, text_of, tools};
use crate::config::ProviderConfig;
use crate::transcript::Usage;
use serde_json::{Value, json};

/// The API has no default of its own.
const MAX_TOKENS: u32 = 8192;

pub struct Messages;

impl Wire for Messages {
    fn vendor(&self) -> (&'static str, &'static str) {
        ("https://api.anthropic.com", "ANTHROPIC_API_KEY")
    }

    fn url(&self, base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/messages").trim_end_matches("/v1"))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("x-api-key", key.into()))
            .into_iter()
            .chain([("anthropic-version", "2023-06-01".into())])
            .collect()
    }

    fn request(
        &self,
        config: &ProviderConfig,
        system: &str,
        messages: &[Value],
        with_tools: bool,
    ) -> Value {
        let mut body =
            json!({ "max_tokens": config.max_tokens.unwrap_or(MAX_TOKENS), "messages": messages });
        if !system.trim().is_empty() {
            // Every sample of an arm shares the system prompt, and nothing is cached unasked.
            body["system"] = json!([{ "type": "text", "text": system, "cache_control": { "type": "ephemeral" } }]);
        }
        if with_tools {
            body["tools"] = tools::definitions("input_schema").collect();
        }
        body
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let content = body["content"].as_array()?;
        let call = |block: &Value| ToolCall {
            id: text_of(&block["id"]),
            name: text_of(&block["name"]),
            arguments: block["input"].clone(),
        };
        // The API refuses an empty text block, or an empty turn, when it is sent back.
        let is_filled =
            |block: &&Value| block["text"].as_str().is_none_or(|text| !text.trim().is_empty());
        let blocks: Vec<&Value> = content.iter().filter(is_filled).collect();
        let echoed = if blocks.is_empty() { json!("Done.") } else { json!(blocks) };
        let stop = match body["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded") => Stop::Cut,
            Some("refusal" | "schema_enforcement_failed") => Stop::Filtered,
            Some("pause_turn") => Stop::Paused,
            _ => Stop::Done,
        };
        Some(Reply {
            message: json!({ "role": "assistant", "content": echoed }),
            text: text_of(&body["content"]),
            calls: content.iter().filter(|block| block["type"] == "tool_use").map(call).collect(),
            usage: usage(&body["usage"]),
            stop,
        })
    }

    fn results(&self, results: Vec<(String, String, bool)>) -> Vec<Value> {
        let block = |(id, text, ok): (String, String, bool)| json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": !ok });
        let blocks: Vec<Value> = results.into_iter().map(block).collect();
        (!blocks.is_empty())
            .then(|| json!({ "role": "user", "content": blocks }))
            .into_iter()
            .collect()
    }
}

/// `input_tokens` leaves out what was read from the cache or written to it.
pub(in crate::provider) fn usage(usage: &Value) -> Usage {
    let [plain, cached, cache_write, output] =
        ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
            .map(|key| usage[key].as_u64());
    let input = [plain, cached, cache_write].into_iter().flatten().reduce(u64::saturating_add);
    Usage { input, cached, cache_write, output, cost: None, calls: None }
}
