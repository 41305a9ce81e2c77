//! OpenAI's Chat Completions, and the servers that copy it.

use super::{Reply, Stop, ToolCall, Wire, text_of, tools};
use crate::config::ProviderConfig;
use crate::transcript::Usage;
use serde_json::{Value, json};

pub struct ChatCompletions;

impl Wire for ChatCompletions {
    fn vendor(&self) -> (&'static str, &'static str) {
        ("https://api.openai.com/v1", "OPENAI_API_KEY")
    }

    fn url(&self, base: &str) -> String {
        if base.contains("/chat/completions") {
            base.into()
        } else {
            format!("{base}/chat/completions")
        }
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
    }

    fn request(
        &self,
        config: &ProviderConfig,
        system: &str,
        messages: &[Value],
        with_tools: bool,
    ) -> Value {
        let system = (!system.is_empty()).then(|| json!({ "role": "system", "content": system }));
        let mut body = json!({});
        body["messages"] = system.into_iter().chain(messages.iter().cloned()).collect();
        if let Some(limit) = config.max_tokens {
            // OpenAI's reasoning models refuse the older name, and other servers ignore the newer.
            let is_openai = config.base_url.as_ref().is_none_or(|url| url.contains(".openai."));
            body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
        }
        if with_tools {
            body["tools"] = tools::definitions("parameters")
                .map(|tool| json!({ "type": "function", "function": tool }))
                .collect();
        }
        body
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let choice = body["choices"].get(0).filter(|choice| choice["finish_reason"] != "error")?;
        let mut message = choice.get("message").filter(|message| message.is_object())?.clone();
        let call = |call: &Value| ToolCall {
            id: text_of(&call["id"]),
            name: text_of(&call["function"]["name"]),
            arguments: match &call["function"]["arguments"] {
                Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
                other => other.clone(),
            },
        };
        let calls: Vec<ToolCall> =
            message["tool_calls"].as_array().into_iter().flatten().map(call).collect();
        let text = text_of(&message["content"]) + &text_of(&message["refusal"]);
        if calls.is_empty() {
            message = json!({ "role": "assistant", "content": text });
        }
        let usage = &body["usage"];
        let details = &usage["prompt_tokens_details"];
        let usage = Usage {
            input: usage["prompt_tokens"].as_u64(),
            cached: details["cached_tokens"].as_u64(),
            cache_write: details["cache_write_tokens"].as_u64(),
            output: usage["completion_tokens"].as_u64(),
            cost: usage["cost"].as_f64(),
            calls: None,
        };
        let stop = match choice["finish_reason"].as_str() {
            Some("length") => Stop::Cut,
            Some("content_filter") => Stop::Filtered,
            _ => Stop::Done,
        };
        Some(Reply { message, text, calls, usage, stop })
    }

    fn results(&self, results: Vec<(String, String, bool)>) -> Vec<Value> {
        results
            .into_iter()
            .map(|(id, text, _)| json!({ "role": "tool", "tool_call_id": id, "content": text }))
            .collect()
    }
}
