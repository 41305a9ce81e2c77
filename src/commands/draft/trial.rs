//! Tries each drafted task under the version that has its rules, and drops what tests nothing. The
//! samples are stored only while that takes, so they can never be evidence.

use super::{Drafted, Job, TRIALS};
use crate::commands::author::{Draft, DraftTask};
use crate::model::outcome::{Checks, Outcome};
use crate::model::pack::{OCCASION, Task};
use crate::run::results::ScoredRun;
use crate::run::runner::{Caps, Experiment, Observer, Runner};
use crate::statistics::{Group, Purpose, Role, Slot, Stop, TaskId, TaskPlan};
use crate::support::process::Cancel;
use crate::support::text;
use anyhow::{Result, ensure};

pub(super) fn try_out(
    job: &Job,
    packs: &mut [Draft],
    drafted: &mut Drafted,
    cancel: &Cancel,
    observer: Observer,
) -> Result<()> {
    let mut tasks = Vec::new();
    for pack in packs.iter().filter(|pack| !pack.tasks.is_empty()) {
        tasks.extend(pack.parse(job.folder)?);
    }
    let experiment = job.experiment_of(&tasks)?;
    let versions = Versions::of(job, &experiment);
    let groups: Vec<Group> = experiment.tasks.ids().map(|task| versions.slots(task)).collect();

    let dir = tempfile::tempdir()?;
    let sandbox = experiment.sandbox(job.folder, job.is_sandboxed)?;
    let caps = caps_left(&job.caps, drafted);
    let has_money = caps.cost.is_none_or(|left| left > 0.0);
    let store = job.folder.elsewhere(dir.path());
    let mut runner = Runner::start(&store, &experiment, None, sandbox, caps, cancel, observer)?;
    let stop = match has_money {
        true => runner.take(groups, Purpose::FirstRounds).err(),
        false => Some(Stop::Cap(String::new())),
    };
    ensure!(stop != Some(Stop::Interrupted), "it was interrupted, and your packs are as they were");
    let run = ScoredRun::read(runner.run, &tasks)?;
    drafted.add_spending(run.samples.len(), run.cost);

    let mut ids = run.tasks.ids();
    for pack in packs {
        let mut kept = Vec::new();
        for (mut draft, id) in std::mem::take(&mut pack.tasks).into_iter().zip(&mut ids) {
            let trial = Trial::of(&run, &versions, id);
            if drafted.add_task(&pack.name, &draft.id(), trial.judge(&mut draft, stop.as_ref())) {
                kept.push(draft);
            }
        }
        pack.tasks = kept;
    }
    Ok(())
}

fn caps_left(caps: &Caps, drafted: &Drafted) -> Caps {
    Caps {
        samples: caps.samples.map(|most| most.saturating_sub(drafted.samples_run)),
        cost: caps.cost.map(|most| most - drafted.cost.unwrap_or(most)),
        ..caps.clone()
    }
}

/// For each task: the arm that has most of its rules, and the checks that only the other arm could pass.
struct Versions(Vec<(Role, Checks)>);

impl Versions {
    fn of(job: &Job, experiment: &Experiment) -> Self {
        let version = |task: &TaskPlan| {
            let of_head = task.rules.gained.without(task.rules.lost) | task.head_only;
            let of_base = task.rules.lost.without(of_head);
            let is_of_base = job.subject.base.is_some() && of_base.count() >= of_head.count();
            if is_of_base { (Role::Base, of_head) } else { (Role::Head, of_base) }
        };
        Self(experiment.manifest.plan.tasks.values().map(version).collect())
    }

    fn slots(&self, task: TaskId) -> Group {
        (0..TRIALS as u32).map(|round| Slot { task, role: self.0[task.0].0, round }).collect()
    }
}

/// What a task's trial came to.
pub(super) enum Judgement {
    Kept(String),
    /// It is kept, though its trial could not be held.
    Untried(String),
    Dropped(String),
}

struct Trial<'a> {
    task: &'a Task,
    /// The checks that its version of the instructions could be expected to pass.
    fair: Checks,
    needs_action: Checks,
    /// Those of the samples that have an answer.
    outcomes: Vec<Outcome>,
    /// The checks whose `when` failed in every sample.
    never_applied: Checks,
    /// Why a sample has no answer.
    error: Option<String>,
}

impl<'a> Trial<'a> {
    fn of(run: &'a ScoredRun, versions: &Versions, id: TaskId) -> Self {
        let (role, unfair) = versions.0[id.0];
        let task = &run.tasks[id];
        let plan = &run.plan.tasks[id];
        let mut trial = Self {
            task,
            fair: task.every_check().without(unfair | Checks::LIMIT),
            needs_action: plan.needs_action.head | plan.may_need_action,
            outcomes: Vec::new(),
            never_applied: task.every_check(),
            error: None,
        };
        for (_, scored) in run.samples_of(id, role) {
            match &scored.fault {
                Some(fault) => trial.error = Some(fault.message.clone()),
                None => {
                    trial.never_applied = trial.never_applied & scored.outcome.inapplicable;
                    trial.outcomes.push(scored.outcome);
                }
            }
        }
        trial
    }

    /// Takes the checks that never passed out of the draft.
    fn judge(&self, draft: &mut DraftTask, stop: Option<&Stop>) -> Judgement {
        let passed: Checks =
            self.outcomes.iter().map(|it| it.passed(self.task.every_check())).collect();
        let inapplicable: Checks = self.outcomes.iter().map(|it| it.inapplicable).collect();
        let never_passed = self.fair.without(passed | inapplicable);
        let is_proved_by_one = !self.outcomes.is_empty() && never_passed.is_empty();
        if self.outcomes.len() < TRIALS && !is_proved_by_one {
            return Judgement::Untried(match (&self.error, stop) {
                (Some(error), _) => {
                    format!("its trial ended in an error: {}", text::excerpt(error, 200))
                }
                (None, Some(Stop::Cap(_)) | None) => "a cap came before its trial".into(),
                (None, Some(_)) => "the provider stopped answering before its trial".into(),
            });
        }
        if !(passed | inapplicable).overlaps(Checks::LIMIT) {
            return Judgement::Dropped(
                "the agent reached its limit of time or turns both times".into(),
            );
        }
        if !self.has_met_the_occasion(passed, never_passed) {
            return Judgement::Dropped("the agent never met the occasion".into());
        }
        let names = self.task.check_names(never_passed);
        let dropped: Vec<String> =
            names.into_iter().flat_map(|it| draft.drop_check(self.task, it)).collect();
        let mut left = self.task.checks.keys().filter(|name| !dropped.contains(name));
        match text::list(&dropped, 8) {
            _ if dropped.is_empty() => Judgement::Kept("each check passed in its trial".into()),
            names if left.any(|name| name != OCCASION) => Judgement::Kept(format!(
                "dropped what never passed with its rule in place: {names}"
            )),
            names => Judgement::Dropped(format!(
                "nothing that tests a rule passed with it in place: {names}"
            )),
        }
    }

    fn has_met_the_occasion(&self, passed: Checks, never_passed: Checks) -> bool {
        let occasion = self.task.check_named(OCCASION);
        let did_the_job = match self.needs_action & self.fair {
            Checks::NONE => self.outcomes.iter().any(|outcome| outcome.acted),
            checks => passed.overlaps(checks),
        };
        let of_rules = match self.task.checks_such(|check| !check.quotes.0.is_empty()) {
            Checks::NONE => self.fair.without(occasion),
            checks => checks,
        };
        let none_applied = !of_rules.is_empty() && of_rules.without(self.never_applied).is_empty();
        did_the_job && !never_passed.overlaps(occasion) && !none_applied
    }
}
