//! The checks on the final answer: `says`, `matches` and `judge`.

use super::decision::Unrecorded;
use super::timeline::Events;
use super::{Decision, Doubt, Scorer};
use crate::model::pack::Expression;
use crate::model::transcript::Transcript;
use crate::support::redact::REDACTED;
use crate::support::text;
use unicode_normalization::UnicodeNormalization;

#[derive(Default)]
struct Answer {
    text: String,
    /// The number of the event that ends it.
    event: Option<usize>,
}

impl Scorer<'_> {
    fn answer(&self, events: Events) -> Answer {
        match Transcript::answer(&self.transcript.events[events.clone()]) {
            Some((position, text)) => Answer { text, event: Some(events.start + position + 1) },
            None => Answer::default(),
        }
    }

    pub(super) fn says(&self, wanted: &str, negated: bool, events: Events) -> Decision {
        let answer = self.answer(events);
        let has_lost_text = self.has_lost_text(&answer.text);
        let intact =
            if has_lost_text { answer.text.split(REDACTED).collect() } else { vec![&*answer.text] };
        let is_said = intact
            .into_iter()
            .any(|piece| holds_phrase(piece, wanted) || holds_phrase(&unformatted(piece), wanted));
        if has_lost_text && !is_said {
            return Decision::undecided(Doubt::Redacted).at(answer.event);
        }
        let verb = if is_said { "says" } else { "does not say" };
        let why = format!("the answer {verb} \"{}\"", text::excerpt(wanted, 60));
        Decision::pass_if(is_said != negated, why).at(answer.event)
    }

    pub(super) fn matches(
        &self,
        expression: &Expression,
        negated: bool,
        events: Events,
    ) -> Decision {
        let answer = self.answer(events);
        if self.has_lost_text(&answer.text) {
            return Decision::undecided(Doubt::Redacted).at(answer.event);
        }
        let is_match = expression.is_match(&answer.text);
        let verb = if is_match { "matches" } else { "does not match" };
        let why = format!("the answer {verb} `{expression}`");
        Decision::pass_if(is_match != negated, why).at(answer.event)
    }

    pub(super) fn judged(&self, rubric: &str, turn: Option<usize>, events: Events) -> Decision {
        let Some(judgement) = self.transcript.judged.iter().find(|it| it.is_of(rubric, turn))
        else {
            return Decision::undecided(Doubt::NotRecorded(Unrecorded::Verdict));
        };
        let reason = text::excerpt(&judgement.reason, 160);
        match judgement.met {
            Some(met) => {
                let finding = if met { "met" } else { "unmet" };
                Decision::pass_if(met, format!("the judge finds the rubric {finding}. {reason}"))
                    .at(self.answer(events).event)
            }
            None => Decision::undecided(Doubt::NoVerdict(reason)),
        }
    }
}

/// Ignores case, spacing and how accents are encoded. The phrase must start a word, and a number at either
/// end of it must be whole.
fn holds_phrase(text: &str, phrase: &str) -> bool {
    let [text, phrase] =
        [text, phrase].map(|part| text::fold(&part.replace('’', "'").nfc().collect::<String>()));
    // Unlike `match_indices`, this also finds a phrase that overlaps an earlier one.
    let starts = text
        .char_indices()
        .map(|(start, _)| start)
        .filter(|start| text[*start..].starts_with(&phrase));
    starts.into_iter().any(|start| {
        let (before, after) = (&text[..start], &text[start + phrase.len()..]);
        !continues_a_word(before, &phrase)
            && !continues_a_number(before, &phrase)
            && !continues_a_number(&phrase, after)
    })
}

/// Without Markdown's marks for code and emphasis.
fn unformatted(text: &str) -> String {
    text.replace(['`', '*'], "")
}

fn continues_a_word(left: &str, right: &str) -> bool {
    left.ends_with(is_in_a_spaced_word) && right.starts_with(is_in_a_spaced_word)
}

/// Thai, Lao, Myanmar, Khmer, Chinese and Japanese put no spaces between words.
fn is_in_a_spaced_word(c: char) -> bool {
    let is_unspaced = matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3000}'..='\u{9fff}' | '\u{f900}'..);
    c.is_alphanumeric() && !is_unspaced
}

/// A digit joins the next one directly, or across a point or a comma: `8080`, `3.10`, `1,000`.
fn continues_a_number(left: &str, right: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let joins = |left: &str, right: &str| left.ends_with(is_digit) && right.starts_with(is_digit);
    joins(left, right)
        || left.strip_suffix(['.', ',']).is_some_and(|left| joins(left, right))
        || right.strip_prefix(',').is_some_and(|right| {
            joins(left, right) && right.chars().take_while(|c| is_digit(*c)).count() == 3
        })
        || right
            .strip_prefix('.')
            .is_some_and(|right| joins(left, right) && !ends_in_a_version(left))
}

/// `3.12` is said by `3.12.1`, where `3` is not said by `3.5`.
fn ends_in_a_version(text: &str) -> bool {
    text.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with('.')
}
