//! Writes packs and fixtures for the commands that make them. It proves them first, and overwrites nothing.

mod copier;
mod foreign;
pub mod from_log;
mod layout;
pub mod record;
mod relative;

pub use foreign::{CASE_FILES, is_an_eval_file};
pub use layout::{in_reading_order, task_text};

use crate::model::config::EvalFolder;
use crate::model::pack::{self, Anchor, Check, Fixture, Packs, Task};
use crate::run::store;
use crate::score::fixtures;
use crate::support::yaml::{self, Source};
use anyhow::{Result, bail};
use serde_yaml::{Mapping, Value};
use std::collections::HashSet;

/// A pack that is not yet among the user's, with its fixtures.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    pub name: String,
    /// A comment for the top of its file.
    pub note: String,
    /// Its keys but for `tasks`.
    pub defaults: Mapping,
    pub tasks: Vec<DraftTask>,
}

#[derive(Debug, Clone, Default)]
pub struct DraftTask {
    /// A comment to stand above it.
    pub note: String,
    /// As a pack has them.
    pub keys: Mapping,
    pub fixtures: Vec<DraftFixture>,
}

#[derive(Debug, Clone)]
pub struct DraftFixture {
    /// Its file's name, without the extension.
    pub name: String,
    pub keys: Mapping,
}

/// A YAML map, from anything that serializes as one.
pub fn mapping(value: impl serde::Serialize) -> Result<Mapping> {
    Ok(serde_yaml::from_value(serde_yaml::to_value(value)?)?)
}

impl DraftTask {
    pub fn new(id: &str, prompt: &str, checks: Mapping) -> Self {
        let keys = [("id", id.into()), ("prompt", prompt.into()), ("checks", checks.into())];
        Self {
            keys: keys.into_iter().map(|(key, value)| (key.into(), value)).collect(),
            ..Self::default()
        }
    }

    pub fn id(&self) -> String {
        self.keys.get("id").map(layout::plain).unwrap_or_default()
    }

    /// Takes out a check, and those that are ordered by it. Gives the names of all that went.
    pub fn drop_check(&mut self, task: &Task, name: &str) -> Vec<String> {
        let Some(checks) = self.keys.get_mut("checks").and_then(Value::as_mapping_mut) else {
            return Vec::new();
        };
        let before = checks.len();
        checks.retain(|key, _| layout::plain(key) != name);
        if checks.len() == before {
            return Vec::new();
        }
        self.fixtures.retain_mut(|fixture| fixture.forget(name));
        let anchor = Anchor::Check(name.into());
        let mut dropped = vec![name.to_owned()];
        for (other, check) in &task.checks {
            if check.with_inner().into_iter().flat_map(Check::anchors).any(|it| *it == anchor) {
                dropped.extend(self.drop_check(task, other));
            }
        }
        dropped
    }
}

impl DraftFixture {
    /// Says whether it still shows something: one that failed only this check does not.
    fn forget(&mut self, check: &str) -> bool {
        for results in ["verified", "judged"] {
            if let Some(results) = self.keys.get_mut(results).and_then(Value::as_mapping_mut) {
                results.shift_remove(check);
            }
        }
        match self.keys.get_mut("fails") {
            Some(Value::Sequence(fails)) if !fails.is_empty() => {
                fails.retain(|name| layout::plain(name) != check);
                !fails.is_empty()
            }
            Some(only) => layout::plain(only) != check,
            None => true,
        }
    }

    /// Fails unless exactly the checks that it names fail.
    fn prove(&self, task: &Task) -> Result<()> {
        let source =
            Source { name: format!("{}.yaml", self.name), text: yaml::to_string(&self.keys)? };
        match fixtures::score_one(&Fixture::parse(source, task)?)?.surprises.first() {
            Some(surprise) => bail!("`{}` {}", surprise.check, surprise.message),
            None => Ok(()),
        }
    }
}

impl Draft {
    /// From a pack that someone else wrote, which must be valid.
    pub fn read(source: &Source) -> Result<Self> {
        let name = pack::name_of(&source.name).to_owned();
        let mut defaults: Mapping = source.parse()?;
        let tasks: Option<Vec<Mapping>> =
            serde_yaml::from_value(defaults.shift_remove("tasks").unwrap_or_default())?;
        let tasks =
            tasks.into_iter().flatten().map(|keys| DraftTask { keys, ..DraftTask::default() });
        Ok(Self { name, note: String::new(), defaults, tasks: tasks.collect() })
    }

    /// Whether it has neither a task nor a skip, and so is no pack.
    pub fn is_empty(&self) -> bool {
        let skips = self.defaults.get("skip").and_then(Value::as_sequence);
        self.tasks.is_empty() && skips.is_none_or(Vec::is_empty)
    }

    /// Its tasks and skips, as a pack of this text would give them.
    pub fn parse(&self, folder: &EvalFolder) -> Result<Packs> {
        let name = folder.name(&format!("packs/{}.yaml", self.name));
        Packs::parse(Source { name, text: layout::pack_text(self)? })
    }

    /// Takes out each fixture that does not score as it says, and gives its task's id.
    pub fn prove(&mut self, folder: &EvalFolder) -> Result<Vec<String>> {
        let mut unproven = Vec::new();
        for (task, draft) in self.parse(folder)?.tasks.iter().zip(&mut self.tasks) {
            let before = draft.fixtures.len();
            draft.fixtures.retain(|fixture| fixture.prove(task).is_ok());
            unproven.extend((draft.fixtures.len() < before).then(|| task.id.clone()));
        }
        Ok(unproven)
    }

    /// Numbers any task whose id an earlier one has.
    pub fn tell_tasks_apart(&mut self) {
        let mut ids = HashSet::new();
        for task in &mut self.tasks {
            let free = numbered(&task.id()).find(|id| ids.insert(id.to_lowercase()));
            task.keys.insert("id".into(), free.unwrap_or_default().into());
        }
    }

    /// Whether the folder has a pack of this name, or fixtures for one.
    pub fn is_taken(name: &str, folder: &EvalFolder) -> Result<bool> {
        let mut packs = folder.yaml_files("packs")?.into_iter();
        Ok(packs.any(|file| pack::name_of(&file).eq_ignore_ascii_case(name))
            || folder.path(&format!("fixtures/{name}")).symlink_metadata().is_ok())
    }

    /// The text of the pack and of each fixture, with its path in the eval folder.
    pub fn files(&self) -> Result<Vec<(String, String)>> {
        let mut files = vec![(format!("packs/{}.yaml", self.name), layout::pack_text(self)?)];
        for task in &self.tasks {
            for fixture in &task.fixtures {
                let name = format!("fixtures/{}/{}/{}.yaml", self.name, task.id(), fixture.name);
                files.push((name, yaml::to_string(&fixture.keys)?));
            }
        }
        Ok(files)
    }

    /// Writes it under the first free name, which it then has, and gives the files. If one of them cannot
    /// be written, none is left.
    pub fn write(&mut self, folder: &EvalFolder) -> Result<Vec<String>> {
        for name in numbered(&self.name.clone()) {
            if !Self::is_taken(&name, folder)? {
                self.name = name;
                break;
            }
        }
        let mut written = Vec::new();
        for (name, text) in self.files()? {
            match store::write_new(&folder.path(&name), &text) {
                Ok(true) => written.push(folder.name(&name)),
                failure => {
                    take_back(folder, &written);
                    failure?;
                    bail!("{name} exists, and is left as it was");
                }
            }
        }
        Ok(written)
    }
}

/// Removes files that `Draft::write` has just written, with the folders that this leaves empty.
pub fn take_back(folder: &EvalFolder, written: &[String]) {
    for name in written {
        let file = folder.root.join(name);
        let _ = std::fs::remove_file(&file);
        for dir in file.ancestors().skip(1).take(2) {
            let _ = std::fs::remove_dir(dir);
        }
    }
}

/// One check of a task, as `--check` takes it. Nothing for one that depends on the rest of its task.
pub fn check_alone(task: &Task, name: &str) -> Option<String> {
    let check = &task.checks[name];
    let depends = |part: &&Check| {
        part.turn.is_some() || part.anchors().any(|it| matches!(it, Anchor::Check(_)))
    };
    if check.with_inner().iter().any(depends) {
        return None;
    }
    let pack: Value = task.source.parse().ok()?;
    let mut checks = pack["tasks"][task.position]["checks"].as_mapping()?.iter();
    checks.find(|(key, _)| layout::plain(key) == name).map(|(_, check)| layout::on_one_line(check))
}

/// "name", "name-2", "name-3" and so on.
pub fn numbered(name: &str) -> impl Iterator<Item = String> + use<> {
    let name = name.to_owned();
    (1..).map(move |n| if n == 1 { name.clone() } else { format!("{name}-{n}") })
}
