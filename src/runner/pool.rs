//! Runs a wave of samples on several threads, stores each as it ends, and keeps to the caps.

use super::sample::Bench;
use super::{Experiment, Observer, Progress, Stop};
use crate::compare::Ledger;
use crate::compare::trials::{Group, Slot};
use crate::config::EvalFolder;
use crate::process::Cancel;
use crate::sandbox::Sandbox;
use crate::score::{self, Outcome, Scorer, State};
use crate::store::{Run, Sample, Writer};
use crate::text;
use crate::transcript::{Cause, Ending};
use anyhow::{Result, anyhow, ensure};
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

/// How often a sample that a transport or quota error spoiled is taken again.
const REPLACEMENTS: u32 = 2;
/// A run whose samples have all been errors, this many of them, is not going to recover.
const ERRORS_BEFORE_GIVING_UP: usize = 12;
const LONGEST_QUOTA_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Default)]
pub struct Caps {
    pub jobs: Option<usize>,
    /// For the whole run, what is already stored included.
    pub samples: Option<usize>,
    pub cost: Option<f64>,
    pub wait_for_quota: bool,
}

pub struct Runner<'a> {
    pub ledger: Ledger,
    bench: Bench<'a>,
    caps: Caps,
    observer: Observer<'a>,
    books: Mutex<Books>,
    /// Signals a finished sample to workers that wait to learn what one costs.
    finished: Condvar,
}

struct Books {
    writer: Writer,
    groups: VecDeque<Group>,
    /// The rest of the groups that have been let in.
    admitted: VecDeque<Slot>,
    outcomes: Vec<(Slot, Outcome)>,
    /// Stored, under way or let in.
    samples: usize,
    unfinished: usize,
    cost: f64,
    dearest: Option<f64>,
    /// Until a sample is scored: how many were errors.
    only_errors: Option<usize>,
    lost_in_a_row: u32,
    lost: Option<String>,
    stop: Option<Stop>,
}

impl Experiment {
    pub fn check_caps(&self, caps: &Caps) -> Result<()> {
        let judge = self.judge.iter().map(|judge| (&judge.name, &judge.config, &judge.provider));
        let mut payers =
            [(&self.manifest.provider.name, &self.config, &self.provider)].into_iter().chain(judge);
        let unpriced = payers.find(|(_, config, provider)| {
            config.prices.is_none() && !provider.traits().reports_cost
        });
        ensure!(
            caps.cost.is_none() || unpriced.is_none(),
            "--max-cost needs prices, and `{}` has none; add `prices: {{ input: 3, output: 15 }}` (dollars \
             per million tokens) to the provider, or use --max-samples",
            unpriced.map_or("", |(name, ..)| name)
        );
        Ok(())
    }

    pub fn jobs(&self, caps: &Caps) -> usize {
        caps.jobs.unwrap_or(self.provider.traits().jobs)
    }
}

impl<'a> Runner<'a> {
    /// Starts a new run, or adds to `stored`.
    pub fn start(
        folder: &EvalFolder,
        experiment: &'a Experiment,
        stored: Option<Run>,
        sandbox: Sandbox,
        caps: Caps,
        cancel: &'a Cancel,
        observer: Observer<'a>,
    ) -> Result<Self> {
        let held = stored.map(|run| run.writer().map(|writer| (run, writer))).transpose()?;
        observer(Progress::Preparing("Preparing workspaces"));
        let bench = Bench::new(experiment, sandbox, cancel)?;
        let (mut run, writer) =
            held.map_or_else(|| Run::create(folder, experiment.manifest.clone()), Ok)?;
        if run.manifest.stopped.take().is_some() {
            run.manifest.capped = false;
            run.save()?;
        }
        let ledger = Ledger::read(run, &experiment.tasks)?;
        let books = Books {
            writer,
            groups: VecDeque::new(),
            admitted: VecDeque::new(),
            outcomes: Vec::new(),
            samples: ledger
                .entries
                .keys()
                .filter(|slot| ledger.trials[slot.task].get(slot.arm, slot.round).is_some())
                .count(),
            unfinished: 0,
            cost: ledger.cost.unwrap_or(0.0),
            dearest: ledger
                .entries
                .values()
                .filter_map(|entry| entry.effort.named("cost"))
                .reduce(f64::max),
            only_errors: Some(0),
            lost_in_a_row: 0,
            lost: None,
            stop: None,
        };
        Ok(Self {
            ledger,
            bench,
            caps,
            observer,
            books: Mutex::new(books),
            finished: Condvar::new(),
        })
    }

    pub fn experiment(&self) -> &'a Experiment {
        self.bench.experiment
    }

    /// Takes those of these samples that are missing. Nothing means that all are now stored.
    pub fn take(&mut self, mut groups: Vec<Group>, follow_up: bool) -> Option<Stop> {
        let (mut wait, mut waited) = (Duration::from_secs(2), Duration::ZERO);
        for tries in 0.. {
            groups.iter_mut().for_each(|group| {
                group.retain(|slot| {
                    self.ledger.trials[slot.task].get(slot.arm, slot.round).is_none()
                })
            });
            groups.retain(|group| !group.is_empty());
            if tries == 0 {
                (self.observer)(Progress::Planned {
                    samples: groups.iter().map(Vec::len).sum(),
                    follow_up,
                });
            }
            match self.wave(&groups) {
                Some(Stop::Quota(_)) if self.caps.wait_for_quota && waited < LONGEST_QUOTA_WAIT => {
                    (self.observer)(Progress::Waiting(wait));
                    self.bench.cancel.sleep(wait);
                    (waited, wait) = (waited + wait, (wait * 4).min(Duration::from_secs(900)));
                }
                stop => return stop,
            }
        }
        None
    }

    fn wave(&mut self, groups: &[Group]) -> Option<Stop> {
        let mut order = groups.to_vec();
        // Which arm goes first is left to chance, so that neither always meets the warmer cache.
        order.iter_mut().for_each(|group| group.sort_by_key(|slot| self.seed(*slot)));
        self.books().groups = order.into();
        let workers = self.bench.experiment.jobs(&self.caps).min(groups.iter().map(Vec::len).sum());
        std::thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(|| self.work())));
        let books = self.books.get_mut().expect("no worker panics");
        books.samples -= std::mem::take(&mut books.unfinished);
        books.admitted.clear();
        books.outcomes.drain(..).for_each(|(slot, outcome)| {
            self.ledger.trials[slot.task].set(slot.arm, slot.round, outcome)
        });
        let lost = books.lost.take().map(Stop::Fault);
        let stop = books.stop.take().or(lost);
        if self.bench.cancel.is_set() { Some(Stop::Interrupted) } else { stop }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().expect("no worker panics")
    }

    /// Different for every sample, and the same whenever the run's seed is.
    fn seed(&self, slot: Slot) -> u64 {
        let manifest = &self.ledger.run.manifest;
        let key = format!(
            "{} {} {} {}",
            manifest.seed,
            manifest.tasks[slot.task].name,
            Ledger::arm_name(manifest, slot.arm),
            slot.round
        );
        u64::from_str_radix(&text::digest(key)[..8], 16).expect("hexadecimal") >> 1
    }

    fn work(&self) {
        while let Some(slot) = self.next() {
            let filled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.fill(slot)));
            if let Err(error) =
                filled.unwrap_or_else(|_| Err(anyhow!("prunecheck has a bug; please report it")))
            {
                self.books().halt(Stop::Fault(format!("{error:#}")));
            }
            self.finished.notify_all();
        }
    }

    /// A group is let in whole, and only if it fits the caps even at the dearest price yet seen.
    fn next(&self) -> Option<Slot> {
        let mut books = self.books();
        while books.admitted.is_empty() && books.stop.is_none() && !self.bench.cancel.is_set() {
            let size = books.groups.front()?.len();
            let may_cost = books
                .dearest
                .map(|dearest| books.cost + dearest * (books.unfinished + size) as f64);
            let is_over =
                self.caps.cost.filter(|cap| may_cost.is_some_and(|cost| cost > cap + 1e-9));
            if let Some(cap) = self.caps.samples.filter(|cap| books.samples + size > *cap) {
                books.stop = Some(Stop::Cap(format!("--max-samples {cap}")));
            } else if self.caps.cost.is_some()
                && (may_cost.is_none() || is_over.is_some())
                && books.unfinished > 0
            {
                books = self
                    .finished
                    .wait_timeout(books, Duration::from_millis(100))
                    .expect("no worker panics")
                    .0;
            } else if let Some(cap) = is_over {
                books.stop = Some(Stop::Cap(format!("--max-cost {cap}")));
            } else {
                books.admitted = books.groups.pop_front()?.into();
                (books.samples, books.unfinished) = (books.samples + size, books.unfinished + size);
            }
        }
        books.admitted.pop_front().filter(|_| !self.bench.cancel.is_set())
    }

    fn fill(&self, slot: Slot) -> Result<()> {
        let (task, manifest) = (&self.ledger.tasks[slot.task], &self.ledger.run.manifest);
        let role = Ledger::arm_name(manifest, slot.arm);
        let (arm, seed) = (&manifest.arms[role], self.seed(slot));
        for tries in 0..=REPLACEMENTS {
            let (transcript, raw) = self.bench.sample(task, role, arm, seed)?;
            if self.bench.cancel.is_set() {
                break;
            }
            let score = Scorer::new(task, &transcript, &arm.facts).score();
            let Outcome { failed, undecided } = score.outcome;
            let cost = transcript.cost();
            let (ending, is_slow) = (transcript.ending.clone(), transcript.seconds > Some(1.0));
            let line = serde_json::to_string(&Sample {
                task: task.name(),
                arm: role.into(),
                round: slot.round,
                seed,
                failed,
                undecided,
                transcript,
            })?;
            let mut books = self.books();
            books.writer.append(&line, &raw, is_slow)?;
            books.cost += cost.unwrap_or(0.0);
            books.dearest = books.dearest.into_iter().chain(cost).reduce(f64::max);
            let why = match ending {
                Ending::Error { cause: Cause::Other, message } => message,
                Ending::Error { cause, message } => {
                    match books.lose(cause, message, tries == REPLACEMENTS) {
                        true => continue,
                        false => break,
                    }
                }
                _ if self.caps.cost.is_some() && cost.is_none() => {
                    books.stop.get_or_insert(Stop::Fault(
                        "the provider reported no cost, so --max-cost cannot be kept".into(),
                    ));
                    String::new()
                }
                _ => score
                    .findings
                    .iter()
                    .find(|f| f.state == State::Undecided)
                    .map(|f| f.why.clone())
                    .unwrap_or_default(),
            };
            let passed =
                score.outcome.passes(score::all(task) & !self.ledger.trials[slot.task].head_only);
            books.keep(slot, score.outcome, passed.is_none().then_some(why));
            drop(books);
            (self.observer)(Progress::Finished { task: &task.id, passed });
            break;
        }
        Ok(())
    }
}

impl Books {
    /// Starts nothing more, not even the rest of a group.
    fn halt(&mut self, stop: Stop) {
        self.admitted.clear();
        if matches!(self.stop, None | Some(Stop::Cap(_))) {
            self.stop = Some(stop);
        }
    }

    fn keep(&mut self, slot: Slot, outcome: Outcome, error: Option<String>) {
        self.outcomes.push((slot, outcome));
        (self.unfinished, self.lost_in_a_row) = (self.unfinished - 1, 0);
        self.only_errors = self.only_errors.filter(|_| error.is_some()).map(|count| count + 1);
        if let Some(why) = error.filter(|_| {
            self.only_errors == Some(ERRORS_BEFORE_GIVING_UP) && !self.groups.is_empty()
        }) {
            self.stop.get_or_insert(Stop::Fault(format!(
                "the first {ERRORS_BEFORE_GIVING_UP} samples were all errors ({why})"
            )));
        }
    }

    /// Deals with a spoiled sample, and says whether to take it again.
    fn lose(&mut self, cause: Cause, message: String, is_last: bool) -> bool {
        match cause {
            Cause::Setup => {
                self.halt(Stop::Fault(format!("the provider cannot be used ({message})")))
            }
            _ if !is_last && matches!(self.stop, None | Some(Stop::Cap(_))) => return true,
            Cause::Quota => self.halt(Stop::Quota(message)),
            _ => {
                let why = format!("the provider did not answer ({message})");
                self.lost_in_a_row += 1;
                if self.lost_in_a_row >= 2 {
                    self.halt(Stop::Fault(why.clone()));
                }
                self.lost = Some(why);
            }
        }
        (self.unfinished, self.samples) = (self.unfinished - 1, self.samples - 1);
        false
    }
}
