//! Tells from a piece's words whether they point at other text.
//!
//! These tests read English, and so can be wrong. They only ever keep a rule, so in doubt they say yes.

use super::{labels, sentences};
use crate::support::text::static_regex;

/// A piece's own words on one line: without its bullet, its marks of emphasis or a block of code that
/// follows them. Each span of code becomes the word "code".
pub fn prose(source: &str) -> String {
    static_regex!(FENCE, r"(?m)^[\s>]*(```|~~~)");
    static_regex!(CODE, r"`[^`]*`");
    static_regex!(MARKUP, r"^([-*+]|\d+[.)])\s+(\[[ xX]\])?|[*_]|(?m:^[ \t]*>)");
    let words = FENCE.split(source).next().unwrap_or_default();
    let words = CODE.replace_all(words, "code");
    MARKUP.replace_all(&words, "").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn first_sentence(prose: &str) -> &str {
    sentences::sentences(prose).next().map_or(prose, |first| &prose[first])
}

/// Whether these words speak of what comes after them, as "The following are forbidden." does.
pub fn points_down(prose: &str) -> bool {
    static_regex!(
        DOWN,
        r"(?i)\b(the following|follows?\W*$|as follows|below)\b|以下|如下|下列|下面|下記"
    );
    DOWN.is_match(prose) || labels::ends_in_a_colon(prose)
}

/// Whether these words may speak of a list, a table or code right after them.
pub fn may_point_down(prose: &str) -> bool {
    static_regex!(NEAR, r"(?i)\b(these|following|here|this (list|table|order))\b|这些");
    NEAR.is_match(prose) || points_down(prose)
}

/// Whether these words name an occasion, to which the sentences after them may be limited.
pub fn sets_a_condition(prose: &str) -> bool {
    static_regex!(
        CONDITION,
        r"(?i)\b(if|when|whenever|unless|in case)\b|(^\W*|[.!?:] )((before|after|while|once|during|until)\b|(for|in|on|to|with|inside|under) [^,]+,)|如果|若|时，|場合"
    );
    CONDITION.is_match(prose)
}

/// Whether these words speak of all that comes before them, as "all of the above" does.
pub fn points_up(prose: &str) -> bool {
    static_regex!(UP, r"(?i)\b(above|aforementioned|preceding)\b|上述|上記");
    static_regex!(PREPOSITION, r"(?i)\babove (\d|(the|an?|each|every|any|all|it|its|code)\b)");
    UP.is_match(&PREPOSITION.replace_all(prose, ""))
}

/// Whether these words make an exception to the rule before them.
pub fn makes_an_exception(prose: &str) -> bool {
    static_regex!(
        EXCEPTION,
        r"(?i)^\W*(except\b|(\S+ ){0,3}(exception|exemption|caveat)s?( \(.*\))?(:| [-–—] | (is|are|to)\b)|例外)"
    );
    EXCEPTION.is_match(prose)
}

/// Whether the start of a paragraph or an item needs the text before it, as "Run it twice." does.
/// A pronoun that comes later in the sentence is taken to mean something in that sentence.
pub fn opens_with_a_reference(prose: &str) -> bool {
    static_regex!(
        REFERENCE,
        r"(?i)^\W*(((do not|don.t|never|always) )?(\w+ )?(it|its|they|them|their|this|that|those|such|both|also)\b|(other|another|next|finally|likewise|similarly|in addition|additionally|the same|the (former|latter))\b)|\b(when|if|after|before|from|for|in|of|with|without) (that|those|such)\b"
    );
    static_regex!(THESE, r"(?i)^\W*(\w+ ){0,3}these\b");
    static_regex!(
        THE_WHOLE,
        r"(?i)\bthis (repo|repository|monorepo|project|codebase|package|file|guide|document|section|directory|folder)\b"
    );
    let sentence = THE_WHOLE.replace_all(first_sentence(prose), "ours");
    REFERENCE.is_match(&sentence)
        || THESE.is_match(&sentence) && !labels::ends_in_a_colon(&sentence)
        || offers_an_alternative(&sentence)
        || makes_an_exception(prose)
        || sentences::leans_back(prose)
}

/// Whether words in the middle of a paragraph need the sentence before them. Any pronoun counts here.
pub fn holds_a_reference(prose: &str) -> bool {
    static_regex!(
        REFERENCE,
        r"(?i)\b(it|its|they|them|their|this|these|those|such|both|also|too|again|then|there|same|the others?|the rest|otherwise)\b"
    );
    REFERENCE.is_match(first_sentence(prose))
        || sentences::may_lean_back(prose)
        || opens_with_a_reference(prose)
}

/// Whether a sentence says "instead", and does not itself say instead of what.
fn offers_an_alternative(sentence: &str) -> bool {
    static_regex!(INSTEAD, r"(?i)^(.*?)\binstead\b( of\b)?");
    INSTEAD.captures(sentence).is_some_and(|it| it.get(2).is_none() && !labels::forbids(&it[1]))
}
