//! Finds out which parts of the instructions the checks depend on. A part is a rule, a section, or a
//! change that can be undone, and is known by its position.
//!
//! The search takes out every tested part at once, and puts back those whose checks miss them. The
//! parts that it has so far are its candidate. For a check that still does worse with the candidate
//! than with everything, it hunts down the part that the check leans on. docs/ablation.md has the method.

mod findings;
mod hunt;
mod proof;
mod question;
mod record;
pub mod simulate;
#[cfg(test)]
mod tests;
mod verdicts;
mod watch;

pub use findings::{Contrast, Dependence, Findings, Obstacle, PartFinding, PartVerdict};
pub use question::{Goal, Question, Quote, TaskQuestion};

use super::belief::Belief;
use super::{PerTask, Plan, TaskId};
use crate::model::outcome::{Checks, Outcome};
use hunt::Quarry;
use record::{ArmId, Record};
use std::collections::{BTreeMap, BTreeSet};
use watch::{Standing, Watch};

/// The parts that an arm keeps, by position.
pub type Kept = BTreeSet<usize>;

/// One sample to take: a task, with only these parts.
pub type Request<'a> = (TaskId, &'a Kept);

/// No more samples may be taken.
#[derive(Debug)]
pub struct OutOfSamples;

/// Takes one new sample for each request, and gives their outcomes in the same order.
pub type Sampler<'a> = &'a mut dyn FnMut(&[Request]) -> Result<Vec<Outcome>, OutOfSamples>;

// These steer. The chance of naming a needless part depends on none of them.
const SMALLEST_DROP: f64 = 0.4;
/// Below these odds of a drop, a check needs nothing more.
const NEEDS_NOTHING: f64 = 0.17;
/// Above these, it seems to need something.
const NEEDS_SOMETHING: f64 = 6.0;
const MOST_SAMPLES_A_STEP: usize = 60;
/// A task that is about a part to be cut gets at least this many samples of the candidate.
const TRIALS_OF_THE_CANDIDATE: usize = 2;

/// Searches until it is done, or until the plan's cap or the sampler stops it.
pub fn search(plan: &Plan, question: &Question, sampler: Sampler) -> Findings {
    let mut sampler = |requests: &[Request]| sampler(requests);
    let mut search = Search::new(plan, question, Record::new(plan, &mut sampler));
    let ending = search.run();
    verdicts::findings(&search, ending)
}

struct Search<'a> {
    plan: &'a Plan,
    question: &'a Question,
    record: Record<'a>,
    /// The arm that has every part.
    whole: ArmId,
    /// Each task's candidates so far. The first is the arm of its first rounds, and each stage adds parts.
    candidates: PerTask<Vec<ArmId>>,
    watches: PerTask<Vec<Watch>>,
    /// For each part, the checks that quote it.
    quoting: Vec<Vec<(TaskId, Checks)>>,
    /// The parts that were put back because their own checks did badly without them.
    missed: Kept,
    /// The parts that a hunt put back without proof, each with the check that seemed to need it.
    suspected: BTreeMap<usize, (TaskId, Checks)>,
    /// The parts that a hunt proved, each with the counts of its proof.
    proved: BTreeMap<usize, Contrast>,
    /// How many times a hunt has put a part to the test.
    confirmations: u32,
}

/// The samples of one task that the next wave is to take, in each of three arms.
#[derive(Debug, Clone, Copy, Default)]
struct Wishes {
    first_arm: usize,
    candidate: usize,
    whole: usize,
}

impl<'a> Search<'a> {
    fn new(plan: &'a Plan, question: &'a Question, mut record: Record<'a>) -> Self {
        let nothing = record.arm(Kept::new());
        let untested = record.arm(question.untested());
        // A task that quotes its rules leaves the untested parts in, since those cannot be cut anyway.
        // Of any other task, only a search among all the parts can learn anything.
        let first_arm = |task: &TaskQuestion| match question.goal {
            Goal::Prune if !task.quotes.is_empty() => vec![untested],
            _ => vec![nothing],
        };
        Self {
            plan,
            question,
            whole: record.arm((0..question.parts).collect()),
            candidates: question.tasks.map(first_arm),
            watches: question.tasks.map(|task| task.watched.each().map(Watch::new).collect()),
            quoting: question.checks_by_part(),
            record,
            missed: Kept::new(),
            suspected: BTreeMap::new(),
            proved: BTreeMap::new(),
            confirmations: 0,
        }
    }

    fn run(&mut self) -> Result<(), OutOfSamples> {
        let slots = self.plan.first_rounds().into_iter().flatten();
        let first: Vec<_> = slots.map(|slot| (slot.task, self.candidates[slot.task][0])).collect();
        self.record.take(&first)?;
        self.put_back(&self.question.guarded);
        loop {
            self.update_watches();
            let wave = self.next_wave();
            if !wave.is_empty() {
                self.record.take(&wave)?;
            } else if let Some((task, position, belief)) = self.plainest_drop() {
                self.explain(task, position, belief)?;
            } else {
                return Ok(());
            }
        }
    }

    fn candidate(&self, task: TaskId) -> ArmId {
        self.candidates[task][self.stage(task)]
    }

    fn stage(&self, task: TaskId) -> usize {
        self.candidates[task].len() - 1
    }

    fn is_in_the_candidate(&self, task: TaskId, part: usize) -> bool {
        self.record.kept(self.candidate(task)).contains(&part)
    }

    fn put_back(&mut self, parts: &Kept) {
        for task in self.plan.tasks.ids() {
            let kept = self.record.kept(self.candidate(task));
            if !parts.is_subset(kept) {
                let larger = self.record.arm(kept | parts);
                self.candidates[task].push(larger);
            }
        }
    }

    /// Gives every check its standing, and puts back the parts that their own checks miss.
    fn update_watches(&mut self) {
        loop {
            let mut missed = Kept::new();
            for task in self.plan.tasks.ids() {
                for position in 0..self.watches[task].len() {
                    if self.has_lost_its_occasion(task, self.watches[task][position]) {
                        self.record.must_apply[task] |= self.watches[task][position].check;
                    }
                    let watch = self.updated(task, self.watches[task][position]);
                    if let Standing::MissesItsRule = watch.standing {
                        missed.extend(self.question.tasks[task].quoted_by(watch.check));
                    }
                    self.watches[task][position] = watch;
                }
            }
            if missed.is_empty() {
                return;
            }
            self.put_back(&missed);
            self.missed.extend(missed);
        }
    }

    /// One sample answers for all the checks of its task, so a task gets the most that any one wants.
    fn next_wave(&self) -> Vec<(TaskId, ArmId)> {
        let mut wishes = self.plan.tasks.map(|_| Wishes::default());
        for task in self.plan.tasks.ids() {
            wishes[task].candidate = self.missing_trials(task);
            for watch in &self.watches[task] {
                watch.standing.add_wish(&mut wishes[task]);
            }
        }
        if self.question.goal == Goal::Prune {
            for part in 0..self.question.parts {
                self.add_wishes_for_a_verdict(part, &mut wishes);
            }
        }
        let mut wave = Vec::new();
        for (task, wishes) in wishes.with_ids() {
            let arms = [
                (self.candidates[task][0], wishes.first_arm),
                (self.candidate(task), wishes.candidate),
                (self.whole, wishes.whole),
            ];
            for (arm, count) in arms {
                wave.extend(std::iter::repeat_n((task, arm), count));
            }
        }
        wave
    }

    /// How many more samples a task needs before a part that it is about may be cut.
    fn missing_trials(&self, task: TaskId) -> usize {
        let mut own_parts = self.question.tasks[task].parts();
        let tests_a_cut = own_parts.any(|part| !self.is_in_the_candidate(task, part));
        if self.question.goal == Goal::Restore || !tests_a_cut {
            return 0;
        }
        let later = self.record.samples[task].iter().skip(self.plan.tasks[task].rounds as usize);
        let trials = later.filter(|sample| self.candidates[task].contains(&sample.arm));
        let missing = TRIALS_OF_THE_CANDIDATE.saturating_sub(trials.count());
        // A section that is covered and not quoted is never put back on suspicion, so it needs more.
        let mut covered = self.question.tasks[task].covers.iter();
        let is_in_doubt = covered.any(|part| !self.is_in_the_candidate(task, *part))
            && self.watches[task].iter().any(|watch| self.is_in_doubt(task, *watch));
        missing.max(usize::from(is_in_doubt))
    }

    /// The check whose drop is surest, since the part that explains it often explains others too.
    fn plainest_drop(&self) -> Option<(TaskId, usize, Belief)> {
        let mut plainest: Option<(TaskId, usize, Belief)> = None;
        for (task, watches) in self.watches.with_ids() {
            for (position, watch) in watches.iter().enumerate() {
                if let Standing::Dropped(belief) = watch.standing
                    && plainest.is_none_or(|(.., best)| belief.odds > best.odds)
                {
                    plainest = Some((task, position, belief));
                }
            }
        }
        plainest
    }

    fn explain(
        &mut self,
        task: TaskId,
        position: usize,
        belief: Belief,
    ) -> Result<(), OutOfSamples> {
        let quarry = self.hunt(task, self.watches[task][position], belief)?;
        match quarry {
            Quarry::Found(part, proof) => {
                self.proved.insert(part, proof);
                self.put_back(&Kept::from([part]));
            }
            Quarry::Suspected(part) => {
                self.suspected.insert(part, (task, self.watches[task][position].check));
                self.put_back(&Kept::from([part]));
            }
            Quarry::NoDrop | Quarry::Escaped => {}
        }
        let stage = self.stage(task);
        self.watches[task][position].after_a_hunt(quarry, stage);
        Ok(())
    }
}
