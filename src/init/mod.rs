//! `init`: an eval folder drawn from the repository's own instructions. It overwrites nothing.

mod drafts;
mod prohibitions;

use crate::audit::Snapshot;
use crate::config::{self, AgentKind, EvalFolder};
use crate::git::Repo;
use crate::instructions::Ref;
use crate::pack::{self, Fixture, schema};
use crate::score::fixtures;
use crate::yaml::Source;
use anyhow::{Result, ensure};
use drafts::Draft;
use serde::Serialize;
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
}

#[derive(Debug, Serialize)]
pub struct NewTask {
    pub task: String,
    /// The rule that it was drawn from, as FILE:LINE.
    pub from: String,
    /// Why a person should rewrite its prompt, if one should.
    pub rewrite: Option<&'static str>,
}

impl Setup {
    /// Says whether the file is new.
    fn add(&mut self, folder: &EvalFolder, name: String, text: &str) -> Result<bool> {
        let is_new = crate::store::write_new(&folder.root.join(&name), text)?;
        if is_new { &mut self.written } else { &mut self.kept }.push(name);
        Ok(is_new)
    }
}

pub fn init(repo: &Repo, folder: &EvalFolder, workflow: bool) -> Result<Setup> {
    let snapshot = Snapshot::open(repo, folder, Ref::resolve(repo, None)?)?;
    ensure!(
        !snapshot.entries().is_empty(),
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
    let mut setup =
        Setup { folder: folder.prefix.clone(), instructions, agents, provider, ..Setup::default() };

    setup.add(folder, folder.name(config::FILE), &configuration(&snapshot, provider))?;
    for kind in schema::Schema::ALL {
        setup.add(
            folder,
            folder.name(&format!("schemas/{}.json", kind.name())),
            &kind.schema()?,
        )?;
    }
    let existing: HashSet<String> = pack::load(folder)?.into_iter().map(|task| task.pack).collect();
    let mut packs = drafts::packs(&snapshot, provider.and_then(loading));
    if existing.is_empty() && packs.iter().all(|(_, drafts)| drafts.is_empty()) {
        packs = vec![("starter", vec![prohibitions::fallback()])];
    }
    for (pack, mut drafts) in packs {
        let (name, mut ids) = (folder.name(&format!("packs/{pack}.yaml")), HashSet::new());
        for draft in &mut drafts {
            let mut names =
                [draft.id.clone()].into_iter().chain((2..).map(|n| format!("{}-{n}", draft.id)));
            draft.id = names.find(|name| ids.insert(name.clone())).unwrap_or_default();
        }
        drafts.retain(|draft| is_proven(draft).unwrap_or(false));
        let text = format!(
            "# yaml-language-server: $schema=../schemas/pack.json\ntasks:\n{}",
            drafts.iter().map(task_text).collect::<Vec<_>>().join("\n")
        );
        if existing.contains(pack) {
            setup.kept.push(name);
        } else if !drafts.is_empty() && setup.add(folder, name, &text)? {
            for draft in drafts {
                for (file, text) in fixture_texts(&draft) {
                    setup.add(
                        folder,
                        folder.name(&format!("fixtures/{pack}/{}/{file}.yaml", draft.id)),
                        &text,
                    )?;
                }
                setup.tasks.push(NewTask {
                    task: format!("{pack}/{}", draft.id),
                    from: draft.from,
                    rewrite: draft.rewrite,
                });
            }
        }
    }
    if workflow {
        setup.add(folder, WORKFLOW.into(), include_str!("workflow.yml"))?;
    }
    Ok(setup)
}

fn configuration(snapshot: &Snapshot, provider: Option<&str>) -> String {
    let choice = provider.map_or("# provider: claude".into(), |name| format!("provider: {name}"));
    let mut text = format!(
        "# yaml-language-server: $schema=schemas/config.json\n\n\
         # What answers the tasks: claude, codex, gemini, opencode, copilot, or an entry of your own.\n{choice}\n\
         # providers:\n#   haiku: {{ agent: claude, model: haiku }}\n\n\
         # Today's sizes, in bytes. `prunecheck audit` fails above them, so lower them after a prune.\nbudgets:\n"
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
    text.extend(budgets.map(|(name, bytes)| format!("  {}: {bytes}\n", crate::yaml::scalar(name))));
    if text.ends_with("budgets:\n") { text.replace("budgets:\n", "budgets: {}\n") } else { text }
}

fn task_text(draft: &Draft) -> String {
    let scalar = crate::yaml::scalar;
    let note =
        draft.rewrite.map(|why| format!("  # Rewrite the prompt: {why}.\n")).unwrap_or_default();
    let (from, (name, check)) =
        (crate::text::excerpt(&crate::text::inert(&draft.from), 200), &draft.check);
    format!(
        "  # From {from}\n{note}  - id: {}\n    prompt: {}\n    checks:\n      {name}: {check}\n",
        scalar(&draft.id),
        scalar(&draft.prompt)
    )
}

fn fixture_texts(draft: &Draft) -> [(&'static str, String); 2] {
    let text = |fails: &str, (key, value): &(&str, String)| {
        format!("{fails}events:\n  - {key}: {}\n  - say: Done.\n", crate::yaml::scalar(value))
    };
    [
        ("follows-the-rule", text("", &draft.passing)),
        ("breaks-the-rule", text(&format!("fails: [{}]\n", draft.check.0), &draft.failing)),
    ]
}

/// Whether the draft is a valid task that its own two fixtures pass and fail.
fn is_proven(draft: &Draft) -> Result<bool> {
    let tasks = pack::parse(Source {
        name: "draft.yaml".into(),
        text: format!("tasks:\n{}", task_text(draft)),
    })?;
    let scores_right = |(name, text): (&str, String)| {
        anyhow::Ok(
            fixtures::score_one(&Fixture::parse(Source { name: name.into(), text }, &tasks[0])?)?
                .ok,
        )
    };
    Ok(fixture_texts(draft).into_iter().map(scores_right).collect::<Result<Vec<_>>>()?
        == [true, true])
}
