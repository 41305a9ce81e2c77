//! Hooks whose script is missing. Claude Code and Codex then allow what the hook was to block, and
//! Gemini and Copilot refuse everything.

use super::paths::Paths;
use super::{AuditRule, Finding, Severity, Snapshot};
use crate::support::path;
use anyhow::Result;

pub fn check(head: &Snapshot, base: Option<&Snapshot>, findings: &mut Vec<Finding>) -> Result<()> {
    let mut paths = Paths::new(head, base);
    for host in &head.hosts {
        for hook in head.view.hooks(host)? {
            for script in &hook.scripts {
                let name = &script.path;
                if paths.may_exist(name) {
                    continue;
                }
                let was_there = base.is_some_and(|base| base.view.tree.file(name).is_some());
                let is_installed = name.split('/').any(|folder| folder == "node_modules");
                let may_come_later = !script.is_required || is_installed || paths.is_ignored(name);
                let severity = match (was_there, may_come_later) {
                    (true, false) => Severity::Error,
                    // Where base lacked it too, a build may make it.
                    (true, true) | (false, false) => Severity::Warning,
                    (false, true) => continue,
                };
                let message = format!(
                    "a hook runs {name}, which does not exist, so the hook guards nothing; restore the script, or remove the hook"
                );
                let line = line_of(head, &hook.file, path::name(name))?;
                findings.push(
                    Finding::new(severity, AuditRule::MissingHook, &hook.file, line, message)
                        .about(name),
                );
            }
        }
    }
    Ok(())
}

/// The first line of a file that holds these words.
fn line_of(head: &Snapshot, file: &str, words: &str) -> Result<usize> {
    let tree = &head.view.tree;
    let text = tree.text(&tree.file(file).unwrap_or(file.into()))?;
    Ok(text.lines().position(|line| line.contains(words)).unwrap_or(0) + 1)
}
