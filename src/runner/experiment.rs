//! Validates everything that a live run needs, before anything is spent.

use super::judge::Judge;
use crate::compare::policy::{self, Plan};
use crate::compare::trials::{Group, TaskTrials};
use crate::config::{EvalFolder, ProviderConfig};
use crate::git::{Repo, Tree};
use crate::instructions::{Arm, Arms, Extras, Host, NUDGES_FILE, Ref, Revision};
use crate::pack::{self, Nudge, Subject, Task, Trigger};
use crate::path::{self, Glob};
use crate::provider::{self, Provider};
use crate::store::{self, Design, Kind, Manifest, ProviderRecord, Shard, StoredTask};
use crate::transcript::Placement;
use crate::yaml::Source;
use crate::{score, text};
use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use std::collections::{BTreeSet, HashMap};

/// The most samples that a run's first rounds may hold.
const MAX_SAMPLES: usize = 1_000_000;

/// What the user asked for. `None` and empty lists leave the choice to the packs, or to a stored run.
#[derive(Debug, Clone)]
pub struct Request {
    pub kind: Kind,
    pub base: Option<String>,
    pub head: Option<String>,
    pub provider: Option<String>,
    pub packs: Vec<String>,
    pub tasks: Vec<String>,
    pub samples: Option<u32>,
    pub seed: Option<u64>,
    pub design: Option<Design>,
    pub control: bool,
    pub shard: Option<Shard>,
}

pub struct Experiment {
    pub manifest: Manifest,
    pub tasks: Vec<Task>,
    pub code: Tree,
    pub host: Host,
    pub extras: Extras,
    pub provider: Box<dyn Provider>,
    pub config: ProviderConfig,
    pub judge: Option<Judge>,
    /// By arm.
    pub nudges: HashMap<String, IndexMap<String, Nudge>>,
    /// What the user should hear before the run starts.
    pub warnings: Vec<String>,
}

pub(super) fn record(
    name: &str,
    config: &ProviderConfig,
    provider: &dyn Provider,
) -> ProviderRecord {
    let mut settings = config.settings();
    // These change how long it waits and what it is said to cost, not what it does.
    settings
        .retain(|key, _| !["timeout", "retries", "prices", "api_key_env"].contains(&key.as_str()));
    for (_, value) in settings.iter_mut().filter(|(key, _)| {
        ["env", "args", "base_url", "command", "params", "path"].contains(&key.as_str())
    }) {
        *value = text::digest(value.to_string()).into();
    }
    settings
        .extend(provider.traits().script.clone().map(|digest| ("script".into(), digest.into())));
    ProviderRecord {
        name: name.into(),
        settings,
        version: provider.traits().version.clone(),
        simulated: config.is_simulated(),
    }
}

impl Experiment {
    pub fn new(folder: &EvalFolder, request: &Request) -> Result<Self> {
        let all = pack::load(folder)?;
        let mut tasks = pack::select(folder, &all, &request.packs, &request.tasks)?;
        tasks.iter_mut().for_each(|task| task.samples = request.samples.unwrap_or(task.samples));
        let planned: usize = tasks.iter().map(|task| task.samples as usize).sum();
        ensure!(
            planned <= MAX_SAMPLES,
            "this run would take over {MAX_SAMPLES} samples an arm; lower `samples`"
        );

        let repo = Repo::discover(&folder.root)?;
        let head = Ref::resolve(&repo, request.head.as_deref())?;
        let mut refs = Vec::new();
        if request.control {
            refs.push(("none", Ref::resolve(&repo, Some("none"))?));
        }
        if request.kind == Kind::Compare {
            refs.push(("base", base(&repo, request.base.as_deref())?));
        }
        refs.push(("head", head));
        let (name, config) = folder.provider(request.provider.as_deref())?;
        let provider = provider::build(folder, &name, &config)?;
        let (host, extras) = (provider::host(folder, &name, &config)?, pack::extras(folder, &all));
        let (roles, refs): (Vec<&str>, Vec<Ref>) = refs.into_iter().unzip();
        let arms = Arms::build(&repo, &refs, &host, &extras, &|name| folder.owns(name))?;

        let design = request.design.unwrap_or(Design::FollowUp);
        let manifest = Manifest {
            format: store::FORMAT,
            prunecheck: env!("CARGO_PKG_VERSION").into(),
            started: jiff::Timestamp::now(),
            kind: request.kind,
            design,
            policy: policy::VERSION,
            seed: request.seed.unwrap_or_else(|| fastrand::u64(..1 << 31)),
            shard: request.shard,
            provider: record(&name, &config, &*provider),
            judge: None,
            arms: roles.into_iter().map(String::from).zip(arms.arms).collect(),
            code: arms.code_revision,
            code_digest: arms.code_digest,
            held_fixed: arms.held_fixed,
            removed: if request.kind == Kind::Compare { arms.removed } else { Vec::new() },
            packs: tasks.iter().fold(std::collections::BTreeMap::new(), |mut packs, task| {
                packs.entry(task.source.name.clone()).or_insert_with(|| task.source.text.clone());
                packs
            }),
            tasks: tasks
                .iter()
                .map(|task| StoredTask { name: task.name(), samples: task.samples })
                .collect(),
            follow_up_cap: 0,
            stopped: None,
            capped: false,
            finished: false,
        };
        let mut experiment = Self {
            manifest,
            tasks,
            code: arms.code,
            host,
            extras,
            provider,
            config,
            judge: None,
            nudges: HashMap::new(),
            warnings: Vec::new(),
        };
        experiment.manifest.judge = experiment.appoint(folder)?;
        experiment.manifest.follow_up_cap = experiment.plan().0.cap;
        experiment.check_paths(folder)?;
        experiment.check_arms(request)?;
        experiment.check_tasks()?;
        Ok(experiment)
    }

    /// Reads each arm's nudges, and builds the judge if they or the checks need one.
    pub(super) fn appoint(&mut self, folder: &EvalFolder) -> Result<Option<ProviderRecord>> {
        for (role, arm) in &self.manifest.arms {
            let Some(file) = arm.files.get(NUDGES_FILE) else { continue };
            let source = Source {
                name: format!("{NUDGES_FILE} at {}", arm.origin.label),
                text: text::lossy(&file.bytes),
            };
            let nudges = Nudge::parse(&source)?;
            let is_possible = |nudge: &Nudge| {
                self.config.api.is_some()
                    || nudge
                        .place
                        .or(self.config.nudges)
                        .is_none_or(|place| place == Placement::User)
            };
            if let Some((name, _)) = nudges.iter().find(|(_, nudge)| !is_possible(nudge)) {
                let why = format!(
                    "{} can only be nudged in the user's turn; set `place: user`, or use an `api` provider",
                    self.manifest.provider.name
                );
                return Err(source.error(&[name, "place"], &why));
            }
            self.nudges.insert(role.clone(), nudges);
        }
        let mut nudges = self.nudges.values().flat_map(IndexMap::values);
        let is_judged =
            self.tasks.iter().flat_map(Task::all_checks).any(|check| check.rubric().is_some());
        if is_judged || nudges.any(|nudge| matches!(nudge.trigger, Trigger::Judge { .. })) {
            self.judge = Some(Judge::new(folder, None)?);
        }
        Ok(self.judge.as_ref().map(|judge| record(&judge.name, &judge.config, &*judge.provider)))
    }

    /// The design, and the run's outcomes before any sample.
    pub fn plan(&self) -> (Plan, Vec<TaskTrials>) {
        let arms = &self.manifest.arms;
        let head_only = |task| {
            arms.get("base")
                .map_or(0, |base| score::head_only(task, &base.facts, &arms["head"].facts))
        };
        let trials: Vec<_> = self
            .tasks
            .iter()
            .map(|t| TaskTrials::new(t.samples, t.threshold, score::all(t), head_only(t)))
            .collect();
        (
            Plan::new(
                self.manifest.design,
                arms.contains_key("base"),
                arms.contains_key("none"),
                &trials,
            ),
            trials,
        )
    }

    /// The first N rounds, or this shard's share of them.
    pub fn first_rounds(&self) -> Vec<Group> {
        let ((plan, trials), Shard { index, count }) =
            (self.plan(), self.manifest.shard.unwrap_or(Shard { index: 1, count: 1 }));
        plan.first_rounds(&trials).into_iter().skip(index - 1).step_by(count).collect()
    }

    fn real_arms(&self) -> impl Iterator<Item = &Arm> {
        self.manifest.arms.values().filter(|arm| arm.origin.revision != Revision::None)
    }

    /// A mistyped path must never pass for "no instructions".
    fn check_paths(&self, folder: &EvalFolder) -> Result<()> {
        let is_missing = |glob: &Glob| {
            self.real_arms().count() > 0
                && !self.real_arms().flat_map(|arm| arm.files.keys()).any(|name| glob.matches(name))
        };
        let missing = |keys: &[&str], glob: &Glob| {
            let known =
                self.code.entries.keys().chain(self.real_arms().flat_map(|arm| arm.files.keys()));
            let fix = text::suggest(
                glob.as_str(),
                known.filter(|name| crate::instructions::is_prose(name)).map(String::as_str),
            );
            folder.source.error(keys, &format!("`{glob}` matches no file at these refs; {fix}"))
        };
        if let Some(at) = folder.config.instructions.iter().position(is_missing) {
            return Err(missing(
                &["instructions", &at.to_string()],
                &folder.config.instructions[at],
            ));
        }
        if let Some(glob) = folder
            .config
            .hosts
            .get(&self.host.name)
            .and_then(|files| files.iter().find(|glob| is_missing(glob)))
        {
            return Err(missing(&["hosts", &self.host.name], glob));
        }
        for (task, prompt) in
            self.tasks.iter().filter_map(|task| Some((task, task.situation.system.as_ref()?)))
        {
            if let Some(arm) = self.real_arms().find(|arm| {
                !arm.files.contains_key(prompt) && !arm.facts.links.contains_key(prompt)
            }) {
                let fix = text::suggest(prompt, arm.files.keys().map(String::as_str));
                return Err(task.error(
                    &["system"],
                    &format!("{prompt} does not exist at {}; {fix}", arm.origin.label),
                ));
            }
            if self.config.agent.is_some() {
                return Err(task.error(
                    &["system"],
                    "an agent loads its own instructions; use `system` with an `api` provider",
                ));
            }
        }
        Ok(())
    }

    fn check_arms(&mut self, request: &Request) -> Result<()> {
        let head = &self.manifest.arms["head"];
        let Some(base) = self.manifest.arms.get("base") else {
            if head.facts.loaded.is_empty()
                && head.origin.revision != Revision::None
                && self.extras.globs.is_empty()
            {
                self.warnings.push(format!(
                    "{} loads no instructions at {}.",
                    self.manifest.provider.name, head.origin.label
                ));
            }
            return Ok(());
        };
        let changed = base.differences(head);
        if changed.is_empty() {
            ensure!(
                request.base.is_some() && request.head.is_some(),
                "the instructions are identical at {} and {}, so there is nothing to compare; \
                 edit them, or name two refs, as in `prunecheck compare HEAD~1 HEAD`",
                base.origin.label,
                head.origin.label
            );
            self.warnings.push(
                "Both arms have the same instructions, so this run is measuring noise.".into(),
            );
        } else if self.config.command.is_none()
            && !changed.iter().any(|name| self.reaches(base, name) || self.reaches(head, name))
        {
            bail!(
                "{} would load none of what changed ({}), so the arms would be the same to it; choose another \
                 provider or `host:`, or list the file under `instructions:` if it arrives some other way",
                self.manifest.provider.name,
                text::list(changed, 5)
            );
        }
        Ok(())
    }

    /// Whether a file of an arm can have any effect on this provider.
    fn reaches(&self, arm: &Arm, name: &str) -> bool {
        let within = |dir: &str| name == dir || path::below(dir, name).is_some();
        let is_given =
            name == NUDGES_FILE || self.extras.globs.iter().any(|glob| glob.matches(name));
        let is_link =
            arm.facts.links.keys().any(|link| link == name || path::below(name, link).is_some());
        let is_setting = self.host.settings.iter().chain(self.host.skills).any(|dir| within(dir))
            || name.contains("hook");
        let can_open = arm.facts.routes.contains_key(name)
            || is_setting
            || arm.facts.skills.values().any(|file| within(path::parent(file)));
        is_given
            || is_link
            || arm.facts.loaded.iter().any(|file| file == name)
            || self.provider.traits().works_in_files && can_open
    }

    fn check_tasks(&mut self) -> Result<()> {
        let watches = |task: &&Task| {
            task.all_checks()
                .flat_map(|check| check.subjects())
                .any(|s| !matches!(s, Subject::Changed { .. }))
        };
        let blind: Vec<String> = self.tasks.iter().filter(watches).map(Task::name).collect();
        if let Some(why) = self.provider.traits().blind.filter(|_| !blind.is_empty()) {
            self.warnings.push(format!(
                "Checks on actions cannot be decided for {}: {why}.",
                text::list(blind, 3)
            ));
        }
        let mut seen = BTreeSet::new();
        for task in self.tasks.iter().filter(|task| task.situation.setup.is_none()) {
            for subject in
                task.all_checks().filter(|check| !check.negated).flat_map(|check| check.subjects())
            {
                let Subject::Read(glob) = subject else { continue };
                let own = self
                    .manifest
                    .arms
                    .values()
                    .flat_map(|arm| arm.files.keys().chain(arm.facts.links.keys()));
                let mut files =
                    task.situation.files.keys().chain(own).chain(self.code.entries.keys());
                if seen.insert(glob.as_str()) && !files.any(|file| glob.matches(file)) {
                    self.warnings.push(format!(
                        "{} wants {glob} read, but no arm has such a file.",
                        task.name()
                    ));
                }
            }
        }
        Ok(())
    }
}

fn base(repo: &Repo, name: Option<&str>) -> Result<Ref> {
    if name.is_some() {
        return Ref::resolve(repo, name);
    }
    let commit = repo.merge_base("HEAD")?;
    Ok(Ref { label: format!("merge base {}", &commit[..7]), revision: Revision::Commit(commit) })
}
