//! The skills that a host finds, and those of them that it tells its model of.

use super::hosts::{Depth, Host, Listing, Unlisted};
use super::{Instructions, Loaded};
use crate::support::git::FileKind;
use crate::support::path;
use anyhow::Result;
use serde_json::Value;
use std::collections::HashSet;

#[derive(Debug, Clone)]
pub struct Skill {
    /// Its folder's name.
    pub name: String,
    pub file: Loaded,
    /// Whether its SKILL.md is itself a symbolic link.
    pub is_a_link: bool,
}

impl Skill {
    pub fn description(&self) -> &str {
        self.file.document.setting("description").unwrap_or_default().trim()
    }

    pub fn is(&self, kind: Unlisted) -> bool {
        match kind {
            Unlisted::ForUsersOnly => {
                self.file.document.front.get("disable-model-invocation") == Some(&Value::Bool(true))
            }
            Unlisted::WithoutDescription => self.description().is_empty(),
            Unlisted::LinkedFile => self.is_a_link,
        }
    }

    /// Whether this host tells its model about it.
    pub fn is_listed_by(&self, host: &Host) -> bool {
        !host.skills.unlisted.iter().any(|kind| self.is(*kind))
    }

    /// The bytes that it adds to this host's list of skills.
    pub fn listed_bytes(&self, host: &Host) -> usize {
        let entry = match host.skills.listing {
            Listing::Description => self.description(),
            Listing::Path => &self.file.seen,
        };
        self.name.len() + entry.len()
    }
}

impl Instructions {
    /// One skill of each name. A copy that the host lists comes before one that it does not.
    pub(super) fn skills_of(&self, host: &Host) -> Result<Vec<Skill>> {
        let mut skills = Vec::new();
        for folder in host.skills.folders {
            skills.extend(self.skills_in(folder, host.skills.depth)?);
        }
        skills.sort_by_key(|skill| !skill.is_listed_by(host));
        let mut names = HashSet::new();
        skills.retain(|skill| names.insert(skill.name.clone()));
        Ok(skills)
    }

    pub fn skills_in(&self, folder: &str, depth: Depth) -> Result<Vec<Skill>> {
        let mut files = self.tree.walk(folder);
        files.retain(|(seen, _)| path::name(seen) == "SKILL.md");
        let homes: HashSet<&str> = files.iter().map(|(seen, _)| path::parent(seen)).collect();
        let mut skills = Vec::new();
        for (seen, real) in &files {
            let home = path::parent(seen);
            let mut above = path::steps(path::parent(home));
            let is_found = match depth {
                Depth::OneFolder => path::parent(home) == folder,
                Depth::Outermost => !above.any(|outer| outer != folder && homes.contains(outer)),
                Depth::Any => true,
            };
            if is_found {
                let entry = self.tree.resolve(home).map(|home| path::join(&home, "SKILL.md"));
                skills.push(Skill {
                    name: path::name(home).to_owned(),
                    file: Loaded { seen: seen.clone(), ..Loaded::at(real, self.document(real)?) },
                    is_a_link: entry.and_then(|it| self.tree.kind(&it)) == Some(FileKind::Link),
                });
            }
        }
        Ok(skills)
    }
}
