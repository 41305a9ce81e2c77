//! The claims that can be made of one task, each with its account and with how likely it seems.

use super::bank::{Account, Bank};
use super::draw::Draw;
use super::tally::Tally;
use crate::model::outcome::Checks;
use crate::statistics::belief::{Belief, Reading, Slip};
use crate::statistics::counts::{Count, Table};
use crate::statistics::slot::Direction;
use crate::statistics::{Plan, Role, TaskHistory, TaskId, TaskPlan, Trials};
use std::cell::RefCell;
use std::collections::HashMap;

// These steer, and were chosen with the calibration benchmark. The error rate depends on none.
/// The odds of a drop in a task, and of a gain, before any sample.
const DROP_ODDS: f64 = 0.08;
const GAIN_ODDS: f64 = 0.12;
/// Each of a task's K checks has the task's odds times K to this power.
const CROWDING: f64 = -0.5;
/// Where the change says which checks test which rules: the weight of a check whose rule stayed, beside
/// one whose rule was cut, and that of the task's checks as a set.
const KEPT_WEIGHT: f64 = 0.35;
const SET_WEIGHT: f64 = 0.005;
/// The odds of a gain in a check whose rule was added or reworded, where the run has one such check.
const NEW_RULE_ODDS: f64 = 0.8;
/// The smallest gain that is looked for in such a check.
const NEW_RULE_GAIN: f64 = 0.3;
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
    /// The odds of a gain in each check whose rule is new, before any sample.
    new_rule_odds: f64,
    /// The first is `Together`. A gain is looked for check by check only where a rule is new.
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
fn weigh(table: Table, history: Count, smallest: f64, direction: Direction) -> (Belief, Slip) {
    type Known = HashMap<(Table, Count, u64, Direction), (Belief, Slip)>;
    thread_local!(static KNOWN: RefCell<Known> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if known.len() > MOST_REMEMBERED {
            known.clear();
        }
        *known.entry((table, history, smallest.to_bits(), direction)).or_insert_with(|| {
            let reading = Reading::new(table, history, direction);
            let size = if direction == Direction::Drop { SLIP } else { RISE };
            (reading.drop_of(smallest), reading.slip_of(size))
        })
    })
}

/// The odds of a gain in each check whose rule is new. The more of them there are, the less is hoped of each.
pub fn new_rule_odds(plan: &Plan) -> f64 {
    let checks: usize = plan.tasks.values().map(|task| task.rules.gained.count()).sum();
    NEW_RULE_ODDS / checks.max(1) as f64
}

/// The share of a task's samples in which these checks are expected to apply. It is zero for those that
/// have had their chances and never applied, since nothing can be learnt of them.
fn share_applying(checks: Checks, applied: Table, tally: &Tally) -> f64 {
    // Once a sample has gone over its limits, no later one is stopped before it could.
    if checks == Checks::LIMIT && !tally.failing(checks).is_empty() {
        return 1.0;
    }
    let decided = tally.count(Role::Head, checks).scored;
    if decided >= super::FEWEST_OF_HEAD && applied.base.scored + applied.head.scored == 0 {
        return 0.0;
    }
    f64::from(applied.head.scored + 1) / f64::from(decided + 1)
}

/// The odds that a check, or the task's checks as a set, dropped, before its own counts are weighed.
fn first_odds_of_a_drop(
    claim: Claim,
    checks: Checks,
    task: &TaskPlan,
    history: &TaskHistory,
    tally: &Tally,
) -> f64 {
    let weight = match claim {
        // Until two of them have failed, the set says nothing that one check does not.
        Claim::Together if tally.failing(checks).count() < 2 => return 0.0,
        Claim::Together => weight_as_a_set(task),
        Claim::Check if checks == Checks::LIMIT => LIMIT_WEIGHT,
        Claim::Check => {
            let by_its_rule = if task.rules.kept.overlaps(checks) { KEPT_WEIGHT } else { 1.0 };
            by_its_rule * (task.compared_checks().count() as f64).powf(CROWDING)
        }
    };
    let ease = 1.0 - HISTORY_EASE * history.samples.len().min(10) as f64;
    DROP_ODDS * weight * if history.suspected.overlaps(checks) { SUSPICION } else { ease }
}

/// Checks that each test a rule of their own tend to change one by one, and not as a set.
fn weight_as_a_set(task: &TaskPlan) -> f64 {
    if task.rules.are_known() && task.compared_checks().count() > 1 { SET_WEIGHT } else { 1.0 }
}

impl Leads {
    pub fn new(plan: &Plan, id: TaskId, direction: Direction, new_rule_odds: f64) -> Self {
        let task = &plan.tasks[id];
        let (belief, slip) =
            weigh(Table::default(), Count::default(), smallest_drop(task), direction);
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
        let alone = task.tested_alone(direction);
        all.extend(alone.each().map(|check| lead(Claim::Check, check)));
        let mut leads = Self { direction, new_rule_odds, all, slip, is_confirmed: false };
        leads.update(task, plan.history.of(id), &Tally::default());
        leads
    }

    pub fn update(&mut self, task: &TaskPlan, history: &TaskHistory, tally: &Tally) {
        self.all[0].checks = tally.together(task.compared);
        for index in 0..self.all.len() {
            let Lead { claim, checks, .. } = self.all[index];
            let mut applied = tally.applied(checks);
            let applying = share_applying(checks, applied, tally);
            let in_base = tally.count(Role::Base, checks);
            let never_applies_in_base =
                applied.base.scored == 0 && in_base.scored >= super::FEWEST_OF_HEAD;
            // Such a base has never failed, which is what a drop is measured from. It leaves nothing to gain.
            if never_applies_in_base {
                applied.base = in_base;
            }
            let smallest = match (self.direction, claim) {
                (Direction::Gain, Claim::Check) => NEW_RULE_GAIN,
                _ => smallest_drop(task),
            };
            let (mut belief, slip) =
                weigh(applied, history.count(checks), smallest, self.direction);
            belief.promise *= applying * applying;
            if self.direction == Direction::Drop && applying < 1.0 {
                belief.guess = belief.guess.diluted(applying);
            }
            if claim == Claim::Together {
                self.slip = slip;
            }
            let first_odds = match self.direction {
                _ if applying == 0.0 => 0.0,
                Direction::Drop => first_odds_of_a_drop(claim, checks, task, history, tally),
                Direction::Gain if never_applies_in_base => 0.0,
                Direction::Gain if claim == Claim::Check => self.new_rule_odds,
                Direction::Gain => GAIN_ODDS * weight_as_a_set(task),
            };
            let lead = &mut self.all[index];
            lead.belief = belief;
            lead.odds = first_odds * belief.odds;
            lead.is_spoiled = tally.is_spoiled(checks);
        }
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
        let named = self.of_checks().iter().filter(|lead| lead.is_confirmed);
        named.map(|lead| lead.checks).collect()
    }

    /// The leads that are each about one check.
    pub fn of_checks(&self) -> &[Lead] {
        &self.all[1..]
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
