//! Works out the figures of one task.

use super::figures::{difference, interval};
use super::result::*;
use super::{ScoredRun, effort};
use crate::model::outcome::Checks;
use crate::model::transcript::Ending;
use crate::statistics::counts::{Count, Table};
use crate::statistics::{Role, Rounds, Ruling, Slot, TaskId, TaskTrials, TaskVerdict};
use crate::support::text;
use anyhow::Result;

pub fn result(run: &ScoredRun, ruling: &Ruling, id: TaskId) -> Result<TaskResult> {
    let task = &run.tasks[id];
    let plan = &run.plan.tasks[id];
    let figures = Figures { run, id, trials: &run.trials[id], rounds: Rounds::of(run.plan.design) };
    let verdict = ruling.tasks[id].verdict;
    let failure = match figures.most_telling_check(verdict, ruling.tasks[id].regressed) {
        Some(check) => figures.failure(check)?,
        None => None,
    };
    Ok(TaskResult {
        pack: task.pack.clone(),
        id: task.id.clone(),
        verdict,
        regressed: task
            .check_names(ruling.tasks[id].regressed)
            .into_iter()
            .map(Into::into)
            .collect(),
        threshold: task.threshold,
        samples: task.samples,
        compared: plan.is_compared(),
        base: run.plan.compares.then(|| figures.tally(Role::Base, plan.compared)),
        head: figures.tally(Role::Head, plan.compared),
        none: run.plan.control.then(|| figures.tally(Role::Control, plan.compared)),
        need: run.plan.control.then(|| figures.need()),
        head_only: (!plan.head_only.is_empty()).then(|| figures.tally(Role::Head, plan.head_only)),
        difference: difference(&[figures.trials.table(figures.rounds, plan.compared)])
            .filter(|_| plan.is_compared()),
        checks: figures.shown_checks().each().map(|check| figures.check(check)).collect(),
        samples_stopped: run.stopped[id],
        effort: effort::shifts(run, &[id], run.tasks.count()).per_pass,
        failure,
    })
}

pub fn error_count(run: &ScoredRun, task: TaskId, role: Role, checks: Checks) -> u32 {
    run.samples_of(task, role).filter(|(_, sample)| sample.outcome.passes(checks).is_none()).count()
        as u32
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

    fn tally(&self, role: Role, checks: Checks) -> Tally {
        let count = self.count(role, checks);
        Tally {
            passed: count.passed,
            scored: count.scored,
            errors: error_count(self.run, self.id, role, checks),
            meets_threshold: count.meets(self.trials.plan.threshold) == Some(true),
            interval: interval(&[count]),
        }
    }

    /// The task's own, and its limits if a sample passed them.
    fn shown_checks(&self) -> Checks {
        let all = self.trials.plan.all();
        let has_hit_a_limit =
            Role::COMPARED.iter().any(|role| self.count(*role, Checks::LIMIT).failed() > 0);
        if has_hit_a_limit { all } else { all.without(Checks::LIMIT) }
    }

    fn check(&self, check: Checks) -> CheckResult {
        let head_only = self.trials.plan.head_only.overlaps(check);
        CheckResult {
            name: self.run.tasks[self.id].check_names(check).concat(),
            head_only,
            base: (self.run.plan.compares && !head_only).then(|| self.count(Role::Base, check)),
            head: self.count(Role::Head, check),
        }
    }

    /// Of the checks that head failed: one that bears on the verdict, and of those the one that lost most.
    fn most_telling_check(&self, verdict: TaskVerdict, regressed: Checks) -> Option<Checks> {
        let held = self.run.plan.held_to_threshold(&self.trials.plan);
        let mut best: Option<((bool, f64), Checks)> = None;
        for check in self.shown_checks().each() {
            let CheckResult { base, head, .. } = self.check(check);
            let bears_on_it = match regressed.is_empty() {
                true => (verdict == TaskVerdict::BelowThreshold) == held.overlaps(check),
                false => regressed.overlaps(check),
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

    /// What the arm with no instructions says of the task.
    fn need(&self) -> Need {
        let plan = &self.trials.plan;
        let without = self.trials.count(Role::Control, Rounds::First, plan.compared);
        let does_better_with = Role::COMPARED.iter().any(|role| {
            Table { base: self.trials.count(*role, Rounds::First, plan.compared), head: without }
                .p_drop()
                <= self.run.plan.alpha
        });
        if does_better_with {
            Need::RuleWorks
        } else if plan.is_compared() && without.meets(plan.threshold) == Some(true) {
            Need::NeverNeeded
        } else {
            Need::Unclear
        }
    }
}
