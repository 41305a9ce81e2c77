//! Instructions and sub-agents that call on a skill which their host cannot give them.

use super::{AuditRule, Finding, Snapshot};
use crate::model::instructions::{Host, Loading, Unlisted, listed};
use crate::support::path;
use crate::support::text::static_regex;
use anyhow::Result;
use std::collections::BTreeSet;

pub fn check(head: &Snapshot, base: Option<&Snapshot>, findings: &mut Vec<Finding>) -> Result<()> {
    for (position, (host, loading)) in head.hosts.iter().zip(&head.loadings).enumerate() {
        let names = callable(head, host, loading);
        check_sub_agents(head, host, loading, &names, findings)?;
        // Without a base, `/name` may as well be a built-in command or an address.
        let Some(base) = base else { continue };
        let removed = &callable(base, host, &base.loadings[position]) - &names;
        if !removed.is_empty() {
            check_calls(head, host, loading, &removed, findings)?;
        }
    }
    Ok(())
}

/// The names of a host's skills and commands.
fn callable(side: &Snapshot, host: &Host, loading: &Loading) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for skill in &loading.skills {
        names.insert(skill.name.clone());
        names.extend(skill.file.document.setting("name").map(String::from));
    }
    for folder in host.commands {
        for (seen, _) in side.view.tree.walk(folder) {
            let stem = seen[folder.len() + 1..].split('.').next().unwrap_or_default();
            // Some hosts put a command's subfolder into its name.
            names.extend([stem.replace('/', ":"), path::name(stem).into()]);
        }
    }
    names
}

/// Finds `/name` and `$name` for each removed name, in everything that the host's agent may read.
fn check_calls(
    head: &Snapshot,
    host: &Host,
    loading: &Loading,
    removed: &BTreeSet<String>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    static_regex!(CALL, r#"(?:^|[\s`"'(\[*|])([/$])([\w:-]*\w)(/|\.\w)?"#);
    let tree = &head.view.tree;
    let routed = head.view.routes(loading.files())?.into_keys();
    let mut files: BTreeSet<String> = routed.filter_map(|name| tree.file(&name)).collect();
    for folder in host.commands.iter().chain(host.sub_agents) {
        files.extend(tree.walk(folder).into_iter().map(|(_, real)| real));
    }
    for file in &files {
        for (number, line) in (1..).zip(tree.text(file)?.lines()) {
            for call in CALL.captures_iter(line) {
                let (sign, name, is_a_path) = (&call[1], &call[2], call.get(3).is_some());
                if removed.contains(name) && !is_a_path {
                    let message = format!(
                        "it calls `{sign}{name}`, and this change removes that skill or command from where a host looks for it"
                    );
                    findings.push(
                        Finding::warning(AuditRule::MissingDocument, file, number, message)
                            .about(name),
                    );
                }
            }
        }
    }
    Ok(())
}

/// A host skips a listed skill in silence if the skill is missing, or only users may start it.
fn check_sub_agents(
    head: &Snapshot,
    host: &Host,
    loading: &Loading,
    names: &BTreeSet<String>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let files = host.sub_agents.iter().flat_map(|folder| head.view.tree.walk(folder));
    for (_, file) in files.filter(|(seen, _)| seen.ends_with(".md")) {
        let document = head.view.document(&file)?;
        let line = document.text.lines().position(|it| it.starts_with("skills:")).unwrap_or(0) + 1;
        for name in listed(&document, "skills") {
            let is_hidden = loading.skills.iter().any(|skill| {
                (skill.name == name || skill.file.document.setting("name") == Some(name))
                    && skill.is(Unlisted::ForUsersOnly)
            });
            let is_a_plugins = name.contains(':');
            let why = if is_hidden {
                "sets `disable-model-invocation: true`"
            } else if !name.is_empty() && !names.contains(name) && !is_a_plugins {
                "is not in this repository"
            } else {
                continue;
            };
            let message = format!(
                "it lists the skill `{name}`, which {why}, so the sub-agent starts without it"
            );
            findings.push(
                Finding::warning(AuditRule::MissingDocument, &file, line, message).about(name),
            );
        }
    }
    Ok(())
}
