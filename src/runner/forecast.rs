//! `--dry-run`: what a run would cost, and what it could catch.

use super::{Caps, Experiment};
use crate::compare::Ledger;
use crate::compare::effort::mean;
use crate::compare::policy::threshold;
use crate::compare::simulate::{mean_samples, share, simulate};
use crate::compare::trials::{BASE, HEAD};
use crate::config::EvalFolder;
use crate::store::{Design, Kind, Run};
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

#[derive(Default)]
struct Earlier {
    passes: Vec<f64>,
    seconds: Vec<f64>,
    cost: Vec<f64>,
}

impl Experiment {
    /// What recent runs with this provider and model saw of each task.
    fn earlier(&self, folder: &EvalFolder) -> Result<HashMap<String, Earlier>> {
        let provider = &self.manifest.provider;
        let is_alike = |run: &Run| {
            let other = &run.manifest.provider;
            other.name == provider.name
                && other.settings.get("model") == provider.settings.get("model")
        };
        let mut earlier = HashMap::<String, Earlier>::new();
        for run in Run::list(folder)?.into_iter().rev().filter(is_alike).take(RECENT_RUNS) {
            let ledger = Ledger::read(run, &self.tasks)?;
            for (slot, entry) in ledger.entries.iter().filter(|(_, entry)| entry.error.is_none()) {
                let (own, trials) = (
                    earlier.entry(ledger.tasks[slot.task].name()).or_default(),
                    &ledger.trials[slot.task],
                );
                // An earlier head may have been a bad prune, and the next starts from base again.
                let steady = if ledger.plan().arms().contains(&BASE) { BASE } else { HEAD };
                let is_fair = slot.arm == steady
                    && ledger.run.manifest.design != Design::Quick
                    && slot.round < trials.rounds;
                own.passes.extend(
                    entry.outcome.passes(trials.compared).filter(|_| is_fair).map(f64::from),
                );
                own.seconds.extend(entry.effort.named("seconds"));
                own.cost.extend(entry.effort.named("cost"));
            }
        }
        Ok(earlier)
    }

    pub fn forecast(
        &self,
        folder: &EvalFolder,
        caps: &Caps,
        stored: Option<Run>,
    ) -> Result<Forecast> {
        let ((mut plan, trials), earlier) = (self.plan(), self.earlier(folder)?);
        let stored = stored
            .map(|run| Ledger::read(run, &self.tasks))
            .transpose()?
            .map_or(0, |ledger| ledger.entries.len());
        let first = self.first_rounds().concat().len();
        let limit = caps.samples.unwrap_or(usize::MAX);
        plan.cap = if self.manifest.shard.is_some() {
            0
        } else {
            plan.cap.min(limit.saturating_sub(first))
        };

        // A few earlier samples move the assumed rate only a little.
        let rate = |task: &crate::pack::Task| {
            let passes = earlier.get(&task.name()).map_or(&[][..], |own| &own.passes);
            (passes.iter().sum::<f64>() + 2.0 * ASSUMED_RATE) / (passes.len() + 2) as f64
        };
        let rates: Vec<f64> = self.tasks.iter().map(rate).collect();
        let repeats = (100_000 / first.max(1)).clamp(20, 400) as u64;
        let world = |drop: &dyn Fn(usize) -> f64| {
            let rates: Vec<[f64; 2]> =
                rates.iter().enumerate().map(|(at, rate)| [*rate, rate - drop(at)]).collect();
            simulate(plan, &trials, &rates, repeats)
        };
        let is_planned =
            self.manifest.shard.is_none() && !matches!(self.manifest.kind, Kind::Ablate { .. });
        let expected = if is_planned && plan.cap > 0 {
            mean_samples(&world(&|_| 0.0)).round() as usize
        } else {
            first
        };
        let best = (0..rates.len())
            .filter(|at| trials[*at].is_compared())
            .max_by(|a, b| rates[*a].total_cmp(&rates[*b]));
        let smallest = |only: Option<usize>| {
            let drops: Vec<f64> = (1..=20).map(|step| f64::from(step) / 20.0).collect();
            let is_missed = |drop: &f64| {
                let runs =
                    world(&|at| if only.is_none_or(|task| task == at) { *drop } else { 0.0 });
                share(&runs, |run| run.drops.is_confirmed()) < POWER
            };
            best.filter(|_| first <= limit)
                .and_then(|_| drops.get(drops.partition_point(is_missed)).copied())
        };
        let left = |samples: usize| samples.min(limit).saturating_sub(stored);
        let total = |values: fn(&Earlier) -> &Vec<f64>| {
            let known: Vec<f64> = self
                .tasks
                .iter()
                .filter_map(|task| mean(values(earlier.get(&task.name())?)))
                .collect();
            let any: Vec<f64> = earlier.values().flat_map(values).copied().collect();
            Some(mean(&known).or(mean(&any))? * left(expected) as f64)
        };
        Ok(Forecast {
            schema: 1,
            dry_run: true,
            provider: self.manifest.provider.name.clone(),
            payer: self.provider.traits().payer.clone(),
            tasks: trials.len(),
            design: plan.design,
            samples: Samples {
                first_rounds: left(first),
                expected: left(expected),
                most: left(first + plan.cap),
                stored,
            },
            seconds: total(|own| &own.seconds)
                .map(|seconds| seconds / self.jobs(caps).min(first.max(1)) as f64),
            cost: total(|own| &own.cost),
            jobs: self.jobs(caps),
            earlier_samples: earlier.values().map(|own| own.seconds.len()).sum(),
            detectable_drop: (plan.compares && is_planned)
                .then(|| Detectable { task: smallest(best), pack: smallest(None) }),
            threshold_zone: (self.manifest.kind == Kind::Run).then(|| {
                threshold::zone(trials[0].rounds, trials[0].threshold, plan.design != Design::Fixed)
            }),
        })
    }
}
