//! Refuses a run that could not show what it seems to, and warns of one that may not.

use super::{Experiment, Request};
use crate::model::config::{EvalFolder, ProviderKind};
use crate::model::instructions::{Arm, File, NUDGES_FILE, Revision, is_prose};
use crate::model::pack::{self, Action, Task};
use crate::sample::provider::{self, Provider};
use crate::statistics::Role;
use crate::support::git::FileKind;
use crate::support::path::{self, Glob, is_within};
use crate::support::text;
use anyhow::{Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// Gives the warnings.
pub fn validate(
    experiment: &Experiment,
    folder: &EvalFolder,
    request: &Request,
) -> Result<Vec<String>> {
    for provider in experiment.providers.all() {
        experiment.check_configured_paths(folder, provider)?;
        for task in experiment.tasks.values() {
            experiment.check_role_prompt(task, provider)?;
            experiment.check_variables(task, provider)?;
        }
    }
    experiment.check_skills()?;
    experiment.check_starting_files()?;
    let mut warnings = Vec::new();
    match experiment.manifest.base() {
        Some(_) if experiment.providers.base.is_some() => {
            warnings.extend(
                Role::COMPARED.iter().filter_map(|role| experiment.warn_of_no_instructions(*role)),
            );
        }
        Some(base) => warnings.extend(experiment.check_difference(base, request)?),
        None => warnings.extend(experiment.warn_of_no_instructions(Role::Head)),
    }
    for provider in experiment.providers.all() {
        warnings.extend(experiment.warn_of_blindness(provider));
        warnings.extend(experiment.warn_of_unconfined_stubs(provider));
    }
    warnings.extend(experiment.warn_of_dead_globs());
    warnings.extend(crate::sample::workspace::warn_of_twins(&experiment.code));
    Ok(warnings)
}

impl Experiment {
    /// The arms but for any with no instructions.
    fn real_arms(&self) -> impl Iterator<Item = &Arm> {
        self.manifest.arms.values().filter(|arm| arm.origin.revision != Revision::None)
    }

    fn instruction_files(&self) -> impl Iterator<Item = &String> {
        self.real_arms().flat_map(|arm| arm.files.keys())
    }

    /// A mistyped path must never pass for "no instructions".
    fn check_configured_paths(&self, folder: &EvalFolder, provider: &Provider) -> Result<()> {
        for (position, glob) in folder.config.instructions.iter().enumerate() {
            self.check_glob(folder, &["instructions", &position.to_string()], glob)?;
        }
        let host = &provider.host.name;
        for glob in folder.config.hosts.get(host).into_iter().flat_map(|globs| globs.iter()) {
            self.check_glob(folder, &["hosts", host], glob)?;
        }
        Ok(())
    }

    fn check_glob(&self, folder: &EvalFolder, keys: &[&str], glob: &Glob) -> Result<()> {
        if self.real_arms().next().is_none()
            || self.instruction_files().any(|name| glob.matches(name))
        {
            return Ok(());
        }
        let known = self.code.entries.keys().chain(self.instruction_files());
        let fix =
            text::suggest(glob.as_str(), known.map(String::as_str).filter(|name| is_prose(name)));
        Err(folder.source.error(keys, &format!("`{glob}` matches no file at these refs; {fix}")))
    }

    fn check_skills(&self) -> Result<()> {
        let named = self
            .tasks
            .values()
            .flat_map(|task| task.situation.skills.iter().map(move |skill| (skill, task)));
        let named: BTreeMap<&String, &Task> = named.collect();
        let views: Vec<_> = self
            .real_arms()
            .filter(|_| !named.is_empty())
            .map(|arm| arm.over(&self.code))
            .collect();
        for (skill, task) in named {
            if !views.is_empty() && views.iter().all(|view| view.skill_name(skill).is_none()) {
                let fix = format!("there is no {} at these refs", path::join(skill, "SKILL.md"));
                return Err(task.error(&["skills"], &fix));
            }
            let mut others = self.extras.skills.iter().filter(|other| *other != skill);
            if let Some(other) = others.find(|other| path::name(other) == path::name(skill)) {
                let fix =
                    format!("{skill} and {other} would be installed under one name; keep one");
                return Err(task.error(&["skills"], &fix));
            }
        }
        Ok(())
    }

    fn check_role_prompt(&self, task: &Task, provider: &Provider) -> Result<()> {
        let Some(prompt) = &task.situation.system else { return Ok(()) };
        for arm in self.real_arms() {
            if !arm.files.contains_key(prompt) && !arm.facts.links.contains_key(prompt) {
                let fix = text::suggest(prompt, arm.files.keys().map(String::as_str));
                return Err(task.error(
                    &["system"],
                    &format!("{prompt} does not exist at {}; {fix}", arm.origin.label),
                ));
            }
        }
        if let ProviderKind::Agent(_) = provider.config.kind {
            return Err(task.error(
                &["system"],
                "an agent loads its own instructions; use `system` with an `api` provider",
            ));
        }
        Ok(())
    }

    /// A pack may come from anyone, so it must not choose where the user's login is sent.
    fn check_variables(&self, task: &Task, provider: &Provider) -> Result<()> {
        let ProviderKind::Agent(config) = &provider.config.kind else { return Ok(()) };
        for (name, value) in &task.situation.env {
            if provider::is_steered_by(config.agent, name, value) {
                let fix = format!(
                    "{} itself reads `{name}`, which may change where its requests go or who pays; \
                     set it in the provider's `env` instead",
                    config.agent.name()
                );
                return Err(task.error(&["env"], &fix));
            }
        }
        Ok(())
    }

    /// A task's `files` are the same in every arm, so they must not hide what sets the arms apart.
    pub fn check_starting_files(&self) -> Result<()> {
        let head = self.manifest.head();
        let differing: BTreeSet<&str> =
            self.manifest.arms.values().flat_map(|arm| arm.differences(head)).collect();
        let is_host_file = self.extras.host_files();
        let mut checked = BTreeSet::new();
        for task in self.tasks.values().filter(|task| checked.insert(&task.situation.files)) {
            let files = &task.situation.files;
            let mut hidden = files.keys().find_map(|name| self.overlap(name, &differing));
            if hidden.is_none() && files.keys().any(|name| is_host_file(name)) {
                hidden = self.displaced_by(task, &differing)?;
            }
            if let Some(name) = hidden {
                let why = format!(
                    "these files would take the place of {name}, which differs between the arms, so the task \
                     could not tell them apart; leave that file out, or choose other tasks"
                );
                return Err(task.error(&["files"], &why));
            }
        }
        Ok(())
    }

    /// The differing file that a starting file of this name would replace, or cut a link to.
    fn overlap(&self, name: &str, differing: &BTreeSet<&str>) -> Option<String> {
        let mut targets = self.manifest.arms.values().filter_map(|arm| arm.facts.links.get(name));
        let linked = targets.find(|target| differing.contains(target.as_str())).map(String::as_str);
        let replaced = differing
            .iter()
            .copied()
            .find(|other| is_within(other, name) || is_within(name, other));
        replaced.or(linked).map(Into::into)
    }

    /// The differing file that the host would no longer load, once it finds the task's files.
    fn displaced_by(&self, task: &Task, differing: &BTreeSet<&str>) -> Result<Option<String>> {
        for (role, arm) in &self.manifest.arms {
            let mut with_files = arm.clone();
            for (name, text) in &task.situation.files {
                with_files.files.insert(name.clone(), File::new(FileKind::File, text.as_bytes()));
            }
            let loading = with_files.over(&self.code).load(&self.providers.of(*role).host)?;
            for name in arm.facts.loaded.iter().filter(|name| differing.contains(name.as_str())) {
                if loading.always.iter().all(|file| file.path != *name) {
                    return Ok(Some(name.clone()));
                }
            }
        }
        Ok(None)
    }

    fn check_difference(&self, base: &Arm, request: &Request) -> Result<Option<String>> {
        let head = self.manifest.head();
        let changed = base.differences(head);
        if changed.is_empty() {
            ensure!(
                request.base.is_some() && request.head.is_some(),
                "the instructions are identical at {} and {}, so there is nothing to compare; \
                 edit them, or name two refs, as in `prunecheck compare HEAD~1 HEAD`",
                base.origin.label,
                head.origin.label
            );
            return Ok(Some(
                "Base and head have the same instructions, so this run is measuring noise.".into(),
            ));
        }
        // What the user's own program loads is not known.
        let is_command = matches!(self.providers.head.config.kind, ProviderKind::Command(_));
        if !is_command
            && !changed.iter().any(|name| self.reaches(base, name) || self.reaches(head, name))
        {
            bail!(
                "{} would load none of what changed ({}), so the arms would be the same to it; choose another \
                 provider or `host:`, or list the file under `instructions:` if it arrives some other way",
                self.providers.head.name,
                text::list(changed, 5)
            );
        }
        Ok(None)
    }

    /// Whether a file of an arm can have any effect on the provider.
    fn reaches(&self, arm: &Arm, name: &str) -> bool {
        let host = &self.providers.head.host;
        let is_given =
            name == NUDGES_FILE || self.extras.globs.iter().any(|glob| glob.matches(name));
        let is_link = arm.facts.links.keys().any(|link| is_within(link, name));
        let is_loaded = arm.facts.loaded.iter().any(|file| file == name);
        let is_setting =
            host.settings.iter().chain(host.skills.folders).any(|dir| is_within(name, dir))
                || arm.facts.hooks.contains(name);
        let is_in_a_skill =
            arm.facts.skills.values().any(|file| is_within(name, path::parent(file)));
        let can_be_opened = arm.facts.routes.contains_key(name) || is_setting || is_in_a_skill;
        is_given
            || is_link
            || is_loaded
            || self.providers.head.profile().works_in_files && can_be_opened
    }

    fn warn_of_no_instructions(&self, role: Role) -> Option<String> {
        let arm = &self.manifest.arms[&role];
        let is_unmeant = arm.facts.loaded.is_empty()
            && arm.origin.revision != Revision::None
            && self.extras.globs.is_empty();
        is_unmeant
            .then(|| format!("{} loads no instructions at {}.", arm.provider, arm.origin.label))
    }

    fn warn_of_blindness(&self, provider: &Provider) -> Option<String> {
        let why = provider.profile().blind?;
        let watching = self
            .tasks
            .values()
            .filter(|task| task.all_actions().any(|it| !matches!(it, Action::Changed { .. })));
        let names: Vec<String> = watching.map(Task::name).collect();
        (!names.is_empty()).then(|| {
            format!("Checks on actions cannot be decided for {}: {why}.", text::list(names, 3))
        })
    }

    fn warn_of_unconfined_stubs(&self, provider: &Provider) -> Option<String> {
        let profile = provider.profile();
        let stubs = self.tasks.values().flat_map(|task| task.situation.stubs.keys());
        let real: BTreeSet<&String> = stubs
            .filter(|name| {
                pack::stubbed_script(name).is_none() && which::which_global(name).is_ok()
            })
            .collect();
        (profile.works_in_files && !profile.confined && !real.is_empty()).then(|| {
            format!(
                "With `sandbox: false`, an absolute path still reaches the real {}.",
                text::list(real, 3)
            )
        })
    }

    fn warn_of_dead_globs(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut seen = BTreeSet::new();
        for task in self.manifest.tasks.values() {
            let new = task.dead_globs.iter().filter(|dead| seen.insert(&dead.glob));
            warnings.extend(new.map(|dead| format!("{}: {dead}", task.name)));
        }
        warnings
    }
}
