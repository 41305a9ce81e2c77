//! The progress bar, and Ctrl-C.

use crate::run::runner::Progress;
use crate::statistics::Purpose;
use crate::support::process::Cancel;
use crate::support::text;
use crate::support::text::inert;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// After this, a signal stops the run in good order instead of killing it.
pub fn catch_signals() -> Result<Cancel> {
    let cancel = Cancel::default();
    signal_hook::flag::register(SIGINT, cancel.0.clone())?;
    signal_hook::flag::register(SIGTERM, cancel.0.clone())?;
    if !is_under_nohup() {
        signal_hook::flag::register(SIGHUP, cancel.0.clone())?;
    }
    Ok(cancel)
}

fn is_under_nohup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

/// Draws nothing unless stderr is a terminal.
pub struct Display {
    bar: ProgressBar,
    failed: AtomicUsize,
    errors: AtomicUsize,
}

impl Display {
    pub fn new() -> Self {
        let bar = ProgressBar::new(0).with_finish(ProgressFinish::AndClear);
        let style = ProgressStyle::with_template(
            "{spinner} {prefix} {bar:24} {pos}/{len} {elapsed} {wide_msg}",
        );
        bar.set_style(style.expect("a valid template"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(150));
        }
        Self { bar, failed: AtomicUsize::new(0), errors: AtomicUsize::new(0) }
    }

    pub fn show(&self, progress: Progress) {
        match progress {
            Progress::Preparing => self.bar.set_prefix("Preparing workspaces"),
            Progress::Drafting { turn: 1 } => self.bar.set_prefix("Drafting"),
            Progress::Drafting { .. } => self.bar.set_prefix("Correcting the draft"),
            Progress::Planned { samples, purpose } => {
                self.bar.set_prefix(if purpose == Purpose::FirstRounds {
                    "Sampling"
                } else {
                    "Following up"
                });
                self.bar.set_length(self.bar.position() + samples as u64);
            }
            Progress::Finished { task, passed } => {
                let add = |counter: &AtomicUsize, yes: bool| {
                    counter.fetch_add(yes.into(), Relaxed) + usize::from(yes)
                };
                let (failed, errors) =
                    (add(&self.failed, passed == Some(false)), add(&self.errors, passed.is_none()));
                self.bar.set_message(format!(
                    "{failed} failed, {}; last: {}",
                    text::count(errors, "error"),
                    inert(task)
                ));
                self.bar.inc(1);
            }
            Progress::WaitingForQuota(wait) => self.announce_wait("The quota is spent", wait),
            Progress::WaitingForServer { why, wait } => {
                let why = text::excerpt(why, 120);
                self.announce_wait(&format!("The server is busy ({})", inert(&why)), wait);
            }
        }
    }

    fn announce_wait(&self, why: &str, wait: Duration) {
        let line = format!("{why}; trying again in {} seconds.", wait.as_secs());
        self.bar.suspend(|| super::tell(&line));
    }
}
