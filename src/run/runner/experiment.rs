//! Everything that a live run needs, put together before anything is spent: the tasks, the provider,
//! the arms, and from those the plan.

use super::nudges::Nudges;
use super::providers::Providers;
use super::sampler::Sampler;
use super::{Caps, Judge, earlier, strays, validate};
use crate::model::config::{AuditRule, EvalFolder, RepositorySetup};
use crate::model::instructions::{Arm, Arms, Extras, Ref, Revision};
use crate::model::pack::{self, GlobChecker, Packs, Task};
use crate::run::store::{FORMAT, Manifest, RunKind, StoredTask};
use crate::sample::provider;
use crate::sample::sandbox::{self, Sandbox};
use crate::score;
use crate::score::coverage::{self, Versions};
use crate::statistics::{Design, PerTask, Plan, Role, Shard, Status};
use crate::support::git::{Repo, Tree};
use crate::support::process::Cancel;
use crate::support::secrets;
use crate::support::text;
use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use std::collections::{BTreeMap, HashSet};

/// The most samples that a run's first rounds may hold in one arm.
const MAX_SAMPLES: usize = 1_000_000;

/// What the user asked for. `None` and empty lists leave the choice to the packs, or to a stored run.
#[derive(Debug, Clone)]
pub struct Request {
    pub kind: RunKind,
    pub base: Option<String>,
    pub head: Option<String>,
    pub provider: Option<String>,
    pub base_provider: Option<String>,
    pub selection: Selection,
    /// Whether to leave out the tasks that the change does not affect.
    pub only_affected: bool,
    pub samples: Option<u32>,
    pub seed: Option<u64>,
    pub design: Option<Design>,
    /// As a share.
    pub margin: Option<f64>,
    pub whole: bool,
    pub no_sandbox: bool,
    pub control: bool,
    pub shard: Option<Shard>,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Selection {
    /// Only this pack; may be repeated
    #[arg(long = "pack", value_name = "NAME")]
    pub packs: Vec<String>,
    /// Only this task, as ID or PACK/ID; may be repeated
    #[arg(long = "task", value_name = "ID")]
    pub tasks: Vec<String>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.packs.is_empty() && self.tasks.is_empty()
    }

    pub fn choose(&self, folder: &EvalFolder, all: &[Task]) -> Result<Vec<Task>> {
        pack::select(folder, all, &self.packs, &self.tasks)
    }
}

pub struct Experiment {
    pub manifest: Manifest,
    pub tasks: PerTask<Task>,
    /// The tree that every arm shares.
    pub code: Tree,
    pub setup: RepositorySetup,
    pub extras: Extras,
    pub providers: Providers,
    pub judge: Option<Judge>,
    pub(super) nudges: Nudges,
}

impl Experiment {
    /// Also gives what the user should hear before the run starts.
    pub fn new(folder: &EvalFolder, request: &Request) -> Result<(Self, Vec<String>)> {
        let (mut experiment, warnings) = Self::of_packs(folder, &Packs::load(folder)?, request)?;
        earlier::recall(folder, &mut experiment.manifest, &experiment.tasks)?;
        Ok((experiment, warnings))
    }

    /// The same with these packs in place of the folder's, and no history.
    pub fn of_packs(
        folder: &EvalFolder,
        packs: &Packs,
        request: &Request,
    ) -> Result<(Self, Vec<String>)> {
        let mut tasks = request.selection.choose(folder, &packs.tasks)?;
        pack::refuse_mistakes(&tasks)?;
        let repo = Repo::discover(&folder.root)?;
        let (roles, refs): (Vec<Role>, Vec<Ref>) = refs(&repo, request)?.into_iter().unzip();
        let (name, config) = folder.provider(request.provider.as_deref())?;
        let host = provider::host(folder, &name, &config)?;
        let extras = pack::extras(folder, &packs.tasks);
        let mut built = Arms::build(&repo, &refs, &host, &extras, &|name| folder.owns(name))?;
        let own_output = strays::leave_out(&mut built)?;
        let mut arms: IndexMap<Role, Arm> = roles.into_iter().zip(built.arms).collect();
        let base_provider = request.base_provider.as_deref();
        let providers = Providers::new(folder, &name, base_provider, &arms, &built.code)?;
        providers.take_on(&mut arms, &built.code, &extras)?;
        let nudges = Nudges::read(&arms, &providers)?;

        let (base, head) = (arms.get(&Role::Base), &arms[&Role::Head]);
        // With one arm, the refs are head and its control, and nothing has changed.
        let changed = if base.is_some() { built.changed_rules } else { Vec::new() };
        let rules = coverage::cover(changed, packs, || Ok(Versions::of_arms(base, head)))?;
        if let Some(base) = base.filter(|_| request.only_affected) {
            let affected =
                coverage::affected_tasks(&tasks, &rules, [base, head], &built.code, &extras.hosts)?;
            tasks.retain(|task| affected.contains(&task.name()));
            ensure!(!tasks.is_empty(), "{}", why_none_is_affected(base, head));
        }
        let tasks = with_their_rounds(tasks, request)?;
        let judge = Judge::if_needed(folder, &tasks, &nudges)?;

        let seed = request.seed.unwrap_or_else(|| fastrand::u64(..1 << 31));
        let mut manifest = Manifest {
            format: FORMAT,
            prunecheck: env!("CARGO_PKG_VERSION").into(),
            started: jiff::Timestamp::now(),
            kind: request.kind,
            seed,
            plan: plan(request, &tasks, &arms, seed),
            stops_early: !request.whole && request.design != Some(Design::Fixed),
            no_sandbox: request.no_sandbox,
            sandbox: Some(folder.surroundings(&folder.setup())),
            providers: providers.all().map(|it| (it.name.clone(), it.record())).collect(),
            judge: judge.as_ref().map(|judge| judge.provider.record()),
            tasks: stored_tasks(folder, &tasks, &arms, &built.code),
            branch: repo.branch(request.head.as_deref()),
            arms,
            untracked: (built.code_revision == Revision::WorkingTree)
                .then(|| strays::untracked(&built.code)),
            own_output,
            code: built.code_revision,
            code_digest: built.code_digest,
            held_fixed: built.held_fixed,
            rules,
            packs_digest: packs.digest(),
            parts: Vec::new(),
            kept: BTreeMap::new(),
            question: None,
            earlier_regressions: Vec::new(),
            packs: pack_texts(&tasks),
            left_out: left_out(&packs.tasks, &tasks),
            only_affected: request.only_affected,
            status: Status::Running,
            set_aside: Default::default(),
            conclusion: None,
            samples: None,
            is_half_migrated: false,
        };
        steer_by_the_rules(&mut manifest, &tasks);
        if providers.base.is_some() {
            manifest.plan = manifest.plan.with_two_providers();
        }
        secrets::add(&manifest.secrets());
        let experiment = Self {
            manifest,
            tasks,
            code: built.code,
            setup: folder.setup(),
            extras,
            providers,
            judge,
            nudges,
        };
        let warnings = validate::validate(&experiment, folder, request)?;
        Ok((experiment, warnings))
    }

    /// Puts another `setup` and `path` in the place of the configuration's.
    pub fn use_setup(&mut self, folder: &EvalFolder, setup: RepositorySetup) {
        self.manifest.sandbox = Some(folder.surroundings(&setup));
        self.setup = setup;
    }

    pub fn check_caps(&self, caps: &Caps) -> Result<()> {
        let mut payers = self.providers.all().chain(self.judge.iter().map(|judge| &judge.provider));
        if let Some(unpriced) = payers.find(|provider| caps.cost.is_some() && !provider.is_priced())
        {
            bail!(
                "--max-cost needs prices, and `{}` has none; add `prices: {{ input: 3, output: 15 }}` (dollars \
                 per million tokens) to the provider, or use --max-samples",
                unpriced.name
            );
        }
        Ok(())
    }

    /// Runs the repository's `setup` and each task's, as a run would before its first sample.
    pub fn try_every_setup(&self, sandbox: Sandbox, cancel: &Cancel) -> Result<()> {
        Sampler::new(self, sandbox, &Caps::default(), cancel)?;
        cancel.check()
    }

    pub fn jobs(&self, caps: &Caps) -> usize {
        let usual = self.providers.all().map(|provider| {
            let profile = provider.profile();
            if profile.confined && sandbox::shares_ports() { 1 } else { profile.jobs }
        });
        caps.jobs.or(usual.min()).unwrap_or(1)
    }

    /// Whether the repository's `setup`, or the task's own, runs before this task.
    pub fn has_a_setup(&self, task: &Task) -> bool {
        self.setup.command.is_some() || task.situation.setup.is_some()
    }

    pub(super) fn needs_workspace(&self, task: &Task) -> bool {
        self.providers.all().any(|it| it.profile().works_in_files) || task.needs_workspace()
    }

    /// Refuses, naming the fix, if the run needs a sandbox and the machine has none.
    pub fn sandbox(&self, folder: &EvalFolder, allowed: bool) -> Result<Sandbox> {
        let runs_pack_commands = self.tasks.values().any(|task| {
            self.has_a_setup(task) && self.needs_workspace(task)
                || !task.verify_commands().is_empty()
        });
        let is_judge_confined =
            self.judge.as_ref().is_some_and(|judge| judge.provider.profile().confined);
        let is_agent_confined = self.providers.all().any(|provider| provider.profile().confined);
        if allowed && (is_agent_confined || is_judge_confined || runs_pack_commands) {
            return Sandbox::on(&folder.config.sandbox, self.code.repo.folders());
        }
        Sandbox::off(&folder.config.sandbox)
    }
}

fn why_none_is_affected(base: &Arm, head: &Arm) -> String {
    if base.differences(head).is_empty() {
        return format!(
            "the instructions are identical at {} and {}, so no task is affected",
            base.origin.label, head.origin.label
        );
    }
    format!(
        "no task has a check that quotes a changed rule or names a changed file; have some written with \
         `prunecheck draft --base {}`, or leave out --affected to run every task",
        text::quote(base.origin.argument().unwrap_or_default())
    )
}

fn with_their_rounds(mut tasks: Vec<Task>, request: &Request) -> Result<PerTask<Task>> {
    let rounds = request.samples.or((request.design == Some(Design::Quick)).then_some(1));
    for task in &mut tasks {
        task.samples = rounds.unwrap_or(task.samples);
    }
    let planned: usize = tasks.iter().map(|task| task.samples as usize).sum();
    ensure!(
        planned <= MAX_SAMPLES,
        "this run would take over {MAX_SAMPLES} samples an arm; lower `samples`"
    );
    Ok(tasks.into_iter().collect())
}

/// Head comes last, since the code is taken from the last ref.
fn refs(repo: &Repo, request: &Request) -> Result<Vec<(Role, Ref)>> {
    let head = Ref::resolve(repo, request.head.as_deref())?;
    let mut refs = Vec::new();
    if request.control {
        refs.push((Role::Control, Ref::resolve(repo, Some("none"))?));
    }
    if request.kind == RunKind::Compare || request.base.is_some() {
        let base = match &request.base {
            Some(name) => Ref::resolve(repo, Some(name))?,
            None if request.base_provider.is_some() => head.clone(),
            None => Ref::merge_base(repo)?,
        };
        refs.push((Role::Base, base));
    }
    refs.push((Role::Head, head));
    Ok(refs)
}

fn plan(request: &Request, tasks: &PerTask<Task>, arms: &IndexMap<Role, Arm>, seed: u64) -> Plan {
    let base = arms.get(&Role::Base).map(|arm| &arm.facts);
    let task_plans = tasks.map(|task| score::plan(task, base, &arms[&Role::Head].facts));
    let design = request.design.unwrap_or(Design::FollowUp);
    Plan {
        control: request.control,
        shard: request.shard,
        coins: seed,
        ..Plan::new(design, request.kind == RunKind::Compare, task_plans)
            .with_margin(request.margin)
    }
}

/// Lets the plan steer by what became of each check's rule.
fn steer_by_the_rules(manifest: &mut Manifest, tasks: &PerTask<Task>) {
    let changes = coverage::changes_by_task(&manifest.rules, tasks.as_slice());
    for (id, changes) in tasks.ids().zip(changes) {
        manifest.plan.tasks[id].rules = changes;
    }
}

/// Each task with those of its globs that match nothing in any arm, less the ones that the user ignores.
fn stored_tasks(
    folder: &EvalFolder,
    tasks: &PerTask<Task>,
    arms: &IndexMap<Role, Arm>,
    code: &Tree,
) -> PerTask<StoredTask> {
    let instructions: Vec<Tree> = arms.values().map(|arm| arm.alone(&code.repo)).collect();
    let mut checker = GlobChecker::new([code].into_iter().chain(&instructions).collect());
    tasks.map(|task| {
        let mut dead_globs = checker.dead_globs(task);
        dead_globs.retain(|dead| {
            let mut ignores = folder.config.ignore.iter();
            !ignores
                .any(|it| it.applies_to(AuditRule::DeadGlob, &task.source.name, Some(&dead.glob)))
        });
        StoredTask { dead_globs, ..StoredTask::of(task) }
    })
}

fn pack_texts(tasks: &PerTask<Task>) -> BTreeMap<String, String> {
    let mut packs = BTreeMap::new();
    for task in tasks.values() {
        packs.entry(task.source.name.clone()).or_insert_with(|| task.source.text.clone());
    }
    packs
}

fn left_out(all: &[Task], chosen: &PerTask<Task>) -> Vec<String> {
    let chosen: HashSet<String> = chosen.values().map(Task::name).collect();
    all.iter().map(Task::name).filter(|name| !chosen.contains(name)).collect()
}
