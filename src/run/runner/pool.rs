//! Runs a wave of samples on several threads, and stores each as it ends.

use super::health::{Answer, Health};
use super::queue::{Next, Queue};
use super::sampler::{Length, Sampler, Taken};
use super::{Caps, Experiment, Observer, Progress, logging};
use crate::model::config::EvalFolder;
use crate::model::instructions::Arm;
use crate::model::outcome::Checks;
use crate::model::outcome::{Outcome, State};
use crate::model::transcript::{Cause, Fault};
use crate::run::results::{Sampled, ScoredRun};
use crate::run::store::{Conclusion, Run, Writer};
use crate::sample::sandbox::Sandbox;
use crate::score::Footprint;
use crate::statistics::search::Kept;
use crate::statistics::{
    Group, PerTask, Purpose, Role, RuleRuling, Ruling, Slot, Status, Stop, Trials,
};
use crate::support::process::Cancel;
use crate::support::text;
use anyhow::{Result, anyhow};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How often a sample that a fault spoiled is taken again, unless the fault is being waited out.
const REPLACEMENTS: u32 = 2;
const FIRST_QUOTA_WAIT: Duration = Duration::from_secs(2);
const LONGEST_QUOTA_WAIT: Duration = Duration::from_secs(900);
const MOST_QUOTA_WAITING: Duration = Duration::from_secs(24 * 3600);
/// A sample that took longer is worth the wait for the disk.
const WORTH_SYNCING_SECONDS: f64 = 1.0;

pub struct Runner<'a> {
    pub run: Run,
    pub trials: Trials,
    sampler: Sampler<'a>,
    caps: Caps,
    observer: Observer<'a>,
    shared: Mutex<Shared>,
    /// Wakes the workers that wait to learn what a sample costs.
    sample_finished: Condvar,
}

/// What the workers share.
struct Shared {
    writer: Writer,
    queue: Queue,
    health: Health,
    /// This wave's, so far.
    outcomes: Vec<(Slot, Outcome)>,
    footprints: PerTask<Footprint>,
    /// For each task, whether all its samples must now run to their ends.
    runs_whole: PerTask<bool>,
}

impl<'a> Runner<'a> {
    /// Starts a new run, or adds to `stored`. Nothing has been spent when this fails.
    pub fn start(
        folder: &EvalFolder,
        experiment: &'a Experiment,
        stored: Option<Run>,
        sandbox: Sandbox,
        caps: Caps,
        cancel: &'a Cancel,
        observer: Observer<'a>,
    ) -> Result<Self> {
        let lock = stored.as_ref().map(Run::writer).transpose()?;
        logging::start(experiment, &sandbox, &caps, stored.is_some());
        observer(Progress::Preparing);
        let sampler = Sampler::new(experiment, sandbox, &caps, cancel)?;
        let (run, writer) = match stored.zip(lock) {
            Some((run, writer)) => (reopen(run, &caps)?, writer),
            None => Run::create(folder, experiment.manifest.clone())?,
        };
        run.keep_the_log()?;
        let so_far = ScoredRun::read(run, experiment.tasks.as_slice())?;
        let shared = Shared {
            writer,
            queue: Queue::new(caps.clone(), &so_far),
            health: Health::default(),
            outcomes: Vec::new(),
            runs_whole: so_far
                .trials
                .with_ids()
                .map(|(id, task)| {
                    task.has_ended_badly() || so_far.plan.history.of(id).doubts_the_limits()
                })
                .collect(),
            footprints: so_far.footprints,
        };
        Ok(Self {
            run: so_far.run,
            trials: so_far.trials,
            sampler,
            caps,
            observer,
            shared: Mutex::new(shared),
            sample_finished: Condvar::new(),
        })
    }

    pub fn experiment(&self) -> &'a Experiment {
        self.sampler.experiment
    }

    pub fn add_arm(&mut self, role: Role, arm: Arm, kept: Kept) -> Result<()> {
        self.run.manifest.kept.insert(role, kept);
        self.run.manifest.arms.insert(role, arm);
        self.run.save()
    }

    /// Takes those of these samples that the run lacks.
    pub fn take(&mut self, groups: Vec<Group>, purpose: Purpose) -> Result<(), Stop> {
        let missing = self.missing(&groups);
        logging::wave(self.experiment(), &self.trials, &missing, purpose);
        let samples = missing.iter().map(Vec::len).sum();
        (self.observer)(Progress::Planned { samples, purpose });
        let mut wait = FIRST_QUOTA_WAIT;
        let mut waited = Duration::ZERO;
        loop {
            match self.wave(self.missing(&groups), purpose) {
                Err(Stop::Quota(_)) if self.caps.wait_for_quota && waited < MOST_QUOTA_WAITING => {
                    tracing::warn!("the quota is spent; waiting {} seconds", wait.as_secs());
                    (self.observer)(Progress::WaitingForQuota(wait));
                    self.sampler.cancel.sleep(wait);
                    waited += wait;
                    wait = LONGEST_QUOTA_WAIT.min(wait * 4);
                }
                result => return result,
            }
        }
    }

    /// The outage that the run ended in, if it did.
    pub fn closing_outage(&self) -> Option<Stop> {
        self.shared().health.silence.as_a_stop()
    }

    /// The status that this ruling gives each of the run's rules.
    pub(super) fn judge_rules(&self, ruling: &Ruling) -> Vec<RuleRuling> {
        let manifest = &self.run.manifest;
        let sampled = Sampled {
            manifest,
            tasks: &self.experiment().tasks,
            plan: &manifest.plan,
            trials: &self.trials,
            footprints: &self.shared().footprints,
            with_new_globs: manifest.tasks.map(|_| Checks::NONE),
        };
        sampled.judge(&manifest.rules, ruling)
    }

    /// Stores how the run ended and what it came to. If that fails, `run` has both all the same.
    pub fn finish(&mut self, status: Status, conclusion: Conclusion) -> Result<()> {
        self.run.manifest.status = status;
        self.run.manifest.conclusion = Some(conclusion);
        let samples = self.shared().writer.count();
        self.run.manifest.samples = Some(samples);
        logging::end(&self.run.manifest);
        self.shared().writer.restore_if_removed()?;
        self.run.save()
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().expect("no worker panics")
    }

    fn missing(&self, groups: &[Group]) -> Vec<Group> {
        let mut groups = groups.to_vec();
        for group in &mut groups {
            group.retain(|slot| self.trials.get(*slot).is_none());
        }
        groups.retain(|group| !group.is_empty());
        groups
    }

    fn wave(&mut self, mut groups: Vec<Group>, purpose: Purpose) -> Result<(), Stop> {
        // Which arm goes first is left to chance, so that neither always meets the warmer cache.
        for group in &mut groups {
            group.sort_by_key(|slot| self.seed(*slot));
        }
        let workers = self.experiment().jobs(&self.caps).min(groups.iter().map(Vec::len).sum());
        self.shared().queue.start_wave(groups);
        std::thread::scope(|scope| {
            for _ in 0..workers {
                scope.spawn(|| self.work(purpose));
            }
        });

        let shared = self.shared.get_mut().expect("no worker panics");
        for (slot, outcome) in shared.outcomes.drain(..) {
            self.trials.set(slot, outcome);
        }
        let lost = shared.health.end_wave();
        let stop = shared.queue.end_wave().or(lost);
        if self.sampler.cancel.is_set() {
            return Err(Stop::Interrupted);
        }
        stop.map_or(Ok(()), Err)
    }

    /// Different for every sample, and the same whenever the run's seed is.
    fn seed(&self, slot: Slot) -> u64 {
        let manifest = &self.run.manifest;
        let key = format!(
            "{} {} {} {}",
            manifest.seed, manifest.tasks[slot.task].name, slot.role, slot.round
        );
        u64::from(text::short_hash(key)) >> 1
    }

    /// A sample that is stopped cannot show that the agent would have looped or crashed afterwards. So a
    /// task's first round runs whole, and once one of its samples has ended badly, all of them do.
    fn length(&self, slot: Slot) -> Length {
        let is_a_first = slot.round == 0 && Role::COMPARED.contains(&slot.role);
        if is_a_first || self.shared().runs_whole[slot.task] {
            Length::Whole
        } else {
            Length::UntilSettled
        }
    }

    fn work(&self, purpose: Purpose) {
        while let Some(slot) = self.next_slot() {
            let filled = catch_unwind(AssertUnwindSafe(|| self.fill(slot, purpose)));
            if let Err(error) =
                filled.unwrap_or_else(|_| Err(anyhow!("prunecheck has a bug; please report it")))
            {
                tracing::error!("a sample could not be taken or stored: {error:#}");
                self.shared().queue.halt(Stop::Fault(format!("{error:#}")));
            }
            self.sample_finished.notify_all();
        }
    }

    fn next_slot(&self) -> Option<Slot> {
        let mut shared = self.shared();
        while !self.sampler.cancel.is_set() {
            match shared.queue.next() {
                Next::Sample(slot) => return Some(slot),
                Next::Nothing => return None,
                Next::Wait => {
                    let woken =
                        self.sample_finished.wait_timeout(shared, Duration::from_millis(100));
                    shared = woken.expect("no worker panics").0;
                }
            }
        }
        None
    }

    /// Samples until the slot holds something, or the provider has had its tries.
    fn fill(&self, slot: Slot, purpose: Purpose) -> Result<()> {
        let arm = &self.run.manifest.arms[&slot.role];
        let mut first_fault = None;
        for replacements in 0.. {
            let _sample = logging::enter_sample(self.experiment(), slot);
            let taken = self.sampler.take(slot, arm, self.seed(slot), self.length(slot))?;
            if self.sampler.cancel.is_set() {
                break;
            }
            let number = self.store(&taken)?;
            logging::sample(number, &self.experiment().tasks[slot.task], &taken);
            let fault =
                taken.sample.transcript.ending.fault().filter(|fault| fault.cause.is_replaced());
            let Some(fault) = fault else {
                self.keep(slot, number, &taken, purpose);
                break;
            };
            let met = *first_fault.get_or_insert_with(Instant::now);
            if !self.get_ready_to_replace(slot, fault, met, replacements) {
                tracing::warn!(
                    "giving up on this sample after {}",
                    text::count(replacements as usize + 1, "attempt")
                );
                self.shared().give_up(fault);
                break;
            }
            tracing::info!("taking this sample again");
        }
        Ok(())
    }

    /// Waits if that may help. False if a spoiled sample, whose slot first failed at `met`, is not replaced.
    fn get_ready_to_replace(
        &self,
        slot: Slot,
        fault: &Fault,
        met: Instant,
        replacements: u32,
    ) -> bool {
        if fault.cause == Cause::Setup || self.shared().queue.has_failed() {
            return false;
        }
        if fault.cause.is_waited_out() {
            let so_far = self.shared().health.overloaded_for(met);
            if let Some(wait) = self.experiment().providers.of(slot.role).wait_after(so_far) {
                tracing::warn!("the server is busy; waiting {} seconds", wait.as_secs());
                (self.observer)(Progress::WaitingForServer { why: &fault.message, wait });
                self.sampler.cancel.sleep(wait);
                return true;
            }
        }
        replacements < REPLACEMENTS
    }

    /// Gives the sample's number in the run.
    fn store(&self, taken: &Taken) -> Result<usize> {
        let line = serde_json::to_string(&taken.sample)?;
        let transcript = &taken.sample.transcript;
        let mut shared = self.shared();
        shared.writer.append(&line, &taken.raw)?;
        shared.queue.pay(transcript.cost());
        if transcript.seconds.is_some_and(|seconds| seconds > WORTH_SYNCING_SECONDS) {
            shared.writer.make_durable()?;
        }
        Ok(shared.writer.count())
    }

    fn keep(&self, slot: Slot, number: usize, taken: &Taken, purpose: Purpose) {
        let transcript = &taken.sample.transcript;
        let outcome = taken.score.outcome;
        let passed = outcome.passes(self.trials[slot.task].plan.compared);
        let answer = match transcript.ending.fault() {
            Some(fault) => Answer::Missing(fault.message.clone()),
            None if passed.is_some() => Answer::Scored,
            None => {
                let undecided = taken
                    .score
                    .decisions
                    .iter()
                    .find(|decision| decision.state == State::Undecided);
                Answer::Undecided(
                    undecided.map(|decision| decision.why.clone()).unwrap_or_default(),
                )
            }
        };
        let mut shared = self.shared();
        shared.outcomes.push((slot, outcome));
        shared.runs_whole[slot.task] |= outcome.has_ended_badly();
        shared.footprints[slot.task].extend(slot.role, taken.footprint.clone());
        shared.queue.keep_one();
        if self.caps.cost.is_some() && outcome.is_answered() && transcript.cost().is_none() {
            let why = "the provider reported no cost, so --max-cost cannot be kept";
            shared.queue.stop_after_admitted(Stop::Fault(why.into()));
        }
        // There is nothing to save by giving up on first rounds that have all been started.
        let has_more_to_spend =
            shared.queue.has_groups_waiting() || purpose != Purpose::FirstRounds;
        if let Some(stop) =
            shared.health.keep(number, answer, slot.role, purpose).filter(|_| has_more_to_spend)
        {
            shared.queue.stop_after_admitted(stop);
        }
        drop(shared);
        (self.observer)(Progress::Finished {
            task: &self.experiment().tasks[slot.task].id,
            passed,
        });
    }
}

impl Shared {
    /// Leaves a slot empty, and stops the run if others would fare no better.
    fn give_up(&mut self, fault: &Fault) {
        self.queue.lose_one();
        let stop = match fault.cause.once_it_lasts() {
            Cause::Setup => {
                Some(Stop::Fault(format!("the provider cannot be used ({})", fault.message)))
            }
            Cause::Quota => Some(Stop::Quota(fault.message.clone())),
            _ => self.health.lose(&fault.message),
        };
        if let Some(stop) = stop {
            self.queue.halt(stop);
        }
    }
}

/// Marks a stored run as under way again. The errors that it ended in are set aside, so that their
/// samples are taken anew. An inconclusive run may go on for as long as the new caps allow.
fn reopen(run: Run, caps: &Caps) -> Result<Run> {
    let scored = ScoredRun::read(run, &[])?;
    let mut run = scored.run;
    caps.extend(&mut run.manifest, scored.samples.len());
    run.manifest.set_aside.extend(scored.silence.samples());
    run.manifest.plan.adopt_todays_policy();
    run.manifest.status = Status::Running;
    run.manifest.conclusion = None;
    run.save()?;
    Ok(run)
}
