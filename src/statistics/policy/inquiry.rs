//! The search for changes in one direction, which is worded here as a drop: what is worth sampling,
//! how the bank is lent out, and what is confirmed or cleared.

use super::bank::{Account, Bank};
use super::draw::{Draw, Way};
use super::lead::{self, Lead, Leads};
use super::tally::Tally;
use crate::model::outcome::Checks;
use crate::statistics::evidence::Changes;
use crate::statistics::slot::Direction;
use crate::statistics::{Change, PerTask, Plan, TaskId, Trials};

// These steer, and were chosen with the calibration benchmark. The error rate depends on none.
/// Before any sample: the odds that the pack slipped, that all of it nearly always passes in both
/// arms, and that all of it did so in base and slipped.
const SLIP_ODDS: f64 = 0.07;
const STEADY_ODDS: f64 = 0.03;
const FALLEN_ODDS: f64 = 0.03;
/// Multiplies those of a slip, if the last comparison found one.
const SUSPICION: f64 = 5.0;
/// The odds of a slip are at most this times what the pack's bets have paid.
const HOPE: f64 = 3.0;
/// Those of a rise are this times what they have paid. Most tasks have no room for one, so beliefs
/// about the usual task would hide it.
const RISE_ODDS: f64 = 0.11;
/// What each flip takes from that.
const PATIENCE: f64 = 0.992;
/// Above these chances a change in a task, or in the pack, is worth proving.
const PROVE_TASK: f64 = 0.2;
const PROVE_PACK: f64 = 0.25;
/// A lead is cleared when its chance, times the promise of one more sample, falls to this.
const FLOOR: f64 = 0.0021;
/// In lending the bank out, beside the tasks' chances: what is held back, and the pack's weight.
const RESERVE: f64 = 0.05;
const PACK_WEIGHT: f64 = 3.0;
/// The most flips in one wave, for a task and for the pack.
const TASK_FLIPS: usize = 4;
const PACK_FLIPS: usize = 4;

/// Samples that an inquiry would like next.
#[derive(Debug, Clone, Copy)]
pub struct Wish {
    pub task: TaskId,
    pub way: Way,
    pub times: usize,
    /// That of the change which they are about.
    pub chance: f64,
}

pub struct Inquiry {
    direction: Direction,
    bank: Bank,
    /// Nothing for a task that has no check to compare.
    tasks: PerTask<Option<Leads>>,
    pack: Pack,
}

/// The claim that the pack has dropped, which is true if any task has.
struct Pack {
    account: Account,
    /// Multiplies the odds of a slip.
    suspicion: f64,
    /// What its bets have paid, less a little for each.
    standing: f64,
    /// The chance of a slip.
    chance: f64,
    /// Whether its own account proves it.
    is_confirmed: bool,
    /// Whether all the accounts do between them.
    is_anything_confirmed: bool,
}

impl Inquiry {
    pub fn new(plan: &Plan, direction: Direction, alpha: f64) -> Self {
        let new_rule_odds = lead::new_rule_odds(plan);
        let tasks = plan.tasks.with_ids().map(|(id, task)| {
            task.is_compared().then(|| Leads::new(plan, id, direction, new_rule_odds))
        });
        let is_suspected = plan.history.suspects_the_pack && direction == Direction::Drop;
        let pack = Pack {
            account: Account::default(),
            suspicion: if is_suspected { SUSPICION } else { 1.0 },
            standing: 1.0,
            chance: 0.0,
            is_confirmed: false,
            is_anything_confirmed: false,
        };
        let mut inquiry = Self { direction, bank: Bank::new(alpha), tasks: tasks.collect(), pack };
        inquiry.review_the_pack();
        inquiry
    }

    fn compared(&self) -> impl Iterator<Item = (TaskId, &Leads)> {
        self.tasks.with_ids().filter_map(|(id, leads)| Some((id, leads.as_ref()?)))
    }

    /// Settles the bets on a wave, whose draws are in the order of their tasks. The stakes go by
    /// what was believed before it, so this comes before `update`.
    pub fn settle(&mut self, draws: &[Draw], trials: &Trials) {
        let chances = self.compared().map(|(_, leads)| self.task_chance(leads)).sum::<f64>();
        let pack_weight = PACK_WEIGHT * self.open_slip();
        let unit = self.bank.funds() / (RESERVE + pack_weight + chances);

        let mut pack_payoff = 1.0;
        for draws in draws.chunk_by(|a, b| a.task == b.task) {
            let Some(leads) = &self.tasks[draws[0].task] else { continue };
            for draw in draws.iter().filter(|_| !leads.together().is_spoiled) {
                pack_payoff *=
                    draw.pays(trials, leads.together().checks, leads.slip.guess, self.direction);
            }
            let loan = unit * self.task_chance(leads);
            if let Some(leads) = &mut self.tasks[draws[0].task] {
                leads.settle(&mut self.bank, loan, draws, trials);
            }
        }
        let pack_payoff = pack_payoff.min(1e100);
        let flips = draws.iter().filter(|draw| matches!(draw.way, Way::Flip(_))).count();
        self.pack.standing *= pack_payoff * PATIENCE.powi(flips as i32);
        self.pack.standing = self.pack.standing.clamp(1e-100, 1e100);
        if !self.pack.is_anything_confirmed {
            self.bank.settle(&mut self.pack.account, unit * pack_weight, pack_payoff);
        }
        self.confirm();
    }

    fn confirm(&mut self) {
        let mut winnings = self.pack.account.winnings();
        self.pack.is_confirmed |= self.bank.proves(winnings);
        for task in self.tasks.ids() {
            if let Some(leads) = &mut self.tasks[task] {
                leads.confirm(self.bank);
                winnings += leads.winnings();
            }
        }
        self.pack.is_anything_confirmed |= self.bank.proves(winnings);
    }

    /// Takes in the new counts of these tasks.
    pub fn update(&mut self, plan: &Plan, tallies: &PerTask<Tally>, changed: &[TaskId]) {
        for &task in changed {
            if let Some(leads) = &mut self.tasks[task] {
                leads.update(&plan.tasks[task], plan.history.of(task), &tallies[task]);
            }
        }
        self.review_the_pack();
    }

    fn review_the_pack(&mut self) {
        // A small pack has too few samples to show a small change.
        let size = (self.compared().count() as f64 / 20.0).min(1.0);
        let odds = match self.direction {
            Direction::Drop => (size * self.odds_of_a_slip()).min(HOPE * self.pack.standing),
            Direction::Gain => size * RISE_ODDS * self.pack.standing,
        };
        self.pack.chance = 1.0 - 1.0 / (1.0 + odds * self.pack.suspicion);
    }

    fn odds_of_a_slip(&self) -> f64 {
        // Logarithms, since a pack may have thousands of tasks.
        let mut slipped = SLIP_ODDS.ln();
        let mut fallen = FALLEN_ODDS.ln();
        let mut steady = STEADY_ODDS.ln();
        for (_, leads) in self.compared() {
            // One broken task must not pass for a slip.
            let broken = leads.odds_on_the_counts();
            slipped += ((leads.slip.odds + broken) / (1.0 + broken)).ln();
            fallen += ((leads.slip.fallen + broken) / (1.0 + broken)).ln();
            steady += ((leads.slip.steady + broken) / (1.0 + broken)).ln();
        }
        let scale = steady.max(0.0);
        ((slipped - scale).exp() + (fallen - scale).exp())
            / ((-scale).exp() + (steady - scale).exp())
    }

    /// The chance of a slip, while it is still worth proving.
    fn open_slip(&self) -> f64 {
        if self.pack.is_anything_confirmed { 0.0 } else { self.pack.chance }
    }

    /// The chance that a lead is right, and not just part of a slip.
    fn chance(&self, leads: &Leads, lead: &Lead) -> f64 {
        let slip = self.pack.chance;
        lead.odds / (lead.odds + 1.0 - slip + slip * leads.slip.odds)
    }

    /// The likeliest of a task's leads that can be followed.
    fn best_lead<'a>(&self, leads: &'a Leads) -> Option<&'a Lead> {
        leads.open().filter(|lead| !lead.is_spoiled).max_by(|a, b| a.odds.total_cmp(&b.odds))
    }

    fn task_chance(&self, leads: &Leads) -> f64 {
        self.best_lead(leads).map_or(0.0, |lead| self.chance(leads, lead))
    }

    fn is_cleared(&self, leads: &Leads, lead: &Lead) -> bool {
        let chance = self.chance(leads, lead);
        chance <= PROVE_TASK && chance * lead.belief.promise <= FLOOR
    }

    pub fn has_confirmed_anything(&self) -> bool {
        self.pack.is_anything_confirmed
    }

    fn has_confirmed_a_task(&self) -> bool {
        self.compared().any(|(_, leads)| leads.is_confirmed)
    }

    /// Whether the verdict rests on the pack. Then only tasks that are already likely are followed.
    pub fn rests_on_the_pack(&self) -> bool {
        self.pack.is_confirmed || self.pack.is_anything_confirmed && !self.has_confirmed_a_task()
    }

    /// Whether a task is confirmed, with a check to name if one is likely.
    pub fn has_a_culprit(&self) -> bool {
        self.compared().any(|(_, leads)| {
            let is_named = !leads.confirmed_checks().is_empty();
            leads.is_confirmed && (is_named || self.task_chance(leads) <= PROVE_TASK)
        })
    }

    /// Flips for each task that seems to have dropped.
    pub fn flips_for_tasks(&self) -> Vec<Wish> {
        let mut wishes = Vec::new();
        for (task, leads) in self.compared() {
            let Some(lead) = self.best_lead(leads) else { continue };
            let chance = self.chance(leads, lead);
            if chance > PROVE_TASK {
                let times = self.flips_worth_taking(leads, lead, chance);
                wishes.push(Wish { task, way: Way::Flip(lead.checks), times, chance });
            }
        }
        wishes
    }

    /// As many as would all be needed, whether they go on to confirm the lead or to clear it.
    fn flips_worth_taking(&self, leads: &Leads, lead: &Lead, chance: f64) -> usize {
        let to_confirm = -(leads.winnings() + self.bank.funds()).ln();
        let to_clear = (chance / (1.0 - chance) / PROVE_TASK).ln();
        let flips = to_confirm.min(to_clear) / (2.0 * lead.belief.guess.growth());
        (flips as usize).clamp(1, TASK_FLIPS)
    }

    /// Flips of the tasks that would show a slip soonest, if the pack seems to have slipped.
    pub fn flips_for_the_pack(&self) -> Vec<Wish> {
        let chance = self.open_slip();
        if chance <= PROVE_PACK {
            return Vec::new();
        }
        let usable = self.compared().filter(|(_, leads)| !leads.together().is_spoiled);
        let mut tasks: Vec<(f64, TaskId, Checks)> = usable
            .map(|(task, leads)| (leads.slip.guess.growth(), task, leads.together().checks))
            .collect();
        tasks.sort_by(|a, b| b.0.total_cmp(&a.0));
        tasks.truncate(PACK_FLIPS);
        let wish = |(_, task, checks)| Wish { task, way: Way::Flip(checks), times: 1, chance };
        tasks.into_iter().map(wish).collect()
    }

    /// One look at each task that is not cleared.
    pub fn looks(&self) -> Vec<Wish> {
        let mut wishes = Vec::new();
        for (task, leads) in self.compared().filter(|_| !self.rests_on_the_pack()) {
            let open =
                leads.open().filter(|lead| !lead.is_spoiled && !self.is_cleared(leads, lead));
            if let Some(lead) = open.max_by(|a, b| a.odds.total_cmp(&b.odds)) {
                let chance = self.chance(leads, lead);
                wishes.push(Wish { task, way: Way::Look(lead.belief.telling), times: 1, chance });
            }
        }
        wishes
    }

    /// What is confirmed and what is suspected. Nothing is cleared unless `may_clear` allows it.
    pub fn changes(&self, may_clear: impl Fn(TaskId) -> bool) -> Changes {
        let tasks = self.tasks.with_ids().map(|(task, leads)| match leads {
            Some(leads) => self.change(leads, may_clear(task)),
            None => Change::Cleared,
        });
        let tasks: PerTask<Change> = tasks.collect();
        let pack = if self.rests_on_the_pack() {
            Change::Confirmed(Checks::NONE)
        } else if self.open_slip() > PROVE_PACK {
            Change::Suspect
        } else if self.pack.chance <= PROVE_PACK && self.tasks.ids().all(&may_clear) {
            Change::Cleared
        } else {
            Change::Pending
        };
        Changes { tasks, pack }
    }

    /// A task's checks that are each cleared. A drop in the set that is put down to none of them leaves
    /// them all in doubt.
    pub fn cleared_checks(&self, task: TaskId) -> Checks {
        let Some(leads) = &self.tasks[task] else { return Checks::NONE };
        let is_cleared = |lead: &&Lead| !lead.is_confirmed && self.is_cleared(leads, lead);
        let is_the_set_in_doubt = leads.is_confirmed || !is_cleared(&leads.together());
        if is_the_set_in_doubt && leads.confirmed_checks().is_empty() {
            return Checks::NONE;
        }
        leads.of_checks().iter().filter(is_cleared).map(|lead| lead.checks).collect()
    }

    fn change(&self, leads: &Leads, may_clear: bool) -> Change {
        if leads.is_confirmed {
            Change::Confirmed(leads.confirmed_checks())
        } else if leads.open().any(|lead| self.chance(leads, lead) > PROVE_TASK) {
            Change::Suspect
        } else if may_clear && leads.open().all(|lead| self.is_cleared(leads, lead)) {
            Change::Cleared
        } else {
            Change::Pending
        }
    }
}
