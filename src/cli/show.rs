//! `prunecheck show`.

use super::FOUND_NOTHING;
use crate::compare::trials::{HEAD, Slot};
use crate::compare::{Entry, Ledger};
use crate::report::{Format, sample::Shown};
use crate::store::Run;
use crate::{score, text};
use anyhow::{Context, Result};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck show                  the latest run's first failure at head\n  prunecheck show 17\n  prunecheck show add-migration"
)]
pub struct Show {
    /// A sample's number, or a task: its first failure at head is shown
    sample: Option<String>,
    /// A stored run's folder or name
    #[arg(default_value = "latest")]
    run: String,
}

impl Show {
    pub fn run(self, format: Format) -> Result<u8> {
        let folder = super::eval_folder()?;
        let ledger = super::report::read(&folder, Run::find(&folder, &self.run)?)?;
        let (slot, entry) = pick(&ledger, self.sample.as_deref())?;
        super::emit(&Shown::new(&ledger, slot.task, slot.arm, entry)?, format)?;
        Ok(FOUND_NOTHING)
    }
}

/// The sample with this number, or the most telling one of this task or of the whole run.
pub fn pick<'a>(ledger: &'a Ledger, name: Option<&str>) -> Result<(&'a Slot, &'a Entry)> {
    let is_named = |(slot, entry): &(&Slot, &Entry)| {
        let task = &ledger.tasks[slot.task];
        name.is_none_or(|name| {
            name.parse() == Ok(entry.number) || task.id == name || task.name() == name
        })
    };
    let interest = |(slot, entry): &(&Slot, &Entry)| {
        let passed = entry.outcome.passes(score::all(&ledger.tasks[slot.task]));
        (slot.arm != HEAD, passed != Some(false), passed.is_some(), entry.number)
    };
    ledger.entries.iter().filter(is_named).min_by_key(interest).with_context(|| {
        let (name, last) = (
            name.unwrap_or_default(),
            ledger.entries.values().map(|entry| entry.number).max().unwrap_or(0),
        );
        let tasks = text::suggest(name, ledger.tasks.iter().map(|task| task.id.as_str()));
        format!("the run has no sample `{name}`; give a number up to {last}, or a task ({tasks})")
    })
}
