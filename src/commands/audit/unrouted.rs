//! Patterns, checklists and skills that a router leaves out, while it routes to their neighbours.

use super::router::{self, own_name};
use super::{AuditRule, Finding, Snapshot};
use crate::model::instructions::{Loaded, is_prose};
use crate::support::git::FileKind;
use crate::support::path;
use anyhow::Result;
use std::collections::{BTreeMap, HashSet};

const FOLDERS_OF_GUIDES: [&str; 3] = ["patterns", "checklists", "playbooks"];

pub fn check(head: &Snapshot, findings: &mut Vec<Finding>) -> Result<()> {
    let entries = head.entries();
    let routed =
        router::routed_from(&head.view, entries.iter().copied().filter(|it| !is_skill(&it.path)));
    // A README or a manual's index lists pages for people.
    let is_a_router =
        |file: &&Loaded| !is_an_index(&file.path) && !router::routers(file).is_empty();
    let routers: Vec<&Loaded> =
        entries.iter().copied().chain(routed.iter().filter(is_a_router)).collect();
    let by_routers = names_in(head, &routers);
    let by_anything = names_in(head, &routed.iter().collect::<Vec<_>>());
    let is_among = |names: &HashSet<String>, file: &str| {
        names.contains(&own_name(file)) || names.contains(&file.to_lowercase())
    };

    let mut left_out = Vec::new();
    for files in guides_by_folder(head).into_values() {
        let (covered, others): (Vec<&str>, Vec<&str>) =
            files.iter().partition(|file| is_among(&by_routers, file));
        // A folder that the router hardly covers is none of its business.
        if 3 * covered.len() >= files.len() {
            left_out.extend(others.into_iter().filter(|file| !is_among(&by_anything, file)));
        }
    }
    if left_out.iter().any(|file| !is_skill(file)) {
        let routes = head.view.routes(entries.iter().copied())?;
        left_out.retain(|file| is_skill(file) || !routes.contains_key(*file));
    }
    for file in left_out {
        let finding = if entries.iter().any(|entry| entry.path == file) {
            let message = "the instructions name other skills but not this one, so only its description leads to it";
            Finding::notice(AuditRule::UnroutedDocument, file, 1, message)
        } else {
            let message =
                "nothing routes to it, so no agent is sent there; add a route, or delete it";
            Finding::warning(AuditRule::UnroutedDocument, file, 1, message)
        };
        findings.push(finding.about(file));
    }
    Ok(())
}

fn is_skill(file: &str) -> bool {
    path::name(file) == "SKILL.md"
}

fn is_an_index(file: &str) -> bool {
    ["readme", "index"].contains(&own_name(file).as_str())
}

/// In lower case: each word that these files mention, and each document that one leads to.
fn names_in(head: &Snapshot, files: &[&Loaded]) -> HashSet<String> {
    let mut names = HashSet::new();
    for file in files {
        let own = own_name(&file.path);
        for mention in file.document.mentions().filter(|mention| mention.text != own) {
            names.insert(mention.text.trim_start_matches(['/', '$']).to_lowercase());
            let documents = router::documents(&head.view, file, mention);
            names.extend(documents.iter().map(|document| document.to_lowercase()));
        }
    }
    names
}

fn guides_by_folder(head: &Snapshot) -> BTreeMap<&str, Vec<&str>> {
    let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (file, entry) in &head.view.tree.entries {
        let folder = path::parent(file);
        let home = match is_skill(file) {
            true => path::parent(folder),
            false if FOLDERS_OF_GUIDES.contains(&path::name(folder).trim_start_matches('.')) => {
                folder
            }
            false => continue,
        };
        let is_an_example = home.split('/').any(|part| part == "examples");
        if is_prose(file) && !is_an_index(file) && !is_an_example && entry.kind != FileKind::Link {
            folders.entry(home).or_default().push(file);
        }
    }
    folders
}
