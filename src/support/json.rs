//! JSON as programs print it.

use crate::support::text::static_regex;
use regex::Captures;
use serde::de::DeserializeOwned;

/// Parses JSON in which a string may hold half of an emoji, which becomes U+FFFD.
///
/// JavaScript cuts strings between the two halves of a surrogate pair, and prints the half that is
/// left as an escape, which `serde_json` refuses.
pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    // An escaped backslash and a whole pair are matched too, so that no part of them is taken for a half.
    static_regex!(
        ESCAPE,
        r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?<half>\\ud[89a-f][0-9a-f]{2})"
    );
    serde_json::from_str(text).or_else(|_| {
        let mended = ESCAPE.replace_all(text, |escape: &Captures| match escape.name("half") {
            Some(_) => r"\ufffd".to_owned(),
            None => escape[0].to_owned(),
        });
        serde_json::from_str(&mended)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_half_that_stands_alone_is_replaced() {
        let parsed: String = super::parse(r#""\ude00 \ud83d\ud83d\ude00 \\ud83d \uD83D""#).unwrap();
        assert_eq!(parsed, "\u{fffd} \u{fffd}😀 \\ud83d \u{fffd}");
        assert!(super::parse::<String>(r#""\ud83d"#).is_err());
    }
}
