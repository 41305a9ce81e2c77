//! Which sections of the instructions a task is about. That is looser than testing a rule.

use crate::model::instructions::is_prose;
use crate::model::instructions::rules::{holds, key};
use crate::model::pack::{Action, Command, Task, Test};
use crate::support::text;

/// A heading as `covers` writes it: bare, with its `#` marks, or after its file.
pub(super) fn heading_key(written: &str) -> String {
    key(written.rsplit('#').next().unwrap_or(written))
}

/// What a task says that it covers, and what can be inferred from its checks.
pub struct Claims<'a> {
    task: &'a Task,
    /// Commands, skills' names and expected answers, which a section that asks for them would hold.
    phrases: Vec<String>,
}

impl<'a> Claims<'a> {
    pub fn of(task: &'a Task) -> Self {
        let mut phrases = Vec::new();
        for check in task.all_checks() {
            if let Test::Says(phrase) = &check.test {
                phrases.extend((phrase.len() >= 4).then(|| phrase.clone()));
            }
            phrases.extend(check.actions().iter().filter_map(|action| match action {
                Action::Ran(Command { pattern, .. }) => Some(pattern.to_string()),
                Action::Skill { name, .. } => Some(format!("`{name}`")),
                _ => None,
            }));
        }
        // One short word counts only as code.
        let distinctive =
            |phrase: String| match phrase.contains([' ', '/', '-', '`']) || phrase.len() > 7 {
                true => text::fold(&phrase),
                false => format!("`{}", text::fold(&phrase)),
            };
        Self { task, phrases: phrases.into_iter().map(distinctive).collect() }
    }

    pub fn covers_section(&self, file: &str, headings: &[&str], section: &str) -> bool {
        let folded = text::fold(section);
        let words: Vec<&str> =
            section.split(|c: char| c.is_whitespace() || "`()|".contains(c)).collect();
        let wanted = self.task.all_checks().filter(|check| !check.negated);
        let mut documents = wanted.flat_map(|check| check.actions());
        self.task.covers.iter().any(|written| names_section(written, file, headings))
            || self.task.all_quotes().any(|quote| holds(section, quote))
            || self.phrases.iter().any(|phrase| folded.contains(phrase))
            || documents.any(|action| words.iter().any(|word| action.is_about(word)))
    }
}

fn names_section(written: &str, file: &str, headings: &[&str]) -> bool {
    let own_file = match written.split_once('#') {
        Some((own, _)) => own.trim(),
        None if is_prose(written) => written,
        None => "",
    };
    let mut keys = headings.iter().chain([&file]).map(|heading| heading_key(heading));
    (own_file.is_empty() || own_file == file) && keys.any(|key| key == heading_key(written))
}
