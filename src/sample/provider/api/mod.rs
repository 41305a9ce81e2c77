//! A model behind an HTTP API, with a small tool loop around it.

mod anthropic;
mod chat;
mod http;
mod openai;
mod quirks;
mod refusal;
mod responses;
mod tools;
mod window;
mod wire;

pub(super) use anthropic::usage;

use super::{Attempt, Backend, Conversation, Profile, Recording, program};
use crate::model::config::{Api, ApiConfig};
use crate::model::transcript::{Cause, Fault};
use crate::support::redact::Redactor;
use anyhow::Result;
use quirks::Quirk;
use reqwest::Url;
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use window::Window;
use wire::{Reply, Wire};

/// The lowest limit on a reply that every API takes.
const SHORTEST_REPLY: u32 = 16;

pub struct Client {
    wire: &'static dyn Wire,
    endpoint: http::Endpoint,
    config: ApiConfig,
    profile: Profile,
    /// Those that this server has shown so far.
    quirks: Mutex<BTreeSet<Quirk>>,
    /// Nothing for a vendor's own address, where a prompt that is too long is refused.
    window: Option<Window>,
}

impl Client {
    pub fn new(config: &ApiConfig, patience: Duration) -> Result<Self> {
        let wire: &'static dyn Wire = match config.api {
            Api::Openai => &openai::ChatCompletions,
            Api::Responses => &responses::Responses,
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
        Ok(Self {
            wire,
            endpoint: http::Endpoint::new(url, wire.headers(key.as_deref()), config, patience)?,
            config: config.clone(),
            profile,
            quirks: Mutex::default(),
            window: (!is_vendors).then(Window::default),
        })
    }

    /// One reply. A request that is refused for a quirk of the server's is sent again to suit it.
    fn ask(
        &self,
        config: &ApiConfig,
        system: &str,
        messages: &[Value],
        attempt: &Attempt,
        recording: &mut Recording,
    ) -> Result<Reply, Fault> {
        let mut request = self.request(config, system, messages);
        loop {
            let body = serde_json::to_string(&request).expect("it is JSON");
            let mut fault = match self.endpoint.post(body, self.wire, attempt, recording) {
                Err(fault) if matches!(fault.cause, Cause::Setup | Cause::Sample) => fault,
                result => return result,
            };
            match Quirk::named_in(&fault.message) {
                Some(quirk) if quirk.apply(&mut request) => {
                    self.quirks.lock().expect("no worker panics").insert(quirk);
                }
                _ => {
                    let advice = quirks::advice(config, &fault.message);
                    fault.message.extend(advice.map(|advice| format!("; {advice}")));
                    return Err(fault);
                }
            }
        }
    }

    fn request(&self, config: &ApiConfig, system: &str, messages: &[Value]) -> Map<String, Value> {
        let Value::Object(mut request) = self.wire.request(config, system, messages) else {
            unreachable!("a request is an object");
        };
        request.insert("model".into(), json!(config.model));
        request.insert("temperature".into(), json!(config.temperature));
        request.extend(config.params.clone());
        request.retain(|_, value| !value.is_null());
        for quirk in self.quirks.lock().expect("no worker panics").iter() {
            quirk.apply(&mut request);
        }
        request
    }

    /// Fails if the server, which counted these `tokens`, dropped a part of the prompt.
    fn check_window(
        &self,
        system: &str,
        messages: &[Value],
        tokens: u64,
        attempt: &Attempt,
        recording: &mut Recording,
    ) -> Result<(), Fault> {
        let Some(window) = &self.window else { return Ok(()) };
        let started = Instant::now();
        let checked = window.check(system, messages, tokens, |note| {
            let mut brief = ApiConfig { max_tokens: Some(SHORTEST_REPLY), ..self.config.clone() };
            // A budget for thinking must be below the limit.
            brief.params.remove("thinking");
            let mut messages = messages.to_vec();
            self.wire.unbind(&mut messages);
            let system = format!("{note}\n\n{system}");
            Ok(self.ask(&brief, &system, &messages, attempt, &mut Recording::start())?.usage.input)
        });
        recording.discount(started.elapsed());
        checked
    }
}

impl Backend for Client {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a> {
        Box::new(chat::Chat::new(self, attempt))
    }
}
