//! The instruction set of one tree: every path that an arm takes from its own ref.

use super::{Host, Instructions, Loaded, SKILL_FOLDERS, is_prose};
use crate::model::config::Config;
use crate::support::git::FileKind;
use crate::support::path::{self, Glob};
use anyhow::Result;
use std::collections::BTreeSet;

/// One-line guidance that prunecheck itself delivers. It differs by arm, and no agent sees the file.
pub const NUDGES_FILE: &str = ".agents/nudges.yaml";

/// Importing a build manifest does not make it an instruction: an old one would break today's code.
const MANIFESTS: [&str; 8] = [
    "package.json",
    "tsconfig.json",
    "Cargo.toml",
    "pyproject.toml",
    "requirements.txt",
    "go.mod",
    "Gemfile",
    "Makefile",
];

/// What the user adds to the set that is discovered.
#[derive(Debug, Default)]
pub struct Extras {
    pub hosts: Vec<Host>,
    pub globs: Vec<Glob>,
    /// The folders of the skills that packs name.
    pub skills: BTreeSet<String>,
}

impl Extras {
    /// `prompts` are the role prompts that tasks name.
    pub fn new<'a>(
        config: &Config,
        prompts: impl Iterator<Item = &'a String>,
        skills: BTreeSet<String>,
    ) -> Self {
        let named =
            prompts.cloned().chain(skills.iter().map(|skill| path::join(skill, "SKILL.md")));
        let named =
            named.collect::<BTreeSet<_>>().into_iter().filter_map(|name| Glob::try_from(name).ok());
        Self {
            hosts: Host::all(config),
            globs: config.instructions.iter().cloned().chain(named).collect(),
            skills,
        }
    }

    /// Tells whether a path, at any depth, is one that some host looks at.
    pub fn host_files(&self) -> impl Fn(&str) -> bool + use<> {
        let at_the_root: BTreeSet<&str> = self.hosts.iter().flat_map(Host::root_files).collect();
        let names: BTreeSet<&str> =
            self.hosts.iter().flat_map(|host| host.nested).copied().collect();
        let rules = self.hosts.iter().flat_map(|host| host.rules).map(|rules| rules.folder);
        let settings = self.hosts.iter().flat_map(|host| host.settings).copied();
        let folders: BTreeSet<&str> =
            rules.chain(settings).chain(SKILL_FOLDERS).chain([".agents"]).collect();
        move |name| {
            let mut tails = name.match_indices('/').map(|(at, _)| &name[at + 1..]).chain([name]);
            // The first letter rules out nearly every path, and quickly.
            let is_in_a_folder = |tail: &str| {
                tail.starts_with(['.', 'o']) && folders.iter().any(|it| path::is_within(tail, it))
            };
            at_the_root.contains(name)
                || names.contains(path::name(name))
                || tails.any(is_in_a_folder)
        }
    }
}

impl Instructions {
    pub fn set(&self, extras: &Extras) -> Result<BTreeSet<String>> {
        let (hosts, is_host_file) = (&extras.hosts, extras.host_files());
        let mut seeds: Vec<String> =
            self.tree.entries.keys().filter(|name| is_host_file(name)).cloned().collect();
        seeds.extend(extras.globs.iter().flat_map(|glob| self.matching(glob)));

        let mut starts: Vec<Loaded> = Vec::new();
        for host in hosts {
            starts.extend(self.load(host)?.files().cloned());
            seeds.extend(self.hook_files(host)?);
        }
        let mut set = self.with_link_targets(seeds);
        for name in set.iter().filter(|name| {
            is_prose(name) && self.tree.kind(name).is_some_and(|kind| kind != FileKind::Link)
        }) {
            starts.push(Loaded::at(name, self.document(name)?));
        }
        set.extend(self.with_link_targets(self.routes(&starts)?.into_keys().collect()));
        set.retain(|name| is_host_file(name) || !MANIFESTS.contains(&path::name(name)));
        set.retain(|name| self.tree.kind(name).is_some_and(|kind| kind != FileKind::Submodule));
        Ok(set)
    }

    pub(super) fn with_link_targets(&self, mut queue: Vec<String>) -> BTreeSet<String> {
        let mut set = BTreeSet::new();
        while let Some(name) = queue.pop() {
            if !set.insert(name.clone()) {
                continue;
            }
            match self.tree.trace(&name, &mut queue) {
                Some(real) if self.tree.entries.contains_key(&real) => queue.push(real),
                Some(folder) if !folder.is_empty() => {
                    queue.extend(self.tree.under(&folder).map(Into::into))
                }
                _ => {}
            }
        }
        set
    }
}
