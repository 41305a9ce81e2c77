//! Outages: stretches of samples that say nothing of the instructions, because the agent was not working.
//!
//! An outage shows in one of two ways. The provider may give no answer, which is a `Silence`: the run
//! stops, and takes those samples again when it is resumed. Or the agent may answer with something like
//! "Overloaded", which is scored as failures, and which the policy's `Watch` looks for. Base and head fail
//! alike then, which would clear a broken task, so those samples are left out of what steers. Bets on
//! them stand, since the coin keeps those fair.
//!
//! Where base and head have different providers, one of them can be down alone, and the coin protects
//! nothing. Each provider is then watched by itself, and a run that had an outage confirms no change.

use super::counts::Count;
use super::{PerArm, PerTask, Plan, Role, Rounds, Slot, Stop, TaskId, Trials};
use crate::model::outcome::Outcome;
use serde::{Deserialize, Serialize};

/// A run that ends in this many errors in a row may have met an outage.
const SHORTEST_SILENCE: usize = 2;

/// The samples that have got no answer since the last one that did.
#[derive(Debug, Clone, Default)]
pub struct Silence {
    /// Each sample's number in its run, with why it has no answer.
    errors: Vec<(usize, String)>,
}

impl Silence {
    /// Takes in the run's next sample, with its error if it has no answer.
    pub fn observe(&mut self, number: usize, error: Option<&str>) {
        match error {
            Some(why) => self.errors.push((number, why.into())),
            None => self.errors.clear(),
        }
    }

    /// The numbers of its samples, if it is long enough to be taken for an outage.
    pub fn samples(&self) -> Vec<usize> {
        let numbers = self.errors.iter().map(|(number, _)| *number);
        if self.errors.len() >= SHORTEST_SILENCE { numbers.collect() } else { Vec::new() }
    }

    /// The reason to stop that it gives, if it is that long.
    pub fn as_a_stop(&self) -> Option<Stop> {
        let (_, why) = self.errors.last()?;
        (self.errors.len() >= SHORTEST_SILENCE).then(|| Stop::Outage(why.clone()))
    }
}

/// A stretch of samples in which the agent did nothing that a check needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outage {
    #[default]
    None,
    /// It ended, and no task was cleared on its samples.
    Passed { samples: usize },
    /// The run ended in it.
    Lasting,
}

// A streak is measured by the passes that were to be expected of its samples.
/// After this many, the run does not end before something passes again.
const DOUBTFUL: f64 = 1.5;
/// After this many, nothing else is sampled before then.
const ALARMING: f64 = 4.5;
/// After this many, it is taken for an outage unless a base was spared.
const OUTAGE: f64 = 7.0;
/// A pack that has had this many is one in which long streaks are usual.
const MOST_OUTAGES: usize = 2;
/// The most probes that are sent after one streak.
const MOST_PROBES: u32 = 30;

/// What a sample says of whether the agent works.
#[derive(PartialEq)]
enum Sign {
    Works,
    /// It passed no check that needs the agent to do something.
    Idle,
    /// It was an error, or its task has only checks that doing nothing passes.
    Unknown,
}

/// A worse state sorts later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Fine,
    Doubtful,
    Alarming,
    /// Nothing has passed for so long that the run ends.
    Down,
}

/// Looks for outages in a run's samples.
pub struct Watch {
    /// Head's provider, and then base's if that is another.
    providers: Vec<ProviderWatch>,
}

impl Watch {
    pub fn new(plan: &Plan) -> Self {
        let count = if plan.has_two_providers { 2 } else { 1 };
        Self { providers: (0..count).map(|_| ProviderWatch::new(plan)).collect() }
    }

    /// Takes in the next sample. If that ends an outage, gives the samples that it spoiled.
    pub fn observe(&mut self, plan: &Plan, slot: Slot, outcome: Outcome) -> Vec<Slot> {
        let position = usize::from(plan.has_two_providers && slot.role == Role::Base);
        self.providers[position].observe(plan, slot, outcome)
    }

    /// The samples since an agent last worked, if they look like an outage that is still going on.
    pub fn doubtful_samples(&self) -> Vec<Slot> {
        self.providers.iter().flat_map(ProviderWatch::doubtful_samples).copied().collect()
    }

    pub fn outage(&self) -> Outage {
        self.providers.iter().map(ProviderWatch::outage).max().unwrap_or_default()
    }

    pub fn health(&self) -> Health {
        self.providers.iter().map(ProviderWatch::health).max().unwrap_or(Health::Fine)
    }

    /// The task and arm in which the agent that is most in doubt is surest to work, if it still does.
    pub fn probe(&mut self) -> Option<(TaskId, Role)> {
        self.providers.iter_mut().max_by_key(|watch| watch.health())?.probe()
    }
}

struct ProviderWatch {
    /// Whether the provider takes base's samples as well as head's, so that an outage would spoil both.
    serves_both_arms: bool,
    /// The samples in which the agent worked, before the streak.
    worked: PerTask<PerArm<Count>>,
    worked_in_all: Count,
    /// The samples since it last did.
    streak: Vec<Slot>,
    idle: Vec<Slot>,
    expected_passes: f64,
    probes: u32,
    outages: usize,
    /// The idle samples that were put down to outages.
    spoiled: Vec<Slot>,
}

impl ProviderWatch {
    fn new(plan: &Plan) -> Self {
        Self {
            serves_both_arms: plan.compares && !plan.has_two_providers,
            worked: plan.tasks.map(|_| PerArm::default()),
            worked_in_all: Count::default(),
            streak: Vec::new(),
            idle: Vec::new(),
            expected_passes: 0.0,
            probes: 0,
            outages: 0,
            spoiled: Vec::new(),
        }
    }

    fn observe(&mut self, plan: &Plan, slot: Slot, outcome: Outcome) -> Vec<Slot> {
        match sign(plan, slot, outcome) {
            Sign::Works => return self.end_streak(slot),
            Sign::Idle => {
                self.expected_passes += self.expected(slot.task, slot.role);
                self.idle.push(slot);
                self.streak.push(slot);
            }
            Sign::Unknown if self.streak.is_empty() => {}
            Sign::Unknown => self.streak.push(slot),
        }
        Vec::new()
    }

    fn looks_like_an_outage(&self) -> bool {
        let is_idle_at_base = self.idle.iter().any(|slot| slot.role == Role::Base);
        self.expected_passes >= OUTAGE && (is_idle_at_base || !self.serves_both_arms)
    }

    fn doubtful_samples(&self) -> &[Slot] {
        if self.outage() == Outage::Lasting { &self.idle } else { &[] }
    }

    /// What there was, with hindsight: a row of tasks that always fail only looks like an outage.
    fn outage(&self) -> Outage {
        let rates = self.spoiled.iter().filter_map(|slot| self.worked[slot.task][slot.role].rate());
        if self.health() != Health::Fine && self.looks_like_an_outage() {
            Outage::Lasting
        } else if rates.sum::<f64>() >= ALARMING {
            Outage::Passed { samples: self.spoiled.len() }
        } else {
            Outage::None
        }
    }

    fn end_streak(&mut self, worked: Slot) -> Vec<Slot> {
        let was_an_outage = self.looks_like_an_outage() && self.outages < MOST_OUTAGES;
        let mut spoiled = std::mem::take(&mut self.streak);
        let idle = std::mem::take(&mut self.idle);
        if was_an_outage {
            self.outages += 1;
            self.spoiled.extend(idle);
        } else {
            spoiled.clear();
            for slot in idle {
                self.record(slot, false);
            }
        }
        self.record(worked, true);
        self.expected_passes = 0.0;
        self.probes = 0;
        spoiled
    }

    fn record(&mut self, slot: Slot, worked: bool) {
        self.worked[slot.task][slot.role].record(worked);
        self.worked_in_all.record(worked);
    }

    /// The chance that the agent works in a sample, going by those before the streak.
    fn expected(&self, task: TaskId, role: Role) -> f64 {
        let all = self.worked_in_all;
        let usual = f64::from(all.passed + 1) / f64::from(all.scored + 1);
        let own = self.worked[task][role];
        (f64::from(own.passed) + usual) / f64::from(own.scored + 1)
    }

    /// An agent that has never worked has no outage: its run tested nothing, and the ruling says so.
    fn health(&self) -> Health {
        if self.worked_in_all.passed == 0 || self.expected_passes < DOUBTFUL {
            Health::Fine
        } else if self.probes >= MOST_PROBES {
            if self.expected_passes >= 2.0 * OUTAGE { Health::Down } else { Health::Fine }
        } else if self.expected_passes < ALARMING {
            Health::Doubtful
        } else {
            Health::Alarming
        }
    }

    fn probe(&mut self) -> Option<(TaskId, Role)> {
        self.probes += 1;
        let arms = self.worked.ids().flat_map(|task| [(task, Role::Head), (task, Role::Base)]);
        let proven = arms.filter(|(task, role)| self.worked[*task][*role].passed > 0);
        proven.max_by(|a, b| self.expected(a.0, a.1).total_cmp(&self.expected(b.0, b.1)))
    }
}

/// The arm whose own provider never showed that it works, and was idle at least once. Such an arm looks the
/// same as one whose login has expired.
pub(super) fn lifeless_arm(plan: &Plan, trials: &Trials) -> Option<Role> {
    let is_lifeless = |role: &Role| {
        let mut signs = Vec::new();
        for (task, samples) in trials.with_ids() {
            let slot = Slot { task, role: *role, round: 0 };
            signs.extend(samples.outcomes(*role, Rounds::All).map(|it| sign(plan, slot, it)));
        }
        signs.contains(&Sign::Idle) && !signs.contains(&Sign::Works)
    };
    if plan.has_two_providers { Role::COMPARED.into_iter().find(is_lifeless) } else { None }
}

fn sign(plan: &Plan, slot: Slot, outcome: Outcome) -> Sign {
    let task = &plan.tasks[slot.task];
    let telling = (task.needs_action[slot.role] | task.may_need_action) & task.checks_in(slot.role);
    let passes_untouched = task.may_need_action.without(task.judged);
    let showing_work = if outcome.acted { telling } else { telling.without(passes_untouched) };
    // A weaker model may fail whole tasks. If it uses its tools on the way, it is not down.
    let is_alive = plan.has_two_providers && outcome.acted;
    if is_alive || !outcome.passed(showing_work).is_empty() {
        Sign::Works
    } else if outcome.failed.overlaps(telling) {
        Sign::Idle
    } else {
        Sign::Unknown
    }
}
