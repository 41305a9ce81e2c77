//! Finds the comments that were probably meant as text. In `prompt: Close issue #42`, YAML takes
//! `#42` for a comment.

use crate::support::text::static_regex;

/// The ends of lines that would be comments if they stood outside quotes, each with what precedes it.
pub struct Comments<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Comments<'a> {
    /// People start a real comment with `# ` and a word, so those are left out.
    pub fn that_read_as_text(yaml: &'a str) -> Self {
        static_regex!(STARTS_AS_TEXT, r"^#([^\s#]| \d)");
        let split = yaml.lines().filter_map(|line| line.find(" #").map(|at| line.split_at(at)));
        let trimmed = split.map(|(before, comment)| (before.trim(), comment.trim()));
        let as_text = trimmed
            .filter(|(before, comment)| !before.is_empty() && STARTS_AS_TEXT.is_match(comment));
        Self(as_text.collect())
    }

    /// The comment at which this value of the file ended, if one of these ended it.
    pub fn after(&self, value: &str) -> Option<&'a str> {
        let ends_the_value = |before: &str| match before.strip_suffix(value) {
            Some(key) => key.trim_end().ends_with([':', '-']) || key.is_empty(),
            // The value is folded over several lines, and this is its last.
            None => value.strip_suffix(before).is_some_and(|start| start.ends_with(' ')),
        };
        self.0.iter().find(|(before, _)| ends_the_value(before)).map(|(_, comment)| *comment)
    }
}
