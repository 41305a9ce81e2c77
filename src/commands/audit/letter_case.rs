//! Files that a host loads only on a file system that ignores letter case, as on macOS and Windows.

use super::{AuditRule, Finding, Severity, Snapshot};
use crate::model::config::Config;
use crate::model::instructions::Host;
use crate::support::path;
use std::collections::BTreeMap;

pub fn check(config: &Config, head: &Snapshot, findings: &mut Vec<Finding>) {
    let tree = &head.view.tree;
    let places: Vec<Places> = head.hosts.iter().map(Places::of).collect();
    let mut by_file: BTreeMap<(&str, String), Vec<&Host>> = BTreeMap::new();
    for file in tree.entries.keys().filter(|file| may_be_a_hosts(file)) {
        for (host, places) in head.hosts.iter().zip(&places) {
            if let Some(meant) = places.spelling_of(file).filter(|it| tree.resolve(it).is_none()) {
                by_file.entry((file, meant)).or_default().push(host);
            }
        }
    }
    for ((file, meant), hosts) in by_file {
        // `docs/agents.md` or `review.md` may well be an ordinary document.
        let name = path::name(file);
        let is_shared = hosts.len() > 1 || hosts.iter().any(|host| config.uses_host(&host.name));
        let is_meant =
            file.starts_with('.') || name != name.to_lowercase() || name == file && is_shared;
        let severity = if is_meant { Severity::Warning } else { Severity::Notice };
        let names: Vec<&str> = hosts.iter().map(|host| host.name.as_str()).collect();
        let message = format!(
            "it is loaded as {meant} (by {}) only where letter case is ignored, as on macOS; rename it",
            names.join(", ")
        );
        findings.push(Finding::new(severity, AuditRule::WrongCase, file, 1, message).about(&meant));
    }
}

/// Every file that a host looks for is Markdown, settings or hidden. This rules out most files quickly.
fn may_be_a_hosts(file: &str) -> bool {
    file.starts_with('.') || ["md", "json", "jsonc"].contains(&&*path::extension(file))
}

/// Where one host looks, in its own spelling.
struct Places<'a> {
    host: &'a Host,
    /// Files and folders, from the root.
    paths: Vec<&'static str>,
}

impl<'a> Places<'a> {
    fn of(host: &'a Host) -> Self {
        let mut paths: Vec<&str> = host.root_files().collect();
        paths.extend(host.keys.iter().flat_map(|key| key.files));
        paths.extend(host.rules.iter().map(|rules| rules.folder));
        paths.extend(host.skills.folders);
        Self { host, paths }
    }

    /// The host's spelling of a file or of a folder above it, if that differs only in letter case.
    fn spelling_of(&self, file: &str) -> Option<String> {
        if self.paths.contains(&file) {
            return None;
        }
        for step in path::steps(file) {
            if let Some(place) = self.paths.iter().find(|it| differs_in_case(it, step)) {
                return Some(format!("{place}{}", &file[step.len()..]));
            }
        }
        let (folder, name) = (path::parent(file), path::name(file));
        let names = if self.host.skills.folders.contains(&path::parent(folder)) {
            &["SKILL.md"]
        } else if folder.is_empty() || folder.starts_with('.') {
            return None;
        } else {
            self.host.nested
        };
        names.iter().find(|it| differs_in_case(it, name)).map(|it| path::join(folder, it))
    }
}

fn differs_in_case(one: &str, other: &str) -> bool {
    one != other && one.eq_ignore_ascii_case(other)
}
