//! `init`: an eval folder drawn from the repository's own instructions. It overwrites nothing.

mod routes;
mod starter;

use crate::commands::audit::Snapshot;
use crate::commands::author::{self, Draft};
use crate::model::config::{self, AgentKind, EvalFolder};
use crate::model::instructions::{Loading, Ref};
use crate::model::pack::schema;
use crate::support::git::Repo;
use anyhow::{Result, ensure};
use serde::Serialize;
use starter::{Origin, Starter};
use std::collections::HashSet;

pub const WORKFLOW: &str = ".github/workflows/prunecheck.yml";

#[derive(Debug, Default, Serialize)]
pub struct Setup {
    pub folder: String,
    /// The files that some host always loads.
    pub instructions: Vec<String>,
    /// The agents on PATH. None was started.
    pub agents: Vec<&'static str>,
    pub provider: Option<&'static str>,
    pub written: Vec<String>,
    /// Files that were there already, and are as they were.
    pub kept: Vec<String>,
    pub tasks: Vec<NewTask>,
    /// How many rules are always loaded.
    pub rules: usize,
    /// Other tools' eval files, which `import` reads.
    pub evals: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct NewTask {
    pub task: String,
    /// The rule that it was drawn from, as FILE:LINE.
    pub from: String,
}

impl Setup {
    fn add(&mut self, folder: &EvalFolder, name: String, text: &str) -> Result<()> {
        let is_new = crate::run::store::write_new(&folder.root.join(&name), text)?;
        if is_new { &mut self.written } else { &mut self.kept }.push(name);
        Ok(())
    }

    /// Leaves out any task that its own fixtures do not prove.
    fn add_pack(&mut self, folder: &EvalFolder, name: &str, starters: &[Starter]) -> Result<()> {
        if Draft::is_taken(name, folder)? {
            self.kept.push(folder.name(&format!("packs/{name}.yaml")));
            return Ok(());
        }
        let mut pack = Draft { name: name.into(), ..Draft::default() };
        let mut origins = Vec::new();
        for starter in starters {
            let mut alone =
                Draft { name: name.into(), tasks: vec![starter.draft()?], ..Draft::default() };
            if alone.prove(folder).is_ok_and(|unproven| unproven.is_empty()) {
                pack.tasks.append(&mut alone.tasks);
                origins.push(&starter.rule.place);
            }
        }
        if pack.tasks.is_empty() {
            return Ok(());
        }
        pack.tell_tasks_apart();
        self.written.extend(pack.write(folder)?);
        for (task, from) in pack.tasks.iter().zip(origins) {
            self.tasks.push(NewTask { task: format!("{name}/{}", task.id()), from: from.into() });
        }
        Ok(())
    }
}

/// `own` is what the chosen provider loads; without one, every host's files count.
fn starters(snapshot: &Snapshot, own: Option<&Loading>) -> Vec<Starter> {
    let always = own.map_or_else(|| snapshot.always(), |loading| loading.always.iter().collect());
    let loadings = own.map_or(&snapshot.loadings[..], std::slice::from_ref);
    let skills: Vec<_> = loadings.iter().flat_map(|loading| &loading.skills).collect();
    let start = routes::Start { snapshot, always: &always, skills: &skills };
    let mut starters: Vec<Starter> = always.iter().flat_map(|file| start.routes(file)).collect();
    let mut seen = HashSet::new();
    starters.retain(|starter| seen.insert((starter.check.to_string(), starter.prompt.clone())));
    starters
}

pub fn init(repo: &Repo, folder: &EvalFolder, workflow: bool) -> Result<Setup> {
    let snapshot = Snapshot::open(repo, folder, Ref::resolve(repo, None)?)?;
    let files = &snapshot.view.tree;
    let evals: Vec<String> =
        files.entries.keys().filter(|name| author::is_an_eval_file(files, name)).cloned().collect();
    ensure!(
        !snapshot.entries().is_empty() || !evals.is_empty(),
        "found no instructions here; prunecheck tests files such as AGENTS.md and CLAUDE.md, so write one first"
    );
    let agents: Vec<&str> =
        AgentKind::names().into_iter().filter(|name| which::which(name).is_ok()).collect();
    let loading = |name: &str| {
        snapshot.hosts.iter().position(|host| host.name == name).map(|at| &snapshot.loadings[at])
    };
    let provider = agents
        .iter()
        .copied()
        .find(|name| loading(name).is_some_and(|loading| loading.bytes() > 0));
    let instructions = snapshot.always().iter().map(|file| file.path.clone()).collect();
    let mut setup = Setup {
        folder: folder.prefix.clone(),
        instructions,
        agents,
        provider,
        evals,
        ..Setup::default()
    };

    setup.add(folder, folder.name(config::FILE), &configuration(&snapshot, provider))?;
    for kind in schema::Schema::ALL {
        setup.add(
            folder,
            folder.name(&format!("schemas/{}.json", kind.name())),
            &kind.schema()?,
        )?;
    }
    setup.rules = snapshot.always().iter().map(|file| file.document.rules().len()).sum();
    // A new task would make the team's saved evidence incomplete, so the workflow comes without any.
    if workflow {
        setup.add(folder, WORKFLOW.into(), &workflow_text(folder))?;
        return Ok(setup);
    }
    let starters = starters(&snapshot, provider.and_then(loading));
    if !starters.is_empty() {
        setup.add_pack(folder, "routes", &starters)?;
    }
    Ok(setup)
}

/// The gate is on if the team has said what it takes for evidence.
fn workflow_text(folder: &EvalFolder) -> String {
    let gate = if folder.config.evidence.is_some() { " --require-evidence" } else { "" };
    include_str!("workflow.yml")
        .replace("FIXTURES", &folder.name("fixtures"))
        .replace(" GATE", gate)
}

/// A budget for something of this size, with room for a few new lines.
fn with_room(bytes: u64) -> u64 {
    (bytes + (bytes / 20).max(200)).next_multiple_of(100)
}

fn configuration(snapshot: &Snapshot, provider: Option<&str>) -> String {
    let choice = provider.map_or("# provider: claude".into(), |name| format!("provider: {name}"));
    let mut text = format!(
        "# yaml-language-server: $schema=schemas/config.json\n\n\
         # What answers the tasks: claude, codex, gemini, opencode, copilot, or an entry of your own.\n{choice}\n\
         # providers:\n#   haiku: {{ agent: claude, model: haiku }}\n\n\
         # Today's sizes in bytes, with a little room. `prunecheck audit` fails above them, so lower them after a prune.\nbudgets:\n"
    );
    let files = snapshot
        .always()
        .into_iter()
        .filter(|file| file.imported_by.is_none() && !file.seen.contains("/rules/"));
    let hosts = snapshot
        .hosts
        .iter()
        .zip(&snapshot.loadings)
        .filter(|(_, loading)| loading.always.len() > 1);
    let budgets = files
        .map(|file| (&file.path, file.document.bytes))
        .chain(hosts.map(|(host, loading)| (&host.name, loading.bytes())));
    text.extend(budgets.map(|(name, bytes)| {
        format!("  {}: {}\n", crate::support::yaml::scalar(name), with_room(bytes))
    }));
    if text.ends_with("budgets:\n") { text.replace("budgets:\n", "budgets: {}\n") } else { text }
}
