//! What to sample next, as a function of the outcomes so far and nothing else.

mod inquiry;
mod pack_test;

use super::exact::{self, Tests};
use super::slot::Direction;
use super::{Change, Design, Evidence, Group, PerArm, PerTask, Plan, Role, Rounds, Slot, TaskId};
use super::{Trials, errors, threshold};
use inquiry::{Inquiry, Stage};
use pack_test::PackTest;

/// Raise this with any change to what the policy or the ablation's search asks for: follow-up can
/// be resumed only by the policy that began it.
pub const POLICY_VERSION: u32 = 2;

/// The part of the run's alpha that goes to gains.
const GAIN_SHARE: f64 = 0.2;

/// The part of the tasks' alpha that goes to their first rounds, when those could use it.
const FIRST_ROUNDS_SHARE: f64 = 0.3;

/// What a wave of samples is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    FirstRounds,
    /// More samples of arms that have had errors, and so may well have more.
    MakingUp,
    FollowUp,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    FirstRounds,
    /// More rounds of every task, while the pack as a whole seems to have moved.
    Pack,
    MakeUp,
    /// Single samples that clear most differences cheaply, and prove nothing.
    Triage,
    /// Fresh pairs, for the differences that are left.
    Confirm,
    Threshold,
    Done,
}

pub struct Policy<'a> {
    plan: &'a Plan,
    phase: Phase,
    /// What has been asked for and not yet taken into account.
    wave: Vec<Group>,
    /// For each task, the next unused round of each arm.
    next: PerTask<PerArm<u32>>,
    spent: usize,
    /// What is settled, besides what `pack` and `inquiries` say.
    settled: Evidence,
    /// The alpha that is left for confirming drops in tasks, and gains.
    alpha_for_drops: f64,
    alpha_for_gains: f64,
    pack: Option<PackTest>,
    /// In the order of their tasks.
    inquiries: Vec<Inquiry>,
}

impl<'a> Policy<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let next = plan.tasks.map(|task| PerArm {
            base: if plan.starts_with_base() { task.rounds } else { 0 },
            head: task.rounds,
        });
        Self {
            plan,
            phase: Phase::FirstRounds,
            wave: plan.first_rounds(),
            next,
            spent: 0,
            settled: Evidence::pending(plan),
            alpha_for_drops: plan.alpha,
            alpha_for_gains: 0.0,
            pack: None,
            inquiries: Vec::new(),
        }
    }

    /// The samples that are wanted now; none once the design is complete.
    pub fn wanted(&mut self, trials: &Trials) -> Vec<Group> {
        loop {
            let mut wanted = Vec::new();
            for group in std::mem::take(&mut self.wave) {
                let missing: Group =
                    group.iter().copied().filter(|slot| trials.get(*slot).is_none()).collect();
                if missing.is_empty() {
                    self.absorb(&group, trials);
                } else {
                    wanted.push(missing);
                    self.wave.push(group);
                }
            }
            if !wanted.is_empty() || self.phase == Phase::Done {
                return wanted;
            }
            self.advance(trials);
        }
    }

    /// What the samples that are wanted now are for.
    pub fn purpose(&self) -> Purpose {
        match self.phase {
            Phase::FirstRounds => Purpose::FirstRounds,
            Phase::MakeUp => Purpose::MakingUp,
            _ => Purpose::FollowUp,
        }
    }

    /// What these outcomes show.
    pub(super) fn evidence(mut self, trials: &Trials) -> Evidence {
        if self.plan.design == Design::Fixed {
            return exact::evidence(self.plan, trials, Rounds::First);
        }
        let missing = self.wanted(trials).iter().map(Vec::len).sum();
        let mut evidence = Evidence { missing, ..self.settled };
        for inquiry in &self.inquiries {
            evidence.changes_mut(inquiry.direction).tasks[inquiry.task] = inquiry.change();
        }
        if let Some(test) = &self.pack {
            evidence.changes_mut(test.direction).pack = test.change();
        }
        evidence
    }

    fn absorb(&mut self, group: &Group, trials: &Trials) {
        if self.phase == Phase::FirstRounds {
            return;
        }
        let task = group[0].task;
        for slot in group {
            self.next[task][slot.role] = slot.round + 1;
        }
        let start = self.inquiries.partition_point(|inquiry| inquiry.task < task);
        for inquiry in self.inquiries[start..].iter_mut().take_while(|inquiry| inquiry.task == task)
        {
            inquiry.observe(&trials[task], self.next[task]);
        }
    }

    /// Plans the next wave, as far as the cap allows, or else moves to the next phase.
    fn advance(&mut self, trials: &Trials) {
        let wave = match self.phase {
            Phase::FirstRounds | Phase::Done => Vec::new(),
            Phase::Pack => self.pack_wave(trials),
            Phase::MakeUp => self.make_up_wave(trials),
            Phase::Triage => self.inquiry_wave(Stage::Triage),
            Phase::Confirm => self.inquiry_wave(Stage::Confirm),
            Phase::Threshold => self.threshold_wave(trials),
        };
        for group in wave {
            if self.spent + group.len() <= self.plan.cap {
                self.spent += group.len();
                self.wave.push(group);
            }
        }
        if self.wave.is_empty() {
            self.phase = self.end_phase(trials);
        }
    }

    fn end_phase(&mut self, trials: &Trials) -> Phase {
        match self.phase {
            Phase::FirstRounds if self.plan.shard.is_some() => Phase::Done,
            Phase::FirstRounds if self.plan.design == Design::Fixed => Phase::Done,
            Phase::FirstRounds => {
                self.judge_first_rounds(trials);
                Phase::Pack
            }
            Phase::Pack => Phase::MakeUp,
            Phase::MakeUp if !self.plan.compares => Phase::Threshold,
            Phase::MakeUp => {
                self.open_inquiries(trials);
                Phase::Triage
            }
            Phase::Triage => {
                Inquiry::share(&mut self.inquiries, Direction::Drop, self.alpha_for_drops);
                Inquiry::share(&mut self.inquiries, Direction::Gain, self.alpha_for_gains);
                Phase::Confirm
            }
            Phase::Confirm => Phase::Threshold,
            Phase::Threshold | Phase::Done => Phase::Done,
        }
    }

    /// The next sample of a task in each of these arms, or the one `ahead` rounds after it.
    fn group(&self, task: TaskId, roles: &[Role], ahead: u32) -> Group {
        roles
            .iter()
            .map(|&role| Slot { task, role, round: self.next[task][role] + ahead })
            .collect()
    }

    fn judge_first_rounds(&mut self, trials: &Trials) {
        self.settled.drops.pack = Change::Cleared;
        self.settled.gains.pack = Change::Cleared;
        if self.plan.starts_with_base() {
            let for_gains = self.plan.alpha * GAIN_SHARE;
            self.alpha_for_drops =
                self.judge_one_way(trials, Direction::Drop, self.plan.alpha - for_gains);
            self.alpha_for_gains = self.judge_one_way(trials, Direction::Gain, for_gains);
        }
    }

    /// Tests the first rounds in one direction. Gives the alpha that is left for confirming tasks.
    fn judge_one_way(&mut self, trials: &Trials, direction: Direction, alpha: f64) -> f64 {
        let is_pack = trials.values().filter(|task| task.plan.is_compared()).count() > 1;
        let for_pack = if is_pack { alpha / 2.0 } else { 0.0 };
        if is_pack && self.pack.is_none() {
            self.pack = PackTest::open(direction, for_pack, trials);
        }
        let for_tasks = alpha - for_pack;
        let for_first_rounds = for_tasks * FIRST_ROUNDS_SHARE;
        let tests = Tests::of(trials, direction, Rounds::First);
        let confirmed = tests.confirmed(trials, for_first_rounds);
        self.settled.changes_mut(direction).tasks =
            confirmed.map(|checks| checks.map_or(Change::Pending, Change::Confirmed));
        if tests.could_confirm(trials, for_first_rounds) {
            for_tasks - for_first_rounds
        } else {
            for_tasks
        }
    }

    fn pack_wave(&mut self, trials: &Trials) -> Vec<Group> {
        let wants_more = self.pack.as_mut().is_some_and(|test| test.look(trials, &self.next));
        if !wants_more {
            return Vec::new();
        }
        let mut wave = Vec::new();
        for (id, task) in trials.with_ids() {
            wave.extend(
                (0..PackTest::step(task)).map(|ahead| self.group(id, &Role::COMPARED, ahead)),
            );
        }
        if self.spent + 2 * wave.len() <= self.plan.cap { wave } else { Vec::new() }
    }

    /// A provider that has never answered will not start to now.
    fn make_up_wave(&self, trials: &Trials) -> Vec<Group> {
        let has_answered = trials.values().any(|task| {
            let mut outcomes =
                Role::COMPARED.into_iter().flat_map(|role| task.outcomes(role, Rounds::First));
            outcomes.any(|outcome| outcome.is_answered())
        });
        let mut wave = Vec::new();
        for (id, task) in trials.with_ids().filter(|_| has_answered) {
            let mut roles = Role::COMPARED.to_vec();
            roles.retain(|role| {
                errors::need_making_up(self.plan, task, *role, self.next[id][*role])
            });
            if !roles.is_empty() {
                wave.push(self.group(id, &roles, 0));
            }
        }
        wave
    }

    /// A task whose arms do not differ in a direction is cleared in it.
    fn open_inquiries(&mut self, trials: &Trials) {
        let directions = if self.plan.design == Design::Quick {
            &[Direction::Drop][..]
        } else {
            &Direction::BOTH
        };
        for (id, task) in trials.with_ids() {
            for &direction in directions {
                let change = &mut self.settled.changes_mut(direction).tasks[id];
                if change.is_confirmed() {
                    continue;
                }
                let pack = self.pack.as_ref().filter(|test| test.direction == direction);
                let pack_has_moved = pack.is_some_and(|test| test.change().is_confirmed());
                match Inquiry::open(id, task, direction, self.next[id], pack_has_moved) {
                    Some(inquiry) => self.inquiries.push(inquiry),
                    None => *change = Change::Cleared,
                }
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
            open.map(|inquiry| self.group(inquiry.task, inquiry.roles(), 0)).collect();
        wave.dedup_by_key(|group| group[0].task);
        wave
    }

    fn threshold_wave(&self, trials: &Trials) -> Vec<Group> {
        let short = trials
            .with_ids()
            .filter(|(id, task)| threshold::wants_more(self.plan, task, self.next[*id].head));
        short.map(|(id, _)| self.group(id, &[Role::Head], 0)).collect()
    }
}
