//! `--dry-run`: what a run would cost, and what it could catch.

use super::{Caps, Experiment, earlier};
use crate::model::config::EvalFolder;
use crate::run::results::{Measure, ScoredRun};
use crate::run::store::{Catalog, Run, RunKind};
use crate::statistics::counts::{Count, mean};
use crate::statistics::simulate::{Simulated, World, mean_samples, share};
use crate::statistics::{Design, PerArm, PerTask, Plan, Role, TaskId, Verdict, threshold};
use anyhow::Result;
use serde::Serialize;
use std::collections::HashMap;

/// Taken for a task that no earlier run has sampled.
const ASSUMED_RATE: f64 = 0.95;
const POWER: f64 = 0.8;
const RECENT_RUNS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Forecast {
    pub schema: u32,
    pub dry_run: bool,
    pub provider: String,
    pub payer: Option<String>,
    pub tasks: usize,
    pub design: Design,
    pub samples: Samples,
    /// For the expected samples, at this many jobs. Null where no earlier run says.
    pub seconds: Option<f64>,
    pub cost: Option<f64>,
    pub jobs: usize,
    /// The earlier samples that time and cost come from.
    pub earlier_samples: usize,
    /// Simulated: the smallest drop that is found four times in five, in one task and in all.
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
    /// Simulated, if nothing has changed.
    pub expected: usize,
    pub most: usize,
    /// What a resumed run holds, and the other figures leave out.
    pub stored: usize,
}

#[derive(Debug, Serialize)]
pub struct Detectable {
    pub task: Option<f64>,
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
        let limit = caps.samples.unwrap_or(usize::MAX);
        let mut plan = self.manifest.plan.clone();
        let first = plan.first_samples();
        plan.cap = plan.most_follow_up().min(limit.saturating_sub(first));
        let simulation = Simulation {
            plan: &plan,
            rates: self.tasks.map(|task| earlier.rate(&task.name())),
            repeats: (4_000 / self.tasks.count().max(first / 6)).clamp(12, 200) as u64,
        };
        let follows_the_policy = plan.shard.is_none() && !self.manifest.kind.is_ablation();
        let expected = if follows_the_policy && plan.cap > 0 {
            simulation.samples_if_unchanged()
        } else {
            first
        };
        let [first_rounds, expected, most] =
            [first, expected, first + plan.cap].map(|n| n.min(limit).saturating_sub(stored));

        let jobs = self.jobs(caps);
        let first_task = plan.tasks[TaskId(0)];
        Ok(Forecast {
            schema: 1,
            dry_run: true,
            provider: self.provider.name.clone(),
            payer: self.provider.profile().payer.clone(),
            tasks: self.tasks.count(),
            design: plan.design,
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

struct Simulation<'a> {
    plan: &'a Plan,
    /// Each task's pass rate at base.
    rates: PerTask<f64>,
    repeats: u64,
}

impl Simulation<'_> {
    /// Runs in which head loses this much in one task, or with none named in every task.
    fn runs(&self, drop: f64, only: Option<TaskId>) -> Vec<Simulated> {
        let rates = self.rates.with_ids().map(|(task, &base)| {
            let is_hit = only.is_none_or(|only| only == task);
            vec![PerArm { base, head: if is_hit { base - drop } else { base } }]
        });
        // A margin is sought only once no drop has been found, and so adds little to the finding.
        let margin = self.plan.margin.filter(|_| drop == 0.0);
        World::new(rates.collect()).simulate(&Plan { margin, ..self.plan.clone() }, self.repeats)
    }

    fn samples_if_unchanged(&self) -> usize {
        mean_samples(&self.runs(0.0, None)).round() as usize
    }

    /// A run that the cap stops within its first rounds detects nothing.
    fn detectable(&self, fits_the_cap: bool) -> Detectable {
        let compared = self.plan.tasks.ids().filter(|task| self.plan.tasks[*task].is_compared());
        match compared.max_by(|a, b| self.rates[*a].total_cmp(&self.rates[*b])) {
            Some(steadiest) if fits_the_cap => Detectable {
                task: self.smallest_drop(Some(steadiest)),
                pack: self.smallest_drop(None),
            },
            _ => Detectable { task: None, pack: None },
        }
    }

    fn smallest_drop(&self, only: Option<TaskId>) -> Option<f64> {
        let drops: Vec<f64> = (1..=20).map(|step| f64::from(step) / 20.0).collect();
        let missed = drops.partition_point(|drop| {
            share(&self.runs(*drop, only), |ruling| ruling.verdict == Verdict::Regression) < POWER
        });
        drops.get(missed).copied()
    }
}

/// What recent runs with the same provider and model saw, by task.
#[derive(Default)]
struct Earlier {
    passes: HashMap<String, Count>,
    effort: HashMap<(String, Measure), Vec<f64>>,
    warnings: Vec<String>,
}

impl Earlier {
    fn read(experiment: &Experiment, folder: &EvalFolder) -> Self {
        let catalog = Catalog::read(folder);
        let mut earlier = Self { warnings: catalog.warnings(), ..Self::default() };
        for run in earlier::alike(catalog, &experiment.manifest).take(RECENT_RUNS) {
            match ScoredRun::read(run, experiment.tasks.as_slice()) {
                Ok(run) => earlier.add(&run),
                Err(error) => earlier.warnings.push(format!("{error:#}; it is left out")),
            }
        }
        earlier
    }

    fn add(&mut self, run: &ScoredRun) {
        // An earlier head may have been a bad prune, and the next run starts from base again.
        let steady = if run.plan.compares { Role::Base } else { Role::Head };
        for (slot, sample) in run.samples.iter().filter(|(_, sample)| sample.fault.is_none()) {
            let name = run.tasks[slot.task].name();
            let passed = sample.outcome.passes(run.plan.tasks[slot.task].compared);
            if let Some(passed) =
                passed.filter(|_| slot.role == steady && !run.plan.is_follow_up(*slot))
            {
                self.passes.entry(name.clone()).or_default().record(passed);
            }
            for measure in [Measure::Seconds, Measure::Cost] {
                self.effort
                    .entry((name.clone(), measure))
                    .or_default()
                    .extend(sample.effort.get(measure));
            }
        }
    }

    /// A few earlier samples move the assumed rate only a little.
    fn rate(&self, task: &str) -> f64 {
        let count = self.passes.get(task).copied().unwrap_or_default();
        (f64::from(count.passed) + 2.0 * ASSUMED_RATE) / f64::from(count.scored + 2)
    }

    fn values(&self, wanted: Measure) -> impl Iterator<Item = f64> {
        self.effort
            .iter()
            .filter(move |((_, measure), _)| *measure == wanted)
            .flat_map(|(_, values)| values)
            .copied()
    }

    /// What one sample takes: the mean over this run's tasks, or failing that over any.
    fn typical(&self, experiment: &Experiment, measure: Measure) -> Option<f64> {
        let tasks = experiment.tasks.values();
        let by_task: Vec<f64> =
            tasks.filter_map(|task| mean(self.effort.get(&(task.name(), measure))?)).collect();
        mean(&by_task).or_else(|| mean(&self.values(measure).collect::<Vec<_>>()))
    }
}
