//! A model behind an HTTP API, with a small tool loop around it.

mod anthropic;
mod http;
mod openai;
mod tools;

pub(super) use anthropic::usage;

use super::{Attempt, Conversation, Message, Provider, Record, Traits};
use crate::config::{Api, ProviderConfig};
use crate::transcript::Placement;
use crate::transcript::{Act, Cause, Ending, Redactor, Usage};
use anyhow::Result;
use serde_json::{Value, json};

/// What differs between the two APIs.
trait Wire: Send + Sync {
    /// The vendor's own address, and the variable that usually holds its key.
    fn vendor(&self) -> (&'static str, &'static str);
    fn url(&self, base: &str) -> String;
    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)>;
    fn request(
        &self,
        config: &ProviderConfig,
        system: &str,
        messages: &[Value],
        with_tools: bool,
    ) -> Value;
    /// Nothing for a body that is no reply.
    fn reply(&self, body: &Value) -> Option<Reply>;
    /// The messages that give the model its tools' results.
    fn results(&self, results: Vec<(String, String, bool)>) -> Vec<Value>;
}

struct Reply {
    /// As it goes back into the history.
    message: Value,
    text: String,
    calls: Vec<ToolCall>,
    usage: Usage,
    stop: Stop,
}

#[derive(PartialEq)]
enum Stop {
    Done,
    /// It reached `max_tokens`.
    Cut,
    /// The vendor's filter or schema check ended it.
    Filtered,
    /// The server wants the same turn sent back to go on.
    Paused,
}

struct ToolCall {
    id: String,
    name: String,
    /// Null where the model wrote something that is not JSON.
    arguments: Value,
}

pub struct Client {
    wire: &'static dyn Wire,
    http: http::Endpoint,
    config: ProviderConfig,
    traits: Traits,
}

impl Client {
    pub fn new(api: Api, config: &ProviderConfig) -> Result<Self> {
        let wire: &'static dyn Wire = match api {
            Api::Openai => &openai::ChatCompletions,
            Api::Anthropic => &anthropic::Messages,
        };
        let (vendor, usual_variable) = wire.vendor();
        let url = reqwest::Url::parse(
            &wire.url(config.base_url.as_deref().unwrap_or(vendor).trim_end_matches('/')),
        )?;
        let is_vendor = url.origin() == reqwest::Url::parse(vendor)?.origin();
        let variable = config.api_key_env.as_deref().or(is_vendor.then_some(usual_variable));
        let key = variable.map(super::variable).transpose()?;
        let mut redactor = Redactor::default();
        key.as_deref().into_iter().chain(url.password()).for_each(|secret| redactor.hide(secret));
        let has_tools = config.tools != Some(false);
        let traits = Traits {
            works_in_files: has_tools,
            confined: has_tools,
            blind: (!has_tools).then_some("the model has no tools; remove `tools: false`"),
            takes_system_prompt: true,
            payer: variable.map(|name| format!("the key in {name}")),
            jobs: 4,
            redactor,
            ..Traits::default()
        };
        let http = http::Endpoint::new(url, wire.headers(key.as_deref()), config)?;
        Ok(Self { wire, http, config: config.clone(), traits })
    }
}

impl Provider for Client {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a> {
        Box::new(Chat { client: self, attempt, messages: Vec::new() })
    }
}

struct Chat<'a> {
    client: &'a Client,
    attempt: &'a Attempt<'a>,
    messages: Vec<Value>,
}

impl Conversation for Chat<'_> {
    fn say(&mut self, message: &Message, record: &mut Record) -> Result<Ending> {
        let user = |placements: &[Placement]| json!({ "role": "user", "content": message.with(placements) });
        let nudges = message.nudges.iter().filter(|(placement, _)| *placement == Placement::System);
        let system = nudges.map(|(_, nudge)| format!("{nudge}\n\n")).collect::<String>()
            + self.attempt.system;
        let position = self.messages.len();
        self.messages.push(user(&[Placement::User, Placement::Context]));
        let ending = self.work(&system, record);
        self.messages[position] = user(&[Placement::User]);
        ending
    }
}

impl Chat<'_> {
    fn work(&mut self, system: &str, record: &mut Record) -> Result<Ending> {
        let Self { client, attempt, .. } = *self;
        let first = record.transcript.events.len();
        let workspace = attempt.workspace.filter(|_| client.traits.works_in_files);
        loop {
            let mut request =
                client.wire.request(&client.config, system, &self.messages, workspace.is_some());
            request["model"] = json!(client.config.model);
            if let Some(temperature) = client.config.temperature {
                request["temperature"] = json!(temperature);
            }
            client
                .config
                .params
                .iter()
                .flatten()
                .for_each(|(key, value)| request[key] = value.clone());
            let parse = |body: &Value| {
                Some((client.wire.reply(body)?, body["model"].as_str().map(str::to_owned)))
            };
            let (reply, model) =
                match client.http.post(serde_json::to_vec(&request)?, attempt, record, &parse) {
                    Ok(reply) => reply,
                    Err(ending) => return Ok(ending),
                };
            record.transcript.models.extend(model);
            record.push(Act::Usage(reply.usage), None);
            if !reply.text.trim().is_empty() {
                record.push(Act::Say(reply.text), None);
            }
            self.messages.push(reply.message);
            let calls = if workspace.is_some() { reply.calls } else { Vec::new() };
            match reply.stop {
                Stop::Filtered => {
                    return Ok(Ending::error(
                        Cause::Other,
                        "the vendor's content filter or schema check ended the reply",
                    ));
                }
                Stop::Cut if !calls.is_empty() || !record.has_answered_since(first) => {
                    return Ok(Ending::error(
                        Cause::Other,
                        "the reply was cut off before it did anything; raise `max_tokens`",
                    ));
                }
                Stop::Done if calls.is_empty() && !record.has_answered_since(first) => {
                    return Ok(Ending::error(Cause::Other, "the model's reply was empty"));
                }
                Stop::Done | Stop::Cut if calls.is_empty() => return Ok(Ending::Finished),
                _ => {}
            }
            let mut results = Vec::new();
            for call in calls {
                let (text, ok) = tools::call(&call, attempt, record)?;
                results.push((call.id, text, ok));
            }
            self.messages.extend(client.wire.results(results));
            if record.time_left(attempt.situation).is_zero() {
                return Ok(attempt.out_of_time());
            }
            if record.model_calls() >= attempt.situation.max_turns.into() {
                return Ok(attempt.out_of_turns());
            }
        }
    }
}

/// Text that is given as a string, or as a list of typed parts.
fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["type"] == "text");
    content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect()
}
