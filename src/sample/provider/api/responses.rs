//! OpenAI's Responses API. Nothing is stored on the server: each request carries the whole history.

use super::wire::{Finish, Reply, ToolCall, ToolResult, Vendor, Wire, text_of};
use super::{openai, tools};
use crate::model::config::ApiConfig;
use crate::model::transcript::Usage;
use serde_json::{Value, json};

pub struct Responses;

impl Wire for Responses {
    fn vendor(&self) -> Vendor {
        openai::VENDOR
    }

    fn url(&self, base: &str) -> String {
        openai::with_path(base, "/responses")
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        openai::bearer(key)
    }

    fn request(&self, config: &ApiConfig, system: &str, messages: &[Value]) -> Value {
        let mut body = json!({ "input": messages, "store": false });
        // Reasoning that is not stored can go back only in this form.
        body["include"] = json!(["reasoning.encrypted_content"]);
        if !system.trim().is_empty() {
            body["instructions"] = system.into();
        }
        if let Some(limit) = config.max_tokens {
            body["max_output_tokens"] = limit.into();
        }
        if config.tools {
            body["tools"] = tools::definitions("parameters").map(function).collect();
        }
        body
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let output = body["output"].as_array()?;
        let finish = match (body["status"].as_str(), body["incomplete_details"]["reason"].as_str())
        {
            (None | Some("completed"), _) => Finish::Done,
            (Some("incomplete"), Some("content_filter")) => Finish::Filtered,
            (Some("incomplete"), Some("max_output_tokens")) => Finish::Cut,
            _ => return None,
        };
        let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
        let texts: Vec<String> = of_type("message").map(words).collect();
        Some(Reply {
            history: output.clone(),
            text: texts.join("\n\n"),
            calls: of_type("function_call").map(tool_call).collect(),
            usage: usage(&body["usage"]),
            finish,
            model: body["model"].as_str().map(Into::into),
        })
    }

    fn results(&self, results: Vec<ToolResult>) -> Vec<Value> {
        let mut items = Vec::new();
        for ToolResult { id, text, .. } in results {
            items.push(json!({ "type": "function_call_output", "call_id": id, "output": text }));
        }
        items
    }
}

fn function(mut tool: Value) -> Value {
    tool["type"] = "function".into();
    tool["strict"] = false.into();
    tool
}

/// A message's text, or the words with which the model refused.
fn words(message: &Value) -> String {
    let parts = message["content"].as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect()
}

fn tool_call(item: &Value) -> ToolCall {
    ToolCall {
        id: text_of(&item["call_id"]),
        name: text_of(&item["name"]),
        arguments: openai::arguments(&item["arguments"]),
    }
}

fn usage(usage: &Value) -> Usage {
    let details = &usage["input_tokens_details"];
    let input = usage["input_tokens"].as_u64();
    Usage {
        input,
        cached: details["cached_tokens"].as_u64(),
        cache_write: details["cache_write_tokens"].as_u64(),
        output: openai::output_with_reasoning(usage, input, usage["output_tokens"].as_u64()),
        cost: usage["cost"].as_f64(),
        calls: None,
    }
}
