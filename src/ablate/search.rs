//! Finds the units that tasks depend on, by a noisy bisection and then a test on fresh samples.
//!
//! It sees only passes and failures, so a live run, a stored run and a simulation all drive it.

use crate::compare::fixed::ALPHA;
use crate::compare::policy::Belief;
use crate::stats::{Count, Table};
use std::collections::{BTreeMap, BTreeSet};

/// The units that an arm keeps.
pub type Kept = BTreeSet<usize>;

/// Takes one new sample of each task with each set. Gives nothing once no more may be taken, and
/// within that, nothing for a sample that is an error.
pub type Sampler<'a> = &'a mut dyn FnMut(&[(usize, &Kept)]) -> Option<Vec<Option<bool>>>;

// These steer. The chance of naming a needless unit depends on none of them.
const SMALLEST_DROP: f64 = 0.4;
/// The odds of a drop below which a task needs nothing more, and above which it is searched.
const ODDS: [f64; 2] = [0.3, 8.0];
const LOCATED: f64 = 0.85;
const MOST_SAMPLES_A_STEP: u32 = 60;
const TRIES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dependence {
    /// The run ended before it was looked into.
    Unknown,
    PassesWithout,
    /// It fails with every instruction too, and so tests nothing.
    FailsAnyway,
    Explained,
    /// It needs something that was not pinned down.
    Unresolved,
}

#[derive(Debug, Clone)]
pub struct Found {
    /// Each needed unit with its tasks. The first task is the one that proved it.
    pub needed: BTreeMap<usize, Vec<usize>>,
    /// Units that an unresolved task may depend on.
    pub doubted: BTreeSet<usize>,
    pub tasks: Vec<Dependence>,
}

struct Search<'a> {
    sampler: Sampler<'a>,
    all: Kept,
    found: Found,
    /// Every outcome so far, by task and by what was kept.
    counts: BTreeMap<(usize, Kept), Count>,
    /// The tasks of which some sample was no error.
    scorable: BTreeSet<usize>,
    confirmations: u32,
}

/// `rounds` is each task's N: how often it is first tried with nothing kept.
pub fn search(units: usize, rounds: &[u32], sampler: Sampler) -> Found {
    let found = Found {
        needed: BTreeMap::new(),
        doubted: BTreeSet::new(),
        tasks: vec![Dependence::Unknown; rounds.len()],
    };
    let mut search = Search {
        sampler,
        all: (0..units).collect(),
        found,
        counts: BTreeMap::new(),
        scorable: BTreeSet::new(),
        confirmations: 0,
    };
    search.run(rounds);
    search.found
}

impl Search<'_> {
    fn sample(&mut self, requests: &[(usize, &Kept)]) -> Option<Vec<Option<bool>>> {
        let mut outcomes = (self.sampler)(requests)?;
        let scored = requests.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_some());
        self.scorable.extend(scored.map(|((task, _), _)| *task));
        // A unit without which the agent crashes must not be cut. Both sides of a test count so.
        for ((task, _), outcome) in requests.iter().zip(&mut outcomes) {
            *outcome = outcome.or(self.scorable.contains(task).then_some(false));
        }
        for ((task, kept), outcome) in requests.iter().zip(&outcomes) {
            let count = self.counts.entry((*task, (*kept).clone())).or_default();
            *count = *count + outcome.iter().copied().collect();
        }
        Some(outcomes)
    }

    fn count(&self, task: usize, kept: &Kept) -> Count {
        self.counts.get(&(task, kept.clone())).copied().unwrap_or_default()
    }

    fn needed(&self) -> Kept {
        self.found.needed.keys().copied().collect()
    }

    fn run(&mut self, rounds: &[u32]) -> Option<()> {
        let nothing = Kept::new();
        let round = |round: u32| (0..rounds.len()).filter(move |task| round < rounds[*task]);
        let screen: Vec<_> = (0..rounds.iter().copied().max()?)
            .flat_map(round)
            .map(|task| (task, &nothing))
            .collect();
        self.sample(&screen)?;
        // The plainest cases go first, since what they find often explains the others.
        let mut order: Vec<usize> = (0..rounds.len()).collect();
        order.sort_by_key(|task| self.count(*task, &nothing).passed);
        for task in order {
            let bare = self.count(task, &nothing);
            self.found.tasks[task] = if bare.scored > 0 && bare.failed() == 0 {
                Dependence::PassesWithout
            } else {
                self.explain(task)?
            };
        }
        Some(())
    }

    /// Adds needed units until the task does as well with those alone as with everything.
    fn explain(&mut self, task: usize) -> Option<Dependence> {
        let mut has_found = false;
        loop {
            let needed = self.needed();
            let Some(belief) = self.still_drops(task, &needed)? else {
                let (kept, all) = (self.count(task, &needed), self.count(task, &self.all));
                return Some(match (kept + all).rate() {
                    None => Dependence::Unknown,
                    Some(rate) if rate < 0.5 && !has_found => Dependence::FailsAnyway,
                    _ if self.attribute(task)? || has_found => Dependence::Explained,
                    _ => Dependence::PassesWithout,
                });
            };
            match self.locate(task, belief)? {
                Some(unit) => self.found.needed.insert(unit, vec![task]),
                None => return Some(Dependence::Unresolved),
            };
            has_found = true;
        }
    }

    fn still_drops(&mut self, task: usize, kept: &Kept) -> Option<Option<Belief>> {
        let all = self.all.clone();
        for _ in 0..MOST_SAMPLES_A_STEP {
            let table = Table { base: self.count(task, &all), head: self.count(task, kept) };
            let belief = Belief::new(table, SMALLEST_DROP);
            match belief.odds {
                odds if odds < ODDS[0] && table.head.scored >= 2 || *kept == all => {
                    return Some(None);
                }
                odds if odds > ODDS[1] && table.base.scored >= 2 => return Some(Some(belief)),
                odds => self.sample(&[(
                    task,
                    if odds > ODDS[1] || belief.more_telling() == 0 { &all } else { kept },
                )])?,
            };
        }
        Some(Some(Belief::new(
            Table { base: self.count(task, &all), head: self.count(task, kept) },
            SMALLEST_DROP,
        )))
    }

    /// Notes which of the units already proved this task fails without. Says whether there is any.
    fn attribute(&mut self, task: usize) -> Option<bool> {
        let (needed, bare) = (self.needed(), self.count(task, &Kept::new()));
        if bare.failed() <= bare.passed || self.found.needed.values().any(|tasks| tasks[0] == task)
        {
            return Some(false);
        }
        for unit in &needed {
            let others: Kept = needed.iter().copied().filter(|other| other != unit).collect();
            for _ in 0..3 {
                if self.count(task, &others).passed == 0 && self.count(task, &others).scored < 3 {
                    self.sample(&[(task, &others)])?;
                }
            }
            if self.count(task, &others) == Count::new(0, self.count(task, &others).scored.max(3)) {
                self.found.needed.entry(*unit).or_default().push(task);
                break;
            }
        }
        Some(!needed.is_empty())
    }

    /// Looks for the shortest run of units, from the top, that the task needs kept. Its last unit is
    /// needed. So of two units that cover for each other, the first is found, and stays.
    fn locate(&mut self, task: usize, belief: Belief) -> Option<Option<usize>> {
        let needed = self.needed();
        let candidates: Vec<usize> = self.all.difference(&needed).copied().collect();
        let keeping =
            |count: usize| -> Kept { needed.iter().chain(&candidates[..count]).copied().collect() };
        let rates = belief.dropped.map(|rate| rate.clamp(0.12, 0.92));
        let mut chances = Vec::new();
        for _ in 0..TRIES {
            for step in 0..=MOST_SAMPLES_A_STEP / 2 {
                chances = posterior(
                    &(0..=candidates.len())
                        .map(|count| self.count(task, &keeping(count)))
                        .collect::<Vec<_>>(),
                    rates,
                );
                if chances.iter().any(|chance| *chance >= LOCATED)
                    || step == MOST_SAMPLES_A_STEP / 2
                {
                    break;
                }
                let below = |count: &usize| (chances[..*count].iter().sum::<f64>() - 0.5).abs();
                let half =
                    keeping((1..candidates.len()).min_by(|a, b| below(a).total_cmp(&below(b)))?);
                self.sample(&[(task, &half)])?;
            }
            let best = (0..candidates.len()).max_by(|a, b| chances[*a].total_cmp(&chances[*b]))?;
            if self.confirm(task, [&keeping(best + 1), &keeping(best)], rates)? {
                return Some(Some(candidates[best]));
            }
        }
        self.found.doubted.extend(&candidates);
        Some(None)
    }

    /// Fresh pairs that differ in one unit. The k-th such test gets 5 / ((k + 4)(k + 5)) of alpha,
    /// and those shares sum to 1 however many there are.
    fn confirm(&mut self, task: usize, arms: [&Kept; 2], rates: [f64; 2]) -> Option<bool> {
        self.confirmations += 1;
        let mut wealth =
            ALPHA * 5.0 / f64::from((self.confirmations + 4) * (self.confirmations + 5));
        // The bets start from what the search saw, and then learn.
        let [base, head] = rates.map(|rate| Count::new((rate * 6.0).round() as u32, 6));
        let (mut guide, mut fresh) = (Table { base, head }, Table::default());
        for _ in 0..MOST_SAMPLES_A_STEP {
            let [Some(with), Some(without)] = self.sample(&arms.map(|kept| (task, kept)))?[..]
            else {
                continue;
            };
            wealth *= Belief::new(guide, SMALLEST_DROP).bet([with, without]);
            for table in [&mut guide, &mut fresh] {
                *table = Table {
                    base: table.base + Count::new(with.into(), 1),
                    head: table.head + Count::new(without.into(), 1),
                };
            }
            if wealth >= 1.0 || Belief::new(fresh, SMALLEST_DROP).odds < 0.1 {
                break;
            }
        }
        Some(wealth >= 1.0)
    }
}

/// The chance that each candidate is the last one needed, given the outcomes with none of them
/// kept, with one, and so on.
fn posterior(counts: &[Count], [with, without]: [f64; 2]) -> Vec<f64> {
    let log = |count: &Count, rate: f64| {
        f64::from(count.passed) * rate.ln() + f64::from(count.failed()) * (1.0 - rate).ln()
    };
    let mut sum = 0.0;
    let logs: Vec<f64> = (counts[..counts.len() - 1].iter())
        .map(|count| {
            sum += log(count, without) - log(count, with);
            sum
        })
        .collect();
    let best = logs.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = logs.iter().map(|log| (log - best).exp()).sum();
    logs.iter().map(|log| (log - best).exp() / total).collect()
}
