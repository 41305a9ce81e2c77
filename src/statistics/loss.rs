//! Bets that rule out a loss of a given size.
//!
//! Take each task's first result in head and in base, then its second, and so on. A bet on one such
//! round pays the product over the tasks of `1 + stake × (head − base + drop)`. If head's mean rate is
//! `drop` or more below base's, that is at most 1 on average. So the winnings ever reach 1/alpha with a
//! chance of at most alpha. A result that base lacks counts as a pass, which can only lower them; so
//! it does not matter how the samples were chosen.

use super::{ALPHA, PerArm, Role, TaskId, TaskTrials};
use crate::model::outcome::{Checks, Outcome};

/// Stakes, as shares of the largest that is safe, each with its part of the starting money.
type Stakes = [(f64, f64)];
const FOR_THE_PACK: &Stakes = &[(0.08, 0.03), (0.22, 0.07), (0.45, 0.2), (0.7, 0.7)];
const FOR_ONE_PART: &Stakes = &[(0.3, 0.08), (0.55, 0.1), (0.88, 0.82)];

/// Base is sampled too where a task's share of failures, less one that may be luck, is above this share of the drop.
const WORTH_BASE: f64 = 0.3;

/// How a sample of a task is turned into results.
#[derive(Debug, Clone, Copy)]
pub enum Scale {
    /// The sample has one result, which is a pass if none of these checks failed.
    Together(Checks),
    /// The sample has one result for each of these checks that applied.
    EachOf(Checks),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Errors {
    LeftOut,
    Failures,
}

/// One sample's results.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Marks {
    scored: Checks,
    failed: Checks,
}

impl Marks {
    /// The answer is `None` for a sample that has no result.
    fn of(outcome: Outcome, scale: Scale, errors: Errors) -> Option<Self> {
        let marks = match scale {
            Scale::Together(checks) => {
                let passed =
                    outcome.passes(checks).or((errors == Errors::Failures).then_some(false))?;
                let only = Checks::one(0);
                Self { scored: only, failed: if passed { Checks::NONE } else { only } }
            }
            Scale::EachOf(checks) => {
                let failed = match errors {
                    Errors::LeftOut => outcome.failed & checks,
                    Errors::Failures => (outcome.failed | outcome.undecided) & checks,
                };
                Self { scored: outcome.passed(checks) | failed, failed }
            }
        };
        (!marks.scored.is_empty()).then_some(marks)
    }
}

/// One task's results in each arm, in the order taken.
#[derive(PartialEq)]
pub struct Series {
    task: TaskId,
    marks: PerArm<Vec<Marks>>,
    /// The most results that one sample can have.
    width: usize,
}

impl Series {
    /// The series goes by the first `taken` samples of each arm.
    pub fn of(
        task: TaskId,
        trials: &TaskTrials,
        taken: PerArm<u32>,
        scale: Scale,
        errors: Errors,
    ) -> Self {
        let marks = PerArm::from_fn(|role| {
            let outcomes = trials.between(role, 0..taken[role]);
            outcomes.filter_map(|outcome| Marks::of(outcome, scale, errors)).collect()
        });
        let width = match scale {
            Scale::Together(_) => 1,
            Scale::EachOf(checks) => checks.count(),
        };
        Self { task, marks, width }
    }

    pub fn has_results_in_head(&self) -> bool {
        !self.marks.head.is_empty()
    }

    /// The sum of `head − base + drop` over the results that head has in this round.
    fn lead(&self, round: usize, drop: f64) -> f64 {
        let head = self.marks.head[round];
        let failed_in_base = self.marks.base.get(round).map_or(Checks::NONE, |it| it.failed);
        let gained = (failed_in_base & head.scored).count() as f64 - head.failed.count() as f64;
        gained + drop * head.scored.count() as f64
    }

    /// The arms in which it lacks something useful for a bet on this round.
    fn lacking(&self, round: usize, drop: f64) -> impl Iterator<Item = (TaskId, Role)> {
        let all = self.marks.base.iter().chain(&self.marks.head);
        let failures: usize = all.clone().map(|marks| marks.failed.count()).sum();
        let results: usize = all.map(|marks| marks.scored.count()).sum();
        let is_base_useful = (failures as f64 - 1.0) / (results + 4) as f64 > WORTH_BASE * drop;
        let roles = Role::COMPARED.into_iter().filter(move |role| {
            self.marks[*role].len() <= round && (*role == Role::Head || is_base_useful)
        });
        roles.map(|role| (self.task, role))
    }
}

/// The claim that the mean of some results fell by less than `drop`.
pub struct Bound {
    series: Vec<Series>,
    stakes: &'static Stakes,
}

impl Bound {
    pub fn on_the_pack(series: Vec<Series>) -> Self {
        Self { series, stakes: FOR_THE_PACK }
    }

    /// For one task, or one check.
    pub fn on_one_part(series: Series) -> Self {
        Self { series: vec![series], stakes: FOR_ONE_PART }
    }

    pub fn has_the_results_of(&self, other: &Self) -> bool {
        self.series == other.series
    }

    /// The samples that it takes next to rule this drop out. There are none once it is ruled out.
    pub fn needed(&self, drop: f64) -> Vec<(TaskId, Role)> {
        if self.rules_out(drop) {
            return Vec::new();
        }
        let round = self.whole_rounds();
        self.series.iter().flat_map(|series| series.lacking(round, drop)).collect()
    }

    fn whole_rounds(&self) -> usize {
        self.series.iter().map(|series| series.marks.head.len()).min().unwrap_or(0)
    }

    pub fn rules_out(&self, drop: f64) -> bool {
        // Every result gets the same stake, so the widest task sets how large that may be.
        let width = self.series.iter().map(|series| series.width).max().unwrap_or(1);
        let largest_stake = 1.0 / (1.0 - drop) / width as f64;
        // The money is kept as logarithms, since a pack may have thousands of tasks.
        let mut money: Vec<f64> = self.stakes.iter().map(|(_, money)| money.ln()).collect();
        for round in 0..self.whole_rounds() {
            for series in &self.series {
                let lead = series.lead(round, drop) * largest_stake;
                for (money, (share, _)) in money.iter_mut().zip(self.stakes) {
                    *money += (share * lead).ln_1p();
                }
            }
            if money.iter().map(|money| money.exp()).sum::<f64>() >= 1.0 / ALPHA {
                return true;
            }
        }
        false
    }
}
