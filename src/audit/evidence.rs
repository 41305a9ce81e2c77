//! A comparison's summary, committed to `reports/` and bound to what it was about, so that CI with
//! no agent can tell when it has gone stale.

use super::{AuditRule, Finding, Severity, Snapshot};
use crate::config::EvalFolder;
use crate::pack::Task;
use crate::{path, text};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const OPENING: &str = "<!-- prunecheck-evidence ";
const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Binding {
    pub format: u32,
    pub started: jiff::Timestamp,
    pub verdict: String,
    /// A hash of each of head's instruction files, and of each pack.
    pub instructions: BTreeMap<String, String>,
    pub packs: BTreeMap<String, String>,
}

/// The same whatever a checkout does to line endings.
pub fn hash(bytes: &[u8]) -> String {
    text::digest(text::lossy(bytes))[..12].to_owned()
}

pub fn is_summary(text: &str) -> bool {
    text.contains(OPENING)
}

impl Binding {
    pub fn new(
        started: jiff::Timestamp,
        verdict: String,
        instructions: BTreeMap<String, String>,
        tasks: &[Task],
    ) -> Self {
        Self { format: FORMAT, started, verdict, instructions, packs: packs(tasks) }
    }

    /// The last line of a saved summary. No name in it can close the comment.
    pub fn comment(&self) -> Result<String> {
        Ok(format!(
            "{OPENING}{} -->\n",
            serde_json::to_string(self)?.replace('>', "\\u003e").replace('<', "\\u003c")
        ))
    }
}

fn packs(tasks: &[Task]) -> BTreeMap<String, String> {
    let sources: BTreeMap<&String, &String> =
        tasks.iter().map(|task| (&task.source.name, &task.source.text)).collect();
    sources.into_iter().map(|(name, text)| (name.clone(), hash(text.as_bytes()))).collect()
}

/// Only the newest summary is held to today's files. Older ones are history.
pub(super) fn check(
    folder: &EvalFolder,
    head: &Snapshot,
    tasks: &[Task],
    required: bool,
) -> Result<Option<Finding>> {
    let mut saved = Vec::new();
    for entry in folder.path("reports").read_dir().into_iter().flatten().flatten() {
        let name = folder.name(&format!("reports/{}", entry.file_name().display()));
        let summary = if path::extension(&name) == "md" {
            text::read(&entry.path(), &name)?
        } else {
            continue;
        };
        if let Some(json) = summary
            .trim_end()
            .lines()
            .next_back()
            .and_then(|line| line.strip_prefix(OPENING)?.strip_suffix(" -->"))
        {
            let binding: Binding = serde_json::from_str(json).with_context(|| {
                format!("the last line of {name} is damaged; save the report again")
            })?;
            ensure!(
                binding.format <= FORMAT,
                "{name} is from a newer prunecheck; upgrade to read it"
            );
            saved.push((name, binding));
        }
    }
    let severity = if required { Severity::Error } else { Severity::Warning };
    let finding = |file: &str, why: String| {
        Finding::new(
            severity,
            AuditRule::StaleEvidence,
            file,
            1,
            format!("{why}; run `prunecheck compare`, then `prunecheck report --save`"),
        )
    };
    let Some((name, binding)) = saved.into_iter().max_by_key(|(_, binding)| binding.started) else {
        return Ok(required.then(|| finding(&folder.source.name, "no comparison is saved".into())));
    };
    let mut now = packs(tasks);
    now.retain(|pack, _| binding.packs.contains_key(pack));
    let set = head.view.set(&crate::pack::extras(folder, tasks))?;
    for file in set.iter().filter(|file| !folder.owns(file)) {
        now.insert(file.clone(), hash(&head.view.tree.bytes(file)?));
    }
    let then = |file: &String| binding.instructions.get(file).or(binding.packs.get(file));
    // A document that only base routed to was in the run, and is no instruction today.
    let is_gone = |file: &&String| {
        !now.contains_key(*file) && head.view.tree.kind(file).is_none()
            || binding.packs.contains_key(*file) && !now.contains_key(*file)
    };
    let gone = binding.instructions.keys().chain(binding.packs.keys()).filter(is_gone);
    let changed: Vec<&String> = now
        .iter()
        .filter(|(file, hash)| then(file) != Some(hash))
        .map(|(file, _)| file)
        .chain(gone)
        .collect();
    Ok(match changed.is_empty() {
        false => Some(finding(
            &name,
            format!("this evidence is stale, since {} changed after it", text::list(changed, 4)),
        )),
        true if ["no-regression-detected", "improvement", "meets-threshold"]
            .contains(&&*binding.verdict) =>
        {
            None
        }
        true => Some(finding(
            &name,
            format!("this evidence is current, but its verdict is {}", binding.verdict),
        )),
    })
}
