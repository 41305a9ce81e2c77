//! Takes the samples that the policy asks for. It reports what happens, and never prints.

pub mod agreement;
mod conversation;
mod experiment;
mod forecast;
pub mod judge;
mod pool;
mod resume;
mod sample;

pub use experiment::{Experiment, Request};
pub use forecast::Forecast;
pub use pool::{Caps, Runner};

use crate::compare::Ledger;
use crate::compare::policy::Policy;
use anyhow::Result;
use std::time::Duration;

/// What a progress display needs to know.
#[derive(Debug)]
pub enum Progress<'a> {
    Preparing(&'a str),
    /// More samples are about to be taken.
    Planned {
        samples: usize,
        follow_up: bool,
    },
    /// Pass, fail, or nothing for an error.
    Finished {
        task: &'a str,
        passed: Option<bool>,
    },
    Waiting(Duration),
}

pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

/// Why sampling ended before the design did.
#[derive(Debug, Clone, PartialEq)]
pub enum Stop {
    Interrupted,
    /// `--max-samples` or `--max-cost`.
    Cap(String),
    Quota(String),
    Fault(String),
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Interrupted => f.write_str("it was interrupted"),
            Self::Cap(which) => write!(f, "it reached {which}"),
            Self::Quota(why) => write!(f, "the provider's quota or rate limit was reached ({why})"),
            Self::Fault(why) => f.write_str(why),
        }
    }
}

impl Runner<'_> {
    /// Samples for `compare` and `run` until the design is complete or something stops it.
    pub fn follow_policy(&mut self) -> Result<()> {
        let plan = self.ledger.plan();
        let stop = if self.ledger.run.manifest.shard.is_some() {
            self.take(self.experiment().first_rounds(), false)
        } else {
            let mut policy = Policy::new(plan, &self.ledger.trials);
            loop {
                let wanted = policy.wanted(&self.ledger.trials);
                if wanted.is_empty() {
                    break None;
                }
                if let Some(stop) = self.take(wanted, policy.is_following_up()) {
                    break Some(stop);
                }
            }
        };
        self.finish(stop)
    }

    /// Notes how the run ended. On a full disk that may fail, and the samples stand all the same.
    pub fn finish(&mut self, stop: Option<Stop>) -> Result<()> {
        let Ledger { run, .. } = &mut self.ledger;
        run.manifest.finished = stop.is_none();
        run.manifest.capped = matches!(stop, Some(Stop::Cap(_)));
        run.manifest.stopped = stop.as_ref().map(Stop::to_string);
        run.save().or_else(|error| if stop.is_some() { Ok(()) } else { Err(error) })
    }
}
