//! Everything that the policy and the ruling are given, besides outcomes. A run stores it.

use super::policy::POLICY_VERSION;
use super::slot::Direction;
use super::{Group, History, PerArm, PerTask, Role, Slot, threshold};
use crate::model::outcome::{Checks, Outcome};
use crate::model::pack::ThresholdOf;
use serde::{Deserialize, Serialize};

/// The most that a run's chance of a false alarm may be.
pub const ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Design {
    Fixed,
    FollowUp,
    Quick,
}

/// Shard `index` of `count`, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The version of the policy that chooses the follow-up.
    pub policy: u32,
    pub design: Design,
    pub alpha: f64,
    /// Whether there is a base to compare with.
    pub compares: bool,
    /// Whether base has a provider of its own, so that an outage may spoil one arm alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_two_providers: bool,
    /// Whether there is an arm with no instructions.
    pub control: bool,
    pub shard: Option<Shard>,
    /// The most samples that follow-up may add.
    pub cap: usize,
    pub tasks: PerTask<TaskPlan>,
    /// `--margin`, as a share.
    #[serde(default)]
    pub margin: Option<f64>,
    /// Seeds the coin that picks a sample's arm.
    #[serde(default)]
    pub coins: u64,
    #[serde(default)]
    pub history: History,
    /// The samples that `--resume` has added to the follow-up of an inconclusive run.
    #[serde(default)]
    pub extension: usize,
    /// The level of each exact test, if the format that stored the run fixed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_level: Option<f64>,
    /// Whether a finished run misses a threshold just by its pass rate, with no proof.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub goes_by_the_rate: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TaskPlan {
    /// N: the rounds before any follow-up.
    pub rounds: u32,
    pub threshold: f64,
    #[serde(default)]
    pub threshold_of: ThresholdOf,
    /// The checks that both arms are compared on.
    pub compared: Checks,
    pub head_only: Checks,
    /// The checks that an agent fails by doing nothing.
    pub needs_action: PerArm<Checks>,
    /// The checks of which that cannot be told beforehand: `verify` and `judge`.
    pub may_need_action: Checks,
    /// Those of them that a judge decides. The others may well pass on a checkout that nobody touched.
    #[serde(default)]
    pub judged: Checks,
    /// The checks that are about the agent's tool calls, or about the files that it leaves.
    #[serde(default)]
    pub about_actions: Checks,
    /// The check named `occasion`, if there is one.
    #[serde(default)]
    pub occasion: Checks,
    #[serde(default)]
    pub rules: RuleChanges,
}

/// A task's checks, by what the change did to the rules that they test. It steers, and proves nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleChanges {
    /// These test a rule that head cut, moved or reworded.
    pub lost: Checks,
    /// These test a rule that head added or reworded.
    pub gained: Checks,
    /// These test only rules that stand where they stood.
    pub kept: Checks,
}

impl RuleChanges {
    pub fn map(self, convert: impl Fn(Checks) -> Checks) -> Self {
        Self { lost: convert(self.lost), gained: convert(self.gained), kept: convert(self.kept) }
    }

    pub fn changed(self) -> Checks {
        self.lost | self.gained
    }

    /// Whether any check of the task is tied to a rule.
    pub fn are_known(self) -> bool {
        !(self.changed() | self.kept).is_empty()
    }
}

impl TaskPlan {
    /// For simulations: a task with this many checks, all compared, and a threshold of 0.8.
    pub fn plain(checks: usize, rounds: u32) -> Self {
        Self {
            rounds,
            threshold: 0.8,
            threshold_of: ThresholdOf::Task,
            compared: Checks::all(checks),
            head_only: Checks::NONE,
            needs_action: PerArm::from_fn(|_| Checks::all(checks).without(Checks::LIMIT)),
            may_need_action: Checks::NONE,
            judged: Checks::NONE,
            about_actions: Checks::NONE,
            occasion: Checks::NONE,
            rules: RuleChanges::default(),
        }
    }

    pub fn all(&self) -> Checks {
        self.compared | self.head_only
    }

    /// The checks that apply to a sample of this arm.
    pub fn checks_in(&self, role: Role) -> Checks {
        if role == Role::Head { self.all() } else { self.compared }
    }

    /// The task's own checks that both arms are compared on, without its limits.
    pub fn compared_checks(&self) -> Checks {
        self.compared.without(Checks::LIMIT)
    }

    /// The checks that are each tested for a change of their own. A gain is sought only where a rule is new.
    pub(super) fn tested_alone(&self, direction: Direction) -> Checks {
        match direction {
            Direction::Drop => self.compared,
            Direction::Gain => self.compared & self.rules.gained,
        }
    }

    /// The checks that can show the task's job done: its `occasion`, or with none, those that need the
    /// agent to act. A `verify` may pass on an untouched checkout, so it serves only as a last resort.
    pub fn job_checks(&self) -> Checks {
        let choices = [self.occasion, self.needs_action.head, self.may_need_action];
        choices.into_iter().find(|checks| !checks.is_empty()).unwrap_or(Checks::NONE)
    }

    /// Whether the task's job was done in this sample.
    pub fn did_the_job(&self, outcome: Outcome) -> bool {
        let passed = outcome.passed(self.job_checks());
        let is_sure = passed.overlaps(self.occasion | self.needs_action.head);
        is_sure || outcome.acted && !passed.is_empty()
    }

    /// Whether any check is left to compare once the head-only ones are set aside.
    pub fn is_compared(&self) -> bool {
        !self.compared_checks().is_empty()
    }
}

impl Plan {
    /// A whole run of today's policy, with no control, margin or history.
    pub fn new(design: Design, compares: bool, tasks: PerTask<TaskPlan>) -> Self {
        let mut plan = Self {
            policy: POLICY_VERSION,
            design,
            alpha: ALPHA,
            compares,
            has_two_providers: false,
            control: false,
            shard: None,
            cap: 0,
            tasks,
            margin: None,
            coins: 0,
            history: History::default(),
            extension: 0,
            exact_level: None,
            goes_by_the_rate: false,
        };
        plan.cap = plan.usual_cap();
        plan
    }

    /// The same plan for a base that has a provider of its own. Another model may drop any rule, or keep
    /// one that the first ignored, so no rule counts as unchanged.
    pub fn with_two_providers(self) -> Self {
        let tasks = self.tasks.map(|task| {
            let RuleChanges { lost, gained, kept } = task.rules;
            TaskPlan {
                rules: RuleChanges { lost, gained: gained | kept, kept: Checks::NONE },
                ..*task
            }
        });
        Self { has_two_providers: true, tasks, ..self }
    }

    /// A narrower margin takes more samples, by its square.
    pub fn with_margin(self, margin: Option<f64>) -> Self {
        let needed = margin.map_or(0, |margin| (6.0 / margin.powi(2)).round() as usize);
        Self { margin, cap: self.cap.max(needed), ..self }
    }

    /// Lets the follow-up of a run that has had `taken` samples go on until it has had `most`.
    pub fn extend(&mut self, taken: usize, most: usize) {
        if self.design != Design::Fixed && most > taken {
            self.cap = self.cap.max(most.saturating_sub(self.first_samples()));
            self.extension = self.extension.max(most - taken);
        }
    }

    fn usual_cap(&self) -> usize {
        let rounds = self.tasks.values().map(|task| task.rounds.max(3));
        let all_rounds = rounds.clone().sum::<u32>() as usize;
        let most_rounds = rounds.max().unwrap_or(0);
        match self.design {
            Design::Fixed => 0,
            _ if self.compares => 6 * all_rounds + 70 * most_rounds as usize,
            _ => 4 * all_rounds + threshold::Test::of(self).most_rounds(most_rounds) as usize,
        }
    }

    /// Hands a run that another version began, and whose follow-up it did not choose, to today's policy.
    pub fn adopt_todays_policy(&mut self) {
        self.policy = POLICY_VERSION;
        self.exact_level = None;
        self.goes_by_the_rate = false;
    }

    /// Whether another version chose its follow-up.
    pub fn is_of_another_policy(&self) -> bool {
        self.policy != POLICY_VERSION
    }

    /// Whether base gets first rounds too.
    pub fn starts_with_base(&self) -> bool {
        self.compares && self.design != Design::Quick
    }

    /// The arms in which every task gets its first rounds.
    pub fn first_roles(&self) -> &'static [Role] {
        match (self.starts_with_base(), self.control) {
            (true, true) => &[Role::Base, Role::Head, Role::Control],
            (true, false) => &[Role::Base, Role::Head],
            (false, true) => &[Role::Head, Role::Control],
            (false, false) => &[Role::Head],
        }
    }

    /// The first rounds, or this shard's share of them. They go round by round, so that the arms
    /// are interleaved.
    pub fn first_rounds(&self) -> Vec<Group> {
        let most_rounds = self.tasks.values().map(|task| task.rounds).max().unwrap_or(0);
        let mut groups = Vec::new();
        for round in 0..most_rounds {
            for (task, _) in self.tasks.with_ids().filter(|(_, plan)| round < plan.rounds) {
                groups.push(
                    self.first_roles().iter().map(|&role| Slot { task, role, round }).collect(),
                );
            }
        }
        match self.shard {
            Some(shard) => groups.into_iter().skip(shard.index - 1).step_by(shard.count).collect(),
            None => groups,
        }
    }

    pub fn first_samples(&self) -> usize {
        self.first_rounds().iter().map(Vec::len).sum()
    }

    /// The most samples that follow-up may add here: a shard takes none.
    pub fn most_follow_up(&self) -> usize {
        if self.shard.is_some() { 0 } else { self.cap }
    }

    pub fn is_follow_up(&self, slot: Slot) -> bool {
        slot.round >= self.tasks[slot.task].rounds || !self.first_roles().contains(&slot.role)
    }

    /// The checks of a task that are held to its threshold; none for most tasks of a comparison.
    pub fn held_to_threshold(&self, task: &TaskPlan) -> Checks {
        if self.compares { task.head_only } else { task.compared }
    }

    /// Each set of a task's checks that must meet the threshold: all of them as one, or each alone.
    pub fn bars(&self, task: &TaskPlan) -> Vec<Checks> {
        let held = self.held_to_threshold(task);
        match task.threshold_of {
            ThresholdOf::Task if !held.is_empty() => vec![held],
            _ => held.each().collect(),
        }
    }
}
