//! Runs `setup`, and keeps what it left as a layer.
//!
//! The repository's `setup` runs once, where it can learn nothing of any arm or task. A task's `setup` runs
//! on top of that, once for each arm and set of starting files. Nothing else is shared.

use super::layer::{Layer, Stack};
use super::{Built, Files, Workspace, Workspaces};
use crate::model::instructions::{Arm, File, is_prose};
use crate::model::transcript::{hidden_advice, network_advice};
use crate::support::git::FileKind;
use crate::support::process::{Cancel, End};
use crate::support::{path, text};
use anyhow::{Result, anyhow, bail};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(1800);

/// The repository's `setup` may leave these in git's folder, as tools that install hooks do. The rest of
/// that folder belongs to one arm's commit.
const LASTING_IN_GIT: [&str; 4] =
    ["repo/.git/config", "repo/.git/hooks", "repo/.git/info", "repo/.git/lfs"];
const HISTORY: [&str; 4] =
    ["repo/.git/HEAD", "repo/.git/refs", "repo/.git/packed-refs", "origin.git"];

/// The conditions under which what one run of a `setup` left can be used again.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Conditions {
    /// A digest of the command and of all that it started from.
    inputs: String,
    /// The folder that it ran in, if what it left holds that path.
    place: Option<PathBuf>,
}

/// A `setup` went wrong, and nothing of prunecheck's.
#[derive(Debug)]
pub struct SetupFailed(pub String);

impl std::fmt::Display for SetupFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// The instructions that the repository's `setup` meets: those that every arm has alike, and an empty
/// file in the place of each that differs, or that the arm with no instructions lacks.
pub(super) fn neutral_instructions(
    arms: &[&Arm],
    differing: &BTreeSet<String>,
) -> BTreeMap<String, File> {
    let mut files: BTreeMap<String, File> = BTreeMap::new();
    for (name, file) in arms.iter().flat_map(|arm| &arm.files) {
        if !differing.contains(name) {
            files.insert(name.clone(), file.clone());
        } else if file.kind != FileKind::Link {
            files.insert(name.clone(), File::new(FileKind::File, Vec::new()));
        }
    }
    for name in arms.iter().flat_map(|arm| &arm.facts.lacks).filter(|name| is_prose(name)) {
        files.entry(name.clone()).or_insert(File::new(FileKind::File, Vec::new()));
    }
    files
}

impl Workspaces {
    /// Runs the repository's `setup` now, so that a fault in it shows early.
    pub fn run_the_repositorys_setup(&self) -> Result<()> {
        let Some(command) = &self.setup.command else { return Ok(()) };
        let mut workspace = self.idle_workspace(true)?;
        self.repositorys_layer(&mut self.built(), &mut workspace, command, &Files::new()).map(drop)
    }

    /// What the repository's `setup` leaves, less the files that the task has its own versions of.
    pub(super) fn repositorys_layer(
        &self,
        built: &mut Built,
        workspace: &mut Workspace,
        command: &str,
        files: &Files,
    ) -> Result<Arc<Layer>> {
        let neutral = self.start(built, &self.neutral, &Files::new())?;
        // No task's variables may reach a command that serves every task.
        let variables = std::mem::take(&mut workspace.variables);
        let layer = self.once(built, workspace, text::digest(command), |workspace| {
            let layer = self.run_on(workspace, neutral, command);
            layer.and_then(|layer| self.for_every_arm(layer)).map_err(|error| self.located(error))
        })?;
        workspace.variables = variables;
        let is_the_tasks =
            |name: &str| path::below("repo", name).is_some_and(|it| files.contains_key(it));
        if layer.names().any(|name| is_the_tasks(&name)) {
            return Ok(Arc::new(layer.without(is_the_tasks)));
        }
        Ok(layer)
    }

    /// Makes a failure of the repository's `setup` point at its line in the configuration.
    fn located(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast() {
            Ok(SetupFailed(why)) => anyhow!(SetupFailed(format!("{:#}", self.setup.error(&why)))),
            Err(other) => other,
        }
    }

    /// Takes out of a layer what belongs to one arm: the instructions that differ, and the commit.
    fn for_every_arm(&self, layer: Layer) -> Result<Layer> {
        let is_in = |places: &[&str], name: &str| places.iter().any(|it| path::is_within(name, it));
        if layer.names().any(|name| is_in(&HISTORY, &name)) {
            bail!(SetupFailed(
                "`setup` changed git's branches or tags, which differ between the arms; do that in a pack's `setup`"
                    .into()
            ));
        }
        Ok(layer.without(|name| {
            let differs = path::below("repo", name).is_some_and(|it| self.differing.contains(it));
            differs || path::is_within(name, "repo/.git") && !is_in(&LASTING_IN_GIT, name)
        }))
    }

    /// What a task's `setup` leaves on top of `stack`. `inputs` is a digest of both, with the task's variables.
    pub(super) fn tasks_layer(
        &self,
        built: &mut Built,
        workspace: &mut Workspace,
        command: &str,
        (stack, inputs): (&Stack, String),
    ) -> Result<Arc<Layer>> {
        self.once(built, workspace, inputs, |it| self.run_on(it, stack.clone(), command))
    }

    /// Makes a layer, unless one with these inputs is there that works in this workspace.
    fn once(
        &self,
        built: &mut Built,
        workspace: &mut Workspace,
        inputs: String,
        make: impl FnOnce(&mut Workspace) -> Result<Layer>,
    ) -> Result<Arc<Layer>> {
        for place in [None, Some(workspace.place.seen.clone())] {
            if let Some(layer) = built.setups.get(&Conditions { inputs: inputs.clone(), place }) {
                return Ok(layer.clone());
            }
        }
        let layer = Arc::new(make(workspace)?);
        let place = &workspace.place;
        let is_tied = place.seen == place.real && layer.mentions(&place.seen);
        let conditions = Conditions { inputs, place: is_tied.then(|| place.seen.clone()) };
        built.setups.insert(conditions, layer.clone());
        Ok(layer)
    }

    fn run_on(&self, workspace: &mut Workspace, stack: Stack, command: &str) -> Result<Layer> {
        workspace.restore(stack)?;
        run(workspace, command, &self.cancel)?;
        workspace.folder_mut().capture(&self.scratch.folder()?)
    }
}

fn run(workspace: &Workspace, command: &str, cancel: &Cancel) -> Result<()> {
    let (mut output, observed) = workspace.shell(command, true, TIMEOUT, cancel)?;
    let code = match output.end {
        End::Exited(0) => return Ok(()),
        End::Exited(code) => code,
        _ => bail!(SetupFailed(
            "`setup` was stopped before it finished; its limit is 30 minutes".into()
        )),
    };
    let redactor = workspace.redactor();
    for stream in [&mut output.stdout, &mut output.stderr] {
        *stream = redactor.apply(&text::lossy(stream)).into_owned().into_bytes();
    }
    let hidden = workspace.sandbox().missed_by(command, &output.printed(), &workspace.place);
    let advice = [network_advice(&observed.refused), hidden_advice(&hidden)].into_iter().flatten();
    let advice: String = advice.map(|advice| format!("; {advice}")).collect();
    bail!(SetupFailed(format!("`setup` exited {code}: {}{advice}", output.complaint())))
}
