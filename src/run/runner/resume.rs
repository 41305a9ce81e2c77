//! Picks a stored run up again, or refuses because it would no longer be the same experiment.

use super::nudges::Nudges;
use super::{Caps, Experiment, Judge, Request, earlier, strays};
use crate::model::config::EvalFolder;
use crate::model::instructions::{Arms, Extras, Instructions, Ref, Revision};
use crate::model::pack::{self, Task};
use crate::run::results::ScoredRun;
use crate::run::store::{Catalog, Difference, Fingerprint, Manifest, Run};
use crate::sample::provider::Provider;
use crate::statistics::{Role, Status, Verdict};
use crate::support::git::{Repo, Tree};
use crate::support::{secrets, text};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;

const WAY_OUT: &str = "put it back, or start a new run";

impl Experiment {
    /// `name` is a run, or `latest` for the newest unfinished run of this kind. With a cap, an
    /// inconclusive run counts as unfinished.
    pub fn resume(
        folder: &EvalFolder,
        name: &str,
        request: &Request,
        caps: &Caps,
    ) -> Result<(Self, Run)> {
        let run = find(folder, name, request, caps)?;
        let experiment = Self::again(folder, &run, request)
            .with_context(|| format!("cannot resume {}", run.name(folder)))?;
        Ok((experiment, run))
    }

    /// The run's own tasks and arms, with today's provider and code.
    fn again(folder: &EvalFolder, run: &Run, request: &Request) -> Result<Self> {
        let manifest = run.manifest.clone();
        secrets::add(&manifest.secrets());
        let all = pack::load(folder)?;
        let repo = Repo::discover(&folder.root)?;
        check_request(folder, &repo, &all, &manifest, request)?;
        let scored = ScoredRun::read(run.clone(), &all)?;
        ensure!(
            scored.suits_todays_policy(),
            "another version of prunecheck chose its follow-up; start a new run"
        );
        ensure!(
            scored.outdated.is_empty(),
            "the prompt or set-up of {} has changed; {WAY_OUT}",
            text::list(&scored.outdated, 3)
        );
        ensure!(
            !scored.is_rescored(),
            "the checks have changed, and score its samples differently; {WAY_OUT}"
        );

        let tasks = manifest.original_tasks(&all)?;
        if let Some(other) = earlier::regression_since(folder, run, &tasks)? {
            bail!(
                "the run {other} has since confirmed a regression of this change; start a new run"
            );
        }
        let extras = pack::extras(folder, &all);
        let (code, code_digest) = code(folder, &repo, &manifest, &extras)?;
        let (name, config) = folder.provider(Some(&manifest.provider().name))?;
        let views: Vec<_> = manifest.arms.values().map(|arm| arm.over(&code)).collect();
        let provider = Provider::new(folder, name, config, &views)?;
        let nudges = Nudges::read(&manifest.arms, &provider)?;
        let judge = Judge::if_needed(folder, &tasks, &nudges)?;

        let stored = Fingerprint::of(&manifest);
        let mut today = stored.clone();
        today.code = code_digest;
        today.sandbox = Some(folder.surroundings(&folder.setup()));
        today.provider = provider.record();
        today.judge = judge.as_ref().map(|judge| judge.provider.record());
        if let Some(difference) = stored.differences(&today).first() {
            bail!("{}; {WAY_OUT}", describe(difference));
        }
        Ok(Self { manifest, tasks, code, setup: folder.setup(), extras, provider, judge, nudges })
    }
}

fn find(folder: &EvalFolder, name: &str, request: &Request, caps: &Caps) -> Result<Run> {
    if name == "latest" {
        let latest = Catalog::read(folder).latest_such(|run| {
            let may_be_extended =
                caps.are_given() && run.manifest.stored_verdict() == Some(Verdict::Inconclusive);
            (run.manifest.status != Status::Finished || may_be_extended)
                && run.manifest.kind.is_like(request.kind)
        })?;
        return latest.context("there is no unfinished run to resume; an inconclusive one goes on under a higher `--max-samples`")?.with_instructions();
    }
    let run = Run::find(folder, name)?;
    ensure!(
        run.manifest.kind.is_like(request.kind),
        "another command made {}; resume it with that one",
        run.name(folder)
    );
    Ok(run)
}

/// Flags may be given again, as long as they say what the run already does.
fn check_request(
    folder: &EvalFolder,
    repo: &Repo,
    all: &[Task],
    manifest: &Manifest,
    request: &Request,
) -> Result<()> {
    let plan = &manifest.plan;
    let same_refs = names_arm(repo, manifest, Role::Base, request.base.as_deref())
        && names_arm(repo, manifest, Role::Head, request.head.as_deref());
    let same_tasks = request.selection.is_everything() || {
        let chosen = request.selection.choose(folder, all)?;
        chosen.iter().map(Task::name).eq(manifest.tasks.values().map(|task| task.name.clone()))
    };
    for (flag, is_same) in [
        ("the refs", same_refs),
        (
            "--provider",
            request.provider.as_ref().is_none_or(|name| *name == manifest.provider().name),
        ),
        ("--pack or --task", same_tasks),
        (
            "--samples",
            request.samples.is_none_or(|n| plan.tasks.values().all(|task| task.rounds == n)),
        ),
        ("--seed", request.seed.is_none_or(|seed| seed == manifest.seed)),
        ("--fixed or --quick", request.design.is_none_or(|design| design == plan.design)),
        ("--margin", request.margin.is_none() || request.margin == plan.margin),
        ("--whole", !(request.whole && manifest.stops_early)),
        ("--control", !request.control || plan.control),
        ("--shard", request.shard.is_none() || request.shard == plan.shard),
    ] {
        ensure!(is_same, "{flag} would change it, and only --jobs and the caps may change");
    }
    Ok(())
}

/// Whether a ref, if one is given, is that of the run's arm.
fn names_arm(repo: &Repo, manifest: &Manifest, role: Role, name: Option<&str>) -> bool {
    let Some(name) = name else { return true };
    let Some(arm) = manifest.arms.get(&role) else { return false };
    arm.origin.label == name
        || Ref::resolve(repo, Some(name)).is_ok_and(|at| at.revision == arm.origin.revision)
}

/// The run's code as it stands today, and its digest. Only a working tree can have changed.
fn code(
    folder: &EvalFolder,
    repo: &Repo,
    manifest: &Manifest,
    extras: &Extras,
) -> Result<(Tree, String)> {
    let instructions: BTreeSet<String> =
        manifest.arms.values().flat_map(|arm| arm.files.keys().cloned()).collect();
    let mut view = Instructions::new(manifest.code.tree(repo)?);
    view.install_skills(extras);
    let mut code = view.tree;
    if let Some(untracked) = &manifest.untracked {
        strays::put_back(&mut code, untracked);
    }
    code.entries.retain(|name, _| {
        !folder.owns(name) && !instructions.contains(name) && !manifest.own_output.contains(name)
    });
    let digest = match manifest.code {
        Revision::WorkingTree => {
            let empty = manifest.untracked.as_ref().map(|untracked| untracked.empty.clone());
            Arms::digest(&code.ids()?, &empty.unwrap_or_default())
        }
        _ => manifest.code_digest.clone(),
    };
    Ok((code, digest))
}

fn describe(difference: &Difference) -> String {
    match difference {
        Difference::Setting(key) => format!("the provider's `{key}` has changed"),
        Difference::AgentVersion { was, now } => {
            format!("the agent has gone from version {was} to {now}")
        }
        Difference::Code => "the code in the working tree has changed".into(),
        Difference::Judge => "the judge has changed".into(),
        other => format!("its {} changed", other.part()),
    }
}
