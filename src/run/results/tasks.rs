//! Works out the figures of one task.

use super::figures::{difference, interval};
use super::result::*;
use super::{ScoredRun, effort};
use crate::model::outcome::Checks;
use crate::model::pack::ThresholdOf;
use crate::model::transcript::Ending;
use crate::statistics::counts::{Count, Table};
use crate::statistics::{Change, Role, Rounds, Ruling, Slot, TaskId, TaskTrials, TaskVerdict};
use crate::support::text;
use anyhow::Result;

pub fn result(run: &ScoredRun, ruling: &Ruling, id: TaskId) -> Result<TaskResult> {
    let task = &run.tasks[id];
    let plan = &run.plan.tasks[id];
    let figures = Figures { run, id, trials: &run.trials[id], rounds: Rounds::of(run.plan.design) };
    let verdict = ruling.tasks[id].verdict;
    let named = ruling.tasks[id].regressed | ruling.tasks[id].below;
    let failure = match figures.most_telling_check(verdict, named) {
        Some(check) => figures.failure(check)?,
        None => None,
    };
    Ok(TaskResult {
        pack: task.pack.clone(),
        id: task.id.clone(),
        verdict,
        regressed: figures.names(ruling.tasks[id].regressed),
        improved: match (verdict, ruling.evidence.gains.tasks[id]) {
            (TaskVerdict::Improvement, Change::Confirmed(checks)) => figures.names(checks),
            _ => Vec::new(),
        },
        below_threshold: figures.names(ruling.tasks[id].below),
        threshold: task.threshold,
        threshold_of: task.threshold_of,
        samples: task.samples,
        compared: plan.is_compared(),
        base: run.plan.compares.then(|| figures.tally(Role::Base, plan.compared)),
        head: figures.tally(Role::Head, plan.compared),
        none: run.plan.control.then(|| figures.tally(Role::Control, plan.compared)),
        need: run.plan.control.then(|| figures.need_of_the_task()),
        head_only: (!plan.head_only.is_empty()).then(|| figures.tally(Role::Head, plan.head_only)),
        difference: difference(&[figures.trials.table(figures.rounds, plan.compared)])
            .filter(|_| plan.is_compared()),
        checks: shown_checks(figures.trials).each().map(|check| figures.check(check)).collect(),
        samples_stopped: run.stopped[id],
        effort: effort::shifts(run, &[id], run.tasks.count()).per_pass,
        failure,
    })
}

pub fn error_count(run: &ScoredRun, task: TaskId, role: Role, checks: Checks) -> u32 {
    run.samples_of(task, role).filter(|(_, sample)| sample.outcome.passes(checks).is_none()).count()
        as u32
}

/// A task's own checks, and its limits if a sample went over them.
pub fn shown_checks(task: &TaskTrials) -> Checks {
    let is_over = |role: &Role| task.count(*role, Rounds::All, Checks::LIMIT).failed() > 0;
    let all = task.plan.all();
    if Role::COMPARED.iter().any(is_over) { all } else { all.without(Checks::LIMIT) }
}

struct Figures<'a> {
    run: &'a ScoredRun,
    id: TaskId,
    trials: &'a TaskTrials,
    rounds: Rounds,
}

impl Figures<'_> {
    fn count(&self, role: Role, checks: Checks) -> Count {
        self.trials.count(role, self.rounds, checks)
    }

    fn applied(&self, role: Role, check: Checks) -> Count {
        self.trials.applied(role, self.rounds, check)
    }

    fn names(&self, checks: Checks) -> Vec<String> {
        self.run.tasks[self.id].check_names(checks).into_iter().map(Into::into).collect()
    }

    fn tally(&self, role: Role, checks: Checks) -> Tally {
        let count = self.count(role, checks);
        let threshold = self.trials.plan.threshold;
        let meets_threshold = match self.trials.plan.threshold_of {
            ThresholdOf::Task => count.meets(threshold) == Some(true),
            ThresholdOf::EachCheck => {
                count.scored > 0
                    && checks
                        .each()
                        .all(|check| self.applied(role, check).meets(threshold) != Some(false))
            }
        };
        Tally {
            passed: count.passed,
            scored: count.scored,
            errors: error_count(self.run, self.id, role, checks),
            meets_threshold,
            interval: interval(&[count]),
        }
    }

    fn check(&self, check: Checks) -> CheckResult {
        let head_only = self.trials.plan.head_only.overlaps(check);
        let has_a_control = self.run.plan.control && !head_only;
        let head = self.applied(Role::Head, check);
        CheckResult {
            name: self.run.tasks[self.id].check_names(check).concat(),
            head_only,
            base: (self.run.plan.compares && !head_only).then(|| self.applied(Role::Base, check)),
            head,
            none: has_a_control.then(|| self.applied(Role::Control, check)),
            need: has_a_control.then(|| self.need(check)),
            not_applicable: self.count(Role::Head, check).scored - head.scored,
            blocked: self.blocked_in_head(check),
        }
    }

    fn blocked_in_head(&self, check: Checks) -> usize {
        let samples = self.run.samples_of(self.id, Role::Head);
        samples.filter(|(_, sample)| sample.blocked.overlaps(check)).count()
    }

    /// Of the checks that head failed: one that bears on the verdict, and of those the one that lost most.
    fn most_telling_check(&self, verdict: TaskVerdict, named: Checks) -> Option<Checks> {
        let held = self.run.plan.held_to_threshold(&self.trials.plan);
        let mut best: Option<((bool, f64), Checks)> = None;
        for check in shown_checks(self.trials).each() {
            let CheckResult { base, head, .. } = self.check(check);
            let bears_on_it = if named.is_empty() {
                (verdict == TaskVerdict::BelowThreshold) == held.overlaps(check)
            } else {
                named.overlaps(check)
            };
            let loss = base.and_then(Count::rate).unwrap_or(1.0) - head.rate().unwrap_or(1.0);
            if head.failed() > 0 && best.is_none_or(|(rank, _)| (bears_on_it, loss) > rank) {
                best = Some(((bears_on_it, loss), check));
            }
        }
        best.map(|(_, check)| check)
    }

    /// Head's first failure of this check.
    fn failure(&self, check: Checks) -> Result<Option<Failure>> {
        let mut samples = self.run.samples_of(self.id, Role::Head);
        let Some((round, scored)) =
            samples.find(|(_, sample)| sample.outcome.failed.overlaps(check))
        else {
            return Ok(None);
        };
        let (sample, decisions) = self.run.open(Slot { task: self.id, role: Role::Head, round })?;
        let (why, event) = match (decisions.get(check.position()), &sample.transcript.ending) {
            (Some(decision), _) => (decision.why.clone(), decision.event),
            (None, Ending::Limit(why)) => (why.clone(), None),
            (None, _) => return Ok(None),
        };
        Ok(Some(Failure {
            sample: scored.line.number,
            check: self.run.tasks[self.id].check_names(check).concat(),
            why,
            event,
            step: event.map(|number| sample.transcript.step_of(number)),
            event_text: event.map(|number| {
                text::excerpt(&sample.transcript.events[number - 1].act.to_string(), 160)
            }),
        }))
    }

    /// A task needs the instructions if one of its checks does, or all of them together. It passes
    /// without them if each check that applied does.
    fn need_of_the_task(&self) -> Need {
        let plan = &self.trials.plan;
        let checks = plan.compared_checks().each();
        let applied = checks.filter(|check| self.applied(Role::Control, *check).scored > 0);
        let needs: Vec<Need> = applied.map(|check| self.need(check)).collect();
        if needs.contains(&Need::RuleWorks) || self.need(plan.compared) == Need::RuleWorks {
            Need::RuleWorks
        } else if !needs.is_empty() && needs.iter().all(|need| *need == Need::NeverNeeded) {
            Need::NeverNeeded
        } else {
            Need::Unclear
        }
    }

    /// What the arm with no instructions says of these checks.
    fn need(&self, checks: Checks) -> Need {
        let count = |role| self.trials.applied(role, Rounds::First, checks);
        let without = count(Role::Control);
        let does_better_with = Role::COMPARED
            .into_iter()
            .any(|role| Table { base: count(role), head: without }.p_drop() <= self.run.plan.alpha);
        if does_better_with {
            Need::RuleWorks
        } else if without.meets(self.trials.plan.threshold) == Some(true) {
            Need::NeverNeeded
        } else {
            Need::Unclear
        }
    }
}
