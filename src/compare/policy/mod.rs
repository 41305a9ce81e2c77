//! What to sample next, as a function of the outcomes so far and nothing else.
//!
//! A live run, a resumed run, a report and the calibration benchmark all drive this one machine.
//! docs/statistics.md gives the argument for its error rate.

mod belief;
mod inquiry;
mod pack_test;
pub mod threshold;

pub use belief::Belief;

use super::fixed::{self, ALPHA, Change, Evidence};
use super::trials::{BASE, CONTROL, Direction, Group, HEAD, Slot, TaskTrials};
use crate::store::Design;
use inquiry::{Inquiry, Stage};
use pack_test::PackTest;

/// Raise this with any change to what the policy asks for: a stored run's follow-up can be judged
/// only by the policy that chose it.
pub const VERSION: u32 = 1;

/// The part of the run's alpha that goes to gains.
const GAIN_ALPHA: f64 = 0.01;

/// The part of the tasks' alpha that goes to their first rounds, when those could use it.
const FIRST_ROUNDS_SHARE: f64 = 0.3;

#[derive(Debug, Clone, Copy)]
pub struct Plan {
    pub design: Design,
    /// Whether there is a base to compare with.
    pub compares: bool,
    pub control: bool,
    /// The most samples that follow-up may add.
    pub cap: usize,
}

impl Plan {
    pub fn new(design: Design, compares: bool, control: bool, trials: &[TaskTrials]) -> Self {
        let rounds = trials.iter().map(|task| task.rounds as usize);
        let (all, most) = (rounds.clone().sum::<usize>(), rounds.max().unwrap_or(0).max(3));
        let all = all.max(3 * trials.len());
        let cap = match design {
            Design::Fixed => 0,
            _ if compares => 6 * all + 70 * most,
            _ => 4 * all + 10 * most,
        };
        Self { design, compares, control, cap }
    }

    /// The arms that every task gets N samples in.
    pub fn arms(&self) -> &'static [usize] {
        match (self.compares && self.design != Design::Quick, self.control) {
            (true, true) => &[BASE, HEAD, CONTROL],
            (true, false) => &[BASE, HEAD],
            (false, true) => &[HEAD, CONTROL],
            (false, false) => &[HEAD],
        }
    }

    /// The first N rounds, round by round, so that the arms are interleaved.
    pub fn first_rounds(&self, trials: &[TaskTrials]) -> Vec<Group> {
        let most = trials.iter().map(|task| task.rounds).max().unwrap_or(0);
        let round = |round| {
            let tasks = (0..trials.len()).filter(move |task| round < trials[*task].rounds);
            tasks
                .map(move |task| self.arms().iter().map(|&arm| Slot { task, arm, round }).collect())
        };
        (0..most).flat_map(round).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    FirstRounds,
    /// More rounds of every task, while the pack as a whole seems to have moved.
    Pack,
    /// Single samples that clear most differences cheaply, and prove nothing.
    Triage,
    /// Fresh pairs, for the differences that are left.
    Confirm,
    Threshold,
    Done,
}

pub struct Policy {
    plan: Plan,
    phase: Phase,
    /// What has been asked for and not yet taken into account.
    wave: Vec<Group>,
    /// For each task, the next unused round of base and of head.
    next: Vec<[u32; 2]>,
    spent: usize,
    /// Indexed by direction.
    evidence: [Evidence; 2],
    /// Each direction's alpha for confirming tasks.
    alpha: [f64; 2],
    pack: Option<PackTest>,
    inquiries: Vec<Inquiry>,
}

impl Policy {
    pub fn new(plan: Plan, trials: &[TaskTrials]) -> Self {
        let has_base = plan.arms().contains(&BASE);
        let nothing =
            Evidence { tasks: vec![Change::NotDetected; trials.len()], pack: Change::NotDetected };
        Self {
            plan,
            phase: Phase::FirstRounds,
            wave: plan.first_rounds(trials),
            next: trials
                .iter()
                .map(|task| [if has_base { task.rounds } else { 0 }, task.rounds])
                .collect(),
            spent: 0,
            evidence: [nothing.clone(), nothing],
            alpha: [0.0; 2],
            pack: None,
            inquiries: Vec::new(),
        }
    }

    /// The samples that are wanted now; none once the design is complete.
    pub fn wanted(&mut self, trials: &[TaskTrials]) -> Vec<Group> {
        let is_missing = |slot: &Slot| trials[slot.task].get(slot.arm, slot.round).is_none();
        loop {
            let (waiting, arrived): (Vec<Group>, Vec<Group>) = std::mem::take(&mut self.wave)
                .into_iter()
                .partition(|group| group.iter().any(is_missing));
            self.wave = waiting;
            arrived.iter().for_each(|group| self.absorb(group, trials));
            if !self.wave.is_empty() || self.phase == Phase::Done {
                return self
                    .wave
                    .iter()
                    .map(|group| group.iter().copied().filter(is_missing).collect())
                    .collect();
            }
            self.advance(trials);
        }
    }

    pub fn is_following_up(&self) -> bool {
        self.phase > Phase::FirstRounds
    }

    /// What can be said now. Whatever is still open is suspect.
    pub fn evidence(&self, trials: &[TaskTrials], direction: Direction) -> Evidence {
        if self.plan.design == Design::Fixed && self.plan.compares {
            return fixed::evidence(trials, direction);
        }
        let mut evidence = self.evidence[direction as usize].clone();
        for inquiry in self.inquiries.iter().filter(|inquiry| inquiry.direction == direction) {
            evidence.tasks[inquiry.task] = inquiry.change();
        }
        if let Some(test) = self.pack.as_ref().filter(|test| test.direction == direction) {
            evidence.pack = test.change();
        }
        evidence
    }

    fn absorb(&mut self, group: &Group, trials: &[TaskTrials]) {
        if self.phase == Phase::FirstRounds {
            return;
        }
        let (at, task) = (group[0].task, &trials[group[0].task]);
        group.iter().for_each(|slot| self.next[at][slot.arm] = slot.round + 1);
        let start = self.inquiries.partition_point(|inquiry| inquiry.task < at);
        for inquiry in self.inquiries[start..].iter_mut().take_while(|inquiry| inquiry.task == at) {
            inquiry.observe(task, self.next[at]);
        }
    }

    /// Plans the next wave, or moves to the next phase.
    fn advance(&mut self, trials: &[TaskTrials]) {
        let wave = match self.phase {
            Phase::FirstRounds => Vec::new(),
            Phase::Pack => self.pack_wave(trials),
            Phase::Triage => self.inquiry_wave(Stage::Triage),
            Phase::Confirm => self.inquiry_wave(Stage::Confirm),
            Phase::Threshold => {
                let short = |at: &usize| {
                    threshold::wants_more(&trials[*at], self.plan.compares, self.next[*at][HEAD])
                };
                (0..trials.len()).filter(short).map(|task| self.group(task, &[HEAD], 0)).collect()
            }
            Phase::Done => return,
        };
        for group in wave {
            if self.spent + group.len() <= self.plan.cap {
                self.spent += group.len();
                self.wave.push(group);
            }
        }
        if !self.wave.is_empty() {
            return;
        }
        self.phase = match self.phase {
            Phase::FirstRounds if self.plan.design == Design::Fixed => Phase::Done,
            Phase::FirstRounds if !self.plan.compares => Phase::Threshold,
            Phase::FirstRounds => {
                self.judge_first_rounds(trials);
                Phase::Pack
            }
            Phase::Pack => {
                self.open_inquiries(trials);
                Phase::Triage
            }
            Phase::Triage => {
                for direction in Direction::BOTH {
                    let own =
                        self.inquiries.iter_mut().filter(|inquiry| inquiry.direction == direction);
                    Inquiry::share(own, self.alpha[direction as usize]);
                }
                Phase::Confirm
            }
            Phase::Confirm => Phase::Threshold,
            Phase::Threshold | Phase::Done => Phase::Done,
        };
    }

    fn group(&self, task: usize, arms: &[usize], ahead: u32) -> Group {
        arms.iter().map(|&arm| Slot { task, arm, round: self.next[task][arm] + ahead }).collect()
    }

    fn judge_first_rounds(&mut self, trials: &[TaskTrials]) {
        if self.plan.design == Design::Quick {
            self.alpha = [ALPHA, 0.0];
            return;
        }
        let is_pack = trials.iter().filter(|task| task.is_compared()).count() > 1;
        for direction in Direction::BOTH {
            let whole = if direction == Direction::Drop { ALPHA - GAIN_ALPHA } else { GAIN_ALPHA };
            let for_pack = if is_pack { whole / 2.0 } else { 0.0 };
            let for_tasks = whole - for_pack;
            let (changes, testable) =
                fixed::tasks(trials, direction, for_tasks * FIRST_ROUNDS_SHARE);
            let keep =
                |change: Change| if change.is_confirmed() { change } else { Change::NotDetected };
            self.evidence[direction as usize].tasks = changes.into_iter().map(keep).collect();
            self.alpha[direction as usize] =
                for_tasks * if testable { 1.0 - FIRST_ROUNDS_SHARE } else { 1.0 };
            if is_pack && self.pack.is_none() {
                self.pack = PackTest::open(direction, for_pack, trials);
            }
        }
    }

    fn pack_wave(&mut self, trials: &[TaskTrials]) -> Vec<Group> {
        let Some(test) = &mut self.pack else { return Vec::new() };
        if !test.look(trials, &self.next) {
            return Vec::new();
        }
        let rounds = |(at, task): (usize, &TaskTrials)| {
            (0..PackTest::step(task)).map(move |ahead| (at, ahead))
        };
        let places = trials.iter().enumerate().flat_map(rounds);
        let wave: Vec<Group> =
            places.map(|(task, ahead)| self.group(task, &[BASE, HEAD], ahead)).collect();
        if self.spent + 2 * wave.len() <= self.plan.cap { wave } else { Vec::new() }
    }

    fn open_inquiries(&mut self, trials: &[TaskTrials]) {
        let directions = if self.plan.design == Design::Quick {
            &[Direction::Drop][..]
        } else {
            &Direction::BOTH
        };
        for (at, task) in trials.iter().enumerate() {
            for &direction in
                directions.iter().filter(|d| !self.evidence[**d as usize].tasks[at].is_confirmed())
            {
                let settled = self.pack.as_ref().is_some_and(|test| {
                    test.direction == direction && test.change().is_confirmed()
                });
                self.inquiries.extend(Inquiry::open(at, task, direction, self.next[at], settled));
            }
        }
    }

    /// One group for each task that has an inquiry at this stage; two inquiries share it.
    fn inquiry_wave(&mut self, stage: Stage) -> Vec<Group> {
        if self.inquiries.iter().any(Inquiry::is_strong_drop) {
            self.inquiries.iter_mut().for_each(Inquiry::make_way);
        }
        let open = self.inquiries.iter().filter(|inquiry| inquiry.stage == stage);
        let mut wave: Vec<Group> =
            open.map(|inquiry| self.group(inquiry.task, inquiry.arms(), 0)).collect();
        wave.dedup_by_key(|group| group[0].task);
        wave
    }
}

#[cfg(test)]
mod tests;
