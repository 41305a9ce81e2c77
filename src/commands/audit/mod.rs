//! The checks that need no agent: size, budgets, routes, skills, and what a change removed.

mod callers;
mod duplicates;
pub mod evidence;
mod finding;
mod for_a_report;
mod growth;
mod guards;
mod hooks;
mod inherited;
mod letter_case;
mod links;
mod loading;
mod mentions;
pub mod packs;
mod paths;
mod quotes;
mod references;
pub mod router;
mod routes;
mod scripts;
mod size;
mod skills;
mod snapshot;
mod standing;
mod stranded;
mod unchecked;
mod unrouted;
mod wording;

pub use finding::{Finding, Severity};
pub use for_a_report::{missing_paths, notes_on_tasks};
pub use growth::Growth;
pub use guards::Budget;
pub use size::{HostSize, Measure};
pub use snapshot::Snapshot;
pub use standing::{RuleCensus, RuleCounts, StandingRules, host_of_provider};

use crate::model::config::{self, AuditRule, Config, EvalFolder, Ignore};
use crate::model::instructions::rules::{self, Rule};
use crate::model::instructions::{Extras, Ref};
use crate::model::pack::{self, Packs, Task};
use crate::score::coverage::{self, Covered, RuleLists};
use crate::support::git::Repo;
use crate::support::path;
use anyhow::Result;
use guards::Guards;
use indexmap::IndexMap;
use serde::Serialize;

/// Instruction files below a folder of one of these names are some program's input or output.
const DATA_FOLDERS: [&str; 9] = [
    "fixture",
    "fixtures",
    "__fixtures__",
    "__snapshots__",
    "testdata",
    "test-data",
    "test_data",
    "templates",
    "vendor",
];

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
    /// With a base: the rules that the change removed and added.
    #[serde(flatten)]
    pub rules: Option<RuleLists>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub growth: Option<Growth>,
    #[serde(skip)]
    pub next_step: NextStep,
}

/// What can be done after an audit that passes.
#[derive(Debug)]
pub enum NextStep {
    Nothing,
    Edit,
    Init,
    Draft { base: String },
    Compare { refs: Vec<String> },
}

#[derive(Debug, Serialize)]
pub struct Sizes {
    #[serde(rename = "ref")]
    pub label: String,
    pub hosts: IndexMap<String, HostSize>,
}

impl Sizes {
    fn of(snapshot: &Snapshot) -> Self {
        Self { label: snapshot.at.label.clone(), hosts: size::hosts(snapshot) }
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
    let head = Ref::resolve(repo, options.at)?;
    let base = options.base.map(|name| Ref::resolve(repo, Some(name))).transpose()?;
    let packs = Packs::load(folder)?;
    let tasks = &packs.tasks;
    let (head, base) = rayon::join(
        || Snapshot::open(repo, folder, head),
        || base.map(|at| Snapshot::open(repo, folder, at)).transpose(),
    );
    let (head, base) = (head?, base?);
    let base = base.as_ref();
    let folder_at_base = base.map(|base| base.own_folder(folder));
    let config_at_base = folder_at_base.as_ref().map(|it| &it.config);

    let (checked, rules) = rayon::join(
        || check(folder, &head, base, config_at_base),
        || {
            base.zip(folder_at_base.as_ref())
                .map(|base| cover_rules(folder, &head, base, &packs))
                .transpose()
        },
    );
    let (Checked { mut findings, budgets }, covered) = (checked?, rules?);
    let rules = covered.as_ref().map(|covered| RuleLists::new(&covered.now, None));
    if let Some((base, folder_at_base)) = base.zip(folder_at_base.as_ref()) {
        if !findings.is_empty() {
            // Base's configuration may be one that no audit could run with.
            let of_base = check(folder_at_base, base, None, None).unwrap_or_default();
            inherited::mark(&mut findings, of_base.findings, &head);
        }
        findings.extend(loading::newly_loaded(&head, base));
        findings.extend(skills::newly_open(folder, &head, base)?);
        if let Some(rules) = &rules {
            findings.extend(stranded::check(&rules.removed, &head, base)?);
        }
    }
    findings.extend(covered.into_iter().flat_map(|covered| covered.weakened_tests));
    let gate = evidence::Gate {
        repo,
        folder,
        packs: &packs,
        head: &head,
        base: (base.zip(folder_at_base.as_ref()))
            .map(|(base, folder)| evidence::Base { at: &base.at, folder }),
        is_required: options.require_evidence,
    };
    findings.extend(gate.check()?);
    let sides: Vec<&Snapshot> = [&head].into_iter().chain(base).collect();
    findings.extend(references::check(folder, &packs, &sides)?);

    findings.sort();
    findings.dedup();
    ignore(&folder.config, config_at_base, &mut findings);
    let (ignored, findings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.reason.is_some());
    Ok(Audit {
        schema: 1,
        ok: findings.iter().all(|finding| finding.severity != Severity::Error),
        growth: options.history.map(|most| growth::growth(repo, &head, most)).transpose()?,
        next_step: next_step(folder, &head, base, tasks, rules.as_ref()),
        head: Sizes::of(&head),
        base: base.map(Sizes::of),
        budgets,
        findings,
        ignored,
        rules,
    })
}

fn next_step(
    folder: &EvalFolder,
    head: &Snapshot,
    base: Option<&Snapshot>,
    tasks: &[Task],
    rules: Option<&RuleLists>,
) -> NextStep {
    let Some((base, rules)) = base.zip(rules) else { return NextStep::Edit };
    let texts = |side: &Snapshot| {
        side.entries().iter().map(|it| it.document.text.clone()).collect::<Vec<_>>()
    };
    if head.entries().is_empty() || rules.changed().next().is_none() && texts(head) == texts(base) {
        return NextStep::Nothing;
    }
    if !folder.path(config::FILE).exists() {
        return NextStep::Init;
    }
    let refs: Vec<String> =
        [base, head].iter().filter_map(|it| it.at.argument()).map(Into::into).collect();
    // `draft` works on the working tree.
    match (base.at.argument(), head.at.argument()) {
        (Some(base), None) if rules.lacks_checks() => NextStep::Draft { base: base.into() },
        _ if tasks.is_empty() => NextStep::Nothing,
        _ => NextStep::Compare { refs },
    }
}

#[derive(Default)]
struct Checked {
    findings: Vec<Finding>,
    budgets: Vec<Budget>,
}

/// What is wrong with one ref's instructions. A base makes some findings surer, and adds its guards.
fn check(
    folder: &EvalFolder,
    head: &Snapshot,
    base: Option<&Snapshot>,
    config_at_base: Option<&Config>,
) -> Result<Checked> {
    let mut findings = Vec::new();
    loading::check(&folder.config, head, &mut findings);
    duplicates::check(head, &mut findings);
    routes::check(head, base, &mut findings)?;
    unrouted::check(head, &mut findings)?;
    skills::check(folder, head, &mut findings)?;
    callers::check(head, base, &mut findings)?;
    hooks::check(head, base, &mut findings)?;
    letter_case::check(&folder.config, head, &mut findings);
    let always = head.always();
    findings.retain(|it| !is_data(&it.file) || always.iter().any(|file| file.path == it.file));
    let before = config_at_base.unwrap_or(&folder.config);
    let budgets = Guards { folder, head, base, before }.check(&mut findings)?;
    findings.sort();
    findings.dedup();
    Ok(Checked { findings, budgets })
}

/// A file right inside such a folder tells agents how to work on it, and a skill may have any name.
fn is_data(file: &str) -> bool {
    let mut outer_folders = path::parent(path::parent(file)).split('/');
    !file.starts_with('.') && outer_folders.any(|folder| DATA_FOLDERS.contains(&folder))
}

/// The rules that head removed from base and added to it.
pub fn changed_rules(head: &Snapshot, base: &Snapshot, extras: &Extras) -> Result<Vec<Rule>> {
    rules::changes(&base.side(&extras.globs), &head.side(&extras.globs))
}

struct CoveredRules {
    /// The changed rules and the tested ones, as today's packs cover them.
    now: Vec<Covered>,
    /// Where those packs test less than base's own did.
    weakened_tests: Vec<Finding>,
}

fn cover_rules(
    folder: &EvalFolder,
    head: &Snapshot,
    (base, folder_at_base): (&Snapshot, &EvalFolder),
    packs: &Packs,
) -> Result<CoveredRules> {
    let extras = pack::extras(folder, &packs.tasks);
    let changed = changed_rules(head, base, &extras)?;
    let versions = || head.versions(Some(base), &extras);
    let now = coverage::cover(changed.clone(), packs, versions)?;
    let mut weakened_tests = Vec::new();
    if let Some(own) = base.own_packs(folder_at_base, packs) {
        let before = coverage::cover(changed, &own, versions)?;
        weakened_tests = unchecked::check(
            &unchecked::Tested { rules: &now, tasks: &packs.tasks },
            &unchecked::Tested { rules: &before, tasks: &own.tasks },
        );
    }
    Ok(CoveredRules { now, weakened_tests })
}

/// What is wrong with these packs themselves, less what the configuration ignores. `today` is the working
/// tree, where the packs lie in a repository.
pub fn check_packs(
    folder: &EvalFolder,
    packs: &Packs,
    today: Option<&Snapshot>,
) -> Result<Vec<Finding>> {
    let mut findings = packs::findings(folder, packs, today.as_slice())?;
    findings.retain(|finding| reason(&folder.config.ignore, finding).is_none());
    Ok(findings)
}

/// Gives each ignored finding its reason. A change cannot open its own gate, so a protected file or
/// required evidence is ignored only if base ignores it too.
fn ignore(config: &Config, at_base: Option<&Config>, findings: &mut [Finding]) {
    for finding in findings {
        let is_gate = finding.severity == Severity::Error
            && matches!(finding.rule, AuditRule::ProtectedFile | AuditRule::StaleEvidence);
        if is_gate && at_base.is_some_and(|config| reason(&config.ignore, finding).is_none()) {
            continue;
        }
        finding.reason = reason(&config.ignore, finding);
    }
}

fn reason(ignores: &[Ignore], finding: &Finding) -> Option<String> {
    let meant = ignores
        .iter()
        .rfind(|ignore| ignore.applies_to(finding.rule, &finding.file, finding.target.as_deref()));
    meant.map(|ignore| ignore.reason.clone())
}
