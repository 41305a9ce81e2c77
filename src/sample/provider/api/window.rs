//! Notices a server that drops what does not fit its context window, and answers all the same.
//!
//! The only sign is its count of input tokens. A count that looks too low is put to the test: the
//! same prompt with a note before it must be counted as longer.

use crate::model::transcript::{Cause, Fault};
use crate::support::text::thousands;
use serde_json::Value;
use std::sync::Mutex;

/// No window is smaller, so a lower count says something else.
const SMALLEST_WINDOW: u64 = 1024;
/// Characters for each token. English has four or five.
const FEWEST_IN_TEXT: f64 = 2.5;
const SUSPICIOUS: f64 = 5.5;
const IMPOSSIBLE: f64 = 8.0;
/// A cut prompt fills its window to within this many tokens.
const SLACK: u64 = 8;
const NOTE_WORDS: u64 = 100;

#[derive(Default)]
pub struct Window {
    /// The length of the longest prompt that has passed the test.
    known_to_fit: Mutex<u64>,
}

impl Window {
    /// `recount` sends the prompt again after the note that it is given, and returns the server's count.
    pub fn check(
        &self,
        system: &str,
        messages: &[Value],
        tokens: u64,
        recount: impl FnOnce(&str) -> Result<Option<u64>, Fault>,
    ) -> Result<(), Fault> {
        let length = characters(system) + messages.iter().map(characters_in).sum::<u64>();
        if !looks_cut(length, tokens) {
            return Ok(());
        }
        // Held through the test, so that samples side by side do not each pay for one.
        let mut known_to_fit = self.known_to_fit.lock().expect("no worker panics");
        if length <= *known_to_fit {
            return Ok(());
        }
        let again = match recount(&"Note. ".repeat(NOTE_WORDS as usize)) {
            // A server that refuses too long a prompt cuts none.
            Err(fault) if fault.cause == Cause::Sample => None,
            result => result?,
        };
        let is_cut = again.is_some_and(|again| {
            again < tokens + NOTE_WORDS / 2 || length as f64 > IMPOSSIBLE * again as f64
        });
        if is_cut {
            let message = format!(
                "the server cut a prompt of {} characters to {} tokens, so the model did not see all \
                 of it; raise the server's context length",
                thousands(length),
                thousands(tokens)
            );
            return Err(Fault { cause: Cause::Setup, message });
        }
        *known_to_fit = length;
        Ok(())
    }
}

fn looks_cut(length: u64, tokens: u64) -> bool {
    if tokens + SLACK < SMALLEST_WINDOW {
        return false;
    }
    let fills_a_window = [1000, 1024].iter().any(|unit| (tokens + SLACK) % unit <= 2 * SLACK);
    length as f64 / tokens as f64 > if fills_a_window { FEWEST_IN_TEXT } else { SUSPICIOUS }
}

/// A run of one character, such as a table's dashes or an indent, may be a single token, and counts once.
fn characters(text: &str) -> u64 {
    let before = std::iter::once('\0').chain(text.chars());
    text.chars().zip(before).filter(|(this, before)| this != before).count() as u64
}

/// Of a message's text and its tools' results. Reasoning is left out, as servers may leave it out.
fn characters_in(message: &Value) -> u64 {
    match message {
        Value::String(text) => characters(text),
        Value::Array(parts) => parts.iter().map(characters_in).sum(),
        Value::Object(_) if message["type"] != "reasoning" => {
            ["content", "text", "output"].iter().map(|key| characters_in(&message[key])).sum()
        }
        _ => 0,
    }
}
