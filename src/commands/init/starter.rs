//! A task that `init` draws from one row of a router, with the fixtures that prove it.

use crate::commands::author::{DraftFixture, DraftTask, in_reading_order, mapping};
use crate::model::instructions::Loaded;
use crate::model::instructions::rules::Occurrence;
use crate::support::text;
use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Value, json};

/// The name of the one check of such a task.
const CHECK: &str = "route";
const LONGEST_QUOTE: usize = 200;

pub struct Starter {
    pub id: String,
    pub prompt: String,
    /// The check that the agent followed the route.
    pub check: Value,
    /// The event of an agent that follows it.
    pub following: Value,
    pub rule: Origin,
}

pub struct Origin {
    /// As FILE:LINE.
    pub place: String,
    quote: String,
}

impl Origin {
    pub fn of(file: &Loaded, rule: &Occurrence) -> Self {
        let quote =
            text::excerpt(&rule.words, LONGEST_QUOTE).trim_end_matches('…').trim().to_owned();
        Self { place: format!("{}:{}", file.path, rule.line), quote }
    }
}

impl Starter {
    pub fn draft(&self) -> Result<DraftTask> {
        let mut check = in_reading_order(&self.check);
        check.insert("rule", self.rule.quote.as_str().into());
        let checks = mapping(IndexMap::from([(CHECK, check)]))?;
        let mut task = DraftTask::new(&self.id, &self.prompt, checks);
        task.note = format!("From {}", self.rule.place);

        let events = |action: &Value| json!([action, { "say": "Done." }]);
        let follows = vec![("events", events(&self.following))];
        let breaks = vec![("fails", json!([CHECK])), ("events", events(&json!({ "run": "ls" })))];
        for (name, keys) in [("follows-the-rule", follows), ("breaks-the-rule", breaks)] {
            let keys = mapping(keys.into_iter().collect::<IndexMap<_, _>>())?;
            task.fixtures.push(DraftFixture { name: name.into(), keys });
        }
        Ok(task)
    }
}
