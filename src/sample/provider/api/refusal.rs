//! What a server says when it gives no reply: who is at fault, and how long to wait.

use crate::model::transcript::{Cause, Fault};
use crate::sample::provider::blame;
use crate::support::text;
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::time::{Duration, SystemTime};

/// A server that asks for a longer wait has run out of quota.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// One try that gave no reply.
pub struct FailedTry {
    pub fault: Fault,
    pub retry: Retry,
}

#[derive(Clone, Copy)]
pub enum Retry {
    Never,
    WithBackoff,
    /// The server named the wait.
    After(Duration),
}

impl FailedTry {
    pub fn in_transit(message: String) -> Self {
        Self { fault: Fault { cause: Cause::Transport, message }, retry: Retry::WithBackoff }
    }

    pub fn for_good(cause: Cause, message: impl Into<String>) -> Self {
        Self { fault: Fault { cause, message: message.into() }, retry: Retry::Never }
    }

    /// From an error status, or from a success whose body is no reply. Gateways send errors both ways.
    /// `has_replied` says whether the server has taken any request so far.
    pub fn read(
        status: u16,
        headers: &HeaderMap,
        json: &Value,
        body: &str,
        has_replied: bool,
    ) -> Self {
        let error = error_in(json);
        let complaint = text::excerpt(error["message"].as_str().unwrap_or(body), 600);
        let status = match status {
            200..300 => error["code"].as_u64().and_then(|code| code.try_into().ok()),
            _ => Some(status),
        };
        let status = status.filter(|status| (300..600).contains(status));
        let message = match status {
            Some(status) => format!("HTTP {status}: {complaint}"),
            None => format!("the server sent no usable reply: {complaint}"),
        };
        let cause = match (status, error.is_null()) {
            // The body is a reply that broke off, so its words are the model's.
            (None, true) => Some(Cause::Transport),
            (_, true) => blame::cause(status, body),
            (_, false) => blame::cause(status, &own_words(error)),
        };
        let cause = cause.unwrap_or(blame::unknown(has_replied));
        let wait = retry_after(headers).or_else(|| retry_delay(error));
        let is_final = header(headers, "x-should-retry") == Some("false");
        match (cause, wait) {
            (Cause::Quota | Cause::Setup | Cause::Sample, _) => Self::for_good(cause, message),
            (_, Some(wait)) if wait > LONGEST_WAIT => Self::for_good(
                Cause::Quota,
                format!("{message} (retry after {} seconds)", wait.as_secs()),
            ),
            (Cause::Transport | Cause::Overload, _) if is_final => {
                Self::for_good(Cause::Sample, message)
            }
            _ => Self {
                fault: Fault { cause, message },
                retry: wait.map_or(Retry::WithBackoff, Retry::After),
            },
        }
    }
}

/// Null if the body holds none. Gemini wraps it in a list, and OpenRouter may put it in a choice.
pub fn error_in(body: &Value) -> &Value {
    let places = ["/error", "/0/error", "/choices/0/error"];
    let mut errors = places.iter().filter_map(|place| body.pointer(place));
    errors.find(|error| error.is_object() || error.is_string()).unwrap_or(&Value::Null)
}

/// An error as text, without the fields in which a server quotes the request or the model.
fn own_words(error: &Value) -> String {
    let mut error = error.clone();
    for quote in ["/failed_generation", "/metadata/flagged_input"] {
        if let Some(text) = error.pointer_mut(quote) {
            *text = Value::Null;
        }
    }
    error.to_string()
}

/// Google gives the wait in the body, as in `"retryDelay": "12s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|it| it["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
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
