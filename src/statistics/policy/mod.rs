//! What to sample next, as a function of the plan and the outcomes so far, and of nothing else.
//!
//! Samples are taken in waves. Beliefs choose each wave, and bets that are fixed before it prove.

mod bank;
mod draw;
mod inquiry;
mod lead;
mod tally;

use super::evidence::FreshStarts;
use super::outage::{Health, Watch};
use super::slot::Direction;
use super::{
    Change, Design, Evidence, Group, Outage, PerArm, PerTask, Plan, Role, Rounds, Slot, TaskId,
};
use super::{Trials, errors, exact, margin, rule_status, threshold};
use draw::{Draw, Way};
use inquiry::{Inquiry, Wish};
use tally::Tally;

/// Raise this with any change to what the policy or the ablation's search asks for: follow-up can
/// be resumed only by the policy that began it.
pub const POLICY_VERSION: u32 = 4;

/// The part of the run's alpha that goes to gains, and the part where a check tests a new rule.
const GAIN_SHARE: f64 = 0.2;
const GAIN_SHARE_WITH_NEW_RULES: f64 = 0.4;

/// No task is cleared on fewer samples of head.
const FEWEST_OF_HEAD: u32 = 3;

/// `--quick` puts off a wish whose chance is below this share of the best one's.
const QUICK_TIER: f64 = 0.7;

/// What a wave of samples is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    FirstRounds,
    /// More samples of arms that have had errors, and so may well have more.
    MakingUp,
    FollowUp,
}

pub struct Policy<'a> {
    plan: &'a Plan,
    /// What has been asked for and not yet taken into account.
    wave: Vec<Draw>,
    purpose: Purpose,
    /// The first rounds that are put off while the last run's suspects are followed up.
    put_off: Vec<Draw>,
    /// For each task, the next unused round of each arm.
    next: PerTask<PerArm<u32>>,
    spent: usize,
    has_answered: bool,
    coin: fastrand::Rng,
    tallies: PerTask<Tally>,
    watch: Watch,
    fresh_starts: FreshStarts,
    drops: Inquiry,
    /// Nothing under `--quick`.
    gains: Option<Inquiry>,
}

impl<'a> Policy<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let next = plan.tasks.map(|task| PerArm {
            base: if plan.starts_with_base() { task.rounds } else { 0 },
            head: task.rounds,
        });
        let has_new_rules = plan.tasks.values().any(|task| !task.rules.gained.is_empty());
        let share = if has_new_rules { GAIN_SHARE_WITH_NEW_RULES } else { GAIN_SHARE };
        let for_gains = if plan.starts_with_base() { plan.alpha * share } else { 0.0 };
        let (wave, put_off) = first_draws(plan);
        Self {
            plan,
            wave,
            purpose: Purpose::FirstRounds,
            put_off,
            next,
            spent: 0,
            has_answered: false,
            coin: fastrand::Rng::with_seed(plan.coins),
            tallies: plan.tasks.map(|_| Tally::default()),
            watch: Watch::new(plan),
            fresh_starts: FreshStarts::new(),
            drops: Inquiry::new(plan, Direction::Drop, plan.alpha - for_gains),
            gains: plan.starts_with_base().then(|| Inquiry::new(plan, Direction::Gain, for_gains)),
        }
    }

    /// The samples that are wanted now; none once the design is complete.
    pub fn wanted(&mut self, trials: &Trials) -> Vec<Group> {
        while !self.wave.is_empty() {
            let mut wanted: Vec<Group> = self.wave.iter().map(|draw| draw.slots.clone()).collect();
            for group in &mut wanted {
                group.retain(|slot| trials.get(*slot).is_none());
            }
            wanted.retain(|group| !group.is_empty());
            if !wanted.is_empty() {
                return wanted;
            }
            if self.plan.design == Design::Fixed || self.plan.shard.is_some() {
                self.wave.clear();
            } else if !self.try_errors_again(trials) {
                self.absorb_the_wave(trials);
                self.plan_a_wave(trials);
            }
        }
        Vec::new()
    }

    /// What the samples that are wanted now are for.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// What these outcomes show.
    pub(super) fn evidence(mut self, trials: &Trials) -> Evidence {
        if self.plan.design == Design::Fixed {
            return self.evidence_of_a_fixed_design(trials);
        }
        let missing: usize = self.wanted(trials).iter().map(Vec::len).sum();
        let outage = match self.watch.outage() {
            // It may yet pass, or it came too late to matter.
            Outage::Lasting if missing > 0 || self.stops_at_a_culprit() => Outage::None,
            outage => outage,
        };
        // Any later sample could open a task again, so none is cleared before the end.
        let is_over = missing == 0 && outage != Outage::Lasting && !self.stops_at_a_culprit();
        let mut drops = self.drops.changes(|task| is_over && self.may_be_cleared(task));
        if self.stops_at_a_culprit() {
            drops.tasks =
                drops.tasks.map(|it| if it.is_confirmed() { *it } else { Change::Pending });
        }
        self.start_afresh(self.watch.doubtful_samples());
        let clearable = self.plan.tasks.ids().filter(|task| is_over && self.may_be_cleared(*task));
        let mut evidence = Evidence {
            cleared_checks: clearable.map(|task| (task, self.drops.cleared_checks(task))).collect(),
            fresh_starts: self.fresh_starts,
            drops,
            missing,
            outage,
            ..Evidence::pending(self.plan)
        };
        if let Some(gains) = &self.gains {
            evidence.gains = gains.changes(|_| is_over);
        }
        evidence
    }

    /// A fixed design takes no sample anew, so an outage leaves the tasks that it spoiled uncleared.
    fn evidence_of_a_fixed_design(mut self, trials: &Trials) -> Evidence {
        let mut evidence = exact::evidence(self.plan, trials, Rounds::First);
        let mut spoiled = Vec::new();
        for slot in
            self.plan.first_rounds().concat().into_iter().filter(|it| it.role != Role::Control)
        {
            if let Some(outcome) = trials.get(slot) {
                spoiled.extend(self.watch.observe(self.plan, slot, outcome));
            }
        }
        evidence.outage = self.watch.outage();
        if evidence.outage == Outage::None {
            return evidence;
        }
        spoiled.extend(self.watch.doubtful_samples());
        for slot in &spoiled {
            evidence.cleared_checks.remove(&slot.task);
            if evidence.drops.tasks[slot.task] == Change::Cleared {
                evidence.drops.tasks[slot.task] = Change::Pending;
            }
        }
        self.start_afresh(spoiled);
        Evidence { fresh_starts: self.fresh_starts, ..evidence }
    }

    /// Holds the tasks that had these samples to their thresholds on later samples alone. To leave out
    /// only the failures would flatter a task that really fails.
    fn start_afresh(&mut self, spoiled: Vec<Slot>) {
        for slot in spoiled.into_iter().filter(|slot| slot.role == Role::Head) {
            self.fresh_starts.insert(slot.task, self.next[slot.task].head);
        }
    }

    /// Once the pack is confirmed to have dropped, a task that did worse is likely to be part of it.
    fn may_be_cleared(&self, task: TaskId) -> bool {
        let compared = self.plan.tasks[task].compared;
        let tally = &self.tallies[task];
        let does_worse = compared
            .each()
            .map(|check| tally.table(check))
            .any(|table| table.head.rate().unwrap_or(0.0) < table.base.rate().unwrap_or(1.0));
        !(self.lacks_samples_of_head(task) || does_worse && self.drops.rests_on_the_pack())
    }

    fn lacks_samples_of_head(&self, task: TaskId) -> bool {
        self.tallies[task].attempts(Role::Head) < FEWEST_OF_HEAD
    }

    fn stops_at_a_culprit(&self) -> bool {
        self.plan.design == Design::Quick && self.drops.has_a_culprit()
    }

    fn new_slot(&mut self, task: TaskId, role: Role) -> Slot {
        let round = self.next[task][role];
        self.next[task][role] += 1;
        self.spent += 1;
        Slot { task, role, round }
    }

    /// Adds a sample in the same arm to each flip that gave an error. Says whether there was any.
    fn try_errors_again(&mut self, trials: &Trials) -> bool {
        let spent = self.spent;
        for index in 0..self.wave.len() {
            let draw = &self.wave[index];
            if let Some(role) =
                draw.wants_another_try(trials).filter(|_| self.spent < self.plan.cap)
            {
                let slot = self.new_slot(draw.task, role);
                self.wave[index].slots.push(slot);
            }
        }
        self.spent > spent
    }

    /// First rounds are bet on one after another, so that each learns from those before it.
    fn absorb_the_wave(&mut self, trials: &Trials) {
        let wave = std::mem::take(&mut self.wave);
        if self.purpose == Purpose::FirstRounds {
            for round in wave.chunk_by(|a, b| a.slots[0].round == b.slots[0].round) {
                self.absorb(round, trials);
            }
        } else {
            self.absorb(&wave, trials);
        }
    }

    fn absorb(&mut self, draws: &[Draw], trials: &Trials) {
        let mut changed = Vec::new();
        let slots = draws.iter().flat_map(|draw| &draw.slots);
        for &slot in slots.filter(|slot| slot.role != Role::Control) {
            let outcome = trials.get(slot).expect("the wave is whole");
            self.has_answered |= outcome.is_answered();
            self.tallies[slot.task].add(slot, outcome);
            changed.push(slot.task);
            let spoiled = self.watch.observe(self.plan, slot, outcome);
            for &slot in &spoiled {
                let outcome = trials.get(slot).expect("it was seen before");
                self.tallies[slot.task].remove(slot, outcome);
                changed.push(slot.task);
            }
            self.start_afresh(spoiled);
        }
        changed.sort();
        changed.dedup();
        if self.plan.compares {
            for inquiry in [&mut self.drops].into_iter().chain(&mut self.gains) {
                inquiry.settle(draws, trials);
                inquiry.update(self.plan, &self.tallies, &changed);
            }
        }
    }

    /// Leaves the wave empty if the design is complete.
    fn plan_a_wave(&mut self, trials: &Trials) {
        if self.stops_at_a_culprit() {
            return;
        }
        self.purpose = Purpose::FollowUp;
        if !self.put_off.is_empty() {
            let mut wishes = self.drops.flips_for_tasks();
            wishes.retain(|wish| is_suspected(self.plan, wish.task));
            self.grant(wishes);
            if self.wave.is_empty() {
                self.purpose = Purpose::FirstRounds;
                self.wave = std::mem::take(&mut self.put_off);
            }
            return;
        }
        // A provider that has never answered will not start to now.
        if !self.has_answered {
            return;
        }
        self.grant(self.making_up(trials));
        if !self.wave.is_empty() {
            self.purpose = Purpose::MakingUp;
            return;
        }
        let wishes = self.wishes(trials);
        self.grant(wishes);
    }

    /// Makes a wave of these wishes, as far as the cap allows. A task's flips serve every bet, so it
    /// gets only the first that are wished for.
    fn grant(&mut self, mut wishes: Vec<Wish>) {
        wishes.sort_by_key(|wish| wish.task);
        wishes.dedup_by(|later, first| {
            later.task == first.task
                && (later.way == first.way || matches!(first.way, Way::Flip(_)))
        });
        for Wish { task, way, times, .. } in wishes {
            for _ in 0..times.min(self.plan.cap.saturating_sub(self.spent)) {
                let role = match way {
                    Way::Look(role) => role,
                    _ => Role::COMPARED[usize::from(self.coin.bool())],
                };
                let slots = vec![self.new_slot(task, role)];
                self.wave.push(Draw { task, way, slots });
            }
        }
    }

    /// Nothing but probes is sampled while the agent seems to have stopped working.
    fn wishes(&mut self, trials: &Trials) -> Vec<Wish> {
        let mut wishes = match self.watch.health() {
            Health::Down => return Vec::new(),
            Health::Alarming => Vec::new(),
            _ if self.plan.compares => self.wishes_for_changes(trials),
            _ => self.wishes_for_thresholds(trials),
        };
        if wishes.is_empty() && self.watch.health() != Health::Fine {
            wishes.extend(self.watch.probe().map(|(task, role)| look(task, role)));
        }
        wishes
    }

    /// What is likely to be proved comes first and alone, since it may make the rest needless.
    fn wishes_for_changes(&self, trials: &Trials) -> Vec<Wish> {
        let mut wishes = self.drops.flips_for_tasks();
        wishes.extend(self.drops.flips_for_the_pack());
        if let Some(gains) = &self.gains {
            wishes.extend(gains.flips_for_tasks());
            wishes.extend(gains.flips_for_the_pack());
        }
        if wishes.is_empty() {
            wishes = self.wishes_for_the_margin(trials);
        }
        if wishes.is_empty() {
            wishes.extend(self.drops.looks());
            wishes.extend(self.gains.iter().flat_map(Inquiry::looks));
        }
        if self.plan.design == Design::Quick {
            let best = wishes.iter().map(|wish| wish.chance).fold(0.0, f64::max);
            wishes.retain(|wish| wish.chance >= QUICK_TIER * best);
        }
        if wishes.is_empty() && !self.drops.rests_on_the_pack() {
            let lacking = self.plan.tasks.ids().filter(|task| self.lacks_samples_of_head(*task));
            wishes.extend(lacking.map(|task| look(task, Role::Head)));
            wishes.extend(self.wishes_for_thresholds(trials));
            wishes.extend(self.wishes_for_rechecks(trials));
        }
        if wishes.is_empty() && !self.drops.has_confirmed_anything() {
            let thin = trials
                .with_ids()
                .filter(|(id, task)| rule_status::wants_exercise(task, self.next[*id].head));
            wishes.extend(thin.map(|(id, _)| look(id, Role::Head)));
        }
        wishes
    }

    /// The samples that could rule out the regressions that earlier runs confirmed.
    fn wishes_for_rechecks(&self, trials: &Trials) -> Vec<Wish> {
        if self.drops.has_confirmed_anything() {
            return Vec::new();
        }
        let mut needed = margin::needed_to_recheck_the_pack(self.plan, trials, &self.next);
        for task in trials.ids() {
            needed.extend(margin::needed_to_recheck(self.plan, trials, task, self.next[task]));
        }
        needed.sort();
        needed.into_iter().map(|(task, role)| look(task, role)).collect()
    }

    fn wishes_for_the_margin(&self, trials: &Trials) -> Vec<Wish> {
        let is_hopeless =
            self.drops.has_confirmed_anything() || self.watch.outage() != Outage::None;
        let Some(margin) = self.plan.margin.filter(|_| !is_hopeless) else { return Vec::new() };
        let needed = margin::needed(trials, &self.next, margin);
        needed.into_iter().map(|(task, role)| look(task, role)).collect()
    }

    fn making_up(&self, trials: &Trials) -> Vec<Wish> {
        let mut wishes = Vec::new();
        for (id, task) in trials.with_ids() {
            for role in Role::COMPARED {
                if errors::need_making_up(self.plan, task, role, self.next[id][role]) {
                    wishes.push(look(id, role));
                }
            }
        }
        wishes
    }

    fn wishes_for_thresholds(&self, trials: &Trials) -> Vec<Wish> {
        let test = threshold::Test::of(self.plan);
        let short = trials.with_ids().filter(|(id, task)| {
            let start = self.fresh_starts.get(id).copied().unwrap_or(0);
            test.wants_more(task, start..self.next[*id].head)
        });
        short.map(|(id, _)| look(id, Role::Head)).collect()
    }
}

fn look(task: TaskId, role: Role) -> Wish {
    Wish { task, way: Way::Look(role), times: 1, chance: 0.0 }
}

fn is_suspected(plan: &Plan, task: TaskId) -> bool {
    !plan.history.of(task).suspected.is_empty()
}

/// The first rounds: those to take now, and those to put off. `--quick` starts with the tasks that
/// the last comparison suspected, since one that is still broken ends the run.
fn first_draws(plan: &Plan) -> (Vec<Draw>, Vec<Draw>) {
    let way = if plan.starts_with_base() { Way::Pair } else { Way::Look(Role::Head) };
    let draws =
        plan.first_rounds().into_iter().map(|slots| Draw { task: slots[0].task, way, slots });
    let starts_with_suspects = plan.design == Design::Quick
        && plan.shard.is_none()
        && plan.tasks.ids().any(|task| is_suspected(plan, task));
    draws.partition(|draw| !starts_with_suspects || is_suspected(plan, draw.task))
}
