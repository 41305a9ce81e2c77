//! An agent's own CLI, started isolated and contained, on the user's login.

mod call;
mod claude;
mod claude_messages;
mod claude_refusals;
mod claude_user;
mod cli;
mod clouds;
mod codex;
mod copilot;
mod decoded;
mod detours;
mod gemini;
mod guards;
mod listener;
mod login;
pub mod logs;
mod opencode;
mod payer;
mod recorded_branch;
mod rollouts;
mod session;

pub use detours::is_steered_by;

use super::program::{self, Pinned};
use super::{Attempt, Backend, Conversation, Profile};
use crate::model::config::{AgentConfig, AgentKind, EvalFolder};
use crate::model::instructions::{Host, Instructions};
use crate::sample::sandbox::{Access, Sandbox};
use crate::support::process::{Cancel, End, Environment, Launch};
use crate::support::redact::Redactor;
use crate::support::text;
use anyhow::{Result, bail};
use cli::{Account, Cli, Invocation, Surroundings, TurnStart};
use login::{Login, LoginFile};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// These decide which program to be by the name that they are started under.
const SHIMS: [&str; 2] = ["mise", "volta-shim"];

pub struct Agent {
    cli: &'static dyn Cli,
    config: AgentConfig,
    host: Host,
    program: PathBuf,
    pinned: Pinned,
    /// The provider's own `env`, and any key.
    environment: Environment,
    login: Option<Login>,
    choices: payer::Choices,
    access: Access,
    profile: Profile,
}

impl Agent {
    pub fn new(
        folder: &EvalFolder,
        config: &AgentConfig,
        host: &Host,
        arms: &[Instructions],
    ) -> Result<Self> {
        let program = find_program(folder, config)?;
        let mut redactor = Redactor::of_environment();
        redactor.hide_arguments(&config.args);
        redactor.hide_variable("", config.base_url.as_deref().unwrap_or_default());
        let mut environment = program::environment(&config.env, &mut redactor)?;
        let choices = payer::Choices::new(config, &environment, arms);
        let payer = choices.payer()?;
        let certificates = payer::exported(cli::of(config.agent).account().certificates);
        let mut access = Access { is_witnessed: true, ..Access::of_provider(&program) };
        let files = certificates.iter().map(|(_, value)| PathBuf::from(value));
        access.read.extend(files.filter(|file| file.is_absolute() && file.is_file()));
        for (name, value) in payer.variables.into_iter().chain(certificates) {
            if Redactor::is_secret_name(name) {
                redactor.hide(&value);
            }
            environment.entry(name.into()).or_insert(value.into());
        }
        access.connect_to_provider(config.base_url.as_deref(), &environment);
        let profile = Profile {
            works_in_files: true,
            housekeeping: cli::of(config.agent).housekeeping(),
            confined: true,
            reports_cost: matches!(config.agent, AgentKind::Claude | AgentKind::Opencode),
            version: Some(version(&program, folder, &environment)?),
            payer: Some(payer.description),
            jobs: 2,
            redactor,
            ..Profile::default()
        };
        Ok(Self {
            cli: cli::of(config.agent),
            config: config.clone(),
            host: host.clone(),
            pinned: Pinned::new([program.clone()]),
            program,
            environment,
            login: payer.login,
            choices,
            access,
            profile,
        })
    }
}

impl Backend for Agent {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a> {
        Box::new(session::Session::new(self, attempt))
    }
}

/// Links are followed now, since an update during the run would move them.
fn find_program(folder: &EvalFolder, config: &AgentConfig) -> Result<PathBuf> {
    let found = program::find(folder, config.path.as_deref().unwrap_or(config.agent.name()))?;
    let real = found.canonicalize()?;
    let is_shim = SHIMS.iter().any(|shim| real.file_stem() == Some(OsStr::new(shim)));
    Ok(if is_shim { found } else { real })
}

/// Asked with a throwaway home too, since even this may load the user's settings or update itself.
fn version(program: &Path, folder: &EvalFolder, own: &Environment) -> Result<String> {
    let dir = tempfile::tempdir()?;
    for name in ["home", "tmp", "repo"] {
        std::fs::create_dir(dir.path().join(name))?;
    }
    let sandbox = Sandbox::off(&folder.config.sandbox)?;
    let mut env = sandbox.environment(&sandbox.place(dir.path(), false), false);
    if let Some(path) = own.get(OsStr::new("PATH")) {
        env.insert("PATH".into(), path.clone());
    }
    env.insert("COPILOT_AUTO_UPDATE".into(), "false".into());
    let launch = Launch {
        argv: vec![program.into(), "--version".into()],
        env,
        cwd: dir.path().join("repo"),
    };
    let output = launch.run("", Duration::from_secs(120), &Cancel::default())?;

    let stdout = text::lossy(&output.stdout);
    let mut words = stdout.split_whitespace();
    match words.find(|word| word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit())) {
        Some(number) if output.end == End::Exited(0) => Ok(number.trim_end_matches('.').to_owned()),
        _ => bail!(
            "`{} --version` gave no version ({}); reinstall it",
            program.display(),
            output.complaint()
        ),
    }
}

#[cfg(test)]
mod tests;
