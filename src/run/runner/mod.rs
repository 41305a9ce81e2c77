//! Validates a run, and takes the samples that its design asks for. It never prints.

pub mod agreement;
mod conversation;
mod earlier;
mod experiment;
mod forecast;
mod health;
mod inspection;
mod judge;
mod logging;
mod nudges;
mod pool;
mod prompts;
mod providers;
mod queue;
mod resume;
mod sampler;
mod settler;
mod strays;
mod validate;
mod work;

pub use experiment::{Experiment, Request, Selection};
pub use forecast::Forecast;
pub use judge::{Judge, Judging};
pub use pool::Runner;
pub use providers::Providers;
pub use queue::Caps;

use crate::run::store::Conclusion;
use crate::statistics::{Policy, Purpose, Status, Verdict, rule};
use anyhow::Result;
use std::time::Duration;

/// What a progress display needs to know.
#[derive(Debug)]
pub enum Progress<'a> {
    Preparing,
    /// A drafter has been sent its brief, or the errors in its draft.
    Drafting {
        turn: usize,
    },
    /// More samples are about to be taken.
    Planned {
        samples: usize,
        purpose: Purpose,
    },
    /// Pass, fail, or nothing for an error.
    Finished {
        task: &'a str,
        passed: Option<bool>,
    },
    WaitingForQuota(Duration),
    WaitingForServer {
        why: &'a str,
        wait: Duration,
    },
}

pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

impl Runner<'_> {
    /// Samples for `compare` and `run` until the design is complete or something stops it, and stores
    /// the ruling.
    pub fn follow_policy(&mut self) -> Result<()> {
        let plan = self.run.manifest.plan.clone();
        let mut policy = Policy::new(&plan);
        let mut status = Status::Running;
        while status == Status::Running {
            let wanted = policy.wanted(&self.trials);
            if wanted.is_empty() {
                status = Status::Finished;
            } else if let Err(stop) = self.take(wanted, policy.purpose()) {
                status = Status::Stopped(stop);
            }
        }
        let mut ruling = rule(&plan, &self.trials, &status);
        // Errors that left it without a verdict may have been an outage, so it stays open to `--resume`.
        if status == Status::Finished
            && ruling.verdict == Verdict::Incomplete
            && let Some(outage) = self.closing_outage()
        {
            status = Status::Stopped(outage);
            ruling = rule(&plan, &self.trials, &status);
        }
        ruling.rules = self.judge_rules(&ruling);
        self.finish(status, Conclusion::Ruling(ruling))
    }
}
