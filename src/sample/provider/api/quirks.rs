//! Where servers of one API disagree. A server's own refusal says which kind it is.

use crate::model::config::{Api, ApiConfig};
use crate::support::text::static_regex;
use serde_json::{Map, Value};

/// A change to every request, for a server that refused it as it was.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quirk {
    /// OpenAI's reasoning models refuse `max_tokens`, and other servers ignore the newer name.
    NewerNameForTheLimit,
    /// A model that does not reason.
    NoReasoningToInclude,
}

impl Quirk {
    pub fn named_in(refusal: &str) -> Option<Self> {
        let refusal = refusal.to_lowercase();
        if refusal.contains("max_completion_tokens") {
            return Some(Self::NewerNameForTheLimit);
        }
        refusal.contains("encrypted content is not supported").then_some(Self::NoReasoningToInclude)
    }

    /// Whether it changed anything.
    pub fn apply(self, request: &mut Map<String, Value>) -> bool {
        match self {
            Self::NewerNameForTheLimit => {
                let Some(limit) = request.remove("max_tokens") else { return false };
                request.insert("max_completion_tokens".into(), limit);
                true
            }
            Self::NoReasoningToInclude => request.remove("include").is_some(),
        }
    }
}

/// What the user can change about a refusal that only they can settle.
pub fn advice(config: &ApiConfig, refusal: &str) -> Option<&'static str> {
    let refusal = refusal.to_lowercase();
    let names_responses = refusal.contains("/responses") || refusal.contains("responses api");
    if config.api == Api::Openai && names_responses {
        return Some("set `api: responses` for this model");
    }
    let is_about_temperature = config.temperature.is_some() && refusal.contains("temperature");
    is_about_temperature.then_some("remove `temperature`, which this model does not take")
}

/// A local server may leave the model's reasoning at the start of its text. The opening tag is missing
/// if the template wrote it, and the closing one if the reply was cut off.
pub fn without_reasoning(text: &str) -> &str {
    static_regex!(
        TAGGED,
        r"(?s)\A\s*<(think|thinking|thought)>.*?(</(think|thinking|thought)>\s*|\z)"
    );
    static_regex!(ONLY_CLOSED, r"(?s)\A.*?</think>[ \t]*(\r?\n\s*|\z)");
    let unopened = || ONLY_CLOSED.find(text).filter(|it| !it.as_str().contains("<think>"));
    TAGGED.find(text).or_else(unopened).map_or(text, |reasoning| &text[reasoning.end()..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn reasoning_is_taken_off_the_start_of_an_answer_and_nowhere_else() {
        let about_tags = "Wrap it in `<think>` and `</think>`, as in <think>this</think>\n";
        for (text, answer) in [
            ("<think>Spaces?</think>\nTabs.", "Tabs."),
            ("\n<thinking>a\nb</thinking>Tabs.", "Tabs."),
            ("Spaces? No.\n</think>\n\nTabs.", "Tabs."),
            ("<think>Spaces, or", ""),
            (about_tags, about_tags),
        ] {
            assert_eq!(super::without_reasoning(text), answer);
        }
    }
}
