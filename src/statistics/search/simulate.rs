//! Drives the real search with simulated outcomes, for `--dry-run` and for the calibration.

use super::{Findings, Goal, Kept, OutOfSamples, Question, search};
use crate::model::outcome::{Checks, Outcome};
use crate::statistics::{PerTask, Plan, TaskId};

// What a forecast expects of tasks that no search has met. On two public repositories, about one
// quoted rule in six was needed.
const SHARE_NEEDED: f64 = 1.0 / 6.0;
const SHARE_NOISY: f64 = 0.04;
/// The share of the tasks without quotes that need some part.
const SHARE_OF_TASKS_IN_NEED: f64 = 0.4;

/// How one simulated check behaves.
#[derive(Debug, Clone, Copy)]
pub struct Behaviour {
    pub check: Checks,
    /// The part that the check really depends on, whatever it quotes.
    pub needs: Option<usize>,
    /// The check's pass rate with that part, and without it.
    pub with: f64,
    pub without: f64,
}

/// The simulated checks of each task. A check that is not listed always passes.
pub struct SearchWorld(pub PerTask<Vec<Behaviour>>);

pub struct SimulatedSearch {
    pub findings: Findings,
    pub samples: usize,
    /// How many times the search waited for samples, at four jobs.
    pub steps: usize,
}

impl Behaviour {
    pub fn steady(check: Checks, rate: f64) -> Self {
        Self { check, needs: None, with: rate, without: rate }
    }

    pub fn needing(check: Checks, part: usize) -> Self {
        Self { check, needs: Some(part), with: 0.97, without: 0.1 }
    }
}

impl SearchWorld {
    /// A world that is drawn at random from those which this question usually meets.
    pub fn usual(question: &Question, random: &mut fastrand::Rng) -> Self {
        let mut tasks = question.tasks.map(|_| Vec::new());
        // A search for a broken check is made because one is known to be there.
        let broken_part = random.usize(..question.parts);
        for (id, task) in question.tasks.with_ids() {
            let first = task.watched.without(Checks::LIMIT).each().last().unwrap_or(Checks::LIMIT);
            if question.goal == Goal::Restore {
                let quote = task.quotes.iter().find(|quote| task.watched.overlaps(quote.check));
                let (check, part) = quote.map_or((first, broken_part), |it| (it.check, it.part));
                tasks[id].extend((id == TaskId(0)).then(|| Behaviour::needing(check, part)));
            } else if task.quotes.is_empty() && random.f64() < SHARE_OF_TASKS_IN_NEED {
                let part = task.parts().next().unwrap_or_else(|| random.usize(..question.parts));
                tasks[id].push(Behaviour::needing(first, part));
            } else {
                tasks[id].extend(task.quotes.iter().map(|quote| match random.f64() {
                    luck if luck < SHARE_NEEDED => Behaviour::needing(quote.check, quote.part),
                    luck if luck < SHARE_NEEDED + SHARE_NOISY => {
                        Behaviour::steady(quote.check, 0.7)
                    }
                    _ => Behaviour::steady(quote.check, 0.99),
                }));
            }
        }
        Self(tasks)
    }

    /// Runs one search, which is stopped before it takes more than `most_samples`.
    pub fn search(
        &self,
        plan: &Plan,
        question: &Question,
        most_samples: usize,
        random: &mut fastrand::Rng,
    ) -> SimulatedSearch {
        let (mut samples, mut steps) = (0, 0);
        let findings = search(plan, question, &mut |requests| {
            if samples + requests.len() > most_samples {
                return Err(OutOfSamples);
            }
            samples += requests.len();
            steps += requests.len().div_ceil(4);
            Ok(requests.iter().map(|(task, kept)| self.outcome(*task, kept, random)).collect())
        });
        SimulatedSearch { findings, samples, steps }
    }

    fn outcome(&self, task: TaskId, kept: &Kept, random: &mut fastrand::Rng) -> Outcome {
        let mut outcome = Outcome { acted: true, ..Outcome::default() };
        for behaviour in &self.0[task] {
            let has_its_part = behaviour.needs.is_none_or(|part| kept.contains(&part));
            let rate = if has_its_part { behaviour.with } else { behaviour.without };
            if random.f64() >= rate {
                outcome.failed |= behaviour.check;
            }
        }
        outcome
    }
}

/// The mean number of samples that a search takes in the worlds that its question usually meets.
pub fn usual_samples(plan: &Plan, question: &Question) -> usize {
    const REPEATS: usize = 24;
    let mut random = fastrand::Rng::with_seed(1);
    let mut samples = 0;
    for _ in 0..REPEATS {
        let world = SearchWorld::usual(question, &mut random);
        samples += world.search(plan, question, usize::MAX, &mut random).samples;
    }
    samples / REPEATS
}
