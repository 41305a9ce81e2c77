//! One request, with a timeout and the retries that a passing fault deserves.

use super::refusal::{self, FailedTry, Retry};
use super::wire::{Reply, Wire};
use crate::model::config::ApiConfig;
use crate::model::transcript::{Cause, Fault};
use crate::sample::provider::{Attempt, Recording};
use crate::support::json;
use crate::support::process::{self, Cancel};
use anyhow::{Context, Result};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Url};
use serde_json::Value;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const MOST_REPLY_BYTES: usize = 64 << 20;

pub struct Endpoint {
    client: reqwest::Client,
    url: Url,
    retries: u32,
    timeout: Duration,
    patience: Duration,
    /// Whether the server has taken any request, which shows that the key and the settings work.
    has_replied: AtomicBool,
}

impl Endpoint {
    pub fn new(
        url: Url,
        headers: Vec<(&'static str, String)>,
        config: &ApiConfig,
        patience: Duration,
    ) -> Result<Self> {
        let mut map = HeaderMap::new();
        map.insert("content-type", HeaderValue::from_static("application/json"));
        for (name, value) in headers {
            let mut value = HeaderValue::from_str(&value)
                .context("the key holds a character that no key has")?;
            value.set_sensitive(true);
            map.insert(name, value);
        }
        let mut builder = reqwest::Client::builder()
            .default_headers(map)
            // A redirect would carry the key to an address that the user did not name.
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("prunecheck/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(20));
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            builder = builder.no_proxy();
        }
        Ok(Self {
            client: builder.build()?,
            url,
            retries: config.retries,
            patience,
            has_replied: AtomicBool::new(false),
            timeout: Duration::from_secs_f64(config.timeout),
        })
    }

    /// Failed tries and the waits between them do not count as the agent's time.
    pub fn post(
        &self,
        body: String,
        wire: &dyn Wire,
        attempt: &Attempt,
        recording: &mut Recording,
    ) -> Result<Reply, Fault> {
        let tasks_limit = Duration::from_secs_f64(attempt.situation.timeout);
        let timeout = self.timeout.min(tasks_limit);
        let request = self.client.post(self.url.clone()).body(body).timeout(timeout);
        tracing::debug!("asking {}", self.url.origin().ascii_serialization());
        let mut retries = 0;
        let first_try = Instant::now();
        loop {
            let started = Instant::now();
            let failed = match self.try_once(&request, wire, attempt.cancel) {
                Ok(reply) => return Ok(reply),
                Err(failed) => failed,
            };
            if started.elapsed() >= tasks_limit {
                // The instructions may have made the model slow, so the sample is not taken again.
                let message = format!("no answer in {} seconds", attempt.situation.timeout);
                return Err(Fault { cause: Cause::Sample, message });
            }
            // Between samples the runner does the waiting. Here it saves the calls already paid for.
            let is_worth_waiting = failed.fault.cause.is_waited_out()
                && recording.model_calls() > 0
                && first_try.elapsed() < self.patience;
            let is_last = retries >= self.retries && !is_worth_waiting;
            let Fault { cause, message } = &failed.fault;
            tracing::warn!(?cause, retries, "a request failed: {message}");
            match failed.retry {
                Retry::Never => return Err(failed.fault),
                Retry::WithBackoff if is_last => {}
                Retry::WithBackoff => attempt.cancel.sleep(backoff(retries)),
                // The last wait is kept too: the sample that replaces this one must not come early.
                Retry::After(wait) => attempt.cancel.sleep(wait),
            }
            recording.discount(started.elapsed());
            if is_last {
                return Err(failed.fault);
            }
            retries += 1;
        }
    }

    fn try_once(
        &self,
        request: &RequestBuilder,
        wire: &dyn Wire,
        cancel: &Cancel,
    ) -> Result<Reply, FailedTry> {
        let request = request.try_clone().expect("the body is bytes");
        process::block_on(async {
            tokio::select! {
                result = self.exchange(request, wire) => result,
                () = cancel.wait() => Err(FailedTry::for_good(Cause::Sample, "interrupted")),
            }
        })
    }

    async fn exchange(&self, request: RequestBuilder, wire: &dyn Wire) -> Result<Reply, FailedTry> {
        let mut response = request.send().await.map_err(|error| self.no_reply(error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.no_reply(error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MOST_REPLY_BYTES {
                return Err(FailedTry::for_good(
                    Cause::Sample,
                    "the reply is over the limit of 64 MiB",
                ));
            }
        }
        let body = String::from_utf8_lossy(&body);
        let json: Value = json::parse(&body).unwrap_or_default();
        let is_sound = response.status().is_success() && refusal::error_in(&json).is_null();
        let reply = if is_sound { wire.reply(&json) } else { None };
        let has_replied = self.has_replied.fetch_or(reply.is_some(), Ordering::Relaxed);
        reply.ok_or_else(|| {
            FailedTry::read(
                response.status().as_u16(),
                response.headers(),
                &json,
                &body,
                has_replied,
            )
        })
    }

    fn no_reply(&self, error: reqwest::Error) -> FailedTry {
        let host = self.url.origin().ascii_serialization();
        let error = anyhow::Error::from(error.without_url());
        FailedTry::in_transit(format!("no reply from {host}: {}", error.root_cause()))
    }
}

/// A quarter to half a second at first, and twice as long each time.
fn backoff(retries: u32) -> Duration {
    Duration::from_secs_f64(f64::from(1 << retries.min(6)) * (0.25 + fastrand::f64() / 4.0))
}
