//! A fresh repository for each sample.
//!
//! What a sample starts from is a stack of layers: the code, one arm's instructions with a task's
//! files and their commit, and what the repository's `setup` and the task's left. A sample's folder is
//! put back to such a stack between samples, by replacing whatever the kernel says was touched.

mod children;
mod commits;
mod diff;
mod disk;
mod folder;
mod holders;
mod layer;
mod objects;
mod renames;
mod repository;
mod scratch;
mod setup;
mod stubbed_script;
mod stubs;
mod twins;
mod worktrees;

pub use children::Start;
pub use diff::Work;
pub use repository::write_instruction;
pub use scratch::{SWEEP, sweep};
pub use setup::SetupFailed;
pub use twins::warn_of_twins;

use crate::model::config::RepositorySetup;
use crate::model::instructions::{Arm, File, NUDGES_FILE};
use crate::model::pack::Situation;
use crate::sample::sandbox::{Place, Sandbox};
use crate::support::git::{FileKind, Tree};
use crate::support::path::{self, Glob};
use crate::support::process::Cancel;
use crate::support::redact::Redactor;
use crate::support::text;
use anyhow::Result;
use folder::SampleFolder;
use layer::{Layer, Stack};
use scratch::Scratch;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

/// A task's starting files, with their text.
type Files = BTreeMap<String, String>;

/// The folders of a home in which agents' CLIs and the clouds' libraries keep logins.
const PRIVATE_FOLDERS: [&str; 8] = [
    ".claude",
    ".codex",
    ".gemini",
    ".copilot",
    ".local/share/opencode",
    ".config",
    ".aws",
    ".azure",
];

pub struct Workspaces {
    scratch: Scratch,
    sandbox: Sandbox,
    confined: bool,
    code: Arc<Layer>,
    git: PathBuf,
    /// The paths at which the arms differ.
    differing: BTreeSet<String>,
    /// The instruction files that are alike in every arm, and so lie in the code's layer.
    common: BTreeSet<String>,
    setup: RepositorySetup,
    /// The instructions that the repository's `setup` meets.
    neutral: BTreeMap<String, File>,
    built: Mutex<Built>,
    idle: Mutex<Vec<SampleFolder>>,
    cancel: Cancel,
}

/// How the workspaces will be used.
pub struct Needs<'a> {
    pub sandbox: Sandbox,
    pub setup: RepositorySetup,
    /// Whether the provider is confined too, and so sees the same paths as `setup`.
    pub confined: bool,
    /// How many will be needed at once. They are filled while git is busy.
    pub at_once: usize,
    /// Whether samples may be taken in arms that are not known yet.
    pub may_add_arms: bool,
    pub cancel: &'a Cancel,
}

/// The layers that have been made so far.
#[derive(Default)]
struct Built {
    commits: HashMap<String, Arc<Layer>>,
    setups: HashMap<setup::Conditions, Arc<Layer>>,
}

/// One sample's folder, which holds `repo`, `home`, `tmp` and the dummy remote.
pub struct Workspace<'a> {
    pool: &'a Workspaces,
    folder: Option<SampleFolder>,
    stack: Stack,
    installed: Option<stubs::Installed>,
    /// The task's `env`.
    variables: BTreeMap<String, String>,
    /// The globs of the files whose opening the witness is to log.
    watched: Vec<Glob>,
    pub place: Place,
}

impl Workspaces {
    pub fn new(code: &Tree, arms: &[&Arm], needs: Needs) -> Result<Self> {
        code.prefetch(|_, _| true);
        let scratch = Scratch::create(code, needs.cancel)?;
        let differing: BTreeSet<String> =
            arms.iter().flat_map(|arm| arm.differences(arms[0])).map(Into::into).collect();
        let mut common = Vec::new();
        if let Some(arm) = arms.first().filter(|_| !needs.may_add_arms) {
            common.extend(arm.files.iter().filter(|(name, file)| {
                !differing.contains(*name) && *name != NUDGES_FILE && file.kind != FileKind::Link
            }));
        }
        let (dir, idle) = disk::with_room(scratch.path(), || {
            let dir = repository::export(code, &common, &scratch, needs.cancel)?;
            let idle = add_git_and_fill(&dir, &scratch, &needs)?;
            Ok((dir, idle))
        })?;
        Ok(Self {
            scratch,
            sandbox: needs.sandbox,
            confined: needs.confined,
            code: Arc::new(Layer::of(&dir)?),
            git: dir.join("repo/.git"),
            setup: needs.setup,
            neutral: setup::neutral_instructions(arms, &differing),
            differing,
            common: common.into_iter().map(|(name, _)| name.clone()).collect(),
            built: Mutex::default(),
            idle: Mutex::new(idle),
            cancel: needs.cancel.clone(),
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
    pub fn acquire(&self, arm: &Arm, situation: &Situation) -> Result<Workspace<'_>> {
        let has_a_setup = self.setup.command.is_some() || situation.setup.is_some();
        let mut workspace = self.idle_workspace(has_a_setup)?;
        workspace.variables = situation.env.clone();
        let files = self.starting_files(arm, situation);

        let mut built = self.built();
        let mut stack = self.start(&mut built, &arm.files, &files)?;
        if let Some(command) = &self.setup.command {
            stack.0.push(self.repositorys_layer(&mut built, &mut workspace, command, &files)?);
        }
        if let Some(command) = &situation.setup {
            let inputs = text::digest(serde_json::to_vec(&(&arm.files, situation.start()))?);
            stack.0.push(self.tasks_layer(
                &mut built,
                &mut workspace,
                command,
                (&stack, inputs),
            )?);
        }
        drop(built);
        workspace.restore(stack)?;
        Ok(workspace)
    }

    /// A program that keeps notes by folder must meet a new one. But what `setup` installs may hold its own
    /// path, so a workspace that has a `setup` keeps its name.
    fn idle_workspace(&self, has_a_setup: bool) -> Result<Workspace<'_>> {
        let idle = self.idle.lock().expect("no worker panics").pop();
        let mut folder = idle.map_or_else(|| SampleFolder::create(&self.scratch), Ok)?;
        folder.rename(!has_a_setup)?;
        Ok(self.workspace(folder, self.confined))
    }

    /// A task's own files, and the scripts that it stubs, each with the line that hands over to its stub.
    fn starting_files(&self, arm: &Arm, situation: &Situation) -> Files {
        let mut files = situation.files.clone();
        for name in situation.stubbed_scripts() {
            let original = match (files.get(&name), arm.files.get(&name)) {
                (Some(text), _) => Some(text.clone()),
                (None, Some(file)) if file.kind == FileKind::Link => None,
                (None, Some(file)) => String::from_utf8(file.bytes.to_vec()).ok(),
                (None, None) => Stack(vec![self.code.clone()])
                    .source(&format!("repo/{name}"))
                    .filter(|file| !file.is_symlink())
                    .and_then(|file| std::fs::read_to_string(file).ok()),
            };
            let text = stubbed_script::forwarding(&name, original.as_deref());
            files.insert(name, text);
        }
        files
    }

    /// Makes the commit that `acquire` will need, so that a fault in it shows early.
    pub fn commit(&self, arm: &Arm, situation: &Situation) -> Result<()> {
        self.start(&mut self.built(), &arm.files, &self.starting_files(arm, situation)).map(drop)
    }

    fn built(&self) -> MutexGuard<'_, Built> {
        self.built.lock().expect("no worker panics")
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
            variables: BTreeMap::new(),
            watched: Vec::new(),
            place,
        }
    }

    /// The code, and the commit of an arm's instructions and a task's files.
    fn start(
        &self,
        built: &mut Built,
        instructions: &BTreeMap<String, File>,
        files: &Files,
    ) -> Result<Stack> {
        let key = text::digest(serde_json::to_vec(&(instructions, files))?);
        if !built.commits.contains_key(&key) {
            let own = instructions.iter().filter(|(name, _)| !self.common.contains(*name));
            let layer = repository::commit(
                &self.git,
                &own.collect::<Vec<_>>(),
                files,
                &self.scratch,
                &self.cancel,
            )?;
            built.commits.insert(key.clone(), Arc::new(layer));
        }
        Ok(Stack(vec![self.code.clone(), built.commits[&key].clone()]))
    }
}

/// Completes the code's layer, and gives sample folders that hold its files.
fn add_git_and_fill(dir: &Path, scratch: &Scratch, needs: &Needs) -> Result<Vec<SampleFolder>> {
    let cancel = needs.cancel;
    let files = Stack(vec![Arc::new(Layer::of(dir)?)]);
    let filled_folder = |_| {
        let mut folder = SampleFolder::create(scratch)?;
        folder.restore(&files, cancel)?;
        anyhow::Ok(folder)
    };
    std::thread::scope(|scope| {
        let git = scope.spawn(|| repository::add_git(dir, cancel));
        let folders: Result<Vec<_>> = (0..needs.at_once).map(filled_folder).collect();
        git.join().expect("git's thread does not panic").and(folders)
    })
}

impl Workspace<'_> {
    fn restore(&mut self, stack: Stack) -> Result<()> {
        let pool = self.pool;
        self.folder_mut().restore(&stack, &pool.cancel)?;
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
        for name in from.differences(to) {
            let file = repo.join(name);
            if file.symlink_metadata().is_ok() && file.parent().is_some_and(path::is_real) {
                scratch::remove(&file)?;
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

    /// Hides the user's secrets, and the repository's, in what a command printed here.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::of_environment();
        for text in self.secret_files([".env"].into_iter()) {
            redactor.hide_settings(&text);
        }
        redactor
    }

    /// The folders of the repository's `path` that do not exist here, as the user wrote them.
    pub fn missing_folders(&self) -> Vec<String> {
        let setup = &self.pool.setup;
        let folders = setup.path.iter().zip(setup.folders());
        let missing = folders.filter(|(_, folder)| !self.place.real.join(folder).is_dir());
        missing.map(|(written, _)| written.clone()).collect()
    }

    /// Takes away what the provider left in the home folder, its login above all. It keeps what `setup` put
    /// there, and the packages that the agent installed.
    pub fn clear_home(&self) -> Result<()> {
        for (name, about) in self.folder().touched()? {
            let file = self.place.real.join(&name);
            let name = name.to_string_lossy();
            let is_private = |inner: &str| {
                inner.starts_with('.') && !inner.contains('/')
                    || PRIVATE_FOLDERS.iter().any(|folder| path::is_within(inner, folder))
            };
            if path::below("home", &name).is_some_and(is_private)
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
        let inside = operands.into_iter().filter(|operand| path::is_inside(operand));
        inside.map(|operand| (operand.clone(), self.files_meant_by(operand))).collect()
    }

    /// A link is given with the file that it leads to.
    fn files_meant_by(&self, operand: String) -> Vec<String> {
        let repo = self.repo();
        let mut names = BTreeSet::new();
        if path::is_glob(&operand)
            && let Ok(glob) = Glob::try_from(operand.clone())
        {
            for name in self.stack.0.iter().flat_map(|layer| layer.names()) {
                names.extend(
                    name.strip_prefix("repo/").filter(|it| glob.matches(it)).map(Into::into),
                );
            }
        }
        names.insert(operand);
        names.retain(|name| repo.join(name).is_file() || self.original(name).is_some());
        let real_name = |name: &String| {
            let real = repo.join(name).canonicalize().ok()?;
            Some(real.strip_prefix(&repo).ok()?.to_str()?.to_owned())
        };
        let real_names: Vec<String> = names.iter().filter_map(real_name).collect();
        names.extend(real_names);
        names.into_iter().collect()
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        let Some(folder) = self.folder.take() else { return };
        // A judge's folder holds no code, and refilling it would cost a whole copy.
        match self.pool.idle.lock() {
            Ok(mut idle) if self.stack.0.len() != 1 => idle.push(folder),
            _ => drop(scratch::remove(folder.path())),
        }
    }
}
