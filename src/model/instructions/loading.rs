//! Applies one host's rules to one tree.

use super::document::{Document, Mention, Style};
use super::hosts::{Always, Effect, Host, Trimming};
use super::{Instructions, Skill};
use crate::support::path::{self, Glob};
use anyhow::Result;
use regex::Regex;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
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
    pub trimming: Trimming,
}

/// Why a host does not load what it was pointed at.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    Cycle { file: String, line: usize, target: String },
    TooDeep { file: String, line: usize, target: String },
    Blocked { file: String, line: usize, words: String },
    UnreadableSettings { file: String, why: String },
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
        let trimming = Trimming::Nothing;
        Self { seen: path.into(), path: path.into(), document, imported_by: None, trimming }
    }

    /// What the model is given of it.
    pub fn text(&self) -> Cow<'_, str> {
        match self.trimming {
            Trimming::Nothing => self.document.text.as_str().into(),
            Trimming::Notes => self.document.without_notes(),
        }
    }

    /// Its size as saved, less what the host takes out.
    pub fn bytes(&self) -> u64 {
        let trimmed = self.document.text.len() - self.text().len();
        self.document.bytes.saturating_sub(trimmed as u64)
    }
}

impl Loading {
    pub fn bytes(&self) -> u64 {
        self.always.iter().map(Loaded::bytes).sum()
    }

    /// The always-loaded files of which a host with this cap loses some or all.
    pub fn cut_at(&self, cap: u64) -> Vec<String> {
        let mut used = 0;
        let mut cut = Vec::new();
        for file in &self.always {
            used += file.bytes();
            if used > cap {
                cut.push(file.path.clone());
            }
        }
        cut
    }

    /// Each conditional file, with globs of the paths that make the host load it. An import has those
    /// of the file that imports it.
    pub fn scopes(&self, host: &Host) -> BTreeMap<String, Vec<String>> {
        let mut scopes: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for file in &self.conditional {
            let is_a_rule = host.rules.iter().any(|it| path::is_within(&file.seen, it.folder));
            let globs = match &file.imported_by {
                Some(importer) => scopes.get(importer).cloned().unwrap_or_default(),
                None if is_a_rule => {
                    let keys = ["paths", "applyTo", "globs"].into_iter();
                    keys.flat_map(|key| listed(&file.document, key)).map(Into::into).collect()
                }
                None => vec![format!("{}/**", globset::escape(path::parent(&file.seen)))],
            };
            scopes.insert(file.path.clone(), globs);
        }
        scopes
    }

    pub fn files(&self) -> impl Iterator<Item = &Loaded> {
        let skills = self.skills.iter().map(|skill| &skill.file);
        self.always.iter().chain(&self.conditional).chain(skills)
    }
}

/// The paths that a host opens by itself.
#[derive(Default)]
struct Starts {
    always: Vec<String>,
    conditional: Vec<String>,
}

/// One host's way through the files and their imports.
struct Loader<'a> {
    view: &'a Instructions,
    host: &'a Host,
    excluded: Vec<Glob>,
    blocks: Option<Regex>,
    /// The real paths that it has met.
    taken: HashSet<String>,
    problems: BTreeSet<Problem>,
}

impl Instructions {
    pub fn load(&self, host: &Host) -> Result<Loading> {
        let starts = self.starts(host)?;
        let mut excluded = self.listed(host, Effect::Excludes);
        // They are matched against absolute paths, so only these mean the same on every machine.
        excluded.retain(|glob| glob.as_str().starts_with("**/"));
        let mut loader = Loader {
            view: self,
            host,
            excluded,
            blocks: host.blocks.map(Regex::new).transpose()?,
            taken: HashSet::new(),
            problems: self.unreadable_settings(host).into_iter().collect(),
        };
        let mut always = loader.with_imports(starts.always)?;
        if host.drops_copies {
            let mut texts = HashSet::new();
            always.retain(|file| texts.insert(file.document.text.trim().to_owned()));
        }
        let conditional = loader.with_imports(starts.conditional)?;
        Ok(Loading {
            always,
            conditional,
            skills: self.skills_of(host)?,
            problems: loader.problems,
        })
    }

    fn starts(&self, host: &Host) -> Result<Starts> {
        let names = |effect| -> Vec<String> {
            self.listed(host, effect).into_iter().map(String::from).collect()
        };
        let usual = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
        let (mut own, mut nested) = match names(Effect::ReplacesNames) {
            replacements if replacements.is_empty() => (usual(host.files), usual(host.nested)),
            replacements => (replacements, Vec::new()),
        };
        own.extend(names(Effect::AddsNames));
        nested.extend(names(Effect::AddsNames));
        nested.extend(names(Effect::AddsFallbacks));

        let mut starts = Starts { always: self.existing(&own), ..Starts::default() };
        if starts.always.is_empty() {
            let added = names(Effect::AddsFallbacks).into_iter().map(|name| vec![name]);
            let groups = host.fallbacks.iter().map(|group| usual(group)).chain(added);
            let mut found = groups.map(|group| self.existing(&group));
            starts.always = found.find(|files| !files.is_empty()).unwrap_or_default();
        } else {
            // A file of its own switches the fallbacks off in every folder.
            nested.retain(|name| !host.fallbacks.concat().contains(&name.as_str()));
        }
        for glob in self.listed(host, Effect::AddsFiles).iter().chain(&host.also) {
            starts.always.extend(self.matching(glob));
        }
        self.add_rules(host, &mut starts)?;
        for name in nested {
            let files = self.named(&name).iter().filter(|file| file.contains('/'));
            starts.conditional.extend(files.cloned());
        }
        Ok(starts)
    }

    /// The files at these paths or globs. A folder is no file.
    fn existing(&self, names: &[String]) -> Vec<String> {
        let mut files = Vec::new();
        for name in names {
            if self.tree.file(name).is_some() {
                files.push(name.clone());
            } else if path::is_glob(name) {
                files.extend(Glob::try_from(name.clone()).iter().flat_map(|it| self.matching(it)));
            }
        }
        files
    }

    fn add_rules(&self, host: &Host, starts: &mut Starts) -> Result<()> {
        for rules in host.rules {
            let files = self.tree.walk(rules.folder).into_iter();
            for (seen, real) in files.filter(|(seen, _)| seen.ends_with(rules.suffix)) {
                match applies_always(&rules.always, &*self.document(&real)?) {
                    Some(true) => starts.always.push(seen),
                    Some(false) => starts.conditional.push(seen),
                    None => {}
                }
            }
        }
        Ok(())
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
}

impl Loader<'_> {
    /// Breadth first, so that a file imported at two depths is followed from the shallower.
    fn with_imports(&mut self, starts: Vec<String>) -> Result<Vec<Loaded>> {
        let mut loaded = Vec::new();
        let mut queue: VecDeque<(String, Vec<String>)> =
            starts.into_iter().map(|start| (start, vec![])).collect();
        while let Some((seen, importers)) = queue.pop_front() {
            let Some(file) = self.open(seen, &importers)? else { continue };
            for import in self.imports(&file) {
                let Some((place, target)) = self.target(&file, import) else { continue };
                let (file, line) = (file.path.clone(), import.line);
                if target == file || importers.contains(&target) {
                    self.problems.insert(Problem::Cycle { file, line, target });
                } else if importers.len() < self.host.import_depth {
                    queue.push_back((place, [&importers[..], &[file]].concat()));
                } else if !self.taken.contains(&target) {
                    self.problems.insert(Problem::TooDeep { file, line, target });
                }
            }
            loaded.push(file);
        }
        Ok(loaded)
    }

    /// Nothing for a file that is missing, excluded, blocked or already taken.
    fn open(&mut self, seen: String, importers: &[String]) -> Result<Option<Loaded>> {
        let is_excluded = self.excluded.iter().any(|glob| glob.matches(&seen));
        let real = self.view.tree.file(&seen).filter(|_| !is_excluded);
        let Some(path) = real.filter(|real| self.taken.insert(real.clone())) else {
            return Ok(None);
        };
        let document = self.view.document(&path)?;
        if let Some(found) = self.blocks.as_ref().and_then(|regex| regex.find(&document.text)) {
            let line = document.text[..found.start()].matches('\n').count() + 1;
            self.problems.insert(Problem::Blocked {
                file: path,
                line,
                words: found.as_str().into(),
            });
            return Ok(None);
        }
        let imported_by = importers.last().cloned();
        Ok(Some(Loaded { seen, path, document, imported_by, trimming: self.host.trimming }))
    }

    fn imports<'f>(&self, file: &'f Loaded) -> Vec<&'f Mention> {
        let follows = self.host.import_depth > 0
            && (file.imported_by.is_none() || super::is_prose(&file.path))
            && !self.host.no_imports_in.iter().any(|suffix| file.seen.ends_with(suffix));
        if !follows {
            return Vec::new();
        }
        file.document.mentions().filter(|mention| mention.style == Style::Import).collect()
    }

    /// Where an import leads: the path seen, and the real one.
    fn target(&self, file: &Loaded, import: &Mention) -> Option<(String, String)> {
        let written = import.text.split('#').next().unwrap_or_default();
        let places = [&file.path, &file.seen].map(|name| path::join(path::parent(name), written));
        places.into_iter().find_map(|place| self.view.tree.file(&place).map(|real| (place, real)))
    }
}

/// The items of a key in a file's front matter, which is a list or has commas between them. A comma
/// inside a glob's braces separates nothing.
pub fn listed<'a>(rule: &'a Document, key: &str) -> Vec<&'a str> {
    let value = rule.front.get(key).map(std::slice::from_ref).unwrap_or_default();
    let values = value.first().and_then(Value::as_array).map_or(value, Vec::as_slice);
    let mut items = Vec::new();
    for text in values.iter().filter_map(Value::as_str) {
        let mut braces = 0;
        let separates = |c: char| {
            braces += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && braces == 0
        };
        items.extend(text.split(separates).map(str::trim));
    }
    items
}

/// Whether a host always loads a rule. The answer is `None` for a rule that it never loads.
fn applies_always(always: &Always, rule: &Document) -> Option<bool> {
    let list = |key| listed(rule, key);
    match always {
        Always::WithoutPaths => Some(list("paths").iter().all(|glob| *glob == "**")),
        Always::AppliedToAll { agent }
            if list("excludeAgent").iter().any(|name| agent.contains(name)) =>
        {
            None
        }
        Always::AppliedToAll { .. } => {
            Some(list("applyTo").iter().any(|g| matches!(*g, "**" | "**/*" | "*")))
        }
        Always::Flagged => Some(
            rule.front.get("alwaysApply") == Some(&Value::Bool(true))
                || list("alwaysApply") == ["true"],
        ),
    }
}
