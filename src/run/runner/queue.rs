//! The samples of a wave that are yet to start, and the caps that they must fit.

use crate::run::results::ScoredRun;
use crate::run::store::Manifest;
use crate::statistics::{Group, Slot, Stop, Verdict};
use std::collections::VecDeque;

#[derive(Debug, Clone, Default)]
pub struct Caps {
    pub jobs: Option<usize>,
    /// For the whole run, what is already stored included.
    pub samples: Option<usize>,
    pub cost: Option<f64>,
    pub wait_for_quota: bool,
}

impl Caps {
    /// Whether the user has said how much the run may take.
    pub fn are_given(&self) -> bool {
        self.samples.is_some() || self.cost.is_some()
    }

    /// Lets the follow-up of an inconclusive run, which has had `taken` samples, go on up to these caps.
    /// A cap on cost alone allows as many samples again.
    pub(super) fn extend(&self, manifest: &mut Manifest, taken: usize) {
        if self.are_given() && manifest.stored_verdict() == Some(Verdict::Inconclusive) {
            manifest.plan.extend(taken, self.samples.unwrap_or(2 * taken));
        }
    }
}

pub enum Next {
    Sample(Slot),
    /// What the samples under way cost will decide.
    Wait,
    Nothing,
}

pub struct Queue {
    caps: Caps,
    waiting: VecDeque<Group>,
    /// The rest of the group that was let in last.
    admitted: VecDeque<Slot>,
    /// The samples that the run holds.
    stored: usize,
    /// Those that are let in or under way.
    unfinished: usize,
    cost: f64,
    dearest: Option<f64>,
    stop: Option<Stop>,
}

impl Queue {
    pub fn new(caps: Caps, so_far: &ScoredRun) -> Self {
        Self {
            caps,
            waiting: VecDeque::new(),
            admitted: VecDeque::new(),
            stored: so_far
                .samples
                .keys()
                .filter(|slot| so_far.trials.get(**slot).is_some())
                .count(),
            unfinished: 0,
            cost: so_far.cost.unwrap_or(0.0),
            dearest: so_far.dearest(),
            stop: None,
        }
    }

    pub fn start_wave(&mut self, groups: Vec<Group>) {
        self.waiting = groups.into();
        self.admitted.clear();
        self.unfinished = 0;
    }

    /// Why the wave ended early, if it did.
    pub fn end_wave(&mut self) -> Option<Stop> {
        self.stop.take()
    }

    /// A group is let in whole, and only if it fits the caps even at the dearest price yet seen.
    pub fn next(&mut self) -> Next {
        if let Some(slot) = self.admitted.pop_front() {
            return Next::Sample(slot);
        }
        let Some(size) = self.waiting.front().map(Vec::len).filter(|_| self.stop.is_none()) else {
            return Next::Nothing;
        };
        if let Some(cap) =
            self.caps.samples.filter(|cap| self.stored + self.unfinished + size > *cap)
        {
            self.stop_after_admitted(Stop::Cap(format!("--max-samples {cap}")));
            return Next::Nothing;
        }
        if let Some(cap) = self.caps.cost {
            let at_most =
                self.dearest.map(|dearest| self.cost + dearest * (self.unfinished + size) as f64);
            let is_over = at_most.is_some_and(|cost| cost > cap + 1e-9);
            if self.unfinished > 0 && (is_over || at_most.is_none()) {
                return Next::Wait;
            }
            if is_over {
                self.stop_after_admitted(Stop::Cap(format!("--max-cost {cap}")));
                return Next::Nothing;
            }
        }
        self.admitted = self.waiting.pop_front().unwrap_or_default().into();
        self.unfinished += size;
        self.next()
    }

    /// Counts what a sample cost, whether or not it is kept.
    pub fn pay(&mut self, cost: Option<f64>) {
        self.cost += cost.unwrap_or(0.0);
        self.dearest = self.dearest.into_iter().chain(cost).reduce(f64::max);
    }

    pub fn keep_one(&mut self) {
        self.unfinished -= 1;
        self.stored += 1;
    }

    pub fn lose_one(&mut self) {
        self.unfinished -= 1;
    }

    pub fn has_groups_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Whether the wave is ending for any reason but a cap.
    pub fn has_failed(&self) -> bool {
        !matches!(self.stop, None | Some(Stop::Cap(_)))
    }

    /// Lets no more groups in, so that the arms stay balanced.
    pub fn stop_after_admitted(&mut self, stop: Stop) {
        self.stop.get_or_insert(stop);
    }

    /// Starts nothing more, not even the rest of a group.
    pub fn halt(&mut self, stop: Stop) {
        self.admitted.clear();
        if !self.has_failed() {
            self.stop = Some(stop);
        }
    }
}
