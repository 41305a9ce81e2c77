//! What a run showed of one rule. A rule has to earn `held`, as a task has to earn its pass.

use super::counts::Count;
use super::{Plan, Role, Rounds, Ruling, TaskId, TaskTrials, TaskVerdict, Trials, errors};
use crate::model::outcome::{Checks, Outcome};
use serde::{Deserialize, Serialize};

/// A check is exercised once head's samples are `PROOF` times as likely at the rate `KEPT` as at the
/// rate `BROKEN`. By Ville's inequality, a check that passes at the rate `BROKEN` or less ever gets there
/// in at most one run in `PROOF`, however the samples were chosen. It takes 3 of 3, 4 of 5 or 6 of 8.
const KEPT: f64 = 0.9;
const BROKEN: f64 = 0.2;
const PROOF: f64 = 50.0;
/// The most samples of head that a task gets, after its first rounds, only to exercise a check.
pub(super) const MOST_TO_EXERCISE: u32 = 9;

/// The more attention a status needs, the earlier it sorts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleStatus {
    Broke,
    Untested,
    Skipped,
    Held,
}

/// Where a rule has several checks, the one that came closest to holding gives the reason. That is the
/// reason that sorts last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WhyUntested {
    NoCheck,
    /// No sample of the check's task was given the rule, in either arm.
    NeverLoaded,
    JobNotDone,
    NeverApplied,
    MostlyFailed,
    /// A check is neither cleared nor confirmed to have dropped, or it applied too seldom to tell.
    LeftOpen,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RuleRuling {
    pub status: RuleStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_untested: Option<WhyUntested>,
}

impl RuleRuling {
    pub fn of(status: RuleStatus) -> Self {
        Self { status, why_untested: None }
    }

    pub fn untested(why: WhyUntested) -> Self {
        Self { status: RuleStatus::Untested, why_untested: Some(why) }
    }
}

/// One check that tests a rule.
#[derive(Debug, Clone, Copy)]
pub struct RuleTest {
    pub task: TaskId,
    pub check: Checks,
    /// Whether the rule reached the agent in some sample of the task, in either arm.
    pub is_loaded: bool,
    /// False if the check names files that do not exist, so that its passes show nothing.
    pub has_a_subject: bool,
}

/// The status of a rule that these checks test.
pub fn status_of_rule(
    plan: &Plan,
    trials: &Trials,
    ruling: &Ruling,
    tests: &[RuleTest],
) -> RuleRuling {
    let has_broken = |test: &RuleTest| {
        let task = &ruling.tasks[test.task];
        (task.regressed | task.below).overlaps(test.check)
    };
    if tests.iter().any(has_broken) {
        return RuleRuling::of(RuleStatus::Broke);
    }
    let obstacles: Vec<Option<WhyUntested>> =
        tests.iter().map(|test| why_not_exercised(&trials[test.task], test)).collect();
    if !obstacles.contains(&None) {
        let closest = obstacles.into_iter().flatten().max();
        return RuleRuling::untested(closest.unwrap_or(WhyUntested::NoCheck));
    }
    // A check that passes says nothing for the part of the rule that another check sees broken.
    if obstacles.contains(&Some(WhyUntested::MostlyFailed)) {
        RuleRuling::untested(WhyUntested::MostlyFailed)
    } else if tests.iter().all(|test| is_cleared(plan, &trials[test.task], ruling, test)) {
        RuleRuling::of(RuleStatus::Held)
    } else {
        RuleRuling::untested(WhyUntested::LeftOpen)
    }
}

fn is_cleared(plan: &Plan, task: &TaskTrials, ruling: &Ruling, test: &RuleTest) -> bool {
    let may_be_part_of_a_slip = ruling.pack == TaskVerdict::Regression
        && task.count(Role::Head, Rounds::All, test.check).failed() > 0;
    if !ruling.gaps.is_empty() || may_be_part_of_a_slip {
        false
    } else if ruling.tasks[test.task].verdict.passes() {
        true
    } else if errors::could_hide_failures(plan, task) {
        false
    } else if plan.held_to_threshold(&task.plan).overlaps(test.check) {
        task.applied(Role::Head, Rounds::All, test.check).meets(task.plan.threshold) != Some(false)
    } else {
        ruling.evidence.cleared_checks.get(&test.task).is_some_and(|it| it.overlaps(test.check))
    }
}

/// The answer is `None` for a check that was exercised.
fn why_not_exercised(task: &TaskTrials, test: &RuleTest) -> Option<WhyUntested> {
    let in_head = task.outcomes(Role::Head, Rounds::All).filter(|outcome| outcome.is_answered());
    let count = exercises(task, in_head.clone(), test.check);
    // Where the check itself is all that could show the job done, its failures are its own.
    let fails_as_the_job = task.plan.job_checks() == test.check && count.failed() > 0;

    if in_head.clone().all(|outcome| outcome.passes(test.check).is_none()) {
        Some(WhyUntested::LeftOpen)
    } else if !test.is_loaded {
        Some(WhyUntested::NeverLoaded)
    } else if !fails_as_the_job && !in_head.clone().any(|outcome| task.plan.did_the_job(outcome)) {
        Some(WhyUntested::JobNotDone)
    } else if count.scored == 0 || !test.has_a_subject {
        Some(WhyUntested::NeverApplied)
    } else if is_exercised(count) {
        None
    } else if count.failed() > count.passed {
        Some(WhyUntested::MostlyFailed)
    } else {
        Some(WhyUntested::LeftOpen)
    }
}

/// The check's results in these samples. A pass counts only where the job was done, since doing
/// nothing keeps every ban. A failure counts anywhere.
fn exercises(task: &TaskTrials, samples: impl Iterator<Item = Outcome>, check: Checks) -> Count {
    let mut count = Count::default();
    for outcome in samples {
        match outcome.evidence(check) {
            Some(true) if task.plan.did_the_job(outcome) => count.record(true),
            Some(false) => count.record(false),
            _ => {}
        }
    }
    count
}

pub(super) fn is_exercised(count: Count) -> bool {
    count.log_likelihood(KEPT) - count.log_likelihood(BROKEN) >= PROOF.ln()
}

/// Whether head, which has had `taken` samples, should get another so that a changed rule can hold.
/// That is worth it for a check that has mostly passed, and only needs a few more results.
pub(super) fn wants_exercise(task: &TaskTrials, taken: u32) -> bool {
    taken < task.plan.rounds.max(3) + MOST_TO_EXERCISE
        && task.plan.rules.changed().each().any(|check| {
            let count = exercises(task, task.between(Role::Head, 0..taken), check);
            count.passed > count.failed() && !is_exercised(count)
        })
}
