//! A fresh repository for each sample.
//!
//! What a sample starts from is a stack of layers: the code, one arm's instructions with a task's
//! files and their commit, and what `setup` left. A slot is a folder that is put back to such a
//! stack between samples, by replacing whatever the kernel says was touched.

mod diff;
mod layer;
mod reads;
mod repository;
mod scratch;
mod slot;

use crate::git::Tree;
use crate::instructions::Arm;
use crate::pack::{Situation, Task};
use crate::path::{self, Glob};
use crate::process::{Cancel, End, Output};
use crate::sandbox::{Access, Place, Sandbox};
use crate::text;
use anyhow::{Result, bail};
use layer::{Layer, Stack};
use scratch::Scratch;
use slot::Slot;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const SETUP_TIMEOUT: Duration = Duration::from_secs(1800);

pub struct Workspaces {
    scratch: Scratch,
    sandbox: Arc<Sandbox>,
    /// Whether the provider is confined too, and so sees the same paths as `setup`.
    confined: bool,
    code: Arc<Layer>,
    git: PathBuf,
    /// Every path that any arm has, and those at which they differ.
    common: (Arm, BTreeSet<String>),
    /// Whether one arm's file is another's folder, so that no tree holds both.
    arms_clash: bool,
    built: Mutex<Built>,
    idle: Mutex<Vec<Slot>>,
}

#[derive(Default)]
struct Built {
    commits: HashMap<String, Arc<Layer>>,
    /// Nothing where a shared setup turned out to depend on the arm.
    setups: HashMap<String, Option<Arc<Layer>>>,
}

/// One sample's folder, which holds `repo`, `home`, `tmp` and the dummy remote.
pub struct Workspace<'a> {
    pool: &'a Workspaces,
    slot: Option<Slot>,
    stack: Stack,
    pub place: Place,
}

impl Workspaces {
    pub fn new(code: &Tree, arms: &[Arm], sandbox: Arc<Sandbox>, confined: bool) -> Result<Self> {
        let scratch = Scratch::create(&code.repo.folders())?;
        let (code, git) = repository::code(code, &scratch)?;
        let differing: BTreeSet<String> =
            arms.iter().flat_map(|arm| arm.differences(&arms[0])).map(Into::into).collect();
        let mut common = arms.first().cloned().unwrap_or_default();
        for (name, file) in arms.iter().flat_map(|arm| &arm.files) {
            common.files.entry(name.clone()).or_insert_with(|| file.clone());
        }
        let arms_clash = differing
            .iter()
            .any(|dir| differing.iter().any(|name| path::below(dir, name).is_some()));
        let (code, common) = (Arc::new(code), (common, differing));
        Ok(Self {
            scratch,
            sandbox,
            confined,
            code,
            git,
            common,
            arms_clash,
            built: Mutex::default(),
            idle: Mutex::default(),
        })
    }

    pub fn acquire(&self, arm: &Arm, task: &Task, cancel: &Cancel) -> Result<Workspace<'_>> {
        let situation = &task.situation;
        let mut slot = self
            .idle
            .lock()
            .expect("no worker panics")
            .pop()
            .map_or_else(|| Slot::create(&self.scratch), Ok)?;
        // A program that keeps notes by folder must meet a new one, but what `setup` installs may
        // hold its own path.
        slot.rename(situation.setup.is_none())?;
        let place = self.sandbox.place(slot.path(), self.confined);
        let mut workspace =
            Workspace { pool: self, slot: Some(slot), stack: Stack::default(), place };
        let stack = {
            let mut built = self.built.lock().expect("no worker panics");
            let mut stack = self.start(&mut built, arm, situation)?;
            if let Some(command) = &situation.setup {
                let setup = self.setup(&mut built, &mut workspace, arm, situation, command, cancel);
                stack.0.push(setup.map_err(|error| task.error(&["setup"], &format!("{error:#}")))?);
            }
            stack
        };
        workspace.restore(stack)?;
        Ok(workspace)
    }

    /// A folder with nothing in it, for a judge.
    pub fn empty(&self) -> Result<Workspace<'_>> {
        let slot = Slot::create(&self.scratch)?;
        let place = self.sandbox.place(slot.path(), false);
        let mut workspace =
            Workspace { pool: self, slot: Some(slot), stack: Stack::default(), place };
        workspace.restore(Stack(vec![Arc::new(repository::blank(&self.scratch)?)]))?;
        Ok(workspace)
    }

    fn start(&self, built: &mut Built, arm: &Arm, situation: &Situation) -> Result<Stack> {
        let key = text::digest(serde_json::to_vec(&(&arm.files, &situation.files))?);
        if !built.commits.contains_key(&key) {
            let layer = repository::commit(&self.git, arm, &situation.files, &self.scratch)?;
            built.commits.insert(key.clone(), Arc::new(layer));
        }
        Ok(Stack(vec![self.code.clone(), built.commits[&key].clone()]))
    }

    /// Runs `setup` once for all arms. It runs again for each arm if it names, reads or changes a
    /// file in which they differ or changes their history, and for each slot if its output holds that path.
    fn setup(
        &self,
        built: &mut Built,
        workspace: &mut Workspace,
        arm: &Arm,
        situation: &Situation,
        command: &str,
        cancel: &Cancel,
    ) -> Result<Arc<Layer>> {
        let (common, differing) = &self.common;
        let names_one = differing.iter().any(|name| command.contains(path::name(name)));
        for (arm, is_shared) in [(common, true), (arm, false)]
            .into_iter()
            .skip(usize::from(self.arms_clash || names_one))
        {
            let anywhere = text::digest(serde_json::to_vec(&(
                is_shared,
                &arm.files,
                &situation.files,
                command,
            ))?);
            let here = format!("{anywhere} {}", workspace.place.seen.display());
            match built.setups.get(&anywhere).or(built.setups.get(&here)) {
                Some(Some(layer)) => return Ok(layer.clone()),
                Some(None) => continue,
                None => {}
            }
            workspace.restore(self.start(built, arm, situation)?)?;
            let watched =
                differing.iter().filter(|_| is_shared).map(|name| workspace.repo().join(name));
            let watch = reads::Watch::new(watched);
            let output = workspace.shell(command, true, SETUP_TIMEOUT, cancel)?;
            let read_one = !watch.proves_unread();
            let layer = workspace
                .slot
                .as_mut()
                .expect("held until drop")
                .capture(&self.scratch.folder()?)?;
            let is_arms_own = |name: &str| {
                let in_repo = name.strip_prefix("repo/").unwrap_or_default();
                name.starts_with("origin.git/")
                    || in_repo.starts_with(".git/")
                    || differing.contains(in_repo)
            };
            let depends_on_arm = output.end != End::Exited(0)
                || read_one
                || layer.names().any(|name| is_arms_own(&name));
            if is_shared && depends_on_arm && !differing.is_empty() && output.end != End::Cancelled
            {
                built.setups.insert(anywhere, None);
                continue;
            }
            match output.end {
                End::Exited(0) => {}
                End::Exited(code) => bail!("`setup` exited {code}: {}", output.complaint()),
                _ => bail!("`setup` was stopped before it finished; its limit is 30 minutes"),
            }
            let is_tied = workspace.place.seen == workspace.place.real
                && layer.mentions(&workspace.place.seen);
            let layer = Arc::new(layer);
            built.setups.insert(if is_tied { here } else { anywhere }, Some(layer.clone()));
            return Ok(layer);
        }
        unreachable!("an arm's own setup returns or fails")
    }
}

impl Workspace<'_> {
    fn restore(&mut self, stack: Stack) -> Result<()> {
        self.stack = stack;
        self.slot.as_mut().expect("held until drop").restore(&self.stack)
    }

    fn slot(&self) -> &Slot {
        self.slot.as_ref().expect("held until drop")
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.pool.sandbox
    }

    pub fn repo(&self) -> PathBuf {
        self.place.real.join("repo")
    }

    pub fn shell(
        &self,
        command: &str,
        network: bool,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Output> {
        let launch =
            self.pool.sandbox.shell(command, &self.place, &Access { network, read: Vec::new() });
        Ok(launch.run("", timeout, cancel)?)
    }

    /// Takes away what the provider left in the home folder, its login above all, and keeps what
    /// `setup` put there.
    pub fn clear_home(&self) -> Result<()> {
        for (name, about) in self.slot().touched()? {
            let file = self.place.real.join(&name);

            if name.to_string_lossy().starts_with("home/.")
                && about.is_some_and(|about| !about.is_dir())
                && file.parent().is_some_and(path::is_real)
            {
                scratch::remove(&file)?;
            }
        }
        Ok(())
    }

    /// The files that each path or glob stood for, at the start or now.
    pub fn resolve(&self, operands: BTreeSet<String>) -> BTreeMap<String, Vec<String>> {
        let repo = self.repo();
        let files = |operand: &String| {
            let mut names = vec![operand.clone()];
            if let Some(glob) =
                Glob::try_from(operand.clone()).ok().filter(|_| path::is_glob(operand))
            {
                let all = self.stack.0.iter().flat_map(|layer| layer.names());
                names.extend(all.filter_map(|name| {
                    Some(name.strip_prefix("repo/").filter(|n| glob.matches(n))?.to_owned())
                }));
            }
            names.retain(|name| {
                repo.join(name).is_file() || self.stack.source(&format!("repo/{name}")).is_some()
            });
            let real = |name: &String| {
                Some(
                    repo.join(name)
                        .canonicalize()
                        .ok()?
                        .strip_prefix(&repo)
                        .ok()?
                        .to_str()?
                        .to_owned(),
                )
            };
            let all: BTreeSet<String> =
                names.iter().filter_map(real).chain(names.iter().cloned()).collect();
            all.into_iter().collect()
        };
        let inside = operands.into_iter().filter(|operand| path::is_inside(operand));
        inside.map(|operand| (operand.clone(), files(&operand))).collect()
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // A judge's slot holds no code, and refilling it would cost a whole copy.
        match (self.slot.take(), self.pool.idle.lock()) {
            (Some(slot), Ok(mut idle)) if self.stack.0.len() > 1 => idle.push(slot),
            (slot, _) => slot.into_iter().for_each(|slot| drop(scratch::remove(slot.path()))),
        }
    }
}
