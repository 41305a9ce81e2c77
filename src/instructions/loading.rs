//! Applies one host's rules to one tree.

use super::Instructions;
use super::document::{Document, Style};
use super::hosts::{Always, Host, SkillListing};
use crate::path::{self, Glob};
use anyhow::Result;
use serde_json::Value;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

/// A file as a host meets it.
#[derive(Debug, Clone)]
pub struct Loaded {
    /// The path that the host opens.
    pub seen: String,
    /// The same with links followed.
    pub path: String,
    pub document: Arc<Document>,
    pub imported_by: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Skill {
    /// Its folder's name.
    pub name: String,
    pub file: Loaded,
}

/// An import that leads nowhere good.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    Cycle { file: String, line: usize, target: String },
    TooDeep { file: String, line: usize, target: String },
}

#[derive(Debug, Default)]
pub struct Loading {
    /// In the order loaded, each file once.
    pub always: Vec<Loaded>,
    /// Scoped rules and nested files, with their imports.
    pub conditional: Vec<Loaded>,
    pub skills: Vec<Skill>,
    pub problems: BTreeSet<Problem>,
}

impl Loaded {
    /// A file that is opened by its real path.
    pub fn at(path: &str, document: Arc<Document>) -> Self {
        Self { seen: path.into(), path: path.into(), document, imported_by: None }
    }
}

impl Skill {
    pub fn description(&self) -> &str {
        self.file.document.setting("description").unwrap_or_default()
    }

    /// The bytes that it adds to this host's list of skills.
    pub fn listed_bytes(&self, host: &Host) -> usize {
        let entry = match host.skill_listing {
            SkillListing::Description => self.description(),
            SkillListing::Path => &self.file.seen,
        };
        self.name.len() + entry.len()
    }

    /// Whether the host tells the model about it.
    pub fn is_listed(&self) -> bool {
        self.file.document.front.get("disable-model-invocation") != Some(&Value::Bool(true))
    }
}

impl Loading {
    pub fn bytes(&self) -> u64 {
        self.always.iter().map(|file| file.document.bytes).sum()
    }

    /// The always-loaded files of which a host with this cap loses some or all.
    pub fn cut_at(&self, cap: u64) -> Vec<String> {
        let mut used = 0;
        let mut cut = Vec::new();
        for file in &self.always {
            used += file.document.bytes;
            if used > cap {
                cut.push(file.path.clone());
            }
        }
        cut
    }

    pub fn files(&self) -> impl Iterator<Item = &Loaded> {
        self.always
            .iter()
            .chain(&self.conditional)
            .chain(self.skills.iter().map(|skill| &skill.file))
    }
}

impl Instructions {
    pub fn load(&self, host: &Host) -> Result<Loading> {
        let exists = |name: &&str| self.tree.file(name).is_some();
        let (named, replaces) = self.named_in_settings(host);
        let mut roots: Vec<String> =
            host.files.iter().copied().filter(exists).map(Into::into).collect();
        let own_file_exists = !roots.is_empty();
        if replaces {
            roots.clear();
        } else if roots.is_empty() {
            roots.extend(host.fallbacks.iter().copied().find(exists).map(Into::into));
        }
        roots.extend(named.iter().chain(&host.also).flat_map(|glob| self.matching(glob)));

        let mut conditional = Vec::new();
        for rules in host.rules {
            for (seen, real) in self.tree.walk(rules.folder) {
                if seen.ends_with(rules.suffix) {
                    match applies_always(&rules.always, &*self.document(&real)?) {
                        Some(true) => roots.push(seen),
                        Some(false) => conditional.push(seen),
                        None => {}
                    }
                }
            }
        }
        let names: Vec<&str> = match replaces {
            true => named.iter().map(Glob::as_str).collect(),
            false => host.nested.to_vec(),
        };
        let switched_off = |name: &&str| own_file_exists && host.fallbacks.contains(name);
        for name in names.into_iter().filter(|name| !switched_off(name)) {
            conditional.extend(self.named(name).iter().filter(|file| file.contains('/')).cloned());
        }

        let mut loading = Loading::default();
        let mut taken = BTreeSet::new();
        loading.always = self.with_imports(roots, host, &mut taken, &mut loading.problems)?;
        loading.conditional =
            self.with_imports(conditional, host, &mut taken, &mut loading.problems)?;
        for folder in host.skills {
            for skill in self.skills_in(folder)? {
                if !loading.skills.iter().any(|known| known.name == skill.name) {
                    loading.skills.push(skill);
                }
            }
        }
        Ok(loading)
    }

    /// The most bytes of instructions that the host takes here.
    pub fn cap(&self, host: &Host) -> Option<u64> {
        self.configured_cap(host).or(host.cap)
    }

    fn configured_cap(&self, host: &Host) -> Option<u64> {
        let (file, key) = host.cap_setting?;
        self.tree.text(file).ok()?.lines().find_map(|line| {
            let value = line.strip_prefix(key)?.split(['=', '#']).nth(1)?;
            value.trim().replace('_', "").parse().ok()
        })
    }

    pub fn skills_in(&self, folder: &str) -> Result<Vec<Skill>> {
        let files =
            self.tree.walk(folder).into_iter().filter(|(seen, _)| path::name(seen) == "SKILL.md");
        let skill = |(seen, real): (String, String)| {
            let name = path::name(path::parent(&seen)).to_owned();
            let file =
                Loaded { document: self.document(&real)?, seen, path: real, imported_by: None };
            Ok(Skill { name, file })
        };
        files.map(skill).collect()
    }

    pub fn matching(&self, glob: &Glob) -> Vec<String> {
        if self.tree.file(glob.as_str()).is_some() {
            return vec![glob.as_str().to_owned()];
        }
        let fixed = glob.as_str().split(['*', '?', '[', '{']).next().unwrap_or_default();
        self.tree
            .under(path::parent(fixed))
            .filter(|name| glob.matches(name))
            .map(Into::into)
            .collect()
    }

    /// The files that the host's settings name, and whether they replace its usual ones.
    fn named_in_settings(&self, host: &Host) -> (Vec<Glob>, bool) {
        let found = host.setting.iter().find_map(|(file, pointer, replaces)| {
            let text = self.tree.text(&self.tree.file(file)?).ok()?;
            let settings: Value = json5::from_str(&text).ok()?;
            let value = settings.pointer(pointer)?;
            let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let globs =
                names.iter().filter_map(|name| Glob::try_from(name.as_str()?.to_owned()).ok());
            Some((globs.collect(), *replaces))
        });
        found.unwrap_or_default()
    }

    /// Breadth first, so that a file imported at two depths is followed from the shallower.
    fn with_imports(
        &self,
        roots: Vec<String>,
        host: &Host,
        taken: &mut BTreeSet<String>,
        problems: &mut BTreeSet<Problem>,
    ) -> Result<Vec<Loaded>> {
        let mut loaded = Vec::new();
        let mut queue: VecDeque<(String, Vec<String>)> =
            roots.into_iter().map(|root| (root, vec![])).collect();
        while let Some((seen, importers)) = queue.pop_front() {
            let Some(real) = self.tree.file(&seen).filter(|real| taken.insert(real.clone())) else {
                continue;
            };
            let document = self.document(&real)?;
            let follows = host.import_depth > 0 && (importers.is_empty() || super::is_prose(&real));
            for import in
                document.mentions().filter(|mention| follows && mention.style == Style::Import)
            {
                let written = import.text.split('#').next().unwrap_or_default();
                let places = [&real, &seen].map(|file| path::join(path::parent(file), written));
                let Some((place, target)) =
                    places.into_iter().find_map(|p| self.tree.file(&p).map(|t| (p, t)))
                else {
                    continue;
                };
                let (file, line) = (real.clone(), import.line);
                if target == real || importers.contains(&target) {
                    problems.insert(Problem::Cycle { file, line, target });
                } else if importers.len() < host.import_depth {
                    queue.push_back((place, [&importers[..], &[file]].concat()));
                } else if !taken.contains(&target) {
                    problems.insert(Problem::TooDeep { file, line, target });
                }
            }
            loaded.push(Loaded {
                seen,
                path: real,
                document,
                imported_by: importers.last().cloned(),
            });
        }
        Ok(loaded)
    }
}

/// Nothing for a rule that this host never loads.
fn applies_always(always: &Always, rule: &Document) -> Option<bool> {
    let list = |key: &str| -> Vec<&str> {
        let value = rule.front.get(key).map(std::slice::from_ref).unwrap_or_default();
        let items = value.first().and_then(Value::as_array).map_or(value, Vec::as_slice);
        items
            .iter()
            .filter_map(Value::as_str)
            .flat_map(|text| text.split(','))
            .map(str::trim)
            .collect()
    };
    match always {
        Always::WithoutPaths => Some(list("paths").iter().all(|glob| *glob == "**")),
        Always::AppliedToAll { agent } if list("excludeAgent").contains(agent) => None,
        Always::AppliedToAll { .. } => {
            Some(list("applyTo").iter().any(|g| matches!(*g, "**" | "**/*" | "*")))
        }
        Always::Flagged => Some(
            rule.front.get("alwaysApply") == Some(&Value::Bool(true))
                || list("alwaysApply") == ["true"],
        ),
    }
}
