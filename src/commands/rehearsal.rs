//! `try`: a task's workspace without an agent, in which to try `setup`, stubs and `verify` for free.

use crate::model::config::{EvalFolder, RepositorySetup};
use crate::model::instructions::{Arms, Host, Ref};
use crate::model::pack::{self, Situation, Task};
use crate::sample::sandbox::{Access, Sandbox, shell_argv};
use crate::sample::workspace::{Needs, SetupFailed, Workspace, Workspaces};
use crate::support::git::Repo;
use crate::support::process::{Cancel, End, Output};
use crate::support::text;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// Of a command's output, this many lines are kept from the start, and as many from the end.
const KEPT_LINES: usize = 30;
const LONGEST_LINE: usize = 400;

/// What to try.
pub struct Rehearser<'a> {
    pub folder: &'a EvalFolder,
    pub at: Ref,
    /// Without a task, only the repository's `setup` runs.
    pub task: Option<&'a Task>,
    /// Shell commands to run as the agent would, with the task's stubs.
    pub commands: &'a [String],
    pub runs_setup: bool,
    pub is_sandboxed: bool,
    pub cancel: &'a Cancel,
}

/// What happened. Serialized, it is the JSON of `try`.
#[derive(Debug, Serialize)]
pub struct Rehearsal {
    pub schema: u32,
    pub task: Option<String>,
    pub setup: SetupResult,
    pub commands: Vec<Step>,
    /// The task's `verify` commands, which ran after the others.
    pub verify: Vec<Step>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum SetupResult {
    /// There is no `setup`, or it was left out on request.
    NotRun,
    Succeeded {
        seconds: f64,
        /// The folders of `path` that did not exist afterwards.
        missing_folders: Vec<String>,
    },
    Failed {
        why: String,
    },
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub command: String,
    /// It is `None` for a command that ran out of time.
    pub exit: Option<i32>,
    pub output: String,
}

impl SetupResult {
    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Failed { .. })
    }
}

impl Rehearser<'_> {
    pub fn run(&self) -> Result<Rehearsal> {
        let mut situation = self.task.map(|task| task.situation.clone()).unwrap_or_default();
        let mut setup = self.folder.setup();
        if !self.runs_setup {
            (setup.command, situation.setup) = (None, None);
        }
        let has_a_setup = setup.command.is_some() || situation.setup.is_some();
        let (arms, workspaces) = self.workspaces(setup)?;
        let mut rehearsal = Rehearsal {
            schema: 1,
            task: self.task.map(Task::name),
            setup: SetupResult::NotRun,
            commands: Vec::new(),
            verify: Vec::new(),
        };

        let started = Instant::now();
        let mut workspace = match workspaces.acquire(&arms.arms[0], &situation) {
            Ok(workspace) => workspace,
            Err(error) => {
                self.cancel.check()?;
                let SetupFailed(why) = error.downcast()?;
                return Ok(Rehearsal { setup: SetupResult::Failed { why }, ..rehearsal });
            }
        };
        if has_a_setup {
            let seconds = started.elapsed().as_secs_f64();
            let missing_folders = workspace.missing_folders();
            rehearsal.setup = SetupResult::Succeeded { seconds, missing_folders };
        }

        workspace.install(&situation.stubs, &BTreeSet::new())?;
        for command in self.commands {
            rehearsal.commands.push(self.as_the_agent(command, &workspace, &situation)?);
        }
        for command in self.task.iter().flat_map(|task| task.verify_commands()) {
            let timeout = Duration::from_secs_f64(situation.timeout);
            let (output, _) = workspace.shell(
                &in_one_stream(command),
                situation.network,
                timeout,
                self.cancel,
            )?;
            rehearsal.verify.push(step(command, &output, &workspace));
        }
        self.cancel.check()?;
        Ok(rehearsal)
    }

    fn workspaces(&self, setup: RepositorySetup) -> Result<(Arms, Workspaces)> {
        let folder = self.folder;
        let repo = Repo::discover(&folder.root)?;
        let extras = pack::extras(folder, &pack::load(folder)?);
        let refs = std::slice::from_ref(&self.at);
        let arms = Arms::build(&repo, refs, &Host::generic(), &extras, &|name| folder.owns(name))?;
        let sandbox = if self.is_sandboxed {
            Sandbox::on(&folder.config.sandbox, repo.folders())?
        } else {
            Sandbox::off(&folder.config.sandbox)?
        };
        let cancel = self.cancel;
        let needs =
            Needs { sandbox, setup, confined: true, at_once: 1, may_add_arms: false, cancel };
        let workspaces = Workspaces::new(&arms.code, &[&arms.arms[0]], needs)?;
        Ok((arms, workspaces))
    }

    fn as_the_agent(
        &self,
        command: &str,
        workspace: &Workspace,
        situation: &Situation,
    ) -> Result<Step> {
        let access = Access { network: situation.network, ..Access::default() };
        let argv = shell_argv(&in_one_stream(command));
        let child = workspace.agent(argv, workspace.environment(access.network), Some(&access))?;
        let output =
            child.launch.run("", Duration::from_secs_f64(situation.timeout), self.cancel)?;
        Ok(step(command, &output, workspace))
    }
}

/// The command with its errors among its other output, in the order that it prints them.
fn in_one_stream(command: &str) -> String {
    format!("exec 2>&1; {command}")
}

fn step(command: &str, output: &Output, workspace: &Workspace) -> Step {
    let printed = text::lossy(&[&output.stdout[..], &output.stderr].concat());
    let printed = workspace.redactor().apply(&printed).into_owned();
    let mut lines: Vec<String> =
        printed.lines().map(|line| text::clip(line, LONGEST_LINE)).collect();
    if lines.len() > 2 * KEPT_LINES {
        let middle = KEPT_LINES..lines.len() - KEPT_LINES;
        let note = format!("[{} left out]", text::count(middle.len(), "line"));
        lines.splice(middle, [note]);
    }
    let exit = match output.end {
        End::Exited(code) => Some(code),
        _ => None,
    };
    Step { command: command.into(), exit, output: lines.join("\n") }
}
