//! One case of another tool, on its way to being a task.

use crate::commands::author::{self, DraftTask, mapping};
use crate::model::outcome::MAX_CHECKS;
use crate::support::text;
use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The parts that cannot be carried over, each with the reason.
pub type Lost = Vec<(String, String)>;

/// The cases that become one pack.
#[derive(Default)]
pub struct Suite {
    pub name: String,
    /// The folders of the skills that they are about.
    pub skills: Vec<String>,
    /// Each by its name in its own file.
    pub cases: Vec<(String, Result<Case>)>,
    pub lost: Lost,
}

#[derive(Default)]
pub struct Case {
    /// What its task is named after, if not after the case itself.
    pub title: Option<String>,
    pub prompt: String,
    pub files: BTreeMap<String, String>,
    /// Other keys of its task.
    pub settings: IndexMap<&'static str, Value>,
    checks: IndexMap<String, Value>,
    pub lost: Lost,
}

impl Case {
    pub fn new(prompt: &str) -> Self {
        Self { prompt: prompt.trim().into(), ..Self::default() }
    }

    /// A name for a check that no other has.
    pub fn free_name(&self, wanted: &str) -> String {
        let is_free = |name: &String| {
            !self.checks.contains_key(name) && name != "edit" && name != "last-edit"
        };
        author::numbered(&text::slug(wanted)).find(is_free).unwrap_or_default()
    }

    /// Adds a check, or else notes why there is none.
    pub fn add(&mut self, name: &str, check: Result<Value>) {
        match check {
            // One place is kept for the check that an answer came.
            Ok(_) if self.checks.len() + 1 >= MAX_CHECKS => {
                self.lose(name, "the task has too many checks")
            }
            Ok(check) => _ = self.checks.insert(self.free_name(name), check),
            Err(why) => self.lose(name, why),
        }
    }

    pub fn lose(&mut self, part: &str, why: impl std::fmt::Display) {
        self.lost.push((text::excerpt(part, 80), why.to_string()));
    }

    pub fn into_task(mut self, name: &str) -> Result<(DraftTask, Lost)> {
        ensure!(!self.prompt.is_empty(), "it has no prompt");
        match self.lost.first() {
            _ if !self.checks.is_empty() => {}
            Some((part, why)) => bail!("none of its checks can be carried over; for {part}, {why}"),
            None => bail!("it has nothing to check, so it could never fail"),
        }
        let is_a_ban = |check: &Value| {
            check.as_object().is_some_and(|it| it.keys().any(|key| key.starts_with("not_")))
        };
        if self.checks.values().all(is_a_ban) {
            self.checks.insert(self.free_name("answers"), json!({ "matches": r"\w" }));
        }
        let id = text::slug(self.title.as_deref().unwrap_or(name));
        let id = if id.starts_with(char::is_numeric) && !id.contains(char::is_alphabetic) {
            format!("case-{id}")
        } else {
            id
        };
        let checks =
            self.checks.iter().map(|(name, check)| (name, author::in_reading_order(check)));
        let mut task =
            DraftTask::new(&id, &self.prompt, mapping(checks.collect::<IndexMap<_, _>>())?);
        self.settings.extend((!self.files.is_empty()).then(|| ("files", json!(self.files))));
        task.keys.extend(mapping(&self.settings)?);
        Ok((task, self.lost))
    }
}

/// A JavaScript pattern with its flags, as a pack's regex.
pub fn regex(pattern: &str, flags: &str) -> Result<String> {
    ensure!(
        flags.chars().all(|flag| "gimsu".contains(flag)),
        "its flags `{flags}` have no counterpart"
    );
    let mut inline: String = "is".chars().filter(|flag| flags.contains(*flag)).collect();
    // In a pack, `^` and `$` match at each line.
    if !flags.contains('m') && pattern.replace("[^", "").replace(r"\$", "").contains(['^', '$']) {
        inline += "-m";
    }
    let pattern = if inline.is_empty() { pattern.into() } else { format!("(?{inline}){pattern}") };
    let Ok(compiled) = regex::Regex::new(&pattern) else {
        bail!(
            "its pattern has look-around, a back-reference or other syntax that a pack's regexes lack"
        );
    };
    ensure!(
        !(compiled.is_match("") && compiled.is_match("any text")),
        "its pattern matches anything"
    );
    Ok(pattern)
}
