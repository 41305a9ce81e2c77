//! Picks a stored run up again, or refuses because it would no longer be the same experiment.

use super::experiment::{self, Experiment, Request};
use crate::compare::{Ledger, policy};
use crate::config::EvalFolder;
use crate::git::Repo;
use crate::instructions::{Arms, Ref, Revision};
use crate::store::Run;
use crate::{pack, provider, text};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;

impl Experiment {
    /// `name` is a run, or `latest` for the newest unfinished run of this kind.
    pub fn resume(folder: &EvalFolder, name: &str, request: &Request) -> Result<(Self, Run)> {
        let same_kind = |run: &Run| {
            std::mem::discriminant(&run.manifest.kind) == std::mem::discriminant(&request.kind)
        };
        let run = match name {
            "latest" => Run::list(folder)?
                .into_iter()
                .rfind(|run| !run.manifest.finished && same_kind(run))
                .context("there is no unfinished run to resume")?,
            name => Run::find(folder, name)?,
        };
        ensure!(
            same_kind(&run),
            "another command made {}; resume it with that one",
            run.name(folder)
        );
        let run = run.with_instructions()?;
        let shown = run.name(folder);
        let experiment =
            Self::again(folder, &run, request).with_context(|| format!("cannot resume {shown}"))?;
        Ok((experiment, run))
    }

    fn again(folder: &EvalFolder, run: &Run, request: &Request) -> Result<Self> {
        const OR: &str = "put it back, or start a new run";
        let (manifest, all) = (run.manifest.clone(), pack::load(folder)?);
        ensure!(
            manifest.policy == policy::VERSION,
            "another version of prunecheck planned it; start a new run"
        );
        let repo = Repo::discover(&folder.root)?;
        let names_arm = |name: &Option<String>, role: &str| {
            let is_it = |stored: &Ref, name: &str| {
                stored.label == name
                    || Ref::resolve(&repo, Some(name))
                        .is_ok_and(|at| at.revision == stored.revision)
            };
            name.as_ref().is_none_or(|name| {
                manifest.arms.get(role).is_some_and(|arm| is_it(&arm.origin, name))
            })
        };
        let chosen = pack::select(folder, &all, &request.packs, &request.tasks)?;
        let same_tasks = chosen
            .iter()
            .map(|task| task.name())
            .eq(manifest.tasks.iter().map(|task| task.name.clone()));
        for (flag, same) in [
            ("the refs", names_arm(&request.base, "base") && names_arm(&request.head, "head")),
            (
                "--provider",
                request.provider.as_ref().is_none_or(|name| *name == manifest.provider.name),
            ),
            (
                "--pack or --task",
                same_tasks || request.packs.is_empty() && request.tasks.is_empty(),
            ),
            (
                "--samples",
                request.samples.is_none_or(|n| manifest.tasks.iter().all(|task| task.samples == n)),
            ),
            ("--seed", request.seed.is_none_or(|seed| seed == manifest.seed)),
            ("--fixed or --quick", request.design.is_none_or(|design| design == manifest.design)),
            ("--control", !request.control || manifest.arms.contains_key("none")),
            ("--shard", request.shard.is_none() || request.shard == manifest.shard),
        ] {
            ensure!(same, "{flag} would change it, and only --jobs and the caps may change");
        }

        let ledger = Ledger::read(run.clone(), &all)?;
        ensure!(
            ledger.outdated.is_empty(),
            "the prompt or set-up of {} has changed; {OR}",
            text::list(&ledger.outdated, 3)
        );
        ensure!(
            !ledger.rescored,
            "the checks have changed, and score its samples differently; {OR}"
        );
        let (name, config) = folder.provider(Some(&manifest.provider.name))?;
        let provider = provider::build(folder, &name, &config)?;
        let (was, now) = (&manifest.provider, experiment::record(&name, &config, &*provider));
        if let Some(key) = was
            .settings
            .keys()
            .chain(now.settings.keys())
            .find(|key| was.settings.get(*key) != now.settings.get(*key))
        {
            bail!("the provider's `{key}` has changed; {OR}");
        }
        if let (Some(was), Some(now)) =
            (&was.version, now.version.filter(|now| Some(now) != was.version.as_ref()))
        {
            bail!("the agent has gone from version {was} to {now}; {OR}");
        }

        let at = Ref { label: String::new(), revision: manifest.code.clone() };
        let mut code = at.open(&repo)?.tree;
        let paths: BTreeSet<String> =
            manifest.arms.values().flat_map(|arm| arm.files.keys().cloned()).collect();
        code.entries.retain(|name, _| !folder.owns(name) && !paths.contains(name));
        let same_code = manifest.code != Revision::WorkingTree
            || Arms::digest(&code.ids()?, &paths) == manifest.code_digest;
        ensure!(same_code, "the code in the working tree has changed; {OR}");
        let (host, extras) = (provider::host(folder, &name, &config)?, pack::extras(folder, &all));
        let (tasks, nudges, warnings) = (ledger.tasks, Default::default(), Vec::new());
        let mut experiment = Self {
            manifest,
            tasks,
            code,
            host,
            extras,
            provider,
            config,
            judge: None,
            nudges,
            warnings,
        };
        ensure!(
            experiment.appoint(folder)? == experiment.manifest.judge,
            "the judge has changed; {OR}"
        );
        Ok(experiment)
    }
}
