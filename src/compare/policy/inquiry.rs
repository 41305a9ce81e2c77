//! Follows one task's difference until it is confirmed or cleared.

use super::belief::Belief;
use crate::compare::fixed::{ALPHA, Change};
use crate::compare::trials::{BASE, Direction, HEAD, TaskTrials, each_check};
use crate::score::Mask;
use crate::stats::Table;

// These steer, and were chosen with the calibration benchmark. The error rate depends on none.
/// The odds below which a difference is cleared: a drop, a drop under `--quick`, a gain, and any
/// difference once the pack as a whole is confirmed to have moved that way. The second of each pair
/// holds once another drop is strong, and so will get most of the alpha.
const FLOORS: [[f64; 2]; 4] = [[0.44, 0.5], [0.38, 0.7], [1.5, 1.5], [6.0, 6.0]];
/// The odds at which triage hands over to confirmation.
const STRONG: f64 = 10.0;
/// At N = 3: the most samples in triage, and the most pairs in confirmation.
const MOST_TRIAGE: f64 = 10.0;
const MOST_PAIRS: f64 = 100.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Triage,
    /// Triage is over, and the other tasks' is not.
    Waiting,
    Confirm,
    Confirmed,
    Cleared,
    /// It has had all the pairs that one task may.
    Exhausted,
}

#[derive(Debug, Clone)]
pub struct Inquiry {
    pub task: usize,
    pub direction: Direction,
    pub stage: Stage,
    checks: Mask,
    belief: Belief,
    /// The odds below which the difference is cleared.
    floor: f64,
    crowded_floor: f64,
    /// Samples in triage, and then pairs in confirmation.
    steps: u32,
    /// The e-process, divided by the value that confirms.
    wealth: f64,
}

/// The smallest drop that follow-up pursues. More first rounds ask for a finer eye.
fn smallest_drop(task: &TaskTrials) -> f64 {
    (0.45 * (3.0 / f64::from(task.rounds.max(3))).sqrt()).max(0.2)
}

impl Inquiry {
    /// Nothing if the arms do not differ this way. `next` is the number of rounds in each arm, and
    /// `settled` says that the run's verdict no longer depends on this task.
    pub fn open(
        at: usize,
        task: &TaskTrials,
        direction: Direction,
        next: [u32; 2],
        settled: bool,
    ) -> Option<Self> {
        let [floor, crowded_floor] = match direction {
            _ if settled => FLOORS[3],
            Direction::Drop if next[BASE] == 0 => FLOORS[1],
            Direction::Drop => FLOORS[0],
            Direction::Gain => FLOORS[2],
        };
        let belief = Belief { odds: 0.0, dropped: [1.0, 0.0], unchanged: 0.5 };
        let mut inquiry = Self {
            task: at,
            direction,
            stage: Stage::Triage,
            checks: 0,
            belief,
            floor,
            crowded_floor,
            steps: 0,
            wealth: 0.0,
        };
        let Table { base, head } = inquiry.choose_checks(task, next);
        let differs = head.rate()? < base.rate().or((next[BASE] == 0).then_some(1.0))?;
        let has_fresh_samples = next[HEAD] > task.rounds;
        if direction == Direction::Gain || has_fresh_samples {
            inquiry.review(task, next);
        } else if inquiry.belief.odds >= STRONG && next[BASE] > 0 {
            inquiry.stage = Stage::Waiting;
        }
        differs.then_some(inquiry)
    }

    fn table(&self, task: &TaskTrials, next: [u32; 2], checks: Mask) -> Table {
        let [base, head] = self.direction.arms().map(|arm| task.count(arm, 0..next[arm], checks));
        Table { base, head }
    }

    /// A check that base mostly fails is left out if that shows a drop more plainly. Any choice is
    /// fair, because only later samples count as proof.
    fn choose_checks(&mut self, task: &TaskTrials, next: [u32; 2]) -> Table {
        let is_held = |check: &Mask| {
            task.count(BASE, 0..next[BASE], *check).rate().is_none_or(|rate| rate > 0.5)
        };
        let held: Mask = each_check(task.compared).filter(is_held).sum();
        let weigh =
            |checks| (checks, Belief::new(self.table(task, next, checks), smallest_drop(task)));
        let narrower =
            (self.direction == Direction::Drop && held != task.compared).then(|| weigh(held));
        let whole = weigh(task.compared);
        (self.checks, self.belief) =
            narrower.filter(|(_, belief)| belief.odds > whole.1.odds).unwrap_or(whole);
        self.table(task, next, self.checks)
    }

    pub fn is_strong_drop(&self) -> bool {
        self.direction == Direction::Drop && self.belief.odds >= STRONG
    }

    pub fn make_way(&mut self) {
        self.floor = self.crowded_floor;
    }

    /// The arms to sample next.
    pub fn arms(&self) -> &'static [usize] {
        match (self.stage, self.direction.arms()[self.belief.more_telling()]) {
            (Stage::Triage, BASE) => &[BASE],
            (Stage::Triage, _) => &[HEAD],
            _ => &[BASE, HEAD],
        }
    }

    /// Takes in the task's newest sample, or in confirmation its newest pair.
    pub fn observe(&mut self, task: &TaskTrials, next: [u32; 2]) {
        match self.stage {
            Stage::Triage => _ = self.choose_checks(task, next),
            Stage::Confirm => {
                let newest = self
                    .direction
                    .arms()
                    .map(|arm| task.get(arm, next[arm] - 1)?.passes(self.checks));
                if let [Some(better), Some(worse)] = newest {
                    self.wealth *= self.belief.bet([better, worse]);
                }
                self.belief = Belief::new(self.table(task, next, self.checks), smallest_drop(task));
            }
            _ => return,
        }
        self.steps += 1;
        self.review(task, next);
    }

    fn review(&mut self, task: &TaskTrials, next: [u32; 2]) {
        let scale = f64::from(task.rounds.max(3)) / 3.0;
        let steps = f64::from(self.steps) / scale;
        let stands_out = || {
            self.floor < 1.0
                && steps < MOST_TRIAGE
                && self.table(task, next, self.checks).p_drop() <= ALPHA
        };
        self.stage = match self.stage {
            Stage::Confirm if self.wealth >= 1.0 => Stage::Confirmed,
            _ if self.belief.odds < self.floor && !stands_out() => Stage::Cleared,
            Stage::Confirm if steps >= MOST_PAIRS => Stage::Exhausted,
            Stage::Triage
                if self.belief.odds >= STRONG && next[BASE] > 0 || steps >= MOST_TRIAGE =>
            {
                Stage::Waiting
            }
            stage => stage,
        };
    }

    /// Splits `alpha` among the inquiries that triage left open, favouring the likelier. The split
    /// is fixed before any sample that counts as proof is taken.
    pub fn share<'a>(inquiries: impl Iterator<Item = &'a mut Self>, alpha: f64) {
        let open: Vec<&mut Self> =
            inquiries.filter(|inquiry| inquiry.stage == Stage::Waiting).collect();
        let weight = |inquiry: &Self| 1.0 / (1.0 + STRONG / inquiry.belief.odds.max(0.1));
        let total: f64 = open.iter().map(|inquiry| weight(inquiry)).sum();
        for inquiry in open {
            (inquiry.wealth, inquiry.stage, inquiry.steps) =
                (alpha * weight(inquiry) / total, Stage::Confirm, 0);
        }
    }

    pub fn change(&self) -> Change {
        match self.stage {
            Stage::Confirmed => Change::Confirmed(self.checks),
            Stage::Cleared => Change::NotDetected,
            _ => Change::Suspect(self.checks),
        }
    }
}
