//! Follows one task's difference until it is confirmed or cleared.

use crate::design::belief::Belief;
use crate::design::slot::Direction;
use crate::design::{Change, PerArm, Role, TaskId, TaskTrials};
use crate::outcome::Checks;
use crate::stats::Table;

// These steer, and were chosen with the calibration benchmark. The error rate depends on none.
const DROP: Floors = Floors { alone: 0.44, crowded: 0.5 };
const QUICK_DROP: Floors = Floors { alone: 0.38, crowded: 0.7 };
const GAIN: Floors = Floors { alone: 1.5, crowded: 1.5 };
/// Once the pack as a whole is confirmed to have moved, a task with lower odds is not pursued.
const WORTH_NAMING: f64 = 6.0;
/// The odds at which triage hands over to confirmation.
const STRONG: f64 = 10.0;
/// A difference with this p is not cleared early, whatever the odds say.
const STANDS_OUT: f64 = 0.05;
/// At N = 3: the most samples in triage, and the most pairs in confirmation.
const MOST_TRIAGE: f64 = 10.0;
const MOST_PAIRS: f64 = 100.0;
/// Confirmation gives up after this many pairs in a row with an error in them.
const MOST_SPOILED_PAIRS: u32 = 8;

/// The odds below which a difference is cleared.
#[derive(Debug, Clone, Copy)]
struct Floors {
    alone: f64,
    /// Once another drop is strong, and so will get most of the alpha.
    crowded: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Triage,
    /// Triage is over, and the other tasks' is not.
    Waiting,
    Confirm,
    Confirmed,
    Cleared,
    /// The run's verdict no longer depends on it, and it is unlikely to be named.
    Abandoned,
    /// It has had all the pairs that one task may.
    Exhausted,
}

#[derive(Debug, Clone)]
pub struct Inquiry {
    pub task: TaskId,
    pub direction: Direction,
    pub stage: Stage,
    checks: Checks,
    belief: Belief,
    floors: Floors,
    pack_has_moved: bool,
    /// Samples in triage, and then pairs in confirmation.
    steps: u32,
    spoiled_in_a_row: u32,
    /// The e-process, divided by the value that confirms.
    wealth: f64,
}

/// The smallest drop that follow-up pursues. More first rounds ask for a finer eye.
fn smallest_drop(task: &TaskTrials) -> f64 {
    (0.45 * (3.0 / f64::from(task.plan.rounds.max(3))).sqrt()).max(0.2)
}

/// The first `taken` samples of each arm, with the arm that would do better in base's place.
fn table(task: &TaskTrials, direction: Direction, taken: PerArm<u32>, checks: Checks) -> Table {
    let counts = PerArm::from_fn(|role| task.count_between(role, 0..taken[role], checks));
    direction.orient(Table { base: counts.base, head: counts.head })
}

/// The checks on which a change shows most plainly. One that is mostly undecided is left out, and
/// so is one that base mostly fails, if that helps. Any choice is fair, because only later samples
/// count as proof.
fn choose_checks(task: &TaskTrials, direction: Direction, taken: PerArm<u32>) -> (Checks, Belief) {
    let mut decidable = Checks::NONE;
    let mut held = Checks::NONE;
    for check in task.plan.compared.each() {
        let Table { base, head } = table(task, Direction::Drop, taken, check);
        if 2 * base.scored >= taken.base && 2 * head.scored >= taken.head {
            decidable |= check;
            if base.rate().is_none_or(|rate| rate > 0.5) {
                held |= check;
            }
        }
    }
    if decidable.is_empty() {
        // The provider itself gave mostly errors, and they spoil every check alike.
        decidable = task.plan.compared;
        held = decidable;
    }
    let on_all = Belief::new(table(task, direction, taken, decidable), smallest_drop(task));
    if direction == Direction::Drop && held != decidable {
        let on_held = Belief::new(table(task, direction, taken, held), smallest_drop(task));
        if on_held.odds > on_all.odds {
            return (held, on_held);
        }
    }
    (decidable, on_all)
}

impl Inquiry {
    /// Nothing if the arms do not differ this way.
    pub fn open(
        id: TaskId,
        task: &TaskTrials,
        direction: Direction,
        taken: PerArm<u32>,
        pack_has_moved: bool,
    ) -> Option<Self> {
        let (checks, belief) = choose_checks(task, direction, taken);
        let Table { base, head } = table(task, direction, taken, checks);
        // A base that has not been sampled could be passing every time.
        let base_rate = if taken.base == 0 { 1.0 } else { base.rate()? };
        if head.rate()? >= base_rate {
            return None;
        }
        let floors = match direction {
            Direction::Drop if taken.base == 0 => QUICK_DROP,
            Direction::Drop => DROP,
            Direction::Gain => GAIN,
        };
        let mut inquiry = Self {
            task: id,
            direction,
            stage: Stage::Triage,
            checks,
            belief,
            floors,
            pack_has_moved,
            steps: 0,
            spoiled_in_a_row: 0,
            wealth: 0.0,
        };
        if direction == Direction::Gain || taken.head > task.plan.rounds {
            inquiry.review(task, taken);
        } else if belief.odds >= STRONG && taken.base > 0 {
            inquiry.stage = Stage::Waiting;
        }
        Some(inquiry)
    }

    pub fn is_strong_drop(&self) -> bool {
        self.direction == Direction::Drop && self.belief.odds >= STRONG
    }

    pub fn make_way(&mut self) {
        self.floors.alone = self.floors.crowded;
    }

    /// The arms to sample next.
    pub fn roles(&self) -> &'static [Role] {
        if self.stage != Stage::Triage {
            return &Role::COMPARED;
        }
        let telling = match self.belief.more_telling() {
            Role::Base => self.direction.better(),
            _ => self.direction.worse(),
        };
        if telling == Role::Base { &[Role::Base] } else { &[Role::Head] }
    }

    /// Takes in the task's newest sample, or in confirmation its newest pair.
    pub fn observe(&mut self, task: &TaskTrials, taken: PerArm<u32>) {
        match self.stage {
            Stage::Triage => {
                (self.checks, self.belief) = choose_checks(task, self.direction, taken)
            }
            Stage::Confirm => self.settle_bet(task, taken),
            _ => return,
        }
        self.steps += 1;
        self.review(task, taken);
    }

    fn settle_bet(&mut self, task: &TaskTrials, taken: PerArm<u32>) {
        let newest = PerArm::from_fn(|role| task.get(role, taken[role] - 1)?.passes(self.checks));
        match (newest[self.direction.better()], newest[self.direction.worse()]) {
            (Some(base), Some(head)) => {
                self.wealth *= self.belief.bet(PerArm { base, head });
                self.spoiled_in_a_row = 0;
            }
            _ => self.spoiled_in_a_row += 1,
        }
        self.belief =
            Belief::new(table(task, self.direction, taken, self.checks), smallest_drop(task));
    }

    fn review(&mut self, task: &TaskTrials, taken: PerArm<u32>) {
        let steps = f64::from(self.steps) / (f64::from(task.plan.rounds.max(3)) / 3.0);
        let odds = self.belief.odds;
        let is_cleared =
            odds < self.floors.alone && !(steps < MOST_TRIAGE && self.stands_out(task, taken));
        self.stage = match self.stage {
            Stage::Confirm if self.wealth >= 1.0 => Stage::Confirmed,
            _ if is_cleared => Stage::Cleared,
            _ if self.pack_has_moved && odds < WORTH_NAMING => Stage::Abandoned,
            Stage::Confirm if steps >= MOST_PAIRS => Stage::Exhausted,
            Stage::Confirm if self.spoiled_in_a_row >= MOST_SPOILED_PAIRS => Stage::Exhausted,
            Stage::Triage if odds >= STRONG && taken.base > 0 || steps >= MOST_TRIAGE => {
                Stage::Waiting
            }
            stage => stage,
        };
    }

    fn stands_out(&self, task: &TaskTrials, taken: PerArm<u32>) -> bool {
        self.direction == Direction::Drop
            && table(task, self.direction, taken, self.checks).p_drop() <= STANDS_OUT
    }

    /// Splits `alpha` among the inquiries that triage left open, favouring the likelier. The split
    /// is fixed before any sample that counts as proof is taken.
    pub fn share(inquiries: &mut [Self], direction: Direction, alpha: f64) {
        let open: Vec<&mut Self> = inquiries
            .iter_mut()
            .filter(|inquiry| inquiry.direction == direction && inquiry.stage == Stage::Waiting)
            .collect();
        let total: f64 = open.iter().map(|inquiry| inquiry.weight()).sum();
        for inquiry in open {
            inquiry.wealth = alpha * inquiry.weight() / total;
            inquiry.stage = Stage::Confirm;
            inquiry.steps = 0;
        }
    }

    fn weight(&self) -> f64 {
        1.0 / (1.0 + STRONG / self.belief.odds.max(0.1))
    }

    pub fn change(&self) -> Change {
        match self.stage {
            Stage::Confirmed => Change::Confirmed(self.checks),
            Stage::Cleared => Change::Cleared,
            Stage::Abandoned => Change::Pending,
            Stage::Triage | Stage::Waiting | Stage::Confirm | Stage::Exhausted => Change::Suspect,
        }
    }
}
