//! Finds the sections that tasks depend on, by a noisy bisection and then a test on fresh samples.
//!
//! A section here is whatever an ablation removes at a time, and is known by its position.

mod bisect;
mod findings;

pub use findings::{Dependence, Dependencies, Kept};

use super::belief::Belief;
use super::{Plan, Role, TaskId};
use crate::statistics::counts::{Count, Table};
use std::collections::{BTreeMap, BTreeSet};

// These steer. The chance of naming a needless section depends on none of them.
const SMALLEST_DROP: f64 = 0.4;
/// Below these odds of a drop, a task needs nothing more.
const NEEDS_NOTHING: f64 = 0.17;
/// Above these, what it needs is searched for.
const NEEDS_SOMETHING: f64 = 6.0;
const MOST_SAMPLES_A_STEP: u32 = 60;
/// A task is listed under a section that is already proved after this many failures without it.
const FAILURES_TO_LIST: u32 = 3;

/// One sample to take: a task, with only these sections.
pub type Request<'a> = (TaskId, &'a Kept);

/// No more samples may be taken.
#[derive(Debug)]
pub struct OutOfSamples;

/// Takes one new sample for each request. Each passes, fails, or is nothing for an error.
pub type Sampler<'a> = &'a mut dyn FnMut(&[Request]) -> Result<Vec<Option<bool>>, OutOfSamples>;

/// The most samples that a search may take after its first rounds.
pub fn cap(sections: usize, tasks: usize) -> usize {
    60 * tasks + 100 * sections.min(6 + 4 * tasks)
}

/// Searches until it is done, or the plan's cap or the sampler stops it.
pub fn search(plan: &Plan, sections: usize, sampler: Sampler) -> Dependencies {
    let mut search = Search {
        sampler,
        alpha: plan.alpha,
        samples_left: plan.first_samples() + plan.cap,
        all: (0..sections).collect(),
        found: Dependencies::unknown(plan),
        counts: BTreeMap::new(),
        scorable: BTreeSet::new(),
        confirmations: 0,
    };
    // Tasks that the search did not get to stay unknown.
    let _ = search.run(plan);
    search.found
}

struct Search<'a> {
    sampler: Sampler<'a>,
    alpha: f64,
    samples_left: usize,
    all: Kept,
    found: Dependencies,
    /// Every outcome so far, by task and by what was kept.
    counts: BTreeMap<(TaskId, Kept), Count>,
    /// The tasks of which some sample was no error.
    scorable: BTreeSet<TaskId>,
    confirmations: u32,
}

impl Search<'_> {
    fn run(&mut self, plan: &Plan) -> Result<(), OutOfSamples> {
        let nothing = Kept::new();
        let first_rounds = plan.first_rounds().concat();
        let requests: Vec<Request> =
            first_rounds.iter().map(|slot| (slot.task, &nothing)).collect();
        self.sample(&requests)?;

        // The plainest cases go first, since what they find often explains the others.
        let mut order: Vec<TaskId> = plan.tasks.ids().collect();
        order.sort_by_key(|task| self.count(*task, &nothing).passed);
        for task in order {
            let bare = self.count(task, &nothing);
            let always_passes = bare.scored > 0 && bare.failed() == 0;
            self.found.tasks[task] =
                if always_passes { Dependence::PassesWithout } else { self.explain(task)? };
        }
        Ok(())
    }

    /// Once a task has been scored at all, its errors count as failures on both sides of every test,
    /// so that a section without which the agent crashes is kept.
    fn sample(&mut self, requests: &[Request]) -> Result<Vec<Option<bool>>, OutOfSamples> {
        self.samples_left = self.samples_left.checked_sub(requests.len()).ok_or(OutOfSamples)?;
        let mut results = (self.sampler)(requests)?;
        for ((task, _), result) in requests.iter().zip(&results) {
            if result.is_some() {
                self.scorable.insert(*task);
            }
        }
        for ((task, kept), result) in requests.iter().zip(&mut results) {
            if self.scorable.contains(task) {
                let passed = *result.get_or_insert(false);
                self.counts.entry((*task, (*kept).clone())).or_default().record(passed);
            }
        }
        Ok(results)
    }

    fn count(&self, task: TaskId, kept: &Kept) -> Count {
        self.counts.get(&(task, kept.clone())).copied().unwrap_or_default()
    }

    /// Adds needed sections until the task does as well with those alone as with everything.
    fn explain(&mut self, task: TaskId) -> Result<Dependence, OutOfSamples> {
        let mut has_found = false;
        while let Some(belief) = self.drop_with_needed_alone(task)? {
            let Some(section) = self.locate(task, belief)? else {
                return Ok(Dependence::Unresolved);
            };
            self.found.needed.insert(section, vec![task]);
            has_found = true;
        }
        if has_found {
            return Ok(Dependence::Explained);
        }
        let count = self.count(task, &self.found.needed_sections()) + self.count(task, &self.all);
        match count.rate() {
            None => Ok(Dependence::Unknown),
            Some(rate) if rate < 0.5 => Ok(Dependence::FailsAnyway),
            Some(_) => self.attribute(task),
        }
    }

    /// Samples until it is plain whether the task does worse with only the sections found so far.
    /// Nothing if it does not.
    fn drop_with_needed_alone(&mut self, task: TaskId) -> Result<Option<Belief>, OutOfSamples> {
        let needed = self.found.needed_sections();
        let all = self.all.clone();
        if needed == all {
            return Ok(None);
        }
        let mut steps = 0;
        loop {
            let table = Table { base: self.count(task, &all), head: self.count(task, &needed) };
            let belief = Belief::new(table, SMALLEST_DROP);
            let seems_to_drop = belief.odds > NEEDS_SOMETHING;
            if seems_to_drop && table.base.scored >= 2 || steps == MOST_SAMPLES_A_STEP {
                return Ok(self.scorable.contains(&task).then_some(belief));
            }
            if belief.odds < NEEDS_NOTHING && table.head.scored >= 2 {
                return Ok(None);
            }
            // Only the whole instructions can show that a task with nothing but errors works at all.
            let wants_all =
                seems_to_drop || !self.scorable.contains(&task) || belief.telling == Role::Base;
            self.sample(&[(task, if wants_all { &all } else { &needed })])?;
            steps += 1;
        }
    }

    /// For a task that does well with the sections that others proved: notes which one it needs.
    fn attribute(&mut self, task: TaskId) -> Result<Dependence, OutOfSamples> {
        let needed = self.found.needed_sections();
        let bare = self.count(task, &Kept::new());
        if bare.failed() <= bare.passed || needed.is_empty() {
            return Ok(Dependence::PassesWithout);
        }
        for section in &needed {
            let mut others = needed.clone();
            others.remove(section);
            if self.always_fails(task, &others)? {
                self.found.needed.entry(*section).or_default().push(task);
                break;
            }
        }
        Ok(Dependence::Explained)
    }

    fn always_fails(&mut self, task: TaskId, kept: &Kept) -> Result<bool, OutOfSamples> {
        loop {
            let count = self.count(task, kept);
            if count.passed > 0 || count.scored >= FAILURES_TO_LIST {
                return Ok(count.passed == 0);
            }
            self.sample(&[(task, kept)])?;
        }
    }
}
