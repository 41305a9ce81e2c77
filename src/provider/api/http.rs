//! One request, with a timeout and the retries that a passing fault deserves.

use super::wire::{Reply, Wire};
use crate::config::ApiConfig;
use crate::process::{self, Cancel};
use crate::provider::{Attempt, Recording};
use crate::text;
use crate::transcript::{Cause, Fault};
use anyhow::{Context, Result};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Response, Url};
use serde_json::Value;
use std::time::{Duration, Instant, SystemTime};

const MOST_REPLY_BYTES: usize = 64 << 20;
/// A server that asks for a longer wait has run out of quota.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Endpoint {
    client: reqwest::Client,
    url: Url,
    retries: u32,
    timeout: Duration,
}

/// One try that gave no reply.
struct FailedTry {
    fault: Fault,
    retry: Retry,
}

#[derive(Clone, Copy)]
enum Retry {
    Never,
    WithBackoff,
    /// The server named the wait.
    After(Duration),
}

impl FailedTry {
    fn in_transit(message: String) -> Self {
        Self { fault: Fault { cause: Cause::Transport, message }, retry: Retry::WithBackoff }
    }

    fn for_good(cause: Cause, message: impl Into<String>) -> Self {
        Self { fault: Fault { cause, message: message.into() }, retry: Retry::Never }
    }
}

impl Endpoint {
    pub fn new(url: Url, headers: Vec<(&'static str, String)>, config: &ApiConfig) -> Result<Self> {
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
        let timeout = self.timeout.min(Duration::from_secs_f64(attempt.situation.timeout));
        let request = self.client.post(self.url.clone()).body(body).timeout(timeout);
        let mut retries = 0;
        loop {
            let started = Instant::now();
            let failed = match self.try_once(&request, wire, attempt.cancel) {
                Ok(reply) => return Ok(reply),
                Err(failed) => failed,
            };
            let is_last = retries == self.retries;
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
                () = cancel.wait() => Err(FailedTry::for_good(Cause::Other, "interrupted")),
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
                    Cause::Other,
                    "the reply is over the limit of 64 MiB",
                ));
            }
        }
        let body = String::from_utf8_lossy(&body);
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        if !response.status().is_success() {
            return Err(refusal(&response, &body, &complaint(&json, &body)));
        }
        wire.reply(&json).ok_or_else(|| {
            FailedTry::in_transit(format!(
                "the server sent no usable reply: {}",
                complaint(&json, &body)
            ))
        })
    }

    fn no_reply(&self, error: reqwest::Error) -> FailedTry {
        let host = self.url.origin().ascii_serialization();
        let error = anyhow::Error::from(error.without_url());
        FailedTry::in_transit(format!("no reply from {host}: {}", error.root_cause()))
    }
}

/// What the server says is wrong.
fn complaint(json: &Value, body: &str) -> String {
    text::excerpt(json["error"]["message"].as_str().unwrap_or(body), 600)
}

/// What an error status means for the sample, and whether another try may help.
fn refusal(response: &Response, body: &str, complaint: &str) -> FailedTry {
    let status = response.status().as_u16();
    let message = format!("HTTP {status}: {complaint}");
    let cause = Cause::of_status(status, body);
    let wait = retry_after(response.headers());
    let is_spent = cause == Cause::Quota && (status != 429 || body.contains("insufficient_quota"));
    if is_spent {
        return FailedTry::for_good(Cause::Quota, message);
    }
    if let Some(wait) = wait.filter(|wait| *wait > LONGEST_WAIT) {
        return FailedTry::for_good(
            Cause::Quota,
            format!("{message} (retry after {} seconds)", wait.as_secs()),
        );
    }
    let is_final = response.headers().get("x-should-retry").is_some_and(|value| value == "false");
    match cause {
        Cause::Transport if is_final => FailedTry::for_good(Cause::Other, message),
        Cause::Transport | Cause::Quota => FailedTry {
            fault: Fault { cause, message },
            retry: wait.map_or(Retry::WithBackoff, Retry::After),
        },
        Cause::Setup | Cause::Other => FailedTry::for_good(cause, message),
    }
}

/// A quarter to half a second at first, and twice as long each time.
fn backoff(retries: u32) -> Duration {
    Duration::from_secs_f64(f64::from(1 << retries.min(6)) * (0.25 + fastrand::f64() / 4.0))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Some(milliseconds) =
        header(headers, "retry-after-ms").and_then(|text| text.parse::<f64>().ok())
    {
        return Duration::try_from_secs_f64(milliseconds / 1e3).ok();
    }
    let text = header(headers, "retry-after")?;
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(text).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}
