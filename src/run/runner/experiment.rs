//! Everything that a live run needs, put together before anything is spent: the tasks, the provider,
//! the arms, and from those the plan.

use super::nudges::Nudges;
use super::sampler::Sampler;
use super::{Caps, Judge, earlier, strays, validate};
use crate::model::config::{AuditRule, EvalFolder, ProviderKind, RepositorySetup};
use crate::model::instructions::rules::Rule;
use crate::model::instructions::{Arm, Arms, Extras, Ref, Revision};
use crate::model::pack::{self, GlobChecker, Packs, Task};
use crate::run::store::{FORMAT, Manifest, RunKind, StoredTask};
use crate::sample::provider::{self, Provider};
use crate::sample::sandbox::{self, Sandbox};
use crate::score::{self, coverage};
use crate::statistics::{Design, PerTask, Plan, Role, Shard, Status};
use crate::support::git::{Repo, Tree};
use crate::support::process::Cancel;
use crate::support::secrets;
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
    pub selection: Selection,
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
    pub provider: Provider,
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
        let tasks = chosen_tasks(folder, &packs.tasks, request)?;
        let repo = Repo::discover(&folder.root)?;
        let (roles, refs): (Vec<Role>, Vec<Ref>) = refs(&repo, request)?.into_iter().unzip();
        let (name, config) = folder.provider(request.provider.as_deref())?;
        let host = provider::host(folder, &name, &config)?;
        let extras = pack::extras(folder, &packs.tasks);
        let mut built = Arms::build(&repo, &refs, &host, &extras, &|name| folder.owns(name))?;
        let views: Vec<_> = built.arms.iter().map(|arm| arm.over(&built.code)).collect();
        let provider = Provider::new(folder, name, config, &views)?;
        let own_output = strays::leave_out(&mut built)?;
        let arms = built.arms.into_iter().map(|arm| given_to(&provider, arm));
        let arms: IndexMap<Role, Arm> = roles.into_iter().zip(arms).collect();
        let nudges = Nudges::read(&arms, &provider)?;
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
            providers: [(provider.name.clone(), provider.record())].into(),
            judge: judge.as_ref().map(|judge| judge.provider.record()),
            tasks: stored_tasks(folder, &tasks, &arms, &built.code),
            arms,
            untracked: (built.code_revision == Revision::WorkingTree)
                .then(|| strays::untracked(&built.code)),
            own_output,
            code: built.code_revision,
            code_digest: built.code_digest,
            held_fixed: built.held_fixed,
            rules: Vec::new(),
            packs_digest: packs.digest(),
            parts: Vec::new(),
            kept: BTreeMap::new(),
            question: None,
            earlier_regressions: Vec::new(),
            packs: pack_texts(&tasks),
            left_out: left_out(&packs.tasks, &tasks),
            status: Status::Running,
            set_aside: Default::default(),
            conclusion: None,
            samples: None,
            is_half_migrated: false,
        };
        // With one arm, the refs are head and its control, and nothing has changed.
        let changed = if manifest.base().is_some() { built.changed_rules } else { Vec::new() };
        tie_rules(&mut manifest, changed, packs, &tasks)?;
        secrets::add(&manifest.secrets());
        let experiment = Self {
            manifest,
            tasks,
            code: built.code,
            setup: folder.setup(),
            extras,
            provider,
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
        let mut payers =
            [&self.provider].into_iter().chain(self.judge.iter().map(|judge| &judge.provider));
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
        let profile = self.provider.profile();
        caps.jobs.unwrap_or(if profile.confined && sandbox::shares_ports() {
            1
        } else {
            profile.jobs
        })
    }

    /// Whether the repository's `setup`, or the task's own, runs before this task.
    pub fn has_a_setup(&self, task: &Task) -> bool {
        self.setup.command.is_some() || task.situation.setup.is_some()
    }

    pub(super) fn needs_workspace(&self, task: &Task) -> bool {
        self.provider.profile().works_in_files || task.needs_workspace()
    }

    /// Refuses, naming the fix, if the run needs a sandbox and the machine has none.
    pub fn sandbox(&self, folder: &EvalFolder, allowed: bool) -> Result<Sandbox> {
        let runs_pack_commands = self.tasks.values().any(|task| {
            self.has_a_setup(task) && self.needs_workspace(task)
                || !task.verify_commands().is_empty()
        });
        let is_judge_confined =
            self.judge.as_ref().is_some_and(|judge| judge.provider.profile().confined);
        if allowed && (self.provider.profile().confined || is_judge_confined || runs_pack_commands)
        {
            return Sandbox::on(&folder.config.sandbox, self.code.repo.folders());
        }
        Sandbox::off(&folder.config.sandbox)
    }
}

fn chosen_tasks(folder: &EvalFolder, all: &[Task], request: &Request) -> Result<PerTask<Task>> {
    let mut tasks = request.selection.choose(folder, all)?;
    pack::refuse_mistakes(&tasks)?;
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

fn given_to(provider: &Provider, mut arm: Arm) -> Arm {
    arm.provider = provider.name.clone();
    // prunecheck writes an API's prompt itself, and adds nothing to it as the model works.
    if let ProviderKind::Api(_) = provider.config.kind {
        arm.facts.scopes.clear();
    }
    arm
}

/// Lists the rules with the checks that test them, and lets the plan steer by what became of each.
fn tie_rules(
    manifest: &mut Manifest,
    changed: Vec<Rule>,
    packs: &Packs,
    tasks: &PerTask<Task>,
) -> Result<()> {
    manifest.rules = coverage::cover(changed, packs, || Ok(manifest.versions()))?;
    for (id, changes) in
        tasks.ids().zip(coverage::changes_by_task(&manifest.rules, tasks.as_slice()))
    {
        manifest.plan.tasks[id].rules = changes;
    }
    Ok(())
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
