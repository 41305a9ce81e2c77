//! Symbolic links among the instructions that dangle, leave the repository or are no links at all.

use super::paths::Paths;
use super::{AuditRule, Finding, Snapshot};
use crate::model::instructions::{Extras, SKILL_FOLDERS};
use crate::support::git::{FileKind, Tree};
use crate::support::path;
use anyhow::Result;
use std::collections::BTreeMap;

/// More in one folder have one cause.
const MOST_ALIKE: usize = 3;

/// No link is followed out of the repository.
pub fn check(head: &Snapshot, paths: &mut Paths, findings: &mut Vec<Finding>) -> Result<()> {
    let tree = &head.view.tree;
    let is_host_file = Extras { hosts: head.hosts.clone(), ..Extras::default() }.host_files();
    let mut by_cause: BTreeMap<(&str, AuditRule), Vec<Finding>> = BTreeMap::new();
    for (name, entry) in &tree.entries {
        let finding = match entry.kind {
            FileKind::Link if is_host_file(name) => dangling(tree, paths, name)?,
            FileKind::File if is_where_a_skill_goes(name) => saved_as_text(tree, name),
            _ => None,
        };
        if let Some(finding) = finding {
            by_cause.entry((path::parent(name), finding.rule)).or_default().push(finding);
        }
    }
    for file in head.always() {
        findings.extend(saved_as_text(tree, &file.path));
    }
    for mut alike in by_cause.into_values() {
        if alike.len() > MOST_ALIKE {
            let others = alike.split_off(1).len();
            alike[0].message += &format!("; the same goes for {others} more in this folder");
            alike[0].excess = others as u64;
        }
        findings.extend(alike);
    }
    Ok(())
}

fn is_where_a_skill_goes(name: &str) -> bool {
    name.starts_with('.')
        && SKILL_FOLDERS.iter().any(|folder| name == *folder || path::parent(name) == *folder)
}

fn dangling(tree: &Tree, paths: &mut Paths, link: &str) -> Result<Option<Finding>> {
    if tree.resolve(link).is_some() {
        return Ok(None);
    }
    let written = tree.text(link)?;
    let target = path::join(path::parent(link), &written);
    if !path::is_inside(&target) {
        let message =
            format!("it links to {written}, outside the repository, which other machines lack");
        return Ok(Some(
            Finding::warning(AuditRule::OutsideLink, link, 1, message).about(&written),
        ));
    }
    let mut folders = path::steps(path::parent(&target));
    if folders.any(|it| tree.kind(it) == Some(FileKind::Submodule)) || paths.is_ignored(&target) {
        return Ok(None);
    }
    let message = format!("it links to {written}, which leads nowhere");
    Ok(Some(Finding::error(AuditRule::BrokenLink, link, 1, message).about(&written)))
}

/// A checkout without symbolic links has a plain file in the place of each, which may get committed.
fn saved_as_text(tree: &Tree, file: &str) -> Option<Finding> {
    let text = tree.text(file).ok()?;
    let written = text.trim();
    let target = path::join(path::parent(file), written);
    if written.is_empty() || written.contains('\n') || target == file {
        return None;
    }
    tree.resolve(&target)?;
    let message = format!(
        "it is a plain file that holds only the path {written}, so no host loads what is there; make it a symbolic link"
    );
    let finding = match is_where_a_skill_goes(file) {
        true => Finding::error(AuditRule::SkillLink, file, 1, message),
        false => Finding::warning(AuditRule::BrokenLink, file, 1, message),
    };
    Some(finding.about(written))
}
