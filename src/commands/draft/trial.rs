//! Tries each drafted task under the version that has its rules, and drops what tests nothing. The
//! samples are stored inside the draft's folder, so they can never be evidence.

use super::review::ValidDraft;
use super::saved::Spent;
use super::{Drafted, Job, SavedDraft, TRIALS};
use crate::commands::author::DraftTask;
use crate::model::config::EvalFolder;
use crate::model::outcome::{Checks, Outcome};
use crate::model::pack::{OCCASION, Task};
use crate::run::results::ScoredRun;
use crate::run::runner::{Experiment, Observer, Runner};
use crate::run::store::{Difference, Fingerprint, Run};
use crate::statistics::{Group, Purpose, Role, Slot, Status, Stop, TaskId, TaskPlan};
use crate::support::process::Cancel;
use crate::support::text;
use anyhow::{Result, bail};

/// Takes the dropped tasks and checks out of `valid`. It fails if anything but a cap ends the trial early.
pub(super) fn try_out(
    job: &Job,
    valid: &mut ValidDraft,
    draft: &mut SavedDraft,
    drafted: &mut Drafted,
    cancel: &Cancel,
    observer: Observer,
) -> Result<()> {
    let mut tasks = Vec::new();
    for pack in valid.packs.iter().filter(|pack| !pack.tasks.is_empty()) {
        tasks.extend(pack.parse(job.folder)?.tasks);
    }
    if tasks.is_empty() {
        drafted.set_spending(draft.state.spent);
        return Ok(());
    }
    let experiment = job.experiment_of(&tasks, valid.setup.as_ref())?;
    let versions = Versions::of(job, &experiment);
    let groups: Vec<Group> = experiment.tasks.ids().map(|task| versions.slots(task)).collect();
    let run = take_samples(job, &experiment, groups, draft, cancel, observer)?;
    drafted.set_spending(draft.state.spent + spent_on(&run));

    let mut ids = run.tasks.ids();
    for pack in &mut valid.packs {
        let mut kept = Vec::new();
        for (mut task, id) in std::mem::take(&mut pack.tasks).into_iter().zip(&mut ids) {
            let judgement = Trial::of(&run, &versions, id).judge(&mut task);
            if drafted.add_task(&pack.name, &task.id(), judgement) {
                kept.push(task);
            }
        }
        pack.tasks = kept;
    }
    Ok(())
}

fn take_samples(
    job: &Job,
    experiment: &Experiment,
    groups: Vec<Group>,
    draft: &mut SavedDraft,
    cancel: &Cancel,
    observer: Observer,
) -> Result<ScoredRun> {
    let store = draft.as_eval_folder(job.folder);
    let stored = earlier_trial(&store, experiment, draft)?;
    let sandbox = experiment.sandbox(job.folder, job.is_sandboxed)?;
    let caps = job.caps_after(draft.state.spent);
    let mut runner = Runner::start(&store, experiment, stored, sandbox, caps, cancel, observer)?;
    draft.state.trial = Some(runner.run.folder_name());
    draft.save_state()?;
    if job.can_pay_after(draft.state.spent) {
        match runner.take(groups, Purpose::FirstRounds).err().or(runner.closing_outage()) {
            None | Some(Stop::Cap(_)) => {}
            Some(stop) => bail!("the trial did not finish, since {}", Status::Stopped(stop)),
        }
    }
    ScoredRun::read(runner.run, experiment.tasks.as_slice())
}

/// The run of a trial that was cut off, if its samples still hold for the draft. If they do not, what
/// they cost is added to what the draft has spent.
fn earlier_trial(
    store: &EvalFolder,
    experiment: &Experiment,
    draft: &mut SavedDraft,
) -> Result<Option<Run>> {
    let Some(name) = draft.state.trial.take() else { return Ok(None) };
    let run = Run::find(store, &name)?;
    let differences =
        Fingerprint::of(&run.manifest).differences(&Fingerprint::of(&experiment.manifest));
    // A fix to the code, such as a new lock file, does not make a task better or worse.
    if differences.iter().all(|difference| *difference == Difference::Code) {
        return Ok(Some(run));
    }
    draft.state.spent = draft.state.spent + spent_on(&ScoredRun::read(run, &[])?);
    Ok(None)
}

fn spent_on(run: &ScoredRun) -> Spent {
    Spent { runs: run.samples.len(), cost: run.cost }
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
    Kept {
        /// The checks that failed each time, though their rules were in place. The agent may ignore those.
        failing: Vec<String>,
        /// The checks that were taken out, since no sample could decide them.
        undecidable: Vec<String>,
    },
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

    /// Takes the checks that were never decided out of the draft.
    fn judge(&self, draft: &mut DraftTask) -> Judgement {
        let passed: Checks =
            self.outcomes.iter().map(|it| it.passed(self.task.every_check())).collect();
        let failed: Checks = self.outcomes.iter().map(|it| it.failed).collect();
        let inapplicable: Checks = self.outcomes.iter().map(|it| it.inapplicable).collect();
        let never_passed = self.fair.without(passed | inapplicable);
        let is_proved_by_one = !self.outcomes.is_empty() && never_passed.is_empty();
        if self.outcomes.len() < TRIALS && !is_proved_by_one {
            return Judgement::Untried(match &self.error {
                Some(error) => {
                    format!("its trial ended in an error: {}", text::excerpt(error, 200))
                }
                None => "a cap came before its trial".into(),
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
        let mut undecidable = Vec::new();
        for name in self.task.check_names(never_passed.without(failed)) {
            undecidable.extend(draft.drop_check(self.task, name));
        }
        let mut left = self.task.checks.keys().filter(|name| !undecidable.contains(name));
        if !left.any(|name| name != OCCASION) {
            let names = text::list(&undecidable, 8);
            return Judgement::Dropped(format!("none of its checks could be decided: {names}"));
        }
        let failing = self.task.check_names(never_passed & failed).into_iter().map(String::from);
        let failing = failing.filter(|name| !undecidable.contains(name)).collect();
        Judgement::Kept { failing, undecidable }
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
