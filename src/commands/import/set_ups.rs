//! Tells a key that changes how a case runs from one that is only a note.
//!
//! People add keys of their own to these files. A case that is imported without its project or its
//! set-up would test something else, so such a case is left out.

use crate::support::text::static_regex;
use serde_json::Value;

/// The words that make a key of a case a set-up, in the singular.
const OF_A_CASE: &str = "context setup system turn message history conversation fixture project repo \
                         repository workspace workdir cwd dir directory folder scaffold env environment \
                         mock attachment file seed";
/// The keys beside the list of cases that are a set-up for all of them.
const OF_A_FILE: &str =
    "setup setup_script system system_prompt fixture workspace workdir cwd scaffold env mocks";

/// Whether a key that `import` does not read sets a case up. `is_a_folder` looks a path up from the case.
pub fn sets_up_a_case(key: &str, value: &Value, is_a_folder: impl Fn(&str) -> bool) -> bool {
    static_regex!(WORD, r"[A-Z]?[a-z]+|[A-Z]+");
    // `expected_files` and the like describe the result.
    let is_named_so = !key.starts_with("expect")
        && WORD.find_iter(key).any(|word| {
            let word = word.as_str().to_lowercase();
            OF_A_CASE.split(' ').any(|it| it == word || Some(it) == word.strip_suffix('s'))
        });
    let is_a_place =
        |text: &str| text.starts_with("~/") || text.starts_with("../") || is_a_folder(text);
    !is_empty(value) && (is_named_so || value.as_str().is_some_and(is_a_place))
}

/// The key beside a file's list of cases that sets all of them up, if there is one.
pub fn of_a_file(whole: &Value) -> Option<&'static str> {
    OF_A_FILE.split(' ').find(|key| !is_empty(&whole[key]))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(true) | Value::Number(_) => false,
    }
}
