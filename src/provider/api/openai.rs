//! OpenAI's Chat Completions, and the servers that copy it.

use super::tools;
use super::wire::{Finish, Reply, ToolCall, ToolResult, Vendor, Wire, text_of};
use crate::config::ApiConfig;
use crate::transcript::Usage;
use serde_json::{Value, json};

pub struct ChatCompletions;

impl Wire for ChatCompletions {
    fn vendor(&self) -> Vendor {
        Vendor { base_url: "https://api.openai.com/v1", key_variable: "OPENAI_API_KEY" }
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

    fn request(&self, config: &ApiConfig, system: &str, messages: &[Value]) -> Value {
        let system = (!system.is_empty()).then(|| json!({ "role": "system", "content": system }));
        let mut body = json!({});
        body["messages"] = system.into_iter().chain(messages.iter().cloned()).collect();
        if let Some(limit) = config.max_tokens {
            // OpenAI's reasoning models refuse the older name, and other servers ignore the newer.
            let is_openai = config.base_url.as_ref().is_none_or(|url| url.contains(".openai."));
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
        let choice = body["choices"].get(0).filter(|choice| choice["finish_reason"] != "error")?;
        let sent = choice.get("message").filter(|message| message.is_object())?;
        let calls: Vec<ToolCall> =
            sent["tool_calls"].as_array().into_iter().flatten().map(tool_call).collect();
        let text = text_of(&sent["content"]) + &text_of(&sent["refusal"]);
        let message = if calls.is_empty() {
            json!({ "role": "assistant", "content": text })
        } else {
            sent.clone()
        };
        let finish = match choice["finish_reason"].as_str() {
            Some("length") => Finish::Cut,
            Some("content_filter") => Finish::Filtered,
            _ => Finish::Done,
        };
        let model = body["model"].as_str().map(Into::into);
        Some(Reply { message, text, calls, usage: usage(&body["usage"]), finish, model })
    }

    fn results(&self, results: Vec<ToolResult>) -> Vec<Value> {
        let results = results.into_iter();
        results
            .map(|it| json!({ "role": "tool", "tool_call_id": it.id, "content": it.text }))
            .collect()
    }
}

fn tool_call(call: &Value) -> ToolCall {
    let arguments = match &call["function"]["arguments"] {
        Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
        other => other.clone(),
    };
    ToolCall { id: text_of(&call["id"]), name: text_of(&call["function"]["name"]), arguments }
}

fn usage(usage: &Value) -> Usage {
    let details = &usage["prompt_tokens_details"];
    Usage {
        input: usage["prompt_tokens"].as_u64(),
        cached: details["cached_tokens"].as_u64(),
        cache_write: details["cache_write_tokens"].as_u64(),
        output: usage["completion_tokens"].as_u64(),
        cost: usage["cost"].as_f64(),
        calls: None,
    }
}
