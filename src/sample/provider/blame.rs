//! Who is at fault for an error, from its status and its words. Every provider asks this one table.
//!
//! The words must be a server's or a CLI's own report of an error. What a model wrote or a tool printed
//! may hold any of them.

use crate::model::transcript::Cause;
use regex::bytes::{RegexSet, RegexSetBuilder};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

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
    /// Regexes, one of which must match the message in any letter case. A row with none fits any message.
    words: &'static [&'static str],
    cause: Cause,
}

/// A limit that lasts for hours, or until someone pays.
const SPENT: &[&str] = &[
    "insufficient[ _](quota|balance|credits)",
    "credit balance",
    "out of (credits|(extra )?usage)",
    "spend(ing)? (cap|limit)",
    "usage[ _]limit",
    r"(hit|reached) your (\S+ ){0,3}limit",
    r"(daily|weekly|monthly|\d-hour) (\w+ )?(quota|limit)",
    "per-?day",
    "quota will reset",
    "TerminalQuotaError",
];
/// A limit that soon passes, in words that are like those of a spent quota.
const BRIEF_LIMIT: &[&str] =
    &["not your usage limit", r"your (rate|concurrency|(\S+ )?per.minute(\s\S+)?) limit"];
/// A request that no sample could make.
const UNSUPPORTED: &[&str] =
    &["not support", "(unsupported|unknown) parameter", "max_tokens is too", "--jinja"];
const TOO_LONG: &[&str] = &[
    "context[ _](length|window|size|limit)",
    "maximum context",
    "token (count|budget)",
    "too (many tokens|long|large)",
];
/// What the model wrote or was given, and the server would not take.
const ILL_FORMED: &[&str] = &[
    "tool call",
    "tool_use_failed",
    "failed_generation",
    "output_parse_failed",
    "invalid_prompt",
    "(content|usage|management) polic",
    "policy_violation",
    r"[a-z]_policy\b",
    "filter",
];
/// A moderator's refusal of one request. Some gateways give it the status of a bad key.
const FLAGGED: &[&str] = &["(request|input|prompt|content|message) (was|has been) flagged"];
const NOT_LOGGED_IN: &[&str] = &[
    r"\b(log|logged|sign) ?in\b",
    "authenticat",
    "unauthorized",
    "api key",
    "invalid key",
    "refresh token",
];
const NO_CAPACITY: &[&str] = &["(at|no) capacity"];
const BUSY: &[&str] = &["overloaded", "high demand", "server_error", "unavailable"];
const DROPPED: &[&str] = &[
    r"\b(dis|re)?connect|\bECONN",
    r"\b(stream|network|socket|terminated)\b",
    r"\btimed? ?out\b|\bETIMEDOUT",
    "fetch failed|failed to fetch",
    "failed to get (a )?response",
];

/// The first row that fits decides. A refusal of what the model wrote comes early, since it may quote it.
const TABLE: [Row; 22] = [
    Row { status: Status::In(400..=400), words: UNSUPPORTED, cause: Cause::Setup },
    Row { status: Status::UnknownOrIn(400..=400), words: ILL_FORMED, cause: Cause::Sample },
    Row { status: Status::UnknownOrIn(400..=403), words: FLAGGED, cause: Cause::Sample },
    Row { status: Status::Any, words: BRIEF_LIMIT, cause: Cause::RateLimit },
    Row { status: Status::Any, words: NO_CAPACITY, cause: Cause::Overload },
    Row { status: Status::Any, words: SPENT, cause: Cause::Quota },
    Row { status: Status::In(402..=402), words: &[], cause: Cause::Quota },
    Row { status: Status::In(429..=429), words: &[], cause: Cause::RateLimit },
    Row { status: Status::Any, words: &["rate[ _]limit"], cause: Cause::RateLimit },
    Row { status: Status::UnknownOrIn(400..=403), words: &["quota"], cause: Cause::Quota },
    Row { status: Status::In(401..=403), words: &[], cause: Cause::Setup },
    Row { status: Status::In(400..=500), words: UNSUPPORTED, cause: Cause::Setup },
    Row { status: Status::UnknownOrIn(400..=500), words: TOO_LONG, cause: Cause::Sample },
    Row { status: Status::In(400..=500), words: ILL_FORMED, cause: Cause::Sample },
    Row { status: Status::In(413..=413), words: &[], cause: Cause::Sample },
    Row { status: Status::In(408..=409), words: &[], cause: Cause::Transport },
    Row { status: Status::In(500..=599), words: &[], cause: Cause::Overload },
    Row { status: Status::In(300..=399), words: &[], cause: Cause::Setup },
    Row { status: Status::In(404..=407), words: &[], cause: Cause::Setup },
    Row { status: Status::UnknownOrIn(400..=400), words: NOT_LOGGED_IN, cause: Cause::Setup },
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

/// The cause of an error, or `None` if the table does not know it.
pub fn cause(status: Option<u16>, message: &str) -> Option<Cause> {
    static WORDS: LazyLock<Vec<RegexSet>> = LazyLock::new(|| {
        let compile = |row: &Row| {
            RegexSetBuilder::new(row.words).case_insensitive(true).unicode(false).build()
        };
        TABLE.iter().map(|row| compile(row).expect("valid regexes")).collect()
    });
    let mut rows = TABLE.iter().zip(WORDS.iter());
    let (row, _) = rows.find(|(row, words)| {
        row.status.takes_in(status) && (words.is_empty() || words.is_match(message.as_bytes()))
    })?;
    Some(row.cause)
}

/// The cause of an error that the table does not know. Once the model has answered, the set-up works,
/// and the error may be the instructions' doing.
pub fn unknown(has_reached_the_model: bool) -> Cause {
    if has_reached_the_model { Cause::Sample } else { Cause::Setup }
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
            (None, "API Error: Connection to the API was lost (ECONNRESET).", Some(Transport)),
            (None, "Error: [API Error: terminated]", Some(Transport)),
            (None, "Failed to get response from the AI model; retried 5 times", Some(Transport)),
            (None, "something else", None),
            (Some(400), "something else", None),
            (None, "at emit (node:internal/streams/readable)", None),
            (Some(429), "You've hit your 5-hour limit · resets 7pm (UTC)", Some(Quota)),
            (Some(429), "You've hit your weekly limit", Some(Quota)),
            (Some(429), "You've hit your Opus limit", Some(Quota)),
            (Some(429), "You have exhausted your daily quota on this model.", Some(Quota)),
            (Some(429), "Your quota will reset after 3h2m.", Some(Quota)),
            (Some(429), "Server is limiting requests (not your usage limit)", Some(RateLimit)),
            (Some(429), "You've hit your rate limit.", Some(RateLimit)),
            (Some(429), "TerminalQuotaError: No capacity available for model", Some(Overload)),
            (Some(400), "cyber_policy", Some(Sample)),
            (Some(403), "Your input was flagged for violence", Some(Sample)),
            (Some(400), "Cannot parse the tool call: cat rate_limit.py", Some(Sample)),
        ];
        for (status, message, cause) in errors {
            assert_eq!(super::cause(status, message), cause, "{message}");
        }
    }
}
