//! Puts a task's stubs first on the agent's PATH, with wrappers where nothing is traced.

use super::Workspace;
use crate::model::pack::{Stubs, stubbed_script};
use crate::model::transcript::{Program, Write};
use crate::sample::witness::stub::{self, Effect, Plan};
use crate::sample::witness::{peek_at_records, version};
use crate::support::text;
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write as _;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::PathBuf;

// These lie in the sample's folder.
const STUBS: &str = "bin";
const WRAPPERS: &str = "sbin";

/// A login shell resets PATH, and then reads the first of these that it knows.
const PROFILES: [&str; 3] = [".profile", ".bash_profile", ".zprofile"];

/// What has been put in one workspace. The logs were opened before any program ran, so that none can put
/// something else in their place.
pub(super) struct Installed {
    /// The shims of the stubbed programs.
    pub stubs: Vec<PathBuf>,
    calls: File,
    effects: File,
}

/// What the scripts of a sample's stubs have changed, in order.
pub struct StubEffects(pub(super) Vec<Effect>);

impl Workspace<'_> {
    /// `wrapped` are the programs whose exit codes are wanted. One that is not installed gets no wrapper.
    pub fn install(&mut self, stubs: &Stubs, wrapped: &BTreeSet<&str>) -> Result<()> {
        let is_wrapped = |name: &&&str| !stubs.contains_key(**name) && self.has_program(name);
        let wrapped: Vec<&&str> = wrapped.iter().filter(is_wrapped).collect();
        let is_one_word = !self.place.seen.to_string_lossy().contains(char::is_whitespace);
        ensure!(
            is_one_word || stubs.is_empty(),
            "stubs need a temporary folder with no space in its path; set TMPDIR to one"
        );
        if is_one_word && !(stubs.is_empty() && wrapped.is_empty()) {
            let mut installed = self.make_room_for_programs()?;
            for (key, answers) in stubs {
                let script = stubbed_script(key);
                self.write_plan(script.as_ref().unwrap_or(key), &Plan::Stub(answers.clone()))?;
                match script {
                    Some(_) => drop(self.write_shim(STUBS, stub::FORWARDER)?),
                    None => installed.stubs.push(self.write_shim(STUBS, key)?),
                }
            }
            for name in wrapped {
                self.write_plan(name, &Plan::Wrapper)?;
                self.write_shim(WRAPPERS, name)?;
            }
            self.installed = Some(installed);
        }
        if !stubs.is_empty() || !self.pool.setup.path.is_empty() {
            self.write_profiles()?;
        }
        Ok(())
    }

    /// Whether a program lies on the user's PATH, or in one of the repository's `path`.
    fn has_program(&self, name: &str) -> bool {
        let mut own = self.pool.setup.folders().map(|folder| self.place.real.join(folder));
        which::which_global(name).is_ok()
            || own.any(|dir| dir.join(name).symlink_metadata().is_ok())
    }

    /// Puts this program on the agent's PATH.
    pub fn offer_prunecheck(&mut self) -> Result<()> {
        self.installed = Some(self.make_room_for_programs()?);
        symlink(&self.sandbox().own_program, self.place.real.join(STUBS).join("prunecheck"))?;
        self.write_profiles()
    }

    fn make_room_for_programs(&self) -> Result<Installed> {
        for dir in [STUBS, WRAPPERS, stub::STATE] {
            fs::create_dir_all(self.place.real.join(dir))?;
        }
        symlink(&self.sandbox().own_program, self.place.real.join(stub::INTERPRETER))?;
        let log = |name| {
            File::options()
                .read(true)
                .append(true)
                .create_new(true)
                .open(self.place.real.join(name))
        };
        Ok(Installed { stubs: Vec::new(), calls: log(stub::CALLS)?, effects: log(stub::EFFECTS)? })
    }

    fn write_plan(&self, program: &str, plan: &Plan) -> Result<()> {
        Ok(fs::write(self.place.real.join(Plan::file(program)), plan.encode()?)?)
    }

    fn write_shim(&self, dir: &str, program: &str) -> Result<PathBuf> {
        let shim = self.place.real.join(dir).join(program);
        if shim.symlink_metadata().is_err() {
            let mut file = File::options().write(true).create_new(true).mode(0o755).open(&shim)?;
            file.write_all(stub::shim(&self.place.seen, program).as_bytes())?;
        }
        Ok(shim)
    }

    /// The sample's own folders that the agent has in front of the user's PATH, in order.
    pub(super) fn agents_folders(&self) -> impl Iterator<Item = String> {
        let shims = self.installed.iter().flat_map(|_| [STUBS.into(), WRAPPERS.into()]);
        shims.chain(self.pool.setup.folders())
    }

    fn write_profiles(&self) -> Result<()> {
        let folders = self.agents_folders().filter(|folder| folder != WRAPPERS);
        let quoted = |folder| text::quote(&self.place.seen.join(folder).to_string_lossy()) + ":";
        let line = format!("\nexport PATH={}\"$PATH\"\n", folders.map(quoted).collect::<String>());
        for name in PROFILES {
            let file = self.home().join(name);
            // Bash would read a new `.bash_profile` in place of the `.profile` that `setup` wrote.
            let is_wanted = name != ".bash_profile" || file.exists();
            if is_wanted && !file.is_symlink() && !self.home().is_symlink() {
                File::options().append(true).create(true).open(file)?.write_all(line.as_bytes())?;
            }
        }
        Ok(())
    }

    /// The calls of stubs and wrappers since this was last asked.
    pub(super) fn new_stub_calls(
        &self,
        read: fn(&File) -> std::io::Result<Vec<Program>>,
    ) -> Result<Vec<Program>> {
        let calls = self.installed.as_ref().map(|installed| read(&installed.calls));
        Ok(calls.transpose()?.unwrap_or_default())
    }

    pub fn stub_effects(&self) -> Result<StubEffects> {
        let effects = self.installed.as_ref().map(|installed| peek_at_records(&installed.effects));
        Ok(StubEffects(effects.transpose()?.unwrap_or_default()))
    }
}

impl StubEffects {
    /// The files that only stubs have changed.
    pub fn own_files(&self, workspace: &Workspace) -> BTreeSet<&str> {
        let mut latest = BTreeMap::new();
        let mut shared = BTreeSet::new();
        for effect in &self.0 {
            if let Effect::Wrote { path, version, is_shared, .. } = effect {
                latest.insert(path.as_str(), version);
                shared.extend(is_shared.then_some(path.as_str()));
            }
        }
        latest.retain(|path, left| {
            !shared.contains(path) && version(&workspace.repo().join(path)) == **left
        });
        latest.into_keys().collect()
    }

    /// Whether a stub made this write.
    pub fn include(&self, write: &Write) -> bool {
        self.0.iter().any(|effect| {
            matches!(effect, Effect::Wrote { path, version, .. } if *path == write.path && *version == write.now)
        })
    }
}
