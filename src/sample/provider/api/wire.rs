//! What differs between the APIs, and the one form that their replies are read into.

use crate::model::config::ApiConfig;
use crate::model::transcript::Usage;
use serde_json::Value;

pub trait Wire: Send + Sync {
    fn vendor(&self) -> Vendor;
    fn url(&self, base: &str) -> String;
    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)>;
    fn request(&self, config: &ApiConfig, system: &str, messages: &[Value]) -> Value;
    /// Nothing for a body that is no reply, or one that the server gave up on.
    fn reply(&self, body: &Value) -> Option<Reply>;
    /// The messages that give the model its tools' results.
    fn results(&self, results: Vec<ToolResult>) -> Vec<Value>;
    /// Takes out of a history whatever the server would refuse now that the text before it has changed.
    fn unbind(&self, _messages: &mut [Value]) {}
}

pub struct Vendor {
    pub base_url: &'static str,
    /// The variable that usually holds its key.
    pub key_variable: &'static str,
}

pub struct Reply {
    /// What it adds to the history.
    pub history: Vec<Value>,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
    pub finish: Finish,
    /// The model that served it.
    pub model: Option<String>,
}

/// Why a reply ended.
#[derive(Clone, Copy)]
pub enum Finish {
    Done,
    /// It reached `max_tokens`.
    Cut,
    /// The vendor's filter or schema check ended it.
    Filtered,
    /// The server wants the same turn sent back to go on.
    Paused,
    /// The server gave a reason that is not known, so the reply may not be whole.
    Unknown,
}

pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Null where the model wrote something that is not JSON.
    pub arguments: Value,
}

pub struct ToolResult {
    /// The call's.
    pub id: String,
    pub text: String,
    pub ok: bool,
}

/// Text that is given as a string, or as a list of typed parts.
pub fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["type"] == "text");
    content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect()
}
