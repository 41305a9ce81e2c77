//! Is a provider installed, contained and isolated, and what really reaches its model? It costs nothing.

mod listener;

use crate::config::{AgentKind, EvalFolder, ProviderConfig};
use crate::git::{FileKind, Repo};
use crate::instructions::{Arm, Arms, File, Host, Ref, is_prose};
use crate::process::{Cancel, End};
use crate::provider::{self, Attempt, Message, Record};
use crate::sandbox::{self, Sandbox};
use crate::transcript::{Ending, Redactor};
use crate::workspace::{Workspace, Workspaces};
use crate::{pack, path, text};
use anyhow::{Result, bail};
use listener::Listener;
use serde::Serialize;
use std::time::Duration;

/// Instructions of the user's own, none of which may reach a sample.
const PERSONAL: &str = "CLAUDE.md AGENTS.md .claude/CLAUDE.md .codex/AGENTS.md .gemini/GEMINI.md .config/opencode/AGENTS.md .copilot/copilot-instructions.md";

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    #[serde(rename = "ref")]
    pub label: String,
    pub providers: Vec<Checkup>,
    /// Built-in agents that are not on PATH.
    pub not_installed: Vec<&'static str>,
}

#[derive(Debug, Default, Serialize)]
pub struct Checkup {
    pub name: String,
    pub installed: bool,
    pub version: Option<String>,
    pub payer: Option<String>,
    /// Null where it does not apply, or could not be tried.
    pub contained: Option<bool>,
    pub isolated: Option<bool>,
    /// Whether `files` was seen in a request, and not worked out from the host's rules.
    pub observed: bool,
    pub files: Vec<Reached>,
    /// The skills that the model is told of.
    pub skills: Vec<String>,
    /// Instruction files at the root that this provider does not load.
    pub not_loaded: Vec<String>,
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Reached {
    pub path: String,
    /// False if its end was cut off.
    pub whole: bool,
}

pub fn examine(
    folder: &EvalFolder,
    at: Option<&str>,
    provider: Option<&str>,
    sandboxed: bool,
    cancel: &Cancel,
) -> Result<Diagnosis> {
    let repo = Repo::discover(&folder.root)?;
    let at = Ref::resolve(&repo, at)?;
    let is_named = |name: &&str| {
        folder.config.providers.contains_key(*name)
            || folder.config.provider.as_deref() == Some(name)
    };
    let (installed, not_installed): (Vec<&str>, Vec<&str>) =
        ProviderConfig::BUILT_IN.into_iter().partition(|name| which::which(name).is_ok());
    let own = folder.config.providers.keys().chain(&folder.config.provider).map(String::as_str);
    let names: indexmap::IndexSet<&str> =
        provider.map_or_else(|| own.chain(installed).collect(), |name| [name].into());
    let mut providers = Vec::new();
    for name in names.into_iter().take_while(|_| !cancel.is_set()) {
        let (name, config) = folder.provider(Some(name))?;
        let mut checkup = Checkup { name, ..Checkup::default() };
        if let Err(error) = check(folder, &repo, &at, &config, sandboxed, cancel, &mut checkup) {
            checkup
                .problems
                .push(format!("{error:#}").lines().next().unwrap_or_default().to_owned());
        }
        providers.push(checkup);
    }
    // An agent that merely happens to be installed is no fault of the project's.
    let matters = |checkup: &&Checkup| provider.is_some() || is_named(&checkup.name.as_str());
    let ok = providers.iter().any(|it| it.problems.is_empty())
        && providers.iter().filter(matters).all(|it| it.problems.is_empty());
    let not_installed =
        not_installed.into_iter().filter(|name| provider.is_none() && !is_named(name)).collect();
    Ok(Diagnosis { ok, label: at.label, providers, not_installed })
}

fn check(
    folder: &EvalFolder,
    repo: &Repo,
    at: &Ref,
    config: &ProviderConfig,
    sandboxed: bool,
    cancel: &Cancel,
    checkup: &mut Checkup,
) -> Result<()> {
    let (host, extras) = (
        provider::host(folder, &checkup.name, config)?,
        pack::extras(folder, &pack::load(folder)?),
    );
    let arms =
        Arms::build(repo, std::slice::from_ref(at), &host, &extras, &|name| folder.owns(name))?;
    let real = provider::build(folder, &checkup.name, config);
    match &real {
        Ok(real) => (checkup.installed, checkup.payer) = (true, real.traits().payer.clone()),
        Err(error) if config.agent.is_some() => {
            checkup.problems.extend(error.to_string().lines().next().map(Into::into))
        }
        Err(error) => bail!("{error:#}"),
    }
    let listener = Listener::start()?;
    let probe = config.agent.map(|kind| {
        provider::build(folder, &checkup.name, &pointed_at(kind, config, listener.url()))
    });
    let Ok(probe) = probe.transpose() else { return Ok(()) };
    checkup.installed = true;
    checkup.version = probe.as_ref().and_then(|probe| probe.traits().version.clone());
    if config.api.is_some() {
        checkup.files = arms.arms[0]
            .facts
            .loaded
            .iter()
            .map(|path| Reached { path: path.clone(), whole: true })
            .collect();
        checkup.isolated = Some(true);
    }
    if probe.is_some() || real.is_ok_and(|real| real.traits().confined) {
        checkup.contained = Some(false);
        let sandbox = if sandboxed {
            Sandbox::on(&folder.config.sandbox, repo.folders())?
        } else {
            Sandbox::off(&folder.config.sandbox)
        };
        let (marked, task) = (marked(&arms.arms[0]), pack::Task::bare("Say hello.", 120.0));
        let pool = Workspaces::new(&arms.code, &[&marked], sandbox, true)?;
        let workspace = pool.acquire(&marked, &task, cancel)?;
        checkup.contained = Some(is_contained(&workspace, repo, cancel)?);
        if sandboxed && checkup.contained == Some(false) {
            checkup.problems.push("a sandboxed command can see your checkout or your home's keys; look at `sandbox.read`".into());
        }
        if let Some(probe) = probe {
            let (stop, mut record) = (Cancel::default(), Record::default());
            let attempt = Attempt {
                task: "doctor",
                situation: &task.situation,
                system: "",
                workspace: Some(&workspace),
                seed: 0,
                cancel: &stop,
            };
            let (ending, request) = std::thread::scope(|scope| {
                let request = scope.spawn(|| listener.first_request(&stop, cancel));
                let ending = probe.open(&attempt).say(
                    &Message { text: task.situation.turns[0].clone(), nudges: Vec::new() },
                    &mut record,
                );
                stop.0.store(true, std::sync::atomic::Ordering::Relaxed);
                (ending, request.join().expect("the listener does not panic"))
            });
            match (request, ending?) {
                (Some(request), _) => read_request(&request, &arms.arms[0], checkup),
                (None, Ending::Error { message, .. }) => {
                    bail!("it sent no request to the listener: {message}")
                }
                (None, _) => bail!("it sent no request to the listener"),
            }
        }
    }
    if config.command.is_none() {
        let view = arms.arms[0].over(&arms.code);
        let others = Host::all(&folder.config)
            .iter()
            .map(|host| view.load(host))
            .collect::<Result<Vec<_>>>()?;
        let files: std::collections::BTreeSet<&String> =
            others.iter().flat_map(|loading| &loading.always).map(|file| &file.path).collect();
        checkup.not_loaded = files
            .into_iter()
            .filter(|name| !checkup.files.iter().any(|file| file.path == **name))
            .cloned()
            .collect();
        if checkup.files.is_empty() && !checkup.not_loaded.is_empty() {
            checkup.problems.push(format!(
                "it loads none of your instructions ({})",
                text::list(&checkup.not_loaded, 3)
            ));
        }
    }
    Ok(())
}

/// The same agent, with no login and no key, talking to the listener.
fn pointed_at(kind: AgentKind, config: &ProviderConfig, url: String) -> ProviderConfig {
    let is_routing = |name: &str| {
        Redactor::is_secret_name(name)
            || ["URL", "CONFIG_CONTENT", "_USE_"].iter().any(|part| name.contains(part))
    };
    let env = config
        .env
        .clone()
        .map(|env| env.into_iter().filter(|(name, _)| !is_routing(name)).collect());
    let usual = match kind {
        AgentKind::Gemini => Some("gemini-2.5-pro".into()),
        AgentKind::Copilot => Some("gpt-4.1".into()),
        _ => None,
    };
    // Codex's arguments may name another server.
    let args = config.args.clone().filter(|_| kind != AgentKind::Codex);
    ProviderConfig {
        base_url: Some(url),
        api_key_env: None,
        model: config.model.clone().or(usual),
        env,
        args,
        ..config.clone()
    }
}

fn marker(position: usize, place: &str) -> String {
    format!("mark{position}{place}")
}

/// The arm with a word added at the start and the end of each document.
fn marked(arm: &Arm) -> Arm {
    let mut arm = arm.clone();
    for (position, (name, file)) in arm.files.iter_mut().enumerate() {
        if file.kind != FileKind::Link && (is_prose(name) || path::name(name) == ".cursorrules") {
            let text = text::lossy(&file.bytes);
            let body = text
                .strip_prefix("---\n")
                .and_then(|rest| rest.find("\n---\n"))
                .map_or(0, |end| end + 9);
            *file = File::new(
                file.kind,
                format!(
                    "{}{}\n\n{}\n\n{}\n",
                    &text[..body],
                    marker(position, "start"),
                    &text[body..],
                    marker(position, "end")
                )
                .as_bytes(),
            );
        }
    }
    arm
}

fn read_request(request: &str, arm: &Arm, checkup: &mut Checkup) {
    checkup.observed = true;
    let seen = arm
        .files
        .keys()
        .enumerate()
        .filter(|(position, _)| request.contains(&marker(*position, "start")));
    checkup.files = seen
        .map(|(position, path)| Reached {
            path: path.clone(),
            whole: request.contains(&marker(position, "end")),
        })
        .collect();
    let is_listed = |name: &&String| {
        ["/SKILL.md", ":", "</name>"]
            .iter()
            .any(|after| request.contains(&format!("{name}{after}")))
    };
    checkup.skills = arm.facts.skills.keys().filter(is_listed).cloned().collect();
    let own: String = arm.files.values().map(|file| text::lossy(&file.bytes)).collect();
    let has_leaked = |name: &&str| {
        let personal = text::read(&sandbox::home().join(name), name).unwrap_or_default();
        let mut lines = personal
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= 12 && !line.starts_with('#') && !own.contains(line))
            .peekable();
        lines.peek().is_some()
            && lines.take(3).all(|line| {
                request.contains(serde_json::Value::from(line).to_string().trim_matches('"'))
            })
    };
    let leaks: Vec<&str> = PERSONAL.split(' ').filter(has_leaked).collect();
    checkup.isolated = Some(leaks.is_empty());
    checkup
        .problems
        .extend(leaks.iter().map(|name| format!("your own ~/{name} reaches the model")));
}

fn is_contained(workspace: &Workspace, repo: &Repo, cancel: &Cancel) -> Result<bool> {
    let private = [
        repo.root.join(".git"),
        sandbox::home().join(".ssh"),
        sandbox::home().join(".git-credentials"),
    ];
    let tries = private.map(|file| {
        format!(
            "! ls {0}/ 2>/dev/null && ! test -f {0} -a -r {0}",
            text::quote(&file.to_string_lossy())
        )
    });
    Ok(workspace.shell(&tries.join(" && "), false, Duration::from_secs(20), cancel)?.end
        == End::Exited(0))
}
