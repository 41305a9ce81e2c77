//! The claims that can be made of one task, each with its account and with how likely it seems.

use super::bank::{Account, Bank};
use super::draw::Draw;
use super::tally::Tally;
use crate::model::outcome::Checks;
use crate::statistics::belief::{Belief, Reading, Slip};
use crate::statistics::counts::{Count, Table};
use crate::statistics::slot::Direction;
use crate::statistics::{TaskHistory, TaskPlan, Trials};
use std::cell::RefCell;
use std::collections::HashMap;

// These steer, and were chosen with the calibration benchmark. The error rate depends on none.
/// The odds of a drop in a task, and of a gain, before any sample.
const DROP_ODDS: f64 = 0.08;
const GAIN_ODDS: f64 = 0.12;
/// Each of a task's K checks has the task's odds times K to this power.
const CROWDING: f64 = -0.5;
/// Going over its limits is a rarer way for a task to break.
const LIMIT_WEIGHT: f64 = 0.05;
/// History makes a drop look likelier, by showing that base passes. Each of its first ten samples takes
/// this much of that back.
const HISTORY_EASE: f64 = 0.025;
/// Multiplies the odds of what the last comparison found or suspected.
const SUSPICION: f64 = 14.0;
/// What a slip of the whole pack usually takes from a task, and what a rise gives it.
const SLIP: f64 = 0.11;
const RISE: f64 = 0.16;

const MOST_REMEMBERED: usize = 50_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Claim {
    /// One check changed.
    Check,
    /// The checks changed as a set, though perhaps none of them much.
    Together,
}

#[derive(Debug, Clone)]
pub struct Lead {
    pub claim: Claim,
    pub checks: Checks,
    pub belief: Belief,
    /// Of a change, given all that is known. They are zero if there is nothing to bet on.
    pub odds: f64,
    pub is_spoiled: bool,
    pub is_confirmed: bool,
    account: Account,
}

/// One task's leads in one direction.
#[derive(Debug, Clone)]
pub struct Leads {
    direction: Direction,
    /// The first is `Together`. Only drops are judged check by check as well.
    all: Vec<Lead>,
    pub slip: Slip,
    /// Whether they prove between them that the task changed.
    pub is_confirmed: bool,
}

/// The smallest drop that follow-up looks for. More first rounds ask for a finer eye.
fn smallest_drop(task: &TaskPlan) -> f64 {
    (0.45 * (3.0 / f64::from(task.rounds.max(3))).sqrt()).max(0.2)
}

/// The same few counts come up in every check of every task, so each is weighed once.
fn weigh(table: Table, history: Count, task: &TaskPlan, direction: Direction) -> (Belief, Slip) {
    type Known = HashMap<(Table, Count, u32, Direction), (Belief, Slip)>;
    thread_local!(static KNOWN: RefCell<Known> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if known.len() > MOST_REMEMBERED {
            known.clear();
        }
        *known.entry((table, history, task.rounds, direction)).or_insert_with(|| {
            let reading = Reading::new(table, history, direction);
            let size = if direction == Direction::Drop { SLIP } else { RISE };
            (reading.drop_of(smallest_drop(task)), reading.slip_of(size))
        })
    })
}

impl Leads {
    pub fn new(task: &TaskPlan, history: &TaskHistory, direction: Direction) -> Self {
        let (belief, slip) = weigh(Table::default(), Count::default(), task, direction);
        let lead = |claim, checks| Lead {
            claim,
            checks,
            belief,
            odds: 0.0,
            is_spoiled: false,
            is_confirmed: false,
            account: Account::default(),
        };
        let mut all = vec![lead(Claim::Together, task.compared)];
        if direction == Direction::Drop {
            all.extend(task.compared.each().map(|check| lead(Claim::Check, check)));
        }
        let mut leads = Self { direction, all, slip, is_confirmed: false };
        leads.update(task, history, &Tally::default());
        leads
    }

    pub fn update(&mut self, task: &TaskPlan, history: &TaskHistory, tally: &Tally) {
        let together = tally.together(task.compared);
        self.all[0].checks = together;
        for index in 0..self.all.len() {
            let checks = self.all[index].checks;
            let (belief, slip) =
                weigh(tally.table(checks), history.count(checks), task, self.direction);
            let first_odds = self.first_odds(&self.all[index], task, history, tally);
            let lead = &mut self.all[index];
            if lead.claim == Claim::Together {
                self.slip = slip;
            }
            lead.belief = belief;
            lead.odds = first_odds * belief.odds;
            lead.is_spoiled = tally.is_spoiled(checks);
        }
    }

    /// A lead's odds before its own counts are weighed.
    fn first_odds(
        &self,
        lead: &Lead,
        task: &TaskPlan,
        history: &TaskHistory,
        tally: &Tally,
    ) -> f64 {
        if self.direction == Direction::Gain {
            return GAIN_ODDS;
        }
        let weight = match lead.claim {
            // Until two of them have failed, the set says nothing that one check does not.
            Claim::Together if tally.failing(lead.checks).each().count() < 2 => return 0.0,
            Claim::Together => 1.0,
            Claim::Check if lead.checks == Checks::LIMIT => LIMIT_WEIGHT,
            Claim::Check => {
                let checks = task.compared.without(Checks::LIMIT).each().count();
                (checks as f64).powf(CROWDING)
            }
        };
        let is_suspected = history.suspected.overlaps(lead.checks);
        let ease = 1.0 - HISTORY_EASE * history.samples.len().min(10) as f64;
        DROP_ODDS * weight * if is_suspected { SUSPICION } else { ease }
    }

    /// The task's checks as one, which is what the pack's bets go by.
    pub fn together(&self) -> &Lead {
        &self.all[0]
    }

    /// Those that there is still something to learn of.
    pub fn open(&self) -> impl Iterator<Item = &Lead> + Clone {
        self.all.iter().filter(|lead| self.is_open(lead))
    }

    fn is_open(&self, lead: &Lead) -> bool {
        let is_settled = lead.is_confirmed || self.is_confirmed && lead.claim == Claim::Together;
        lead.odds > 0.0 && !is_settled
    }

    /// The odds that the task as a whole dropped, whether or not that is confirmed or suspected.
    pub fn odds_on_the_counts(&self) -> f64 {
        DROP_ODDS * self.together().belief.odds
    }

    /// The checks that are each confirmed to have changed.
    pub fn confirmed_checks(&self) -> Checks {
        let named = self.all.iter().filter(|lead| lead.claim == Claim::Check && lead.is_confirmed);
        named.map(|lead| lead.checks).collect()
    }

    pub fn winnings(&self) -> f64 {
        self.all.iter().map(|lead| lead.account.winnings()).sum()
    }

    /// Settles each open lead's bet on these draws. They share `loan` by their odds.
    pub fn settle(&mut self, bank: &mut Bank, loan: f64, draws: &[Draw], trials: &Trials) {
        let all_odds: f64 = self.open().filter(|lead| !lead.is_spoiled).map(|it| it.odds).sum();
        for index in 0..self.all.len() {
            if !self.is_open(&self.all[index]) || self.all[index].is_spoiled {
                continue;
            }
            let lead = &mut self.all[index];
            let pays =
                |draw: &Draw| draw.pays(trials, lead.checks, lead.belief.guess, self.direction);
            let payoff = draws.iter().map(pays).product();
            bank.settle(&mut lead.account, loan * lead.odds / all_odds, payoff);
        }
    }

    /// Marks what is now proved. That is never taken back.
    pub fn confirm(&mut self, bank: Bank) {
        self.is_confirmed |= bank.proves(self.winnings());
        for lead in &mut self.all {
            lead.is_confirmed |= bank.proves(lead.account.winnings());
        }
    }
}
