//! Puts a task's stubs first on the agent's PATH, with wrappers where nothing is traced.

use super::Workspace;
use crate::model::pack::Stubs;
use crate::model::transcript::Program;
use crate::sample::witness::stub::{self, Part, Plan};
use crate::support::process::Environment;
use crate::support::text;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::PathBuf;

// In the sample's folder.
const STUBS: &str = "bin";
const WRAPPERS: &str = "sbin";
const INTERPRETER: &str = "libexec/run";
const LOG: &str = "libexec/calls";

/// A login shell resets PATH, and then reads the first of these that it knows.
const PROFILES: [&str; 3] = [".profile", ".bash_profile", ".zprofile"];

/// What has been put in one workspace.
pub(super) struct Installed {
    pub stubs: Vec<PathBuf>,
    /// Opened before any program ran, so that none can put something else in its place.
    log: File,
}

impl Workspace<'_> {
    /// `wrapped` are the programs whose exit codes are wanted. One that is not installed gets no wrapper.
    pub fn install(&mut self, stubs: &Stubs, wrapped: &BTreeSet<&str>) -> Result<()> {
        let is_wrapped =
            |name: &&&str| !stubs.contains_key(**name) && which::which_global(name).is_ok();
        let wrapped: Vec<&&str> = wrapped.iter().filter(is_wrapped).collect();
        if stubs.is_empty() && wrapped.is_empty() {
            return Ok(());
        }
        let is_one_word = !self.place.seen.to_string_lossy().contains(char::is_whitespace);
        if !is_one_word {
            ensure!(
                stubs.is_empty(),
                "stubs need a temporary folder with no space in its path; set TMPDIR to one"
            );
            return Ok(());
        }
        let log = self.make_room_for_programs()?;
        let mut scripts = Vec::new();
        for (name, answers) in stubs {
            scripts.push(self.write_script(STUBS, name, Part::Stub(answers.clone()))?);
        }
        for name in wrapped {
            self.write_script(WRAPPERS, name, Part::Wrapper)?;
        }
        if !stubs.is_empty() {
            self.write_profiles()?;
        }
        self.installed = Some(Installed { stubs: scripts, log });
        Ok(())
    }

    /// Puts this program on the agent's PATH.
    pub fn offer_prunecheck(&mut self) -> Result<()> {
        let log = self.make_room_for_programs()?;
        symlink(&self.sandbox().own_program, self.place.real.join(STUBS).join("prunecheck"))?;
        self.write_profiles()?;
        self.installed = Some(Installed { stubs: Vec::new(), log });
        Ok(())
    }

    /// Gives the log that stubs and wrappers write to.
    fn make_room_for_programs(&self) -> Result<File> {
        for dir in [STUBS, WRAPPERS, crate::support::path::parent(LOG)] {
            fs::create_dir_all(self.place.real.join(dir))?;
        }
        symlink(&self.sandbox().own_program, self.place.real.join(INTERPRETER))?;
        Ok(File::options()
            .read(true)
            .append(true)
            .create_new(true)
            .open(self.place.real.join(LOG))?)
    }

    fn write_script(&self, dir: &str, program: &str, part: Part) -> Result<PathBuf> {
        let plan = Plan { program: program.into(), log: self.place.seen.join(LOG), part };
        let first_line =
            format!("#!{} {}", self.place.seen.join(INTERPRETER).display(), stub::ARGUMENT);
        let script = self.place.real.join(dir).join(program);
        let mut file = File::options().write(true).create_new(true).mode(0o755).open(&script)?;
        writeln!(file, "{first_line}\n{}", serde_json::to_string(&plan)?)?;
        Ok(script)
    }

    fn write_profiles(&self) -> Result<()> {
        let line = format!(
            "\nexport PATH={}:\"$PATH\"\n",
            text::quote(&self.place.seen.join(STUBS).to_string_lossy())
        );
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

    pub(super) fn put_stubs_first(&self, environment: &mut Environment) {
        if self.installed.is_none() {
            return;
        }
        let mut path = OsString::new();
        for dir in [STUBS, WRAPPERS] {
            path.push(self.place.seen.join(dir));
            path.push(":");
        }
        path.push(environment.get(&OsString::from("PATH")).cloned().unwrap_or_default());
        environment.insert("PATH".into(), path);
    }

    /// The calls of stubs and wrappers since this was last asked.
    pub(super) fn new_stub_calls(
        &self,
        read: fn(&File) -> std::io::Result<Vec<Program>>,
    ) -> Result<Vec<Program>> {
        let calls = self.installed.as_ref().map(|installed| read(&installed.log));
        Ok(calls.transpose()?.unwrap_or_default())
    }
}
