//! Who is at fault for an error, from its status and its words. Every provider asks this one table.

use crate::model::transcript::Cause;
use std::ops::RangeInclusive;

/// The errors that a row is about.
enum Status {
    Any,
    /// A CLI often gives only words.
    Unknown,
    In(RangeInclusive<u16>),
    UnknownOrIn(RangeInclusive<u16>),
}

struct Row {
    status: Status,
    /// In lower case. The message must hold one of them, if there are any.
    words: &'static [&'static str],
    cause: Cause,
}

const SPENT: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "credit balance",
    "out of credits",
    "spend cap",
    "spend limit",
    "spending limit",
    "usage limit",
    "hit your limit",
    "perday",
];
/// A request that no sample could make.
const UNSUPPORTED: &[&str] =
    &["not support", "unsupported parameter", "unknown parameter", "max_tokens is too", "--jinja"];
const TOO_LONG: &[&str] = &[
    "context length",
    "context_length",
    "context window",
    "context size",
    "context limit",
    "maximum context",
    "token count",
    "token budget",
    "too many tokens",
    "too long",
    "too large",
];
/// What the model wrote or was given, and the server would not take.
const ILL_FORMED: &[&str] = &[
    "tool call",
    "tool_use_failed",
    "failed_generation",
    "output_parse_failed",
    "invalid_prompt",
    "content policy",
    "usage polic",
    "management policy",
    "policy_violation",
    "bio_policy",
    "filter",
];
const NOT_LOGGED_IN: &[&str] = &[
    "login",
    "log in",
    "logged in",
    "sign in",
    "authenticat",
    "unauthorized",
    "api key",
    "invalid key",
    "refresh token",
];
const BUSY: &[&str] = &["overloaded", "at capacity", "high demand", "server_error", "unavailable"];
const DROPPED: &[&str] =
    &["connect", "stream", "timed out", "timeout", "network", "fetch", "terminated", "socket"];

/// The first row that fits decides.
const TABLE: [Row; 15] = [
    Row { status: Status::Any, words: SPENT, cause: Cause::Quota },
    Row { status: Status::In(402..=402), words: &[], cause: Cause::Quota },
    Row { status: Status::In(429..=429), words: &[], cause: Cause::RateLimit },
    Row { status: Status::Any, words: &["rate limit", "rate_limit"], cause: Cause::RateLimit },
    Row { status: Status::UnknownOrIn(400..=403), words: &["quota"], cause: Cause::Quota },
    Row { status: Status::In(401..=403), words: &[], cause: Cause::Setup },
    Row { status: Status::In(400..=500), words: UNSUPPORTED, cause: Cause::Setup },
    Row { status: Status::UnknownOrIn(400..=500), words: TOO_LONG, cause: Cause::Sample },
    Row { status: Status::UnknownOrIn(400..=500), words: ILL_FORMED, cause: Cause::Sample },
    Row { status: Status::In(413..=413), words: &[], cause: Cause::Sample },
    Row { status: Status::In(408..=409), words: &[], cause: Cause::Transport },
    Row { status: Status::In(500..=599), words: &[], cause: Cause::Overload },
    Row { status: Status::Unknown, words: NOT_LOGGED_IN, cause: Cause::Setup },
    Row { status: Status::Unknown, words: BUSY, cause: Cause::Overload },
    Row { status: Status::Unknown, words: DROPPED, cause: Cause::Transport },
];

impl Status {
    fn takes_in(&self, status: Option<u16>) -> bool {
        match (self, status) {
            (Self::Any, _) | (Self::Unknown | Self::UnknownOrIn(_), None) => true,
            (Self::In(range) | Self::UnknownOrIn(range), Some(status)) => range.contains(&status),
            (Self::In(_), None) | (Self::Unknown, Some(_)) => false,
        }
    }
}

/// Nothing for words that tell nothing. Any other status would be given to every sample.
pub fn cause(status: Option<u16>, message: &str) -> Option<Cause> {
    let message = message.to_lowercase();
    let row = TABLE.iter().find(|row| {
        row.status.takes_in(status)
            && (row.words.is_empty() || row.words.iter().any(|words| message.contains(words)))
    });
    row.map(|row| row.cause).or(status.map(|_| Cause::Setup))
}

#[cfg(test)]
mod tests {
    use crate::model::transcript::Cause::*;

    #[test]
    fn each_error_is_laid_at_the_right_door() {
        let errors = [
            (None, "Your workspace is out of credits.", Some(Quota)),
            (None, "You hit your spend cap set in your workspace.", Some(Quota)),
            (Some(429), r#"{"code":"insufficient_quota"}"#, Some(Quota)),
            (Some(429), "You exceeded your current quota.", Some(RateLimit)),
            (Some(429), "quotaId: GenerateRequestsPerDayPerProject", Some(Quota)),
            (None, "Selected model is at capacity.", Some(Overload)),
            (Some(529), "Overloaded", Some(Overload)),
            (Some(500), "context deadline exceeded", Some(Overload)),
            (Some(400), r#"{"code":"tool_use_failed"}"#, Some(Sample)),
            (Some(400), "The input token count (1300000) exceeds the maximum", Some(Sample)),
            (Some(400), "This model does not support tool calling", Some(Setup)),
            (Some(400), "API key not valid.", Some(Setup)),
            (Some(403), "Denied by the key's filter", Some(Setup)),
            (Some(404), "", Some(Setup)),
            (None, "stream disconnected", Some(Transport)),
            (None, "something else", None),
        ];
        for (status, message, cause) in errors {
            assert_eq!(super::cause(status, message), cause, "{message}");
        }
    }
}
