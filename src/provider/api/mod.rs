//! A model behind an HTTP API, with a small tool loop around it.

mod anthropic;
mod http;
mod openai;
mod tools;
mod wire;

pub(super) use anthropic::usage;

use super::{Attempt, Backend, Conversation, Message, Profile, Recording, program};
use crate::config::{Api, ApiConfig};
use crate::transcript::{Act, Cause, Ending, Fault, Placement, Redactor};
use anyhow::Result;
use reqwest::Url;
use serde_json::{Value, json};
use wire::{Finish, Reply, Wire};

pub struct Client {
    wire: &'static dyn Wire,
    endpoint: http::Endpoint,
    config: ApiConfig,
    profile: Profile,
}

impl Client {
    pub fn new(config: &ApiConfig) -> Result<Self> {
        let wire: &'static dyn Wire = match config.api {
            Api::Openai => &openai::ChatCompletions,
            Api::Anthropic => &anthropic::Messages,
        };
        let vendor = wire.vendor();
        let base_url = config.base_url.as_deref().unwrap_or(vendor.base_url);
        let url = Url::parse(&wire.url(base_url.trim_end_matches('/')))?;
        // The vendor's usual key goes unnamed only to the vendor's own address.
        let is_vendors = url.origin() == Url::parse(vendor.base_url)?.origin();
        let variable = config.api_key_env.as_deref().or(is_vendors.then_some(vendor.key_variable));
        let key = variable.map(program::variable).transpose()?;
        let mut redactor = Redactor::of_environment();
        redactor.hide_variable("", base_url);
        redactor.hide(key.as_deref().unwrap_or_default());
        let profile = Profile {
            works_in_files: config.tools,
            confined: config.tools,
            blind: (!config.tools).then_some("the model has no tools; remove `tools: false`"),
            takes_system_prompt: true,
            payer: variable.map(|name| format!("the key in {name}")),
            jobs: 4,
            redactor,
            ..Profile::default()
        };
        let endpoint = http::Endpoint::new(url, wire.headers(key.as_deref()), config)?;
        Ok(Self { wire, endpoint, config: config.clone(), profile })
    }

    fn request(&self, system: &str, messages: &[Value]) -> Value {
        let mut request = self.wire.request(&self.config, system, messages);
        request["model"] = json!(self.config.model);
        if let Some(temperature) = self.config.temperature {
            request["temperature"] = json!(temperature);
        }
        for (key, value) in &self.config.params {
            request[key] = value.clone();
        }
        request
    }
}

impl Backend for Client {
    fn profile(&self) -> &Profile {
        &self.profile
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
    fn say(&mut self, message: &Message, recording: &mut Recording) -> Result<Ending> {
        let mut system = String::new();
        for (_, nudge) in
            message.nudges.iter().filter(|(placement, _)| *placement == Placement::System)
        {
            system += &format!("{nudge}\n\n");
        }
        system += self.attempt.system;

        let position = self.messages.len();
        self.messages.push(user_message(message.with(&[Placement::User, Placement::Context])));
        let ending = self.work(&system, recording);
        // A `context` nudge leaves the history once its turn is over.
        self.messages[position] = user_message(message.with(&[Placement::User]));
        ending
    }
}

fn user_message(text: String) -> Value {
    json!({ "role": "user", "content": text })
}

impl Chat<'_> {
    /// Calls the model and its tools by turns, until it has answered.
    fn work(&mut self, system: &str, recording: &mut Recording) -> Result<Ending> {
        let first = recording.next_event();
        loop {
            let reply = match self.call_model(system, recording) {
                Ok(reply) => reply,
                Err(fault) => return Ok(Ending::Error(fault)),
            };
            if let Some(ending) = ending_of(&reply, recording.has_answered_since(first)) {
                return Ok(ending);
            }
            let mut results = Vec::new();
            for call in &reply.calls {
                results.push(tools::call(call, self.attempt, recording)?);
            }
            self.messages.extend(self.client.wire.results(results));
            if recording.time_left(self.attempt.situation).is_zero() {
                return Ok(self.attempt.out_of_time());
            }
            if recording.model_calls() >= self.attempt.most_calls() {
                return Ok(self.attempt.out_of_turns());
            }
            if self.attempt.sink.is_some_and(|sink| sink.has_enough(recording.transcript.clone())) {
                return Ok(Ending::Stopped);
            }
        }
    }

    /// One model call. Its reply goes into the recording and the history.
    fn call_model(&mut self, system: &str, recording: &mut Recording) -> Result<Reply, Fault> {
        let client = self.client;
        let request = client.request(system, &self.messages).to_string();
        let mut reply = client.endpoint.post(request, client.wire, self.attempt, recording)?;
        recording.transcript.models.extend(reply.model.take());
        recording.push(Act::Usage(reply.usage), None);
        if !reply.text.trim().is_empty() {
            recording.push(Act::Say(std::mem::take(&mut reply.text)), None);
        }
        self.messages.push(reply.message.take());
        if !client.config.tools {
            reply.calls.clear();
        }
        Ok(reply)
    }
}

/// Nothing if the turn goes on.
fn ending_of(reply: &Reply, has_answered: bool) -> Option<Ending> {
    let has_calls = !reply.calls.is_empty();
    let why = match reply.finish {
        Finish::Filtered => "the vendor's content filter or schema check ended the reply",
        Finish::Cut if has_calls || !has_answered => {
            "the reply was cut off before it did anything; raise `max_tokens`"
        }
        Finish::Paused => return None,
        Finish::Done if has_calls => return None,
        Finish::Done if !has_answered => "the model's reply was empty",
        Finish::Done | Finish::Cut => return Some(Ending::Finished),
    };
    Some(Ending::error(Cause::Other, why))
}
