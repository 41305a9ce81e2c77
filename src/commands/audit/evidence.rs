//! A comparison's summary, committed to `reports/` and bound to what it was about, so that CI with
//! no agent can tell whether it is evidence for a change.

use super::{AuditRule, Finding, Severity, Snapshot};
use crate::model::config::EvalFolder;
use crate::model::instructions::Extras;
use crate::model::instructions::Instructions;
use crate::model::pack::{self, Task};
use crate::run::results::StoredRuns;
use crate::run::store::{FileHashes, Fingerprint, Manifest, Run, hash_of_text};
use crate::statistics::Verdict;
use crate::support::git::Tree;
use crate::support::{path, text};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const OPENING: &str = "<!-- prunecheck-evidence ";
const FORMAT: u32 = 2;

/// The last line of a saved summary.
#[derive(Debug, Serialize, Deserialize)]
pub struct Binding {
    #[serde(flatten)]
    header: Header,
    verdict: Verdict,
    simulated: bool,
    /// Nothing for a run with one arm.
    base: Option<FileHashes>,
    head: FileHashes,
    packs: FileHashes,
    tasks: BTreeSet<String>,
}

/// What every format has.
#[derive(Debug, Serialize, Deserialize)]
struct Header {
    format: u32,
    started: jiff::Timestamp,
}

pub fn is_summary(text: &str) -> bool {
    text.contains(OPENING)
}

impl Binding {
    /// `tasks` are the run's, as they were scored for this verdict.
    pub fn new(manifest: &Manifest, tasks: &[Task], verdict: Verdict) -> Self {
        let fingerprint = Fingerprint::of(manifest);
        Self {
            header: Header { format: FORMAT, started: manifest.started },
            verdict,
            simulated: manifest.provider().simulated,
            base: fingerprint.base.map(|base| base.files),
            head: fingerprint.head.files,
            packs: pack_hashes(tasks),
            tasks: fingerprint.tasks.into_keys().collect(),
        }
    }

    /// No name in it can close the comment.
    pub fn comment(&self) -> Result<String> {
        let json = serde_json::to_string(self)?.replace('>', "\\u003e").replace('<', "\\u003c");
        Ok(format!("{OPENING}{json} -->\n"))
    }
}

fn pack_hashes(tasks: &[Task]) -> FileHashes {
    let packs = tasks.chunk_by(|a, b| a.source.name == b.source.name).map(|pack| &pack[0].source);
    packs.map(|source| (source.name.clone(), hash_of_text(source.text.as_bytes()))).collect()
}

struct Summary {
    name: String,
    header: Header,
    json: String,
}

/// Only the newest summary is held to today's files. Older ones are history.
fn newest_summary(folder: &EvalFolder) -> Result<Option<Summary>> {
    let mut summaries = Vec::new();
    for entry in folder.path("reports").read_dir().into_iter().flatten().flatten() {
        let name = folder.name(&format!("reports/{}", entry.file_name().display()));
        if path::extension(&name) != "md" {
            continue;
        }
        let text = text::read(&entry.path(), &name)?;
        // Someone may have added a note below the mark.
        let Some(mark) = text.lines().rev().find_map(|line| line.strip_prefix(OPENING)) else {
            continue;
        };
        let json = mark.trim_end().strip_suffix(" -->").with_context(|| damaged(&name))?;
        let header: Header = serde_json::from_str(json).with_context(|| damaged(&name))?;
        ensure!(header.format <= FORMAT, "{name} is from a newer prunecheck; upgrade to read it");
        summaries.push(Summary { name, header, json: json.into() });
    }
    Ok(summaries.into_iter().max_by_key(|summary| summary.header.started))
}

fn damaged(name: &str) -> String {
    format!("the last line of {name} is damaged; save the report again")
}

/// What the evidence is to be about.
pub(super) struct Change<'a> {
    pub folder: &'a EvalFolder,
    pub base: Option<&'a Snapshot>,
    pub head: &'a Snapshot,
    pub tasks: &'a [Task],
}

impl Change<'_> {
    pub fn check(&self, required: bool) -> Result<Option<Finding>> {
        let (file, why) = match newest_summary(self.folder)? {
            None => (self.folder.source.name.clone(), required.then(|| "no comparison is saved".to_owned())),
            Some(summary) if summary.header.format < FORMAT => {
                (summary.name, Some("an earlier version saved this evidence, and did not record its base or its tasks".into()))
            }
            Some(summary) => {
                let binding = serde_json::from_str(&summary.json).with_context(|| damaged(&summary.name))?;
                (summary.name, self.shortfall(&binding)?)
            }
        };
        let Some(why) = why else { return Ok(None) };
        let severity = if required { Severity::Error } else { Severity::Warning };
        let base =
            self.base.map(|base| format!(" {}", text::quote(&base.at.label))).unwrap_or_default();
        let message =
            format!("{why}; run `prunecheck compare{base}`, then `prunecheck report --save`");
        Ok(Some(Finding::new(severity, AuditRule::StaleEvidence, &file, 1, message)))
    }

    /// Why a summary is no evidence for this change, if it is none.
    fn shortfall(&self, binding: &Binding) -> Result<Option<String>> {
        let extras = pack::extras(self.folder, self.tasks);
        let at_head = self.instructions(self.head, &extras)?;
        let packs = pack_hashes(self.tasks);
        let mut changed = changed_files(&binding.head, &at_head, self.head);
        changed.extend(
            binding.packs.keys().filter(|name| packs.get(*name) != binding.packs.get(*name)),
        );
        if !changed.is_empty() {
            return Ok(Some(format!(
                "this evidence is stale, since {} changed after it",
                text::list(changed, 4)
            )));
        }
        if binding.simulated {
            return Ok(Some("this evidence is current, but its agent was simulated".into()));
        }
        if !binding.verdict.passes() {
            return Ok(Some(format!(
                "this evidence is current, but its verdict is {}",
                text::word(&binding.verdict)
            )));
        }
        if let Some(run) = self.later_regression(binding)? {
            return Ok(Some(format!(
                "this evidence is current, but the later run {run} found a regression in the same change"
            )));
        }
        let left_out: Vec<String> = self
            .tasks
            .iter()
            .map(Task::name)
            .filter(|name| !binding.tasks.contains(name))
            .collect();
        if !left_out.is_empty() {
            return Ok(Some(format!("this evidence leaves out {}", text::list(left_out, 4))));
        }

        let Some(base) = self.base else { return Ok(None) };
        let at_base = self.instructions(base, &extras)?;
        let is_about_base = binding
            .base
            .as_ref()
            .is_some_and(|saved| changed_files(saved, &at_base, base).is_empty());
        // A change that leaves the instructions alone needs no comparison of its own.
        if is_about_base || at_base == at_head {
            return Ok(None);
        }
        Ok(Some(format!(
            "this evidence is no comparison with the instructions at {}",
            base.at.label
        )))
    }

    /// The newest stored run that compared the same two versions, and that confirms a regression with
    /// today's checks which the summary's run did not know of. An older run may have been resumed since.
    fn later_regression(&self, binding: &Binding) -> Result<Option<String>> {
        let started = binding.header.started;
        let mut later = StoredRuns::such(self.folder, |run| !run.manifest.provider().simulated);
        let own = later.runs.iter().find(|run| run.manifest.started == started).cloned();
        later.runs.retain(|run| {
            let was_not_ruled_out = |own: &Run| {
                own.manifest.provider().differences(run.manifest.provider()).is_empty()
                    && !own.manifest.earlier_regressions.contains(&run.folder_name())
            };
            run.manifest.started > started
                || run.manifest.started < started && own.as_ref().is_some_and(was_not_ruled_out)
        });
        let is_the_same_change = |other: &Fingerprint| {
            other.base.as_ref().map(|base| &base.files) == binding.base.as_ref()
                && other.head.files == binding.head
        };
        let found = later.regressions(self.tasks, is_the_same_change)?;
        Ok(found.last().map(|(scored, _)| scored.run.folder_name()))
    }

    fn instructions(&self, snapshot: &Snapshot, extras: &Extras) -> Result<FileHashes> {
        let mut hashes = FileHashes::new();
        let tree = &snapshot.view.tree;
        let mut view = Instructions::new(Tree::new(&tree.repo, tree.entries.clone()));
        view.install_skills(extras);
        for file in view.set(extras)?.into_iter().filter(|file| !self.folder.owns(file)) {
            let hash = hash_of_text(&view.tree.bytes(&file)?);
            hashes.insert(file, hash);
        }
        Ok(hashes)
    }
}

/// The instruction files that are new, edited or gone. A file that is still there, and merely no
/// instruction any more, is none of these.
fn changed_files<'a>(
    saved: &'a FileHashes,
    today: &'a FileHashes,
    snapshot: &Snapshot,
) -> Vec<&'a String> {
    let edited = today.keys().filter(|file| saved.get(*file) != today.get(*file));
    let gone = saved
        .keys()
        .filter(|file| !today.contains_key(*file) && snapshot.view.tree.kind(file).is_none());
    edited.chain(gone).collect()
}
