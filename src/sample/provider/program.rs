//! What the providers that start a program share: finding it, its variables, and making sure that it
//! stays the same throughout a run.

use crate::model::config::{EvalFolder, ProviderConfig};
use crate::model::transcript::{Cause, Ending};
use crate::sample::sandbox;
use crate::support::process::Environment;
use crate::support::redact::Redactor;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A program on PATH, or at a path from the repository's root or the eval folder.
pub fn find(folder: &EvalFolder, name: &str) -> Result<PathBuf> {
    let program = sandbox::expand_home(name);
    let shown = program.display();
    let places = [folder.root.clone(), folder.path("")];
    let found =
        places.iter().find_map(|dir| which::which_in(&program, std::env::var_os("PATH"), dir).ok());
    if let Some(found) = found {
        ensure!(
            !is_script_with_crlf(&found),
            "{shown} has Windows line endings (CRLF), and so cannot be started; save it with LF"
        );
        return Ok(found.components().collect());
    }
    if places.iter().any(|dir| dir.join(&program).is_file()) {
        bail!("{shown} cannot be started; run `chmod +x {shown}`, and write it with `./` in front");
    }
    bail!("found no program `{shown}`; install it, or give its path")
}

fn is_script_with_crlf(program: &Path) -> bool {
    let Ok(file) = std::fs::File::open(program) else { return false };
    let mut first_line = Vec::new();
    let _ = BufReader::new(file.take(200)).read_until(b'\n', &mut first_line);
    first_line.starts_with(b"#!") && first_line.ends_with(b"\r\n")
}

/// A provider's `env`, with each `$NAME` taken from the user's environment.
pub fn environment(
    written: &BTreeMap<String, String>,
    redactor: &mut Redactor,
) -> Result<Environment> {
    let mut environment = Environment::new();
    for (name, text) in written {
        let source = text.strip_prefix('$');
        let value = source.map_or_else(|| Ok(text.clone()), variable)?;
        redactor.hide_variable(name, &value);
        environment.insert(name.into(), value.into());
    }
    Ok(environment)
}

/// One of the user's variables, which must be set.
pub fn variable(name: &str) -> Result<String> {
    let value = std::env::var(name).unwrap_or_default();
    let value = Some(value.trim().to_owned()).filter(|value| !value.is_empty());
    value.with_context(|| format!("{name} is not set; export it before the run"))
}

/// A provider's keys with its relative paths made absolute, for use from another repository.
pub fn portable_settings(folder: &EvalFolder, config: &ProviderConfig) -> Map<String, Value> {
    let mut settings = config.settings.clone();
    for (key, value) in &mut settings {
        match (key.as_str(), value) {
            ("command", Value::Array(words)) => {
                words.iter_mut().for_each(|word| make_absolute(folder, word))
            }
            ("path", program) => make_absolute(folder, program),
            _ => {}
        }
    }
    settings
}

fn make_absolute(folder: &EvalFolder, word: &mut Value) {
    let Some(name) = word.as_str().filter(|name| name.contains(['/', '.'])) else { return };
    if let Some(file) =
        [folder.root.join(name), folder.path(name)].iter().find(|file| file.is_file())
    {
        *word = file.display().to_string().into();
    }
}

/// A program's files as they were when the run began. Samples from two versions must not be mixed.
pub struct Pinned(Vec<(PathBuf, Option<Version>)>);

#[derive(PartialEq)]
struct Version {
    modified: SystemTime,
    size: u64,
}

impl Version {
    fn of(file: &Path) -> Option<Self> {
        let about = file.metadata().ok()?;
        Some(Self { modified: about.modified().ok()?, size: about.len() })
    }
}

impl Pinned {
    pub fn new(files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(files.into_iter().map(|file| (file.clone(), Version::of(&file))).collect())
    }

    /// The error that stops the run, if one of them has changed.
    pub fn change(&self) -> Option<Ending> {
        let (file, _) = self.0.iter().find(|(file, version)| Version::of(file) != *version)?;
        let name = file.file_name().unwrap_or_default().display();
        Some(Ending::error(
            Cause::Setup,
            format!("{name} changed during the run; put it back, or start a new run"),
        ))
    }
}
