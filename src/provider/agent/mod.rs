//! An agent's own CLI, started isolated and contained, on the user's login.

mod claude;
mod codex;
mod copilot;
mod decoded;
mod gemini;
mod login;
pub mod logs;
mod opencode;

use super::{Attempt, Conversation, Message, Provider, Record, Traits};
use crate::config::{AgentKind, EvalFolder, ProviderConfig};
use crate::process::{Cancel, End, Environment, Launch, Output};
use crate::sandbox::{Access, Place, Sandbox};
use crate::text;
use crate::transcript::Placement;
use crate::transcript::{Act, Cause, Ending, Redactor, Transcript, Usage};
use anyhow::{Context, Result, bail};
use decoded::Decoded;
use login::{Login, LoginFile};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// What differs between the five.
trait Cli: Send + Sync {
    fn account(&self) -> Account;

    /// Its arguments, variables and settings files for one turn.
    fn invoke(&self, turn: &Turn) -> Invocation;

    /// One turn's stream, and whatever else it left in its home, as events.
    fn decode(&self, stream: &[Value], scene: &Scene) -> Decoded;

    /// Given each event as it comes, the model calls so far; for a CLI with no turn limit of its own.
    fn count_calls(&self, _event: &Value, calls: u64, _home: &Path) -> u64 {
        calls
    }

    /// Whether this event says that the CLI is going round in circles.
    fn is_stuck(&self, _event: &Value) -> bool {
        false
    }
}

/// How a CLI is paid for.
struct Account {
    login: LoginFile,
    /// Variables that hold a key; `api_key_env` is passed as the first.
    keys: &'static [&'static str],
    /// Variables that say where requests go. They travel with a key that is inherited.
    routing: &'static [&'static str],
    how_to_log_in: &'static str,
}

struct Turn<'a> {
    config: &'a ProviderConfig,
    place: &'a Place,
    /// The session to go on with, after the first turn.
    session: Option<&'a str>,
    calls_left: u64,
    has_login: bool,
    is_sandboxed: bool,
    environment: &'a Environment,
}

#[derive(Default)]
struct Invocation {
    /// The user's `args` go between these two.
    args: Vec<String>,
    last_args: Vec<String>,
    env: Vec<(&'static str, String)>,
    /// Paths in the throwaway home, with their text.
    files: Vec<(&'static str, String)>,
}

impl Invocation {
    fn new(args: &str, env: &[(&'static str, &str)]) -> Self {
        let env = env.iter().map(|(name, value)| (*name, value.to_string())).collect();
        Self { args: args.split_whitespace().map(Into::into).collect(), env, ..Self::default() }
    }

    fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        self.args.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value.to_string()]));
    }
}

/// Where a turn took place, for a decoder that must look beyond the stream.
struct Scene<'a> {
    home: PathBuf,
    /// The text of the repository's own settings for this host.
    settings: String,
    mcp_servers: Vec<String>,
    model: Option<&'a str>,
    end: End,
    /// What earlier turns used.
    earlier: Usage,
    /// Runs the CLI again with other arguments, and gives its JSON.
    ask: &'a dyn Fn(&[&str]) -> Option<Value>,
}

fn cli(kind: AgentKind) -> &'static dyn Cli {
    match kind {
        AgentKind::Claude => &claude::Claude,
        AgentKind::Codex => &codex::Codex,
        AgentKind::Gemini => &gemini::Gemini,
        AgentKind::Opencode => &opencode::Opencode,
        AgentKind::Copilot => &copilot::Copilot,
    }
}

pub struct Agent {
    kind: AgentKind,
    program: PathBuf,
    config: ProviderConfig,
    /// The user's `env`, and any key.
    environment: Environment,
    login: Option<Login>,
    access: Access,
    traits: Traits,
}

impl Agent {
    pub fn new(kind: AgentKind, folder: &EvalFolder, config: &ProviderConfig) -> Result<Self> {
        let found = super::find_program(folder, config.path.as_deref().unwrap_or(kind.name()))?;
        // An update during the run moves the link, and must not change the program.
        let is_shim = found
            .canonicalize()?
            .file_stem()
            .is_some_and(|name| name == "mise" || name == "volta-shim");
        let program = if is_shim { found } else { found.canonicalize()? };
        let mut access = Access { network: true, read: Vec::new() };
        access.allow_program(&program);
        let mut redactor = Redactor::default();
        let mut environment = super::configured_environment(config, &mut redactor)?;
        let (login, payer) = choose_payer(kind, config, &mut environment, &mut redactor)?;
        let traits = Traits {
            works_in_files: true,
            confined: true,
            reports_cost: matches!(kind, AgentKind::Claude | AgentKind::Opencode),
            version: Some(version(&program, folder, &environment)?),
            payer: Some(payer),
            jobs: 2,
            redactor,
            ..Traits::default()
        };
        Ok(Self { kind, program, config: config.clone(), environment, login, access, traits })
    }
}

/// A subscription comes before a key that merely happens to be exported.
fn choose_payer(
    kind: AgentKind,
    config: &ProviderConfig,
    environment: &mut Environment,
    redactor: &mut Redactor,
) -> Result<(Option<Login>, String)> {
    let Account { login, keys, routing, how_to_log_in } = cli(kind).account();
    let is_set = |name: &&&str| super::variable(name).is_ok();
    if let Some(name) =
        keys.iter().find(|name| environment.contains_key(std::ffi::OsStr::new(name)))
    {
        return Ok((None, format!("the key that the provider's `env` gives as {name}")));
    }
    let mut pass = |name: &str, value: String| {
        if Redactor::is_secret_name(name) {
            redactor.hide(&value);
        }
        environment.entry(name.into()).or_insert(value.into());
    };
    if let Some(name) = &config.api_key_env {
        pass(keys[0], super::variable(name)?);
        return Ok((None, format!("the key in {name}")));
    }
    if let Some(url) = &config.base_url {
        pass(keys[0], "none".into());
        return Ok((
            None,
            format!(
                "no login or key: it talks to {}",
                reqwest::Url::parse(url)?.origin().ascii_serialization()
            ),
        ));
    }
    let gateway = routing.iter().filter(|name| name.ends_with("URL")).find(is_set);
    routing
        .iter()
        .for_each(|name| super::variable(name).into_iter().for_each(|value| pass(name, value)));
    let through = gateway.map(|name| format!(", through {name}")).unwrap_or_default();
    match (Login::find(login), keys.iter().find(is_set)) {
        (Some(login), key) if key.is_none() || gateway.is_none() => {
            let payer = format!("your {} login in {}{through}", kind.name(), login.shown());
            Ok((Some(login), payer))
        }
        (_, Some(name)) => {
            pass(name, super::variable(name)?);
            Ok((None, format!("the key in {name}{through}")))
        }
        _ if config.env.is_some() || config.args.is_some() || gateway.is_some() => {
            Ok((None, format!("whatever the provider's `env` and `args` set up{through}")))
        }
        _ => bail!(
            "found no {} login that a sandbox can use; {how_to_log_in}, or export {}",
            kind.name(),
            keys[0]
        ),
    }
}

/// Asked with a throwaway home too, since even this may load the user's settings or update itself.
fn version(program: &Path, folder: &EvalFolder, own: &Environment) -> Result<String> {
    let dir = tempfile::tempdir()?;
    ["home", "tmp", "repo"]
        .iter()
        .try_for_each(|name| std::fs::create_dir(dir.path().join(name)))?;
    let sandbox = Sandbox::off(&folder.config.sandbox);
    let mut env = sandbox.environment(&sandbox.place(dir.path(), false), false);
    env.extend(
        own.clone()
            .into_iter()
            .filter(|(name, _)| name == "PATH")
            .chain([("COPILOT_AUTO_UPDATE".into(), "false".into())]),
    );
    let launch = Launch {
        argv: vec![program.into(), "--version".into()],
        env,
        cwd: dir.path().join("repo"),
    };
    let output = launch.run("", Duration::from_secs(120), &Cancel::default())?;
    let stdout = text::lossy(&output.stdout);
    let number = stdout
        .split_whitespace()
        .find(|word| word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit()));
    let number = number
        .filter(|_| output.end == End::Exited(0))
        .map(|number| number.trim_end_matches('.').to_owned());
    number.with_context(|| {
        format!(
            "`{} --version` gave no version ({}); reinstall it",
            program.display(),
            output.complaint()
        )
    })
}

impl Provider for Agent {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a> {
        Box::new(Session { agent: self, attempt, id: None })
    }
}

struct Session<'a> {
    agent: &'a Agent,
    attempt: &'a Attempt<'a>,
    id: Option<String>,
}

/// What is learned while the CLI runs.
struct Watched {
    stream: Vec<Value>,
    calls: u64,
    stuck: u32,
    last_event: Instant,
}

impl Conversation for Session<'_> {
    fn say(&mut self, message: &Message, record: &mut Record) -> Result<Ending> {
        let Self { agent, attempt, .. } = *self;
        let (cli, workspace) = (cli(agent.kind), attempt.workspace()?);
        let (place, home) = (&workspace.place, workspace.place.real.join("home"));
        let calls_left =
            u64::from(attempt.situation.max_turns).saturating_sub(record.model_calls());
        if calls_left == 0 {
            return Ok(attempt.out_of_turns());
        }
        let (config, session, environment) =
            (&agent.config, self.id.as_deref(), &agent.environment);
        let invocation = cli.invoke(&Turn {
            config,
            place,
            session,
            calls_left,
            has_login: agent.login.is_some(),
            is_sandboxed: workspace.sandbox().is_on(),
            environment,
        });
        for (name, text) in invocation.files.iter().filter(|_| session.is_none()) {
            login::write_private(&home, name, text)?;
        }
        let mut env = workspace.sandbox().environment(place, true);
        // The dummy remote is a folder, so git has no reason to speak any other protocol.
        env.insert("GIT_ALLOW_PROTOCOL".into(), "file".into());
        env.extend(
            invocation
                .env
                .iter()
                .map(|(name, value)| (name.into(), value.into()))
                .chain(environment.clone()),
        );
        let launch = |wrapper: &[&str], args: &mut dyn Iterator<Item = &str>| {
            let argv = wrapper
                .iter()
                .map(Into::into)
                .chain([agent.program.clone().into()])
                .chain(args.map(Into::into))
                .collect();
            workspace.sandbox().confine(argv, env.clone(), place, &agent.access)
        };
        let args =
            invocation.args.iter().chain(config.args.iter().flatten()).chain(&invocation.last_args);
        let (settings, mcp_servers) = (
            decoded::settings(agent.kind, &workspace.repo()),
            decoded::mcp_servers(&workspace.repo()),
        );

        let queued = Instant::now();
        let loan = agent
            .login
            .as_ref()
            .map(|login| login.lend(&home, record.time_left(attempt.situation)))
            .transpose()?;
        record.discount(queued.elapsed());
        let (began, offset, time_left) =
            (decoded::now(), record.seconds(), record.time_left(attempt.situation));
        let mut watched =
            Watched { stream: Vec::new(), calls: 0, stuck: 0, last_event: Instant::now() };
        let mut on_line = |line: &[u8]| {
            if let Ok(event @ Value::Object(_)) =
                serde_json::from_str(&String::from_utf8_lossy(line))
            {
                watched.calls = cli.count_calls(&event, watched.calls, &home);
                watched.stuck += u32::from(cli.is_stuck(&event));
                watched.last_event = Instant::now();
                watched.stream.push(event);
            }
            watched.calls <= attempt.situation.max_turns.into() && watched.stuck < 3
        };
        let mut run = || {
            launch(&[], &mut args.clone().map(String::as_str)).watch(
                &message.with(&[Placement::User]),
                time_left,
                attempt.cancel,
                &mut on_line,
            )
        };
        let output = match loan {
            Some((loan, _hold)) => loan.while_running(&mut record.secrets, run)?,
            None => run()?,
        };
        let (worked, silence) = (Instant::now(), watched.last_event.elapsed());
        record.raw.extend_from_slice(&output.stdout);

        let ask = |args: &[&str]| {
            // Through a pipe, a long answer is cut short when the CLI exits.
            let script =
                ["sh", "-c", "\"$@\" > \"$TMPDIR/answer\" && cat \"$TMPDIR/answer\"", "sh"];
            let launch = launch(&script, &mut args.iter().copied());
            serde_json::from_slice(
                &launch.run("", Duration::from_secs(120), attempt.cancel).ok()?.stdout,
            )
            .ok()
        };
        let (model, earlier) =
            (config.model.as_deref(), Transcript::usage(&record.transcript.events));
        let mut decoded = cli.decode(
            &watched.stream,
            &Scene {
                home: home.clone(),
                settings,
                mcp_servers,
                model,
                end: output.end,
                earlier,
                ask: &ask,
            },
        );
        record.discount(worked.elapsed());
        self.id = decoded.session.take().or(self.id.take());
        let first = record.transcript.events.len();
        decoded.add_to(&mut record.transcript, began, offset);
        let stalled = !decoded.busy && silence > time_left / 2;
        Ok(self.ending(&output, decoded, &watched, stalled, record, first))
    }
}

impl Session<'_> {
    fn ending(
        &self,
        output: &Output,
        decoded: Decoded,
        watched: &Watched,
        stalled: bool,
        record: &Record,
        first: usize,
    ) -> Ending {
        let (attempt, name) = (self.attempt, self.agent.kind.name());
        // OpenCode reports a tool only once it has ended.
        let answered =
            record.has_answered_since(first) || decoded.busy && output.end == End::TimedOut;
        let has_called = record.transcript.events[first..]
            .iter()
            .any(|event| matches!(event.act, Act::Usage(_)));
        if let Some(tool) = decoded.denied {
            return Ending::error(
                Cause::Setup,
                format!(
                    "{name} was denied a tool by how it was started ({tool}); check the provider's `args` and `env`"
                ),
            );
        }
        match (output.end, decoded.ending, decoded.trouble) {
            _ if watched.stuck >= 3 => Ending::error(
                Cause::Transport,
                format!("{name} kept getting replies that ended early"),
            ),
            (_, Some(ending @ Ending::Error { .. }), _) | (End::TimedOut, _, Some(ending)) => {
                ending
            }
            (End::Stopped, ..) | (_, Some(Ending::Limit(_)), _) => attempt.out_of_turns(),
            (End::TimedOut, ..) if stalled && answered => {
                Ending::error(Cause::Transport, "the model stopped answering")
            }
            (End::Exited(0), Some(Ending::Finished), _) if !answered => {
                Ending::error(Cause::Other, format!("{name} did and said nothing"))
            }
            (End::Exited(0), Some(Ending::Finished), _)
                if record.model_calls() > attempt.situation.max_turns.into() =>
            {
                attempt.out_of_turns()
            }
            (End::Exited(0), Some(Ending::Finished), _) => Ending::Finished,
            (End::Exited(code), ..) => {
                let otherwise = if answered || has_called { Cause::Other } else { Cause::Setup };
                decoded::failure(
                    None,
                    &format!("{name} exited {code} without finishing: {}", output.complaint()),
                    otherwise,
                )
            }
            _ => attempt.cut_short(output, answered).unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests;
