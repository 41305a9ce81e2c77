//! One request, with a timeout and the retries that a passing fault deserves.

use crate::config::ProviderConfig;
use crate::process::{self, MAX_OUTPUT_BYTES};
use crate::provider::{Attempt, Record};
use crate::text;
use crate::transcript::{Cause, Ending};
use anyhow::{Context, Result};
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::Value;
use std::time::{Duration, Instant, SystemTime};

const RETRIES: u32 = 2;
const TIMEOUT: f64 = 300.0;
/// A server that asks for a longer wait has run out of quota.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Endpoint {
    client: reqwest::Client,
    url: reqwest::Url,
    retries: u32,
    timeout: Duration,
}

struct Fault {
    cause: Cause,
    message: String,
    retry_after: Option<Duration>,
}

impl Endpoint {
    pub fn new(
        url: reqwest::Url,
        headers: Vec<(&'static str, String)>,
        config: &ProviderConfig,
    ) -> Result<Self> {
        let mut map = HeaderMap::new();
        for (name, value) in
            headers.into_iter().chain([("content-type", "application/json".into())])
        {
            let mut value = HeaderValue::from_str(&value)
                .context("the key holds a character that no key has")?;
            value.set_sensitive(true);
            map.insert(name, value);
        }
        // A redirect would carry the key to an address that the user did not name.
        let mut builder = reqwest::Client::builder()
            .default_headers(map)
            .redirect(reqwest::redirect::Policy::none());
        builder = builder
            .user_agent(concat!("prunecheck/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(20));
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            builder = builder.no_proxy();
        }
        let timeout = Duration::from_secs_f64(config.timeout.unwrap_or(TIMEOUT));
        Ok(Self {
            client: builder.build()?,
            url,
            retries: config.retries.unwrap_or(RETRIES),
            timeout,
        })
    }

    /// Failed tries and the waits between them do not count as the agent's time.
    pub fn post<T>(
        &self,
        body: Vec<u8>,
        attempt: &Attempt,
        record: &mut Record,
        parse: &dyn Fn(&Value) -> Option<T>,
    ) -> Result<T, Ending> {
        let request = self.client.post(self.url.clone()).body(body);
        let request =
            request.timeout(self.timeout.min(Duration::from_secs_f64(attempt.situation.timeout)));
        for tries in 0.. {
            let started = Instant::now();
            let once = self.once(request.try_clone().expect("the body is bytes"), parse);
            let fault = match process::block_on(async {
                tokio::select! { result = once => Some(result), () = attempt.cancel.wait() => None }
            }) {
                Some(Ok(reply)) => return Ok(reply),
                Some(Err(fault)) => fault,
                None => break,
            };
            let backoff =
                Duration::from_secs_f64(2f64.powi(tries.min(6)) * (0.25 + fastrand::f64() / 4.0));
            let wait = fault.retry_after.unwrap_or(backoff);
            if !matches!(fault.cause, Cause::Transport | Cause::Quota) || wait > LONGEST_WAIT {
                return Err(Ending::error(fault.cause, fault.message));
            }
            // The last wait is kept too: the sample that replaces this one must not come early.
            if (tries as u32) < self.retries || fault.retry_after.is_some() {
                attempt.cancel.sleep(wait);
            }
            record.discount(started.elapsed());
            if tries as u32 >= self.retries {
                return Err(Ending::error(fault.cause, fault.message));
            }
        }
        Err(Ending::error(Cause::Other, "interrupted"))
    }

    async fn once<T>(
        &self,
        request: reqwest::RequestBuilder,
        parse: &dyn Fn(&Value) -> Option<T>,
    ) -> Result<T, Fault> {
        let transport =
            |message: String| Fault { cause: Cause::Transport, message, retry_after: None };
        let host = self.url.origin().ascii_serialization();
        let broken = |error: reqwest::Error| {
            transport(format!(
                "no reply from {host}: {}",
                anyhow::Error::from(error.without_url()).root_cause()
            ))
        };
        let mut response = request.send().await.map_err(broken)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_OUTPUT_BYTES / 4 {
                return Err(Fault {
                    cause: Cause::Other,
                    ..transport("the reply is over the limit of 64 MiB".into())
                });
            }
        }
        let body = String::from_utf8_lossy(&body);
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let said = || text::excerpt(json["error"]["message"].as_str().unwrap_or(&body), 600);
        let status = response.status();
        if status.is_success() {
            return parse(&json)
                .ok_or_else(|| transport(format!("the server sent no usable reply: {}", said())));
        }
        let mut retry_after = retry_after(response.headers());
        let cause = Cause::of_status(status.as_u16(), &body);
        if cause == Cause::Quota && (status.as_u16() != 429 || body.contains("insufficient_quota"))
        {
            retry_after = Some(Duration::MAX);
        }
        let cause = if retry_after > Some(LONGEST_WAIT) { Cause::Quota } else { cause };
        let is_final = response.headers().get("x-should-retry").is_some_and(|it| it == "false");
        let cause = if is_final && cause == Cause::Transport { Cause::Other } else { cause };
        let asked = retry_after.filter(|wait| *wait > LONGEST_WAIT && *wait < Duration::MAX);
        let asked = asked
            .map(|wait| format!(" (retry after {} seconds)", wait.as_secs()))
            .unwrap_or_default();
        Err(Fault {
            cause,
            message: format!("HTTP {}: {}{asked}", status.as_u16(), said()),
            retry_after,
        })
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let seconds =
        |text: &str, per: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? / per).ok();
    let date = |text: &str| {
        Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    (header("retry-after-ms").and_then(|text| seconds(text, 1e3))).or_else(|| {
        header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text)))
    })
}
