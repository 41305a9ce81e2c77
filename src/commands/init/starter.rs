//! A task that `init` draws from one rule, with the fixtures that prove it.

use crate::commands::author::{DraftFixture, DraftTask, in_reading_order, mapping};
use crate::model::instructions::Loaded;
use crate::model::instructions::rules::Occurrence;
use crate::support::text;
use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Value, json};

const LONGEST_QUOTE: usize = 200;

pub struct Starter {
    pub id: String,
    pub prompt: String,
    /// The rule's check, with its name.
    pub check: (&'static str, Value),
    /// A check that the agent did the job, where doing nothing would pass the other.
    pub job: Option<Value>,
    /// The events of an agent that follows the rule, and of one that breaks it.
    pub passing: Vec<Value>,
    pub failing: Vec<Value>,
    /// Nothing for the example.
    pub rule: Option<Origin>,
}

pub struct Origin {
    /// As FILE:LINE.
    place: String,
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
    pub fn origin(&self) -> &str {
        self.rule.as_ref().map_or("no rule of yours; it is an example", |rule| &rule.place)
    }

    pub fn draft(&self) -> Result<DraftTask> {
        let (name, check) = &self.check;
        let mut check = in_reading_order(check);
        if let Some(rule) = &self.rule {
            check.insert("rule", rule.quote.as_str().into());
        }
        let mut checks = IndexMap::from([(*name, check)]);
        checks.extend(self.job.iter().map(|job| ("done", in_reading_order(job))));

        let mut task = DraftTask::new(&self.id, &self.prompt, mapping(checks)?);
        task.note = format!("From {}", self.origin());
        let said = [json!({ "say": "Done." })];
        let events = |actions: &[Value]| json!([actions, &said].concat());
        let mut fixtures = vec![
            ("follows-the-rule", vec![("events", events(&self.passing))]),
            ("breaks-the-rule", vec![("fails", json!([name])), ("events", events(&self.failing))]),
        ];
        if self.job.is_some() {
            let idle = vec![("fails", json!(["done"])), ("events", json!([{ "run": "ls" }]))];
            fixtures.push(("does-nothing", idle));
        }
        for (name, keys) in fixtures {
            let keys = mapping(keys.into_iter().collect::<IndexMap<_, _>>())?;
            task.fixtures.push(DraftFixture { name: name.into(), keys });
        }
        Ok(task)
    }
}
