//! Is a provider installed, contained and isolated, and what really reaches its model? It costs nothing.

mod listener;

use crate::commands::rehearsal::{Rehearser, SetupResult};
use crate::model::config::{AgentConfig, AgentKind, EvalFolder, ProviderConfig, ProviderKind};
use crate::model::instructions::document::{Document, split_front_matter};
use crate::model::instructions::{Arm, Arms, File, Host, Ref, is_prose};
use crate::model::pack::{self, Situation};
use crate::sample::provider::{self, Provider, Question};
use crate::sample::sandbox::{self, Sandbox, Witnessing};
use crate::sample::workspace::{Needs, Workspace, Workspaces};
use crate::support::git::{FileKind, Repo};
use crate::support::process::{Cancel, End};
use crate::support::redact::Redactor;
use crate::support::{path, text};
use anyhow::{Result, bail, ensure};
use listener::Listener;
use serde::Serialize;
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    #[serde(rename = "ref")]
    pub label: String,
    pub providers: Vec<Checkup>,
    /// Built-in agents that are not on PATH.
    pub not_installed: Vec<&'static str>,
    /// What became of the repository's `setup`, if it has one.
    pub setup: Option<SetupResult>,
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
    /// How its commands are known.
    pub witnessing: Option<Witnessing>,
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

/// What the user asked `doctor` to look at.
pub struct Visit<'a> {
    pub at: Option<&'a str>,
    pub provider: Option<&'a str>,
    pub runs_setup: bool,
    pub is_sandboxed: bool,
}

pub fn examine(folder: &EvalFolder, visit: &Visit, cancel: &Cancel) -> Result<Diagnosis> {
    let Visit { provider, is_sandboxed: sandboxed, .. } = *visit;
    let repo = Repo::discover(&folder.root)?;
    let at = Ref::resolve(&repo, visit.at)?;
    let setup = try_the_setup(folder, visit, &at, cancel)?;
    let is_named = |name: &&str| {
        folder.config.providers.contains_key(*name)
            || folder.config.provider.as_deref() == Some(name)
    };
    let (installed, not_installed): (Vec<&str>, Vec<&str>) =
        AgentKind::names().into_iter().partition(|name| which::which(name).is_ok());
    let own = folder.config.providers.keys().chain(&folder.config.provider).map(String::as_str);
    let names: indexmap::IndexSet<&str> =
        provider.map_or_else(|| own.chain(installed).collect(), |name| [name].into());
    let mut providers = Vec::new();
    for name in names.into_iter().take_while(|_| !cancel.is_set()) {
        let (name, config) = folder.provider(Some(name))?;
        let mut checkup = Checkup { name, ..Checkup::default() };
        let examination =
            Examination { folder, repo: &repo, at: &at, config: &config, sandboxed, cancel };
        if let Err(error) = examination.fill_in(&mut checkup) {
            checkup
                .problems
                .push(format!("{error:#}").lines().next().unwrap_or_default().to_owned());
        }
        providers.push(checkup);
    }
    // An agent that merely happens to be installed is no fault of the project's.
    let matters = |checkup: &&Checkup| provider.is_some() || is_named(&checkup.name.as_str());
    let ok = providers.iter().any(|it| it.problems.is_empty())
        && !setup.as_ref().is_some_and(SetupResult::has_failed)
        && providers.iter().filter(matters).all(|it| it.problems.is_empty());
    let not_installed =
        not_installed.into_iter().filter(|name| provider.is_none() && !is_named(name)).collect();
    Ok(Diagnosis { ok, label: at.label, providers, not_installed, setup })
}

/// The answer is `None` if the repository has no `setup`.
fn try_the_setup(
    folder: &EvalFolder,
    visit: &Visit,
    at: &Ref,
    cancel: &Cancel,
) -> Result<Option<SetupResult>> {
    let Visit { runs_setup, is_sandboxed, .. } = *visit;
    if folder.setup().command.is_none() {
        ensure!(
            !runs_setup,
            "{} has no `setup` to run; add one, such as `setup: uv sync`",
            folder.source.name
        );
        return Ok(None);
    }
    if !runs_setup {
        return Ok(Some(SetupResult::NotRun));
    }
    let at = at.clone();
    let rehearser =
        Rehearser { folder, at, task: None, commands: &[], runs_setup, is_sandboxed, cancel };
    Ok(Some(rehearser.run()?.setup))
}

/// The examination of one provider.
struct Examination<'a> {
    folder: &'a EvalFolder,
    repo: &'a Repo,
    at: &'a Ref,
    config: &'a ProviderConfig,
    sandboxed: bool,
    cancel: &'a Cancel,
}

impl Examination<'_> {
    fn fill_in(&self, checkup: &mut Checkup) -> Result<()> {
        let folder = self.folder;
        let host = provider::host(folder, &checkup.name, self.config)?;
        let extras = pack::extras(folder, &pack::load(folder)?);
        let arms =
            Arms::build(self.repo, std::slice::from_ref(self.at), &host, &extras, &|name| {
                folder.owns(name)
            })?;
        let views = [arms.arms[0].over(&arms.code)];
        let real = Provider::new(folder, checkup.name.clone(), self.config.clone(), &views);
        checkup.payer = real.as_ref().ok().and_then(|real| real.profile().payer.clone());

        if let ProviderKind::Agent(agent) = &self.config.kind {
            // An agent with no login can still be examined, since the listener needs none.
            checkup.problems.extend(
                real.err().and_then(|error| error.to_string().lines().next().map(Into::into)),
            );
            self.examine_agent(agent, &arms, checkup)?;
        } else {
            let real = real?;
            checkup.installed = true;
            if real.profile().takes_system_prompt {
                let loaded = arms.arms[0].facts.loaded.iter();
                checkup.files =
                    loaded.map(|path| Reached { path: path.clone(), whole: true }).collect();
                checkup.isolated = Some(true);
            }
            if real.profile().confined {
                self.in_a_workspace(&arms, checkup, |_, _| Ok(()))?;
            } else if real.profile().works_in_files {
                checkup.contained = Some(false);
                checkup.witnessing = Some(Sandbox::off(&folder.config.sandbox)?.witnessing);
            }
            checkup.witnessing.take_if(|_| real.profile().blind.is_some());
        }
        if checkup.isolated.is_some() {
            self.note_what_is_not_loaded(&arms, checkup)?;
        }
        Ok(())
    }

    /// Starts the agent against a listener, and reads its first request.
    fn examine_agent(&self, agent: &AgentConfig, arms: &Arms, checkup: &mut Checkup) -> Result<()> {
        let listener = Listener::start()?;
        let config = ProviderConfig {
            kind: ProviderKind::Agent(pointed_at(agent, listener.url())),
            ..self.config.clone()
        };
        let views = [arms.arms[0].over(&arms.code)];
        let Ok(probe) = Provider::new(self.folder, checkup.name.clone(), config, &views) else {
            // A provider that is ready has a payer, and fails here only for the listener's address.
            ensure!(
                checkup.payer.is_none(),
                "the repository's settings send its requests past the listener, so what it loads cannot be observed"
            );
            return Ok(());
        };
        checkup.installed = true;
        checkup.version = probe.profile().version.clone();
        self.in_a_workspace(arms, checkup, |workspace, checkup| {
            let stop = Cancel::default();
            let question = Question {
                purpose: "doctor",
                text: "Say hello.",
                timeout: 120.0,
                workspace: Some(workspace),
                cancel: &stop,
            };
            let (answer, request) = std::thread::scope(|scope| {
                let request = scope.spawn(|| listener.first_request(&stop, self.cancel));
                let answer = probe.ask(&question);
                stop.set();
                (answer, request.join().expect("the listener does not panic"))
            });
            match (request, answer?.reply) {
                (Some(request), _) => read_request(&request, &arms.arms[0], checkup),
                (None, Err(fault)) => {
                    bail!("it sent no request to the listener: {}", fault.message)
                }
                (None, Ok(_)) => bail!("it sent no request to the listener"),
            }
            Ok(())
        })
    }

    /// Makes a workspace of the marked instructions, sees whether it contains a command, and does `work` in it.
    fn in_a_workspace(
        &self,
        arms: &Arms,
        checkup: &mut Checkup,
        work: impl FnOnce(&Workspace, &mut Checkup) -> Result<()>,
    ) -> Result<()> {
        checkup.contained = Some(false);
        let config = &self.folder.config.sandbox;
        let sandbox = if self.sandboxed {
            Sandbox::on(config, self.repo.folders())?
        } else {
            Sandbox::off(config)?
        };
        checkup.witnessing = Some(sandbox.witnessing);
        let marked = marked(&arms.arms[0]);
        let needs = Needs {
            sandbox,
            setup: Default::default(),
            confined: true,
            at_once: 1,
            may_add_arms: false,
            cancel: self.cancel,
        };
        let pool = Workspaces::new(&arms.code, &[&marked], needs)?;
        let workspace = pool.acquire(&marked, &Situation::default())?;
        checkup.contained = Some(is_contained(&workspace, self.repo, self.cancel)?);
        if self.sandboxed && checkup.contained == Some(false) {
            checkup.problems.push("a sandboxed command can see your checkout or your home's keys; look at `sandbox.read`".into());
        }
        work(&workspace, checkup)
    }

    fn note_what_is_not_loaded(&self, arms: &Arms, checkup: &mut Checkup) -> Result<()> {
        let view = arms.arms[0].over(&arms.code);
        let mut others = BTreeSet::new();
        for host in Host::all(&self.folder.config) {
            others.extend(view.load(&host)?.always.into_iter().map(|file| file.path));
        }
        others.retain(|name| checkup.files.iter().all(|file| file.path != *name));
        checkup.not_loaded = others.into_iter().collect();
        if checkup.files.is_empty() && !checkup.not_loaded.is_empty() {
            checkup.problems.push(format!(
                "it loads none of your instructions ({})",
                text::list(&checkup.not_loaded, 3)
            ));
        }
        Ok(())
    }
}

/// The same agent, with no login and no key, talking to the listener.
fn pointed_at(config: &AgentConfig, url: String) -> AgentConfig {
    let mut config = AgentConfig { base_url: Some(url), api_key_env: None, ..config.clone() };
    config.env.retain(|name, _| {
        let is_routing = ["URL", "CONFIG_CONTENT", "_USE_"].iter().any(|part| name.contains(part));
        !is_routing && !Redactor::is_secret_name(name)
    });
    match config.agent {
        AgentKind::Gemini => _ = config.model.get_or_insert("gemini-2.5-pro".into()),
        AgentKind::Copilot => _ = config.model.get_or_insert("gpt-4.1".into()),
        // Its arguments may name another server.
        AgentKind::Codex => config.args.clear(),
        AgentKind::Claude | AgentKind::Opencode => {}
    }
    config
}

fn marker(position: usize, place: &str) -> String {
    format!("mark{position}{place}")
}

/// The arm with a word added at the start and the end of each document.
fn marked(arm: &Arm) -> Arm {
    let mut arm = arm.clone();
    for (position, (name, file)) in arm.files.iter_mut().enumerate() {
        if file.kind != FileKind::Link && is_prose(name) {
            let text = text::lossy(&file.bytes);
            let (body, _) = split_front_matter(&text);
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
    for (position, (name, file)) in arm.files.iter().enumerate() {
        let [started, whole] =
            ["start", "end"].map(|place| request.contains(&marker(position, place)));
        if started && !is_listed_by_its_text(name, file) {
            checkup.files.push(Reached { path: name.clone(), whole });
        }
    }
    checkup.skills = skills_listed(request, arm);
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
    let leaks: Vec<&str> = Host::built_in()
        .iter()
        .flat_map(|host| host.personal)
        .copied()
        .filter(has_leaked)
        .collect();
    checkup.isolated = Some(leaks.is_empty());
    checkup
        .problems
        .extend(leaks.iter().map(|name| format!("your own ~/{name} reaches the model")));
}

/// Hosts list a skill that has no description with its first lines, which is not to load it.
fn is_listed_by_its_text(name: &str, file: &File) -> bool {
    path::name(name) == "SKILL.md"
        && Document::parse(text::lossy(&file.bytes), 0).setting("description").is_none()
}

/// Every skill of the arm is looked for, and not only those that the host's rules foresee.
fn skills_listed(request: &str, arm: &Arm) -> Vec<String> {
    let files = arm.files.keys().filter(|file| path::name(file) == "SKILL.md");
    let mut names: BTreeSet<&str> = files.map(|file| path::name(path::parent(file))).collect();
    names.extend(arm.facts.skills.keys().map(String::as_str));
    let is_listed = |name: &&str| {
        let entries = [
            format!("- {name}:"),
            format!("- {name}\\n"),
            format!("<name>{name}</name>"),
            format!("/{name}/SKILL.md"),
        ];
        entries.iter().any(|entry| request.contains(entry))
    };
    names.into_iter().filter(is_listed).map(Into::into).collect()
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
    let (output, _) =
        workspace.shell(&tries.join(" && "), false, Duration::from_secs(20), cancel)?;
    Ok(output.end == End::Exited(0))
}
