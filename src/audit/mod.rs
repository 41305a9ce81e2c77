//! The checks that need no agent: size, budgets, routes, skills, and what a change removed.

pub mod coverage;
pub mod covers;
pub mod evidence;
mod growth;
mod guards;
pub mod packs;
mod paths;
pub mod quotes;
pub mod router;
mod routes;
mod size;
mod skills;

pub use growth::Growth;
pub use guards::Budget;
pub use size::{HostSize, Measure};

use crate::config::{self, AuditRule, Config, EvalFolder, Ignore};
use crate::git::Repo;
use crate::instructions::rules::{self, Removed, Side};
use crate::instructions::{Host, Instructions, Loaded, Loading, Ref, Route};
use crate::pack::Task;
use crate::yaml::Source;
use crate::{pack, path};
use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Certain. It fails the audit.
    Error,
    Warning,
    Notice,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub rule: AuditRule,
    pub file: String,
    pub line: usize,
    pub target: Option<String>,
    pub message: String,
    /// The task that it is about, as `pack/id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// Why it is ignored, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Finding {
    fn new(severity: Severity, rule: AuditRule, file: &str, line: usize, message: String) -> Self {
        Self {
            severity,
            rule,
            file: file.into(),
            line,
            target: None,
            message,
            task: None,
            reason: None,
        }
    }

    /// On one line, with its place and any task.
    pub fn on_one_line(&self) -> String {
        let task = self.task.as_ref().map(|task| format!("{task}: ")).unwrap_or_default();
        format!(
            "{}:{}: {task}{} ({})",
            self.file,
            self.line,
            self.message,
            crate::text::word(&self.rule)
        )
    }

    fn about(self, target: &str) -> Self {
        Self { target: Some(target.into()), ..self }
    }
}

#[derive(Debug, Serialize)]
pub struct Audit {
    pub schema: u32,
    pub ok: bool,
    #[serde(flatten)]
    pub head: Sizes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Sizes>,
    pub budgets: Vec<Budget>,
    pub findings: Vec<Finding>,
    pub ignored: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removed: Option<coverage::Removals>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub growth: Option<Growth>,
}

#[derive(Debug, Serialize)]
pub struct Sizes {
    #[serde(rename = "ref")]
    pub label: String,
    pub hosts: IndexMap<String, HostSize>,
}

/// One ref, as every host loads it.
pub struct Snapshot {
    pub at: Ref,
    pub view: Instructions,
    pub hosts: Vec<Host>,
    pub loadings: Vec<Loading>,
}

impl Snapshot {
    pub fn open(repo: &Repo, folder: &EvalFolder, at: Ref) -> Result<Self> {
        let view = at.open(repo)?;
        let hosts = Host::all(&folder.config);
        let loadings = hosts.iter().map(|host| view.load(host)).collect::<Result<_>>()?;
        Ok(Self { at, view, hosts, loadings })
    }

    /// The files that any host opens by itself, each once.
    pub fn entries(&self) -> Vec<&Loaded> {
        let by_path: BTreeMap<&str, &Loaded> = self
            .loadings
            .iter()
            .rev()
            .flat_map(Loading::files)
            .map(|file| (&*file.path, file))
            .collect();
        by_path.into_values().collect()
    }

    /// The files that any host always loads, each once.
    pub fn always(&self) -> Vec<&Loaded> {
        let by_path: IndexMap<&str, &Loaded> = self
            .loadings
            .iter()
            .flat_map(|loading| &loading.always)
            .map(|file| (&*file.path, file))
            .collect();
        by_path.into_values().collect()
    }

    fn routes(&self) -> Result<BTreeMap<String, Route>> {
        self.view.routes(self.entries())
    }

    /// Finds the checks that test each of these rules of its own.
    pub fn removals(&self, removed: Vec<Removed>, tasks: &[Task]) -> Result<coverage::Removals> {
        let mut rules = quotes::Rulebook::default();
        if tasks.iter().any(|task| task.all_quotes().next().is_some()) {
            let always = self.always().into_iter().map(|file| &file.path);
            let files: BTreeSet<&String> =
                always.chain(removed.iter().map(|it| &it.file)).collect();
            // A rule that head added may be in a file that this side lacks.
            for file in files.into_iter().filter(|file| self.view.tree.kind(file).is_some()) {
                rules.add_all(&*self.view.document(file)?);
            }
        }
        Ok(coverage::Removals::new(removed, tasks, rules))
    }

    pub fn side<'a>(&'a self, globs: &'a [crate::path::Glob]) -> Side<'a> {
        Side { view: &self.view, hosts: &self.hosts, loadings: &self.loadings, globs }
    }

    /// The configuration as it stands in this tree, if it can be read. A change may have moved it
    /// into or out of the hidden folder.
    fn config(&self, folder: &EvalFolder) -> Option<Config> {
        let beside = folder.prefix.trim_end_matches(config::HIDDEN_FOLDER);
        let places =
            [folder.prefix.clone(), beside.into(), path::join(beside, config::HIDDEN_FOLDER)];
        let name =
            places.iter().find_map(|dir| self.view.tree.file(&path::join(dir, config::FILE)))?;
        Config::parse(&Source { text: self.view.tree.text(&name).ok()?.to_string(), name }).ok()
    }
}

pub struct Options<'a> {
    pub at: Option<&'a str>,
    pub base: Option<&'a str>,
    /// How many commits of growth to show.
    pub history: Option<usize>,
    pub require_evidence: bool,
}

pub fn audit(repo: &Repo, folder: &EvalFolder, options: &Options) -> Result<Audit> {
    let Options { at, base, history, require_evidence } = *options;
    let (at, base) =
        (Ref::resolve(repo, at)?, base.map(|name| Ref::resolve(repo, Some(name))).transpose()?);
    let tasks = pack::load(folder)?;
    let (head, base) = rayon::join(
        || Snapshot::open(repo, folder, at),
        || base.map(|at| Snapshot::open(repo, folder, at)).transpose(),
    );
    let (head, base) = (head?, base?);
    let base = base.as_ref();
    let sizes = |snapshot: &Snapshot| Sizes {
        label: snapshot.at.label.clone(),
        hosts: size::hosts(snapshot),
    };
    let (head_sizes, base_sizes) = (sizes(&head), base.map(sizes));

    let mut findings = Vec::new();
    let budgets = guards::check(folder, &head, base, &head_sizes, &mut findings)?;
    size::check(folder, &head, base, &mut findings);
    routes::check(&head, base, &mut findings)?;
    skills::check(folder, &head, base, &mut findings)?;
    findings.extend(
        evidence::Change { folder, base, head: &head, tasks: &tasks }.check(require_evidence)?,
    );
    let globs = pack::extras(folder, &tasks).globs;
    let removed =
        base.map(|base| rules::changes(&base.side(&globs), &head.side(&globs))).transpose()?;
    let removed =
        removed.zip(base).map(|(it, base)| base.removals(it.removed, &tasks)).transpose()?;
    if let Some(removed) = &removed {
        coverage::warn_of_stranded_rules(removed, &mut findings);
    }
    let sides: Vec<&Snapshot> = [&head].into_iter().chain(base).collect();
    findings.extend(packs::references(&tasks, &sides)?);

    findings.sort();
    findings.dedup();
    ignore(folder, base, &mut findings);
    let (ignored, findings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.reason.is_some());
    Ok(Audit {
        schema: 1,
        ok: findings.iter().all(|finding| finding.severity != Severity::Error),
        growth: history.map(|commits| growth::growth(repo, &head, commits)).transpose()?,
        head: head_sizes,
        base: base_sizes,
        budgets,
        findings,
        ignored,
        removed,
    })
}

/// What is wrong with these tasks themselves, less what the configuration ignores.
pub fn check_packs(folder: &EvalFolder, tasks: &[Task]) -> Result<Vec<Finding>> {
    // Fixtures can be scored outside any repository.
    let repo = Repo::discover(&folder.root).ok();
    let today =
        repo.map(|repo| Snapshot::open(&repo, folder, Ref::resolve(&repo, None)?)).transpose()?;
    let mut findings = packs::findings(tasks, &today.iter().collect::<Vec<_>>())?;
    findings.retain(|finding| reason(&folder.config.ignore, finding).is_none());
    Ok(findings)
}

/// Gives each ignored finding its reason. A change cannot open its own gate, so a protected file or
/// required evidence is ignored only if base ignores it too.
fn ignore(folder: &EvalFolder, base: Option<&Snapshot>, findings: &mut [Finding]) {
    let at_base = base.map(|base| base.config(folder).unwrap_or_default().ignore);
    for finding in findings {
        let is_gate = finding.severity == Severity::Error
            && matches!(finding.rule, AuditRule::ProtectedFile | AuditRule::StaleEvidence);
        if is_gate && at_base.as_ref().is_some_and(|ignores| reason(ignores, finding).is_none()) {
            continue;
        }
        finding.reason = reason(&folder.config.ignore, finding);
    }
}

fn reason(ignores: &[Ignore], finding: &Finding) -> Option<String> {
    let meant = ignores.iter().rfind(|ignore| {
        ignore.rule == finding.rule
            && ignore.file.as_ref().is_none_or(|glob| glob.matches(&finding.file))
            && (ignore.target.is_none() || ignore.target == finding.target)
    });
    meant.map(|ignore| ignore.reason.clone())
}
