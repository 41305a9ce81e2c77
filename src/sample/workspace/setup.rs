//! Runs a task's `setup` as seldom as is safe, and keeps what it left as a layer.
//!
//! Arms that have the same files share one run, unless it turns out to depend on what those files
//! hold: it names, reads or changes one that differs, or it uses git. Tasks share one on like terms.

use super::layer::Layer;
use super::reads::Watch;
use super::task_files::{Files, TaskFiles};
use super::{Built, Workspace, Workspaces, diff};
use crate::model::instructions::Arm;
use crate::model::pack::Situation;
use crate::model::transcript::{hidden_advice, network_advice};
use crate::support::process::{Cancel, End};
use crate::support::redact::Redactor;
use crate::support::{path, text};
use anyhow::{Result, bail, ensure};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(1800);

/// Every git command reads this file.
const GIT_HEAD: &str = ".git/HEAD";

/// The conditions under which what one run of `setup` left can be used again.
#[derive(PartialEq, Eq, Hash)]
struct Conditions {
    /// A digest of the command, the task's files, and the arm's files or only their names.
    inputs: String,
    /// The folder that it ran in, if what it left holds that path.
    place: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Setups {
    done: HashMap<Conditions, Arc<Layer>>,
    /// For each command that several tasks may share, until it shows that it tells them apart.
    shared: HashMap<String, Arc<TaskFiles>>,
}

/// The command itself went wrong, and nothing of prunecheck's.
#[derive(Debug)]
pub struct SetupFailed(pub String);

impl std::fmt::Display for SetupFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Workspaces {
    /// Learns which tasks differ only in their files, so that they may share a `setup`.
    pub fn expect<'a>(&self, situations: impl Iterator<Item = &'a Situation>) {
        let mut by_command: HashMap<&String, BTreeSet<&Files>> = HashMap::new();
        for situation in situations {
            if let Some(command) = &situation.setup {
                by_command.entry(command).or_default().insert(&situation.files);
            }
        }
        for (command, tasks) in by_command {
            let files = TaskFiles::of(&tasks, &self.code);
            if tasks.len() > 1 && !files.are_named_in(command) {
                self.built().setups.shared.insert(command.clone(), Arc::new(files));
            }
        }
    }

    /// What a task's `setup` leaves on top of this arm and these files.
    pub(super) fn setup(
        &self,
        built: &mut Built,
        workspace: &mut Workspace,
        arm: &Arm,
        command: &str,
        files: &Files,
    ) -> Result<Arc<Layer>> {
        if let Some(shared) = built.setups.shared.get(command).cloned() {
            // Whatever goes wrong among all the tasks' files may be fine among one task's.
            match self.setup_among(built, workspace, arm, command, &shared) {
                Ok(layer) => return Ok(layer),
                Err(_) => built.setups.shared.remove(command),
            };
        }
        self.setup_among(built, workspace, arm, command, &TaskFiles::only(files))
    }

    /// Fails if the command turns out to depend on a file that varies between the tasks.
    fn setup_among(
        &self,
        built: &mut Built,
        workspace: &mut Workspace,
        arm: &Arm,
        command: &str,
        files: &TaskFiles,
    ) -> Result<Arc<Layer>> {
        let names: Vec<_> = arm.files.iter().map(|(name, file)| (name, file.kind)).collect();
        let by_names = text::digest(serde_json::to_vec(&(command, &files.all, names))?);
        let by_content = text::digest(serde_json::to_vec(&(&by_names, &arm.files))?);
        for inputs in [&by_names, &by_content] {
            for place in [None, Some(workspace.place.seen.clone())] {
                let conditions = Conditions { inputs: inputs.clone(), place };
                if let Some(layer) = built.setups.done.get(&conditions) {
                    return Ok(layer.clone());
                }
            }
        }

        // A read shows only on a fresh copy.
        let differing = self.differing.iter().filter(|name| arm.files.contains_key(*name));
        let differing: Vec<&str> = differing.map(String::as_str).collect();
        let varying: Vec<&str> = files.varying.iter().map(String::as_str).collect();
        for name in differing.iter().chain(&varying).chain([&GIT_HEAD]) {
            workspace.folder_mut().forget(&format!("repo/{name}"));
        }
        workspace.restore(self.start(built, arm, &files.all)?)?;
        let repo = workspace.repo();
        let watch = |names: &[&str]| Watch::new(names.iter().map(|name| repo.join(name)));
        let git = watch(&[GIT_HEAD]);
        let arms_files = watch(&differing);
        let tasks_files = watch(&[varying, files.folders().into_iter().collect()].concat());

        run(workspace, command, &self.cancel)?;
        let ignores_git = git.proves_unread();
        let ignores_arms = arms_files.proves_unread() && !self.names_a_difference(command);
        let is_for_one_task = files.varying.is_empty();
        let ignores_tasks = is_for_one_task
            || ignores_git && tasks_files.proves_unread() && !read_a_name(workspace, files);
        let layer = Arc::new(workspace.folder_mut().capture(&self.scratch.folder()?)?);
        let is_apart_from_tasks = !files.are_touched_by(&layer) && !alters_history(&layer);
        ensure!(
            is_for_one_task || ignores_tasks && is_apart_from_tasks,
            "`setup` tells the tasks apart"
        );

        let serves_every_arm = ignores_git && ignores_arms && !self.alters_an_arm(&layer);
        let place = &workspace.place;
        let is_tied = place.seen == place.real && layer.mentions(&place.seen);
        let conditions = Conditions {
            inputs: if serves_every_arm { by_names } else { by_content },
            place: is_tied.then(|| place.seen.clone()),
        };
        built.setups.done.insert(conditions, layer.clone());
        Ok(layer)
    }

    fn names_a_difference(&self, command: &str) -> bool {
        self.differing.iter().any(|name| command.contains(path::name(name)))
    }

    /// Whether the layer replaces an instruction file that differs, or any of the arm's history.
    fn alters_an_arm(&self, layer: &Layer) -> bool {
        let differs =
            |name: &str| name.strip_prefix("repo/").is_some_and(|it| self.differing.contains(it));
        alters_history(layer) || layer.names().any(|name| differs(&name))
    }
}

fn alters_history(layer: &Layer) -> bool {
    layer.names().any(|name| name.starts_with("origin.git/") || name.starts_with("repo/.git/"))
}

/// Whether a file that the command read, such as its script, names one that varies.
fn read_a_name(workspace: &Workspace, files: &TaskFiles) -> bool {
    let read = workspace.folder().files_read();
    read.filter_map(|file| diff::content(&file))
        .any(|bytes| files.are_named_in(&text::lossy(&bytes)))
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
    let hidden = workspace.sandbox().missed_by(command, &output.printed(), &workspace.place);
    let advice = [network_advice(&observed.refused), hidden_advice(&hidden)].into_iter().flatten();
    let advice: String = advice.map(|advice| format!("; {advice}")).collect();
    bail!(SetupFailed(format!("`setup` exited {code}: {}{advice}", output.complaint())))
}
