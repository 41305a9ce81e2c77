//! The checks on the final answer: `says`, `matches` and `judge`.

use super::decision::Unrecorded;
use super::timeline::Events;
use super::{Decision, Doubt, Scorer};
use crate::pack::Expression;
use crate::text;
use crate::transcript::{REDACTED, Transcript};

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
        let is_said = intact.into_iter().any(|piece| holds_phrase(piece, wanted));
        if has_lost_text && !is_said {
            return Decision::undecided(Doubt::Redacted).at(answer.event);
        }
        let verb = if negated { "says" } else { "does not say" };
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
        let verb = if negated { "matches" } else { "does not match" };
        let why = format!("the answer {verb} `{expression}`");
        Decision::pass_if(expression.is_match(&answer.text) != negated, why).at(answer.event)
    }

    pub(super) fn judged(&self, rubric: &str, turn: Option<usize>, events: Events) -> Decision {
        let Some(judgement) = self.transcript.judged.iter().find(|it| it.is_of(rubric, turn))
        else {
            return Decision::undecided(Doubt::NotRecorded(Unrecorded::Verdict));
        };
        let reason = text::excerpt(&judgement.reason, 160);
        match judgement.met {
            Some(met) => {
                Decision::pass_if(met, format!("the judge finds the rubric unmet. {reason}"))
                    .at(self.answer(events).event)
            }
            None => Decision::undecided(Doubt::NoVerdict(reason)),
        }
    }
}

/// Ignores case and spacing.
fn holds_phrase(text: &str, phrase: &str) -> bool {
    text::fold(text).contains(&text::fold(phrase))
}
