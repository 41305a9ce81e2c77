//! `--dry-run`: what a run would cost, and what it could catch.

use super::{Caps, Experiment, Providers, earlier};
use crate::model::config::EvalFolder;
use crate::model::outcome::{Checks, Outcome};
use crate::run::results::{Measure, ScoredRun};
use crate::run::store::{Manifest, Run, RunKind};
use crate::statistics::counts::{Count, mean};
use crate::statistics::expectation::{Expectation, PackRates};
use crate::statistics::search::simulate::usual_samples;
use crate::statistics::simulate::{Simulated, World, mean_samples, share};
use crate::statistics::{Design, PerArm, PerTask, Plan, Role, Status, TaskId, Verdict, threshold};
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::HashMap;

const POWER: f64 = 0.8;
const RECENT_RUNS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Forecast {
    pub schema: u32,
    pub dry_run: bool,
    pub provider: String,
    pub payer: Option<String>,
    /// With `--base-provider`: base's provider, and who pays for that.
    pub base_provider: Option<String>,
    pub base_payer: Option<String>,
    /// The sentences that say who pays.
    #[serde(skip)]
    pub payers: Vec<String>,
    pub tasks: usize,
    pub checks: usize,
    pub design: Design,
    #[serde(skip)]
    pub kind: RunKind,
    pub samples: Samples,
    /// For the expected samples, at this many jobs. Null where no earlier run says.
    pub seconds: Option<f64>,
    pub cost: Option<f64>,
    pub jobs: usize,
    /// The earlier samples that time and cost come from.
    pub earlier_samples: usize,
    /// Simulated: the smallest drop that is found four times in five, in one check and in all.
    pub detectable_drop: Option<Detectable>,
    /// For `run`: the true pass rates between which either answer may come.
    pub threshold_zone: Option<[f64; 2]>,
    /// Of stored runs that do not open.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Samples {
    pub first_rounds: usize,
    /// Simulated: for a comparison, if nothing has changed, and for a search, if its tasks are as usual.
    pub expected: usize,
    pub most: usize,
    /// What a resumed run holds, and the other figures leave out.
    pub stored: usize,
}

#[derive(Debug, Serialize)]
pub struct Detectable {
    /// In one check of one task.
    pub task: Option<f64>,
    /// In every check at once.
    pub pack: Option<f64>,
}

impl Experiment {
    pub fn forecast(
        &self,
        folder: &EvalFolder,
        caps: &Caps,
        stored: Option<Run>,
    ) -> Result<Forecast> {
        let earlier = Earlier::read(self, folder);
        let stored = match stored {
            Some(run) => ScoredRun::read(run, self.tasks.as_slice())?.samples.len(),
            None => 0,
        };
        let mut manifest = self.manifest.clone();
        caps.extend(&mut manifest, stored);
        let limit = caps.samples.unwrap_or(usize::MAX);
        let mut plan = manifest.plan;
        let first = plan.first_samples();
        plan.cap = plan.most_follow_up().min(limit.saturating_sub(first));
        let checks = self.tasks.values().map(|task| task.checks.len()).sum::<usize>();
        let simulation = Simulation {
            plan: &plan,
            checks: earlier.expected(self),
            repeats: (4_000 / checks.max(first / 6)).clamp(12, 200) as u64,
        };
        let follows_the_policy = plan.shard.is_none() && !self.manifest.kind.is_ablation();
        let expected = match &manifest.question {
            Some(question) => earlier.same_search.unwrap_or_else(|| usual_samples(&plan, question)),
            None if follows_the_policy && plan.cap > 0 => simulation.samples_if_unchanged(),
            None => first,
        };
        let [first_rounds, expected, most] =
            [first, expected, first + plan.cap].map(|n| n.min(limit).saturating_sub(stored));

        let jobs = self.jobs(caps);
        let Providers { head, base } = &self.providers;
        let first_task = plan.tasks[TaskId(0)];
        Ok(Forecast {
            schema: 1,
            dry_run: true,
            provider: head.name.clone(),
            payer: head.profile().payer.clone(),
            base_provider: base.as_ref().map(|base| base.name.clone()),
            base_payer: base.as_ref().and_then(|base| base.profile().payer.clone()),
            payers: self.providers.payers(),
            tasks: self.tasks.count(),
            checks,
            design: plan.design,
            kind: manifest.kind,
            samples: Samples { first_rounds, expected, most, stored },
            seconds: earlier
                .typical(self, Measure::Seconds)
                .map(|each| each * expected as f64 / jobs.min(first.max(1)) as f64),
            cost: earlier.typical(self, Measure::Cost).map(|each| each * expected as f64),
            jobs,
            earlier_samples: earlier.values(Measure::Seconds).count(),
            detectable_drop: (plan.compares && follows_the_policy)
                .then(|| simulation.detectable(first <= limit)),
            threshold_zone: (self.manifest.kind == RunKind::Run)
                .then(|| threshold::Test::of(&plan).zone(first_task.rounds, first_task.threshold)),
            warnings: earlier.warnings,
        })
    }
}

/// What is expected of one check at base.
#[derive(Debug, Clone, Copy)]
struct Expected {
    check: Checks,
    rate: Expectation,
    /// The share of samples in which it applies.
    applying: f64,
}

/// Where a simulated drop falls.
#[derive(Clone, Copy)]
enum Target {
    OneCheck(TaskId, Checks),
    EveryCheck,
}

struct Simulation<'a> {
    plan: &'a Plan,
    checks: PerTask<Vec<Expected>>,
    repeats: u64,
}

impl Simulation<'_> {
    /// Runs in which head loses this much. Each has its own guess at the checks' true rates.
    fn runs(&self, drop: f64, target: Target) -> Vec<Simulated> {
        // A margin is sought only once no drop has been found, and so adds little to the finding.
        let margin = if drop == 0.0 { self.plan.margin } else { None };
        let plan = Plan { margin, ..self.plan.clone() };
        let run = |seed| self.world(drop, target, seed).simulate_from(seed, &plan, 1);
        (0..self.repeats).into_par_iter().flat_map(run).collect()
    }

    fn world(&self, drop: f64, target: Target, seed: u64) -> World {
        let mut random = fastrand::Rng::with_seed(!seed);
        let mut world = World::new(self.checks.map(|_| Vec::new()));
        for (task, checks) in self.checks.with_ids() {
            for expected in checks {
                let is_hit = match target {
                    Target::OneCheck(only_task, only) => {
                        (only_task, only) == (task, expected.check)
                    }
                    Target::EveryCheck => true,
                };
                let base = expected.rate.draw(&mut random);
                world.rates[task]
                    .push(PerArm { base, head: if is_hit { base - drop } else { base } });
                if expected.applying < 1.0 {
                    world.seldom.push((task, expected.check, expected.applying));
                }
            }
        }
        world
    }

    fn samples_if_unchanged(&self) -> usize {
        mean_samples(&self.runs(0.0, Target::EveryCheck)).round() as usize
    }

    /// A run that the cap stops within its first rounds detects nothing.
    fn detectable(&self, fits_the_cap: bool) -> Detectable {
        match self.steadiest_check() {
            Some(steadiest) if fits_the_cap => Detectable {
                task: self.smallest_drop(steadiest),
                pack: self.smallest_drop(Target::EveryCheck),
            },
            _ => Detectable { task: None, pack: None },
        }
    }

    /// The check in which a drop would show best. One whose rule was cut comes before any other, since
    /// that is the drop that a prune risks.
    fn steadiest_check(&self) -> Option<Target> {
        let mut best = None;
        for (task, checks) in self.checks.with_ids() {
            for expected in checks {
                let is_cut = self.plan.tasks[task].rules.lost.overlaps(expected.check);
                let rank = (is_cut, expected.rate.mean() * expected.applying);
                if best.is_none_or(|(best_rank, _)| rank > best_rank) {
                    best = Some((rank, Target::OneCheck(task, expected.check)));
                }
            }
        }
        best.map(|(_, target)| target)
    }

    fn smallest_drop(&self, target: Target) -> Option<f64> {
        let drops: Vec<f64> = (1..=20).map(|step| f64::from(step) / 20.0).collect();
        let missed = drops.partition_point(|drop| {
            share(&self.runs(*drop, target), |ruling| ruling.verdict == Verdict::Regression) < POWER
        });
        drops.get(missed).copied()
    }
}

fn is_the_same_search(old: &Manifest, new: &Manifest) -> bool {
    old.status == Status::Finished
        && old.question.is_some()
        && (&old.question, &old.parts, &old.tasks) == (&new.question, &new.parts, &new.tasks)
        && old.plan.first_samples() == new.plan.first_samples()
}

/// What recent runs with the same provider and model saw, by task.
#[derive(Default)]
struct Earlier {
    /// The outcomes of the samples that say what to expect of base.
    outcomes: HashMap<String, Vec<Outcome>>,
    /// For each of this run's providers by its name, the effort of each task's samples.
    effort: HashMap<(String, Measure), HashMap<String, Vec<f64>>>,
    /// The samples that the latest whole search with this run's question and tasks took.
    same_search: Option<usize>,
    warnings: Vec<String>,
}

impl Earlier {
    fn read(experiment: &Experiment, folder: &EvalFolder) -> Self {
        let mut stored = earlier::alike(folder, &experiment.manifest);
        let mut earlier = Self::default();
        let same_search =
            stored.runs.iter().rfind(|run| is_the_same_search(&run.manifest, &experiment.manifest));
        earlier.same_search = same_search.and_then(|run| run.manifest.samples);
        for run in stored.scored(experiment.tasks.as_slice()).rev().take(RECENT_RUNS) {
            earlier.add(&run, &experiment.manifest);
        }
        Self { warnings: stored.warnings, ..earlier }
    }

    fn add(&mut self, run: &ScoredRun, manifest: &Manifest) {
        // An earlier head may have been a bad prune, and the next run starts from base again.
        let is_head_sound =
            !run.plan.compares || run.run.manifest.stored_verdict().is_some_and(Verdict::passes);
        for (slot, sample) in run.samples.iter().filter(|(_, sample)| sample.fault.is_none()) {
            let name = run.tasks[slot.task].name();
            let is_steady = slot.role == Role::Base || slot.role == Role::Head && is_head_sound;
            let sampler = run.run.manifest.provider_of(slot.role);
            let is_like_base = sampler.is_alike(manifest.provider_of(Role::Base));
            if is_steady && is_like_base && !run.outdated.contains(&name) {
                self.outcomes.entry(name.clone()).or_default().push(sample.outcome);
            }
            if !manifest.providers.values().any(|own| own.is_alike(sampler)) {
                continue;
            }
            for measure in [Measure::Seconds, Measure::Cost] {
                let by_task = self.effort.entry((sampler.name.clone(), measure)).or_default();
                by_task.entry(name.clone()).or_default().extend(sample.effort.get(measure));
            }
        }
    }

    /// What to expect of each check that the arms are compared on.
    fn expected(&self, experiment: &Experiment) -> PerTask<Vec<Expected>> {
        let mut seen = experiment.tasks.map(|_| Vec::new());
        for (id, task) in experiment.tasks.with_ids() {
            let outcomes = self.outcomes.get(&task.name()).map_or(&[][..], Vec::as_slice);
            for check in experiment.manifest.plan.tasks[id].compared_checks().each() {
                let applied: Count = outcomes.iter().filter_map(|it| it.evidence(check)).collect();
                let decided = outcomes.iter().filter_map(|it| it.passes(check)).count();
                let applying =
                    if decided == 0 { 1.0 } else { f64::from(applied.scored) / decided as f64 };
                seen[id].push((check, applied, applying));
            }
        }
        let counts: Vec<Count> = seen.values().flatten().map(|(_, count, _)| *count).collect();
        let pack = PackRates::of(&counts);
        let expect =
            |&(check, count, applying): &_| Expected { check, rate: pack.expect(count), applying };
        seen.map(|checks| checks.iter().map(expect).collect())
    }

    fn values(&self, wanted: Measure) -> impl Iterator<Item = f64> {
        self.effort
            .iter()
            .filter(move |((_, measure), _)| *measure == wanted)
            .flat_map(|(_, by_task)| by_task.values().flatten())
            .copied()
    }

    /// What one sample takes: the mean over this run's tasks, or failing that over any. With two providers
    /// it is the mean of the two, and is known only if both are.
    fn typical(&self, experiment: &Experiment, measure: Measure) -> Option<f64> {
        let mut of_each = Vec::new();
        for provider in experiment.providers.all() {
            let by_task = self.effort.get(&(provider.name.clone(), measure))?;
            let tasks = experiment.tasks.values();
            let means: Vec<f64> =
                tasks.filter_map(|task| mean(by_task.get(&task.name())?)).collect();
            let all: Vec<f64> = by_task.values().flatten().copied().collect();
            of_each.push(mean(&means).or(mean(&all))?);
        }
        mean(&of_each)
    }
}
