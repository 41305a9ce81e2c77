//! Takes the secrets out of a report before any format escapes, wraps or cuts its text.

use super::sample::{Column, Shown};
use super::{Block, Case, Document, Table};
use crate::support::secrets::{hidden, hide_in};
use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use std::borrow::Cow;

impl Document {
    pub fn without_secrets(mut self) -> Self {
        self.0.iter_mut().for_each(hide_in_block);
        self
    }
}

impl Table {
    pub(super) fn without_secrets(mut self) -> Self {
        self.rows.iter_mut().flatten().for_each(hide_in);
        self
    }
}

impl Case {
    pub(super) fn without_secrets(mut self) -> Self {
        [&mut self.name, &mut self.message].into_iter().for_each(hide_in);
        self
    }
}

/// A report as JSON. Its `patch` stays as it is, since git would not apply it otherwise.
pub(super) fn json(report: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string_pretty(report)?;
    if let Cow::Borrowed(_) = hidden(&text) {
        return Ok(text);
    }
    let mut value = serde_json::to_value(report)?;
    hide_in_json(&mut value);
    Ok(serde_json::to_string_pretty(&value)?)
}

fn hide_in_json(value: &mut Value) {
    match value {
        Value::String(text) => hide_in(text),
        Value::Array(items) => items.iter_mut().for_each(hide_in_json),
        Value::Object(map) => {
            let fields = map.iter_mut().filter(|(key, _)| *key != "patch");
            fields.for_each(|(_, field)| hide_in_json(field));
        }
        _ => {}
    }
}

fn hide_in_block(block: &mut Block) {
    match block {
        Block::Headline(_, text) | Block::Heading(text) | Block::Text(text) | Block::Code(text) => {
            hide_in(text)
        }
        Block::Next(purpose, command) => [purpose, command].into_iter().for_each(hide_in),
        Block::Bullets(items) => items.iter_mut().for_each(hide_in),
        Block::Table(table) => *table = std::mem::take(table).without_secrets(),
        Block::Fold(fold) => {
            hide_in(&mut fold.title);
            fold.blocks.iter_mut().for_each(hide_in_block);
        }
        Block::Diff(diff) => {
            for line in &mut diff.lines {
                hide_in(&mut line.text);
                line.marks.iter_mut().for_each(|mark| hide_in(&mut mark.detail));
            }
        }
        Block::Tasks(cards) => {
            cards.all.iter_mut().flat_map(|card| &mut card.blocks).for_each(hide_in_block)
        }
        Block::Samples(columns) => {
            columns.iter_mut().flat_map(|Column { samples, .. }| samples).for_each(hide_in_sample)
        }
        // A chart holds only figures and the names of commits.
        Block::Trend(_) => {}
    }
}

fn hide_in_sample(sample: &mut Shown) {
    sample.reasons.iter_mut().for_each(|(_, text)| hide_in(text));
    sample.steps.iter_mut().for_each(|step| hide_in(&mut step.text));
    sample.changes.iter_mut().for_each(|(_, lines)| hide_in(lines));
}
