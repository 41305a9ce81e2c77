//! A fresh repository for each sample.
//!
//! What a sample starts from is a stack of layers: the code, one arm's instructions with a task's
//! files and their commit, and what `setup` left. A sample's folder is put back to such a stack
//! between samples, by replacing whatever the kernel says was touched.

mod children;
mod commits;
mod diff;
mod disk;
mod folder;
mod layer;
mod reads;
mod repository;
mod scratch;
mod setup;
mod stubs;

pub use children::Start;
pub use repository::write_instruction;
pub use setup::SetupFailed;

use crate::git::Tree;
use crate::instructions::{Arm, NUDGES_FILE};
use crate::pack::Situation;
use crate::path::{self, Glob};
use crate::process::Cancel;
use crate::sandbox::{Place, Sandbox};
use crate::text;
use crate::transcript::Redactor;
use anyhow::Result;
use folder::SampleFolder;
use layer::{Layer, Stack};
use scratch::Scratch;
use setup::Setups;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub struct Workspaces {
    scratch: Scratch,
    sandbox: Sandbox,
    /// Whether the provider is confined too, and so sees the same paths as `setup`.
    confined: bool,
    code: Arc<Layer>,
    git: PathBuf,
    /// The paths at which the arms differ.
    differing: BTreeSet<String>,
    built: Mutex<Built>,
    idle: Mutex<Vec<SampleFolder>>,
}

/// The layers that have been made so far.
#[derive(Default)]
struct Built {
    commits: HashMap<String, Arc<Layer>>,
    setups: Setups,
}

/// One sample's folder, which holds `repo`, `home`, `tmp` and the dummy remote.
pub struct Workspace<'a> {
    pool: &'a Workspaces,
    folder: Option<SampleFolder>,
    stack: Stack,
    installed: Option<stubs::Installed>,
    pub place: Place,
}

impl Workspaces {
    pub fn new(code: &Tree, arms: &[&Arm], sandbox: Sandbox, confined: bool) -> Result<Self> {
        code.prefetch(|_, _| true);
        let scratch = Scratch::create(&code.repo.folders())?;
        let (code, git) = disk::with_room(scratch.path(), || repository::code(code, &scratch))?;
        let differing =
            arms.iter().flat_map(|arm| arm.differences(arms[0])).map(Into::into).collect();
        Ok(Self {
            scratch,
            sandbox,
            confined,
            code: Arc::new(code),
            git,
            differing,
            built: Mutex::default(),
            idle: Mutex::default(),
        })
    }

    pub fn tells_arms_apart(&self) -> bool {
        !self.differing.is_empty()
    }

    /// Does some work in the workspaces, and fails if their disk was full at any moment of it.
    pub fn with_room<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        disk::with_room(self.scratch.path(), work)
    }

    /// A workspace in which a task can start, under this arm.
    pub fn acquire(
        &self,
        arm: &Arm,
        situation: &Situation,
        cancel: &Cancel,
    ) -> Result<Workspace<'_>> {
        let idle = self.idle.lock().expect("no worker panics").pop();
        let mut folder = idle.map_or_else(|| SampleFolder::create(&self.scratch), Ok)?;
        // A program that keeps notes by folder must meet a new one, but what `setup` installs may
        // hold its own path.
        folder.rename(situation.setup.is_none())?;
        let mut workspace = self.workspace(folder, self.confined);

        let mut built = self.built.lock().expect("no worker panics");
        let mut stack = self.start(&mut built, arm, situation)?;
        if situation.setup.is_some() {
            let layer =
                self.setup(&mut built.setups, &mut workspace, &stack, arm, situation, cancel)?;
            stack.0.push(layer);
        }
        drop(built);
        workspace.restore(stack)?;
        Ok(workspace)
    }

    /// A workspace with nothing in it, for a judge.
    pub fn empty(&self) -> Result<Workspace<'_>> {
        let mut workspace = self.workspace(SampleFolder::create(&self.scratch)?, false);
        workspace.restore(Stack(vec![Arc::new(repository::blank(&self.scratch)?)]))?;
        Ok(workspace)
    }

    fn workspace(&self, folder: SampleFolder, confined: bool) -> Workspace<'_> {
        let place = self.sandbox.place(folder.path(), confined);
        Workspace {
            pool: self,
            folder: Some(folder),
            stack: Stack::default(),
            installed: None,
            place,
        }
    }

    /// The code, and the commit of an arm's instructions and a task's files.
    fn start(&self, built: &mut Built, arm: &Arm, situation: &Situation) -> Result<Stack> {
        let key = text::digest(serde_json::to_vec(&(&arm.files, &situation.files))?);
        if !built.commits.contains_key(&key) {
            let layer = repository::commit(&self.git, arm, &situation.files, &self.scratch)?;
            built.commits.insert(key.clone(), Arc::new(layer));
        }
        Ok(Stack(vec![self.code.clone(), built.commits[&key].clone()]))
    }
}

impl Workspace<'_> {
    fn restore(&mut self, stack: Stack) -> Result<()> {
        self.folder_mut().restore(&stack)?;
        self.stack = stack;
        Ok(())
    }

    fn folder(&self) -> &SampleFolder {
        self.folder.as_ref().expect("held until drop")
    }

    fn folder_mut(&mut self) -> &mut SampleFolder {
        self.folder.as_mut().expect("held until drop")
    }

    /// A digest of what stands at the paths at which the arms differ.
    pub fn instructions_digest(&self) -> String {
        let contents =
            self.pool.differing.iter().map(|name| diff::content(&self.repo().join(name)));
        text::digest(
            contents.map(|bytes| bytes.map_or("none".into(), text::digest)).collect::<String>(),
        )
    }

    /// Changes the instructions in the working tree from one arm's to another's, and commits nothing.
    pub fn change_instructions(&self, from: &Arm, to: &Arm) -> Result<()> {
        let repo = self.repo();
        for name in from
            .differences(to)
            .into_iter()
            .filter(|name| repo.join(name).symlink_metadata().is_ok())
        {
            if repo.join(name).parent().is_some_and(path::is_real) {
                scratch::remove(&repo.join(name))?;
            }
        }
        for name in from.differences(to).into_iter().filter(|name| *name != NUDGES_FILE) {
            if let Some(file) = to.files.get(name) {
                write_instruction(&repo, name, file)?;
            }
        }
        Ok(())
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.pool.sandbox
    }

    pub fn home(&self) -> PathBuf {
        self.place.real.join("home")
    }

    pub fn repo(&self) -> PathBuf {
        self.place.real.join("repo")
    }

    /// Where the repository's file of this name is kept as it was at the start, if there was one.
    fn original(&self, name: &str) -> Option<PathBuf> {
        self.stack.source(&format!("repo/{name}"))
    }

    /// The text of the files in which people keep a project's secrets, as they were at the start and are now.
    /// `changed` are the repository's files that may be new.
    pub fn secret_files<'n>(&self, changed: impl Iterator<Item = &'n str>) -> Vec<String> {
        let names = self.stack.0.iter().flat_map(|layer| layer.names());
        let at_start = names
            .filter(|name| Redactor::is_secret_file(name))
            .filter_map(|name| diff::content(&self.stack.source(&name)?));
        let now = changed
            .filter(|name| Redactor::is_secret_file(name))
            .filter_map(|name| self.content_now(name));
        at_start.chain(now).map(|bytes| text::lossy(&bytes)).collect()
    }

    /// Takes away what the provider left in the home folder, its login above all, and keeps what
    /// `setup` put there.
    pub fn clear_home(&self) -> Result<()> {
        for (name, about) in self.folder().touched()? {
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
            names.retain(|name| repo.join(name).is_file() || self.original(name).is_some());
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
        let Some(folder) = self.folder.take() else { return };
        // A judge's folder holds no code, and refilling it would cost a whole copy.
        match self.pool.idle.lock() {
            Ok(mut idle) if self.stack.0.len() > 1 => idle.push(folder),
            _ => drop(scratch::remove(folder.path())),
        }
    }
}
