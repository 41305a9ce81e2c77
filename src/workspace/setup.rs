//! Runs a task's `setup` as seldom as is safe, and keeps what it left as a layer.
//!
//! Arms that have the same files share one run, unless it turns out to depend on what those files
//! hold: it names, reads or changes one that differs, or it uses git.

use super::layer::{Layer, Stack};
use super::reads::Watch;
use super::{Workspace, Workspaces};
use crate::instructions::Arm;
use crate::pack::Situation;
use crate::process::{Cancel, End};
use crate::sandbox::network_advice;
use crate::transcript::Redactor;
use crate::{path, text};
use anyhow::{Result, bail};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(1800);

/// Every git command reads this file.
const GIT_HEAD: &str = ".git/HEAD";

/// The conditions under which what one run of `setup` left can be used again.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Conditions {
    /// A digest of the command, the task's files, and the arm's files or only their names.
    inputs: String,
    /// The folder that it ran in, if what it left holds that path.
    place: Option<PathBuf>,
}

pub(super) type Setups = HashMap<Conditions, Arc<Layer>>;

/// The command itself went wrong, and nothing of prunecheck's.
#[derive(Debug)]
pub struct SetupFailed(pub String);

impl std::fmt::Display for SetupFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Workspaces {
    /// What the task's `setup` leaves on top of `start`, which holds this arm.
    pub(super) fn setup(
        &self,
        done: &mut Setups,
        workspace: &mut Workspace,
        start: &Stack,
        arm: &Arm,
        situation: &Situation,
        cancel: &Cancel,
    ) -> Result<Arc<Layer>> {
        let command = situation.setup.as_deref().unwrap_or_default();
        let names: Vec<_> = arm.files.iter().map(|(name, file)| (name, file.kind)).collect();
        let by_names = text::digest(serde_json::to_vec(&(command, &situation.files, names))?);
        let by_content = text::digest(serde_json::to_vec(&(&by_names, &arm.files))?);
        for inputs in [&by_names, &by_content] {
            for place in [None, Some(workspace.place.seen.clone())] {
                if let Some(layer) = done.get(&Conditions { inputs: inputs.clone(), place }) {
                    return Ok(layer.clone());
                }
            }
        }

        let watch = self.restore_and_watch(workspace, start, arm)?;
        run(workspace, command, cancel)?;
        let is_unread = watch.proves_unread();
        let layer = Arc::new(workspace.folder_mut().capture(&self.scratch.folder()?)?);
        let is_shared =
            is_unread && !self.names_a_difference(command) && !self.alters_an_arm(&layer);
        let place = &workspace.place;
        let is_tied = place.seen == place.real && layer.mentions(&place.seen);
        let conditions = Conditions {
            inputs: if is_shared { by_names } else { by_content },
            place: is_tied.then(|| place.seen.clone()),
        };
        done.insert(conditions, layer.clone());
        Ok(layer)
    }

    /// Starts from fresh copies of the files that tell the arms apart, so that a read of one shows.
    fn restore_and_watch(
        &self,
        workspace: &mut Workspace,
        start: &Stack,
        arm: &Arm,
    ) -> Result<Watch> {
        let mut watched: Vec<&str> = self.differing.iter().map(String::as_str).collect();
        watched.retain(|name| arm.files.contains_key(*name));
        watched.push(GIT_HEAD);
        for name in &watched {
            workspace.folder_mut().forget(&format!("repo/{name}"));
        }
        workspace.restore(start.clone())?;
        Ok(Watch::new(watched.iter().map(|name| workspace.repo().join(name))))
    }

    fn names_a_difference(&self, command: &str) -> bool {
        self.differing.iter().any(|name| command.contains(path::name(name)))
    }

    /// Whether the layer replaces an instruction file that differs, or any of the arm's history.
    fn alters_an_arm(&self, layer: &Layer) -> bool {
        layer.names().any(|name| {
            let in_repo = name.strip_prefix("repo/").unwrap_or_default();
            name.starts_with("origin.git/")
                || in_repo.starts_with(".git/")
                || self.differing.contains(in_repo)
        })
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
    let mut redactor = Redactor::of_environment();
    workspace
        .secret_files([".env"].into_iter())
        .iter()
        .for_each(|text| redactor.hide_settings(text));
    for stream in [&mut output.stdout, &mut output.stderr] {
        *stream = redactor.apply(&text::lossy(stream)).into_owned().into_bytes();
    }
    let advice =
        network_advice(&observed.refused).map(|advice| format!("; {advice}")).unwrap_or_default();
    bail!(SetupFailed(format!("`setup` exited {code}: {}{advice}", output.complaint())))
}
